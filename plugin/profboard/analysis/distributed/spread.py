"""Operators, kernels or functions side by side across the workers, the largest spread first."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from profboard.analysis.distributed.costs import CostKind, Costs, side_by_side
from profboard.analysis.distributed.job import Job
from profboard.analysis.result import Result, us


class SpreadWorker(msgspec.Struct):
    name: str
    span: str
    rank: int | None


class SpreadRow(msgspec.Struct):
    """Means per step."""

    name: str
    spread_us: float
    min_us: float
    median_us: float
    max_us: float
    slowest_worker: str
    slowest_rank: int | None
    workers_us: list[float | None]
    """In the order of `Spread.workers`."""


class Spread(Result):
    kind: CostKind
    rows: list[SpreadRow]
    workers: list[SpreadWorker]


def spread(job: Job, costs: Sequence[Costs], kind: CostKind, step: str | None, top: int | None) -> Spread:
    steps = [own[chosen] for own, chosen in zip(job.own_step, job.typical(step), strict=True)]
    names, times = side_by_side([each[kind] for each in costs], steps)
    most, least = np.fmax.reduce(times, axis=1, initial=0), np.fmin.reduce(times, axis=1, initial=np.inf)
    used = np.flatnonzero(most > 0)
    rows = []
    for at in used[np.lexsort((-most[used], (least - most)[used]))][:top].tolist():
        slowest = job.members[int(np.nanargmax(times[at]))]
        rows.append(
            SpreadRow(
                names[at],
                us(most[at] - least[at]),
                us(least[at]),
                us(np.nanmedian(times[at])),
                us(most[at]),
                slowest.name,
                slowest.summary.rank,
                [None if math.isnan(time) else round(time) / 1000 for time in times[at].tolist()],
            )
        )
    return Spread(kind, rows, [SpreadWorker(each.name, each.span, each.summary.rank) for each in job.members])
