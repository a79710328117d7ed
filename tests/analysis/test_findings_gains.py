"""Predicted gains against what the changes really gained."""

import inspect
import re

import pytest
from msgspec.structs import replace
from pytest import approx

import profboard
from profboard.analysis.compare.digest import digest
from profboard.analysis.compare.rows import Pair
from profboard.analysis.findings.advice import _ADVICE, advice
from profboard.cli.main import main
from profboard.views.base.paths import select_path
from tests.support.samples import DEMO, experiments, measured, public

ADVISED_BY = {
    "fused_optimizer": "optimizer_loop",
    "no_checkpointing": "recomputation",
    "sdpa": "unfused_attention",
    "no_anomaly_mode": "debug_mode",
}
CHANGED = [each for each in experiments() if len(measured(each)) > 1]


def by_kind(result):
    return {each.kind: each for each in result.findings}


@pytest.mark.parametrize("recording", CHANGED, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_the_range_holds_the_measured_gain(recording):
    result = profboard.load(recording).findings()
    ((change, after),) = [each for each in measured(recording).items() if each[0] != "base"]
    finding, step = by_kind(result)[ADVISED_BY[change]], result.unprofiled_step_us
    assert finding is result.findings[0]
    assert finding.gain_low_us / step - 0.05 <= after["gain_share"] <= finding.gain_high_us / step + 0.05


@pytest.mark.parametrize(
    "run", [*(each for each in sorted(DEMO.iterdir()) if each.is_dir())], ids=lambda run: run.name
)
def test_no_range_is_wider_than_three_tenths_of_the_step(run):
    result = profboard.load(run).findings()
    widths = [each.gain_high_us - each.gain_low_us for each in result.findings if each.gain_us is not None]
    assert max(widths, default=0) <= 0.3 * (result.unprofiled_step_us or 0)


def test_compiling_is_advised_where_it_gained_and_not_afterwards():
    eager, compiled = profboard.load(DEMO / "gpt_eager"), profboard.load(DEMO / "gpt_compiled")
    finding = eager.findings().findings[0]
    assert finding.gain_low_us <= 7500 <= finding.gain_high_us
    assert "torch.compile" in finding.advice and "LayerNorm" in finding.evidence
    assert not any("compil" in each.advice for each in compiled.findings().findings)

    comparison = compiled.compare(eager)
    (gone,) = [row for row in comparison.findings if row.status == "gone"]
    assert (gone.kind, gone.predicted_gain_us) == ("unfused_elementwise", finding.gain_us)
    assert gone.gained_us == approx(7500, rel=0.02)
    assert "predicted" in comparison.answer and "gained 7.45 ms" in comparison.answer


def test_a_busy_device_gets_advice():
    assert profboard.load(public("h100_qwen")).findings().findings[0].kind == "unfused_elementwise"


def test_the_loader_comes_before_the_conversions_that_it_hides():
    result = profboard.load(DEMO / "resnet_input_bound").findings()
    plan = {each.kind: each for each in result.plan}
    assert list(plan).index("input_pipeline") == 0 < list(plan).index("memory_layout")
    assert plan["memory_layout"].gain_us > 2 * by_kind(result)["memory_layout"].gain_us


def test_the_gaps_after_blocking_calls_belong_to_them():
    found = by_kind(profboard.load(DEMO / "gpt_sync_bound").findings())
    assert found["host_sync"].source.endswith("log_gradient_norms")
    assert "launch_bound" not in found


@pytest.mark.parametrize("name", ["resnet_input_bound", "ddp_straggler", "gpt_launch_bound"])
def test_what_if_agrees_with_each_gain_and_with_the_plan(name):
    run = profboard.load(DEMO / name)
    result = run.findings()
    for each in result.findings:
        assert run.whatif(change=f"finding:{each.kind}").gain_us == approx(each.gain_us, abs=1)
    whole = run.whatif(change=",".join(f"finding:{each.kind}" for each in result.plan))
    assert whole.unprofiled_predicted_us == approx(result.plan[-1].step_us)
    if "straggler" in by_kind(result):
        assert result.findings[0].gain_us == approx(run.whatif(change="rank:2").gain_us, rel=0.001)


def test_the_terminal_shows_each_finding_whole(capsys):
    main(["findings", str(DEMO / "resnet_input_bound")])
    text = " ".join(capsys.readouterr().out.split())
    findings = profboard.load(DEMO / "resnet_input_bound").findings().findings
    assert findings
    for each in findings:
        assert all(
            " ".join(part.split()) in text
            for part in (each.worth(), each.evidence, each.advice, each.code or "")
        )


def test_the_trainers_arguments_in_the_advice_exist():
    transformers = pytest.importorskip("transformers")
    calls = [
        each.trainer for each in _ADVICE.values() if (each.trainer or "").startswith("TrainingArguments")
    ]
    named = {name for call in calls for name in re.findall(r"(\w+)=", call)}
    assert len(named) > 10
    assert named <= set(inspect.signature(transformers.TrainingArguments).parameters)


@pytest.mark.parametrize(
    "name",
    [
        "loader_workers",
        "faster_loader",
        "sync_scalar",
        "pinned_batches",
        "fused_optimizer",
        "graphs",
        "compile",
        "channels_last",
        "bfloat16",
        "float16",
        "padding",
    ],
)
def test_advice_for_paddle_names_nothing_of_pytorch(name):
    assert not re.search(
        "torch|fused=|pin_memory|CUDA graphs", " ".join(filter(None, advice(name, "paddle")))
    )


@pytest.mark.parametrize(("left_share", "is_fixed"), [(0.02, True), (0.9, False)])
def test_a_fault_that_has_nearly_gone_counts_as_fixed(left_share, is_fixed):
    base = digest(select_path(DEMO / "tutorial_slow").scope())
    finding = profboard.load(DEMO / "tutorial_slow").findings().findings[0]
    left = replace(finding, gain_us=finding.gain_us * left_share)
    pair = Pair(
        replace(base, findings=[finding], unprofiled_step_us=800.0),
        replace(base, findings=[left], unprofiled_step_us=100.0),
    )
    (row,) = pair.findings()
    assert (row.status, row.gained_us) == ("remains", 700.0 if is_fixed else None)
