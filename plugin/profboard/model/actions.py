"""Reports of how long each named action of a loop took. Times are seconds, as the reports have them."""

from typing import Literal

import msgspec

ReportKind = Literal["extended", "short", "functions", "excerpt", "trace"]
"""A table with or without calls and a total; a function table for each action; the longest rows of an
operator table; the ranges of a trace."""


class FunctionTime(msgspec.Struct, frozen=True):
    name: str
    calls: int
    primitive_calls: int
    """Without recursive ones."""
    self_seconds: float
    total_seconds: float


class Action(msgspec.Struct, frozen=True):
    name: str
    seconds: float
    calls: int | None = None
    mean_seconds: float | None = None
    is_module: bool = False
    functions: tuple[FunctionTime, ...] = ()


class ActionReport(msgspec.Struct, frozen=True):
    kind: ReportKind
    actions: tuple[Action, ...]
    stage: str | None = None
    rank: int | None = None
    seconds: float | None = None
    calls: int | None = None
    inside: dict[str, str | None] | None = None
    """Where the recorder saw the nesting: the action that all calls of an action ran in, or None for none."""


class ActionReports(msgspec.Struct, frozen=True):
    """Those of one file, in its order."""

    reports: tuple[ActionReport, ...]
