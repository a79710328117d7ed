"""Each host event's own and total time, after hiding and merging events as PyTorch does."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from profboard.analysis.graphs import is_replayed
from profboard.analysis.kernel_names import kernel_classes
from profboard.model.arrays import NONE, Ints, Mask, count_by, lookup, sum_by
from profboard.model.events import Kind
from profboard.model.memo import memoized
from profboard.model.nesting import nearest, self_times, subtree_sums
from profboard.model.profile import Profile

_HIDDEN = r"^(profiler::_record_function_(enter(_new)?|exit)|aten::(is_leaf|output_nr|_version))$"


class Unowned(IntEnum):
    """Why device work has no operator."""

    GRAPH_REPLAY = 0
    BEFORE_RECORDING = 1
    OUTSIDE_OPERATORS = 2


UNOWNED_NAMES = ["(graph replay)", "(launched before the recording)", "(launched outside any operator)"]


@dataclass(frozen=True)
class Calls:
    """One entry per host event. Only those that are `counted` are calls; the others' time is in theirs."""

    counted: Mask
    caller: Ints
    """The nearest counted ancestor."""
    host_self: Ints
    device_self: Ints
    device_total: Ints
    # One entry per device event.
    owner: Ints
    """The call that it is the own time of, or NONE."""
    unowned: Ints
    """Where there is no owner, why."""


@memoized
def find_calls(profile: Profile) -> Calls:
    """An operator's parts are no calls: their time and their kernels are its own."""
    host = profile.host
    is_part = host.of_kind(Kind.OPERATOR_PART)
    if is_part.any():
        is_part &= lookup(host.kind, nearest(host.parent, ~is_part), Kind.STEP) == Kind.OPERATOR
    return _calls(profile, hidden=is_part)


@memoized
def find_calls_and_parts(profile: Profile) -> Calls:
    is_part = profile.host.of_kind(Kind.OPERATOR_PART)
    return _calls(profile, hidden=np.zeros_like(is_part)) if is_part.any() else find_calls(profile)


def _calls(profile: Profile, hidden: Mask) -> Calls:
    host, device = profile.host, profile.device
    shown = ~(hidden | profile.named(host, _HIDDEN))
    parent = host.parent if shown.all() else lookup(nearest(host.parent, shown), host.parent)
    only_child = lookup(count_by(parent[shown], len(host)), parent) == 1
    counted = shown & ~(only_child & (lookup(host.name, parent) == host.name))
    call = nearest(host.parent, counted)

    is_replay = is_replayed(profile)
    owner = lookup(call, device.operator)
    owner[is_replay & (lookup(host.kind, owner, Kind.STEP) == Kind.STEP)] = NONE
    launched = np.where(is_replay, Unowned.GRAPH_REPLAY, Unowned.OUTSIDE_OPERATORS)
    unowned = np.where(owner >= 0, NONE, np.where(device.launch >= 0, launched, Unowned.BEFORE_RECORDING))
    device_self = sum_by(owner, device.duration, len(host))
    return Calls(
        counted=counted,
        caller=lookup(call, host.parent),
        host_self=sum_by(call, self_times(host), len(host)),
        device_self=device_self,
        device_total=subtree_sums(host, device_self),
        owner=owner,
        unowned=unowned.astype(np.int8),
    )


def tensor_core_totals(profile: Profile, calls: Calls) -> Ints:
    """For each host event, the part of its device total that ran on Tensor Cores."""
    uses = kernel_classes(profile).tensor_cores
    own = sum_by(calls.owner[uses], profile.device.duration[uses], len(profile.host))
    return subtree_sums(profile.host, own)
