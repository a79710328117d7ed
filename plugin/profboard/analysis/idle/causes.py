"""Idle time by cause, by function, by event and by gap."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import msgspec
import numpy as np

from profboard.analysis.result import Result, us
from profboard.analysis.shared.search import Search, searchable_cause
from profboard.facts.attribution import IDLE, Cause, attribute, idle_time
from profboard.facts.gaps import find_gaps
from profboard.facts.pieces import Pieces, pieces
from profboard.facts.scope import Scope
from profboard.facts.source import call_paths
from profboard.facts.threads import event_names
from profboard.model.arrays import Ints, group_rows, largest_by, lookup, sum_by
from profboard.model.intervals import Intervals

NO_EVENT = "(no recorded event)"

GapKey = Literal["start_ns", "duration_us", "host_us"]


class IdleRow(msgspec.Struct):
    """Idle time that has something in common. The other fields are those of its largest part."""

    name: str
    """Of the loader, the blocking call, or else the innermost event or frame."""
    source: str | None
    cause: str
    idle_us: float
    idle_per_step_us: float | None
    idle_share: float
    """Of all idle time."""
    event_id: int | None


class Gap(msgspec.Struct):
    start_ns: int
    end_ns: int
    duration_us: float
    host_us: float
    """The part in which the host was late."""
    cause: str
    """With `source`, of its largest part."""
    source: str | None
    next_work: str | None


class GapList(Result):
    total: int
    gaps: list[Gap]


@dataclass(frozen=True)
class _Sums:
    cause: Ints
    path: Ints
    name: Ints
    idle: Ints
    event: Ints
    """That of a long piece."""

    def merged(self, *keys: Ints) -> "_Sums":
        """One entry per combination of the keys, described by its largest part."""
        groups, firsts = group_rows(*keys)
        at = largest_by(groups, self.idle, len(firsts))
        return _Sums(
            self.cause[at],
            self.path[at],
            self.name[at],
            sum_by(groups, self.idle, len(firsts)),
            self.event[at],
        )

    @staticmethod
    def joined(batches: Iterable["_Sums"]) -> "_Sums":
        nothing = [np.zeros(0, np.int64)] * 5
        return _Sums(
            *map(np.concatenate, zip(nothing, *(vars(each).values() for each in batches), strict=True))
        )


def _sums(batch: Pieces, name: Ints) -> _Sums:
    cause = np.full(len(name), batch.cause, np.int8)
    return _Sums(cause, batch.credit.path, name, batch.time.lengths, batch.event).merged(
        name, batch.credit.path
    )


def idle_rows(scope: Scope) -> tuple[list[IdleRow], list[IdleRow], list[IdleRow]]:
    """By cause, by function, and by name and function. Each list adds up to the idle time."""
    function = call_paths(scope.profile).functions
    found = _Sums.joined(_sums(each, event_names(scope.profile, each.event)) for each in pieces(scope, IDLE))
    fine = found.merged(found.cause, found.name, function(found.path))
    coarse = found.merged(found.cause, function(found.path))
    return (
        _rows(scope, coarse.merged(coarse.cause)),
        _rows(scope, coarse.merged(function(coarse.path))),
        _rows(scope, fine.merged(fine.name, function(fine.path))),
    )


def _rows(scope: Scope, found: _Sums) -> list[IdleRow]:
    """The largest first."""
    profile = scope.profile
    paths, total, order = call_paths(profile), int(found.idle.sum()), np.argsort(-found.idle, kind="stable")
    columns = (
        column[order].tolist() for column in (found.name, found.path, found.cause, found.idle, found.event)
    )
    keys = [cause.key for cause in Cause]
    return [
        IdleRow(
            profile.names[name] if name >= 0 else NO_EVENT,
            paths.source_name(path),
            keys[cause],
            us(idle),
            scope.per_step(us(idle)),
            idle / total,
            event if event >= 0 else None,
        )
        for name, path, cause, idle, event in zip(*columns, strict=True)
    ]


def list_gaps(
    scope: Scope,
    sort: GapKey,
    descending: bool,
    search: str,
    page: slice,
) -> GapList:
    """A gap that spans two steps is one gap in each. The search is in its cause, source and next work."""
    if scope.device is None:
        return GapList(0, [])
    profile, gaps = scope.profile, find_gaps(scope.profile, scope.device)
    idle, gap, _ = gaps.idle.cut(idle_time(scope) & scope.windows)
    if words := Search(search):
        paths, (cause, path) = call_paths(profile), _largest_parts(scope, idle)
        causes = {int(each): searchable_cause(each.key) for each in Cause}
        kept = words.is_complete(
            words.bits(profile.names)[lookup(profile.device.name, gaps.work[gap])]
            | words.bits(paths.names)[lookup(paths.source, path)]
            | words.bits(causes.get(each, "") for each in range(max(causes) + 1))[cause]
        )
        idle, gap = idle.where(kept), gap[kept]
    late = attribute(scope).late.overlap(idle.start, idle.end)
    values = {"start_ns": idle.start, "duration_us": idle.end - idle.start, "host_us": late}[sort]
    shown = np.argsort(-values if descending else values, kind="stable")[page]
    in_order = np.sort(shown)
    cause, path = _largest_parts(scope, idle.where(in_order))
    at, following = np.searchsorted(in_order, shown), lookup(profile.device.name, gaps.work[gap[shown]])
    columns = (idle.start[shown], idle.end[shown], late[shown], cause[at], path[at], following)
    rows = [
        Gap(
            start,
            end,
            us(end - start),
            us(host),
            Cause(why).key,
            call_paths(profile).source_name(where),
            profile.names[name] if name >= 0 else None,
        )
        for start, end, host, why, where, name in zip(*(each.tolist() for each in columns), strict=True)
    ]
    return GapList(len(idle), rows)


def _largest_parts(scope: Scope, gaps: Intervals) -> tuple[Ints, Ints]:
    """Each gap's largest cause, and a path of the function that has the most of that."""
    found = _Sums.joined(_sums(each, gaps.locate(each.time.start)) for each in pieces(scope, Cause, gaps))
    found = found.merged(found.name, found.cause, call_paths(scope.profile).functions(found.path))
    found = found.merged(found.name, found.cause)
    found = found.merged(found.name)
    return found.cause, found.path
