"""Calls in which the host waits for the device, and the time it then needs to get ahead again."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from profboard.analysis.activity import BLOCKING_CALL, device_activity
from profboard.analysis.idle.gaps import driving_threads, find_gaps
from profboard.model.arrays import Ints, Mask, group_rows, lookup, max_by, min_by
from profboard.model.events import Kind
from profboard.model.intervals import Intervals
from profboard.model.memo import memoized
from profboard.model.nesting import nearest, outermost
from profboard.model.profile import Profile

# A host that launches nothing for this long is doing other work, not catching up.
LONGEST_CATCH_UP_GAP_NS = 1_000_000
_SCALAR = r"^aten::(item|_local_scalar_dense|is_nonzero|equal|allclose)$"
_SHAPE = r"^aten::(nonzero|masked_select|index|index_put_?|where|_?unique\w*|repeat_interleave|bincount)$"
_TO_HOST, _TO_DEVICE, _PAGEABLE = r"DtoH|DeviceToHost", r"HtoD|HostToDevice", r"Pageable"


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


@memoized
def blocking_calls(profile: Profile, device: int) -> BlockingCalls:
    host, work = profile.host, profile.device
    copies = np.flatnonzero(work.of_kind(Kind.COPY) & (work.launch >= 0))
    waits = host.of_kind(Kind.RUNTIME) & profile.named(host, BLOCKING_CALL)
    waits[work.launch[copies[profile.names_matching(_PAGEABLE)[work.name[copies]]]]] = True
    # An old file's runtime calls have threads of their own.
    launching = np.unique(host.track[work.launch[work.launch >= 0]]).tolist() if profile.stacks else []
    calls = np.flatnonzero(waits)
    calls = calls[np.isin(host.track[calls], driving_threads(profile, device) + launching)]
    callers, copiers = np.split(_callers(profile, np.r_[calls, work.launch[copies]]), [len(calls)])
    call, firsts = group_rows(callers)
    rows, count = callers[firsts], len(firsts)

    def copied(pattern: str) -> Mask:
        return np.isin(rows, copiers[profile.names_matching(pattern)[work.name[copies]]])

    to_host, to_device = copied(_TO_HOST), copied(_TO_DEVICE)
    conditions = [
        profile.names_matching(_SCALAR)[host.name[rows]],
        profile.names_matching(_SHAPE)[host.name[rows]] & (to_host | ~to_device),
        to_host,
        copied(_PAGEABLE),
        to_device,
    ]
    kind = np.select(conditions, list(Blocker)[:-1], Blocker.SYNCHRONIZE)
    start, end = min_by(call, host.start[calls], count), max_by(call, host.end[calls], count)
    order = np.argsort(start, kind="stable")
    next_start = np.r_[start[order], profile.end_ns][1:]
    return BlockingCalls(rows[order], kind[order], start[order], end[order], next_start)


def _callers(profile: Profile, calls: Ints) -> Ints:
    """The outermost ATen operator around each call, which is what the user wrote; else the nearest."""
    host = profile.host
    if not len(calls):
        return calls
    written = np.flatnonzero(outermost(host, profile.named(host, "^aten::")))
    around = lookup(written, Intervals(written, host.after[written]).locate(calls))
    closest = nearest(host.parent, ~host.of_kind(Kind.RUNTIME, Kind.OPERATOR_PART))[calls]
    is_operator = lookup(host.kind, closest, Kind.OTHER) == Kind.OPERATOR
    return np.where(around >= 0, around, np.where(is_operator, closest, calls))


def aftermaths(profile: Profile, device: int) -> Intervals:
    """For each call, the time from its start until the device next begins work after a gap at its end."""
    calls, gaps = blocking_calls(profile, device), find_gaps(profile, device)
    resumed = np.maximum(calls.end, lookup(gaps.end, gaps.idle.locate(calls.end)))
    return Intervals(calls.start, np.minimum(resumed, calls.next_start))


def catching_up(profile: Profile, device: int) -> Intervals:
    """The calls, the gap after each, and further lateness up to the lead that the host lost by waiting."""
    calls, late = blocking_calls(profile, device), find_gaps(profile, device).late()
    if not len(late):
        return late
    lead = device_activity(profile)[device].busy.overlap(calls.start, calls.end)
    through = np.cumsum(late.end - late.start)
    spent = np.minimum(late.overlap(np.zeros_like(calls.end), calls.end) + lead, through[-1])
    at = np.searchsorted(through, spent)
    caught_up = np.maximum(late.end[at] - (through[at] - spent), aftermaths(profile, device).end)
    after = Intervals.union(calls.end, np.minimum(caught_up, calls.next_start))

    during = Intervals.union(calls.start, calls.end)
    outside = late - during
    is_short = outside.end - outside.start < LONGEST_CATCH_UP_GAP_NS
    return during | (after & Intervals(outside.start[is_short], outside.end[is_short]))
