"""The Actions view's result: every report of a run, and its ranks side by side."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence

import msgspec

from profboard.analysis.actions.rows import ActionRow, microseconds, reported_rows
from profboard.analysis.result import Result
from profboard.model.actions import ActionReport, ReportKind, Waiting
from profboard.model.units import counted, format_share, format_time

# Of the time in a rank's longest action.
_LEAST_DELAY_SHARE = 0.05
_MOST_OWN_TIMES = 50
_OWN_SHARE = 0.99
_STAGE_ORDER = ["fit", "validate", "test", "predict"]


class FunctionRow(msgspec.Struct):
    action: str
    name: str
    calls: int
    primitive_calls: int
    self_us: float
    total_us: float


class OwnTime(msgspec.Struct):
    name: str
    time_us: float
    is_rest: bool
    """It is the unaccounted time of an action that holds others."""


class Report(msgspec.Struct, kw_only=True):
    report: int = 0
    """Its place in the list, from 1."""
    answer: str = ""
    """What this report says, and how its ranks differ."""
    stage: str | None
    rank: int | None
    form: ReportKind
    file: str
    position: int
    """From 1: among the reports of its rank in its file, or among its worker's spans."""
    worker: str
    span: str
    rows: list[ActionRow]
    functions: list[FunctionRow] = []
    own_times: list[OwnTime] = []
    """The longest innermost actions and rests of other actions, so that no time counts twice."""


class SpreadRow(msgspec.Struct):
    name: str
    spread_us: float | None
    """The longest total less the shortest. None if only one rank has the action."""
    slowest_rank: int
    fastest_rank: int
    totals_us: list[float | None]


class Delay(msgspec.Struct):
    """A rank that the others wait for."""

    rank: int
    action: str | None
    """Where it loses the time. None if that is in no action."""
    delay_us: float
    """Its time there less the median of the others. Without an action, how long they wait."""
    waiting_in: str
    """The action in which the others take that much longer."""


class Comparison(msgspec.Struct):
    stage: str | None
    ranks: list[int]
    reports: list[int]
    rows: list[SpreadRow]
    late: Delay | None = None


class Actions(Result):
    answer: str
    reports: list[Report]
    ranks: list[Comparison]


def from_text(report: ActionReport, file: str, position: int, worker: str, span: str) -> Report:
    functions = [
        FunctionRow(
            action.name,
            each.name,
            each.calls,
            each.primitive_calls,
            microseconds(each.self_seconds),
            microseconds(each.total_seconds),
        )
        for action in report.actions
        for each in action.functions
    ]
    return Report(
        stage=report.stage,
        rank=report.rank,
        form=report.kind,
        file=file,
        position=position,
        worker=worker,
        span=span,
        rows=reported_rows(report),
        functions=functions,
    )


def actions(
    found: Sequence[tuple[Report, str]], warnings: list[str], waiting_in: Callable[[str], Waiting]
) -> Actions:
    """Each report comes with the name that it shares with those of the other ranks."""

    def order(report: Report) -> tuple[bool, int, str, bool, int]:
        stage = _STAGE_ORDER.index(report.stage) if report.stage in _STAGE_ORDER else len(_STAGE_ORDER)
        return not report.rows, stage, report.stage or "", report.form == "excerpt", report.rank or 0

    found = sorted(found, key=lambda each: order(each[0]))
    reports = [
        msgspec.structs.replace(each, report=at + 1, own_times=_own_times(each.rows))
        for at, (each, _) in enumerate(found)
    ]
    comparisons = _comparisons(reports, [name for _, name in found])
    for each in comparisons:
        each.late = _late_rank(each, [reports[number - 1] for number in each.reports], waiting_in)
    for report in reports:
        own = [each for each in comparisons if report.report in each.reports]
        report.answer = " ".join(_lead(report) + (_difference(own[0], report, report.stage) if own else []))
    return Actions(_answer(reports, comparisons), reports, comparisons, warnings=warnings)


def _comparisons(reports: list[Report], names: list[str]) -> list[Comparison]:
    """Reports are compared if their files differ in the rank alone."""
    series = defaultdict(list)
    for report, name in zip(reports, names, strict=True):
        if report.rank is not None and report.form != "excerpt":
            series[report.stage, report.form, name, report.position].append(report)
    return [_compared(group) for group in series.values() if len({each.rank for each in group}) > 1]


def _compared(reports: list[Report]) -> Comparison:
    ranks = [report.rank or 0 for report in reports]
    totals = [_totals(report) for report in reports]
    rows = []
    for name in dict.fromkeys(name for each in totals for name in each):
        known = [(each[name], rank) for each, rank in zip(totals, ranks, strict=True) if name in each]
        (least, fastest), (most, slowest) = min(known), max(known)
        spread = round(most - least, 6) if len(known) > 1 else None
        rows.append(SpreadRow(name, spread, slowest, fastest, [each.get(name) for each in totals]))
    rows.sort(key=lambda row: (row.spread_us is None, -(row.spread_us or 0)))
    return Comparison(reports[0].stage, ranks, [report.report for report in reports], rows)


def _totals(report: Report) -> dict[str, float]:
    """In a trace, an action has a row for each of its places."""
    totals: dict[str, float] = {}
    for row in report.rows:
        if row.kind != "total" and row.total_us is not None:
            totals[row.name] = totals.get(row.name, 0) + row.total_us
    return totals


def _late_rank(
    comparison: Comparison, reports: list[Report], waiting_in: Callable[[str], Waiting]
) -> Delay | None:
    """A longer action is a delay or a wait. One of a pair must be known for what it is to tell which."""
    single = set.intersection(*({row.name for row in _single_actions(report)} for report in reports))
    totals = {
        row.name: [each or 0 for each in row.totals_us] for row in comparison.rows if row.name in single
    }
    least = _LEAST_DELAY_SHARE * max(max(_totals(report).values(), default=0) for report in reports)
    # Only a rank at an end of a spread can be the latest.
    ends = {times.index(end(times)) for times in totals.values() for end in (min, max)}
    delays = []
    for at in sorted(ends):
        excess = {
            name: times[at] - statistics.median(times[:at] + times[at + 1 :])
            for name, times in totals.items()
        }
        longer = max(
            (name for name in excess if waiting_in(name) != "always"), key=excess.__getitem__, default=None
        )
        shorter = min(
            (name for name in excess if waiting_in(name) != "never"), key=excess.__getitem__, default=None
        )
        if shorter is None or (waited := -excess[shorter]) <= least:
            continue
        if longer and excess[longer] >= waited / 2:
            if waiting_in(longer) == "never" or waiting_in(shorter) == "always":
                delays.append(Delay(comparison.ranks[at], longer, round(excess[longer], 6), shorter))
        elif waiting_in(shorter) == "always":
            delays.append(Delay(comparison.ranks[at], None, round(waited, 6), shorter))
    return max(delays, key=lambda each: each.delay_us, default=None)


def _answer(reports: list[Report], comparisons: list[Comparison]) -> str:
    if not reports:
        return (
            "This run has no report of actions. Record one with Lightning's "
            'Trainer(profiler=SimpleProfiler(logdir, "actions")), or with profboard.record.ActionTimer.'
        )
    # The longest action of a rank that waits is its waiting, which is not the news.
    if held_up := [each for each in comparisons if each.late]:
        worst = max(held_up, key=lambda each: each.late.delay_us if each.late else 0)
        return " ".join(_difference(worst, reports[worst.reports[0] - 1], reports[0].stage))
    sentences = _lead(reports[0])
    if comparisons:
        widest = max(comparisons, key=lambda each: max((row.spread_us or 0 for row in each.rows), default=0))
        sentences += _difference(widest, reports[widest.reports[0] - 1], reports[0].stage)
    return " ".join(sentences)


def _lead(report: Report) -> list[str]:
    single = _single_actions(report) or [row for row in report.rows if row.kind == "module"]
    if not single:
        return ["The report lists no actions."]
    longest, total = max(single, key=lambda row: row.known_us), report.rows[0]
    where = ", ".join(filter(None, [report.stage, None if report.rank is None else f"rank {report.rank}"]))
    lead = f"In {where}, the" if where else "The"
    if unknown := sum(row.total_us is None for row in report.rows):
        return [
            f"{lead} longest action whose time is known is {longest.name}, at {_time(longest.known_us)}.",
            f"The time of {counted(unknown, 'action')} is unknown, because AdvancedProfiler stops counting "
            "an action when another starts inside it. SimpleProfiler times them all.",
        ]
    sentence = f"{lead} longest single action is {longest.name}, at {_time(longest.known_us)}"
    if longest.total_share is None:
        return [f"{sentence}."]
    sentences = [f"{sentence}: {format_share(longest.total_share)} of {_time(total.known_us)}."]
    if total.unaccounted_us and total.unaccounted_us > longest.known_us:
        sentences.append(f"{_time(total.unaccounted_us)} is unaccounted for.")
    return sentences


def _difference(comparison: Comparison, report: Report, stage_above: str | None) -> list[str]:
    """The largest spread, and one like it the other way round: one rank's delay is another's wait."""
    where = f"In {comparison.stage}, rank" if comparison.stage not in (None, stage_above) else "Rank"
    if late := comparison.late:
        lead, delay = f"{where} {late.rank} holds up the others", _time(late.delay_us)
        if late.action is None:
            return [f"{lead}: they wait {delay} for it in {late.waiting_in}. No single action explains why."]
        return [
            f"{lead} in {late.action}, where it takes {delay} longer. They wait for it in {late.waiting_in}."
        ]
    holders = {row.name for row in report.rows} - {row.name for row in _single_actions(report)}
    rows = [row for row in comparison.rows if row.spread_us and row.name not in holders]
    rows = rows or [row for row in comparison.rows if row.spread_us]
    if not rows:
        return []
    least = (rows[0].spread_us or 0) / 2
    opposite = [
        row for row in rows if row.slowest_rank != rows[0].slowest_rank and (row.spread_us or 0) >= least
    ]
    named = [rows[0], *opposite[:1]]
    clauses = (
        f"in {row.name}, where rank {row.slowest_rank} takes {_time(row.spread_us or 0)} longer than rank "
        f"{row.fastest_rank}"
        for row in named
    )
    return [f"{where}s differ most {', and '.join(clauses)}."]


def _single_actions(report: Report) -> list[ActionRow]:
    """Those that spend less than half of their time in other actions."""
    rows = [row for row in report.rows if row.kind == "action" and row.total_us is not None]
    inner: dict[str | None, float] = defaultdict(float)
    for row in rows:
        inner[row.parent] += row.known_us
    return [row for row in rows if row.name not in inner or inner[row.name] < row.known_us / 2]


def _time(time_us: float) -> str:
    return format_time(1000 * time_us)


def _own_times(rows: list[ActionRow]) -> list[OwnTime]:
    times: dict[str, OwnTime] = {}
    for at, row in enumerate(rows):
        holds_rows = at + 1 < len(rows) and rows[at + 1].indent > row.indent
        time = (0 if holds_rows else row.known_us) if row.unaccounted_us is None else row.unaccounted_us
        # An action that holds only a few empty hooks is shown as itself.
        is_rest = row.kind == "total" or time < _OWN_SHARE * row.known_us
        name = (
            "Outside all actions" if row.kind == "total" else f"Rest of {row.name}" if is_rest else row.name
        )
        times.setdefault(name, OwnTime(name, 0, is_rest)).time_us += time
    longest = sorted(times.values(), key=lambda each: -each.time_us)[:_MOST_OWN_TIMES]
    return [each for each in longest if each.time_us > 0]
