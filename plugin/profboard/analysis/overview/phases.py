"""Host and device time by phase, in total and per step."""

import msgspec
import numpy as np

from profboard.analysis.activity import device_indexes, phase_intervals
from profboard.analysis.result import share, us
from profboard.analysis.steps import device_phases, find_steps
from profboard.model.arrays import Ints, Mask, sum_by
from profboard.model.events import Phase
from profboard.model.memo import memoized
from profboard.model.profile import Profile

PHASE_NAMES = [phase.name.lower() for phase in Phase]


class PhaseRow(msgspec.Struct):
    name: str
    calls: int
    host_us: float
    host_mean_us: float | None
    """With max and min, over the calls."""
    host_max_us: float | None
    host_min_us: float | None
    host_share: float | None
    device_us: float | None
    device_mean_us: float | None
    """With max and min, over the steps in which the phase has device work."""
    device_max_us: float | None
    device_min_us: float | None
    device_share: float | None
    start_ns: int | None
    """With `end_ns`, its longest call."""
    end_ns: int | None


@memoized
def host_phase_times(profile: Profile) -> Ints:
    """Nanoseconds, with a row per step and a column per phase. A row adds up to the step's host time."""
    steps = find_steps(profile)
    columns = [
        phase_intervals(profile, phase).overlap(steps.host_start, steps.host_end)
        for phase in Phase
        if phase != Phase.OTHER
    ]
    return np.column_stack([*columns, steps.host_end - steps.host_start - sum(columns)])


@memoized
def device_phase_times(profile: Profile) -> Ints:
    """As `host_phase_times`: how long each device ran work that the phase launched, summed over devices."""
    return busy_by_step_and_phase(profile, np.ones(len(profile.device), bool))


def busy_by_step_and_phase(profile: Profile, wanted: Mask) -> Ints:
    device, steps, indexes = profile.device, find_steps(profile), device_indexes(profile)
    times = np.zeros((len(steps), len(Phase)), np.int64)
    for index in np.unique(indexes).tolist():
        for phase in Phase:
            rows = np.flatnonzero(wanted & (indexes == index) & (device_phases(profile) == phase))
            rows = rows[steps.of_device[rows] >= 0]
            rows = rows[np.argsort(device.start[rows], kind="stable")]
            # Each event counts for what it adds to the union of those that started before it.
            reached = np.r_[0, np.maximum.accumulate(device.end[rows])][:-1]
            added = np.maximum(device.end[rows] - np.maximum(device.start[rows], reached), 0)
            times[:, phase] += sum_by(steps.of_device[rows], added, len(steps))
    return times


def phase_rows(profile: Profile, chosen: Ints) -> list[PhaseRow]:
    windows = find_steps(profile).host_windows(chosen)
    on_host, on_device = host_phase_times(profile)[chosen], device_phase_times(profile)[chosen]
    has_device = len(profile.device) > 0
    rows = []
    for phase in Phase:
        start_ns = end_ns = None
        if phase == Phase.OTHER:
            calls = on_host[:, phase]
        else:
            stretches = phase_intervals(profile, phase)
            inside = windows.overlap(stretches.start, stretches.end)
            calls = inside[inside > 0]
            if len(calls):
                start_ns, end_ns = int(stretches.start[inside.argmax()]), int(stretches.end[inside.argmax()])
        device = on_device[:, phase]
        rows.append(
            PhaseRow(
                PHASE_NAMES[phase],
                len(calls),
                us(on_host[:, phase].sum()),
                *_spread(calls),
                share(on_host[:, phase].sum(), on_host.sum()),
                us(device.sum()) if has_device else None,
                *_spread(device[device > 0]),
                share(device.sum(), on_device.sum()),
                start_ns,
                end_ns,
            )
        )
    return rows


def _spread(times: Ints) -> tuple[float | None, float | None, float | None]:
    return (us(times.mean()), us(times.max()), us(times.min())) if len(times) else (None, None, None)
