"""Compare the workers, and name the one that holds the others up."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta

from profboard.analysis.distributed import pairing
from profboard.analysis.distributed.clocks import Clocks, align, clocks
from profboard.analysis.distributed.costs import CostKind, Costs, costs, costs_of_a_worker
from profboard.analysis.distributed.heat import Heat, HeatFigure, heat
from profboard.analysis.distributed.job import Job, build_job
from profboard.analysis.distributed.matching import match
from profboard.analysis.distributed.notes import listed
from profboard.analysis.distributed.pairing import Member
from profboard.analysis.distributed.report import Distributed, distributed
from profboard.analysis.distributed.spread import Spread, spread
from profboard.analysis.distributed.summary import summarize
from profboard.errors import UnreadableError
from profboard.logdir.catalog import Span, Worker
from profboard.views.base.selection import Selection
from profboard.views.base.view import Options, StepOptions, View

_MOST_FAILURES = 5


class HeatOptions(Options, frozen=True, kw_only=True):
    figure: Annotated[HeatFigure, Meta(description="for the part heat: the figure")] = "lag"
    first: Annotated[int, Meta(ge=0, description="for the part heat: skip this many workers")] = 0
    count: Annotated[int, Meta(ge=1, description="for the part heat: only this many workers")] | None = None
    bands: Annotated[int, Meta(ge=1, description="for the part heat: the most cells a side")] | None = None


class SpreadOptions(StepOptions, frozen=True, kw_only=True):
    kind: Annotated[CostKind, Meta(description="for the part spread: what to compare")] = "operator"
    top: Annotated[int, Meta(ge=1, description="for the part spread: only this many rows")] | None = None


def compare_workers(selection: Selection, step: str | None = None) -> Distributed:
    """The verdict and figures of the job that the selected span belongs to."""
    job, warnings = _find_job(selection)
    result = distributed(
        job, step, lambda workers: _read_costs(selection, [job.members[at] for at in workers])
    )
    result.warnings = warnings + result.warnings
    return result


def answer(selection: Selection, options: StepOptions) -> Distributed:
    return compare_workers(selection, options.step)


def answer_clocks(selection: Selection, options: Options) -> Clocks:
    job, warnings = _find_job(selection)
    return Clocks(clocks(job, align(job, match(job))), warnings=warnings)


def answer_heat(selection: Selection, options: HeatOptions) -> Heat:
    job, warnings = _find_job(selection)
    result = heat(job, options.figure, options.first, options.count, options.bands)
    result.warnings = warnings
    return result


def answer_spread(selection: Selection, options: SpreadOptions) -> Spread:
    job, warnings = _find_job(selection)
    result = spread(job, _read_costs(selection, job.members), options.kind, options.step, options.top)
    result.warnings = warnings
    return result


def _find_job(selection: Selection) -> tuple[Job, list[str]]:
    """The selected span with its counterpart on each other worker, and notes on those left out."""
    failures: list[str] = []
    position = selection.worker.spans.index(selection.span)
    likely = [(each, each.spans[min(position, len(each.spans) - 1)]) for each in selection.run.workers]
    found = _read_members(selection, likely, failures)
    if not any(found.values()):
        raise UnreadableError(failures[0])
    working = [each for spans in found.values() for each in spans if each.summary.has_work]
    own = found[selection.worker.name]
    selected = own[0] if own and (own[0].summary.has_work or not working) else None
    selected = selected or (working or [each for spans in found.values() for each in spans])[0]

    doubtful = [
        (worker, span)
        for worker, tried in likely
        if worker.name != selected.name
        and not any(pairing.is_surely_paired(selected.summary, each.summary) for each in found[worker.name])
        for span in worker.spans
        if span is not tried
    ]
    for name, spans in _read_members(selection, doubtful, failures).items():
        found[name] += spans
    members, unpaired = [], []
    for name, spans in found.items():
        if name == selected.name:
            members.append(selected)
        elif candidates := [each for each in spans if each.summary.has_work]:
            if paired := pairing.paired_span(selected.summary, candidates):
                members.append(paired)
            else:
                unpaired.append(name)
    together = pairing.of_one_launch(selected, members)
    unpaired += sorted({each.name for each in members} - {each.name for each in together})

    warnings = [f"{failure} It is left out." for failure in failures[:_MOST_FAILURES]]
    if len(failures) > _MOST_FAILURES:
        warnings.append(f"{len(failures) - _MOST_FAILURES:,} more files cannot be read.")
    if unpaired:
        warnings.append(f"Left out, with no span recorded together with this one: {listed(unpaired)}.")
    return build_job(selected, together), warnings


def _read_members(
    selection: Selection, wanted: Sequence[tuple[Worker, Span]], failures: list[str]
) -> dict[str, list[Member]]:
    found: dict[str, list[Member]] = {worker.name: [] for worker, _ in wanted}
    summaries = selection.derived([span for _, span in wanted], summarize)
    for (worker, span), summary in zip(wanted, summaries, strict=True):
        if isinstance(summary, UnreadableError):
            failures.append(str(summary))
        else:
            found[worker.name].append(Member(worker.name, span.name, summary))
    return found


def _read_costs(selection: Selection, members: Sequence[Member]) -> list[Costs]:
    workers = {each.name: each for each in selection.run.workers}
    found = []
    for value in selection.derived([workers[each.name].span(each.span) for each in members], costs):
        if isinstance(value, UnreadableError):
            raise value
        found.append(value)
    return found


VIEW = View(
    answer,
    parts={"clocks": answer_clocks, "heat": answer_heat, "spread": answer_spread},
    tables={
        "rows": ("name", "spread_us", "min_us", "median_us", "max_us", "slowest_worker"),
        "cells": ("worker", "rank", "step", "value_us"),
        "workers": (
            "name",
            "rank",
            "step_us",
            "computation_us",
            "communication_us",
            "overlap_us",
            "other_us",
            "wait_us",
            "transfer_us",
            "lag_us",
            "last_calls",
            "offset_ns",
            "correction_ns",
        ),
        "collectives": (
            "kind",
            "group",
            "calls",
            "matched_calls",
            "total_bytes",
            "transfer_us",
            "wait_us",
            "algorithm_gb_per_s",
            "bus_gb_per_s",
            "last_worker",
        ),
    },
    prepare=(summarize, costs_of_a_worker),
)
