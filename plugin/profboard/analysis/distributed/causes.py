"""Why a worker is late: where its time differs from its peers', and which kind of fault that is."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from profboard.analysis.distributed.costs import CostKind, Costs, side_by_side
from profboard.analysis.shared.job import PHASE_FIGURES, Figure, Job
from profboard.model.arrays import Floats, Mask
from profboard.model.names import describe_frame, function_name
from profboard.model.units import format_number, format_share, format_time

Fault = Literal["slow_device", "more_work", "late_host", "slow_link", "unknown"]
CauseKind = Literal[
    "dataloader", "kernel", "device", "operator", "function", "phase", "host", "link", "unknown"
]
NO_SINGLE_CAUSE = "no single cause"

_LEAST_EXPLAINED_SHARE = 0.5
_LEAST_RATIO = 1.25
_HOST_BOUND_BELOW_SHARE = 0.7
_LEAST_GROWTH = 0.03
_LEAST_WORK_EXPLAINED_SHARE = 0.3
_LOAD_WORDS = (
    "its operators do {} times the FLOPs",
    "its operators' inputs are {} times as large",
    "its kernels have {} times the thread blocks",
    "it launches {} times the kernels",
)
_PHASE_WORDS = {
    "dataloader": "in the data loader",
    "forward": "in the forward pass",
    "backward": "in the backward pass",
    "optimization": "in the optimizer",
    "other": "outside the data loader, forward, backward and the optimizer",
}


@dataclass(frozen=True)
class Difference:
    """Nanoseconds per step."""

    kind: Literal["phase", "device"] | CostKind
    name: str
    own: float
    peers: float

    @property
    def excess(self) -> float:
        return self.own - self.peers

    @property
    def against(self) -> str:
        return f"{format_time(self.own)} against {format_time(self.peers)} on its peers"


@dataclass(frozen=True)
class Cause:
    kind: CauseKind
    name: str
    reason: str
    """A sentence."""
    source: str | None = None
    fault: Fault = "unknown"


def differences(job: Job, workers: Sequence[int], costs: Sequence[Costs], cells: Mask) -> list[Difference]:
    """Between the first worker and the median of the rest, the largest excess first."""
    chosen = _shared_steps(workers, cells)
    means = np.array(
        [job.figures[worker, at].mean(axis=0) for worker, at in zip(workers, chosen, strict=True)]
    ).T
    found = _compared("phase", [each.name.lower() for each in PHASE_FIGURES], means[PHASE_FIGURES])
    if job.members[workers[0]].summary.device:
        found += _compared("device", ["computation"], means[[Figure.COMPUTATION]])
    steps = [job.own_step[worker, at] for worker, at in zip(workers, chosen, strict=True)]
    for kind in costs[0].times:
        found += _compared(kind, *side_by_side([each.times[kind] for each in costs], steps))
    # Time in these calls is an effect of what the device does.
    found = [
        each
        for each in found
        if each.kind != "operator" or each.name not in costs[0].times["operator"].blocking
    ]
    return sorted(found, key=lambda each: -each.excess)


def _shared_steps(workers: Sequence[int], cells: Mask) -> list[Mask]:
    """Of each worker, those that the first has too, if any."""
    shared = [cells[worker] & cells[workers[0]] for worker in workers]
    return [each if each.any() else cells[worker] for worker, each in zip(workers, shared, strict=True)]


def with_fault(
    cause: Cause, job: Job, workers: Sequence[int], costs: Sequence[Costs], cells: Mask, lag: float
) -> Cause:
    """Whether the first worker has more work than the rest, takes longer for the same, or has a late host."""
    chosen, on_device = _shared_steps(workers, cells), job.members[workers[0]].summary.device is not None
    own, *others = (
        job.figures[at, steps, Figure.COMPUTATION].mean() for at, steps in zip(workers, chosen, strict=True)
    )
    usual = float(np.median(others))
    if cause.kind == "dataloader" or own - usual < _LEAST_EXPLAINED_SHARE * lag or not usual:
        idle = [
            (job.step_times[at, steps] - job.figures[at, steps, Figure.DEVICE_BUSY]).mean()
            for at, steps in zip(workers, chosen, strict=True)
        ]
        if (
            cause.kind == "unknown"
            and on_device
            and idle[0] - np.median(idle[1:]) >= _LEAST_EXPLAINED_SHARE * lag
        ):
            times = f"{format_time(idle[0])} against {format_time(float(np.median(idle[1:])))} on its peers"
            reason = (
                f"Its device is idle for {times}, but no single phase, operator or function explains that."
            )
            cause = Cause("host", NO_SINGLE_CAUSE, reason)
        is_host = cause.kind in ("dataloader", "operator", "function", "phase", "host")
        return replace(cause, fault="late_host" if is_host else "unknown")

    loads = np.array(
        [
            each.load[job.own_step[at, steps]].mean(axis=0)
            for each, at, steps in zip(costs, workers, chosen, strict=True)
        ]
    )
    usual_load = np.median(loads[1:], axis=0)
    ratios = np.divide(
        loads[0], usual_load, out=np.full(len(usual_load), np.nan), where=usual_load * loads[0] > 0
    )
    least = 1 + max(_LEAST_GROWTH, _LEAST_WORK_EXPLAINED_SHARE * (own / usual - 1))
    if len(grown := np.flatnonzero(ratios > least)):
        sign = _LOAD_WORDS[grown[0]].format(format_number(ratios[grown[0]]))
        return replace(cause, fault="more_work", reason=f"{cause.reason} It has more work: {sign}.")
    if not on_device:
        return replace(cause, fault="late_host")
    if np.isnan(ratios[:-1]).all():
        advice = "Record with record_shapes=True to tell more work from a slower device."
        return replace(cause, reason=f"{cause.reason} {advice}")
    same = "shapes" if not np.isnan(ratios[:2]).all() else "kernels' grids"
    return replace(
        cause,
        fault="slow_device",
        reason=f"{cause.reason} Its {same} are no larger, so its device is slower.",
    )


def with_function(cause: Cause, detailed: Sequence[Costs], lag: float) -> Cause:
    """Names the function from the recordings with stacks. They are of other steps, so it gives no times."""
    if cause.source or cause.fault != "late_host" or not detailed:
        return cause
    steps = [np.arange(len(each.load)) for each in detailed]
    found = _compared("function", *side_by_side([each.times["function"] for each in detailed], steps))
    if not (function := _explaining(sorted(found, key=lambda each: -each.excess), lag, "function")):
        return cause
    where = f"The extra time is in {describe_frame(function.name)}."
    if cause.name == NO_SINGLE_CAUSE:
        return Cause("function", function.name, where, function.name, cause.fault)
    return replace(cause, reason=f"{cause.reason} {where}", source=function.name)


def _explaining(
    found: Sequence[Difference], lag: float, kind: str, ratio: float = _LEAST_RATIO
) -> Difference | None:
    enough = (each for each in found if each.excess >= _LEAST_EXPLAINED_SHARE * lag)
    return next((each for each in enough if each.kind == kind and each.own >= ratio * each.peers), None)


def find_cause(found: Sequence[Difference], lag: float, device_busy_share: float | None) -> Cause:
    explaining = functools.partial(_explaining, found, lag)
    phase, function, device = explaining("phase"), explaining("function"), explaining("device", ratio=1)
    source = function.name if function else None
    where = f", in {describe_frame(source)}" if source else ""
    if phase and phase.name == "dataloader" and not (device and device.excess > phase.excess):
        return Cause("dataloader", phase.name, f"Its data loader takes {phase.against}{where}.", source)
    if device:
        if kernel := explaining("kernel"):
            return Cause(
                "kernel", kernel.name, f"Its kernel {function_name(kernel.name)} takes {kernel.against}."
            )
        reason = f"Its device computes for {device.against}, and no single kernel explains that."
        return Cause("device", NO_SINGLE_CAUSE, reason)
    if operator := explaining("operator"):
        return Cause(
            "operator", operator.name, f"Its {operator.name} takes {operator.against}{where}.", source
        )
    if function:
        reason = f"Its function {describe_frame(function.name)} takes {function.against}."
        return Cause("function", function.name, reason, source)
    if kernel := explaining("kernel"):
        return Cause("kernel", kernel.name, f"Its {function_name(kernel.name)} takes {kernel.against}.")
    if phase:
        return Cause("phase", phase.name, f"Its time {_PHASE_WORDS[phase.name]} is {phase.against}.")
    reason = "no single phase, operator, kernel or function explains the lag."
    if device_busy_share is not None and device_busy_share < _HOST_BOUND_BELOW_SHARE:
        busy = format_share(device_busy_share)
        return Cause("host", NO_SINGLE_CAUSE, f"It is host-bound, with its device {busy} busy, but {reason}")
    return Cause("unknown", NO_SINGLE_CAUSE, reason.capitalize())


def _compared(
    kind: Literal["phase", "device"] | CostKind, names: list[str], times: Floats
) -> list[Difference]:
    if times.shape[1] < 2:
        return []
    # A name that a peer's summary lacks is among its cheapest.
    own, peers = np.nan_to_num(times[:, 0]), np.median(np.nan_to_num(times[:, 1:]), axis=1)
    return [
        Difference(kind, names[at], float(own[at]), float(peers[at])) for at in np.flatnonzero(own > peers)
    ]
