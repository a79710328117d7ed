"""The host, device and idle time of each call path, and their tree with library frames folded or not."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from profboard.facts.attribution import IDLE as IDLE_CAUSES
from profboard.facts.gaps import driving_threads
from profboard.facts.pieces import pieces
from profboard.facts.scope import Scope
from profboard.facts.source import Credit, Paths, call_paths, device_credit, nested_frames
from profboard.facts.threads import host_threads, thread_segments
from profboard.model.arrays import NONE, Ints, Mask, count_by, largest_by, lookup, sorted_unique, sum_by
from profboard.model.derived import derived
from profboard.model.intervals import Intervals
from profboard.model.names import is_module, parse_frame
from profboard.model.profile import Profile
from profboard.model.roles import Role

ROOT = "(all)"
BACKWARD = "(backward)"
NO_STACK = "(no stack)"
_NOT_IN_A_LINE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")

FrameKind = Literal["user", "library", "module", "backward", "other"]
Weight = Literal["host", "device", "idle"]
HOST, DEVICE, IDLE = range(3)
_WAITS = Role.BLOCKING | Role.ONLY_WAITS | Role.HOST_COLLECTIVE


@dataclass(frozen=True)
class Weights:
    """One entry for each call path. `times` has a further, last one for what has no stack."""

    times: Ints
    """Own nanoseconds, by path, then forward or backward, then HOST, DEVICE or IDLE."""
    waits: Ints
    """The part of `times` in which the host only waits, or the device communicates."""
    background_ns: int
    """The part of the host's waits that threads spend without ever running the job's work."""
    calls: Ints
    longest: Ints
    """The row in `Profile.frames` of the longest call, or NONE."""


@derived
def path_weights(scope: Scope) -> Weights:
    profile = scope.profile
    paths, frames = call_paths(profile), nested_frames(profile)
    times, waits = np.zeros((2, len(paths) + 1, 2, 3), np.int64)

    def add(weight: int, credit: Credit, time: Ints, waiting: Mask | slice = slice(0)) -> None:
        slots = 2 * np.where(credit.path >= 0, credit.path, len(paths)) + credit.backward
        times[:, :, weight] += sum_by(slots, time, 2 * len(times)).reshape(-1, 2)
        waits[:, :, weight] += sum_by(slots[waiting], time[waiting], 2 * len(times)).reshape(-1, 2)

    # Frames also lie outside the host's events, which bound a recording without steps.
    windows = scope.host_windows if scope.has_steps else Intervals.between(0, profile.end_ns)
    driving, background = driving_threads(profile, scope.device, scope.main_thread), 0
    for thread in host_threads(profile):
        for batch in thread_segments(profile, thread, windows):
            credit, waiting = batch.credit(profile), profile.host.having(_WAITS, batch.host)
            if (in_waiting_frame := frames.having(_WAITS, batch.frame)).any():
                waiting |= in_waiting_frame & batch.in_frame(profile)
            time = (batch.end - batch.start) * ((batch.host >= 0) | (batch.frame >= 0))
            # Threads that run no operator, such as a progress bar's, spend their time in a lock or a queue.
            in_background = (batch.host < 0) & bool(driving and thread not in driving)
            background += int(time[in_background].sum())
            add(HOST, credit, time, waiting | in_background)
    rows, device = np.flatnonzero(scope.device_events), profile.device
    add(DEVICE, device_credit(profile, rows), device.duration[rows], device.having(Role.COMMUNICATION, rows))
    for idle in pieces(scope, IDLE_CAUSES) if scope.device is not None else ():
        add(IDLE, idle.credit, idle.time.lengths)

    path = paths.of_frame.copy()
    # A call that began before the steps counts if it lasts into them.
    outside = np.flatnonzero(~scope.holds(frames.start))
    path[outside[windows.overlap(frames.start[outside], frames.end[outside]) == 0]] = NONE
    calls, longest = count_by(path, len(paths)), largest_by(path, frames.duration, len(paths))
    return Weights(times, waits, background, calls, longest)


@dataclass
class Branches:
    """A tree that grows by name. The root is 0, and a node comes after its parent."""

    names: list[str] = field(default_factory=lambda: [ROOT])
    parent: list[int] = field(default_factory=lambda: [NONE])
    _known: dict[tuple[int, str], int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.names)

    def child(self, parent: int, name: str) -> int:
        node = self._known.setdefault((parent, name), len(self.names))
        if node == len(self.names):
            self.names.append(name)
            self.parent.append(parent)
        return node

    def grafted(self, paths: Paths, kept: list[bool]) -> Ints:
        """Adds the kept frames. For each path, and last for none, the node that it ends in."""
        nodes = [0] * (len(paths) + 1)
        for path, (above, name) in enumerate(zip(paths.parent.tolist(), paths.names, strict=True)):
            nodes[path] = self.child(nodes[above], name) if kept[path] else nodes[above]
        return np.array(nodes)

    def sums(self, nodes: Ints, values: Ints) -> Ints:
        sums = np.zeros((len(self), *values.shape[1:]), np.int64)
        np.add.at(sums, nodes, values)
        return sums

    def totals(self, own: Ints) -> Ints:
        """Each node's values plus those of its descendants."""
        depth = [0] * len(self)
        for node, above in enumerate(self.parent[1:], 1):
            depth[node] = depth[above] + 1
        totals, parent, order = own.copy(), np.array(self.parent), np.argsort(depth, kind="stable")
        for nodes in reversed(np.split(order, np.cumsum(np.bincount(depth))[:-1])[1:]):
            np.add.at(totals, parent[nodes], totals[nodes])
        return totals

    def inside_own_group(self, groups: Ints) -> Mask:
        """Which nodes have an ancestor in their own group, whose total already holds theirs."""
        found, parent = np.zeros(len(self), bool), np.array(self.parent)
        nodes, above = np.arange(1, len(self)), parent[1:]
        while len(nodes):
            found[nodes[groups[above] == groups[nodes]]] = True
            further = (above > 0) & ~found[nodes]
            nodes, above = nodes[further], parent[above[further]]
        return found

    def stack(self, node: int) -> list[str]:
        """Outermost first, without the root."""
        names = []
        while node > 0:
            names.append(self.names[node])
            node = self.parent[node]
        return names[::-1]


@dataclass(frozen=True)
class CallTree:
    branches: Branches
    own: Ints
    """Nanoseconds by node, then HOST, DEVICE or IDLE."""
    total: Ints
    waits: Ints
    """Part of `own`."""
    calls: Ints
    longest: Ints
    """The row in `Profile.frames` of a longest call, or NONE."""


def frame_kind(name: str) -> FrameKind:
    if name in (ROOT, NO_STACK, BACKWARD):
        return "backward" if name == BACKWARD else "other"
    return "module" if is_module(name) else "user" if parse_frame(name).is_user else "library"


@derived
def hands_on(profile: Profile) -> Mask:
    """Which paths end in a library's decorator or dispatcher."""
    paths = call_paths(profile)
    found = np.zeros(len(paths), bool)
    found[paths.of_frame[profile.frames.having(Role.HANDS_ON)]] = True
    if wrappers := set(profile.wrappers_in_stacks):
        found |= np.array([name in wrappers for name in paths.names], bool)
    found &= ~paths.is_user
    return found


def unfolded(profile: Profile) -> list[bool]:
    """The user's frames and modules, and what the user or a library's loop around the modules calls.

    What a decorator hands such a call to stays as well. Everything does, if no code is the user's.
    """
    paths = call_paths(profile)
    if not paths.is_user.any():
        return [True] * len(paths)
    modules = paths.module == np.arange(len(paths))
    in_loop, above = np.zeros(len(paths), bool), paths.parent[modules]
    while len(above := sorted_unique(above[above >= 0])):
        in_loop[above] = True
        above = paths.parent[above]
    in_loop &= paths.module < 0
    entered = lookup(paths.is_user, paths.parent, True) | (lookup(in_loop, paths.parent, False) & ~in_loop)
    while (more := lookup(entered & hands_on(profile), paths.parent, False) & ~entered).any():
        entered |= more
    kept: list[bool] = (paths.is_user | modules | entered).tolist()
    return kept


def call_tree(scope: Scope, libraries: bool = False) -> CallTree:
    """A folded frame's time is its caller's own. Backward work hangs under the forward call's path."""
    paths, weights, branches = call_paths(scope.profile), path_weights(scope), Branches()
    kept = [True] * len(paths) if libraries else unfolded(scope.profile)
    forward = branches.grafted(paths, kept)
    forward[-1] = branches.child(0, NO_STACK)
    backward = forward.copy()
    for path in np.flatnonzero(weights.times[:, 1].any(axis=1)).tolist():
        backward[path] = branches.child(int(forward[path]), BACKWARD)
    own = branches.sums(forward, weights.times[:, 0]) + branches.sums(backward, weights.times[:, 1])
    called = np.where(kept, forward[:-1], NONE)
    calls = sum_by(called, weights.calls, len(branches))
    return CallTree(
        branches,
        own,
        branches.totals(own),
        branches.sums(forward, weights.waits[:, 0]) + branches.sums(backward, weights.waits[:, 1]),
        calls,
        longest_calls(scope.profile, called, weights.longest, len(branches)),
    )


def longest_calls(profile: Profile, groups: Ints, rows: Ints, size: int) -> Ints:
    """The longest of each group's rows of `Profile.frames`, or NONE."""
    duration = lookup(nested_frames(profile).end, rows) - lookup(profile.frames.start, rows)
    return lookup(rows, largest_by(np.where(rows >= 0, groups, NONE), duration, size))


def folded_stacks(tree: CallTree, weight: int) -> Iterator[bytes]:
    """Lines of `outer;inner nanoseconds`, as flame graph tools read them."""
    for node in np.flatnonzero(tree.own[:, weight]).tolist():
        frames = (_NOT_IN_A_LINE.sub(" ", name).replace(";", ",") for name in tree.branches.stack(node))
        yield f"{';'.join(frames)} {tree.own[node, weight]}\n".encode()
