"""What would fit: the curve worked out again with other sizes and lifetimes, so that the peak can move."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import msgspec
import numpy as np

from profboard.analysis.result import Result, share
from profboard.errors import NotFoundError
from profboard.facts.memory import Ledger, Window, place_names, time_of
from profboard.facts.memory_origins import origins
from profboard.facts.memory_roles import MemoryRole, backward_passes, memory_roles, tensors
from profboard.facts.phases import default_steps_and_phases, steps_and_phases
from profboard.facts.role_totals import module_nesting, older_memory
from profboard.facts.scope import Scope
from profboard.facts.source import module_class
from profboard.model.arrays import (
    Floats,
    Ints,
    among,
    group_rows,
    lookup,
    max_by,
    min_by,
    sorted_unique,
    sum_by,
)
from profboard.model.events import MemoryKind, Phase
from profboard.model.names import fits
from profboard.model.nesting import nearest
from profboard.model.roles import Role
from profboard.model.units import format_bytes

USABLE_SHARE = 0.9
"""Of a device's memory. The driver, libraries and fragmentation take the rest."""
_USUAL_RANKS = 8
_NEAR_PASSES = 16
_TRIED_CLASSES, _SHOWN_CLASSES = 8, 3
_LEAST_SAVING = 0.01
_LEAST_LARGER = 1.1
_MOVED_PEAK = 1.05
_STATE = (MemoryRole.PARAMETERS, MemoryRole.GRADIENTS, MemoryRole.OPTIMIZER)


@dataclass(frozen=True)
class Plan:
    batch: float = 1.0
    checkpoint: str | None = None
    """Modules, by their class or by a pattern of their names."""
    half: bool = False
    ranks: int = 1

    @property
    def name(self) -> str:
        words = {0.5: "half the batch", 2.0: "twice the batch"}
        parts = [
            self.batch != 1 and words.get(self.batch, f"{self.batch:g} times the batch"),
            self.checkpoint and f"checkpointing each {self.checkpoint}",
            self.half and "autocast to half precision",
            self.ranks > 1 and f"sharding over {self.ranks:,} ranks",
        ]
        return " and ".join(each for each in parts if each) or "no change"


class Change(msgspec.Struct):
    name: str
    kind: Literal["batch", "checkpoint", "half_precision", "sharding", "asked"]
    peak_bytes: int
    saved_bytes: int
    """Negative if it needs more."""
    saved_share: float | None
    peak_phase: str | None
    """Where the peak then lies."""
    batch_factor: float | None
    """How many times the recorded batch then fits."""
    fits: bool | None


class Fit(Result):
    answer: str = ""
    place: str | None = None
    trains: bool = False
    """Whether it keeps activations for a backward pass."""
    peak_bytes: int | None = None
    """With what the allocator does not count, and with a request that failed."""
    fixed_bytes: int | None = None
    batch_dependent_bytes: int | None = None
    """The part of the peak that grows with the batch."""
    usable_bytes: int | None = None
    batch_factor: float | None = None
    """How many times the recorded batch fits within the limit."""
    changes: list[Change] = msgspec.field(default_factory=list)
    checkpoint_classes: list[str] = msgspec.field(default_factory=list)
    """Those that keep most activations."""


def fit(scope: Scope, ledger: Ledger, window: Window, asked: Plan | None = None) -> Fit:
    """The usual changes, or only the one that is asked for. Empty where nothing is known to grow."""
    profile = scope.profile
    if len(profile.device) and all(each.device is None for each in profile.places):
        return Fit(answer="What would fit is unknown: the device has no memory events.", place=ledger.name)
    job = _Job(scope, ledger, window)
    if not job.is_understood:
        return Fit(
            answer="What would fit is unknown: no recorded forward pass allocates here.", place=ledger.name
        )
    fixed, growing = job.curves(Plan())
    top = int((fixed + growing).argmax())
    found = Fit(
        place=ledger.name,
        trains=job.trains,
        peak_bytes=job.peak,
        fixed_bytes=int(fixed[top]),
        batch_dependent_bytes=int(growing[top]),
        usable_bytes=job.limit,
        batch_factor=job.batch_factor(fixed, growing),
    )
    if asked:
        found.changes = [change := job.change("asked", asked)]
        found.answer = (
            f"With {change.name}, the peak would go from {format_bytes(job.peak)} "
            f"to {format_bytes(change.peak_bytes)}"
            + {True: ", which fits.", False: ", which does not fit.", None: "."}[change.fits]
        )
        return found
    savings = [each for each in job.usual_changes() if (each.saved_share or 0) >= _LEAST_SAVING]
    found.changes = [job.change("batch", Plan(batch=factor)) for factor in (2.0, 0.5)]
    found.changes += sorted(savings, key=lambda each: each.peak_bytes)
    found.checkpoint_classes = job.largest_classes
    found.answer = _answer(found, job.failure is not None)
    return found


def _answer(found: Fit, failed: bool) -> str:
    if not found.batch_dependent_bytes and not found.batch_factor:
        return "Nothing at the peak grows with the batch."
    whole = "what was needed" if failed else "the peak"
    text = f"Of {whole}, {format_bytes(found.batch_dependent_bytes or 0)} grows with the batch"
    if found.batch_factor is None:
        doubled = found.changes[0].peak_bytes
        moves = doubled > _MOVED_PEAK * ((found.peak_bytes or 0) + (found.batch_dependent_bytes or 0))
        where = ", at another moment of the step" if moves else ""
        return f"{text}, and twice the batch would need {format_bytes(doubled)}{where}."
    if not found.batch_factor:
        return f"{text}, but the rest alone takes all that is known to fit."
    if not failed and found.batch_factor < _LEAST_LARGER:
        return f"{text}, and there is little room for a larger one."
    factor = times(found.batch_factor)
    return f"{text}, and {'at most' if failed else 'about'} {factor} times this batch would fit."


def times(factor: float) -> str:
    """Two digits, rounded down, so that it still fits."""
    unit = 10.0 ** (math.floor(math.log10(factor)) - 1)
    return f"{math.floor(factor / unit + 1e-9) * unit:,.10g}"


def rows_around_peak(scope: Scope, ledger: Ledger, window: Window, peak: int) -> Ints:
    """Those of the peak's step and of its neighbours, or else all of the window's."""
    profile = scope.profile
    (steps, phases), rows = steps_and_phases(profile, scope.step_range), ledger.rows[window.of(ledger.rows)]
    time, bounds = time_of(profile, peak), None
    if steps.recorded:
        if (step := int(steps.at(np.array([time]))[0])) >= 0:
            bounds = steps.host_start[max(step - 1, 0)], steps.host_end[min(step + 1, len(steps) - 1)]
    elif len(ends := backward_passes(phases).end) and time <= ends[-1]:
        # Without steps, a few passes stand in for them.
        ends = np.r_[0, ends, profile.end_ns + 1]
        at = int(np.searchsorted(ends, time))
        bounds = ends[max(at - _NEAR_PASSES, 0)], ends[min(at + _NEAR_PASSES, len(ends) - 1)]
    if bounds:
        rows = rows[slice(*np.searchsorted(rows, np.searchsorted(profile.memory.time, bounds)))]
    return sorted_unique(rows, [peak]) if peak not in rows else rows


class _Job:
    """The tensors that are live around the peak, or up to the last request that failed."""

    def __init__(self, scope: Scope, ledger: Ledger, window: Window) -> None:
        self.profile = profile = scope.profile
        memory, place = profile.memory, place_names(profile)[ledger.name]
        self.roles, self.phases = memory_roles(profile)[ledger.name], default_steps_and_phases(profile)[1]
        failures = np.flatnonzero(among(memory.kind, MemoryKind.OUT_OF_MEMORY))
        failures = failures[memory.place[failures] == place]
        failures = failures[window.of(failures)]
        self.failure = int(failures[-1]) if len(failures) else None
        centre = ledger.peak(window) if self.failure is None else self.failure
        self.rows = rows_around_peak(scope, ledger, window, centre)
        if self.failure is not None:
            self.rows = self.rows[self.rows <= self.failure]
        self.phase = self.phases.at(lookup(memory.time, self.rows))

        held = tensors(profile, ledger)
        at = np.flatnonzero((held.born <= self.rows[-1]) & (held.until > self.rows[0]))
        self.held, self.role, self.grows = held.where(at), self.roles.role[at], self.roles.grows[at]
        older, self.total = older_memory(profile, ledger), ledger.allocated_at(self.rows)
        self.older_state = int((older.counted + older.uncounted)[list(_STATE)].sum())
        self.total += older.uncounted.sum()
        device = profile.places[place].device
        capacity = next(
            (each.memory_bytes for each in profile.environment.devices if each.id == device), None
        )
        if self.failure is None:
            self.limit = capacity and max(int(USABLE_SHARE * capacity), int(self.total.max()))
        else:
            self._add_request(self.failure)
        self.peak = int(self.total.max())

    def _add_request(self, row: int) -> None:
        """Only what was allocated is known to fit."""
        size, in_update = int(self.profile.memory.bytes[row]), self.phase[-1] == Phase.OPTIMIZATION
        most = int(self.total.max())
        self.limit = most if most < self.total[-1] + size else int(self.total[-1])
        self.total[-1] += size
        held = self.held
        self.held = replace(
            held, born=np.r_[held.born, row], until=np.r_[held.until, row + 1], size=np.r_[held.size, size]
        )
        self.role = np.r_[self.role, MemoryRole.OPTIMIZER if in_update else MemoryRole.TEMPORARIES]
        in_pass = self.phase[-1] in (Phase.DATALOADER, Phase.FORWARD, Phase.BACKWARD)
        self.grows = np.r_[self.grows, in_pass and size not in self.roles.parameter_sizes]

    @property
    def is_understood(self) -> bool:
        return bool((self.phase == Phase.FORWARD).any() and self.grows.any())

    @cached_property
    def trains(self) -> bool:
        return bool((self.role == MemoryRole.ACTIVATIONS).any())

    @cached_property
    def born_in(self) -> Ints:
        return self.phases.at(lookup(self.profile.memory.time, self.held.born))

    def curves(self, plan: Plan) -> tuple[Floats, Floats]:
        """What is fixed and what grows with the batch, after each row."""
        size = self.held.size.astype(float)
        fixed = (self.total - self.held.levels(self.rows)).astype(float)
        if plan.half:
            size[self._halved()] /= 2
            kept = self.held.where(self.role == MemoryRole.ACTIVATIONS).levels(self.rows)
            # The copies of the weights come and go with the activations.
            fixed += self.roles.parameter_sizes.sum() / 2 * kept / max(kept.max(), 1)
        if plan.ranks > 1:
            size[among(self.role, *_STATE) | ~self.grows & (self.born_in == Phase.OPTIMIZATION)] /= plan.ranks
            fixed -= self.older_state * (1 - 1 / plan.ranks)
            fixed += among(self.phase, Phase.FORWARD, Phase.BACKWARD) * _gathered_bytes(
                self.roles.parameter_sizes
            )
        held, grows = replace(self.held, size=size.astype(np.int64)), self.grows
        growing, fixed = held.where(grows).levels(self.rows), fixed + held.where(~grows).levels(self.rows)
        if plan.checkpoint:
            at, dropped, recomputed = self._recomputed(plan.checkpoint)
            absent = replace(held, born=dropped, until=recomputed, size=held.size[at])
            growing = growing - absent.where(grows[at]).levels(self.rows)
            fixed -= absent.where(~grows[at]).levels(self.rows)
        return fixed, growing.astype(float)

    def batch_factor(self, fixed: Floats, growing: Floats) -> float | None:
        if not self.limit or not growing.any():
            return None
        if fixed.max() > self.limit:
            return 0.0
        return float(((self.limit - fixed)[growing > 0] / growing[growing > 0]).min())

    def change(
        self, kind: Literal["batch", "checkpoint", "half_precision", "sharding", "asked"], plan: Plan
    ) -> Change:
        fixed, growing = self.curves(plan)
        total = fixed + plan.batch * growing
        peak, phase = int(total.max()), Phase(self.phase[total.argmax()])
        return Change(
            plan.name,
            kind,
            peak,
            self.peak - peak,
            share(self.peak - peak, self.peak),
            None if phase == Phase.OTHER else phase.name.lower(),
            None if kind == "batch" else self.batch_factor(fixed, growing),
            peak <= self.limit if self.limit else None,
        )

    def usual_changes(self) -> list[Change]:
        if not self.trains:
            return []
        found = [self.change("checkpoint", Plan(checkpoint=name)) for name in self.largest_classes]
        found = sorted(found, key=lambda each: each.peak_bytes)[:_SHOWN_CLASSES]
        if self.roles.is_float32:
            found.append(self.change("half_precision", Plan(half=True)))
        if len(self.roles.parameter_sizes) and not self.roles.is_sharded:
            ranks = self.profile.environment.world_size or 1
            found.append(self.change("sharding", Plan(ranks=ranks if ranks > 1 else _USUAL_RANKS)))
        return found

    def _halved(self) -> Ints:
        operator = lookup(origins(self.profile).operator, self.held.born)
        in_pass = among(self.born_in, Phase.FORWARD, Phase.BACKWARD)
        return np.flatnonzero(self.grows & in_pass & ~self.profile.host.having(Role.STAYS_FLOAT32, operator))

    @cached_property
    def _kept(self) -> Ints:
        return np.flatnonzero((self.role == MemoryRole.ACTIVATIONS) & (self.held.born >= 0))

    @cached_property
    def _modules(self) -> dict[int, tuple[str, str]]:
        """The name and class of each module that made activations, by its path."""
        found = origins(self.profile)
        paths = sorted_unique(
            module_nesting(self.profile, sorted_unique(found.path[self.held.born[self._kept]]))[1]
        )
        names = [found.paths.module_name(path) or "" for path in paths.tolist()]
        return {
            path: (name, module_class(self.profile, name))
            for path, name in zip(paths.tolist(), names, strict=True)
        }

    @cached_property
    def largest_classes(self) -> list[str]:
        found, totals = origins(self.profile), dict[str, int]()
        at, modules = module_nesting(self.profile, found.path[self.held.born[self._kept]])
        sizes = sum_by(modules, self.held.size[self._kept[at]], len(found.paths))
        for path, (_, name) in self._modules.items():
            # Checkpointing the whole model only moves its activations into the backward pass.
            if lookup(found.paths.module, found.paths.parent[[path]])[0] >= 0:
                totals[name] = totals.get(name, 0) + int(sizes[path])
        return sorted(totals, key=lambda name: -totals[name])[:_TRIED_CLASSES]

    def _recomputed(self, pattern: str) -> tuple[Ints, Ints, Ints]:
        """The tensors that checkpointing drops: when their module returns, and until its backward pass."""
        found, memory = origins(self.profile), self.profile.memory
        wanted = np.zeros(len(found.paths), bool)
        wanted[
            [path for path, names in self._modules.items() if any(fits(each, pattern) for each in names)]
        ] = True
        if not wanted.any():
            raise NotFoundError(f'No module "{pattern}" keeps activations. Modules need with_stack=True.')
        # The whole model stays as it is where it has the class of its parts, as a Sequential may.
        parent = found.paths.parent
        parts = wanted & (lookup(found.paths.module, parent) >= 0)
        wanted = parts if parts.any() else wanted
        outer = nearest(parent, wanted & (lookup(nearest(parent, wanted), parent) < 0))
        at = self._kept[lookup(outer, found.path[self.held.born[self._kept]]) >= 0]
        born, until = self.held.born[at], self.held.until[at]
        backward = self.rows[self.phase == Phase.BACKWARD]
        rows = np.r_[born, backward]
        passes = np.searchsorted(backward_passes(self.phases).end, memory.time[rows], "right")
        calls, firsts = group_rows(passes, lookup(outer, found.path[rows]))
        call = calls[: len(at)]
        returns = max_by(call, born, len(firsts))[call]
        resumes = min_by(calls[len(at) :], backward, len(firsts), int(self.rows[-1]) + 1)[call]
        # The module's result is kept: it is the last that it makes, or is freed before its backward pass.
        is_inner = (born < returns) & (until >= resumes)
        return at[is_inner], returns[is_inner], resumes[is_inner]


def _gathered_bytes(sizes: Ints) -> int:
    """FSDP keeps what lies outside the repeated blocks whole, with two blocks and the gradients of one."""
    values, counts = np.unique(sizes, return_counts=True)
    if not (is_repeated := counts >= 3).any():
        return 3 * int(sizes.max(initial=0))
    block = (values * counts)[is_repeated].sum() / counts[is_repeated].min()
    return int((values * counts)[~is_repeated].sum() + 3 * block)
