"""The main result: the verdict in words, with the workers and collectives behind it."""

from collections.abc import Callable, Sequence

import msgspec
import numpy as np

from profboard.analysis.distributed.cause import CauseKind, differences, find_cause
from profboard.analysis.distributed.collectives import CollectiveRow, SlowCollective, collective_rows, slowest
from profboard.analysis.distributed.costs import Costs
from profboard.analysis.distributed.job import Job
from profboard.analysis.distributed.notes import listed, notes
from profboard.analysis.distributed.summary import Figure
from profboard.analysis.distributed.verdict import Judgement, Verdict, judge, time_at_stake
from profboard.analysis.distributed.waits import Waits, find_waits
from profboard.analysis.distributed.workers import WorkerRow, step_figures, worker_rows
from profboard.analysis.result import Result, share, us
from profboard.model.arrays import Mask
from profboard.model.units import counted, format_share, format_time

ReadCosts = Callable[[Sequence[int]], list[Costs]]
"""The costs of these members of the job."""

_MOST_PEERS = 7
_MOST_DIFFERENCES = 6
_NOTABLE_SHARE = 0.1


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
    reason: str
    source: str | None
    lag_us: float
    """With `at_stake_us`, the mean per step."""
    lag_share: float | None
    at_stake_us: float
    also_late: list[str]
    differences: list[DifferenceRow]


class StepRow(msgspec.Struct):
    name: str
    late_worker: str | None
    late_rank: int | None
    lag_us: float | None


class Distributed(Result):
    answer: str
    verdict: Verdict
    straggler: Straggler | None
    world_size: int | None
    backend: str | None
    step_us: float | None
    """With the next three, the mean over the workers and their complete steps."""
    communication_us: float | None
    exposed_communication_us: float | None
    wait_us: float | None
    workers: list[WorkerRow]
    steps: list[StepRow]
    collectives: list[CollectiveRow]
    slowest: list[SlowCollective]


def distributed(job: Job, step: str | None, read_costs: ReadCosts) -> Distributed:
    cells, typical, waits = job.choose(step), job.typical(step), find_waits(job)
    judgement = judge(job, waits, step)
    straggler = _straggler(job, waits, judgement, read_costs) if judgement.late else None
    means = {
        name: us(values[typical & known].mean()) if (typical & known).any() else None
        for name, (values, known) in step_figures(job, waits).items()
    }
    per_step = " per step" if job.has_steps else ""
    sentences = [_verdict_sentence(job, waits, judgement, straggler)]
    if straggler:
        sentences.append(straggler.reason)
    else:
        sentences += _hidden_loader(job, judgement)
        if (exposed := means["exposed_communication"]) and means["step"]:
            time = f"{format_time(exposed * 1000)}{per_step} ({format_share(exposed / means['step'])})"
            sentences.append(f"Communication that no computation hides takes {time}.")
    warnings = notes(job, waits)
    if judgement.verdict != "unknown" and len(job.step_names) == 1 and job.has_steps:
        warnings.append(
            "Only one step was recorded, so the verdict need not hold for others. It leaves out the "
            "waiting that comes from the profilers starting at different moments."
        )
    return Distributed(
        answer=" ".join(sentences),
        verdict=judgement.verdict,
        straggler=straggler,
        world_size=job.world_size,
        backend=job.members[job.selected].summary.backend,
        step_us=means["step"] or None,
        communication_us=means["communication"],
        exposed_communication_us=means["exposed_communication"],
        wait_us=means["wait"],
        workers=worker_rows(job, waits, cells),
        steps=_step_rows(job, waits, judgement, cells),
        collectives=collective_rows(job, waits, cells),
        slowest=slowest(job, waits, cells),
        warnings=warnings,
    )


def _straggler(job: Job, waits: Waits, judgement: Judgement, read_costs: ReadCosts) -> Straggler:
    worker, cells = judgement.late[0], judgement.cells
    member, steps = job.members[worker], cells[worker]
    lag, step_time = float(waits.lag[worker, steps].mean()), job.step_times[worker, steps].mean()
    workers = [worker, *_peers(job, judgement)]
    found = differences(job, workers, read_costs(workers), cells)
    busy = share(job.figures[worker, steps, Figure.DEVICE_BUSY].mean(), step_time)
    to_explain = lag
    if not job.has_steps:
        # The costs are then those of the whole recording, in which the others lose the lag many times.
        exposed = step_figures(job, waits)["exposed_communication"][0]
        to_explain = max(lag, float(np.median(exposed[workers[1:]] - exposed[worker])))
    cause = find_cause(found, to_explain, busy if member.summary.device else None)
    return Straggler(
        rank=member.summary.rank,
        worker=member.name,
        span=member.span,
        cause=cause.name,
        cause_kind=cause.kind,
        reason=cause.reason,
        source=cause.source,
        lag_us=us(lag),
        lag_share=share(lag, step_time),
        at_stake_us=us(time_at_stake(job, waits, judgement)),
        also_late=[job.members[each].name for each in judgement.late[1:]],
        differences=[
            DifferenceRow(each.kind, each.name, us(each.own), us(each.peers), us(each.excess))
            for each in found[:_MOST_DIFFERENCES]
        ],
    )


def _peers(job: Job, judgement: Judgement) -> list[int]:
    """A few punctual workers; of those, the ones that call the same collectives, as they do the same work."""
    judged = [
        each for each in np.flatnonzero(judgement.cells.any(axis=1)).tolist() if each != judgement.late[0]
    ]
    punctual = [each for each in judged if each not in judgement.late] or judged
    own = set(job.members[judgement.late[0]].summary.signatures)
    common = [sum(not s.pair and s in own for s in job.members[each].summary.signatures) for each in punctual]
    most = max(common)
    alike = [each for each, count in zip(punctual, common, strict=True) if count == most]
    return alike[:: -(-len(alike) // _MOST_PEERS)]


def _step_rows(job: Job, waits: Waits, judgement: Judgement, cells: Mask) -> list[StepRow]:
    rows = []
    for column in np.flatnonzero(cells.any(axis=0)).tolist():
        name, worker = job.step_names[column], judgement.late_in_step[column]
        if worker < 0:
            rows.append(StepRow(name, None, None, None))
        else:
            member = job.members[worker]
            rows.append(StepRow(name, member.name, member.summary.rank, us(waits.lag[worker, column])))
    return rows


def _verdict_sentence(job: Job, waits: Waits, judgement: Judgement, straggler: Straggler | None) -> str:
    judged = np.flatnonzero(judgement.cells.any(axis=0))
    columns = np.flatnonzero(judgement.late_in_step >= 0)
    late = judgement.late_in_step[columns]
    if straggler:
        lag, label = format_time(straggler.lag_us * 1000), job.members[judgement.late[0]].label
        extent = f"up to {lag} late"
        if job.has_steps:
            when = "per step" if len(judged) > 1 else f"in step {job.step_names[judged[0]]}"
            extent = f"{lag} late {when} ({format_share(straggler.lag_share or 0)} of the step)"
        others = [job.members[each].label for each in judgement.late[1:]]
        also = f", and {listed(others)} {'is' if len(others) == 1 else 'are'} late too" if others else ""
        return f"{label[0].upper()}{label[1:]} holds the others up: it arrives {extent}{also}."
    if judgement.verdict == "unknown":
        return _why_unknown(job)
    if judgement.verdict == "balanced":
        here = " that are here" if len(job.members) < (job.world_size or 0) else ""
        return f"The {len(job.members):,} ranks{here} are balanced: none holds the others up."
    lag = format_time(waits.lag[late, columns].mean())
    labels = listed([job.members[each].label for each in dict.fromkeys(late.tolist())])
    steps = f"{len(columns):,} of {counted(len(judged), 'step')}"
    if judgement.verdict == "changing":
        return f"The late rank changes from step to step ({labels}): one arrives {lag} late in {steps}."
    return f"The evidence names no straggler, though {labels} arrives {lag} late in {steps}."


def _why_unknown(job: Job) -> str:
    if len(job.members) == 1:
        world = job.world_size or 1
        here = f"Only one of {world:,} ranks is here" if world > 1 else "There is only one worker here"
        return f"{here}. To compare ranks, profile each of them into the same directory."
    if not job.signatures:
        return (
            f"The {len(job.members):,} workers recorded no collectives, so there is no telling who waits for "
            "whom. Record with activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA] around communication."
        )
    if any(each.summary.only_enqueued for each in job.members):
        return "Without the collectives' kernels there is no telling who waits for whom."
    return "No step has collectives that match across workers, so there is no telling who waits for whom."


def _hidden_loader(job: Job, judgement: Judgement) -> list[str]:
    """A slow loader is the first thing that a user would fix, so say when that would gain little."""
    if judgement.verdict != "balanced":
        return []
    cells = judgement.cells
    workers = np.flatnonzero(cells.any(axis=1))
    loading = (job.figures[:, :, Figure.DATALOADER] * cells).sum(axis=1)[workers] / cells.sum(axis=1)[workers]
    excess = loading.max() - np.median(np.delete(loading, loading.argmax()))
    if excess < _NOTABLE_SHARE * job.step_times[cells].mean():
        return []
    label = job.members[workers[loading.argmax()]].label
    return [
        f"The data loader of {label} takes {format_time(excess)} longer, but other work hides most of that."
    ]
