"""Decide whether a worker holds the others up."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from profboard.analysis.distributed.grouped import median_by, median_of_others
from profboard.analysis.distributed.job import Job
from profboard.analysis.distributed.summary import Figure
from profboard.analysis.distributed.waits import Waits, step_lags, waiting_times
from profboard.model.arrays import NONE, Floats, Ints, Mask, max_by, min_by

Verdict = Literal["straggler", "changing", "occasional", "balanced", "unknown"]

_LEAST_SAVED_SHARE = 0.05
_LEAST_LAG_SHARE = 0.03
_MOST_OWN_WAIT_SHARE = 0.5
_MOST_STEPS_SHARE = 2 / 3
_GLARING_LAG_SHARE = 0.25
_STANDARD_ERRORS = 3


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    cells: Mask
    """The workers' steps that were judged."""
    late: list[int]
    """The stragglers, the worst first."""
    late_in_step: Ints
    """For each step, its late worker or NONE."""


def judge(job: Job, waits: Waits, step: str | None) -> Judgement:
    cells = job.typical(step) & waits.compared
    cells &= cells.sum(axis=0) > 1
    late_in_step = np.full(len(job.step_names), NONE)
    if not cells.any():
        return Judgement("unknown", cells, [], late_in_step)

    own = waits.waiting if len(job.step_names) > 1 else _waiting_without_head_starts(job, waits)
    others = np.zeros(cells.shape)
    others[cells] = np.nan_to_num(median_of_others(np.nonzero(cells)[1], own[cells]))
    step_time = np.nan_to_num(median_by(np.nonzero(cells)[1], job.step_times[cells], cells.shape[1]))
    # Without steps, one lag cannot be set against the whole recording.
    lag = waits.lag if job.has_steps else np.where(waits.lag > 0, step_time, 0)
    figures = [np.where(cells, each, 0.0) for each in (own, others, lag, step_time)]

    is_late = _is_late(*figures)
    has_late = is_late.any(axis=0)
    late_in_step[has_late] = np.where(is_late, own, np.inf).argmin(axis=0)[has_late]
    saved, steps = figures[1] - figures[0], cells.sum(axis=1)
    late_steps = is_late.sum(axis=1)
    is_steady = _is_late(*(each.sum(axis=1) for each in figures)) & _beyond_noise(saved, cells)
    # One wild step, such as the first, swamps sums and scatter alike.
    is_latest = late_in_step == np.arange(len(cells))[:, None]
    is_glaring = (is_latest & (waits.lag > _GLARING_LAG_SHARE * step_time)).sum(
        axis=1
    ) > _MOST_STEPS_SHARE * steps
    stragglers = np.flatnonzero(
        (late_steps > _MOST_STEPS_SHARE * (has_late & cells).sum(axis=1))
        & (late_steps >= min(2, cells.any(axis=0).sum()))
        & (is_steady | is_glaring)
    )
    late = sorted(stragglers.tolist(), key=lambda worker: -saved[worker].sum() / steps[worker])
    return Judgement(_verdict(job, late, late_in_step[cells.any(axis=0)]), cells, late, late_in_step)


def time_at_stake(job: Job, waits: Waits, judgement: Judgement) -> float:
    """Per step: how far the worst straggler is behind the latest of the workers that are not late."""
    punctual = np.flatnonzero(~np.isin(job.worker, judgement.late))
    least = min_by(waits.collective[punctual], waits.wait[punctual], len(waits.members))
    behind = (least[waits.collective] - waits.wait).astype(float)
    lags = step_lags(job, waits.matched, behind, job.calls.stall[waits.first][waits.collective])
    worker = judgement.late[0]
    return float(np.minimum(lags, waits.lag)[worker, judgement.cells[worker]].mean())


def _is_late(own: Floats, others: Floats, lag: Floats, step_time: Floats) -> Mask:
    """A worker that is late at one call and waits at the next does not set the pace."""
    return (
        (lag > _LEAST_LAG_SHARE * step_time)
        & (others - own > _LEAST_SAVED_SHARE * step_time)
        & (own <= _MOST_OWN_WAIT_SHARE * others)
    )


def _beyond_noise(saved: Floats, cells: Mask) -> Mask:
    """Whether a worker waits less than the others by more than the scatter from step to step explains."""
    steps, workers = np.maximum(cells.sum(axis=1), 1), int(cells.any(axis=1).sum())
    mean, freedom = saved.sum(axis=1) / steps, np.maximum(steps - 1, 1)
    variance = (np.where(cells, saved - mean[:, None], 0) ** 2).sum(axis=1) / freedom
    # Few steps give only a rough error, and the luckiest of many workers stands out by chance.
    own_bar = _STANDARD_ERRORS * (1 + 1 / freedom) * np.sqrt(variance / steps)
    common_bar = (1 + math.sqrt(2 * math.log(workers))) * np.sqrt(variance.sum() / workers / steps)
    beyond: Mask = mean > np.maximum(own_bar, common_bar)
    return beyond


def _verdict(job: Job, stragglers: list[int], late_in_step: Ints) -> Verdict:
    late = late_in_step[late_in_step >= 0]
    if stragglers:
        return "straggler"
    if any(each.summary.only_enqueued for each in job.members):
        return "unknown"
    if len(np.unique(late)) > 1:
        return "changing"
    return "occasional" if len(late) else "balanced"


def _waiting_without_head_starts(job: Job, waits: Waits) -> Ints:
    """Profilers start at different moments, which in a lone step would pass for a lag at the first call."""
    matched = np.flatnonzero(waits.matched)
    opening = matched[np.unique(job.worker[matched], return_index=True)[1]]
    elapsed = job.calls.start[opening] - job.figures[job.worker[opening], 0, Figure.START]
    collective = waits.collective[opening]
    wait = waits.wait.copy()
    wait[opening] = np.minimum(
        wait[opening], max_by(collective, elapsed, len(waits.members))[collective] - elapsed
    )
    return waiting_times(job, waits.matched, wait)
