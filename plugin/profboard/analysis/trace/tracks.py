"""The tracks of the timeline, the most useful first."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import msgspec
import numpy as np

from profboard.analysis.steps import step_times
from profboard.analysis.trace.counters import Samples, Series, Utilisation
from profboard.analysis.trace.index import elapsed, index_of
from profboard.analysis.trace.lanes import Lane, Source
from profboard.model.arrays import Ints, among
from profboard.model.details import Track
from profboard.model.events import Kind, Phase
from profboard.model.memo import memoized
from profboard.model.profile import Profile

TrackKind = Literal["steps", "thread", "python", "stream", "utilisation", "queue", "memory", "counter"]

_MOST_MAIN_THREADS = 3
_MOST_MAIN_STREAMS = 4
# Against the busiest thread or stream.
_LEAST_MAIN_SHARE = 0.05


class TrackEntry(msgspec.Struct):
    key: str
    kind: TrackKind
    name: str
    group: str
    """The process, device or place."""
    main: bool
    """It belongs in the first picture."""
    lanes: int = 0
    events: int = 0
    lowest: float | None = None
    highest: float | None = None


@dataclass(frozen=True)
class TimelineTrack:
    entry: TrackEntry
    lanes: tuple[Lane, ...] = ()
    series: Series | None = None


@memoized
def timeline_tracks(profile: Profile) -> dict[str, TimelineTrack]:
    threads, streams = list(_threads(profile)), list(_streams(profile))
    everything = [
        *_steps(profile),
        *threads,
        *streams,
        *_device_counters(profile),
        *_memory_counters(profile),
        *_file_counters(profile),
    ]
    everything.sort(key=lambda track: not track.entry.main)
    return {track.entry.key: track for track in everything}


def key_of(profile: Profile, track: int, is_frame: bool) -> str:
    kind = "python" if is_frame else "stream" if profile.tracks[track].on_device else "thread"
    return f"{kind}.{track}"


@memoized
def _lanes(profile: Profile, position: int) -> list[tuple[Lane, ...]]:
    """For each track, its lanes in one of the profile's tables."""
    table, index = profile.tables[position], index_of(profile).tables[position]
    columns = table.start, table.end, table.name, table.kind
    source = Source(*columns, profile.names, profile.first_id(table), index.rows, index.elapsed)
    bounds, firsts = index.lane_bounds.tolist(), index.track_lanes.tolist()
    return [
        tuple(
            Lane(source, slice(bounds[first], bounds[after]), slice(bounds[lane], bounds[lane + 1]))
            for lane in range(first, after)
        )
        for first, after in itertools.pairwise(firsts)
    ]


def _count(lanes: tuple[Lane, ...]) -> int:
    return sum(len(lane.rows) for lane in lanes)


def _time(lanes: tuple[Lane, ...]) -> int:
    return sum(lane.total_ns for lane in lanes)


def _of_lanes(
    key: str, kind: TrackKind, name: str, group: str, main: bool, lanes: tuple[Lane, ...]
) -> TimelineTrack:
    return TimelineTrack(TrackEntry(key, kind, name, group, main, len(lanes), _count(lanes)), lanes)


def _of_series(
    number: int, kind: TrackKind, name: str, group: str, main: bool, series: Series
) -> TimelineTrack:
    entry = TrackEntry(f"{kind}.{number}", kind, name, group, main, 0, 0, *series.limits())
    return TimelineTrack(entry, series=series)


def _leading(sizes: list[int], most: int) -> set[int]:
    least = max(max(sizes, default=0) * _LEAST_MAIN_SHARE, 1)
    ranked = sorted(range(len(sizes)), key=lambda track: -sizes[track])
    return {track for track in ranked[:most] if sizes[track] >= least}


def _steps(profile: Profile) -> Iterator[TimelineTrack]:
    def lane(start: Ints, end: Ints, name: Ints, names: list[str], kind: Kind) -> Lane:
        rows = np.flatnonzero(end > start)
        source = Source(
            start, end, name, np.full(len(start), kind), names, None, rows, elapsed((end - start)[rows])
        )
        return Lane(source, slice(0, len(start)), slice(0, len(rows)))

    steps, phases = step_times(profile), profile.phases
    names = [f"Step {name}" for name in steps.names]
    both = (
        lane(steps.start, steps.end, np.arange(len(names)), names, Kind.STEP),
        lane(phases.start, phases.end, phases.phase, [phase.name.lower() for phase in Phase], Kind.OTHER),
    )
    if lanes := tuple(each for each in both if len(each.rows)):
        yield _of_lanes("steps", "steps", "Steps" if names else "Phases", "", True, lanes)


def _threads(profile: Profile) -> Iterator[TimelineTrack]:
    host, frames, _, marks = (_lanes(profile, position) for position in range(4))
    numbers = [number for number, track in enumerate(profile.tracks) if not track.on_device]
    # Without operators nothing tells which threads matter.
    main = _leading(list(map(_count, host)), _MOST_MAIN_THREADS) or set(numbers)
    step_threads = set(profile.host.track[_top_steps(profile, host)].tolist())
    for number in sorted(numbers, key=lambda number: number not in step_threads):
        track, is_main = profile.tracks[number], number in main or number in step_threads
        name, group = _thread_name(track), _process_name(track)
        if lanes := host[number] + marks[number]:
            yield _of_lanes(key_of(profile, number, False), "thread", name, group, is_main, lanes)
        if lanes := frames[number]:
            yield _of_lanes(key_of(profile, number, True), "python", f"Python: {name}", group, is_main, lanes)


def _top_steps(profile: Profile, host: list[tuple[Lane, ...]]) -> Ints:
    """Steps among the first outermost events of each thread, which is enough to tell who takes them."""
    rows = np.concatenate([np.zeros(0, np.int32), *(lanes[0].rows[:1000] for lanes in host if lanes)])
    return rows[among(profile.host.kind[rows], Kind.STEP)]


def _thread_name(track: Track) -> str:
    return track.name or f"Thread {track.thread}".strip()


def _process_name(track: Track) -> str:
    return f"{track.process_name or 'Process'} {track.process}".strip()


def _streams(profile: Profile) -> Iterator[TimelineTrack]:
    work, marks = _lanes(profile, 2), _lanes(profile, 3)
    most = max(_MOST_MAIN_STREAMS, len(index_of(profile).devices))
    # A stream that waits in collectives can be busy for far longer than the one that computes.
    main = _leading(list(map(_time, work)), most) | _leading(list(map(_count, work)), 1)
    for number, track in enumerate(profile.tracks):
        if track.on_device and (lanes := work[number] + marks[number]):
            name = "All streams" if track.thread == "all" else f"Stream {track.thread}"
            key = key_of(profile, number, False)
            yield _of_lanes(key, "stream", name, f"device {track.process}", number in main, lanes)


def _device_counters(profile: Profile) -> Iterator[TimelineTrack]:
    for number, device in index_of(profile).devices.items():
        group = f"device {number}"
        yield _of_series(number, "utilisation", "Utilisation", group, True, Utilisation(device))
        depths = Samples(device.queue_time, device.queue_depth, 0)
        yield _of_series(number, "queue", "Queue depth", group, True, depths)


def _memory_counters(profile: Profile) -> Iterator[TimelineTrack]:
    has_device = any(place.device is not None for place in profile.places)
    for number, memory in index_of(profile).places.items():
        place, samples = profile.places[number], Samples(memory.time, memory.allocated)
        is_main = place.device is not None or not has_device
        yield _of_series(number, "memory", "Allocated memory", place.name, is_main, samples)


def _file_counters(profile: Profile) -> Iterator[TimelineTrack]:
    counters = profile.counters
    for number, rows in enumerate(counter_runs(profile)):
        name, track = profile.names[counters.name[rows.start]], profile.tracks[counters.track[rows.start]]
        samples = Samples(counters.time[rows], counters.value[rows])
        yield _of_series(number, "counter", name, _process_name(track), not len(profile.host), samples)


def counter_runs(profile: Profile) -> list[slice]:
    """The rows of each of the file's counters."""
    counters = profile.counters
    changes = (np.diff(counters.track, prepend=-1) != 0) | (np.diff(counters.name, prepend=-1) != 0)
    bounds = [*np.flatnonzero(changes).tolist(), len(counters.time)]
    return list(map(slice, bounds, bounds[1:]))
