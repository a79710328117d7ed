"""The timeline on a cached trace of 10 million events: first picture, window replies, frames and heap."""

import itertools
import random
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness.browser import Tab, profiler_tab
from benchmarks.harness.figures import Figure, Options, Target
from benchmarks.harness.inputs import KINDS, MB, Input, repeated_trace
from benchmarks.harness.server import Server, tensorboard
from benchmarks.harness.workspace import folder_bytes, scratch_dir

# With arrows and memory events, which are not drawn as events, these put 10 million on the timeline.
_JSON_EVENTS = 14_500_000
_WIDTH, _HEIGHT = 1600, 900
# Pixels and lanes: the most that timeline/tiles.ts asks for at once, and all that the window shows.
_LARGEST_REQUEST, _WHOLE_SCREEN = (1024, 12), (1270, 42)
_WINDOWS_PER_ZOOM = 42
# Playwright's own waiting looks only twice a second.
_UNTIL_DRAWN = """() => new Promise((done, fail) => {
    setTimeout(() => fail(new Error("the timeline was not drawn")), 120_000);
    const look = () =>
        document.querySelector(".trace-lanes canvas[aria-busy=false]") && requestAnimationFrame(done);
    const watcher = new MutationObserver(look);
    watcher.observe(document.body, { subtree: true, attributeFilter: ["aria-busy"] });
    look();
})"""
# From the whole trace to single events and back, with pans at three depths.
_HELD_KEYS = [("w", 1.0), ("d", 1.5), ("w", 1.0), ("a", 1.5), ("w", 1.0), ("d", 1.5), ("s", 3.0)]
# A row through the axis's times. Reading the canvas itself could change how the browser draws it.
_AXIS = """() => {
    const copy = new OffscreenCanvas(400, 1).getContext("2d");
    copy.drawImage(document.querySelector(".trace-lanes canvas"), 0, -10);
    return copy.getImageData(0, 0, 400, 1).data.join();
}"""
_TIME_FRAMES = """() => {
    window.frameTimes = [];
    const note = (time) => { frameTimes.push(time); requestAnimationFrame(note); };
    requestAnimationFrame(note);
}"""


def prepare(options: Options) -> dict[str, Input]:
    return {
        kind: repeated_trace(KINDS[kind](), events=options.scaled(_JSON_EVENTS)) for kind in options.kinds
    }


def run(options: Options) -> Iterator[Figure]:
    for kind, trace in prepare(options).items():
        yield Figure(f"{kind}: {trace.description}", trace.size_bytes, "bytes")
        with scratch_dir() as cache:
            with tensorboard(trace.logdir, cache=cache) as server:
                outline = server.view("trace", run=trace.run).json()
                yield Figure("Events on the timeline", outline["events"], "count")
                server.wait_until_idle()
            yield Figure("Cache against the JSON", folder_bytes(cache) / trace.size_bytes, "share")
            rounds = [_in_a_new_server(trace, cache, outline) for _ in range(options.repeats)]
        for alike in zip(*rounds, strict=True):
            ranked = sorted(alike, key=lambda figure: figure.value or 0)
            yield ranked[len(ranked) // 2]
            if ranked[0].target and ranked[0].unit == "s" and len(ranked) > 1:
                yield replace(ranked[-1], name="The same in the slowest round", target=None)


def _in_a_new_server(trace: Input, cache: Path, outline: dict[str, Any]) -> list[Figure]:
    cached = set(cache.iterdir())
    with tensorboard(trace.logdir, cache=cache) as server:
        with profiler_tab(server, _WIDTH, _HEIGHT) as tab:
            figures = list(_in_the_browser(tab, trace.run))
        figures += _windows(server, trace.run, outline)
        figures += _other_requests(server, trace.run, outline)
    # The answers that this server kept would flatter the next.
    for path in set(cache.iterdir()) - cached:
        path.unlink()
    return figures


def _in_the_browser(tab: Tab, run: str) -> Iterator[Figure]:
    started = time.perf_counter()
    tab.go(view="trace", run=run, python=1)
    tab.frame.evaluate(_UNTIL_DRAWN)
    yield Figure("First picture, from a new server", time.perf_counter() - started, "s", Target("under", 1.5))

    tab.window.mouse.move(_WIDTH * 0.6, _HEIGHT * 0.5)
    tab.frame.evaluate(_TIME_FRAMES)
    heaps, windows = [], set()
    for key, seconds in _HELD_KEYS:
        tab.window.keyboard.down(key)
        tab.window.wait_for_timeout(seconds * 1000)
        tab.window.keyboard.up(key)
        heaps.append(tab.heap_bytes())
        windows.add(tab.frame.evaluate(_AXIS))
    if len(windows) < len(_HELD_KEYS) - 2:
        raise RuntimeError("the keys did not move the timeline")
    frames = np.diff(tab.frame.evaluate("frameTimes")) / 1000
    yield Figure("Pan and zoom frames, p95", float(np.percentile(frames, 95)), "s", Target("under", 0.033))
    yield Figure("JavaScript heap, highest", max(heaps), "bytes", Target("under", 300 * MB))


def _requests(outline: dict[str, Any], room: int) -> list[str]:
    """All rows of the main tracks, so many at a time, without Python frames and with them."""
    requests = []
    for hidden in ("python", None):
        shown = [track for track in outline["tracks"] if track["main"] and track["kind"] != hidden]
        rows = [(track["key"], lane) for track in shown for lane in range(track["lanes"] or 1)]
        for first in range(0, len(rows), room):
            runs = [list(run) for _, run in itertools.groupby(rows[first : first + room], lambda row: row[0])]
            requests.append(",".join(f"{run[0][0]}:{run[0][1]}-{run[-1][1]}" for run in runs))
    return list(dict.fromkeys(requests))


def _sweep(server: Server, run: str, outline: dict[str, Any], pixels: int, lanes: int) -> tuple[float, int]:
    """Random windows from the whole trace to a nanosecond per pixel: the worst p95, and the largest reply."""
    generator, choices = random.Random(0), _requests(outline, lanes)
    times, sizes, length = [], [], outline["end_ns"]
    while length >= pixels // 2:
        replies = []
        for number in range(_WINDOWS_PER_ZOOM):
            # No window comes twice, since the server keeps slow answers.
            start = generator.randint(-length // 100, outline["end_ns"] - length)
            query = {"from": start, "to": start + length, "tracks": choices[number % len(choices)]}
            replies.append(server.view("trace/window", run=run, pixels=pixels, **query))
        times.append(float(np.percentile([reply.wall_s for reply in replies], 95)))
        sizes += [len(reply.body) for reply in replies]
        length //= 3
    return max(times), max(sizes)


def _windows(server: Server, run: str, outline: dict[str, Any]) -> Iterator[Figure]:
    seconds, size = _sweep(server, run, outline, *_LARGEST_REQUEST)
    yield Figure("The page's window requests, p95 at the worst zoom", seconds, "s", Target("under", 0.05))
    yield Figure("Their largest reply, uncompressed", size, "bytes", Target("under", 300_000))
    seconds, size = _sweep(server, run, outline, *_WHOLE_SCREEN)
    yield Figure("The whole screen in one request, p95 at the worst zoom", seconds, "s")
    yield Figure("Its largest reply, uncompressed", size, "bytes")


def _other_requests(server: Server, run: str, outline: dict[str, Any]) -> Iterator[Figure]:
    found = server.view("trace/search", run=run, name="aten::")
    yield Figure("Search", found.wall_s, "s")
    event = found.json()["last"]["event_id"]
    yield Figure("An event's details", server.view("trace/event", run=run, event=event).wall_s, "s")
    everything = server.view("trace/range", run=run, **{"from": 0, "to": outline["end_ns"]})
    yield Figure("Table of the whole trace as a range", everything.wall_s, "s")
    yield Figure("Server's memory", server.memory.peak_bytes, "bytes")
