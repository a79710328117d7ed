"""Derive the phases of a step, which PyTorch marks only in part. docs/views/overview.md has the rule."""

import numpy as np

from profboard.model.arrays import Ints, Mask, lookup, sum_by
from profboard.model.events import Kind, Phase, Phases
from profboard.model.intervals import Intervals
from profboard.model.nesting import outermost
from profboard.model.profile import Profile

_LOADING = r"^enumerate\(Data(Loader|Pipe)\)#|^\[pl\]\[profile\].*(dataloader(_idx_\d+)?|\.\w+)_next$"
_AUTOGRAD_NODE = r"^autograd::engine::evaluate_function|^torch::autograd::|^[\w:]*Backward\d*$"
_GRADIENT_COPY = r"^torch\.distributed\.ddp\.reducer::|^torch::distributed::reducer::"
_SEED = r"^aten::ones_like$"
_OPTIMIZER_STEP = r"^Optimizer\.step#"
_ZERO_GRAD = r"^Optimizer\.zero_grad#"


def derive_phases(profile: Profile) -> Phases:
    host = profile.host
    if not len(host):
        return profile.phases

    def named(pattern: str) -> Mask:
        return profile.named(host, pattern)

    def covered(rows: Mask | Ints) -> Intervals:
        return Intervals.union(host.start[rows], host.end[rows])

    is_operator = host.of_kind(Kind.OPERATOR)
    is_node = is_operator & named(_AUTOGRAD_NODE)
    top_operators = outermost(host, is_operator)
    on_main = host.track == _main_thread(profile, top_operators & ~is_node, named(_OPTIMIZER_STEP))
    on_autograd_thread = np.isin(host.track, np.unique(host.track[is_node])) & ~on_main
    steps = np.flatnonzero(host.of_kind(Kind.STEP))
    boundaries = np.unique(np.r_[0, host.start[steps], host.end[steps], profile.end_ns + 1])

    loading = covered(named(_LOADING) & on_main)
    nodes = covered(is_node | named(_GRADIENT_COPY) | on_autograd_thread) - loading
    updating = _after_backward(covered(named(_OPTIMIZER_STEP)), nodes) - loading - nodes
    zeroing = covered(named(_ZERO_GRAD)) - loading - nodes - updating
    marked = loading | nodes | updating | zeroing

    rows = np.flatnonzero(top_operators & on_main)
    rows = rows[marked.locate(host.start[rows]) < 0]
    # backward() begins by making the gradient of the loss.
    next_start = np.r_[host.start[rows[1:]], profile.end_ns + 1][: len(rows)]
    seeds = named(_SEED)[rows] & (nodes.overlap(host.end[rows], next_start) > 0)
    nodes |= covered(rows[seeds]) - marked
    marked |= nodes
    rows = rows[~seeds]
    interruptions = np.sort(np.r_[host.start[rows], boundaries, loading.start, updating.start, zeroing.start])
    backward = _bridge(nodes, interruptions)
    forward = _forward(
        Intervals(host.start[rows], host.end[rows]), marked, backward, loading | updating, boundaries
    )

    parts = [
        (Phase.DATALOADER, loading),
        (Phase.FORWARD, forward - marked),
        (Phase.BACKWARD, backward),
        (Phase.OPTIMIZATION, updating),
        (Phase.OPTIMIZATION, zeroing),
    ]
    start = np.concatenate([part.start for _, part in parts])
    end = np.concatenate([part.end for _, part in parts])
    phase = np.concatenate([np.full(len(part), phase, np.uint8) for phase, part in parts])
    order = np.argsort(start)
    return Phases(start[order], end[order], phase[order])


def _main_thread(profile: Profile, eager_operators: Mask, optimizer_steps: Mask) -> int:
    """The thread that takes the steps, if it runs operators; else the one that runs them longest."""
    host = profile.host
    busy = sum_by(host.track[eager_operators], host.duration[eager_operators], len(profile.tracks))
    for marker in (host.of_kind(Kind.STEP), optimizer_steps):
        if marker.any() and (busy[track := int(host.track[marker][0])] or not busy.any()):
            return track
    return int(busy.argmax()) if busy.any() else int(host.track[0])


def _after_backward(optimizer_steps: Intervals, nodes: Intervals) -> Intervals:
    """An optimizer that is given a closure runs forward and backward inside its own range."""
    last_node_end = lookup(nodes.end, np.searchsorted(nodes.start, optimizer_steps.end) - 1)
    return Intervals.union(np.maximum(optimizer_steps.start, last_node_end), optimizer_steps.end)


def _bridge(nodes: Intervals, interruptions: Ints) -> Intervals:
    """Join autograd nodes between which nothing else starts."""
    gap_start, gap_end = nodes.end[:-1], nodes.start[1:]
    quiet = np.searchsorted(interruptions, gap_start) == np.searchsorted(interruptions, gap_end, "right")
    return nodes | Intervals(gap_start[quiet], gap_end[quiet])


def _forward(
    operators: Intervals, marked: Intervals, backward: Intervals, others: Intervals, boundaries: Ints
) -> Intervals:
    """Runs of unmarked operators that lead to a backward pass, or lie in a step without one."""
    if not len(operators):
        return operators
    cuts = np.sort(np.r_[marked.start, boundaries])
    firsts = np.flatnonzero(np.diff(np.searchsorted(cuts, operators.start, "right"), prepend=-1))
    start, end = operators.start[firsts], np.maximum.reduceat(operators.end, firsts)

    def next_of(times: Ints, after: Ints) -> Ints:
        following: Ints = np.r_[times, np.iinfo(np.int64).max][np.searchsorted(times, after, "right")]
        return following

    step_end = next_of(boundaries, start)
    step_start = boundaries[np.searchsorted(boundaries, start, "right") - 1]
    leads_to_backward = next_of(backward.start, start) < np.minimum(step_end, next_of(others.start, start))
    is_forward = leads_to_backward | (backward.overlap(step_start, step_end) == 0)
    return Intervals.union(start[is_forward], np.minimum(end, step_end)[is_forward])
