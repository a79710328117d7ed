"""What each allocation is for, and whether it grows with the batch. docs/views/memory.md has the rules.

A trace does not say which tensor an allocation is. Its role follows from the phases in which it is made and
freed, and sizes tie the parameters to their gradients.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Literal

import numpy as np

from profboard.facts.memory import Ledger, ledger, place_names
from profboard.facts.memory_origins import origins
from profboard.facts.parameters import (
    accumulated_gradients,
    batch_tensor_bytes,
    computes_in_float32,
    state_per_parameter,
)
from profboard.facts.phases import default_steps_and_phases
from profboard.model.arrays import (
    NONE,
    Ints,
    Mask,
    among,
    count_by,
    group_rows,
    largest_by,
    lookup,
    sorted_unique,
    sum_by,
    without,
)
from profboard.model.derived import derived
from profboard.model.events import MemoryKind, Phase, Phases
from profboard.model.intervals import Intervals
from profboard.model.profile import Profile
from profboard.model.roles import Role
from profboard.model.snapshot import Snapshot, StackRoles

RoleName = Literal["parameters", "gradients", "optimizer", "activations", "temporaries", "unknown"]
ROLE_NAMES: tuple[RoleName, ...] = (
    "parameters",
    "gradients",
    "optimizer",
    "activations",
    "temporaries",
    "unknown",
)


class MemoryRole(IntEnum):
    PARAMETERS = 0
    GRADIENTS = 1
    OPTIMIZER = 2
    ACTIVATIONS = 3
    TEMPORARIES = 4
    UNKNOWN = 5


_OF_A_STEP = (MemoryRole.ACTIVATIONS, MemoryRole.TEMPORARIES)
_FOR_EVER = np.iinfo(np.int64).max
# A caching allocator rounds up, and does not split off a remainder of this size from a larger block.
_GRANULE, _UNSPLIT_BYTES = 512, 1 << 20
# Sizes also agree by chance, so they are believed only if this share of the parameters agrees.
_MOST = 0.8
_MOST_PADDING = 1.15


@dataclass(frozen=True)
class Roles:
    """Of one place."""

    role: Ints
    """For each of `Ledger.allocations` and then each of `Ledger.lone_frees`."""
    grows: Mask
    """For the same: whether its size is proportional to the batch."""
    parameter_sizes: Ints
    """Of the trained parameters, or of this rank's shards of them."""
    older: tuple[int, int, int]
    """The bytes of the parameters, gradients and optimizer state that no event allocates or frees."""
    named_at_start: int
    """The bytes of the older tensors that have an event and a role."""
    makes_gradients: bool
    makes_state: bool
    is_float32: bool
    """Whether the layers are known to compute in it."""
    is_sharded: bool


@dataclass(frozen=True)
class Tensors:
    born: Ints
    """The row of `Profile.memory` that allocates each, or NONE if it is older."""
    until: Ints
    size: Ints

    def where(self, chosen: Mask | Ints) -> "Tensors":
        return Tensors(self.born[chosen], self.until[chosen], self.size[chosen])

    def levels(self, rows: Ints) -> Ints:
        """Their live bytes after each of these sorted rows."""
        first, count = int(rows[0]), int(rows[-1] - rows[0]) + 1
        made, freed = (
            sum_by(np.clip(each - first, 0, count), self.size, count) for each in (self.born, self.until)
        )
        found: Ints = np.cumsum(made - freed)[rows - first]
        return found


def tensors(profile: Profile, book: Ledger) -> Tensors:
    """In the order of `Roles.role`."""
    return _tensors(profile, place_names(profile)[book.name])


@derived
def _tensors(profile: Profile, place: int) -> Tensors:
    memory, book = profile.memory, ledger(profile, place)
    born = np.where(among(memory.kind[book.allocations], MemoryKind.EARLIER), NONE, book.allocations)
    return Tensors(
        np.r_[born, np.full(len(book.lone_frees), NONE)],
        np.r_[book.until, book.lone_frees],
        np.r_[memory.bytes[book.allocations], -memory.bytes[book.lone_frees]],
    )


def stack_roles(profile: Profile) -> StackRoles | None:
    """Only for a snapshot's own events, and not for the trace that it lies beside."""
    snapshot = profile.extra(Snapshot)
    is_own = snapshot is not None and snapshot.history.memory is profile.memory
    return (snapshot.history if snapshot and is_own else profile).extra(StackRoles)


@derived
def memory_roles(profile: Profile) -> dict[str, Roles]:
    """By place, from the recording alone."""
    return {
        name: _Inference(profile, ledger(profile, at)).roles() for name, at in place_names(profile).items()
    }


@derived
def event_roles(profile: Profile) -> Ints:
    """For each row of `Profile.memory`, the role of the tensor that it allocates or frees, or NONE."""
    found = np.full(len(profile.memory) + 1, NONE, np.int8)
    for name, at in place_names(profile).items():
        book, role = ledger(profile, at), memory_roles(profile)[name].role
        found[book.until] = role[: len(book.until)]
        found[np.r_[book.allocations, book.lone_frees]] = role
    return found[:-1]


def backward_passes(phases: Phases) -> Intervals:
    """A pass may be recorded in pieces, but no other phase comes between them."""
    edges = np.diff(np.r_[0, phases.phase == Phase.BACKWARD, 0])
    return Intervals(phases.start[edges[:-1] > 0], phases.end[edges[1:] < 0])


def _following(times: Ints, after: Ints, skipping: int = 0) -> Ints:
    later: Ints = np.r_[times, [_FOR_EVER] * (skipping + 1)][
        np.searchsorted(times, after, "right") + skipping
    ]
    return later


class _Inference:
    def __init__(self, profile: Profile, book: Ledger) -> None:
        self.profile, self.book, memory = profile, book, profile.memory
        self.steps, self.phases = default_steps_and_phases(profile)
        self.passes = backward_passes(self.phases)
        self.updates = self.phases.of(Phase.OPTIMIZATION) - profile.host.covered(Role.ZERO_GRAD)
        held = tensors(profile, book)
        self.rows, self.until, self.size = held.born, held.until, held.size
        self.is_older: Mask = self.rows == NONE
        self.is_freed: Mask = self.until < len(memory)
        self.born = lookup(memory.time, self.rows)
        self.died: Ints = np.append(memory.time, _FOR_EVER)[self.until]
        self.born_in, self.died_in = self.phases.at(self.born), self.phases.at(self.died)
        self.role = np.full(len(self.size), MemoryRole.UNKNOWN, np.uint8)
        self.is_cached = book.reserved is not None
        here = memory.place == place_names(profile)[book.name]
        self.failures = memory.time[here & (memory.kind == MemoryKind.OUT_OF_MEMORY)]

    def roles(self) -> Roles:
        self._name(self._lasts_beyond_update(), MemoryRole.OPTIMIZER)
        self._name(self._outlasts_backward(), MemoryRole.GRADIENTS)
        sizes, keeps_gradients = self._parameter_sizes()
        self._name_by_stack()
        older = self._name_by_size(sizes, keeps_gradients)
        self._name_gathered()
        self._name(self._kept_for_backward(), MemoryRole.ACTIVATIONS)
        self._name(self._short_lived(), MemoryRole.TEMPORARIES)
        self._name_like_earlier_steps()
        casts = self._weight_casts(sizes)
        grows = self._made_from_batch(sizes) & ~casts & ~self._weight_sized(sizes)
        grows[self._repacked_weights(np.r_[sizes, self.size[casts]], grows)] = False
        self._name_older_like_later(grows)
        return Roles(
            role=self.role,
            grows=grows,
            parameter_sizes=sizes,
            older=older,
            named_at_start=int(self.size[self.is_older & ~self._is(MemoryRole.UNKNOWN)].sum()),
            makes_gradients=self._holds_most(MemoryRole.GRADIENTS, sizes),
            makes_state=self._holds_most(MemoryRole.OPTIMIZER, sizes),
            is_float32=not casts.any() and len(sizes) > 0 and computes_in_float32(self.profile),
            is_sharded=self.profile.host.has_any(Role.FSDP),
        )

    def _holds_most(self, role: MemoryRole, sizes: Ints) -> bool:
        """Whether the recorded tensors of the role are more than half as large as these."""
        return bool(2 * self.size[self._is(role)].sum() > sizes.sum())

    def _name(self, chosen: Mask | Ints, role: MemoryRole) -> None:
        """The first rule that fits wins."""
        self.role[chosen] = np.where(self.role[chosen] == MemoryRole.UNKNOWN, role, self.role[chosen])

    def _is(self, role: MemoryRole) -> Mask:
        return among(self.role, role)

    def _during(self, role: Role, times: Ints) -> Mask:
        return self.profile.host.covered(role).locate(times) >= 0

    @cached_property
    def operator(self) -> Ints:
        return lookup(origins(self.profile).operator, self.rows)

    @cached_property
    def next_pass(self) -> Ints:
        return _following(self.passes.start, self.born)

    @cached_property
    def lasts(self) -> Mask:
        """Longer than the step that made it and the next."""
        ends = self.updates.start if len(self.updates) else self.passes.end
        outlives: Mask = (self.died > _following(ends, self.born, 1)) & (self.died_in != Phase.BACKWARD)
        return outlives | ~self.is_freed

    @cached_property
    def is_differentiated(self) -> Mask:
        """Made by a pass that only prepares the next one, as that of a gradient penalty does."""
        host = self.profile.host
        # autograd.grad also visits a leaf's node, but does not run it.
        rows = np.flatnonzero(host.having(Role.GRADIENT_ACCUMULATION))
        own = self.passes.locate(host.start[rows[np.isin(host.parent[rows], rows)]])
        accumulates = count_by(own, len(self.passes)) > 0
        prepares = ~accumulates & np.r_[accumulates[1:], False][: len(accumulates)]
        found: Mask = lookup(prepares, self.passes.locate(self.born), False)
        return found

    def _lasts_beyond_update(self) -> Mask:
        in_update = self.updates.locate(self.born) >= 0
        return in_update & (self.died >= self.next_pass)

    def _outlasts_backward(self) -> Mask:
        """A gradient waits for the update. Those of parameters are all freed together, or never."""
        own = self.passes.locate(self.born)
        update = _following(self.updates.start, self.passes.start)
        needed = np.where(update < _following(self.passes.start, self.passes.start), update, self.passes.end)
        outlasts = (own >= 0) & (self.died >= lookup(needed, own)) & ~self.is_differentiated
        if self.profile.host.has_any(Role.REDUCES_GRADIENTS):
            # FSDP reduces the last gradients after the pass has ended.
            later = np.sort(np.r_[self.updates.start, self.phases.of(Phase.FORWARD).start])
            is_reduced = self._during(Role.REDUCES_GRADIENTS, self.born)
            outlasts |= is_reduced & (self.died >= _following(later, self.born))
        freed = outlasts & self.is_freed
        zeroed = freed & (self.died_in == Phase.OPTIMIZATION)
        if 2 * zeroed.sum() > freed.sum():
            others = without(self.size[freed & ~zeroed], self.size[zeroed])
            outlasts &= zeroed | ~self.is_freed & ~np.isin(self.size, others)
            freed = zeroed
        if 2 * freed.sum() > (outlasts & (self.born < self.died[freed].max(initial=NONE))).sum():
            # Such as the workspace of a library, which the first pass makes.
            outlasts &= self.is_freed | (self.born >= self.born[freed].max())
        return outlasts

    def _parameter_sizes(self) -> tuple[Ints, bool]:
        """And whether their gradients are older than the recording."""
        at = np.flatnonzero(self._is(MemoryRole.GRADIENTS))
        made = Tensors(self.rows[at], self.until[at], self.size[at])
        fullest = made.born[made.levels(made.born).argmax()] if len(at) else NONE
        gradients = made.size[(made.born <= fullest) & (made.until > fullest)]
        if self.profile.host.has_any(Role.FSDP):
            return gradients, False
        sizes, added = accumulated_gradients(self.profile, self.passes)
        matched = sizes[self._match(sizes, gradients)[0]]
        if len(gradients) and 2 * len(gradients) >= len(sizes):
            # Inputs can have gradients too, and blocks are larger than their tensors.
            return (matched if len(matched) >= _MOST * len(gradients) else gradients), False
        if not self._runs_backward():
            return gradients, False
        if added.any():
            return sizes[added], True
        # DDP can make the gradients views of its buckets.
        return sizes, self.profile.host.has_any(Role.DDP)

    def _runs_backward(self) -> bool:
        """Whether this place allocates most of what the backward passes do."""
        memory = self.profile.memory
        rows = np.flatnonzero((memory.bytes > 0) & (self.passes.locate(memory.time) >= 0))
        made = sum_by(memory.place[rows], memory.bytes[rows], len(self.profile.places))
        return bool(made.any()) and int(made.argmax()) == place_names(self.profile)[self.book.name]

    def _match(self, wanted: Ints, offered: Ints) -> tuple[Ints, Ints]:
        """Pairs of positions whose sizes agree as far as the allocator allows. Earlier offers go first."""
        order = np.argsort(offered, kind="stable")
        values, firsts, counts = np.unique(offered[order], return_index=True, return_counts=True)
        used = np.zeros(len(values), np.int64)
        pairs: list[tuple[int, int]] = []
        left = np.argsort(wanted, kind="stable").tolist()
        for is_exact in (True, False)[: 1 + self.is_cached]:
            unmatched = []
            for at, size in zip(left, wanted[left].tolist(), strict=True):
                slack = 0 if is_exact else _UNSPLIT_BYTES if size > _UNSPLIT_BYTES else _GRANULE - 1
                # What is wanted may be a block itself, and then be the larger one.
                low, high = np.searchsorted(values, [size - slack * (size % _GRANULE == 0), size + slack + 1])
                free = low + np.flatnonzero(used[low:high] < counts[low:high])
                if len(free):
                    best = free[np.abs(values[free] - size).argmin()]
                    pairs.append((at, order[firsts[best] + used[best]]))
                    used[best] += 1
                else:
                    unmatched.append(at)
            left = unmatched
        first, second = np.array(pairs, np.int64).reshape(-1, 2).T
        return first, second

    def _name_by_stack(self) -> None:
        if stacks := stack_roles(self.profile):
            rows = np.r_[self.book.allocations, np.full(len(self.book.lone_frees), NONE)]
            stack = lookup(self.profile.memory.stack, rows)
            moves, updates = (lookup(each, stack, False) for each in (stacks.moves_module, stacks.updates))
            self._name(moves & (self.died >= self.next_pass), MemoryRole.PARAMETERS)
            self._name(updates & self.is_older & self.lasts, MemoryRole.OPTIMIZER)

    def _name_by_size(self, sizes: Ints, keeps_gradients: bool) -> tuple[int, int, int]:
        """Finds the parameters and their state if the recording holds their making. Returns `Roles.older`."""
        if not len(sizes) or not len(self.passes):
            return 0, 0, 0
        first_update = _following(self.updates.start, self.passes.start[:1])
        needed = self.passes.end[0] if first_update == _FOR_EVER else first_update
        is_early = (self.born < self.passes.start[0]) & (self.died >= needed)
        is_early &= self.lasts | (len(self.updates) < 2)
        state = np.tile(sizes, state_per_parameter(self.profile) or 0)
        older = []
        for role, wanted in ((MemoryRole.PARAMETERS, sizes), (MemoryRole.OPTIMIZER, state)):
            if not self._holds_most(role, wanted):
                at = np.flatnonzero(is_early & self._is(MemoryRole.UNKNOWN))
                at = at[np.argsort(-self.died[at], kind="stable")]
                found = at[self._match(wanted, self.size[at])[1]]
                if len(found) >= _MOST * len(wanted) and self.size[found].sum() >= _MOST * wanted.sum():
                    self.role[found] = role
            older.append(0 if self._holds_most(role, wanted) else int(wanted.sum()))
        return older[0], int(sizes.sum()) * keeps_gradients, older[1]

    def _name_gathered(self) -> None:
        """FSDP gathers whole parameters for a while, and has whole gradients until it reduces them."""
        if self.profile.host.has_any(Role.FSDP):
            self._name(self._during(Role.GATHERS_PARAMETERS, self.born), MemoryRole.PARAMETERS)
            reduced = self._during(Role.REDUCES_GRADIENTS, self.died) & (self.born_in == Phase.BACKWARD)
            self._name(reduced | self._during(Role.REDUCES_GRADIENTS, self.born), MemoryRole.GRADIENTS)

    def _kept_for_backward(self) -> Mask:
        is_made = ~self.is_older & among(self.born_in, Phase.DATALOADER, Phase.FORWARD, Phase.OTHER)
        kept: Mask = (is_made | self.is_differentiated) & (self.died >= self.next_pass) & ~self.lasts
        if len(self.failures) and (len(self.passes) or self.profile.host.has_any(Role.ZERO_GRAD)):
            # A forward pass that fails has kept its tensors for a backward pass that did not come.
            failure = _following(self.failures, self.born)
            kept |= (self.born_in == Phase.FORWARD) & (failure < self.next_pass) & (self.died >= failure)
        return kept

    def _short_lived(self) -> Mask:
        if len(self.passes):
            return ~self.is_older & ~self.lasts
        if self.steps.recorded:
            ends = np.sort(np.r_[self.steps.host_start, self.steps.host_end, self.failures])
            return ~self.is_older & (self.died < _following(ends, self.born))
        is_brief: Mask = 2 * (self.until - self.rows) < len(self.profile.memory)
        return ~self.is_older & is_brief & (self.died < _following(self.failures, self.born))

    def _name_like_earlier_steps(self) -> None:
        """The recording ends before the last step's tensors are freed. Those of earlier steps tell."""
        ends = self.passes.end if len(self.passes) else self.steps.host_end[~self.steps.incomplete]
        unknown = self._is(MemoryRole.UNKNOWN) & ~self.is_older
        if len(ends) < 2 or not (is_late := unknown & ~self.is_freed & (self.born >= ends[-2])).any():
            return
        at = np.flatnonzero(
            np.isin(self.size, self.size[is_late]) & ~self.is_older & (self.role >= MemoryRole.ACTIVATIONS)
        )
        groups, firsts = group_rows(
            np.unique(self.size[at], return_inverse=True)[1],
            lookup(self.profile.host.name, self.operator[at]),
            origins(self.profile).path[self.rows[at]],
        )
        # The one that lives longest is the model. If that was never freed either, both are leaks.
        life = np.where(is_late[at], NONE, self.died[at] - self.born[at])
        model = at[largest_by(groups, life, len(firsts))][groups]
        self.role[at[is_late[at]]] = self.role[model[is_late[at]]]

    def _name_older_like_later(self, grows: Mask) -> None:
        """What the step before the recording left behind is like what the recorded steps leave behind."""
        is_left = self.is_older & self.is_freed & self._is(MemoryRole.UNKNOWN)
        if not is_left.any():
            return
        zeroed = is_left & self._during(Role.ZERO_GRAD, self.died)
        self._name(zeroed, MemoryRole.GRADIENTS)
        # If the recording begins within a step, its first backward pass frees older activations.
        kept = is_left & (self.passes.locate(self.died) == 0)
        self._name(kept, MemoryRole.ACTIVATIONS)
        grows |= kept & self._is(MemoryRole.ACTIVATIONS)
        ends = self.updates.end if len(self.updates) else self.steps.host_end
        crosses = ~self.is_older & ~self.lasts & (self.died >= _following(ends, self.born))
        is_model = (crosses | ~self.is_freed) & among(self.role, *_OF_A_STEP)
        if not zeroed.any():
            is_model |= self._is(MemoryRole.GRADIENTS)
        models = np.flatnonzero(is_model & ~self.is_older)
        at = np.flatnonzero(is_left & ~zeroed & ~kept)
        wanted, found = self._match(self.size[at], self.size[models])
        self.role[at[wanted]], grows[at[wanted]] = self.role[models[found]], grows[models[found]]

    def _made_from_batch(self, sizes: Ints) -> Mask:
        grows: Mask = among(self.role, *_OF_A_STEP) & (self.born_in != Phase.OPTIMIZATION)
        unknown = self._is(MemoryRole.UNKNOWN) & ~self.is_older
        # What the first of several passes keeps for good is a workspace or a cache.
        in_loop = self.born >= (self.passes.start[0] if len(self.passes) > 1 else 0)
        grows |= unknown & in_loop & among(self.born_in, Phase.DATALOADER, Phase.FORWARD)
        if len(at := np.flatnonzero(unknown & ~grows & (self.born < self.passes.start[:1].max(initial=0)))):
            # An input may be made once, before the loop.
            inputs = batch_tensor_bytes(self.profile, self.phases, sizes)
            grows[at[self._match(inputs, self.size[at])[1]]] = True
        return grows

    def _weight_casts(self, sizes: Ints) -> Mask:
        """In each pass, autocast makes one copy of half the size of a weight, and one of its gradient."""
        host, found = self.profile.host, np.zeros(len(self.size), bool)
        halves = sizes // 2
        if self.is_cached:
            halves = -(-halves // _GRANULE) * _GRANULE
        could_be = among(self.role, *_OF_A_STEP) & ~self.is_older
        values, counts = np.unique(halves, return_counts=True)
        nearest = np.searchsorted(values, self.size, "right") - 1
        slack = np.where(values > _UNSPLIT_BYTES, _UNSPLIT_BYTES * self.is_cached, 0)
        could_be &= (nearest >= 0) & (self.size <= lookup(values + slack, nearest))
        is_backward = self.born_in == Phase.BACKWARD
        # A snapshot has no operators, and compiled code has none of PyTorch's.
        may_cast = host.having(Role.CAST, self.operator) | ~host.having(Role.TENSOR_OPERATOR, self.operator)

        def first_in_each_pass(chosen: Mask, key: Ints) -> Ints:
            at = np.flatnonzero(chosen)
            groups = group_rows(np.searchsorted(self.passes.end, self.born[at]), nearest[at])[0]
            order = np.lexsort((key[at], groups))
            rank = np.arange(len(at)) - np.searchsorted(groups[order], groups[order])
            return at[order[rank < counts[nearest[at[order]]]]]

        casts = first_in_each_pass(could_be & may_cast & (self.born_in == Phase.FORWARD), self.born)
        by_pass = np.searchsorted(self.passes.end, self.born[casts])
        # Embeddings and normalisations keep their precision.
        count, size = (np.bincount(by_pass, each, 1).max() for each in (None, self.size[casts]))
        if count and 3 * count >= len(sizes) and 3 * size >= halves.sum():
            found[casts] = True
            found[first_in_each_pass(could_be & is_backward, self.died - self.born)] = True
        return found

    def _weight_sized(self, sizes: Ints) -> Mask:
        """Temporaries of a parameter's size, unless the batch has tensors of that size too."""
        if self.is_cached:
            sizes = -(-sizes // _GRANULE) * _GRANULE
        at = np.flatnonzero(self._is(MemoryRole.TEMPORARIES) & np.isin(self.size, sizes))
        ambiguous = np.isin(self.size[at], self.size[self._is(MemoryRole.ACTIVATIONS)])
        is_added = self._during(Role.GRADIENT_ACCUMULATION, self.died[at])
        found = np.zeros(len(self.size), bool)
        found[at[~ambiguous | is_added]] = True
        return found

    def _repacked_weights(self, sizes: Ints, grows: Mask) -> Ints:
        """A library may copy a weight into a padded layout, for the length of one call."""
        if not len(sizes):
            return sizes
        is_scratch = self.died <= lookup(self.profile.host.end, self.operator)
        at = np.flatnonzero(grows & is_scratch)
        # The largest weight, and the largest tensor of the batch, that each could be a copy of.
        weight, tensor = (
            lookup(known, np.searchsorted(known, self.size[at], "right") - 1)
            for known in (sorted_unique(sizes), sorted_unique(self.size[grows & ~is_scratch]))
        )
        found: Ints = at[(weight > tensor) & (self.size[at] <= _MOST_PADDING * weight)]
        return found
