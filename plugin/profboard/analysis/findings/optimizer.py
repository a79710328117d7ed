"""The rule for an optimizer that makes many small calls, or many passes over the parameters."""

import numpy as np

from profboard.analysis.findings.budget import Budget, Factors, Finding
from profboard.analysis.findings.host import real_pauses
from profboard.analysis.idle.calls import SHORTEST_PAUSE_NS
from profboard.analysis.shared.replay.worker import Change, HostChange, WorkChange
from profboard.model.arrays import Ints, sorted_unique
from profboard.model.events import Kind, Phase
from profboard.model.intervals import Intervals
from profboard.model.nesting import outermost
from profboard.model.roles import Role

_LEAST_CALLS = 16
# Work this short is mostly the cost of starting it.
_SHORT_NS = 20_000
_DISPATCH_LEFT = (0.25, 0.12, 0.05)
# Fused, Adam moves 7 tensors of the parameters' size, and otherwise 20, of which two are newly allocated.
# SGD with momentum moves 5 in place of 8. Plain SGD makes one pass either way.
_ADAM_LEFT, _MOMENTUM_LEFT, _ALL_LEFT = (0.45, 0.33, 0.18), (0.8, 0.63, 0.5), (1.0, 1.0, 1.0)
# Of those 20, this share is moved by the passes that work in place.
_IN_PLACE_SHARE = 16 / 20


def optimizer_loop(budget: Budget) -> Finding | None:
    host, device, scope = budget.profile.host, budget.profile.device, budget.scope
    rows = np.flatnonzero(outermost(host, host.of_kind(Kind.OPERATOR) & ~host.having(Role.REPLAYED)))
    rows = rows[scope.host_events[rows] & (scope.phases.at(host.start[rows]) == Phase.OPTIMIZATION)]
    phases = scope.phases.of(Phase.OPTIMIZATION)
    if host.has_any(Role.OPTIMIZER_STEP):
        # Clipping and zeroing the gradients are in the phase too, and stay as they are.
        phases &= host.covered(Role.OPTIMIZER_STEP)
        rows = rows[phases.locate(host.start[rows]) >= 0]
    single, batched = (rows[host.having(role, rows)] for role in (Role.PARAMETER_UPDATE, Role.BATCHED_UPDATE))
    updating = max(len(sorted_unique(phases.locate(host.start[single]))), 1)
    is_loop = len(single) >= _LEAST_CALLS * max(updating, len(batched))
    traffic_left = _traffic_left(budget, single if is_loop else batched)
    if host.having(Role.FUSED_UPDATE, batched).any() or not (is_loop or traffic_left != _ALL_LEFT):
        return None

    is_short = host.duration[rows] <= _SHORT_NS
    if budget.device is None:
        gaps = (phases & budget.windows) - host.covered(rows)
        is_pause = gaps.lengths >= SHORTEST_PAUSE_NS
        dispatch = (
            gaps.where(~is_pause) | real_pauses(budget, gaps.where(is_pause)) | host.covered(rows[is_short])
        )
        traffic, kernels = host.covered(rows[~is_short]), rows[:0]
    else:
        dispatch, traffic = phases, host.covered(rows[:0])
        launched = np.flatnonzero(
            budget.device_work & ~device.having(Role.COMMUNICATION) & (device.launch >= 0)
        )
        kernels = launched[phases.locate(host.start[device.launch[launched]]) >= 0]
    is_small = device.duration[kernels] <= _SHORT_NS
    dispatch_left = _DISPATCH_LEFT if is_loop else traffic_left
    passing = traffic | device.covered(kernels[~is_small])
    wanted = (dispatch & budget.late) | device.covered(kernels[is_small])
    claimed = budget.claim(wanted if traffic_left == _ALL_LEFT else wanted | passing, 0)

    passes, long_rows = [(traffic, traffic_left)], rows[~is_short]
    allocates = host.having(Role.UPDATE_TEMPORARY, long_rows)
    if budget.device is None and traffic_left == _ADAM_LEFT and allocates.any():
        passes = _adam_passes(host.covered(long_rows[~allocates]), host.covered(long_rows[allocates]))

    evidence = (
        f"It runs {budget.count(len(rows))} operators{budget.per_step}, "
        f"which take the host {budget.time((phases & scope.host_windows).length)}"
    )
    evidence += f" and the device {budget.time(device.duration[kernels].sum())}." if len(kernels) else "."
    can_be_fused = host.has_any(Role.CAN_BE_FUSED) or not host.has_any(Role.OPTIMIZER_STEP)
    return budget.finding(
        claimed,
        lambda case: Change(
            host=(
                HostChange(dispatch, dispatch_left[case]),
                *(HostChange(time, left[case]) for time, left in passes),
            ),
            work=(WorkChange(kernels, np.where(is_small, dispatch_left[case], traffic_left[case])),),
        ),
        kind="optimizer_loop",
        title="The optimizer "
        + ("updates one parameter at a time" if is_loop else "makes several passes over the parameters"),
        evidence=evidence,
        source=budget.source_during(phases & budget.scope.host_windows),
        **budget.advise("fused_optimizer" if can_be_fused else "compiled_optimizer"),
        view="overview",
    )


def _adam_passes(in_place: Intervals, allocating: Intervals) -> list[tuple[Intervals, Factors]]:
    """On a CPU, filling a new tensor can be far slower than the other passes. A fused update makes none."""
    worst, likely, best = (left / _IN_PLACE_SHARE for left in _ADAM_LEFT)
    return [(in_place, (worst, likely, best)), (allocating, (0, 0, 0))]


def _traffic_left(budget: Budget, updates: Ints) -> Factors:
    """Each kind of update is one pass over the parameters."""
    passes = len(sorted_unique(budget.profile.host.name[updates]))
    return _ADAM_LEFT if passes >= 4 else _MOMENTUM_LEFT if passes >= 2 else _ALL_LEFT
