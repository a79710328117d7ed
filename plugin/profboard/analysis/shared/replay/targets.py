"""What a user can ask to change, and what that means for each worker."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from profboard.analysis.shared.replay.worker import Change, HostChange, WorkChange, Worker
from profboard.errors import UsageError
from profboard.facts.source import module_class, nested_frames
from profboard.model.arrays import Floats, Ints, Mask, lookup, order_by, sorted_unique, sum_by
from profboard.model.events import Events, HostEvents, Kind, Phase
from profboard.model.intervals import NEVER, Intervals
from profboard.model.names import MODULE_PREFIX, fits, function_name, is_module, parse_frame
from profboard.model.profile import Profile
from profboard.model.roles import FAMILIES, Role

RESOURCES = ("host", "device", "communication", "dataloader")
NAMED = ("family", "kernel", "operator", "module", "function")
IN_STACKS = ("module", "function")
WITHOUT_FACTOR = ("finding", "rank")

_LARGEST_FACTOR = 1000
# A kernel's name may have commas and equals signs in it.
_ITEM = re.compile(
    r"\s*(?:(?P<plain>(?:finding|rank):[^,=]*)|(?P<target>.+?)=\s*(?P<factor>[^,=<>()]*))(?:,|$)", re.DOTALL
)
_FORMS = (
    "A change is TARGET=FACTOR, with a target of host, device, communication, dataloader, family:NAME, "
    "kernel:PATTERN, operator:PATTERN, module:PATTERN or function:PATTERN; or finding:KIND or rank:N alone."
)
_MOST_LISTED = 12


@dataclass(frozen=True)
class Request:
    kind: str
    name: str = ""
    factor: float = 0

    @property
    def target(self) -> str:
        return f"{self.kind}:{self.name}" if self.name else self.kind


def parse_change(text: str) -> list[Request]:
    requests, at = [], 0
    while text[at:].strip():
        item = _ITEM.match(text, at)
        kind, _, name = (item["plain"] or item["target"]).strip().partition(":") if item else ("", "", "")
        kinds = WITHOUT_FACTOR if item and item["plain"] else NAMED if name else RESOURCES
        if item is None or kind not in kinds:
            raise UsageError(
                f'Cannot understand the change "{(item[0] if item else text[at:]).strip(" ,")}". {_FORMS}'
            )
        requests.append(Request(kind, name.strip(), 0 if item["plain"] else _factor(item["factor"])))
        at = item.end()
    return requests


def _factor(text: str) -> float:
    try:
        if 0 <= (factor := float(text)) <= _LARGEST_FACTOR:
            return factor
    except ValueError:
        pass
    raise UsageError(
        f'"{text}" is not a factor. Give a number from 0 to {_LARGEST_FACTOR:,}; 0.5 halves the time.'
    )


def changes_for(workers: Sequence[Worker], request: Request) -> list[Change]:
    """For a target with a factor. The workers run the same program, so all of them change."""
    if request.kind in RESOURCES:
        return [_of_resource(worker, request.kind, request.factor) for worker in workers]
    times = [times_by_name(worker, request.kind) for worker in workers]
    names = {name for each in times for name in each}
    for test in _tests(workers[0].scope.profile, request.kind, request.name):
        if wanted := set(filter(test, names)):
            return [_of_names(worker, request.kind, wanted, request.factor) for worker in workers]
    raise unknown_target(request, [short_name(request.kind, name) for name in times[0]])


def unknown_target(request: Request, existing: Sequence[str]) -> UsageError:
    names = list(dict.fromkeys(existing))
    listed = ", ".join(names[:_MOST_LISTED]) + (", …" if len(names) > _MOST_LISTED else "")
    choices = f"Choose from: {listed}" if names else f"They have no {request.kind} at all."
    return UsageError(f'These steps have no {request.kind} "{request.name}". {choices}')


def short_name(kind: str, name: str) -> str:
    if kind == "kernel":
        return function_name(name)
    return parse_frame(name).function if kind == "function" else name


def _tests(profile: Profile, kind: str, pattern: str) -> list[Callable[[str], bool]]:
    """The first that any name passes counts."""
    if kind == "family":
        return [lambda name: name == pattern.lower()]
    return [
        lambda name: name == pattern,
        lambda name: pattern == (module_class(profile, name) if kind == "module" else short_name(kind, name)),
        lambda name: fits(name, pattern) or fits(short_name(kind, name), pattern),
        lambda name: pattern.lower() in name.lower(),
    ]


def _events(worker: Worker, kind: str) -> tuple[Events, Ints]:
    profile = worker.scope.profile
    if kind in ("family", "kernel"):
        return profile.device, worker.graph.work[~worker.graph.is_earlier]
    if kind == "operator":
        rows = worker.host_rows()
        return profile.host, rows[~np.isin(profile.host.kind[rows], [Kind.STEP, Kind.RUNTIME])]
    frames = nested_frames(profile)
    is_wanted = frames.of_kind(Kind.MODULE if kind == "module" else Kind.FUNCTION)
    return frames, np.flatnonzero(is_wanted & (frames.start < worker.end) & (frames.end > worker.begin))


def times_by_name(worker: Worker, kind: str) -> dict[str, float]:
    """The time of these events in a step, the longest first. Operators and Python have their kernels' too."""
    profile, (table, rows) = worker.scope.profile, _events(worker, kind)
    time = table.end[rows] - table.start[rows]
    if table is not profile.device:
        start, end = (np.clip(times[rows], worker.begin, worker.end) for times in (table.start, table.end))
        launched, work = _launches(worker)
        through = np.r_[0, np.cumsum(profile.device.end[work] - profile.device.start[work])]
        time = np.maximum(
            end - start, through[np.searchsorted(launched, end)] - through[np.searchsorted(launched, start)]
        )
    ids, group = np.unique(
        (profile.device.family if kind == "family" else table.name)[rows], return_inverse=True
    )
    names, totals = FAMILIES if kind == "family" else profile.names, sum_by(group, time, len(ids))
    found = {
        names[ids[at]].removeprefix(MODULE_PREFIX): totals[at] / len(worker.steps)
        for at in np.argsort(-totals, kind="stable").tolist()
    }
    for name, work in _captured_work(worker, kind).items():
        found[name] = max(found.get(name, 0), profile.device.duration[work].sum() / len(worker.steps))
    found = dict(sorted(found.items(), key=lambda item: -item[1]))
    recorded = (frame for stack in profile.stacks for frame in stack) if kind == "function" else ()
    return found | {frame: 0.0 for frame in recorded if frame not in found}


def _captured_work(worker: Worker, kind: str) -> dict[str, Ints]:
    """The work in graph replays, by the operators, modules or functions that it was captured in."""
    profile, work = worker.scope.profile, worker.graph.work[~worker.graph.is_earlier]
    host, found = profile.host, defaultdict(list)
    if kind == "operator":
        operator = profile.device.operator[work]
        while (is_replayed := host.having(Role.REPLAYED, operator)).any():
            work, operator = work[is_replayed], operator[is_replayed]
            for name in sorted_unique(host.name[operator]).tolist():
                found[profile.names[name]].append(work[host.name[operator] == name])
            operator = host.parent[operator]
    elif kind in IN_STACKS:
        work = work[profile.device.stack[work] >= 0]
        work = work[order_by(profile.device.stack[work])]
        stacks, firsts = np.unique(profile.device.stack[work], return_index=True)
        for stack, rows in zip(stacks.tolist(), np.split(work, firsts)[1:], strict=True):
            for frame in profile.stacks[stack]:
                if is_module(frame) == (kind == "module"):
                    found[frame.removeprefix(MODULE_PREFIX)].append(rows)
    return {name: sorted_unique(*parts) for name, parts in found.items()}


def _launches(worker: Worker) -> tuple[Ints, Ints]:
    """The times of the launches, rising, and the rows of their work."""
    profile, work = worker.scope.profile, worker.graph.work
    launched = lookup(profile.host.start, profile.device.launch[work])
    order = np.argsort(launched, kind="stable")
    return launched[order], work[order]


def _of_resource(worker: Worker, kind: str, factor: float) -> Change:
    if kind == "communication":
        return Change(communication=factor)
    if kind == "device":
        return Change(work=(WorkChange(worker.graph.work[~worker.communicates], factor),))
    if kind == "dataloader":
        return Change(host=(HostChange(worker.loading, factor),), frees_loader=factor == 0)
    return Change(host=(HostChange(Intervals.between(worker.begin, worker.end) - worker.loading, factor),))


def _of_names(worker: Worker, kind: str, wanted: set[str], factor: float) -> Change:
    profile, (table, rows) = worker.scope.profile, _events(worker, kind)
    if kind == "family":
        return Change(work=(WorkChange(rows[profile.device.of_family(*wanted)[rows]], factor),))
    named = [
        at
        for at in sorted_unique(table.name[rows]).tolist()
        if profile.names[at].removeprefix(MODULE_PREFIX) in wanted
    ]
    rows = rows[np.isin(table.name[rows], named)]
    if kind == "kernel":
        return Change(work=(WorkChange(rows, factor),))
    time = by_thread(table, rows)
    if kind == "function" and profile.stacks:
        rows, holds = worker.host_rows(), np.array([not wanted.isdisjoint(stack) for stack in profile.stacks])
        time = joined(time, by_thread(profile.host, rows[lookup(holds, profile.host.stack[rows], False)]))
    captured = [work for name, work in _captured_work(worker, kind).items() if name in wanted]
    return _code_change(
        worker, time if kind == "operator" else _with_backward(worker, time), factor, captured
    )


def by_thread(table: Events, rows: Ints) -> dict[int, Intervals]:
    return {
        each: table.covered(rows[table.track[rows] == each])
        for each in sorted_unique(table.track[rows]).tolist()
    }


def joined(one: Mapping[int, Intervals], other: Mapping[int, Intervals]) -> dict[int, Intervals]:
    return {each: one.get(each, NEVER) | other.get(each, NEVER) for each in {*one, *other}}


def begin_in(table: Events, rows: Ints, time: Mapping[int, Intervals]) -> Mask:
    """Which of these events begin in that time of their thread. The row NONE does not."""
    found, start, track = np.zeros(len(rows), bool), lookup(table.start, rows), lookup(table.track, rows)
    for thread, own in time.items():
        found |= (track == thread) & (own.locate(start) >= 0)
    return found


def backward_nodes(host: HostEvents, rows: Ints, time: Mapping[int, Intervals]) -> dict[int, Intervals]:
    """When those of these rows run that differentiate the operators of that time."""
    rows = rows[begin_in(host, host.forward[rows], time)]
    # A node's wrapper also adds up and passes on its gradients.
    return by_thread(
        host, np.where(host.having(Role.AUTOGRAD_NODE, host.parent[rows]), host.parent[rows], rows)
    )


def _with_backward(worker: Worker, time: Mapping[int, Intervals]) -> dict[int, Intervals]:
    """Code takes the backward nodes of its operators with it, and any backward pass that it waits for."""
    nodes = backward_nodes(worker.scope.profile.host, worker.host_rows(), time)
    awaited = time.get(worker.scope.main_thread, NEVER) & worker.scope.phases.of(Phase.BACKWARD)
    return joined(joined(time, nodes), dict.fromkeys(worker.thread_edges, awaited))


def _code_change(
    worker: Worker, time: Mapping[int, Intervals], factor: float, captured: Sequence[Ints] = ()
) -> Change:
    """Host code with its kernels and its collectives. Code that is gone no longer blocks."""
    profile, work = worker.scope.profile, worker.graph.work
    launched = begin_in(profile.host, profile.device.launch[work], time)
    launched |= begin_in(profile.host, profile.device.operator[work], time)
    launched |= np.isin(work, np.concatenate([work[:0], *captured]))
    gone = NEVER
    for each in time.values() if factor == 0 else ():
        gone |= each
    host = tuple(HostChange(each, factor, thread) for thread, each in time.items())
    return Change(host, (WorkChange(work[launched], factor, is_gone=factor == 0),), unblocked=gone)


def as_fast_as_peers(workers: Sequence[Worker], late: int, also_late: Sequence[int] = ()) -> list[Change]:
    """Each phase of its host, and its device, takes no longer than the median of the workers most like it."""
    kernels = [set(times_by_name(each, "kernel")) for each in workers]
    likeness = np.array([len(each & kernels[late]) / max(len(each | kernels[late]), 1) for each in kernels])
    is_peer = np.array([each.pipeline_stage == workers[late].pipeline_stage for each in workers])
    likeness[[late, *also_late]] = -1
    if (likeness[is_peer] >= 0).any():
        likeness[~is_peer] = -1
    efforts = np.array([_efforts(each) for each in workers])
    usual = np.median(efforts[likeness >= 0.9 * likeness.max()], axis=0)
    *on_host, on_device = np.minimum(usual / np.maximum(efforts[late], 1), 1).tolist()
    host = tuple(map(HostChange, _phase_times(workers[late]), on_host))
    change = Change(host, _of_resource(workers[late], "device", on_device).work, frees_loader=True)
    return [change if at == late else Change(frees_loader=True) for at in range(len(workers))]


def _phase_times(worker: Worker) -> list[Intervals]:
    phases, whole = worker.scope.phases, Intervals.between(worker.begin, worker.end)
    marked = [phases.of(phase) & whole for phase in Phase if phase != Phase.OTHER]
    return [*marked, whole - Intervals(phases.start, phases.end)]


def _efforts(worker: Worker) -> Floats:
    """A step's time in each phase of the host, and last on the device, without waiting and communication."""
    device, working = worker.scope.profile.device, [worker.working(each) for each in worker.thread_edges]
    work = worker.graph.work[~worker.communicates & ~worker.graph.is_earlier]
    on_host = [sum((each & time).length for each in working) for time in _phase_times(worker)]
    return np.divide([*on_host, (device.end[work] - device.start[work]).sum()], float(len(worker.steps)))
