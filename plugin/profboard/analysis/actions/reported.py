"""The rows of a text report, with what is known of their nesting."""

from collections import defaultdict

from profboard.analysis.actions.hooks import Place, known_places
from profboard.analysis.actions.rows import TOTAL, ActionRow, as_tree
from profboard.model.actions import ActionReport

# Reports print five significant digits.
_ROUNDING = 1e-4


def reported_rows(report: ActionReport) -> list[ActionRow]:
    places = _places(report)
    rows = [
        ActionRow(
            name=action.name,
            kind="module" if action.is_module else "action",
            mean_us=None if action.mean_seconds is None else microseconds(action.mean_seconds),
            calls=action.calls,
            total_us=microseconds(action.seconds),
        )
        for action in report.actions
    ]
    inner: dict[str | None, float] = defaultdict(float)
    for row in rows:
        row.parent, row.nesting = places.get(row.name, (None, "unknown"))
        if row.nesting != "unknown":
            inner[row.parent] += row.total_us
    for row in rows:
        row.unaccounted_us = _rest(row.total_us, inner.get(row.name))
    if report.seconds is None:
        return as_tree(None, rows)
    total_us = microseconds(report.seconds)
    rest = _rest(total_us, inner.get(None))
    total = ActionRow(
        name=TOTAL, kind="total", nesting="inside", calls=report.calls, total_us=total_us, unaccounted_us=rest
    )
    return as_tree(total, rows)


def microseconds(seconds: float) -> float:
    return round(seconds * 1e6, 6)


def _places(report: ActionReport) -> dict[str, Place]:
    if report.inside is not None:
        return {name: (parent, "inside") for name, parent in report.inside.items()}
    # A function table ends where the first action inside begins, and an excerpt cuts names short.
    return known_places(report.actions) if report.kind in ("extended", "short") else {}


def _rest(whole: float, parts: float | None) -> float | None:
    if parts is None or parts > whole * (1 + _ROUNDING):
        return None
    return round(max(whole - parts, 0.0), 6)
