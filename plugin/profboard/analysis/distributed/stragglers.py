"""The late ranks and slow links, each with its figures and its cause."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import numpy as np

from profboard.analysis.distributed.causes import (
    CauseKind,
    Fault,
    differences,
    find_cause,
    with_fault,
    with_function,
)
from profboard.analysis.distributed.costs import Costs
from profboard.analysis.distributed.links import SlowLink
from profboard.analysis.distributed.verdict import Judgement, time_at_stake
from profboard.analysis.result import share, us
from profboard.analysis.shared.job import Figure, Job
from profboard.analysis.shared.layout import WORDS, Layout
from profboard.analysis.shared.waits import Waits
from profboard.model.arrays import Ints, sorted_unique
from profboard.model.details import Parallelism
from profboard.model.units import format_time, listed

ReadCosts = Callable[[Sequence[int]], list[Costs]]
"""The costs of these members of the job."""

_MOST_PEERS = 7
_MOST_DIFFERENCES = 6
_MOST_EXPLAINED = 16


class DifferenceRow(msgspec.Struct):
    """Per step."""

    kind: str
    name: str
    own_us: float
    peers_us: float
    excess_us: float


class Straggler(msgspec.Struct):
    rank: int | None
    worker: str
    span: str
    cause: str
    """The name of a phase, operator, kernel or function, or "no single cause"."""
    cause_kind: CauseKind
    fault: Fault
    reason: str
    source: str | None
    lag_us: float
    """With `at_stake_us`, the mean per step. For a slow link, what its longer transfers leave exposed."""
    lag_share: float | None
    at_stake_us: float
    also_late: list[str]
    host: str | None
    """Set if several ranks are late with one kind of fault, and all of them run there."""
    peers: list[str]
    """The punctual workers with the same work that it was compared with."""
    differences: list[DifferenceRow]


class LateRow(msgspec.Struct):
    rank: int | None
    worker: str
    host: str | None
    lag_us: float
    fault: Fault | None
    """With `reason`, only for the worst few."""
    reason: str | None


class SlowLinkRow(msgspec.Struct):
    """A group, or two stages that send to each other. Times are for a step."""

    group: str | None
    parallelism: Parallelism
    ranks: list[int]
    workers: list[str]
    transfer_us: float
    usual_us: float
    """What the same messages take elsewhere."""
    exposed_us: float
    """The part of the difference that no computation hides."""


def named_workers(judgement: Judgement) -> list[int]:
    return list(dict.fromkeys([*judgement.late, *judgement.links.workers]))


def explain_late(
    job: Job,
    waits: Waits,
    layout: Layout,
    judgement: Judgement,
    read_costs: ReadCosts,
    read_detailed: ReadCosts | None,
) -> dict[int, Straggler]:
    """The worst few, each with its cause."""
    named = named_workers(judgement)
    peers = {worker: _peers(waits, layout, judgement, worker) for worker in named[:_MOST_EXPLAINED]}
    wanted = sorted(
        {at for worker, own in peers.items() if worker in judgement.late for at in (worker, *own)}
    )
    costs = dict(zip(wanted, read_costs(wanted), strict=True)) if wanted else {}
    detailed = dict(zip(wanted, read_detailed(wanted), strict=False)) if wanted and read_detailed else {}
    found = {}
    for worker, own in peers.items():
        member, workers = job.members[worker], [worker, *own]
        if worker in judgement.late:
            fields = _arriving_late(
                job,
                judgement,
                workers,
                [costs[at] for at in workers],
                [detailed[at] for at in workers if detailed],
            )
        else:
            fields = _slowly_linked(job, layout, judgement, worker)
        at_stake = time_at_stake(job, waits, layout, judgement) if judgement.late[:1] == [worker] else None
        found[worker] = Straggler(
            rank=member.summary.rank,
            worker=member.name,
            span=member.span,
            lag_share=share(1000 * fields["lag_us"], job.step_times[worker, judgement.cells[worker]].mean()),
            at_stake_us=fields["lag_us"] if at_stake is None else us(at_stake),
            also_late=[job.members[at].name for at in named if at != worker],
            host=None,
            peers=[job.members[at].name for at in own],
            **fields,
        )
    hosts = {job.members[at].summary.host for at in named}
    is_common = len(named) > 1 and len(hosts) == len({each.fault for each in found.values()}) == 1
    if is_common and any(each.summary.host not in hosts for each in job.members):
        found[named[0]].host = hosts.pop()
    return found


def _arriving_late(
    job: Job, judgement: Judgement, workers: list[int], costs: list[Costs], detailed: list[Costs]
) -> dict[str, Any]:
    worker, cells = workers[0], judgement.cells
    steps, found = cells[worker], differences(job, workers, costs, cells)
    lag = to_explain = float(judgement.lag[worker, steps].mean())
    busy = share(job.figures[worker, steps, Figure.DEVICE_BUSY].mean(), job.step_times[worker, steps].mean())
    if not job.has_steps:
        # The costs are then those of the whole recording, in which the others lose the lag many times.
        exposed = job.figures[:, :, Figure.EXPOSED_COMMUNICATION]
        to_explain = max(lag, float(np.median(exposed[workers[1:]] - exposed[worker])))
    cause = find_cause(found, to_explain, busy if job.members[worker].summary.device else None)
    cause = with_function(with_fault(cause, job, workers, costs, cells, to_explain), detailed, to_explain)
    return {
        "cause": cause.name,
        "cause_kind": cause.kind,
        "fault": cause.fault,
        "reason": cause.reason,
        "source": cause.source,
        "lag_us": us(lag),
        "differences": [
            DifferenceRow(each.kind, each.name, us(each.own), us(each.peers), us(each.excess))
            for each in found[:_MOST_DIFFERENCES]
        ],
    }


def _slowly_linked(job: Job, layout: Layout, judgement: Judgement, worker: int) -> dict[str, Any]:
    links = [each for each in judgement.links.slow if worker in each.workers]
    exposed = job.figures[worker, judgement.cells[worker], Figure.EXPOSED_COMMUNICATION].mean()
    names = [link_name(job, layout, each) for each in links]
    own, usual = sum(each.transfer for each in links), sum(each.usual for each in links)
    return {
        "cause": "link",
        "cause_kind": "link",
        "fault": "slow_link",
        "reason": f"Transfers take {format_time(own)} in {listed(names)}, against {format_time(usual)} "
        "for the same messages elsewhere, and it is the only rank that they have in common.",
        "source": None,
        "lag_us": us(min(sum(each.cost for each in links), exposed)),
        "differences": [
            DifferenceRow("link", name, us(each.transfer), us(each.usual), us(each.transfer - each.usual))
            for name, each in zip(names, links, strict=True)
        ],
    }


def link_row(job: Job, layout: Layout, link: SlowLink) -> SlowLinkRow:
    group, members = layout.groups[link.group], [job.members[at] for at in link.workers]
    ranks = [each.summary.rank for each in members if each.summary.rank is not None]
    times = map(us, (link.transfer, link.usual, link.cost))
    return SlowLinkRow(group.name, group.parallelism, ranks, [each.name for each in members], *times)


def link_name(job: Job, layout: Layout, link: SlowLink) -> str:
    kind = layout.groups[link.group].parallelism
    name = "pipeline link" if kind == "pipeline" else f"{WORDS[kind]} group"
    return f"the {name} of {name_ranks(job, link.workers)}"


def name_ranks(job: Job, workers: Ints | list[int]) -> str:
    """Such as "ranks 0 to 7" or "ranks 1, 9 and 17"."""
    ranks = [rank for at in workers if (rank := job.members[at].summary.rank) is not None]
    if len(ranks) < max(len(workers), 2):
        return listed([job.members[at].label for at in workers])
    ordered = sorted_unique(ranks)
    runs = np.split(ordered, np.flatnonzero(np.diff(ordered) > 1) + 1)
    words = [word for run in runs for word in ([f"{run[0]} to {run[-1]}"] if len(run) > 2 else map(str, run))]
    return f"ranks {listed(words)}" if len(words) <= 6 else f"ranks {', '.join(words[:3])}, … {max(ranks)}"


def _peers(waits: Waits, layout: Layout, judgement: Judgement, worker: int) -> list[int]:
    """A few punctual workers of its stage; if it can be, ones that it shares a group with."""
    island, late = waits.offsets.island, named_workers(judgement)
    alike = judgement.cells.any(axis=1) & (layout.stage == layout.stage[worker]) & (island == island[worker])
    alike[worker], mates = False, np.zeros(len(alike), bool)
    for group in layout.groups:
        if not group.spans_stages and worker in group.workers:
            mates[group.workers] = True
    punctual = alike & ~np.isin(np.arange(len(alike)), late)
    found = np.flatnonzero(
        next((each for each in (punctual & mates, punctual) if each.any()), alike)
    ).tolist()
    return found[:: -(-len(found) // _MOST_PEERS) or 1]


def late_rows(job: Job, judgement: Judgement, explained: dict[int, Straggler]) -> list[LateRow]:
    rows = []
    for worker in named_workers(judgement):
        member, known = job.members[worker], explained.get(worker)
        lag = known.lag_us if known else us(judgement.lag[worker, judgement.cells[worker]].mean())
        fault, reason = (known.fault, known.reason) if known else (None, None)
        rows.append(LateRow(member.summary.rank, member.name, member.summary.host, lag, fault, reason))
    return rows
