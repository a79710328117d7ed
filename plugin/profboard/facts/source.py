"""The Python code that each event is credited to. Stacks are one tree of distinct call paths."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from profboard.facts.phases import find_phases
from profboard.facts.steps import find_steps
from profboard.model.arrays import NONE, Ints, Mask, group_rows, lookup, order_by, sorted_unique, sum_by
from profboard.model.background import begin
from profboard.model.derived import derived
from profboard.model.events import Events, Kind, Phase
from profboard.model.intervals import Intervals
from profboard.model.names import MODULE_PREFIX, is_module, parse_frame, without_number
from profboard.model.nesting import (
    crossed,
    depths,
    enclosing,
    find_parents,
    find_subtree_ends,
    innermost,
    nearest,
    outermost,
)
from profboard.model.profile import Profile
from profboard.model.roles import Role
from profboard.model.run_notes import RunNotes

_CLOCK_ERROR_NS = 1000
_MOST_NESTED_REPAIRS = 8


@dataclass(frozen=True)
class Paths:
    """A path is a frame under a shorter path, and comes after that one. NONE is no stack."""

    parent: Ints
    names: list[str]
    """Of each path's last frame."""
    source: Ints
    """The part of each path that ends in the user's own code, else in any Python file."""
    function: Ints
    """Equal for paths whose source is the same function."""
    module: Ints
    """The part of each path that ends in its innermost module."""
    is_user: Mask
    """Whether each path's last frame is the user's own code."""
    of_frame: Ints
    """For each row of `Profile.frames`."""
    of_stack: Ints
    """For each of `Profile.stacks`."""

    def __len__(self) -> int:
        return len(self.names)

    def stack(self, path: int) -> list[str]:
        """Outermost frame first."""
        frames = []
        while path >= 0:
            frames.append(self.names[path])
            path = int(self.parent[path])
        return frames[::-1]

    def source_name(self, path: int) -> str | None:
        """What results give as `source`: `train.py(12): step`."""
        return self.names[self.source[path]] if path >= 0 and self.source[path] >= 0 else None

    def module_name(self, path: int) -> str | None:
        module = self.module[path] if path >= 0 else NONE
        return self.names[module].removeprefix(MODULE_PREFIX) if module >= 0 else None

    def functions(self, paths: Ints) -> Ints:
        """Numbers for grouping by `source_name`."""
        return lookup(self.function, paths)

    def main_source(self, paths: Ints, weights: Ints) -> str | None:
        """The function with the most weight."""
        functions = self.functions(paths)
        if not (functions >= 0).any():
            return None
        heaviest = sum_by(functions, weights + 1, int(functions.max()) + 1).argmax()
        return self.source_name(paths[np.argmax(functions == heaviest)])


@derived
def nested_frames(profile: Profile) -> Events:
    """`Profile.frames`, with the same rows, where no built-in call outlasts its caller.

    Under `torch.compile` the recorder misses some returns, and such a call then seems to hold all later ones.
    """
    frames = profile.frames
    for _ in range(_MOST_NESTED_REPAIRS if len(frames) else 0):
        callers = crossed(frames, _CLOCK_ERROR_NS)
        callers = callers[frames.having(Role.BUILT_IN, frames.after[callers])]
        if not len(callers):
            break
        end = frames.end.copy()
        np.minimum.at(end, frames.after[callers], frames.end[callers])
        parent = find_parents(frames.track, frames.start, end)
        frames = replace(frames, end=end, parent=parent, after=find_subtree_ends(parent))
    return frames


@dataclass(frozen=True)
class Recomputation:
    """The forward code that activation checkpointing runs again during the backward pass."""

    calls: Ints
    """The rows in `Profile.frames` of its outermost frames, ascending."""
    originals: Ints
    """For each of those, the call in the forward pass that it repeats."""
    ends: Ints
    """For each of those, the row after the frames inside it."""

    def call_of(self, frames: Ints) -> Ints:
        """For rows of `Profile.frames`, the position in `calls` of the one that they are in, or NONE."""
        return Intervals(self.calls, self.ends).locate(frames)


@derived
def find_recomputation(profile: Profile) -> Recomputation:
    """A module that ran outside autograd's nodes and then runs inside one is recomputed."""
    host, frames = profile.host, nested_frames(profile)
    repeatable = frames.of_kind(Kind.MODULE)
    if frames.has_any(Role.RECOMPUTES):
        functions = sorted_unique(frames.name[frames.having(Role.RECOMPUTES, frames.parent)])
        own = [name for name in functions.tolist() if parse_frame(profile.names[name]).is_user]
        repeatable |= np.isin(frames.name, own)
    rows = np.flatnonzero(repeatable)
    is_node = host.having(Role.AUTOGRAD_NODE)
    if not len(rows) or (host.covered(is_node).locate(frames.start[rows]) < 0).all():
        return Recomputation(rows[:0], rows[:0], rows[:0])
    around = innermost(host, frames.track[rows], frames.start[rows], frames.end[rows])
    in_node = enclosing(host, around, is_node) >= 0
    firsts, again = rows[~in_node], rows[in_node]
    # A function may serve many layers. The node's own forward operator lies in or around the right call.
    forward = lookup(forward_operators(profile), around[in_node])
    until = np.where(forward >= 0, lookup(host.end, forward), frames.start[again])
    both = np.r_[firsts, again]
    order = np.lexsort((np.r_[frames.start[firsts], until], frames.name[both]))
    latest = np.maximum.accumulate(np.where(order < len(firsts), np.arange(len(order)), NONE))
    original = np.empty(len(both), np.int64)
    original[order] = lookup(both[order], latest)
    original = original[len(firsts) :]
    wanted = np.zeros(len(frames), bool)
    wanted[again] = lookup(frames.name, original) == frames.name[again]
    kept = outermost(frames, wanted)[again]
    return Recomputation(again[kept], original[kept], frames.after[again[kept]])


def is_recomputed(profile: Profile, rows: Ints) -> Mask:
    """Which of these host events recomputed code ran. NONE is none of them."""
    host, again = profile.host, find_recomputation(profile)
    if not len(again.calls):
        return np.zeros(len(rows), bool)
    frames = innermost(nested_frames(profile), host.track[rows], host.start[rows], host.end[rows])
    found: Mask = (again.call_of(frames) >= 0) & (rows >= 0)
    return found


@derived
def call_paths(profile: Profile) -> Paths:
    """Recomputed code has the path that it had in the forward pass."""
    frames, again = nested_frames(profile), find_recomputation(profile)
    depth, caller = depths(frames), frames.parent
    if len(again.calls):
        depth += lookup(depth[again.originals] - depth[again.calls], again.call_of(np.arange(len(frames))), 0)
        caller = caller.copy()
        caller[again.calls] = caller[again.originals]
    of_frame = np.empty(len(frames), np.int32)
    parents: list[int] = []
    names: list[str] = []
    for rows in np.split(order_by(depth), np.cumsum(np.bincount(depth))[:-1]):
        above = lookup(of_frame, caller[rows])
        groups, firsts = group_rows(above, frames.name[rows])
        of_frame[rows] = groups + len(names)
        parents += above[firsts].tolist()
        names += [profile.names[name] for name in frames.name[rows[firsts]].tolist()]

    known: dict[tuple[int, str], int] = {}
    of_stack = []
    for stack in profile.stacks:
        path = NONE
        for name in stack:
            if (path, name) not in known:
                known[path, name] = len(names)
                parents.append(path)
                names.append(name)
            path = known[path, name]
        of_stack.append(path)

    parent, parsed = np.array(parents, np.int32), [parse_frame(name) for name in names]
    is_user = np.array([frame.is_user for frame in parsed], bool)
    own = nearest(parent, is_user)
    python = nearest(parent, np.array([frame.file is not None for frame in parsed], bool))
    source = np.where(own >= 0, own, python)
    function = lookup(np.unique(np.array(names, object), return_inverse=True)[1].astype(np.int32), source)
    module = nearest(parent, np.array([is_module(name) for name in names], bool))
    return Paths(parent, names, source, function, module, is_user, of_frame, np.array(of_stack, np.int32))


def source_of(stack: Sequence[str]) -> str | None:
    """`Paths.source_name`, for frames that are no call path. They are outermost first."""
    in_files = [name for name in stack if parse_frame(name).file is not None]
    return ([name for name in in_files if parse_frame(name).is_user] or in_files)[-1] if in_files else None


def module_class(profile: Profile, module: str) -> str:
    """For a name as in `Paths.module_name`. `profboard record` gives real names, and notes the classes."""
    notes = profile.extra(RunNotes)
    return (notes and notes.modules.get(module)) or without_number(module)


def has_stacks(profile: Profile) -> bool:
    """Those of a memory snapshot do not count."""
    tables = (profile.host, profile.device) if profile.stacks else ()
    return len(profile.frames) > 0 or any((table.stack >= 0).any() for table in tables)


def recorded_with_stacks(profile: Profile) -> bool:
    """Those that are borrowed from a detailed recording or a graph's capture cost this recording nothing."""
    if len(profile.frames) or not profile.stacks or profile.extra(RunNotes) is not None:
        return len(profile.frames) > 0
    return bool(((profile.host.stack >= 0) & ~profile.host.having(Role.REPLAYED)).any())


def paths_at(profile: Profile, track: Ints, start: Ints, end: Ints | None = None) -> Ints:
    """The path that was open on these threads at these times, or throughout these intervals."""
    return lookup(call_paths(profile).of_frame, innermost(nested_frames(profile), track, start, end))


@derived
def host_paths(profile: Profile) -> Ints:
    """For each host event, the path that it ran under, from frames or from its own recorded stack."""
    host = profile.host
    paths = paths_at(profile, host.track, host.start, host.end)
    if profile.stacks:
        recorded = lookup(host.stack, nearest(host.parent, host.stack >= 0))
        is_recorded = (paths < 0) | (host.having(Role.REPLAYED) & (recorded >= 0))
        paths = np.where(is_recorded, lookup(call_paths(profile).of_stack, recorded), paths)
    return paths


@derived
def forward_operators(profile: Profile) -> Ints:
    """For each host event in a backward node, that node's forward operator; else NONE."""
    host = profile.host
    return lookup(host.forward, nearest(host.parent, host.forward >= 0))


@dataclass(frozen=True)
class Credit:
    """The call path that work counts for."""

    path: Ints
    backward: Mask
    """Whether it is backward or recomputed work with the path that it had in the forward pass."""

    def of(self, rows: Ints) -> "Credit":
        return Credit(lookup(self.path, rows), lookup(self.backward, rows, False))


@derived
def host_credit(profile: Profile) -> Credit:
    """For each host event. Backward work without a forward operator has the path that began the pass."""
    host = profile.host
    if not has_stacks(profile):
        return Credit(np.broadcast_to(np.int32(NONE), len(host)), np.broadcast_to(False, len(host)))
    phases = begin(profile.event_count, lambda: find_phases(profile, None))
    of_forward = lookup(host_paths(profile), forward_operators(profile))
    paths, backward = np.where(of_forward >= 0, of_forward, host_paths(profile)), of_forward >= 0
    if len(find_recomputation(profile).calls):
        again = is_recomputed(profile, np.arange(len(host)))
        paths[again], backward[again] = host_paths(profile)[again], True
    rows = np.flatnonzero(paths < 0)
    rows = rows[phases().at(host.start[rows]) == Phase.BACKWARD]
    paths[rows] = paths_at(profile, np.full(len(rows), find_steps(profile, None).thread), host.start[rows])
    return Credit(paths, backward)


def device_credit(profile: Profile, rows: Ints) -> Credit:
    """Device work counts for its launch or, in a graph, for the launch that was captured."""
    launch, operator = lookup(profile.device.launch, rows), lookup(profile.device.operator, rows)
    credit = host_credit(profile)
    credit = credit.of(np.where(lookup(credit.path, launch) >= 0, launch, operator))
    if not ((captured := lookup(profile.device.stack, rows)) >= 0).any():
        return credit
    path = np.where(captured >= 0, lookup(call_paths(profile).of_stack, captured), credit.path)
    return Credit(path, credit.backward)
