"""Copy events from the file's own text, so that no argument is lost."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw

from profboard.analysis.trace.export.arrows import MODELLED_CATEGORIES, ArrowEnds
from profboard.analysis.trace.export.extent import Extent
from profboard.model.arrays import Ints, sorted_unique
from profboard.model.events import Kind
from profboard.model.profile import Profile

Address = tuple[int | str, int | str]
"""A pid and a tid."""


class _Head(msgspec.Struct, gc=False):
    ph: str = ""
    cat: str | None = None
    name: str = ""
    pid: int | str | None = None
    tid: int | str | None = None
    ts: Raw = Raw(b"null")
    id: int | str | None = None

    @property
    def address(self) -> Address:
        return self.pid or 0, self.tid or 0

    @property
    def time_ns(self) -> int | None:
        try:
            return round(Decimal(bytes(self.ts).decode().strip('"')) * 1000)
        except (ArithmeticError, ValueError):
            return None


_decode_heads = msgspec.json.Decoder(list[_Head], strict=False).decode
_decode_texts = msgspec.json.Decoder(list[Raw]).decode


def microseconds(nanoseconds: int) -> Raw:
    """As text, because a float cannot hold the nanoseconds of a time since 1970."""
    whole, rest = divmod(abs(nanoseconds), 1000)
    return Raw(b"%b%d.%03d" % (b"-" if nanoseconds < 0 else b"", whole, rest))


class Copier:
    """What is added to the copied events must use their clock and their ids, which it learns."""

    def __init__(self, profile: Profile, extent: Extent) -> None:
        self._profile, self._extent = profile, extent
        self.shift_ns = 0
        """The file's time at the profile's time 0."""
        self.addresses: dict[int, Address] = {}
        """By track."""
        self.labelled: set[tuple[str, Address]] = set()
        """The names of processes and threads that were copied."""
        self._other_flows: dict[tuple[Any, ...], list[bytes]] = defaultdict(list)

    def events(self, ends: ArrowEnds) -> Iterator[bytes | Raw]:
        profile, records, marks = self._profile, self._profile.records, self._profile.marks
        if not records.piece_count:
            return
        self._learn()
        pairs = self._extent.marks[marks.kind[self._extent.marks] == Kind.OTHER]
        closing = marks.end_record[pairs]
        wanted = [record[rows] for rows, record, _, _ in self._tables()]
        numbers = sorted_unique(*wanted, closing[closing >= 0])
        lengths = dict(zip(marks.record[pairs].tolist(), marks.duration[pairs].tolist(), strict=True))
        by_record = np.argsort(ends.record, kind="stable")
        bounds = np.searchsorted(numbers, records.firsts).tolist()
        end_bounds = np.searchsorted(ends.record[by_record], records.firsts).tolist()
        # Frameworks name their tracks at the file's ends. Other tools' names and arrows may be anywhere.
        is_foreign = not len(profile.host) and not len(profile.device)
        for index in range(records.piece_count):
            if bounds[index] == bounds[index + 1] and 0 < index < records.piece_count - 2 and not is_foreign:
                continue
            piece, first = records.piece(index), int(records.firsts[index])
            texts, heads = _decode_texts(piece), _decode_heads(piece)
            for number in numbers[bounds[index] : bounds[index + 1]].tolist():
                text, phase = texts[number - first], heads[number - first].ph
                if phase != "E":
                    yield _completed(text, lengths[number]) if phase == "B" else text
            for end in by_record[end_bounds[index] : end_bounds[index + 1]].tolist():
                head = heads[ends.record[end] - first]
                yield msgspec.json.encode(
                    ends.fields(end) | {"pid": head.pid, "tid": head.tid, "ts": head.ts}
                )
            yield from self._labels_among(heads, texts)
        for parts in self._other_flows.values():
            if len(parts) > 1:
                yield from parts

    def _tables(self) -> Iterator[tuple[Ints, Ints, Ints, Ints]]:
        """For each table: the exported rows, and its columns of record, track and time."""
        for table, rows in zip(self._profile.tables, self._extent.tables, strict=True):
            yield rows, table.record, table.track, table.start
        memory = self._profile.memory
        yield self._extent.memory, memory.record, memory.track, memory.time

    def _learn(self) -> None:
        samples = {}
        for rows, record, track, time in self._tables():
            rows = rows[record[rows] >= 0]
            for row in rows[np.unique(track[rows], return_index=True)[1]].tolist():
                samples[int(record[row])] = int(track[row]), int(time[row])
        texts = self._profile.records.raw(np.array(list(samples), np.int64))
        for number, text in zip(sorted(samples), texts, strict=True):
            (head,), (track_number, time_ns) = _decode_heads(b"[%b]" % text), samples[number]
            self.addresses[track_number] = head.address
            self.shift_ns = (head.time_ns or 0) - time_ns

    def _labels_among(self, heads: list[_Head], texts: list[Raw]) -> Iterator[Raw]:
        """On the way, it collects the arrows that the model lacks."""
        start, end = self._extent.start + self.shift_ns, self._extent.end + self.shift_ns
        for head, text in zip(heads, texts, strict=True):
            if head.ph == "M":
                self.labelled.add(
                    (head.name, (head.pid or 0, 0) if head.name == "process_name" else head.address)
                )
                yield text
            elif head.ph in ("s", "t", "f") and head.cat not in MODELLED_CATEGORIES:
                time = head.time_ns
                if time is not None and start <= time < end:
                    self._other_flows[head.cat, head.id].append(bytes(text))


def _completed(begin: Raw, duration_ns: int) -> bytes:
    """The model keeps only the begin of a pair, so the pair is written as one complete event."""
    fields = msgspec.json.decode(begin, type=dict[str, Raw])
    return msgspec.json.encode(fields | {"ph": Raw(b'"X"'), "dur": microseconds(duration_ns)})
