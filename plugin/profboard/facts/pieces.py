"""The time of each cause in pieces, with the event and the Python code that answer for each."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from profboard.facts.activity import device_indexes
from profboard.facts.attribution import BUSY, HOST, Cause, attribute
from profboard.facts.gaps import (
    BlockingCalls,
    blocking_calls,
    find_gaps,
)
from profboard.facts.scope import Scope
from profboard.facts.source import Credit, device_credit, host_credit
from profboard.facts.threads import thread_segments
from profboard.model.arrays import NONE, Ints, lookup
from profboard.model.events import Kind, Phase
from profboard.model.intervals import Intervals
from profboard.model.nesting import innermost
from profboard.model.profile import Profile
from profboard.model.roles import Role


@dataclass(frozen=True)
class Pieces:
    """Disjoint pieces of time of one cause."""

    cause: Cause
    time: Intervals
    event: Ints
    """The id of the device event, the loader, the blocking call, or else the innermost event or frame."""
    host: Ints
    """The row of the innermost host event, or of the one that launched the device event."""
    credit: Credit


def pieces(
    scope: Scope, causes: Iterable[Cause] = Cause, within: Intervals | None = None
) -> Iterator[Pieces]:
    """Batches that together are exactly the time of these causes, by default in the scope's steps."""
    profile, attribution = scope.profile, attribute(scope)
    for cause in causes:
        if not len(time := attribution.causes[cause] & (scope.windows if within is None else within)):
            continue
        if cause in BUSY:
            yield _of_work(profile, cause, *_running(scope, cause, time), by_launch=False)
        elif scope.device is not None and cause not in HOST:
            gaps = find_gaps(profile, scope.device)
            time, gap, _ = gaps.idle.cut(time)
            yield _of_work(profile, cause, time, gaps.work[gap], by_launch=True)
        elif scope.device is not None and cause == Cause.BLOCKING:
            # The call answers for this time, whatever the host does meanwhile.
            calls = blocking_calls(profile, scope.device, scope.main_thread)
            time, call = blamed_calls(calls, time)
            rows = calls.row[call]
            yield Pieces(cause, time, rows, rows, host_credit(profile).of(rows))
        else:
            threads = attribution.threads if cause in HOST else {}
            for thread, late in (threads or {scope.main_thread: time}).items():
                for batch in thread_segments(profile, thread, time & late):
                    event = batch.event_ids(profile)
                    if cause == Cause.LOADING:
                        loader = _loaders(scope, thread, batch.start)
                        event = np.where(loader >= 0, loader, event)
                    yield Pieces(
                        cause, Intervals(batch.start, batch.end), event, batch.host, batch.credit(profile)
                    )


def blamed_calls(calls: BlockingCalls, time: Intervals) -> tuple[Intervals, Ints]:
    """The time of the cause BLOCKING in pieces, each with the call before it.

    What precedes the first call follows an unrecorded one, for which the last of the recording stands in.
    """
    bounds = np.r_[0, calls.start, np.iinfo(np.int64).max]
    time, call, _ = Intervals(bounds[:-1], bounds[1:]).cut(time)
    return time, (call - 1) % max(len(calls.row), 1)


def _running(scope: Scope, cause: Cause, time: Intervals) -> tuple[Intervals, Ints]:
    """Of events that overlap, the one that began first has the time."""
    device = scope.profile.device
    is_kernel, communicates = device.of_kind(Kind.KERNEL), device.having(Role.COMMUNICATION)
    wanted = (is_kernel & ~communicates, communicates, ~is_kernel)[cause]
    rows = np.flatnonzero(wanted & (device_indexes(scope.profile) == scope.device))
    rows = rows[np.argsort(device.start[rows], kind="stable")]
    end = device.end[rows]
    start = np.maximum(device.start[rows], np.r_[0, np.maximum.accumulate(end)][:-1])
    time, event, _ = Intervals(start, end).where(end > start).cut(time)
    return time, rows[end > start][event]


def _of_work(profile: Profile, cause: Cause, time: Intervals, work: Ints, by_launch: bool) -> Pieces:
    operator, launch = lookup(profile.device.operator, work), lookup(profile.device.launch, work)
    host = np.where(lookup(profile.host.kind, operator, Kind.OTHER) == Kind.OPERATOR, operator, launch)
    event = host if by_launch else work + profile.first_id(profile.device)
    return Pieces(cause, time, event, host, device_credit(profile, work))


def _loaders(scope: Scope, thread: int, times: Ints) -> Ints:
    """The host range that marks the data loading at each time. NONE where a Python function does."""
    host, calls = scope.profile.host, scope.phases.of(Phase.DATALOADER)
    rows = innermost(host, np.full(len(calls), thread), calls.start, calls.end)
    return np.where(lookup(host.start, rows) == calls.start, rows, NONE)[calls.locate(times)]
