"""List and open the files of a logdir."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO

from profboard.parsers.source import Source


@dataclass(frozen=True)
class File:
    """One state of a file. When it changes, it is another `File`."""

    path: str
    size: int
    modified_ns: int

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def open(self) -> IO[bytes]:
        return open(self.path, "rb")

    def source(self) -> Source:
        return Source(self.path, self.size, self.open)


def absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path)).replace(os.sep, "/")


def as_file(path: str) -> File | None:
    """None for a directory. Raises OSError where there is nothing."""
    status = os.stat(path)
    return None if os.path.isdir(path) else File(path, status.st_size, status.st_mtime_ns)


def walk(
    root: str, wanted: Callable[[str], bool], on_error: Callable[[str, OSError], None]
) -> Iterator[File]:
    """The files under a directory whose names are wanted. Links are followed, but not in circles."""
    pending: list[tuple[str, frozenset[str]]] = [(root, frozenset())]
    while pending:
        directory, above = pending.pop()
        if (real := os.path.realpath(directory)) in above:
            continue
        try:
            entries = list(os.scandir(directory))
        except OSError as error:
            on_error(directory, error)
            continue
        for entry in entries:
            path = f"{directory.rstrip('/')}/{entry.name}"
            try:
                if entry.is_dir():
                    pending.append((path, above | {real}))
                elif wanted(entry.name) and entry.is_file():
                    status = entry.stat()
                    yield File(path, status.st_size, status.st_mtime_ns)
            except OSError as error:
                on_error(path, error)
