"""Figures for each host event and Python frame, the ranking of those worth optimising, and the queue."""

from typing import Literal

import msgspec
import numpy as np

from profboard.analysis.result import Result, us
from profboard.analysis.shared.search import Search
from profboard.facts.activity import depths_at, queue_depths
from profboard.facts.attribution import idle_time
from profboard.facts.gaps import driving_threads
from profboard.facts.scope import Scope
from profboard.facts.source import call_paths, host_credit, nested_frames
from profboard.facts.threads import event_names, host_threads, thread_segments
from profboard.model.arrays import Floats, Ints, lookup, max_by, smallest, sorted_unique
from profboard.model.derived import derived
from profboard.model.events import Kind
from profboard.model.intervals import Intervals
from profboard.model.profile import Profile

LEAST_PEAK = 4
SELF_TIME_WEIGHT = 0.6
_BATCH = 1 << 20

EventKey = Literal["start_ns", "duration_us", "self_us", "queue_depth", "idle_us", "idle_share"]


class HostEvent(msgspec.Struct):
    name: str
    source: str | None
    start_ns: int
    duration_us: float
    self_us: float
    """Without the events and frames inside it."""
    queue_depth: int
    idle_us: float
    """The idle time that it overlaps."""
    idle_share: float
    """Of its duration."""
    event_id: int
    score: float | None = None


class HostEvents(Result):
    total: int
    events: list[HostEvent]


class QueueSlice(msgspec.Struct):
    start_ns: int
    end_ns: int
    least: int
    most: int
    idle_share: float


class Queue(Result):
    slices: list[QueueSlice]


@derived
def self_times(profile: Profile) -> Ints:
    """By event id, for host events and frames."""
    times = np.zeros(len(profile.host) + len(profile.frames) + 1, np.int64)
    for thread in host_threads(profile):
        for batch in thread_segments(profile, thread, Intervals.between(0, profile.end_ns)):
            np.add.at(times, batch.event_ids(profile), batch.end - batch.start)
    return times[:-1]


def _drains(profile: Profile, device: int) -> Intervals:
    """From the last time that the queue reaches its peak, if that is high enough, until it is empty."""
    time, depth = queue_depths(profile)[device]
    empty = np.flatnonzero(depth == 0)
    run = np.cumsum(depth == 0) - (depth == 0)
    peak = max_by(run, depth, len(empty))
    peaks = np.flatnonzero(depth == peak[run])
    last_peak, high = max_by(run[peaks], peaks, len(empty)), peak >= LEAST_PEAK
    return Intervals(time[last_peak[high]], time[empty[high]])


def worth_optimising(scope: Scope, device: int, top: int) -> list[HostEvent]:
    profile = scope.profile
    draining, threads = (
        _drains(profile, device) & scope.windows,
        driving_threads(profile, device, scope.main_thread),
    )
    if not len(draining):
        return []
    ids = _overlapping(profile, draining, threads)
    if not len(ids):
        return []
    shares = _figures(scope, device, ids, "idle_share")
    scores = _z_scores(shares) + SELF_TIME_WEIGHT * _z_scores(self_times(profile)[ids])
    best = smallest(-scores, top)
    rows = _rows(scope, device, ids[best])
    for row, score in zip(rows, scores[best].tolist(), strict=True):
        row.score = score
    return rows


def host_events(
    scope: Scope,
    sort: EventKey,
    descending: bool,
    search: str,
    page: slice,
) -> HostEvents:
    """Of all threads."""
    profile, device = scope.profile, scope.device
    if device is None:
        return HostEvents(0, [])
    ids = _overlapping(profile, scope.windows, host_threads(profile))
    if words := Search(search):
        paths = call_paths(profile)
        path = np.r_[host_credit(profile).path, paths.of_frame][ids]
        in_source = words.bits(paths.names)[lookup(paths.source, path)]
        ids = ids[words.is_complete(words.bits(profile.names)[event_names(profile, ids)] | in_source)]
    values = _figures(scope, device, ids, sort)
    order = smallest(-values if descending else values, page.stop)[page]
    return HostEvents(len(ids), _rows(scope, device, ids[order]))


def _idle(scope: Scope) -> Intervals:
    return idle_time(scope) & scope.windows


def _overlapping(profile: Profile, time: Intervals, threads: list[int]) -> Ints:
    """The ids, rising. Steps are left out: they hold everything."""
    found = [np.zeros(0, np.int32)]
    next_start = np.r_[time.start, np.iinfo(np.int64).max]
    for table, first_id in ((profile.host, 0), (nested_frames(profile), len(profile.host))):
        for thread in sorted(threads):
            rows = table.rows_of(thread)
            overlaps = next_start[np.searchsorted(time.end, table.start[rows], "right")] < table.end[rows]
            at = np.flatnonzero(overlaps & (table.kind[rows] != Kind.STEP))
            found.append((at + rows.start + first_id).astype(np.int32))
    return np.concatenate(found)


def _bounds(profile: Profile, ids: Ints) -> tuple[Ints, Ints]:
    host, frames, on_host = profile.host, nested_frames(profile), ids < len(profile.host)
    host_rows, frame_rows = ids[on_host], ids[~on_host] - len(host)
    start, end = np.empty((2, len(ids)), np.int64)
    start[on_host], start[~on_host] = host.start[host_rows], frames.start[frame_rows]
    end[on_host], end[~on_host] = host.end[host_rows], frames.end[frame_rows]
    return start, end


def _figures(scope: Scope, device: int, ids: Ints, key: EventKey) -> Floats:
    """Times are nanoseconds."""
    profile = scope.profile
    if key == "self_us":
        return self_times(profile)[ids].astype(float)
    idle, values = _idle(scope), np.empty(len(ids))
    for first in range(0, len(ids), _BATCH):
        at = slice(first, first + _BATCH)
        start, end = _bounds(profile, ids[at])
        if key == "start_ns":
            values[at] = start
        elif key == "duration_us":
            values[at] = end - start
        elif key == "queue_depth":
            values[at] = depths_at(profile, device, start)
        else:
            values[at] = idle.overlap(start, end) / (np.maximum(end - start, 1) if key == "idle_share" else 1)
    return values


def _z_scores(values: Floats | Ints) -> Floats:
    """With the sample's standard deviation, as in PyTorch. 0 where all values are equal."""
    if values.min() == values.max():
        return np.zeros(len(values))
    scores: Floats = (values - values.mean()) / values.std(ddof=1)
    return scores


def _rows(scope: Scope, device: int, ids: Ints) -> list[HostEvent]:
    profile = scope.profile
    paths, hosts = call_paths(profile), len(profile.host)
    start, end = _bounds(profile, ids)
    idle = _idle(scope).overlap(start, end)
    depth = depths_at(profile, device, start)
    columns = (ids, event_names(profile, ids), start, end - start, self_times(profile)[ids], depth, idle)
    return [
        HostEvent(
            profile.names[name],
            paths.source_name(
                host_credit(profile).path[event] if event < hosts else paths.of_frame[event - hosts]
            ),
            began,
            us(duration),
            us(own),
            queued,
            us(overlap),
            overlap / max(duration, 1),
            event,
        )
        for event, name, began, duration, own, queued, overlap in zip(
            *(column.tolist() for column in columns), strict=True
        )
    ]


def depth_ranges(profile: Profile, device: int, windows: Intervals) -> tuple[Ints, Ints]:
    """The least and the most depth in each window."""
    time, depth = queue_depths(profile)[device]
    least = depths_at(profile, device, windows.start + 1)
    most, window = least.copy(), windows.locate(time)
    np.minimum.at(least, window[window >= 0], depth[window >= 0])
    np.maximum.at(most, window[window >= 0], depth[window >= 0])
    return least, most


def queue_slices(scope: Scope, count: int) -> Queue:
    if scope.device is None:
        return Queue([])
    start, end = scope.windows.start[0], scope.windows.end[-1]
    bounds = sorted_unique(np.linspace(start, max(start, end), count + 1).round().astype(np.int64))
    slices = Intervals(bounds[:-1], bounds[1:])
    idle = idle_time(scope).overlap(slices.start, slices.end) / np.diff(bounds)
    columns = (slices.start, slices.end, *depth_ranges(scope.profile, scope.device, slices), idle)
    return Queue([QueueSlice(*row) for row in zip(*(each.tolist() for each in columns), strict=True)])
