"""32 clients for a minute, while large files load."""

import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from statistics import median, quantiles
from urllib.parse import urlencode

import psutil

from benchmarks.harness.figures import Figure, Options, Target
from benchmarks.harness.inputs import DEMO_LOGS, MB, Input, of_kind
from benchmarks.harness.server import Server, tensorboard
from benchmarks.harness.views import every_view
from benchmarks.harness.workspace import note, scratch_dir

_CLIENTS = 32
_SECONDS = 60
_NO_REPLY = 599


@dataclass(frozen=True)
class _Answer:
    status: int
    seconds: float


def prepare(options: Options) -> Input:
    return of_kind(options.kinds[0], options.scaled(250 * MB))


def run(options: Options) -> Iterator[Figure]:
    trace = prepare(options)
    with scratch_dir() as logdir, scratch_dir() as cache, ThreadPoolExecutor(_CLIENTS + 1) as pool:
        for folder in DEMO_LOGS.iterdir():
            (logdir / folder.name).symlink_to(folder)
        with tensorboard(logdir, cache=cache) as server:
            while (listing := server.view("runs").json())["scanning"]:
                pass
            runs = [each["name"] for each in listing["runs"]]
            end = time.monotonic() + _SECONDS
            loading = pool.submit(_keep_loading, server, trace, logdir, end)
            clients = [pool.submit(_browse, server, runs, seed, end) for seed in range(_CLIENTS)]
            resident = []
            while time.monotonic() < end:
                resident.append(_unmapped_bytes(server))
                time.sleep(0.25)
            answers = [answer for client in clients for answer in client.result()]
            loaded = loading.result()
            peak_bytes = server.memory.peak_bytes
    seconds = [each.seconds for each in answers]
    yield Figure(f"Files loaded meanwhile, each {trace.description}", loaded, "count", Target("at least", 1))
    yield Figure("Requests", len(answers), "count")
    yield Figure("Results", sum(each.status == HTTPStatus.OK for each in answers), "count")
    yield Figure(
        "5xx or no reply", sum(each.status >= 500 for each in answers), "count", Target("at most", 0)
    )
    yield Figure("Median reply", median(seconds), "s")
    yield Figure("99th percentile", quantiles(seconds, n=100)[-1], "s")
    yield Figure("Peak memory, with the loaders", peak_bytes, "bytes")
    quarter = len(resident) // 4
    before, last = median(resident[-2 * quarter : -quarter]), median(resident[-quarter:])
    yield Figure("Server's own memory in the last quarter, without mapped files", last, "bytes")
    yield Figure("Against the quarter before", last / before, "×", Target("under", 1.15))


def _browse(server: Server, runs: list[str], seed: int, end: float) -> list[_Answer]:
    chance, routes, answers = random.Random(seed), ["runs", "steps", *every_view()], []
    while time.monotonic() < end:
        run = chance.choice(runs)
        path = f"/data/plugin/profiler/{chance.choice(routes)}?{urlencode({'run': run, 'base': run})}"
        answers.append(_ask(server, path))
    return answers


def _keep_loading(server: Server, trace: Input, logdir: Path, end: float) -> int:
    """Open one large run after another, each new to the cache. Returns how many were opened."""
    number = 0
    while time.monotonic() < end:
        number += 1
        (logdir / f"large{number}").mkdir()
        (logdir / f"large{number}" / trace.file.name).symlink_to(trace.file)
        while all(each["name"] != f"large{number}" for each in server.view("runs").json()["runs"]):
            time.sleep(0.2)
        server.view("overview", run=f"large{number}")
    return number


def _ask(server: Server, path: str) -> _Answer:
    started = time.perf_counter()
    try:
        with closing(HTTPConnection("127.0.0.1", server.port, timeout=_SECONDS)) as connection:
            connection.request("GET", path, headers={"Accept-Encoding": "gzip"})
            response = connection.getresponse()
            status, body = response.status, response.read()
    except (OSError, HTTPException) as error:
        status, body = _NO_REPLY, repr(error).encode()
    if status >= 500:
        note(f"{path} answered {status}: {body[:300]!r}")
    return _Answer(status, time.perf_counter() - started)


def _unmapped_bytes(server: Server) -> int:
    memory = psutil.Process(server.pid).memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))
