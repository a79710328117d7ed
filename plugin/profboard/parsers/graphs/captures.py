"""Read the captures of graphs from a profile."""

from collections import Counter, defaultdict

import msgspec
import numpy as np

from profboard.model.arrays import NONE, Ints, Mask, group_rows, lookup, sorted_unique
from profboard.model.details import Inputs
from profboard.model.events import Kind
from profboard.model.graphs import Capture, CapturedNode, CapturedOperator, Grid
from profboard.model.nesting import innermost, nearest, outermost
from profboard.model.profile import Profile
from profboard.model.roles import Role

_AROUND_COMPILED_CODE = Role.COMPILED_REGION | Role.GRAPH_CALL | Role.FX_NODE


class _LaunchArguments(msgspec.Struct):
    kernel: str | None = None
    grid: tuple[int, ...] | None = None


class _Launch(msgspec.Struct):
    args: _LaunchArguments = msgspec.field(default_factory=_LaunchArguments)


def find_captures(profile: Profile) -> list[Capture]:
    """Those whose beginning and end were both recorded."""
    host = profile.host
    if not host.has_any(Role.BEGIN_CAPTURE):
        return []
    bounds = np.flatnonzero(outermost(host, host.having(Role.BEGIN_CAPTURE | Role.END_CAPTURE)))
    begins, ends = bounds[:-1], bounds[1:]
    is_pair = host.having(Role.BEGIN_CAPTURE, begins) & host.having(Role.END_CAPTURE, ends)
    is_pair &= host.track[begins] == host.track[ends]
    reader = _Reader(profile, np.sort(host.start[begins[is_pair]]))
    found = (reader.capture(*pair) for pair in zip(begins[is_pair], ends[is_pair], strict=True))
    return [capture for capture in found if capture.nodes]


def stack_of(profile: Profile, frame: int, outermost_frame: int = NONE) -> tuple[str, ...]:
    frames, names = profile.frames, []
    while frame >= 0:
        names.append(profile.names[frames.name[frame]])
        frame = NONE if frame == outermost_frame else frames.parent[frame]
    return tuple(reversed(names))


class _Reader:
    def __init__(self, profile: Profile, begun: Ints) -> None:
        self.profile = profile
        host = profile.host
        # What is captured starts no work. Autograd's threads launch into the same capture.
        call = nearest(host.parent, outer := outermost(host, host.having(Role.LAUNCH | Role.COPY_CALL)))
        ran = lookup(call, profile.device.launch)
        outer[ran[ran >= 0]] = False
        calls = np.flatnonzero(outer & (host.start >= begun.min(initial=profile.end_ns)))
        self.calls = calls[np.argsort(host.start[calls], kind="stable")]
        self.times = host.start[self.calls]
        self.is_operator: Mask = host.of_kind(Kind.OPERATOR) & ~host.having(_AROUND_COMPILED_CODE)
        self.operator = nearest(host.parent, self.is_operator)
        self.forward = lookup(host.forward, nearest(host.parent, host.forward >= 0))
        self.label = nearest(host.parent, host.having(Role.CAPTURE_LABEL))
        self.launches = self._recorded_launches()
        self.eager_kernels = self._eager_kernels()

    def _recorded_launches(self) -> dict[int, _LaunchArguments]:
        """By the number of the record."""
        records, found = sorted_unique(self.profile.host.record[self.calls]), {}
        records = records[records >= 0]
        for record, text in zip(records.tolist(), self.profile.records.raw(records), strict=True):
            try:
                found[record] = msgspec.json.decode(text, type=_Launch).args
            except (msgspec.DecodeError, UnicodeDecodeError):
                continue
        return found

    def _eager_kernels(self) -> dict[tuple[int, int], list[tuple[str, Grid]]]:
        """By the operator's name and inputs."""
        profile, host, device = self.profile, self.profile.host, self.profile.device
        inputs = lookup(host.inputs, device.operator)
        rows = np.flatnonzero(device.of_kind(Kind.KERNEL) & host.having(Role.LAUNCH, device.launch))
        rows = rows[
            np.isin(inputs[rows], lookup(host.inputs, self.operator[self.calls])) & (inputs[rows] >= 0)
        ]
        columns = (host.name[device.operator[rows]], inputs[rows], device.name[rows], device.config[rows])
        firsts, found = group_rows(*columns)[1], defaultdict(list)
        for name, shapes, kernel, config in zip(*(each[firsts].tolist() for each in columns), strict=True):
            found[name, shapes].append(
                (profile.names[kernel], profile.configs[config].grid if config >= 0 else None)
            )
        return found

    def capture(self, begin: int, end: int) -> Capture:
        profile, host = self.profile, self.profile.host
        calls = self.calls[slice(*np.searchsorted(self.times, [host.start[begin], host.start[end]]))]
        position: dict[int, int] = {}
        operators: list[CapturedOperator] = []
        nodes = []
        for call, is_kernel in zip(calls.tolist(), host.having(Role.LAUNCH, calls).tolist(), strict=True):
            new, row = [], int(self.operator[call])
            while row >= 0 and row not in position and host.start[row] >= host.start[begin]:
                new.append(row)
                row = int(self.operator[host.parent[row]]) if host.parent[row] >= 0 else NONE
            parent = position.get(row, NONE)
            for row in reversed(new):
                inputs = profile.inputs[host.inputs[row]] if host.inputs[row] >= 0 else None
                roles = host.role_sets[host.role[row]]
                operators.append(CapturedOperator(profile.names[host.name[row]], inputs, roles, parent))
                parent = position[row] = len(operators) - 1
            launch = self.launches.get(host.record[call], _LaunchArguments())
            nodes.append(CapturedNode(is_kernel, parent, launch.kernel or None, launch.grid))
        rows = np.array(list(position), np.int64)
        if (label := self.label[begin]) >= 0:
            size: int | None = profile.parts_of(host.name[label]).count
        else:
            size = _usual_rows([operators[node.operator].inputs for node in nodes if node.operator >= 0])
        return Capture(
            profile.origin_ns + int(host.start[begin]),
            size,
            operators,
            nodes,
            self._stacks(np.r_[rows, calls], begin, end),
            [tuple(self.eager_kernels.get((host.name[row], host.inputs[row]), ())) for row in rows],
        )

    def _stacks(self, rows: Ints, begin: int, end: int) -> list[tuple[str, ...]]:
        """Backward work has the stack of its forward operator. What led to the capture is left out."""
        host, frames = self.profile.host, self.profile.frames
        rows = np.where(self.forward[rows] >= 0, self.forward[rows], rows)
        found = innermost(frames, host.track[rows], host.start[rows], host.end[rows]).tolist()
        capturing = int(innermost(frames, host.track[[begin]], host.start[[begin]], host.end[[end]])[0])
        stacks = {frame: stack_of(self.profile, frame, capturing) for frame in set(found)}
        return [stacks[frame] for frame in found]


def _usual_rows(inputs: list[Inputs | None]) -> int | None:
    """A server's operators take a row for each token, so that is the commonest first dimension."""
    counts: Counter[int] = Counter()
    for each, calls in Counter(filter(None, inputs)).items():
        matrices = (shape for shape in each.decoded("shapes") if isinstance(shape, list) and len(shape) > 1)
        if isinstance(rows := next(matrices, [None])[0], int):
            counts[rows] += calls
    return counts.most_common(1)[0][0] if counts else None
