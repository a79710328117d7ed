"""What keeps the host from feeding the device: blocking calls, launches, and pauses between operators."""

import msgspec
import numpy as np

from profboard.analysis.result import share, us
from profboard.facts.activity import device_indexes
from profboard.facts.attribution import Cause, attribute, idle_time
from profboard.facts.gaps import Blocker, blocking_calls, find_gaps
from profboard.facts.pieces import blamed_calls
from profboard.facts.scope import Scope
from profboard.facts.source import call_paths, host_credit
from profboard.facts.threads import thread_segments
from profboard.model.arrays import NONE, Ints, count_by, group_rows, largest_by, lookup, sum_by
from profboard.model.events import Kind, Phase
from profboard.model.intervals import NEVER, Intervals
from profboard.model.nesting import outermost
from profboard.model.profile import Profile

SHORTEST_PAUSE_NS = 1_000_000


class BlockingRow(msgspec.Struct):
    name: str
    kind: str
    """scalar, shape, copy_to_host, pageable_copy, copy_to_device or synchronize."""
    source: str | None
    calls: int
    blocked_us: float
    idle_after_us: float
    """From each call's start until the device works again, whatever the cause."""
    idle_us: float
    """Its part of the cause `blocking`."""
    idle_per_step_us: float | None
    event_id: int
    """The call with the most idle time after it."""


def blocking_rows(scope: Scope, device: int) -> list[BlockingRow]:
    """By name, kind and source, for the calls that touch the steps. The most costly first."""
    profile, windows = scope.profile, scope.windows
    calls, paths = blocking_calls(profile, device, scope.main_thread), call_paths(profile)
    following = until_resumed(scope, device)
    after = (idle_time(scope) & windows).overlap(following.start, following.end)
    time, call = blamed_calls(calls, attribute(scope).causes[Cause.BLOCKING] & windows)
    caused = sum_by(call, time.lengths, len(calls.row))
    blocked, starts_inside = windows.overlap(calls.start, calls.end), windows.locate(calls.start) >= 0
    at = np.flatnonzero(starts_inside | (blocked + after + caused > 0))
    rows, kind = calls.row[at], calls.kind[at]
    name, path = profile.host.name[rows], host_credit(profile).path[rows]
    groups, firsts = group_rows(name, kind, paths.functions(path))
    count, worst = count_by(groups, len(firsts)), largest_by(groups, after[at], len(firsts))
    sums = [sum_by(groups, values[at], len(firsts)) for values in (blocked, after, caused)]
    found = [
        BlockingRow(
            profile.names[name[call]],
            Blocker(kind[call]).name.lower(),
            paths.source_name(path[call]),
            int(count[group]),
            us(sums[0][group]),
            us(sums[1][group]),
            us(sums[2][group]),
            scope.per_step(us(sums[2][group])),
            int(rows[call]),
        )
        for group, call in enumerate(worst.tolist())
    ]
    return sorted(found, key=lambda row: (-row.idle_us, -row.idle_after_us, -row.blocked_us))


def until_resumed(scope: Scope, device: int) -> Intervals:
    """For each call, the time from its start until the device next begins work after a gap at its end."""
    calls, gaps = blocking_calls(scope.profile, device, scope.main_thread), find_gaps(scope.profile, device)
    resumed = np.maximum(calls.end, lookup(gaps.end, gaps.idle.locate(calls.end)))
    return Intervals(calls.start, np.minimum(resumed, calls.next_start))


class LaunchRow(msgspec.Struct):
    name: str
    """Of the kernel."""
    calls: int
    mean_us: float
    mean_launch_us: float
    """A launch of several kernels, as of a graph, is shared among them by their durations."""
    mean_delay_us: float
    short: int
    """Calls that are shorter than their launch."""
    event_id: int
    """The call with the longest delay."""


class Launches(msgspec.Struct):
    """Of the kernels whose launch was recorded."""

    launches: int
    kernels: int
    launch_us: float
    median_launch_us: float
    median_kernel_us: float
    median_delay_us: float
    """From the end of the launch to the start of the kernel."""
    longest_delay_us: float
    median_latency_us: float | None
    """The delay of those kernels that found their stream empty."""
    short_kernels: int
    short_share: float | None


def launch_statistics(scope: Scope) -> tuple[Launches | None, list[LaunchRow]]:
    """The rows with the most short kernels come first."""
    profile, host, work = scope.profile, scope.profile.host, scope.profile.device
    wanted = (device_indexes(profile) == scope.device) & work.of_kind(Kind.KERNEL) & (work.launch >= 0)
    rows = np.flatnonzero(wanted & scope.device_events)
    if not len(rows):
        return None, []
    duration, launched = work.end[rows] - work.start[rows], host.end[work.launch[rows]]
    delay = np.maximum(work.start[rows] - launched, 0)
    launch, firsts = group_rows(work.launch[rows])
    launch_time = launched[firsts] - host.start[work.launch[rows[firsts]]]
    launched_work = sum_by(launch, duration, len(firsts))
    is_short = (launched_work < launch_time)[launch]
    found_empty = _stream_free_at(profile, rows) <= launched
    summary = Launches(
        len(firsts),
        len(rows),
        us(launch_time.sum()),
        us(np.median(launch_time)),
        us(np.median(duration)),
        us(np.median(delay)),
        us(delay.max()),
        us(np.median(delay[found_empty])) if found_empty.any() else None,
        int(is_short.sum()),
        share(is_short.sum(), len(rows)),
    )

    weight = np.maximum(duration, 1)
    cost = launch_time[launch] * (weight / sum_by(launch, weight, len(firsts))[launch])
    groups, named = group_rows(work.name[rows])
    calls, short = count_by(groups, len(named)), sum_by(groups, is_short, len(named))
    means = [np.bincount(groups, values) / calls / 1000 for values in (duration, cost, delay)]
    slowest, order = rows[largest_by(groups, delay, len(named))], np.lexsort([-calls, -short])
    names = [profile.names[name] for name in work.name[slowest[order]].tolist()]
    columns = (column[order].tolist() for column in (calls, *means, short, slowest + profile.first_id(work)))
    return summary, list(map(LaunchRow, names, *columns))


def _stream_free_at(profile: Profile, rows: Ints) -> Ints:
    """The end of the work before each of these on its stream."""
    work = profile.device
    return np.where((rows > 0) & (work.track[rows - 1] == work.track[rows]), work.end[rows - 1], NONE)


class PythonPause(msgspec.Struct):
    """The pauses that one function has the largest part of."""

    source: str | None
    count: int
    total_us: float
    idle_us: float | None
    start_ns: int
    """With `end_ns`, the longest of them."""
    end_ns: int


def python_pauses(scope: Scope, shortest_ns: int = SHORTEST_PAUSE_NS) -> Intervals:
    """When the main thread runs no operator, and waits neither for data nor for another thread."""
    host, thread = scope.profile.host, scope.main_thread
    if not host.of_kind(Kind.OPERATOR).any():
        return NEVER
    is_work = host.of_kind(Kind.OPERATOR, Kind.RUNTIME, Kind.COMMUNICATION)
    working = host.covered(
        outermost(host, is_work) & ((host.track == thread) | (host.kind == Kind.COMMUNICATION))
    )
    recorded = scope.windows & Intervals.between(int(host.start.min()), int(host.end.max()))
    quiet = recorded - working - scope.phases.of(Phase.DATALOADER)
    # In a backward pass it waits for another thread's operators.
    quiet -= scope.phases.of(Phase.BACKWARD) & host.covered(outermost(host, is_work))
    return quiet.where(quiet.lengths >= shortest_ns)


def pause_rows(scope: Scope) -> list[PythonPause]:
    """Data loading is left out. Works without a device too. The longest total first."""
    profile, long, thread = scope.profile, python_pauses(scope), scope.main_thread
    if not len(long):
        return []

    path, duration = _main_paths(profile, thread, long), long.end - long.start
    groups, firsts = group_rows(call_paths(profile).functions(path))
    count, total = count_by(groups, len(firsts)), sum_by(groups, duration, len(firsts))
    idle = None
    if scope.device is not None:
        idle = sum_by(groups, idle_time(scope).overlap(long.start, long.end), len(firsts))
    found = [
        PythonPause(
            call_paths(profile).source_name(path[longest]),
            int(count[group]),
            us(total[group]),
            None if idle is None else us(idle[group]),
            int(long.start[longest]),
            int(long.end[longest]),
        )
        for group, longest in enumerate(largest_by(groups, duration, len(firsts)).tolist())
    ]
    return sorted(found, key=lambda row: -row.total_us)


def _main_paths(profile: Profile, thread: int, pauses: Intervals) -> Ints:
    """For each pause, a path of the function that has the most time in it."""
    of_frame = call_paths(profile).of_frame
    batches = [
        (pauses.locate(batch.start), lookup(of_frame, batch.frame), batch.end - batch.start)
        for batch in thread_segments(profile, thread, pauses)
    ]
    pause, path, time = map(np.concatenate, zip(*batches, strict=True))
    groups, firsts = group_rows(pause, call_paths(profile).functions(path))
    found: Ints = path[firsts[largest_by(pause[firsts], sum_by(groups, time, len(firsts)), len(pauses))]]
    return found
