"""A thread's time, cut wherever one of its events or Python frames begins or ends."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from profboard.facts.source import Credit, call_paths, find_recomputation, host_credit, nested_frames
from profboard.model.arrays import NONE, Ints, Mask, lookup, sorted_unique
from profboard.model.derived import derived
from profboard.model.events import Events
from profboard.model.intervals import Intervals
from profboard.model.profile import Profile

# Keeps the temporary arrays within the processor's cache.
BATCH = 1 << 16


@dataclass(frozen=True)
class Segments:
    """In time order. Throughout each, the same event and the same frame are innermost."""

    start: Ints
    end: Ints
    host: Ints
    """The row in `Profile.host`, or NONE."""
    frame: Ints
    """The row in `Profile.frames`, or NONE."""

    def in_frame(self, profile: Profile) -> Mask:
        """Where the frame is inside the event, and not around it."""
        if not len(profile.frames):
            return np.zeros(len(self.start), bool)
        event_start = lookup(profile.host.start, self.host)
        frame_start = lookup(profile.frames.start, self.frame)
        inside: Mask = frame_start > event_start
        tied = np.flatnonzero((frame_start == event_start) & (self.frame >= 0))
        inside[tied] = nested_frames(profile).end[self.frame[tied]] < profile.host.end[self.host[tied]]
        return inside

    def event_ids(self, profile: Profile) -> Ints:
        """The innermost of the two, or NONE."""
        return np.where(self.in_frame(profile), self.frame + profile.first_id(profile.frames), self.host)

    def credit(self, profile: Profile) -> Credit:
        """The user's own code in a backward pass, such as a hook, keeps its time."""
        paths, of_event = call_paths(profile), host_credit(profile).of(self.host)
        own, backward = lookup(paths.of_frame, self.frame), of_event.backward
        if len(at := np.flatnonzero(backward & (own >= 0))):
            # The caller of `backward()` is the user's too, but began before the operator.
            backward[at] = ~(self.in_frame(profile)[at] & paths.is_user[own[at]])
        path, again = np.where(backward | (own < 0), of_event.path, own), find_recomputation(profile)
        if len(again.calls):
            at = np.flatnonzero(again.call_of(self.frame) >= 0)
            path[at], backward[at] = own[at], True
        return Credit(path, backward)


def event_names(profile: Profile, events: Ints) -> Ints:
    """For ids of host events and frames."""
    frames = events - profile.first_id(profile.frames)
    on_host = lookup(profile.host.name, np.where(frames < 0, events, NONE))
    return np.where(frames < 0, on_host, lookup(profile.frames.name, np.maximum(frames, NONE)))


def host_threads(profile: Profile) -> list[int]:
    return [index for index, track in enumerate(profile.tracks) if not track.on_device]


def thread_segments(profile: Profile, track: int, within: Intervals) -> Iterator[Segments]:
    """Batches that together cover exactly the given time."""
    if not len(within):
        return
    (host_time, host_row), (frame_time, frame_row) = _changes(profile, track)
    first, last = within.start[0], within.end[-1]
    cuts = sorted_unique(np.clip(np.r_[first, host_time[::BATCH], frame_time[::BATCH], last], first, last))
    for start, end in zip(cuts[:-1].tolist(), cuts[1:].tolist(), strict=True):
        wanted = Intervals.between(start, end) & within
        if not len(wanted):
            continue
        start, end = int(wanted.start[0]), int(wanted.end[-1])
        host_first, host_last = np.searchsorted(host_time, [start, end - 1], "right")
        frame_first, frame_last = np.searchsorted(frame_time, [start, end - 1], "right")
        time = np.r_[host_time[host_first:host_last], frame_time[frame_first:frame_last]]
        order = np.argsort(time, kind="stable")
        hosts_passed = np.zeros(len(order) + 1, np.int64)
        hosts_passed[1:] = order < host_last - host_first
        np.cumsum(hosts_passed, out=hosts_passed)
        bounds = np.r_[start, time[order], end]
        at = np.flatnonzero(bounds[1:] > bounds[:-1])
        pieces = Intervals(bounds[at], bounds[1:][at])
        if len(wanted) > 1:
            pieces, _, kept = wanted.cut(pieces)
            at = at[kept]
        passed = hosts_passed[at]
        yield Segments(
            pieces.start, pieces.end, host_row[host_first + passed], frame_row[frame_first + at - passed]
        )


@derived
def _changes(profile: Profile, track: int) -> tuple[tuple[Ints, Ints], tuple[Ints, Ints]]:
    return _innermost_changes(profile.host, track), _innermost_changes(nested_frames(profile), track)


def _innermost_changes(events: Events, track: int) -> tuple[Ints, Ints]:
    """The times of all starts and ends, and the innermost row before the first and after each of them."""
    rows = events.rows_of(track)
    count, start = rows.stop - rows.start, events.start[rows]
    own, after = np.arange(count, dtype=np.int32), events.after[rows] - np.int32(rows.start)
    depth = own - np.cumsum(np.bincount(after, minlength=count + 1)[:-1], dtype=np.int32)
    # The tree gives each bound its place, so nothing is sorted.
    opens, closes = 2 * own - depth, 2 * after - depth - 1
    time, row = np.empty(2 * count, np.int64), np.full(2 * count + 1, NONE, np.int32)
    time[opens], time[closes] = start, events.end[rows]
    row[opens + 1], row[closes + 1] = own + rows.start, events.parent[rows]
    # An event ends where a later one begins to cross it.
    np.minimum.accumulate(time[::-1], out=time[::-1])
    return time, row
