"""The work on one file: parse it, cache it, derive from it."""

import contextlib
import functools
import inspect
import logging
import os
import tempfile
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass, field, replace
from typing import Any, Generic, NamedTuple, TypeVar

from profboard.errors import ChangedError, UnreadableError
from profboard.facts.scope import Scope
from profboard.logdir.catalog import ProfileFile
from profboard.logdir.files import File
from profboard.model.background import begin
from profboard.model.diagnostics import Diagnostic, Problem
from profboard.model.graphs import Capture
from profboard.model.profile import Profile
from profboard.parsers.format import FORMATS
from profboard.parsers.input_file import COMPRESSION_SUFFIX
from profboard.store.disk import PREPARED, PROFILE, Entry
from profboard.store.mapping import release_unused_memory

T = TypeVar("T")

_LIMIT_FACTOR = "PROFBOARD_LIMIT_FACTOR"
_HEAVY_BYTES = 256 << 20
_LARGE_BYTES = 24 << 20
_HUGE_EVENTS = 12_000_000
_USUAL_COMPRESSION = 12
_CAPTURES = "captures"
_MOST_UNREAD = 3
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Derivation(Generic[T]):
    """A module-level function of a `Scope` or of a `Profile`, and the choices that make the scope.

    Its value may hold arrays, plain data, and this package's dataclasses, structs, named tuples and enums.
    """

    function: Callable[..., T]
    step: str | None = None
    step_range: str | None = None
    arguments: tuple[Hashable, ...] = ()
    """They follow the scope."""

    @functools.cached_property
    def name(self) -> str:
        function = self.function
        return repr((function.__module__, function.__qualname__, self.step, self.step_range, self.arguments))

    @property
    def takes_profile(self) -> bool:
        return next(iter(self.function.__annotations__.values()), None) is Profile

    def of(self, profile: Profile) -> tuple[T, list[str]]:
        """The value, and the warnings of whoever shows it without opening the profile."""
        # What goes to the cache is not kept in memory as well.
        function = inspect.unwrap(self.function)
        if self.takes_profile:
            return function(profile), []
        scope = Scope(profile, self.step, self.step_range)
        return function(scope, *self.arguments), [*profile.warnings, *scope.warnings]


class When(NamedTuple):
    """A function that is worth working out ahead of time only for some profiles."""

    condition: Callable[[Scope], object]
    function: Callable[..., Any]
    arguments: tuple[Hashable, ...] = ()


Preparations = Callable[[], Sequence[Callable[[Any], Any] | When]]
"""Lists what to work out ahead of time. It is a function, so that only a loader has to import the views."""


def weight(source: ProfileFile) -> int:
    """A guess at the file's inflated size."""
    return source.file.size * (_USUAL_COMPRESSION if COMPRESSION_SUFFIX.search(source.file.path) else 1)


def is_large(source: ProfileFile) -> bool:
    """Whether the file repays several processes."""
    return weight(source) >= _LARGE_BYTES


def is_huge(profile: Profile) -> bool:
    """Whether any pass over its events takes seconds, and gigabytes."""
    return profile.event_count > _HUGE_EVENTS


@dataclass(frozen=True)
class Job:
    source: ProfileFile
    entry: Entry
    processes: int = 1
    wanted: Derivation[Any] | None = None
    """What someone is waiting for, in place of the profile."""
    prepare: Preparations | None = None
    uploads: bool = False
    """The results go to the remote cache, and nothing stays on the disk."""
    may_grow: bool = False
    """A file that is still being written is read as far as it goes."""
    limit_factor: str = field(default_factory=lambda: os.environ.get(_LIMIT_FACTOR, ""))

    @property
    def file(self) -> File:
        return self.source.file

    @property
    def place(self) -> Hashable:
        return self.file.place, self.source.part

    @property
    def is_heavy(self) -> bool:
        return weight(self.source) >= _HEAVY_BYTES

    def run(self, on_progress: Callable[[float], None]) -> None:
        """In a loader. Raises UnreadableError for the file, and OSError for the cache."""
        os.environ[_LIMIT_FACTOR] = self.limit_factor
        entry = self.entry
        if self.uploads:
            with tempfile.TemporaryDirectory(prefix="profboard-", ignore_cleanup_errors=True) as folder:
                replace(
                    self,
                    entry=Entry(folder, entry.key, trims=False, capture_keys=entry.capture_keys),
                    uploads=False,
                ).run(on_progress)
                replace(entry, directory=folder).upload()
            return
        if entry.remote and self.wanted:
            self._download(self.wanted.name)
            if entry.has(self.wanted.name):
                return
        if entry.remote and not entry.has(PROFILE):
            self._download()
        entry.check_writable()
        wanted = self.wanted
        if entry.get(PROFILE) is None:
            profile, has_grown = self.parse(on_progress)
            if has_grown:
                entry.provisional.write(PROFILE, profile)
                return
            written = begin(profile.event_count, functools.partial(entry.write, PROFILE, profile))
            if wanted and not is_huge(profile):
                self._derive([(None, wanted)], profile)
                wanted = None
            written()
            del profile, written
        if wanted:
            self._derive([(None, wanted)])
        if self.prepare:
            listed = (each if isinstance(each, When) else (None, each, ()) for each in self.prepare())
            self._derive([(when, Derivation(function, arguments=given)) for when, function, given in listed])
            entry.write(PREPARED, True)

    def parse(self, on_progress: Callable[[float], None]) -> tuple[Profile, bool]:
        """The profile, and whether it is provisional: the file has grown, or a capture was unreadable."""
        self._has_grown()
        unread: list[Diagnostic] = []
        try:
            profile = self._parse(on_progress, lambda: self._captures(unread, on_progress))
        finally:
            # A change also explains a failure.
            has_grown = self._has_grown()
        if has_grown:
            growing = Diagnostic(Problem.GROWING, "The file is still being written.")
            profile = replace(profile, diagnostics=(*profile.diagnostics, growing))
        if unread:
            profile = replace(profile, diagnostics=(*profile.diagnostics, *unread[:_MOST_UNREAD]))
        return profile, has_grown or bool(unread)

    def _captures(self, unread: list[Diagnostic], on_progress: Callable[[float], None]) -> list[Capture]:
        """The little that is needed of each is cached, for the worker's other spans and for other ranks."""
        from profboard.parsers.graphs.captures import find_captures

        found: list[Capture] = []
        for at, source in enumerate(self.source.captures):
            on_progress(at / len(self.source.captures))
            file = source.file
            entry = replace(self.entry, key=self.entry.capture_keys[at])
            if (captures := entry.get(_CAPTURES)) is None:
                try:
                    profile, _ = Job(source, entry, self.processes if is_large(source) else 1).parse(
                        lambda share: None
                    )
                except UnreadableError as error:
                    unread.append(Diagnostic(Problem.UNREADABLE_COMPANION, str(error)))
                    continue
                captures = [replace(each, file=file.name) for each in find_captures(profile)]
                with contextlib.suppress(OSError):
                    entry.write(_CAPTURES, captures)
            found += captures
        return found

    def _has_grown(self) -> bool:
        """Raises ChangedError for any change that the job does not allow."""
        try:
            change = self.file.change()
        except OSError as error:
            raise self.file.unreadable(error.strerror or str(error)) from None
        if change and not (change == "grown" and self.may_grow):
            what = "was removed" if change == "removed" else "changed"
            raise self.file.unreadable(f"it {what} after it was opened. Open it again", ChangedError)
        return change is not None

    def _parse(self, on_progress: Callable[[float], None], captures: Callable[[], list[Capture]]) -> Profile:
        # An answer from the cache should not wait for multiprocessing to be imported.
        from profboard.logdir.parallel import parallel_map

        try:
            with parallel_map(self.processes) as mapper:
                source = replace(
                    self.file.source(whole=True),
                    map=mapper,
                    on_progress=on_progress,
                    part=self.source.part,
                    captures=captures,
                )
                return FORMATS[self.source.format].parser().parse(source)
        except UnreadableError as error:
            cause = str(error)
        except OSError as error:
            cause = error.strerror or str(error)
        except (MemoryError, BrokenExecutor):
            cause = "a loading process was killed or ran out of memory"
        except Exception as error:
            _log.exception("Parsing %r failed", self.file.path)
            cause = f"profboard failed on it ({type(error).__name__}: {error})"
        raise self.file.unreadable(cause)

    def _download(self, only: str | None = None) -> None:
        try:
            self.entry.download(only)
        except OSError as error:
            _log.warning("profboard cannot use the cache %s: %s.", self.entry.remote, error.strerror or error)

    def _derive(
        self,
        derivations: list[tuple[Callable[[Scope], object] | None, Derivation[Any]]],
        profile: Profile | None = None,
    ) -> None:
        for condition, derivation in derivations:
            if self.entry.has(derivation.name):
                continue
            if (profile := profile or self.entry.get(PROFILE)) is None:
                return
            # Whoever needs the value derives it again, and meets the failure then.
            with contextlib.suppress(Exception):
                if condition is None or condition(Scope(profile)):
                    self.entry.write(derivation.name, derivation.of(profile))
            if self.is_heavy:
                release_unused_memory()
