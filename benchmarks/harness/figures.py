"""What a suite is given, what it yields, and how that is printed."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from rich import box
from rich.table import Table
from rich.text import Text

Unit = Literal["s", "bytes", "×", "share", "count"]
_RELATIONS = {"at least": operator.ge, "at most": operator.le, "under": operator.lt}


@dataclass(frozen=True)
class Options:
    scale: float
    repeats: int
    # Keys of `inputs.KINDS`, for suites that run on each kind of trace.
    kinds: tuple[str, ...]
    peer_limit_s: float

    def scaled(self, full_size: int) -> int:
        """The number of bytes, events or ranks to use in place of `full_size`."""
        return max(1, round(full_size * self.scale))


@dataclass(frozen=True)
class Target:
    relation: Literal["at least", "at most", "under"]
    limit: float


@dataclass(frozen=True)
class Figure:
    """`value` is None if it could not be measured, which misses the target."""

    name: str
    value: float | None
    unit: Unit
    target: Target | None = None
    # Set where a peer was stopped, so that the true value lies beyond this one.
    bound: Literal["≥", "≤"] | None = None

    @property
    def missed(self) -> bool:
        if self.target is None:
            return False
        return self.value is None or not _RELATIONS[self.target.relation](self.value, self.target.limit)

    @property
    def measured(self) -> str:
        if self.value is None:
            return "not measured"
        return f"{self.bound or ''} {_quantity(self.value, self.unit)}".lstrip()


def table(figures: Iterable[Figure]) -> Table:
    result = Table("Figure", "Measured", "Target", "Verdict", box=box.MARKDOWN)
    result.columns[1].justify = "right"
    for figure in figures:
        goal = verdict = ""
        if figure.target:
            goal = f"{figure.target.relation} {_quantity(figure.target.limit, figure.unit)}"
            verdict = "met" if not figure.missed else "NOT SHOWN" if figure.bound else "MISSED"
        result.add_row(Text(figure.name), figure.measured, goal, verdict)
    return result


def _quantity(value: float, unit: Unit) -> str:
    match unit:
        case "s":
            return f"{_digits(value * 1e3)} ms" if value < 1 else f"{_digits(value)} s"
        case "bytes":
            scale, symbol = (1e9, "GB") if value >= 1e9 else (1e6, "MB") if value >= 1e6 else (1e3, "kB")
            return f"{_digits(value / scale)} {symbol}"
        case "×":
            return f"{_digits(value)} ×"
        case "share":
            return f"{_digits(value * 100)}%"
        case "count":
            return _digits(value)


def _digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
