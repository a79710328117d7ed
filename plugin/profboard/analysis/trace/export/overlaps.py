"""Move events that overlap without nesting to threads beside their own, as Perfetto would drop them.

Kernels of one stream can overlap, and a Python call can end inside the range that it opens. The events are
judged as they are written, since the model's times and threads need not be the file's.
"""

import heapq
from collections.abc import Callable, Iterable, Iterator

import msgspec
import numpy as np
from msgspec import Raw

from profboard.model.arrays import Ints, without
from profboard.model.nesting import find_parents, find_subtree_ends
from profboard.model.records import side_thread

_LATEST_US = 2**61 // 1000


class _Head(msgspec.Struct, gc=False):
    ph: str = ""
    pid: int | str | None = None
    tid: int | str | None = None
    ts: int | float | None = None
    dur: int | float | None = None

    @property
    def place(self) -> tuple[object, ...]:
        return self.pid, self.tid, _ns(self.ts or 0)


_decode_heads = msgspec.json.Decoder(list[_Head], strict=False).decode
_decode_texts = msgspec.json.Decoder(list[Raw]).decode


def without_overlaps(make_chunks: Callable[[], Iterable[bytes]]) -> Iterator[bytes]:
    """A chunk is events between commas. They are made twice, so that they need not be held."""
    moved, arrow_ends = _plan(make_chunks())
    threads: dict[tuple[object, str], None] = {}
    first = 0
    for chunk in make_chunks():
        heads = _decode_heads(b"[%b]" % chunk)
        sides = {
            at: side
            for at, head in enumerate(heads)
            if (side := arrow_ends.get(head.place) if head.ph in ("s", "t", "f") else moved.get(first + at))
        }
        first += len(heads)
        # Paddle ends its list with `{}`, which Perfetto reports as an error.
        if sides or not all(head.ph for head in heads):
            texts: list[Raw | bytes] = list(_decode_texts(b"[%b]" % chunk))
            for at, side in sides.items():
                tid = side_thread(heads[at].tid, side)
                threads[heads[at].pid, tid] = None
                texts[at] = msgspec.json.encode(
                    msgspec.json.decode(texts[at], type=dict[str, Raw]) | {"tid": tid}
                )
            chunk = b",\n".join(text for text, head in zip(texts, heads, strict=True) if head.ph)
        yield chunk
    for pid, tid in threads:
        yield msgspec.json.encode(
            {"ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": {"name": tid}}
        )


def _plan(chunks: Iterable[bytes]) -> tuple[dict[int, int], dict[tuple[object, ...], int]]:
    """The side thread, from 1, of moved events by their position, and of arrows' ends by their place."""
    threads: dict[tuple[object, object], int] = {}
    parts, first = [np.zeros((0, 4), np.int64)], 0
    for chunk in chunks:
        heads = _decode_heads(b"[%b]" % chunk)
        rows = [
            (first + at, threads.setdefault((head.pid, head.tid), len(threads)), _ns(head.ts), _ns(head.dur))
            for at, head in enumerate(heads)
            if head.ph == "X"
            and head.ts is not None
            and head.dur
            and abs(head.ts) + abs(head.dur) < _LATEST_US
        ]
        parts.append(np.array(rows, np.int64).reshape(-1, 4))
        first += len(heads)
    position, thread, start, length = np.concatenate(parts).T
    order = np.lexsort([-length, start, thread])
    position, thread, start, end = position[order], thread[order], start[order], (start + length)[order]
    rows_moved = _crossing(thread, start, end)
    sides = _side_threads(thread[rows_moved], start[rows_moved], end[rows_moved])
    addresses = list(threads)
    places = [(*addresses[thread[row]], int(start[row])) for row in rows_moved]
    return dict(zip(position[rows_moved].tolist(), sides, strict=True)), dict(zip(places, sides, strict=True))


def _ns(microseconds: float) -> int:
    return round(microseconds * 1000)


def _crossing(thread: Ints, start: Ints, end: Ints) -> Ints:
    """Rows without which the others nest: the shorter of two that cross, then the earlier of any left."""
    kept: Ints = np.arange(len(start))
    for takes_shorter in (True, False):
        after = find_subtree_ends(find_parents(thread[kept], start[kept], end[kept]))
        earlier, later = kept[after < len(kept)], kept[after[after < len(kept)]]
        crosses = (thread[earlier] == thread[later]) & (start[later] < end[earlier])
        earlier, later = earlier[crosses], later[crosses]
        is_shorter = end[later] - start[later] < end[earlier] - start[earlier]
        kept = without(kept, np.where(is_shorter & takes_shorter, later, earlier))
    return without(np.arange(len(start)), kept)


def _side_threads(thread: Ints, start: Ints, end: Ints) -> list[int]:
    """For events in order, the first side thread that is free."""
    sides: list[int] = []
    last, busy, free = None, list[tuple[int, int]](), list[int]()
    for own, begins, ends in zip(thread.tolist(), start.tolist(), end.tolist(), strict=True):
        if own != last:
            last, busy, free = own, [], []
        while busy and busy[0][0] <= begins:
            heapq.heappush(free, heapq.heappop(busy)[1])
        sides.append(heapq.heappop(free) if free else len(busy) + 1)
        heapq.heappush(busy, (ends, sides[-1]))
    return sides
