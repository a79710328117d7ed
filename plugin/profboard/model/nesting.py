"""Trees of events, for rows sorted by (track, start, longer first). A subtree is a run of rows."""

import numpy as np

from profboard.model.arrays import NONE, Ints, Mask, lookup, order_by, sum_by
from profboard.model.background import begin
from profboard.model.events import Events

# The temporary columns of so many rows stay in the processor's cache.
_BLOCK_ROWS = 1 << 15


def find_parents(track: Ints, start: Ints, end: Ints) -> Ints:
    """The nearest open event that wholly contains each event, as PyTorch nests them.

    This and `find_subtree_ends` take a round per level, so bound the depth first: see `most_open`.
    """
    parent = np.arange(-1, len(start) - 1, dtype=np.int32)
    parent[1:][track[1:] != track[:-1]] = NONE

    def climb(rows: Ints, lowest: int) -> None:
        """Each row skips what its present parent has skipped, so the rounds of a run of siblings are few."""
        # An event without length at the very end of another is its sibling.
        reach, above = np.maximum(end.take(rows), start.take(rows) + 1), parent.take(rows)
        while len(is_open := np.flatnonzero((end.take(above) < reach) & (above >= lowest))):
            rows, reach = rows.take(is_open), reach.take(is_open)
            parent[rows] = above = parent.take(above.take(is_open))

    middle = len(start) // 2
    first_half = begin(len(start), lambda: climb(np.arange(middle), 0))
    # Until the first half is done, a row that climbed into it would pass its rows one by one.
    climb(np.arange(middle, len(start)), middle)
    first_half()
    climb(middle + np.flatnonzero(parent[middle:] < middle), 0)
    return parent


def most_open(start: Ints, end: Ints) -> int:
    """The most events of one track that are open at once, which no nesting is deeper than."""
    closed = np.searchsorted(np.sort(np.maximum(end, start + 1), kind="stable"), start, "right")
    return int((np.arange(1, len(start) + 1) - closed).max(initial=0))


def find_subtree_ends(parent: Ints) -> Ints:
    """For each event, the first row after its descendants."""
    after = np.empty(len(parent), np.int32)
    closing = np.arange(len(parent), dtype=np.int32)
    follower = closing + 1
    followers_parent = np.append(parent[1:], np.int32(NONE))[: len(parent)]
    while len(closing):
        closes = closing != followers_parent
        closing, follower, followers_parent = closing[closes], follower[closes], followers_parent[closes]
        after[closing] = follower
        closing = parent[closing]
    return after


def nearest(parent: Ints, wanted: Mask) -> Ints:
    """For each event, itself if wanted, else its nearest wanted ancestor, or NONE."""
    if not wanted.any():
        return np.full(len(parent), NONE, np.int32)
    found = np.where(wanted, np.arange(len(parent), dtype=np.int32), parent)
    # The last entry is for NONE.
    is_final = np.append(wanted, True)
    open_rows = np.flatnonzero(~is_final[found])
    above = found[open_rows]
    while len(open_rows):
        found[open_rows] = above = found[above]
        is_open = np.flatnonzero(~is_final[above])
        open_rows, above = open_rows[is_open], above[is_open]
    return found


def enclosing(events: Events, rows: Ints, wanted: Mask) -> Ints:
    """For each of these rows, itself or the nearest event around it that is wanted, or NONE."""
    if not len(rows) or not wanted.any():
        return np.full(len(rows), NONE)
    return lookup(nearest(events.parent, wanted), rows)


def outermost(events: Events, wanted: Mask) -> Mask:
    """The wanted events that have no wanted ancestor."""
    rows = np.flatnonzero(wanted)
    found = np.zeros(len(events), bool)
    found[rows[:1]] = True
    found[rows[1:]] = rows[1:] >= np.maximum.accumulate(events.after[rows[:-1]])
    return found


def depths(events: Events) -> Ints:
    """How many ancestors each event has."""
    closed = np.cumsum(np.bincount(events.after, minlength=len(events) + 1)[:-1])
    return (np.arange(len(events)) - closed).astype(np.int32)


def subtree_sums(events: Events, values: Ints) -> Ints:
    """Each event's value plus those of all its descendants."""
    running = np.zeros(len(values) + 1, np.int64)
    np.cumsum(values, out=running[1:])
    sums: Ints = running[events.after] - running[:-1]
    return sums


def crossed(events: Events, by_more_than: int) -> Ints:
    """The events that a later one overlaps without nesting in them."""
    found = [np.zeros(0, np.int64)]
    for first in range(0, len(events), _BLOCK_ROWS):
        rows = slice(first, first + _BLOCK_ROWS)
        found.append(first + np.flatnonzero(events.end[rows] - uncrossed_ends(events, rows) > by_more_than))
    return np.concatenate(found)


def uncrossed_ends(events: Events, rows: Ints | slice = slice(None)) -> Ints:
    """Each event's end, or the start of a later event that overlaps it without nesting in it."""
    after, end = events.after[rows], events.end[rows].copy()
    crossed = np.flatnonzero(events.start.take(after, mode="clip") < end)
    crossed = crossed[after[crossed] < len(events)]
    crossed = crossed[events.track[after[crossed]] == events.track[rows][crossed]]
    end[crossed] = events.start[after[crossed]]
    return end


def self_times(events: Events) -> Ints:
    """The time in which each event is the innermost. No instant of a track counts twice."""
    durations = uncrossed_ends(events) - events.start
    return durations - sum_by(events.parent, durations, len(events))


def innermost(events: Events, track: Ints, start: Ints, end: Ints | None = None) -> Ints:
    """The innermost event that contains each time or interval on its track (bounds included), or NONE."""
    end = start if end is None else end
    found = np.full(len(start), NONE, np.int32)
    order = np.argsort(track, kind="stable")
    for asked in np.split(order, np.flatnonzero(np.diff(track[order])) + 1) if len(order) else []:
        rows = events.rows_of(int(track[asked[0]]))
        before = np.searchsorted(events.start[rows], start[asked], "right")
        found[asked] = np.where(before > 0, before - 1 + rows.start, NONE)
    open_rows = np.flatnonzero(found >= 0)
    while len(open_rows):
        open_rows = open_rows[events.end[found[open_rows]] < end[open_rows]]
        found[open_rows] = lookup(events.parent, found[open_rows])
        open_rows = open_rows[found[open_rows] >= 0]
    return found


def nested_in_own_kind(events: Events, rows: Ints, kinds: Ints) -> tuple[Mask, Mask]:
    """Which of these ascending rows lie in another of the same kind, and which hold one."""
    order = order_by(kinds)
    offset = kinds[order].astype(np.int64) * (len(events) + 1)
    first, after = offset + rows[order], offset + events.after[rows[order]]
    inside, around = np.zeros((2, len(rows)), bool)
    inside[order[1:]] = first[1:] < np.maximum.accumulate(after)[:-1]
    around[order[:-1]] = first[1:] < after[:-1]
    return inside, around
