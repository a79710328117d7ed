"""Map a file into memory so that nothing that happens to the file can harm the process.

Reading a mapped page that the file no longer has ends the process with SIGBUS. So a file is mapped in
place only on a local disk and under a lease: Linux then makes anyone who would change it wait until the
mapping has moved to a copy. Any other file is copied first, to a temporary file without a name.
"""

import contextlib
import ctypes
import mmap
import os
import platform
import shutil
import signal
import sys
import tempfile
import threading
import time
import weakref
from typing import IO

import numpy as np

# The magic numbers of ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and OverlayFS. A lease holds no other machine back.
_LOCAL_FILE_SYSTEMS = {0xEF53, 0x58465342, 0x9123683E, 0x2FC12FC1, 0xF2F52010, 0x01021994, 0x794C7630}
_MAP_FIXED = 0x10
_LOOK_EVERY_SECONDS = 0.2

_lock = threading.Lock()
_leases: "weakref.WeakKeyDictionary[mmap.mmap, IO[bytes] | None]" = weakref.WeakKeyDictionary()
"""Every mapping, with the file that holds its lease."""
_guard: threading.Thread | None = None


def map_safely(file: IO[bytes]) -> mmap.mmap | bytes:
    """The whole of a file that was opened for reading."""
    global _guard
    try:
        is_leased = _take_lease(file)
        with contextlib.nullcontext(file) if is_leased else tempfile.TemporaryFile() as safe:
            if not is_leased:
                _copy(file, safe)
            mapping = mmap.mmap(safe.fileno(), 0, access=mmap.ACCESS_READ)
    except (OSError, ValueError):
        file.seek(0)
        return file.read()
    with _lock:
        lease = _leases[mapping] = os.fdopen(os.dup(file.fileno()), "rb") if is_leased else None
        if lease:
            weakref.finalize(mapping, lease.close).atexit = False
            if not (_guard and _guard.is_alive()):
                _guard = threading.Thread(target=_guard_leases, name="profboard-leases", daemon=True)
                _guard.start()
    return mapping


def release_pages() -> None:
    """Let go of the mapped pages that were read so far. They stay in the system's file cache."""
    with _lock:
        for mapping in _leases if hasattr(mmap, "MADV_DONTNEED") else ():
            mapping.madvise(mmap.MADV_DONTNEED)


def release_unused_memory() -> None:
    """The mapped pages, and the room of freed arrays, of which glibc can keep a gigabyte for later ones."""
    release_pages()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _copy(file: IO[bytes], copy: IO[bytes]) -> None:
    file.seek(0)
    shutil.copyfileobj(file, copy, 1 << 20)
    copy.flush()


if sys.platform == "linux":
    import fcntl

    def _take_lease(file: IO[bytes]) -> bool:
        statfs = (ctypes.c_ulong * 32)()
        ctypes.CDLL(None).fstatfs(file.fileno(), statfs)
        with contextlib.suppress(OSError):
            if statfs[0] in _LOCAL_FILE_SYSTEMS:
                # The usual notice, SIGIO, would end the process. This one is ignored.
                fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
                return True
        return False

    def _guard_leases() -> None:
        while True:
            time.sleep(_LOOK_EVERY_SECONDS)
            with _lock, contextlib.suppress(OSError):
                _move_wanted_files()

    def _move_wanted_files() -> None:
        for mapping, lease in _leases.items():
            if lease and fcntl.fcntl(lease, fcntl.F_GETLEASE) == fcntl.F_UNLCK:
                with open(os.memfd_create("profboard"), "r+b") as copy:
                    _copy(lease, copy)
                    # The copy takes the same addresses, so the arrays in use stay valid.
                    start = ctypes.c_void_p(np.frombuffer(mapping, np.uint8).ctypes.data)
                    size, flags = ctypes.c_size_t(len(mapping)), mmap.MAP_SHARED | _MAP_FIXED
                    ctypes.CDLL(None).mmap(start, size, mmap.PROT_READ, flags, copy.fileno(), ctypes.c_long())
                _leases[mapping] = None
                fcntl.fcntl(lease, fcntl.F_SETLEASE, fcntl.F_UNLCK)

else:

    def _take_lease(file: IO[bytes]) -> bool:
        return False

    def _guard_leases() -> None: ...
