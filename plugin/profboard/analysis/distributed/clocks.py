"""Put the workers on one time axis. A collective ends at the same moment for all its members."""

from dataclasses import dataclass

import msgspec
import numpy as np

from profboard.analysis.distributed.grouped import median_by
from profboard.analysis.distributed.job import Job
from profboard.analysis.result import Result
from profboard.model.arrays import NONE, Floats, Ints, Mask, count_by, max_by, min_by


class Clock(msgspec.Struct):
    name: str
    span: str
    rank: int | None
    offset_ns: int
    """Add it to this worker's times to put them on the selected worker's axis."""
    correction_ns: int | None
    """The part of the offset that the recorded clocks do not give. None without a collective to align on."""


class Clocks(Result):
    workers: list[Clock]


@dataclass(frozen=True)
class Offsets:
    offset: Ints
    island: Ints
    """Workers with the same number are aligned with each other."""


def recorded_offsets(job: Job) -> Ints:
    origins = np.array([each.summary.origin_ns for each in job.members], np.int64)
    return origins - job.members[job.selected].summary.origin_ns


def align(job: Job, collective: Ints) -> Offsets:
    """Spreads from the selected worker through the groups. `collective` numbers the calls that match."""
    offset, island = recorded_offsets(job), np.full(len(job.members), NONE)
    rows = np.flatnonzero((collective >= 0) & (count_by(collective, len(collective))[collective] > 1))
    worker, end, number = job.worker[rows], job.calls.end[rows], collective[rows]
    one_way = job.calls_where(lambda each: each.is_one_way)[rows]
    is_pair = job.calls_where(lambda each: each.pair is not None)[rows]
    sends, takes_part = job.calls.sends[rows] > 0, count_by(worker, len(offset)) > 0
    for seed in [job.selected, *range(len(offset))]:
        if island[seed] >= 0:
            continue
        island[seed] = seed
        while takes_part[seed]:
            known = island[worker] == seed
            ends = median_by(number[known], end[known] + offset[worker[known]], int(number.max()) + 1)
            gap = ends[number] - end
            usable = (island[worker] < 0) & ~np.isnan(gap)
            if not usable.any():
                break
            if (best := usable & ~one_way).any() or (best := usable & ~is_pair).any():
                found = median_by(worker[best], gap[best], len(offset))
            else:
                found = _between_pairs(worker[usable], gap[usable], sends[usable], len(offset))
            reached = ~np.isnan(found)
            offset[reached], island[reached] = np.rint(found[reached]), seed
    return Offsets(offset, island)


def clocks(job: Job, offsets: Offsets) -> list[Clock]:
    corrections = (offsets.offset - recorded_offsets(job)).tolist()
    aligned = (offsets.island == job.selected).tolist()
    return [
        Clock(each.name, each.span, each.summary.rank, offset, corrections[at] if aligned[at] else None)
        for at, (each, offset) in enumerate(zip(job.members, offsets.offset.tolist(), strict=True))
    ]


def _between_pairs(worker: Ints, gap: Floats, sends: Mask, size: int) -> Floats:
    """A receive ends after its send, so the two directions bound the offset from both sides."""
    whole = gap.astype(np.int64)
    above, below = min_by(worker[sends], whole[sends], size), max_by(worker[~sends], whole[~sends], size)
    bounds = (count_by(worker[sends], size) > 0).astype(int) + (count_by(worker[~sends], size) > 0)
    return np.where(bounds > 0, (above + below) / np.maximum(bounds, 1), np.nan)
