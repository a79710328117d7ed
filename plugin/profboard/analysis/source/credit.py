"""The call path that work is credited to."""

import numpy as np

from profboard.analysis.moments import Moments
from profboard.analysis.stacks import call_paths, credited_paths, forward_operators, paths_at
from profboard.analysis.steps import find_steps, phase_at
from profboard.model.arrays import NONE, Ints, Mask, lookup
from profboard.model.events import Phase
from profboard.model.memo import memoized
from profboard.model.profile import Profile


def has_stacks(profile: Profile) -> bool:
    """Those of a memory snapshot do not count."""
    return len(profile.frames) > 0 or bool(profile.stacks and (profile.host.stack >= 0).any())


@memoized
def main_thread(profile: Profile) -> int:
    """The thread that takes the steps, else the one with the most events outside backward passes."""
    host, steps = profile.host, find_steps(profile)
    if steps.recorded:
        return steps.thread
    tracks = host.track[phase_at(profile, host.start) != Phase.BACKWARD]
    if not len(tracks):
        tracks = host.track
    return int(np.bincount(tracks).argmax()) if len(tracks) else NONE


@memoized
def work_paths(profile: Profile) -> Ints:
    """As `credited_paths`. Backward work without a forward operator has the path that began the pass."""
    host = profile.host
    if not has_stacks(profile):
        return np.broadcast_to(np.int32(NONE), len(host))
    paths = credited_paths(profile).copy()
    rows = np.flatnonzero(paths < 0)
    rows = rows[phase_at(profile, host.start[rows]) == Phase.BACKWARD]
    paths[rows] = paths_at(profile, np.full(len(rows), main_thread(profile)), host.start[rows])
    return paths


def is_backward(profile: Profile, host_rows: Ints) -> Mask:
    """Which of these events have the path of their forward operator."""
    return lookup(_has_forward_path(profile), host_rows, False)


@memoized
def _has_forward_path(profile: Profile) -> Mask:
    if not has_stacks(profile):
        return np.broadcast_to(False, len(profile.host))
    return lookup(work_paths(profile), forward_operators(profile)) >= 0


def device_paths(profile: Profile, rows: Ints) -> tuple[Ints, Mask]:
    """For these device events, the path of the launch, and whether it is that of a forward operator."""
    launch, operator = lookup(profile.device.launch, rows), lookup(profile.device.operator, rows)
    caller = np.where(lookup(work_paths(profile), launch) >= 0, launch, operator)
    return lookup(work_paths(profile), caller), is_backward(profile, caller)


def moment_paths(profile: Profile, batch: Moments) -> tuple[Ints, Mask]:
    """As `device_paths`. The user's own code in a backward pass, such as a hook, keeps its time."""
    paths = call_paths(profile)
    if not len(paths):
        return np.full(len(batch.start), NONE, np.int32), np.zeros(len(batch.start), bool)
    own, backward = lookup(paths.of_frame, batch.frame), is_backward(profile, batch.host)
    at = np.flatnonzero(backward & (own >= 0))
    # The caller of `backward()` is the user's too, but began before the operator.
    backward[at] = ~(batch.in_frame(profile)[at] & paths.is_user[own[at]])
    return np.where(backward | (own < 0), lookup(work_paths(profile), batch.host), own), backward


@memoized
def _sources(profile: Profile) -> tuple[list[str], Ints]:
    paths = call_paths(profile)
    names, ids = np.unique(np.array(paths.names, object), return_inverse=True)
    return names.tolist(), lookup(ids.astype(np.int32), paths.source)


def source_ids(profile: Profile, paths: Ints) -> Ints:
    """Numbers for grouping by the function that `Paths.source_name` gives."""
    return lookup(_sources(profile)[1], paths)
