"""Write to a file or a standard stream, without harm to an input or to what the file held before."""

import contextlib
import os
import stat
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

from profboard.errors import ProfboardError, UsageError
from profboard.text import printable

if TYPE_CHECKING:
    from profboard.views.base.selection import Selection

# These name a file that is open already, and whoever opened it would lose track of a replacement.
_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")
_WRONG_PATH = (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError)


def tell(message: str) -> None:
    """One line on standard error. If nobody listens, the command goes on."""
    if sys.stderr:
        with contextlib.suppress(OSError):
            print(printable(message), file=sys.stderr, flush=True)


def protect_inputs(path: str | None, *selections: "Selection") -> None:
    """Refuse an output that is, under any name, one of the profiles at the command's paths."""
    target = path and _status(path)
    if not target:
        return
    runs = (run for each in selections for run in each.catalog.runs if run is each.run or not run.exported)
    for file in (file for run in runs for file in run.found):
        if (status := _status(file.path)) and os.path.samestat(status, target):
            raise UsageError(f"The output {path} is one of the input files. Choose another name.")


def save_text(text: str) -> None:
    save_lines([text], None)


def save_lines(lines: Iterable[str], path: str | None) -> None:
    encoding = "utf-8" if path or not sys.stdout else sys.stdout.encoding
    save((text.encode(encoding, "backslashreplace") for text in lines), path)


def save(chunks: Iterable[bytes], path: str | None) -> None:
    """Without a path, to standard output."""
    try:
        if path is None:
            if not sys.stdout:
                raise OSError("it is closed")
            sys.stdout.buffer.writelines(chunks)
            sys.stdout.flush()
            return
        old = _status(path)
        if old and (not stat.S_ISREG(old.st_mode) or os.path.abspath(path).startswith(_DESCRIPTORS)):
            with open(path, "ab") as stream:
                stream.writelines(chunks)
        else:
            _replace(os.path.realpath(path), chunks, old)
    except BrokenPipeError:
        pass  # The reader, such as `head`, has had enough.
    except OSError as error:
        kind = UsageError if isinstance(error, _WRONG_PATH) else ProfboardError
        raise kind(f"Cannot write {path or 'to standard output'}: {error.strerror or error}.") from None


def _replace(path: str, chunks: Iterable[bytes], old: os.stat_result | None) -> None:
    if old and not os.access(path, os.W_OK):
        raise PermissionError("it is read-only")
    mode = stat.S_IMODE(old.st_mode) if old else 0o666
    draft = os.path.join(os.path.dirname(path), f".profboard-{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        if old:
            # Not every user may give a file away, and not every system has owners and modes.
            with contextlib.suppress(OSError, AttributeError):
                os.chown(draft, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
            with contextlib.suppress(OSError):
                os.chmod(draft, mode)
        os.replace(draft, path)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(draft)


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except OSError:
        return None
