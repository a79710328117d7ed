"""What device work waits for, and which device work the host waits for."""

from dataclasses import dataclass

import numpy as np

from profboard.facts.activity import queued_at
from profboard.facts.attribution import LONGEST_LATENCY_NS
from profboard.model.arrays import NONE, Ints, lookup, max_by, sorted_unique, without
from profboard.model.derived import derived
from profboard.model.events import Kind
from profboard.model.intervals import Intervals
from profboard.model.profile import Profile
from profboard.model.roles import Role

# The host's clock and the device's agree no better than this.
_CLOCK_ERROR_NS = 50_000
_LEAST_LAUNCHES = 8
_BLOCKED_SHARE = 0.9


def has_sync_records(profile: Profile) -> bool:
    return bool((profile.marks.of_kind(Kind.SYNC) & (profile.marks.launch >= 0)).any())


def is_approximate(profile: Profile) -> bool:
    """Waits between streams have to be inferred from their times."""
    return len(profile.device) > 0 and not has_sync_records(profile)


@derived
def launches_block(profile: Profile) -> bool:
    """Whether launches return only when their kernels are over, as under CUDA_LAUNCH_BLOCKING=1."""
    host, device = profile.host, profile.device
    rows = np.flatnonzero(host.having(Role.LAUNCH, device.launch))
    # A short kernel may be over before any launch returns.
    rows = rows[device.end[rows] - device.start[rows] > _CLOCK_ERROR_NS]
    half = (device.start[rows] + device.end[rows]) // 2
    is_blocked = host.end[device.launch[rows]] > np.maximum(half, device.end[rows] - _CLOCK_ERROR_NS)
    return len(rows) >= _LEAST_LAUNCHES and bool(is_blocked.mean() >= _BLOCKED_SHARE)


@dataclass(frozen=True)
class Waits:
    """Pairs of what waits and the work that it waits for. Work is a position in `Streams.rows`."""

    waiter: Ints
    work: Ints

    @staticmethod
    def joined(pairs: list[tuple[Ints, Ints]]) -> "Waits":
        waiter, work = (
            np.concatenate([np.zeros(0, np.int64), *(each[at] for each in pairs)]) for at in (0, 1)
        )
        known = (waiter >= 0) & (work >= 0)
        return Waits(waiter[known], work[known])


class Streams:
    """Some rows of `Profile.device`, rising. A stream runs its work in the order of the launches."""

    def __init__(self, profile: Profile, rows: Ints) -> None:
        device = profile.device
        self.profile, self.rows = profile, rows
        self.start, self.end, self.track = device.start[rows], device.end[rows], device.track[rows]
        self.launch, self.queued = device.launch[rows], queued_at(profile)[rows]
        tracks, firsts = np.unique(self.track, return_index=True)
        bounds = np.r_[firsts, len(rows)].tolist()
        self.of_track = dict(zip(tracks.tolist(), map(slice, bounds, bounds[1:]), strict=True))
        for own in self.of_track.values():
            # Work without a launch was queued no later than the work that follows it.
            self.queued[own] = np.minimum.accumulate(self.queued[own][::-1])[::-1]
        self.previous = np.arange(-1, len(rows) - 1)
        self.previous[firsts] = NONE
        # A call that outlasts the start of its work, such as a blocking copy, has handed it over early.
        call_start, call_end = (
            lookup(times, self.launch) for times in (profile.host.start, profile.host.end)
        )
        was_held = profile.host.having(Role.BLOCKING, self.launch) & (
            lookup(self.end, self.previous) > call_start
        )
        self.handed = np.where(was_held, call_start, np.clip(self.start, call_start, call_end))

    def between_streams(self, calls: Ints) -> Waits:
        """Work that waits for another stream's. `calls` are the runtime calls of that time."""
        if has_sync_records(self.profile):
            pairs = self._recorded_waits(calls)
        else:
            pairs = self._announced_waits(calls[self.profile.host.having(Role.STREAM_WAIT, calls)])
        waits = Waits.joined(pairs)
        ready = np.maximum(self.handed, lookup(self.end, self.previous))
        np.maximum.at(ready, waits.waiter, self.end[waits.work])
        # Work that could have started long before it did probably waited for whatever ended just then.
        # That also finds the dependencies inside a graph, which no call announces.
        late = np.flatnonzero(self.start - ready > LONGEST_LATENCY_NS)
        other = self._last_ended(self.start[late])
        other[self.start[late] - lookup(self.end, other) > LONGEST_LATENCY_NS] = NONE
        waits = Waits.joined([*pairs, (late, other)])
        kept = (self.track[waits.waiter] != self.track[waits.work]) & (
            self.start[waits.work] < self.start[waits.waiter]
        )
        return Waits(waits.waiter[kept], waits.work[kept])

    def of_host(self, calls: Ints) -> Waits:
        """For each blocking one of these runtime calls, the work that must be over before it returns."""
        host, marks = self.profile.host, self.profile.marks
        is_launch = np.isin(calls, self.launch) if launches_block(self.profile) else False
        calls = calls[host.having(Role.BLOCKING | Role.FREE, calls) | is_launch]
        syncs = np.flatnonzero(marks.of_kind(Kind.SYNC) & np.isin(marks.launch, calls))
        on_event, on_stream = syncs[marks.awaited[syncs] >= 0], syncs[marks.having(Role.STREAM_SYNC, syncs)]
        pairs = [(marks.launch[on_event], self._before_event(on_event))]
        on_device = calls[host.having(Role.DEVICE_SYNC | Role.FREE, calls)]
        for track in self.of_track:
            waiting = np.r_[on_device, marks.launch[on_stream[marks.track[on_stream] == track]]]
            pairs.append((waiting, self._last_before(track, host.start[waiting])))

        untold = without(
            calls, np.r_[marks.launch[on_event], marks.launch[on_stream], on_device, self.launch]
        )
        ended = self._last_ended(host.end[untold])
        pairs.append((untold, np.where(lookup(self.end, ended) > host.start[untold], ended, NONE)))
        # A stream that is synchronised is most likely the one that was given work last.
        untold, by_launch = (
            untold[host.having(Role.STREAM_SYNC, untold)],
            np.argsort(self.queued, kind="stable"),
        )
        pairs.append(
            (untold, lookup(by_launch, np.searchsorted(self.queued[by_launch], host.start[untold]) - 1))
        )
        waits = Waits.joined(pairs)
        is_over = self.end[waits.work] <= host.end[waits.waiter] + _CLOCK_ERROR_NS
        # A copy from pageable memory returns when the last part is staged, before the copy is over.
        own = np.flatnonzero(np.isin(self.launch, calls) & (self.start < lookup(host.end, self.launch)))
        return Waits.joined([(waits.waiter[is_over], waits.work[is_over]), (self.launch[own], own)])

    def of_pauses(self, pauses: Intervals) -> Waits:
        """A pause of the host that ends just as the device runs out of work was an unrecorded wait."""
        pairs: list[tuple[Ints, Ints]] = [
            (np.arange(len(pauses)), self._last_before(track, pauses.start)) for track in self.of_track
        ]
        waits = Waits.joined(pairs)
        drained = max_by(waits.waiter, self.end[waits.work], len(pauses))
        error = np.minimum(_CLOCK_ERROR_NS, pauses.lengths // 20)
        is_wait = (np.abs(pauses.end - drained) <= error)[waits.waiter]
        return Waits(waits.waiter[is_wait], waits.work[is_wait])

    def _recorded_waits(self, calls: Ints) -> list[tuple[Ints, Ints]]:
        marks = self.profile.marks
        syncs = np.flatnonzero(marks.having(Role.STREAM_WAIT) & np.isin(marks.launch, calls))
        pairs: list[tuple[Ints, Ints]] = []
        for track, own in self.of_track.items():
            here = syncs[marks.track[syncs] == track]
            following = own.start + np.searchsorted(
                self.queued[own], self.profile.host.start[marks.launch[here]]
            )
            pairs.append((np.where(following < own.stop, following, NONE), self._before_event(here)))
        return pairs

    def _announced_waits(self, calls: Ints) -> list[tuple[Ints, Ints]]:
        """The call does not say which streams it ties. The next launch is taken to wait for all that it can
        have waited for. A collective always waits for the work that made its input.
        """
        by_launch = np.argsort(self.queued, kind="stable")
        following = np.searchsorted(self.queued[by_launch], self.profile.host.start[calls])
        collectives = np.flatnonzero(self.profile.device.having(Role.COMMUNICATION, self.rows))
        waiters = sorted_unique(by_launch[following[following < len(by_launch)]], collectives)
        pairs: list[tuple[Ints, Ints]] = []
        for track, own in self.of_track.items():
            over = np.searchsorted(np.maximum.accumulate(self.end[own]), self.start[waiters], "right")
            last = np.minimum(self._last_before(track, self.queued[waiters]), own.start + over - 1)
            pairs.append((waiters, np.where(last >= own.start, last, NONE)))
        return pairs

    def _before_event(self, syncs: Ints) -> Ints:
        """For waits on an event, the last work that was launched on its stream before it was recorded."""
        marks, tracks, found = self.profile.marks, self.profile.tracks, np.full(len(syncs), NONE)
        device = np.array([NONE if each.device is None else each.device for each in tracks])[
            marks.track[syncs]
        ]
        for track in self.of_track if len(syncs) else ():
            stream = int(tracks[track].thread) if tracks[track].thread.isdecimal() else None
            here = (
                (marks.awaited_stream[syncs] == stream)
                & (device == tracks[track].device)
                & (marks.awaited[syncs] >= 0)
            )
            found[here] = self._last_before(track, self.profile.host.start[marks.awaited[syncs[here]]])
        return found

    def _last_before(self, track: int, times: Ints) -> Ints:
        position = np.searchsorted(self.queued[self.of_track[track]], times)
        return np.where(position > 0, self.of_track[track].start + position - 1, NONE)

    def _last_ended(self, times: Ints) -> Ints:
        order = np.argsort(self.end, kind="stable")
        return lookup(order, np.searchsorted(self.end[order], times, "right") - 1)
