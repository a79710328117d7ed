"""The actions and modules that Lightning marks as ranges in a trace."""

import re

import msgspec
import numpy as np

from profboard.analysis.actions.rows import TOTAL, ActionRow, as_tree
from profboard.analysis.result import us
from profboard.model.arrays import NONE, Ints, count_by, group_rows, lookup, max_by, min_by, sum_by
from profboard.model.intervals import Intervals
from profboard.model.memo import stored
from profboard.model.nesting import find_parents
from profboard.model.profile import Profile

_PREFIX = r"^\[pl\]\[(profile|module)\]"


class TracedActions(msgspec.Struct):
    rank: int | None
    rows: list[ActionRow]


@stored
def traced_actions(profile: Profile) -> TracedActions:
    host = profile.host
    rows = np.flatnonzero(profile.named(host, _PREFIX))
    if not len(rows):
        return TracedActions(profile.environment.rank, [])
    start, end = host.start[rows], host.end[rows]
    # Steps cross these ranges, so they are nested again among themselves.
    parent = find_parents(host.track[rows], start, end)
    action, firsts = group_rows(host.name[rows])
    size, duration, around = len(firsts), end - start, lookup(action, parent)
    names = [profile.names[name] for name in host.name[rows[firsts]].tolist()]
    short_names = [re.sub(_PREFIX, "", name) for name in names]

    calls, times = count_by(action, size), sum_by(action, duration, size)
    has_inner, inner_times = count_by(around, size) > 0, sum_by(around, duration, size)
    is_longest = duration == max_by(action, duration, size)[action]
    longest = min_by(action[is_longest], rows[is_longest], size)
    on_device = sum_by(action, _launched_time(profile, start, end), size)
    has_device = bool((profile.device.launch >= 0).any())
    usual, is_always = _usual_parents(action, around, duration, size)
    listed = [
        ActionRow(
            name=short_names[at],
            kind="module" if names[at].startswith("[pl][module]") else "action",
            parent=short_names[usual[at]] if usual[at] >= 0 else None,
            nesting="inside" if is_always[at] else "partly",
            mean_us=us(times[at] / calls[at]),
            calls=int(calls[at]),
            total_us=us(times[at]),
            unaccounted_us=us(times[at] - inner_times[at])
            if has_inner[at] and inner_times[at] <= times[at]
            else None,
            device_us=us(on_device[at]) if has_device else None,
            event_id=int(longest[at]),
        )
        for at in range(size)
    ]
    whole = int(host.end.max() - host.start.min())
    total = ActionRow(
        name=TOTAL,
        kind="total",
        nesting="inside",
        calls=len(rows),
        total_us=us(whole),
        unaccounted_us=us(whole - Intervals.union(start, end).length),
        device_us=us(profile.device.duration.sum()) if has_device else None,
    )
    return TracedActions(profile.environment.rank, as_tree(total, listed))


def _usual_parents(action: Ints, around: Ints, duration: Ints, size: int) -> tuple[Ints, Ints]:
    """For each action, the one that most of its time lies in, and whether that is its only place."""
    pair, firsts = group_rows(action, around)
    usual = np.full(size, NONE, np.int32)
    for first in firsts[np.argsort(sum_by(pair, duration, len(firsts)), kind="stable")].tolist():
        usual[action[first]] = around[first]
    return usual, (count_by(action[firsts], size) == 1).astype(np.int8)


def _launched_time(profile: Profile, start: Ints, end: Ints) -> Ints:
    """The device work launched in each window by any thread, as the backward pass has its own."""
    device = profile.device
    work = np.flatnonzero(device.launch >= 0)
    launched = profile.host.start[device.launch[work]]
    order = np.argsort(launched, kind="stable")
    launched, running = launched[order], np.r_[0, np.cumsum(device.duration[work][order])]
    times: Ints = running[np.searchsorted(launched, end)] - running[np.searchsorted(launched, start)]
    return times
