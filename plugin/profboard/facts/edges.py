"""What waits for what in some steps, as a graph of points in time, for the replay and the critical path."""

from collections import defaultdict
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from profboard.facts.attribution import awaiting_collectives
from profboard.facts.scope import Scope
from profboard.facts.streams import Streams
from profboard.model.arrays import (
    NONE,
    Ints,
    Mask,
    group_rows,
    largest_by,
    lookup,
    max_by,
    min_by,
    sorted_unique,
    sum_by,
)
from profboard.model.derived import derived
from profboard.model.events import Kind, Phase
from profboard.model.intervals import NEVER, Intervals
from profboard.model.nesting import outermost
from profboard.model.roles import Role

# A thread that resumes this soon after another one's work has ended was waiting for it.
_WAKING_NS = 2_000_000
_BURST_GAP_NS = 1_000_000
# A shorter pause may well end with the device's work by chance.
_LEAST_WAIT_NS = 500_000
# CUDA's queue holds about this many launches. Event records and large arguments take some of its room.
_QUEUE_SIZE = 1024
_LEAST_FULL_QUEUE = 256
_SLOW_LAUNCH_RATIO = 3

PARALLEL_FEEDERS = "Several threads feed the device side by side, and nothing shows what they wait for"


class Link(IntEnum):
    THREAD = 0
    """From one point of a host thread to its next."""
    WORK = 1
    """From the start of device work to its end."""
    LAUNCH = 2
    STREAM = 3
    """From the end of device work to the start of work that follows it, on its stream or on another."""
    SYNC = 4
    """From the end of device work to the thread that is blocked until then."""
    HANDOVER = 5
    """From one thread to another."""
    QUEUE = 6
    """From the end of device work to the launch for which that makes room."""


@dataclass(frozen=True)
class Graph:
    """The points are the starts of `work`, then its ends, and then the host's, by thread and time."""

    work: Ints
    """Rows of `Profile.device`."""
    is_earlier: Mask
    """Which of them were launched before these steps. No edge leads to those."""
    time: Ints
    thread: Ints
    """For each point, its host thread or NONE."""
    source: Ints
    target: Ints
    link: Ints
    call: Ints
    """For a SYNC edge, the row of the blocking call, if it is recorded."""
    waiting: dict[int, Intervals]
    """When each thread does nothing but wait for an edge."""
    step_start: Ints
    step_end: Ints
    """With `step_start`, the points that bound each step on the host."""
    launches: Ints
    """The points of the launches in their order."""
    launched: Ints
    """For each launch, the point at which its work ends."""
    queue_size: int


@dataclass(frozen=True)
class Path:
    """In time order. Each leg starts where the one before it ends."""

    time: Intervals
    link: Ints
    """THREAD, WORK, LAUNCH or STREAM. NONE before work whose launch was not recorded."""
    where: Ints
    """For THREAD the thread; otherwise the row of the device work that it is, or leads to."""


@derived
def has_parallel_feeders(scope: Scope) -> bool:
    """A server's pool of threads shares the device. No thread's timeline then holds the job together."""
    host, device = scope.profile.host, scope.profile.device
    if scope.steps.recorded or host.has_any(Role.AUTOGRAD_NODE):
        return False
    launched = device.launch >= 0
    times = sum_by(host.track[device.launch[launched]], device.duration[launched], len(scope.profile.tracks))
    return bool(2 * times.max(initial=0) < times.sum())


@derived
def find_edges(scope: Scope, first: int, last: int) -> Graph:
    """For the steps at these positions and all between them."""
    return _Builder(scope, np.arange(first, last + 1)).graph()


class _Builder:
    def __init__(self, scope: Scope, chosen: Ints) -> None:
        profile, steps = scope.profile, scope.steps
        self.scope, self.host, self.main = scope, profile.host, scope.main_thread
        self.bounds = steps.host_windows(chosen) if steps.recorded else steps.windows(chosen)
        self.host_ends = steps.host_end[chosen]
        self.begin, self.end = int(self.bounds.start[0]), int(self.bounds.end[-1])
        device, called = profile.device, lookup(profile.host.start, profile.device.launch)
        queued = np.where(device.launch >= 0, called, device.start)
        until = np.where(device.launch >= 0, self.end + (not steps.recorded), steps.end[chosen[-1]])
        rows = np.flatnonzero((queued < until) & ((queued >= self.begin) | (device.end > self.begin)))
        self.streams = streams = Streams(profile, rows)
        self.is_earlier = (queued[rows] < self.begin) | (
            (streams.launch < 0) & (streams.start < steps.start[chosen[0]])
        )
        # Old files number a thread otherwise in its runtime calls than in its operators.
        self.thread_of = np.arange(len(profile.tracks))
        both = rows[(streams.launch >= 0) & (device.operator[rows] >= 0)]
        self.thread_of[self.host.track[device.launch[both]]] = self.host.track[device.operator[both]]
        self.in_range = (self.host.start < self.end) & (self.host.end >= self.begin)
        self.points: list[tuple[Ints, Ints]] = []
        self.count = 2 * len(rows)
        self.edges: list[tuple[Ints, Ints, Link, Ints]] = []
        self.waiting: dict[int, Intervals] = defaultdict(lambda: NEVER)

    def graph(self) -> Graph:
        streams, size = self.streams, len(self.streams.rows)
        bounds = self.add_points(self.main, self.bounds.start), self.add_points(self.main, self.host_ends)
        calls = np.flatnonzero(
            self.in_range & self.host.of_kind(Kind.RUNTIME) & (self.host.start >= self.begin)
        )
        own = np.flatnonzero(~self.is_earlier)
        self.add_edges(own, size + own, Link.WORK)
        ties = streams.between_streams(calls)
        waiter, awaited = np.r_[own, ties.waiter], np.r_[streams.previous[own], ties.work]
        kept = (awaited >= 0) & ~self.is_earlier[waiter]
        self.add_edges(size + awaited[kept], waiter[kept], Link.STREAM)
        launches, launched, queue_size = self.add_launches(own[streams.launch[own] >= 0])
        self.add_syncs(calls)
        self.add_handovers()
        self.add_unrecorded_waits()
        # A replay ties these to the other workers'.
        collectives = np.flatnonzero(self.in_range & self.host.having(Role.HOST_COLLECTIVE))
        for times in (self.host.start, self.host.end):
            self.add_points(self.host.track[collectives], times[collectives])

        thread, time = map(np.concatenate, zip(*self.points, strict=True))
        order = np.lexsort([time, thread])
        is_new = np.r_[True, (np.diff(thread[order]) != 0) | (np.diff(time[order]) != 0)]
        number = np.arange(self.count)
        number[2 * size + order] = 2 * size + np.cumsum(is_new) - 1
        thread, time = np.r_[np.full(2 * size, NONE), thread[order][is_new]], time[order][is_new]
        along = 2 * size + np.flatnonzero(np.diff(thread[2 * size :]) == 0)
        edges = [(number[source], number[target], link, call) for source, target, link, call in self.edges]
        edges.append((along, along + 1, Link.THREAD, np.full(len(along), NONE)))
        return Graph(
            work=streams.rows,
            is_earlier=self.is_earlier,
            time=np.r_[streams.start, streams.end, time],
            thread=thread,
            source=np.concatenate([each[0] for each in edges]),
            target=np.concatenate([each[1] for each in edges]),
            link=np.concatenate([np.full(len(each[0]), each[2], np.int8) for each in edges]),
            call=np.concatenate([each[3] for each in edges]),
            waiting=dict(self.waiting),
            step_start=number[bounds[0]],
            step_end=number[bounds[1]],
            launches=number[launches],
            launched=launched,
            queue_size=queue_size,
        )

    def add_points(self, thread: int | Ints, times: Ints) -> Ints:
        self.points.append((np.broadcast_to(thread, len(times)), np.clip(times, self.begin, self.end)))
        self.count += len(times)
        return np.arange(self.count - len(times), self.count)

    def add_edges(self, source: Ints, target: Ints, link: Link, call: Ints | None = None) -> None:
        self.edges.append((source, target, link, np.full(len(source), NONE) if call is None else call))

    def add_waiting(self, threads: int | Ints, start: Ints, end: Ints) -> None:
        threads = np.broadcast_to(threads, len(start))
        for thread in sorted_unique(threads).tolist():
            self.waiting[thread] |= Intervals.union(start[threads == thread], end[threads == thread])

    def add_launches(self, work: Ints) -> tuple[Ints, Ints, int]:
        """Returns the launches' points in order, the ends of their work, and how many the queue holds."""
        host, streams, size = self.host, self.streams, len(self.streams.rows)
        threads = self.thread_of[host.track[streams.launch[work]]]
        points = self.add_points(threads, streams.handed[work])
        self.add_edges(points, work, Link.LAUNCH)

        launch, firsts = group_rows(streams.launch[work])
        order = np.argsort(host.start[streams.launch[work[firsts]]], kind="stable")
        last, firsts = work[largest_by(launch, streams.end[work], len(firsts))][order], firsts[order]
        calls, start = streams.launch[last], host.start[streams.launch[last]]
        finished = np.sort(np.r_[streams.end[last], streams.end[self.is_earlier]])
        depth = self.is_earlier.sum() + np.arange(len(calls)) - np.searchsorted(finished, start, "right")
        lasting = host.end[calls] - start
        usual = int(np.percentile(lasting, 25)) if len(calls) else 0
        is_full = (depth >= max(_LEAST_FULL_QUEUE, depth.max(initial=0) // 2)) & (
            lasting > _SLOW_LAUNCH_RATIO * usual
        )
        is_full &= ~host.having(Role.BLOCKING | Role.GRAPH_LAUNCH, calls)
        self.add_waiting(
            threads[firsts][is_full], start[is_full] + usual, streams.handed[work[firsts]][is_full]
        )
        was_full = 10 * lasting[is_full].sum() > lasting.sum()
        queue_size = int(max(depth.max(initial=0) + 1, 0 if was_full else _QUEUE_SIZE))
        self.add_edges(size + last[:-queue_size], points[firsts][queue_size:], Link.QUEUE)
        return points[firsts], size + last, queue_size

    def add_syncs(self, calls: Ints) -> None:
        host, waits = self.host, self.streams.of_host(calls)
        call, firsts = group_rows(waits.waiter)
        rows = waits.waiter[firsts]
        over = np.clip(
            max_by(call, self.streams.end[waits.work], len(rows)), host.start[rows], host.end[rows]
        )
        threads = self.thread_of[host.track[rows]]
        is_own = self.streams.launch[waits.work] == waits.waiter
        handed = max_by(call, np.where(is_own, self.streams.handed[waits.work], 0), len(rows))
        self.add_waiting(threads, np.maximum(host.start[rows], handed), over)
        self.add_edges(
            len(self.streams.rows) + waits.work, self.add_points(threads, over)[call], Link.SYNC, waits.waiter
        )

    def add_unrecorded_waits(self) -> None:
        host, rows = self.host, self.host.rows_between(self.main, self.begin, self.end)
        times = np.sort(np.r_[host.start[rows], np.minimum(host.end[rows], self.end), self.begin, self.end])
        pauses = Intervals(times[:-1], times[1:])
        explained = self.waiting[self.main] | self.scope.phases.of(Phase.DATALOADER)
        pauses = pauses.where(
            (pauses.lengths >= _LEAST_WAIT_NS) & (explained.overlap(pauses.start, pauses.end) == 0)
        )
        waits = self.streams.of_pauses(pauses)
        pause, firsts = group_rows(waits.waiter)
        pauses = pauses.where(waits.waiter[firsts])
        over = np.minimum(max_by(pause, self.streams.end[waits.work], len(firsts)), pauses.end)
        self.add_waiting(self.main, pauses.start, over)
        self.add_edges(
            len(self.streams.rows) + waits.work, self.add_points(self.main, over)[pause], Link.SYNC
        )

    def add_handovers(self) -> None:
        """No record tells of these. Another thread gets its work from the main one, which waits for a
        backward pass, and for any work that ends while it pauses, just before it goes on.
        """
        host, main = self.host, self.main
        is_work = self.in_range & host.of_kind(Kind.OPERATOR, Kind.RUNTIME, Kind.COMMUNICATION)
        rows = np.flatnonzero(outermost(host, is_work))
        threads = self.thread_of[host.track[rows]]
        own = host.covered(rows[threads == main])
        # It also pauses inside an operator that waits for a collective.
        if len(beside := rows[(threads != main) & host.having(Role.HOST_COLLECTIVE, rows)]):
            own -= host.covered(beside) & awaiting_collectives(host, self.in_range & (host.track == main))
        pauses = Intervals.between(self.begin, self.end) - own
        cuts = sorted_unique(self.bounds.start, self.bounds.end, self.host_ends)
        pauses = pauses.cut(Intervals(cuts[:-1], cuts[1:]))[0]
        # A thread that only polls the device, as a watchdog does, is no part of the step.
        busy = sorted_unique(
            threads[host.kind[rows] != Kind.RUNTIME], np.concatenate([each for each, _ in self.points])
        )
        others = [each for each in np.intersect1d(busy, threads).tolist() if each != main]
        bursts = [self.add_bursts(thread, rows[threads == thread], pauses) for thread in others]
        if not bursts:
            return
        thread, handed, taken, awaited_until = map(np.concatenate, zip(*bursts, strict=True))
        # While the main thread waits for another, that one hands out the work.
        order = np.argsort(handed, kind="stable")
        reach = np.maximum.accumulate(awaited_until[order])
        holder = order[
            np.maximum.accumulate(np.where(awaited_until[order] == reach, np.arange(len(order)), 0))
        ]
        holder = lookup(holder, np.searchsorted(handed[order], handed) - 1)
        giver = np.where(lookup(awaited_until, holder) > handed, lookup(thread, holder), main)
        self.add_edges(self.add_points(giver, handed), taken, Link.HANDOVER)

    def add_bursts(self, thread: int, rows: Ints, pauses: Intervals) -> tuple[Ints, Ints, Ints, Ints]:
        """For each run of work: its thread, its hand-over, its first point, and how long it is awaited."""
        host, phases = self.host, self.scope.phases
        rows = rows[np.argsort(host.start[rows], kind="stable")]
        is_collective = host.having(Role.HOST_COLLECTIVE, rows)
        backward = np.where(is_collective, NONE, phases.of(Phase.BACKWARD).locate(host.start[rows]))
        is_near = host.start[rows[1:]] - np.maximum.accumulate(host.end[rows[:-1]]) < _BURST_GAP_NS
        goes_on = (backward[1:] == backward[:-1]) & (is_near | (backward[1:] >= 0))
        begins = np.r_[True, ~goes_on | is_collective[1:] | is_collective[:-1]]
        burst, count = np.cumsum(begins) - 1, int(begins.sum())
        start = np.maximum(min_by(burst, host.start[rows], count), self.begin)
        end = np.minimum(np.maximum.accumulate(max_by(burst, host.end[rows], count)), self.end)
        is_backward, is_collective, free = (
            backward[begins] >= 0,
            is_collective[begins],
            np.r_[self.begin, end[:-1]],
        )

        # Work that follows other work at once had been handed over by the time that the main thread paused.
        paused = lookup(pauses.start, pauses.locate(start), self.end)
        handed = np.where(is_backward | (start - free < _BURST_GAP_NS), np.minimum(paused, start), start)
        taken = np.maximum(handed, free)
        self.add_waiting(thread, np.r_[free, end[-1]], np.r_[taken, self.end])

        # A collective's thread may close its record only after it has woken the main one.
        resumed = lookup(pauses.end, pauses.locate((start + end) // 2))
        closed, end = (
            end,
            np.where(is_collective & (resumed < end) & (end - resumed < (end - start) // 10), resumed, end),
        )
        pause = pauses.locate(end - 1)
        last = lookup(max_by(pause, end, len(pauses)), pause)
        # On a busy machine a thread wakes late, but soon beside how long a collective has kept it waiting.
        waking = np.maximum(_WAKING_NS, is_collective * (last - lookup(pauses.start, pause)) // 4)
        waited = (pause >= 0) & (is_backward | (lookup(pauses.end, pause) - last <= waking))
        self.add_waiting(self.main, np.maximum(lookup(pauses.start, pause), handed)[waited], end[waited])
        # Gradients that arrived in good time are still needed for the update.
        updates = np.r_[phases.of(Phase.OPTIMIZATION).start, self.end + 1]
        needed = np.where(waited, end, updates[np.searchsorted(updates, end)])
        awaited = waited | (is_collective & (needed <= self.end))
        done = self.add_points(thread, closed)
        self.add_edges(done[awaited], self.add_points(self.main, needed[awaited]), Link.HANDOVER)
        return np.full(count, thread), handed, self.add_points(thread, taken), np.where(waited, end, NONE)


def choose_step(scope: Scope) -> int:
    """Of the scope's steps, the one of median length."""
    return int(scope.chosen[np.argsort(scope.windows.lengths, kind="stable")[(len(scope.chosen) - 1) // 2]])


@derived
def critical_path(scope: Scope, step: int) -> Path:
    """From the step's end back to its start, always along the edge that held a point up longest."""
    graph, begin, end = (
        find_edges(scope, step, step),
        int(scope.steps.start[step]),
        int(scope.steps.end[step]),
    )
    ready, size = np.minimum(graph.time[graph.source], graph.time[graph.target]), len(graph.work)
    for thread, waiting in graph.waiting.items():
        along = np.flatnonzero((graph.link == Link.THREAD) & (graph.thread[graph.target] == thread))
        reached = graph.time[graph.target[along]]
        ready[along] = np.where(
            (wait := waiting.locate(reached - 1)) >= 0, lookup(waiting.start, wait), reached
        )
    is_unhindered = (graph.link == Link.THREAD) & ~np.isin(graph.thread[graph.target], list(graph.waiting))
    ready[is_unhindered] = graph.time[graph.target[is_unhindered]]
    # In a tie, the stream comes before the launch, and the thread before both.
    rank = 4 * ready + 2 * (graph.link == Link.THREAD) + (graph.link == Link.STREAM)
    binding = largest_by(graph.target, rank, len(graph.time)).tolist()

    last = np.flatnonzero(graph.time[size : 2 * size] == end)
    point = (
        size + int(last[0]) if len(last) and end > graph.time[graph.step_end[0]] else int(graph.step_end[0])
    )
    if not len(scope.profile.host) and len(last):
        point = size + int(last[0])
    points, edges, sources, times = [], [], graph.source.tolist(), graph.time.tolist()
    while True:
        edge, binding[point] = binding[point], NONE  # An inferred edge may close a circle.
        points.append(point)
        edges.append(edge)
        if edge < 0 or times[point := sources[edge]] <= begin:
            break
    targets, links = np.array(points[::-1]), lookup(graph.link, np.array(edges[::-1]))
    bounds = np.minimum.accumulate(np.clip(np.r_[begin, graph.time[targets[:-1]], end], begin, end)[::-1])[
        ::-1
    ]
    on_host = targets >= 2 * size
    links[on_host], links[~on_host & (targets >= size)] = Link.THREAD, Link.WORK
    where = np.where(
        on_host, graph.thread[targets], lookup(graph.work, np.where(on_host, NONE, targets % max(size, 1)))
    )
    lasts = bounds[1:] > bounds[:-1]
    start, links, where = bounds[:-1][lasts], links[lasts], where[lasts]
    is_new = np.r_[True, (links[1:] != links[:-1]) | (where[1:] != where[:-1])][: len(start)]
    return Path(
        Intervals(start[is_new], np.r_[start[is_new][1:], end][: is_new.sum()]), links[is_new], where[is_new]
    )
