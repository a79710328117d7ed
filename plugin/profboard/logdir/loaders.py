"""Run jobs in loader processes, the latest wish first, with a lane of their own for small files."""

import contextlib
import os
import subprocess
import sys
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from profboard.logdir.job import Job, is_large
from profboard.logdir.loader import Report

_LARGE_AT_ONCE = 2
# Not `-m`, which would put the user's working directory on the path. Not multiprocessing, which would
# import TensorBoard again in every process.
_START = "import sys; sys.path[0] = sys.argv[1]; from profboard.logdir.loader import main; main()"


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass
class Task:
    job: Job
    report: Report = field(default_factory=lambda: Report("parsing"))
    settled: threading.Event = field(default_factory=threading.Event)
    """Set once the report is no longer "parsing"."""


@dataclass
class _Lane:
    free: int
    waiting: dict[str, Task] = field(default_factory=dict)


class Loaders:
    def __init__(self, processes: int) -> None:
        self._lock = threading.Lock()
        self._lanes = {False: _Lane(processes), True: _Lane(min(processes, _LARGE_AT_ONCE))}
        self._tasks: dict[str, Task] = {}

    def submit(self, jobs: Iterable[Job]) -> list[Task]:
        """These run next, in their order. A job that is waiting or running is not started twice."""
        with self._lock:
            tasks = []
            for job in jobs:
                if job.entry.key not in self._tasks:
                    self._tasks[job.entry.key] = self._lane(job).waiting[job.entry.key] = Task(job)
                tasks.append(self._tasks[job.entry.key])
            for task in reversed(tasks):
                waiting, key = self._lane(task.job).waiting, task.job.entry.key
                if key in waiting:
                    waiting[key] = waiting.pop(key)
            for lane in self._lanes.values():
                for _ in range(min(lane.free, len(lane.waiting))):
                    lane.free -= 1
                    first = lane.waiting.popitem()[1]
                    threading.Thread(target=self._work, args=(lane, first), daemon=True).start()
            return tasks

    def _lane(self, job: Job) -> _Lane:
        return self._lanes[is_large(job.source)]

    def _work(self, lane: _Lane, task: Task | None) -> None:
        process = _Process()
        while task is not None:
            process.run(task)
            with self._lock:
                del self._tasks[task.job.entry.key]
                task.settled.set()
                task = lane.waiting.popitem()[1] if lane.waiting else None
                lane.free += task is None
        process.close()


class _Process:
    """One loader, kept for as long as there are jobs, since starting it takes longer than a small file."""

    def __init__(self) -> None:
        self._popen: subprocess.Popen[bytes] | None = None

    def run(self, task: Task) -> None:
        try:
            if self._follow(task):
                return
            cause = f"its loader was killed or ran out of memory (exit status {self.close()})"
        except (OSError, msgspec.DecodeError) as error:
            self.close()
            cause = f"its loader failed ({error})"
        if task.report.state == "parsing":
            task.report = Report("unreadable", message=f"Cannot read {task.job.source.file.name}: {cause}.")

    def _follow(self, task: Task) -> bool:
        if self._popen is None:
            self._popen = subprocess.Popen(
                [sys.executable, "-c", _START, str(Path(__file__).parents[2])],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                # Nothing here multiplies matrices, and idle BLAS threads cost time and memory.
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
            )
        assert self._popen.stdin and self._popen.stdout
        self._popen.stdin.write(msgspec.json.encode(task.job) + b"\n")
        self._popen.stdin.flush()
        for line in self._popen.stdout:
            task.report = msgspec.json.decode(line, type=Report)
            if task.report.state == "ready":
                task.settled.set()
            elif task.report.state != "parsing":
                return True
        return False

    def close(self) -> int | None:
        popen, self._popen = self._popen, None
        if popen is None:
            return None
        with contextlib.suppress(OSError):
            popen.communicate()
        return popen.wait()
