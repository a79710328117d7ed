"""Cold runs of profboard, and the figures that set them beside a peer's."""

from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.harness.figures import Figure, Options, Target
from benchmarks.harness.inputs import Input
from benchmarks.harness.peers import HTA, TORCH_TB_PROFILER, Peer, measure_peer
from benchmarks.harness.processes import Measurement, measure_profboard, median_run, read_into_page_cache
from benchmarks.harness.workspace import scratch_dir


def cold(trace: Input, options: Options, run: Callable[[Path], Measurement]) -> Measurement:
    """The median of `run(cache)`, each time with an empty cache."""

    def once() -> Measurement:
        with scratch_dir() as cache:
            return run(cache)

    read_into_page_cache(*trace.files)
    return median_run(options.repeats, once)


def cold_overview(trace: Input, options: Options) -> Measurement:
    return cold(trace, options, lambda cache: overview_command(trace, cache))


def overview_command(trace: Input, cache: Path) -> Measurement:
    return measure_profboard("overview", trace.file, "--format", "json", cache=cache)


def readers(trace: Input, options: Options) -> dict[Peer, Measurement]:
    """Both peers' runs, the faster first."""
    runs = {peer: measure_peer(peer, trace.file, options.peer_limit_s) for peer in (TORCH_TB_PROFILER, HTA)}
    # Of two that were stopped, the one with less memory gives the stricter comparison.
    return dict(
        sorted(
            runs.items(),
            key=lambda run: (run[1].stopped, run[1].peak_bytes if run[1].stopped else run[1].wall_s),
        )
    )


def time_and_memory(name: str, run: Measurement) -> Iterator[Figure]:
    yield Figure(f"{name}: time", run.wall_s, "s", bound="≥" if run.stopped else None)
    yield Figure(f"{name}: memory", run.peak_bytes, "bytes", bound="≥" if run.stopped else None)


def speed_up(name: str, ours: Measurement, theirs: Measurement, target: Target) -> Figure:
    return Figure(name, theirs.wall_s / ours.wall_s, "×", target, bound="≥" if theirs.stopped else None)


def memory_share(name: str, ours: Measurement, theirs: Measurement, target: Target) -> Figure:
    share = ours.peak_bytes / theirs.peak_bytes
    return Figure(name, share, "share", target, bound="≤" if theirs.stopped else None)
