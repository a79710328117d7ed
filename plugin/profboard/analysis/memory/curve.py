"""Allocated and reserved memory over time, thinned to what a screen can show."""

import itertools

import msgspec
import numpy as np

from profboard.analysis.memory.roles import RoleBytes, split_by_role
from profboard.analysis.result import Result
from profboard.facts.memory import Ledger, Window
from profboard.facts.memory_origins import operator_names
from profboard.facts.phases import steps_and_phases
from profboard.facts.role_totals import older_memory, role_totals
from profboard.facts.scope import Scope
from profboard.model.arrays import NONE, Ints, sorted_unique
from profboard.model.events import Phase

_MOST_PERIODS = 400


class Point(msgspec.Struct):
    time_ns: int
    allocated_bytes: int
    reserved_bytes: int | None
    peak_allocated_bytes: int
    peak_reserved_bytes: int | None
    operator: str | None
    parameters_bytes: int
    gradients_bytes: int
    optimizer_bytes: int
    activations_bytes: int
    temporaries_bytes: int
    unknown_bytes: int
    """The six roles add up to `allocated_bytes` and the curve's `uncounted_bytes`."""


class Period(msgspec.Struct):
    name: str
    start_ns: int
    end_ns: int


class Curve(Result):
    place: str | None = None
    start_ns: int = 0
    end_ns: int = 0
    last_ns: int = 0
    """Where the profile ends."""
    before_bytes: int = 0
    """Allocated until the place's first event."""
    roles_before: list[RoleBytes] = msgspec.field(default_factory=list)
    uncounted_bytes: int = 0
    """Older tensors, which the allocator's totals lack."""
    events: int = 0
    """In the window, before thinning."""
    points: list[Point] = msgspec.field(default_factory=list)
    """With the last event before the window, whose totals hold at its start."""
    steps: list[Period] = msgspec.field(default_factory=list)
    """Like `phases`, empty if there are too many to tell apart."""
    phases: list[Period] = msgspec.field(default_factory=list)


def curve(scope: Scope, ledger: Ledger, window: Window, buckets: int | None) -> Curve:
    """Each of the equal `buckets` of time keeps its highest, lowest and last events. None keeps all."""
    profile = scope.profile
    memory, part = profile.memory, window.of(ledger.rows)
    if buckets is None or part.stop - part.start <= 3 * buckets:
        kept: Ints = np.arange(part.start, part.stop)
    else:
        edges = np.linspace(window.start_ns, window.end_ns, buckets + 1)[1:-1].astype(np.int64)
        cuts = np.searchsorted(ledger.rows, np.searchsorted(memory.time, edges))
        kept = _extremes(ledger, sorted_unique(part.start, cuts, part.stop).tolist())
    if part.start > 0:
        kept = np.r_[part.start - 1, kept]
    rows, unknown = ledger.rows[kept], np.full(len(kept), NONE)
    columns = (
        memory.time[rows],
        ledger.allocated[kept],
        unknown if ledger.reserved is None else ledger.reserved[kept],
        _running_peak(ledger.allocated, kept, memory.peak_allocated[rows]),
        unknown
        if ledger.reserved is None
        else _running_peak(ledger.reserved, kept, memory.peak_reserved[rows]),
    )
    values = ([None if value < 0 else value for value in column.tolist()] for column in columns)
    roles = role_totals(profile, ledger, np.r_[NONE, rows])
    steps, phases = steps_and_phases(profile, scope.step_range)
    in_steps = _within(steps.host_start, steps.host_end, window) if steps.recorded else []
    return Curve(
        place=ledger.name,
        start_ns=window.start_ns,
        end_ns=window.end_ns,
        last_ns=profile.end_ns,
        before_bytes=ledger.before,
        roles_before=split_by_role(roles[0]),
        uncounted_bytes=int(older_memory(profile, ledger).uncounted.sum()),
        events=part.stop - part.start,
        points=list(
            itertools.starmap(
                Point, zip(*values, operator_names(profile, rows), *roles[1:].T.tolist(), strict=True)
            )
        ),
        steps=[
            Period(steps.names[at], int(steps.host_start[at]), int(steps.host_end[at])) for at in in_steps
        ],
        phases=[
            Period(Phase(phases.phase[at]).name.lower(), int(phases.start[at]), int(phases.end[at]))
            for at in _within(phases.start, phases.end, window)
        ],
    )


def _extremes(ledger: Ledger, bounds: list[int]) -> Ints:
    kept = {bounds[0]}
    for first, after in itertools.pairwise(bounds):
        allocated = ledger.allocated[first:after]
        kept |= {first + int(allocated.argmax()), first + int(allocated.argmin()), after - 1}
        if ledger.reserved is not None:
            kept.add(first + int(ledger.reserved[first:after].argmax()))
    return np.array(sorted(kept))


def _running_peak(totals: Ints, kept: Ints, recorded: Ints) -> Ints:
    """The allocator's own counter where the file has it, which also knows the time before the recording."""
    if not len(kept):
        return kept
    so_far = np.maximum.accumulate(np.maximum.reduceat(totals[: kept[-1] + 1], np.r_[0, kept[:-1] + 1]))
    return np.where(recorded >= 0, recorded, so_far)


def _within(start: Ints, end: Ints, window: Window) -> list[int]:
    found: list[int] = np.flatnonzero((end > window.start_ns) & (start <= window.end_ns)).tolist()
    return found if len(found) <= _MOST_PERIODS else []
