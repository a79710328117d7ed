"""A 1 GB trace that an earlier server has opened: every view in a new server, and the cache's size."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks.harness.figures import Figure, Options, Target
from benchmarks.harness.inputs import GB, Input, of_kind
from benchmarks.harness.server import tensorboard
from benchmarks.harness.views import FIRST_VIEWS, answer_s, every_view
from benchmarks.harness.workspace import folder_bytes, scratch_dir


@dataclass(frozen=True)
class _Visit:
    first_s: dict[str, float | None]
    again_s: dict[str, float | None]
    cache_bytes: int


def prepare(options: Options) -> dict[str, Input]:
    return {kind: of_kind(kind, options.scaled(GB)) for kind in options.kinds}


def run(options: Options) -> Iterator[Figure]:
    for kind, trace in prepare(options).items():
        yield Figure(f"{kind}: {trace.description}", trace.size_bytes, "bytes")
        with scratch_dir() as filled:
            with tensorboard(trace.logdir, cache=filled) as server:
                server.view("overview", run=trace.run)
                server.wait_until_idle()
            visits = [_visit(trace, filled) for _ in range(options.repeats)]

        for view in every_view():
            first_s = _median([visit.first_s[view] for visit in visits])
            yield Figure(f"{kind}, {view}", first_s, "s", Target("under", 0.5 if view in FIRST_VIEWS else 3))
            again_s = _median([visit.again_s[view] for visit in visits])
            yield Figure(f"{kind}, {view}, asked again", again_s, "s", Target("under", 0.1))
        share = visits[0].cache_bytes / trace.size_bytes
        yield Figure(
            f"{kind}: cache after every view, against the JSON", share, "share", Target("under", 0.3)
        )


def _visit(trace: Input, filled: Path) -> _Visit:
    # Views keep their results in the cache, so each visit gets its own copy.
    with scratch_dir() as cache:
        shutil.copytree(filled, cache, dirs_exist_ok=True)
        with tensorboard(trace.logdir, cache=cache) as server:
            # TensorBoard's page asks for this before it shows any tab.
            server.get("/data/plugins_listing")
            first_s = {view: answer_s(server, view, trace.run) for view in every_view()}
            again_s = {view: answer_s(server, view, trace.run) for view in every_view()}
        return _Visit(first_s, again_s, folder_bytes(cache))


def _median(times: list[float | None]) -> float | None:
    return None if None in times else median(time for time in times if time is not None)
