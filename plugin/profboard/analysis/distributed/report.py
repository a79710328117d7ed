"""The main result: the verdict in words, and the figures behind it."""

import msgspec
import numpy as np

from profboard.analysis.distributed.collective_rows import (
    CollectiveRow,
    ParallelismRow,
    SlowCollective,
    collective_rows,
    parallelism_rows,
    slowest,
)
from profboard.analysis.distributed.notes import missing_ranks, notes
from profboard.analysis.distributed.overlap import Exposure, StageRow, exposures, stage_rows
from profboard.analysis.distributed.stragglers import (
    LateRow,
    ReadCosts,
    SlowLinkRow,
    Straggler,
    explain_late,
    late_rows,
    link_name,
    link_row,
    name_ranks,
    named_workers,
)
from profboard.analysis.distributed.verdict import Judgement, Verdict, judge
from profboard.analysis.distributed.worker_rows import WorkerRow, step_figures, worker_rows
from profboard.analysis.result import Result, share, us
from profboard.analysis.shared.job import Figure, Job
from profboard.analysis.shared.layout import WORDS, Layout, describe, find_layout, grid
from profboard.analysis.shared.waits import Waits, exposed_waiting, find_waits
from profboard.model.arrays import NONE, Mask, sum_by
from profboard.model.details import Parallelism
from profboard.model.units import counted, format_share, format_time, listed

_MOST_FILES_IN_THE_ANSWER = 2
_NOTABLE_SHARE = 0.1


class GroupRow(msgspec.Struct):
    name: str | None
    description: str | None
    parallelism: Parallelism
    ranks: list[int]
    size: int | None
    pipeline_stage: int | None
    straggler: int | None
    """The rank of its worst member that holds others up."""
    has_slow_link: bool
    exposed_us: float | None
    """With `wait_us`, the part of that before the last member came: means over its members, for a step."""
    wait_us: float | None


class StepRow(msgspec.Struct):
    name: str
    late_worker: str | None
    late_rank: int | None
    lag_us: float | None


class Distributed(Result):
    answer: str
    verdict: Verdict
    straggler: Straggler | None
    late: list[LateRow]
    """The straggler, and all that are late too."""
    slow_links: list[SlowLinkRow]
    damaged_files: list[str]
    """A sentence for each file that is unreadable or cut off, or has lost its kernels."""
    missing_ranks: str | None
    """A sentence, if the job has more ranks than were compared."""
    world_size: int | None
    backend: str | None
    step_count: int | None
    step_us: float | None
    """With the next three, the mean over the workers and their complete steps."""
    communication_us: float | None
    exposed_communication_us: float | None
    wait_us: float | None
    bubble_share: float | None
    """The part of the step in which a pipeline's ranks wait for other stages."""
    layout: str | None
    grid_columns: Parallelism | None
    """Within a stage, the workers with one `grid_column` are a group of this kind."""
    workers: list[WorkerRow]
    steps: list[StepRow]
    collectives: list[CollectiveRow]
    slowest: list[SlowCollective]
    groups: list[GroupRow]
    parallelisms: list[ParallelismRow]
    pipeline_stages: list[StageRow]
    exposures: list[Exposure]


def distributed(
    job: Job,
    step: str | None,
    read_costs: ReadCosts,
    damaged_files: list[str],
    read_detailed: ReadCosts | None = None,
) -> Distributed:
    """`read_detailed` reads the recordings with stacks. It gives nothing unless each worker has one."""
    cells, waits, layout = job.choose(step), find_waits(job), find_layout(job)
    judgement = judge(job, waits, layout, step)
    late = explain_late(job, waits, layout, judgement, read_costs, read_detailed)
    figures = step_figures(job, waits, layout, judgement.lag)
    means = {
        name: us(values[cells & known].mean()) if (cells & known).any() else None
        for name, (values, known) in figures.items()
    }
    bubble, in_pipeline = figures["bubble"][0], figures["bubble"][1] & cells
    warnings = notes(job, waits)
    if judgement.verdict != "unknown" and len(job.step_names) == 1 and job.has_steps:
        warnings.append(
            "Only one step was recorded, so the verdict need not hold for others. It leaves out the "
            "waiting that comes from the profilers starting at different moments."
        )
    collectives = collective_rows(job, waits, layout, cells)
    result = Distributed(
        answer="",
        verdict=judgement.verdict,
        straggler=next(iter(late.values()), None),
        late=late_rows(job, judgement, late),
        slow_links=[link_row(job, layout, each) for each in judgement.links.slow],
        damaged_files=damaged_files,
        missing_ranks=missing_ranks(job),
        world_size=job.world_size,
        backend=job.members[job.selected].summary.backend,
        step_count=int(cells.any(axis=0).sum()) if job.has_steps else None,
        step_us=means["step"] or None,
        communication_us=means["communication"],
        exposed_communication_us=means["exposed_communication"],
        wait_us=means["wait"],
        bubble_share=share(bubble[in_pipeline].sum(), job.step_times[in_pipeline].sum()),
        layout=describe(layout),
        grid_columns=grid(layout)[2],
        workers=worker_rows(job, waits, layout, figures, cells),
        steps=_step_rows(job, judgement, cells),
        collectives=collectives,
        slowest=slowest(job, waits, layout, cells),
        groups=_group_rows(job, waits, layout, judgement, cells),
        parallelisms=parallelism_rows(job, layout, collectives, cells),
        pipeline_stages=stage_rows(job, waits, layout, cells),
        exposures=exposures(job, waits, layout, cells),
        warnings=warnings,
    )
    result.answer = " ".join(filter(None, _sentences(job, waits, layout, judgement, result)))
    return result


def _group_rows(job: Job, waits: Waits, layout: Layout, judgement: Judgement, cells: Mask) -> list[GroupRow]:
    of_call = np.where(cells[job.worker, job.calls.step], layout.group[job.calls.signature], NONE)
    exposed, waiting, matched = (
        sum_by(of_call, each, len(layout.groups))
        for each in (job.calls.exposed, exposed_waiting(job, waits), waits.matched)
    )
    place = {worker: at for at, worker in enumerate(named_workers(judgement))}
    slow, timed, rows = {each.group for each in judgement.links.slow}, job.timed, []
    for at, group in enumerate(layout.groups):
        late = min(
            (each for each in group.workers.tolist() if each in place), key=place.__getitem__, default=None
        )
        steps, stage = int(cells[group.workers].sum()), int(layout.stage[group.workers[0]])
        is_timed = steps > 0 and timed[group.workers].all()
        rows.append(
            GroupRow(
                group.name,
                group.description,
                group.parallelism,
                list(group.ranks),
                group.size,
                stage if layout.has_all_stages and stage >= 0 and not group.spans_stages else None,
                None if late is None else job.members[late].summary.rank,
                at in slow,
                us(exposed[at] / steps) if is_timed else None,
                us(waiting[at] / steps) if is_timed and matched[at] else None,
            )
        )
    return rows


def _step_rows(job: Job, judgement: Judgement, cells: Mask) -> list[StepRow]:
    rows = []
    for column in np.flatnonzero(cells.any(axis=0)).tolist():
        name, worker = job.step_names[column], judgement.late_in_step[column]
        if worker < 0:
            rows.append(StepRow(name, None, None, None))
        else:
            member = job.members[worker]
            rows.append(StepRow(name, member.name, member.summary.rank, us(judgement.lag[worker, column])))
    return rows


def _sentences(
    job: Job, waits: Waits, layout: Layout, judgement: Judgement, result: Distributed
) -> list[str | None]:
    sentences = [*result.damaged_files[:_MOST_FILES_IN_THE_ANSWER], result.missing_ranks]
    if result.straggler:
        return [*sentences, *_straggler_sentences(job, waits, layout, judgement, result.straggler)]
    sentences += [_verdict_sentence(job, layout, judgement, bool(result.damaged_files))]
    sentences += [*_hidden_loader(job, layout, judgement), *_pipeline_sentences(result)]
    if (exposed := result.exposed_communication_us) and result.step_us:
        time = f"{format_time(exposed * 1000)}{' a step' * job.has_steps}"
        part = format_share(exposed / result.step_us)
        sentences.append(f"Exposed communication takes {time} ({part}).")
        if result.missing_ranks:
            sentences.append("That includes any waiting for the ranks that are missing.")
    return sentences


def _pipeline_sentences(result: Distributed) -> list[str]:
    stages = result.pipeline_stages
    if not stages or result.bubble_share is None:
        return []
    part = format_share(result.bubble_share)
    bubble = f"The {len(stages):,} pipeline stages wait for each other for {part} of the time."
    if not (slow := next((each for each in stages if each.sets_pace), None)):
        return [bubble, "Their work is even."]
    least = format_time(1000 * min(each.work_us for each in stages))
    work = f"{format_time(1000 * slow.work_us)} of work against {least} on the lightest"
    return [bubble, f"Stage {slow.stage} sets the pace, with {work}."]


def _straggler_sentences(
    job: Job, waits: Waits, layout: Layout, judgement: Judgement, straggler: Straggler
) -> list[str | None]:
    (worker, *others), judged = named_workers(judgement), np.flatnonzero(judgement.cells.any(axis=0))
    lag, label = format_time(straggler.lag_us * 1000), job.members[worker].label
    is_link = straggler.fault == "slow_link"
    extent = (
        f"its slow link costs up to {lag}"
        if is_link
        else f"it arrives {'up to ' * (not job.has_steps)}{lag} late"
    )
    if job.has_steps:
        when = "per step" if len(judged) > 1 else f"in step {job.step_names[judged[0]]}"
        extent += f" {when} ({format_share(straggler.lag_share or 0)} of the step)"
    island = waits.offsets.island[judgement.cells.any(axis=1)]
    reach = int((island == waits.offsets.island[worker]).sum())
    held = "the others" if reach == len(island) else f"its group of {reach:,}"
    also = f"{name_ranks(job, others)} {'is' if len(others) == 1 else 'are'}" if others else None
    return [
        f"{label[0].upper()}{label[1:]} holds {held} up: {extent}.",
        straggler.reason,
        None if is_link else _spreading(job, waits, layout, judgement, reach),
        also and f"Apart from it, {also} late too.",
        straggler.host and f"All the late ranks run on {straggler.host}.",
    ]


def _spreading(job: Job, waits: Waits, layout: Layout, judgement: Judgement, reach: int) -> str | None:
    """Names the group in which the straggler is waited for longest, if others feel that only through it."""
    last = np.flatnonzero((job.worker[waits.last] == judgement.late[0]) & ~layout.between_stages[waits.last])
    group = layout.group[job.calls.signature[waits.last[last]]]
    caused = sum_by(group, exposed_waiting(job, waits)[waits.first[last]], len(layout.groups))
    if not caused.any():
        return None
    # The smallest that matters, since the outer groups pass on the same wait.
    notable = [each for each, time in zip(layout.groups, caused, strict=True) if 2 * time >= caused.max()]
    first = max(
        notable, key=lambda each: (each.parallelism in ("tensor", "context", "expert"), -len(each.workers))
    )
    if len(first.workers) >= reach:
        return None
    name = f"{WORDS[first.parallelism]} group ({name_ranks(job, first.workers)})"
    return f"Its {name} waits for it directly, and the wait spreads from group to group."


def _verdict_sentence(job: Job, layout: Layout, judgement: Judgement, is_damaged: bool) -> str:
    if judgement.verdict == "unknown":
        return _why_unknown(job, is_damaged)
    if judgement.verdict == "slow_link":
        link, *others = judgement.links.slow
        also = f" They are slow among {counted(len(others), 'more set')} of ranks too." if others else ""
        return (
            f"A link is slow: transfers take {format_time(link.transfer)}{' a step' * job.has_steps} in "
            f"{link_name(job, layout, link)}, against {format_time(link.usual)} for the same messages "
            f"elsewhere.{also} The traces do not tell which rank's link it is."
        )
    if judgement.verdict == "balanced":
        here = " that are here" if len(job.members) < (job.world_size or 0) else ""
        if not judgement.has_peers:
            return "No two ranks share a collective within a pipeline stage, so none can be called late."
        if layout.stage.max() > 0:
            return f"Within each pipeline stage, the ranks{here} are balanced."
        return f"The {len(job.members):,} ranks{here} are balanced: none holds the others up."
    columns = np.flatnonzero(judgement.late_in_step >= 0)
    late = judgement.late_in_step[columns]
    lag = format_time(judgement.lag[late, columns].mean())
    labels = listed([job.members[each].label for each in dict.fromkeys(late.tolist())])
    steps = f"{len(columns):,} of {counted(int(judgement.cells.any(axis=0).sum()), 'step')}"
    if judgement.verdict == "changing":
        return f"The late rank changes from step to step ({labels}): one arrives {lag} late in {steps}."
    return f"No rank is steadily late, though {labels} arrives {lag} late in {steps}."


def _why_unknown(job: Job, is_damaged: bool) -> str:
    if is_damaged:
        return "The remaining profiles do not show who waits for whom."
    if len(job.members) == 1:
        world = job.world_size or 1
        advice = "To compare ranks, profile each of them into the same directory."
        return advice if world > 1 else f"There is only one worker here. {advice}"
    if not job.signatures:
        return (
            f"The {len(job.members):,} workers recorded no collectives, so nothing shows who waits for whom."
        )
    if any(each.summary.only_enqueued for each in job.members):
        return "Without the collectives' kernels, it is unknown who waits for whom."
    return "No step has collectives that match across workers, so it is unknown who waits for whom."


def _hidden_loader(job: Job, layout: Layout, judgement: Judgement) -> list[str]:
    """A slow loader is the first thing that a user would fix, so say when that would gain little."""
    # In a pipeline, only some stages load data.
    cells = judgement.cells & (layout.stage <= 0)[:, None]
    if judgement.verdict != "balanced" or cells.any(axis=1).sum() < 2:
        return []
    workers = np.flatnonzero(cells.any(axis=1))
    loading = (job.figures[:, :, Figure.DATALOADER] * cells).sum(axis=1)[workers] / cells.sum(axis=1)[workers]
    excess = loading.max() - np.median(np.delete(loading, loading.argmax()))
    if excess < _NOTABLE_SHARE * job.step_times[cells].mean():
        return []
    label = job.members[workers[loading.argmax()]].label
    return [
        f"The data loader of {label} takes {format_time(excess)} longer, but other work hides most of that."
    ]
