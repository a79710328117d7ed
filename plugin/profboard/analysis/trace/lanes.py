"""A lane, which is one row of the timeline, and what it shows at a given resolution."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from profboard.analysis.trace.numbers import differences
from profboard.model.arrays import Ints

# A lane with no more events than one in this many pixels has all of them listed, however small.
_SPARSE_PIXELS = 8


@dataclass(frozen=True, eq=False)
class Source:
    """The columns that lanes point into."""

    start: Ints
    end: Ints
    name: Ints
    kind: Ints
    names: Sequence[str]
    first_id: int | None
    """None for steps and phases, which are stretches of time and not events."""


@dataclass(frozen=True)
class Lane:
    source: Source
    track_rows: slice
    """The run of rows, sorted by start, that the lane's events are among."""
    rows: Ints
    elapsed: Ints

    def rows_at(self, times: Ints) -> Ints:
        """The track's first row that starts at or after each time."""
        rows: Ints = np.searchsorted(self.source.start[self.track_rows], times) + self.track_rows.start
        # A search for another type would convert the whole lane.
        return rows.astype(self.rows.dtype)

    def overlapping(self, start: int, end: int) -> Ints:
        """The rows in a half-open window."""
        return self.reaching(start, *np.searchsorted(self.rows, self.rows_at(np.array([start, end]))))

    def reaching(self, start: int, first: int, last: int) -> Ints:
        """The rows at these positions, and the one before if it lasts beyond `start`."""
        reaches_in = first > 0 and self.source.end[self.rows[first - 1]] > start
        return self.rows[first - int(reaches_in) : last]


class Pixels:
    """A window's pixels, which differ in width by a nanosecond at most."""

    def __init__(self, edges: Ints) -> None:
        self.edges = edges
        self.widths = np.diff(edges)
        self.widest_ns = int(self.widths.max())
        self._rows: dict[tuple[Source, int], Ints] = {}

    def track_rows(self, lane: Lane) -> Ints:
        """`Lane.rows_at` the edges, which a track's lanes share."""
        track = lane.source, lane.track_rows.start
        if track not in self._rows:
            self._rows[track] = lane.rows_at(self.edges)
        return self._rows[track]


@dataclass(frozen=True)
class Picture:
    exact: Ints
    """The rows that are shown one by one."""
    merged: int
    """How many others there are."""
    pixel: Ints
    """The pixels that those others touch."""
    covered: Ints
    """For how many nanoseconds they cover each."""
    typical: Ints
    """The row at the middle of that time. An event that has most of the time is always the one."""


def picture(lane: Lane, pixels: Pixels) -> Picture:
    edges, pixel_ns = pixels.edges, pixels.widest_ns
    rows = lane.reaching(int(edges[0]), *lane.rows.searchsorted(pixels.track_rows(lane)[[0, -1]]))
    if pixel_ns <= 1 or len(rows) * _SPARSE_PIXELS < len(edges):
        return Picture(rows, 0, rows[:0], rows[:0], rows[:0])

    # Nothing in a lane overlaps, so an event as wide as a pixel is the last to start before some edge.
    position = lane.rows.searchsorted(pixels.track_rows(lane))
    last = lane.rows[np.maximum(position - 1, 0)]
    last_start, last_end = lane.source.start[last], lane.source.end[last]
    is_wide = (position > 0) & (last_end - last_start >= pixel_ns)
    spill = np.where((position > 0) & ~is_wide, np.maximum(last_end - edges, 0), 0)
    exact = last[is_wide & (last_end > edges[0])]
    exact = exact[differences(exact, -1) > 0]

    first, after = position[:-1] - (spill[:-1] > 0), position[1:] - is_wide[1:]
    pixel = np.flatnonzero(after > first)
    first, after = first[pixel], after[pixel]
    before = lane.elapsed[position[pixel]] - spill[pixel]
    through = lane.elapsed[after] - spill[pixel + 1]
    middle = np.searchsorted(lane.elapsed, (before + through) // 2, "right") - 1
    typical = lane.rows[np.minimum(np.maximum(middle, first), after - 1)]
    return Picture(exact, len(rows) - len(exact), pixel, through - before, typical)
