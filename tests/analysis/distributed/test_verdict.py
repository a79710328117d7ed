"""The verdict on simulated jobs, in which the late rank and its lag are known."""

import random

import pytest

import profboard
from tests.support.jobs import ALL_REDUCE, LAYER, Job, arguments, planted, rank_trace, write_ranks

CLOCKS = {0: 3_000_000, 1: -41_000_000, 2: 7_500_000}


def verdict(folder, job, **options):
    return profboard.load(job.write(folder)).distributed(**options)


@pytest.mark.parametrize("backend", ["nccl", "gloo"])
@pytest.mark.parametrize(("world_size", "late"), [(2, 0), (3, 2), (9, 5)])
def test_a_slow_loader_is_found_whatever_the_clocks(tmp_path, backend, world_size, late):
    job = Job(world_size, backend=backend, delay=planted([late], "loader", 3000), clocks=CLOCKS)
    result = verdict(tmp_path, job)
    straggler = result.straggler
    assert (straggler.rank, straggler.cause, straggler.source) == (
        late,
        "dataloader",
        "data.py(7): __getitem__",
    )
    assert result.answer.startswith(f"Rank {late} holds the others up: it arrives 3.00 ms late per step")
    # The others wait 3 ms at each of the four buckets, but it is the same 3 ms.
    assert [each.wait_us for each in result.workers] == [
        4 * 12_000 * (rank != late) for rank in range(world_size)
    ]
    assert (straggler.lag_us, straggler.at_stake_us) == (3000, 3000)
    assert result.warnings == []


@pytest.mark.parametrize("blocking", [False, True])
@pytest.mark.parametrize(
    ("backend", "kind", "cause"), [("nccl", "kernel", "gemm"), ("gloo", "operator", "aten::gemm")]
)
def test_the_lag_of_slow_layers_is_what_the_step_loses(tmp_path, blocking, backend, kind, cause):
    healthy = verdict(tmp_path / "healthy", Job(3, backend=backend, blocking=blocking))
    slow = verdict(
        tmp_path / "slow", Job(3, backend=backend, blocking=blocking, delay=planted([1], "layer", 1500))
    )
    assert (healthy.verdict, healthy.straggler) == ("balanced", None)
    assert (slow.straggler.rank, slow.straggler.cause_kind, slow.straggler.cause) == (1, kind, cause)
    assert slow.step_us - healthy.step_us == 4 * 1500
    assert slow.straggler.lag_us == 4 * 1500


@pytest.mark.parametrize("backend", ["nccl", "gloo"])
def test_a_python_function_is_named(tmp_path, backend):
    straggler = verdict(tmp_path, Job(3, backend=backend, delay=planted([0], "function", 4000))).straggler
    assert (straggler.rank, straggler.cause_kind) == (0, "function")
    assert straggler.cause == straggler.source == "train.py(30): log_metrics"


def test_without_stacks_the_phase_is_named(tmp_path):
    traces = Job(2, delay=planted([1], "function", 4000)).traces()
    for trace in traces:
        trace.events = [event for event in trace.events if event["cat"] != "python_function"]
    straggler = profboard.load(write_ranks(tmp_path, traces)).distributed().straggler
    assert (straggler.rank, straggler.cause_kind, straggler.cause, straggler.source) == (
        1,
        "phase",
        "other",
        None,
    )


@pytest.mark.parametrize(
    ("place", "source"), [("function", "train.py(30): log_metrics"), ("loader", "data.py(7): __getitem__")]
)
def test_a_light_recording_takes_the_function_from_the_detailed_one(tmp_path, place, source):
    delay = planted([1], place, 4000)
    light = Job(2, delay=delay).traces()
    for trace in light:
        trace.events = [event for event in trace.events if event["cat"] != "python_function"]
    write_ranks(tmp_path, light)
    Job(2, steps=range(6, 9), delay=delay).write(tmp_path, stamp="1.detailed")
    result = profboard.load(tmp_path).distributed()
    assert (result.straggler.rank, result.straggler.source) == (1, source)
    assert f"The extra time is in {source.rpartition(' ')[2]} (" in result.answer


def test_a_device_that_is_slower_all_over_has_no_single_cause(tmp_path):
    result = verdict(tmp_path, Job(2, blocking=True, delay=planted([1], "layer", LAYER // 10)))
    assert (result.straggler.rank, result.straggler.cause_kind) == (1, "device")
    assert result.straggler.cause == "no single cause"


def test_two_stragglers(tmp_path):
    def delay(rank, step, place):
        return {1: 6000, 4: 5500}.get(rank, 0) * (place == "loader")

    result = verdict(tmp_path, Job(6, delay=delay))
    assert (result.straggler.rank, result.straggler.also_late) == (1, ["rank4"])
    assert "rank 4 is late too" in result.answer


def test_a_late_rank_that_changes_is_not_named(tmp_path):
    job = Job(delay=lambda rank, step, place: 5000 * (place == "loader" and rank == step % 4))
    result = verdict(tmp_path, job)
    assert (result.verdict, result.straggler) == ("changing", None)
    assert "changes from step to step" in result.answer
    assert [(each.late_rank, each.lag_us) for each in result.steps] == [
        (1, 5000),
        (2, 5000),
        (3, 5000),
        (0, 5000),
    ]
    assert verdict(tmp_path, job, step=3).straggler.rank == 3


def test_one_bad_step_makes_no_straggler(tmp_path):
    result = verdict(tmp_path, Job(2, delay=planted([1], "loader", 50_000, steps=[2])))
    assert (result.verdict, result.straggler) == ("occasional", None)
    assert "rank 1 arrives 50.0 ms late in 1 of 4 steps" in result.answer


def test_one_wild_step_of_another_rank_hides_no_straggler(tmp_path):
    steady, wild = planted([1], "loader", 20_000), planted([0], "function", 300_000, steps=[1])
    assert verdict(tmp_path, Job(2, delay=lambda *at: steady(*at) + wild(*at))).straggler.rank == 1


def test_a_small_lag_makes_no_straggler_however_often_it_recurs(tmp_path):
    result = verdict(tmp_path, Job(2, layers=20, delay=planted([1], "loader", 1000)))
    assert result.workers[0].wait_us > 0.15 * result.workers[0].step_us
    assert result.verdict == "balanced"


@pytest.mark.parametrize(("world_size", "seed"), [(2, 1), (2, 2), (3, 3), (4, 4), (8, 5), (16, 6)])
def test_noise_names_no_rank_and_hides_none(tmp_path, world_size, seed):
    def noisy(extra):
        noise = random.Random(seed)
        delay = planted([1], "loader", extra)
        return Job(world_size, range(6), delay=lambda *at: noise.randrange(1200) + delay(*at), clocks=CLOCKS)

    assert verdict(tmp_path / "noise", noisy(0)).straggler is None
    assert verdict(tmp_path / "planted", noisy(6000)).straggler.rank == 1


def test_without_steps_the_whole_recording_is_judged(tmp_path):
    job = Job(2, has_steps=False, delay=planted([1], "loader", 3000), clocks=CLOCKS)
    result = verdict(tmp_path, job)
    assert (result.straggler.rank, result.straggler.cause) == (1, "dataloader")
    assert result.collectives[0].matched_calls == 16


@pytest.mark.parametrize(("step_start", "late"), [(0, 1), (4000, None)])
def test_a_profiler_that_started_later_is_no_straggler(tmp_path, step_start, late):
    early, later = rank_trace(0, 2).step(1, 0, 6000), rank_trace(1, 2).step(1, step_start, 6000 - step_start)
    early.kernel(ALL_REDUCE, 1000, 4500, (990, 5), args=arguments())
    later.kernel(ALL_REDUCE, 5000, 500, (4990, 5), args=arguments())
    result = profboard.load(write_ranks(tmp_path, [early, later])).distributed()
    assert (result.straggler and result.straggler.rank) == late
    assert "Only one step" in result.warnings[0]


def test_those_who_pass_a_lag_on_to_another_group_are_not_named(tmp_path):
    """Rank 3 holds up rank 2 in their pair, so both are late for the others."""
    traces = [rank_trace(rank, 4) for rank in range(4)]
    for rank, trace in enumerate(traces):
        for step in range(3):
            at, pair_done = 10_000 * step, 5100 if rank > 1 else 1100
            arrives = 5000 if rank == 3 else 1000
            trace.step(step, at, 10_000).loader(at, arrives - 20)
            for group, start, end in [
                (f"pair{rank // 2}", arrives, pair_done),
                (f"across{rank % 2}", pair_done, 5300),
            ]:
                trace.kernel(
                    ALL_REDUCE, at + start, end - start, (at + arrives - 10, 2), args=arguments(group=group)
                )
    straggler = profboard.load(write_ranks(tmp_path, traces)).distributed().straggler
    assert (straggler.rank, straggler.also_late, straggler.lag_us, straggler.cause) == (
        3,
        [],
        4000,
        "dataloader",
    )


@pytest.mark.parametrize(("gap", "slower", "fault"), [(0, 200, "unknown"), (200, 0, "late_host")])
def test_lags_add_up_where_the_host_waits_for_every_collective(tmp_path, gap, slower, fault):
    """Each kernel is launched just before it runs, and rank 1 loses 0.2 ms in each of 40 layers."""
    traces = [rank_trace(rank, 2) for rank in range(2)]
    for rank, trace in enumerate(traces):
        for step in range(3):
            trace.step(step, 52_000 * step, 52_000)
            for at in range(52_000 * step, 52_000 * (step + 1), 1300):
                start, end = at + 10 + gap * rank, at + 1000 + (gap + slower) * rank
                trace.kernel("gemm", start, end - start, (start - 6, 2))
                trace.kernel(ALL_REDUCE, end, at + 1300 - end, (end - 6, 2), args=arguments())
    late = profboard.load(write_ranks(tmp_path, traces)).distributed().straggler
    assert (late.rank, late.lag_us, late.fault) == (1, 40 * 200, fault)
