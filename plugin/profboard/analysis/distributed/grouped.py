"""Medians and positions within groups."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from profboard.model.arrays import Floats, Ints, count_by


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


def ordinals(groups: Ints) -> Ints:
    """How many earlier rows are of the same group."""
    counts = np.bincount(groups, minlength=1)
    found = np.empty(len(groups), np.int64)
    found[np.argsort(groups, kind="stable")] = np.arange(len(groups))
    within: Ints = found - (np.cumsum(counts) - counts)[groups]
    return within
