"""What a collective is, among whom and how large, from its arguments or else from its names."""

import math
import re
from collections.abc import Sequence

import msgspec

from profboard.model.arrays import NONE
from profboard.model.details import Collective, Environment, Inputs

# The first match wins.
_KINDS = {
    "reduce_scatter": r"reduce_?scatter",
    "all_reduce": r"all_?reduce|cross_device_reduce|quickreduce",
    "all_gather": r"all_?gather",
    "all_to_all": r"all_?to_?all",
    "broadcast": r"broadcast",
    "barrier": r"barrier",
    "send_recv": r"send_?recv|coalesced",
    "send": r"send",
    "recv": r"recv",
    "gather": r"gather",
    "scatter": r"scatter",
    "reduce": r"reduce",
}
_ELEMENT_BYTES = [
    (r"complex.*(double|128)", 16),
    (r"complex|double|long|64", 8),
    (r"float8|fp8|char|byte|bool|int8", 1),
    (r"half|short|16", 2),
    (r"float|int|32", 4),
]
_PEERS = re.compile(r"(\d+)(->|<-)(\d+)")


class Signature(msgspec.Struct, frozen=True):
    """What the calls that can match each other have in common."""

    kind: str
    """A send and its receive are both "send_recv"."""
    group: str | None = None
    group_ranks: str | None = None
    description: str | None = None
    group_size: int | None = None
    pair: tuple[int, int] | None = None
    """The sender's and the receiver's index in the group."""
    on_host: bool = False

    @property
    def is_one_way(self) -> bool:
        """A member may be done before another has begun."""
        return self.kind in ("send_recv", "broadcast", "scatter", "gather", "reduce")


def kind_of(names: Sequence[str]) -> str:
    """From the first of the names that tells."""
    found = (kind for name in names for kind, pattern in _KINDS.items() if re.search(pattern, name.lower()))
    return next(found, "other")


def signature_of(
    kind: str, arguments: Collective, range_name: str, environment: Environment, on_host: bool
) -> Signature:
    pair = _pair(kind, arguments, range_name, environment) if kind in ("send", "recv") else None
    return Signature(
        "send_recv" if kind in ("send", "recv") else kind,
        arguments.group,
        arguments.group_ranks,
        None if arguments.group_description == "undefined" else arguments.group_description,
        arguments.group_size,
        pair,
        on_host,
    )


def size_of(kind: str, arguments: Collective, inputs: Inputs | None, world_size: int | None) -> int:
    """The bytes that an all-gather puts out, and that any other collective takes in. NONE if unknown."""
    elements = arguments.elements_out if kind == "all_gather" else arguments.elements_in
    if elements is not None and (width := _element_bytes(arguments.dtype)):
        return _plausible(elements * width)
    shapes, types = (inputs.decoded("shapes"), inputs.decoded("types")) if inputs else ([], [])
    copies = (arguments.group_size or world_size) if kind == "all_gather" else 1
    if not (shapes and copies and len(shapes) == len(types)):
        return NONE
    total = 0
    for shape, dtype in zip(shapes, types, strict=True):
        width = _element_bytes(str(dtype))
        if not (width and isinstance(shape, list) and all(isinstance(side, int) for side in shape)):
            return NONE
        total += math.prod(shape) * width
    return _plausible(total * copies)


def _plausible(size: int) -> int:
    return size if 0 <= size < 2**50 else NONE


def _element_bytes(dtype: str | None) -> int | None:
    return next((width for name, width in _ELEMENT_BYTES if re.search(name, (dtype or "").lower())), None)


def _pair(
    kind: str, arguments: Collective, range_name: str, environment: Environment
) -> tuple[int, int] | None:
    own, peer = environment.rank, arguments.destination_rank if kind == "send" else arguments.source_rank
    if named := _PEERS.search(range_name):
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
