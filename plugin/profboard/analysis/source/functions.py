"""Source's result, with the time by Python function and by the node of an FX graph."""

import functools
import itertools
from typing import Literal, NamedTuple, get_args

import msgspec
import numpy as np
from numpy.typing import NDArray

from profboard.analysis.result import Result, scope_time, us
from profboard.analysis.shared.wording import DEVICE_TIME_UNKNOWN
from profboard.analysis.source.modules import ClassRow, ModuleRow, Modules
from profboard.analysis.source.tree import (
    BACKWARD,
    DEVICE,
    HOST,
    CallTree,
    FrameKind,
    Weight,
    call_tree,
    frame_kind,
    hands_on,
    longest_calls,
    path_weights,
)
from profboard.facts.nodes import event_nodes, node_frames
from profboard.facts.scope import Scope
from profboard.facts.source import (
    call_paths,
    has_stacks,
    module_class,
    nested_frames,
    source_of,
)
from profboard.model.arrays import NONE, Ints, count_by, largest_by, lookup, sorted_unique, sum_by
from profboard.model.names import MODULE_PREFIX, describe_frame, frame_label, is_module
from profboard.model.nesting import nearest, self_times
from profboard.model.profile import Profile
from profboard.model.roles import Role
from profboard.model.units import format_share


class NodeRow(msgspec.Struct):
    name: str | None
    source: str | None
    stack: list[str]
    """Outermost first."""
    calls: int
    host_us: float
    device_us: float | None
    event_id: int | None


def node_rows(scope: Scope) -> list[NodeRow]:
    profile, on_device = scope.profile, scope.device_events
    found, host = event_nodes(profile), profile.host
    if not found.nodes:
        return []
    size, node = len(found.nodes), np.where(scope.host_events, found.of_host, NONE)
    call = np.where(node != lookup(found.of_host, host.parent), node, NONE)
    calls, longest = count_by(call, size), largest_by(call, host.duration, size)
    host_time = sum_by(node, self_times(host), size)
    device_time = sum_by(found.of_device[on_device], profile.device.duration[on_device], size)
    rows = []
    for at in np.lexsort([-host_time, -device_time]).tolist():
        if calls[at] or device_time[at]:
            stack = node_frames(found.nodes[at])
            rows.append(
                NodeRow(
                    found.nodes[at].name,
                    source_of(stack),
                    stack,
                    int(calls[at]),
                    us(host_time[at]),
                    us(device_time[at]) if scope.knows_device_time else None,
                    int(longest[at]) if longest[at] >= 0 else None,
                )
            )
    return rows


_NEARLY_ALL, _MOST = 0.9, 2 / 3
_SEVERAL_THREADS = 1.05


class FunctionRow(msgspec.Struct):
    """Self time includes that of folded frames. Device and idle times are null without device work."""

    name: str
    kind: FrameKind
    calls: int | None
    host_self_us: float
    device_self_us: float | None
    idle_self_us: float | None
    host_total_us: float
    device_total_us: float | None
    idle_total_us: float | None
    event_id: int | None
    """The longest call."""
    parent: int | None = None
    """In `tree`, the position of the caller."""


class BottomUpRow(FunctionRow):
    calls_per_step: float | None = None
    host_self_per_step_us: float | None = None
    device_self_per_step_us: float | None = None
    idle_self_per_step_us: float | None = None
    host_total_per_step_us: float | None = None
    device_total_per_step_us: float | None = None
    idle_total_per_step_us: float | None = None


class Source(Result, kw_only=True):
    answer: str
    """For the chosen weight."""
    answers: dict[str, str] = msgspec.field(default_factory=dict)
    """For each weight that is known."""
    has_stacks: bool
    step_count: int | None
    host_us: float | None = None
    """Summed over all threads."""
    device_us: float | None = None
    idle_us: float | None = None
    host_per_step_us: float | None = None
    device_per_step_us: float | None = None
    idle_per_step_us: float | None = None
    functions: list[BottomUpRow] = msgspec.field(default_factory=list)
    """Bottom-up. Backward work is its forward function's own. Recursion counts once in the totals."""
    tree: list[FunctionRow] = msgspec.field(default_factory=list)
    """Top-down: the root, and each call path after its caller's."""
    omitted_paths: int = 0
    modules: list[ModuleRow] = msgspec.field(default_factory=list)
    classes: list[ClassRow] = msgspec.field(default_factory=list)
    nodes: list[NodeRow] = msgspec.field(default_factory=list)


def source(
    scope: Scope, libraries: bool = False, limit: int | None = None, weight: Weight | None = None
) -> Source:
    """`limit` keeps only so many of the tree's largest paths. `weight` defaults to device time."""
    profile, nodes = scope.profile, node_rows(scope)
    if not has_stacks(profile):
        return Source(
            answer=scope.loss.cause if scope.loss.host else _without_stacks(profile, nodes),
            has_stacks=False,
            step_count=scope.step_count,
            nodes=nodes,
        )
    tree = call_tree(scope, libraries)
    used = sorted_unique([0], np.flatnonzero((tree.total > 0).any(axis=1) | (tree.calls > 0)))
    rows = _largest_paths(scope, tree, used, limit)
    functions, modules = _BottomUp(tree), Modules(scope)
    weights = get_args(Weight)[: 3 if scope.knows_device_time else 1]
    answers = {
        each: scope.loss.lead(_answer(scope, functions, modules, at)) for at, each in enumerate(weights)
    }
    return Source(
        answer=answers.get(
            weight or ("device" if rows[0].device_total_us else "host"),
            scope.loss.lead(DEVICE_TIME_UNKNOWN) if scope.loss.device else "This profile has no device work.",
        ),
        answers=answers,
        has_stacks=True,
        step_count=scope.step_count,
        host_us=rows[0].host_total_us,
        device_us=rows[0].device_total_us,
        idle_us=rows[0].idle_total_us,
        host_per_step_us=scope.per_step(rows[0].host_total_us),
        device_per_step_us=scope.per_step(rows[0].device_total_us),
        idle_per_step_us=scope.per_step(rows[0].idle_total_us),
        functions=functions.rows(scope, used[1:]),
        tree=rows,
        omitted_paths=len(used) - len(rows),
        modules=modules.rows(),
        classes=modules.class_rows(),
        nodes=nodes,
        warnings=_repairs(profile),
    )


class Callers(Result):
    tree: list[FunctionRow]
    omitted_paths: int


def callers(scope: Scope, function: str, libraries: bool, limit: int | None) -> Callers:
    """The paths of the call tree that lead to a function, or to its backward work."""
    tree = call_tree(scope, libraries)
    names = np.array(tree.branches.names, object)
    is_called = names == function
    is_called |= (names == BACKWARD) & is_called[tree.branches.parent]
    leading = sorted_unique([0], np.flatnonzero(tree.branches.totals(is_called.astype(np.int64))))
    rows = _largest_paths(scope, tree, leading, limit)
    return Callers(rows, len(leading) - len(rows))


def _largest_paths(scope: Scope, tree: CallTree, nodes: Ints, limit: int | None) -> list[FunctionRow]:
    size = (tree.total[nodes] / np.maximum(tree.total[0], 1)).max(axis=1)
    # A caller is no smaller than what it calls, and comes first.
    shown = np.sort(nodes[np.argsort(-size, kind="stable")][:limit])
    names = [tree.branches.names[node] for node in shown.tolist()]
    rows = _rows(scope, names, tree.calls[shown], tree.own[shown], tree.total[shown], tree.longest[shown])
    parents = np.searchsorted(shown, np.array(tree.branches.parent)[shown]).tolist()
    for row, parent in zip(rows[1:], parents[1:], strict=True):
        row.parent = parent
    return rows


class _BottomUp:
    """The tree's nodes, grouped by name."""

    def __init__(self, tree: CallTree) -> None:
        names = tree.branches.names
        ids = {name: at for at, name in enumerate(dict.fromkeys(names))}
        self.tree, self.names, self.parent = tree, list(ids), np.array(tree.branches.parent)
        self.of_node = of_node = np.array([ids[name] for name in names])
        self.is_backward = of_node == ids.get(BACKWARD, NONE)
        self.is_recursive = tree.branches.inside_own_group(of_node)
        self.own, self.total = self.own_sums(tree.own), self.total_sums(tree.total)

    @functools.cached_property
    def kinds(self) -> NDArray[np.str_]:
        return np.array([frame_kind(name) for name in self.names])

    def own_sums(self, own: Ints) -> Ints:
        sums = np.zeros((len(self.names), 3), np.int64)
        np.add.at(sums, np.where(self.is_backward, self.of_node[self.parent], self.of_node), own)
        return sums

    def total_sums(self, total: Ints) -> Ints:
        sums = np.zeros((len(self.names), 3), np.int64)
        np.add.at(sums, self.of_node[~self.is_recursive], total[~self.is_recursive])
        return sums

    def rows(self, scope: Scope, nodes: Ints) -> list[BottomUpRow]:
        calls = sum_by(self.of_node, self.tree.calls, len(self.names))
        longest = longest_calls(scope.profile, self.of_node, self.tree.longest, len(self.names))
        at = sorted_unique(self.of_node[nodes[~self.is_backward[nodes]]])
        at = at[np.lexsort([-self.own[at, HOST], -self.own[at, DEVICE]])]
        names = [self.names[each] for each in at]
        return [
            BottomUpRow(
                *msgspec.structs.astuple(row),
                *map(scope.per_step, (row.calls, row.host_self_us, row.device_self_us, row.idle_self_us)),
                *map(scope.per_step, (row.host_total_us, row.device_total_us, row.idle_total_us)),
            )
            for row in _rows(scope, names, calls[at], self.own[at], self.total[at], longest[at])
        ]


def _rows(
    scope: Scope, names: list[str], calls: Ints, own: Ints, total: Ints, longest: Ints
) -> list[FunctionRow]:
    first_id = scope.profile.first_id(scope.profile.frames)

    def known(times: list[float]) -> tuple[float, float | None, float | None]:
        return (times[0], times[1], times[2]) if scope.knows_device_time else (times[0], None, None)

    columns = (column.tolist() for column in (calls, own / 1000, total / 1000, longest))
    return [
        FunctionRow(
            name,
            frame_kind(name),
            count or None,
            *known(alone),
            *known(whole),
            first_id + row if row >= 0 else None,
        )
        for name, count, alone, whole, row in zip(names, *columns, strict=True)
    ]


def _answer(scope: Scope, table: _BottomUp, modules: Modules, weight: int) -> str:
    """Names the function or the class of modules with the most time, waits aside."""
    tree, noun = table.tree, get_args(Weight)[weight]
    waits = tree.waits[:, weight].sum()
    largest, function = _largest_class(modules, weight), _largest_function(scope, table, weight)
    # Where one function of the user's has most of a module's time, its name tells more.
    if function.cost > largest.cost * (_MOST if function.of_class == largest.of_class else 1):
        largest = function
    if not largest.cost:
        return f"The stacks hold no {noun} time{', except waits' if waits else ''}."
    start = "The"
    if waits > largest.cost:
        start = "Waits aside, the" if weight == HOST else "Communication aside, the"
    total, whole = tree.total[0, weight], "all"
    if weight == HOST and total > _SEVERAL_THREADS * scope.host_windows.length:
        background = min(path_weights(scope).background_ns, total - largest.time)
        total -= background
        whole = "the working threads' time" if background else "all threads' time"
    part = largest.time / total
    is_opaque = part > _MOST and scope.profile.host.has_any(Role.GRAPH_CALL)
    return (
        f"{start} most {noun} time goes to {largest.name}: {scope_time(scope, largest.time)} of "
        f"{largest.column} time, {format_share(part)} of {whole}."
        + (" No functions or modules are recorded inside compiled graphs; see Compile." if is_opaque else "")
    )


class _Candidate(NamedTuple):
    cost: int
    """What it competes with, which is without waits."""
    name: str
    column: Literal["self", "total"]
    time: int
    """As in that column of its table."""
    of_class: str | None = None
    """That of the modules, or of the module that a function of the user's runs in."""


def _largest_class(modules: Modules, weight: int) -> _Candidate:
    own, waits = (times[:, weight] for times in modules.self_times_by_class())
    if not len(own):
        return _Candidate(0, "", "self", 0)
    top = int((own - waits).argmax())
    name = modules.classes[top]
    several = np.count_nonzero(modules.class_of == top) > 1
    return _Candidate(
        own[top] - waits[top], f"the {name} module{'s' if several else ''}", "self", own[top], name
    )


def _largest_function(scope: Scope, table: _BottomUp, weight: int) -> _Candidate:
    """What only leads to the work, such as a trainer or a decorator, competes with its self time."""
    tree = table.tree
    kinds = table.kinds
    own, total = table.own[:, weight], table.total[:, weight]
    own_cost = own - table.own_sums(tree.waits)[:, weight]
    total_cost = total - table.total_sums(tree.branches.totals(tree.waits))[:, weight]
    has_modules = tree.branches.totals((kinds == "module")[table.of_node].astype(np.int64)) > 0
    leads = total_cost > _NEARLY_ALL * (tree.total[0, weight] - tree.waits[:, weight].sum())
    leads[table.of_node[has_modules]] = True
    handing_on = set(itertools.compress(call_paths(scope.profile).names, hands_on(scope.profile)))
    leads |= [name in handing_on for name in table.names]
    cost = np.where(leads, own_cost, total_cost) * np.isin(kinds, ["user", "library"])
    top = int(cost.argmax())
    # Of the functions above and under it with most of that time, the user's or else the innermost tells most.
    is_top = table.of_node == top
    related = (nearest(table.parent, is_top) >= 0) | (tree.branches.totals(is_top.astype(np.int64)) > 0)
    alike = sorted_unique(table.of_node[related & ~leads[top]])
    alike = alike[~leads[alike] & (cost[alike] > _MOST * cost[top])].tolist()
    named = min(alike, key=lambda row: (kinds[row] != "user", cost[row], -row), default=top)
    stack = tree.branches.stack(int(np.where(table.of_node == named, tree.total[:, weight], -1).argmax()))
    name, of_class = frame_label(table.names[named]), None
    if kinds[named] != "user":
        name += f", under {describe_frame(caller)}" if (caller := source_of(stack[:-1])) else ""
    elif module := next(filter(is_module, reversed(stack)), None):
        of_class = module_class(scope.profile, module.removeprefix(MODULE_PREFIX))
    if leads[named]:
        return _Candidate(cost[top], name, "self", own[named], of_class)
    return _Candidate(cost[top], name, "total", total[named], of_class)


def _repairs(profile: Profile) -> list[str]:
    if count := np.count_nonzero(nested_frames(profile).end != profile.frames.end):
        return [f"Built-in calls without a recorded return are shown as ending with their caller: {count:,}."]
    return []


def _without_stacks(profile: Profile, nodes: list[NodeRow]) -> str:
    if nodes:
        return "This profile has FX nodes but no Python stacks. Record with with_stack=True to get both."
    if profile.environment.framework == "PaddlePaddle":
        return (
            "Paddle records no Python stacks. Its layers are in Trace, and its user ranges in the Overview."
        )
    if profile.environment.options.get("stacks"):
        return (
            "This profile was recorded with with_stack=True, but holds no Python stacks. "
            "Record ProfilerActivity.CPU too, and start the profiler on the thread that runs the model."
        )
    return "This profile has no Python stacks. Record with with_stack=True."
