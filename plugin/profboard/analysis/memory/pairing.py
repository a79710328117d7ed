"""Find the event that ends each allocation."""

import numpy as np

from profboard.model.arrays import NONE, Ints, among
from profboard.model.events import MemoryEvents, MemoryKind
from profboard.model.memo import stored
from profboard.model.profile import Profile


@stored
def endings(profile: Profile) -> Ints:
    """For each allocation, the row of its free; NONE for other events and for what is never freed.

    Where the free went unrecorded, it is the row of the next allocation at that address.
    """
    memory = profile.memory
    ending = np.full(len(memory), NONE, np.int32)
    counts = (memory.bytes != 0) & ~among(memory.kind, MemoryKind.OUT_OF_MEMORY)
    pool = memory.place * 2 + (memory.kind == MemoryKind.RESERVED)

    rows = np.flatnonzero(counts & (memory.address != 0))
    earlier, later = _neighbours(rows, pool[rows], memory.address[rows])
    ends = memory.bytes[earlier] > 0
    ending[earlier[ends]] = later[ends]

    earlier, later = _pair_by_size(memory, np.flatnonzero(counts & (memory.address == 0)), pool)
    ending[earlier] = later
    return ending


def _pair_by_size(memory: MemoryEvents, rows: Ints, pool: Ints) -> tuple[Ints, Ints]:
    """Without addresses, a free ends the latest open allocation of its size, as a bracket does."""
    rows = rows[np.lexsort((np.abs(memory.bytes[rows]), pool[rows]))]
    signs = np.sign(memory.bytes[rows])
    depth = np.cumsum(signs) + (signs < 0)
    earlier, later = _neighbours(rows, pool[rows], np.abs(memory.bytes[rows]), depth)
    closes = (memory.bytes[earlier] > 0) & (memory.bytes[later] < 0)
    return earlier[closes], later[closes]


def _neighbours(rows: Ints, *keys: Ints) -> tuple[Ints, Ints]:
    """Each row that has a next one with the same keys, and that next one."""
    order = np.lexsort(keys[::-1])
    same = np.logical_and.reduce([key[order][1:] == key[order][:-1] for key in keys])
    return rows[order[:-1][same]], rows[order[1:][same]]
