"""All that Compare needs of one selection. Its size depends on the number of names, not of events."""

from collections.abc import Sequence
from typing import Literal, get_args

import msgspec
import numpy as np

from profboard.analysis.compare.tally import Sample, Tally, sample_of
from profboard.analysis.findings.budget import Finding
from profboard.analysis.memory.peaks import peaks
from profboard.analysis.memory.roles import roles_at
from profboard.analysis.result import Result
from profboard.facts.attribution import BUSY, IDLE, Cause, attribute, device_split
from profboard.facts.calls import find_calls
from profboard.facts.collectives import find_collectives
from profboard.facts.coverage import knows_step_time
from profboard.facts.memory import find_ledger, find_window
from profboard.facts.memory_origins import recording_of
from profboard.facts.pieces import pieces
from profboard.facts.scope import WHOLE, Scope
from profboard.facts.source import call_paths, device_credit, recorded_with_stacks
from profboard.facts.threads import host_threads, thread_segments
from profboard.model.arrays import NONE, Ints, largest_by, lookup
from profboard.model.events import PHASE_NAMES, Kind, Phase
from profboard.model.intervals import Intervals
from profboard.model.names import MODULE_PREFIX
from profboard.model.nesting import nearest
from profboard.model.profile import Profile
from profboard.model.roles import FAMILIES
from profboard.model.run_notes import RunNotes

DEVICE_CATEGORIES = ("compute", "communication", "copy", "idle", "unknown")

PartKind = Literal["kernel", "communication", "copy", "operator", "range", "phase"]
_MOST_CALLERS = 8


class Costs(msgspec.Struct):
    """By name. A clock is None where it does not apply or was not recorded."""

    host: dict[str, Sample] | None
    device: dict[str, Sample] | None
    calls: dict[str, float]


class Work(msgspec.Struct):
    """What is known of the device work of one name."""

    family: str
    callers: list[str]
    """The operators around its longest call, the innermost first."""
    fusable: list[str]
    """Those callers, spelled as in `fused_operators`."""
    fused_operators: list[str]


class Digest(Result):
    step: Sample | None
    """None if the profile has no work, or lacks the work that ends its steps."""
    unprofiled: Sample | None
    """The step as `profboard record` timed it without the profiler."""
    loss: str
    """What the recording lacks, in a sentence."""
    is_whole: bool
    """Whether the steps lack nothing, so that their parts can be compared."""
    steps: int
    has_steps: bool
    device_name: str | None
    options: list[str]
    """The profiler's options that slow the host."""
    parts: dict[PartKind, dict[str, Sample]]
    """They add up to the step, as do the phases, the categories and the causes."""
    phases: dict[str, Sample]
    categories: dict[str, Sample] | None
    causes: dict[str, Sample]
    tables: dict[str, Costs | None]
    """None where the profile cannot tell."""
    work: dict[str, Work]
    peak_bytes: dict[str, tuple[int, dict[str, int]]]
    """By place: the peak, and its roles."""
    findings: list[Finding]
    unprofiled_step_us: float | None = None
    """Measured or estimated, as Findings has it."""


def digest(scope: Scope) -> Digest:
    """Without the findings, which may need the other workers."""
    profile, windows, device = scope.profile, scope.windows, scope.device
    (parts, phases), categories = _attributed(scope), None
    if device is not None:
        categories = dict(
            zip(DEVICE_CATEGORIES, map(sample_of, device_split(scope, device, windows).T), strict=True)
        )
    notes = profile.extra(RunNotes)
    timed = notes.unprofiled_steps_ns if notes and scope.choice[:2] == (None, None) else ()
    options = {
        "stacks": recorded_with_stacks(profile),
        "shapes": bool(profile.inputs),
        "memory": len(profile.memory) > 0,
    }
    return Digest(
        step=sample_of(windows.lengths) if knows_step_time(scope) else None,
        unprofiled=sample_of(np.array(timed)) if timed else None,
        loss=scope.loss.cause,
        is_whole=not scope.loss.device,
        steps=len(windows),
        has_steps=scope.has_steps,
        device_name=None if device is None else profile.devices[device].name,
        options=[name for name, is_on in options.items() if is_on],
        parts=parts,
        phases=phases,
        categories=categories,
        causes={
            cause.key: sample_of(times)
            for cause, times in zip(Cause, attribute(scope).split(windows).T, strict=True)
            if times.any()
        },
        tables={
            "operators": _host_events(scope, Kind.OPERATOR)
            if profile.host.of_kind(Kind.OPERATOR).any()
            else None,
            "kernels": _kernels(scope),
            "modules": _modules(scope),
            "ranges": _host_events(scope, Kind.RANGE),
            "collectives": _collectives(scope),
        },
        work=_work(profile),
        peak_bytes=_peak_bytes(scope),
        findings=[],
    )


def _attributed(scope: Scope) -> tuple[dict[PartKind, dict[str, Sample]], dict[str, Sample]]:
    """The attribution by name and by phase. Device work has the phase that launched it.

    The host's time goes to the innermost operator, else to the innermost range, else to the phase.
    """
    profile, host, windows = scope.profile, scope.profile.host, scope.windows
    names: dict[PartKind, Sequence[str]] = {"communication": ["communication"], "phase": PHASE_NAMES}
    tallies = {kind: Tally(scope, names.get(kind, profile.names)) for kind in get_args(PartKind)}
    around = {kind: nearest(host.parent, host.of_kind(kind)) for kind in (Kind.OPERATOR, Kind.RANGE)}
    phases, calls = Tally(scope, PHASE_NAMES), Intervals(scope.phases.start, scope.phases.end)

    def add_by_host_phase(tally: Tally, time: Intervals) -> None:
        inside, call, _ = calls.cut(time)
        tally.add_time(scope.phases.phase[call], inside, windows)
        tally.add_time(np.full(len(outside := time - inside), Phase.OTHER), outside, windows)

    add_by_host_phase(phases, attribute(scope).time([*IDLE, Cause.LOST]) & windows)
    for batch in pieces(scope):
        time = batch.time
        if batch.cause in BUSY:
            rows = batch.event - profile.first_id(profile.device)
            phases.add_time(scope.device_phases[rows], time, windows)
        if batch.cause in (Cause.COMPUTE, Cause.COPY):
            tallies["copy" if batch.cause == Cause.COPY else "kernel"].add_time(
                profile.device.name[rows], time, windows
            )
        elif batch.cause in (Cause.COMMUNICATION, Cause.COMMUNICATING):
            tallies["communication"].add_time(np.zeros(len(time), np.int32), time, windows)
        elif batch.cause == Cause.LOADING:
            add_by_host_phase(tallies["phase"], time)
        else:
            operator, in_range = (lookup(host.name, lookup(each, batch.host)) for each in around.values())
            tallies["operator"].add_time(operator, time, windows)
            tallies["range"].add_time(np.where(operator < 0, in_range, NONE), time, windows)
            add_by_host_phase(tallies["phase"], time.where((operator < 0) & (in_range < 0)))
    return {kind: tally.samples() for kind, tally in tallies.items()}, phases.samples()


def _calls(samples: dict[str, Sample]) -> dict[str, float]:
    return {name: sample.calls for name, sample in samples.items()}


def _host_events(scope: Scope, kind: Kind) -> Costs:
    """Self times for operators, as they nest deeply, and total times for ranges."""
    profile, host, calls, steps = scope.profile, scope.profile.host, find_calls(scope.profile), scope.steps
    rows = np.flatnonzero(host.of_kind(kind) & calls.counted)
    name, step = host.name[rows], steps.at(host.start[rows])

    def samples(times: Ints) -> dict[str, Sample]:
        tally = Tally(scope, profile.names)
        tally.add(name, step, times)
        return tally.samples()

    own = kind == Kind.OPERATOR
    on_host = samples(calls.host_self[rows] if own else host.end[rows] - host.start[rows])
    on_device = (
        samples((calls.device_self if own else calls.device_total)[rows]) if len(profile.device) else None
    )
    return Costs(on_host, on_device, _calls(on_host))


def _kernels(scope: Scope) -> Costs | None:
    profile, device, steps = scope.profile, scope.profile.device, scope.steps
    if not (is_kernel := device.of_kind(Kind.KERNEL)).any():
        return None
    tally = Tally(scope, profile.names)
    tally.add(np.where(is_kernel, device.name, NONE), steps.of_device, device.duration)
    samples = tally.samples()
    return Costs(None, samples, _calls(samples))


def _modules(scope: Scope) -> Costs | None:
    """Self times, with backward work, as in Source."""
    profile, steps, frames, paths = (
        scope.profile,
        scope.steps,
        scope.profile.frames,
        call_paths(scope.profile),
    )
    module, names = paths.module, [name.removeprefix(MODULE_PREFIX) for name in paths.names]
    if not (is_call := module == np.arange(len(paths))).any():
        return None
    on_host, on_device, called = (Tally(scope, names) for _ in range(3))
    windows = scope.host_windows
    for thread in host_threads(profile):
        for batch in thread_segments(profile, thread, Intervals.union(windows.start, windows.end)):
            name = lookup(module, batch.credit(profile).path)
            on_host.add_time(name, Intervals(batch.start, batch.end), windows)
    launched_in = device_credit(profile, np.arange(len(profile.device))).path
    on_device.add(lookup(module, launched_in), steps.of_device, profile.device.duration)
    rows = np.flatnonzero(is_call[paths.of_frame])
    called.add(paths.of_frame[rows], steps.at(frames.start[rows]), frames.end[rows] - frames.start[rows])
    return Costs(
        on_host.samples(), on_device.samples() if len(profile.device) else None, _calls(called.samples())
    )


def _collectives(scope: Scope) -> Costs:
    calls, signatures = find_collectives(scope)
    names = [signature.kind for signature in signatures]
    on_host, on_device, called = (Tally(scope, names) for _ in range(3))
    is_on_host = np.array([signature.on_host for signature in signatures], bool)[calls.signature]
    on_host.add(np.where(is_on_host, calls.signature, NONE), calls.step, calls.end - calls.start)
    on_device.add(np.where(is_on_host, NONE, calls.signature), calls.step, calls.end - calls.start)
    called.add(calls.signature, calls.step, calls.end - calls.start)
    return Costs(
        on_host.samples(), None if scope.device is None else on_device.samples(), _calls(called.samples())
    )


def _work(profile: Profile) -> dict[str, Work]:
    host, device = profile.host, profile.device
    longest = largest_by(device.name, np.where(device.operator >= 0, device.duration, -1), len(profile.names))
    longest = longest[longest >= 0]
    around = nearest(host.parent, host.of_kind(Kind.OPERATOR))
    chain = [lookup(around, device.operator[longest])]
    while len(chain) < _MOST_CALLERS:
        chain.append(lookup(around, lookup(host.parent, chain[-1])))
    callers = np.column_stack([lookup(host.name, rows) for rows in chain])
    callers = callers[:, : max(1, int((callers >= 0).any(axis=0).sum()))].tolist()
    return {
        profile.names[kernel]: Work(
            FAMILIES[family],
            [profile.names[name] for name in names if name >= 0],
            [label.strip("_") for name in names if (label := profile.parts_of(name).label)],
            [each.strip("_") for each in profile.parts_of(kernel).operators],
        )
        for kernel, family, names in zip(
            device.name[longest].tolist(), device.family[longest].tolist(), callers, strict=True
        )
    }


def _peak_bytes(scope: Scope) -> dict[str, tuple[int, dict[str, int]]]:
    recording = recording_of(scope)
    # A snapshot beside the trace need not have its steps.
    if scope.loss.host:
        return {}
    if not len(recording.profile.memory) or scope.choice[0] not in [
        None,
        WHOLE,
        *recording.steps.names,
        *recording.steps.stages,
    ]:
        return {}
    found = {}
    for peak in peaks(recording):
        ledger = find_ledger(recording.profile, peak.name)
        roles = roles_at(recording.profile, ledger, ledger.peak(find_window(recording)))
        found[peak.name] = peak.peak_allocated_bytes, {str(each.name): each.held_bytes for each in roles}
    return found
