"""Worked examples, whose steps after a change can be added up by hand. Times are microseconds."""

import pytest
from pytest import approx

import profboard
from profboard.errors import UsageError
from tests.support.jobs import LAYER, LOADING, TRANSFER, UPDATE, Job, planted, rank_trace, write_ranks
from tests.support.samples import DEMO, public
from tests.support.traces import Trace

GEMM, ADD = "ampere_sgemm_128x64_nn", "vectorized_elementwise_kernel<4, AddFunctor>"
NODE = "autograd::engine::evaluate_function: MmBackward0"


@pytest.fixture
def load(tmp_path):
    return lambda trace: profboard.load(trace.write(tmp_path / "w.1.pt.trace.json"))


def loop(launch_every, kernel, count=10, steps=3, sync=True):
    """Each step launches `count` products, of which each starts at once if the device is free."""
    trace, now, free = Trace(), 0, 0
    for step in range(steps):
        start = now
        for _ in range(count):
            trace.operator("aten::mm", now, launch_every)
            now += launch_every
            trace.kernel(GEMM, max(now, free), kernel, (now - 10, 10))
            free = max(now, free) + kernel
        if sync:
            trace.add("cuda_runtime", "cudaDeviceSynchronize", now, free - now)
            now = free
        trace.step(step, start, now - start)
    return trace


def predicted(run, change):
    return run.whatif(change=change).predicted_us


def test_a_job_that_is_bound_by_the_device(load):
    run = load(loop(launch_every=600, kernel=1000))
    assert run.whatif().replayed_us == approx(600 + 10 * 1000)
    assert run.whatif().limit == "the device"
    assert predicted(run, "host=0") == approx(10 * 1000)
    assert predicted(run, "family:gemm=0.8") == approx(600 + 10 * 800)

    # The last kernel cannot start before the host has launched all ten.
    halved = run.whatif(change="family:gemm=0.5")
    assert halved.predicted_us == approx(10 * 600 + 500)
    assert (halved.gain_us, halved.removed_us) == approx((4100, 5000), rel=0.01)
    assert "gains 4.1" in halved.answer
    assert halved.answer.endswith(", not 5.00 ms: the host then sets the pace.")


def test_the_pictures_show_each_side_at_work_for_as_long_as_it_works(load):
    """The host is done with all three steps before the device has ended the first."""
    trace = loop(launch_every=100, kernel=1000, sync=False)
    recorded, _, predicted = load(trace).whatif(change="device=0.5").pictures
    for picture, device in ((recorded, 10_000), (predicted, 5000)):
        busy = {row.name: sum(bar.end_us - bar.start_us for bar in row.bars) for row in picture.rows}
        assert busy == approx({"Main thread": 1000, "Stream 7": device}, rel=0.03)
        assert picture.duration_us == approx(device, rel=0.01)


def test_a_job_that_is_bound_by_the_host(load):
    run = load(loop(launch_every=1000, kernel=100))
    assert run.whatif().limit == "the host"
    assert predicted(run, "device=0") == approx(10 * 1000)
    assert predicted(run, "host=0.5") == approx(10 * 500 + 100)
    assert predicted(run, "host=0.5,kernel:sgemm=10") == approx(500 + 10 * 1000)
    standing = {each.change: each.predicted_us for each in run.whatif().scenarios}
    assert standing == approx({"host=0": 1000, "device=0": 10_000})


def test_without_a_blocking_call_the_host_runs_ahead_into_the_next_step(load):
    trace = Trace()
    for step in range(3):
        start = 5000 * step
        trace.step(step, start, 5000).operator("aten::mm", start, 1000)
        trace.kernel(GEMM, start + 1000, 3000, (start + 990, 10))
        trace.frame("train.py(9): log", start + 1000, 4000).operator("aten::item", start + 1000, 3000)
        trace.add("cuda_runtime", "cudaStreamSynchronize", start + 1000, 3000)
    run = load(trace)
    assert predicted(run, "function:log=0.5") == approx(4500)
    # Only the first of the three steps still waits for its launch.
    assert 3000 <= predicted(run, "function:log=0") <= (1000 + 3 * 3000) / 3 + 1
    assert predicted(run, "operator:aten::item=0") == approx(predicted(run, "function:log=0"))


def test_a_module_takes_its_backward_pass_on_the_autograd_thread_with_it(load):
    trace = Trace()
    for step in range(2):
        start, link = 4000 * step, {"Sequence number": step, "Fwd thread id": 0}
        trace.step(step, start, 4000).frame("nn.Module: Linear_0", start, 1000)
        trace.operator("aten::mm", start, 1000, args=link)
        trace.operator(NODE, start + 1000, 2000, tid=2, args=link | {"Fwd thread id": 1})
        trace.operator("aten::add_", start + 3000, 1000)
    run = load(trace)
    assert predicted(run, "module:Linear=0.5") == approx(500 + 1000 + 1000)
    assert predicted(run, "operator:*MmBackward0=0") == approx(1000 + 1000)


def test_a_stream_waits_for_another_only_as_long_as_that_one_takes(load):
    trace = Trace().step(1, 0, 100).operator("aten::mm", 0, 50).operator("aten::add", 50, 50)
    trace.kernel(GEMM, 50, 4000, (40, 10)).add("cuda_runtime", "cudaStreamWaitEvent", 60, 10)
    trace.kernel(ADD, 4050, 1000, (90, 10), stream=8)
    assert predicted(load(trace), "family:gemm=0.25") == approx(50 + 1000 + 1000)


def test_a_graph_replays_its_kernels_without_the_host(load):
    trace = Trace().step(1, 0, 200).operator("aten::copy_", 0, 100)
    trace.add("cuda_runtime", "cudaGraphLaunch", 100, 100, args={"correlation": 77})
    for at in range(4):
        trace.kernel(GEMM, 200 + 500 * at, 500, args={"correlation": 77})
    assert predicted(load(trace), "device=0.5") == approx(200 + 4 * 250)


def test_the_launch_queue_is_finite(load):
    """The host may be 1,024 launches ahead, so of its pause the device hides only as many kernels."""
    count, trace = 3000, Trace()
    for at in range(count):
        trace.operator("aten::add", 10 * at, 10).kernel(ADD, 10 * at + 10, 5, (10 * at + 8, 2))
    pause = 100_000
    trace.operator("aten::sort", 10 * count, pause).step(1, 0, 10 * count + pause)
    slowed = predicted(load(trace), "device=10")
    assert slowed == approx(50 * (count - 1024) + pause, rel=0.002)


def test_a_loader_that_the_device_hides_gains_nothing(load):
    trace = Trace()
    for step in range(4):
        trace.step(step, 1500 * step, 1500).loader(1500 * step, 1000)
        trace.operator("aten::mm", 1500 * step + 1000, 500)
        trace.kernel(GEMM, 1500 + 50_000 * step, 50_000, (1500 * step + 1490, 10))
    result = load(trace).whatif(change="dataloader=0")
    assert result.removed_us == approx(1000, rel=0.01)
    assert result.gain_us == approx(1000 / 4, rel=0.01)  # The first step's batch alone is waited for.


@pytest.mark.parametrize(("kernel", "step"), [(9000, 1000 + 4500), (6000, 10_000)])
def test_a_pause_that_ends_with_the_devices_work_was_a_wait(load, kernel, step):
    trace = Trace().step(1, 0, 10_000).operator("aten::mm", 0, 1000).kernel(GEMM, 1000, kernel, (990, 10))
    assert predicted(load(trace), "device=0.5") == approx(step)


def test_launches_that_block_wait_less_for_faster_kernels(load):
    trace = Trace().step(1, 0, 11_000)
    for at in range(10):
        trace.operator("aten::mm", 1100 * at, 1100).kernel(
            GEMM, 1100 * at + 100, 1000, (1100 * at + 90, 1010)
        )
    assert predicted(load(trace), "device=0.5") == approx(10 * 600)


@pytest.mark.parametrize("backend", ["nccl", "gloo"])
def test_a_job_that_is_bound_by_a_straggler(tmp_path, backend):
    healthy = LOADING + 10 + 4 * LAYER + TRANSFER + UPDATE
    job = Job(backend=backend, delay=planted([2], "loader", 30_000), clocks={1: 7000, 3: -2500})
    run = profboard.load(job.write(tmp_path))
    standing = run.whatif()
    assert standing.replayed_us == approx(healthy + 30_000, rel=0.001)
    assert standing.limit == "the data loader of rank 2"
    assert standing.scenarios[0].gain_us >= 29_000
    assert "rank:2" in [each.change for each in standing.scenarios]
    assert predicted(run, "rank:2") == approx(healthy, rel=0.01)
    assert predicted(run, "rank:1") == approx(healthy + 30_000, rel=0.001)
    # Only the last transfer is exposed. The rest of a collective's time is waiting.
    assert predicted(run, "communication=0") == approx(healthy + 30_000 - TRANSFER, rel=0.001)


def late_loader_on_gloo(folder, wait, closes_late=0):
    """Rank 1 loads for 30 ms longer. Both then compute for 1 ms, and wait for a transfer of 1 ms."""
    traces = [rank_trace(rank, 2, "gloo") for rank in range(2)]
    for rank, trace in enumerate(traces):
        for step in range(3):
            start = 33_100 * step
            asked, over = start + 2000 + 30_000 * rank, start + 33_000
            trace.step(step, start, 33_100).loader(start, asked - start - 1000)
            trace.operator("aten::mm", asked - 1000, 980).operator("c10d::allreduce_", asked - 10, 10)
            trace.range("gloo:all_reduce", asked, over - asked + closes_late, tid=2)
            if wait == "autograd_function":
                trace.operator("_ReduceFromModelParallelRegion", asked - 20, over - asked + 20)
            elif wait == "wait_tensor":
                trace.operator("_c10d_functional::wait_tensor", asked, over - asked)
            trace.operator("aten::add_", over, 100)
    return write_ranks(folder, traces)


@pytest.mark.parametrize("wait", ["python", "autograd_function", "wait_tensor"])
def test_a_rank_gains_wherever_it_waits_for_the_late_one(tmp_path, wait):
    run = profboard.load(late_loader_on_gloo(tmp_path, wait))
    assert run.whatif().replayed_us == approx(33_100, rel=0.001)
    assert predicted(run, "rank:1") == approx(3100, rel=0.01)


def test_a_collective_whose_record_outlasts_the_last_step_still_waits_for_the_late_rank(tmp_path):
    run = profboard.load(late_loader_on_gloo(tmp_path, "python", closes_late=150))
    assert predicted(run, "rank:1") == approx(3100, abs=200)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("family:conv=0.5", 'no family "conv". Choose from: gemm'),
        ("operator:aten::relu=0", "Choose from: aten::mm"),
        ("module:Linear=0", "no module at all"),
        ("rank:3", "no rank at all"),
        ("gpu=0.5", "A change is TARGET=FACTOR"),
        ("host", "A change is TARGET=FACTOR"),
        ("host=-1", "is not a factor"),
        ("host=nan", "is not a factor"),
        ("rank:1=0.5", "Cannot understand"),
    ],
)
def test_a_wrong_change_says_what_exists(load, change, message):
    with pytest.raises(UsageError, match=message):
        load(loop(100, 100)).whatif(change=change)


def test_every_offered_target_is_accepted_whatever_its_name_holds(load):
    trace = loop(100, 100).kernel("void f<1, 2>(Array<char*, 3>, x=[1])", 3400, 10, (3200, 1))
    run = load(trace)
    targets = [each.target for each in run.whatif().targets]
    assert "kernel:void f<1, 2>(Array<char*, 3>, x=[1])" in targets
    assert run.whatif(change=",".join(f"{each}=1" for each in targets)).gain_us == approx(0, abs=1e-6)


def test_an_incomplete_recording_predicts_nothing(tmp_path, load):
    trace = loop(100, 100)
    # PyTorch writes the device's events last.
    trace.events.sort(key=lambda each: each["cat"] == "kernel")
    whole = trace.text()
    trace.events = [each for at, each in enumerate(trace.events) if each["cat"] != "kernel" or at % 2]
    (cut := tmp_path / "cut.1.pt.trace.json").write_bytes(whole[: whole.index(b'"kernel"')])
    for run, cause in ((profboard.load(cut), "cut off"), (load(trace), "lacks the kernels")):
        result = run.whatif(change="host=0")
        assert cause in result.answer
        assert result.predicted_us is result.unprofiled_us is run.overview().unprofiled_step_us is None


def test_a_host_that_is_hardly_slower_than_the_device_shares_the_blame(load):
    close, far = (loop(launch_every=400, kernel=kernel, sync=False) for kernel in (380, 200))
    assert "The pace is set by both the host and the device." in load(close).whatif().answer
    assert ", and the host sets the pace." in load(far).whatif().answer


@pytest.mark.parametrize("threads", [1, 3])
def test_a_pool_of_threads_that_share_the_device_is_not_replayed(load, threads):
    """Each thread pauses while it waits for a request, which no event tells."""
    trace = Trace()
    for request in range(9):
        thread = 1 + request % threads
        trace.operator("aten::mm", 1000 * request, 20, tid=thread)
        trace.kernel(GEMM, 1000 * request + 20, 990, (1000 * request + 5, 10), tid=thread)
    run = load(trace)
    whatif, path = run.whatif(step="whole"), run.idle("critical_path", step="whole")
    assert (whatif.replayed_us is None) == (not path.categories) == (threads > 1)
    assert ("side by side" in whatif.answer) == ("side by side" in path.answer) == (threads > 1)


def test_a_step_that_is_mostly_unknown_is_not_replayed():
    result = profboard.load(public("triton_kernel")).whatif()
    assert result.replayed_us is None
    assert result.answer.endswith("Nothing can be predicted from it.")


def test_an_infinitely_fast_host_is_no_outlook_for_a_cpu_job():
    answer = profboard.load(DEMO / "paddle_pb").whatif().answer
    assert ", and the computation sets the pace." in answer
    assert "fast host" not in answer
