"""The allocator's segments and blocks at the moment of the snapshot."""

from collections import defaultdict
from typing import Any

import numpy as np

from profboard.errors import UnreadableError
from profboard.model.details import Place
from profboard.model.snapshot import Blocks, Segment
from profboard.parsers.snapshot import layout
from profboard.parsers.snapshot.history import FinalState, Held


def place_of(device: int) -> Place:
    return Place("host") if device < 0 else Place(f"device {device}", device)


def read_segments(data: Any, reader: layout.Reader) -> tuple[list[Segment], Blocks, dict[int, FinalState]]:
    """The states are by device."""
    records = reader.records(data, layout.Segment, "segments")
    if sum(each.total_size for each in records) > 2**60:
        raise UnreadableError("its sizes are impossibly large")
    segments: list[Segment] = []
    blocks: list[tuple[int, int, int, int, bool]] = []
    states: dict[int, FinalState] = defaultdict(lambda: FinalState(0, {}))
    for each in sorted(records, key=lambda each: (each.device, each.address)):
        state, end = states[each.device], 0
        state.reserved += each.total_size
        for block in reader.records(each.blocks, layout.Block, "blocks"):
            offset = end if block.address is None else block.address - each.address
            if offset < end or offset + block.size > each.total_size:
                raise UnreadableError(f"its blocks do not fit in their segment at {each.address:#x}")
            end = offset + block.size
            requested = min(block.requested_size or block.size, block.size)
            blocks.append((len(segments), offset, block.size, requested, block.state != "inactive"))
            if block.state == "active_allocated" and block.size:
                older = reader.records(block.history, layout.BlockHistory, "blocks") if block.history else []
                frames = older[0].frames if older else block.frames
                state.held[each.address + offset] = Held(block.size, reader.stack(frames))
        pool = str(each.segment_pool_id) if any(each.segment_pool_id or ()) else None
        kind = each.segment_type and layout.text(each.segment_type)
        segments.append(
            Segment(place_of(each.device).name, each.address, each.total_size, each.stream, kind, pool)
        )
    segment, offsets, sizes, requests, in_use = np.array(blocks, np.int64).reshape(-1, 5).T
    return segments, Blocks(segment, offsets, sizes, requests, in_use.astype(bool)), states
