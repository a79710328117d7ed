"""JSON has two clocks: `ts`, in whole microseconds since the epoch, and finer times since an origin."""

from dataclasses import fields, replace

import numpy as np

from profboard.model.arrays import NONE, Ints, Mask, lookup
from profboard.model.events import Kind, MemoryEvents
from profboard.model.nesting import innermost, nearest
from profboard.model.profile import Profile
from profboard.parsers.batch import Batch
from profboard.parsers.chrome.decoding import NO_TIME

_MICROSECOND = 1000
# Three years. A larger time is since the epoch, or is a negative one that Paddle printed as unsigned.
_LATEST_OFFSET = 10**17


def note_origin(batch: Batch, stamp: Ints, start: Ints, end: Ints) -> Mask:
    """Which events have usable exact times. What they tell of the origin is kept in the batch."""
    exact = (start >= 0) & (start <= end) & (end < _LATEST_OFFSET)
    if (telling := exact & (stamp != NO_TIME)).any():
        batch.vocabularies["origins"].ids([_origin(stamp[telling] - start[telling])])
    return exact


def _origin(estimates: Ints) -> int:
    """Each estimate is up to a microsecond early, so the latest is the best, unless it is damaged."""
    middle = np.sort(estimates)[(len(estimates) - 1) // 2]
    return int(estimates[estimates < middle + _MICROSECOND].max())


def move_to_epoch(batch: Batch) -> None:
    estimates = batch.vocabularies["origins"].values()
    if not estimates:
        return
    origin = _origin(np.array(estimates))
    for table in ("host", "device"):
        start, end = batch.column(table, "start"), batch.column(table, "end")
        is_offset = start < _LATEST_OFFSET
        np.add(start, origin, out=start, where=is_offset)
        np.add(end, origin, out=end, where=is_offset)


def place_memory_events(profile: Profile) -> Profile:
    """Move each memory event, within its microsecond, to where its owner is the innermost event.

    Operators are often shorter than that. The owner is known all the same: Paddle writes its memory
    events right after it.
    """
    host, memory = profile.host, profile.memory
    if not len(host) or not len(memory):
        return profile
    is_node = ~host.of_kind(Kind.RUNTIME)
    nodes = np.flatnonzero(is_node)
    nodes = nodes[np.argsort(host.record[nodes])]
    owner = lookup(nodes, np.searchsorted(host.record[nodes], memory.record) - 1)
    first, last = memory.time, np.minimum(memory.time + _MICROSECOND - 1, profile.end_ns)
    start, end = lookup(host.start, owner), lookup(host.end, owner)
    fits = (lookup(host.track, owner) == memory.track) & (start <= last) & (end >= first)
    owner[~fits] = NONE
    first, last = np.where(fits, np.maximum(first, start), first), np.where(fits, np.minimum(last, end), last)

    # Step past each event inside the owner that covers the time so far.
    time, node_of = first.copy(), nearest(host.parent, is_node)
    rows = np.arange(len(memory))
    while len(rows):
        covering = lookup(node_of, innermost(host, memory.track[rows], time[rows]))
        moves = (covering >= 0) & (covering != owner[rows]) & (lookup(host.end, covering) < last[rows])
        rows = rows[moves]
        time[rows] = host.end[covering[moves]] + 1
    moved = replace(memory, time=time, owner=innermost(host, memory.track, time))
    order = np.argsort(time, kind="stable")
    columns = {field.name: getattr(moved, field.name)[order] for field in fields(moved)}
    return replace(profile, memory=MemoryEvents(**columns))
