"""The table of operators, by name or by name and input shapes, and the points of its roofline chart."""

import itertools
from collections import defaultdict

import msgspec
import numpy as np

from profboard.analysis.result import Result, scope_time, share, us
from profboard.analysis.shared.captures import capture_note
from profboard.analysis.shared.operator_rows import Grouping, OperatorRow, device_rows, host_rows
from profboard.analysis.shared.roofline.peaks import Peaks, Supplied, find_peaks
from profboard.analysis.shared.roofline.rates import Alike, Rates, alike_calls, find_work, rates, totals
from profboard.analysis.shared.wording import DEVICE_TIME_UNKNOWN
from profboard.facts.calls import UNOWNED_NAMES, all_unowned_work, find_calls, labels
from profboard.facts.filters import filter_words
from profboard.facts.kernels import is_replayed
from profboard.facts.scope import Scope
from profboard.model.arrays import NONE, Ints, Mask, lookup, sum_by
from profboard.model.details import Stages
from profboard.model.events import Kind
from profboard.model.nesting import nearest
from profboard.model.profile import Profile
from profboard.model.roles import NOT_THE_COST, Role
from profboard.model.units import format_share

_MOST_FURTHEST = 10


class Operators(Result):
    answer: str
    step_count: int | None
    has_shapes: bool
    has_stages: bool
    """Whether operators are split into shape inference, compute and node creation."""
    host_us: float
    device_us: float | None
    host_per_step_us: float | None
    device_per_step_us: float | None
    rows: list[OperatorRow]
    peaks: Peaks


def operators(scope: Scope, group: Grouping = "name", supplied: Supplied | None = None) -> Operators:
    profile, calls = scope.profile, find_calls(scope.profile)
    rows = host_rows(scope, calls.counted & scope.host_events, group)
    rows += device_rows(scope, *all_unowned_work(scope), UNOWNED_NAMES, "unowned")
    host_us = sum(row.host_self_us or 0 for row in rows)
    device_us = sum(row.device_self_us or 0 for row in rows) if scope.knows_device_time else None
    for row in rows:
        row.host_share = None if row.host_self_us is None else share(row.host_self_us, host_us)
        row.device_share = share(row.device_self_us or 0, device_us or 0)
    rows.sort(key=lambda row: (-(row.device_self_us or 0), -(row.host_self_us or 0)))
    peaks = find_peaks(profile, supplied)
    _add_rates(scope, rows, group, peaks)
    return Operators(
        answer=scope.loss.lead(filter_words(scope) + _answer(scope, rows)),
        step_count=scope.step_count,
        has_shapes=bool(labels(profile).shapes),
        has_stages=profile.extra(Stages) is not None,
        host_us=host_us,
        device_us=device_us,
        host_per_step_us=scope.per_step(host_us),
        device_per_step_us=scope.per_step(device_us),
        rows=rows,
        peaks=peaks,
    )


def _add_rates(scope: Scope, rows: list[OperatorRow], group: Grouping, peaks: Peaks) -> None:
    """A call's work is on the row of one operator, so that the rows add up."""
    by_row: dict[tuple[str, str | None], list[Alike]] = {}
    found, label = find_calls(scope.profile), labels(scope.profile)
    for each in alike_calls(scope):
        first = each.rows[0]
        # A call that was merged into its parent is on the row of the parent's shapes.
        shapes = label.shapes_of(first if found.counted[first] else found.caller[first])
        by_row.setdefault((each.name, shapes if group == "shapes" else None), []).append(each)
    if not by_row:
        return
    host = scope.profile.host
    counted_by_profiler = nearest(host.parent, host.having(Role.HAS_PROFILER_FLOPS)) >= 0
    for row in rows:
        if calls := by_row.get((row.name, row.shapes)):
            row.model_flops, row.model_bytes = totals(calls)
            for key, value in msgspec.structs.asdict(rates(calls, peaks)).items():
                setattr(row, key, value)
            if not any(counted_by_profiler[each.rows].any() for each in calls):
                row.flops = row.model_flops


def _answer(scope: Scope, rows: list[OperatorRow]) -> str:
    """An operator that only waits, communicates or wraps others is not the cost, and so is never named."""
    profile = scope.profile
    if not profile.host.of_kind(Kind.OPERATOR).any():
        advice = " Record with the CPU activity to get them." if len(profile.device) else ""
        return capture_note(scope) or f"This profile has no operators.{advice}"
    works = _does_work(
        profile, np.array([row.event_id if row.kind == "operator" else NONE for row in rows], int)
    )
    host: dict[str, float] = defaultdict(float)
    for row in itertools.compress(rows, works):
        host[row.name] += 1000 * (row.host_self_us or 0)
    if not host:
        return "No operator does work of its own in this selection."

    def figures(time: float, whole: float) -> str:
        return f"{scope_time(scope, time)}, {format_share(share(time, whole) or 0)}"

    on_host, whole = max(host, key=host.__getitem__), 1000 * sum(row.host_self_us or 0 for row in rows)
    most_host = f"the most host time ({figures(host[on_host], whole)})"
    on_device, time, others, whole = _device_times(scope)
    other = max(others, key=others.__getitem__)
    first = f"{other} ({figures(others[other], whole)}). " if others[other] > time else ""
    if scope.loss.device and not scope.knows_device_time:
        first, time = f"{DEVICE_TIME_UNKNOWN} ", 0
    last = f" {note}" if (note := capture_note(scope)) else ""
    if not time:
        return f"{first}Of the operators that do work, {on_host} takes {most_host}.{last}"
    return (
        f"{first}Of the operators that do work, {on_device} takes the most device time "
        f"({figures(time, whole)}) and {'' if on_host == on_device else f'{on_host} '}{most_host}.{last}"
    )


def _does_work(profile: Profile, rows: Ints) -> Mask:
    is_operator: Mask = lookup(profile.host.kind, rows, Kind.OTHER) == Kind.OPERATOR
    return is_operator & ~profile.host.having(NOT_THE_COST, rows)


def _device_times(scope: Scope) -> tuple[str, int, dict[str, int], int]:
    """The operator that computes longest, its self time, the time that is no such operator's, and all."""
    profile, rows = scope.profile, np.flatnonzero(scope.device_events)
    owner, duration = find_calls(profile).owner[rows], profile.device.duration[rows]
    kinds = {
        "Communication, with its waits for other workers,": profile.device.having(Role.COMMUNICATION, rows),
        "Replaying graphs": is_replayed(profile)[rows] & ~profile.host.having(Role.REPLAYED, owner),
        "Work outside operators, such as compiled code,": ~_does_work(profile, owner),
    }
    kind = np.select(list(kinds.values()), list(range(len(kinds))), NONE)
    name = np.where(kind < 0, lookup(profile.host.name, owner), NONE)
    top = int(sum_by(name, duration, len(profile.names)).argmax())
    times = sum_by(kind, duration, len(kinds)).tolist()
    others = {
        f"{text} outweighs any operator on the device": time for text, time in zip(kinds, times, strict=True)
    }
    own = int(duration[lookup(profile.host.name, owner) == top].sum()) if (name == top).any() else 0
    return profile.names[top], own, others, int(duration.sum())


class RooflineRow(Rates):
    """The calls of an operator with the same shapes and precision."""

    name: str
    shapes: str | None
    family: str
    precision: str | None
    calls: int
    time_us: float
    per_step_us: float | None
    model_flops: int | None
    model_bytes: int | None
    flops_per_byte: float | None
    event_id: int


class FarOperator(msgspec.Struct):
    """An operator with all its shapes and precisions whose roofline is known."""

    name: str
    family: str
    time_us: float
    above_roofline_us: float
    event_id: int


class Roofline(Result):
    answer: str
    step_count: int | None
    peaks: Peaks
    on_host: bool
    """Whether the times are the host's, as the job had no device."""
    rows: list[RooflineRow]
    """The most time above the roofline first."""
    furthest: list[FarOperator]
    """The few with the most time above it."""


def roofline(scope: Scope, supplied: Supplied | None = None) -> Roofline:
    peaks = find_peaks(scope.profile, supplied)
    alike: dict[tuple[str, str | None, str | None], list[Alike]] = {}
    for each in alike_calls(scope):
        if each.time_ns:
            alike.setdefault((each.name, each.shapes, each.precision), []).append(each)
    rows = []
    for (name, shapes, precision), calls in alike.items():
        flops, moved = totals(calls)
        time_us = us(sum(each.time_ns for each in calls))
        rows.append(
            RooflineRow(
                name,
                shapes,
                calls[0].cost.family,
                precision,
                sum(len(each.rows) for each in calls),
                time_us,
                scope.per_step(time_us),
                flops,
                moved,
                share(flops, moved) if flops and moved else None,
                int(calls[0].rows[0]),
                **msgspec.structs.asdict(rates(calls, peaks)),
            )
        )
    rows.sort(key=lambda row: (-(row.above_roofline_us or 0), -row.time_us))
    furthest = _furthest(rows)
    return Roofline(
        scope.loss.lead(filter_words(scope) + _roofline_answer(scope, rows, furthest, peaks)),
        scope.step_count,
        peaks,
        find_work(scope.profile).on_host,
        rows,
        furthest,
    )


def _furthest(rows: list[RooflineRow]) -> list[FarOperator]:
    found: dict[str, FarOperator] = {}
    for row in rows:
        if row.above_roofline_us is not None:
            total = found.setdefault(row.name, FarOperator(row.name, row.family, 0, 0, row.event_id))
            total.time_us += row.time_us
            total.above_roofline_us += row.above_roofline_us
    above = [each for each in found.values() if each.above_roofline_us]
    return sorted(above, key=lambda each: -each.above_roofline_us)[:_MOST_FURTHEST]


def _roofline_answer(scope: Scope, rows: list[RooflineRow], furthest: list[FarOperator], peaks: Peaks) -> str:
    if scope.loss.device and not rows:
        return DEVICE_TIME_UNKNOWN
    if not rows:
        return _without_rows(scope.profile)
    rated = [row for row in rows if row.roofline_share is not None]
    if not rated:
        if peaks.gb_per_s and all(peaks.compute(row.precision) for row in rows if row.model_flops):
            return "No operator fits on the chart: they lack types, or are faster than these peaks allow."
        return "The peaks of this device are unknown. Supply them to see how close operators come."
    time_us = sum(row.time_us for row in rated)
    covered = share(time_us, us(scope.profile.device.duration[scope.device_events].sum()))
    which = f", which have {format_share(covered)} of the device time," if covered else ""
    reached = format_share(1 - sum(row.above_roofline_us or 0 for row in rated) / time_us)
    answer = f"The operators with a known cost{which} reach {reached} of the roofline."
    if not furthest:
        return answer
    most = scope_time(scope, 1000 * furthest[0].above_roofline_us)
    return f"{answer} {furthest[0].name} spends the most time above it ({most})."


def _without_rows(profile: Profile) -> str:
    if not profile.host.has_any(Role.HAS_COST):
        return "No operator here has a known cost. There are formulas for PyTorch's own operators only."
    if not profile.inputs:
        return "This profile has no input shapes, so no cost is known. Record with record_shapes=True."
    return "No operator with a known cost has device work in this selection."
