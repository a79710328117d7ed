"""Split matched calls into waiting and transfer, and measure how late each worker arrives."""

from dataclasses import dataclass

import numpy as np

from profboard.analysis.shared.job import Figure, Job
from profboard.analysis.shared.matching import Offsets, align, match
from profboard.model.arrays import (
    NONE,
    Floats,
    Ints,
    Mask,
    count_by,
    group_rows,
    largest_by,
    max_by,
    median_of_others,
    sum_by,
)
from profboard.model.intervals import Intervals


@dataclass(frozen=True)
class Waits:
    offsets: Offsets
    # One entry per call.
    collective: Ints
    matched: Mask
    wait: Ints
    # One entry per collective.
    members: Ints
    moving: Ints
    """How long its data is under way."""
    last: Ints
    """The call that arrived last."""
    first: Ints
    """Of the others, the one that waited longest."""
    # A row per worker and a column per step.
    compared: Mask
    waiting: Ints
    transfer: Ints


def find_waits(job: Job) -> Waits:
    calls, collective = job.calls, match(job)
    count, duration = int(collective.max(initial=-1)) + 1, calls.end - calls.start
    members = count_by(collective, count)
    matched = members[collective] > 1
    compared = np.zeros(job.present.shape, bool)
    compared[job.worker[matched], calls.step[matched]] = True
    offsets = align(job, collective)
    # The shortest call came last, but a broadcast's root and a sender never wait, however early they are.
    one_way = job.calls_where(lambda each: each.is_one_way)
    arrival = calls.start + offsets.offset[job.worker]
    last = largest_by(collective, np.where(one_way, arrival, -duration), count)
    # They are also done once the data is buffered, so its transfer lasts until the last member has it.
    delivered = max_by(collective, arrival + duration - arrival[last][collective], count)
    moving = np.where(one_way[last], delivered, duration[last])
    wait = np.maximum(duration - moving[collective], 0)
    return Waits(
        offsets=offsets,
        collective=collective,
        matched=matched,
        wait=wait,
        members=members,
        moving=moving,
        last=last,
        first=largest_by(
            collective, np.where(np.arange(len(wait)) == last[collective], NONE, duration), count
        ),
        compared=compared & job.timed[:, None],
        waiting=waiting_times(job, matched, wait),
        transfer=_covered(job, matched, calls.start + wait),
    )


def exposed_waiting(job: Job, waits: Waits) -> Ints:
    """Of each call's exposed time, the part before its transfer. Computation hides a call's beginning."""
    waiting: Ints = np.clip(job.calls.exposed - waits.moving[waits.collective], 0, waits.wait)
    return waiting


def per_cell(job: Job, values: Ints) -> Ints:
    """The sums of a value for each call, with a row per worker and a column per step."""
    workers, steps = job.present.shape
    return sum_by(job.worker * steps + job.calls.step, values, workers * steps).reshape(workers, steps)


def find_lags(job: Job, waits: Waits, wanted: Mask) -> Ints:
    """How far each worker is behind the median of the others at these calls, at most in each step."""
    behind = np.nan_to_num(median_of_others(waits.collective, waits.wait) - waits.wait)
    if (one_way := job.calls_where(lambda each: each.is_one_way) & wanted & waits.matched).any():
        arrival = (job.calls.start + waits.offsets.offset[job.worker])[one_way]
        behind[one_way] = np.minimum(
            behind[one_way], arrival - median_of_others(waits.collective[one_way], arrival)
        )
    return step_lags(job, wanted & waits.matched, behind, job.calls.stall[waits.first][waits.collective])


def waiting_times(job: Job, matched: Mask, wait: Ints) -> Ints:
    """The time in each step in which a matched call runs and none is transferring."""
    return _covered(job, matched, job.calls.start) - _covered(job, matched, job.calls.start + wait)


def step_lags(job: Job, matched: Mask, behind: Floats, stall: Ints) -> Ints:
    """The furthest that each worker is behind in each step, given how far it is at each call.

    While the others work on, the same lag shows again at the next call. As far as they stood still
    (`stall`), it was paid for, and what shows at the next call comes on top of it.
    """
    rows, (workers, steps) = np.flatnonzero(matched), job.present.shape
    cell = job.worker[rows] * steps + job.calls.step[rows]
    groups: dict[object, int] = {}
    group = [
        groups.setdefault((each.group, each.group_ranks, each.pair), len(groups)) for each in job.signatures
    ]
    series = group_rows(cell, np.array(group, int)[job.calls.signature[rows]])[0]
    order = np.argsort(series, kind="stable")
    late, held = behind[rows[order]].astype(np.int64), stall[rows[order]]
    paid = np.clip(late, -np.maximum(held, 0), np.maximum(held, 0))
    before = np.cumsum(paid) - paid
    begins = (np.diff(series[order], prepend=-1) != 0) | (np.roll(held, 1) < 0)
    carried = before - before[begins][np.cumsum(begins) - 1]
    return np.maximum(max_by(cell[order], carried + late, workers * steps), 0).reshape(workers, steps)


def _covered(job: Job, wanted: Mask, start: Ints) -> Ints:
    # With the workers laid end to end, one union serves them all.
    windows = job.figures[:, :, [Figure.START, Figure.END]]
    lengths = np.maximum(windows.max(axis=(1, 2)), max_by(job.worker, job.calls.end, len(windows))) + 1
    origin = np.cumsum(lengths) - lengths
    shift = origin[job.worker[wanted]]
    union = Intervals.union(start[wanted] + shift, job.calls.end[wanted] + shift)
    windows = windows + origin[:, None, None]
    return union.overlap(windows[:, :, 0].ravel(), windows[:, :, 1].ravel()).reshape(job.present.shape)
