"""The gaps between a device's work, and how much of each the host is to blame for."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from profboard.analysis.activity import device_activity, device_indexes
from profboard.analysis.source.credit import main_thread
from profboard.errors import NotFoundError
from profboard.model.arrays import NONE, Ints, count_by, lookup
from profboard.model.events import Kind
from profboard.model.intervals import Intervals
from profboard.model.memo import memoized
from profboard.model.profile import Profile

LONGEST_LATENCY_NS = 30_000
_KERNEL_LAUNCH = r"Launch(Cooperative)?Kernel|GraphLaunch"


class Cause(IntEnum):
    # The host was late. An instant goes to the first of these that applies.
    LOADING = 0
    COMPILING = 1
    ALLOCATING = 2
    BLOCKING = 3
    COMMUNICATING = 4
    DISPATCHING = 5
    PYTHON = 6
    UNRECORDED = 7
    # The work had been launched.
    LATENCY = 8
    DEPENDENCY = 9
    UNKNOWN = 10

    @property
    def key(self) -> str:
        return self.name.lower()

    @property
    def group(self) -> str:
        return "host" if self < Cause.LATENCY else self.key


@dataclass(frozen=True)
class Gaps:
    """All the time of a profile in which one device has no work, in order."""

    start: Ints
    launched: Ints
    """Until then the host is late."""
    end: Ints
    rest: Ints
    """The cause of the time from `launched` on."""
    work: Ints
    """The device event that ends the gap; NONE for the last."""
    thread: Ints
    """The thread that the device waits for."""

    @property
    def idle(self) -> Intervals:
        return Intervals(self.start, self.end)

    def late(self, thread: int | None = None) -> Intervals:
        rows = self.launched > self.start
        if thread is not None:
            rows &= self.thread == thread
        return Intervals(self.start[rows], self.launched[rows])


def choose_device(profile: Profile, device: int | None = None) -> int | None:
    """By default the busiest, as in the Overview. None without device work."""
    devices = list(device_activity(profile))
    if device is None:
        return devices[0] if devices else None
    if device not in devices:
        have = ", ".join(map(str, sorted(devices))) or "none"
        raise NotFoundError(f"Device {device} has no work in this profile. Devices with work: {have}.")
    return device


@memoized
def find_gaps(profile: Profile, device: int) -> Gaps:
    events, busy = profile.device, device_activity(profile)[device].busy
    idle = Intervals.between(0, profile.end_ns) - busy
    rows = np.flatnonzero((device_indexes(profile) == device) & (events.end > events.start))
    launch_end = lookup(profile.host.end, events.launch[rows])
    order = np.lexsort([launch_end, events.start[rows]])
    following = np.append(order, NONE)[np.searchsorted(events.start[rows][order], idle.end)]
    work = lookup(rows, following)
    launch = lookup(events.launch, work)

    launched = np.clip(lookup(launch_end, following), idle.start, idle.end)
    rest = np.where(idle.end - launched < LONGEST_LATENCY_NS, Cause.LATENCY, Cause.DEPENDENCY)
    rest[launch < 0] = Cause.UNKNOWN
    thread = np.where(work >= 0, _launching_threads(profile, work), main_thread(profile))
    if len(work) and work[-1] < 0 and len(profile.host):
        launched[-1] = np.clip(_first_lost_launch(profile), idle.start[-1], idle.end[-1])
    return Gaps(idle.start, launched, idle.end, rest.astype(np.uint8), work, thread)


@memoized
def driving_threads(profile: Profile, device: int) -> list[int]:
    """The threads that launch the device's work, the one that launches most first, and the main thread."""
    rows = np.flatnonzero(device_indexes(profile) == device)
    launches = count_by(_launching_threads(profile, rows), len(profile.tracks))
    threads = np.argsort(-launches, kind="stable")[: np.count_nonzero(launches)].tolist()
    return [thread for thread in dict.fromkeys([*threads, main_thread(profile)]) if thread >= 0]


def _launching_threads(profile: Profile, work: Ints) -> Ints:
    """Old files number a thread otherwise in its runtime calls than in its operators."""
    operator, launch = lookup(profile.device.operator, work), lookup(profile.device.launch, work)
    return lookup(profile.host.track, np.where(operator >= 0, operator, launch))


def _first_lost_launch(profile: Profile) -> int:
    """The recorder drops work that ends after it has stopped. The host was not late for that."""
    host, launch = profile.host, profile.device.launch
    calls = host.of_kind(Kind.RUNTIME) & profile.named(host, _KERNEL_LAUNCH)
    last_kept = lookup(host.start, launch).max(initial=NONE)
    return int(host.end[calls & (host.start > last_kept)].min(initial=profile.end_ns))
