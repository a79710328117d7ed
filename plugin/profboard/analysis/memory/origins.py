"""The operator, Python stack, module and step of each memory event."""

from dataclasses import dataclass, replace

import numpy as np

from profboard.analysis.stacks import Paths, call_paths, credited_paths, forward_operators, paths_at
from profboard.analysis.steps import Steps, find_steps
from profboard.model.arrays import NONE, Ints, among, lookup
from profboard.model.events import Kind
from profboard.model.memo import stored
from profboard.model.nesting import nearest
from profboard.model.profile import Profile

# Most tensors come from one of these, which says nothing about who needed them.
_ALLOCATING = r"^aten::(new_)?(empty(_strided|_like|_permuted)?|resize(_as)?_)$"
_NO_ROWS = np.zeros(0, np.int32)


@dataclass(frozen=True)
class Origins:
    """All that a request needs from the other events, so that it never has to go through them."""

    operator: Ints
    """For each memory event, a row of `Profile.host`."""
    path: Ints
    """For each memory event."""
    paths: Paths
    module: Ints
    """For each path, its part that ends in a module."""
    steps: Steps

    def source(self, paths: Ints) -> Ints:
        """The part of each path that ends in the user's code, else in Python, else the whole path."""
        source = lookup(self.paths.source, paths)
        return np.where(source >= 0, source, paths)

    def frame_names(self, paths: Ints) -> list[str | None]:
        return [self.paths.names[path] if path >= 0 else None for path in paths.tolist()]

    def source_names(self, rows: Ints) -> list[str | None]:
        return self.frame_names(self.source(lookup(self.path, rows)))


@stored
def innermost_operators(profile: Profile) -> Ints:
    return _find_operators(profile, innermost=True)


def operator_names(profile: Profile, rows: Ints) -> list[str | None]:
    """Of these memory events. A row may be NONE."""
    names = lookup(profile.host.name, lookup(origins(profile).operator, rows))
    return [profile.names[name] if name >= 0 else None for name in names.tolist()]


@stored
def origins(profile: Profile) -> Origins:
    memory = profile.memory
    paths = call_paths(profile)
    path = np.where(
        memory.stack >= 0, lookup(paths.of_stack, memory.stack), paths_at(profile, memory.track, memory.time)
    )
    is_backward = lookup(forward_operators(profile), memory.owner) >= 0
    credited = lookup(credited_paths(profile), memory.owner)
    path = np.where((is_backward & (credited >= 0)) | (path < 0), credited, path)

    is_module = np.zeros(len(paths), bool)
    is_module[paths.of_frame[profile.frames.of_kind(Kind.MODULE)]] = True
    return Origins(
        _find_operators(profile, innermost=False),
        path.astype(np.int32),
        replace(paths, of_frame=_NO_ROWS),
        nearest(paths.parent, is_module),
        replace(find_steps(profile), of_device=_NO_ROWS),
    )


def _find_operators(profile: Profile, innermost: bool) -> Ints:
    """For each memory event, the operator around it; without one, the range; else NONE.

    Unless `innermost`, an operator that only allocates gives way to the operator that called it.
    """
    host, owner = profile.host, profile.memory.owner
    only_allocates = profile.names_matching(_ALLOCATING) & (not innermost)
    operator, fallback = np.full(len(owner), NONE, np.int32), np.full(len(owner), NONE, np.int32)
    events = np.flatnonzero(owner >= 0)
    rows = owner[events]
    while len(events):
        kinds = host.kind[rows]
        can_stand_in = ~among(kinds, Kind.STEP, Kind.RUNTIME, Kind.OPERATOR_PART) & (fallback[events] < 0)
        fallback[events[can_stand_in]] = rows[can_stand_in]
        found = (kinds == Kind.OPERATOR) & ~only_allocates[host.name[rows]]
        operator[events[found]] = rows[found]
        rows = host.parent[rows]
        goes_on = ~found & (rows >= 0)
        events, rows = events[goes_on], rows[goes_on]
    return np.where(operator >= 0, operator, fallback)
