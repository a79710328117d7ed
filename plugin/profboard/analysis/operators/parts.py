"""What is inside an operator: its children and kernels, and its time split among them."""

from typing import Literal

import msgspec
import numpy as np

from profboard.analysis.operators.calls import UNOWNED_NAMES, find_calls
from profboard.analysis.operators.table import OperatorRow, device_rows, host_rows, labels
from profboard.analysis.result import Result, share, us
from profboard.analysis.steps import step_filter
from profboard.errors import NotFoundError
from profboard.model.arrays import Mask, lookup, sum_by
from profboard.model.events import Kind
from profboard.model.profile import Profile

Side = Literal["host", "device"]
_MOST_PARTS = 6


class OperatorChildren(Result):
    rows: list[OperatorRow]
    """Direct children by name, then the device work that the operator launched itself."""


class Part(msgspec.Struct):
    name: str
    time_us: float


class SplitOperator(msgspec.Struct):
    name: str
    total_us: float
    parts: list[Part]
    """They add up to the total."""


class OperatorParts(Result):
    rows: list[SplitOperator]


def children(
    profile: Profile, name: str, shapes: str | None = None, step: str | None = None
) -> OperatorChildren:
    calls, label, device = find_calls(profile), labels(profile), profile.device
    on_host, on_device = step_filter(profile, step)
    if name in label.names:
        parents = calls.counted & on_host & (label.name == label.names.index(name))
        if shapes is not None:
            parents &= label.shape == (
                label.shapes.index(shapes) if shapes in label.shapes else len(label.shapes)
            )
        launched = np.flatnonzero(lookup(parents, calls.owner, False))
        host_us, device_us = us(profile.host.duration[parents].sum()), us(calls.device_total[parents].sum())
        rows = host_rows(profile, _children_of(profile, parents), "name")
    elif name in UNOWNED_NAMES:
        launched = np.flatnonzero(on_device & (calls.unowned == UNOWNED_NAMES.index(name)))
        host_us, device_us, rows = 0.0, us(device.duration[launched].sum()), []
    else:
        raise NotFoundError(f'There is no operator "{name}".')
    rows += device_rows(profile, launched, device.name[launched], profile.names, None)
    for row in rows:
        row.host_share = None if row.host_total_us is None else share(row.host_total_us, host_us)
        row.device_share = None if row.device_total_us is None else share(row.device_total_us, device_us)
    rows.sort(
        key=lambda row: (row.host_total_us is None, -(row.device_total_us or 0), -(row.host_total_us or 0))
    )
    return OperatorChildren(rows)


def parts(profile: Profile, by: Side = "host", top: int = 10, step: str | None = None) -> OperatorParts:
    """The operators with the largest total, each split into its own time and its largest children's."""
    host, calls, label = profile.host, find_calls(profile), labels(profile)
    chosen = calls.counted & step_filter(profile, step)[0] & host.of_kind(Kind.OPERATOR)
    time = host.duration if by == "host" else calls.device_total
    totals = sum_by(label.name[chosen], time[chosen], len(label.names))
    inside = np.flatnonzero(_children_of(profile, chosen))
    caller_name = label.name[calls.caller[inside]]
    rows = []
    for name in np.argsort(-totals, kind="stable")[:top].tolist():
        if totals[name] > 0:
            here = inside[caller_name == name]
            by_child = sum_by(label.name[here], time[here], len(label.names))
            largest = [
                child for child in np.argsort(-by_child, kind="stable")[:_MOST_PARTS] if by_child[child]
            ]
            split = {label.names[child]: by_child[child] for child in largest}
            split["(other children)"] = by_child.sum() - by_child[largest].sum()
            split["(self)"] = totals[name] - by_child.sum()
            shown = [Part(part, us(spent)) for part, spent in split.items() if spent > 0]
            rows.append(SplitOperator(label.names[name], us(totals[name]), shown))
    return OperatorParts(rows)


def _children_of(profile: Profile, parents: Mask) -> Mask:
    calls = find_calls(profile)
    found: Mask = calls.counted & lookup(parents, calls.caller, False)
    return found
