"""Charge each instant of a step to one thing, so that the parts of two steps differ by what the steps do."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from profboard.analysis.activity import device_activity, device_indexes, host_activity, is_communication
from profboard.analysis.compare.tally import Sample, Tally
from profboard.analysis.moments import moments
from profboard.analysis.overview.phases import PHASE_NAMES
from profboard.analysis.source.credit import main_thread
from profboard.analysis.steps import device_phases, find_steps
from profboard.model.arrays import Ints, Mask, lookup
from profboard.model.events import Kind, Phase
from profboard.model.intervals import Intervals
from profboard.model.nesting import nearest
from profboard.model.profile import Profile

ChargeKind = Literal["kernel", "communication", "copy", "operator", "range", "phase"]


class Charges:
    """An instant goes to the busiest device's work and, while that device is idle, to the host's."""

    def __init__(self, profile: Profile, chosen: Ints) -> None:
        self._profile, self._steps, self._chosen = profile, find_steps(profile), chosen
        self._windows = self._steps.windows(chosen)
        self._free = Intervals.union(self._windows.start, self._windows.end)
        self._phases = self._tally(PHASE_NAMES)
        self.by_kind: dict[ChargeKind, dict[str, Sample]] = {}
        if (device := next(iter(device_activity(profile)), None)) is not None:
            self._charge_device(device)
        self._add_by_host_phase(self._phases, self._free)
        self._charge_host()

    def phases(self) -> dict[str, Sample]:
        """Device work has the phase that launched it, and other time the phase that the host is in."""
        return self._phases.samples()

    def _tally(self, names: Sequence[str]) -> Tally:
        return Tally(self._steps, self._chosen, names)

    def _charge_device(self, index: int) -> None:
        profile, device = self._profile, self._profile.device
        here, is_kernel = device_indexes(profile) == index, device.of_kind(Kind.KERNEL)
        communicates = is_communication(profile)
        self._charge_work("kernel", here & is_kernel & ~communicates)
        self._charge_work("communication", here & communicates)
        self._charge_work("copy", here & ~is_kernel)

    def _charge_work(self, kind: ChargeKind, wanted: Mask) -> None:
        """Of events that overlap, the one that began first has the time."""
        device, rows = self._profile.device, np.flatnonzero(wanted)
        rows = rows[np.argsort(device.start[rows], kind="stable")]
        end = device.end[rows]
        start = np.maximum(device.start[rows], np.r_[0, np.maximum.accumulate(end)][:-1])
        adds = end > start
        time, event, _ = Intervals(start[adds], end[adds]).cut(self._free)
        rows = rows[adds][event]
        if kind == "communication":
            tally, name = self._tally([kind]), np.zeros(len(rows), np.int32)
        else:
            tally, name = self._tally(self._profile.names), device.name[rows]
        tally.add_time(name, time, self._windows)
        self._phases.add_time(device_phases(self._profile)[rows], time, self._windows)
        self.by_kind[kind] = tally.samples()
        self._free -= time

    def _charge_host(self) -> None:
        profile, host, activity = self._profile, self._profile.host, host_activity(self._profile)
        rest, main = self._tally(PHASE_NAMES), main_thread(profile)
        self._add_by_host_phase(rest, self._free & activity["dataloader"])
        self._free -= activity["dataloader"]
        threads = np.flatnonzero(np.bincount(host.track[host.of_kind(Kind.OPERATOR)])).tolist()
        self._charge_events("operator", Kind.OPERATOR, sorted(threads, key=lambda each: each != main))
        # Beside communication kernels, the host only hands collectives to the device.
        if not is_communication(profile).any():
            tally, time = self._tally(["communication"]), self._free & activity["communication"]
            tally.add_time(np.zeros(len(time), np.int32), time, self._windows)
            self.by_kind["communication"] = tally.samples()
            self._free -= time
        self._charge_events("range", Kind.RANGE, [main])
        self._add_by_host_phase(rest, self._free)
        self.by_kind["phase"] = rest.samples()

    def _charge_events(self, label: ChargeKind, kind: Kind, threads: list[int]) -> None:
        """To the innermost event of that kind, on the first of the threads that has one open."""
        host, tally = self._profile.host, self._tally(self._profile.names)
        if not host.of_kind(kind).any():
            return
        around = nearest(host.parent, host.of_kind(kind))
        for thread in threads:
            taken = []
            for batch in moments(self._profile, thread, self._free):
                name = lookup(host.name, lookup(around, batch.host))
                tally.add_time(name, Intervals(batch.start, batch.end), self._windows)
                taken.append(Intervals.union(batch.start[name >= 0], batch.end[name >= 0]))
            if taken:
                starts, ends = [each.start for each in taken], [each.end for each in taken]
                self._free -= Intervals(np.concatenate(starts), np.concatenate(ends))
        self.by_kind[label] = tally.samples()

    def _add_by_host_phase(self, tally: Tally, time: Intervals) -> None:
        phases = self._profile.phases
        stretches = Intervals(phases.start, phases.end)
        inside, stretch, _ = stretches.cut(time)
        tally.add_time(phases.phase[stretch], inside, self._windows)
        outside = time - inside
        tally.add_time(np.full(len(outside), Phase.OTHER), outside, self._windows)
