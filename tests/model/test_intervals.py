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


@given(spans, spans)
def test_overlap_and_locate(pairs, windows):
    intervals, covered = Intervals.union(*bounds(pairs)), instants(*bounds(pairs))
    wanted = [len(covered & set(range(start, start + length))) for start, length in windows]
    assert intervals.overlap(*bounds(windows)).tolist() == wanted
    assert set(np.flatnonzero(intervals.locate(np.arange(80)) >= 0)) == covered
