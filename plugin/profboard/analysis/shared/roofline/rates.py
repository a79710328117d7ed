"""The calls whose cost is known, their achieved rates, and how those compare with the roofline."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec
import numpy as np

from profboard.analysis.result import share, us
from profboard.analysis.shared.roofline.peaks import Peaks, Supplied, find_peaks
from profboard.facts.activity import device_activity
from profboard.facts.calls import labels
from profboard.facts.scope import Scope
from profboard.model.arrays import Ints, Mask, count_by, group_rows, lookup, sorted_unique, sum_by
from profboard.model.derived import derived
from profboard.model.details import Cost
from profboard.model.events import Events, Kind
from profboard.model.intervals import Intervals
from profboard.model.nesting import nested_in_own_kind, outermost
from profboard.model.profile import Profile
from profboard.model.roles import Role
from profboard.model.units import format_share


@dataclass(frozen=True)
class Work:
    """One entry per call. No call lies in another."""

    rows: Ints
    """In `Profile.host`, ascending."""
    cost: Ints
    """In `costs`."""
    time: Ints
    """The duration of its device work or, if `on_host`, its own. 0 where unknown."""
    uses_tf32: Mask
    costs: list[Cost]
    on_host: bool
    """Whether the job ran without a device."""


@derived
def find_work(profile: Profile) -> Work:
    host, device = profile.host, profile.device
    rows, cost, costs = _costed(profile)
    # Without its device's events, an operator's own time would be only that of its launches.
    on_host = not (len(device) or profile.environment.devices or host.of_kind(Kind.RUNTIME).any())
    is_product = np.array([each.flops is not None for each in costs], bool)[cost]
    products = np.flatnonzero(is_product)
    products = products[~_only_converts(host, rows[products], cost[products], costs)]
    products = products[_outermost(host, rows[products])]
    # Not the call that Operators merges it into, which may be the outer one of the same name.
    owner = device.operator
    moved = _backends(profile, rows[products], owner)
    rows, cost = np.r_[moved, rows[~is_product]], np.r_[cost[products], cost[~is_product]]
    order = np.argsort(rows, kind="stable")
    order = order[_outermost(host, rows[order])]
    rows, cost = rows[order], cost[order]

    call = _enclosing(host, rows, owner)
    time = host.end[rows] - host.start[rows] if on_host else sum_by(call, device.duration, len(rows))
    # A copy from or to another memory is limited by the link between them.
    crosses = device.of_kind(Kind.COPY) & ~device.having(Role.WITHIN_DEVICE)
    has_flops = np.array([each.flops is not None for each in costs], bool)[cost]
    time[~has_flops & (count_by(call[crosses], len(rows)) > 0)] = 0
    rounds = device.having(Role.TENSOR_CORES) & ~device.having(Role.UNROUNDED)
    is_fp32 = np.array([each.dtype == "fp32" for each in costs], bool)[cost]
    return Work(rows, cost, time, is_fp32 & (count_by(call[rounds], len(rows)) > 0), costs, on_host)


def _costed(profile: Profile) -> tuple[Ints, Ints, list[Cost]]:
    """All calls with a known cost, nested or not. A formula runs once for each distinct input."""
    host = profile.host
    rows = np.flatnonzero(host.having(Role.HAS_COST) & (host.inputs >= 0))
    # Autocast and tensor subclasses call the operator again, with the types and shapes that really run.
    rows = rows[~nested_in_own_kind(host, rows, host.name[rows])[1]]
    alike, firsts = group_rows(host.name[rows], host.inputs[rows])
    distinct = zip(host.name[rows[firsts]].tolist(), host.inputs[rows[firsts]].tolist(), strict=True)
    found = [profile.formulas.cost(profile.names[name], profile.inputs[inputs]) for name, inputs in distinct]
    known = np.array([cost is not None for cost in found], bool)
    kept = known[alike]
    return rows[kept], (np.cumsum(known) - 1)[alike[kept]], [cost for cost in found if cost is not None]


def _only_converts(host: Events, products: Ints, cost: Ints, costs: list[Cost]) -> Mask:
    """Which products hand their work to a narrower one, as `mm` of quantised tensors to `_scaled_mm`."""
    is_quantised = np.array([each.dtype in ("fp8", "int8", "fp4") for each in costs], bool)[cost]
    converts = np.zeros(len(products), bool)
    converts[:-1] = (products[1:] < host.after[products[:-1]]) & is_quantised[1:] & ~is_quantised[:-1]
    return converts


def _outermost(events: Events, rows: Ints) -> Mask:
    wanted = np.zeros(len(events), bool)
    wanted[rows] = True
    return outermost(events, wanted)[rows]


def _enclosing(events: Events, outer: Ints, rows: Ints) -> Ints:
    """For each row, the position in `outer` of the event whose subtree has it, or NONE."""
    return Intervals(outer, events.after[outer]).locate(rows)


def _backends(profile: Profile, products: Ints, owner: Ints) -> Ints:
    """Where one inner operator launches the kernels, as `cudnn_convolution` does, the work is its own."""
    host = profile.host
    backends = sorted_unique(owner[host.having(Role.BACKEND, owner)])
    product = _enclosing(host, products, backends)
    alone = lookup(count_by(product, len(products)), product) == 1
    moved = products.copy()
    moved[product[alone]] = backends[alone]
    return moved


Bound = Literal["compute", "memory"]
_LEAST_COVERED_SHARE = 0.5
_NEGLIGIBLE_SHARE = 0.01
_ROUNDING = 1 + 1e-9


@dataclass(frozen=True)
class Alike:
    """The calls of one operator with the same inputs and precision."""

    name: str
    shapes: str | None
    rows: Ints
    """In `Profile.host`."""
    cost: Cost
    """Of one call."""
    precision: str | None
    """The type of its inputs, or tf32 where fp32 ran on Tensor Cores."""
    time_ns: int
    """Of all the calls. It is 0 for those whose time is unknown, which are kept apart."""

    @property
    def flops(self) -> int:
        return (self.cost.flops or 0) * len(self.rows)

    @property
    def bytes(self) -> int:
        return (self.cost.bytes or 0) * len(self.rows)

    def compute_ns(self, peaks: Peaks) -> float | None:
        """The time that its FLOPs take at the peak rate."""
        peak = peaks.compute(self.precision)
        return 0 if not self.flops else self.flops / peak / 1000 if peak else None

    def cached_bytes(self, peaks: Peaks) -> int:
        """What the memory cannot have moved in the time, as far as the cache explains it.

        A call may find a cacheful of its inputs there, and leave a cacheful of its results.
        """
        too_many = self.bytes - self.time_ns * peaks.gb_per_s if peaks.gb_per_s else 0
        return min(max(math.ceil(too_many), 0), 2 * peaks.cache_bytes * len(self.rows))

    def memory_ns(self, peaks: Peaks) -> float | None:
        return (
            (self.bytes - self.cached_bytes(peaks)) / peaks.gb_per_s
            if peaks.gb_per_s and self.bytes
            else None
        )


class Rates(msgspec.Struct, kw_only=True):
    tflop_per_s: float | None = None
    gb_per_s: float | None = None
    """Without `cached_bytes`."""
    cached_bytes: int | None = None
    bound: Bound | None = None
    roofline_share: float | None = None
    """The least time that the peaks allow, of the time taken."""
    above_roofline_us: float | None = None


def alike_calls(scope: Scope) -> list[Alike]:
    profile = scope.profile
    work, host, label = find_work(profile), profile.host, labels(profile)
    chosen = scope.host_events[work.rows]
    rows, cost = work.rows[chosen], work.cost[chosen]
    time, uses_tf32 = work.time[chosen], work.uses_tf32[chosen]
    time = time * (work.on_host or scope.knows_device_time)
    groups, firsts = group_rows(cost, host.name[rows], 2 * (time > 0) + uses_tf32)
    ends = np.cumsum(count_by(groups, len(firsts)))
    members = np.split(rows[np.argsort(groups, kind="stable")], ends)[:-1]
    return [
        Alike(
            profile.names[host.name[these[0]]],
            label.shapes_of(these[0]),
            these,
            work.costs[cost[first]],
            "tf32" if uses_tf32[first] else work.costs[cost[first]].dtype,
            total,
        )
        for first, these, total in zip(
            firsts, members, sum_by(groups, time, len(firsts)).tolist(), strict=True
        )
    ]


def totals(calls: Sequence[Alike]) -> tuple[int | None, int | None]:
    """Their FLOPs and bytes."""
    flops, moved = sum(each.flops for each in calls), sum(each.bytes for each in calls)
    is_known = all(each.bytes for each in calls)
    return flops if 0 < flops < 2**63 else None, moved if is_known and moved < 2**63 else None


def rates(calls: Sequence[Alike], peaks: Peaks) -> Rates:
    """Each call has its own roofline. The bound is the one under which most of the time was spent."""
    timed = [each for each in calls if each.time_ns]
    if not timed:
        return Rates()
    time = sum(each.time_ns for each in timed)
    found = Rates(tflop_per_s=sum(each.flops for each in timed) / time / 1000 or None)
    if all(each.bytes for each in timed):
        found.cached_bytes = sum(each.cached_bytes(peaks) for each in timed)
        found.gb_per_s = (sum(each.bytes for each in timed) - found.cached_bytes) / time
    least, compute_bound = 0.0, 0
    for each in timed:
        computing, moving = each.compute_ns(peaks), each.memory_ns(peaks)
        # Nothing beats the peaks, so then either they or the recording are wrong.
        if computing is None or moving is None or max(computing, moving) > each.time_ns * _ROUNDING:
            return found
        least += max(computing, moving)
        compute_bound += each.time_ns * (computing > moving)
    found.bound = "compute" if 2 * compute_bound > time else "memory"
    found.roofline_share, found.above_roofline_us = share(least, time), us(max(time - least, 0))
    return found


class FlopUtilisation(msgspec.Struct):
    """Of matrix products, convolutions and attention, without incomplete steps."""

    step_flops: float
    tflop_per_s: float | None
    """Over the whole step, idle time included, and per device."""
    utilisation_share: float | None
    """The time that the FLOPs take at the peak of their precision, of the step."""
    covered_share: float | None
    """The device time of operators whose FLOPs or bytes are known, of all device time."""
    precision: str | None
    """The one with the most FLOPs."""
    peak_tflop_per_s: float | None
    """In that precision."""
    peaks: Peaks

    def sentence(self) -> str:
        """For the Overview's answer. Empty without a peak, or if most device time is not covered."""
        if self.utilisation_share is None or (self.covered_share or 1) < _LEAST_COVERED_SHARE:
            return ""
        # Without Tensor Cores the peak is so low that a large share of it is no good news.
        slow = " for float32" if self.precision == "fp32" and not self.peaks.supplied.tflop_per_s else ""
        whose = "the supplied" if self.peaks.supplied.tflop_per_s else f"the {self.peaks.known_as}'s"
        used = format_share(self.utilisation_share)
        return f" Operators with known FLOPs use {used} of {whose} peak rate{slow}."


def flop_utilisation(scope: Scope, supplied: Supplied) -> FlopUtilisation | None:
    """None where no FLOPs are known."""
    profile, calls = scope.profile, alike_calls(scope)
    on_host = find_work(profile).on_host
    has_times = on_host or len(profile.device) > 0
    # Beside device work, a product without any ran on the host or was only captured into a graph.
    products = [each for each in calls if each.flops and (each.time_ns or not has_times)]
    if not products:
        return None
    by_precision: dict[str | None, int] = {}
    for each in products:
        by_precision[each.precision] = by_precision.get(each.precision, 0) + each.flops
    precision, flops = max(by_precision, key=by_precision.__getitem__), sum(by_precision.values())
    peaks = find_peaks(profile, supplied)
    at_peak = _time_at_peak(products, peaks)
    available = scope.windows.length * max(len(device_activity(profile)), 1) * has_times
    device_time = profile.device.duration[scope.device_events].sum()
    return FlopUtilisation(
        flops / len(scope.chosen),
        share(flops / 1000, available),
        None if at_peak is None or at_peak > available else share(at_peak, available),
        share(sum(each.time_ns for each in calls), device_time),
        precision,
        peaks.compute(precision),
        peaks,
    )


def _time_at_peak(products: Sequence[Alike], peaks: Peaks) -> float | None:
    """Unknown if more than a negligible part of their time is in products without a peak, or beyond it."""
    at_peak, doubtful = 0.0, 0
    for each in products:
        if (computing := each.compute_ns(peaks)) is None or computing > each.time_ns * _ROUNDING:
            doubtful += each.time_ns
        else:
            at_peak += computing
    return at_peak if doubtful < _NEGLIGIBLE_SHARE * sum(each.time_ns for each in products) else None
