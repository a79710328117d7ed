"""Which workers hold the others up.

Whoever is held up spends the time in communication that nothing hides, whether it waits for the late worker
itself or for one that waited for it. So waiting starts at the worker that has less of that than its peers.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from profboard.analysis.distributed.links import Links, find_links
from profboard.analysis.shared.job import Figure, Job
from profboard.analysis.shared.layout import Layout
from profboard.analysis.shared.waits import (
    Waits,
    exposed_waiting,
    find_lags,
    per_cell,
    step_lags,
    waiting_times,
)
from profboard.model.arrays import (
    NONE,
    Floats,
    Ints,
    Mask,
    group_rows,
    largest_by,
    max_by,
    median_by,
    median_of_others,
    min_by,
    sorted_unique,
)

Verdict = Literal["straggler", "slow_link", "changing", "occasional", "balanced", "unknown"]

_LEAST_SAVED_SHARE = 0.05
_LEAST_LAG_SHARE = 0.03
_MOST_STEPS_SHARE = 2 / 3
_GLARING_LAG_SHARE = 0.25
_STANDARD_ERRORS = 3


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    cells: Mask
    """The workers' steps that were judged."""
    has_peers: bool
    lag: Ints
    """By worker and step."""
    late: list[int]
    """The workers that arrive late: those that the selected one feels first, and then the worst first."""
    late_in_step: Ints
    """For each step, its late worker or NONE."""
    links: Links


def judge(job: Job, waits: Waits, layout: Layout, step: str | None) -> Judgement:
    cells = job.choose(step) & waits.compared
    cells &= cells.sum(axis=0) > 1
    late_in_step, lag = np.full(len(job.step_names), NONE), find_lags(job, waits, ~layout.between_stages)
    if not cells.any():
        return Judgement("unknown", cells, False, lag, [], late_in_step, Links([], []))

    head_starts = 0 if len(job.step_names) > 1 else waits.waiting - _waiting_without_head_starts(job, waits)
    exposed = np.maximum(job.figures[:, :, Figure.EXPOSED_COMMUNICATION] - head_starts, 0)
    saved, step_time = _against_peers(job, waits, layout, cells, exposed)
    own = np.maximum(per_cell(job, exposed_waiting(job, waits) * ~layout.between_stages) - head_starts, 0)
    # Without steps, one lag cannot be set against the whole recording.
    figures = [
        np.where(step_time > 0, each, 0.0)
        for each in (saved, lag if job.has_steps else np.where(lag > 0, step_time, 0), step_time, own)
    ]
    steps = np.maximum(cells.sum(axis=1), 1)

    # A worker that is late at one call and waits at the next does not set the pace.
    is_behind = _is_behind(*figures[:3])
    is_late = is_behind & (own <= saved)
    has_late = is_late.any(axis=0)
    late_in_step[has_late] = np.where(is_late, saved, -np.inf).argmax(axis=0)[has_late]
    sums = [each.sum(axis=1) for each in figures]
    is_steady = _is_behind(*sums[:3]) & _beyond_noise(saved, cells)
    # One wild step, such as the first, swamps sums and scatter alike.
    is_latest = late_in_step == np.arange(len(cells))[:, None]
    is_glaring = (is_latest & (lag > _GLARING_LAG_SHARE * step_time)).sum(axis=1) > _MOST_STEPS_SHARE * steps

    def mostly(holds: Mask) -> Mask:
        least = min(2, cells.any(axis=0).sum())
        count = holds.sum(axis=1)
        found: Mask = (count > _MOST_STEPS_SHARE * (has_late & cells).sum(axis=1)) & (count >= least)
        return found

    is_straggler = mostly(is_late) & ((is_steady & (sums[3] <= sums[0])) | is_glaring)
    # One that waits for a still later worker would be the next to hold the others up.
    island = waits.offsets.island
    is_straggler |= mostly(is_behind) & is_steady & np.isin(island, island[is_straggler])
    late = sorted(
        np.flatnonzero(is_straggler).tolist(),
        key=lambda worker: (island[worker] != job.selected, -sums[0][worker] / steps[worker]),
    )
    links = find_links(job, waits, layout, cells)
    verdict = _verdict(job, late, links, late_in_step[cells.any(axis=0)])
    return Judgement(verdict, cells, bool(step_time.any()), lag, late, late_in_step, links)


def _against_peers(
    job: Job, waits: Waits, layout: Layout, cells: Mask, exposed: Ints
) -> tuple[Floats, Floats]:
    """By worker and step: how much less is exposed than on the others of a group, and their step time.

    Of a worker's groups within its stage, the one with the largest difference counts. Both are 0 without any.
    """
    rows = np.flatnonzero(waits.matched & ~layout.between_stages & cells[job.worker, job.calls.step])
    group, worker, step = layout.group[job.calls.signature[rows]], job.worker[rows], job.calls.step[rows]
    firsts = group_rows(group, worker, step)[1]
    worker, step = worker[firsts], step[firsts]
    peers, leaders = group_rows(group[firsts], waits.offsets.island[worker], step)
    less = median_of_others(peers, exposed[worker, step]) - exposed[worker, step]
    cell = np.where(np.isnan(less), NONE, worker * cells.shape[1] + step)
    best = largest_by(cell, np.nan_to_num(less).astype(np.int64), cells.size)
    saved, step_time = np.zeros(cells.size), np.zeros(cells.size)
    saved[best >= 0] = less[best[best >= 0]]
    step_time[best >= 0] = median_by(peers, job.step_times[worker, step], len(leaders))[
        peers[best[best >= 0]]
    ]
    return saved.reshape(cells.shape), step_time.reshape(cells.shape)


def time_at_stake(job: Job, waits: Waits, layout: Layout, judgement: Judgement) -> float:
    """Per step: how far the worst straggler is behind the latest of the workers that are not late."""
    punctual = np.flatnonzero(~np.isin(job.worker, judgement.late))
    least = min_by(waits.collective[punctual], waits.wait[punctual], len(waits.members))
    behind, worker = (least[waits.collective] - waits.wait).astype(float), judgement.late[0]
    wanted = waits.matched & ~layout.between_stages & (job.worker == worker)
    lags = step_lags(job, wanted, behind, job.calls.stall[waits.first][waits.collective])
    return float(np.minimum(lags, judgement.lag)[worker, judgement.cells[worker]].mean())


def _is_behind(saved: Floats, lag: Floats, step_time: Floats) -> Mask:
    return (lag > _LEAST_LAG_SHARE * step_time) & (saved > _LEAST_SAVED_SHARE * step_time)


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


def _verdict(job: Job, stragglers: list[int], links: Links, late_in_step: Ints) -> Verdict:
    late = late_in_step[late_in_step >= 0]
    if stragglers or links.workers:
        return "straggler"
    if links.slow:
        return "slow_link"
    if any(each.summary.only_enqueued for each in job.members):
        return "unknown"
    if len(sorted_unique(late)) > 1:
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
