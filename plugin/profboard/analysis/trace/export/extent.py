"""Which events an export holds."""

from dataclasses import dataclass

import numpy as np

from profboard.analysis.trace.outline import step_window
from profboard.analysis.trace.ranges import overlapping
from profboard.analysis.trace.window import check_window
from profboard.facts.scope import Scope
from profboard.model.arrays import Ints, sorted_unique
from profboard.model.events import Kind
from profboard.model.profile import Profile


@dataclass(frozen=True)
class Extent:
    """A half-open range of time, and the rows of each table. No event is cut."""

    start: int
    end: int
    host: Ints
    frames: Ints
    device: Ints
    marks: Ints
    memory: Ints

    @property
    def tables(self) -> tuple[Ints, ...]:
        """In the order of `Profile.tables`."""
        return self.host, self.frames, self.device, self.marks


def of_range(profile: Profile, start: int, end: int) -> Extent:
    check_window(start, end)
    host, frames, device, marks = (overlapping(table, start, end) for table in profile.tables)
    return Extent(start, end, host, frames, device, marks, _memory(profile, start, end))


def of_step(scope: Scope) -> Extent:
    """The step's host events, the work that they launch, and what else the devices do meanwhile."""
    profile, (start, end) = scope.profile, step_window(scope)
    host = np.flatnonzero(scope.host_events)
    host_end = int(profile.host.end[host].max(initial=start + 1))
    device = sorted_unique(np.flatnonzero(scope.device_events), overlapping(profile.device, start, end))
    marks = overlapping(profile.marks, start, end)
    on_device = np.isin(profile.marks.kind[marks], [Kind.ANNOTATION, Kind.SYNC])
    marks = marks[on_device | (profile.marks.start[marks] < host_end)]
    frames = overlapping(profile.frames, start, host_end)
    memory = _memory(profile, start, host_end)
    if scope.stage:
        # The steps of other stages lie in between.
        device = device[scope.device_events[device] | (scope.steps.of_device[device] < 0)]
        marks = marks[(scope.host_windows | scope.windows).locate(profile.marks.start[marks]) >= 0]
        frames = frames[
            scope.host_windows.overlap(profile.frames.start[frames], profile.frames.end[frames]) > 0
        ]
        memory = memory[scope.holds(profile.memory.time[memory])]
    return Extent(start, end, host, frames, device, marks, memory)


def _memory(profile: Profile, start: int, end: int) -> Ints:
    return np.arange(*np.searchsorted(profile.memory.time, [start, end]).tolist())
