"""Parsed profiles and what was derived from them, on disk. It is disposable and bounded."""

import contextlib
import functools
import hashlib
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

from profboard.logdir import packing
from profboard.logdir.catalog import ProfileFile

PROFILE = "profile"
_SUFFIX = ".profboard"
_PARTIAL_SUFFIX = ".profboard-partial"
_DEFAULT_LIMIT_GB = 20.0
_TRIM_EVERY_SECONDS = 30
_TRIM_AFTER_BYTES = 64 << 20
_ABANDONED_AFTER_SECONDS = 3600


@functools.cache
def _version() -> str:
    """Any change to the package's code makes a new cache, so no one has to remember to raise a number."""
    digest = hashlib.blake2b(digest_size=8)
    for path in sorted(Path(__file__).parent.parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


class Cache:
    def __init__(self, directory: str | None = None) -> None:
        chosen = directory or os.environ.get("PROFBOARD_CACHE") or platformdirs.user_cache_dir("profboard")
        self.directory = os.path.abspath(os.path.expanduser(chosen))
        self.version = _version()

    def entry(self, source: ProfileFile) -> "Entry":
        file = source.file
        return Entry(
            self.directory, _digest(self.version, source.format, file.path, file.size, file.modified_ns)
        )


@dataclass(frozen=True)
class Entry:
    """The cache's values for one state of one file: its PROFILE, and derived ones under other names."""

    directory: str
    key: str

    def _path(self, name: str) -> Path:
        return Path(self.directory, f"{self.key}-{_digest(name)}{_SUFFIX}")

    def has(self, name: str) -> bool:
        return os.path.exists(self._path(name))

    def get(self, name: str) -> Any | None:
        path = self._path(name)
        try:
            with path.open("rb") as file:
                value = packing.read(file)
        except OSError:
            return None
        except packing.DamagedError:
            with contextlib.suppress(OSError):
                path.unlink()
            return None
        with contextlib.suppress(OSError):
            os.utime(path)
        return value

    def put(self, name: str, value: Any) -> None:
        """A cache that is full or read-only only costs time."""
        with contextlib.suppress(OSError):
            self.write(name, value)

    def write(self, name: str, value: Any) -> None:
        os.makedirs(self.directory, exist_ok=True)
        partial = Path(self.directory, os.urandom(12).hex() + _PARTIAL_SUFFIX)
        try:
            with partial.open("xb") as file:
                packing.write(value, file)
                size = file.tell()
            partial.replace(self._path(name))
        finally:
            partial.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            self._trim(urgent=size > _TRIM_AFTER_BYTES)

    def _trim(self, urgent: bool) -> None:
        """Remove the least recently used files of other entries until the cache is within its limit."""
        stamp, now = Path(self.directory, "last-trimmed"), time.time()
        if not urgent and stamp.exists() and now - stamp.stat().st_mtime < _TRIM_EVERY_SECONDS:
            return
        stamp.touch()
        ours = [each for each in os.scandir(self.directory) if each.name.endswith((_SUFFIX, _PARTIAL_SUFFIX))]
        excess = sum(each.stat().st_size for each in ours) - _limit_bytes()
        for each in sorted(ours, key=lambda each: each.stat().st_mtime):
            if each.name.endswith(_PARTIAL_SUFFIX):
                unwanted = now - each.stat().st_mtime > _ABANDONED_AFTER_SECONDS
            else:
                unwanted = excess > 0 and not each.name.startswith(self.key)
            if unwanted:
                with contextlib.suppress(OSError):
                    os.unlink(each.path)
                    excess -= each.stat().st_size


def _limit_bytes() -> float:
    try:
        return float(os.environ["PROFBOARD_CACHE_GB"]) * 1e9
    except (KeyError, ValueError):
        return _DEFAULT_LIMIT_GB * 1e9


def _digest(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=12).hexdigest()
