"""A 500 MB trace, from the file to Overview, beside torch-tb-profiler."""

from collections.abc import Iterator

from benchmarks.harness.comparing import (
    cold_overview,
    memory_share,
    overview_command,
    speed_up,
    time_and_memory,
)
from benchmarks.harness.figures import Figure, Options, Target
from benchmarks.harness.inputs import MB, Input, repeated_trace, stack_heavy
from benchmarks.harness.peers import TORCH_TB_PROFILER, measure_peer, peers_python
from benchmarks.harness.processes import median_run
from benchmarks.harness.server import tensorboard
from benchmarks.harness.workspace import scratch_dir


def prepare(options: Options) -> Input:
    peers_python()
    return repeated_trace(stack_heavy(), size_bytes=options.scaled(500 * MB))


def run(options: Options) -> Iterator[Figure]:
    trace = prepare(options)
    yield Figure(trace.description, trace.size_bytes, "bytes")
    ours = cold_overview(trace, options)
    yield from time_and_memory("profboard, cold", ours)

    with scratch_dir() as cache:
        overview_command(trace, cache)
        cached = median_run(3 * options.repeats, lambda: overview_command(trace, cache))
        with tensorboard(trace.logdir, cache=cache) as server:
            server.get("/data/plugins_listing")
            served = server.view("overview", run=trace.run)
    yield Figure("profboard, from the cache, in a new TensorBoard", served.wall_s, "s", Target("under", 0.5))
    yield Figure("profboard, from the cache, as a command", cached.wall_s, "s", Target("under", 0.5))

    theirs = measure_peer(TORCH_TB_PROFILER, trace.file, options.peer_limit_s)
    yield from time_and_memory(TORCH_TB_PROFILER.name, theirs)
    yield speed_up("Speed against it", ours, theirs, Target("at least", 6))
    yield memory_share("Memory against it", ours, theirs, Target("under", 1 / 4))
