"""A row for each worker: what it runs on, and how its steps divide."""

import msgspec
import numpy as np

from profboard.analysis.distributed.clocks import clocks
from profboard.analysis.distributed.job import Job
from profboard.analysis.distributed.summary import Figure
from profboard.analysis.distributed.waits import Waits
from profboard.analysis.result import share, us
from profboard.model.arrays import Ints, Mask, count_by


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
    steps: int
    step_us: float | None
    computation_us: float | None
    communication_us: float | None
    """None if the worker recorded none: some recorders do not see it."""
    overlap_us: float | None
    other_us: float | None
    exposed_communication_us: float | None
    wait_us: float | None
    transfer_us: float | None
    lag_us: float | None
    communication_sum_us: float | None
    """The durations of all its calls in the file added up, whether they overlap or lie outside the steps."""
    matched_calls: int
    last_calls: int
    """The matched collectives at which it arrived last."""
    clock_correction_ns: int | None


def step_figures(job: Job, waits: Waits) -> dict[str, tuple[Ints, Mask]]:
    """Each figure by worker and step, and where it is known."""
    computation, communication, overlap, loading = (
        job.figures[:, :, each]
        for each in (Figure.COMPUTATION, Figure.COMMUNICATION, Figure.OVERLAP, Figure.DATALOADER)
    )
    communicating = job.present & np.any((communication > 0) | waits.compared, axis=1, keepdims=True)
    return {
        "step": (job.step_times, job.present),
        "computation": (computation, job.present),
        "communication": (communication, communicating),
        "overlap": (overlap, communicating),
        "other": (job.step_times - computation - communication + overlap, job.present),
        "exposed_communication": (communication - overlap, communicating),
        "wait": (waits.waiting, waits.compared),
        "transfer": (waits.transfer, waits.compared),
        "lag": (waits.lag, waits.compared),
        "dataloader": (loading, job.present),
    }


def worker_rows(job: Job, waits: Waits, cells: Mask) -> list[WorkerRow]:
    sums = {
        f"{name}_us": np.where((known & cells).any(axis=1), (values * cells).sum(axis=1), np.nan).tolist()
        for name, (values, known) in step_figures(job, waits).items()
        if name != "dataloader"
    }
    busy = (job.figures[:, :, Figure.DEVICE_BUSY] * cells).sum(axis=1)
    counted = waits.matched & cells[job.worker, job.calls.step]
    matched = count_by(job.worker[counted], len(cells))
    lasts = count_by(job.worker[waits.last[counted[waits.last]]], len(cells))
    rows = []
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
                steps=steps,
                communication_sum_us=us(summary.communication_sum_ns) or None,
                matched_calls=int(matched[at]),
                last_calls=int(lasts[at]),
                clock_correction_ns=clock.correction_ns,
                **{key: None if np.isnan(values[at]) else us(values[at]) for key, values in sums.items()},
            )
        )
    return rows
