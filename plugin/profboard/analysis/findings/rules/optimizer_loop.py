"""The optimizer updates one parameter at a time."""

import numpy as np

from profboard.analysis.activity import covered, phase_intervals
from profboard.analysis.findings.case import Case
from profboard.analysis.findings.chance import real_pauses
from profboard.analysis.findings.finding import Finding
from profboard.analysis.idle.stretches import SHORTEST_STRETCH_NS
from profboard.analysis.steps import device_phases, phase_at
from profboard.model.events import Kind, Phase
from profboard.model.intervals import Intervals
from profboard.model.nesting import outermost

_UPDATE = r"^aten::(add|mul|addcmul|addcdiv|lerp|sub)_?$|^(adamw?|momentum|sgd|rmsprop|adagrad|lamb)_?( |$)"
_BATCHED = r"_foreach_|fused|multi_tensor|merged_"
_LEAST_CALLS = 16
# Work this short is mostly the cost of starting it. Longer work would remain in a batched update.
_SHORT_NS = 20_000


def judge(case: Case) -> Finding | None:
    profile, host, device = case.profile, case.profile.host, case.profile.device
    rows = np.flatnonzero(outermost(host, host.of_kind(Kind.OPERATOR)))
    in_steps = case.steps.includes(case.chosen, case.steps.at(host.start[rows]))
    rows = rows[in_steps & (phase_at(profile, host.start[rows]) == Phase.OPTIMIZATION)]
    updates = rows[profile.names_matching(_UPDATE)[host.name[rows]]]
    batched = profile.names_matching(_BATCHED)[host.name[rows]]
    phases = phase_intervals(profile, Phase.OPTIMIZATION)
    updating = len(np.unique(phases.locate(host.start[updates])))
    if len(updates) < _LEAST_CALLS * max(updating, 1) or batched.sum() * _LEAST_CALLS > len(updates):
        return None
    if case.device is None:
        gaps = (phases & case.windows) - covered(host, rows)
        is_short = gaps.end - gaps.start < SHORTEST_STRETCH_NS
        small = covered(host, rows[host.duration[rows] <= _SHORT_NS])
        long = real_pauses(case, Intervals(gaps.start[~is_short], gaps.end[~is_short]))
        wanted = (Intervals(gaps.start[is_short], gaps.end[is_short]) | long | small) & case.host_matters
    else:
        short = (
            case.device_work & (device_phases(profile) == Phase.OPTIMIZATION) & (device.duration <= _SHORT_NS)
        )
        wanted = (phases & case.host_matters) | covered(device, short)
    claimed = case.claim(wanted)
    if not len(claimed):
        return None
    return case.finding(
        claimed,
        kind="optimizer_loop",
        title="The optimizer updates one parameter at a time",
        evidence=(
            f"It runs {case.count(len(rows))} operators{case.per_step}, "
            f"which take the host {case.time((phases & case.steps.host_windows(case.chosen)).length)}."
        ),
        source=case.source_during(phases & case.windows),
        advice="Create the optimizer with "
        + ("use_multi_tensor=True." if case.is_paddle else "fused=True or foreach=True."),
        view="overview",
    )
