"""Each place's peak, against what the device has."""

import msgspec
import numpy as np

from profboard.analysis.memory.ledger import Window, find_window, ledger, place_names, time_of
from profboard.analysis.memory.origins import origins
from profboard.analysis.result import share
from profboard.analysis.steps import phase_at
from profboard.model.arrays import NONE
from profboard.model.events import Phase
from profboard.model.profile import Profile


class Peak(msgspec.Struct):
    name: str
    peak_allocated_bytes: int
    peak_reserved_bytes: int | None
    capacity_bytes: int | None
    capacity_share: float | None
    """Of the allocated peak."""
    peak_ns: int
    peak_step: str | None
    peak_phase: str | None
    process_peak_bytes: int | None
    """The allocator's own peak, which counts from the start of the process, if the file has it."""
    before_bytes: int
    """Allocated when the recording began."""
    largest_bytes: int
    """The largest single allocation or release."""
    events: int


def peaks(profile: Profile, step: str | None = None) -> list[Peak]:
    places = place_names(profile).values()
    return [_peak(profile, place, find_window(profile, step)) for place in places]


def _peak(profile: Profile, place: int, window: Window) -> Peak:
    memory, of_place, steps = profile.memory, ledger(profile, place), origins(profile).steps
    moment, part = of_place.peak(window), window.of(of_place.rows)
    allocated, rows = int(of_place.allocated_at(np.array([moment]))[0]), of_place.rows[part]
    reserved = of_place.reserved_at(moment)
    if of_place.reserved is not None and len(rows):
        reserved = int(of_place.reserved[part].max())
    capacities = {device.id: device.memory_bytes for device in profile.environment.devices}
    device = profile.places[place].device
    capacity = None if device is None else capacities.get(device)
    time = np.array([max(time_of(profile, moment), window.start_ns)])
    step = int(steps.at(time)[0]) if steps.recorded else NONE
    phase = Phase(phase_at(profile, time)[0])
    process_peak = int(memory.peak_allocated[rows].max(initial=NONE))
    return Peak(
        of_place.name,
        allocated,
        reserved,
        capacity,
        share(allocated, capacity or 0),
        int(time[0]),
        None if step < 0 else steps.names[step],
        None if phase == Phase.OTHER else phase.name.lower(),
        None if process_peak < 0 else process_peak,
        of_place.before,
        int(np.abs(memory.bytes[rows]).max(initial=0)),
        len(rows),
    )
