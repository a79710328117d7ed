"""Pack the events of one track into lanes, in which nothing overlaps."""

import heapq

import numpy as np

from profboard.model.arrays import NONE, Ints, Mask, lookup

# Each lane costs a pass over the events that still wait, so beyond this a plain loop is faster.
_MOST_PASSES = 200


def assign_lanes(start: Ints, end: Ints, parent: Ints, depth: Ints) -> Ints:
    """Each event's lane: the first free one below its parent's. Where all events nest, that is the depth.

    An event without length takes up one nanosecond.
    """
    reach = np.maximum(end, start + 1)
    lane = np.full(len(start), NONE, np.int32)
    level = np.minimum(depth, _MOST_PASSES).astype(np.uint8)
    by_level = np.argsort(level, kind="stable")
    bounds = np.r_[0, np.cumsum(np.bincount(level, minlength=_MOST_PASSES))]
    waiting = by_level[:0]
    for number in range(_MOST_PASSES):
        rows = ready = by_level[bounds[number] : bounds[number + 1]]
        if len(waiting):
            rows = np.sort(np.r_[waiting, rows], kind="stable")
            ready = rows[lookup(lane, parent[rows], 0) >= 0]
        if not len(rows):
            return lane
        lane[ready[_first_fit(start[ready], reach[ready])]] = number
        waiting = rows[lane[rows] < 0]
    _place_one_by_one(start, reach, lane)
    return lane


def _first_fit(start: Ints, reach: Ints) -> Mask:
    """The events that one lane takes if it accepts each that starts when it is free."""
    count = len(start)
    taken = np.ones(count + 1, bool)
    taken[1:count] = start[1:] >= np.maximum.accumulate(reach)[:-1]
    if not taken.all():
        # From each taken event to the next that fits, in jumps that double.
        jump = np.append(np.searchsorted(start, reach), count)
        while not taken[reached := jump[taken]].all():
            taken[reached] = True
            jump = jump[jump]
    return taken[:count]


def _place_one_by_one(start: Ints, reach: Ints, lane: Ints) -> None:
    rows = np.flatnonzero(lane < 0)
    in_use: list[tuple[int, int]] = []
    free: list[int] = []
    chosen = []
    for begins, ends in zip(start[rows].tolist(), reach[rows].tolist(), strict=True):
        while in_use and in_use[0][0] <= begins:
            heapq.heappush(free, heapq.heappop(in_use)[1])
        chosen.append(heapq.heappop(free) if free else _MOST_PASSES + len(in_use))
        heapq.heappush(in_use, (ends, chosen[-1]))
    lane[rows] = chosen
