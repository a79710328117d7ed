"""What marks a profile's steps: the profiler, the user's choice, a server's labels or the loop itself."""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from profboard.errors import NotFoundError
from profboard.facts.loops import Iterations, Loop, from_repetition, from_tokens, from_updates
from profboard.model.arrays import (
    NONE,
    Ints,
    Mask,
    count_by,
    group_rows,
    lookup,
    max_by,
    min_by,
    sorted_unique,
)
from profboard.model.details import BatchLabel, Inputs
from profboard.model.events import Events, Kind
from profboard.model.intervals import Intervals
from profboard.model.names import fits
from profboard.model.nesting import nearest, outermost
from profboard.model.profile import Profile
from profboard.model.roles import Role
from profboard.model.run_notes import RunNotes

Basis = Literal["profiler", "range", "server", "generate", "optimizer", "repetition"]


class StepMarkers(NamedTuple):
    basis: Basis
    steps: Iterations
    range: str | None = None
    """The name of the events, where they are the steps themselves and not the profiler's own."""


def find_markers(profile: Profile, step_range: str | None) -> StepMarkers | None:
    if step_range is not None:
        return _chosen(profile, step_range)
    if marked := _profiler_steps(profile) or _server_steps(profile) or _generate_steps(profile):
        return marked
    loop = Loop.of(profile)
    if steps := from_updates(loop):
        return StepMarkers("optimizer", steps)
    if steps := from_tokens(loop):
        return StepMarkers("generate", steps)
    return StepMarkers("repetition", steps) if (steps := from_repetition(loop)) else None


def _calls(table: Events, rows: Ints) -> Iterations:
    stage = np.full(len(rows), None, object)
    for role in (Role.DECODE, Role.PREFILL, Role.MIXED):
        stage[table.having(role, rows)] = str(role.name).lower()
    label = np.where(table.having(Role.SERVER_STEP, rows), table.name[rows], NONE)
    return Iterations(table, rows, table.start[rows], table.end[rows], stages=stage.tolist(), label=label)


def _profiler_steps(profile: Profile) -> StepMarkers | None:
    host = profile.host
    if not len(rows := _on_one_thread(host, host.of_kind(Kind.STEP))):
        return None
    steps = _calls(host, rows)
    spans, incomplete = Intervals(steps.start, steps.end), np.zeros(len(rows), bool)
    if len(rows) > 2 and host.has_any(Role.AUTOGRAD_NODE):
        # Lightning ends a step between forward and backward, so its first has only a forward pass.
        nodes = count_by(spans.locate(host.start[host.having(Role.AUTOGRAD_NODE)]), len(rows))
        incomplete[0] = not nodes[0] and nodes[1:-1].all()
    if host.has_any(Role.SERVER_STEP):
        # A server that is profiled on a schedule has one of its own labels in each step.
        labels = _on_one_thread(host, host.having(Role.SERVER_STEP))
        if np.array_equal(spans.locate(host.start[labels]), np.arange(len(rows))):
            inner = _calls(host, labels)
            steps = steps._replace(stages=inner.stages, label=inner.label)
    if marks_tokens(profile):
        steps = steps._replace(stages=list(map(_stage_of, embedded_batches(profile, spans))))
    return StepMarkers("profiler", steps._replace(incomplete=incomplete))


def marks_tokens(profile: Profile) -> bool:
    """Whether `profboard record` marked a step for each token of `generate`."""
    notes = profile.extra(RunNotes)
    return notes is not None and (notes.settings.driver, notes.step_basis) == (
        "transformers.generate",
        "module",
    )


def embedded_batches(profile: Profile, steps: Intervals) -> list[BatchLabel | None]:
    """Each step's requests and tokens, from the inputs of its first embedding."""
    host = profile.host
    rows = np.flatnonzero(host.having(Role.EMBEDDING))
    inputs = lookup(host.inputs, min_by(steps.locate(host.start[rows]), rows, len(steps), NONE)).tolist()
    batches = {each: _of_token_ids(profile.inputs[each]) for each in set(inputs) if each >= 0}
    return list(map(batches.get, inputs))


def _of_token_ids(inputs: Inputs) -> BatchLabel | None:
    """An embedding takes its table, and then a row of ids for each request."""
    match inputs.decoded("shapes"):
        case [_, [int(requests), int(length)], *_] if 0 < requests * length < 2**31:
            return BatchLabel(requests, requests * length)
    return None


def _stage_of(batch: BatchLabel | None) -> str | None:
    return None if batch is None else "decode" if batch.tokens == batch.requests else "prefill"


def _chosen(profile: Profile, text: str) -> StepMarkers:
    """By the whole name, by a pattern with `*`, or by a Python function's own name."""
    tests: list[Callable[[str], bool]] = [
        lambda name: name == text,
        lambda name: fits(name, text),
        lambda name: name.endswith(f"): {text}"),
    ]
    for test in tests:
        names = np.array([test(name) for name in profile.names], bool)
        for table in (profile.host, profile.frames) if names.any() else ():
            if len(rows := _on_one_thread(table, names[table.name])):
                return StepMarkers("range", _calls(table, rows), text)
    raise NotFoundError(f'There is no range "{text}" to take as the step.')


def _on_one_thread(table: Events, wanted: Mask) -> Ints:
    rows = np.flatnonzero(outermost(table, wanted))
    return rows[table.track[rows] == np.bincount(table.track[rows]).argmax()] if len(rows) else rows


def _server_steps(profile: Profile) -> StepMarkers | None:
    host, frames, parts = profile.host, profile.frames, Role.BEFORE_STEP | Role.AFTER_STEP
    for table, role in ((host, Role.SERVER_STEP), (host, Role.SERVER_LOOP), (frames, Role.SERVER_LOOP)):
        if not table.has_any(role):
            continue
        # A draft model's passes have labels too, inside those of drafting.
        outer = outermost(table, table.having(role | parts))
        if not len(rows := _on_one_thread(table, outer & table.having(role))):
            continue
        steps, outer = _calls(table, rows), outer & (table.track == table.track[rows[0]])
        before, after = (
            np.flatnonzero(outer & table.having(each)) for each in (Role.BEFORE_STEP, Role.AFTER_STEP)
        )
        earliest = min_by(np.searchsorted(rows, before), table.start[before], len(rows), profile.end_ns)
        latest = max_by(np.searchsorted(rows, after) - 1, table.end[after], len(rows))
        steps = steps._replace(start=np.minimum(steps.start, earliest), end=np.maximum(steps.end, latest))
        names = [profile.names[name] for name in sorted_unique(table.name[rows]).tolist()]
        shared = re.sub(r"[0-9].*|(?<=step\[).*", "*", names[0])
        return StepMarkers("server", steps, names[0] if len(names) == 1 else shared)
    return None


def _generate_steps(profile: Profile) -> StepMarkers | None:
    """The model is called first for the whole prompt, and then for each token, which is chosen after it."""
    frames = profile.frames
    if not frames.has_any(Role.GENERATE):
        return None
    loop = nearest(frames.parent, frames.having(Role.GENERATE))
    rows = _on_one_thread(frames, frames.of_kind(Kind.MODULE) & (loop >= 0))
    if not len(rows):
        return None
    model = np.bincount(frames.name[rows]).argmax()
    rows = rows[frames.name[rows] == model]
    stages = np.full(len(rows), "decode", object)
    stages[group_rows(loop[rows])[1]] = "prefill"
    end = np.minimum(np.r_[frames.start[rows[1:]], profile.end_ns], frames.end[loop[rows]])
    steps = Iterations(frames, rows, frames.start[rows], end, stages=stages.tolist())
    return StepMarkers("generate", steps, profile.names[model])
