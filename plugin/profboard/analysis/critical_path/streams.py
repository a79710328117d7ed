"""What each piece of device work had to wait for, apart from its launch."""

from dataclasses import dataclass

import numpy as np

from profboard.analysis.idle.queue import queued_at
from profboard.model.arrays import NONE, Ints, lookup
from profboard.model.events import Kind
from profboard.model.memo import memoized
from profboard.model.profile import Profile

# Work that starts this soon after its launch, or after other work, needs no further explanation.
PROMPT_NS = 30_000


@dataclass(frozen=True)
class Streams:
    """Looks up a stream's work by the time of its launch, which is the order that it runs in."""

    profile: Profile
    queued: Ints

    def track_of(self, track: int, stream: int) -> int:
        """The track of another stream of the same device, or NONE."""
        process = self.profile.tracks[track].process
        wanted = (True, process, str(stream))
        found = (
            at
            for at, each in enumerate(self.profile.tracks)
            if (each.on_device, each.process, each.thread) == wanted
        )
        return next(found, NONE)

    def last_before(self, track: int, times: Ints) -> Ints:
        rows, position = self._search(track, times)
        return np.where(position > 0, rows.start + position - 1, NONE)

    def first_from(self, track: int, times: Ints) -> Ints:
        rows, position = self._search(track, times)
        return np.where(rows.start + position < rows.stop, rows.start + position, NONE)

    def _search(self, track: int, times: Ints) -> tuple[slice, Ints]:
        rows = self.profile.device.rows_of(track)
        # Work without a launch was queued no later than the work that follows it.
        return rows, np.searchsorted(np.minimum.accumulate(self.queued[rows][::-1])[::-1], times)


@memoized
def streams(profile: Profile) -> Streams:
    return Streams(profile, queued_at(profile))


def has_sync_records(profile: Profile) -> bool:
    return bool((profile.marks.of_kind(Kind.SYNC) & (profile.marks.launch >= 0)).any())


def awaited_work(profile: Profile, syncs: Ints) -> Ints:
    """For syncs on an event, the last work that was launched on its stream before it was recorded."""
    marks, found = profile.marks, np.full(len(syncs), NONE, np.int64)
    pairs = np.column_stack([marks.track[syncs], marks.awaited_stream[syncs]])
    known = marks.awaited[syncs] >= 0
    for track, stream in np.unique(pairs[known], axis=0).tolist():
        here = known & (pairs == (track, stream)).all(axis=1)
        recorded = profile.host.start[marks.awaited[syncs[here]]]
        found[here] = streams(profile).last_before(streams(profile).track_of(track, stream), recorded)
    return found


@memoized
def predecessors(profile: Profile) -> Ints:
    """For each device event, the device event that let it start. NONE where that was its launch."""
    device = profile.device
    launched = lookup(profile.host.end, device.launch)
    # A call that outlasts the start of its work, such as a blocking copy, has handed it over early.
    launched = np.where(launched > device.start, streams(profile).queued, launched)
    before = np.arange(-1, len(device) - 1)
    before[1:][device.track[1:] != device.track[:-1]] = NONE
    ready = np.maximum(launched, lookup(device.end, before))
    other = _recorded_waits(profile) if has_sync_records(profile) else _likely_waits(profile, ready)
    is_later = (lookup(device.end, other) > lookup(device.end, before)) & (
        lookup(device.start, other) < device.start
    )
    latest = np.where(is_later, other, before)
    return np.where(lookup(device.end, latest) >= launched, latest, NONE)


def _recorded_waits(profile: Profile) -> Ints:
    device, marks = profile.device, profile.marks
    is_wait = profile.named(marks, "Stream Wait Event") & marks.of_kind(Kind.SYNC)
    syncs = np.flatnonzero(is_wait & (marks.launch >= 0))
    awaited, waiting = awaited_work(profile, syncs), np.full(len(syncs), NONE, np.int64)
    for track in np.unique(marks.track[syncs]).tolist():
        here = marks.track[syncs] == track
        waiting[here] = streams(profile).first_from(track, profile.host.start[marks.launch[syncs[here]]])
    order = np.argsort(lookup(device.end, awaited), kind="stable")
    order = order[(waiting[order] >= 0) & (awaited[order] >= 0)]
    found = np.full(len(device), NONE, np.int64)
    # Of several awaited events, the one that ends last is assigned last.
    found[waiting[order]] = awaited[order]
    return found


def _likely_waits(profile: Profile, ready: Ints) -> Ints:
    """Work that could have started long before it did probably waited for whatever ended just then."""
    device = profile.device
    other = last_ended(profile, device.start)
    is_delayed = device.start - ready > PROMPT_NS
    follows = device.start - lookup(device.end, other) <= PROMPT_NS
    return np.where(is_delayed & follows, other, NONE)


def last_ended(profile: Profile, times: Ints) -> Ints:
    """The device event that ended last, up to each time."""
    order = _by_end(profile)
    return lookup(order, np.searchsorted(profile.device.end[order], times, "right") - 1)


@memoized
def _by_end(profile: Profile) -> Ints:
    return np.argsort(profile.device.end, kind="stable").astype(np.int32)
