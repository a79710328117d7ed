"""A report's rows in the order of their tree, from its text or from the ranges in a trace."""

from collections import defaultdict
from typing import Literal

import msgspec
import numpy as np

from profboard.analysis.result import us
from profboard.model.actions import ActionReport, Nesting
from profboard.model.arrays import NONE, Ints, count_by, group_rows, largest_by, lookup, sum_by
from profboard.model.intervals import Intervals
from profboard.model.nesting import find_parents
from profboard.model.profile import Profile
from profboard.model.roles import Role

TOTAL = "Total"
# Reports print five significant digits.
_ROUNDING = 1e-4


class ActionRow(msgspec.Struct, kw_only=True):
    name: str
    kind: Literal["total", "action", "module"] = "action"
    parent: str | None = None
    """None for an action that lies in no other."""
    nesting: Nesting = "unknown"
    indent: int = 0
    mean_us: float | None = None
    calls: int | None = None
    total_us: float | None
    """None if the report counted only a part of it."""
    total_share: float | None = None
    """Of the Total row."""
    unaccounted_us: float | None = None
    """Its time outside the actions in it. None if it holds none, or if they add up to more."""
    device_us: float | None = None
    event_id: int | None = None

    @property
    def known_us(self) -> float:
        return self.total_us or 0


def as_tree(
    total: ActionRow | None, rows: list[ActionRow], parents: list[int] | None = None
) -> list[ActionRow]:
    """Each row after its parent, longest first, with its indent and its share of the total.

    Where names repeat, `parents` has the position of each row's parent.
    """
    if parents is None:
        position = {row.name: at for at, row in enumerate(rows)}
        parents = [position.get(row.parent or "", NONE) for row in rows]
    children = defaultdict(list)
    for at in sorted(range(len(rows)), key=lambda at: -rows[at].known_us):
        children[parents[at]].append(at)
    listed = [total] if total else []
    top = len(listed)
    while children:
        # Names can nest in a circle, which is cut at its longest row.
        roots = children.pop(NONE if NONE in children else next(iter(children)))
        for at in roots:
            if rows[at].parent is not None:
                rows[at].parent, rows[at].nesting = None, "unknown"
        pending = [(at, top) for at in reversed(roots)]
        while pending:
            at, indent = pending.pop()
            rows[at].indent = indent
            listed.append(rows[at])
            pending += [(child, indent + 1) for child in reversed(children.pop(at, []))]
    for row in listed:
        row.total_share = row.known_us / total.total_us if total and total.total_us else None
    return listed


def reported_rows(report: ActionReport) -> list[ActionRow]:
    rows = [
        ActionRow(
            name=action.name,
            kind="module" if action.is_module else "action",
            mean_us=None if action.mean_seconds is None else microseconds(action.mean_seconds),
            calls=action.calls,
            total_us=None if action.name in report.cut_short else microseconds(action.seconds),
        )
        for action in report.actions
    ]
    inner: dict[str | None, float] = defaultdict(float)
    for row in rows:
        row.parent, row.nesting = report.places.get(row.name, (None, "unknown"))
        if row.nesting != "unknown":
            inner[row.parent] += row.known_us
    # Function tables give times to a millisecond.
    slack = 1000 * len(rows) if report.kind == "functions" else 0
    for row in rows:
        row.unaccounted_us = _rest(row.known_us, inner.get(row.name), slack)
    if report.seconds is None:
        return as_tree(None, rows)
    total_us = microseconds(report.seconds)
    rest = _rest(total_us, inner.get(None))
    total = ActionRow(
        name=TOTAL, kind="total", nesting="inside", calls=report.calls, total_us=total_us, unaccounted_us=rest
    )
    return as_tree(total, rows)


def microseconds(seconds: float) -> float:
    return round(seconds * 1e6, 6)


def _rest(whole: float, parts: float | None, slack: float = 0) -> float | None:
    if parts is None or parts > whole * (1 + _ROUNDING) + slack:
        return None
    return round(max(whole - parts, 0.0), 6)


class TracedActions(msgspec.Struct):
    rank: int | None
    rows: list[ActionRow]


def traced_actions(profile: Profile) -> TracedActions:
    host = profile.host
    rows = np.flatnonzero(host.having(Role.ACTION))
    if not len(rows):
        return TracedActions(profile.environment.rank, [])
    start, end = host.start[rows], host.end[rows]
    # Steps cross these ranges, so they are nested again among themselves.
    parent = find_parents(host.track[rows], start, end)
    action, firsts = group_rows(_paths(host.name[rows], parent))
    size, duration, around = len(firsts), end - start, lookup(action, parent)
    names = [profile.parts_of(name).label or "" for name in host.name[rows[firsts]]]
    is_module = host.having(Role.MODULE_RANGE, rows[firsts])

    calls, times = count_by(action, size), sum_by(action, duration, size)
    has_inner, inner_times = count_by(around, size) > 0, sum_by(around, duration, size)
    longest = rows[largest_by(action, duration, size)]
    on_device = sum_by(action, _launched_time(profile, start, end), size)
    has_device = bool((profile.device.launch >= 0).any())
    above = around[firsts].tolist()
    listed = [
        ActionRow(
            name=names[at],
            kind="module" if is_module[at] else "action",
            parent=names[above[at]] if above[at] >= 0 else None,
            nesting="inside",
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
    return TracedActions(profile.environment.rank, as_tree(total, listed, above))


def _paths(name: Ints, parent: Ints) -> Ints:
    """Equal for ranges of one name under the same names, so that a row has only time of its parent's."""
    path, count = np.full(len(name), NONE, np.int64), 0
    waiting = np.arange(len(name))
    while len(waiting):
        is_ready = lookup(path, parent[waiting], 0) >= 0
        level, waiting = waiting[is_ready], waiting[~is_ready]
        group, firsts = group_rows(lookup(path, parent[level]), name[level])
        path[level], count = count + group, count + len(firsts)
    return path


def _launched_time(profile: Profile, start: Ints, end: Ints) -> Ints:
    """The device work launched in each window by any thread, as the backward pass has its own."""
    device = profile.device
    work = np.flatnonzero(device.launch >= 0)
    launched = profile.host.start[device.launch[work]]
    order = np.argsort(launched, kind="stable")
    launched, running = launched[order], np.r_[0, np.cumsum(device.duration[work][order])]
    times: Ints = running[np.searchsorted(launched, end)] - running[np.searchsorted(launched, start)]
    return times
