"""One worker's graph with a duration for each edge, as recorded or after a change."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from profboard.facts.attribution import LONGEST_LATENCY_NS, loading_time
from profboard.facts.edges import Link, find_edges
from profboard.facts.overhead import thread_overhead, unit_ns
from profboard.facts.scope import Scope
from profboard.model.arrays import NONE, Floats, Ints, Mask, find, largest_by, lookup, sorted_unique, sum_by
from profboard.model.intervals import NEVER, Intervals
from profboard.model.roles import Role

# However dense the events, some of the host's time is the job's own.
_LEAST_OWN_SHARE = 0.2


class Resource(IntEnum):
    """What the time on an edge is spent on."""

    HOST = 0
    DATALOADER = 1
    DEVICE = 2
    COMMUNICATION = 3
    UNEXPLAINED = 4
    """Launched work waited for something that the recording does not show."""


@dataclass(frozen=True)
class HostChange:
    time: Intervals
    factor: float
    thread: int | None = None
    """None for all."""


@dataclass(frozen=True)
class WorkChange:
    rows: Ints
    """Of `Profile.device`."""
    factor: float | Floats
    is_gone: bool = False
    """It is no longer launched, so the gap before it goes too."""


@dataclass(frozen=True)
class Change:
    """Factors on one worker's times. Where they overlap, they multiply."""

    host: tuple[HostChange, ...] = ()
    work: tuple[WorkChange, ...] = ()
    communication: float = 1.0
    unblocked: Intervals = NEVER
    """The blocking calls that begin in this time no longer wait."""
    frees_loader: bool = False
    """The loader's processes no longer limit how often a batch arrives."""
    unsampled_ns: float = 0
    """What the mean step gains beyond the replayed ones, from a rare stall that those may lack."""

    @staticmethod
    def together(changes: Iterable["Change"]) -> "Change":
        total = Change()
        for each in changes:
            total = Change(
                total.host + each.host,
                total.work + each.work,
                total.communication * each.communication,
                total.unblocked | each.unblocked,
                total.frees_loader or each.frees_loader,
                total.unsampled_ns + each.unsampled_ns,
            )
        return total


class Worker:
    """Waiting is no part of any duration: it comes about in the replay, or it does not."""

    def __init__(self, scope: Scope, first: int, last: int) -> None:
        self.scope, self.steps = scope, np.arange(first, last + 1)
        self.pipeline_stage = NONE
        self.graph = graph = find_edges(scope, first, last)
        self.size, profile = len(graph.work), scope.profile
        self.begin, self.end = int(graph.time[graph.step_start[0]]), int(graph.time[2 * self.size :].max())
        self.communicates = profile.device.having(Role.COMMUNICATION, graph.work)
        self.unit_ns = unit_ns(profile, scope.steps.operator_thread, self.begin, self.end)
        self._lasting = (graph.time[self.size : 2 * self.size] - graph.time[: self.size]).astype(float)
        self._waiting = dict(graph.waiting)
        along = np.flatnonzero(graph.link == Link.THREAD)
        threads = graph.thread[graph.target[along]]
        self.thread_edges = {
            each: along[threads == each] for each in sorted_unique(threads).tolist() if each != NONE
        }
        self._overheads = {
            each: thread_overhead(profile, each, self.begin, self.end) for each in self.thread_edges
        }
        rows = self.host_rows()
        rows = rows[profile.host.having(Role.HOST_COLLECTIVE, rows)]
        self._collectives = {
            each: profile.host.covered(rows[profile.host.track[rows] == each]) for each in self.thread_edges
        }
        self.loading = loading_time(scope) & Intervals.between(self.begin, self.end)
        self._unchanged: dict[float, Floats] = {}
        self._measure_lags()

    def host_rows(self) -> Ints:
        """The host events that begin in these steps."""
        parts = [
            self.scope.profile.host.rows_between(each, self.begin, self.end) for each in self.thread_edges
        ]
        return np.concatenate([np.zeros(0, np.int64), *(np.arange(each.start, each.stop) for each in parts)])

    def _measure_lags(self) -> None:
        """The latency of a launch and the gap between queued kernels are constants: their means."""
        graph = self.graph
        leading = np.flatnonzero(np.isin(graph.link, [Link.LAUNCH, Link.STREAM]))
        last = largest_by(graph.target[leading], graph.time[graph.source[leading]], self.size)
        binding = leading[last[last >= 0]]
        slack = graph.time[graph.target[binding]] - graph.time[graph.source[binding]]
        is_usual = np.abs(slack) < LONGEST_LATENCY_NS
        self._lags = np.zeros(len(graph.link))
        for link in (Link.LAUNCH, Link.STREAM):
            usual = slack[is_usual & (graph.link[binding] == link)]
            self._lags[graph.link == link] = usual.mean() if len(usual) else 0
        self.gap = float(self._lags[graph.link == Link.STREAM].max(initial=0))
        self._unexplained = np.zeros(len(graph.link))
        self._unexplained[binding[~is_usual]] = slack[~is_usual] - self._lags[binding[~is_usual]]
        # A thread may go on a little before the work that it waits for seems to end.
        syncs = np.isin(graph.link, [Link.SYNC, Link.HANDOVER])
        self._lags[syncs] = np.minimum(graph.time[graph.target[syncs]] - graph.time[graph.source[syncs]], 0)

    def collective_points(self, event_ids: Ints) -> tuple[Ints, Ints]:
        """The points at which these collectives begin and end. NONE for those outside the steps."""
        graph, profile = self.graph, self.scope.profile
        work = find(
            np.where(graph.is_earlier, NONE, graph.work), event_ids - profile.first_id(profile.device)
        )
        begin, end = work.astype(np.int64), np.where(work >= 0, work + self.size, NONE)
        for at in np.flatnonzero(event_ids < len(profile.host)).tolist():
            row = event_ids[at]
            own = np.flatnonzero(graph.thread == profile.host.track[row])
            # Its thread may close the record only after the last step has ended.
            bounds = profile.host.start[row], min(profile.host.end[row], self.end)
            found = own[np.isin(graph.time[own], bounds)]
            if len(found) == 2:
                begin[at], end[at] = found
        return begin, end

    def leave_out_waiting(self, points: Ints, waits: Ints) -> None:
        """The collectives that begin at these points first waited so long for other workers."""
        on_device, graph = points < self.size, self.graph
        self._lasting[points[on_device]] -= waits[on_device]
        for thread in sorted_unique(graph.thread[points[~on_device]]).tolist():
            here = graph.thread[points] == thread
            waiting = Intervals.union(graph.time[points[here]], graph.time[points[here]] + waits[here])
            self._waiting[thread] = self._waiting.get(thread, NEVER) | waiting

    def working(self, thread: int) -> Intervals:
        """When the thread neither waits nor communicates."""
        return (
            Intervals.between(self.begin, self.end)
            - self._waiting.get(thread, NEVER)
            - self._collectives[thread]
        )

    def strongest(self, changes: Sequence[Change]) -> Change:
        """Fixes that speed up the same work do not multiply: the smallest factor counts."""
        factors, is_gone, host = np.ones(self.size), np.zeros(self.size, bool), []
        for change in changes:
            own, gone = self.work_factors(Change(work=change.work))
            factors, is_gone = np.minimum(factors, own), is_gone | gone
        for thread in self.thread_edges:
            left = Intervals.between(self.begin, self.end)
            parts = [each for change in changes for each in change.host if each.thread in (None, thread)]
            for each in sorted(parts, key=lambda each: each.factor):
                host.append(HostChange(time := left & each.time, each.factor, thread))
                left -= time
        rows = self.graph.work
        work = WorkChange(rows[~is_gone], factors[~is_gone]), WorkChange(rows[is_gone], 0, is_gone=True)
        return replace(Change.together(changes), host=tuple(host), work=work)

    def work_factors(self, change: Change) -> tuple[Floats, Mask]:
        factors = np.where(self.communicates, change.communication, 1.0)
        is_gone = np.zeros(self.size + 1, bool)
        for each in change.work:
            at = find(self.graph.work, each.rows)
            factors[at[at >= 0]] *= np.broadcast_to(each.factor, len(at))[at >= 0]
            is_gone[at] |= each.is_gone
        return factors, is_gone[:-1]

    def durations(self, change: Change, overhead: float) -> Floats:
        """Nanoseconds, with a row for each Resource and a column for each edge.

        `overhead` is how much of the profiler's estimated cost to take out: 0 for none, 1 for all.
        """
        if change.host or change.work or change.communication != 1 or len(change.unblocked):
            return self._durations(change, overhead)
        if overhead not in self._unchanged:
            self._unchanged[overhead] = self._durations(change, overhead)
        return self._unchanged[overhead]

    def _durations(self, change: Change, overhead: float) -> Floats:
        graph, (factors, is_gone) = self.graph, self.work_factors(change)
        times = np.zeros((len(Resource), len(graph.link)))
        is_kept = ~lookup(is_gone, np.where(graph.target < self.size, graph.target, NONE), False)
        times[Resource.DEVICE] = self._lags * is_kept
        times[Resource.UNEXPLAINED] = self._unexplained * is_kept
        edges = np.flatnonzero(graph.link == Link.WORK)
        work = graph.source[edges]
        times[np.where(self.communicates[work], Resource.COMMUNICATION, Resource.DEVICE), edges] = (
            self._lasting * factors
        )[work]
        syncs = np.flatnonzero(graph.link == Link.SYNC)
        is_free = change.unblocked.locate(lookup(self.scope.profile.host.start, graph.call[syncs])) >= 0
        times[Resource.DEVICE, syncs[is_free]] = -np.inf
        for thread, edges in self.thread_edges.items():
            spans = Intervals(graph.time[graph.source[edges]], graph.time[graph.target[edges]])
            transfer = self._collectives[thread] - self._waiting.get(thread, NEVER)
            times[Resource.COMMUNICATION, edges] = change.communication * transfer.overlap(
                spans.start, spans.end
            )
            times[: Resource.DEVICE, edges] = self._host_times(thread, spans, change, overhead)
        return times

    def _host_times(self, thread: int, spans: Intervals, change: Change, overhead: float) -> Floats:
        def own_time(time: Intervals) -> Floats:
            pieces, span, _ = spans.cut(time)
            recorded = sum_by(span, pieces.lengths, len(spans))
            cost = overhead * self.unit_ns * sum_by(span, self._overheads[thread].within(pieces), len(spans))
            found: Floats = np.maximum(recorded - cost, _LEAST_OWN_SHARE * recorded)
            return found

        working = self.working(thread)
        parts = [
            (Resource.HOST, working - self.loading, 1.0),
            (Resource.DATALOADER, working & self.loading, 1.0),
        ]
        for each in change.host:
            if each.thread in (None, thread):
                inside = [
                    (resource, time & each.time, factor * each.factor) for resource, time, factor in parts
                ]
                outside = [(resource, time - each.time, factor) for resource, time, factor in parts]
                parts = [part for part in inside + outside if len(part[1])]
        changed, unchanged = np.zeros((2, len(spans))), np.zeros(len(spans))
        for resource, time, factor in parts:
            own = own_time(time)
            changed[resource] += factor * own
            unchanged += own
        # The cost of a short event may not fit into it, but it does fit into the span.
        found: Floats = changed * own_time(working) / np.maximum(unchanged, 1e-9)
        return found
