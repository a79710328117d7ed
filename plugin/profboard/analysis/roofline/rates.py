"""Alike calls with their achieved rates, and how those compare with the roofline."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec
import numpy as np

from profboard.analysis.result import share, us
from profboard.analysis.roofline.arguments import Cost
from profboard.analysis.roofline.peaks import Peaks
from profboard.analysis.roofline.work import find_work
from profboard.analysis.steps import find_steps
from profboard.model.arrays import Ints, count_by, group_rows, sum_by
from profboard.model.profile import Profile

Bound = Literal["compute", "memory"]


@dataclass(frozen=True)
class Alike:
    """The calls of one operator with the same inputs and precision."""

    name: str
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


class Rates(msgspec.Struct):
    tflop_per_s: float | None = None
    gb_per_s: float | None = None
    """Without `cached_bytes`."""
    cached_bytes: int | None = None
    bound: Bound | None = None
    roofline_share: float | None = None
    """The least time that the peaks allow, of the time taken."""
    above_roofline_us: float | None = None


def alike_calls(profile: Profile, steps: Ints | None = None) -> list[Alike]:
    """Of the steps at these positions, or of the whole file."""
    work, host = find_work(profile), profile.host
    chosen = np.arange(len(work.rows))
    if steps is not None:
        all_steps = find_steps(profile)
        chosen = np.flatnonzero(all_steps.includes(steps, all_steps.at(host.start[work.rows])))
    rows, cost, time, uses_tf32 = (
        work.rows[chosen],
        work.cost[chosen],
        work.time[chosen],
        work.uses_tf32[chosen],
    )
    groups, firsts = group_rows(cost, host.name[rows], 2 * (time > 0) + uses_tf32)
    ends = np.cumsum(count_by(groups, len(firsts)))
    members = np.split(rows[np.argsort(groups, kind="stable")], ends)[:-1]
    return [
        Alike(
            profile.names[host.name[these[0]]],
            these,
            work.costs[cost[first]],
            "tf32" if uses_tf32[first] else work.costs[cost[first]].dtype,
            total,
        )
        for first, these, total in zip(
            firsts, members, sum_by(groups, time, len(firsts)).tolist(), strict=True
        )
    ]


def rates(calls: Sequence[Alike], peaks: Peaks) -> Rates:
    """Each call has its own roofline. The bound is the one under which most of the time was spent."""
    timed = [each for each in calls if each.time_ns]
    if not timed:
        return Rates()
    time = sum(each.time_ns for each in timed)
    found = Rates(sum(each.flops for each in timed) / time / 1000 or None)
    if all(each.bytes for each in timed):
        found.cached_bytes = sum(each.cached_bytes(peaks) for each in timed)
        found.gb_per_s = (sum(each.bytes for each in timed) - found.cached_bytes) / time
    least, compute_bound = 0.0, 0
    for each in timed:
        computing, moving = each.compute_ns(peaks), each.memory_ns(peaks)
        if computing is None or moving is None:
            return found
        least += max(computing, moving)
        compute_bound += each.time_ns * (computing > moving)
    found.bound = "compute" if 2 * compute_bound > time else "memory"
    found.roofline_share, found.above_roofline_us = share(least, time), us(max(time - least, 0))
    return found
