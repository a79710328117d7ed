"""A 10 GB trace of each kind in TensorBoard, once: every view, memory, and a small run meanwhile."""

import itertools
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from benchmarks.harness.figures import Figure, Options, Target
from benchmarks.harness.inputs import GB, MB, Input, of_kind, real_trace, repeated_trace
from benchmarks.harness.processes import Variables, read_into_page_cache
from benchmarks.harness.release import both_versions, release, release_has
from benchmarks.harness.server import Server, tensorboard
from benchmarks.harness.views import FIRST_VIEWS, answer_s, every_view
from benchmarks.harness.workspace import folder_bytes, scratch_dir

_FIRST_REQUEST = Target("under", 5)


def prepare(options: Options) -> dict[str, tuple[Input, Input, Input]]:
    both_versions()
    small = repeated_trace(real_trace("gpt_cuda_graphs"), size_bytes=MB)
    return {
        kind: (of_kind(kind, options.scaled(10 * GB)), of_kind(kind, options.scaled(GB)), small)
        for kind in options.kinds
    }


def run(options: Options) -> Iterator[Figure]:
    for kind, (huge, tenth, small) in prepare(options).items():
        for figure in itertools.chain(_this_version(huge, tenth, small), _the_release(huge)):
            yield replace(figure, name=f"{kind}: {figure.name}")


def _this_version(huge: Input, tenth: Input, small: Input) -> Iterator[Figure]:
    with _cold_server({}, large=tenth) as (server, _):
        tenth_s = sum(_open(server, "large").values())
    yield Figure(f"{tenth.description}: to Overview, Operators and Kernels", tenth_s, "s")

    with ThreadPoolExecutor(1) as pool, _cold_server({}, large=huge, small=small) as (server, cache):
        opening = pool.submit(_open, server, "large")
        # By now the large file keeps every loader busy.
        time.sleep(tenth_s)
        small_s = None if opening.done() else server.view("overview", run="small").wall_s
        yield Figure(
            f"{small.description}: to Overview while the large run loads", small_s, "s", Target("under", 1)
        )
        first = opening.result()
        huge_s = sum(first.values())
        yield Figure(f"{huge.description}: to Overview, Operators and Kernels", huge_s, "s")
        yield Figure("Time against the tenth", huge_s / tenth_s, "×", Target("at most", 12))
        yield Figure("Memory until then", server.memory.peak_bytes, "bytes")

        for view in FIRST_VIEWS:
            yield Figure(f"Straight after the load, {view}", first[view], "s", _FIRST_REQUEST)
        began = time.perf_counter()
        server.wait_until_idle()
        yield Figure("The idle server prepares the other views", time.perf_counter() - began, "s")
        failed = 0
        for view in every_view()[len(FIRST_VIEWS) :]:
            seconds = answer_s(server, view, "large")
            failed += seconds is None
            yield Figure(f"Then {view}", seconds, "s", _FIRST_REQUEST)
        yield Figure(f"Views that fail, of {len(every_view())}", failed, "count", Target("at most", 0))
        yield Figure("Memory over every view", server.memory.peak_bytes, "bytes", Target("under", 4 * GB))
        yield Figure("The same without mapped files", server.memory.peak_unmapped_bytes, "bytes")
        yield Figure(
            "Cache against the JSON", folder_bytes(cache) / huge.size_bytes, "share", Target("under", 0.3)
        )
        with tensorboard(server.logdir, cache=cache) as later:
            for view in every_view():
                yield Figure(f"In a new server, {view}", answer_s(later, view, "large"), "s", _FIRST_REQUEST)


def _the_release(huge: Input) -> Iterator[Figure]:
    with _cold_server(release(), large=huge) as (server, _):
        for name, seconds in _open(server, "large").items():
            yield Figure(f"The release, {name}", seconds, "s")
        for view in filter(release_has, every_view()[len(FIRST_VIEWS) :]):
            yield Figure(f"The release, then {view}", answer_s(server, view, "large"), "s")
        yield Figure("The release's memory over every view", server.memory.peak_bytes, "bytes")


@contextmanager
def _cold_server(env: Variables, **runs: Input) -> Iterator[tuple[Server, Path]]:
    """A server on these runs, and its empty cache."""
    with scratch_dir() as logdir, scratch_dir() as cache:
        for name, trace in runs.items():
            (logdir / name).mkdir()
            (logdir / name / trace.file.name).hardlink_to(trace.file)
            read_into_page_cache(trace.file)
        with tensorboard(logdir, cache=cache, env=env) as server:
            yield server, cache


def _open(server: Server, run: str) -> dict[str, float]:
    """The seconds of the load, which the list of steps waits for, and of the first views after it."""
    return {"load": server.view("steps", run=run).wall_s} | {
        view: server.view(view, run=run).wall_s for view in FIRST_VIEWS
    }
