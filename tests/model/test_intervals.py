"""Interval arithmetic against Python's sets of whole instants."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from profboard.model.intervals import Intervals

spans = st.lists(st.tuples(st.integers(0, 60), st.integers(0, 12)), max_size=8)


def bounds(pairs):
    start = np.array([start for start, _ in pairs], np.int64)
    return start, start + np.array([length for _, length in pairs], np.int64)


def instants(start, end):
    return {time for first, last in zip(start, end, strict=True) for time in range(first, last)}


@given(spans, spans)
def test_set_operations(left, right):
    a, b = Intervals.union(*bounds(left)), Intervals.union(*bounds(right))
    in_a, in_b = instants(*bounds(left)), instants(*bounds(right))
    for result, wanted in [(a, in_a), (a | b, in_a | in_b), (a & b, in_a & in_b), (a - b, in_a - in_b)]:
        assert instants(result.start, result.end) == wanted
        assert result.length == len(wanted)
        assert (result.start[1:] >= result.end[:-1]).all()


@given(spans, st.integers(1, 3))
def test_cutting_many_touching_intervals_with_a_few(pairs, length):
    few, edges = Intervals.union(*bounds(pairs)), np.arange(0, 200, length)
    many = Intervals(edges[:-1], edges[1:])
    wanted = [
        (max(a, c), min(b, d), mine, theirs)
        for mine, (a, b) in enumerate(zip(many.start, many.end, strict=True))
        for theirs, (c, d) in enumerate(zip(few.start, few.end, strict=True))
        if max(a, c) < min(b, d)
    ]
    pieces, mine, theirs = many.cut(few)
    assert list(zip(pieces.start, pieces.end, mine, theirs, strict=True)) == wanted
    for both in (many & few, few & many):
        assert list(zip(both.start, both.end, strict=True)) == [piece[:2] for piece in wanted]


@given(spans, spans)
def test_overlap_and_locate(pairs, windows):
    intervals, covered = Intervals.union(*bounds(pairs)), instants(*bounds(pairs))
    wanted = [len(covered & set(range(start, start + length))) for start, length in windows]
    assert intervals.overlap(*bounds(windows)).tolist() == wanted
    assert set(np.flatnonzero(intervals.locate(np.arange(80)) >= 0)) == covered
