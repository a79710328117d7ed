"""Hands out profiles and derived values: from memory, from the disk, or by working them out."""

import contextlib
import functools
import io
import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, wait
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast

from profboard.errors import ChangedError, UnreadableError
from profboard.facts.borrowed_stacks import with_stacks_of
from profboard.logdir.catalog import ProfileFile
from profboard.logdir.cores import usable_cores
from profboard.logdir.loaders import IdleTimeJobs, LoaderPool, Task
from profboard.model.derived import drop, drop_large_values, once, recall
from profboard.model.diagnostics import Diagnostic, Problem
from profboard.model.profile import Profile
from profboard.store import packing
from profboard.store.disk import PREPARED, PROFILE, Cache, Entry
from profboard.store.jobs import Derivation, Job, Preparations, is_huge, is_large, weight
from profboard.store.mapping import release_unused_memory

T = TypeVar("T")
Files = tuple[ProfileFile, ...]
"""A trace, and the companions that add to it."""

_MOST_PROCESSES = 16
_LARGE_AT_ONCE = 2
_MOST_OWN_BYTES = 80 << 20
# Enough to let requests and small files go first, and not so much that a training job starves the load.
_LARGE_NICENESS = 5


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


@dataclass
class _Opening:
    """One profile on its way into memory, however many requests want it."""

    profile: Future[Profile] = field(default_factory=Future)
    task: Task | None = None


class Store:
    def __init__(
        self,
        cache: Cache | None = None,
        patience: float | None = None,
        prepare: Preparations | None = None,
        may_grow: bool = True,
    ) -> None:
        """With `patience`, a call raises StillLoading after that many seconds; without, it waits.

        Unless it `may_grow`, a file that is still being written raises ChangedError like any changed file.
        """
        self.cache = cache or Cache()
        self._patience, self._prepare, self._may_grow = patience, prepare, may_grow
        self._cores = min(usable_cores(), _MOST_PROCESSES)
        serves = patience is not None
        self.small_loaders = LoaderPool(self._cores, kept=int(serves))
        self._large_loaders = LoaderPool(min(self._cores, _LARGE_AT_ONCE), _LARGE_NICENESS if serves else 0)
        self.idle_time = IdleTimeJobs(self._large_loaders)
        self._lock = threading.Lock()
        self._failures: dict[ProfileFile, str] = {}
        self._grown: set[ProfileFile] = set()
        self._opening: dict[ProfileFile, _Opening] = {}
        self._deriving: dict[tuple[ProfileFile, str], Task] = {}

    def profile(self, files: Files) -> Profile:
        """A companion that cannot be read costs only a warning."""
        if profile := recall(self, self._key(files, PROFILE)):
            return cast(Profile, profile)
        deadline = self._deadline()
        profile = self._open(files[0], deadline)
        extras, diagnostics = profile.extras, profile.diagnostics
        for companion in files[1:]:
            try:
                beside = self._open(companion, deadline)
                if companion.detailed:
                    profile = with_stacks_of(profile, beside)
                    continue
                extras += beside.extras
                diagnostics += beside.diagnostics
            except ChangedError:
                raise
            except UnreadableError as error:
                diagnostics += (Diagnostic(Problem.UNREADABLE_COMPANION, str(error)),)
        if files[1:]:
            profile = replace(profile, extras=extras, diagnostics=diagnostics)
        return once(self, self._key(files, PROFILE), lambda: profile)

    def derive(self, derivation: Derivation[T], files: Files) -> tuple[T, list[str]]:
        """A function's value, with its warnings.

        For a function of a scope, the caller gets its own copy, and the profile is opened only if the cache
        lacks the value. A `@derived` function of a profile must not depend on companions. Its value joins
        the open profile, where the analyses that call the function find it.
        """
        if not derivation.takes_profile:
            if self._patience is None and len(files) == 1 and self._needs_loader(files[0], derivation):
                # The loader works the value out while it writes the profile.
                self._derive_in_loaders(derivation, list(files), 1, None)
            return self._derive(derivation, files, lambda: self.profile(files))
        profile, plain = self.profile(files), Derivation(derivation.function)
        return once(
            profile, (plain.function,), lambda: self._derive(plain, files[:1], lambda: profile)[0]
        ), []

    def derive_each(self, derivation: Derivation[T], sources: list[ProfileFile]) -> list[T | UnreadableError]:
        """The function's value for many files. Loaders work out what the cache lacks."""
        deadline, name = self._deadline(), derivation.name
        on_disk = {each for each in sources if self.cache.entry(each).has(name)}
        missing = [
            each for each in sources if not (each in on_disk or recall(self, self._key((each,), name)))
        ]
        if self._wants_loaders(missing):
            self._derive_in_loaders(derivation, missing, len(sources), deadline)
        values: list[T | UnreadableError] = []
        for source in sources:
            if kept := self.get((source,), name):
                values.append(kept[0])
                continue
            key = self._key((source,), PROFILE)
            was_open = recall(self, key)
            try:
                values.append(
                    self._derive(derivation, (source,), functools.partial(self.profile, (source,)))[0]
                )
            except ChangedError:
                raise
            except UnreadableError as error:
                values.append(error)
                continue
            if not was_open:
                # The profiles of many workers would crowd out the values that the disk did not take.
                drop(self, key)
            if _remaining(deadline) == 0 and len(values) < len(sources):
                raise StillLoading(
                    Progress(source.file.name, len(values) / len(sources), len(values), len(sources))
                )
        with self._lock:
            for source in sources:
                self._deriving.pop((source, name), None)
        return values

    def get(self, files: Files, name: str) -> Any | None:
        """A copy of what was `put`, if it is still there."""
        packed = recall(self, self._key(files, name))
        entry, name = self._place(files, name)
        return packing.unpack(packed) if packed else entry.get(name)

    def put(self, files: Files, name: str, value: Any) -> None:
        """On disk, or in memory if the disk does not take it or it is not what the files will always give."""
        entry, name_on_disk = self._place(files, name)
        if self.is_sound(files):
            with contextlib.suppress(OSError):
                entry.write(name_on_disk, value)
                return
        packed = io.BytesIO()
        packing.write(value, packed)
        once(self, self._key(files, name), packed.getvalue)

    def is_sound(self, files: Sequence[ProfileFile]) -> bool:
        """False if one of them could not be read, or has grown."""
        return not any(each in self._failures or each in self._grown for each in files)

    def forget_failures(self) -> None:
        with self._lock:
            self._failures.clear()
            self._deriving = {key: task for key, task in self._deriving.items() if not task.outcome.done()}

    def _key(self, files: Files, name: str) -> tuple[object, ...]:
        """In memory. What was made without a companion is not found once that companion is tried again."""
        return name, files, *(each in self._failures for each in files[1:])

    def _place(self, files: Files, name: str) -> tuple[Entry, str]:
        return self.cache.entry(files[0]), " ".join(
            [name, *(self.cache.entry(each).key for each in files[1:])]
        )

    def _derive(
        self, derivation: Derivation[T], files: Files, opened: Callable[[], Profile]
    ) -> tuple[T, list[str]]:
        kept: tuple[T, list[str]] | None = self.get(files, derivation.name)
        if kept is None:
            profile = opened()
            # A remote cache's values come with the profile.
            kept = self.get(files, derivation.name)
            if kept is None:
                kept = derivation.of(profile)
                self.put(files, derivation.name, kept)
                # What is read back shares nothing with other values, and its arrays are mapped.
                kept = self.get(files, derivation.name) or kept
        return kept

    def _deadline(self) -> float | None:
        return None if self._patience is None else time.monotonic() + self._patience

    def _job(self, source: ProfileFile, wanted: Derivation[Any] | None = None) -> Job:
        processes = self._cores if is_large(source) else 1
        return Job(source, self.cache.entry(source), processes, wanted, may_grow=self._may_grow)

    def _wants_loaders(self, sources: list[ProfileFile]) -> bool:
        """A command has read a few small files before another process has started."""
        is_much = sum(map(weight, sources)) >= _MOST_OWN_BYTES
        return self._patience is not None or bool(self.cache.remote) or is_much

    def _needs_loader(self, source: ProfileFile, wanted: Derivation[Any]) -> bool:
        entry = self.cache.entry(source)
        return self._wants_loaders([source]) and not (entry.has(PROFILE) or entry.has(wanted.name))

    def _loaders(self, source: ProfileFile) -> LoaderPool:
        return self._large_loaders if is_large(source) else self.small_loaders

    def _open(self, source: ProfileFile, deadline: float | None) -> Profile:
        with self._lock:
            if profile := recall(self, self._key((source,), PROFILE)):
                return cast(Profile, profile)
            if failure := self._failures.get(source):
                raise UnreadableError(failure)
            opening = self._opening.get(source)
            if opening is None:
                opening = self._opening[source] = _Opening()
                threading.Thread(target=self._settle, args=(source, opening), daemon=True).start()
        if opening.task:
            self._loaders(source).advance([opening.task])
        if not wait([opening.profile], _remaining(deadline)).done:
            progress = opening.task.progress if opening.task else None
            raise StillLoading(Progress(source.file.name, progress, 0, 1))
        return opening.profile.result()

    def _settle(self, source: ProfileFile, opening: _Opening) -> None:
        try:
            profile = once(self, self._key((source,), PROFILE), lambda: self._load(source, opening))
        except BaseException as error:
            with self._lock:
                del self._opening[source]
                self._note(source, error)
            opening.profile.set_exception(error)
        else:
            with self._lock:
                del self._opening[source]
            opening.profile.set_result(profile)

    def _note(self, source: ProfileFile, failure: BaseException | None) -> None:
        if isinstance(failure, UnreadableError) and not isinstance(failure, ChangedError):
            self._failures[source] = str(failure)

    def _load(self, source: ProfileFile, opening: _Opening) -> Profile:
        job = self._job(source)
        entry = job.entry
        profile: Profile | None = entry.get(PROFILE)
        # The second time is for a task that was another's and brought only a derived value.
        for _ in range(2 if self._wants_loaders([source]) else 0):
            if profile is not None:
                break
            (opening.task,) = self._loaders(source).submit([job])
            failure = opening.task.outcome.result()
            if isinstance(failure, UnreadableError):
                raise failure
            if isinstance(failure, CancelledError):
                raise StillLoading(Progress(source.file.name, None, 0, 1))
            profile = entry.get(PROFILE)
            if profile is None and self._may_grow and (grown := entry.provisional.get(PROFILE)):
                entry.provisional.remove(PROFILE)
                self._grown.add(source)
                return cast(Profile, grown)
            if failure:
                _warn_once(entry.directory, failure.strerror)
                break
        if profile is None:
            # Also the way out when the cache is unusable, so that no loader can hand the profile over.
            opening.task = own = Task(job)
            profile, has_grown = replace(job, processes=1).parse(functools.partial(setattr, own, "progress"))
            if has_grown:
                self._grown.add(source)
            else:
                with contextlib.suppress(OSError):
                    entry.write(PROFILE, profile)
        elif self._prepare and is_large(source) and not entry.has(PREPARED):
            self.idle_time.add(replace(job, prepare=self._prepare), _make_room if is_huge(profile) else None)
        return profile

    def _derive_in_loaders(
        self, derivation: Derivation[Any], missing: list[ProfileFile], total: int, deadline: float | None
    ) -> None:
        """Each file gets one try. What the cache lacks afterwards is left to the caller."""
        name = derivation.name
        missing = [
            each
            for each in missing
            if each not in self._failures and not recall(self, self._key((each,), PROFILE))
        ]
        with self._lock:
            for pool in (self.small_loaders, self._large_loaders):
                own = [each for each in missing if self._loaders(each) is pool]
                new = [each for each in own if (each, name) not in self._deriving]
                started = pool.submit(self._job(each, derivation) for each in new)
                self._deriving.update(zip([(each, name) for each in new], started, strict=True))
                pool.advance([self._deriving[each, name] for each in own])
            tasks = {each: self._deriving[each, name] for each in missing}
        wait([task.outcome for task in tasks.values()], _remaining(deadline))
        if running := [task for task in tasks.values() if not task.outcome.done()]:
            done = total - len(running)
            share = (done + sum(task.progress for task in running)) / total
            raise StillLoading(Progress(running[0].job.file.name, share, done, total))
        with self._lock:
            for source, task in tasks.items():
                self._note(source, task.outcome.result())


def _remaining(deadline: float | None) -> float | None:
    return None if deadline is None else max(0.0, deadline - time.monotonic())


def _make_room() -> None:
    """So that the server's memory and that of the loader which prepares the views do not add up."""
    drop_large_values()
    release_unused_memory()


@functools.cache
def _warn_once(directory: str, cause: str | None) -> None:
    message = "profboard cannot write to the cache %s: %s. Loading is slower without it."
    logging.getLogger(__name__).warning(message, directory, cause)
