"""Join sorted raw tables: device work to its launch and operator, backward nodes to forward operators."""

from dataclasses import fields
from enum import IntEnum

import numpy as np

from profboard.model.arrays import NONE, Ints, find, lookup, sorted_unique
from profboard.model.events import Events, Kind
from profboard.model.nesting import innermost, nearest
from profboard.model.profile import Profile
from profboard.parsers.batch import Table, is_blank


class End(IntEnum):
    """What a row of the links is."""

    FORWARD = 0
    BACKWARD = 1
    LAUNCH = 2
    WORK = 3
    FLOW_START = 4
    FLOW_STEP = 5
    FLOW_END = 6
    FLOW_END_AT_NEXT = 7
    """It belongs to the next event that starts, and not to the one around it."""


def calls(host: Table, correlations: Ints) -> Ints:
    """The runtime call with each correlation id."""
    if is_blank(correlations) or not len(correlations):
        return np.broadcast_to(np.int32(NONE), len(correlations))
    return find(host["correlation"], correlations)


def launching_operators(host: Table, device: Table) -> Ints:
    """The operator that the recorder names, if it contains the launch; else the innermost that does."""
    launch = device["launch"]
    enclosing = lookup(nearest(host["parent"], host["kind"] != Kind.RUNTIME), launch)
    has_id = device["external"] >= 0
    # For some years the recorder wrote a copy of the correlation id there.
    if np.array_equal(device["external"][has_id], device["correlation"][has_id]):
        return enclosing
    named = find(host["external"], device["external"])
    launched_at = lookup(host["start"], launch)
    contains = (
        (lookup(host["track"], named) == lookup(host["track"], launch))
        & (lookup(host["start"], named) <= launched_at)
        & (lookup(host["end"], named) >= launched_at)
    )
    # Without a launch, or without an operator on its thread, the id is the only evidence.
    return np.where((named >= 0) & (contains | (enclosing < 0)), named, enclosing)


def forward_operators(host: Table, links: Table) -> Ints:
    events = _without_roles(host)
    forward = np.full(len(events), NONE, np.int32)
    _link_by_sequence(host, forward)
    sources, targets = _arrows(links, (End.FORWARD, End.BACKWARD), events, events)
    unlinked = (targets >= 0) & (lookup(forward, targets) < 0)
    forward[targets[unlinked]] = sources[unlinked]
    return forward


def _arrows(links: Table, kinds: tuple[End, End], origin: Events, target: Events) -> tuple[Ints, Ints]:
    """The rows at which each arrow with such ends begins and ends, or NONE."""
    begins, ends = (np.flatnonzero(links["kind"] == each) for each in kinds)
    sources = innermost(origin, links["track"][begins], links["time"][begins])
    return (
        lookup(sources, find(links["id"][begins], links["id"][ends])),
        innermost(target, links["track"][ends], links["time"][ends]),
    )


def launches(host: Table, device: Table, links: Table) -> Ints:
    """The runtime call with the work's correlation id, or the event at which a flow to the work begins."""
    launch = calls(host, device["correlation"])
    if (links["kind"] == End.WORK).any():
        sources, targets = _arrows(
            links, (End.LAUNCH, End.WORK), _without_roles(host), _without_roles(device)
        )
        launch = launch.copy()
        launch[targets[targets >= 0]] = sources[targets >= 0]
    return launch


def _without_roles(table: Table) -> Events:
    return Events(**{each.name: table.get(each.name, ()) for each in fields(Events)})


def _link_by_sequence(host: Table, forward: Ints) -> None:
    """Of the operators that share a node's sequence number, the last to start before it made the node."""
    sequence = np.maximum(host["forward_sequence"], host["backward_sequence"])
    rows = np.flatnonzero(sequence >= 0)
    rows = rows[np.lexsort([host["start"][rows], sequence[rows]])]
    is_forward = host["forward_sequence"][rows] >= 0
    latest = lookup(rows, np.maximum.accumulate(np.where(is_forward, np.arange(len(rows)), NONE)))
    linked = ~is_forward & (lookup(sequence, latest) == sequence[rows])
    forward[rows[linked]] = latest[linked]


def flows(profile: Profile, links: Table) -> Ints:
    """The event ids at both ends of each arrow. A flow with steps is several arrows."""
    rows = np.flatnonzero(links["kind"] >= End.FLOW_START)
    if not len(rows):
        return profile.flows
    rows = rows[np.lexsort([links[name][rows] for name in ("kind", "time", "id")])]
    flow, kind, track, time = (links[name][rows] for name in ("id", "kind", "track", "time"))
    events, distance = np.full(len(rows), NONE, np.int64), np.full(len(rows), np.iinfo(np.int64).max)
    at_next = np.flatnonzero(kind == End.FLOW_END_AT_NEXT)
    for table in (profile.host, profile.marks):
        # An instant holds nothing, so the flow belongs to the event around it.
        found = lookup(nearest(table.parent, ~table.of_kind(Kind.INSTANT)), innermost(table, track, time))
        for number in sorted_unique(track[at_next]).tolist():
            asked, own = at_next[track[at_next] == number], table.rows_of(number)
            later = own.start + np.searchsorted(table.start[own], time[asked])
            found[asked] = np.where(later < own.stop, later, NONE)
        away = np.abs(lookup(table.start, found) - time)
        nearer = (found >= 0) & (away < distance)
        events[nearer], distance[nearer] = found[nearer] + profile.first_id(table), away[nearer]
    joined = (flow[:-1] == flow[1:]) & (kind[:-1] < End.FLOW_END) & (kind[1:] > End.FLOW_START)
    arrows = np.column_stack([events[:-1], events[1:]])[joined]
    bound: Ints = arrows[(arrows >= 0).all(axis=1)]
    return bound
