"""The result of Compare: what explains a change, and what makes two selections hard to compare."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec

from profboard.analysis.compare.digest import DEVICE_CATEGORIES, Digest
from profboard.analysis.compare.rows import (
    Change,
    Delta,
    FindingChange,
    KernelChange,
    Pair,
    Part,
    PeakChange,
    Row,
)
from profboard.analysis.memory.roles import ROLE_WORDS
from profboard.analysis.result import Result, share
from profboard.facts.attribution import Cause
from profboard.model.events import PHASE_NAMES
from profboard.model.units import counted, format_bytes, format_number, format_share, format_time

# Smaller effects are left to the tables.
_NOTABLE_STEP_SHARE = 0.02
_NOTABLE_CAUSE_SHARE = 0.2
_NOTABLE_PEAK_SHARE = 0.05
_LONGEST_NAME = 70


class Side(msgspec.Struct):
    steps: int
    """How many the means are taken over. A recording without steps counts as one."""
    has_steps: bool
    spread_us: float | None
    device_name: str | None


class Comparison(Result):
    answer: str
    base: Side
    new: Side
    base_step_us: float | None
    new_step_us: float | None
    delta_us: float | None = None
    delta_share: float | None = None
    """Of the base step. Positive is slower."""
    noise: bool | None = None
    unprofiled: Delta | None = None
    """The step without the profiler, if both sides have it. The answer and the gate then judge by it."""
    changes: list[Change] = msgspec.field(default_factory=list)
    """These add up to `delta_us`, as do `phases`, `categories` and `causes`."""
    phases: list[Part] = msgspec.field(default_factory=list)
    categories: list[Part] = msgspec.field(default_factory=list)
    causes: list[Part] = msgspec.field(default_factory=list)
    operators: list[Row] = msgspec.field(default_factory=list)
    kernels: list[KernelChange] = msgspec.field(default_factory=list)
    modules: list[Row] = msgspec.field(default_factory=list)
    ranges: list[Row] = msgspec.field(default_factory=list)
    collectives: list[Row] = msgspec.field(default_factory=list)
    memory: list[PeakChange] = msgspec.field(default_factory=list)
    memory_roles: list[PeakChange] = msgspec.field(default_factory=list)
    findings: list[FindingChange] = msgspec.field(default_factory=list)


def compare(base: Digest, new: Digest) -> Comparison:
    pair = Pair(base, new)
    base_us, new_us = (side.step.mean_us if side.step else None for side in (base, new))
    result = Comparison(
        "", _side(base), _side(new), base_us, new_us, memory=pair.memory(), memory_roles=pair.memory_roles()
    )
    result.findings, result.warnings = pair.findings(), _warnings(base, new)
    losses = " ".join(f"{label}: {side.loss}" for label, side in (("Base", base), ("New", new)) if side.loss)
    losses = " ".join(filter(None, [losses, _mismatch(base, new)]))
    is_whole = base.is_whole and new.is_whole
    if not is_whole or base_us is None or new_us is None:
        # A finding that cannot be looked for is not gone.
        result.findings = []
    if base.unprofiled and new.unprofiled:
        result.unprofiled = Delta(*pair.delta(base.unprofiled, new.unprofiled))
    if base_us is None or new_us is None:
        why = _without_times(base, new, result.memory) if is_whole else "The times cannot be compared."
        why = _unprofiled(pair) or why
        result.answer = f"{losses} {why}".lstrip()
        return result
    step = Part(*pair.delta(base.step, new.step), "step")
    result.delta_us, result.delta_share, result.noise = (
        step.delta_us,
        share(step.delta_us, base_us),
        step.noise,
    )
    if not is_whole:
        result.answer = f"{losses} {_opening(pair, step)} What explains it is unknown."
        return result
    result.changes, result.phases = pair.changes(), pair.parts(PHASE_NAMES, base.phases, new.phases)
    if base.categories and new.categories:
        parts = pair.parts(DEVICE_CATEGORIES, base.categories, new.categories)
        result.categories = [each for each in parts if each.name != "unknown" or each.base_us or each.new_us]
    causes = [cause.key for cause in Cause if cause.key in base.causes | new.causes]
    result.causes = pair.parts(causes, base.causes, new.causes)
    result.operators, result.kernels = pair.rows("operators"), pair.kernels()
    result.modules, result.ranges, result.collectives = map(pair.rows, ("modules", "ranges", "collectives"))
    result.answer = f"{losses} {_answer(pair, step, result.changes, result.kernels, result.memory)}".lstrip()
    return result


def _mismatch(base: Digest, new: Digest) -> str:
    """Two times that measure different things are no measure of a change."""
    if not (base.step and new.step):
        return ""
    if base.has_steps != new.has_steps:
        whole = "new profile" if base.has_steps else "base"
        return f"The {whole} has no steps, so its whole recording is compared with one step."
    if (base.categories is None) != (new.categories is None):
        lacking = "new profile" if base.categories else "base"
        return f"The {lacking} has no device work, so its time is the host's alone."
    return ""


def _side(digest: Digest) -> Side:
    spread = digest.step.spread_us if digest.step else None
    return Side(digest.steps, digest.has_steps, spread, digest.device_name)


def _opening(pair: Pair, step: Part) -> str:
    if unprofiled := _unprofiled(pair):
        # What follows explains the recorded steps, so it needs their times.
        return f"{unprofiled} Under the profiler: {_time(step.base_us)} → {_time(step.new_us)}."
    subject = "step" if pair.base.has_steps or pair.new.has_steps else "recording"
    return _change(subject, step, pair.spread(pair.base.step, pair.new.step))


def _unprofiled(pair: Pair) -> str:
    base, new = pair.base.unprofiled, pair.new.unprofiled
    if not base or not new:
        return ""
    return _change("step without the profiler", Delta(*pair.delta(base, new)), pair.spread(base, new))


def _change(subject: str, step: Delta, spread: float | None) -> str:
    if not step.delta_us:
        opening = f"No change: the {subject} takes {_time(step.new_us)} on both sides."
    else:
        direction = "slower" if step.delta_us > 0 else "faster"
        amount = f"{format_share(abs(step.delta_us) / step.base_us)} " if step.base_us else ""
        if step.new_us >= 2 * step.base_us > 0:
            amount, direction = f"{format_number(step.new_us / step.base_us)} times ", "as long"
        opening = f"The {subject} is {amount}{direction}: {_time(step.base_us)} → {_time(step.new_us)}."
        if step.noise:
            opening += f" That is within the steps' own spread of {_time(spread or 0)}, so it may be noise."
    return opening


def _answer(
    pair: Pair, step: Part, changes: list[Change], kernels: list[KernelChange], memory: list[PeakChange]
) -> str:
    sentences = [
        _opening(pair, step),
        _causes(pair, step, changes),
        _predictions(pair),
        _replaced_kernels(step, kernels),
        _peak(memory, pair.memory_roles()),
    ]
    came = (row for row in pair.findings() if row.status == "new" and row.new_severity == "major")
    if (finding := next(came, None)) and not pair.new.loss:
        sentences.append(f"New finding: {finding.title}.")
    return " ".join(filter(None, sentences))


def _predictions(pair: Pair) -> str:
    """What the findings that were fixed had promised, beside what came of it."""
    fixed = [row for row in pair.findings() if row.gained_us is not None and row.predicted_gain_us]
    fixed = [row for row in fixed if row.base_severity == "major"] or fixed
    if not fixed or (gained := fixed[0].gained_us or 0) <= 0:
        return ""
    predicted = [
        f'Fixing "{row.title}" was predicted to gain {_time(row.predicted_gain_us or 0)} '
        f"({_time(row.predicted_low_us or 0)} to {_time(row.predicted_high_us or 0)})."
        for row in fixed[:3]
    ]
    return f"{' '.join(predicted)} All changes together gained {_time(gained)} without the profiler."


def _without_times(base: Digest, new: Digest, memory: list[PeakChange]) -> str:
    which = "The new profile has" if base.step else "The base has" if new.step else "Both profiles have"
    return (
        f"{which} no operators and no device work, so there are no times to compare. {_peak(memory)}".strip()
    )


def _warnings(base: Digest, new: Digest) -> list[str]:
    notes = [
        f"{label}: {warning}"
        for label, side, other in (("Base", base, new), ("New", new, base))
        for warning in side.warnings
        if warning not in other.warnings
    ]
    notes += [warning for warning in new.warnings if warning in base.warnings]
    if not base.step or not new.step:
        return notes
    if bool(base.unprofiled) != bool(new.unprofiled):
        timed = "base" if base.unprofiled else "new profile"
        notes.append(f"Only the {timed} was timed without the profiler, so the recorded steps are compared.")
    if base.options != new.options:
        before, after = (", ".join(side.options) or "none" for side in (base, new))
        notes.append(f"The profiler's options differ, and each slows the host. Base: {before}. New: {after}.")
    if base.device_name and new.device_name and base.device_name != new.device_name:
        notes.append(f"The devices differ. Base: {base.device_name}. New: {new.device_name}.")
    for table, costs in base.tables.items():
        if (costs is None) != (new.tables[table] is None):
            notes.append(
                f"Only the {'base' if costs else 'new profile'} has {table}, so their table is empty."
            )
    return notes


def _causes(pair: Pair, step: Part, changes: list[Change]) -> str:
    has_device = bool(pair.base.categories and pair.new.categories)
    groups: dict[str, list[Change]] = defaultdict(list)
    for change in changes:
        groups[_cause(change, has_device)].append(change)
    totals = {cause: sum(each.delta_us for each in group) for cause, group in groups.items()}
    least = _NOTABLE_CAUSE_SHARE * max(map(abs, totals.values()), default=0)
    if step.noise or not step.delta_us:
        least = max(least, _NOTABLE_STEP_SHARE * step.base_us)
    # What moves with the step comes before what works against it.
    ranked = sorted(totals, key=lambda cause: (totals[cause] * step.delta_us < 0, -abs(totals[cause])))
    told = [
        f"{cause} {'adds' if totals[cause] > 0 else 'saves'} {_time(abs(totals[cause]))}"
        + _detail(pair, groups[cause], totals[cause])
        for cause in ranked
        if totals[cause] and abs(totals[cause]) >= least
    ]
    sentence = "; ".join(told[:3])
    return sentence and f"{sentence[0].upper()}{sentence[1:]}."


def _cause(change: Change, has_device: bool) -> str:
    if change.kind == "phase" and change.name == "dataloader":
        return "data loading"
    on_device = {
        "kernel": "kernel time",
        "communication": "exposed communication",
        "copy": "time in memory copies",
    }
    if change.kind in on_device:
        return on_device[change.kind]
    if has_device:
        return "host work that the device waits for"
    return "operator time" if change.kind == "operator" else "time outside operators"


def _detail(pair: Pair, group: list[Change], total: float) -> str:
    """Kernels are told by family, since one kernel often takes the place of another."""
    sums: dict[str, float] = defaultdict(float)
    for change in group:
        if change.kind != "communication" and (change.kind, change.name) != ("phase", "dataloader"):
            sums[_label(pair, change)] += change.delta_us
    largest = sorted(sums.items(), key=lambda item: -item[1] / total)[:2]
    told = [f"{name} {_signed(delta)}" for name, delta in largest if delta / total >= _NOTABLE_CAUSE_SHARE]
    return f" ({', '.join(told)})" if told else ""


def _label(pair: Pair, change: Change) -> str:
    if change.kind == "kernel" and (family := pair.work(change.name).family) != "other":
        return "copy kernels" if family == "copy" else family
    if change.kind == "phase":
        return "code outside the phases" if change.name == "other" else f"code in {change.name}"
    return change.name if len(change.name) <= _LONGEST_NAME else change.name[: _LONGEST_NAME - 1] + "…"


def _replaced_kernels(step: Part, kernels: list[KernelChange]) -> str:
    removed, added = ([row for row in kernels if row.status == status] for status in ("removed", "added"))
    saved, spent = sum(row.base_us for row in removed), sum(row.new_us for row in added)
    if max(saved, spent) <= _NOTABLE_STEP_SHARE * step.base_us:
        return ""
    told = []
    if removed:
        fused = sum(bool(row.fused_into) for row in removed)
        told.append(
            f"{_kernels_are(len(removed), saved)} gone" + f", {fused:,} of them fused away" * bool(fused)
        )
    if added:
        told.append(f"{_kernels_are(len(added), spent)} new")
    return "; ".join(told) + "."


def _kernels_are(count: int, time_us: float) -> str:
    return f"{counted(count, 'kernel')} ({_time(time_us)}) {'is' if count == 1 else 'are'}"


def _peak(memory: list[PeakChange], roles: Sequence[PeakChange] = ()) -> str:
    peak = max(memory, key=lambda row: max(row.base_bytes or 0, row.new_bytes or 0), default=None)
    if peak is None or abs(peak.delta_share or 0) < _NOTABLE_PEAK_SHARE:
        return ""
    before, after = format_bytes(peak.base_bytes or 0), format_bytes(peak.new_bytes or 0)
    text = f"Peak memory on {peak.name}: {before} → {after}"
    # The roles come with the largest change first.
    if roles and roles[0].name != "unknown" and (roles[0].delta_bytes or 0) / (peak.delta_bytes or 1) > 0.5:
        text += f", mostly in {ROLE_WORDS[roles[0].name]}"
    return f"{text}."


def _time(microseconds: float) -> str:
    return format_time(1000 * microseconds)


def _signed(microseconds: float) -> str:
    return ("+" if microseconds > 0 else "−") + _time(abs(microseconds))
