"""One time window, at so many pixels, for some tracks. A reply's size depends on the screen alone."""

import re
from collections.abc import Iterator

import msgspec
import numpy as np

from profboard.analysis.result import Result
from profboard.analysis.trace.counters import Series
from profboard.analysis.trace.labels import LabelList, Labels
from profboard.analysis.trace.lanes import Picture, Pixels, Source, pictures
from profboard.analysis.trace.numbers import differences, pack_numbers
from profboard.analysis.trace.tracks import TimelineTrack, timeline_tracks
from profboard.errors import UsageError
from profboard.model.arrays import Ints
from profboard.model.profile import Profile

_TRACK = re.compile(r"([^:]+)(?::([0-9]{1,9})-([0-9]{1,9}))?")
_DENSITIES = np.frombuffer(b"0123456789", np.uint8)


class LaneWindow(msgspec.Struct):
    """Every event that is at least a pixel wide is listed. Lists that are text are from `pack_numbers`."""

    track: str
    lane: int
    labels: str
    """The positions in the window's labels of those that this lane uses."""
    start_ns: int
    """Where the first listed event starts, from the start of the window."""
    times_ns: str
    """For each listed event, the gap since the one before, and its duration."""
    label: str
    id_step: str | None
    """Their running sum is the event's id. None for steps and phases."""
    merged: int
    """How many smaller events are merged into blocks."""
    density: str
    """For each pixel, the tenths of it that those cover, up to 9, or "." if none touches it."""
    block_label: str
    """For each pixel that they touch."""


class CounterWindow(msgspec.Struct):
    track: str
    width: str
    """For how many pixels each value holds, from `pack_numbers`."""
    value: list[float | None]


class Window(Result):
    pixels: int
    """As many as were asked for, but at most one per nanosecond."""
    labels: Labels
    lanes: list[LaneWindow]
    """Those that have something in the window."""
    counters: list[CounterWindow]


def window(profile: Profile, start: int, end: int, pixels: int, tracks: str | None = None) -> Window:
    """`tracks` is a list such as "steps,thread.0:2-5", which names lanes 2 to 5. Default: the main ones."""
    check_window(start, end)
    edges = pixel_edges(start, end, pixels)
    grid, labels = Pixels(edges), LabelList()
    lanes, counters = [], []
    for track, numbers in _chosen(profile, tracks):
        key = track.entry.key
        if track.series and start <= profile.end_ns and end > 0:
            counters.append(_counter(key, track.series, edges, profile.end_ns))
        for number, shown in zip(
            numbers, pictures([track.lanes[each] for each in numbers], grid), strict=True
        ):
            if len(shown.exact) or shown.merged:
                lanes.append(_lane(key, number, track.lanes[number].source, shown, grid, labels))
    return Window(len(edges) - 1, labels.packed(), lanes, counters)


def check_window(start: int, end: int) -> None:
    if end <= start:
        raise UsageError(f'"to" ({end}) must be later than "from" ({start}).')


def pixel_edges(start: int, end: int, pixels: int) -> Ints:
    pixels = min(pixels, end - start)
    whole, rest = divmod(end - start, pixels)
    numbers = np.arange(pixels + 1)
    return start + numbers * whole + numbers * rest // pixels


def find_track(profile: Profile, key: str) -> TimelineTrack:
    tracks = timeline_tracks(profile)
    if key not in tracks:
        raise UsageError(f'There is no track "{key}". The keys are those that the view lists.')
    return tracks[key]


def _chosen(profile: Profile, tracks: str | None) -> Iterator[tuple[TimelineTrack, range]]:
    if tracks is None:
        for track in timeline_tracks(profile).values():
            if track.entry.main and track.entry.kind != "python":
                yield track, range(len(track.lanes))
        return
    for item in dict.fromkeys(tracks.split(",")):
        parts = _TRACK.fullmatch(item)
        if not parts or (parts[2] and int(parts[2]) > int(parts[3])):
            raise UsageError(f'"{item}" is not a track. Write KEY, or KEY:FIRST-LAST for some of its lanes.')
        track = find_track(profile, parts[1])
        numbers = range(len(track.lanes))
        yield track, numbers[int(parts[2]) : int(parts[3]) + 1] if parts[2] else numbers


def _lane(
    key: str, number: int, source: Source, shown: Picture, pixels: Pixels, labels: LabelList
) -> LaneWindow:
    times = np.empty(2 * len(shown.exact), np.int64)
    times[::2], times[1::2] = source.start[shown.exact], source.end[shown.exact]
    first = int(times[0] if len(times) else pixels.edges[0])
    density = np.full(len(pixels.widths), ord("."), np.uint8)
    density[shown.pixel] = _DENSITIES[np.minimum(shown.covered * 10 // pixels.widths[shown.pixel], 9)]
    used, which = labels.add(source, np.concatenate([shown.exact, shown.typical]))
    return LaneWindow(
        key,
        number,
        pack_numbers(used),
        first - int(pixels.edges[0]),
        pack_numbers(differences(times, first)),
        pack_numbers(which[: len(shown.exact)]),
        None if source.first_id is None else pack_numbers(differences(shown.exact, -source.first_id)),
        shown.merged,
        density.tobytes().rstrip(b".").decode(),
        pack_numbers(which[len(shown.exact) :]),
    )


def _counter(key: str, series: Series, edges: Ints, end_ns: int) -> CounterWindow:
    values = series.per_pixel(edges)
    values[(edges[1:] <= 0) | (edges[:-1] > end_ns)] = np.nan
    unknown = np.isnan(values)
    changes = np.flatnonzero(np.r_[True, (values[1:] != values[:-1]) & ~(unknown[1:] & unknown[:-1])])
    held = values[changes]
    # JSON is shorter without the ".0".
    is_whole = (np.abs(held) < 2**53).all() and (held == np.floor(held)).all()
    known = [None if value != value else value for value in (held.astype(int) if is_whole else held).tolist()]
    return CounterWindow(key, pack_numbers(np.diff(changes, append=len(values))), known)
