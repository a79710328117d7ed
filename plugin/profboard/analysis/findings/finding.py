"""One thing worth fixing."""

from typing import Literal

import msgspec

MAJOR_SHARE = 0.1


class Finding(msgspec.Struct, kw_only=True):
    kind: str
    severity: Literal["major", "minor"] = "minor"
    title: str
    at_stake_us: float | None = None
    """The most that a step could gain. No two findings claim the same time."""
    at_stake_share: float | None = None
    at_stake_bytes: int | None = None
    evidence: str
    source: str | None = None
    advice: str
    view: str
    """The view that shows it."""
    start_ns: int | None = None
    """With `end_ns`, its clearest place in Trace."""
    end_ns: int | None = None
