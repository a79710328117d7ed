import csv
import io
import json

import pytest

import profboard
from profboard.cli.main import main
from profboard.views import view_names
from tests.support.samples import DEMO
from tests.support.traces import Trace

HOSTILE = "=cmd|'\x1b[2J[bold]<b>"


@pytest.fixture
def run(tmp_path):
    for worker, duration in [("a", 100), ("b", 2500)]:
        trace = Trace().step(1, 0, 5000).operator("aten::mm", 0, 50).kernel(HOSTILE, 60, duration, (10, 5))
        trace.write(tmp_path / "run" / f"{worker}.7.pt.trace.json")
    return str(tmp_path / "run")


def output(capsys, *argv):
    assert main(argv) == 0
    return capsys.readouterr().out


def test_json_is_what_python_gives(capsys, run):
    printed = json.loads(
        output(capsys, "kernels", run, "--worker", "b", "--group", "launch", "--format", "json")
    )
    assert printed == profboard.load(run, worker="b").kernels(group="launch").to_dict()
    assert (printed["rows"][0]["name"], printed["rows"][0]["total_us"]) == (HOSTILE, 2500)


@pytest.mark.parametrize("view", sorted(set(view_names()) - {"compare", "query"}))
def test_a_large_file_s_loader_gives_the_same_answer(capsys, run, tmp_path, monkeypatch, view):
    answers = []
    for most_own_bytes in (1 << 30, 0):
        monkeypatch.setattr("profboard.store.service._MOST_OWN_BYTES", most_own_bytes)
        monkeypatch.setenv("PROFBOARD_CACHE", str(tmp_path / f"cache{most_own_bytes}"))
        answers.append(output(capsys, view, run, "--format", "json"))
    assert answers[0] == answers[1]


def test_a_table_has_units_and_no_control_characters(capsys, run):
    printed = output(capsys, "kernels", run, "--worker", "b", "--step", "1")
    assert "2.50 ms" in printed and r"\x1b[2J[bold]<b>" in printed
    assert "\x1b" not in printed


def test_csv_has_no_formulas(capsys, run):
    (row,) = csv.DictReader(io.StringIO(output(capsys, "kernels", run, "--format", "csv")))
    assert row["name"].startswith("'=cmd")
    assert (row["total_us"], row["tensor_cores"]) == ("100.0", "")


def test_another_table_and_a_part(capsys, run, tmp_path):
    output(
        capsys, "overview", run, "--format", "csv", "--table", "phases", "-o", str(tmp_path / "phases.csv")
    )
    assert (tmp_path / "phases.csv").read_text().splitlines()[2].startswith("forward,1,50.0")
    assert "cudaLaunchKernel" in output(capsys, "operators", run, "--part", "children", "--name", "aten::mm")


def test_runs(capsys, run, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    printed = json.loads(output(capsys, "runs", str(tmp_path), "--format", "json"))
    assert printed["runs"] == [{"name": "run", "workers": [{"name": name, "spans": ["7"]} for name in "ab"]}]
    assert [each["path"] for each in printed["skipped"]] == ["config.json"]
    assert "config.json" in output(capsys, "runs", str(tmp_path))


@pytest.mark.parametrize("view", view_names())
def test_every_view_has_help(capsys, view):
    with pytest.raises(SystemExit, match="0"):
        main([view, "--help"])
    assert f"usage: profboard {view}" in capsys.readouterr().out


def test_exit_statuses(capsys, run, tmp_path):
    (tmp_path / "bad.pt.trace.json").write_text("junk")
    for argv, status, message in [
        (["overview", str(tmp_path / "missing")], 1, "No such file"),
        (["overview", str(tmp_path / "bad.pt.trace.json")], 1, "Cannot read bad.pt.trace.json"),
        (["runs", str(tmp_path / "missing")], 1, "No such file"),
        (["overview", run, "--worker", "c"], 2, "Choose from: a, b"),
        (["operators", run, "--top", "3"], 2, "--top"),
    ]:
        assert main(argv) == status
        assert message in capsys.readouterr().err


def test_python_refuses_unknown_views_and_options(run):
    with pytest.raises(AttributeError, match="kernel"):
        profboard.load(run).kernel()
    with pytest.raises(profboard.UsageError, match="grup"):
        profboard.load(run).kernels(grup="name")
    assert profboard.load(run).overview(step=1).steps[0].name == "1"


@pytest.mark.parametrize("arguments", [["whatif", "--change", "rank:2"], ["distributed", "--part", "gain"]])
def test_a_single_prediction_is_a_row_of_csv(arguments, capsys):
    assert main([arguments[0], str(DEMO / "ddp_straggler"), *arguments[1:], "--format", "csv"]) == 0
    (row,) = csv.DictReader(capsys.readouterr().out.splitlines())
    assert float(row["gain_us"]) == pytest.approx(173_000, rel=0.2)
