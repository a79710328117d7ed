"""Slow links: groups whose transfers take longer than those of the groups that move the same messages."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from profboard.analysis.shared.job import Job
from profboard.analysis.shared.layout import Layout
from profboard.analysis.shared.waits import Waits
from profboard.model.arrays import (
    NONE,
    Ints,
    Mask,
    count_by,
    group_rows,
    median_by,
    median_of_others,
    min_by,
    rows_by,
    sum_by,
)

_LEAST_RATIO = 1.5
_LEAST_COST_SHARE = 0.05
_FEWEST_CALLS = 2


@dataclass(frozen=True)
class SlowLink:
    """A group, or two stages that send to each other. Times are nanoseconds a step."""

    workers: Ints
    group: int
    """In `Layout.groups`."""
    transfer: float
    usual: float
    cost: float
    """The part of the difference that no computation hides."""


@dataclass(frozen=True)
class Links:
    slow: list[SlowLink]
    """The most costly first. Empty unless they cost a notable part of some worker's step."""
    workers: list[int]
    """Those that are each all that several slow links have in common, the most affected first."""


def find_links(job: Job, waits: Waits, layout: Layout, cells: Mask) -> Links:
    link_of, members, kind_of, group_of = _comparable(job, layout)
    calls, last = job.calls, waits.last
    link = link_of[calls.signature[last]]
    sizes = np.array([*map(len, members), NONE])
    # With a member missing, the wait for it would pass for transfer.
    used = np.flatnonzero((waits.members == sizes[link]) & cells[job.worker[last], calls.step[last]])
    if not len(used):
        return Links([], [])
    link, call = link[used], last[used]
    kinds = np.unique([each.kind for each in job.signatures], return_inverse=True)[1]
    size = np.unique(min_by(waits.collective, calls.bytes, len(last))[used], return_inverse=True)[1]
    message = group_rows(kind_of[link], kinds[calls.signature[call]], size)[0]
    series, firsts = group_rows(message, link)
    own, count = median_by(series, waits.moving[used], len(firsts)), np.bincount(series)
    usual = median_of_others(message[firsts], own)
    # A message of unknown size may simply be larger.
    known = ~np.isnan(usual) & (count >= _FEWEST_CALLS) & (calls.bytes[call[firsts]] >= 0)
    owner = np.where(known, link[firsts], NONE)
    own_time, usual_time = (sum_by(owner, np.nan_to_num(each) * count, len(members)) for each in (own, usual))
    # A slow link slows every transfer, and a busy machine only some.
    best_time = sum_by(owner, min_by(series, waits.moving[used], len(firsts)) * count, len(members))
    exposed = sum_by(waits.collective, np.minimum(calls.exposed, waits.moving[waits.collective]), len(last))
    exposed = sum_by(link, exposed[used] / waits.members[used], len(members))
    steps = count_by(link[group_rows(link, calls.step[call])[1]], len(members))
    slow = [
        SlowLink(
            members[at],
            group_of[at],
            own_time[at] / steps[at],
            usual_time[at] / steps[at],
            min(own_time[at] - usual_time[at], exposed[at]) / steps[at],
        )
        for at in np.flatnonzero(best_time > _LEAST_RATIO * usual_time).tolist()
    ]
    cost = np.zeros(len(job.members))
    for each in slow:
        cost[each.workers] += each.cost
    is_costly = cost * cells.sum(axis=1) > _LEAST_COST_SHARE * (job.step_times * cells).sum(axis=1)
    slow = sorted((each for each in slow if is_costly[each.workers].any()), key=lambda each: -each.cost)
    return Links(slow, sorted((at for at in _in_common(slow) if is_costly[at]), key=lambda at: -cost[at]))


def _comparable(job: Job, layout: Layout) -> tuple[Ints, list[Ints], Ints, list[int]]:
    """Each signature's link, and each link's workers, kind and group. Links of a kind should be as fast."""
    firsts = group_rows(job.calls.signature, job.worker)[1]
    numbers: dict[tuple[int, bytes], int] = {}
    kinds: dict[tuple[object, ...], int] = {}
    members: list[Ints] = []
    link_of, kind_of, group_of = np.full(len(job.signatures), NONE), [], []
    for at, rows in enumerate(rows_by(job.calls.signature[firsts], len(job.signatures))):
        workers, group = job.worker[firsts[rows]], int(layout.group[at])
        is_whole = group >= 0 and layout.groups[group].size == len(workers)
        if group < 0 or not (len(workers) == 2 if job.signatures[at].pair else is_whole):
            continue
        link_of[at] = numbers.setdefault((group, workers.tobytes()), len(numbers))
        if link_of[at] == len(members):
            hosts = {job.members[each].summary.host for each in workers.tolist()}
            # Some neighbouring stages share a node and others do not.
            stages = (
                tuple(sorted(layout.stage[workers].tolist())) if job.signatures[at].pair else len(workers)
            )
            kind = (layout.groups[group].parallelism, stages, len(hosts))
            members.append(workers)
            kind_of.append(kinds.setdefault(kind, len(kinds)))
            group_of.append(group)
    return link_of, members, np.array(kind_of, int), group_of


def _in_common(slow: list[SlowLink]) -> list[int]:
    """Two bad ranks in a grid also cast suspicion on two others, and then none is named."""
    count = Counter(worker for each in slow for worker in each.workers.tolist())
    found, doubtful = set[int](), set[int]()
    for each in slow:
        most = max(count[worker] for worker in each.workers.tolist())
        best = [worker for worker in each.workers.tolist() if count[worker] == most]
        (found if len(best) == 1 else doubtful).update(best)
    return sorted(found - doubtful)
