"""A report's rows, in the order of their tree."""

from collections import defaultdict
from typing import Literal

import msgspec

TOTAL = "Total"
Nesting = Literal["inside", "partly", "unknown"]
"""All of an action's time is in its parent's; some of its calls may lie elsewhere; it may overlap others."""


class ActionRow(msgspec.Struct, kw_only=True):
    name: str
    kind: Literal["total", "action", "module"] = "action"
    parent: str | None = None
    """None for an action that lies in no other."""
    nesting: Nesting = "unknown"
    indent: int = 0
    mean_us: float | None = None
    calls: int | None = None
    total_us: float
    total_share: float | None = None
    """Of the Total row."""
    unaccounted_us: float | None = None
    """Its time outside the actions in it. None if it holds none, or if they add up to more."""
    device_us: float | None = None
    event_id: int | None = None


def as_tree(total: ActionRow | None, rows: list[ActionRow]) -> list[ActionRow]:
    """Each row after its parent, longest first, with its indent and its share of the total."""
    children = defaultdict(list)
    for row in sorted(rows, key=lambda row: -row.total_us):
        children[row.parent].append(row)
    listed = [total] if total else []
    top = len(listed)
    while children:
        # Names can nest in a circle, which is cut at its longest row.
        roots = children.pop(None if None in children else next(iter(children)))
        for row in roots:
            if row.parent is not None:
                row.parent, row.nesting = None, "unknown"
        pending = [(row, top) for row in reversed(roots)]
        while pending:
            row, row.indent = pending.pop()
            listed.append(row)
            pending += [(child, row.indent + 1) for child in reversed(children.pop(row.name, []))]
    for row in listed:
        row.total_share = row.total_us / total.total_us if total and total.total_us else None
    return listed
