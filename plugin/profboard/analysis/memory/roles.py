"""What the memory is for: the split by role, and the activations by module and by class."""

from collections.abc import Callable

import msgspec
import numpy as np

from profboard.analysis.result import Result, share
from profboard.facts.memory import Ledger, time_of
from profboard.facts.memory_origins import origins
from profboard.facts.memory_roles import ROLE_NAMES, RoleName
from profboard.facts.role_totals import live_activations, module_nesting, most_by_role, role_totals
from profboard.facts.source import module_class
from profboard.model.arrays import Ints, count_by, group_rows, lookup, sum_by
from profboard.model.profile import Profile

ROLE_WORDS: dict[str, str] = {name: name for name in ROLE_NAMES} | {"optimizer": "optimizer state"}


class RoleBytes(msgspec.Struct):
    name: RoleName
    held_bytes: int
    held_share: float | None
    most_bytes: int | None = None
    """The most that it holds at any moment of the peak's step and its neighbours."""


def split_by_role(held: Ints, most: Ints | None = None) -> list[RoleBytes]:
    return [
        RoleBytes(name, int(held[at]), share(held[at], held.sum()), None if most is None else int(most[at]))
        for at, name in enumerate(ROLE_NAMES)
    ]


def roles_at(profile: Profile, ledger: Ledger, row: int, around: Ints | None = None) -> list[RoleBytes]:
    """`most_bytes` is taken over the rows `around`."""
    most = None if around is None else most_by_role(profile, ledger, around)
    return split_by_role(role_totals(profile, ledger, np.array([row]))[0], most)


class Kept(msgspec.Struct):
    name: str
    held_bytes: int
    """With the modules inside it."""
    held_share: float | None
    """Of all activations."""
    self_bytes: int
    allocations: int


class Activations(Result):
    at_ns: int | None = None
    held_bytes: int | None = None
    modules: list[Kept] = msgspec.field(default_factory=list)
    classes: list[Kept] = msgspec.field(default_factory=list)
    functions: list[Kept] = msgspec.field(default_factory=list)
    """A snapshot's stacks name no modules, but these."""
    operators: list[Kept] = msgspec.field(default_factory=list)


def activations(profile: Profile, ledger: Ledger, row: int) -> Activations:
    """Each counts for the code that made it, which need not be the code that saves it."""
    found = origins(profile)
    rows, sizes = live_activations(profile, ledger, row)
    paths, everything = lookup(found.path, rows), np.arange(len(sizes))
    inside = module_nesting(profile, paths)

    def listed(at: Ints, keys: Ints, name_of: Callable[[int], str | None]) -> list[Kept]:
        """The first entries of `at` are the innermost."""
        at, keys = at[keys >= 0], keys[keys >= 0]
        distinct, groups = np.unique(keys, return_inverse=True)
        names, merged = np.unique([name_of(key) or "" for key in distinct.tolist()], return_inverse=True)
        groups, count = merged[groups], len(names)
        # A module inside another of its class counts once.
        once, own = group_rows(at, groups)[1], group_rows(at)[1]
        columns = (
            names.tolist(),
            sum_by(groups[once], sizes[at[once]], count).tolist(),
            sum_by(groups[own], sizes[at[own]], count).tolist(),
            count_by(groups[once], count).tolist(),
        )
        kept = [
            Kept(name, size, share(size, sizes.sum()), *rest)
            for name, size, *rest in zip(*columns, strict=True)
        ]
        return sorted(kept, key=lambda each: -each.held_bytes)

    return Activations(
        at_ns=time_of(profile, row),
        held_bytes=int(sizes.sum()),
        modules=listed(*inside, found.paths.module_name),
        classes=listed(*inside, lambda path: module_class(profile, found.paths.module_name(path) or "")),
        functions=listed(everything, found.source(paths), found.paths.names.__getitem__),
        operators=listed(
            everything, lookup(profile.host.name, lookup(found.operator, rows)), profile.names.__getitem__
        ),
    )
