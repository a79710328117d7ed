"""The slow path, for text that is not valid JSON."""

import re
from collections import Counter
from collections.abc import Callable

import msgspec

_BETWEEN_EVENTS = re.compile(rb'(?<=\})\s*,\s*(?=\{\s*["}])')


def repair_piece(piece: bytes, check: Callable[[bytes], object], notes: Counter[str]) -> bytes:
    """A valid array of those events that `check` can decode. What it did is counted in `notes`."""
    kept = []
    for text in _BETWEEN_EVENTS.split(piece[1:-1]):
        try:
            check(b"[" + text + b"]")
            kept.append(text)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            notes["Events dropped because they could not be read: {count}."] += 1
    return b"[" + b",".join(kept) + b"]"


def top_level_values(members: bytes) -> tuple[dict[str, msgspec.Raw], list[str]]:
    """The values in a run of `"key": value` pairs, and warnings about those that could not be read."""
    try:
        return msgspec.json.decode(b"{" + members + b"}", type=dict[str, msgspec.Raw]), []
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return {}, ["The file's description of its devices and rank could not be read."]
