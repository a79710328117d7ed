"""Why communication is exposed, and what a pipeline's stages lose in waiting for each other."""

import re
from typing import Literal, get_args

import msgspec
import numpy as np

from profboard.analysis.result import share, us
from profboard.analysis.shared.job import Figure, Job
from profboard.analysis.shared.layout import LARGEST_SCALARS_BYTES, REDUCTIONS, WORDS, Layout
from profboard.analysis.shared.waits import Waits, exposed_waiting, per_cell
from profboard.facts.collectives import Occasion
from profboard.model.arrays import NONE, Ints, Mask, count_by, group_rows, max_by, sorted_unique, sum_by
from profboard.model.details import Parallelism

Reason = Literal[
    "waiting",
    "other_stages",
    "stage_transfer",
    "accumulation",
    "after_backward",
    "last_bucket",
    "slower_than_backward",
    "synchronous",
    "idle_device",
    "first_gather",
    "slower_than_layers",
    "late_gather",
    "blocking",
    "other",
]
REASONS: tuple[Reason, ...] = get_args(Reason)

# A call that begins this soon after the one before was queued behind it.
_QUEUED_NS = 50_000
_LEAST_HIDDEN_SHARE = 0.1
_LEAST_LISTED_SHARE = 0.001
_UNEVEN_SHARE = 0.05

_BANDWIDTH = "compare the bus bandwidth with what the network should give."
_WHY: dict[Reason, str] = {
    "waiting": "The call waits for a member that arrives later.",
    "other_stages": "A pipeline stage waits for another.",
    "stage_transfer": "Activations and gradients are on their way from one pipeline stage to the next.",
    "accumulation": "Gradients are reduced in every backward pass, though several precede each update.",
    "after_backward": "Gradients are reduced only after the backward pass, so nothing is left to hide that.",
    "last_bucket": "The last gradients are ready only when the backward pass ends, so nothing hides them.",
    "slower_than_backward": "Reducing the gradients takes longer than computing them, so they queue up.",
    "synchronous": "Computation stops until each reduction of gradients is done.",
    "idle_device": "Nothing waits for the call, but no work is ready to run beside it.",
    "first_gather": "The first parameters of a step are gathered before there is anything to compute.",
    "slower_than_layers": "Parameters are prefetched, but gathering them takes longer than the layer before.",
    "late_gather": "The all-gather is issued too late: only when the computation before it has ended.",
    "blocking": "The next computation needs the result.",
    "other": "No computation runs beside it.",
}
# What is in brackets holds only for PyTorch.
_ADVICE: dict[Reason, str] = {
    "waiting": "Even out the ranks' work. A faster network would not shorten this.",
    "other_stages": "Use more micro-batches or an interleaved schedule, and even out the stages.",
    "stage_transfer": f"Send them in bf16, or cut the model where its activations are smaller. "
    f"Also {_BANDWIDTH}",
    "accumulation": "Run all but the last pass under no_sync().",
    "after_backward": "Reduce them in buckets during the backward pass[, as DistributedDataParallel does].",
    "last_bucket": "Make the buckets smaller[ (bucket_cap_mb)], reduce in bf16, or accumulate several "
    "batches under no_sync().",
    "slower_than_backward": "Reduce in bf16[ with a communication hook], give each rank a larger batch, or "
    f"accumulate several under no_sync(). Also {_BANDWIDTH}",
    "synchronous": "Start them without waiting[ (async_op=True)], and wait for them only before the update.",
    "idle_device": "Look at the host first: faster communication would gain little here.",
    "first_gather": "Gather them while the batch loads[ (unshard in FSDP2)], or make the first unit smaller.",
    "slower_than_layers": "Gather in bf16, keep the parameters until the backward pass"
    f"[ (reshard_after_forward=False)], or shard only within a node. Also {_BANDWIDTH}",
    "late_gather": "Prefetch it during the layer before[, with set_modules_to_forward_prefetch in FSDP2, or "
    "with forward_prefetch=True and BACKWARD_PRE in FSDP1].",
    "blocking": f"Keep these groups within a node or make them smaller, and {_BANDWIDTH}",
    "other": "Overlap it with computation[ (async_op=True)], or send fewer, larger messages.",
}
_SHARDED_ADVICE: dict[Reason, str] = {
    "accumulation": "If memory allows, reduce only in the last pass[ (set_requires_gradient_sync)].",
    "after_backward": "Reduce them in buckets during the backward pass[, as FSDP does].",
    "last_bucket": "Make the model's first unit smaller, or reduce in bf16[ (reduce_dtype)].",
    "slower_than_backward": "Reduce in bf16[ (reduce_dtype)], give each rank a larger batch, or shard only "
    f"within a node. Also {_BANDWIDTH}",
}


class Exposure(msgspec.Struct):
    """Means over all workers, for a step or else for the recording."""

    reason: Reason
    kind: str
    parallelism: Parallelism
    calls: float
    exposed_us: float
    exposed_share: float | None
    """Of the step."""
    why: str
    advice: str


def exposures(job: Job, waits: Waits, layout: Layout, cells: Mask) -> list[Exposure]:
    calls, reason = job.calls, call_reasons(job, layout)
    chosen = cells[job.worker, calls.step] & job.timed[job.worker]
    waiting = np.where(layout.between_stages, _stage_waiting(job, waits), exposed_waiting(job, waits))
    for_whom = np.where(layout.between_stages, REASONS.index("other_stages"), REASONS.index("waiting"))
    keys: dict[tuple[str, Parallelism], int] = {}
    key = [
        keys.setdefault((each.kind, parallelism), len(keys))
        for each, parallelism in zip(job.signatures, layout.parallelism, strict=True)
    ]
    first, size = np.array(key, int)[calls.signature] * len(REASONS), len(keys) * len(REASONS)
    rows = np.r_[first + reason, first + for_whom]
    time = np.r_[calls.exposed - waiting, waiting]
    rows[(time <= 0) | ~np.r_[chosen, chosen]] = NONE
    totals, counts, named = sum_by(rows, time, size), count_by(rows, size), list(keys)
    steps, whole = int(cells.sum()), int(job.step_times[cells].sum())
    found = []
    for at in np.flatnonzero(totals > _LEAST_LISTED_SHARE * whole).tolist():
        (kind, parallelism), name = named[at // len(REASONS)], REASONS[at % len(REASONS)]
        advice = (_ADVICE | _SHARDED_ADVICE if parallelism == "sharded_data" else _ADVICE)[name]
        advice = re.sub(r"\[(.*?)\]", "" if job.members[job.selected].summary.is_paddle else r"\1", advice)
        why, advice = _WHY[name], advice.replace("these groups", f"the {WORDS[parallelism]} groups")
        times = us(totals[at] / steps), share(totals[at], whole)
        found.append(Exposure(name, kind, parallelism, int(counts[at]) / steps, *times, why, advice))
    return sorted(found, key=lambda row: -row.exposed_us)


def call_reasons(job: Job, layout: Layout) -> Ints:
    """For each call, why its transfer is exposed if it is: a position in Reason."""
    calls, size = job.calls, len(job.worker)
    uses_ddp = np.array([each.summary.uses_ddp for each in job.members])[job.worker]
    is_scalars = (calls.bytes >= 0) & (calls.bytes < LARGEST_SCALARS_BYTES)
    in_backward = np.isin(calls.occasion, [Occasion.BACKWARD, Occasion.ACCUMULATING])
    reduces = job.calls_where(lambda each: each.kind in REDUCTIONS) & (~is_scalars | (in_backward & uses_ddp))
    reduces &= layout.calls_of(job, "data", "sharded_data") & (calls.occasion != Occasion.FORWARD)
    gathers = job.calls_where(lambda each: each.kind == "all_gather") & ~is_scalars
    gathers &= layout.calls_of(job, "sharded_data")

    # A series is one worker's calls of one signature in one step.
    series, firsts = group_rows(job.worker, calls.step, calls.signature)
    is_last = np.arange(size) == max_by(np.where(reduces, series, NONE), np.arange(size), len(firsts))[series]
    is_first = (
        np.arange(size) == -max_by(np.where(gathers, series, NONE), -np.arange(size), len(firsts))[series]
    )
    any_in_backward = count_by(series[reduces & in_backward], len(firsts))[series] > 0
    is_queued, holds_next = np.zeros(size, bool), np.zeros(size, bool)
    rows = np.flatnonzero(reduces | gathers)
    follows = np.diff(job.worker[rows]) == 0
    follows &= calls.start[rows[1:]] <= calls.end[rows[:-1]] + _QUEUED_NS
    is_queued[rows[1:]], holds_next[rows[:-1]] = follows, follows
    duration = calls.end - calls.start
    is_partly_hidden = duration - calls.exposed > np.minimum(_LEAST_HIDDEN_SHARE * duration, _QUEUED_NS)
    in_backlog = np.zeros(size, bool)
    in_backlog[rows[1:]] = follows & (2 * calls.exposed > duration)[rows[:-1]]
    conditions: dict[Reason, Mask] = {
        "stage_transfer": layout.between_stages,
        "accumulation": reduces & (calls.occasion == Occasion.ACCUMULATING),
        "after_backward": reduces
        & (calls.occasion == Occasion.BETWEEN_PASSES)
        & ~any_in_backward
        & ~uses_ddp,
        "last_bucket": reduces & is_last & ~in_backlog,
        "slower_than_backward": reduces & (holds_next | is_queued | (is_partly_hidden & (calls.stall > 0))),
        "synchronous": reduces & (calls.stall > 0) & ~uses_ddp,
        "idle_device": reduces & in_backward,
        "first_gather": gathers & is_first & ~is_partly_hidden,
        "slower_than_layers": gathers & (is_queued | is_partly_hidden),
        "late_gather": gathers,
        "blocking": layout.calls_of(job, "tensor", "context", "expert"),
    }
    numbers = [REASONS.index(name) for name in conditions]
    return np.select(list(conditions.values()), numbers, REASONS.index("other"))


class StageRow(msgspec.Struct):
    """Means over its ranks, for a step or else for the recording."""

    stage: int
    ranks: list[int]
    computation_us: float
    work_us: float
    """The step less all waiting and the transfers between stages or replicas. With the above, a median."""
    bubble_us: float
    bubble_share: float | None
    sets_pace: bool
    """It has the most work, and notably more than the stage with the least."""


def bubbles(job: Job, waits: Waits, layout: Layout) -> tuple[Ints, Mask]:
    """By worker and step: the time lost to other stages, and where that is known."""
    known = job.present & ((layout.stage >= 0) & job.timed)[:, None]
    waiting = _stage_waiting(job, waits)
    # A stage that is done early may have nothing left to wait in. What all stages have there is no bubble.
    margins = job.figures[:, :, Figure.MARGINS]
    least = np.zeros(known.shape[1], np.int64)
    for column in np.flatnonzero(known.any(axis=0)).tolist():
        least[column] = min(np.median(margins[own, column]) for own in _by_stage(layout, known[:, column]))
    loading = job.figures[:, :, Figure.EXPOSED_LOADING]
    return per_cell(job, waiting * layout.between_stages) + np.maximum(margins - loading - least, 0), known


def _stage_waiting(job: Job, waits: Waits) -> Ints:
    """Without its partner, a call cannot be split, and all of it counts."""
    return np.where(waits.matched, exposed_waiting(job, waits), job.calls.exposed)


def _by_stage(layout: Layout, wanted: Mask) -> list[Ints]:
    return [
        np.flatnonzero(wanted & (layout.stage == at)) for at in sorted_unique(layout.stage[wanted]).tolist()
    ]


def stage_rows(job: Job, waits: Waits, layout: Layout, cells: Mask) -> list[StageRow]:
    bubble, known = bubbles(job, waits, layout)
    if not layout.has_all_stages or not (cells := cells & known).any():
        return []
    in_layers = layout.calls_of(job, "tensor", "context", "expert")
    lost = np.where(in_layers, exposed_waiting(job, waits), job.calls.exposed)
    lost[layout.between_stages] = (job.calls.exposed - _stage_waiting(job, waits))[layout.between_stages]
    work, steps = job.step_times - bubble - per_cell(job, lost), np.maximum(cells.sum(axis=1), 1)
    rows = []
    for own in _by_stage(layout, cells.sum(axis=1) > 0):
        chosen = cells[own]
        rows.append(
            StageRow(
                int(layout.stage[own[0]]),
                [rank for at in own.tolist() if (rank := job.members[at].summary.rank) is not None],
                us(np.median((job.figures[own, :, Figure.COMPUTATION] * chosen).sum(axis=1) / steps[own])),
                us(np.median((work[own] * chosen).sum(axis=1) / steps[own])),
                us(bubble[own][chosen].mean()),
                share(bubble[own][chosen].sum(), job.step_times[own][chosen].sum()),
                False,
            )
        )
    *others, most = sorted(rows, key=lambda row: row.work_us)
    least = _UNEVEN_SHARE * us(job.step_times[cells].mean())
    most.sets_pace = bool(others and most.work_us - others[0].work_us > least)
    return rows
