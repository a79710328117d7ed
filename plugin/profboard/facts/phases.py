"""The phases of the steps, which PyTorch marks only in part. docs/views/overview.md has the rule."""

from dataclasses import replace

import numpy as np

from profboard.facts.steps import Steps, find_steps
from profboard.model.arrays import Ints, Mask, lookup, sorted_unique, sum_by
from profboard.model.derived import derived
from profboard.model.events import Kind, Phase, Phases
from profboard.model.intervals import NEVER, Intervals
from profboard.model.nesting import outermost
from profboard.model.profile import Profile
from profboard.model.roles import Role


@derived
def find_phases(profile: Profile, step_range: str | None) -> Phases:
    if profile.marked_phases is not None:
        return profile.marked_phases
    host, steps = profile.host, find_steps(profile, step_range)
    is_operator = host.of_kind(Kind.OPERATOR) & ~host.having(Role.REPLAYED)
    is_node = is_operator & host.having(Role.AUTOGRAD_NODE)
    on_main = host.track == steps.operator_thread
    on_autograd_thread = np.isin(host.track, sorted_unique(host.track[is_node])) & ~on_main
    bounds = np.r_[steps.host_start, steps.host_end] if steps.recorded else []
    boundaries = sorted_unique(0, bounds, profile.end_ns + 1).astype(np.int64)

    nodes = host.covered(is_node | host.having(Role.GRADIENT_COPY) | on_autograd_thread)
    if host.has_any(Role.COMPILING):
        # The compiler runs backward passes to trace them.
        nodes -= host.covered(outermost(host, is_node | host.having(Role.COMPILING)) & ~is_node)
    is_model = host.having(Role.LAYER | Role.EMBEDDING | Role.LOSS | Role.COMPILED_REGION)
    is_model[host.forward[host.forward >= 0]] = True
    model, optimizer = host.covered(is_model & on_main), host.covered(Role.OPTIMIZER_STEP)
    loading = _loading(profile, steps.operator_thread, nodes | optimizer, model)
    nodes -= loading
    updating = _after_closures(optimizer, nodes, model) - loading - nodes
    zeroing = host.covered(Role.ZERO_GRAD) - loading - nodes - updating
    marked = loading | nodes | updating | zeroing

    rows = np.flatnonzero(outermost(host, is_operator) & on_main)
    rows = rows[marked.locate(host.start[rows]) < 0]
    # backward() begins by making the gradient of the loss.
    next_start = np.r_[host.start[rows[1:]], profile.end_ns + 1][: len(rows)]
    seeds = host.having(Role.GRADIENT_SEED)[rows] & (nodes.overlap(host.end[rows], next_start) > 0)
    nodes |= host.covered(rows[seeds]) - marked
    marked |= nodes
    rows = rows[~seeds]
    interruptions = np.sort(np.r_[host.start[rows], boundaries, loading.start, updating.start, zeroing.start])
    backward = _bridge(nodes, interruptions)
    forward = _forward(profile, steps, rows, model, marked, backward, loading | updating, boundaries) - marked
    # An optimizer such as L-BFGS also works between the calls of its closure.
    resumed = _next_of(np.sort(np.r_[forward.start, backward.start]), backward.end - 1)
    resumed = np.minimum(resumed, lookup(optimizer.end, optimizer.locate(backward.end)))
    updating |= Intervals.union(backward.end, resumed) - loading - zeroing

    parts = [
        (Phase.DATALOADER, loading),
        (Phase.FORWARD, forward),
        (Phase.BACKWARD, backward),
        (Phase.OPTIMIZATION, updating),
        (Phase.OPTIMIZATION, zeroing),
    ]
    start = np.concatenate([part.start for _, part in parts])
    end = np.concatenate([part.end for _, part in parts])
    phase = np.concatenate([np.full(len(part), phase, np.uint8) for phase, part in parts])
    order = np.argsort(start)
    return Phases(start[order], end[order], phase[order])


def steps_and_phases(profile: Profile, step_range: str | None) -> tuple[Steps, Phases]:
    """For those who only draw or name them, and so need not wait for a pass over the events."""
    if step_range is None:
        return default_steps_and_phases(profile)
    return find_steps(profile, step_range), find_phases(profile, step_range)


@derived
def default_steps_and_phases(profile: Profile) -> tuple[Steps, Phases]:
    """Without `of_device`, they are small enough for the cache."""
    return replace(find_steps(profile, None), of_device=np.zeros(0, np.int32)), find_phases(profile, None)


def _loading(profile: Profile, thread: int, training: Intervals, model: Intervals) -> Intervals:
    """In the data loader. Without one, in a range or a function whose name says that it loads."""
    host = profile.host
    if len(in_loader := host.covered(host.having(Role.DATA_LOADER) & (host.track == thread))):
        return in_loader
    own = NEVER
    for table in (host, profile.frames):
        rows = np.flatnonzero(table.having(Role.OWN_LOADING) & (table.track == thread))
        # Whatever its name, it does not only load if it trains, or if most of the model runs in such calls.
        rows = rows[training.overlap(table.start[rows], table.end[rows]) == 0]
        in_model = model.overlap(table.start[rows], table.end[rows])
        by_name = sum_by(table.name[rows], in_model, len(profile.names))
        own |= table.covered(rows[2 * by_name[table.name[rows]] <= model.length])
    return own


def _after_closures(optimizer: Intervals, nodes: Intervals, model: Intervals) -> Intervals:
    """An optimizer that is given a closure runs forward and backward inside its own range."""
    has_closure = nodes.overlap(optimizer.start, optimizer.end) > 0
    last_node_end = lookup(nodes.end, np.searchsorted(nodes.start, optimizer.end) - 1)
    start = np.maximum(optimizer.start, last_node_end)
    # The recording may end in the forward pass of a closure, as Lightning's does.
    if has_closure.any() and not has_closure[-1] and model.overlap(start[-1:], optimizer.end[-1:])[0]:
        start[-1] = optimizer.end[-1]
    return Intervals.union(start, optimizer.end)


def _bridge(nodes: Intervals, interruptions: Ints) -> Intervals:
    """Join autograd nodes between which nothing else starts."""
    gap_start, gap_end = nodes.end[:-1], nodes.start[1:]
    quiet = np.searchsorted(interruptions, gap_start) == np.searchsorted(interruptions, gap_end, "right")
    return nodes | Intervals(gap_start[quiet], gap_end[quiet])


def _next_of(times: Ints, after: Ints) -> Ints:
    following: Ints = np.r_[times, np.iinfo(np.int64).max][np.searchsorted(times, after, "right")]
    return following


def _forward(
    profile: Profile,
    steps: Steps,
    rows: Ints,
    model: Intervals,
    marked: Intervals,
    backward: Intervals,
    others: Intervals,
    boundaries: Ints,
) -> Intervals:
    """The runs of unmarked operators in which the model runs, without the loop's work before it."""
    if not len(rows):
        return NEVER
    host, frames = profile.host, profile.frames
    starts, ends, position = host.start[rows], host.end[rows], np.arange(len(rows))
    cuts = np.sort(np.r_[marked.start, boundaries])
    firsts = np.flatnonzero(np.diff(np.searchsorted(cuts, starts, "right"), prepend=-1))
    start, end = starts[firsts], np.maximum.reduceat(ends, firsts)
    step = np.searchsorted(boundaries, start, "right") - 1
    step_start, step_end = boundaries[step], boundaries[step + 1]
    leads_to_backward = _next_of(backward.start, start) < _next_of(others.start, start)

    def first_with(wanted: Mask) -> Ints:
        found: Ints = np.minimum.reduceat(np.where(wanted, position, len(rows)), firsts)
        return found

    of_model = model.overlap(starts, ends) > 0
    first_of_model = first_with(of_model)
    # An evaluation's pass ends with its loss. Metrics follow.
    last = np.maximum.reduceat(np.where(of_model, position, 0), firsts)
    end = np.where(host.having(Role.LOSS, rows[last]) & of_model[last] & ~leads_to_backward, ends[last], end)
    has_model = first_of_model < len(rows)
    modules = host.covered(Role.DDP | Role.FSDP | Role.DATA_PARALLEL | Role.MODULE_RANGE)
    modules |= frames.covered(frames.of_kind(Kind.MODULE) & (frames.track == host.track[rows[0]]))
    of_loop = host.having(Role.BETWEEN_PASSES, rows) & (modules.locate(starts) < 0)
    # Where autograd has not said which operators are the model's, any unknown one may be.
    known = np.where(leads_to_backward, first_of_model, np.minimum(first_of_model, first_with(~of_loop)))
    after_loop = np.r_[0, np.maximum.accumulate(np.where(of_loop, position + 1, 0))]
    start = starts[np.where(has_model, np.maximum(after_loop[known], firsts), firsts)]
    # In a step without any known operator of a model, only the order tells.
    by_order = leads_to_backward & (_next_of(backward.start, start) < step_end)
    by_order |= backward.overlap(step_start, step_end) == 0
    is_forward = has_model | (by_order & ~np.isin(step, step[has_model]) & (steps.at(start) >= 0))
    return Intervals.union(start[is_forward], np.minimum(end, step_end)[is_forward])
