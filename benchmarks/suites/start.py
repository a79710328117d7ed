"""What profboard adds to TensorBoard's start, and how soon its command answers."""

import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.harness.figures import Figure, Options, Target
from benchmarks.harness.inputs import DEMO_LOGS
from benchmarks.harness.processes import measure, measure_profboard, median_run
from benchmarks.harness.workspace import PROGRAMS, scratch_dir


def run(options: Options) -> Iterator[Figure]:
    # These runs are short and their difference is small, so there are more of them, in turns.
    repeats = 3 * options.repeats
    with scratch_dir() as cache:
        pairs = [(_start_s("without", cache), _start_s("with", cache)) for _ in range(repeats)]
        usage = median_run(repeats, lambda: measure_profboard("--help", cache=cache))
    yield Figure(
        "TensorBoard alone, from its imports to its list of tabs", median(alone for alone, _ in pairs), "s"
    )
    yield Figure(
        "Added by profboard", median(ours - alone for alone, ours in pairs), "s", Target("under", 0.1)
    )
    yield Figure("profboard --help", usage.wall_s, "s", Target("under", 0.2))


def _start_s(plugin: str, cache: Path) -> float:
    command = [sys.executable, str(PROGRAMS / "start_tensorboard.py"), plugin, str(DEMO_LOGS)]
    return float(measure(command, {"PROFBOARD_CACHE": cache}).stdout)
