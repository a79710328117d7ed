"""A step's critical path, by category and by operator."""

import msgspec
import numpy as np

from profboard.analysis.result import Result, us
from profboard.analysis.shared.job import Job
from profboard.analysis.shared.waits import exposed_waiting, find_waits
from profboard.facts.attribution import LONGEST_LATENCY_NS, Cause, attribute, loading_time
from profboard.facts.calls import labels
from profboard.facts.coverage import records_time
from profboard.facts.edges import (
    PARALLEL_FEEDERS,
    Link,
    Path,
    choose_step,
    critical_path,
    has_parallel_feeders,
)
from profboard.facts.scope import Scope
from profboard.facts.streams import is_approximate
from profboard.facts.threads import thread_segments
from profboard.model.arrays import NONE, Ints, Mask, group_rows, largest_by, lookup, sorted_unique, sum_by
from profboard.model.events import Kind
from profboard.model.nesting import enclosing, nearest
from profboard.model.profile import Profile
from profboard.model.roles import Role
from profboard.model.units import format_share, format_time

CATEGORIES = [
    "compute",
    "communication",
    "copy",
    "launch",
    "between kernels",
    "dependency",
    "dataloader",
    "operators",
    "runtime",
    "python",
    "unknown",
]
_CATEGORY = {name: index for index, name in enumerate(CATEGORIES)}
_IN_WORDS = {
    "python": "Python",
    "dataloader": "data loading",
    "copy": "copies",
    "launch": "launch latency",
    "between kernels": "gaps between kernels",
    "dependency": "queued work that does not start",
    "runtime": "runtime calls",
}
_NO_OPERATOR = "(no operator)"
_NOTABLE_SHARE = 0.05


class PathCategory(msgspec.Struct):
    name: str
    time_us: float
    time_share: float


class PathOperator(msgspec.Struct):
    name: str
    time_us: float
    time_share: float
    host_us: float
    device_us: float
    """Its device work on the path, and the waits before that."""
    event_id: int | None


class Awaited(msgspec.Struct):
    """The worker whose late arrival at collectives this one stood still for longest."""

    worker: str
    span: str
    rank: int | None
    wait_us: float


class CriticalPath(Result):
    """The categories add up to the step, and so do the operators."""

    answer: str
    step: str
    start_ns: int
    end_ns: int
    duration_us: float
    approximate: bool
    """There are no synchronisation records, so waits between streams are inferred from their times."""
    device_events: int
    categories: list[PathCategory]
    operators: list[PathOperator]
    waits_for: Awaited | None = None

    @property
    def communication_share(self) -> float:
        return sum(each.time_share for each in self.categories if each.name == "communication")


def describe_path(scope: Scope) -> CriticalPath:
    profile, steps, chosen = scope.profile, scope.steps, choose_step(scope)
    path, whole = critical_path(scope, chosen), int(steps.end[chosen] - steps.start[chosen])
    on_host, on_device = _host_parts(scope, path), _device_parts(scope, path)
    category, operator, time, event = (np.r_[a, b] for a, b in zip(on_host, on_device, strict=True))
    by_category = sum_by(category, time, len(CATEGORIES)).tolist()
    categories = [
        PathCategory(name, us(spent), spent / whole)
        for name, spent in zip(CATEGORIES, by_category, strict=True)
        if spent
    ]

    label = labels(profile)
    name = lookup(label.name, operator)
    groups, firsts = group_rows(name)
    is_host = np.arange(len(time)) < len(on_host[0])
    totals, hosts = (sum_by(groups, each, len(firsts)).tolist() for each in (time, time * is_host))
    longest = event[largest_by(groups, time, len(firsts))].tolist()
    operators = [
        PathOperator(
            label.names[each] if each >= 0 else _NO_OPERATOR,
            us(total),
            total / whole,
            us(host),
            us(total - host),
            event_id if event_id >= 0 else None,
        )
        for each, total, host, event_id in zip(name[firsts].tolist(), totals, hosts, longest, strict=True)
        if total
    ]
    result = CriticalPath(
        answer="",
        step=steps.names[chosen],
        start_ns=int(steps.start[chosen]),
        end_ns=int(steps.end[chosen]),
        duration_us=us(whole),
        approximate=is_approximate(profile),
        device_events=int((path.link == Link.WORK).sum()),
        categories=sorted(categories, key=lambda row: -row.time_us),
        operators=sorted(operators, key=lambda row: -row.time_us),
    )
    if scope.loss.device or has_parallel_feeders(scope):
        result.categories, result.operators = [], []
    result.answer = scope.loss.lead(_answer(scope, result))
    return result


def add_awaited(result: CriticalPath, job: Job, own_step: int) -> None:
    """Says who the selected worker waits for in that step, if that takes a notable part of it."""
    waits, calls = find_waits(job), job.calls
    own = (job.worker == job.selected) & (job.own_step[job.selected, calls.step] == own_step) & waits.matched
    last = job.worker[waits.last[waits.collective[own]]]
    times = sum_by(
        np.where(last == job.selected, NONE, last), exposed_waiting(job, waits)[own], len(job.members)
    )
    time = min(us(times.max()), result.communication_share * result.duration_us)
    if time > _NOTABLE_SHARE * result.duration_us:
        member = job.members[int(times.argmax())]
        result.waits_for = Awaited(member.name, member.span, member.summary.rank, time)
        result.answer += f" Of the communication, {format_time(1000 * time)} is waiting for {member.label}."


def _device_parts(scope: Scope, path: Path) -> tuple[Ints, Ints, Ints, Ints]:
    """Category, operator, time and event id."""
    profile, device, legs = scope.profile, scope.profile.device, path.link != Link.THREAD
    link, work, time = path.link[legs], path.where[legs], path.time.where(legs)

    def is_mostly(cause: Cause) -> Mask:
        return 2 * attribute(scope).causes[cause].overlap(time.start, time.end) > time.lengths

    conditions = {
        "unknown": (link == NONE) | is_mostly(Cause.LOST),
        "dependency": (link != Link.WORK) & (time.lengths > LONGEST_LATENCY_NS) & ~is_mostly(Cause.LATENCY),
        "launch": link == Link.LAUNCH,
        "between kernels": link == Link.STREAM,
        "communication": device.having(Role.COMMUNICATION, work),
        "compute": device.kind[work] == Kind.KERNEL,
    }
    category = np.select(
        list(conditions.values()), [_CATEGORY[name] for name in conditions], _CATEGORY["copy"]
    )
    collective = enclosing(profile.host, device.launch[work], profile.host.of_kind(Kind.COMMUNICATION))
    return (
        category,
        np.where(collective >= 0, collective, lookup(_owners(profile), device.operator[work])),
        time.lengths,
        work + profile.first_id(device),
    )


def _host_parts(scope: Scope, path: Path) -> tuple[Ints, Ints, Ints, Ints]:
    """As `_device_parts`. An instant goes to the innermost event, and a runtime call's to its operator."""
    host, causes = scope.profile.host, attribute(scope).causes
    by_kind = np.full(len(Kind), _CATEGORY["python" if host.of_kind(Kind.OPERATOR).any() else "unknown"])
    by_kind[[Kind.OPERATOR, Kind.OPERATOR_PART, Kind.COMMUNICATION]] = _CATEGORY["operators"]
    by_kind[Kind.RUNTIME] = _CATEGORY["runtime"]
    parts: list[tuple[Ints, ...]] = [(np.zeros(0, np.int64),) * 3]
    for thread in sorted_unique(path.where[path.link == Link.THREAD]).tolist():
        left = path.time.where((path.link == Link.THREAD) & (path.where == thread))
        collectives = host.covered(host.having(Role.HOST_COLLECTIVE) & (host.track == thread))
        known = {
            "unknown": causes[Cause.LOST],
            "communication": collectives | causes[Cause.COMMUNICATING],
            "dataloader": loading_time(scope),
        }
        for name, time in (*known.items(), (None, left)):
            for batch in thread_segments(scope.profile, thread, left & time):
                groups, firsts = group_rows(batch.host)
                event = batch.host[firsts]
                category = (
                    by_kind[lookup(host.kind, event, Kind.RANGE)]
                    if name is None
                    else np.full(len(event), _CATEGORY[name])
                )
                parts.append((category, sum_by(groups, batch.end - batch.start, len(event)), event))
            left -= time
    category, spent, event = map(np.concatenate, zip(*parts, strict=True))
    return category, lookup(_owners(scope.profile), event), spent, event


def _owners(profile: Profile) -> Ints:
    host = profile.host
    # The event that only carries a collective's arguments is no operator of its own.
    is_arguments = (
        host.having(Role.WRAPPER) & host.having(Role.ONLY_WAITS) & ~host.having(Role.JOINS_COLLECTIVE)
    )
    is_part = host.of_kind(Kind.RUNTIME, Kind.OPERATOR_PART) | (is_arguments & host.of_kind(Kind.OPERATOR))
    owners = nearest(host.parent, ~is_part)
    owners[lookup(host.kind, owners, Kind.STEP) == Kind.STEP] = NONE
    return owners


def _answer(scope: Scope, result: CriticalPath) -> str:
    if scope.loss.device:
        return "The critical path is unknown."
    if has_parallel_feeders(scope):
        return f"{PARALLEL_FEEDERS}, so the critical path is unknown."
    if not result.categories or not records_time(scope.profile):
        return "There is no work to follow."
    whole = f"step {result.step}" if scope.has_steps else "the recording"
    parts = " and ".join(
        f"{_IN_WORDS.get(row.name, row.name)} ({format_share(row.time_share)})"
        for at, row in enumerate(result.categories[:2])
        if not at or row.time_share >= _NOTABLE_SHARE
    )
    answer = f"The critical path of {whole} takes {format_time(1000 * result.duration_us)}, mostly {parts}."
    if top := next((row for row in result.operators if row.name != _NO_OPERATOR), None):
        answer += f" Its largest part is in {top.name} ({format_share(top.time_share)})."
    return answer
