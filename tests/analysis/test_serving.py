"""Steps of traces without ProfilerStep, and graph replays."""

import gzip
import json
import statistics

import pytest

import profboard
from profboard.analysis.kernels import kernels
from profboard.analysis.overview.report import overview
from profboard.analysis.overview.steps import step_ranges
from profboard.errors import NotFoundError
from profboard.facts.batches import find_batches
from profboard.facts.scope import WHOLE, Scope
from tests.support.samples import REPOSITORY, public, recorded
from tests.support.traces import Trace


def in_turn(names_and_lengths, add=Trace.range):
    trace, start = Trace(), 0
    for name, length in names_and_lengths:
        add(trace, name, start, length).operator("aten::mm", start, 1)
        start += length + 5
    return trace


def stages(profile):
    return {
        row.name: (row.steps, row.median_us, row.p90_us, row.p99_us)
        for row in overview(Scope(profile)).stages
    }


@pytest.mark.parametrize(
    ("prefill", "mixed", "decode"),
    [
        (
            "execute_context_2(900)_generation_0(0)",
            "execute_context_1(30)_generation_2(2)",
            "execute_context_0(0)_generation_10(10)",
        ),
        ("step[EXTEND bs=2 toks=900]", "step[MIXED bs=3]", "step[DECODE bs=10]"),
    ],
    ids=["vLLM", "SGLang"],
)
def test_an_engines_own_ranges_are_its_steps(prefill, mixed, decode):
    trace = in_turn([(prefill, 500), (mixed, 200), *((decode, length) for length in range(20, 0, -1))])
    assert stages(trace.profile()) == {
        "prefill": (1, 500, 500, 500),
        "mixed": (1, 200, 200, 200),
        "decode": (20, 10.5, 18, 20),
    }
    assert not any(step.incomplete for step in overview(Scope(trace.profile())).steps)


def test_each_generate_call_begins_with_a_prefill():
    trace = in_turn(
        [("nn.Module: LlamaForCausalLM_0", length) for length in (95, 15, 25, 95, 35)], Trace.frame
    )
    trace.frame("nn.Module: Linear_0", 1, 5)
    for start, length in [(0, 149), (150, 140)]:
        trace.frame("transformers/generation/utils.py(2394): generate", start, length)
    assert [step.stage for step in overview(Scope(trace.profile())).steps] == [
        "prefill",
        "decode",
        "decode",
        "prefill",
        "decode",
    ]


def test_the_profilers_own_steps_come_first():
    trace = in_turn([("step[DECODE bs=1]", 10)] * 3).step(7, 0, 100)
    assert [step.name for step in overview(Scope(trace.profile())).steps] == ["7"]
    assert len(overview(Scope(trace.profile(), step_range="step[*")).steps) == 3


@pytest.mark.parametrize(
    ("choice", "lengths"),
    [("batch *", [10, 30]), ("batch 2", [30]), ("loop.py(3): tick", [4, 6]), ("tick", [4, 6])],
)
def test_the_user_chooses_a_range_a_pattern_or_a_function(choice, lengths):
    trace = in_turn([("batch 1", 10), ("batch 2", 30)])
    profile = trace.frame("loop.py(3): tick", 0, 4).frame("loop.py(3): tick", 20, 6).profile()
    assert not overview(Scope(profile)).has_steps
    assert [step.host_us for step in overview(Scope(profile, step_range=choice)).steps] == lengths
    assert [(row.name, row.calls) for row in step_ranges(profile).rows] == [
        ("batch *", 2),
        ("loop.py(3): tick", 2),
    ]
    with pytest.raises(NotFoundError, match="tock"):
        overview(Scope(profile, step_range="tock"))


def test_replays_are_grouped_by_their_kernels():
    trace = Trace()
    replays = [[("a", 0, 10), ("b", 15, 20)], [("a", 0, 5)], [("b", 0, 30), ("a", 35, 10)]]
    for number, nodes in enumerate(replays):
        link, start = {"correlation": 90 + number}, 100 * number
        trace.add("cuda_runtime", "hipGraphLaunch", start, 2, args=link)
        for name, offset, length in nodes:
            trace.kernel(name, start + 5 + offset, length, args=link)
    first, second = kernels(Scope(trace.kernel("eager", 400, 9, (390, 1)).profile(), WHOLE)).graphs
    assert (first.name, first.replays, first.nodes, first.mean_us, first.max_us, first.work_us) == (
        "Graph 1",
        2,
        2,
        40,
        45,
        35,
    )
    assert [(each.name, each.calls, each.time_us) for each in first.kernels] == [("b", 1, 25), ("a", 1, 10)]
    assert (second.name, second.replays, second.total_us) == ("Graph 2", 1, 5)


def events_of(run):
    return json.loads(gzip.decompress(min(run.glob("*.gz")).read_bytes()))["traceEvents"]


@pytest.mark.parametrize(
    ("find", "run"),
    [(recorded, "gpt_cuda_graphs"), (public, "mi300_vllm_graph"), (public, "a100_cuda_graphs")],
)
def test_real_replays_reconcile_with_the_file(find, run):
    events = events_of(find(run))
    launches = {event["args"]["correlation"] for event in events if "GraphLaunch" in event["name"]}
    work = [event for event in events if event.get("cat") in ("kernel", "gpu_memcpy", "gpu_memset")]
    work = [event for event in work if event["args"]["correlation"] in launches]
    graphs = profboard.load(find(run)).kernels(step="whole").graphs
    assert sum(graph.replays for graph in graphs) == len({event["args"]["correlation"] for event in work})
    assert sum(graph.replays * graph.nodes for graph in graphs) == len(work)
    assert sum(graph.replays * graph.work_us for graph in graphs) == pytest.approx(
        sum(e["dur"] for e in work)
    )


@pytest.mark.parametrize(("run", "stage"), [("b200_serving", "prefill"), ("mi300_vllm_graph", "decode")])
def test_real_vllm_steps(run, stage):
    assert [step.stage for step in profboard.load(public(run)).overview().steps] == [stage]


def test_a_real_generate_loop():
    result = profboard.load(recorded("llama_generate")).overview()
    assert [(row.name, row.steps) for row in result.stages] == [("prefill", 1), ("decode", 47)]
    assert result.stages[1].median_us == statistics.median(step.duration_us for step in result.steps[1:])


def decode_label(size):
    return f"execute_context_0(0)_generation_{size}({size})"


def server(steps, gap=200):
    """Each step is a label and its kernels' µs. The host takes `gap` between steps and 10 µs to launch."""
    trace, start = Trace(deviceProperties=[{"id": 0, "name": "NVIDIA H100 80GB HBM3"}]), 0
    shapes = {"Input Dims": [[8, 4096], [4096, 32768]], "Input type": ["c10::BFloat16"] * 2}
    for label, product, attention, *pause in steps:
        if pause:
            trace.frame("scheduler.py(9): evict", start, pause[0])
        start += gap + sum(pause)
        trace.range(label, start, 20).operator("aten::mm", start, 8, args=shapes)
        trace.kernel("nvjet_gemm", start + 10, product, (start + 1, 5))
        trace.kernel("flash_fwd", start + 10 + product, attention, (start + 12, 5))
        start += 10 + product + attention
    return trace


def overview_of(trace, tmp_path, **options):
    return profboard.load(trace.write(tmp_path / "w.1.pt.trace.json")).overview(**options)


def test_time_per_token_tokens_a_second_and_the_gap(tmp_path):
    steps = [("execute_context_2(900)_generation_0(0)", 8000, 990)]
    steps += [(decode_label(4), 200, 590)] * 3 + [(decode_label(16), 200, 1590)]
    result = overview_of(server(steps), tmp_path)
    assert (result.decoding.token_us, result.decoding.gap_us) == (1000, 210)
    # 28 tokens in three times 1 ms and once 2 ms; 900 tokens in 9 ms.
    assert [(row.batch_size, row.tokens_per_s) for row in result.stages] == [(2, 100_000), (7, 5600)]
    rows = [(row.batch_size, row.steps, row.median_us, row.tokens_per_s) for row in result.batch_sizes]
    assert rows == [(4, 3, 800, 4000), (16, 1, 1800, 8000)]
    assert [step.batch_size for step in result.steps] == [2, 4, 4, 4, 16]
    assert result.answer.startswith(
        "A request gets a token every 1.00 ms (the median of 4 decode steps). With a mean batch size of 7, "
        "decoding yields 5,600 tokens a second. Between two steps the device is idle for 210 µs."
    )
    assert overview_of(server(steps), tmp_path, step="decode").decoding == result.decoding


def test_decoding_is_judged_by_its_bandwidth(tmp_path):
    result = overview_of(server([(decode_label(8), 200, 50)] * 3), tmp_path)
    found, moved = result.decoding.bandwidth, 2 * (8 * 4096 + 4096 * 32768 + 8 * 32768)
    assert (found.step_bytes, found.covered_share, found.peak_gb_per_s) == (moved, 0.8, 3350)
    assert found.peak_share == pytest.approx(moved / 200e-6 / 3350e9)
    assert "40.2% of the peak bandwidth" in result.answer and "FLOPs" not in result.answer


@pytest.mark.parametrize(
    ("slow", "cause", "culprit", "words"),
    [
        (
            (decode_label(4), 200, 590, 3000),
            "python",
            "scheduler.py(9): evict",
            "running Python, mainly in evict",
        ),
        ((decode_label(64), 700, 3090), "compute", "flash_fwd", "with 64 tokens in the batch against 4"),
    ],
)
def test_what_sets_the_slowest_steps_apart(tmp_path, slow, cause, culprit, words):
    usual = [(decode_label(4), 200, 590)] * 19
    result = overview_of(server([*usual, slow] * 2), tmp_path)
    found, top = result.slow_steps, result.slow_steps.causes[0]
    assert (found.steps, found.slow_us, found.typical_us) == (2, 4000, 1000)
    assert (top.name, top.extra_us, top.culprit) == (cause, 3000, culprit)
    assert "The 2 slowest decode steps take 3.00 ms longer" in result.answer and words in result.answer
    assert "slowest" not in overview_of(server(usual), tmp_path).answer


@pytest.mark.parametrize(
    ("label", "batch"),
    [
        ("execute_32_context_0(sq0sk0sqsq0sqsk0)_generation_32(sq32sk55086sqsq32sqsk55086)", (32, 32, False)),
        ("execute_context_1(888_788544)_generation_3(3)", (4, 891, False)),
        ("execute_context_0(0)_generation_4(12)", (4, 12, True)),
        ("execute_new_2_cached_5", (7, -1, False)),
        ("[Executor] _forward_step 7: 0 ctx reqs, 3 gen reqs", (3, 3, False)),
        ("step[EXTEND bs=2 toks=900]", (2, 900, False)),
        ("step[DECODE bs=10]", (10, 10, False)),
        ("step[TARGET_VERIFY bs=3]", (3, -1, True)),
        ("gpu_model_runner: forward", (-1, -1, False)),
    ],
)
def test_labels_give_the_batch(label, batch):
    found = find_batches(Trace().range(label, 0, 10).profile(), None)
    assert (found.requests[0], found.tokens[0], found.is_speculative[0]) == batch


def test_a_speculative_round_has_no_time_per_token():
    result = profboard.load(REPOSITORY / "tests/cases/sglang_speculative").overview()
    assert [(row.name, row.steps, row.median_us) for row in result.stages] == [
        ("prefill", 1, 40_000),
        ("decode", 6, 14_000),
    ]
    assert (result.decoding.interval_us, result.decoding.token_us) == (14_000, None)
    assert result.stages[1].tokens_per_s is result.batch_sizes[0].tokens_per_s is None
    assert result.answer.startswith("A round of speculative decoding takes 14.0 ms, drafting included")


def test_idle_and_findings_tell_of_the_wait_between_steps(tmp_path):
    steps = [("step[EXTEND bs=1 toks=9]", 200, 590, 50_000), *[("step[DECODE bs=1]", 200, 590)] * 4] * 2
    loaded = profboard.load(server(steps).write(tmp_path / "w.1.pt.trace.json"))
    assert (
        "waits for the host for 200 µs a step between the server's steps" in loaded.idle(step="decode").answer
    )
    first = loaded.findings(step="decode").findings[0]
    assert (first.kind, first.severity, first.at_stake_us, first.at_stake_share) == (
        "between_steps",
        "major",
        200,
        0.2,
    )
    # The server may have had no request before a prefill.
    assert "between_steps" not in [each.kind for each in loaded.findings(step="prefill").findings]
    overlapped = profboard.load(server(steps, gap=0).write(tmp_path / "overlapped/w.1.pt.trace.json"))
    assert "between_steps" not in [each.kind for each in overlapped.findings().findings]
