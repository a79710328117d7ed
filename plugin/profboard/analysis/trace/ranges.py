"""What ran in a range of time."""

import msgspec
import numpy as np

from profboard.analysis.result import Result, us
from profboard.analysis.trace.index import CATEGORIES, category_codes
from profboard.analysis.trace.window import check_window
from profboard.model.arrays import Ints, count_by, group_rows, largest_by, lookup, sorted_unique, sum_by
from profboard.model.events import Events, Kind
from profboard.model.intervals import Intervals
from profboard.model.nesting import uncrossed_ends
from profboard.model.profile import Profile


class RangeRow(msgspec.Struct):
    """Only the time inside the range counts."""

    name: str
    kind: str
    category: str | None
    calls: int
    total_us: float
    self_us: float
    event_id: int
    """The longest call."""


class RangeSummary(Result):
    duration_us: float
    rows: list[RangeRow]


def overlapping(table: Events, start: int, end: int) -> Ints:
    """The rows in a half-open range. An event without length is in the range that holds its start."""
    return np.flatnonzero((table.start < end) & ((table.end > start) | (table.start >= start)))


def summarise_range(profile: Profile, start: int, end: int, python: bool = False) -> RangeSummary:
    check_window(start, end)
    tables = [table for table in profile.tables if python or table is not profile.frames]
    rows = [row for table in tables for row in _rows(profile, table, start, end)]
    return RangeSummary(us(end - start), sorted(rows, key=lambda row: -row.self_us))


def without_annotated_work(
    profile: Profile, table: Events, rows: Ints, start: Ints, length: Ints
) -> tuple[Ints, Ints]:
    """Each event's length, as it counts for its own self time, and as it comes off its parent's.

    An annotation on a stream lies around the stream's kernels, but these are in another table.
    """
    if table is not profile.marks:
        return length, length
    is_annotation, work = table.kind == Kind.ANNOTATION, np.zeros(len(rows), np.int64)
    for track in sorted_unique(table.track[rows[is_annotation[rows]]]).tolist():
        on_stream, at = profile.device.rows_of(track), table.track[rows] == track
        busy = Intervals.union(profile.device.start[on_stream], profile.device.end[on_stream])
        work[at] = busy.overlap(start[at], start[at] + length[at])
    return length - work * is_annotation[rows], length - work * lookup(
        is_annotation, table.parent[rows], False
    )


def _rows(profile: Profile, table: Events, start: int, end: int) -> list[RangeRow]:
    rows = overlapping(table, start, end)
    groups, firsts = group_rows(table.name[rows], table.kind[rows])
    size, begins = len(firsts), np.maximum(table.start[rows], start)
    inside = np.minimum(table.end[rows], end) - begins
    uncrossed = np.maximum(np.minimum(uncrossed_ends(table, rows), end) - begins, 0)
    # A parent contains its child, so it is in the range too. The last entry stands for no parent.
    group_of_row = np.full(len(table) + 1, -1, np.int32)
    group_of_row[rows] = groups
    own_part, parents_part = without_annotated_work(profile, table, rows, begins, uncrossed)
    own = sum_by(groups, own_part, size) - sum_by(group_of_row[table.parent[rows]], parents_part, size)
    columns = (
        table.name[rows[firsts]],
        table.kind[rows[firsts]],
        category_codes(table, rows[firsts]),
        count_by(groups, size),
        sum_by(groups, inside, size) / 1000,
        own / 1000,
        rows[largest_by(groups, inside, size)] + profile.first_id(table),
    )
    return [
        RangeRow(profile.names[name], Kind(kind).name.lower(), CATEGORIES[category], *figures)
        for name, kind, category, *figures in zip(*(column.tolist() for column in columns), strict=True)
    ]
