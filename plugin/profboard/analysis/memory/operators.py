"""What each operator allocates and frees."""

import msgspec
import numpy as np

from profboard.analysis.memory.allocations import AllocationKind
from profboard.analysis.memory.holders import UNNAMED
from profboard.analysis.memory.ledger import Ledger, Window
from profboard.analysis.memory.origins import innermost_operators, origins
from profboard.analysis.result import Result
from profboard.model.arrays import count_by, lookup, sum_by
from profboard.model.events import MemoryKind
from profboard.model.profile import Profile


class OperatorMemory(msgspec.Struct):
    name: str
    is_operator: bool
    """False for the row of events outside all operators and ranges."""
    kind: AllocationKind
    allocations: int
    allocated_bytes: int
    frees: int
    freed_bytes: int
    net_bytes: int


class MemoryByOperator(Result):
    rows: list[OperatorMemory] = msgspec.field(default_factory=list)
    """The largest net increase first."""


def by_operator(
    profile: Profile, ledger: Ledger, window: Window, innermost: bool = False
) -> MemoryByOperator:
    memory, rows = profile.memory, ledger.rows[window.of(ledger.rows)]
    operators = innermost_operators(profile) if innermost else origins(profile).operator
    sizes, kinds = memory.bytes[rows], memory.kind[rows]
    # One cell for each name, kind and direction.
    cells = (lookup(profile.host.name, operators[rows]) + 1) * 4 + (kinds == MemoryKind.RESERVED) * 2
    cells += sizes < 0
    cells[(kinds == MemoryKind.EARLIER) | (sizes == 0)] = -1
    size = (len(profile.names) + 1) * 4
    counts, sums = count_by(cells, size).reshape(-1, 2), sum_by(cells, sizes, size).reshape(-1, 2)
    found = []
    for at in np.flatnonzero(counts.any(axis=1)).tolist():
        name, (made, freed), (gained, lost) = at // 2 - 1, counts[at].tolist(), sums[at].tolist()
        label = profile.names[name] if name >= 0 else UNNAMED["operator"]
        kind: AllocationKind = "reserved" if at % 2 else "allocated"
        found.append(OperatorMemory(label, name >= 0, kind, made, gained, freed, -lost, gained + lost))
    return MemoryByOperator(rows=sorted(found, key=lambda each: -each.net_bytes))
