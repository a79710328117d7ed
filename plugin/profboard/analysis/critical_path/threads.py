"""The moments at which a host thread resumes after waiting for the device or for another thread."""

from dataclasses import dataclass

import numpy as np

from profboard.analysis.activity import BLOCKING_CALL, covered
from profboard.analysis.critical_path.streams import awaited_work, last_ended, streams
from profboard.model.arrays import NONE, Ints, lookup
from profboard.model.events import Kind, Phase
from profboard.model.intervals import Intervals
from profboard.model.memo import memoized
from profboard.model.nesting import outermost
from profboard.model.profile import Profile

# A thread that resumes this soon after another one's collective has ended was waiting for it.
_WAKING_NS = 2_000_000


@dataclass(frozen=True)
class Waits:
    """Of one thread, by the time at which each is over."""

    over: list[int]
    work: list[int]
    """The device event that it waited for, or NONE."""
    thread: list[int]
    """Otherwise, the thread that it waited for."""


@memoized
def find_waits(profile: Profile, main: int) -> dict[int, Waits]:
    calls, work = _device_waits(profile)
    waiting, over, thread = _thread_waits(profile, main)
    track = np.r_[profile.host.track[calls], waiting]
    over = np.r_[profile.device.end[work], over]
    work, thread = np.r_[work, np.full(len(thread), NONE)], np.r_[np.full(len(calls), NONE), thread]
    found = {}
    for each in np.unique(track).tolist():
        rows = np.flatnonzero(track == each)
        rows = rows[np.argsort(over[rows], kind="stable")]
        found[each] = Waits(over[rows].tolist(), work[rows].tolist(), thread[rows].tolist())
    return found


def _device_waits(profile: Profile) -> tuple[Ints, Ints]:
    """The calls that were still waiting when the work that they wait for ended, and that work."""
    host, device, marks = profile.host, profile.device, profile.marks
    calls = np.flatnonzero(host.of_kind(Kind.RUNTIME) & profile.named(host, BLOCKING_CALL))
    work = last_ended(profile, host.end[calls]).astype(np.int64)

    syncs = np.flatnonzero(marks.of_kind(Kind.SYNC) & np.isin(marks.launch, calls))
    at = np.searchsorted(calls, marks.launch[syncs])
    on_event = marks.awaited[syncs] >= 0
    work[at[on_event]] = awaited_work(profile, syncs[on_event])
    on_stream = profile.names_matching("^Stream Sync")[marks.name[syncs]]
    for track in np.unique(marks.track[syncs[on_stream]]).tolist():
        here = at[on_stream & (marks.track[syncs] == track)]
        work[here] = streams(profile).last_before(track, host.start[calls[here]])

    # A copy from or to pageable memory holds its own call up, though that is named as asynchronous.
    copies = np.flatnonzero(device.of_kind(Kind.COPY) & profile.named(device, "Pageable"))
    copies = copies[device.launch[copies] >= 0]
    calls, work = np.r_[calls, device.launch[copies]], np.r_[work, copies]
    ended = lookup(device.end, work)
    waited = (ended > host.start[calls]) & (ended <= host.end[calls]) & (lookup(device.start, work) < ended)
    return calls[waited], work[waited]


def _thread_waits(profile: Profile, main: int) -> tuple[Ints, Ints, Ints]:
    """For each wait: the thread that waits, when it is over, and the thread that it waits for.

    No record tells of these. The main thread hands a backward pass to the thread that runs it and waits
    for its end, and it waits for a collective that ends on another thread just before it goes on.
    """
    host, phases = profile.host, profile.phases
    is_work = outermost(host, host.of_kind(Kind.OPERATOR, Kind.RUNTIME, Kind.COMMUNICATION))
    own = covered(host, is_work & (host.track == main))
    rows = np.flatnonzero(is_work & (host.track != main) & ~host.of_kind(Kind.RUNTIME))
    rows = rows[np.argsort(host.end[rows], kind="stable")]
    is_backward = phases.phase == Phase.BACKWARD
    in_backward = Intervals(phases.start[is_backward], phases.end[is_backward]).locate(host.start[rows]) >= 0
    is_collective = host.kind[rows] == Kind.COMMUNICATION
    next_own = np.searchsorted(own.start, host.end[rows])
    wakes = lookup(np.r_[own.start, profile.end_ns], next_own) - host.end[rows] <= _WAKING_NS
    awaited = np.where(is_collective, wakes, in_backward) & (own.locate(host.end[rows] - 1) < 0)
    rows, next_own = rows[awaited], next_own[awaited]

    # Of all that ends in one pause of the main thread, the last is what it waited for.
    is_last = np.r_[next_own[1:] != next_own[:-1], True][: len(rows)]
    last, paused = rows[is_last], lookup(own.end, next_own[is_last] - 1, 0)
    handed = np.maximum(paused, np.where(host.kind[last] == Kind.COMMUNICATION, host.start[last], 0))
    lasts = handed < host.end[last]
    last, handed = last[lasts], handed[lasts]
    mains = np.full(len(last), main)
    return np.r_[mains, host.track[last]], np.r_[host.end[last], handed], np.r_[host.track[last], mains]
