"""Stream Chrome-trace JSON. Events keep the file's own text wherever it has any."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw

from profboard.analysis.trace.export import columns
from profboard.analysis.trace.export.extent import Extent, of_range
from profboard.analysis.trace.tracks import counter_runs
from profboard.model.arrays import Ints
from profboard.model.details import Track
from profboard.model.events import Kind
from profboard.model.profile import Profile

_EVENTS_PER_CHUNK = 2000
_FLOW_PHASES = ("s", "t", "f")
# The arrows that the model knows are written from its columns.
_MODELLED_FLOWS = ("ac2g", "async_gpu", "async_cpu_to_gpu", "fwdbwd", "forward_backward")


class _Head(msgspec.Struct, gc=False):
    ph: str = ""
    cat: str | None = None
    pid: int | str | None = None
    tid: int | str | None = None
    ts: Decimal | None = None
    id: int | str | None = None


_decode_heads = msgspec.json.Decoder(list[_Head], strict=False).decode
_decode_texts = msgspec.json.Decoder(list[Raw]).decode


def chrome_trace(profile: Profile, extent: Extent | None = None) -> Iterator[bytes]:
    """Without an extent, the whole trace."""
    records = profile.records
    if extent is None and records.piece_count:
        chunks: Iterable[bytes] = (records.piece(index).strip()[1:-1] for index in range(records.piece_count))
    else:
        chunks = _joined(_Writer(profile, extent or of_range(profile, 0, profile.end_ns + 1)).events())
    header = records.header
    if not records.piece_count:
        header = msgspec.json.encode(columns.header_fields(profile.environment, profile.origin_ns))
    keys = header.strip()[1:-1].strip()
    yield b'{%b"traceEvents":[\n' % (keys and keys + b",")
    for number, chunk in enumerate(chunk for chunk in chunks if chunk.strip()):
        yield b",\n" + chunk if number else chunk
    yield b"\n]}\n"


def _joined(events: Iterator[bytes | Raw]) -> Iterator[bytes]:
    while chunk := list(itertools.islice(events, _EVENTS_PER_CHUNK)):
        yield b",\n".join(chunk)


def _microseconds(nanoseconds: int) -> Raw:
    """As text, because a float cannot hold the nanoseconds of a time since 1970."""
    whole, rest = divmod(abs(nanoseconds), 1000)
    return Raw(b"%b%d.%03d" % (b"-" if nanoseconds < 0 else b"", whole, rest))


def _identifier(text: str) -> int | str:
    return int(text) if text.isascii() and text.removeprefix("-").isdecimal() and len(text) < 19 else text


class _Writer:
    def __init__(self, profile: Profile, extent: Extent) -> None:
        self._profile, self._extent = profile, extent
        self._shift_ns = 0
        """The file's time at the profile's time 0."""
        self._addresses: dict[int, dict[str, Any]] = {}
        """The pid and tid of each track that is in the export."""
        self._foreign_flows: dict[tuple[Any, ...], list[bytes]] = defaultdict(list)

    def events(self) -> Iterator[bytes | Raw]:
        self._learn_from_records()
        yield from self._recorded()
        yield from self._unrecorded()
        yield from self._flows()
        yield from self._counters()
        yield from self._track_names()

    def _timed_tables(self) -> Iterator[tuple[Ints, Ints, Ints, Ints]]:
        """For each table: the exported rows, and its columns of record, track and time."""
        for table, rows in zip(self._profile.tables, self._extent.tables, strict=True):
            yield rows, table.record, table.track, table.start
        memory = self._profile.memory
        yield self._extent.memory, memory.record, memory.track, memory.time

    def _learn_from_records(self) -> None:
        """What is added must use the clock and the ids of the events that are copied."""
        samples = {}
        for rows, record, track, time in self._timed_tables() if self._profile.records.piece_count else ():
            rows = rows[record[rows] >= 0]
            for row in rows[np.unique(track[rows], return_index=True)[1]].tolist():
                samples[int(record[row])] = int(track[row]), int(time[row])
        texts = self._profile.records.raw(np.array(list(samples), np.int64))
        for number, text in zip(sorted(samples), texts, strict=True):
            (head,), (track_number, time_ns) = _decode_heads(b"[%b]" % text), samples[number]
            self._addresses[track_number] = {"pid": head.pid or 0, "tid": head.tid or 0}
            self._shift_ns = round((head.ts or 0) * 1000) - time_ns

    def _address(self, number: int) -> dict[str, Any]:
        if number not in self._addresses:
            track = self._profile.tracks[number]
            self._addresses[number] = {
                "pid": _identifier(track.process),
                "tid": _identifier(track.thread or "0"),
            }
        return self._addresses[number]

    def _event(self, fields: dict[str, Any], track: Any, time: Any) -> bytes:
        when = {"ts": _microseconds(int(time) + self._shift_ns)}
        return msgspec.json.encode(fields | self._address(int(track)) | when)

    def _recorded(self) -> Iterator[bytes | Raw]:
        profile, records, marks = self._profile, self._profile.records, self._profile.marks
        numbers = np.unique(np.concatenate([record[rows] for rows, record, _, _ in self._timed_tables()]))
        rows = self._extent.marks[marks.kind[self._extent.marks] == Kind.OTHER]
        lengths = dict(
            zip(marks.record[rows].tolist(), (marks.end[rows] - marks.start[rows]).tolist(), strict=True)
        )
        bounds = np.searchsorted(numbers, records.firsts).tolist()
        # A framework's arrows are all in the model. Other tools' arrows may be anywhere in the file.
        is_foreign = not len(profile.host) and not len(profile.device)
        for index in range(records.piece_count):
            if bounds[index] == bounds[index + 1] and not is_foreign:
                continue
            piece, first = records.piece(index), int(records.firsts[index])
            texts = _decode_texts(piece)
            if is_foreign or lengths:
                self._collect_flows(piece, texts)
            for number in numbers[bounds[index] : bounds[index + 1]].tolist():
                text = texts[number - first]
                yield _completed(text, lengths[number]) if number in lengths else text

    def _collect_flows(self, piece: bytes, texts: list[Raw]) -> None:
        start, end = (time + self._shift_ns for time in (self._extent.start, self._extent.end))
        for head, text in zip(_decode_heads(piece), texts, strict=True):
            is_flow = head.ph in _FLOW_PHASES and head.cat not in _MODELLED_FLOWS
            if is_flow and head.ts is not None and head.ts.is_finite() and start <= head.ts * 1000 < end:
                self._foreign_flows[head.cat, head.id].append(bytes(text))

    def _unrecorded(self) -> Iterator[bytes]:
        profile, memory = self._profile, self._profile.memory

        def lacking(rows: Ints, record: Ints) -> list[int]:
            found: list[int] = (rows[record[rows] < 0] if profile.records.piece_count else rows).tolist()
            return found

        for table, rows in zip(profile.tables, self._extent.tables, strict=True):
            for row in lacking(rows, table.record):
                fields = columns.event_fields(profile, table, row)
                if fields["ph"] == "X":
                    fields["dur"] = _microseconds(int(table.end[row] - table.start[row]))
                yield self._event(fields, table.track[row], table.start[row])
        for row in lacking(self._extent.memory, memory.record):
            yield self._event(columns.memory_fields(profile, row), memory.track[row], memory.time[row])

    def _flows(self) -> Iterator[bytes]:
        """Only arrows with both ends in the export."""
        host, device, extent = self._profile.host, self._profile.device, self._extent
        ids = itertools.count(1)
        for name, table, rows, sources in (
            ("ac2g", device, extent.device, device.launch),
            ("fwdbwd", host, extent.host, host.forward),
        ):
            for row in rows[np.isin(sources[rows], extent.host)].tolist():
                flow, source = {"cat": name, "name": name, "id": next(ids)}, sources[row]
                yield self._event({"ph": "s", **flow}, host.track[source], host.start[source])
                yield self._event({"ph": "f", "bp": "e", **flow}, table.track[row], table.start[row])
        for parts in self._foreign_flows.values():
            if len(parts) > 1:
                yield from parts

    def _counters(self) -> Iterator[bytes]:
        """Each starts with the value that it has at the start of the export."""
        counters, extent = self._profile.counters, self._extent
        for run in counter_runs(self._profile):
            name, _, series = self._profile.names[counters.name[run.start]].rpartition(" ")
            first = max(int(np.searchsorted(counters.time[run], extent.start, "right")) - 1, 0)
            for row in range(run.start + first, run.start + np.searchsorted(counters.time[run], extent.end)):
                sample = {
                    "ph": "C",
                    "name": name or series,
                    "args": {name and series: float(counters.value[row])},
                }
                yield self._event(sample, counters.track[row], max(counters.time[row], extent.start))

    def _track_names(self) -> Iterator[bytes]:
        named = {}
        for number, address in self._addresses.items():
            process, thread = _names(self._profile.tracks[number])
            named["process_name", address["pid"], 0] = process
            named["thread_name", address["pid"], address["tid"]] = thread or named.get(
                ("thread_name", address["pid"], address["tid"]), ""
            )
        for (what, pid, tid), name in named.items():
            if name:
                yield msgspec.json.encode(
                    {"ph": "M", "name": what, "pid": pid, "tid": tid, "args": {"name": name}}
                )


def _names(track: Track) -> tuple[str, str]:
    return (
        (f"Device {track.process}", f"stream {track.thread}")
        if track.on_device
        else (track.process_name, track.name)
    )


def _completed(text: Raw, duration_ns: int) -> bytes | Raw:
    """The model keeps only the begin of a pair, so the pair is written as one complete event."""
    fields = msgspec.json.decode(text, type=dict[str, Raw])
    if bytes(fields.get("ph", b"")) != b'"B"':
        return text
    return msgspec.json.encode(fields | {"ph": Raw(b'"X"'), "dur": _microseconds(duration_ns)})
