"""The events as the file has them, kept compressed, so that no argument is out of reach."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
import zstandard

from profboard.model.arrays import Ints, sorted_unique

# On traces, this level is both faster and smaller than the fastest deflate.
_LEVEL = -3


def pack(piece: bytes) -> bytes:
    return zstandard.compress(piece, _LEVEL)


EXPORT_KEY = "profboard_export"
"""In the header of every trace that profboard exports."""
_SIDE = re.compile(r" \(overlapping \d+\)$")


def side_thread(thread: object, number: int) -> str:
    """The id under which an export writes events that overlap others of their thread without nesting."""
    return f"{own_thread(str(thread))} (overlapping {number})"


def own_thread(thread: str) -> str:
    return _SIDE.sub("", thread)


@dataclass(frozen=True)
class Records:
    """Pieces that each inflate to a valid JSON array of Chrome-trace events."""

    data: Ints = field(default_factory=lambda: np.zeros(0, np.uint8))
    offsets: Ints = field(default_factory=lambda: np.zeros(1, np.int64))
    """Where each piece starts in `data`, and where the last one ends."""
    firsts: Ints = field(default_factory=lambda: np.zeros(1, np.int64))
    """The number of each piece's first record, and the count of all."""
    header: bytes = b"{}"
    """The file's other top-level keys, as a JSON object."""

    @property
    def piece_count(self) -> int:
        return len(self.offsets) - 1

    def piece(self, index: int) -> bytes:
        packed = self.data[self.offsets[index] : self.offsets[index + 1]]
        return zstandard.decompress(packed.tobytes())

    def raw(self, numbers: Ints) -> Iterator[msgspec.Raw]:
        """The JSON of these records, in file order. NONE is skipped."""
        numbers = sorted_unique(numbers[numbers >= 0])
        pieces = np.searchsorted(self.firsts, numbers, "right") - 1
        for index in sorted_unique(pieces).tolist():
            events = msgspec.json.decode(self.piece(index), type=list[msgspec.Raw])
            wanted = numbers[slice(*np.searchsorted(pieces, [index, index + 1]))] - self.firsts[index]
            yield from (events[position] for position in wanted.tolist())

    def arguments(self, number: int) -> dict[str, Any]:
        for text in self.raw(np.array([number])):
            try:
                arguments = msgspec.json.decode(text).get("args")
            except (msgspec.DecodeError, UnicodeDecodeError):
                break
            return arguments if isinstance(arguments, dict) else {}
        return {}
