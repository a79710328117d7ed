"""The result of Compare."""

import msgspec

from profboard.analysis.compare import wording
from profboard.analysis.compare.digest import DEVICE_CATEGORIES, Digest
from profboard.analysis.compare.rows import Change, FindingChange, KernelChange, Pair, Part, PeakChange, Row
from profboard.analysis.overview.phases import PHASE_NAMES
from profboard.analysis.result import Result, share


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
    changes: list[Change] = msgspec.field(default_factory=list)
    """These add up to `delta_us`, as do `phases` and `categories`."""
    phases: list[Part] = msgspec.field(default_factory=list)
    categories: list[Part] = msgspec.field(default_factory=list)
    operators: list[Row] = msgspec.field(default_factory=list)
    kernels: list[KernelChange] = msgspec.field(default_factory=list)
    modules: list[Row] = msgspec.field(default_factory=list)
    ranges: list[Row] = msgspec.field(default_factory=list)
    collectives: list[Row] = msgspec.field(default_factory=list)
    memory: list[PeakChange] = msgspec.field(default_factory=list)
    findings: list[FindingChange] = msgspec.field(default_factory=list)


def compare(base: Digest, new: Digest) -> Comparison:
    pair = Pair(base, new)
    base_us, new_us = (side.step.mean_us if side.step else None for side in (base, new))
    result = Comparison("", _side(base), _side(new), base_us, new_us, memory=pair.memory())
    result.findings, result.warnings = pair.findings(), wording.warnings(base, new)
    if base_us is None or new_us is None:
        result.answer = wording.without_times(base, new, result.memory)
        return result
    step = Part(*pair.delta(base.step, new.step), "step")
    result.delta_us, result.delta_share, result.noise = (
        step.delta_us,
        share(step.delta_us, base_us),
        step.noise,
    )
    result.changes, result.phases = pair.changes(), pair.parts(PHASE_NAMES, base.phases, new.phases)
    if base.categories and new.categories:
        result.categories = pair.parts(DEVICE_CATEGORIES, base.categories, new.categories)
    result.operators, result.kernels = pair.rows("operators"), pair.kernels()
    result.modules, result.ranges, result.collectives = map(pair.rows, ("modules", "ranges", "collectives"))
    result.answer = wording.answer(pair, step, result.changes, result.kernels, result.memory)
    return result


def _side(digest: Digest) -> Side:
    spread = digest.step.spread_us if digest.step else None
    return Side(digest.steps, digest.has_steps, spread, digest.device_name)
