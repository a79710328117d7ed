"""What views ask of the store is worked out once, and belongs to its files and scope."""

import shutil

import numpy as np
import pytest

from profboard.facts.scope import Scope
from profboard.model.derived import derived
from profboard.model.profile import Profile
from profboard.store.disk import PROFILE
from profboard.store.service import Store
from profboard.views.base.paths import select_path
from tests.support.samples import DEMO
from tests.support.serving import one_kernel, write_ranks

calls = []


def step_names(scope: Scope):
    calls.append(scope.step)
    return [scope.steps.names[at] for at in scope.chosen]


def extra_count(scope: Scope):
    return len(scope.profile.extras)


@derived
def kernel_times(profile: Profile):
    calls.append("times")
    return profile.device.end - profile.device.start


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    calls.clear()
    monkeypatch.setenv("PROFBOARD_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.mark.parametrize("has_disk", [True, False])
def test_each_scope_is_worked_out_once_and_each_caller_gets_a_copy(tmp_path, monkeypatch, has_disk):
    path = one_kernel().step(2, 1000, 1000).operator("aten::mm", 1000, 50).write(tmp_path / "w.json")
    if not has_disk:
        monkeypatch.setenv("PROFBOARD_CACHE", str(path / "cache"))
    selection = select_path(path)
    selection.derive(step_names, "1").append("spoilt")
    assert [selection.derive(step_names, step) for step in "121"] == [["1"], ["2"], ["1"]]
    assert calls == ["1", "2"]


def test_a_cached_value_brings_the_warnings_of_a_profile_that_is_not_opened(tmp_path, monkeypatch):
    path = tmp_path / "w.json"
    path.write_bytes(one_kernel().text()[:-20])
    first = select_path(path)
    first.derive(step_names)
    wanted = first.profile().warnings
    monkeypatch.setattr(Store, "profile", None)
    later = select_path(path)
    assert later.derive(step_names) == ["1"]
    assert wanted and set(wanted) <= set(later.warnings)


def test_a_command_gets_a_large_file_s_value_from_the_loader_that_parses_it(tmp_path, monkeypatch):
    monkeypatch.setattr("profboard.store.service._MOST_OWN_BYTES", 0)
    path = one_kernel().write(tmp_path / "w.json")
    selection = select_path(path)
    assert (selection.derive(step_names), calls) == (["1"], [])
    entry = selection.store.cache.entry(selection.span.main)
    assert len(entry.get(PROFILE).device) == 1

    entry.remove(PROFILE)
    assert select_path(path).derive(step_names) == ["1"]
    assert not entry.has(PROFILE)


def test_a_damaged_file_is_parsed_once_too(tmp_path, monkeypatch):
    path = tmp_path / "w.json"
    path.write_bytes(one_kernel().text()[:-20])
    diagnostics = select_path(path).profile().diagnostics
    monkeypatch.delattr("profboard.parsers.kineto.parse")
    assert select_path(path).profile().diagnostics == diagnostics != ()


def test_a_companion_that_arrives_changes_the_value(tmp_path):
    (snapshot,), (trace,) = ((DEMO / "memory_leak").glob(each) for each in ("*pickle*", "*.pt.trace.json*"))
    shutil.copy(trace, tmp_path)
    alone = select_path(tmp_path).derive(extra_count)
    shutil.copy(snapshot, tmp_path)
    assert select_path(tmp_path).derive(extra_count) == alone + 1


def test_an_analysis_finds_the_cached_value_of_a_profile(tmp_path):
    path = one_kernel(250).write(tmp_path / "w.json")
    select_path(path).derive(kernel_times)
    later = select_path(path)
    later.derive(kernel_times)
    assert (kernel_times(later.profile()).tolist(), calls) == ([250_000], ["times"])


def test_many_workers_give_their_values_in_order_and_a_bad_file_its_error(tmp_path):
    write_ranks(tmp_path, 3)[1].write_text("<html>")
    selection = select_path(tmp_path)
    first, bad, last = selection.derive_each(kernel_times, [each.spans[0] for each in selection.run.workers])
    assert np.r_[first, last].tolist() == [100_000, 102_000]
    assert "Cannot read rank1" in str(bad) and not selection.is_cacheable
