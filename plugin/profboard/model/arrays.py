"""Array types and the few grouped operations that NumPy lacks."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints: TypeAlias = NDArray[np.integer[Any]]
Floats: TypeAlias = NDArray[np.floating[Any]]
Mask: TypeAlias = NDArray[np.bool_]

NONE = -1
"""In a column of rows, ids or sizes: there is none, or it is unknown."""
_FEW = 1024


def lookup(values: NDArray[Any], rows: Ints, missing: Any = NONE) -> NDArray[Any]:
    """`values[rows]`, with `missing` where a row is NONE."""
    if not len(values):
        return np.full(len(rows), missing, values.dtype)
    found: NDArray[Any] = values.take(rows) if values.flags.c_contiguous else values[rows]
    np.copyto(found, missing, "unsafe", rows < 0)
    return found


def find(keys: Ints, wanted: Ints) -> Ints:
    """For each wanted key, the first position that has it in `keys`, or NONE. Negative keys never match."""
    known = np.flatnonzero(keys >= 0)
    if not len(known):
        return np.full(len(wanted), NONE, np.int32)
    known = known[np.argsort(keys[known], kind="stable")]
    ordered = keys[known]
    at = np.minimum(np.searchsorted(ordered, wanted), len(known) - 1)
    return np.where(ordered[at] == wanted, known[at], NONE).astype(np.int32)


def sorted_unique(*parts: ArrayLike) -> NDArray[Any]:
    """`np.unique` of all parts. That hashes integers, which takes up to 100 times as long as sorting them."""
    values = np.concatenate(parts, axis=None)
    values.sort()
    is_new = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=is_new[1:])
    return values[is_new]


def without(values: Ints, others: Ints) -> Ints:
    """`np.setdiff1d`, without its hashing."""
    values = sorted_unique(values)
    return values[~np.isin(values, others)]


def sum_by(groups: Ints, values: NDArray[Any], size: int) -> Ints:
    """Exact integer sums for groups 0 to size - 1. Group NONE is left out."""
    sums = np.zeros(size + 1, np.int64)
    np.add.at(sums, groups, values.astype(np.int64, copy=False))
    return sums[:size]


def count_by(groups: Ints, size: int) -> Ints:
    return np.bincount(groups + 1, minlength=size + 1)[1:]


def max_by(groups: Ints, values: Ints, size: int, empty: int = 0) -> Ints:
    return _extreme_by(np.maximum, np.iinfo(np.int64).min, groups, values, size, empty)


def min_by(groups: Ints, values: Ints, size: int, empty: int = 0) -> Ints:
    return _extreme_by(np.minimum, np.iinfo(np.int64).max, groups, values, size, empty)


def _extreme_by(pick: np.ufunc, neutral: int, groups: Ints, values: Ints, size: int, empty: int) -> Ints:
    found = np.full(size + 1, neutral, np.int64)
    pick.at(found, groups, values.astype(np.int64, copy=False))
    found[found == neutral] = empty
    return found[:size]


def median_by(groups: Ints, values: NDArray[Any], size: int) -> Floats:
    """NaN for an empty group."""
    counts = count_by(groups, size)
    ordered = np.append(values[np.lexsort((values, groups))], np.nan)
    first = np.cumsum(counts) - counts
    middle = (ordered[first + (counts - 1) // 2] + ordered[first + counts // 2]) / 2
    return np.where(counts > 0, middle, np.nan)


def median_of_others(groups: Ints, values: NDArray[Any]) -> Floats:
    """For each value, the median of the rest of its group. NaN where it is alone."""
    order = np.lexsort((values, groups))
    counts = np.bincount(groups, minlength=1)
    first, others = (np.cumsum(counts) - counts)[groups], counts[groups] - 1
    place = np.empty(len(order), np.int64)
    place[order] = np.arange(len(order))
    ordered = np.append(values[order], np.nan)
    low, high = first + (others - 1) // 2, first + others // 2
    middle = (ordered[low + (low >= place)] + ordered[high + (high >= place)]) / 2
    return np.where(others > 0, middle, np.nan)


def largest_by(groups: Ints, values: Ints, size: int) -> Ints:
    """The position of each group's largest value, or NONE."""
    is_largest = values == np.append(max_by(groups, values, size), 0)[groups]
    positions = np.flatnonzero(is_largest)
    return min_by(groups[positions], positions, size, NONE)


def group_rows(*columns: Ints) -> tuple[Ints, Ints]:
    """Numbers the distinct combinations of the columns (ids from NONE up), in their sorted order.

    Returns each row's group and each group's first row.
    """
    rows = len(columns[0])
    groups, size = np.zeros(rows, np.int64), 1
    for column in columns:
        width = int(column.max(initial=0)) + 2
        groups *= width
        groups += column
        groups += 1
        if size * width <= max(4 * rows, min(64 * rows, 1 << 24)):
            used, numbers = np.zeros(size * width, bool), np.empty(size * width, np.int32)
            used[groups] = True
            distinct = np.flatnonzero(used)
            numbers[distinct] = np.arange(len(distinct))
            groups = numbers[groups].astype(np.int64)
        else:
            distinct, groups = np.unique(groups, return_inverse=True)
        size = len(distinct)
    return groups.astype(np.int32), min_by(groups, np.arange(rows), size)


def connected(one: Ints, other: Ints, size: int) -> Ints:
    """For each of `size` nodes, the lowest node that these edges connect it with."""
    lowest = np.arange(size)
    while (lowest[one] != lowest[other]).any():
        np.minimum.at(lowest, np.maximum(lowest[one], lowest[other]), np.minimum(lowest[one], lowest[other]))
        while (lowest[lowest] != lowest).any():
            lowest = lowest[lowest]
    return lowest


def ordinals(groups: Ints) -> Ints:
    """How many earlier rows are of the same group."""
    counts = np.bincount(groups, minlength=1)
    found = np.empty(len(groups), np.int64)
    found[order_by(groups)] = np.arange(len(groups))
    within: Ints = found - (np.cumsum(counts) - counts)[groups]
    return within


def rows_by(groups: Ints, size: int) -> list[Ints]:
    """The rows of each of the groups 0 to size - 1, ascending. Group NONE is left out."""
    return np.split(order_by(groups), np.cumsum(np.bincount(groups + 1, minlength=size + 1)))[1:-1]


def order_by(groups: Ints) -> Ints:
    """A stable argsort of group numbers. NumPy sorts 16-bit integers in linear time."""
    return np.argsort(groups.astype(np.int16) if groups.max(initial=0) < 2**15 else groups, kind="stable")


def among(kinds: Ints, *wanted: int) -> Mask:
    """Which entries of a one-byte column have one of the wanted values."""
    found = np.zeros(len(kinds), bool)
    for value in wanted:
        found |= kinds == int(value)
    return found


def search(ordered: Ints, wanted: Ints, side: Literal["left", "right"] = "left") -> Ints:
    """`np.searchsorted`, far faster for many values in a few sorted runs, as the times of events are."""
    if len(wanted) < 4 * len(ordered) + _FEW:
        return np.searchsorted(ordered, wanted, side)
    edges = np.flatnonzero(wanted[1:] < wanted[:-1]) + 1
    if len(wanted) < (len(edges) + 1) * (2 * len(ordered) + _FEW):
        return np.searchsorted(ordered, wanted, side)
    counts = [
        np.diff(run.searchsorted(ordered, "right" if side == "left" else "left"), prepend=0, append=len(run))
        for run in np.split(wanted, edges)
    ]
    return np.repeat(np.tile(np.arange(len(ordered) + 1), len(counts)), np.concatenate(counts))


def smallest(values: NDArray[Any], count: int | None) -> Ints:
    """The first `count` positions of a stable sort, or all of them."""
    if count is None or count >= len(values):
        return np.argsort(values, kind="stable")
    candidates = np.flatnonzero(values <= np.partition(values, count)[count])
    return candidates[np.argsort(values[candidates], kind="stable")[:count]]
