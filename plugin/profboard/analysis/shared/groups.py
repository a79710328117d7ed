"""The process group of calls that do not name theirs, as those of gloo and of custom kernels do not.

A trace lists the groups of its rank. A group fits a call if all its members make the same call, and are in
it at the same time.
"""

from dataclasses import dataclass, replace

import msgspec
import numpy as np

from profboard.analysis.shared.job import Job
from profboard.analysis.shared.matching import SCHEDULING_NS, TOLERANCE_NS, recorded_offsets
from profboard.model.arrays import (
    NONE,
    Ints,
    Mask,
    count_by,
    group_rows,
    largest_by,
    lookup,
    max_by,
    median_by,
    min_by,
    ordinals,
    sum_by,
)
from profboard.model.details import ProcessGroup, Signature

_SAME_SIZE_FOR_ALL = ("all_reduce", "all_gather", "reduce_scatter", "broadcast", "reduce")
_MOST_MISFITS_SHARE = 0.1
_CLEARLY = 3
_FEWEST_FOR_A_RHYTHM = 4


@dataclass(frozen=True)
class _Trials:
    """One entry for each call and each group that it may be of."""

    call: Ints
    group: Ints
    collective: Ints
    """Trials that would be one collective have the same number."""
    series: Ints
    """Trials of one worker that hold or fail together."""
    turn: Ints
    """Trials of the call that has the same place in each step have the same number."""


@dataclass(frozen=True)
class _Fit:
    """One entry for each trial. The times are means over its series."""

    holds: Mask
    transfer: Ints
    """How long after the last arrival the last member ends."""
    scatter: Ints
    """How long after the first member the last one ends."""
    has_one_clock: bool


def with_groups(job: Job) -> Job:
    """The job with a group for each such call, or with the call marked as unplaced."""
    has_subgroups = np.array([bool(each.summary.subgroups) for each in job.members])
    nameless = job.calls_where(lambda each: each.group is None) & has_subgroups[job.worker]
    if not nameless.any():
        return job
    groups, groups_of = _candidates(job)
    is_exchange = job.calls_where(lambda each: each.kind == "send_recv")
    if len(rows := np.flatnonzero(nameless & is_exchange)):
        job = _place_sends(job, rows, groups, groups_of)
    if len(rows := np.flatnonzero(nameless & ~is_exchange)):
        job = _place_collectives(job, rows, groups, groups_of)
    return job


def _place_collectives(job: Job, rows: Ints, groups: list[ProcessGroup], groups_of: Ints) -> Job:
    trials = _trials(job, rows, groups_of)
    size = np.array([each.size or len(each.ranks) for each in groups])[trials.group]
    fit = _try(job, trials, count_by(groups_of.ravel(), len(groups))[trials.group])
    chosen, is_sure = _choose(job, trials, fit, size)
    chosen, is_sure = chosen[rows], is_sure[rows]
    group, signature = lookup(trials.group, chosen), job.calls.signature[rows]
    variant, firsts = group_rows(signature, group, is_sure.astype(int))
    placed = [_placed(job.signatures[signature[at]], groups, group[at], bool(is_sure[at])) for at in firsts]
    return _with_signatures(job, rows, variant, placed)


def _place_sends(job: Job, rows: Ints, groups: list[ProcessGroup], groups_of: Ints) -> Job:
    """A pipeline's group has one rank that begins by sending. Such groups must share out all that send."""
    linked, first = np.unique(job.worker[rows], return_index=True)
    own = groups_of[linked]
    size = np.array([len(each.ranks) for each in groups])
    fits = count_by(own.ravel(), len(groups)) == size
    fits &= count_by(own[job.calls.sends[rows[first]] > 0].ravel(), len(groups)) == 1
    chosen = np.full(len(job.members), NONE)
    sizes = np.where((own > 0) & fits[own], size[own], 0)
    chosen[linked] = own[np.arange(len(own)), sizes.argmax(axis=1)]
    if (np.count_nonzero(sizes == sizes.max(axis=1, keepdims=True), axis=1) > 1).any() or not sizes.any(
        axis=1
    ).all():
        return job
    signature, worker, sends = job.calls.signature[rows], job.worker[rows], job.calls.sends[rows]
    variant, firsts = group_rows(signature, worker, sends)
    placed = []
    for at in firsts.tolist():
        found = _placed(job.signatures[signature[at]], groups, chosen[worker[at]], is_sure=True)
        ranks, summary = groups[chosen[worker[at]]].ranks, job.members[worker[at]].summary
        # A kernel without arguments may also be a batch of both directions.
        if len(ranks) == 2 and found.on_host and found.pair is None:
            sender = (summary.rank == ranks[1]) == bool(sends[at])
            found = msgspec.structs.replace(found, pair=(int(sender), 1 - sender))
        placed.append(found)
    return _with_signatures(job, rows, variant, placed)


def _with_signatures(job: Job, rows: Ints, variant: Ints, placed: list[Signature]) -> Job:
    signature, signatures = job.calls.signature.copy(), [*job.signatures, *placed]
    signature[rows] = len(job.signatures) + variant
    used, signature = np.unique(signature, return_inverse=True)
    distinct: dict[Signature, int] = {}
    numbers = np.array([distinct.setdefault(signatures[at], len(distinct)) for at in used.tolist()])
    return replace(job, calls=replace(job.calls, signature=numbers[signature]), signatures=list(distinct))


def _placed(signature: Signature, groups: list[ProcessGroup], at: int, is_sure: bool) -> Signature:
    if at < 0:
        return msgspec.structs.replace(signature, is_unplaced=True)
    group = groups[at]
    # The ranks keep it apart from other groups' calls, even where it gets no name.
    signature = msgspec.structs.replace(signature, group_ranks=str(list(group.ranks)))
    if not is_sure:
        return signature
    return msgspec.structs.replace(
        signature,
        group=group.name,
        description=group.description,
        group_size=group.size or len(group.ranks),
        stated=signature.stated or group.stated,
    )


def _candidates(job: Job) -> tuple[list[ProcessGroup], Ints]:
    """One group for each set of ranks, the whole job first, and a row of them for each worker."""
    world = next(filter(None, (each.summary.world_group for each in job.members)), "0")
    groups, named = [ProcessGroup(world, size=job.world_size)], {each.group for each in job.signatures}
    numbers: dict[tuple[int, ...], int] = {}
    rows = []
    for member in job.members:
        own = {0}
        for group in sorted(member.summary.subgroups, key=lambda each: each.name not in named):
            if group.ranks:
                if (number := numbers.setdefault(group.ranks, len(groups))) == len(groups):
                    groups.append(group)
                own.add(number)
        rows.append(sorted(own))
    width = max(map(len, rows))
    return groups, np.array([row + [NONE] * (width - len(row)) for row in rows])


def _trials(job: Job, rows: Ints, groups_of: Ints) -> _Trials:
    calls, worker = job.calls, job.worker[rows]
    sized = job.calls_where(lambda each: each.kind in _SAME_SIZE_FOR_ALL)[rows]
    size = np.unique(np.where(sized, calls.bytes[rows], NONE), return_inverse=True)[1]
    alike = group_rows(calls.signature[rows], size)[0]
    block = group_rows(alike, job.agreed_step[rows])[0]
    ordinal = ordinals(group_rows(block, worker)[0])
    place, turn = group_rows(block, ordinal)[0], group_rows(alike, ordinal)[0]
    # Each of gloo's threads serves one group. A stream may serve several.
    on_host = job.calls_where(lambda each: each.on_host)[rows]
    series = group_rows(worker, calls.track[rows], np.where(on_host, NONE, alike))[0]
    at, column = np.nonzero(groups_of[worker] >= 0)
    group = groups_of[worker[at], column]
    return _Trials(rows[at], group, *(group_rows(group, each[at])[0] for each in (place, series, turn)))


def _try(job: Job, trials: _Trials, present: Ints) -> _Fit:
    collective, series, worker = trials.collective, trials.series, job.worker[trials.call]
    count, lengths = int(collective.max()) + 1, np.bincount(series)
    offset = recorded_offsets(job)[worker]
    start, end = job.calls.start[trials.call] + offset, job.calls.end[trials.call] + offset
    is_whole = (count_by(collective, count)[collective] == present) & (present > 1)
    one_way = job.calls_where(lambda each: each.is_one_way)[trials.call]

    def judged(shift: Ints | int) -> Ints:
        last, over = max_by(collective, start + shift, count), max_by(collective, end + shift, count)
        first_end = min_by(collective, end + shift, count)
        holds = is_whole & (one_way | (last <= first_end + TOLERANCE_NS)[collective])
        for _ in range(2):
            holds = (count_by(series[~holds], len(lengths)) <= _MOST_MISFITS_SHARE * lengths)[series]
            holds = (count_by(collective[~holds], count) == 0)[collective]
        times = (
            sum_by(series, (over - each)[collective], len(lengths)) // lengths for each in (last, first_end)
        )
        return np.array([holds, *(each[series] for each in times)])

    recorded, errors = judged(0), _clock_errors(job, trials, end)
    fits, transfer, scatter = np.where(recorded[0], recorded, judged(errors))
    return _Fit(fits > 0, transfer, scatter, has_one_clock=not errors.any())


def _clock_errors(job: Job, trials: _Trials, end: Ints) -> Ints:
    """A steady gap between two workers' ends may be one of their clocks.

    It is taken for one if they are on different hosts or, where that is unknown, share an irregular rhythm.
    """
    worker, series, count = job.worker[trials.call], trials.series, int(trials.series.max()) + 1
    lead = largest_by(trials.collective, -worker, int(trials.collective.max()) + 1)[trials.collective]
    gap = end[lead] - end
    error = median_by(series, gap, count)[series]
    scatter = median_by(series, np.abs(gap - error), count)
    order = np.argsort(series, kind="stable")
    follows = np.flatnonzero(np.diff(series[order]) == 0)
    own, pause = series[order[follows]], np.diff(end[order])[follows]
    unevenness = median_by(own, np.abs(pause - median_by(own, pause, count)[own]), count)
    is_shared = (count_by(series, count) >= _FEWEST_FOR_A_RHYTHM) & (_CLEARLY * scatter < unevenness)
    names, host = np.unique([each.summary.host or "" for each in job.members], return_inverse=True)
    may_differ = host[worker] != host[worker[lead]] if names[0] else is_shared[series]
    return np.where(may_differ, error, 0).astype(np.int64)


def _choose(job: Job, trials: _Trials, fit: _Fit, size: Ints) -> tuple[Ints, Mask]:
    """For each call, its trial or NONE, and whether no other group can be meant."""
    count, calls = int(trials.collective.max()) + 1, len(job.worker)

    def for_all(holds: Mask) -> Mask:
        found: Mask = (count_by(trials.collective[~holds], count) == 0)[trials.collective]
        return found

    def rivals(holds: Mask) -> Ints:
        return count_by(trials.call[holds], calls)[trials.call]

    def least(holds: Mask, values: Ints) -> Ints:
        return min_by(np.where(holds, trials.call, NONE), values, calls)[trials.call]

    # Any part of the right group fits too, but it takes the wait for the other members as transfer.
    noise = np.where(job.calls_where(lambda each: each.on_host), SCHEDULING_NS, TOLERANCE_NS)[trials.call]
    is_slow = fit.transfer > _CLEARLY * (least(fit.holds, fit.transfer) + noise)
    # One member may have a quicker group by chance, which would leave the others none. With estimated
    # clocks, they may instead have none because their right group seems not to fit.
    is_likely = fit.holds & (~for_all(is_slow) if fit.has_one_clock else for_all(~is_slow))
    # One call that rules out its other groups does so for all members, and in all steps.
    is_forced = is_likely & ~for_all(rivals(is_likely) > 1)
    is_forced = is_likely & np.isin(trials.turn, trials.turn[is_forced])
    is_forced &= for_all(rivals(is_forced) == 1)
    is_likely &= is_forced | (rivals(is_forced) == 0)
    is_best = is_likely & (-size == least(is_likely, -size))
    is_best &= fit.scatter == least(is_best, fit.scatter)
    is_best = for_all(is_best & (rivals(is_best) == 1))
    chosen = np.full(calls, NONE)
    chosen[trials.call[is_best]] = np.flatnonzero(is_best)
    return chosen, lookup(is_forced, chosen, False)
