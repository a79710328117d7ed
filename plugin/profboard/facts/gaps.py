"""The gaps between a device's work, and the blocking calls with which the host brings some of them about."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from profboard.facts.activity import device_activity, device_indexes
from profboard.model.arrays import (
    NONE,
    Ints,
    Mask,
    count_by,
    group_rows,
    lookup,
    max_by,
    min_by,
    sorted_unique,
)
from profboard.model.derived import derived
from profboard.model.events import Kind
from profboard.model.intervals import Intervals
from profboard.model.nesting import nearest, outermost
from profboard.model.profile import Profile
from profboard.model.roles import Role


@dataclass(frozen=True)
class Gaps:
    """All the time of a profile in which one device has no work, in order."""

    start: Ints
    launched: Ints
    """Until then the host is late."""
    end: Ints
    work: Ints
    """The device event that ends the gap; NONE for the last."""

    @property
    def idle(self) -> Intervals:
        return Intervals(self.start, self.end)


class Blocker(IntEnum):
    """Why a call waits. It is the first of these that applies."""

    SCALAR = 0
    """A value is read, as by `.item()`."""
    SHAPE = 1
    """The result's shape depends on the data, as for `nonzero`."""
    COPY_TO_HOST = 2
    PAGEABLE_COPY = 3
    COPY_TO_DEVICE = 4
    SYNCHRONIZE = 5


@dataclass(frozen=True)
class BlockingCalls:
    """In time order. The copy and the synchronisation of one operator are one call."""

    row: Ints
    """The operator in `Profile.host`; the runtime call, if there is none."""
    kind: Ints
    start: Ints
    end: Ints
    next_start: Ints
    """Of the following call, to which later idle time belongs."""


@derived
def find_gaps(profile: Profile, device: int) -> Gaps:
    events = profile.device
    idle = Intervals.between(0, profile.end_ns) - device_activity(profile)[device].busy
    rows = np.flatnonzero((device_indexes(profile) == device) & (events.end > events.start))
    launch_end = lookup(profile.host.end, events.launch[rows])
    order = np.lexsort([launch_end, events.start[rows]])
    following = np.append(order, NONE)[np.searchsorted(events.start[rows][order], idle.end)]
    launched = np.clip(lookup(launch_end, following), idle.start, idle.end)
    if len(idle) and following[-1] < 0 and len(profile.host):
        launched[-1] = idle.end[-1]
    return Gaps(idle.start, launched, idle.end, lookup(rows, following))


def launching_threads(profile: Profile, work: Ints) -> Ints:
    """Old files number a thread otherwise in its runtime calls than in its operators."""
    operator, launch = lookup(profile.device.operator, work), lookup(profile.device.launch, work)
    return lookup(profile.host.track, np.where(operator >= 0, operator, launch))


@derived
def driving_threads(profile: Profile, device: int | None, main: int) -> list[int]:
    """The threads that launch the device's work, the one that launches most first, and the main thread.

    Without a device, the main thread and then the others that run operators.
    """
    host = profile.host
    if device is None:
        threads = [main, *np.flatnonzero(np.bincount(host.track[host.of_kind(Kind.OPERATOR)])).tolist()]
    else:
        rows = np.flatnonzero(device_indexes(profile) == device)
        launches = count_by(launching_threads(profile, rows), len(profile.tracks))
        threads = [*np.argsort(-launches, kind="stable")[: np.count_nonzero(launches)].tolist(), main]
    return [thread for thread in dict.fromkeys(threads) if thread >= 0]


@derived
def pacing_threads(profile: Profile, device: int | None, main: int) -> list[int]:
    """The main thread and those that launch kernels, on this device or any.

    Others only copy, poll or wait for results, and the device does not depend on how long they block.
    """
    host, work = profile.host, profile.device
    wanted = work.of_kind(Kind.KERNEL) & (work.launch >= 0)
    if not wanted.any():
        return list(sorted_unique(host.track[host.of_kind(Kind.RUNTIME)]).tolist())
    rows = np.flatnonzero(wanted if device is None else wanted & (device_indexes(profile) == device))
    threads = np.r_[launching_threads(profile, rows), host.track[work.launch[rows]]]
    return sorted({main, *np.flatnonzero(count_by(threads, len(profile.tracks))).tolist()})


@derived
def blocking_calls(profile: Profile, device: int, main: int) -> BlockingCalls:
    host, work = profile.host, profile.device
    copies = np.flatnonzero(work.of_kind(Kind.COPY) & (work.launch >= 0))
    calls = np.flatnonzero(host.having(Role.BLOCKING))
    calls = calls[np.isin(host.track[calls], pacing_threads(profile, device, main))]
    callers, copiers = np.split(_callers(profile, np.r_[calls, work.launch[copies]]), [len(calls)])
    call, firsts = group_rows(callers)
    rows, count = callers[firsts], len(firsts)

    def copied(role: Role) -> Mask:
        return np.isin(rows, copiers[work.having(role, copies)])

    to_host, to_device = copied(Role.TO_HOST), copied(Role.TO_DEVICE)
    conditions = [
        host.having(Role.READS_SCALAR, rows),
        host.having(Role.DATA_DEPENDENT_SHAPE, rows) & (to_host | ~to_device),
        to_host,
        copied(Role.PAGEABLE),
        to_device,
    ]
    kind = np.select(conditions, list(Blocker)[:-1], Blocker.SYNCHRONIZE)
    start, end = min_by(call, host.start[calls], count), max_by(call, host.end[calls], count)
    order = np.argsort(start, kind="stable")
    next_start = np.r_[start[order], profile.end_ns][1:]
    return BlockingCalls(rows[order], kind[order], start[order], end[order], next_start)


def _callers(profile: Profile, calls: Ints) -> Ints:
    """The outermost tensor operator around each call, which is what the user wrote; else the nearest."""
    host = profile.host
    if not len(calls):
        return calls
    written = np.flatnonzero(outermost(host, host.having(Role.TENSOR_OPERATOR)))
    around = lookup(written, Intervals(written, host.after[written]).locate(calls))
    closest = nearest(host.parent, ~host.of_kind(Kind.RUNTIME, Kind.OPERATOR_PART))[calls]
    is_operator = lookup(host.kind, closest, Kind.OTHER) == Kind.OPERATOR
    return np.where(around >= 0, around, np.where(is_operator, closest, calls))
