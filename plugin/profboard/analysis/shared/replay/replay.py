"""The workers' graphs as one, and the step time that follows from the durations of its edges."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from profboard.analysis.shared.job import Job
from profboard.analysis.shared.layout import find_layout
from profboard.analysis.shared.matching import align, match
from profboard.analysis.shared.replay.walk import Walk
from profboard.analysis.shared.replay.worker import Change, Resource, Worker
from profboard.facts.attribution import Cause, attribute
from profboard.facts.coverage import find_coverage
from profboard.facts.edges import PARALLEL_FEEDERS, has_parallel_feeders
from profboard.facts.scope import Scope
from profboard.model.arrays import (
    NONE,
    Floats,
    Ints,
    count_by,
    group_rows,
    largest_by,
    lookup,
    max_by,
    sorted_unique,
)
from profboard.model.derived import derived
from profboard.model.events import Kind
from profboard.model.intervals import Intervals
from profboard.model.roles import Role
from profboard.model.run_notes import RunNotes
from profboard.model.units import format_time

MOST_STEP_WORK = 100_000
"""A step with more kernels, copies and sets than this would take several seconds for each answer."""

UnprofiledBasis = Literal["measured", "estimated"]

# Kernels to replay: for one worker, for three steps of one if they are long, and for all workers together.
_USUAL_WORK, _MOST_WORK, _MOST_JOB_WORK = 4000, 10_000, 60_000
_MOST_STEPS = 16
_NEVER = -1e18
# A loader with processes of its own that keeps a step waiting this much cannot deliver any faster.
_SATURATED_LOADER_SHARE = 0.1
_CAPTURING_SHARE = 0.1
# The estimate of the profiler's cost is taken to be wrong by no more than this factor.
_MOST_OVERHEAD = 3
_MOST_SECANTS = 3
_HALVINGS = 14
_MOST_COMMUNICATION = 4
_NOTABLE_OVERHEAD_SHARE = 0.05

_LIMITS = (
    "the host",
    "the data loader",
    "the device",
    "communication",
    "waiting that the recording does not explain",
)


@dataclass(frozen=True)
class Outcome:
    step_ns: float
    times: Floats
    """Of each point, in the pass that gave the step time."""
    windows: Intervals
    """The first worker's steps in that pass."""
    durations: Floats
    """Of each edge, by Resource."""
    waits_for_loader: bool
    """The step is as long as the loader's processes need for a batch."""


def why_no_replay(scope: Scope) -> str | None:
    profile, loss = scope.profile, scope.loss
    if loss.device or loss.host or loss.step_time:
        return loss.lead("Nothing can be predicted from it.")
    if not len(profile.device) and not profile.host.of_kind(Kind.OPERATOR).any():
        reason = "This profile has no operators and no device work"
    elif (find_coverage(profile).capturing & scope.windows).length > _CAPTURING_SHARE * scope.windows.length:
        reason = "The recording shows a graph being captured, which runs no kernels"
    elif not scope.windows.length:
        reason = "These steps take no time"
    elif (
        loss.cause and 2 * (attribute(scope).causes[Cause.LOST] & scope.windows).length > scope.windows.length
    ):
        return loss.lead("Nothing can be predicted from it.")
    elif has_parallel_feeders(scope):
        reason = PARALLEL_FEEDERS
    elif _work_per_step(scope) > MOST_STEP_WORK:
        reason = f"One step has more than {MOST_STEP_WORK:,} kernels (take a shorter range as the step)"
    else:
        return None
    return f"{reason}, so nothing can be predicted."


@derived
def _work_per_step(scope: Scope) -> float:
    return float(np.count_nonzero(scope.device_events)) / len(scope.chosen)


def typical_steps(scope: Scope, workers: int = 1) -> tuple[int, int]:
    """The first and last of a few steps in a row, whose mean is closest to that of all."""
    work = max(_work_per_step(scope), 1)
    room = min(max(_USUAL_WORK / work, 3), _MOST_WORK / work, _MOST_JOB_WORK / workers / work)
    chosen, count = scope.chosen, int(np.clip(room, 1, min(_MOST_STEPS, len(scope.chosen))))
    while not (in_a_row := chosen[count - 1 :] - chosen[: len(chosen) - count + 1] == count - 1).any():
        count -= 1
    through = np.r_[0, np.cumsum(scope.windows.lengths)]
    error = np.abs((through[count:] - through[:-count]) / count - scope.windows.lengths.mean())
    first = int(chosen[np.where(in_a_row, error, np.inf).argmin()])
    return first, first + count - 1


def combined(changes: Sequence[Sequence[Change]], workers: int) -> list[Change]:
    """Several changes, each with one entry for each worker, as one."""
    return [Change.together(each[at] for each in changes) for at in range(workers)] if changes else []


class Replay:
    """The step is that of the first worker. Changes come as one for each worker."""

    def __init__(
        self, scope: Scope, job: Job | None = None, others: Sequence[tuple[int, Scope]] = ()
    ) -> None:
        """`others` are further members of the job, each with its position there."""
        first, last = typical_steps(scope, 1 + len(others))
        self.scope, self.workers = scope, [Worker(scope, first, last)]
        self.members = [job.selected if job else 0]
        for member, other in others:
            assert job
            own = job.own_step[member][np.isin(job.own_step[job.selected], self.workers[0].steps)]
            if (own >= 0).all() and len(own) and not why_no_replay(other):
                self.workers.append(Worker(other, int(own.min()), int(own.max())))
                self.members.append(member)
        self.job = job
        if job and len(self.workers) > 1:
            for worker, stage in zip(
                self.workers, find_layout(job).stage[self.members].tolist(), strict=True
            ):
                worker.pipeline_stage = stage
        graphs = [worker.graph for worker in self.workers]
        self.first_point = np.cumsum([0, *(len(graph.time) for graph in graphs)])
        self._recorded = np.concatenate([graph.time for graph in graphs]).astype(float)
        source, target = (
            np.concatenate(
                [getattr(graph, end) + at for graph, at in zip(graphs, self.first_point, strict=False)]
            )
            for end in ("source", "target")
        )
        self._meetings: list[tuple[Ints, Floats]] = [(np.zeros(0, np.int64), np.zeros(0))] * len(graphs)
        if job and len(graphs) > 1:
            source, target = map(np.concatenate, zip((source, target), self._meet(job), strict=True))
        self.source, self.target = source, target
        self._walk = Walk(source, target, self._recorded, workers=len(graphs))
        self._is_origin = count_by(target[self._walk.edges], len(self._recorded)) == 0
        # The replayed steps stand for all.
        self._scale = float(
            scope.windows.lengths.mean() / max(scope.steps.windows(self.workers[0].steps).lengths.mean(), 1)
        )
        self.ranks = [job.members[at].summary.rank if job else None for at in self.members]
        self._loop_share, self._unchanged = 1.0, dict[float, Outcome]()
        self._overhead, self._unprofiled_scale = 1.0, 1.0
        self.run()
        measured = _measured_step_ns(scope)
        self.basis: UnprofiledBasis = "measured" if measured else "estimated"
        # With other workers or without, the unprofiled step is the same in every view.
        if wanted := measured or (len(self.workers) > 1 and Replay(scope).unprofiled().step_ns):
            self._fit_overhead(wanted)

    def _fit_overhead(self, step_ns: float) -> None:
        """As far as a cheaper or costlier profiler explains that step. What is left scales all of it."""
        earlier = 0.0
        for _ in range(_MOST_SECANTS):
            before, now = self.run(overhead=earlier).step_ns, self.run(overhead=self._overhead).step_ns
            if min(abs(now - step_ns), abs(now - before)) <= 0.01 * step_ns:
                break
            further = (self._overhead - earlier) * (now - step_ns) / (before - now)
            earlier, self._overhead = self._overhead, min(max(self._overhead + further, 0), _MOST_OVERHEAD)
        self._unprofiled_scale = step_ns / max(self.unprofiled().step_ns, 1)

    def _meet(self, job: Job) -> tuple[Ints, Ints]:
        """A collective gets a point at which its last member has arrived. Returns the edges of these."""
        collective = match(job)
        offsets, parts = align(job, collective).offset, []
        for at, (worker, member) in enumerate(zip(self.workers, self.members, strict=True)):
            self._recorded[self.first_point[at] : self.first_point[at + 1]] += (
                offsets[member] - offsets[job.selected]
            )
            calls = np.flatnonzero(job.worker == member)
            begin, end = worker.collective_points(job.calls.event_id[calls])
            parts.append(np.array([np.full(len(calls), at), calls, begin, end])[:, begin >= 0])
        owner, call, begin, end = np.concatenate(parts, axis=1)
        meeting, firsts = group_rows(collective[call])
        arrival, over = (
            self._recorded[points + self.first_point[owner]].astype(np.int64) for points in (begin, end)
        )
        last = max_by(meeting, arrival, len(firsts))
        # The sender of a one-way message may be done before the receiver comes, and so may the steps.
        is_cut = job.calls.end[call] > np.array([each.end for each in self.workers])[owner]
        is_cut &= job.calls_where(lambda each: each.on_host)[call]
        waits = ~(is_cut | job.calls_where(lambda each: each.is_one_way)[call]) | (last[meeting] < over)
        wait = np.clip(last[meeting] - arrival, 0, over - arrival)
        for at, worker in enumerate(self.workers):
            here = waits & (owner == at)
            worker.leave_out_waiting(begin[here], wait[here])
            self._meetings[at] = begin[here], (over - arrival - wait)[here].astype(float)
        point = len(self._recorded) + meeting
        self._recorded = np.r_[self._recorded, last]
        begin, end = begin + self.first_point[owner], end + self.first_point[owner]
        return np.r_[begin, point[waits]], np.r_[point, end[waits]]

    def run(self, changes: Sequence[Change] = (), overhead: float = 0) -> Outcome:
        """As under the profiler, unless `overhead` says how much of its estimated cost to take out.

        The steps run once as the recording began, with the lead that the host then had, and once in a loop
        that no lead helps. The longer counts, or for several workers the loop.
        """
        if not changes and overhead in self._unchanged:
            return self._unchanged[overhead]
        durations = self._durations(changes, overhead)
        weights = durations.sum(axis=0)
        is_job, is_changed = len(self.workers) > 1, bool(changes or overhead)
        # Workers begin to record at different times. A faster job would wait for that, but only once.
        only_loops = is_job and is_changed and self.scope.has_steps
        windows, times = self._in_a_loop(weights) if only_loops else self._as_recorded(weights)
        step = float(windows.lengths.mean()) * (self._loop_share if only_loops else 1)
        if self.scope.has_steps and not only_loops:
            looped, later = self._in_a_loop(weights)
            if not is_changed:
                # Below 1 where the recorded steps lived on a lead, which a loop of them would not have.
                self._loop_share = min(step / max(looped.lengths.mean(), 1), np.inf if is_job else 1)
            if (steady := self._loop_share * float(looped.lengths.mean())) > step * (1 + 1e-9):
                step, windows, times = steady, looped, later
        supply = self._loader_pace(changes[0] if changes else Change()) if is_changed else 0
        step = max(step * self._scale - (changes[0].unsampled_ns if changes else 0), 0)
        outcome = Outcome(max(step, supply), times, windows, durations, supply >= step > 0)
        if not changes:
            self._unchanged[overhead] = outcome
        return outcome

    def unprofiled(self, changes: Sequence[Change] = ()) -> Outcome:
        outcome = self.run(changes, self._overhead)
        return replace(outcome, step_ns=outcome.step_ns * self._unprofiled_scale)

    def overhead_sentence(self) -> str:
        """With a space before it. Empty where the profiler changes little."""
        step = self.unprofiled().step_ns
        if abs(step - self.run().step_ns) < _NOTABLE_OVERHEAD_SHARE * step:
            return ""
        if self.basis == "measured":
            return f" Without the profiler, a step took {format_time(step)}."
        return f" The profiler slows the host: without it, a step takes an estimated {format_time(step)}."

    def removed_ns(self, changes: Sequence[Change]) -> float:
        """The time that a change takes out of the first worker's step, whether or not it held the step up."""
        worker, graph = self.workers[0], self.workers[0].graph
        before, after = (
            self._durations(each, self._overhead)[:, : len(graph.link)] for each in ((), changes)
        )
        is_unblocked = np.isinf(after)
        calls = sorted_unique(graph.call[is_unblocked.any(axis=0)])
        waited = (self.scope.profile.host.end[calls] - self.scope.profile.host.start[calls]).sum()
        total = (before - after)[~is_unblocked].sum() + waited
        return float(total * self._scale * self._unprofiled_scale / len(worker.steps))

    def unsampled_ns(self, time: Intervals) -> float:
        """How much more of this time the mean step has than the replayed steps stand for."""
        steps = self.workers[0].steps
        replayed = (time & self.scope.steps.windows(steps)).length / len(steps)
        return (time & self.scope.windows).length / len(self.scope.chosen) - self._scale * replayed

    def with_less_waiting(self, own: Change, gain_ns: float) -> Change:
        """What a change to other workers means for this one alone: its collectives wait so much less."""
        wanted, low, high = self.unprofiled().step_ns - gain_ns, 0.0, float(_MOST_COMMUNICATION)
        for _ in range(_HALVINGS):
            change = replace(own, communication=(low + high) / 2)
            is_short = self.unprofiled([change]).step_ns < wanted
            low, high = (change.communication, high) if is_short else (low, change.communication)
        return replace(own, communication=(low + high) / 2)

    def limit(self, outcome: Outcome) -> str | None:
        """What has the largest part of the critical path, in words. None for a step that takes no time."""
        if not outcome.step_ns:
            return None
        if outcome.waits_for_loader:
            return _LIMITS[Resource.DATALOADER]
        shares = self.pace_setters(outcome)
        resource = int(shares.sum(axis=0).argmax())
        worker = int(shares[:, resource].argmax())
        is_another = worker > 0 and resource != Resource.COMMUNICATION and shares[worker, resource] > 0.5
        is_computing = resource == Resource.HOST and self.scope.device is None
        return ("the computation" if is_computing else _LIMITS[resource]) + (
            f" of rank {self.ranks[worker]}" if is_another and self.ranks[worker] is not None else ""
        )

    def _loader_pace(self, change: Change) -> float:
        """Making the rest of the step faster only makes it wait longer for a loader that is at its limit."""
        worker, host = self.workers[0], self.scope.profile.host
        is_shared = host.has_any(Role.DATA_LOADER) and not host.has_any(Role.IN_PROCESS)
        if change.frees_loader or not is_shared or not len(worker.loading):
            return 0
        waiting = _share_waiting_for_data(self.scope)
        if waiting < _SATURATED_LOADER_SHARE:
            return 0
        left = 1.0
        for each in change.host:
            left *= 1 - (1 - each.factor) * (each.time & worker.loading).length / worker.loading.length
        return float(self.run().step_ns * (1 - waiting * (1 - left))) if left else 0

    def _durations(self, changes: Sequence[Change], overhead: float) -> Floats:
        own, transfers, changes = [], [], changes or [Change()] * len(self.workers)
        for worker, change, (points, transfer) in zip(self.workers, changes, self._meetings, strict=True):
            own.append(worker.durations(change, overhead))
            factors = worker.work_factors(change)[0] if len(points) else np.zeros(0)
            transfers.append(
                transfer * lookup(factors, np.where(points < worker.size, points, NONE), change.communication)
            )
        durations = np.zeros((len(Resource), len(self.source)))
        joined, transfer = np.concatenate(own, axis=1), np.concatenate(transfers)
        durations[:, : joined.shape[1]] = joined
        durations[Resource.COMMUNICATION, len(self.source) - len(transfer) :] = transfer
        return durations

    def _as_recorded(self, weights: Floats) -> tuple[Intervals, Floats]:
        times = self._walk.times(np.where(self._is_origin, self._recorded, _NEVER), weights)
        return self._windows(times, self.scope.steps.start[self.workers[0].steps[0]]), times

    def _in_a_loop(self, weights: Floats) -> tuple[Intervals, Floats]:
        """All start together, and then every thread, stream and queue goes on from where it stopped."""
        before = self._walk.times(np.where(self._is_origin, 0, _NEVER), weights)
        earliest = np.where(self._is_origin, 0, _NEVER)
        for worker, at in zip(self.workers, self.first_point, strict=False):
            source, target, lag = _carried_over(worker)
            np.maximum.at(earliest, target + at, before[source + at] + lag)
        times = self._walk.times(earliest, weights)
        return self._windows(times, self._windows(before, 0).end[-1]), times

    def _windows(self, times: Floats, earliest: float) -> Intervals:
        """The first worker's steps, by the same rule as the recorded ones."""
        worker, graph = self.workers[0], self.workers[0].graph
        step = self.scope.steps.of_device[graph.work] - worker.steps[0]
        step = np.where((step >= 0) & (step < len(worker.steps)), step, NONE)
        end = np.r_[times[graph.step_end], -np.inf]
        np.maximum.at(end, step, times[worker.size : 2 * worker.size])
        end = np.maximum.accumulate(np.maximum(end[:-1], earliest))
        return Intervals(np.minimum(np.maximum(times[graph.step_start], np.r_[earliest, end[:-1]]), end), end)

    def pace_setters(self, outcome: Outcome) -> Floats:
        """The shares of the critical path, with a row for each worker and a column for each Resource."""
        worker, edges = self.workers[0], self._walk.edges
        reached = outcome.times[self.source[edges]] + outcome.durations.sum(axis=0)[edges]
        is_binding = reached >= outcome.times[self.target[edges]] - 1e-3
        binding = np.full(len(outcome.times), NONE)
        binding[self.target[edges[is_binding]]] = edges[is_binding]
        ends = np.r_[worker.graph.step_end[-1], worker.size + np.flatnonzero(~worker.graph.is_earlier)]
        point, path = int(ends[outcome.times[ends].argmax()]), []
        leading, sources = binding.tolist(), self.source.tolist()
        while (edge := leading[point]) != NONE:
            path.append(edge)
            point = sources[edge]
        owner = np.minimum(
            np.searchsorted(self.first_point, self.target[path], "right") - 1, len(self.workers) - 1
        )
        shares = np.zeros((len(self.workers), len(Resource)))
        np.add.at(shares, owner, np.maximum(outcome.durations[:, path].T, 0))
        found: Floats = shares / max(shares.sum(), 1e-9)
        return found


@derived
def _share_waiting_for_data(scope: Scope) -> float:
    return (attribute(scope).causes[Cause.LOADING] & scope.windows).length / scope.windows.length


def _measured_step_ns(scope: Scope) -> float | None:
    notes = scope.profile.extra(RunNotes)
    is_usual_step = scope.has_steps and scope.choice[:2] == (None, None)
    return notes.unprofiled_mean_ns if notes and is_usual_step else None


def _carried_over(worker: Worker) -> tuple[Ints, Ints, Floats]:
    """The edges from one round of the steps to the next, and their lags."""
    graph, size = worker.graph, worker.size
    threads = graph.thread[2 * size :]
    firsts = np.flatnonzero(np.diff(threads, prepend=threads[0] - 1))
    sources, targets = [2 * size + np.r_[firsts[1:], len(threads)] - 1], [2 * size + firsts]

    stream = group_rows(worker.scope.profile.device.track[graph.work])[0]
    own = np.flatnonzero(~graph.is_earlier)
    count = int(stream.max(initial=NONE)) + 1
    last = lookup(own, largest_by(stream[own], own, count))
    first = lookup(own, largest_by(stream[own], -own, count))
    earlier = np.flatnonzero(graph.is_earlier & (last[stream] >= 0))
    room = min(graph.queue_size, len(graph.launches))
    queued = np.arange(room) + len(graph.launches) - graph.queue_size
    sources += [size + last[stream[earlier]], graph.launched[queued[queued >= 0]], size + last[last >= 0]]
    targets += [size + earlier, graph.launches[:room][queued >= 0], first[first >= 0]]
    lags = np.zeros(sum(map(len, sources)))
    lags[len(lags) - len(sources[-1]) :] = worker.gap
    return np.concatenate(sources), np.concatenate(targets), lags
