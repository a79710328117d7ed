"""Get the most out of JSON's two clocks.

`ts` counts whole microseconds since the epoch. `start_time` and `end_time` count from an unstated origin,
and pass through 32-bit floats: exact for 8 ms, they are good to 0.1 µs after a second and to 10 µs after
100 seconds. `dur` is such a float too, and so exact for all but long events.
"""

from collections.abc import Sequence

import numpy as np

from profboard.model.arrays import NONE, Ints
from profboard.parsers.batch import Batch
from profboard.parsers.chrome.decoding import NO_TIME, Event, nanoseconds

MICROSECOND = 1000
# Three years. A larger time is since the epoch, or is a negative one that Paddle printed as unsigned.
_LATEST_OFFSET = 10**17
STAMP_COLUMN = "external"
"""Paddle has no use for this column, so it holds `ts` until the origin is known."""


def float_error(nanoseconds: Ints) -> Ints:
    """How far Paddle's two roundings to 32 bits can move a time."""
    error: Ints = (nanoseconds + 2**22) >> 23
    return error


def read_times(
    batch: Batch, events: Sequence[Event], start_texts: list[str], end_texts: list[str]
) -> dict[str, Ints]:
    """Columns for `move_to_epoch` to finish. `start` is NO_TIME where an event has no time at all."""
    stamp, duration = (
        nanoseconds([event.ts for event in events]),
        nanoseconds([event.dur for event in events]),
    )
    start, end = _nanoseconds_in(start_texts), _nanoseconds_in(end_texts)
    has_offset = (start >= 0) & (start <= end) & (end < _LATEST_OFFSET)
    has_both = has_offset & (stamp >= 0)
    if has_both.any():
        rough, error = stamp[has_both] - start[has_both], float_error(start[has_both])
        batch.vocabularies["origins"].ids([_origin(rough - error, rough + error + MICROSECOND)])
    duration = np.maximum(duration, 0)
    disagree = has_offset & (np.abs(end - start - duration) > 3 * float_error(end))
    duration = np.where(disagree, end - start, duration)
    start = np.where(has_offset, start, np.where(stamp >= 0, stamp, NO_TIME))
    return {"start": start, "end": start + duration, STAMP_COLUMN: np.where(has_both, stamp, NONE)}


def move_to_epoch(batch: Batch) -> None:
    bounds = np.array(batch.vocabularies["origins"].values())
    origin = _origin(bounds[:, 0], bounds[:, 1])[0] if len(bounds) else 0
    for table in ("host", "device"):
        start, end, stamp = (batch.column(table, name) for name in ("start", "end", STAMP_COLUMN))
        shift = np.where(start < _LATEST_OFFSET, origin, 0)
        error = np.where(stamp >= 0, float_error(start), 0)
        stated = start + shift
        shift += np.clip(np.clip(stated, stamp, stamp + MICROSECOND - 1) - stated, -error, error)
        start += shift
        end += shift
        stamp[:] = NONE


def _origin(earliest: Ints, latest: Ints) -> tuple[int, int]:
    """Narrow many pairs of bounds to one. The median keeps a damaged event from deciding."""
    limit = np.sort(latest)[(len(latest) - 1) // 2]
    return int(earliest[earliest <= limit].max()), int(limit)


def _nanoseconds_in(texts: list[str]) -> Ints:
    """From texts such as "257.523 us"."""
    try:
        return nanoseconds([float(text[:-3]) for text in texts])
    except ValueError:
        return nanoseconds(list(map(_microseconds_in, texts)))


def _microseconds_in(text: str) -> float | None:
    try:
        return float(text[:-3])
    except ValueError:
        return None
