"""The loader process: reads jobs from standard input and reports on them, one JSON line each."""

import gc
import os
import queue
import signal
import sys
import threading
from typing import Literal

import msgspec

from profboard.errors import UnreadableError
from profboard.logdir.cache import PROFILE
from profboard.logdir.job import Job, derive, parse


class Report(msgspec.Struct):
    state: Literal["parsing", "ready", "done", "unreadable", "uncachable"]
    """After "ready" the profile is in the cache. The last three end a job."""
    progress: float = 0.0
    message: str = ""


def _send(report: Report) -> None:
    os.write(sys.stdout.fileno(), msgspec.json.encode(report) + b"\n")


def _run(job: Job) -> Report:
    if not job.entry.has(PROFILE):
        try:
            job.entry.write(PROFILE, parse(job, lambda share: _send(Report("parsing", share))))
        except UnreadableError as error:
            return Report("unreadable", message=str(error))
        except OSError as error:
            return Report("uncachable", message=error.strerror or str(error))
    derive(job.entry, job.needed)
    _send(Report("ready"))
    derive(job.entry, job.useful)
    return Report("done")


def _listen(jobs: "queue.SimpleQueue[bytes]") -> None:
    """Standard input closes when the server ends, however it ends."""
    pending = b""
    while data := os.read(0, 1 << 16):
        *lines, pending = (pending + data).split(b"\n")
        for line in lines:
            jobs.put(line)
    os._exit(0)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Decoding makes millions of short-lived objects and no cycles.
    gc.set_threshold(200_000)
    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(jobs,), daemon=True).start()
    try:
        while True:
            _send(_run(msgspec.json.decode(jobs.get(), type=Job)))
    except BrokenPipeError:
        os._exit(0)
