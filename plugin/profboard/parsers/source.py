"""A file to parse: its bytes, inflated as they are read."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO, Any

from isal import isal_zlib

from profboard.errors import UnreadableError

HEAD_BYTES = 1 << 16
GZIP_MAGIC = b"\x1f\x8b"
COMPRESSION_SUFFIX = re.compile(r"\.(gz|gzip|zst|zstd)$", re.IGNORECASE)

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


@dataclass
class Source:
    path: str
    """With forward slashes. It serves to name workers and spans; read through `open`."""
    size: int
    open: Callable[[], IO[bytes]]
    map: Mapper = map
    """Like `map`, in order, but perhaps in other processes."""
    on_progress: Callable[[float], None] = lambda share: None
    piece_bytes: int = 1 << 20
    warnings: list[str] = field(default_factory=list)
    """What went wrong while reading."""

    @property
    def plain_name(self) -> str:
        return COMPRESSION_SUFFIX.sub("", self.path.rpartition("/")[2])

    @functools.cached_property
    def head(self) -> bytes:
        """The first 64 KiB."""
        head = b""
        for chunk in Source(self.path, self.size, self.open, piece_bytes=HEAD_BYTES).chunks():
            head += chunk
            if len(head) >= HEAD_BYTES:
                break
        return head[:HEAD_BYTES]

    def read(self) -> bytes:
        return b"".join(self.chunks())

    def chunks(self) -> Iterator[bytes]:
        """The content, at most `piece_bytes` at a time."""
        with self.open() as file:
            compressed = file.read(len(GZIP_MAGIC)) == GZIP_MAGIC
            file.seek(0)
            yield from self._inflate(self._blocks(file)) if compressed else self._blocks(file)

    def _blocks(self, file: IO[bytes]) -> Iterator[bytes]:
        done = 0
        while block := file.read(self.piece_bytes):
            yield block
            done += len(block)
            self.on_progress(min(1.0, done / max(self.size, 1)))

    def _inflate(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        inflater = isal_zlib.decompressobj(31)
        try:
            for block in blocks:
                while True:
                    if inflater.eof:
                        if not block.strip(b"\0"):
                            break
                        inflater = isal_zlib.decompressobj(31)
                    chunk = inflater.decompress(block, self.piece_bytes)
                    block = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
                    if chunk:
                        yield chunk
                    elif not block:
                        break
        except isal_zlib.error as error:  # type: ignore[misc]
            raise UnreadableError(f"its gzip data is damaged ({error})") from None
        if not inflater.eof:
            self.warnings.append("The gzip data is cut off.")
