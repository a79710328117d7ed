"""What the rules judge, and the step's time as a budget that each instant can be claimed from only once."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from profboard.analysis.activity import covered, device_activity, device_indexes, host_activity
from profboard.analysis.distributed.report import Distributed
from profboard.analysis.findings.finding import MAJOR_SHARE, Finding
from profboard.analysis.findings.lost import kernel_launches
from profboard.analysis.idle.gaps import find_gaps
from profboard.analysis.moments import moments
from profboard.analysis.result import share, us
from profboard.analysis.source.credit import has_stacks, main_thread, moment_paths, source_ids
from profboard.analysis.stacks import call_paths
from profboard.analysis.steps import find_steps
from profboard.model.arrays import Ints, Mask, group_rows, lookup, sum_by
from profboard.model.events import Kind
from profboard.model.intervals import Intervals
from profboard.model.profile import Profile
from profboard.model.units import format_number, format_share, format_time

# Less than this is within the usual scatter from step to step.
NOTABLE_SHARE = 0.02
_LONG_WAIT_NS = 5_000_000
_LEAST_LOST_SHARE = 0.05
_OWN_LOADING = (
    r"(?i)(^|: )_?(data([ _-]?load(er|ing)?)?|load(ing)?[ _-]?data|(load|get|next|fetch|read)[ _-]?batch)$"
)
NOTHING = Intervals.between(0, 0)


class Case:
    """The complete steps of one worker, on its busiest device."""

    def __init__(
        self, profile: Profile, step: str | None, worker: str | None, job: Distributed | None
    ) -> None:
        self.profile, self.step, self.worker, self.job = profile, step, worker, job
        self.steps = find_steps(profile)
        self.chosen = self.steps.typical(step)
        self.windows = self.steps.windows(self.chosen)
        self.device = next(iter(device_activity(profile)), None)
        self.per_step = " a step" if self.steps.recorded else ""
        self._unclaimed = Intervals.union(self.windows.start, self.windows.end)
        self._kernel_gain = 0

    @functools.cached_property
    def has_lost_device(self) -> bool:
        """Kernels were launched and none was recorded, so nothing is known about what waits for what."""
        launches = self.profile.named(self.profile.host, r"Launch(Cooperative)?Kernel")
        return not self.profile.device.of_kind(Kind.KERNEL).any() and bool(launches.any())

    @functools.cached_property
    def host_matters(self) -> Intervals:
        """When the device waits for the host. Without a device, always."""
        if self.has_lost_device:
            return NOTHING
        if self.device is None:
            return self.windows
        late = find_gaps(self.profile, self.device).late()
        # After the launch of a kernel that was lost, the device may well have been working.
        lost = self.profile.host.end[self.lost_launches[0]]
        gap = late.locate(lost)
        return late - Intervals.union(lost[gap >= 0], late.end[gap[gap >= 0]])

    @functools.cached_property
    def lost_launches(self) -> tuple[Ints, int]:
        """The steps' launches without a kernel, unless they are too few to matter, and the count of all."""
        rows, is_lost = kernel_launches(self.profile)
        in_steps = self.steps.includes(self.chosen, self.steps.at(self.profile.host.start[rows]))
        lost, count = rows[is_lost & in_steps], int(in_steps.sum())
        return lost if len(lost) >= _LEAST_LOST_SHARE * count else lost[:0], count

    @property
    def is_paddle(self) -> bool:
        return "paddle" in (self.profile.environment.framework or "").lower()

    @functools.cached_property
    def loading(self) -> Intervals:
        """In the data loader. Without one, in a range or a function whose name says that it loads."""
        working = host_activity(self.profile)
        if len(working["dataloader"]):
            return working["dataloader"]
        own = self.named(_OWN_LOADING, main_thread(self.profile))
        return own - working["blocked"] - working["runtime"] - working["communication"]

    @functools.cached_property
    def long_waits(self) -> Intervals:
        """The times in which the device gets no work for so long that launching cannot be the reason."""
        late = self.host_matters
        is_long = (late.end - late.start >= _LONG_WAIT_NS) & (self.device is not None)
        return Intervals(late.start[is_long], late.end[is_long])

    @functools.cached_property
    def exposed_communication(self) -> Intervals:
        on_host = host_activity(self.profile)["communication"]
        if self.device is None:
            return on_host & self.host_matters
        host = self.profile.host
        # A device's collective is only enqueued by the host, but gloo and MPI run there.
        running = self.profile.named(host, r"^(gloo|mpi):")
        on_host &= Intervals.union(host.start[running], host.end[running]) & self.host_matters
        return device_activity(self.profile)[self.device].exposed_communication | on_host

    @functools.cached_property
    def device_work(self) -> Mask:
        """The busiest device's events that run in the steps."""
        device = self.profile.device
        found: Mask = self.windows.overlap(device.start, device.end) > 0
        found &= device_indexes(self.profile) == self.device
        return found

    def claim(self, wanted: Intervals, least_share: float = NOTABLE_SHARE) -> Intervals:
        """What is still unclaimed of that time, or nothing if that is too little to report."""
        claimed = wanted & self._unclaimed
        if claimed.length < least_share * self.windows.length:
            return NOTHING
        self._unclaimed -= claimed
        return claimed

    def claim_amount(self, amount_us: float, pools: Sequence[Intervals]) -> Intervals:
        """Up to that much time in all steps together, from the first pool that has any, and then the next."""
        claimed = NOTHING
        for pool in pools:
            free = pool & self._unclaimed
            lengths = free.end - free.start
            left = round(1000 * amount_us) - claimed.length - (np.cumsum(lengths) - lengths)
            claimed |= self.claim(Intervals.union(free.start, free.start + np.clip(left, 0, lengths)), 0)
        return claimed

    def claim_kernels(self, rows: Ints) -> Intervals:
        """Their time, as far as faster kernels could shorten a step that the host also needs time for."""
        working = host_activity(self.profile)
        host, device = self.profile.host, self.profile.device
        # An operator that is still open while its own kernel runs would end sooner with it.
        operator_end = lookup(host.end, device.operator[rows])
        waiting = Intervals.union(device.start[rows], np.minimum(device.end[rows], operator_end))
        host_needs = (((working["operators"] - waiting) | working["dataloader"]) & self.windows).length
        running = covered(self.profile.device, rows) & self._unclaimed
        gain = min(running.length, self.windows.length - host_needs - self._kernel_gain)
        if gain < NOTABLE_SHARE * self.windows.length:
            return NOTHING
        self._kernel_gain += gain
        return self.claim_amount(us(gain), [running])

    def finding(self, claimed: Intervals, **fields: Any) -> Finding:
        part = share(claimed.length, self.windows.length)
        if len(claimed) and "start_ns" not in fields:
            longest = (claimed.end - claimed.start).argmax()
            fields |= {"start_ns": int(claimed.start[longest]), "end_ns": int(claimed.end[longest])}
        severity = "major" if (part or 0) >= MAJOR_SHARE else "minor"
        fields = {"severity": severity, **fields}
        return Finding(at_stake_us=us(claimed.length / len(self.chosen)), at_stake_share=part, **fields)

    def time(self, nanoseconds: float) -> str:
        """A sum over the steps, in words: `12.4 ms a step`."""
        return format_time(nanoseconds / len(self.chosen)) + self.per_step

    def time_and_share(self, nanoseconds: float) -> str:
        return f"{self.time(nanoseconds)} ({format_share(nanoseconds / max(self.windows.length, 1))})"

    def count(self, total: int) -> str:
        each = total / len(self.chosen)
        return f"{round(each):,}" if each >= 10 or each.is_integer() else format_number(each)

    def source_of(self, paths: Ints, weights: Ints) -> str | None:
        """The function with the most weight."""
        known = paths >= 0
        if not known.any():
            return None
        paths, weights = paths[known], weights[known]
        groups, firsts = group_rows(source_ids(self.profile, paths))
        return call_paths(self.profile).source_name(
            paths[firsts[sum_by(groups, weights, len(firsts)).argmax()]]
        )

    def source_during(self, time: Intervals) -> str | None:
        """The function in which the main thread spends the most of that time."""
        if not has_stacks(self.profile) or not len(time):
            return None
        paths, weights = [], []
        for batch in moments(self.profile, main_thread(self.profile), time):
            path = moment_paths(self.profile, batch)[0]
            groups, firsts = group_rows(path)
            paths.append(path[firsts])
            weights.append(sum_by(groups, batch.end - batch.start, len(firsts)))
        return self.source_of(np.concatenate(paths), np.concatenate(weights))

    def named(self, pattern: str, thread: int | None = None) -> Intervals:
        """When a host event or a Python frame with such a name is open."""
        found = NOTHING
        for table in (self.profile.host, self.profile.frames):
            rows = np.flatnonzero(self.profile.named(table, pattern))
            found |= covered(table, rows if thread is None else rows[table.track[rows] == thread])
        return found
