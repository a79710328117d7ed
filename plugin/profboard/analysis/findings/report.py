"""Apply the rules, rank what they find by its gain, and say what limits the job."""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from profboard.analysis.findings.allocator import allocator_churn
from profboard.analysis.findings.backward import debug_mode, recomputation
from profboard.analysis.findings.budget import NOTABLE_SHARE, Budget, Finding, Others
from profboard.analysis.findings.compiling import graph_break, recompile
from profboard.analysis.findings.device import fp32_matmul, memory_layout, pageable_copy, unaligned_matmul
from profboard.analysis.findings.fusion import large_logits, unfused_attention, unfused_elementwise
from profboard.analysis.findings.host import (
    host_sync,
    input_pipeline,
    launch_bound,
    python_stall,
)
from profboard.analysis.findings.memory import memory_growth, memory_pressure, out_of_memory
from profboard.analysis.findings.optimizer import optimizer_loop
from profboard.analysis.findings.plan import PlanStep, likely_changes, make_plan, predict
from profboard.analysis.findings.recording import unreliable_trace
from profboard.analysis.findings.serving import between_steps
from profboard.analysis.findings.workers import data_parallel, exposed_communication, straggler
from profboard.analysis.overview.phases import host_phase_times
from profboard.analysis.result import Result, us
from profboard.analysis.shared.replay.replay import UnprofiledBasis, why_no_replay
from profboard.analysis.shared.replay.worker import Change
from profboard.analysis.shared.roofline.peaks import Supplied, find_peaks
from profboard.analysis.shared.roofline.rates import alike_calls, flop_utilisation
from profboard.analysis.shared.wording import ONLY_HOST, is_paddle
from profboard.facts.attribution import Cause
from profboard.facts.calls import find_calls
from profboard.facts.coverage import knows_step_time, records_time
from profboard.facts.scope import Scope
from profboard.model.arrays import sum_by
from profboard.model.events import PHASE_NAMES, Kind
from profboard.model.names import describe_frame
from profboard.model.roles import FAMILIES, NOT_THE_COST
from profboard.model.units import format_share, format_time

# In this order they claim time: a cause before its symptoms, and a narrow explanation before a wide one.
_RULES = (
    straggler,
    recompile,
    between_steps,
    allocator_churn,
    input_pipeline,
    unreliable_trace,
    debug_mode,
    data_parallel,
    pageable_copy,
    host_sync,
    graph_break,
    optimizer_loop,
    exposed_communication,
    python_stall,
    launch_bound,
    recomputation,
    fp32_matmul,
    unaligned_matmul,
    memory_layout,
    unfused_attention,
    large_logits,
    unfused_elementwise,
)
_OF_MEMORY = (out_of_memory, memory_growth, memory_pressure)
_FIRST = ("out_of_memory", "memory_growth", "unreliable_trace")
_WORTH_KNOWING = ("straggler", "recompile", "graph_break", "data_parallel", "debug_mode")
_SYMPTOM_OF = {"straggler": "exposed_communication"}
# Hardly any whole step comes closer to what the peaks of computation and memory allow.
_NEAR_LIMIT_SHARE = 0.6


class Findings(Result):
    answer: str
    step_us: float | None
    findings: list[Finding]
    unprofiled_step_us: float | None = None
    unprofiled_basis: UnprofiledBasis | None = None
    plan: list[PlanStep] = msgspec.field(default_factory=list)
    """Gains do not add up. These are the fixes in their best order, with the step after each."""

    def in_words(self) -> Iterator[str]:
        """Each finding whole, as paragraphs. Those that begin with a space are lines of code."""
        for number, each in enumerate(self.findings, 1):
            yield from ("", f"{number}. {each.title} ({each.severity})")
            yield from [f"Gain: {each.worth()}"] if each.worth() else []
            yield f"Evidence: {each.evidence}"
            yield from [f"In: {describe_frame(each.source)}"] if each.source else []
            yield f"Try: {each.advice}"
            yield from (f"    {line}" for line in (each.code or "").splitlines())


def findings(scope: Scope, others: Others | None = None, detailed: Scope | None = None) -> Findings:
    """`detailed` has the stacks and the memory events, where they were recorded apart."""
    budget = Budget(scope, others, detailed)
    found, is_timed = apply_rules(budget), knows_step_time(scope)
    result = Findings("", us(budget.windows.lengths.mean()) if is_timed else None, [])
    if is_timed and not why_no_replay(scope):
        changes = likely_changes(budget, found)
        for each in found:
            if each.kind in changes:
                predict(budget, each, changes[each.kind])
            if each.kind in budget.held_back:
                each.evidence += f" {budget.held_back[each.kind]}"
        result.plan = make_plan(budget, found, changes)
        result.unprofiled_step_us = us(budget.replay.unprofiled().step_ns)
        result.unprofiled_basis = budget.replay.basis
    found = [each for each in found if _is_notable(each, result.plan) or each.kind in budget.held_back]
    if budget.detailed.profile is not scope.profile:
        _add_detail(found, result.plan, apply_rules(Budget(budget.detailed, others)))
    result.findings = _ranked(found + _of_memory(budget), result.plan)
    result.answer = _answer(budget, result)
    return result


def advised_changes(scope: Scope, others: Others | None, kinds: Sequence[str]) -> dict[str, Change]:
    """What the fixes of these findings do to the replay of this worker."""
    budget = Budget(scope, others)
    return likely_changes(budget, [each for each in apply_rules(budget) if each.kind in kinds])


def apply_rules(budget: Budget) -> list[Finding]:
    rules = _RULES if knows_step_time(budget.scope) else (unreliable_trace,)
    return [finding for rule in rules if (finding := rule(budget))]


def _of_memory(budget: Budget) -> list[Finding]:
    is_apart = budget.detailed.profile is not budget.profile
    own = Budget(budget.detailed) if is_apart else budget
    found = [finding for rule in _OF_MEMORY if (finding := rule(own))]
    # Trace shows the other recording.
    return (
        [msgspec.structs.replace(each, start_ns=None, end_ns=None) for each in found] if is_apart else found
    )


def _add_detail(found: list[Finding], plan: list[PlanStep], with_stacks: list[Finding]) -> None:
    twins = {each.kind: each for each in with_stacks}
    for each in found:
        if each.at_stake_us is not None and (twin := twins.get(each.kind)):
            each.title, each.source, each.advice, each.code = twin.title, twin.source, twin.advice, twin.code
    titles = {each.kind: each.title for each in found}
    for step in plan:
        step.title = titles[step.kind]


def _is_notable(finding: Finding, plan: Sequence[PlanStep]) -> bool:
    """A fault that exists only under the profiler gains nothing. One that another hides is in the plan."""
    if finding.at_stake_us is None or finding.at_stake_bytes or finding.kind in _WORTH_KNOWING:
        return True
    part = finding.at_stake_share if finding.gain_us is None else finding.gain_share
    return (part or 0) >= NOTABLE_SHARE or any(each.kind == finding.kind for each in plan)


def _ranked(found: list[Finding], plan: Sequence[PlanStep]) -> list[Finding]:
    later = {each.kind: each.gain_us for each in plan}

    def rank(finding: Finding) -> tuple[bool, int, float, float]:
        is_major = finding.severity == "major"
        first = _FIRST.index(finding.kind) if is_major and finding.kind in _FIRST else len(_FIRST)
        gain = finding.at_stake_us if finding.gain_us is None else finding.gain_us
        return not is_major, first, -round(gain or 0), -later.get(finding.kind, 0)

    found = sorted(found, key=rank)
    for cause, symptom in _SYMPTOM_OF.items():
        kinds = [finding.kind for finding in found if finding.severity == "major"]
        if cause in kinds and symptom in kinds[: kinds.index(cause)]:
            found.insert(kinds.index(symptom), found.pop(kinds.index(cause)))
    return found


def _answer(budget: Budget, result: Findings) -> str:
    first = next(iter(result.findings), None)
    if first and first.severity == "major":
        return f"{first.title}{_gain(budget, first)}{_outlook(budget, result)}"
    if not records_time(budget.profile):
        return "This profile has no operators and no device work, so its speed cannot be judged."
    attained, limit = _distance_to_limit(budget)
    if first and (first.gain_share or 0) >= NOTABLE_SHARE:
        opening = f'No fix would gain a tenth of the step. The largest, for "{first.title}", '
        opening += f"should gain {first.worth()}."
    elif held := next((each for each in result.findings if each.kind in budget.held_back), None):
        opening = f"{held.title}. {budget.held_back[held.kind]}"
    elif attained >= _NEAR_LIMIT_SHARE:
        opening = "Nothing to fix: the job is near its hardware's limit."
    else:
        opening = "None of the known fixes would speed this job up notably."
    return " ".join(filter(None, [opening, limit, _where_time_goes(budget)]))


def _time(microseconds: float | None) -> str:
    return format_time(1000 * (microseconds or 0))


def _gain(budget: Budget, finding: Finding) -> str:
    if not (worth := finding.worth()):
        return "."
    gains = "could gain" if finding.gain_us is None else "should gain"
    return f". Fixing that {gains} {worth}{' in each step' if budget.scope.has_steps else ''}."


def _outlook(budget: Budget, result: Findings) -> str:
    if not (plan := result.plan) or result.findings[0].gain_us is None:
        return ""
    which = f"the plan's {len(plan)} changes" if len(plan) > 1 else "the plan's one change"
    which = "it" if [each.kind for each in plan] == [result.findings[0].kind] else which
    whole = "a step" if budget.scope.has_steps else "the recording"
    return (
        f" With {which}, {whole} would take {_time(plan[-1].step_us)} instead of "
        f"{_time(result.unprofiled_step_us)} without the profiler"
        + (f", and {plan[-1].limit} would set the pace." if plan[-1].limit else ".")
    )


def _distance_to_limit(budget: Budget) -> tuple[float, str]:
    """The least time that the peaks allow for the known work, as a share of the step, and a sentence."""
    peaks, calls = find_peaks(budget.profile), [each for each in alike_calls(budget.scope) if each.time_ns]
    least = sum(
        min(max(each.compute_ns(peaks) or 0, each.memory_ns(peaks) or 0), each.time_ns) for each in calls
    )
    used = flop_utilisation(budget.scope, Supplied())
    if not used or not used.sentence():
        lacking = (
            f"the peak rates of this {'processor' if budget.device is None else 'device'}"
            if calls
            else "shapes in the recording"
        )
        lacking = "the FLOPs of most of its work" if used and used.utilisation_share is not None else lacking
        lacking = "the FLOPs of Paddle's operators" if is_paddle(budget.profile) else lacking
        return 0, f"Without {lacking}, it is unknown how far the job is from the hardware's limit."
    return least / max(budget.windows.length, 1), used.sentence().strip()


def _where_time_goes(budget: Budget) -> str:
    whole, profile = max(budget.windows.length, 1), budget.profile
    length = format_time(whole / len(budget.windows))
    of_step = f"of a mean step of {length}" if budget.scope.has_steps else f"of a recording of {length}"
    if budget.device is None:
        host, phases = profile.host, host_phase_times(budget.scope)[budget.scope.chosen].sum(axis=0).tolist()
        rows = (
            host.of_kind(Kind.OPERATOR)
            & ~host.having(NOT_THE_COST)
            & (budget.windows.locate(host.start) >= 0)
        )
        times = sum_by(host.name[rows], find_calls(profile).host_self[rows], len(profile.names))
        sentences = [
            f"Most {of_step} goes to {largest}." if (largest := _largest(phases, PHASE_NAMES)) else "",
            f"The largest operator is {profile.names[times.argmax()]}." if times.any() else "",
            ONLY_HOST if profile.environment.devices else "",
        ]
        return " ".join(filter(None, sentences))
    computing = (budget.attribution.causes[Cause.COMPUTE] & budget.windows).length
    work = np.flatnonzero(budget.device_work)
    times = sum_by(profile.device.family[work], profile.device.duration[work], len(FAMILIES))
    mostly = (
        f", and its largest kernel families are {largest}"
        if (largest := _largest(times.tolist(), FAMILIES))
        else ""
    )
    return f"The device computes for {format_share(computing / whole)} {of_step}{mostly}."


def _largest(times: list[int], names: Sequence[str]) -> str:
    """The two largest, if they are most of the time."""
    ranked = sorted((each for each in zip(times, names, strict=True) if each[1] != "other"), reverse=True)[:2]
    whole = sum(times)
    parts = [f"{name} ({format_share(time / whole)})" for time, name in ranked if time > 0.01 * whole]
    return " and ".join(parts) if 2 * sum(time for time, _ in ranked) > whole else ""
