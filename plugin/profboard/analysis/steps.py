"""The steps of a profile, and which events belong to each."""

from dataclasses import dataclass

import numpy as np

from profboard.analysis.step_ranges import step_calls
from profboard.errors import NotFoundError
from profboard.model.arrays import NONE, Ints, Mask, count_by, lookup, max_by
from profboard.model.events import Phase
from profboard.model.intervals import Intervals
from profboard.model.memo import memoized, stored
from profboard.model.profile import Profile

WHOLE_TRACE = "all"
# A last step with less than this share of the events of every earlier step was cut short.
_LEAST_DEVICE_SHARE = 0.8
_LEAST_HOST_SHARE = 0.5


@dataclass(frozen=True)
class Steps:
    """In time order. Without recorded steps there is one, which spans all host and device work."""

    names: list[str]
    recorded: bool
    range: str | None
    """What was taken as the step, where that is not the profiler's own marker."""
    stages: list[str | None]
    thread: int
    event_id: Ints
    host_start: Ints
    host_end: Ints
    start: Ints
    """With `end`, the full step: it lasts until its device work is done, and the next begins no earlier."""
    end: Ints
    incomplete: Mask
    of_device: Ints
    """For each device event, the step that launched it, or NONE."""

    def __len__(self) -> int:
        return len(self.names)

    def at(self, host_times: Ints) -> Ints:
        """The step whose host range holds each time, or NONE."""
        if not self.recorded:
            return np.zeros(len(host_times), np.int32)
        return Intervals(self.host_start, self.host_end).locate(host_times)

    def choose(self, name: str | None) -> Ints:
        """The position of the named step, or of all."""
        if name is None or name == WHOLE_TRACE:
            return np.arange(len(self))
        if name not in self.names:
            have = f"steps {self.names[0]} to {self.names[-1]}" if self.recorded else "no steps"
            raise NotFoundError(f'There is no step "{name}". This profile has {have}.')
        return np.array([self.names.index(name)])

    def typical(self, name: str | None) -> Ints:
        """As `choose`, but without incomplete steps: the ones that means are taken over."""
        chosen = self.choose(name)
        return chosen if self.incomplete[chosen].all() else chosen[~self.incomplete[chosen]]

    def windows(self, chosen: Ints) -> Intervals:
        """The full durations of these steps, one interval each."""
        return Intervals(self.start[chosen], self.end[chosen])

    def host_windows(self, chosen: Ints) -> Intervals:
        return Intervals(self.host_start[chosen], self.host_end[chosen])

    def includes(self, chosen: Ints, step_of_event: Ints) -> Mask:
        wanted = np.zeros(len(self) + 1, bool)
        wanted[chosen] = True
        return wanted[step_of_event]


@dataclass(frozen=True)
class StepTimes:
    """The recorded steps, in their full durations."""

    names: list[str]
    start: Ints
    end: Ints
    incomplete: Mask


@stored
def step_times(profile: Profile) -> StepTimes:
    """For those who list or draw steps, and so need not wait for a pass over the events."""
    steps = find_steps(profile)
    recorded = slice(len(steps) if steps.recorded else 0)
    return StepTimes(
        steps.names[recorded], steps.start[recorded], steps.end[recorded], steps.incomplete[recorded]
    )


@memoized
def find_steps(profile: Profile) -> Steps:
    calls = step_calls(profile)
    rows = calls.rows
    if not len(rows):
        return _one_window(profile)
    host, device = profile.host, profile.device
    host_start = calls.table.start[rows]
    host_end = np.minimum(calls.table.end[rows], np.r_[host_start[1:], profile.end_ns])
    ranges = Intervals(host_start, host_end)
    launched = device.launch >= 0
    of_device = ranges.locate(lookup(host.start, device.launch) if launched.any() else device.start)

    end = np.maximum.accumulate(np.maximum(host_end, max_by(of_device, device.end, len(rows))))
    earlier_work_end = 0
    if (in_steps := of_device >= 0).any():
        first = device.start[in_steps].min()
        earlier_work_end = int(device.end[~in_steps & (device.end <= first)].max(initial=0))
    start = np.minimum(np.maximum(host_start, np.r_[earlier_work_end, end[:-1]]), end)
    # Only the profiler's own steps are expected to be alike.
    alike = calls.range is None
    incomplete = _cut_short(count_by(of_device, len(rows)), _LEAST_DEVICE_SHARE * alike)
    incomplete |= _cut_short(count_by(ranges.locate(host.start), len(rows)), _LEAST_HOST_SHARE * alike)
    thread, event_id = int(calls.table.track[rows[0]]), rows + profile.first_id(calls.table)
    return Steps(
        calls.names,
        True,
        calls.range,
        calls.stages,
        thread,
        event_id,
        host_start,
        host_end,
        start,
        end,
        incomplete,
        of_device,
    )


def step_filter(profile: Profile, step: str | None) -> tuple[Mask, Mask]:
    """The host and device events of one step. Without a step, those of the whole file."""
    if step is None or step == WHOLE_TRACE:
        return np.ones(len(profile.host), bool), np.ones(len(profile.device), bool)
    steps = find_steps(profile)
    (chosen,) = steps.choose(step)
    return steps.at(profile.host.start) == chosen, steps.of_device == chosen


def phase_at(profile: Profile, host_times: Ints) -> Ints:
    phases = profile.phases
    return lookup(phases.phase, Intervals(phases.start, phases.end).locate(host_times), Phase.OTHER)


@memoized
def device_phases(profile: Profile) -> Ints:
    """Device work has the phase of its launch, whenever it runs."""
    return phase_at(profile, lookup(profile.host.start, profile.device.launch))


def _one_window(profile: Profile) -> Steps:
    tables = (profile.host, profile.device) if len(profile.host) or len(profile.device) else profile.tables
    work = [table for table in tables if len(table)]
    start = np.array([min((table.start.min() for table in work), default=0)], np.int64)
    end = np.array([max((table.end.max() for table in work), default=profile.end_ns)], np.int64)
    host = profile.host
    host_start, host_end = (
        (host.start.min(keepdims=True), host.end.max(keepdims=True)) if len(host) else (start, end)
    )
    of_device = np.zeros(len(profile.device), np.int32)
    none = np.array([NONE])
    return Steps(
        [WHOLE_TRACE], False, None, [None], NONE, none, host_start, host_end, start, end, none >= 0, of_device
    )


def _cut_short(events: Ints, least_share: float) -> Mask:
    """Trailing steps without events, and the last one with events if it has too few."""
    cut = np.zeros(len(events), bool)
    if events.any():
        last = int(np.flatnonzero(events)[-1])
        cut[last + 1 :] = True
        cut[last] = last > 0 and events[last] < least_share * events[:last].min()
    return cut
