"""One worker's collectives: its communication kernels, or the host ranges of a backend without kernels."""

from dataclasses import dataclass

import msgspec
import numpy as np

from profboard.analysis.activity import device_indexes, is_communication
from profboard.analysis.distributed.arguments import Signature, kind_of, signature_of, size_of
from profboard.analysis.steps import find_steps
from profboard.model.arrays import NONE, Ints, Mask, group_rows, lookup, max_by, min_by
from profboard.model.details import Collective
from profboard.model.events import Kind
from profboard.model.intervals import Intervals
from profboard.model.nesting import nearest, outermost
from profboard.model.profile import Profile

_HOST_BACKEND = r"^(gloo|mpi|ucc|ccl):"
_NO_ARGUMENTS = Collective("")
# A kernel that starts this soon after its launch was held up by the host alone.
_LAUNCH_LATENCY_NS = 100_000
_RESUME_NS, _RESUME_SHARE = 50_000, 0.05


@dataclass(frozen=True)
class Calls:
    """In the order in which they were issued."""

    start: Ints
    end: Ints
    step: Ints
    event_id: Ints
    signature: Ints
    bytes: Ints
    sequence: Ints
    sends: Ints
    """1 for a send."""
    stall: Ints
    """How long the worker stood still until the call's end. NONE if the host alone timed its next call."""


@dataclass(frozen=True)
class _Found:
    start: Ints
    end: Ints
    issued: Ints
    step: Ints
    event_id: Ints
    kernel_name: Ints
    collective: Ints
    caller: Ints
    """The innermost host event around it."""


def host_collectives(profile: Profile) -> tuple[Ints, bool]:
    """The host ranges that stand for communication, and whether they only hand it to a device."""
    host = profile.host
    rows = np.flatnonzero(outermost(host, host.of_kind(Kind.COMMUNICATION)))
    runs_on_host = profile.names_matching(_HOST_BACKEND)[host.name[rows]]
    if runs_on_host.any() or is_communication(profile).any() or profile.environment.world_size == 1:
        return rows[runs_on_host], False
    return rows, len(rows) > 0


def find_calls(profile: Profile, device: int | None, computation: Intervals) -> tuple[Calls, list[Signature]]:
    parts = [_kernels(profile, device), _ranges(profile)]
    columns = {name: np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])}
    order = np.lexsort((columns["start"], columns["issued"]))
    order = order[columns["step"][order] >= 0]
    found = _Found(**{name: column[order].astype(np.int64) for name, column in columns.items()})
    signatures, (signature, size, sequence, sends) = _described(profile, found)
    stall = _stalls(found, computation)
    calls = Calls(found.start, found.end, found.step, found.event_id, signature, size, sequence, sends, stall)
    return calls, signatures


def _kernels(profile: Profile, index: int | None) -> _Found:
    host, device = profile.host, profile.device
    rows = np.flatnonzero(is_communication(profile) & (device_indexes(profile) == index))
    caller = np.where(device.launch[rows] >= 0, device.launch[rows], device.operator[rows])
    if (caller >= 0).any():
        # The others were launched before the recording, and the workers have different ones.
        rows, caller = rows[caller >= 0], caller[caller >= 0]
    owner = _enclosing(profile, caller, host.of_kind(Kind.COMMUNICATION) | (host.collective >= 0))
    call, firsts = group_rows(owner, np.where(owner >= 0, NONE, np.arange(len(rows))))
    start, end = min_by(call, device.start[rows], len(firsts)), max_by(call, device.end[rows], len(firsts))
    rows, caller = rows[firsts], caller[firsts]
    return _Found(
        start,
        end,
        issued=np.where(caller >= 0, lookup(host.start, caller), start),
        step=find_steps(profile).of_device[rows],
        event_id=rows + profile.first_id(device),
        kernel_name=device.name[rows],
        collective=device.collective[rows],
        caller=caller,
    )


def _ranges(profile: Profile) -> _Found:
    host, (rows, _) = profile.host, host_collectives(profile)
    start, nothing = host.start[rows], np.full(len(rows), NONE)
    return _Found(start, host.end[rows], start, find_steps(profile).at(start), rows, nothing, nothing, rows)


def _enclosing(profile: Profile, rows: Ints, wanted: Mask) -> Ints:
    if not len(rows) or not wanted.any():
        return np.full(len(rows), NONE)
    return lookup(nearest(profile.host.parent, wanted), rows)


def _described(profile: Profile, found: _Found) -> tuple[list[Signature], Ints]:
    """The signatures, and a row each for the calls' signature, bytes, sequence and direction."""
    host, environment = profile.host, profile.environment
    own_range = _enclosing(profile, found.caller, host.of_kind(Kind.COMMUNICATION))
    operator = _enclosing(profile, found.caller, host.of_kind(Kind.OPERATOR))
    of_operator = lookup(host.collective, _enclosing(profile, found.caller, host.collective >= 0))
    keys = (
        np.where(found.collective >= 0, found.collective, of_operator),
        lookup(host.inputs, own_range),
        lookup(host.name, own_range),
        lookup(host.name, operator),
        found.kernel_name,
    )
    variant, firsts = group_rows(*keys)
    signatures: dict[Signature, int] = {}
    known: dict[tuple[object, ...], tuple[int, int, bool]] = {}
    rows = []
    for collective, inputs, *name_ids in zip(*(key[firsts].tolist() for key in keys), strict=True):
        arguments = profile.collectives[collective] if collective >= 0 else _NO_ARGUMENTS
        # With sequence numbers, every call has arguments of its own.
        key = (msgspec.structs.replace(arguments, sequence=None), inputs, *name_ids)
        if key not in known:
            names = [profile.names[name] if name >= 0 else "" for name in name_ids]
            kind = kind_of([arguments.name, *names])
            signature = signature_of(kind, arguments, names[0], environment, on_host=name_ids[-1] < 0)
            size = size_of(
                kind, arguments, profile.inputs[inputs] if inputs >= 0 else None, environment.world_size
            )
            known[key] = signatures.setdefault(signature, len(signatures)), size, kind == "send"
        number, size, sends = known[key]
        rows.append((number, size, NONE if arguments.sequence is None else arguments.sequence, sends))
    return list(signatures), np.array(rows, np.int64).reshape(-1, 4)[variant].T


def _stalls(found: _Found, computation: Intervals) -> Ints:
    start, end, never = found.start, found.end, np.iinfo(np.int64).max
    if not len(start):
        return start
    following = np.searchsorted(computation.start, end)
    stopped = np.maximum(lookup(computation.end, following - 1), start)
    next_call = np.r_[start[1:], never]
    resumed = np.minimum(np.r_[computation.start, never][following], next_call)
    was_held = (next_call >= end) & (resumed - end <= _RESUME_NS + _RESUME_SHARE * (end - start))
    timed_by_host = (
        (found.kernel_name >= 0) & (found.caller >= 0) & (start - found.issued < _LAUNCH_LATENCY_NS)
    )
    return np.where(
        np.r_[timed_by_host[1:], False], NONE, np.where(was_held, np.maximum(end - stopped, 0), 0)
    )
