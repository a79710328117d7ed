"""Results that were made ahead of time are those that a request would have made."""

import pytest

import profboard
from profboard.store.jobs import Job
from profboard.views.base import view
from profboard.views.base.paths import select_path
from profboard.views.base.view import preparations
from tests.support.samples import DEMO


def results(run):
    loaded = profboard.load(DEMO / run)
    views = ["overview", "operators", "kernels", "findings", "whatif", "idle", "source", "compile", "compare"]
    by_module = "select module, source, count(*) from host group by all order by all"
    return [getattr(loaded, name)().to_dict() for name in views] + [loaded.query(by_module).to_dict()]


@pytest.mark.parametrize("run", ["gpt_sync_bound", "memory_leak", "ddp_straggler"])
def test_prepared_results_are_the_same(run, tmp_path, monkeypatch):
    monkeypatch.setenv("PROFBOARD_CACHE", str(tmp_path / "on request"))
    wanted = results(run)

    monkeypatch.setenv("PROFBOARD_CACHE", str(tmp_path / "ahead"))
    monkeypatch.setattr(view, "LARGE_EVENTS", 0)
    monkeypatch.setattr("profboard.store.jobs._HUGE_EVENTS", 0)
    selection = select_path(DEMO / run)
    source = selection.span.main
    Job(source, selection.store.cache.entry(source), prepare=preparations).run(lambda share: None)
    if run == "gpt_sync_bound":
        for computation in (
            "views.overview.overview",
            "views.operators.operators",
            "views.kernels.kernels",
            "views.whatif.what_if",
            "views.idle.idle",
            "views.source.source",
            "views.compile.compile_report",
            "facts.source.host_paths",
            "analysis.findings.report.Budget",
            "analysis.compare.digest.sample_of",
        ):
            monkeypatch.setattr(f"profboard.{computation}", None)
    assert results(run) == wanted
