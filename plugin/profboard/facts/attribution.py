"""Each instant of a profile with its one cause.

Every view that splits a step groups this attribution, so the same cause has the same time in all of them.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

import numpy as np

from profboard.facts.activity import device_activity
from profboard.facts.coverage import find_coverage, unrecorded_work
from profboard.facts.gaps import (
    blocking_calls,
    driving_threads,
    find_gaps,
    launching_threads,
    pacing_threads,
)
from profboard.facts.scope import Scope
from profboard.facts.source import nested_frames
from profboard.model.arrays import Ints, Mask, count_by, lookup, min_by
from profboard.model.background import begin
from profboard.model.derived import derived
from profboard.model.events import Events, Kind, Phase
from profboard.model.intervals import NEVER, Intervals
from profboard.model.nesting import outermost
from profboard.model.profile import Profile
from profboard.model.roles import Role

LONGEST_LATENCY_NS = 30_000
STALL_NS = 5_000_000
"""A device that gets no work for this long waits for something else than launches."""

# A launch takes about 5 µs.
_LEAST_LOADING_NS = 1_000_000
_LEAST_STARTING_NS = 50_000_000
_WORK = (Kind.OPERATOR, Kind.OPERATOR_PART, Kind.COMMUNICATION, Kind.RUNTIME)


class Cause(IntEnum):
    """Within each group, an instant goes to the first that applies."""

    # The device works.
    COMPUTE = 0
    COMMUNICATION = 1
    COPY = 2
    # The host is late or, without a device, sets the pace.
    LOADING = 3
    CAPTURING = 4
    COMPILING = 5
    CODE_LOADING = 6
    ALLOCATING = 7
    BLOCKING = 8
    COMMUNICATING = 9
    DISPATCHING = 10
    PYTHON = 11
    UNRECORDED = 12
    # The next work had been launched.
    LATENCY = 13
    DEPENDENCY = 14
    UNKNOWN = 15
    # Work was launched that the recording lacks, so the device may or may not be idle.
    LOST = 16

    @property
    def key(self) -> str:
        return self.name.lower()

    @property
    def group(self) -> str:
        return "device" if self in BUSY else "host" if self in HOST else self.key


BUSY = tuple(Cause)[: Cause.LOADING]
HOST = tuple(Cause)[Cause.LOADING : Cause.LATENCY]
IDLE = tuple(Cause)[Cause.LOADING : Cause.LOST]


@dataclass(frozen=True)
class Attribution:
    """Of the whole recording, for one device."""

    causes: dict[Cause, Intervals]
    """Disjoint, and together all the time."""
    late: Intervals
    """The host's causes together."""
    threads: dict[int, Intervals]
    """`late`, by the thread that holds things up."""

    def time(self, causes: Iterable[Cause]) -> Intervals:
        parts = [self.causes[cause] for cause in causes]
        return Intervals.union(
            np.concatenate([p.start for p in parts]), np.concatenate([p.end for p in parts])
        )

    def split(self, windows: Intervals) -> Ints:
        """Nanoseconds, with a row for each window and a column for each cause."""
        return np.column_stack([self.causes[cause].overlap(windows.start, windows.end) for cause in Cause])


def attribute(scope: Scope) -> Attribution:
    return _attribute(Scope(scope.profile, None, scope.step_range, scope.device))


@derived
def _busy_causes(profile: Profile, device: int) -> dict[Cause, Intervals]:
    activity = device_activity(profile)[device]
    return {
        Cause.COMPUTE: activity.compute,
        Cause.COMMUNICATION: activity.communication - activity.compute,
        Cause.COPY: activity.busy - activity.compute - activity.communication,
        Cause.LOST: unrecorded_work(profile, Intervals.between(0, profile.end_ns) - activity.busy),
    }


@derived
def _attribute(scope: Scope) -> Attribution:
    profile, device = scope.profile, scope.device
    causes, late = dict.fromkeys(Cause, NEVER), Intervals.between(0, profile.end_ns)
    if device is not None:
        causes |= _busy_causes(profile, device)
        gaps, lost = find_gaps(profile, device), causes[Cause.LOST]
        queued, has_launch = Intervals(gaps.launched, gaps.end), lookup(profile.device.launch, gaps.work) >= 0
        # Work that an operator hands to a queue of the framework's may be long on its way.
        launcher = lookup(profile.host.kind, lookup(profile.device.launch, gaps.work), Kind.RUNTIME)
        is_short = (queued.lengths < LONGEST_LATENCY_NS) | (launcher != Kind.RUNTIME)
        rest = {
            Cause.LATENCY: has_launch & is_short,
            Cause.DEPENDENCY: has_launch & ~is_short,
            Cause.UNKNOWN: ~has_launch,
        }
        causes |= {cause: queued.where(rows & (queued.lengths > 0)) - lost for cause, rows in rest.items()}
        late = Intervals(gaps.start, gaps.launched) - lost
    else:
        causes[Cause.LOST] = unrecorded_work(profile, late)
        late -= causes[Cause.LOST]

    left = late
    late_threads = begin(profile.event_count, lambda: _late_threads(scope, late, late & loading_time(scope)))
    for cause, time in _known_activities(scope, late).items():
        causes[cause], left = left & time, left - time
    threads = late_threads()
    for thread, time in threads.items():
        causes[Cause.DISPATCHING] |= time & left & _in_operators(profile, thread)
    is_operator = profile.host.of_kind(Kind.OPERATOR) & ~profile.host.having(Role.REPLAYED)
    has_operators = is_operator.any() or len(profile.frames) > 0
    causes[Cause.PYTHON if has_operators else Cause.UNRECORDED] = left - causes[Cause.DISPATCHING]
    return Attribution(causes, late, threads)


def device_split(scope: Scope, device: int, windows: Intervals) -> Ints:
    """Nanoseconds, with a row for each window and columns for each BUSY cause, for IDLE and for LOST."""
    busy = _busy_causes(scope.profile, device)
    columns = [busy[cause].overlap(windows.start, windows.end) for cause in (*BUSY, Cause.LOST)]
    return np.column_stack([*columns[:-1], windows.lengths - sum(columns), columns[-1]])


def idle_time(scope: Scope) -> Intervals:
    """When the device is known to have no work."""
    if scope.device is None:
        return NEVER
    return find_gaps(scope.profile, scope.device).idle - attribute(scope).causes[Cause.LOST]


def host_time(scope: Scope, role: Role) -> Intervals:
    """When a host event or a frame with such a role is open on a thread that drives the device."""
    profile, found = scope.profile, NEVER
    for table in (profile.host, profile.frames):
        if table.has_any(role):
            rows = np.flatnonzero(table.having(role))
            found |= table.covered(
                rows[np.isin(table.track[rows], driving_threads(profile, scope.device, scope.main_thread))]
            )
    return found


def loading_time(scope: Scope) -> Intervals:
    """The phase, but for the time in which a loader waits for the device or for other workers."""
    return scope.phases.of(Phase.DATALOADER) - host_time(scope, Role.BLOCKING | Role.HOST_COLLECTIVE)


@derived
def host_activity(scope: Scope) -> dict[str, Intervals]:
    """What the host does, whether or not the device waits. An instant goes to the first that applies."""
    host, taken = scope.profile.host, NEVER
    sets_pace = np.isin(host.track, pacing_threads(scope.profile, None, scope.main_thread))
    ranked = {
        "dataloader": loading_time(scope),
        "communication": _exposed_host_collectives(scope),
        "blocked": host.covered(host.having(Role.BLOCKING) & sets_pace),
        "runtime": host.covered(host.of_kind(Kind.RUNTIME) & sets_pace),
        "operators": host.covered(_outermost_work(scope.profile, (Kind.OPERATOR, Kind.RUNTIME))),
    }
    for name, active in ranked.items():
        ranked[name], taken = active - taken, taken | active
    return ranked


def _known_activities(scope: Scope, late: Intervals) -> dict[Cause, Intervals]:
    profile = scope.profile
    return {
        Cause.LOADING: loading_time(scope),
        Cause.CAPTURING: find_coverage(profile).capturing | host_time(scope, Role.GRAPH_BUILD),
        Cause.COMPILING: host_time(scope, Role.COMPILING) | profile.marks.covered(Role.COMPILING),
        Cause.CODE_LOADING: host_time(scope, Role.CODE_LOADING)
        | profile.marks.covered(Role.CODE_LOADING)
        | profile.host.covered(np.r_[slow_first_launches(profile), _starting_calls(scope)]),
        Cause.ALLOCATING: host_time(scope, Role.ALLOCATION),
        Cause.BLOCKING: NEVER if scope.device is None else _catching_up(scope, scope.device, late),
        Cause.COMMUNICATING: _exposed_host_collectives(scope),
    }


def _starting_calls(scope: Scope) -> Ints:
    """Runtime calls that take very long and have no other reason to: they start the driver or a library."""
    host = scope.profile.host
    rows = np.flatnonzero(host.of_kind(Kind.RUNTIME) & (host.duration >= _LEAST_STARTING_NS))
    explained = Role.BLOCKING | Role.LAUNCH | Role.GRAPH_LAUNCH | Role.ALLOCATION
    rows = rows[~host.having(explained, rows) & (host.after[rows] == rows + 1)]
    threads = pacing_threads(scope.profile, scope.device, scope.main_thread)
    found: Ints = rows[np.isin(host.track[rows], threads)]
    return found


@derived
def slow_first_launches(profile: Profile) -> Ints:
    """The launches in which the driver loads a kernel's code, as it does when that is first needed.

    A launch is also slow when the queue is full, but then the device is busy.
    """
    host, device = profile.host, profile.device
    rows = np.flatnonzero(host.having(Role.LAUNCH, device.launch))
    launch, name = device.launch[rows], device.name[rows]
    start, end = host.start[launch], host.end[launch]
    slow = np.flatnonzero(end - start >= _LEAST_LOADING_NS)
    if not len(slow):
        return slow
    busy = device.covered(np.ones(len(device), bool)).overlap(start[slow], end[slow])
    slow = slow[end[slow] - start[slow] - busy >= _LEAST_LOADING_NS]
    count = len(profile.names)
    is_only = count_by(name[slow], count)[name[slow]] == 1
    found: Ints = launch[slow[is_only & (start[slow] == min_by(name, start, count)[name[slow]])]]
    return found


def _catching_up(scope: Scope, device: int, late: Intervals) -> Intervals:
    """The blocking calls, and the lateness that the lead which the host lost in them would have hidden.

    A stall uses that lead up too, but has a cause of its own.
    """
    profile, steps = scope.profile, scope.steps
    calls = blocking_calls(profile, device, scope.main_thread)
    if not len(late) or not len(calls.row):
        return NEVER
    during = Intervals.union(calls.start, calls.end)
    outside = late - during
    end = np.minimum(calls.end, calls.next_start)
    waited = device_activity(profile)[device].busy.overlap(calls.start, end)
    following = outside.overlap(end, calls.next_start)
    balance = np.cumsum(waited - following)
    start, until = end, calls.next_start
    lead = balance - np.minimum(np.minimum.accumulate(np.r_[0, balance[:-1]]), 0) + following
    step = steps.at(calls.start)
    if steps.recorded and np.isin(scope.chosen, step).all():
        # The step before the recording blocked as well, and left as much lead unused as the first one does.
        last = np.flatnonzero(step == scope.chosen[0])[-1]
        spare = lead[last] - outside.overlap(end[[last]], steps.end[scope.chosen[:1]])[0]
        start, until, lead = (
            np.r_[steps.start[0], start],
            np.r_[calls.start[0], until],
            np.r_[max(spare, 0), lead],
        )
    if not len(outside):
        return during
    through = np.cumsum(outside.lengths)
    spent = np.minimum(outside.overlap(np.zeros_like(start), start) + lead, through[-1])
    at = np.searchsorted(through, spent)
    hidden = Intervals.union(start, np.minimum(outside.end[at] - (through[at] - spent), until))
    stalls = host_time(scope, Role.SLEEP) | stopped_time(profile) | outside.where(outside.lengths >= STALL_NS)
    return during | (hidden - stalls - _exposed_host_collectives(scope))


def stopped_time(profile: Profile) -> Intervals:
    """Garbage collection stops every thread."""
    return profile.host.covered(Role.GARBAGE_COLLECTION) | profile.frames.covered(Role.GARBAGE_COLLECTION)


@derived
def _exposed_host_collectives(scope: Scope) -> Intervals:
    """They run on any thread, and cost time while no operator runs beside them."""
    profile, host = scope.profile, scope.profile.host
    rows = np.flatnonzero(host.having(Role.HOST_COLLECTIVE))
    exposed, awaiting = host.covered(rows), awaiting_collectives(host) if len(rows) else NEVER
    for thread in driving_threads(profile, scope.device, scope.main_thread) if len(rows) else ():
        exposed -= _at_work(profile, thread) - host.covered(rows[host.track[rows] == thread]) - awaiting
    return exposed


def awaiting_collectives(host: Events, among: Mask | bool = True) -> Intervals:
    """The operators that call or await one, and what follows in the operator around, until its next."""
    rows = np.flatnonzero(host.having(Role.JOINS_COLLECTIVE) & among)
    parent, following = host.parent[rows], host.after[rows]
    has_sibling = following < lookup(host.after, parent)
    until = np.where(has_sibling, host.start.take(following, mode="clip"), lookup(host.end, parent))
    return Intervals.union(host.start[rows], np.maximum(until, host.end[rows]))


@derived
def _outermost_work(profile: Profile, kinds: tuple[Kind, ...]) -> Ints:
    return np.flatnonzero(outermost(profile.host, profile.host.of_kind(*kinds))).astype(np.int32)


def _at_work(
    profile: Profile, thread: int, kinds: tuple[Kind, ...] = (Kind.OPERATOR, Kind.RUNTIME)
) -> Intervals:
    rows, own = _outermost_work(profile, kinds), profile.host.rows_of(thread)
    return profile.host.covered(rows[slice(*np.searchsorted(rows, [own.start, own.stop]))])


def _in_operators(profile: Profile, thread: int) -> Intervals:
    """Without the Python code that an operator calls, but with the operators which that calls in turn."""
    host, frames = profile.host, profile.frames
    found = level = _at_work(profile, thread, _WORK)
    while len(level) and len(called := _starting_inside(frames, thread, level, "right")):
        python = nested_frames(profile).covered(called) & level
        rows = _starting_inside(host, thread, python, "left")
        level = host.covered(rows[np.isin(host.kind[rows], _WORK)]) & python
        found = (found - python) | level
    return found


def _starting_inside(events: Events, thread: int, time: Intervals, side: Literal["left", "right"]) -> Ints:
    rows = events.rows_of(thread)
    first, last = (
        np.searchsorted(events.start[rows], time.start, side),
        np.searchsorted(events.start[rows], time.end),
    )
    counts = np.maximum(last - first, 0)
    found: Ints = np.arange(counts.sum()) + np.repeat(rows.start + first - np.cumsum(counts) + counts, counts)
    return found


def _late_threads(scope: Scope, late: Intervals, loading: Intervals) -> dict[int, Intervals]:
    """That is the thread that launches next, unless another runs an operator while it does not, as in a
    backward pass, or it has nothing open at all.
    """
    profile, main = scope.profile, scope.main_thread
    threads = driving_threads(profile, scope.device, main)
    if len(threads) <= 1:
        return dict.fromkeys(threads, late)
    next_up = dict.fromkeys(threads, NEVER)
    if scope.device is not None:
        gaps = find_gaps(profile, scope.device)
        launcher = launching_threads(profile, gaps.work)
        next_up = {thread: gaps.idle.where(launcher == thread) for thread in threads}
    at_work = {thread: _at_work(profile, thread) for thread in threads}
    claims = [(thread, next_up[thread] & at_work[thread]) for thread in threads] + list(at_work.items())
    claims += [
        (thread, next_up[thread] & _open_time(profile, thread)) for thread in threads if thread != main
    ]
    taken, left = dict.fromkeys(threads, NEVER), late - loading
    for thread, time in claims:
        taken[thread], left = taken[thread] | (left & time), left - time
    taken[main] |= left | loading
    return taken


def _open_time(profile: Profile, thread: int) -> Intervals:
    def roots(events: Events) -> Intervals:
        rows = events.rows_of(thread)
        return events.covered(rows.start + np.flatnonzero(events.parent[rows] < 0))

    return roots(profile.host) | roots(nested_frames(profile))
