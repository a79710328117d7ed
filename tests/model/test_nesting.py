"""The vectorised tree against a plain stack of open events."""

import numpy as np
from hypothesis import given

from profboard.model import nesting
from profboard.model.events import Kind
from tests.support.strategies import traces


def ancestors_by_stack(host):
    chains, stack = [], []
    for row in range(len(host)):
        while stack and not (
            host.track[stack[-1]] == host.track[row]
            and host.start[row] < host.end[stack[-1]]
            and host.end[row] <= host.end[stack[-1]]
        ):
            stack.pop()
        chains.append(stack[::-1])
        stack.append(row)
    return chains


@given(traces())
def test_the_tree(trace):
    host = trace.profile().host
    chains, wanted = ancestors_by_stack(host), host.of_kind(Kind.OPERATOR)
    rows = range(len(host))
    assert host.parent.tolist() == [chain[0] if chain else -1 for chain in chains]
    assert nesting.depths(host).tolist() == list(map(len, chains))
    assert nesting.subtree_sums(host, host.duration).tolist() == [
        sum(host.duration[other] for other in rows if other == row or row in chains[other]) for row in rows
    ]
    assert nesting.nearest(host.parent, wanted).tolist() == [
        next((each for each in [row, *chains[row]] if wanted[each]), -1) for row in rows
    ]
    assert nesting.outermost(host, wanted).tolist() == [
        wanted[row] and not wanted[chains[row]].any() for row in rows
    ]


def test_a_run_of_siblings_takes_few_rounds(monkeypatch):
    start = np.arange(20_000)
    end = np.r_[len(start), start[1:] + 1]
    rounds, flatnonzero = [], np.flatnonzero
    monkeypatch.setattr(np, "flatnonzero", lambda mask: rounds.append(1) or flatnonzero(mask))
    parent = nesting.find_parents(np.zeros(len(start), int), start, end)
    assert parent.tolist() == [-1] + [0] * (len(start) - 1)
    assert 0 < len(rounds) < 3 * np.log2(len(start))


@given(traces())
def test_self_time_is_never_negative_and_counts_no_instant_twice(trace):
    host = trace.profile().host
    self_times = nesting.self_times(host)
    assert (self_times >= 0).all()
    for track in np.unique(host.track):
        rows = host.rows_of(track)
        covered = {
            time
            for start, end in zip(host.start[rows] // 1000, host.end[rows] // 1000, strict=True)
            for time in range(start, end)
        }
        assert self_times[rows].sum() == 1000 * len(covered)
