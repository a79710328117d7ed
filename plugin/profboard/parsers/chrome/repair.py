"""The slow path, for text that is not valid JSON. It keeps what it can and says what it did."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from profboard.parsers.chrome.tolerant import TolerantParser, UnparsableError

DECODE_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

_EVENT_KEYS = (
    "ph",
    "cat",
    "name",
    "pid",
    "tid",
    "ts",
    "dur",
    "args",
    "id",
    "s",
    "bp",
    "cname",
    "tts",
    "tdur",
)
_NEXT_EVENT = rb'(?=\{\s*(?:"(?:%b)"\s*:|\}\s*(?:,|$)|(?:"\w*"?\s*)?$))' % "|".join(_EVENT_KEYS).encode()
# The second form finds an event after one that lost its end.
_BETWEEN_EVENTS = re.compile(rb'(?<=\})[\s,]*%b|(?=\{\s*"ph"\s*:)' % _NEXT_EVENT)
_PHASE = re.compile(rb'"ph"\s*:')
_NEXT_TOP_LEVEL_KEY = re.compile(r',\s*(?="[^"\n]{1,80}"\s*:)')
_MOST_FAULTY_KEYS = 100

Check = Callable[[bytes], object]


def is_utf8(text: bytes) -> bool:
    return text.isascii() or text.decode(errors="replace").encode() == text


def repair_piece(piece: bytes, check: Check, notes: Counter[str]) -> bytes:
    """A valid array of the events, which `check` can decode."""
    kept = []
    for text in _split(piece[1:-1]):
        faults: set[str] = set()
        if not is_utf8(text):
            text = text.decode(errors="replace").encode()
            faults.add("bytes that are not UTF-8")
        repaired = text if _passes(check, text) else _repair_event(text, check, faults)
        if repaired is None:
            notes["Events dropped because they are damaged beyond repair: {count}."] += 1
        else:
            kept.append(repaired)
            notes.update(f"Events repaired that had {fault}: {{count}}." for fault in faults)
    return b"[" + b",".join(kept) + b"]"


def top_level_values(members: bytes) -> tuple[dict[str, msgspec.Raw], list[str]]:
    """The values in a run of `"key": value` pairs, and warnings about those that are damaged."""
    text = members.decode(errors="replace")
    try:
        return msgspec.json.decode("{" + text + "}", type=dict[str, msgspec.Raw]), []
    except DECODE_ERRORS:
        pass
    values: dict[str, msgspec.Raw] = {}
    warning = "The text around the events is damaged. What could be read of it was kept."
    for _ in range(_MOST_FAULTY_KEYS):
        parser, read_to = TolerantParser("{" + text + "}"), 1
        try:
            for key, value in parser.members():
                values.setdefault(key, msgspec.Raw(msgspec.json.encode(value)))
                read_to = parser.at
            break
        except UnparsableError:
            following = _NEXT_TOP_LEVEL_KEY.search(parser.text, read_to + 1)
            if following is None:
                break
            text = parser.text[following.end() : -1]
    return values, [warning]


def _split(events: bytes) -> Iterator[bytes]:
    """An object in a list among the arguments can look like an event, so open fragments are joined again."""
    parts: list[bytes] = []
    unclosed, has_phase = 0, False
    for part in _BETWEEN_EVENTS.split(events):
        part = part.strip(b", \t\r\n")
        if not part:
            continue
        part_has_phase = bool(_PHASE.search(part))
        if parts and (unclosed <= 0 or (has_phase and part_has_phase)):
            yield b",".join(parts)
            parts, unclosed, has_phase = [], 0, False
        parts.append(part)
        unclosed += part.count(b"{") - part.count(b"}")
        has_phase |= part_has_phase
    if parts:
        yield b",".join(parts)


def _passes(check: Check, events: bytes) -> bool:
    try:
        check(b"[%b]" % events)
    except DECODE_ERRORS:
        return False
    return True


def _repair_event(text: bytes, check: Check, faults: set[str]) -> bytes | None:
    parser = TolerantParser(text.decode(), _EVENT_KEYS)
    try:
        event = parser.whole_object()
    except UnparsableError:
        return None
    faults |= parser.repairs
    if not _passes(check, msgspec.json.encode(event)):
        event = {key: _fitted(key, value, check) for key, value in event.items()}
        event = {key: value for key, value in event.items() if value is not None}
        faults.add("a field of the wrong type")
    if not faults:
        faults.add("stray commas or broken escapes")
    repaired = msgspec.json.encode(event)
    return repaired if _passes(check, repaired) else None


def _fitted(key: str, value: Any, check: Check) -> Any:
    """The value, or its text if the field takes only that, or None."""
    as_text = bytes(value).decode() if isinstance(value, msgspec.Raw) else None
    return next((each for each in (value, as_text) if _passes(check, msgspec.json.encode({key: each}))), None)
