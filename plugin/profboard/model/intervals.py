"""Sets of instants, as sorted disjoint half-open intervals of integer nanoseconds."""

from dataclasses import dataclass

import numpy as np

from profboard.model.arrays import NONE, Ints, lookup


@dataclass(frozen=True)
class Intervals:
    """Make one with `union` or `between`, unless the intervals are sorted and disjoint already."""

    start: Ints
    end: Ints

    @staticmethod
    def union(start: Ints, end: Ints) -> "Intervals":
        lasting = end > start
        start, end = start[lasting], end[lasting]
        if not len(start):
            return Intervals.between(0, 0)
        # Sorting both bounds on their own keeps the set and needs no index array.
        start.sort(kind="stable")
        end.sort(kind="stable")
        gap = np.flatnonzero(start[1:] > end[:-1])
        return Intervals(start[np.r_[0, gap + 1]], end[np.r_[gap, len(end) - 1]])

    @staticmethod
    def between(start: int, end: int) -> "Intervals":
        count = int(end > start)
        return Intervals(np.full(count, start, np.int64), np.full(count, end, np.int64))

    def __len__(self) -> int:
        return len(self.start)

    @property
    def length(self) -> int:
        return int((self.end - self.start).sum())

    def __or__(self, other: "Intervals") -> "Intervals":
        return Intervals.union(np.r_[self.start, other.start], np.r_[self.end, other.end])

    def __and__(self, other: "Intervals") -> "Intervals":
        return self.cut(other)[0]

    def __sub__(self, other: "Intervals") -> "Intervals":
        limits = np.iinfo(np.int64)
        return self & Intervals(np.r_[limits.min, other.end], np.r_[other.start, limits.max])

    def cut(self, other: "Intervals") -> tuple["Intervals", Ints, Ints]:
        """The intersection, and for each of its pieces the interval it came from here and in `other`."""
        first = np.searchsorted(other.end, self.start, "right")
        counts = np.maximum(np.searchsorted(other.start, self.end, "left") - first, 0)
        mine = np.repeat(np.arange(len(self)), counts)
        theirs = np.arange(len(mine)) + np.repeat(first - (np.cumsum(counts) - counts), counts)
        start = np.maximum(self.start[mine], other.start[theirs])
        end = np.minimum(self.end[mine], other.end[theirs])
        lasting = end > start
        return Intervals(start[lasting], end[lasting]), mine[lasting], theirs[lasting]

    def overlap(self, start: Ints, end: Ints) -> Ints:
        """How much of each window lies in the set. The windows may overlap and come in any order."""
        if not len(self):
            return np.zeros(len(start), np.int64)
        through = np.cumsum(self.end - self.start)

        def before(times: Ints) -> Ints:
            at = np.minimum(np.searchsorted(self.end, times), len(self) - 1)
            covered: Ints = through[at] - (self.end[at] - np.clip(times, self.start[at], self.end[at]))
            return covered

        return before(end) - before(start)

    def locate(self, times: Ints) -> Ints:
        """The interval that holds each time, or NONE."""
        at = (np.searchsorted(self.start, times, "right") - 1).astype(np.int32)
        at[times >= lookup(self.end, at)] = NONE
        return at
