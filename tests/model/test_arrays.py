"""The fast paths of the array helpers against NumPy's and Python's plain ones."""

import numpy as np
import pytest

from profboard.model.arrays import group_rows, order_by, search, sorted_unique, without


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(("known", "runs"), [(0, 1), (1, 1), (50, 1), (50, 4), (50, 5000), (5000, 2)])
def test_search(known, runs, side):
    random = np.random.default_rng(known + runs)
    ordered = np.sort(random.integers(10, 90, known))
    wanted = np.sort(random.integers(0, 100, (runs, 10_000 // runs))).ravel()
    assert search(ordered, wanted, side).tolist() == np.searchsorted(ordered, wanted, side).tolist()


@pytest.mark.parametrize("groups", [[], [3, 0, 3, 1, 0], [2**15, 1, 2**15 - 1, 2**16 + 1, 1]])
def test_order_by(groups):
    assert order_by(np.array(groups, np.int32)).tolist() == sorted(range(len(groups)), key=groups.__getitem__)


@pytest.mark.parametrize("count", [0, 1, 500])
def test_sorted_unique_and_without(count):
    one, other = np.random.default_rng(count).integers(-5, 300, (2, count))
    before = one.tolist()
    assert sorted_unique(one, 7, other).tolist() == sorted({*before, 7, *other.tolist()})
    assert sorted_unique(one).tolist() == sorted(set(before))
    assert without(one, other).tolist() == sorted(set(before) - set(other.tolist()))
    assert one.tolist() == before


@pytest.mark.parametrize("width", [2, 100, 1_000_000])
def test_group_rows(width):
    columns = np.random.default_rng(width).integers(-1, width, (3, 200)).repeat(2, axis=1)
    keys = list(zip(*columns.tolist(), strict=True))
    distinct = sorted(set(keys))
    groups, firsts = group_rows(*columns)
    assert groups.tolist() == [distinct.index(key) for key in keys]
    assert firsts.tolist() == [keys.index(key) for key in distinct]
