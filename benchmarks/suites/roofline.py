"""Achieved rates, the critical path and serving steps of cached traces of 2 million events."""

from collections.abc import Iterator

from benchmarks.harness.figures import Figure, Options, Target
from benchmarks.harness.inputs import (
    Files,
    Input,
    built,
    kernel_heavy,
    real_trace,
    repeated_trace,
    stack_heavy,
)
from benchmarks.harness.repeating import Recording
from benchmarks.harness.server import tensorboard
from benchmarks.harness.workspace import scratch_dir

FIRST_REQUEST = Target("under", 2)
ROUTES = (
    "overview",
    "overview/step_ranges",
    "operators",
    "operators/roofline",
    "kernels",
    "idle/critical_path",
    "trace/critical_path",
)


def without_steps(run: str, events: int) -> Input:
    """The whole recording is then one step, whose critical path is as long as it can be."""

    def files() -> Files:
        pieces = Recording(real_trace(run)).of_events(events, "")
        yield "worker0.pt.trace.json", (piece.replace(b"ProfilerStep#", b"iteration ") for piece in pieces)

    return built(run, f"{events} events without steps", files)


def prepare(options: Options) -> dict[str, Input]:
    events = options.scaled(2_000_000)
    return {
        "Kernel-heavy": repeated_trace(kernel_heavy(), events=events),
        "Stack-heavy": repeated_trace(stack_heavy(), events=events),
        "Graph replays without steps": without_steps("gpt_cuda_graphs", events),
        "Sync-bound without steps": without_steps("gpt_sync_bound", events),
    }


def run(options: Options) -> Iterator[Figure]:
    for name, trace in prepare(options).items():
        with scratch_dir() as cache:
            with tensorboard(trace.logdir, cache=cache) as server:
                server.view("trace", run=trace.run)  # Waits until the file is loaded.
                server.wait_until_idle()
            # The routes share intermediates, so each gets a server of its own.
            for route in ROUTES:
                with tensorboard(trace.logdir, cache=cache) as server:
                    server.view("runs")
                    first = server.view(route, run=trace.run)
                    yield Figure(f"{name}: first request of {route}", first.wall_s, "s", FIRST_REQUEST)
