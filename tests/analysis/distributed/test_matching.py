"""Collectives across ranks: which calls are one, their figures, and the clocks that follow from them."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import profboard
from profboard.model.arrays import median_by, median_of_others
from tests.support.jobs import ALL_REDUCE, Job, arguments, planted, rank_trace, write_ranks


def load(folder, traces, **selection):
    return profboard.load(write_ranks(folder, traces), **selection)


def one_step(world_size, **more):
    return [rank_trace(rank, world_size, **more).step(1, 0, 100_000) for rank in range(world_size)]


def test_a_workers_step_is_split(tmp_path):
    early, late = one_step(2)
    early.kernel("gemm", 100, 300, (10, 5)).kernel(ALL_REDUCE, 300, 700, (20, 5), stream=9, args=arguments())
    late.kernel("gemm", 100, 700, (10, 5)).kernel(ALL_REDUCE, 800, 200, (20, 5), stream=9, args=arguments())
    loaded = load(tmp_path, [early, late])
    result = loaded.distributed()
    row = result.workers[0]
    assert (row.computation_us, row.communication_us, row.overlap_us, row.other_us) == (300, 700, 100, 99_100)
    assert (row.exposed_communication_us, row.wait_us, row.transfer_us) == (600, 500, 200)
    assert row.utilisation_share == 900 / 100_000
    slow = result.slowest[0]
    assert (slow.first_rank, slow.last_rank, slow.wait_us) == (0, 1, 500)
    assert (slow.start_ns, slow.end_ns) == (300_000, 1_000_000)


@pytest.mark.parametrize(
    ("name", "kind", "size", "factor"),
    [
        ("allreduce", "all_reduce", 4000, 1.5),
        ("_allgather_base", "all_gather", 16_000, 0.75),
        ("reduce_scatter_tensor_coalesced", "reduce_scatter", 4000, 0.75),
        ("all_to_allv", "all_to_all", 4000, 0.75),
        ("broadcast", "broadcast", 4000, 1),
    ],
)
def test_bytes_and_bandwidth(tmp_path, name, kind, size, factor):
    traces = one_step(4)
    args = arguments(name, 1000, size=4) | {"Out msg nelems": 4000}
    for rank, trace in enumerate(traces):
        trace.kernel("ncclDevKernel_Generic", 100 + 10 * rank, 40 - 10 * rank, (10, 5), args=args)
    (row,) = load(tmp_path, traces).distributed().collectives
    assert (row.kind, row.calls, row.total_bytes, row.transfer_us, row.wait_us) == (kind, 1, size, 10, 15)
    assert (row.algorithm_gb_per_s, row.bus_gb_per_s) == pytest.approx((size / 1e4, factor * size / 1e4))
    assert (row.last_rank, row.last_calls) == (3, 1)


@pytest.mark.parametrize("with_kernels", [True, False])
@pytest.mark.parametrize(
    ("name", "kind"),
    [("all_reduce", "all_reduce"), ("all_to_all", "all_to_all"), ("_all_gather_base", "all_gather")],
)
def test_annotations_of_any_collective_fill_the_view(tmp_path, name, kind, with_kernels):
    traces = one_step(2)
    for trace in traces:
        trace.range(f"nccl:{name}", 100, 50)
        if with_kernels:
            trace.kernel("ncclKernel_SendRecv", 200, 300, (110, 5))
    result = load(tmp_path, traces).distributed()
    assert [(row.kind, row.matched_calls) for row in result.collectives] == [(kind, 1)]
    assert [row.communication_us for row in result.workers] == [300 if with_kernels else None] * 2
    assert result.verdict == ("balanced" if with_kernels else "unknown")
    assert any("kernels were not recorded" in warning for warning in result.warnings) != with_kernels


@pytest.mark.parametrize("launch", [None, (10, 5)])
def test_custom_all_reduces_match_by_order_and_have_no_bandwidth(tmp_path, launch):
    traces = one_step(2)
    for rank, trace in enumerate(traces):
        for start in (100, 300, 500):
            trace.kernel(
                "void vllm::cross_device_reduce_1stage<half, 2>", start + 30 * rank, 50 - 30 * rank, launch
            )
    result = load(tmp_path, traces).distributed()
    (row,) = result.collectives
    assert (row.kind, row.matched_calls, row.last_rank, row.last_calls) == ("all_reduce", 3, 1, 3)
    assert (row.total_bytes, row.algorithm_gb_per_s, row.bus_gb_per_s) == (None, None, None)
    assert [each.wait_us for each in result.workers] == [90, 0]


def test_sequence_numbers_outrank_order(tmp_path):
    traces = one_step(2)
    for rank, trace in enumerate(traces):
        for number in range(rank, rank + 3):
            duration = 100 * (number + 1) + 7 * rank
            trace.kernel(
                ALL_REDUCE, 1000 * (number + 1) - duration, duration, (number, 1), args=arguments(Seq=number)
            )
    result = load(tmp_path, traces).distributed()
    assert [(each.wait_us, each.transfer_us) for each in result.workers] == [(0, 500), (14, 500)]
    assert any(
        warning.startswith("2 of 6 collective calls could not be matched") for warning in result.warnings
    )


def test_a_lost_kernel_does_not_shift_the_others(tmp_path):
    traces = Job(2, layers=10, delay=planted([1], "loader", 4000), clocks={1: 9_000_000}).traces()
    kernels = [[event for event in trace.events if event["name"] == ALL_REDUCE] for trace in traces]
    for event in kernels[0] + kernels[1]:
        event["args"] |= arguments()
    traces[1].events.remove(kernels[1][5])
    result = load(tmp_path, traces).distributed()
    assert {(each.wait_us, each.transfer_us) for each in result.slowest} == {(4000, 500)}
    assert (result.collectives[0].calls, result.collectives[0].matched_calls) == (40, 39)
    assert result.straggler.rank == 1


def test_without_steps_windows_that_differ_are_matched_by_rhythm(tmp_path):
    traces, noise, now = [rank_trace(rank, 2) for rank in range(2)], random.Random(0), 0
    for number in range(60):
        now += noise.randrange(300, 900)
        if number < 50:
            traces[0].kernel("cross_device_reduce_1stage", now - 70, 70, (now - 90, 5))
        if number >= 10:
            traces[1].kernel(
                "cross_device_reduce_1stage", 5_000_000 + now - 20, 20, (5_000_000 + now - 90, 5)
            )
    result = load(tmp_path, traces).distributed()
    assert [(each.matched_calls, each.wait_us) for each in result.workers] == [(40, 40 * 50), (40, 0)]
    assert result.workers[1].clock_correction_ns == -5_000_000_000


def test_sends_pair_with_their_receives_and_align_the_stages(tmp_path):
    traces = one_step(3)
    for sender, receiver, at in [(0, 1, 1000), (1, 2, 2000), (2, 1, 3000), (1, 0, 4000)]:
        send, receive = (
            arguments("send", size=3, **{"Dst Rank": receiver}),
            arguments("recv", size=3, **{"Src Rank": sender}),
        )
        traces[sender].kernel("ncclDevKernel_SendRecv", at, 50, (at - 10, 5), args=send)
        traces[receiver].kernel("ncclDevKernel_SendRecv", at - 400, 480, (at - 410, 5), args=receive)
    for event in traces[2].events:
        event["ts"] += 2_000_000
    result = load(tmp_path, traces).distributed()
    # Each receive waits 400 µs for its send, and has the data 80 µs later.
    assert [(row.kind, row.matched_calls, row.transfer_us) for row in result.collectives] == [
        ("send_recv", 4, 4 * 80)
    ]
    assert [each.wait_us for each in result.workers] == [400, 800, 400]
    assert [each.clock_correction_ns for each in result.workers] == [0, 0, -2_000_000_000]


def test_a_buffered_send_has_the_bandwidth_of_its_arrival(tmp_path):
    traces = one_step(2)
    for sender, at in [(0, 1000), (1, 2000), (0, 3000), (1, 4000)]:
        send = arguments("send", 1000, size=2, **{"Dst Rank": 1 - sender})
        receive = arguments("recv", 1000, size=2, **{"Src Rank": sender})
        traces[sender].kernel("ncclDevKernel_SendRecv", at, 5, (at - 10, 5), args=send)
        traces[1 - sender].kernel("ncclDevKernel_SendRecv", at - 400, 500, (at - 410, 5), args=receive)
    (row,) = load(tmp_path, traces).distributed().collectives
    # 4,000 bytes are there 100 µs after their send began.
    assert row.algorithm_gb_per_s == pytest.approx(0.04)


@pytest.mark.parametrize(
    ("start", "end", "correction"),
    [(9000, 12_000, 0), (11_000, 12_000, -2000), (0, 8000, 2000), (9000, 18_000, -8000)],
    ids=["woken_late", "begins_after_the_end", "ends_before_the_start", "too_late_for_chance"],
)
def test_a_gloo_thread_that_waits_for_a_core_is_no_wrong_clock(tmp_path, start, end, correction):
    traces = one_step(2, backend="gloo")
    for begins in range(0, 100_000, 20_000):
        traces[0].range("gloo:all_reduce", begins + 9000, 1000)
        traces[1].range("gloo:all_reduce", begins + start, end - start)
    workers = load(tmp_path, traces).distributed().workers
    assert [(each.matched_calls, each.clock_correction_ns) for each in workers] == [
        (5, 0),
        (5, correction * 1000),
    ]


def test_offsets_put_every_worker_on_the_selected_ones_axis(tmp_path):
    traces = Job(3, clocks={0: 2_000_000, 2: -500}).traces()
    traces[2].operator("aten::empty", min(event["ts"] for event in traces[2].events) - 70, 1)
    workers = load(tmp_path, traces, worker="rank1").distributed("clocks").workers
    assert [(each.rank, each.offset_ns, each.correction_ns) for each in workers] == [
        (0, 0, -2_000_000_000),
        (1, 0, 0),
        (2, -70_000, 500_000),
    ]


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(-50, 50)), max_size=30))
def test_grouped_medians(pairs):
    groups, values = np.array(pairs, int).reshape(-1, 2).T

    def median(rows):
        return np.median(values[rows]) if rows.any() else np.nan

    np.testing.assert_array_equal(
        median_by(groups, values, 5), [median(groups == group) for group in range(5)]
    )
    rest = [median((groups == group) & (np.arange(len(groups)) != row)) for row, group in enumerate(groups)]
    np.testing.assert_array_equal(median_of_others(groups, values), rest)
