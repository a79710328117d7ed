"""Compare the workers, and name the one that holds the others up."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated, NamedTuple, TypeVar, cast

from msgspec import Meta

from profboard.analysis.distributed.clocks import Clocks, clocks
from profboard.analysis.distributed.costs import CostKind, Costs, Spread, costs, has_peers, spread
from profboard.analysis.distributed.gain import Gain, describe_gain, is_felt, ranks_to_fix
from profboard.analysis.distributed.heat import Heat, HeatFigure, heat
from profboard.analysis.distributed.report import Distributed, distributed
from profboard.analysis.shared.groups import with_groups
from profboard.analysis.shared.job import (
    Job,
    Member,
    build_job,
    comparable,
    is_surely_paired,
    of_one_launch,
    paired_span,
    summarize,
    with_steps_of,
)
from profboard.analysis.shared.matching import align, match
from profboard.analysis.shared.replay.replay import why_no_replay
from profboard.errors import UnreadableError
from profboard.facts.scope import WHOLE, Scope
from profboard.logdir.catalog import Span, Worker
from profboard.model.units import listed
from profboard.views.base.replays import replay_job
from profboard.views.base.selection import Selection
from profboard.views.base.view import Options, StepOptions, View, When, from_detailed

T = TypeVar("T")

_MOST_FAILURES = 5
REPLAYED_WORKERS = 8


class HeatOptions(Options, frozen=True, kw_only=True):
    figure: Annotated[HeatFigure, Meta(description="for the part heat: the figure")] = "lag"
    first: Annotated[int, Meta(ge=0, description="for the part heat: skip this many workers")] = 0
    count: Annotated[int, Meta(ge=1, description="for the part heat: only this many workers")] | None = None
    bands: Annotated[int, Meta(ge=1, description="for the part heat: the most cells a side")] | None = None


class SpreadOptions(StepOptions, frozen=True, kw_only=True):
    kind: Annotated[CostKind, Meta(description="for the part spread: what to compare")] = "operator"
    top: Annotated[int, Meta(ge=1, description="for the part spread: only this many rows")] | None = None


class FoundJob(NamedTuple):
    job: Job
    damaged_files: list[str]
    warnings: list[str]
    """On all that is left out, the damaged files included."""


def compare_workers(selection: Selection, step: str | None = None) -> Distributed:
    """The verdict and figures of the job that the selected span belongs to."""
    job, damaged_files, warnings = find_job(selection, step)
    result = distributed(
        job,
        step,
        lambda workers: _read(selection, costs, [job.members[at] for at in workers], step),
        damaged_files,
        lambda workers: _detailed_costs(selection, [job.members[at] for at in workers]),
    )
    result.warnings = warnings + result.warnings
    return result


def answer(selection: Selection, options: StepOptions) -> Distributed:
    return compare_workers(selection, options.step)


def answer_gain(selection: Selection, options: StepOptions) -> Gain:
    """A part of its own, since it opens profiles."""
    verdict = compare_workers(selection, options.step)
    if not verdict.late and not verdict.slow_links:
        return Gain(answer="No rank is late and no link is slow, so there is nothing to fix.")
    name = verdict.late[0].worker if verdict.late else verdict.slow_links[0].workers[0]
    if not is_felt(verdict, name):
        # The selected worker is of an independent group, whose step would not change.
        span = next(each.span for each in verdict.workers if each.name == name)
        selection = selection.other(selection.run.name, name, span)
    scope = selection.scope(options.step)
    if reason := why_no_replay(scope):
        return Gain(answer=reason)
    job = find_job(selection, options.step).job
    return describe_gain(replay_job(selection, scope, job, ranks_to_fix(verdict), REPLAYED_WORKERS), verdict)


def answer_clocks(selection: Selection, options: Options) -> Clocks:
    # A timeline can also show a front end, or what is left of a file.
    job, _, warnings = find_job(selection, everyone=True)
    return Clocks(clocks(job, align(job, match(job))), warnings=warnings)


def answer_heat(selection: Selection, options: HeatOptions) -> Heat:
    job, _, warnings = find_job(selection)
    result = heat(job, options.figure, options.first, options.count, options.bands)
    result.warnings = warnings
    return result


def answer_spread(selection: Selection, options: SpreadOptions) -> Spread:
    if options.kind == "function" and selection.span.detailed_trace:
        return cast(Spread, from_detailed(answer_spread)(selection, options))
    job, _, warnings = find_job(selection, options.step)
    result = spread(
        job, _read(selection, costs, job.members, options.step), options.kind, options.step, options.top
    )
    result.warnings = warnings
    return result


def find_job(selection: Selection, step: str | None = None, everyone: bool = False) -> FoundJob:
    """The selected span with its counterpart on each other worker that can be compared, or on `everyone`."""
    failures: list[str] = []
    selected, together, unpaired = _recorded_together(selection, failures)
    kept = {each.name: each for each in (together if everyone else comparable(together))}
    damaged = [f"{failure} It is left out." for failure in failures] + [
        f"{each.file} {each.summary.damage}{'' if each.name in kept else ' and is left out'}."
        for each in together
        if each.summary.damage
    ]
    if len(damaged) > _MOST_FAILURES:
        damaged[_MOST_FAILURES:] = [f"{len(damaged) - _MOST_FAILURES:,} more files are damaged."]
    left_out = {
        "with no span recorded together with this one": unpaired,
        "as not a rank of the job": [
            each.name for each in together if not (each.name in kept or each.summary.damage)
        ],
    }
    warnings = damaged + [f"Left out, {why}: {listed(names)}." for why, names in left_out.items() if names]
    members = list(kept.values())
    selected = selected if selected in kept else members[0].name
    job = build_job(selected, members)
    if step == WHOLE:
        whole = zip(members, _read(selection, summarize, members, step), strict=True)
        job = with_steps_of(build_job(selected, [replace(each, summary=own) for each, own in whole]), job)
    return FoundJob(with_groups(job), damaged, warnings)


def _recorded_together(selection: Selection, failures: list[str]) -> tuple[str, list[Member], list[str]]:
    """The worker that the others were paired with, all of them, and those that have no such span."""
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
        and not any(is_surely_paired(selected.summary, each.summary) for each in found[worker.name])
        for span in worker.spans
        if span is not tried
    ]
    for name, spans in _read_members(selection, doubtful, failures).items():
        found[name] += spans
    members, unpaired = [], []
    for name, spans in found.items():
        if name == selected.name:
            members.append(selected)
        elif candidates := [each for each in spans if each.summary.has_work or each.summary.damage]:
            if paired := paired_span(selected.summary, candidates):
                members.append(paired)
            else:
                unpaired.append(name)
    together = of_one_launch(selected, members)
    unpaired += sorted({each.name for each in members} - {each.name for each in together})
    return selected.name, together, unpaired


def _read_members(
    selection: Selection, wanted: Sequence[tuple[Worker, Span]], failures: list[str]
) -> dict[str, list[Member]]:
    found: dict[str, list[Member]] = {worker.name: [] for worker, _ in wanted}
    summaries = selection.derive_each(summarize, [span for _, span in wanted])
    for (worker, span), summary in zip(wanted, summaries, strict=True):
        if isinstance(summary, UnreadableError):
            failures.append(str(summary))
        else:
            found[worker.name].append(Member(worker.name, span.name, span.main.file.name, summary))
    return found


def _spans(selection: Selection, members: Sequence[Member]) -> list[Span]:
    workers = {each.name: each for each in selection.run.workers}
    return [workers[each.name].span(each.span) for each in members]


def _detailed_costs(selection: Selection, members: Sequence[Member]) -> list[Costs]:
    spans = _spans(selection, members)
    if not all(span.detailed_trace for span in spans):
        return []
    values = selection.derive_each(costs, [span.detailed for span in spans])
    readable = [each for each in values if isinstance(each, Costs)]
    return readable if len(readable) == len(spans) else []


def _read(
    selection: Selection, function: Callable[[Scope], T], members: Sequence[Member], step: str | None
) -> list[T]:
    """The value for all steps serves any one of them."""
    spans, found = _spans(selection, members), []
    for value in selection.derive_each(function, spans, WHOLE if step == WHOLE else None):
        if isinstance(value, UnreadableError):
            raise value
        found.append(value)
    return found


VIEW = View(
    answer,
    parts={"clocks": answer_clocks, "gain": answer_gain, "heat": answer_heat, "spread": answer_spread},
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
        "parallelisms": (
            "parallelism",
            "groups",
            "group_size",
            "exposed_us",
            "exposed_share",
            "bus_gb_per_s",
        ),
        "pipeline_stages": ("stage", "computation_us", "work_us", "bubble_us", "bubble_share"),
        "exposures": ("reason", "kind", "parallelism", "exposed_us", "exposed_share", "advice"),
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
    prepare=(summarize, When(has_peers, costs)),
)
