"""Loaders that die, disks that fill up, and servers that stop."""

import contextlib
import pickle
import re
import signal
import subprocess
import sys
from concurrent.futures import CancelledError, ThreadPoolExecutor

import pytest

from profboard.cli import main
from profboard.logdir.cores import usable_cores
from profboard.logdir.discovery import Discovery
from profboard.logdir.loaders import IdleTimeJobs, LoaderPool
from profboard.store.disk import PREPARED, PROFILE, Cache
from profboard.store.jobs import Job
from profboard.views.base.view import preparations
from profboard.web import app
from tests.support.serving import (
    COMMAND,
    eventually,
    get,
    has_ended,
    loaders,
    one_kernel,
    serve,
    served,
    write_large,
    write_ranks,
)

LARGE_US = 300_000
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it uses POSIX signals")


@pytest.fixture(scope="module")
def logdir(tmp_path_factory):
    root = tmp_path_factory.mktemp("logs")
    write_large(root / "large" / "w.json")
    one_kernel(250).write(root / "small" / "w.json")
    return root


@pytest.fixture
def new_loaders(monkeypatch):
    """Those that this test started. Requests do not wait, so that a loader can be caught at work."""
    monkeypatch.setattr(app, "_PATIENCE_SECONDS", 0.001)
    earlier = loaders()

    def find():
        return [each for each in loaders() if each not in earlier]

    yield find
    for each in find():
        with contextlib.suppress(Exception):
            each.kill()


def start_loading(client, route):
    get(client, "runs", until=lambda reply: not reply.json["scanning"])
    assert client.get(f"/data/plugin/profiler/{route}").status_code == 202


def jobs(logdir, cache, **more):
    sources = Discovery({"": str(logdir)}).scan().files()
    return [Job(source, Cache(str(cache)).entry(source), **more) for source in sources]


@pytest.mark.parametrize("depth", [0, 1], ids=["the loader", "one of its workers"])
def test_a_killed_loader_is_reported_and_can_be_retried(logdir, tmp_path, new_loaders, monkeypatch, depth):
    # Preparations would start a loader during the next test.
    monkeypatch.setattr(app, "preparations", None)
    if depth and usable_cores() == 1:
        pytest.skip("a loader on one core has no workers")
    client = serve(logdir / "large", tmp_path)
    start_loading(client, "kernels")
    family = eventually(lambda: new_loaders()[depth:] and new_loaders())
    family[depth].kill()
    for _ in range(2):
        reply = get(client, "kernels")
        assert reply.status_code == 422
        assert re.match(r"Cannot read w\.json: .* killed or ran out of memory", reply.json["error"])
    eventually(lambda: all(map(has_ended, family)))
    client.get("/data/plugin/profiler/kernels?retry=1")
    assert get(client, "kernels").json["total_us"] == LARGE_US


def test_a_worker_that_dies_halfway_through_its_answer_does_not_hang_the_loader():
    code = """
import os, struct
from multiprocessing.connection import Connection
from profboard.logdir.parallel import parallel_map

def die_while_answering(item):
    Connection.send = lambda pipe, data: (os.write(pipe.fileno(), struct.pack("!i", 99)), os._exit(9))

with parallel_map(2) as mapper:
    list(mapper(die_while_answering, [1]))
"""
    if sys.platform != "linux":
        pytest.skip("the worker must be forked")
    ended = subprocess.run([sys.executable, "-c", code], timeout=60, capture_output=True)
    assert ended.stderr.endswith(b"BrokenExecutor\n")


def test_workers_can_be_spawned_as_on_macos_and_windows(logdir, tmp_path):
    code = """
import pickle, sys, types
from profboard.logdir import parallel

parallel.sys = types.SimpleNamespace(platform="darwin")
pickle.load(sys.stdin.buffer).run(lambda share: None)
"""
    (job,) = jobs(logdir / "large", tmp_path, processes=2)
    subprocess.run([sys.executable, "-c", code], input=pickle.dumps(job), timeout=90, check=True)
    assert len(job.entry.get(PROFILE).device) == LARGE_US // 2


def test_an_idle_loader_that_was_killed_is_replaced_unnoticed(tmp_path, new_loaders):
    write_ranks(tmp_path, 2)
    client = serve(tmp_path)
    get(client, "kernels")
    (idle,) = new_loaders()
    idle.kill()
    eventually(lambda: has_ended(idle) and idle.num_threads() == 1)
    assert get(client, "kernels?worker=rank1").json["total_us"] == 101


def test_many_requests_share_one_load_and_a_small_run_does_not_wait_for_it(logdir, tmp_path, new_loaders):
    client = serve(logdir, tmp_path)
    start_loading(client, "kernels?run=large")
    (loader,) = eventually(lambda: [each for each in new_loaders() if each.nice() > each.parent().nice()])
    loader.suspend()
    with ThreadPoolExecutor(8) as pool:
        waiting = [pool.submit(get, client, "kernels?run=large") for _ in range(8)]
        assert get(client, "kernels?run=small").json["total_us"] == 250
        assert len([each for each in new_loaders() if each.ppid() == loader.ppid()]) == 2
        assert not any(each.done() for each in waiting)
        loader.resume()
        assert [each.result().json["total_us"] for each in waiting] == [LARGE_US] * 8
    (job,) = jobs(logdir / "large", tmp_path)
    eventually(lambda: job.entry.has(PREPARED))


def test_preparations_give_way_to_a_request_and_go_on_after_it(logdir, tmp_path, new_loaders):
    (job,) = jobs(logdir / "small", tmp_path, prepare=preparations)
    idle_time = IdleTimeJobs(LoaderPool(1))
    loaders_at_each_start = []
    idle_time.add(job, lambda: loaders_at_each_start.append(len(new_loaders())))
    (loader,) = eventually(new_loaders)
    loader.suspend()
    with idle_time.giving_way():
        eventually(lambda: has_ended(loader))
        assert not job.entry.has(PREPARED)
    eventually(lambda: job.entry.has(PREPARED))
    assert loaders_at_each_start == [0, 0]


def test_a_command_on_a_large_file_takes_the_loader_that_it_started_ahead(
    logdir, tmp_path, new_loaders, monkeypatch
):
    monkeypatch.setattr("profboard.logdir.cores.usable_cores", lambda: 2)
    monkeypatch.setattr(main, "_NEEDS_LOADER_BYTES", 1 << 20)
    main._start_loader_for(str(logdir / "small"))
    assert not new_loaders()
    main._start_loader_for(str(logdir / "large"))
    (early,) = eventually(new_loaders)
    pool = LoaderPool(1, kept=1)
    (task,) = pool.submit(jobs(logdir / "small", tmp_path)[:1])
    assert task.outcome.result(60) is None
    assert new_loaders() == [early]


def test_the_load_of_a_file_ends_when_it_has_grown(tmp_path):
    pool, path = LoaderPool(1), tmp_path / "w.json"
    one_kernel(1).write(path)
    earlier = jobs(path, tmp_path / "cache")
    one_kernel(1000).write(path)
    tasks = pool.submit(earlier) + pool.submit(jobs(path, tmp_path / "cache"))
    assert [type(task.outcome.result(60)) for task in tasks] == [CancelledError, type(None)]


def test_a_pool_that_is_dropped_ends_the_loaders_it_kept(new_loaders):
    pool = LoaderPool(1, kept=1)
    pool.warm_up()
    (loader,) = eventually(new_loaders)
    del pool
    assert not loader.is_running()


def test_a_cache_that_fills_up_costs_only_time(logdir, tmp_path):
    # Writes past 2 kB fail halfway, as on a full disk.
    limited = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)); " + COMMAND[-1]
    command = [sys.executable, "-B", "-c", limited, "serve", logdir / "small", "--port", "0"]
    with served(command, tmp_path) as (_, ask):
        assert eventually(lambda: ask("kernels").get("total_us")) == 250
    assert "cannot write to the cache" in (tmp_path / "log").read_text()
    assert not list((tmp_path / "cache").glob("*partial"))


@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_stopping_tensorboard_leaves_no_process(logdir, tmp_path, stop):
    flags = ["--logdir", logdir, "--host=127.0.0.1", "--port=0", "--load_fast=false"]
    with (
        served([sys.executable, "-m", "tensorboard.main", *flags], tmp_path) as (server, ask),
        ThreadPoolExecutor(1) as pool,
    ):
        eventually(lambda: ask("runs")["runs"])
        pool.submit(ask, "kernels?run=large")
        # The idle loader of small files, the busy one, and its workers.
        wanted = 2 if usable_cores() == 1 else 4
        family = eventually(lambda: len(found := loaders(server.pid)) >= wanted and found)
        server.send_signal(getattr(signal, stop))
        server.wait(60)
    eventually(lambda: all(map(has_ended, family)))
    assert "Traceback" not in (tmp_path / "log").read_text()
