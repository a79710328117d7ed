import weakref

import numpy as np
import pytest

from profboard.facts.scope import Scope
from profboard.model import derived as memo
from profboard.model.derived import derived, once, recall
from tests.support.traces import Trace

MB = 1_000_000


class Owner:
    pass


def test_the_values_of_all_profiles_share_one_budget_and_go_by_their_last_use(monkeypatch):
    monkeypatch.setattr(memo, "MOST_BYTES", 2.5 * MB)
    made = []

    @derived
    def columns(profile, name):
        made.append(name)
        return {"columns": (np.zeros(MB, np.uint8),)}

    profiles = {name: Trace().profile() for name in "abc"}
    for name in "abacab":
        columns(profiles[name], name)
    assert made == list("abcb")


def test_a_small_value_outlasts_larger_ones_that_were_used_later(monkeypatch):
    monkeypatch.setattr(memo, "MOST_BYTES", 2.5 * MB)
    owner = Owner()
    for key, size in {"steps": 1, "a": MB, "b": MB, "c": MB}.items():
        once(owner, key, lambda size=size: np.zeros(size, np.uint8))
    assert [key for key in ("steps", "a", "b", "c") if recall(owner, key) is not None] == ["steps", "b", "c"]


def test_making_room_for_a_loader_drops_large_values_and_keeps_the_rest():
    owner, profile = Owner(), Trace().profile()
    for key, value in {"profile": profile, "large": np.zeros(8 * MB, np.uint8), "small": b"x"}.items():
        once(owner, key, lambda value=value: value)
    memo.drop_large_values()
    assert [key for key in ("profile", "large", "small") if recall(owner, key) is not None] == [
        "profile",
        "small",
    ]


def test_each_scope_has_its_own_value_which_goes_with_the_profile():
    columns = derived(lambda scope: np.zeros(1))
    profile = Trace().profile()
    assert columns(Scope(profile)) is columns(Scope(profile)) is not columns(Scope(profile, "1"))
    value = weakref.ref(columns(Scope(profile)))
    del profile
    assert value() is None


def test_the_two_latest_profiles_stay_open_however_large(monkeypatch):
    monkeypatch.setattr(memo, "MOST_BYTES", 1)
    store = Owner()
    for name in "abc":
        once(store, name, Trace().profile)
    once(store, "value", lambda: b"x")
    assert [name for name in "abc" if recall(store, name)] == ["b", "c"]


def test_a_failure_is_not_kept():
    owner = Owner()
    with pytest.raises(ZeroDivisionError):
        once(owner, "key", lambda: 1 / 0)
    assert once(owner, "key", lambda: 2) == 2
