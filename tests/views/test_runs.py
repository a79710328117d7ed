"""The table of all runs has the figures of the other views."""

import json

import pytest

import profboard
from profboard.cli.main import main
from tests.support.samples import DEMO
from tests.support.serving import get, one_kernel, serve
from tests.support.traces import Trace


@pytest.mark.parametrize("name", ["gpt_eager", "gpt_sync_bound", "ddp_straggler", "memory_leak"])
def test_a_runs_figures_are_those_of_its_views(name):
    row, run = get(serve(DEMO / name), "runs/figures").json, profboard.load(DEMO / name)
    overview, memory = run.overview(), run.memory()
    assert row["step_us"] == overview.mean_step_us
    assert [row["utilisation_share"]] == ([each.utilisation_share for each in overview.devices[:1]] or [None])
    peaks = {each.name: each.peak_allocated_bytes for each in memory.devices}
    assert (row["peak_place"], row["peak_bytes"]) == (memory.place, peaks.get(memory.place))
    assert (row["top_finding"] or "Nothing major") in run.findings().answer


def test_a_run_without_times_is_not_judged_and_has_lost_no_finding(tmp_path):
    Trace().write(tmp_path / "w.pt.trace.json")
    assert get(serve(tmp_path), "runs/figures").json["is_judged"] is False
    assert get(serve(DEMO / "gpt_compiled"), "runs/figures").json["is_judged"] is True
    empty, slow = profboard.load(tmp_path), profboard.load(DEMO / "tutorial_slow")
    assert slow.findings().findings
    assert empty.compare(slow).findings == slow.compare(empty).findings == []


def test_the_command_goes_on_after_a_broken_run(tmp_path, capsys):
    one_kernel(250).write(tmp_path / "good" / "w.pt.trace.json")
    Trace().operator("aten::mm", 0, 5).write(tmp_path / "stepless" / "w.pt.trace.json")
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken" / "w.pt.trace.json").write_text('{"traceEvents": 3}')
    assert main(["runs", str(tmp_path), "--figures", "--format", "json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    figures = [(each["run"], each["step_us"], each["utilisation_share"]) for each in printed["runs"]]
    assert figures == [("good", 1000, 0.25), ("stepless", None, None)]
    assert printed["warnings"][0].startswith("broken: ")
