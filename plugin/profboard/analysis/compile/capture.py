"""What torch.compile marks in a profile, and which operators and device work ran inside its graph calls."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from profboard.facts.coverage import NOTABLE_LOST_SHARE, find_coverage
from profboard.facts.scope import Scope
from profboard.model.arrays import (
    NONE,
    Ints,
    Mask,
    count_by,
    group_rows,
    lookup,
    min_by,
    search,
    sorted_unique,
    sum_by,
)
from profboard.model.derived import derived
from profboard.model.events import Events, Kind
from profboard.model.nesting import outermost
from profboard.model.profile import Profile
from profboard.model.roles import Role

Status = Literal["measured", "unmarked", "eager"]
"""There are graph calls; there is compiled code but no marker of its graphs; there is neither."""
_MARKERS = Role.WRAPPER | Role.COMPILED_REGION | Role.GUARDS | Role.GRAPH_PROLOGUE | Role.GRAPH_CALL


@dataclass(frozen=True)
class Markers:
    """Rows of `Profile.host`, in order."""

    compiling: Ints
    """The outermost phases of compilation."""
    regions: Ints
    calls: Ints
    """Graph calls: the outermost marker of each, apart from those made while compiling."""


@derived
def find_markers(profile: Profile) -> Markers:
    host = profile.host
    compiling = np.flatnonzero(outermost(host, host.having(Role.COMPILING)))
    is_call = host.having(Role.GRAPH_CALL)
    is_call[is_call] = holder(host, compiling, np.flatnonzero(is_call)) < 0
    regions = np.flatnonzero(host.having(Role.COMPILED_REGION))
    return Markers(compiling, regions, np.flatnonzero(outermost(host, is_call)))


def rows_in(scope: Scope, role: Role) -> Ints:
    """The host events with such a role that begin in the scope."""
    rows = np.flatnonzero(scope.profile.host.having(role))
    return rows[scope.holds(scope.profile.host.start[rows])]


def holder(events: Events, holders: Ints, rows: Ints) -> Ints:
    """For each row, the position of the innermost of `holders` that is it or its ancestor, or NONE."""
    at = (search(holders, rows, "right") - 1).astype(np.int32)
    after = events.after[holders]
    if (holders[1:] >= after[:-1]).all():
        at[rows >= lookup(after, at)] = NONE
        return at
    above = np.arange(-1, len(holders) - 1, dtype=np.int32)
    for found, wanted in ((above, holders), (at, rows)):
        open_rows = np.flatnonzero(found >= 0)
        while len(open_rows):
            open_rows = open_rows[after[found[open_rows]] <= wanted[open_rows]]
            found[open_rows] = above[found[open_rows]]
            open_rows = open_rows[found[open_rows] >= 0]
    return at


def holds(events: Events, rows: Ints, inner: Ints) -> Mask:
    """Which rows have one of `inner` among their descendants."""
    following = lookup(inner, np.where((at := search(inner, rows, "right")) < len(inner), at, NONE))
    return (following >= 0) & (following < events.after[rows])


def launches(profile: Profile) -> Ints:
    """For each device event, the host event that stands for its launch, or NONE."""
    device = profile.device
    return np.where(device.launch >= 0, device.launch, device.operator)


@dataclass(frozen=True)
class Capture:
    # One entry per graph call, as in `Markers.calls`.
    graph: Ints
    """Calls of one graph have the same number. NONE where nothing tells graphs apart."""
    fused: Mask
    """Its operators may have been fused, and so may have left no event."""
    call_time: Ints
    """Its operators' time or, if fused, its own."""

    operators: Ints
    """The outermost real operators in `Profile.host`, without compilation and gradient accumulation."""
    call_of_operator: Ints
    host_time: Ints
    exposed_time: Ints
    """The part of the host time that no device work hides."""
    device_time: Ints

    work: Ints
    """The rows of `Profile.device` launched in the profile, without the same two and communication."""
    call_of_work: Ints
    operator_of_work: Ints
    """A position in `operators`, or NONE."""


@derived
def find_capture(profile: Profile) -> Capture:
    host, markers = profile.host, find_markers(profile)
    calls, compiling = markers.calls, markers.compiling
    left_out = sorted_unique(compiling, np.flatnonzero(host.having(Role.GRADIENT_ACCUMULATION)))
    operators = _outermost_operators(profile, left_out)
    call_of_operator = holder(host, calls, operators)

    launch = launches(profile)
    work = np.flatnonzero(
        (launch >= 0) & (holder(host, left_out, launch) < 0) & ~profile.device.having(Role.COMMUNICATION)
    )
    call_of_work = holder(host, calls, launch[work])

    fusing = np.flatnonzero(host.having(Role.FUSING | Role.GENERATED | Role.GRAPH_LAUNCH))
    generated = profile.device.having(Role.GENERATED, work)
    fused = np.zeros(len(calls) + 1, bool)
    fused[holder(host, calls, fusing)] = fused[call_of_work[generated]] = True
    host_time, operator_of_work = _own_time(profile, operators), holder(host, operators, launch[work])
    start, end = host.start[operators], host.end[operators]
    hidden = profile.device.covered(work).overlap(start, end)
    return Capture(
        graph=_graphs(profile),
        fused=fused[:-1],
        call_time=np.where(
            fused[:-1], _own_time(profile, calls), sum_by(call_of_operator, host_time, len(calls))
        ),
        operators=operators,
        call_of_operator=call_of_operator,
        host_time=host_time,
        exposed_time=np.minimum(host_time, end - start - hidden),
        device_time=sum_by(operator_of_work, profile.device.duration[work], len(operators)),
        work=work,
        call_of_work=call_of_work,
        operator_of_work=operator_of_work,
    )


def _own_time(profile: Profile, rows: Ints) -> Ints:
    """Of events that do not nest: without compiling, and without waiting for a device or for peers."""
    host = profile.host
    others = Role.COMPILING | Role.BLOCKING | Role.QUEUE_FULL | Role.HOST_COLLECTIVE
    inner = np.flatnonzero(outermost(host, host.having(others)))
    own = host.duration[rows] - sum_by(holder(host, rows, inner), host.duration[inner], len(rows))
    return np.maximum(
        own - profile.marks.covered(Role.QUEUE_FULL).overlap(host.start[rows], host.end[rows]), 0
    )


@derived
def status(profile: Profile) -> Status:
    device = profile.device
    if len(find_markers(profile).calls):
        # A server replays most of its graphs past their markers.
        capture = find_capture(profile)
        inside = capture.call_of_work[device.having(Role.GENERATED, capture.work)] >= 0
        return "measured" if 2 * inside.sum() >= len(inside) else "unmarked"
    ran = profile.host.has_any(Role.COMPILED_REGION | Role.GENERATED) or device.has_any(Role.GENERATED)
    return "unmarked" if ran else "eager"


def lacks_device_work(scope: Scope) -> Mask:
    """For each step, whether its launches left too little device work to tell where the time goes."""
    profile, steps, coverage = scope.profile, scope.steps, find_coverage(scope.profile)
    step = steps.at(profile.host.start[coverage.launches])
    lacks = count_by(step[coverage.is_lost], len(steps)) > NOTABLE_LOST_SHARE * count_by(step, len(steps))
    captures = coverage.capturing.overlap(steps.host_start, steps.host_end) > 0
    return lacks | captures | (not len(find_capture(profile).work))


def _outermost_operators(profile: Profile, left_out: Ints) -> Ints:
    host = profile.host
    is_real = host.of_kind(Kind.OPERATOR) & ~host.having(_MARKERS | Role.REPLAYED)
    rows = np.flatnonzero(is_real)
    # A name without a namespace that holds operators is a custom autograd function or the like.
    wraps = ~host.having(Role.NAMESPACED, rows) & holds(host, rows, rows)
    is_real[rows[wraps | holds(host, rows, find_markers(profile).calls)]] = False
    rows = np.flatnonzero(outermost(host, is_real))
    return rows[holder(host, left_out, rows) < 0]


def _graphs(profile: Profile) -> Ints:
    """A graph is known by the key in its marker, else by its place in its region."""
    host, markers = profile.host, find_markers(profile)
    calls = markers.calls
    if not len(calls):
        return np.zeros(0, np.int32)
    labelled = [name for name, parts in profile.name_parts.items() if parts.label]
    keyed = np.flatnonzero(host.having(Role.GRAPH_CALL))
    keyed = keyed[np.isin(host.name[keyed], labelled) & (holder(host, markers.compiling, keyed) < 0)]
    key = lookup(host.name, min_by(holder(host, calls, keyed), keyed, len(calls), NONE))

    region_call = holder(host, markers.regions, calls)
    region = lookup(host.name[markers.regions], region_call)
    region[~np.isin(region, labelled)] = NONE
    order = np.argsort(region_call, kind="stable")
    place = np.empty(len(calls), np.int64)
    place[order] = np.arange(len(calls)) - np.searchsorted(region_call[order], region_call[order])

    is_backward = host.having(Role.AUTOGRAD_NODE, calls)
    forward = np.maximum(host.forward[calls], lookup(host.forward, host.parent[calls]))
    forward_call = np.where(is_backward, holder(host, calls, forward), np.arange(len(calls)))
    region, place = lookup(region, forward_call), lookup(place, forward_call)
    has_key = key >= 0
    graph, _ = group_rows(
        key, *(np.where(has_key, NONE, column) for column in (region, place, is_backward.astype(np.int8)))
    )
    return np.where(has_key | (region >= 0), graph, NONE)
