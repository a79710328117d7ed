"""Hands out profiles, from memory, from the cache or from a loader."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from profboard.errors import UnreadableError
from profboard.logdir.cache import PROFILE, Cache
from profboard.logdir.catalog import ProfileFile, Span
from profboard.logdir.job import Job, is_large, parse, reference
from profboard.logdir.loaders import Loaders, Task, usable_cores
from profboard.model.memo import stored_name
from profboard.model.profile import Profile

T = TypeVar("T")

_OPEN_PROFILES = 32
_OPEN_EVENTS = 30_000_000
_MOST_PROCESSES = 16


@dataclass
class Progress:
    file: str
    progress: float | None
    """From 0 to 1, over all the files."""
    done: int
    total: int


class StillLoading(Exception):
    """Ask again. Loading goes on in the background."""

    def __init__(self, progress: Progress) -> None:
        super().__init__(progress)
        self.progress = progress


class Library:
    def __init__(
        self,
        cache: Cache | None = None,
        patience: float | None = None,
        prepare: Sequence[Callable[[Profile], Any]] = (),
    ) -> None:
        """With `patience`, a call raises StillLoading after that many seconds; without, it waits.

        `prepare` lists stored derivations that a loader makes once it has cached a profile.
        """
        self.cache = cache or Cache()
        self._patience = patience
        self._prepare = tuple(map(reference, prepare))
        self._cores = min(usable_cores(), _MOST_PROCESSES)
        self._loaders = Loaders(self._cores)
        self._lock = threading.Lock()
        self._open: dict[Span | ProfileFile, Profile] = {}
        self._failures: dict[ProfileFile, str] = {}
        self._tasks: dict[ProfileFile, Task] = {}
        self._parsing_here: dict[ProfileFile, Future[Profile]] = {}

    def profile(self, span: Span) -> Profile:
        """A companion that cannot be read costs only a warning."""
        if (profile := self._recall(span)) is not None:
            return profile
        deadline = self._deadline()
        profile = self._profile(span.main, deadline)
        extras, warnings = profile.extras, list(profile.warnings)
        for companion in span.companions:
            try:
                beside = self._profile(companion, deadline)
                extras += beside.extras
                warnings += beside.warnings
            except UnreadableError as error:
                warnings.append(str(error))
        if not span.companions:
            return profile
        return self._remember(span, replace(profile, extras=extras, warnings=warnings, memo={}))

    def derived(
        self, spans: Sequence[Span], derive: Callable[[Profile], T], step_range: str | None = None
    ) -> list[T | UnreadableError]:
        """A `stored` derivation for many spans. A profile is opened only if the cache lacks its value."""
        deadline, name = self._deadline(), stored_name(derive, step_range)
        missing = [span.main for span in spans if not self.cache.entry(span.main).has(name)]
        self._load([each for each in missing if each not in self._open], deadline, (reference(derive),))
        values: list[T | UnreadableError] = []
        for span in spans:
            entry = self.cache.entry(span.main)
            value = entry.get(name)
            if value is None:
                try:
                    value = derive(self._profile(span.main, self._deadline()).with_step_range(step_range))
                except UnreadableError as error:
                    value = error
                if deadline is not None and time.monotonic() > deadline and entry.has(name):
                    done = len(values) + 1
                    raise StillLoading(Progress(span.main.file.name, done / len(spans), done, len(spans)))
            values.append(value)
        return values

    def has_failed(self, span: Span) -> bool:
        return any(each in self._failures for each in (span.main, *span.companions))

    def forget_failures(self) -> None:
        with self._lock:
            self._failures.clear()
            self._open = {key: each for key, each in self._open.items() if not isinstance(key, Span)}

    def _deadline(self) -> float | None:
        return None if self._patience is None else time.monotonic() + self._patience

    def _profile(self, source: ProfileFile, deadline: float | None) -> Profile:
        if (profile := self._recall(source)) is not None:
            return profile
        entry = self.cache.entry(source)
        profile = entry.get(PROFILE)
        # A small file is read before another process has started.
        wants_loader = self._patience is not None or is_large(source)
        if profile is None and wants_loader and source not in self._parsing_here:
            self._load([source], deadline)
            profile = entry.get(PROFILE)
        if profile is None:
            if failure := self._failures.get(source):
                raise UnreadableError(failure)
            profile = self._parse_here(source, deadline)
        self._tasks.pop(source, None)
        return self._remember(source, replace(profile, store=entry))

    def _load(
        self, sources: Sequence[ProfileFile], deadline: float | None, needed: tuple[str, ...] = ()
    ) -> None:
        """Have loaders cache these files, and note those that fail."""
        total = len(sources)
        sources = [each for each in sources if each not in self._failures]
        # A task that has settled since the last call must be seen, not started again.
        unsettled = [
            each for each in sources if each not in self._tasks or not self._tasks[each].settled.is_set()
        ]
        jobs = [
            Job(each, self.cache.entry(each), self._cores if is_large(each) else 1, needed, self._prepare)
            for each in unsettled
        ]
        submitted = dict(zip(unsettled, self._loaders.submit(jobs), strict=True))
        self._tasks.update(submitted)
        tasks = [task for each in sources if (task := submitted.get(each) or self._tasks.get(each))]
        for task in tasks:
            if not task.settled.wait(_remaining(deadline)):
                running = [each.report.progress for each in tasks if not each.settled.is_set()]
                done = total - len(running)
                raise StillLoading(
                    Progress(task.job.source.file.name, (done + sum(running)) / total, done, total)
                )
        for task in tasks:
            self._tasks.pop(task.job.source, None)
            if task.report.state == "unreadable":
                self._failures[task.job.source] = task.report.message

    def _parse_here(self, source: ProfileFile, deadline: float | None) -> Profile:
        """Also the way out when a loader cannot hand a profile over, because the cache is unusable."""
        job = Job(source, self.cache.entry(source))

        def run() -> None:
            try:
                profile = parse(job, lambda share: None)
                job.entry.put(PROFILE, profile)
                future.set_result(profile)
            except BaseException as error:
                future.set_exception(error)

        with self._lock:
            is_new = source not in self._parsing_here
            future = self._parsing_here.setdefault(source, Future())
        if is_new:
            threading.Thread(target=run, daemon=True).start()
        if not wait([future], _remaining(deadline)).done:
            raise StillLoading(Progress(source.file.name, None, 0, 1))
        self._parsing_here.pop(source, None)
        return future.result()

    def _recall(self, key: Span | ProfileFile) -> Profile | None:
        with self._lock:
            if (profile := self._open.pop(key, None)) is not None:
                self._open[key] = profile
            return profile

    def _remember(self, key: Span | ProfileFile, profile: Profile) -> Profile:
        with self._lock:
            profile = self._open.setdefault(key, profile)
            while len(self._open) > 2 and (
                len(self._open) > _OPEN_PROFILES
                or sum(len(table) for each in self._open.values() for table in each.tables) > _OPEN_EVENTS
            ):
                del self._open[next(iter(self._open))]
            return profile


def _remaining(deadline: float | None) -> float | None:
    return None if deadline is None else max(0.0, deadline - time.monotonic())
