"""The rows of each table, with the facts that its columns show. Each is worked out when it is first read."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from profboard.facts.activity import device_activity
from profboard.facts.collectives import find_collectives
from profboard.facts.kernels import operator_rows
from profboard.facts.memory import find_window, ledger, place_names
from profboard.facts.memory_origins import origins, recording_of
from profboard.facts.scope import Scope
from profboard.facts.source import call_paths, device_credit, host_credit, nested_frames
from profboard.model.arrays import NONE, Ints, Mask, lookup, sorted_unique
from profboard.model.events import Events, Kind, MemoryKind
from profboard.model.nesting import enclosing, innermost
from profboard.sql.columns import Values, texts

Scalar = TypeVar("Scalar", bound=np.generic)

_MOST_SLICES = 100_000
_KIND_NAMES = [kind.name.lower() for kind in Kind]


def microseconds(nanoseconds: Ints) -> NDArray[np.float64]:
    converted = nanoseconds / 1000
    if nanoseconds.min(initial=0) < 0:
        converted[nanoseconds < 0] = np.nan
    return converted


class Rows(ABC):
    """`index` holds their positions in the profile's own table. Times are nanoseconds."""

    def __init__(self, scope: Scope, worker: str) -> None:
        self.scope, self.profile, self.worker = scope, scope.profile, worker
        self.rank = scope.profile.environment.rank

    @property
    @abstractmethod
    def index(self) -> Ints: ...

    @abstractmethod
    def id(self) -> Ints: ...

    @abstractmethod
    def start(self) -> Ints: ...

    @abstractmethod
    def duration(self) -> Ints: ...

    def duration_us(self) -> NDArray[np.float64]:
        return microseconds(self.duration())

    def __len__(self) -> int:
        return len(self.index)

    def of(self, column: NDArray[Scalar]) -> NDArray[Scalar]:
        return column.take(self.index)

    @cached_property
    def all_steps(self) -> Scope:
        """Events keep their steps where the whole recording is chosen."""
        return self.scope.all_steps

    def step(self) -> Ints:
        """A position in `all_steps`."""
        return self.all_steps.steps.at(self.start())


class StepRows(Rows):
    @cached_property
    def index(self) -> Ints:
        if not self.all_steps.has_steps:
            return np.zeros(0, np.int64)
        return self.scope.chosen if self.scope.has_steps else self.all_steps.listed

    def id(self) -> Ints:
        return self.of(self.all_steps.steps.event_id)

    def start(self) -> Ints:
        return self.of(self.all_steps.steps.start)

    def duration(self) -> Ints:
        if self.scope.loss.step_time:
            return np.full(len(self), NONE)
        return self.of(self.all_steps.steps.end) - self.start()

    def step(self) -> Ints:
        return self.index


class EventRows(Rows):
    @abstractmethod
    def name(self) -> Values: ...

    @abstractmethod
    def kind(self) -> Values: ...

    @abstractmethod
    def operator(self) -> Ints:
        """A row of `Profile.host`."""

    @abstractmethod
    def path(self) -> Ints:
        """The call path that it counts for."""

    def phase(self) -> Ints:
        return self.scope.phases.at(self.start())

    def operator_around(self, host_rows: Ints) -> Ints:
        host = self.profile.host
        return enclosing(host, host_rows, host.of_kind(Kind.OPERATOR))


class TimelineRows(EventRows):
    """Of one of the profile's tables of events."""

    @property
    @abstractmethod
    def events(self) -> Events: ...

    @property
    def ends(self) -> Ints:
        return self.events.end

    @cached_property
    def runs(self) -> Ints:
        """The first row and the end of each run of rows that begin in the chosen steps."""
        events, windows = self.events, self.scope.host_windows
        if not self.scope.has_steps or not len(events):
            return np.array([[0, len(events)]])
        edges = np.searchsorted(events.track, np.arange(events.track[-1] + 2, dtype=events.track.dtype))
        bounds = np.column_stack([windows.start, windows.end])
        runs = np.concatenate(
            [
                first + events.start[first:end].searchsorted(bounds)
                for first, end in pairwise(sorted_unique(edges))
            ]
        )
        # Steps that follow each other make one run.
        bounds = runs[runs[:, 0] < runs[:, 1]].ravel()
        joins = np.flatnonzero(bounds[1:] == bounds[:-1])
        return np.delete(bounds, np.r_[joins, joins + 1]).reshape(-1, 2)

    @cached_property
    def index(self) -> Ints:
        lengths = np.diff(self.runs).ravel()
        index: Ints = np.arange(len(self)) + np.repeat(self.runs[:, 1] - np.cumsum(lengths), lengths)
        return index

    def __len__(self) -> int:
        return int(np.diff(self.runs).sum())

    def of(self, column: NDArray[Scalar]) -> NDArray[Scalar]:
        """Slices are far quicker than an index."""
        if not 0 < len(self.runs) <= _MOST_SLICES:
            return super().of(column)
        parts = [column[first:end] for first, end in self.runs.tolist()]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def id(self) -> Ints:
        return self.index + self.profile.first_id(self.events)

    def parent_id(self) -> Ints:
        parent = self.of(self.events.parent)
        return np.where(parent >= 0, parent + self.profile.first_id(self.events), NONE)

    def name(self) -> Values:
        return texts(self.of(self.events.name), self.profile.names)

    def kind(self) -> Values:
        return texts(self.of(self.events.kind), _KIND_NAMES)

    def start(self) -> Ints:
        return self.of(self.events.start)

    def duration(self) -> Ints:
        return self.of(self.ends) - self.start()

    def duration_us(self) -> NDArray[np.float64]:
        """Nearly every query reads it, and temporary columns would take most of the time."""
        if len(self.runs) > _MOST_SLICES:
            return super().duration_us()
        start, end, converted, at = self.events.start, self.ends, np.empty(len(self)), 0
        for first, after in self.runs.tolist():
            np.subtract(end[first:after], start[first:after], out=converted[at : at + after - first])
            at += after - first
        converted /= 1000
        return converted


class HostRows(TimelineRows):
    @property
    def events(self) -> Events:
        return self.profile.host

    def operator(self) -> Ints:
        return self.operator_around(self.index)

    def path(self) -> Ints:
        return self.of(host_credit(self.profile).path)


class DeviceRows(TimelineRows):
    @property
    def events(self) -> Events:
        return self.profile.device

    @cached_property
    def runs(self) -> Ints:
        """Of the rows that the chosen steps launched."""
        return np.flatnonzero(np.diff(self.scope.device_events, prepend=False, append=False)).reshape(-1, 2)

    def step(self) -> Ints:
        return self.of(self.all_steps.steps.of_device)

    def phase(self) -> Ints:
        return self.of(self.scope.device_phases)

    def operator(self) -> Ints:
        return operator_rows(self.profile, self.index)

    def path(self) -> Ints:
        return device_credit(self.profile, self.index).path


class FrameRows(TimelineRows):
    @property
    def events(self) -> Events:
        return self.profile.frames

    def parent_id(self) -> Ints:
        parent = self.of(nested_frames(self.profile).parent)
        return np.where(parent >= 0, parent + self.profile.first_id(self.events), NONE)

    @property
    def ends(self) -> Ints:
        return nested_frames(self.profile).end

    def operator(self) -> Ints:
        start = self.start()
        around = innermost(self.profile.host, self.of(self.events.track), start, start + self.duration())
        return self.operator_around(around)

    def path(self) -> Ints:
        return self.of(call_paths(self.profile).of_frame)


class CollectiveRows(EventRows):
    """A collective is a host range, or the kernels of one call, for which the first stands."""

    def __init__(self, scope: Scope, worker: str) -> None:
        activities = device_activity(scope.profile)
        communicating = next((at for at, each in activities.items() if len(each.communication)), None)
        super().__init__(replace(scope, device_id=communicating), worker)
        self.calls, self.signatures = find_collectives(self.scope)
        self._device_row = np.maximum(self.id() - self.profile.first_id(self.profile.device), NONE)
        self._host_row = np.where(self._device_row < 0, self.id(), NONE)

    @cached_property
    def index(self) -> Ints:
        return np.flatnonzero(self.scope.includes(self.calls.step))

    def id(self) -> Ints:
        return self.of(self.calls.event_id)

    def name(self) -> Values:
        return texts(self._either(self.profile.host.name, self.profile.device.name), self.profile.names)

    def kind(self) -> Values:
        return texts(self.of(self.calls.signature), [each.kind for each in self.signatures])

    def start(self) -> Ints:
        return self.of(self.calls.start)

    def duration(self) -> Ints:
        return self.of(self.calls.end) - self.start()

    def step(self) -> Ints:
        return self._on_device_else(lookup(self.all_steps.steps.of_device, self._device_row), super().step())

    def phase(self) -> Ints:
        return self._on_device_else(lookup(self.scope.device_phases, self._device_row, 0), super().phase())

    def operator(self) -> Ints:
        on_device = operator_rows(self.profile, self._device_row)
        return self._on_device_else(on_device, self.operator_around(self._host_row))

    def path(self) -> Ints:
        on_host = host_credit(self.profile).of(self._host_row).path
        return self._on_device_else(device_credit(self.profile, self._device_row).path, on_host)

    def _either(self, of_host: Ints, of_device: Ints) -> Ints:
        return self._on_device_else(lookup(of_device, self._device_row), lookup(of_host, self._host_row))

    def _on_device_else(self, on_device: Ints, on_host: Ints) -> Ints:
        return np.where(self._device_row >= 0, on_device, on_host)


class AllocationRows(EventRows):
    """Tensors' memory that is live at some time in Memory's window, on all places, in time order.

    Memory from before the recording is known by the event that names or frees it.
    """

    def __init__(self, scope: Scope, worker: str) -> None:
        super().__init__(recording_of(scope), worker)
        self.rank, self._is_in_trace = scope.profile.environment.rank, self.profile is scope.profile
        self.memory, self.window = self.profile.memory, find_window(self.scope)
        self.ledgers = {place: ledger(self.profile, place) for place in place_names(self.profile).values()}

    @cached_property
    def _until(self) -> Ints:
        """For each memory event, the row that ends what it stands for, or NONE if it stands for nothing."""
        until = np.full(len(self.memory), NONE)
        for each in self.ledgers.values():
            until[each.allocations], until[each.lone_frees] = each.until, each.lone_frees
        return until

    @cached_property
    def _made(self) -> Ints:
        is_made = (self.memory.kind == MemoryKind.ALLOCATED) & (self.memory.bytes > 0)
        return np.where(is_made, np.arange(len(self.memory)), NONE)

    @cached_property
    def index(self) -> Ints:
        return np.flatnonzero((self._until >= self.window.first) & (self._made < self.window.after))

    def id(self) -> Ints:
        # A snapshot beside the trace has events of its own, which are not on the timeline.
        return self.operator() if self._is_in_trace else np.full(len(self), NONE)

    def name(self) -> Values:
        owner = lookup(self.memory.owner, self.of(self._made))
        return texts(lookup(self.profile.host.name, owner), self.profile.names)

    def kind(self) -> Values:
        return texts((self.of(self._made) >= 0).view(np.int8), ["earlier", "allocated"])

    def start(self) -> Ints:
        return lookup(self.memory.time, self.of(self._made))

    def end(self) -> Ints:
        until = np.where(self.of(self._until) < len(self.memory), self.of(self._until), NONE)
        return lookup(self.memory.time, np.where(lookup(self.memory.bytes, until, 0) < 0, until, NONE))

    def duration(self) -> Ints:
        start, end = self.start(), self.end()
        return np.where((start >= 0) & (end >= 0), end - start, NONE)

    def phase(self) -> Ints:
        return np.where(self.start() >= 0, super().phase().astype(np.int8), NONE)

    def operator(self) -> Ints:
        return lookup(origins(self.profile).operator, self.of(self._made))

    def path(self) -> Ints:
        return lookup(origins(self.profile).path, np.where(self.of(self.memory.bytes) > 0, self.index, NONE))

    def totals(self, reserved: bool) -> Ints:
        totals = np.full(len(self.memory), NONE)
        for each in self.ledgers.values():
            if (known := each.reserved if reserved else each.allocated) is not None:
                totals[each.rows] = known
        return self.of(totals)

    def at_peak(self) -> Mask:
        peaks = np.full(len(self.profile.places), NONE)
        for place, each in self.ledgers.items():
            peaks[place] = each.peak(self.window)
        peak = peaks[self.of(self.memory.place)]
        is_live: Mask = (self.of(self._made) <= peak) & (self.of(self._until) > peak)
        return is_live
