"""On a busy machine, the system takes the processor away for a few time slices, at random places."""

import numpy as np

from profboard.analysis.findings.case import Case
from profboard.analysis.source.credit import main_thread
from profboard.model.arrays import Ints, Mask, count_by, group_rows
from profboard.model.events import Kind
from profboard.model.intervals import Intervals

_LONGEST_NS = 25_000_000
_LARGEST_SHARE = 0.2
_LEAST_REPEATS = 3
_OFTEN_SHARE = 0.25


def may_be_chance(case: Case, delays: Ints) -> Mask:
    return delays < min(_LONGEST_NS, _LARGEST_SHARE * case.windows.length)


def real_pauses(case: Case, pauses: Intervals) -> Intervals:
    """Those of the main thread's pauses, within the steps, that are too long or too regular for chance."""
    start, end = pauses.start, pauses.end
    is_real = _recurs(case, start, end) | ~may_be_chance(case, end - start)
    return Intervals(start[is_real], end[is_real])


def _recurs(case: Case, start: Ints, end: Ints) -> Mask:
    """Whether the host stalls at the same point of most steps, or often between the same two operators."""
    if not len(start):
        return np.zeros(0, bool)
    host = case.profile.host
    rows = np.flatnonzero(host.of_kind(Kind.OPERATOR) & (host.track == main_thread(case.profile)))
    starts, step = host.start[rows], case.windows.locate(start)
    following = np.searchsorted(starts, end)
    points, firsts = group_rows(following - np.searchsorted(starts, case.windows.start[step]))
    in_most_steps = count_by(points, len(firsts))[points] > max(len(case.chosen) / 2, 1)

    names = np.r_[0, host.name[rows] + 1, 0].astype(np.int64)
    pairs = names[:-1] * (len(case.profile.names) + 1) + names[1:]
    stalled, pair, stalls = np.unique(pairs[following], return_inverse=True, return_counts=True)
    chances = np.unique(pairs[np.isin(pairs, stalled)], return_counts=True)[1]
    is_often: Mask = (stalls >= _LEAST_REPEATS) & (stalls >= _OFTEN_SHARE * chances)
    return in_most_steps | is_often[pair]
