"""A real TensorBoard on loopback, and the time that its Profiler routes take."""

import gzip
import json
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from benchmarks.harness.processes import (
    SCRIPTS,
    CommandFailed,
    MemoryWatch,
    Variables,
    end_tree,
    environment,
    wait_until_idle,
)

_HOST = "127.0.0.1"
_POLL_S = 0.02
_START_LIMIT_S = 120
_LOAD_LIMIT_S = 1800


@dataclass(frozen=True)
class Reply:
    """`wall_s` runs from the first request to the last byte of the answer."""

    wall_s: float
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


@dataclass(frozen=True)
class Server:
    pid: int
    port: int
    logdir: Path
    memory: MemoryWatch

    @property
    def url(self) -> str:
        return f"http://{_HOST}:{self.port}/"

    def view(self, route: str, **query: str | float) -> Reply:
        """Ask a route of the plugin, such as `view("overview", run="gpt_eager")`."""
        return self.get(f"/data/plugin/profiler/{route}?{urlencode(query)}")

    def wait_until_idle(self) -> None:
        """Wait for the work that goes on in the background after a profile has opened."""
        wait_until_idle(self.pid, _LOAD_LIMIT_S)

    def get(self, path: str) -> Reply:
        """Ask for `path` as a browser would, again and again while the profile is loading."""
        started = time.perf_counter()
        while time.perf_counter() - started < _LOAD_LIMIT_S:
            with closing(HTTPConnection(_HOST, self.port, timeout=_LOAD_LIMIT_S)) as connection:
                connection.request("GET", path, headers={"Accept-Encoding": "gzip"})
                response = connection.getresponse()
                body = response.read()
            if response.getheader("Content-Encoding") == "gzip":
                body = gzip.decompress(body)
            if response.status == HTTPStatus.OK:
                return Reply(time.perf_counter() - started, body)
            if response.status != HTTPStatus.ACCEPTED:
                raise CommandFailed(f"{path} answered {response.status}: {body[:500]!r}")
            time.sleep(_POLL_S)
        raise CommandFailed(f"{path} was still loading after {_LOAD_LIMIT_S} s")


@contextmanager
def tensorboard(
    logdir: Path, *flags: str, cache: Path, scripts: Path = SCRIPTS, env: Variables | None = None
) -> Iterator[Server]:
    """Start the TensorBoard in `scripts` on a free port; end it and its children afterwards."""
    command = [str(scripts / "tensorboard"), f"--logdir={logdir}", f"--host={_HOST}", "--port=0", *flags]
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(
            command,
            env=environment({"PROFBOARD_CACHE": cache, **(env or {})}),
            stdout=log,
            stderr=log,
            text=True,
        ) as process,
    ):
        memory = MemoryWatch(process.pid)
        try:
            port = _announced_port(process, Path(log.name))
            yield Server(process.pid, port, logdir, memory)
        finally:
            memory.stop()
            end_tree(process)


def _announced_port(process: subprocess.Popen[str], log: Path) -> int:
    deadline = time.monotonic() + _START_LIMIT_S
    while process.poll() is None and time.monotonic() < deadline:
        if announcement := re.search(rb"TensorBoard \S+ at http://[\d.]+:(\d+)/", log.read_bytes()):
            return int(announcement[1])
        time.sleep(0.005)
    raise CommandFailed(f"TensorBoard did not start:\n{log.read_text(errors='replace')}")
