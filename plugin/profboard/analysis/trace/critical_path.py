"""Where a step's critical path runs in a window of the timeline. The reply's size is bounded."""

import msgspec
import numpy as np

from profboard.analysis.result import Result
from profboard.analysis.trace.places import EventPlace, places_of
from profboard.analysis.trace.tracks import key_of
from profboard.analysis.trace.window import check_window
from profboard.facts.edges import Link, choose_step, critical_path
from profboard.facts.scope import Scope
from profboard.facts.streams import is_approximate
from profboard.model.arrays import Ints, sorted_unique
from profboard.model.events import Kind
from profboard.model.intervals import Intervals
from profboard.model.profile import Profile

MOST_EVENTS = 3000
MOST_INTERVALS = 3000
# Intervals of a track are joined across gaps below this share of the window, which is about a pixel.
_JOINED_SHARE = 1 / 2000


class PathInterval(msgspec.Struct):
    track: str
    start_ns: int
    end_ns: int


class PathHighlight(Result):
    step: str | None
    """None in a profile without steps."""
    approximate: bool
    events: list[EventPlace]
    """The longest of those on the path."""
    intervals: list[PathInterval]


def highlight(scope: Scope, start: int | None, end: int | None) -> PathHighlight:
    """Without a step, of the one in the middle of the window or, without that, of the median one."""
    profile, steps, has_window = scope.profile, scope.steps, start is not None or end is not None
    start, end = start or 0, profile.end_ns + 1 if end is None else end
    check_window(start, end)
    if scope.step is None and has_window:
        chosen = max(int(np.searchsorted(steps.start, (start + end) // 2, "right")) - 1, 0)
    else:
        chosen = choose_step(scope)
    path = critical_path(scope, chosen)
    seen = (path.time.end > start) & (path.time.start < end)
    begins, ends, leg, where = path.time.start[seen], path.time.end[seen], path.link[seen], path.where[seen]
    on_host, track = leg == Link.THREAD, where.copy()
    track[~on_host] = profile.device.track[where[~on_host]]
    # A profile without host events has no thread to show.
    shown = track >= 0

    work: Ints = where[leg == Link.WORK]
    ids, lengths = [work + profile.first_id(profile.device)], [(ends - begins)[leg == Link.WORK]]
    intervals, least_gap = [], (min(end, profile.end_ns) - max(start, 0)) * _JOINED_SHARE
    for number in sorted_unique(track[shown]).tolist():
        here = Intervals(np.maximum(begins[track == number], start), np.minimum(ends[track == number], end))
        apart = np.flatnonzero(here.start[1:] - here.end[:-1] > least_gap)
        bounds = here.start[np.r_[0, apart + 1]].tolist(), here.end[np.r_[apart, -1]].tolist()
        intervals += [
            PathInterval(key_of(profile, number, False), *each) for each in zip(*bounds, strict=True)
        ]
        rows, time = _host_events(profile, number, here, start, end)
        ids.append(rows)
        lengths.append(time)
    longest = np.concatenate(ids)[np.argsort(-np.concatenate(lengths), kind="stable")[:MOST_EVENTS]]
    intervals.sort(key=lambda each: each.start_ns - each.end_ns)
    return PathHighlight(
        steps.names[chosen] if steps.recorded else None,
        is_approximate(profile),
        places_of(profile, sorted_unique(longest).tolist()),
        sorted(intervals[:MOST_INTERVALS], key=lambda each: each.start_ns),
    )


def _host_events(
    profile: Profile, thread: int, on_path: Intervals, start: int, end: int
) -> tuple[Ints, Ints]:
    """The thread's events that lie mostly on the path, and for how long. A blocking call does not."""
    host, rows = profile.host, profile.host.rows_of(thread)
    near = (
        np.flatnonzero((host.start[rows] < on_path.end[-1]) & (host.end[rows] > on_path.start[0]))
        + rows.start
    )
    time = on_path.overlap(host.start[near], host.end[near])
    in_window = np.minimum(host.end[near], end) - np.maximum(host.start[near], start)
    kept = (2 * time > in_window) & (host.kind[near] != Kind.STEP)
    return near[kept], time[kept]
