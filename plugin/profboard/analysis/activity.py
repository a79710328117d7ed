"""When each device computes, communicates and copies, and what the host does meanwhile."""

from dataclasses import dataclass

import numpy as np

from profboard.analysis.kernel_names import kernel_classes
from profboard.model.arrays import NONE, Ints, Mask, lookup
from profboard.model.events import Events, Kind, Phase
from profboard.model.intervals import Intervals
from profboard.model.memo import memoized
from profboard.model.nesting import nearest, outermost
from profboard.model.profile import Profile

BLOCKING_CALL = r"(?i)synchronize|^(cuda|hip|cu)Memcpy(?!.*Async)"


@dataclass(frozen=True)
class DeviceActivity:
    """The sets may overlap. The exposed ones do not, and with idle time they make up any window."""

    compute: Intervals
    communication: Intervals
    exposed_communication: Intervals
    exposed_copies: Intervals
    busy: Intervals


def covered(events: Events, rows: Mask | Ints) -> Intervals:
    at = np.flatnonzero(rows) if rows.dtype == bool else rows
    return Intervals.union(events.start[at], events.end[at])


@memoized
def device_indexes(profile: Profile) -> Ints:
    """For each device event, the index of its device."""
    of_track = [NONE if track.device is None else track.device for track in profile.tracks]
    return np.array(of_track, np.int64)[profile.device.track]


@memoized
def is_communication(profile: Profile) -> Mask:
    """The kernels that carry a collective's arguments, have such a name, or a collective launched."""
    host, device, classes = profile.host, profile.device, kernel_classes(profile)
    found = (device.collective >= 0) | classes.of_family("communication")
    if (collectives := host.of_kind(Kind.COMMUNICATION) | (host.collective >= 0)).any():
        # A collective also launches ordinary kernels, to fill and to flatten its buffers.
        unnamed = classes.of_family("other") & classes.unknown_tensor_cores
        found |= unnamed & (lookup(nearest(host.parent, collectives), device.launch) >= 0)
    return found & device.of_kind(Kind.KERNEL)


@memoized
def device_activity(profile: Profile) -> dict[int, DeviceActivity]:
    """By device index, the busiest device first."""
    device, indexes, communicates = profile.device, device_indexes(profile), is_communication(profile)
    is_kernel = device.of_kind(Kind.KERNEL)
    found = {}
    for index in np.unique(indexes).tolist():
        here = indexes == index
        compute = covered(device, here & is_kernel & ~communicates)
        communication = covered(device, here & communicates)
        kernels, copies = compute | communication, covered(device, here & ~is_kernel)
        found[index] = DeviceActivity(
            compute, communication, communication - compute, copies - kernels, kernels | copies
        )
    return dict(sorted(found.items(), key=lambda item: -item[1].busy.length))


def phase_intervals(profile: Profile, phase: Phase) -> Intervals:
    """One interval per call of the phase."""
    chosen = profile.phases.phase == phase
    return Intervals(profile.phases.start[chosen], profile.phases.end[chosen])


@memoized
def host_activity(profile: Profile) -> dict[str, Intervals]:
    """Disjoint sets over all threads. An instant goes to the first of them that is active."""
    host = profile.host
    is_call = host.of_kind(Kind.RUNTIME)
    ranked = {
        "dataloader": phase_intervals(profile, Phase.DATALOADER),
        "blocked": covered(host, is_call & profile.named(host, BLOCKING_CALL)),
        "runtime": covered(host, is_call),
        "operators": covered(host, outermost(host, host.of_kind(Kind.OPERATOR))),
        "communication": covered(host, host.of_kind(Kind.COMMUNICATION)),
    }
    taken = Intervals.between(0, 0)
    for name, active in ranked.items():
        ranked[name], taken = active - taken, taken | active
    return ranked
