"""Object stores and other file systems that are named by a URL. Every failure is an OSError that says why."""

import errno
import io
import os
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import IO, Any, TypeVar

T = TypeVar("T")

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")
_PACKAGES = {
    scheme: needs
    for schemes, needs in {
        ("s3", "s3a"): ("s3fs", "s3"),
        ("gs", "gcs"): ("gcsfs", "gcs"),
        ("az", "abfs", "abfss"): ("adlfs", "azure"),
        ("hdfs",): ("pyarrow", "hdfs"),
    }.items()
    for scheme in schemes
}
# A tag comes first, since a listing and a look-up may give one time with different precision.
_VERSION_KEYS = ("ETag", "generation", "etag", "mtime", "LastModified", "last_modified", "updated", "created")
_PAUSES_SECONDS = (0.1, 0.5, 2.0)
_NOT_ALLOWED = re.compile(
    r"credential|forbidden|unauthori[sz]ed|authentica|authoriz|\b40[13]\b", re.IGNORECASE
)
_FIRST_BLOCK_BYTES = 1 << 17
_LARGEST_BLOCK_BYTES = 16 << 20


@dataclass(frozen=True)
class Object:
    url: str
    size: int
    version: str


def is_url(path: str) -> bool:
    return _URL.match(path) is not None


def look_up(url: str) -> Object | None:
    """None for a directory, which in an object store is any start of a name."""
    system, path = _locate(url)
    system.invalidate_cache()
    info = _patiently(lambda: system.info(path))
    return _object(url, info) if info["type"] == "file" and not info["name"].endswith("/") else None


def objects_under(url: str) -> list[Object]:
    system, path = _locate(url)
    system.invalidate_cache()
    found = _patiently(lambda: system.find(path, detail=True))
    start = path.strip("/") + "/"
    return [
        _object(f"{url}/{name.lstrip('/').removeprefix(start)}", info)
        for name, info in found.items()
        if info["type"] == "file" and not name.endswith("/")
    ]


def open_object(wanted: Object) -> IO[bytes]:
    return io.BufferedReader(_Reader(wanted))


def upload(file: str, url: str) -> None:
    system, path = _locate(url)

    def send() -> None:
        try:
            system.put_file(file, path)
        except FileNotFoundError:
            system.makedirs(path.rpartition("/")[0], exist_ok=True)
            system.put_file(file, path)

    _patiently(send)


def _object(url: str, info: Mapping[str, Any]) -> Object:
    version = next((info[key] for key in _VERSION_KEYS if info.get(key)), "")
    return Object(url, int(info["size"] or 0), str(version).strip('"'))


def _locate(url: str) -> tuple[Any, str]:
    import fsspec

    scheme = url.partition("://")[0]
    # TensorBoard reads its scalars from this endpoint.
    endpoint = os.environ.get("S3_ENDPOINT") if scheme in ("s3", "s3a") else None
    try:
        system, path = fsspec.core.url_to_fs(url, **({"endpoint_url": endpoint} if endpoint else {}))
    except ImportError as error:
        if scheme not in _PACKAGES:
            raise OSError(f"a package for {scheme}:// is missing ({error})") from None
        package, extra = _PACKAGES[scheme]
        raise OSError(f"{scheme}:// needs the package {package}: pip install 'profboard[{extra}]'") from None
    except Exception as error:
        raise _explained(error) from None
    return system, path


def _patiently(ask: Callable[[], T]) -> T:
    pauses = iter(_PAUSES_SECONDS)
    while True:
        try:
            return ask()
        except Exception as error:
            explained = _explained(error)
            pause = next(pauses, None)
            if pause is None or isinstance(explained, FileNotFoundError | PermissionError):
                raise explained from None
            time.sleep(pause)


def _explained(error: Exception) -> OSError:
    """Each store's client has exceptions of its own."""
    if isinstance(error, FileNotFoundError):
        return FileNotFoundError(errno.ENOENT, "there is no such bucket, directory or file")
    cause = str(error).rstrip(".") or type(error).__name__
    # A URL in the message is the user's text, and says nothing about the cause.
    if isinstance(error, PermissionError) or _NOT_ALLOWED.search(re.sub(r"\S+://\S+", "", cause)):
        return PermissionError(errno.EACCES, f"permission or credentials are missing ({cause})")
    return OSError(cause)


class _Reader(io.RawIOBase):
    """Asks for ever larger ranges, so that a look at a file's start is cheap and a long read is fast."""

    def __init__(self, wanted: Object) -> None:
        self._wanted = wanted
        self._system, self._path = _locate(wanted.url)
        self._position = self._block_start = 0
        self._block = memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._wanted.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._wanted.size:
            return 0
        if not 0 <= self._position - self._block_start < len(self._block):
            self._fetch(min(max(_FIRST_BLOCK_BYTES, 8 * len(self._block), len(buffer)), _LARGEST_BLOCK_BYTES))
        part = self._block[self._position - self._block_start :][: len(buffer)]
        buffer[: len(part)] = part
        self._position += len(part)
        return len(part)

    def _fetch(self, count: int) -> None:
        start, end = self._position, min(self._position + count, self._wanted.size)
        block = _patiently(lambda: self._system.cat_file(self._path, start=start, end=end))
        # Ranges of two versions of an object must not be taken for one file.
        ends_a_long_read = start > 0 and end == self._wanted.size
        if len(block) != end - start or (ends_a_long_read and look_up(self._wanted.url) != self._wanted):
            raise OSError("it changed while it was read")
        self._block_start, self._block = start, memoryview(block)
