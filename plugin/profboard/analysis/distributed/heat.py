"""One figure by worker and step, in as many cells as a screen has room for."""

from typing import Literal

import msgspec
import numpy as np

from profboard.analysis.distributed.worker_rows import step_figures
from profboard.analysis.result import Result, us
from profboard.analysis.shared.job import Figure, Job
from profboard.analysis.shared.layout import find_layout
from profboard.analysis.shared.waits import find_lags, find_waits
from profboard.model.arrays import Ints

HeatFigure = Literal[
    "lag",
    "wait",
    "transfer",
    "communication",
    "exposed_communication",
    "computation",
    "overlap",
    "other",
    "dataloader",
    "bubble",
    "step",
]


class Band(msgspec.Struct):
    """Neighbouring workers or steps that share their cells."""

    label: str
    first: int
    count: int


class HeatCell(msgspec.Struct):
    """Of the values that fall into it, the one furthest from the median."""

    worker: str
    span: str
    rank: int | None
    step: str
    value_us: float
    worker_band: int
    step_band: int
    start_ns: int
    end_ns: int


class Heat(Result):
    figure: HeatFigure
    worker_bands: list[Band]
    step_bands: list[Band]
    cells: list[HeatCell]


def heat(job: Job, figure: HeatFigure, first: int, count: int | None, bands: int | None) -> Heat:
    """For `count` workers from the position `first`, with at most `bands` cells along each side."""
    waits, layout = find_waits(job), find_layout(job)
    values, known = step_figures(job, waits, layout, find_lags(job, waits, ~layout.between_stages))[figure]
    unusual = np.where(known, np.abs(values - (np.median(values[known]) if known.any() else 0)), -1)
    labels = [each.name if each.summary.rank is None else str(each.summary.rank) for each in job.members]
    worker_bands = _bands(labels, np.arange(len(labels))[first:][:count], bands)
    step_bands = _bands(job.step_names, np.arange(len(job.step_names)), bands)
    cells = []
    for across, workers in enumerate(worker_bands):
        for down, steps in enumerate(step_bands):
            block = unusual[workers.first :][: workers.count, steps.first : steps.first + steps.count]
            row, column = divmod(int(block.argmax()), steps.count)
            at = (workers.first + row, steps.first + column)
            if known[at]:
                member, (start, end) = (
                    job.members[at[0]],
                    job.figures[at][[Figure.START, Figure.END]].tolist(),
                )
                name, rank, step = member.name, member.summary.rank, job.step_names[at[1]]
                cells.append(
                    HeatCell(name, member.span, rank, step, us(values[at]), across, down, start, end)
                )
    return Heat(figure, worker_bands, step_bands, cells)


def _bands(labels: list[str], positions: Ints, most: int | None) -> list[Band]:
    width = max(-(-len(positions) // most), 1) if most else 1
    found = []
    for at in range(0, len(positions), width):
        first, last = int(positions[at]), int(positions[at : at + width][-1])
        label = labels[first] if first == last else f"{labels[first]} to {labels[last]}"
        found.append(Band(label, first, last - first + 1))
    return found
