"""Lengthen a real Kineto trace by repeating it with fresh ids and later times.

The text of the events becomes a template with `%d` for each id and time, so a copy costs one
formatting pass and keeps the writer's own layout. Memory depends on the source, not on the result.
"""

import gzip
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

# Keys of one family hold numbers from one counter, so they move together and their links survive.
_FAMILIES = {
    "time": ["ts"],
    "step": ["ProfilerStep"],
    "launch": ["correlation", "id", "wait_on_cuda_event_record_corr_id"],
    "operator": ["External id"],
    "range": ["Record function id"],
    "frame": ["Python id", "Python parent id"],
    "autograd": ["Sequence number"],
    "collective": ["Seq"],
    "index": ["Ev Idx"],
}
_FAMILY_OF = {key.encode(): index for index, keys in enumerate(_FAMILIES.values()) for key in keys}
_TIME = _FAMILY_OF[b"ts"]
_ZERO_MEANS_NONE = np.array([name in ("launch", "operator", "range") for name in _FAMILIES])
_NUMBER = re.compile(rb'(")(%b)(": ?|#)(\d+)' % b"|".join(_FAMILY_OF))
_TS = re.compile(rb'("ts": ?)([\d.]+)')
_DUR = re.compile(rb'("dur": ?)([\d.]+)')
_EVENTS_PER_TEMPLATE = 4096


class _Arguments(msgspec.Struct, frozen=True, gc=False):
    correlation: int | None = None


class _Event(msgspec.Struct, gc=False):
    ph: str
    name: str
    ts: float
    cat: str = ""
    dur: float = 0.0
    id: int | None = None
    args: _Arguments = _Arguments()

    @property
    def describes_recording(self) -> bool:
        return self.ph == "M" or self.cat in ("Trace", "")

    @property
    def launch(self) -> int | None:
        return self.id if self.cat == "ac2g" else self.args.correlation

    @property
    def on_device(self) -> bool:
        return self.cat in ("kernel", "gpu_memcpy", "gpu_memset")


class _File(msgspec.Struct):
    events: list[msgspec.Raw] = msgspec.field(name="traceEvents")


@dataclass(frozen=True)
class _Template:
    text: bytes
    numbers: NDArray[np.int64]
    families: NDArray[np.uint8]
    moves: NDArray[np.bool_]

    @classmethod
    def of(cls, text: bytes) -> "_Template":
        # Five parts for each number: the text before it, a quote, the key, a colon and the digits.
        parts = _NUMBER.split(text.replace(b"%", b"%%"))
        numbers = np.fromiter(map(int, parts[4::5]), np.int64)
        families = np.fromiter(map(_FAMILY_OF.__getitem__, parts[2::5]), np.uint8)
        parts[4::5] = [b"%d"] * len(numbers)
        return cls(b"".join(parts), numbers, families, (numbers != 0) | ~_ZERO_MEANS_NONE[families])

    def filled(self, shifts: NDArray[np.int64]) -> bytes:
        return self.text % tuple((self.numbers + shifts[self.families] * self.moves).tolist())


class Recording:
    """A gzipped trace, taken apart for repeating."""

    def __init__(self, path: Path) -> None:
        text = gzip.decompress(path.read_bytes())
        texts = [bytes(raw) for raw in msgspec.json.decode(text, type=_File).events]
        first = text.index(texts[0], text.index(b'"traceEvents"'))
        first_end = first + len(texts[0])
        self._head = text[:first]
        self._separator = text[first_end : text.index(texts[1], first_end)]
        self._tail = text[text.rindex(texts[-1]) + len(texts[-1]) :]

        events = list(zip(map(msgspec.json.Decoder(_Event).decode, texts), texts, strict=True))
        self._closing = [pair for pair in events if pair[0].describes_recording]
        self._work = [pair for pair in events if not pair[0].describes_recording]
        self.start_us = min(event.ts for event, _ in self._work)
        self.end_us = max(event.ts + event.dur for event, _ in self._work)

    def of_size(self, size_bytes: int) -> Iterator[bytes]:
        """A trace of at least that many bytes. It ends with a whole step, if it has steps."""
        return self._weighing(
            size_bytes, np.array([len(text) + len(self._separator) for _, text in self._work])
        )

    def of_events(self, count: int, counting: str = "") -> Iterator[bytes]:
        """Likewise with at least `count` events, of the name or category `counting` if one is given."""
        counted = np.array([not counting or counting in (event.name, event.cat) for event, _ in self._work])
        if not counted.any():
            raise ValueError(f"the trace has no {counting} events")
        return self._weighing(count, counted.astype(np.int64))

    def _weighing(self, weight: int, weights: NDArray[np.int64]) -> Iterator[bytes]:
        copies, rest = divmod(weight, int(weights.sum()))
        return self.repeated(copies, then_until_us=self._time_holding(rest, weights) if rest else None)

    def repeated(
        self, copies: int, *, period_us: float | None = None, then_until_us: float | None = None
    ) -> Iterator[bytes]:
        """The text of `copies` whole copies, `period_us` apart, and of one that stops at `then_until_us`."""
        strides = self._id_strides.copy()
        strides[_TIME] = period = math.ceil(period_us or self.end_us - self.start_us) + 1
        sections = [self._whole] * copies
        last_end_us = self.end_us
        if then_until_us is not None:
            texts, last_end_us = self._until(then_until_us)
            sections.append(self._templates(texts))

        yield self._head
        for copy, templates in enumerate(sections):
            for template in templates:
                yield template.filled(strides * copy)
        added_us = (len(sections) - 1) * period + math.ceil(last_end_us - self.end_us)
        yield self._separator.join(_extended(event, text, added_us) for event, text in self._closing)
        yield self._tail

    def _templates(self, texts: Sequence[bytes]) -> list[_Template]:
        return [
            _Template.of(self._separator.join([*texts[at : at + _EVENTS_PER_TEMPLATE], b""]))
            for at in range(0, len(texts), _EVENTS_PER_TEMPLATE)
        ]

    @cached_property
    def _whole(self) -> list[_Template]:
        return self._templates([text for _, text in self._work])

    @cached_property
    def _id_strides(self) -> NDArray[np.int64]:
        """For each family, the width of the range that one copy uses."""
        numbers = np.concatenate([template.numbers[template.moves] for template in self._whole])
        families = np.concatenate([template.families[template.moves] for template in self._whole])
        used = [numbers[families == family] for family in range(len(_FAMILIES))]
        return np.array([np.ptp(ids) + 1 if len(ids) else 0 for ids in used], np.int64)

    @cached_property
    def _issued_us(self) -> NDArray[np.float64]:
        """When the host began each event, so that a cut never parts a launch from its kernel."""
        launched = {
            event.launch: event.ts
            for event, _ in self._work
            if event.cat in ("cuda_runtime", "cuda_driver") and event.launch is not None
        }
        return np.array([launched.get(event.launch or -1, event.ts) for event, _ in self._work])

    def _time_holding(self, weight: int, weights: NDArray[np.int64]) -> float:
        """The first place to stop before which the events weigh at least `weight`."""
        order = np.argsort(self._issued_us)
        enough_us = float(self._issued_us[order[np.searchsorted(np.cumsum(weights[order]), weight)]])
        steps = [
            event.ts
            for event, _ in self._work
            if event.cat == "user_annotation" and event.name.startswith("ProfilerStep#")
        ]
        if not steps:
            return math.floor(enough_us) + 1
        return min((start for start in sorted(steps)[1:] if start > enough_us), default=self.end_us + 1)

    def _until(self, stop_us: float) -> tuple[list[bytes], float]:
        """The events issued before `stop_us`, and their last end. Open host ranges end at the stop."""
        texts, end_us = [], min(stop_us, self.end_us)
        for index in np.flatnonzero(self._issued_us < stop_us).tolist():
            event, text = self._work[index]
            if event.on_device:
                end_us = max(end_us, event.ts + event.dur)
            elif event.ts < stop_us < event.ts + event.dur:
                text = _replaced(_DUR, text, Decimal(f"{stop_us:.3f}") - _read(_TS, text))
            texts.append(text)
        return texts, end_us


def _extended(event: _Event, text: bytes, added_us: int) -> bytes:
    """A closing event of a recording that lasts `added_us` longer."""
    if event.cat == "Trace":
        return _replaced(_DUR, text, _read(_DUR, text) + added_us)
    if event.name == "Record Window End":
        return _replaced(_TS, text, _read(_TS, text) + added_us)
    return text


def _read(field: re.Pattern[bytes], text: bytes) -> Decimal:
    return Decimal(field.findall(text)[0][1].decode())


def _replaced(field: re.Pattern[bytes], text: bytes, value: Decimal) -> bytes:
    return field.sub(rb"\g<1>" + f"{value:f}".encode(), text, count=1)
