"""Process groups: their members, what they are for, and what their calls carry."""

import pytest

import profboard
from tests.support.jobs import ALL_REDUCE, arguments, rank_trace, write_ranks
from tests.support.samples import REPOSITORY, public, recorded

CASES = REPOSITORY / "tests" / "cases"


def test_a_rank_holds_up_its_own_group():
    result = profboard.load(CASES / "independent_groups").distributed()
    assert [(each.ranks, each.parallelism, each.straggler) for each in result.groups] == [
        (list(range(8)), "tensor", 5),
        (list(range(8, 16)), "tensor", None),
    ]
    assert result.straggler.lag_us == pytest.approx(10_000, rel=0.01)
    assert result.answer.startswith("Rank 5 holds its group of 8 up")


def test_the_recorded_pipeline_has_two_stages_of_two_replicas():
    result = profboard.load(recorded("pipeline")).distributed()
    assert [each.ranks for each in result.groups if each.parallelism == "data"] == [[0, 1], [2, 3]]
    assert [each.ranks for each in result.pipeline_stages] == [[0, 1], [2, 3]]
    assert [(each.grid_row, each.grid_column) for each in result.workers] == [(0, 0), (0, 1), (1, 0), (1, 1)]
    # In the files, a step of 26 ms has two receives on each rank. On the first stage each begins 2.5 ms
    # before its send and ends 5.8 ms after that. On the second these are 6.8 and 1.8 ms.
    assert (result.straggler, result.bubble_share) == (None, pytest.approx((2.5 + 6.8) / 26, abs=0.01))
    exposed = {each.reason: each.exposed_us for each in result.exposures if each.parallelism == "pipeline"}
    assert exposed == pytest.approx({"other_stages": 2500 + 6800, "stage_transfer": 5800 + 1800}, rel=0.03)
    assert "after_backward" in [each.reason for each in result.exposures if each.parallelism == "data"]


@pytest.mark.parametrize(
    ("run", "parallelism", "reason"),
    [("ddp_balanced", "data", "slower_than_backward"), ("fsdp", "sharded_data", "slower_than_layers")],
)
def test_recorded_jobs_on_a_slow_network(run, parallelism, reason):
    result = profboard.load(recorded(run)).distributed()
    assert [each.parallelism for each in result.groups] == [parallelism]
    assert (result.exposures[0].reason, result.bubble_share) == (reason, None)
    assert sum(each.exposed_us for each in result.exposures) == pytest.approx(
        result.exposed_communication_us, rel=0.01
    )


def test_a_gather_counts_all_its_parts_and_an_fp4_element_is_one_byte():
    rows = {each.kind: each for each in profboard.load(CASES / "gather_and_fp4").distributed().collectives}
    assert (rows["gather"].algorithm_gb_per_s, rows["gather"].bus_gb_per_s) == (80, 60)
    assert rows["all_gather"].total_bytes == rows["all_gather"].calls * 40_000_000


def test_gloo_calls_are_placed_in_their_groups_and_not_sized_by_the_world():
    result = profboard.load(CASES / "gloo_subgroups").distributed()
    assert [each.ranks for each in result.groups] == [[0, 1], [2, 3]]
    assert [(each.matched_calls, each.group_size, each.total_bytes) for each in result.collectives] == [
        (2, 2, None)
    ] * 2


def ranks_in_pairs(description="undefined"):
    def groups(rank):
        pair = [rank // 2 * 2, rank // 2 * 2 + 1]
        return [{"pg_name": str(1 + rank // 2), "pg_desc": description, "pg_size": 2, "ranks": pair}]

    return [rank_trace(rank, 4, pg_config=groups(rank)).step(1, 0, 100_000) for rank in range(4)]


def compare(folder, traces):
    return profboard.load(write_ranks(folder, traces)).distributed()


def test_nameless_calls_of_different_groups_are_not_merged(tmp_path):
    traces = ranks_in_pairs()
    for rank, trace in enumerate(traces):
        trace.kernel(ALL_REDUCE, *((1000, 20_000) if rank < 2 else (50_000, 100)), (10, 5))
    result = compare(tmp_path, traces)
    assert ([each.wait_us for each in result.workers], result.straggler) == ([0] * 4, None)
    assert [(each.name, each.ranks) for each in result.groups] == [("1", [0, 1]), ("2", [2, 3])]


def ranks_in_a_grid(backend):
    """Each is in a pair, [0, 1] or [2, 3], and in a group of replicas, [0, 2] or [1, 3]."""
    traces = []
    for rank in range(4):
        groups = [[rank // 2 * 2, rank // 2 * 2 + 1], [rank % 2, rank % 2 + 2]]
        listed = [{"pg_name": str(each), "pg_size": 2, "ranks": each} for each in groups]
        traces.append(rank_trace(rank, 4, backend, pg_config=listed))
    return traces


def test_a_group_that_fits_by_chance_does_not_leave_the_others_without_one(tmp_path):
    """Ranks 0 and 1 wait for their replicas, which are in the call at the same time and look like a pair."""
    traces = ranks_in_a_grid("nccl")
    calls = [(1000, 51_100), (1000, 50_900), (51_000, 51_100), (50_000, 51_100)]
    for trace, (start, end) in zip(traces, calls, strict=True):
        trace.step(1, 0, 100_000).kernel(ALL_REDUCE, start, end - start, (10, 5))
    result = compare(tmp_path, traces)
    assert [(each.name, each.ranks) for each in result.groups] == [("[0, 2]", [0, 2]), ("[1, 3]", [1, 3])]
    assert [each.matched_calls for each in result.workers] == [1] * 4
    assert [each.wait_us for each in result.workers] == [50_000, 48_800, 0, 0]


def test_a_wrong_group_does_not_take_the_place_of_one_that_an_estimated_clock_hides(tmp_path):
    """Ranks 0 and 1 wait for their replicas on another host. Rank 2 ends too unevenly to place its clock."""
    traces = ranks_in_a_grid("gloo")
    for step, uneven in enumerate([-3000, 3000]):
        calls = [(1000, 51_000), (1000, 51_000), (50_900 + uneven, 51_000 + uneven), (50_900, 51_000)]
        for rank, (start, end) in enumerate(calls):
            traces[rank].header["host_name"] = f"host{rank // 2}"
            begins = step * 100_000 + rank // 2 * 5_000_000
            traces[rank].step(step, begins, 100_000).range("gloo:all_reduce", begins + start, end - start)
    result = compare(tmp_path, traces)
    assert [each.ranks for each in result.groups] == [[1, 3]]
    assert [each.wait_us for each in result.workers] == [None, 2 * 49_900, None, 0]


def test_a_host_transfer_that_is_slower_by_a_time_slice_names_no_group(tmp_path):
    """The replicas 0 and 2 take 4 ms, and so end soon after rank 3 comes, as if they had waited for it."""
    traces = ranks_in_a_grid("gloo")
    calls = [(1000, 54_000), (1000, 54_200), (50_000, 54_000), (53_500, 54_200)]
    for trace, (start, end) in zip(traces, calls, strict=True):
        trace.step(1, 0, 100_000).range("gloo:all_reduce", start, end - start)
    result = compare(tmp_path, traces)
    assert [each.name for each in result.groups if each.name] == []
    assert [each.matched_calls for each in result.workers] == [1] * 4


def test_calls_that_fit_no_group_have_unknown_waiting(tmp_path):
    traces = ranks_in_pairs()
    for rank, trace in enumerate(traces):
        trace.kernel(ALL_REDUCE, 1000 + 20_000 * rank, 100 + 3000 * rank, (10, 5))
    result = compare(tmp_path, traces)
    assert (result.verdict, result.wait_us, result.groups) == ("unknown", None, [])
    assert any("nothing in the traces tells which process group" in each for each in result.warnings)


@pytest.mark.parametrize(
    ("description", "parallelism"),
    [
        ("mesh_tp", "tensor"),
        ("mesh_dp_shard_cp", "sharded_data"),
        ("mesh_dp_replicate", "data"),
        ("DATA_PARALLEL_GROUP_WITH_CP", "data"),
        ("EXPERT_DATA_PARALLEL_GROUP", "data"),
        ("EXPERT_MODEL_PARALLEL_GROUP", "expert"),
        ("EXPERT_TENSOR_PARALLEL_GROUP", "tensor"),
        ("CONTEXT_PARALLEL_GROUP", "context"),
        ("TENSOR_AND_DATA_PARALLEL_GROUP", "unknown"),
        ("MODEL_PARALLEL_GROUP", "unknown"),
    ],
)
def test_a_description_says_what_a_group_is_for(tmp_path, description, parallelism):
    traces = ranks_in_pairs(description)
    for rank, trace in enumerate(traces):
        args = arguments(group=str(1 + rank // 2), **{"Process Group Description": description})
        trace.kernel(ALL_REDUCE, 1000, 100, (10, 5), args=args)
    assert [each.parallelism for each in compare(tmp_path, traces).groups] == [parallelism] * 2


@pytest.mark.parametrize("with_arguments", [False, True])
def test_the_kernel_says_what_a_coalescing_manager_batched(tmp_path, with_arguments):
    traces = [rank_trace(rank, 4).step(1, 0, 10_000) for rank in range(4)]
    for rank, trace in enumerate(traces):
        for start in (10, 20) * with_arguments:
            trace.operator("record_param_comms", start, 5, args=arguments("_allgather_base", 1000, size=4))
        trace.range("nccl:coalesced", 30, 20)
        trace.kernel("ncclDevKernel_AllGather_RING_LL", 100 + 10 * rank, 50 - 10 * rank, (35, 5))
    (row,) = compare(tmp_path, traces).collectives
    assert (row.kind, row.matched_calls, row.last_rank) == ("all_gather", 1, 3)
    assert (row.group, row.total_bytes) == (("0", 8000) if with_arguments else (None, None))


def test_a_ring_of_sends_is_no_pipeline(tmp_path):
    traces = [rank_trace(rank, 4).step(1, 0, 10_000) for rank in range(4)]
    for rank, trace in enumerate(traces):
        for name, peer, start in [("send", (rank + 1) % 4, 100), ("recv", (rank - 1) % 4, 150)]:
            args = arguments(name, size=4, Rank=peer)
            trace.kernel("ncclDevKernel_SendRecv", start, 50, (start - 20, 5), args=args)
    result = compare(tmp_path, traces)
    assert (result.pipeline_stages, result.bubble_share, result.layout) == ([], None, None)


def test_the_root_of_a_broadcast_is_not_last(tmp_path):
    traces = [rank_trace(rank, 3) for rank in range(3)]
    for rank, (start, end) in enumerate([(100, 110), (200, 3020), (3000, 3020)]):
        traces[rank].step(1, 0, 10_000).kernel(
            "ncclDevKernel_Broadcast", start, end - start, (50, 5), args=arguments("broadcast", size=3)
        )
    result = compare(tmp_path, traces)
    assert [(each.last_calls, each.clock_correction_ns) for each in result.workers] == [
        (0, 0),
        (0, 0),
        (1, 0),
    ]


@pytest.mark.parametrize(("run", "collective"), [("ddp_straggler", "nccl"), ("cpu_gloo_straggler", "gloo")])
def test_the_critical_path_of_a_waiting_rank_says_for_whom(run, collective):
    path = profboard.load(recorded(run)).idle("critical_path")
    assert (path.operators[0].name, path.waits_for.rank) == (f"{collective}:all_reduce", 2)
    assert path.answer.endswith("is waiting for rank 2.")


def test_gloos_sends_are_placed_in_the_group_that_links_the_stages(tmp_path):
    traces = ranks_in_a_grid("gloo")
    for rank, trace in enumerate(traces):
        trace.step(1, 0, 10_000)
        calls = (
            [("send", 2000, 100), ("recv", 2100, 7000)]
            if rank < 2
            else [("recv", 0, 2100), ("send", 9000, 100)]
        )
        for name, start, duration in calls:
            trace.range(f"gloo:{name}", start, duration)
        trace.operator("aten::mm", *((0, 2000) if rank < 2 else (2100, 6900)))
    result = compare(tmp_path, traces)
    assert [(each.ranks, each.parallelism) for each in result.groups] == [
        ([0, 2], "pipeline"),
        ([1, 3], "pipeline"),
    ]
    assert [each.wait_us for each in result.workers] == [6900, 6900, 2000, 2000]
    assert [(each.ranks, each.sets_pace) for each in result.pipeline_stages] == [
        ([0, 1], False),
        ([2, 3], True),
    ]


def test_a_straggler_costs_an_independent_group_nothing():
    loaded = profboard.load(CASES / "independent_groups", worker="rank9")
    assert "straggler" not in [each.kind for each in loaded.findings().findings]
    assert loaded.distributed("gain").gain_us == pytest.approx(10_000, rel=0.02)


def test_waiting_for_a_straggler_is_not_taken_for_slow_communication():
    """Rank 0 has 13.7 ms of exposed communication a step, of which about 1 ms is transfer."""
    kinds = [each.kind for each in profboard.load(public("ddp_4rank_rocm")).findings().findings]
    assert "straggler" in kinds and "exposed_communication" not in kinds
