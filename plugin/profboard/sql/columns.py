"""Columns as DuckDB gets them: arrays, with text as positions in a list."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import NDArray

from profboard.model.arrays import NONE, Ints

Type = Literal["BIGINT", "DOUBLE", "BOOLEAN", "VARCHAR"]

# With so many rows, listing texts that do not occur costs less than finding out which those are.
_ROWS_PER_TEXT = 500


@dataclass(frozen=True)
class Values:
    """Unknown is NaN among floats, and NONE among integers, flags and positions."""

    array: NDArray[Any]
    texts: list[str] | None = None
    """For text, what `array` points at."""


def texts(keys: Ints, text_of: Sequence[str | None] | Callable[[int], str | None]) -> Values:
    """Text for small keys. Each key is looked at once."""
    if not callable(text_of) and len(text_of) * _ROWS_PER_TEXT <= len(keys) and None not in text_of:
        return Values(keys.astype(_position_type(len(text_of)), copy=False), cast(list[str], list(text_of)))
    read = text_of if callable(text_of) else text_of.__getitem__
    # The last entry stands for NONE.
    occurs = np.zeros(int(keys.max(initial=0)) + 2, bool)
    occurs[keys] = True
    used = np.flatnonzero(occurs[:-1])
    listed: dict[str, int] = {}
    position = np.full(len(occurs), NONE, _position_type(len(used)))
    position[used] = [
        NONE if (text := read(key)) is None else listed.setdefault(text, len(listed)) for key in used.tolist()
    ]
    return Values(position[keys], list(listed))


def _position_type(texts: int) -> type[np.signedinteger[Any]]:
    return np.int16 if texts < 2**15 else np.int32


def concatenate(parts: Sequence[Values]) -> Values:
    if len(parts) == 1:
        return parts[0]
    if parts[0].texts is None:
        return Values(np.concatenate([part.array for part in parts]))
    listed: dict[str, int] = {}
    positions = [
        np.array([*(listed.setdefault(text, len(listed)) for text in part.texts or ()), NONE], np.int32)
        for part in parts
    ]
    arrays = [position[part.array] for position, part in zip(positions, parts, strict=True)]
    return Values(np.concatenate(arrays), list(listed))


@dataclass(frozen=True)
class TableData:
    rows: int
    columns: dict[str, Values]
    """Only those that the query reads."""
