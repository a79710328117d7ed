"""What is kept in the cache so that the work for a window depends on its pixels, not on its events."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from profboard.analysis.activity import device_activity
from profboard.analysis.idle.queue import queue_depths
from profboard.analysis.memory.ledger import ledger
from profboard.analysis.trace.packing import assign_lanes
from profboard.model.arrays import Ints, count_by, order_by
from profboard.model.events import Events, MemoryKind
from profboard.model.memo import stored
from profboard.model.nesting import depths
from profboard.model.profile import Profile


@dataclass(frozen=True)
class TableIndex:
    rows: Ints
    """The table's rows, by track, lane and start."""
    elapsed: Ints
    """The sum of the durations before each entry of `rows`, and of all."""
    lane_bounds: Ints
    """Where each lane starts in `rows`, and where the last one ends."""
    track_lanes: Ints
    """Each track's first lane, and the count of all."""


@dataclass(frozen=True)
class DeviceIndex:
    busy_start: Ints
    busy_elapsed: Ints
    """The busy time before each stretch of work, and in all."""
    queue_time: Ints
    queue_depth: Ints


@dataclass(frozen=True)
class PlaceIndex:
    time: Ints
    allocated: Ints


@dataclass(frozen=True)
class Index:
    tables: list[TableIndex]
    """One for each of `Profile.tables`."""
    devices: dict[int, DeviceIndex]
    places: dict[int, PlaceIndex]
    """Those with memory events."""


@stored
def trace_index(profile: Profile) -> Index:
    devices = {
        device: DeviceIndex(
            activity.busy.start,
            elapsed(activity.busy.end - activity.busy.start),
            *queue_depths(profile)[device],
        )
        for device, activity in sorted(device_activity(profile).items())
    }
    tables = [_index_table(table, len(profile.tracks)) for table in profile.tables]
    return Index(tables, devices, dict(_index_places(profile)))


def index_of(profile: Profile) -> Index:
    """One index serves whichever range is taken as the step."""
    return trace_index(profile.with_step_range(None))


def elapsed(durations: Ints) -> Ints:
    sums = np.zeros(len(durations) + 1, np.int64)
    np.cumsum(durations, out=sums[1:])
    return sums


def _index_places(profile: Profile) -> Iterator[tuple[int, PlaceIndex]]:
    memory = profile.memory
    for number in range(len(profile.places)):
        here = (memory.place == number) & (memory.kind != MemoryKind.OUT_OF_MEMORY)
        if here.any():
            allocated = memory.allocated[here]
            # The ledger pairs all allocations, which only files without the allocator's totals need.
            if allocated.min() < 0:
                allocated = ledger(profile, number).allocated
            yield number, PlaceIndex(memory.time[here], allocated)


def _index_table(table: Events, track_count: int) -> TableIndex:
    depth = depths(table)
    rows = np.empty(len(table), np.int32)
    bounds = elapsed(count_by(table.track, track_count))
    lane_sizes: list[Ints] = [np.zeros(0, np.int64)]
    lane_counts = np.zeros(track_count, np.int64)
    for track in np.flatnonzero(np.diff(bounds)).tolist():
        first = int(bounds[track])
        here = slice(first, int(bounds[track + 1]))
        parent = np.maximum(table.parent[here] - first, -1)
        lane = assign_lanes(table.start[here], table.end[here], parent, depth[here])
        rows[here] = order_by(lane) + first
        lane_sizes.append(np.bincount(lane))
        lane_counts[track] = len(lane_sizes[-1])
    return TableIndex(
        rows, elapsed(table.duration[rows]), elapsed(np.concatenate(lane_sizes)), elapsed(lane_counts)
    )
