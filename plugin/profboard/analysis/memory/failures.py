"""Requests that the allocator could not meet."""

import msgspec
import numpy as np

from profboard.analysis.memory.holders import Grouping, Holder, holders
from profboard.analysis.memory.ledger import ledger
from profboard.analysis.memory.origins import operator_names, origins
from profboard.model.arrays import NONE
from profboard.model.events import MemoryKind
from profboard.model.profile import Profile

# A search for the largest batch size fails again and again. The last failure is the one that ends a job.
_MOST_FAILURES = 1000
_FAILURES_WITH_HOLDERS = 5
_HOLDERS = 5


class OutOfMemory(msgspec.Struct):
    place: str
    time_ns: int
    step: str | None
    requested_bytes: int
    allocated_bytes: int | None
    reserved_bytes: int | None
    operator: str | None
    source: str | None
    event_id: int | None
    holders: list[Holder]
    """The largest, by function where there are stacks. Only for the last few failures."""


def failure_count(profile: Profile) -> int:
    return int(np.count_nonzero(profile.memory.kind == MemoryKind.OUT_OF_MEMORY))


def out_of_memory(profile: Profile) -> list[OutOfMemory]:
    """In time order; of very many, the last."""
    memory = profile.memory
    rows = np.flatnonzero(memory.kind == MemoryKind.OUT_OF_MEMORY)[-_MOST_FAILURES:]
    if not len(rows):
        return []
    found = origins(profile)
    failures: list[OutOfMemory] = []
    by: Grouping = "function" if len(found.paths) else "operator"
    steps = found.steps.at(memory.time[rows]).tolist() if found.steps.recorded else [NONE] * len(rows)
    for row, step, operator, source in zip(
        rows.tolist(), steps, operator_names(profile, rows), found.source_names(rows), strict=True
    ):
        of_place, largest = ledger(profile, int(memory.place[row])), []
        if len(rows) - len(failures) <= _FAILURES_WITH_HOLDERS:
            largest = holders(profile, of_place, row, by).holders[:_HOLDERS]
        allocated, reserved, event = (
            int(each[row]) for each in (memory.allocated, memory.reserved, found.operator)
        )
        failures.append(
            OutOfMemory(
                of_place.name,
                int(memory.time[row]),
                None if step < 0 else found.steps.names[step],
                int(memory.bytes[row]),
                None if allocated < 0 else allocated,
                None if reserved <= 0 else reserved,
                operator,
                source,
                None if event < 0 else profile.first_id(profile.host) + event,
                largest,
            )
        )
    return failures
