import csv
import io
import shutil

import pytest

import profboard
from profboard.cli.main import main
from profboard.errors import UnreadableError
from profboard.views.base.paths import select_path
from tests.support.reports import simple_report
from tests.support.samples import DEMO, public
from tests.support.traces import Trace

SECOND = 1e6
LOOP = {"run_training_epoch": 90, "run_training_batch": 60, "training_step": 30}


def tree(report, unit=SECOND):
    return [
        (row.indent, row.name, row.total_us / unit, row.unaccounted_us and row.unaccounted_us / unit)
        for row in report.rows
    ]


def reports_of(folder, text):
    (folder / "fit-perf.txt").write_text(text)
    return profboard.load(folder).actions().reports


def test_each_rank_has_its_nesting_and_unaccounted_time_and_nothing_is_summed(tmp_path):
    for rank in (0, 1):
        (tmp_path / f"fit-perf-{rank}.txt").write_text(simple_report(100, LOOP))
    reports = profboard.load(tmp_path).actions().reports
    assert [(each.stage, each.rank) for each in reports] == [("fit", 0), ("fit", 1)]
    for report in reports:
        assert tree(report) == [
            (0, "Total", 100, 10),
            (1, "run_training_epoch", 90, 30),
            (2, "run_training_batch", 60, 30),
            (3, "training_step", 30, None),
        ]
        assert [row.total_share for row in report.rows] == [1, 0.9, 0.6, 0.3]


def test_ranks_are_side_by_side_whichever_worker_is_selected(tmp_path):
    (tmp_path / "fit-perf-0.txt").write_text(simple_report(100, LOOP | {"save": 1}))
    (tmp_path / "fit-perf-10.txt").write_text(simple_report(100, LOOP | {"training_step": 55}))
    (tmp_path / "fit-perf-2.txt").write_text(simple_report(100, LOOP | {"run_training_epoch": 93}))
    (tmp_path / "fit-other-1.txt").write_text(simple_report(900, {"training_step": 800}))
    (tmp_path / "test-perf-0.txt").write_text(simple_report(9, {"test_step": 8}, "TEST"))
    Trace().operator("aten::mm", 0, 5).write(tmp_path / "zeta.1.pt.trace.json")
    results = [profboard.load(tmp_path, worker=worker).actions() for worker in (None, "test-perf-0")]
    assert results[0] == results[1]
    assert [each.stage for each in results[0].reports] == ["fit"] * 4 + ["test"]
    (comparison,) = results[0].ranks
    assert comparison.ranks == [0, 2, 10]
    assert [(row.name, row.spread_us) for row in comparison.rows] == [
        ("training_step", 25 * SECOND),
        ("run_training_epoch", 3 * SECOND),
        ("run_training_batch", 0),
        ("save", None),
    ]
    assert comparison.rows[3].totals_us == [SECOND, None, None]
    assert "training_step, where rank 10 takes 25.0 s longer than rank 0" in results[0].answer


def test_the_answer_names_the_slow_loader_and_the_wait_for_it(tmp_path):
    for rank, (load, backward) in enumerate([(1, 31), (28, 3)]):
        actions = {"run_training_batch": backward + 2, "train_dataloader_next": load, "training_step": 2}
        actions |= {"backward": backward, "on_after_backward": 0.1, "run_training_epoch": 35}
        (tmp_path / f"fit-perf-{rank}.txt").write_text(simple_report(100, actions))
    assert profboard.load(tmp_path).actions().answer == (
        "Rank 1 holds up the others in train_dataloader_next, where it takes 27.0 s longer. "
        "They wait for it in backward."
    )


@pytest.mark.parametrize(
    ("others", "third", "late"),
    [
        ({"backward": 30}, {"training_step": 30}, (2, "training_step", 20, "backward")),
        # Buffers are broadcast before the forward pass, so the wait can be there.
        (
            {"training_step": 30},
            {"train_dataloader_next": 30},
            (2, "train_dataloader_next", 20, "training_step"),
        ),
        ({"backward": 30}, {}, (2, None, 20, "backward")),
        ({"backward": 11}, {"train_dataloader_next": 11}, None),
        ({}, {"train_dataloader_next": 30}, None),
        ({"on_train_batch_end": 30}, {"training_step": 30}, None),
    ],
    ids=["compute", "wait in forward", "in no action", "noise", "nobody waits", "either may be the wait"],
)
def test_which_of_four_ranks_is_late(tmp_path, others, third, late):
    usual = dict.fromkeys(["training_step", "backward", "train_dataloader_next", "on_train_batch_end"], 10)
    for rank in range(4):
        actions = {"run_training_epoch": 70} | usual | (third if rank == 2 else others)
        (tmp_path / f"fit-perf-{rank}.txt").write_text(simple_report(100, actions))
    found = profboard.load(tmp_path).actions().ranks[0].late
    assert (found and (found.rank, found.action, found.delay_us / SECOND, found.waiting_in)) == late


def test_the_recorded_job_whose_second_rank_loads_slowly():
    result = profboard.load(DEMO / "lightning_ranks").actions()
    late = result.ranks[0].late
    assert (late.rank, late.action) == (1, "[_TrainingEpochLoop].train_dataloader_next")
    assert late.delay_us == pytest.approx((2.3718 - 0.10335) * SECOND)
    assert result.answer.startswith(
        "Rank 1 holds up the others in [_TrainingEpochLoop].train_dataloader_next"
    )


def test_an_older_function_report_names_its_innermost_action():
    result = profboard.load(public("lightning_advanced")).actions()
    assert result.answer == "In fit, the longest single action is training_step, at 8.90 s."
    assert tree(result.reports[0], 1000)[1:4] == [
        (1, "run_training_batch", 8904, 4),
        (2, "model_forward", 8900, 1),
        (3, "training_step", 8899, None),
    ]


def test_an_action_whose_count_stops_at_an_inner_one_has_no_total():
    """The file gives run_training_batch 0.003 s, although training_step takes 0.360 s inside it."""
    result = profboard.load(DEMO / "lightning_advanced").actions()
    totals = {row.name.rpartition(".")[2]: row.total_us for row in result.reports[0].rows}
    assert totals["training_step"] == 360_000
    unknown = {name for name, total in totals.items() if total is None}
    assert {"run_training_epoch", "run_training_batch", "optimizer_step", "backward"} <= unknown
    assert f"The time of {len(unknown)} actions is unknown" in result.answer


def test_a_module_that_runs_in_two_actions_exceeds_neither(tmp_path):
    trace = Trace().range("[pl][profile]training_step", 0, 10).range("[pl][profile]validation_step", 20, 8)
    trace.range("[pl][module]net", 1, 8).range("[pl][module]net", 21, 6)
    trace.range("[pl][module]layer", 2, 5).range("[pl][module]layer", 22, 4)
    trace.write(tmp_path / "w.1.pt.trace.json")
    assert tree(profboard.load(tmp_path).actions().reports[0], 1)[1:] == [
        (1, "training_step", 10, 2),
        (2, "net", 8, 3),
        (3, "layer", 5, None),
        (1, "validation_step", 8, 2),
        (2, "net", 6, 2),
        (3, "layer", 4, None),
    ]


@pytest.mark.parametrize("worker", ["zeta", "fit-perf"])
def test_a_run_with_a_trace_and_a_report_opens_on_the_trace(tmp_path, worker):
    (tmp_path / "fit-perf.txt").write_text(simple_report(100, LOOP))
    Trace().operator("aten::mm", 0, 5).write(tmp_path / f"{worker}.1.pt.trace.json")
    assert select_path(tmp_path).span.main.file.name == f"{worker}.1.pt.trace.json"
    assert len(profboard.load(tmp_path).actions().reports) == 1


def test_unknown_actions_are_not_subtracted_and_too_much_inside_is_unknown(tmp_path):
    (report,) = reports_of(tmp_path, simple_report(100, LOOP | {"mine": 95, "[Loop].val_next": 40}))
    rows = {row.name: (row.parent, row.nesting, row.unaccounted_us) for row in report.rows}
    assert rows["Total"] == (None, "inside", 10 * SECOND)
    assert rows["mine"] == (None, "unknown", None)
    assert rows["[Loop].val_next"] == ("run_training_epoch", "partly", None)
    assert rows["run_training_epoch"] == (None, "inside", None)


def test_when_gradients_accumulate_the_optimizer_step_does_not_hold_all_training_steps(tmp_path):
    actions = {"run_training_batch": (60, 8), "[M]m.optimizer_step": (35, 2), "[S]s.training_step": (40, 8)}
    (report,) = reports_of(tmp_path, simple_report(100, actions))
    assert tree(report)[1:] == [
        (1, "run_training_batch", 60, 20),
        (2, "[S]s.training_step", 40, None),
        (2, "[M]m.optimizer_step", 35, None),
    ]


def test_annotations_of_a_trace_are_listed_even_where_steps_cross_them(tmp_path):
    trace = Trace(Framework="pytorch-lightning").step(1, 0, 30).step(2, 30, 70)
    trace.range("[pl][profile]optimizer_step", 10, 60).range("[pl][profile]backward", 40, 20)
    trace.range("[pl][module]torch.nn.Linear: net", 12, 8).range("[pl][module]torch.nn.Linear: net", 80, 2)
    trace.kernel("gemm", 200, 7, launch=(45, 1), tid=2)
    trace.write(tmp_path / "fit-perf-3-[Strategy]S.training_step.1.pt.trace.json")
    (report,) = profboard.load(tmp_path).actions().reports
    assert (report.stage, report.rank, report.form) == ("fit", 3, "trace")
    assert tree(report, 1) == [
        (0, "Total", 100, 38),
        (1, "optimizer_step", 60, 32),
        (2, "backward", 20, None),
        (2, "torch.nn.Linear: net", 8, None),
        (1, "torch.nn.Linear: net", 2, None),
    ]
    assert [(row.kind, row.calls, row.nesting, row.device_us) for row in report.rows[2:]] == [
        ("action", 1, "inside", 7),
        ("module", 1, "inside", 0),
        ("module", 1, "inside", 0),
    ]


def test_names_that_nest_in_a_circle_are_all_listed(tmp_path):
    trace = Trace()
    for at, (outer, inner) in enumerate(["ab", "ba"]):
        trace.range(f"[pl][profile]{outer}", 100 * at, 50)
        trace.range(f"[pl][profile]{inner}", 100 * at + 1, 48).range(
            f"[pl][profile]{outer}", 100 * at + 2, 46
        )
        trace.range(f"[pl][profile]{inner}", 100 * at + 3, 44)
    trace.write(tmp_path / "w.1.pt.trace.json")
    (report,) = profboard.load(tmp_path).actions().reports
    assert sorted((row.indent, row.total_us) for row in report.rows[1:]) == sorted(
        2 * [(1, 50), (2, 48), (3, 46), (4, 44)]
    )


def test_the_traces_of_all_ranks_are_compared(tmp_path):
    for rank, duration in enumerate([10, 25]):
        trace = Trace(distributedInfo={"rank": rank}).range("[pl][profile]load", 0, duration)
        trace.write(tmp_path / f"host_{900 + rank}.{rank}.pt.trace.json")
    (comparison,) = profboard.load(tmp_path).actions().ranks
    assert (comparison.ranks, comparison.rows[0].spread_us) == ([0, 1], 15)


def test_a_damaged_report_costs_only_a_warning_while_another_is_sound(tmp_path):
    (tmp_path / "fit-perf-0.txt").write_text(simple_report(100, LOOP).replace("60.0", "sixty"))
    with pytest.raises(UnreadableError, match=r"fit-perf-0\.txt: line 9 "):
        profboard.load(tmp_path).actions()
    (tmp_path / "fit-perf-1.txt").write_text(simple_report(100, LOOP))
    result = profboard.load(tmp_path).actions()
    assert [each.rank for each in result.reports] == [1]
    assert "fit-perf-0.txt: line 9 " in result.warnings[0]


def test_without_reports_the_view_says_how_to_record_one():
    result = profboard.load(DEMO / "dynamo_regions").actions()
    assert result.reports == [] and "SimpleProfiler" in result.answer


def test_the_command_prints_the_tree_and_exports_rows_and_functions(tmp_path, capsys):
    def printed(*arguments):
        assert main(["actions", str(tmp_path), *arguments]) == 0
        return capsys.readouterr().out

    (tmp_path / "fit-perf-0.txt").write_text(simple_report(100, LOOP))
    lines = printed().splitlines()
    columns = [next(line.index(name) for line in lines[1:] if name in line) for name in LOOP]
    assert [column - columns[0] for column in columns] == [0, 2, 4]
    rows = list(csv.DictReader(io.StringIO(printed("--format", "csv"))))
    assert [(row["stage"], row["rank"], row["name"]) for row in rows] == [
        ("fit", "0", n) for n in ["Total", *LOOP]
    ]
    shutil.copy(DEMO / "lightning_advanced/fit-perf.txt", tmp_path)
    assert "adam.py:35(__init__)" in printed("--table", "reports.functions")
