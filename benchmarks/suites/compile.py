"""Compile and Actions of a cached trace of 2 million events."""

from collections.abc import Iterator

from benchmarks.harness.figures import Figure, Options
from benchmarks.harness.inputs import Input, real_trace, repeated_trace
from benchmarks.harness.server import tensorboard
from benchmarks.harness.workspace import scratch_dir


def prepare(options: Options) -> dict[str, Input]:
    events = options.scaled(2_000_000)
    return {
        "compile": repeated_trace(real_trace("graph_breaks"), events=events),
        "actions": repeated_trace(real_trace("lightning_pytorch"), events=events),
    }


def run(options: Options) -> Iterator[Figure]:
    for view, trace in prepare(options).items():
        with scratch_dir() as cache, tensorboard(trace.logdir, cache=cache) as server:
            server.view("kernels", run=trace.run)  # Waits until the file is loaded.
            yield Figure(f"First request of {view}", server.view(view, run=trace.run).wall_s, "s")
            yield Figure(f"Server's memory with {view}", server.memory.peak_bytes, "bytes")
