"""The light and the detailed recording, with their notes, are one span."""

import json
import shutil

import pytest

import profboard
from profboard.cli.main import main
from profboard.facts.source import call_paths, host_paths
from profboard.model.run_notes import RunNotes
from profboard.views.base.paths import select_path
from tests.support.traces import Trace

NOTES = {
    "version": 1,
    "step_basis": "optimizer",
    "unprofiled_steps_ns": [1000, 2000, 6000],
    "memory": [{"device": "cpu", "parameters_bytes": 8}, {"device": "cuda:1", "optimizer_bytes": 16}],
}


def write_trace(path, steps, frames):
    events = []
    for at, step in enumerate(steps):
        nested = [("user_annotation", f"ProfilerStep#{step}")]
        nested += [("python_function", name) for name in frames] + [("cpu_op", "aten::mm")]
        events += [
            {"ph": "X", "cat": kind, "name": name, "pid": 1, "tid": 1, "ts": 100 * at + depth}
            | {"dur": 100 - 2 * depth}
            for depth, (kind, name) in enumerate(nested)
        ]
    path.write_text(json.dumps({"traceEvents": events}))


@pytest.fixture
def run(tmp_path):
    write_trace(tmp_path / "rank0.7.pt.trace.json", [4, 5, 6], [])
    write_trace(tmp_path / "rank0.7.detailed.pt.trace.json", [8, 9], ["train.py(3): step"])
    (tmp_path / "rank0.7.run_notes.json").write_text(json.dumps(NOTES))
    return tmp_path


def test_both_scopes_have_the_notes(run):
    selection = select_path(run)
    assert [(each.name, [span.name for span in each.spans]) for each in selection.run.workers] == [
        ("rank0", ["7"])
    ]
    light, detailed = selection.scope(), selection.detailed_scope("5")
    assert (light.steps.names, detailed.steps.names, detailed.step) == (["4", "5", "6"], ["8", "9"], "9")
    for scope in (light, detailed):
        notes = scope.profile.extra(RunNotes)
        assert notes.unprofiled_mean_ns == 3000
        assert (notes.held_on(None).parameters_bytes, notes.held_on(1).optimizer_bytes) == (8, 16)
        assert notes.held_on(0) is None


def test_each_view_takes_the_recording_that_it_needs(run):
    loaded = profboard.load(run)
    assert [step.name for step in loaded.overview().steps] == ["4", "5", "6"]
    assert "stacks" not in loaded.overview().environment.options
    assert {row.name: row.calls for row in loaded.source().functions}["train.py(3): step"] == 2
    assert "later steps" in loaded.source().answer
    assert "later steps" in loaded.source().answers["host"]
    one = loaded.source(step=6)
    assert one.functions[0].calls == 1
    assert one.warnings == ["Step 6 was recorded without stacks and memory, so this is step 9."]


def test_a_module_filters_the_light_recording_and_has_its_class_from_the_notes(run):
    write_trace(run / "rank0.7.detailed.pt.trace.json", [8, 9], ["nn.Module: layers.0.up"])
    (run / "rank0.7.run_notes.json").write_text(json.dumps(NOTES | {"modules": {"layers.0.up": "Linear"}}))
    loaded = profboard.load(run)
    assert [row.name for row in loaded.source().classes] == ["Linear"]
    assert [(row.name, row.calls) for row in loaded.operators(module="Linear").rows] == [("aten::mm", 3)]


def test_workers_are_compared_by_the_functions_of_their_detailed_recordings(run):
    for path in list(run.iterdir()):
        shutil.copy(path, run / path.name.replace("rank0", "rank1"))
    spread = profboard.load(run).distributed("spread", kind="function")
    assert [(row.name, row.workers_us) for row in spread.rows] == [("train.py(3): step", [98, 98])]


def test_a_function_and_a_rank_can_be_changed_together(tmp_path):
    for rank in (0, 1):
        for suffix, first in (("", 4), (".detailed", 8)):
            trace = Trace(distributedInfo={"backend": "gloo", "rank": rank, "world_size": 2})
            for step in range(first, first + 2):
                start, work = 1000 * step, 400 * (rank + 1)
                trace.step(step, start, 1000).operator("aten::mm", start + 1, work - 2)
                trace.range("gloo:all_reduce", start + work, 1000 - work)
                if suffix:
                    trace.frame("train.py(3): forward", start, work)
            trace.write(tmp_path / f"rank{rank}.7{suffix}.pt.trace.json")
    result = profboard.load(tmp_path).whatif(change="function:forward=0.5,rank:1")
    # Both then compute for 200 µs, and transfer for 200 µs.
    assert result.predicted_us == pytest.approx(400, rel=0.05)


def test_a_detailed_recording_opens_alone(run):
    (run / "rank0.7.pt.trace.json").unlink()
    assert [step.name for step in profboard.load(run).overview().steps] == ["8", "9"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 99, "memory": 1}, "format version 99"),
        ({"unprofiled_steps_ns": [0]}, "not a file of"),
    ],
)
def test_unreadable_notes_cost_a_warning(run, change, cause):
    (run / "rank0.7.run_notes.json").write_text(json.dumps(NOTES | change))
    assert cause in profboard.load(run).overview().warnings[0]


def write_calls(path, steps):
    """Each step is a list of operators, each with the function that calls it or None."""
    events, now = [], 0
    for number, calls in enumerate(steps):
        spans = [("user_annotation", f"ProfilerStep#{number}", now, 10 * len(calls) + 1)]
        for name, function in calls:
            spans += [("python_function", function, now + 1, 9)] * bool(function)
            spans += [("cpu_op", name, now + 2, 6), ("cpu_op", "aten::empty", now + 3, 1)]
            now += 10
        now += 1
        events += [
            {"ph": "X", "cat": kind, "name": name, "pid": 1, "tid": 1, "ts": start, "dur": length}
            for kind, name, start, length in spans
        ]
    path.write_text(json.dumps({"traceEvents": events}))


def test_light_steps_borrow_stacks_only_where_they_are_certain(tmp_path):
    encode, decode, log = "a.py(1): encode", "a.py(5): decode", "a.py(9): log"
    usual = [("aten::mm", encode), ("aten::mm", decode), ("aten::item", log)]
    write_calls(tmp_path / "rank0.7.detailed.pt.trace.json", [usual, usual])
    light = [["aten::mm", "aten::mm", "aten::item"], ["aten::mm", "aten::item", "aten::item", "aten::cos"]]
    write_calls(tmp_path / "rank0.7.pt.trace.json", [[(name, None) for name in step] for step in light])
    profile = select_path(tmp_path).profile()
    sources = [
        (profile.names[name], call_paths(profile).source_name(path))
        for name, path in zip(profile.host.name, host_paths(profile), strict=True)
    ]
    # The second step has one product, which could be either of the two. Only `log` ever calls item.
    expected = [encode, decode, log, None, log, log, None]
    assert [source for name, source in sources if name in light[1]] == expected
    assert [source for name, source in sources if name == "aten::empty"] == expected
    assert not len(profile.frames)


def gate(run, base_ns, new_ns, *flags):
    """Both sides have the same traces."""
    for name, times in (("base", base_ns), ("new", new_ns)):
        (run / name).mkdir(exist_ok=True)
        for path in run.glob("*.trace.json"):
            shutil.copy(path, run / name)
        (run / name / "rank0.7.run_notes.json").write_text(json.dumps(NOTES | {"unprofiled_steps_ns": times}))
    return main(["compare", str(run / "base"), str(run / "new"), "--fail-above", "10", *flags])


def test_the_gate_judges_unprofiled_times(run, capsys):
    assert gate(run, [49_000, 51_000], [59_000, 61_000]) == 3
    assert "The step without the profiler is 20.00% slower" in capsys.readouterr().err
    result = profboard.load(run / "new").compare(base=run / "base")
    assert (result.unprofiled.base_us, result.unprofiled.new_us, result.delta_us) == (50, 60, 0)
    assert result.answer.startswith(
        "The step without the profiler is 20.0% slower: 50.0 µs → 60.0 µs. "
        "Under the profiler: 100 µs → 100 µs."
    )
    assert gate(run, [49_000, 51_000], [55_000, 55_000]) == 0


def test_the_gate_judges_recorded_steps_unless_both_sides_are_timed(run):
    assert gate(run, [50_000], [90_000], "--step", "5", "--base-step", "5") == 0
    assert gate(run, [], [190_000]) == 0
    result = profboard.load(run / "new").compare(base=run / "base")
    assert result.unprofiled is None
    assert "Only the new profile was timed without the profiler" in result.warnings[0]
