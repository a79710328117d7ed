"""What the operators and their shapes tell of the model's parameters, its optimizer and its batch."""

from collections import Counter

import numpy as np

from profboard.model.arrays import Ints, Mask, count_by, group_rows, sorted_unique
from profboard.model.details import TensorSize
from profboard.model.events import Kind, Phase, Phases
from profboard.model.intervals import Intervals
from profboard.model.nesting import outermost
from profboard.model.profile import Profile
from profboard.model.roles import Role


def _tensors(profile: Profile, rows: Ints) -> dict[int, list[TensorSize]]:
    """By the id of the inputs."""
    ids = sorted_unique(profile.host.inputs[rows]).tolist()
    return {each: profile.formulas.tensors(profile.inputs[each]) if each >= 0 else [] for each in ids}


def accumulated_gradients(profile: Profile, passes: Intervals) -> tuple[Ints, Mask]:
    """The bytes of each gradient that the fullest pass hands to a leaf, and whether it is added to one."""
    host = profile.host
    rows = np.flatnonzero(host.having(Role.GRADIENT_ACCUMULATION) & (host.inputs >= 0))
    sizes = {at: tensors[0].bytes for at, tensors in _tensors(profile, rows).items() if tensors}
    rows = rows[np.isin(host.inputs[rows], list(sizes))]
    own = passes.locate(host.start[rows])
    rows = rows[own == count_by(own, len(passes) + 1).argmax()]
    adds = host.parent[host.having(Role.PARAMETER_UPDATE)]
    return np.array([sizes[each] for each in host.inputs[rows].tolist()], np.int64), np.isin(rows, adds)


def state_per_parameter(profile: Profile) -> int | None:
    """How many tensors of its size the optimizer keeps for a parameter. Several optimizers must agree."""
    host, counts = profile.host, set()
    ranges = np.flatnonzero(host.having(Role.OPTIMIZER_STEP))
    for name in sorted_unique(host.name[ranges]).tolist():
        # The first update has no momentum yet, and the last may be cut short.
        own = ranges[host.name[ranges] == name]
        row = own[len(own) // 2]
        inside = np.arange(row + 1, host.after[row])
        nodes = inside[host.having(Role.AUTOGRAD_NODE, inside)]
        inside = inside[(inside >= host.after[nodes].max(initial=0)) & (host.kind[inside] == Kind.OPERATOR)]
        inside = inside[group_rows(host.name[inside])[1]]
        operators = {
            profile.names[each]: profile.inputs[inputs] if inputs >= 0 else None
            for each, inputs in zip(host.name[inside].tolist(), host.inputs[inside].tolist(), strict=True)
        }
        counts.add(profile.formulas.state_tensors(profile.names[name], operators))
    return counts.pop() if len(counts) == 1 else None


def batch_tensor_bytes(profile: Profile, phases: Phases, parameter_sizes: Ints) -> Ints:
    """The sizes of the forward pass's arguments whose first dimension is that of the model's input."""
    host = profile.host
    rows = np.flatnonzero(outermost(host, host.having(Role.LAYER | Role.EMBEDDING | Role.LOSS)))
    rows = rows[phases.at(host.start[rows]) == Phase.FORWARD]
    tensors = {tensor for each in _tensors(profile, rows).values() for tensor in each if tensor.shape}
    weights = set(parameter_sizes.tolist())
    leading = Counter(each.shape[0] for each in tensors if each.bytes not in weights)
    batch = max(leading, key=lambda size: (leading[size], -size), default=None)
    return np.array(sorted(each.bytes for each in tensors if each.shape[0] == batch), np.int64)


def computes_in_float32(profile: Profile) -> bool:
    """Whether the recorded types show that the layers take most of their input in float32."""
    host = profile.host
    rows = np.flatnonzero(host.having(Role.LAYER))
    # Under autocast, the outer call still has the original types.
    rows = rows[np.searchsorted(rows, host.after[rows]) == np.arange(1, len(rows) + 1)]
    tensors = [tensor for each in _tensors(profile, rows).values() for tensor in each]
    return 2 * sum(each.bytes for each in tensors if each.dtype == "fp32") > sum(
        each.bytes for each in tensors
    )
