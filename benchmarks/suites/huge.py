"""A 10 GB trace in TensorBoard, once: every view, memory, and a small run opened while it loads.

It uses one kind of trace: stack-heavy, unless `--kind` says otherwise.
"""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from benchmarks.harness.figures import Figure, Options, Target
from benchmarks.harness.inputs import GB, MB, Input, of_kind, real_trace, repeated_trace
from benchmarks.harness.processes import read_into_page_cache
from benchmarks.harness.server import Server, tensorboard
from benchmarks.harness.views import FIRST_VIEWS, answer_s, every_view
from benchmarks.harness.workspace import folder_bytes, scratch_dir


def prepare(options: Options) -> tuple[Input, Input, Input]:
    kind = options.kinds[-1]
    return (
        of_kind(kind, options.scaled(10 * GB)),
        of_kind(kind, options.scaled(GB)),
        repeated_trace(real_trace("gpt_cuda_graphs"), size_bytes=MB),
    )


def run(options: Options) -> Iterator[Figure]:
    huge, tenth, small = prepare(options)
    with _cold_server(large=tenth) as (server, _):
        tenth_s = _open_s(server, "large")
    yield Figure(f"{tenth.description}: to Overview, Operators and Kernels", tenth_s, "s")

    with ThreadPoolExecutor(1) as pool, _cold_server(large=huge, small=small) as (server, cache):
        opening = pool.submit(_open_s, server, "large")
        # By now the large file keeps every loader busy.
        time.sleep(tenth_s)
        small_s = None if opening.done() else server.view("overview", run="small").wall_s
        yield Figure(
            f"{small.description}: to Overview while the large run loads", small_s, "s", Target("under", 1)
        )
        huge_s = opening.result()
        yield Figure(f"{huge.description}: to Overview, Operators and Kernels", huge_s, "s")
        yield Figure("Time against the tenth", huge_s / tenth_s, "×", Target("at most", 12))
        yield Figure("Memory until then", server.memory.peak_bytes, "bytes")

        failed = 0
        for view in every_view()[len(FIRST_VIEWS) :]:
            seconds = answer_s(server, view, "large")
            failed += seconds is None
            yield Figure(f"Then {view}", seconds, "s")
            yield Figure(f"Memory after {view}", server.memory.peak_bytes, "bytes")
        server.wait_until_idle()
        yield Figure(f"Views that fail, of {len(every_view())}", failed, "count", Target("at most", 0))
        yield Figure("Memory over every view", server.memory.peak_bytes, "bytes", Target("under", 4 * GB))
        yield Figure("The same without mapped files", server.memory.peak_unmapped_bytes, "bytes")
        yield Figure(
            "Cache against the JSON", folder_bytes(cache) / huge.size_bytes, "share", Target("under", 0.3)
        )


@contextmanager
def _cold_server(**runs: Input) -> Iterator[tuple[Server, Path]]:
    """A server on these runs, and its empty cache."""
    with scratch_dir() as logdir, scratch_dir() as cache:
        for name, trace in runs.items():
            (logdir / name).mkdir()
            (logdir / name / trace.file.name).hardlink_to(trace.file)
            read_into_page_cache(trace.file)
        with tensorboard(logdir, cache=cache) as server:
            yield server, cache


def _open_s(server: Server, run: str) -> float:
    return sum(server.view(view, run=run).wall_s for view in FIRST_VIEWS)
