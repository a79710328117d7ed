"""One worker's recording of one span."""

from dataclasses import dataclass, field
from typing import SupportsInt, TypeVar

import numpy as np

from profboard.errors import NotFoundError
from profboard.model.arrays import Ints
from profboard.model.details import (
    Collective,
    Device,
    Environment,
    Formulas,
    GraphNode,
    Inputs,
    LaunchConfig,
    NameParts,
    Place,
    Track,
)
from profboard.model.diagnostics import Diagnostic, Problem
from profboard.model.events import (
    Counters,
    DeviceEvents,
    Events,
    HostEvents,
    Marks,
    MemoryEvents,
    Messages,
    Phases,
)
from profboard.model.records import Records

T = TypeVar("T")

_NO_PARTS = NameParts()


@dataclass(frozen=True, eq=False)
class Profile:
    host: HostEvents
    frames: Events
    """Python functions and modules."""
    device: DeviceEvents
    marks: Marks
    memory: MemoryEvents
    counters: Counters
    messages: Messages

    names: list[str]
    """Sorted, so that ids order as names do."""
    name_parts: dict[int, NameParts]
    """By name id. `parts_of` reads it."""
    tracks: list[Track]
    devices: dict[int, Device]
    """Those that have a stream, by their `id`."""
    inputs: list[Inputs]
    stacks: list[tuple[str, ...]]
    """Outermost frame first."""
    configs: list[LaunchConfig]
    collectives: list[Collective]
    nodes: list[GraphNode]
    formulas: Formulas
    places: list[Place]

    origin_ns: int
    """Time 0, in nanoseconds since the Unix epoch by the recording host's clock."""
    end_ns: int
    """The end of the last event."""
    environment: Environment
    records: Records
    diagnostics: tuple[Diagnostic, ...]
    extras: tuple[object, ...] = ()
    """What is not events, such as a memory snapshot. Files beside the trace add theirs."""

    flows: Ints = field(default_factory=lambda: np.zeros((0, 2), np.int64))
    """The file's own arrows, each as the ids of the events at its tail and its head."""
    stop_ns: int | None = None
    """When the recorder stopped, if a range that was open then lasts much longer."""
    wrappers_in_stacks: tuple[str, ...] = ()
    """The frames in the host events' own stacks that would have `Role.HANDS_ON` in `frames`."""
    marked_phases: Phases | None = None
    """Where the framework marks its phases. Otherwise they are derived."""

    @property
    def warnings(self) -> list[str]:
        return [each.text for each in self.diagnostics]

    def has_problem(self, *problems: Problem) -> bool:
        return any(each.problem in problems for each in self.diagnostics)

    @property
    def tables(self) -> tuple[Events, ...]:
        """The tables whose rows have event ids, in the order of the ids."""
        return (self.host, self.frames, self.device, self.marks)

    def first_id(self, table: Events) -> int:
        """An event's id, as used in links, is its row plus this."""
        position = next(index for index, other in enumerate(self.tables) if other is table)
        return sum(len(earlier) for earlier in self.tables[:position])

    def event(self, event_id: int) -> tuple[Events, int]:
        row = event_id
        for table in self.tables:
            if 0 <= row < len(table):
                return table, row
            row -= len(table)
        raise NotFoundError(f"There is no event {event_id} in this profile.")

    @property
    def event_count(self) -> int:
        """Of the four tables, so without memory events and counters."""
        return sum(map(len, self.tables))

    def parts_of(self, name: SupportsInt) -> NameParts:
        return self.name_parts.get(int(name)) or _NO_PARTS

    def extra(self, kind: type[T]) -> T | None:
        return next((extra for extra in self.extras if isinstance(extra, kind)), None)
