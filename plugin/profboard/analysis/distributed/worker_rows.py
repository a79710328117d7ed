"""The figures of each worker, by step and summed."""

import math

import msgspec
import numpy as np

from profboard.analysis.distributed.clocks import clocks
from profboard.analysis.distributed.overlap import bubbles
from profboard.analysis.result import share, us
from profboard.analysis.shared.job import Figure, Job
from profboard.analysis.shared.layout import Layout, grid
from profboard.analysis.shared.waits import Waits
from profboard.model.arrays import Ints, Mask, count_by

Figures = dict[str, tuple[Ints, Mask]]
"""Each figure by worker and step, and where it is known."""


class WorkerRow(msgspec.Struct):
    """Times are sums over the worker's chosen steps, and None if it has none of them."""

    name: str
    span: str
    rank: int | None
    host: str | None
    process: str | None
    device: int | None
    device_name: str | None
    memory_bytes: int | None
    compute_capability: str | None
    utilisation_share: float | None
    pipeline_stage: int | None
    grid_row: int
    grid_column: int
    steps: int
    step_us: float | None
    per_step_us: float | None
    computation_us: float | None
    computation_per_step_us: float | None
    communication_us: float | None
    communication_per_step_us: float | None
    """None if the worker recorded none: some recorders do not see it."""
    overlap_us: float | None
    overlap_per_step_us: float | None
    other_us: float | None
    other_per_step_us: float | None
    exposed_communication_us: float | None
    exposed_communication_per_step_us: float | None
    wait_us: float | None
    wait_per_step_us: float | None
    transfer_us: float | None
    transfer_per_step_us: float | None
    lag_us: float | None
    lag_per_step_us: float | None
    dataloader_us: float | None
    dataloader_per_step_us: float | None
    bubble_us: float | None
    bubble_per_step_us: float | None
    communication_sum_us: float | None
    """The durations of all its calls in the file added up, whether they overlap or lie outside the steps."""
    matched_calls: int
    last_calls: int
    """The matched collectives at which it arrived last."""
    clock_correction_ns: int | None


def step_figures(job: Job, waits: Waits, layout: Layout, lag: Ints) -> Figures:
    of = job.figures.transpose(2, 0, 1)
    computation, exposed = of[Figure.COMPUTATION], of[Figure.EXPOSED_COMMUNICATION]
    measured = job.present & np.array([[each.summary.is_measured] for each in job.members])
    is_timed = measured & job.timed[:, None]
    is_timed &= np.any((of[Figure.COMMUNICATION] > 0) | waits.compared, axis=1, keepdims=True)
    return {
        "step": (job.step_times, measured),
        "computation": (computation, measured),
        "communication": (of[Figure.COMMUNICATION], is_timed),
        "overlap": (of[Figure.OVERLAP], is_timed),
        "other": (job.step_times - computation - exposed, measured),
        "exposed_communication": (exposed, is_timed),
        "wait": (waits.waiting, waits.compared),
        "transfer": (waits.transfer, waits.compared),
        "lag": (lag, waits.compared),
        "dataloader": (of[Figure.EXPOSED_LOADING], measured),
        "bubble": bubbles(job, waits, layout),
    }


def worker_rows(job: Job, waits: Waits, layout: Layout, figures: Figures, cells: Mask) -> list[WorkerRow]:
    sums, counts = {}, np.where([each.summary.has_steps for each in job.members], cells.sum(axis=1), np.nan)
    for name, (values, known) in figures.items():
        total = np.where((known & cells).any(axis=1), (values * cells).sum(axis=1), np.nan)
        sums[f"{name}_us"] = total.tolist()
        sums[f"{name}_per_step_us".removeprefix("step_")] = (total / np.maximum(counts, 1)).tolist()
    busy = (job.figures[:, :, Figure.DEVICE_BUSY] * cells).sum(axis=1)
    counted = waits.matched & cells[job.worker, job.calls.step]
    matched = count_by(job.worker[counted], len(cells))
    lasts = count_by(job.worker[waits.last[counted[waits.last]]], len(cells))
    rows, (row, column, _) = [], grid(layout)
    for at, (member, clock) in enumerate(zip(job.members, clocks(job, waits.offsets), strict=True)):
        summary, device, steps = member.summary, member.summary.device, int(cells[at].sum())
        rows.append(
            WorkerRow(
                name=member.name,
                span=member.span,
                rank=summary.rank,
                host=summary.host,
                process=summary.process,
                device=device.id if device else None,
                device_name=device.name if device else None,
                memory_bytes=device.memory_bytes if device else None,
                compute_capability=device.compute_capability if device else None,
                utilisation_share=share(busy[at], sums["step_us"][at]) if device and steps else None,
                pipeline_stage=int(layout.stage[at])
                if layout.has_all_stages and layout.stage[at] >= 0
                else None,
                grid_row=int(row[at]),
                grid_column=int(column[at]),
                steps=steps,
                communication_sum_us=None
                if summary.only_enqueued
                else us(summary.communication_sum_ns) or None,
                matched_calls=int(matched[at]),
                last_calls=int(lasts[at]),
                clock_correction_ns=clock.correction_ns,
                **{key: None if math.isnan(values[at]) else us(values[at]) for key, values in sums.items()},
            )
        )
    return rows
