"""How the durations of one row's calls are spread. Its size does not depend on the number of calls."""

from typing import Literal

import msgspec
import numpy as np

from profboard.analysis.result import Result, us
from profboard.facts.calls import labels
from profboard.facts.scope import Scope
from profboard.facts.source import call_paths, device_credit, has_stacks, host_credit
from profboard.model.arrays import (
    Ints,
    count_by,
    group_rows,
    largest_by,
    lookup,
    smallest,
    sorted_unique,
    sum_by,
)
from profboard.model.units import counted, format_time

_MOST_BINS, _MOST_POINTS, _MOST_OUTLIERS = 30, 200, 10
# Durations that differ by more than this factor get bins that widen evenly on a logarithmic scale.
_LINEAR_RANGE = 20
_OUTLIER_FACTOR, _OUTLIER_SPREADS = 1.5, 3


class Bin(msgspec.Struct):
    from_us: float
    to_us: float
    """Only the last bin includes its end."""
    calls: int
    total_us: float
    event_id: int | None
    """The longest call."""


class Point(msgspec.Struct):
    """One call or, where there are many, several that follow each other."""

    start_ns: int
    calls: int
    min_us: float
    median_us: float
    max_us: float
    event_id: int
    """The longest call."""


class Outlier(msgspec.Struct):
    duration_us: float
    usual_us: float
    """The median of the calls with the same input shapes and, for a kernel, the same launch."""
    step: str | None
    module: str | None
    shapes: str | None
    start_ns: int
    event_id: int


class Distribution(Result, kw_only=True):
    answer: str
    side: Literal["host", "device"]
    calls: int = 0
    mean_us: float | None = None
    min_us: float | None = None
    median_us: float | None = None
    p90_us: float | None = None
    p99_us: float | None = None
    max_us: float | None = None
    bins: list[Bin] = msgspec.field(default_factory=list)
    along_run: list[Point] = msgspec.field(default_factory=list)
    outliers: list[Outlier] = msgspec.field(default_factory=list)
    """Those that take the most beyond their usual time."""


DISTRIBUTION_TABLES = {
    "bins": ("from_us", "to_us", "calls", "total_us"),
    "outliers": ("duration_us", "usual_us", "step", "module", "shapes", "event_id"),
}
"""What a terminal shows of it."""


def host_distribution(scope: Scope, rows: Ints, time: Ints, side: Literal["host", "device"]) -> Distribution:
    """Of host events, each with its own time or that of the device work which it launched."""
    start, shapes = scope.profile.host.start[rows], labels(scope.profile).shape[rows]
    return _distribution(scope, side, rows, start, time, shapes, shapes)


def device_distribution(scope: Scope, rows: Ints) -> Distribution:
    profile, device = scope.profile, scope.profile.device
    shapes = lookup(labels(profile).shape, device.operator[rows])
    sizes = np.unique(device.bytes[rows], return_inverse=True)[1]
    alike = group_rows(device.name[rows], device.config[rows], shapes, sizes)[0]
    ids = rows + profile.first_id(device)
    return _distribution(scope, "device", ids, device.start[rows], device.duration[rows], shapes, alike)


def _distribution(
    scope: Scope,
    side: Literal["host", "device"],
    ids: Ints,
    start: Ints,
    time: Ints,
    shapes: Ints,
    alike: Ints,
) -> Distribution:
    if not len(ids):
        return Distribution(answer="There are no such calls in this selection.", side=side)
    shortest, median, p90, p99, longest = np.percentile(time, [0, 50, 90, 99, 100]).tolist()
    alike = group_rows(alike)[0]
    low, usual, high = (each[alike] for each in _quartiles(alike, time))
    odd = np.flatnonzero((time > _OUTLIER_FACTOR * usual) & (time > high + _OUTLIER_SPREADS * (high - low)))
    excess = (time - usual)[odd]
    answer = f"The only call takes {format_time(median)}."
    if len(ids) > 1:
        answer = (
            f"The {len(ids):,} calls take from {format_time(shortest)} to {format_time(longest)}, "
            f"with a median of {format_time(median)}."
        )
    if (distinct := len(sorted_unique(shapes[shapes >= 0]))) > 1:
        answer += f" They have {distinct:,} different input shapes."
    outliers = [
        _outlier(scope, int(ids[at]), time[at], usual[at]) for at in odd[smallest(-excess, _MOST_OUTLIERS)]
    ]
    if outliers:
        answer += (
            f" {counted(len(odd), 'call')} took far longer than usual, by {format_time(excess.sum())} in all."
        )
        if outliers[0].shapes is None:
            answer += " Without input shapes, it is unknown whether they had more work."
    return Distribution(
        answer=answer,
        side=side,
        calls=len(ids),
        mean_us=us(time.mean()),
        min_us=us(shortest),
        median_us=us(median),
        p90_us=us(p90),
        p99_us=us(p99),
        max_us=us(longest),
        bins=_bins(ids, time),
        along_run=_along_run(ids, start, time),
        outliers=outliers,
    )


def _quartiles(groups: Ints, time: Ints) -> tuple[Ints, Ints, Ints]:
    """For each group. They round down, so that one slow call among three stands out."""
    counts = np.bincount(groups)
    ordered, first = time[np.lexsort((time, groups))], np.cumsum(counts) - counts
    low, middle, high = (ordered[first + (counts - 1) * quarter // 4] for quarter in (1, 2, 3))
    return low, middle, high


def _bins(ids: Ints, time: Ints) -> list[Bin]:
    low, high = int(time.min()), int(time.max())
    count = min(_MOST_BINS, 2 * int(np.sqrt(len(time))) + 1)
    edges = np.linspace(low, high, count + 1)
    if high > _LINEAR_RANGE * low > 0:
        edges = np.geomspace(low, high, count + 1)
    edges = np.r_[sorted_unique(edges[:-1].round()), high]
    size, of_call = len(edges) - 1, np.searchsorted(edges[1:-1], time, "right")
    calls, totals = count_by(of_call, size).tolist(), sum_by(of_call, time, size)
    longest = lookup(ids, largest_by(of_call, time, size)).tolist()
    return [
        Bin(us(edges[at]), us(edges[at + 1]), calls[at], us(totals[at]), longest[at] if calls[at] else None)
        for at in range(size)
    ]


def _along_run(ids: Ints, start: Ints, time: Ints) -> list[Point]:
    points = []
    for calls in np.array_split(np.argsort(start, kind="stable"), min(len(ids), _MOST_POINTS)):
        times = time[calls]
        first, longest = int(start[calls[0]]), int(ids[calls[times.argmax()]])
        points.append(
            Point(first, len(calls), us(times.min()), us(np.median(times)), us(times.max()), longest)
        )
    return points


def _outlier(scope: Scope, event_id: int, time: int, usual: int) -> Outlier:
    profile = scope.profile
    table, row = profile.event(event_id)
    rows, on_host = np.array([row]), table is profile.host
    step = (scope.steps.at(table.start[rows]) if on_host else scope.steps.of_device[rows])[0]
    operator, module = row if on_host else profile.device.operator[row], None
    if has_stacks(profile):
        credit = host_credit(profile).of(rows) if on_host else device_credit(profile, rows)
        module = call_paths(profile).module_name(credit.path[0])
    return Outlier(
        us(time),
        us(usual),
        scope.steps.names[step] if scope.has_steps else None,
        module,
        labels(profile).shapes_of(operator) if operator >= 0 else None,
        int(table.start[row]),
        event_id,
    )
