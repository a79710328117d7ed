"""The tables and their columns: what each means, and which fact fills it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from profboard.analysis.query.rows import (
    AllocationRows,
    CollectiveRows,
    DeviceRows,
    EventRows,
    FrameRows,
    HostRows,
    Rows,
    StepRows,
    TimelineRows,
    microseconds,
)
from profboard.errors import NotFoundError
from profboard.facts.activity import device_indexes
from profboard.facts.batches import find_batches
from profboard.facts.calls import find_calls, labels
from profboard.facts.kernels import config_values, is_replayed
from profboard.facts.memory_roles import ROLE_NAMES, event_roles
from profboard.facts.scope import Scope
from profboard.facts.source import call_paths, module_class, nested_frames
from profboard.model.arrays import NONE, Ints, lookup
from profboard.model.events import PHASE_NAMES
from profboard.model.nesting import self_times
from profboard.model.roles import FAMILIES, Role
from profboard.sql.columns import TableData, Type, Values, texts

R = TypeVar("R", bound=Rows, contravariant=True)

FROM_STACKS = {"module", "module_path", "module_class", "class_path", "source"}
"""The columns that need each event's call path."""


@dataclass(frozen=True)
class Column(Generic[R]):
    name: str
    type: Type
    description: str
    build: Callable[[R], Values | NDArray[Any]]
    is_always_known: bool = False


@dataclass(frozen=True)
class Table:
    description: str
    rows: Callable[[Scope, str], Rows]
    columns: Sequence[Column[Any]]

    def column(self, name: str) -> Column[Any]:
        for column in self.columns:
            if column.name == name:
                return column
        choices = ", ".join(each.name for each in self.columns)
        raise NotFoundError(f'There is no column "{name}". Choose from: {choices}')

    def build(self, scope: Scope, worker: str, names: Sequence[str]) -> TableData:
        rows = self.rows(scope, worker)
        built = {name: self.column(name).build(rows) for name in names}
        return TableData(
            len(rows),
            {name: each if isinstance(each, Values) else Values(each) for name, each in built.items()},
        )


def _numbers(keys: Ints, numbers: Sequence[int | None]) -> Ints:
    return lookup(np.array([NONE if each is None else each for each in numbers], np.int64), keys)


def _same(rows: Rows) -> Ints:
    return np.zeros(len(rows), np.int8)


def _step(rows: Rows) -> Ints:
    steps = rows.all_steps.steps
    return _numbers(rows.step(), [int(name) if steps.recorded else None for name in steps.names])


def _shapes(rows: EventRows) -> Values:
    label = labels(rows.profile)
    return texts(lookup(label.shape, rows.operator()), label.shapes)


def _modules(of_class: bool, is_path: bool) -> Callable[[EventRows], Values]:
    """The innermost module or all that are around it, by name or by class."""

    def build(rows: EventRows) -> Values:
        paths = call_paths(rows.profile)

        @cache
        def text(path: int) -> str | None:
            names: list[str] = []
            while (is_path or not names) and (name := paths.module_name(path)):
                names.append(module_class(rows.profile, name) if of_class else name)
                path = int(paths.parent[paths.module[path]])
            return "/".join(reversed(names)) or None

        return texts(rows.path(), lambda path: text(int(paths.module[path])))

    return build


def _source(rows: EventRows) -> Values:
    return texts(rows.path(), call_paths(rows.profile).source_name)


def _track(rows: TimelineRows) -> Values:
    return texts(rows.of(rows.events.track), lambda track: rows.profile.tracks[track].thread)


def _launch_size(field: str) -> Callable[[DeviceRows], Values]:
    def build(rows: DeviceRows) -> Values:
        sizes = [getattr(config, field) for config in rows.profile.configs]
        return texts(rows.of(rows.profile.device.config), lambda at: sizes[at] and str(list(sizes[at])))

    return build


def _launch_number(field: str) -> Callable[[DeviceRows], Ints]:
    return lambda rows: _numbers(
        rows.of(rows.profile.device.config), [getattr(config, field) for config in rows.profile.configs]
    )


def _tensor_cores(rows: DeviceRows) -> Ints:
    device = rows.profile.device
    known = [device.having(role, rows.index) for role in (Role.TENSOR_CORES, Role.NO_TENSOR_CORES)]
    return np.select(known, [np.int8(1), np.int8(0)], np.int8(NONE))


def _common(identity: str, start: str, duration: str, is_always_known: bool = True) -> list[Column[Rows]]:
    return [
        Column("id", "BIGINT", identity, lambda rows: rows.id(), is_always_known),
        Column("worker", "VARCHAR", "The worker's name.", lambda rows: texts(_same(rows), [rows.worker])),
        Column("rank", "BIGINT", "The worker's rank.", lambda rows: _numbers(_same(rows), [rows.rank])),
        Column("start_us", "DOUBLE", start, lambda rows: microseconds(rows.start()), is_always_known),
        Column("duration_us", "DOUBLE", duration, lambda rows: rows.duration_us(), is_always_known),
        Column("step", "BIGINT", "The step's number, or null outside the steps.", _step),
        Column(
            "stage",
            "VARCHAR",
            "The step's stage, such as prefill or decode.",
            lambda rows: texts(rows.step(), rows.all_steps.steps.stages),
        ),
    ]


def _event(
    name: str,
    kind: str,
    operator: str,
    identity: str = "The event's number in its worker's trace.",
    start: str = "When it began, counted from the worker's first event.",
    duration: str = "How long it lasted.",
    is_always_known: bool = True,
) -> list[Column[EventRows]]:
    common = _common(identity, start, duration, is_always_known)
    return [
        *common[:3],
        Column("name", "VARCHAR", name, lambda rows: rows.name()),
        Column("kind", "VARCHAR", kind, lambda rows: rows.kind()),
        *common[3:],
        Column(
            "phase",
            "VARCHAR",
            f"One of {', '.join(PHASE_NAMES)}.",
            lambda rows: texts(rows.phase(), PHASE_NAMES),
        ),
        Column(
            "operator",
            "VARCHAR",
            operator,
            lambda rows: texts(lookup(rows.profile.host.name, rows.operator()), rows.profile.names),
        ),
        Column("shapes", "VARCHAR", "That operator's input shapes.", _shapes),
        Column(
            "module",
            "VARCHAR",
            "The innermost module. Backward work has the module of its forward operator.",
            _modules(of_class=False, is_path=False),
        ),
        Column(
            "module_path",
            "VARCHAR",
            "All modules around it, outermost first, with / between them.",
            _modules(of_class=False, is_path=True),
        ),
        Column(
            "module_class",
            "VARCHAR",
            "The class of the innermost module.",
            _modules(of_class=True, is_path=False),
        ),
        Column(
            "class_path",
            "VARCHAR",
            "The classes of the modules in module_path.",
            _modules(of_class=True, is_path=True),
        ),
        Column(
            "source",
            "VARCHAR",
            "The innermost function of your own code, or else of any Python file.",
            _source,
        ),
    ]


_THREAD: Column[TimelineRows] = Column("thread", "VARCHAR", "The thread's id.", _track)
_PARENT: Column[TimelineRows] = Column(
    "parent_id", "BIGINT", "The id of the row directly around it.", lambda rows: rows.parent_id()
)

_HOST: list[Column[HostRows]] = [
    *_event(
        "The event's name.",
        "One of step, range, framework, operator, operator_part, communication, runtime.",
        "The event itself if it is an operator, or else the innermost operator around it.",
    ),
    Column(
        "is_call",
        "BOOLEAN",
        "Whether Operators counts it as a call. If not, its self times belong to the call around it.",
        lambda rows: rows.of(find_calls(rows.profile).counted),
        True,
    ),
    Column(
        "self_us",
        "DOUBLE",
        "Its host time, without that of the calls inside it.",
        lambda rows: microseconds(rows.of(find_calls(rows.profile).host_self)),
        True,
    ),
    Column(
        "device_self_us",
        "DOUBLE",
        "The time of the device work that it launched itself.",
        lambda rows: _device_time(rows, find_calls(rows.profile).device_self),
    ),
    Column(
        "device_total_us",
        "DOUBLE",
        "The same, with that of the calls inside it.",
        lambda rows: _device_time(rows, find_calls(rows.profile).device_total),
    ),
    Column(
        "is_blocking",
        "BOOLEAN",
        "Whether the host waits in it for the device.",
        lambda rows: rows.profile.host.having(Role.BLOCKING, rows.index),
        True,
    ),
    _THREAD,
    _PARENT,
]


def _device_time(rows: HostRows, times: Ints) -> NDArray[np.float64]:
    """Unknown where the device's work was not recorded, or was lost."""
    return microseconds(rows.of(times)) if rows.scope.knows_device_time else np.full(len(rows), np.nan)


_DEVICE: list[Column[DeviceRows]] = [
    *_event(
        "The name of the kernel, copy or set.",
        "One of kernel, copy, set.",
        "The operator or range that launched it. Its step and phase are those of the launch too.",
    ),
    Column(
        "device",
        "BIGINT",
        "The device's number.",
        lambda rows: rows.of(device_indexes(rows.profile)),
    ),
    Column("stream", "VARCHAR", "The stream's id.", _track),
    Column(
        "family",
        "VARCHAR",
        f"One of {', '.join(sorted(FAMILIES))}.",
        lambda rows: texts(rows.of(rows.profile.device.family), FAMILIES),
    ),
    Column("bytes", "BIGINT", "The size of a copy or set.", lambda rows: rows.of(rows.profile.device.bytes)),
    Column("tensor_cores", "BOOLEAN", "Whether it uses Tensor Cores, if its name tells.", _tensor_cores),
    Column("grid", "VARCHAR", "The launch's grid, such as [128, 1, 1].", _launch_size("grid")),
    Column("block", "VARCHAR", "The launch's block.", _launch_size("block")),
    Column("registers", "BIGINT", "Registers per thread.", _launch_number("registers")),
    Column("shared_memory_bytes", "BIGINT", "Shared memory per block.", _launch_number("shared_memory")),
    Column(
        "occupancy_share",
        "DOUBLE",
        "The profiler's estimate of the occupancy, from 0 to 1.",
        lambda rows: config_values(rows.profile, "occupancy", rows.index),
    ),
    Column(
        "in_graph",
        "BOOLEAN",
        "Whether the replay of a CUDA graph ran it.",
        lambda rows: rows.of(is_replayed(rows.profile)),
        True,
    ),
    Column(
        "launch_id",
        "BIGINT",
        "The id in host of the runtime call that launched it.",
        lambda rows: rows.of(rows.profile.device.launch),
    ),
    Column("operator_id", "BIGINT", "The id in host of its operator.", lambda rows: rows.operator()),
]

_FRAMES: list[Column[FrameRows]] = [
    *_event(
        "The function with its file and line, or the module.",
        "One of function, module.",
        "The innermost operator around it.",
    ),
    Column(
        "self_us",
        "DOUBLE",
        "Its time without that of the frames inside it. The operators that it calls are included.",
        lambda rows: microseconds(rows.of(self_times(nested_frames(rows.profile)))),
        True,
    ),
    _THREAD,
    _PARENT,
]

_ALLOCATIONS: list[Column[AllocationRows]] = [
    *_event(
        "The innermost event that allocated it, such as aten::empty.",
        "allocated, or earlier for memory from before the recording.",
        "The operator that it was allocated for, or else the range.",
        identity="The id in host of its operator. Several allocations may share it.",
        start="When it was allocated, counted from the worker's first event.",
        duration="How long it lived, if both ends were recorded.",
        is_always_known=False,
    ),
    Column(
        "end_us",
        "DOUBLE",
        "When it was freed, or null if it never was.",
        lambda rows: microseconds(rows.end()),
    ),
    Column(
        "place",
        "VARCHAR",
        "Where it lives, such as device 0 or host.",
        lambda rows: texts(rows.of(rows.memory.place), [place.name for place in rows.profile.places]),
    ),
    Column(
        "role",
        "VARCHAR",
        "What it is for: parameters, gradients, optimizer, activations, temporaries or unknown.",
        lambda rows: texts(rows.of(event_roles(rows.profile)), list(ROLE_NAMES)),
    ),
    Column("bytes", "BIGINT", "Its size.", lambda rows: np.abs(rows.of(rows.memory.bytes)), True),
    Column(
        "allocated_bytes",
        "BIGINT",
        "All that was allocated in that place just after it or, for earlier memory, after its release.",
        lambda rows: rows.totals(reserved=False),
        True,
    ),
    Column(
        "reserved_bytes",
        "BIGINT",
        "All that the allocator had reserved there at that time.",
        lambda rows: rows.totals(reserved=True),
    ),
    Column(
        "at_peak", "BOOLEAN", "Whether it was live at its place's peak.", lambda rows: rows.at_peak(), True
    ),
]

_COLLECTIVES: list[Column[CollectiveRows]] = [
    *_event(
        "The name of its first kernel or, on a backend without kernels, of its range.",
        "The operation, such as all_reduce or send_recv.",
        "The operator or range that started it.",
        duration="How long it lasted, with the wait for the other workers.",
    ),
    Column(
        "bytes",
        "BIGINT",
        "What an all-gather puts out, and what any other collective takes in.",
        lambda rows: rows.of(rows.calls.bytes),
    ),
    Column(
        "process_group",
        "VARCHAR",
        "The name of its process group.",
        lambda rows: texts(rows.of(rows.calls.signature), [each.group for each in rows.signatures]),
    ),
    Column(
        "group_size",
        "BIGINT",
        "The number of ranks in that group.",
        lambda rows: _numbers(rows.of(rows.calls.signature), [each.group_size for each in rows.signatures]),
    ),
    Column("sequence", "BIGINT", "Its number within the group.", lambda rows: rows.of(rows.calls.sequence)),
]

_STEPS: list[Column[StepRows]] = [
    *_common(
        "The number of the event that marks it.",
        "When it began, or when the step before it ended on the device, if that is later.",
        "How long it lasted, until its device work was done.",
        is_always_known=False,
    ),
    Column(
        "host_us",
        "DOUBLE",
        "How long it lasted on the host.",
        lambda rows: microseconds(rows.all_steps.steps.host_windows(rows.index).lengths),
        True,
    ),
    Column(
        "batch_size",
        "BIGINT",
        "The number of requests, where a server tells it.",
        lambda rows: rows.of(find_batches(rows.profile, rows.scope.step_range).requests),
    ),
    Column(
        "incomplete",
        "BOOLEAN",
        "Whether the recording cut it short.",
        lambda rows: rows.of(rows.all_steps.steps.incomplete),
        True,
    ),
]

TABLES = {
    "host": Table("Operators, ranges and runtime calls.", HostRows, _HOST),
    "device": Table("Kernels, copies and sets.", DeviceRows, _DEVICE),
    "frames": Table("Calls of Python functions and modules.", FrameRows, _FRAMES),
    "allocations": Table(
        "Each tensor's memory, from its allocation to its release.", AllocationRows, _ALLOCATIONS
    ),
    "collectives": Table("Calls of collective operations, sends and receives.", CollectiveRows, _COLLECTIVES),
    "steps": Table("The steps.", StepRows, _STEPS),
}


def find_table(name: str) -> Table:
    if name not in TABLES:
        raise NotFoundError(f'There is no table "{name}". Choose from: {", ".join(TABLES)}')
    return TABLES[name]


def frame_column(column: Column[Any], values: Values) -> NDArray[Any] | list[Any]:
    """For a data frame. A list with None is the one form of missing values that all libraries read alike."""
    array = values.array
    if values.texts is not None:
        return list(np.array([*values.texts, None], object)[array])
    if column.is_always_known:
        return array.astype(np.int64 if column.type == "BIGINT" else array.dtype)
    objects = (array > 0 if column.type == "BOOLEAN" else array).astype(object)
    objects[np.isnan(array) if column.type == "DOUBLE" else array < 0] = None
    return list(objects)
