"""Cut a trace's event array into pieces of whole events, without parsing it."""

import json
import re
from collections.abc import Iterator

import msgspec

from profboard.errors import UnreadableError
from profboard.parsers.chrome.repair import top_level_values

BARE_ARRAY = re.compile(rb"(\xef\xbb\xbf)?\s*\[")
NAMED_ARRAY = re.compile(rb'"traceEvents"\s*:\s*\[')
_BOUNDARY = re.compile(rb'\}\s*,\s*(?=\{\s*")')
_PHASE_FIRST = re.compile(rb'\{\s*"ph"\s*:')
_ARRAY_END = re.compile(rb'(?:^|\})\s*,?\s*\](?=\s*(?:,\s*"|,?\s*\}?\s*$))')
_LOOK_AHEAD = 1 << 14


class Pieces:
    """Iterate for the events, as JSON arrays. After that, `header` has the other top-level keys."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self.header: dict[str, msgspec.Raw] = {}
        self.warnings: list[str] = []

    def __iter__(self) -> Iterator[bytes]:
        pending = self._read_header()
        for chunk in self._chunks:
            searched = max(0, len(pending) - _LOOK_AHEAD)
            pending += chunk
            if boundary := _last_boundary(pending, searched):
                yield b"".join([b"[", memoryview(pending)[: boundary.start() + 1], b"]"])
                del pending[: boundary.end()]
        yield self._read_trailer(bytes(pending))

    def _read_header(self) -> bytearray:
        text = bytearray()
        for chunk in self._chunks:
            searched = max(0, len(text) - _LOOK_AHEAD)
            text += chunk
            if opening := BARE_ARRAY.match(text):
                return text[opening.end() :]
            if opening := NAMED_ARRAY.search(text, searched):
                self._add_keys(bytes(text[text.find(b"{") + 1 : opening.start()]))
                return text[opening.end() :]
        raise UnreadableError("it has no traceEvents array" if text.strip() else "it is empty")

    def _read_trailer(self, text: bytes) -> bytes:
        for opening in (b'{"traceEvents":[', b"["):
            try:
                whole = msgspec.json.decode(opening + text, type=dict[str, msgspec.Raw] | list[msgspec.Raw])
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                continue
            if isinstance(whole, list):
                return opening + text
            events = bytes(whole.pop("traceEvents"))
            self.header.update(whole)
            return events
        end = _ARRAY_END.search(text, max(0, text.rfind(b'"ph"')))
        if end is None:
            self.warnings.append("The file is cut off. The events before the cut were kept.")
            return b"[" + text.rstrip().removesuffix(b",") + b"]"
        self._add_keys(text[end.end() :].rstrip().removesuffix(b"}"))
        return b"[" + text[: end.end() - 1].rstrip().removesuffix(b",") + b"]"

    def _add_keys(self, members: bytes) -> None:
        values, warnings = top_level_values(members.strip().strip(b","))
        self.header.update(values)
        self.warnings += warnings


def _last_boundary(text: bytearray, searched: int) -> re.Match[bytes] | None:
    for since in (max(searched, len(text) - _LOOK_AHEAD), searched):
        for boundary in reversed(list(_BOUNDARY.finditer(text, since))):
            if _starts_event(text, boundary.end()):
                return boundary
    return None


def _starts_event(text: bytearray, at: int) -> bool:
    """Lists of objects also occur in arguments and after the events, but those have no phase."""
    if _PHASE_FIRST.match(text, at):
        return True
    try:
        value, _ = json.JSONDecoder(strict=False).raw_decode(text[at : at + _LOOK_AHEAD].decode("latin-1"))
    except (ValueError, RecursionError):
        return False
    return "ph" in value
