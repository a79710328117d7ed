"""Recognise a trace, and take its worker and span from its path."""

import re

from profboard.parsers.chrome.pieces import BARE_ARRAY, NAMED_ARRAY
from profboard.parsers.format import Identity
from profboard.parsers.source import Source

_SUFFIX = re.compile(r"(\.pt)?([._]trace)?\.json$", re.IGNORECASE)
_STAMPED = re.compile(r"(.+)\.(\d+)\.pt\.trace\.json", re.IGNORECASE)


def identify(source: Source) -> Identity | None:
    name = source.plain_name
    # A file with this name is meant to be a trace, so its user should hear why it cannot be read.
    if not name.lower().endswith(".pt.trace.json") and not _looks_like_trace(source.head):
        return None
    if stamped := _STAMPED.fullmatch(name):
        return Identity(stamped[1], stamped[2])
    return Identity(_SUFFIX.sub("", name) or name)


def _looks_like_trace(head: bytes) -> bool:
    return bool(NAMED_ARRAY.search(head) or (BARE_ARRAY.match(head) and re.search(rb'"ph"\s*:', head)))
