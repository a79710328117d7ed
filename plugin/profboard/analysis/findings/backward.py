"""Rules for work that is added to the step: recomputation, and the checks of a debugging mode."""

from dataclasses import replace

import numpy as np

from profboard.analysis.findings.budget import Budget, Finding
from profboard.analysis.findings.work import Work
from profboard.analysis.shared.replay.targets import by_thread
from profboard.analysis.shared.replay.worker import Change
from profboard.facts.attribution import Cause
from profboard.facts.recomputation import recomputed_passes
from profboard.facts.scope import Scope
from profboard.facts.streams import launches_block
from profboard.model.arrays import max_by, sorted_unique, sum_by
from profboard.model.events import MemoryKind, Phase
from profboard.model.intervals import Intervals
from profboard.model.nesting import self_times
from profboard.model.roles import Role
from profboard.model.units import format_bytes

_RECOMPUTATION_LEFT = (0.15, 0.0, 0.0)
_CHECKS_LEFT = (0.1, 0.0, 0.0)
_LEAST_CHECKED_NODES = 4


def recomputation(budget: Budget) -> Finding | None:
    host = budget.profile.host
    first, last = recomputed_passes(budget.profile)
    first, last = first[kept := budget.scope.host_events[first]], last[kept]
    if not len(first):
        return None
    work, extra = (
        Work.between(budget, host.start[first], host.end[last], host.track[first]),
        _kept_bytes(budget.detailed),
    )
    cost = "That costs memory; record with profile_memory=True to see how much."
    if extra is not None:
        cost = f"Without checkpointing, the activations would need up to {format_bytes(extra)} more memory."
    return budget.finding(
        work.claim(),
        lambda case: work.change(_RECOMPUTATION_LEFT[case], _RECOMPUTATION_LEFT[case]),
        kind="recomputation",
        title="The backward pass repeats forward work",
        evidence=(
            f"Activation checkpointing runs {budget.counted(len(first), 'part')} of the forward pass again, "
            "which takes "
            f"{budget.time_and_share(work.time_ns)}."
        ),
        source=work.source(),
        **budget.advise("less_checkpointing", after=cost),
        view="operators",
    )


def _kept_bytes(scope: Scope) -> int | None:
    """What the repetitions of one backward pass leave allocated, less the one that is held now as well."""
    host, memory = scope.profile.host, scope.profile.memory
    first, last = recomputed_passes(scope.profile)
    is_counted = memory.kind == MemoryKind.ALLOCATED
    is_counted &= np.array([each.device == scope.device for each in scope.profile.places], bool)[memory.place]
    if not len(first) or not is_counted.any():
        return None
    order = np.argsort(host.start[first], kind="stable")
    passes = Intervals(host.start[first][order], host.end[last][order])
    kept = np.maximum(
        sum_by(passes.locate(memory.time[is_counted]), memory.bytes[is_counted], len(passes)), 0
    )
    backward = scope.phases.of(Phase.BACKWARD)
    call = backward.locate(passes.start)
    return int((sum_by(call, kept, len(backward)) - max_by(call, kept, len(backward))).max(initial=0))


def debug_mode(budget: Budget) -> Finding | None:
    return _anomaly_detection(budget) or _launch_blocking(budget)


def _anomaly_detection(budget: Budget) -> Finding | None:
    host = budget.profile.host
    if not host.has_any(Role.NAN_CHECK):
        return None
    is_node = host.having(Role.AUTOGRAD_NODE) & budget.scope.host_events
    rows = np.flatnonzero(host.having(Role.NAN_CHECK | Role.READS_SCALAR) & (host.parent >= 0))
    rows = rows[is_node[host.parent[rows]]]
    checked = len(sorted_unique(host.parent[rows[host.having(Role.NAN_CHECK, rows)]]))
    nodes = np.flatnonzero(is_node & (host.forward >= 0) & ~host.having(Role.AUTOGRAD_NODE, host.parent))
    if checked < max(_LEAST_CHECKED_NODES, len(nodes) / 2):
        return None
    work = checks = Work(budget, by_thread(host, rows))
    if len(makers := sorted_unique(host.forward[nodes])):
        # Each operator that makes a node also saves the Python stack. The quickest of them do little else.
        saving = int(np.percentile(self_times(host)[makers], 25))
        end = np.minimum(host.start[makers] + saving, host.end[makers])
        work |= Work(budget, Work.between(budget, host.start[makers], end, host.track[makers]).time, rows[:0])
    claimed = work.claim() | budget.claim(budget.attribution.causes[Cause.BLOCKING] & budget.late, 0)
    return budget.finding(
        claimed,
        lambda case: replace(work.change(_CHECKS_LEFT[case], _CHECKS_LEFT[case]), unblocked=checks.on_host),
        kind="debug_mode",
        title="Anomaly detection is on",
        evidence=(
            f"The results of {budget.count(checked)} backward nodes{budget.per_step} are checked for NaN"
            f"{'' if budget.device is None else ', and each check waits for the device'}. Every forward "
            "operator "
            "also saves its Python stack."
        ),
        **budget.advise("no_anomaly_detection"),
        view="operators",
    )


def _launch_blocking(budget: Budget) -> Finding | None:
    if budget.device is None or not launches_block(budget.profile):
        return None
    launches = budget.profile.device.launch[budget.device_work]
    waiting = budget.profile.host.covered(launches[launches >= 0])
    claimed = budget.claim(budget.late - budget.loading - budget.stalls, 0)
    return budget.finding(
        claimed,
        lambda case: Change(unblocked=waiting),
        kind="debug_mode",
        title="Every launch waits for its kernel",
        evidence=(
            "Launches return only when their kernels are over, as under CUDA_LAUNCH_BLOCKING=1. The host "
            "never "
            f"runs ahead, so the device is idle for {budget.time_and_share(claimed.length)} between kernels."
        ),
        **budget.advise("no_launch_blocking"),
        view="idle",
    )
