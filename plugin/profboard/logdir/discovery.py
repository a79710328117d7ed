"""Find the profiles under logdirs and arrange them into a catalog."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from profboard.errors import UnreadableError
from profboard.logdir import files
from profboard.logdir.catalog import Catalog, ProfileFile, Run, Skipped, Span, Worker
from profboard.logdir.files import File
from profboard.parsers.format import Identity, formats, identify
from profboard.parsers.source import COMPRESSION_SUFFIX

ROOT_RUN = "."
DEFAULT_SPAN = "default"


@dataclass(frozen=True)
class _Found:
    file: ProfileFile
    identity: Identity


class Discovery:
    """`logdirs` maps a prefix of run names ("" for none) to a directory or a file."""

    def __init__(self, logdirs: Mapping[str, str]) -> None:
        self._logdirs = {prefix: files.absolute(path) for prefix, path in logdirs.items()}
        self._suffixes = tuple(suffix for each in formats().values() for suffix in each.suffixes)
        self._verdicts: dict[File, _Found | str] = {}

    def scan(self) -> Catalog:
        """Only files that are new or changed since the last scan are opened."""
        by_run: dict[str, list[_Found]] = defaultdict(list)
        skipped: list[Skipped] = []
        warnings: list[str] = []
        earlier, self._verdicts = self._verdicts, {}
        for prefix, root in self._logdirs.items():
            try:
                single = files.as_file(root)
            except OSError as error:
                warnings.append(f"Cannot read {root}: {error.strerror or error}.")
                continue
            base = posixpath.dirname(root) if single else root
            for file in [single] if single else self._walk(prefix, root, skipped):
                verdict = self._verdicts[file] = earlier.get(file) or _judge(file, any_suffix=bool(single))
                path = _relative(prefix, base, file.path)
                if isinstance(verdict, str):
                    skipped.append(Skipped(path, verdict))
                    continue
                directory = posixpath.dirname(path)
                if verdict.identity.span_is_directory and directory != prefix:
                    directory = posixpath.dirname(directory)
                by_run[directory or ROOT_RUN].append(verdict)
        runs = tuple(_run(name, by_run[name]) for name in sorted(by_run, key=natural_order))
        return Catalog(runs, tuple(sorted(skipped, key=lambda each: each.path)), tuple(warnings))

    def _walk(self, prefix: str, root: str, skipped: list[Skipped]) -> Iterator[File]:
        return files.walk(
            root,
            lambda name: COMPRESSION_SUFFIX.sub("", name).lower().endswith(self._suffixes),
            lambda path, error: skipped.append(Skipped(_relative(prefix, root, path), _reason(error))),
        )


def natural_order(name: str) -> list[tuple[int, str]]:
    """Puts rank2 before rank10."""
    parts = re.split(r"([0-9]+)", name)
    return [(len(part.lstrip("0")) * (at % 2), part.lstrip("0")) for at, part in enumerate(parts)]


def _relative(prefix: str, base: str, path: str) -> str:
    return posixpath.join(prefix, path.removeprefix(base).lstrip("/"))


def _reason(error: Exception) -> str:
    return f"It cannot be read: {getattr(error, 'strerror', None) or error}."


def _judge(file: File, any_suffix: bool) -> _Found | str:
    """Where the file belongs, or why it is skipped."""
    try:
        recognised = identify(file.source(), any_suffix)
    except (OSError, UnreadableError) as error:
        return _reason(error)
    if recognised is None:
        return "It is not a profile in a format that profboard reads." if file.size else "It is empty."
    return _Found(ProfileFile(file, recognised[0].name), recognised[1])


def _run(name: str, found: list[_Found]) -> Run:
    by_worker: dict[str, list[_Found]] = defaultdict(list)
    for each in sorted(found, key=lambda each: (-(each.identity.twin_rank or 0), each.file.file.path)):
        by_worker[each.identity.worker].append(each)

    def order(worker: str) -> tuple[bool, list[tuple[int, str]]]:
        # The first worker is the default, so it should be one with a trace.
        return all(each.identity.companion for each in by_worker[worker]), natural_order(worker)

    return Run(
        name, tuple(Worker(worker, _spans(by_worker[worker])) for worker in sorted(by_worker, key=order))
    )


def _spans(found: list[_Found]) -> tuple[Span, ...]:
    spans: dict[str, Span] = {}
    twinned: set[tuple[str, int | None]] = set()

    def add(each: _Found) -> None:
        name = each.identity.span or DEFAULT_SPAN
        if each.identity.twin_rank is not None:
            if (name, each.identity.recording) in twinned:
                return
            twinned.add((name, each.identity.recording))
        name = each.file.file.name if name in spans else name
        spans[name] = Span(name, each.file)

    for each in found:
        if not each.identity.companion:
            add(each)
    traces = list(spans)
    for each in found:
        if each.identity.companion:
            hosts = [name for name in traces if each.identity.span in (None, name)]
            for name in hosts:
                spans[name] = replace(spans[name], companions=(*spans[name].companions, each.file))
            if not hosts:
                add(each)
    return tuple(spans[name] for name in sorted(spans, key=natural_order))
