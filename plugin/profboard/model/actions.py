"""Reports of how long each named action of a loop took. Times are seconds, as the reports have them."""

from typing import Literal

import msgspec

ReportKind = Literal["extended", "short", "functions", "excerpt", "trace"]
"""A table with or without calls and a total; a function table for each action; the longest rows of an
operator table; the ranges of a trace."""
Nesting = Literal["inside", "partly", "unknown"]
"""All of an action's time is in its parent's; some of its calls may lie elsewhere; it may overlap others."""
Place = tuple[str | None, Nesting]
"""The action that another lies in, or None for none."""
Waiting = Literal["always", "never"] | None
"""Whether an action includes waiting for the other ranks. None where it may."""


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
    places: dict[str, Place] = {}
    """Of the actions whose place is known."""
    cut_short: tuple[str, ...] = ()
    """The actions whose count stopped when another started inside them."""


class ActionReports(msgspec.Struct, frozen=True):
    """Those of one file, in its order."""

    reports: tuple[ActionReport, ...]
