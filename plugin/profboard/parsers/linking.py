"""Join sorted raw tables: device work to its launch and operator, backward nodes to forward operators."""

import numpy as np

from profboard.model.arrays import NONE, Ints, find, lookup
from profboard.model.events import Events, Kind
from profboard.model.nesting import innermost, nearest
from profboard.parsers.batch import Table, is_blank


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


def forward_operators(events: Events, host: Table, links: Table) -> Ints:
    forward = np.full(len(events), NONE, np.int32)
    _link_by_sequence(host, forward)
    rows = innermost(events, links["track"], links["time"])
    is_start = links["kind"] == 0
    sources = lookup(rows[is_start], find(links["id"][is_start], links["id"][~is_start]))
    targets = rows[~is_start]
    unlinked = (targets >= 0) & (lookup(forward, targets) < 0)
    forward[targets[unlinked]] = sources[unlinked]
    return forward


def _link_by_sequence(host: Table, forward: Ints) -> None:
    """Of the operators that share a node's sequence number, the last to start before it made the node."""
    sequence = np.maximum(host["forward_sequence"], host["backward_sequence"])
    rows = np.flatnonzero(sequence >= 0)
    rows = rows[np.lexsort([host["start"][rows], sequence[rows]])]
    is_forward = host["forward_sequence"][rows] >= 0
    latest = lookup(rows, np.maximum.accumulate(np.where(is_forward, np.arange(len(rows)), NONE)))
    linked = ~is_forward & (lookup(sequence, latest) == sequence[rows])
    forward[rows[linked]] = latest[linked]
