"""Each place's peak against what the device has, and the requests that the allocator could not meet."""

import msgspec
import numpy as np

from profboard.analysis.memory.holders import Grouping, Holder, holders
from profboard.analysis.result import share
from profboard.facts.memory import Window, find_window, ledger, place_names, time_of
from profboard.facts.memory_origins import operator_names, origins
from profboard.facts.phases import steps_and_phases
from profboard.facts.scope import Scope
from profboard.model.arrays import NONE, Ints
from profboard.model.events import MemoryKind, Phase
from profboard.model.profile import Profile
from profboard.model.snapshot import Snapshot
from profboard.model.units import format_bytes

# A search for the largest batch size fails again and again. The last failure is the one that ends a job.
_MOST_FAILURES = 1000
_FAILURES_WITH_HOLDERS = 5
_HOLDERS = 5
# The allocator may ask the driver for this much more than the request.
_SEGMENT_BYTES = 20 << 20
# A process that has a device to itself gets at least this share of it.
_OWN_SHARE = 0.8


class Peak(msgspec.Struct):
    name: str
    peak_allocated_bytes: int
    peak_reserved_bytes: int | None
    capacity_bytes: int | None
    capacity_share: float | None
    """Of the allocated peak."""
    peak_ns: int
    peak_step: str | None
    outside_steps: str | None
    """Where it lies, if that is in no complete step."""
    steps_peak_bytes: int | None
    """The peak of the complete steps, or of the named one."""
    peak_phase: str | None
    process_peak_bytes: int | None
    """The allocator's own peak, which counts from the start of the process, if the file has it."""
    process_peak_reserved_bytes: int | None
    """The same for reserved memory. Paddle's own summary gives these two."""
    before_bytes: int
    """Allocated when the recording began."""
    largest_bytes: int
    """The largest single allocation or release."""
    events: int


def peaks(scope: Scope) -> list[Peak]:
    """In the named step, else in the whole recording: a device runs out wherever the peak lies."""
    return [_peak(scope, place, find_window(scope)) for place in place_names(scope.profile).values()]


def _step_at(scope: Scope, time: int) -> tuple[str | None, str | None]:
    """The step's name and, unless it is a complete one, words for where the time lies."""
    steps, _ = steps_and_phases(scope.profile, scope.step_range)
    at = int(np.searchsorted(steps.host_start, time, "right")) - 1
    if not steps.recorded:
        return None, None
    if at < 0 or time >= steps.host_end[at]:
        return None, f"before step {steps.names[0]}" if at < 0 else f"after step {steps.names[at]}"
    return steps.names[at], f"in step {steps.names[at]}, which is incomplete" if steps.incomplete[
        at
    ] else None


def _peak(scope: Scope, place: int, window: Window) -> Peak:
    profile = scope.profile
    memory, of_place = profile.memory, ledger(profile, place)
    steps, phases = steps_and_phases(profile, scope.step_range)
    row, part = of_place.peak(window), window.of(of_place.rows)
    allocated, rows = int(of_place.allocated_at(np.array([row]))[0]), of_place.rows[part]
    reserved = of_place.reserved_at(row)
    if of_place.reserved is not None and len(rows):
        reserved = int(of_place.reserved[part].max())
    if reserved is not None and reserved < allocated:
        # Paddle repeats a cached total until it records a reservation, which it may never do on a CPU.
        reserved = None
    capacities = {device.id: device.memory_bytes for device in profile.environment.devices}
    device = profile.places[place].device
    capacity = None if device is None else capacities.get(device)
    time = np.array([max(time_of(profile, row), window.start_ns)])
    (step, outside), phase = _step_at(scope, int(time[0])), Phase(phases.at(time)[0])
    in_steps = allocated if step else None
    if outside and not scope.names_steps:
        complete = (
            steps.host_windows(np.flatnonzero(~steps.incomplete)).locate(memory.time[of_place.rows]) >= 0
        )
        in_steps = int(of_place.allocated[complete].max()) if complete.any() else None
    process_peak = int(memory.peak_allocated[rows].max(initial=NONE))
    process_reserved = int(memory.peak_reserved[rows].max(initial=NONE))
    return Peak(
        of_place.name,
        allocated,
        reserved,
        capacity,
        share(allocated, capacity or 0),
        int(time[0]),
        step,
        outside,
        in_steps,
        None if phase == Phase.OTHER else phase.name.lower(),
        None if process_peak < 0 else process_peak,
        None if process_reserved < 0 else process_reserved,
        of_place.before,
        int(np.abs(memory.bytes[rows]).max(initial=0)),
        len(rows),
    )


class OutOfMemory(msgspec.Struct):
    place: str
    time_ns: int
    step: str | None
    outside_steps: str | None
    """Where it lies, if that is in no complete step."""
    requested_bytes: int
    allocated_bytes: int | None
    reserved_bytes: int | None
    device_free_bytes: int | None
    """What the driver still had free. Only a snapshot has it."""
    operator: str | None
    source: str | None
    event_id: int | None
    holders: list[Holder]
    """The largest, by function where there are stacks. Only for the last few failures."""


def failure_count(scope: Scope) -> int:
    return int(np.count_nonzero(scope.profile.memory.kind == MemoryKind.OUT_OF_MEMORY))


def out_of_memory(scope: Scope, snapshot: Snapshot | None) -> list[OutOfMemory]:
    """In time order; of very many, the last. The snapshot may be the recording itself, or lie beside it."""
    profile = scope.profile
    memory = profile.memory
    rows = np.flatnonzero(memory.kind == MemoryKind.OUT_OF_MEMORY)[-_MOST_FAILURES:]
    if not len(rows):
        return []
    found = origins(profile)
    failures: list[OutOfMemory] = []
    by: Grouping = "function" if len(found.paths) else "operator"
    steps = [_step_at(scope, time) for time in memory.time[rows].tolist()]
    free = _device_free(profile, rows, snapshot) if snapshot else {}
    for row, (step, outside), operator, source in zip(
        rows.tolist(), steps, operator_names(profile, rows), found.source_names(rows), strict=True
    ):
        of_place, largest = ledger(profile, int(memory.place[row])), []
        if len(rows) - len(failures) <= _FAILURES_WITH_HOLDERS:
            largest = holders(scope, of_place, row, by).holders[:_HOLDERS]
        allocated, reserved, event = (
            int(each[row]) for each in (memory.allocated, memory.reserved, found.operator)
        )
        failures.append(
            OutOfMemory(
                of_place.name,
                int(memory.time[row]),
                step,
                outside,
                int(memory.bytes[row]),
                None if allocated < 0 else allocated,
                None if reserved <= 0 else reserved,
                free.get(row),
                operator,
                source,
                None if event < 0 else profile.first_id(profile.host) + event,
                largest,
            )
        )
    return failures


def _device_free(profile: Profile, rows: Ints, snapshot: Snapshot) -> dict[int, int]:
    """Each recording has its own clock, so failures are paired from the last, while their sizes agree."""
    history, found = snapshot.history, {}
    failed = np.flatnonzero(history.memory.kind == MemoryKind.OUT_OF_MEMORY)
    for name in place_names(profile).keys() & place_names(history).keys():
        own = rows[profile.memory.place[rows] == place_names(profile)[name]]
        sizes = history.memory.bytes[failed[history.memory.place[failed] == place_names(history)[name]]]
        for row, size, free in zip(
            own[::-1], sizes[::-1], snapshot.free_at_failures[name][::-1], strict=False
        ):
            if abs(profile.memory.bytes[row] - size) > _SEGMENT_BYTES:
                break
            if free >= 0:
                found[int(row)] = int(free)
    return found


def why_it_failed(failure: OutOfMemory, capacity: int | None) -> str | None:
    """A sentence, if the device was not simply full of this process's tensors."""
    free, reserved = failure.device_free_bytes, failure.reserved_bytes
    if reserved is None:
        return None
    if free is not None and free >= failure.requested_bytes + _SEGMENT_BYTES:
        return (
            f"The device still had {format_bytes(free)} free, so the process has a cap, "
            "as torch.cuda.set_per_process_memory_fraction sets one."
        )
    if not capacity or reserved + failure.requested_bytes > _OWN_SHARE * capacity:
        return None
    if free is None:
        return (
            f"The device has {format_bytes(capacity)}, so either the process has a cap "
            "or other processes hold the rest."
        )
    return (
        f"Other processes, or libraries that go around the allocator, hold "
        f"{format_bytes(capacity - reserved - free)} of the device's {format_bytes(capacity)}."
    )
