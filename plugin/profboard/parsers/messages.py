"""What each collective is, among whom and how large, from its arguments or else from its names."""

import math
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from profboard.model.arrays import NONE, Ints, group_rows, lookup, sorted_unique
from profboard.model.details import Collective, Environment, Inputs, Signature
from profboard.model.events import DeviceEvents, HostEvents, Kind, Messages
from profboard.model.nesting import enclosing
from profboard.model.roles import Role
from profboard.parsers.dialects.collectives import (
    NO_DESCRIPTION,
    PEERS,
    collective_kind,
    element_bytes,
    stated_parallelism,
)

_NO_ARGUMENTS = Collective("")


def find_messages(
    host: HostEvents,
    device: DeviceEvents,
    first_device_id: int,
    lists: dict[str, Any],
    environment: Environment,
) -> Messages:
    """`lists` are the profile's lists of names, inputs and collectives."""
    is_range, kernels = host.of_kind(Kind.COMMUNICATION), np.flatnonzero(device.having(Role.COMMUNICATION))
    ranges, launch = np.flatnonzero(is_range), device.launch[kernels]
    caller = np.r_[ranges, np.where(launch >= 0, launch, device.operator[kernels])]
    of_kernel = np.r_[np.full(len(ranges), NONE), kernels]
    own_range, own = enclosing(host, caller, is_range), lookup(device.collective, of_kernel)
    described = np.where(
        own >= 0, own, lookup(host.collective, enclosing(host, caller, host.collective >= 0))
    )
    launches = np.where(of_kernel >= 0, caller, NONE)
    batch, batches = _batches(host, launches, described, lists["collectives"])
    keys = (
        described,
        batch,
        lookup(host.inputs, own_range),
        lookup(host.name, own_range),
        lookup(host.name, enclosing(host, caller, host.of_kind(Kind.OPERATOR))),
        lookup(device.name, of_kernel),
    )
    variant, firsts = group_rows(*keys)
    signatures: dict[Signature, int] = {}
    known: dict[tuple[object, ...], tuple[int, int, bool]] = {}
    rows = []
    for collective, in_batch, inputs, *name_ids in zip(*(key[firsts].tolist() for key in keys), strict=True):
        arguments = lists["collectives"][collective] if collective >= 0 else _NO_ARGUMENTS
        # With sequence numbers, every call has arguments of its own.
        key = (msgspec.structs.replace(arguments, sequence=None), in_batch, inputs, *name_ids)
        if key not in known:
            signature, size, sends = _describe(
                batches[in_batch] if in_batch >= 0 else [arguments],
                [lists["names"][name] if name >= 0 else "" for name in name_ids],
                lists["inputs"][inputs] if inputs >= 0 else None,
                environment,
            )
            known[key] = signatures.setdefault(signature, len(signatures)), size, sends
        number, size, sends = known[key]
        rows.append((number, size, NONE if arguments.sequence is None else arguments.sequence, sends))
    columns = np.array(rows, np.int64).reshape(-1, 4).T.take(variant, axis=1)
    return Messages(
        np.r_[ranges, kernels + first_device_id],
        columns[0],
        columns[1],
        columns[2],
        columns[3],
        list(signatures),
    )


def _batches(
    host: HostEvents, launch: Ints, described: Ints, collectives: Sequence[Collective]
) -> tuple[Ints, list[tuple[Collective, ...]]]:
    """A coalescing manager launches one kernel, without arguments, after the calls that it collected.

    Returns the batch of each launch, or NONE, and the arguments of each batch's calls.
    """
    batch, batches = np.full(len(launch), NONE), dict[tuple[Collective, ...], int]()
    bare = np.flatnonzero((launch >= 0) & (described < 0))
    calls, launches = np.flatnonzero(host.collective >= 0), sorted_unique(launch[launch >= 0])
    if not len(bare) or not len(calls):
        return batch, []
    # Rows go by thread and time, so a call's batch is that of the next launch, unless that lies inside it.
    following = lookup(np.r_[launches, NONE], np.searchsorted(launches, calls))
    joins = (following >= host.after[calls]) & (lookup(host.track, following) == host.track[calls])
    calls, following = calls[joins], following[joins]
    first, last = (np.searchsorted(following, launch[bare], side).tolist() for side in ("left", "right"))
    for at, begin, end in zip(bare.tolist(), first, last, strict=True):
        parts = (collectives[each] for each in host.collective[calls[begin:end]].tolist())
        if own := tuple(
            msgspec.structs.replace(each, sequence=None)
            for each in parts
            if (each.group_size or 2) > 1 and collective_kind([each.name]) != "other"
        ):
            batch[at] = batches.setdefault(own, len(batches))
    return batch, list(batches)


def _describe(
    parts: Sequence[Collective], names: list[str], inputs: Inputs | None, environment: Environment
) -> tuple[Signature, int, bool]:
    """The signature and bytes of one call or batch, and whether it only sends.

    `names` are those of the range, the operator and the kernel.
    """
    arguments = parts[-1]
    parts = [each for each in parts if each.group == arguments.group]
    kinds = [collective_kind([each.name, *names]) for each in parts]
    sizes = [_size(kind, each, inputs, environment) for kind, each in zip(kinds, parts, strict=True)]
    size, is_paired = sum(sizes), set(kinds) <= {"send", "recv"}
    pairs = {
        _pair(kind, each, names[0], environment) if is_paired else None
        for kind, each in zip(kinds, parts, strict=True)
    }
    pair = min(filter(None, pairs), default=None)
    is_swap = pair is not None and pairs == {pair, pair[::-1]}
    signature = Signature(
        "send_recv" if is_paired else kinds[-1],
        arguments.group,
        arguments.group_ranks,
        None if arguments.group_description == NO_DESCRIPTION else arguments.group_description,
        arguments.group_size,
        pair if len(pairs) == 1 or is_swap else None,
        on_host=not names[-1],
        is_swap=is_swap,
        stated=stated_parallelism(arguments.group_description, names[-1]),
    )
    # Both directions of a link carry their halves at once.
    size //= 1 + is_swap
    return signature, size if min(sizes) >= 0 and size < 2**50 else NONE, set(kinds) == {"send"}


def _size(kind: str, arguments: Collective, inputs: Inputs | None, environment: Environment) -> int:
    width, members = element_bytes(arguments.dtype), arguments.group_size
    if members is None and not environment.subgroups:
        members = environment.world_size
    # Only the root of a gather or scatter has the whole message, but every member has one part.
    one_part = {"gather": arguments.elements_in, "scatter": arguments.elements_out}
    elements = arguments.elements_out if kind == "all_gather" else arguments.elements_in
    if kind in one_part:
        elements = part * members if (part := one_part[kind]) is not None and members else None
    if elements is not None and width:
        return elements * width
    shapes, types = (inputs.decoded("shapes"), inputs.decoded("types")) if inputs else ([], [])
    copies = members if kind in ("all_gather", "gather") else int(kind != "scatter")
    if not (shapes and copies and len(shapes) == len(types)):
        return NONE
    total = 0
    for shape, dtype in zip(shapes, types, strict=True):
        width = element_bytes(str(dtype))
        if not (width and isinstance(shape, list) and all(isinstance(side, int) for side in shape)):
            return NONE
        total += math.prod(shape) * width
    return total * copies


def _pair(
    kind: str, arguments: Collective, range_name: str, environment: Environment
) -> tuple[int, int] | None:
    own, peer = environment.rank, arguments.destination_rank if kind == "send" else arguments.source_rank
    if named := PEERS.search(range_name):
        own, peer = int(named[1]), int(named[3])
    elif environment.world_size == 2 and own in (0, 1):
        peer = 1 - own
    else:
        members = next((each.ranks for each in environment.groups if each.name == arguments.group), ())
        if own is not None and own in members:
            own = members.index(own)
        elif arguments.group_size != environment.world_size:
            own = None
        peer = arguments.rank if peer is None else peer
    if own is None or peer is None:
        return None
    return (own, peer) if kind == "send" else (peer, own)
