"""The versions of the files that `profboard.record` writes."""

from typing import Literal

from profboard.errors import UnreadableError

Stored = Literal["trace", "node table", "action report"]
# Users keep these files, so every version from 1 up stays readable.
_NEWEST: dict[Stored, int] = {"trace": 1, "node table": 1, "action report": 1}


def check_version(kind: Stored, version: int) -> None:
    if version > _NEWEST[kind]:
        raise UnreadableError(
            f"this {kind} has format version {version}, and this profboard reads up to version "
            f"{_NEWEST[kind]}. Upgrade profboard"
        )
    if version < 1:
        raise UnreadableError(f"its format version, {version}, does not exist")
