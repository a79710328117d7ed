"""The Overview's result."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

import msgspec
import numpy as np

from profboard.analysis.overview.breakdown import (
    CauseTime,
    DeviceRow,
    DeviceSplit,
    HostSplit,
    cause_rows,
    device_rows,
    host_split,
)
from profboard.analysis.overview.paddle import PaddleFigure, paddle_figures
from profboard.analysis.overview.phases import (
    EventTypeRow,
    PhaseRow,
    device_phase_times,
    event_type_rows,
    host_phase_times,
    phase_rows,
    range_rows,
)
from profboard.analysis.overview.serving import (
    BatchRow,
    Decoding,
    Serving,
    SlowSteps,
    StageRow,
    latency_sentences,
)
from profboard.analysis.result import Result, us
from profboard.analysis.shared.operator_rows import OperatorRow
from profboard.analysis.shared.replay.replay import UnprofiledBasis
from profboard.analysis.shared.roofline.rates import FlopUtilisation
from profboard.analysis.shared.wording import ONLY_HOST, WHILE_IDLE
from profboard.facts.attribution import IDLE, Cause, device_split, idle_time
from profboard.facts.batches import find_batches
from profboard.facts.coverage import records_time
from profboard.facts.scope import WHOLE, Scope
from profboard.facts.source import recorded_with_stacks
from profboard.facts.step_markers import Basis
from profboard.model.actions import ActionReports
from profboard.model.background import begin
from profboard.model.events import Kind
from profboard.model.intervals import Intervals
from profboard.model.profile import Profile
from profboard.model.snapshot import Snapshot
from profboard.model.units import counted, format_share, format_time, listed

OtherView = Literal["memory", "actions", "trace"]

_FOUND: dict[Basis | None, str] = {
    "server": " The steps are the server's own batches.",
    "generate": " Each step generates one token.",
    "optimizer": " The steps are not marked, and were found from the optimizer's updates.",
    "repetition": " The steps are not marked, and were found from the repetition of the work.",
}
_NOTABLE_SHARE = 0.1
_ELSEWHERE: dict[OtherView, str] = {
    "memory": "This profile records memory, but no operators and no device work. See Memory.",
    "actions": "This profile is a report of actions, with no operators and no device work. See Actions.",
    "trace": "This profile has no operators and no device work. Any other events are in Trace.",
}


class Recording(msgspec.Struct):
    framework: str | None
    host: str | None
    workers: int
    """Of the run, which only the view knows."""
    rank: int | None
    world_size: int | None
    backend: str | None
    options: list[str]
    """Those that were on, by the file's word or by what it holds: shapes, stacks, memory, flops, modules."""
    versions: dict[str, str]
    process_cpu_share: float | None
    system_cpu_share: float | None
    events: int
    duration_us: float


class StepRow(msgspec.Struct):
    name: str
    host_us: float
    duration_us: float | None
    incomplete: bool
    stage: str | None
    batch_size: int | None
    """The number of requests."""
    start_ns: int
    """With `end_ns`, from the step's start on the host to the end of its device work."""
    end_ns: int
    device: DeviceSplit | None
    """Of the busiest device."""
    host: HostSplit | None
    host_phases_us: list[float]
    """In the order of `phases`."""
    device_phases_us: list[float] | None


class Overview(Result):
    answer: str
    other_view: OtherView | None
    """Where to look, if the profile has no operators and no device work."""
    has_steps: bool
    step_count: int | None
    """Of the complete steps, which all sums and means are taken over."""
    step_basis: Basis | None
    """How the steps were found."""
    step_range: str | None
    """What was taken as the step, where that is not the profiler's own marker."""
    mean_step_us: float | None
    """Unknown if the steps lack the device work that ends them."""
    mean_host_us: float
    host: HostSplit | None
    environment: Recording
    devices: list[DeviceRow]
    causes: list[CauseTime]
    steps: list[StepRow]
    stages: list[StageRow]
    batch_sizes: list[BatchRow]
    decoding: Decoding | None
    slow_steps: SlowSteps | None
    phases: list[PhaseRow]
    event_types: list[EventTypeRow]
    ranges: list[OperatorRow]
    paddle_summary: list[PaddleFigure]
    flop_utilisation: FlopUtilisation | None = None
    unprofiled_step_us: float | None = None
    """What a step takes while no profiler runs."""
    unprofiled_basis: UnprofiledBasis | None = None


def overview(scope: Scope) -> Overview:
    profile, serving = scope.profile, Serving(scope)
    # What needs the phases comes last, since the causes work those out first.
    tables = begin(
        profile.event_count,
        lambda: (device_rows(scope), range_rows(scope), event_type_rows(scope), _step_rows(scope)),
    )
    causes, phases = cause_rows(scope), phase_rows(scope)
    host = host_split(scope, scope.host_windows).mean(axis=0)
    devices, ranges, event_types, steps = tables()
    result = Overview(
        answer="",
        other_view=_other_view(profile),
        has_steps=scope.has_steps,
        step_count=scope.step_count,
        step_basis=scope.steps.basis,
        step_range=scope.steps.range,
        mean_step_us=None if scope.loss.step_time else us(scope.windows.lengths.mean()),
        mean_host_us=us(host.sum()),
        host=HostSplit(*map(us, host)) if _knows_host(scope) else None,
        environment=_recording(profile),
        devices=devices,
        causes=causes,
        steps=steps,
        stages=serving.stages(),
        batch_sizes=serving.batch_sizes(),
        decoding=serving.decoding(),
        slow_steps=serving.slow_steps(),
        phases=phases,
        event_types=event_types,
        ranges=ranges,
        paddle_summary=paddle_figures(scope),
        warnings=_warnings(profile),
    )
    answer = _ELSEWHERE[result.other_view] if result.other_view else _answer(result, scope)
    result.answer = scope.loss.lead(answer + _FOUND.get(result.step_basis, ""))
    return result


def _knows_host(scope: Scope) -> bool:
    return len(scope.profile.host) > 0 and records_time(scope.profile) and not scope.loss.host


def _recording(profile: Profile) -> Recording:
    about = profile.environment
    seen = {
        "shapes": bool(profile.inputs),
        "stacks": recorded_with_stacks(profile) or bool((profile.memory.stack >= 0).any()),
        "memory": len(profile.memory) > 0,
    }
    return Recording(
        about.framework,
        about.host,
        1,
        about.rank,
        about.world_size,
        about.backend,
        [name for name in seen | about.options if seen.get(name) or about.options.get(name)],
        about.versions,
        about.process_cpu_share,
        about.system_cpu_share,
        profile.event_count + len(profile.memory),
        us(profile.end_ns),
    )


def _step_rows(scope: Scope) -> list[StepRow]:
    profile, steps, rows = scope.profile, scope.steps, scope.listed
    on_host = (host_split(scope, steps.host_windows(rows)) / 1000).tolist()
    on_device = (
        []
        if scope.device is None
        else (device_split(scope, scope.device, steps.windows(rows)) / 1000).tolist()
    )
    host_phases, device_phases = (
        (each(scope) / 1000).tolist() for each in (host_phase_times, device_phase_times)
    )
    requests = find_batches(profile, scope.step_range).requests.tolist()
    knows_host, is_timed = _knows_host(scope), records_time(profile)
    return [
        StepRow(
            steps.names[step],
            us(steps.host_end[step] - steps.host_start[step]),
            None if scope.loss.step_time else us(steps.end[step] - steps.start[step]),
            bool(steps.incomplete[step]),
            steps.stages[step],
            requests[step] if scope.has_steps and requests[step] > 0 else None,
            int(min(steps.host_start[step], steps.start[step])),
            int(steps.end[step]),
            DeviceSplit(*on_device[at]) if on_device else None,
            HostSplit(*on_host[at]) if knows_host else None,
            host_phases[step] if not scope.loss.host and is_timed else [],
            device_phases[step] if scope.knows_device_time else None,
        )
        for at, step in enumerate(rows.tolist())
    ]


def _warnings(profile: Profile) -> list[str]:
    warnings = []
    marks = profile.marks
    unknown = Counter(marks.category[marks.of_kind(Kind.OTHER)].tolist())
    if unknown:
        names = ", ".join(
            f"{profile.names[name] or '(none)'} ({count:,})" for name, count in unknown.most_common(8)
        )
        warnings.append(f"Events of these unknown categories appear in Trace only: {names}.")
    return warnings


def _other_view(profile: Profile) -> OtherView | None:
    if len(profile.device) or profile.host.of_kind(Kind.OPERATOR).any():
        return None
    if len(profile.memory) or profile.extra(Snapshot) is not None:
        return "memory"
    if len(profile.host):
        return None
    return "trace" if profile.extra(ActionReports) is None else "actions"


def _idle_cause(result: Overview) -> str:
    idle = {row.name: row.time_share or 0 for row in result.causes if Cause[row.name.upper()] in IDLE}
    name = max(idle, key=idle.__getitem__, default=None)
    if name is None or sum(idle.values()) < _NOTABLE_SHARE or 2 * idle[name] <= sum(idle.values()):
        return ""
    return f"For most of the idle time, {WHILE_IDLE[Cause[name.upper()]]}."


def _earlier_work(scope: Scope) -> str:
    """The first step begins only when the device has finished what was launched before it."""
    if not scope.has_steps or scope.chosen[0] or scope.device is None:
        return ""
    before = Intervals.between(int(scope.steps.host_start[0]), int(scope.steps.start[0]))
    least = _NOTABLE_SHARE * scope.windows.length
    if before.length <= least or (earlier := (before - idle_time(scope)).length) <= least:
        return ""
    return f"Device work that was launched before the first step ({format_time(earlier)}) is left out."


def _answer(result: Overview, scope: Scope) -> str:
    if result.mean_step_us is None:
        return "The step time is unknown." if result.has_steps else "How long the work took is unknown."
    length, of_time = format_time(1000 * result.mean_step_us), "of that time"
    if scope.step == WHOLE:
        opening = f"The whole recording lasts {length}."
    elif not result.has_steps:
        opening = f"The recording has no steps and lasts {length}."
    elif len(scope.chosen) == 1:
        only = result.steps[int(np.searchsorted(scope.listed, scope.chosen[0]))]
        opening = f"Step {only.name}{f' ({only.stage})' if only.stage else ''} takes {length}."
        if only.batch_size:
            opening = f"{opening[:-1]} for {counted(only.batch_size, 'request')}."
    elif staged := latency_sentences(result.stages, result.decoding, result.slow_steps):
        opening, of_time = " ".join(staged), "of the steps' time"
    else:
        opening = f"A step takes {length}, on average over {counted(len(scope.chosen), 'step')}."
    if scope.loss.device:
        return f"{opening} How much of that the device works is unknown."
    if result.devices and result.mean_step_us:
        split = result.devices[0].split
        parts = {
            "computes": split.compute_us,
            "waits for communication": split.communication_us,
            "copies": split.copy_us,
            "is idle": split.idle_us,
            "may be running work that the recording lost": split.unknown_us,
        }
        shares = {doing: time / result.mean_step_us for doing, time in parts.items()}
        told = [f"{doing} for {format_share(part)}" for doing, part in shares.items() if part >= 0.02]
        subject = f"The busiest of {len(result.devices)} devices" if len(result.devices) > 1 else "The device"
        sentences = [
            opening,
            f"{subject} {listed(told)} {of_time}.",
            _idle_cause(result),
            _earlier_work(scope),
        ]
        return " ".join(filter(None, sentences))
    only_host = ONLY_HOST if scope.profile.environment.devices else ""
    return " ".join(filter(None, [opening, only_host, *_host_sentences(result, of_time)]))


def _host_sentences(result: Overview, of_time: str) -> Iterator[str]:
    largest = max(result.phases, key=lambda phase: phase.host_us)
    if result.host and result.mean_host_us and not any(phase.host_us for phase in result.phases[:-1]):
        running = format_share(result.host.operators_us / result.mean_host_us)
        yield f"It has no phases, and operators run for {running} {of_time}."
    elif largest is result.phases[-1]:
        outside = format_share(largest.host_share or 0)
        yield f"Of that, {outside} lies outside data loading, forward, backward and the optimizer."
    else:
        yield f"The largest phase is {largest.name}, with {format_share(largest.host_share or 0)} {of_time}."
    for row in result.causes:
        cause = Cause[row.name.upper()]
        if cause in (Cause.COMPILING, Cause.COMMUNICATING) and (row.time_share or 0) >= _NOTABLE_SHARE:
            yield f"For {format_share(row.time_share or 0)} of the time, {WHILE_IDLE[cause]}."
