"""The layout of a cache file: a value whose arrays can be memory-mapped.

    arrays, each aligned | pickle of the rest | footer

The pickle can name only this package's data classes, so a shared cache cannot run code.
"""

import dataclasses
import enum
import functools
import gc
import io
import math
import mmap
import pickle
import struct
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any

import msgspec
import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from profboard.logdir.cores import usable_cores
from profboard.store.mapping import map_safely

_FOOTER = struct.Struct("<QI")  # Where the pickle starts, and the CRC-32 of all before the footer.
_ALIGNMENT = 64
_BLOCK_BYTES = 1 << 20
_CHECKED_BYTES = 8 << 20
_CHECKING_THREADS = 4
# A mapping holds a file descriptor, and thousands of small files may be open at once.
_MAPPED_FROM_BYTES = 4 << 20
_DATA_CLASSES = (msgspec.Struct, enum.Enum, tuple)
_PLAIN = {
    "builtins": {"int", "float", "bool", "slice", "range"},
    # Structs with keyword-only fields, which all results are, are unpickled through one of these.
    "msgspec._core": {"_rebuild"},
    "msgspec._utils": {"rebuild"},
}


class DamagedError(Exception):
    pass


def _array(dtype: str, shape: tuple[int, ...], offset: int) -> NDArray[Any]:
    raise NotImplementedError("A name in the pickle, which the reader replaces with one that knows the file.")


def _constant(dtype: str, shape: tuple[int, ...], value: Any) -> NDArray[Any]:
    return np.broadcast_to(np.array(value, dtype), shape)


class _Writer(pickle.Pickler):
    def __init__(self, file: IO[bytes]) -> None:
        self.rest = io.BytesIO()
        super().__init__(self.rest, protocol=5)
        self._file = file
        self.size = self.checksum = 0

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return type(value.item()), (value.item(),)
        if not isinstance(value, np.ndarray):
            return NotImplemented
        if value.size and value.flat[0] == value.flat[-1] and value.min() == value.max():
            return _constant, (value.dtype.str, value.shape, value.flat[0].item())
        self.append(bytes(-self.size % _ALIGNMENT))
        offset = self.size
        self.append(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        return _array, (value.dtype.str, value.shape, offset)

    def append(self, data: bytes | memoryview) -> None:
        for start in range(0, len(data), _BLOCK_BYTES):
            block = data[start : start + _BLOCK_BYTES]
            self._file.write(block)
            self.checksum = isal_zlib.crc32(block, self.checksum)
        self.size += len(data)


class _Reader(pickle.Unpickler):
    def __init__(self, content: bytes | mmap.mmap, pickle_start: int) -> None:
        super().__init__(io.BytesIO(content[pickle_start:]))
        self._content = content

    def find_class(self, module: str, name: str) -> Any:
        content = self._content
        if module == __name__ and name == _array.__name__:
            return lambda dtype, shape, offset: np.frombuffer(
                content, dtype, math.prod(shape), offset
            ).reshape(shape)
        if module == __name__ and name == _constant.__name__:
            return _constant
        if name in _PLAIN.get(module, ()):
            return super().find_class(module, name)
        if module.startswith("profboard.") and "." not in name:
            found = super().find_class(module, name)
            is_ours = isinstance(found, type) and found.__module__ == module
            if is_ours and (dataclasses.is_dataclass(found) or issubclass(found, _DATA_CLASSES)):
                return found
        raise DamagedError(f"{module}.{name} does not belong in the cache")


def write(value: Any, file: IO[bytes]) -> None:
    writer = _Writer(file)
    writer.dump(value)
    pickle_start = writer.size
    writer.append(writer.rest.getvalue())
    file.write(_FOOTER.pack(pickle_start, writer.checksum))


def read(file: IO[bytes]) -> Any:
    is_large = file.seek(0, io.SEEK_END) >= _MAPPED_FROM_BYTES
    file.seek(0)
    return unpack(map_safely(file) if is_large else file.read())


def unpack(content: bytes | mmap.mmap) -> Any:
    size = len(content) - _FOOTER.size
    if size < 0:
        raise DamagedError("it is cut off")
    pickle_start, expected = _FOOTER.unpack(content[size:])
    if _checksum(content, size) != expected:
        raise DamagedError("its checksum is wrong")
    # A long table is many objects without cycles, and looking for some would add half to the time.
    collects = gc.isenabled()
    gc.disable()
    try:
        return _Reader(content, pickle_start).load()
    except Exception as error:
        raise DamagedError(str(error)) from error
    finally:
        if collects:
            gc.enable()


def _checksum(content: bytes | mmap.mmap, size: int) -> int:
    def of_part(start: int) -> tuple[int, int]:
        length = min(_CHECKED_BYTES, size - start)
        with memoryview(content) as whole:
            checksum = isal_zlib.crc32(whole[start : start + length])
        if isinstance(content, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            content.madvise(mmap.MADV_DONTNEED, start, length)
        return checksum, length

    if size <= _CHECKED_BYTES:
        return of_part(0)[0]
    with ThreadPoolExecutor(min(_CHECKING_THREADS, usable_cores())) as pool:
        parts = pool.map(of_part, range(0, size, _CHECKED_BYTES))
        return functools.reduce(lambda before, part: isal_zlib.crc32_combine(before, *part), parts, 0)
