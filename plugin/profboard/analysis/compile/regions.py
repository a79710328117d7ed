"""The frames that Dynamo compiled, what their guards cost, and where their graphs break."""

from dataclasses import dataclass

import msgspec
import numpy as np

from profboard.analysis.compile.capture import find_capture, find_markers, holder
from profboard.analysis.compile.costs import Cost, costliest_first, first_names, region_id
from profboard.analysis.result import us
from profboard.facts.scope import Scope
from profboard.facts.source import call_paths, host_paths
from profboard.model.arrays import NONE, Ints, Mask, count_by, lookup, sorted_unique, sum_by
from profboard.model.derived import derived
from profboard.model.names import parse_frame
from profboard.model.profile import Profile
from profboard.model.roles import Role


class Region(msgspec.Struct):
    name: str
    """`0/1` is frame 0 after one recompilation."""
    source: str | None
    calls: int
    total_us: float
    """With the regions that it calls or resumes in."""
    calls_per_step: float | None
    per_step_us: float | None
    graph_calls: int | None
    graph_us: float | None
    eager_us: float | None
    guard_us: float
    event_id: int


class GraphBreak(Cost):
    """The times are those of its eager operators, and unknown if the region's graph has no marker."""

    region: str
    """The first region whose graph ends here. The frame's recompilations break at the same place."""
    source: str | None
    """The line at which it resumes, else the function that ran eagerly, else the region's own."""
    resumes_in: list[str]
    operators: list[str]
    """Those that ran eagerly in the region, most costly first."""
    guard_us: float
    """Of the regions that it resumes in, which an unbroken graph would not pay."""
    event_id: int


@dataclass(frozen=True)
class _RegionCalls:
    """One entry per row of `Markers.regions`."""

    name: Ints
    caller: Ints
    guard_time: Ints
    graph_calls: Ints
    graph_time: Ints
    unmarked: Mask
    """It ran a graph that left no marker, so that its operators cannot be told from eager ones."""
    # One entry per eager operator in a region.
    eager: Ints
    """A position in `Capture.operators`."""
    region_of_eager: Ints


def regions(scope: Scope) -> list[Region]:
    """In the order in which they first ran."""
    profile = scope.profile
    host, rows = profile.host, find_markers(profile).regions
    if not len(rows):
        return []
    found, duration = _region_calls(profile), host.end[rows] - host.start[rows]
    eager_time = sum_by(found.region_of_eager, find_capture(profile).host_time[found.eager], len(rows))
    listed = []
    for name, calls in _by_name(scope, found.name):
        is_marked = not found.unmarked[calls].any()
        listed.append(
            Region(
                name=region_id(profile, name),
                source=_function(profile, int(rows[calls[0]])),
                calls=len(calls),
                total_us=us(duration[calls].sum()),
                calls_per_step=scope.per_step(len(calls)),
                per_step_us=scope.per_step(us(duration[calls].sum())),
                graph_calls=int(found.graph_calls[calls].sum()) if is_marked else None,
                graph_us=us(found.graph_time[calls].sum()) if is_marked else None,
                eager_us=us(eager_time[calls].sum()) if is_marked else None,
                guard_us=us(found.guard_time[calls].sum()),
                event_id=int(rows[calls[duration[calls].argmax()]]),
            )
        )
    return listed


def graph_breaks(scope: Scope) -> list[GraphBreak]:
    """The regions that go on in another region or run operators eagerly, most costly first."""
    profile = scope.profile
    host, rows, found = profile.host, find_markers(profile).regions, _region_calls(profile)
    capture = find_capture(profile)
    is_evidence = ~host.having(Role.BOOKKEEPING, capture.operators[found.eager])
    is_broken = count_by(np.r_[found.caller, found.region_of_eager[is_evidence]], len(rows)) > 0
    breaks = []
    for _, calls in _by_name(scope, first_names(profile)):
        broken = calls[is_broken[calls]]
        if not len(broken):
            continue
        resumed = np.flatnonzero(np.isin(found.caller, broken))
        chosen = found.eager[np.isin(found.region_of_eager, broken)]
        eager, on_device = capture.operators[chosen], capture.device_time[chosen]
        cost = np.maximum(capture.exposed_time[chosen], on_device)
        names, of_eager = np.unique(host.name[eager], return_inverse=True)
        costs = sum_by(of_eager, cost, len(names))
        is_marked = not found.unmarked[broken].any()
        breaks.append(
            GraphBreak(
                region=region_id(profile, found.name[broken[0]]),
                source=_break_source(profile, int(rows[broken[0]]), rows[resumed[:1]], eager[:1]),
                resumes_in=[region_id(profile, each) for each in sorted_unique(found.name[resumed])],
                operators=[profile.names[each] for each in names[np.argsort(-costs, kind="stable")]],
                calls=len(broken),
                host_us=us(capture.host_time[chosen].sum()) if is_marked else None,
                exposed_us=us(capture.exposed_time[chosen].sum()) if is_marked else None,
                device_us=us(on_device.sum()) if is_marked else None,
                guard_us=us(found.guard_time[resumed].sum()),
                event_id=int(eager[cost.argmax()] if len(eager) else rows[resumed[0]]),
            )
        )
    return costliest_first(scope, breaks)


@derived
def _region_calls(profile: Profile) -> _RegionCalls:
    host, markers, capture = profile.host, find_markers(profile), find_capture(profile)
    rows, size = markers.regions, len(markers.regions)

    # The guards are checked just before the region, beside it.
    guards = np.flatnonzero(host.having(Role.GUARDS))
    latest = lookup(guards, np.searchsorted(guards, rows) - 1)
    is_own = (latest > np.r_[NONE, rows[:-1]][:size]) & (lookup(host.parent, latest) == host.parent[rows])
    is_own &= lookup(host.track, latest) == host.track[rows]
    guard_time = np.where(is_own, lookup(host.end, latest) - lookup(host.start, latest), 0)

    of_call = holder(host, rows, markers.calls)
    graph_calls = count_by(of_call, size)
    prologues = np.flatnonzero(host.having(Role.GRAPH_PROLOGUE))
    ran_graph = count_by(holder(host, rows, prologues), size) > 0 if len(prologues) else np.ones(size, bool)
    unmarked = ran_graph & (graph_calls == 0)

    region = holder(host, rows, capture.operators)
    is_eager = (capture.call_of_operator < 0) & ~lookup(unmarked, region, True)
    return _RegionCalls(
        name=host.name[rows],
        caller=holder(host, rows, host.parent[rows]),
        guard_time=guard_time,
        graph_calls=graph_calls,
        graph_time=sum_by(of_call, capture.call_time, size),
        unmarked=unmarked,
        eager=np.flatnonzero(is_eager),
        region_of_eager=region[is_eager],
    )


def _by_name(scope: Scope, name: Ints) -> list[tuple[int, Ints]]:
    """Each name, with the positions of its calls in `Markers.regions`."""
    host, rows = scope.profile.host, find_markers(scope.profile).regions
    chosen = np.flatnonzero(scope.holds(host.start[rows]))
    chosen = chosen[np.argsort(name[chosen], kind="stable")]
    names, firsts = np.unique(name[chosen], return_index=True)
    named = zip(names.tolist(), np.split(chosen, firsts[1:]), strict=False)
    return sorted(named, key=lambda each: int(host.start[rows[each[1]]].min()))


def _first_frame(profile: Profile, region: int) -> int:
    """The row of the Python function that a region runs, or NONE."""
    host, frames = profile.host, profile.frames
    on_track = frames.rows_of(int(host.track[region]))
    first = on_track.start + int(np.searchsorted(frames.start[on_track], host.start[region]))
    return first if first < on_track.stop and frames.end[first] <= host.end[region] else NONE


def _function(profile: Profile, region: int) -> str | None:
    first = _first_frame(profile, region)
    name = profile.names[profile.frames.name[first]] if first >= 0 else ""
    return name if parse_frame(name).file else None


def _break_source(profile: Profile, region: int, resumed: Ints, eager: Ints) -> str | None:
    first = np.array([_first_frame(profile, row) for row in resumed.tolist()], int)
    if profile.frames.having(Role.RESUMED, first).any():
        return profile.parts_of(profile.frames.name[first[0]]).label
    if len(eager):
        return call_paths(profile).source_name(int(host_paths(profile)[eager[0]]))
    return _function(profile, region)
