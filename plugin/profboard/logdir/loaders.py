"""Loader processes. Each reads pickled jobs from a pipe, and writes back their progress and outcome."""

import contextlib
import gc
import os
import pickle
import threading
import time
import traceback
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, wait
from dataclasses import dataclass, field
from typing import Protocol

from profboard.errors import UnreadableError
from profboard.logdir.files import File
from profboard.logdir.processes import end_process, listen, start_process
from profboard.parsers.format import FORMATS

_IDLE_NICENESS = 10
_LOOK_EVERY_SECONDS = 0.05
# A page asks for several results in a row.
_QUIET_SECONDS = 0.3
_LONG_REQUEST_SECONDS = 0.15

Failure = UnreadableError | OSError | CancelledError
"""Of the file, of the cache, or because the job is no longer wanted."""


class LoaderJob(Protocol):
    @property
    def file(self) -> File: ...

    @property
    def place(self) -> Hashable:
        """Equal for all states of one worker's file."""

    @property
    def is_heavy(self) -> bool:
        """Whether its memory counts for more than the time to start another loader."""

    def run(self, on_progress: Callable[[float], None]) -> None: ...


@dataclass(eq=False)
class Task:
    job: LoaderJob
    progress: float = 0.0
    outcome: Future[Failure | None] = field(default_factory=Future)
    process: "_Loader | None" = None
    is_cancelled: bool = False


class LoaderPool:
    """Runs jobs in a few loaders, the latest wish first."""

    def __init__(self, size: int, niceness: int = 0, kept: int = 0) -> None:
        """`size` jobs run at once. Up to `kept` loaders stay when there is nothing to do."""
        self._free = size
        self._niceness = niceness
        self._kept = kept
        self._lock = threading.Lock()
        self._idle: list[_Loader] = []
        self._tasks: dict[Hashable, Task] = {}
        """Those not yet finished, by their place."""
        self._waiting: dict[Task, None] = {}
        """The last runs next."""

    @property
    def is_busy(self) -> bool:
        return bool(self._tasks)

    def warm_up(self) -> None:
        """Start the loaders that are kept, so that a job will not have to wait for one."""
        with self._lock, contextlib.suppress(OSError):
            while not self._tasks and len(self._idle) < self._kept:
                self._idle.append(_Loader(self._niceness))

    def submit(self, jobs: Iterable[LoaderJob]) -> list[Task]:
        """These run next, in their order. A file has one task at a time, which may be an earlier job's."""
        with self._lock:
            tasks = [self._task(job) for job in jobs]
            self._advance(tasks)
            for _ in range(min(self._free, len(self._waiting))):
                self._free -= 1
                threading.Thread(target=self._work, args=(self._waiting.popitem()[0],), daemon=True).start()
            return tasks

    def advance(self, tasks: list[Task]) -> None:
        """Those of them that are still waiting run next."""
        with self._lock:
            self._advance(tasks)

    def cancel(self) -> None:
        """End all tasks and loaders."""
        with self._lock:
            for task in list(self._tasks.values()):
                self._cancel(task)
            while self._idle:
                self._idle.pop().close()

    def _task(self, job: LoaderJob) -> Task:
        place = job.place
        # A file that is still being written would fill the pool with its earlier states.
        if place in self._tasks and self._tasks[place].job.file != job.file:
            self._cancel(self._tasks[place])
        if place not in self._tasks:
            self._tasks[place] = Task(job)
            self._waiting[self._tasks[place]] = None
        return self._tasks[place]

    def _advance(self, tasks: list[Task]) -> None:
        for task in reversed(tasks):
            if task in self._waiting:
                self._waiting[task] = self._waiting.pop(task)

    def _cancel(self, task: Task) -> None:
        task.is_cancelled = True
        del self._tasks[task.job.place]
        self._waiting.pop(task, None)
        if task.process:
            task.process.kill()
        task.outcome.set_result(CancelledError())

    def _work(self, task: Task | None) -> None:
        while task is not None:
            failure = self._run(task)
            with self._lock:
                finished, process = task, task.process
                task = self._waiting.popitem()[0] if self._waiting else None
                self._free += task is None
                if not finished.is_cancelled:
                    del self._tasks[finished.job.place]
                # Only its end gives all of a process's memory back.
                is_reusable = not finished.is_cancelled and not finished.job.is_heavy
                if process and is_reusable and (task or len(self._idle) < self._kept):
                    self._idle.append(process)
                    process = None
            if process:
                process.close()
            if not finished.is_cancelled:
                finished.outcome.set_result(failure)

    def _run(self, task: Task) -> Failure | None:
        def note(progress: float) -> None:
            task.progress = progress

        try:
            with self._lock:
                if task.is_cancelled:
                    return CancelledError()
                while self._idle and not self._idle[-1].is_alive:
                    self._idle.pop().close()
                task.process = self._idle.pop() if self._idle else _Loader(self._niceness)
            return task.process.run(task.job, note)
        except Exception as error:
            cause = getattr(error, "strerror", None) or error
            return task.job.file.unreadable(f"its loader could not be started ({cause})")


class IdleTimeJobs:
    """Runs jobs while a server has nothing else to do.

    A job is stopped whenever the server works, so that their memory does not add up, and starts again later.
    """

    def __init__(self, busy_pool: LoaderPool) -> None:
        self._busy_pool = busy_pool
        self._pool = LoaderPool(1, _IDLE_NICENESS)
        self._lock = threading.Lock()
        self._jobs: list[tuple[LoaderJob, Callable[[], None] | None]] = []
        self._is_working = False
        self._requests: dict[object, float] = {}
        self._last_busy = 0.0

    def add(self, job: LoaderJob, make_room: Callable[[], None] | None = None) -> None:
        """`make_room` is called whenever the job is about to start."""
        with self._lock:
            place = job.place
            self._jobs = [*(each for each in self._jobs if each[0].place != place), (job, make_room)]
            self._last_busy = time.monotonic()
            if not self._is_working:
                self._is_working = True
                threading.Thread(target=self._work, name="profboard-prepare", daemon=True).start()

    @contextlib.contextmanager
    def giving_way(self) -> Iterator[None]:
        """Around the work on a request."""
        token = object()
        with self._lock:
            self._requests[token] = time.monotonic()
        try:
            yield
        finally:
            with self._lock:
                del self._requests[token]

    def _is_wanted_elsewhere(self) -> bool:
        with self._lock:
            now = time.monotonic()
            if (
                self._busy_pool.is_busy
                or now - min(self._requests.values(), default=now) > _LONG_REQUEST_SECONDS
            ):
                self._last_busy = now
            return now - self._last_busy < _QUIET_SECONDS

    def _work(self) -> None:
        while True:
            while self._is_wanted_elsewhere():
                time.sleep(_LOOK_EVERY_SECONDS)
            with self._lock:
                if not self._jobs:
                    self._is_working = False
                    return
                job, make_room = self._jobs[-1]
            if make_room:
                make_room()
            (task,) = self._pool.submit([job])
            while not wait([task.outcome], _LOOK_EVERY_SECONDS).done:
                if self._is_wanted_elsewhere():
                    self._pool.cancel()
            if not task.is_cancelled:
                with self._lock:
                    self._jobs = [each for each in self._jobs if each[0] is not job]


class _Loader:
    """It takes one job after another, since starting it takes longer than a small file."""

    def __init__(self, niceness: int = 0) -> None:
        self._popen = start_process(__name__, niceness)
        # When the parent exits, the loader notices for itself.
        weakref.finalize(self, end_process, self._popen).atexit = False

    @property
    def is_alive(self) -> bool:
        return self._popen.poll() is None

    def run(self, job: LoaderJob, on_progress: Callable[[float], None]) -> Failure | None:
        assert self._popen.stdin and self._popen.stdout
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            # Twice, so that the modules of the job are imported by the loader's main thread.
            pickle.dump(pickle.dumps(job), self._popen.stdin)
            self._popen.stdin.flush()
            while isinstance(reply := pickle.load(self._popen.stdout), float | int):
                on_progress(reply)
            return reply if isinstance(reply, Failure | None) else job.file.unreadable(str(reply))
        return job.file.unreadable(f"its loader was killed or ran out of memory (exit status {self.close()})")

    def kill(self) -> None:
        """Any thread may call it. The loader's own workers follow it."""
        self._popen.kill()

    def close(self) -> int:
        return end_process(self._popen)


def main() -> None:
    jobs, replies = listen()
    # Decoding makes millions of short-lived objects and no cycles.
    gc.set_threshold(200_000)

    def send(reply: float | Exception | None) -> None:
        try:
            os.write(replies, pickle.dumps(reply))
        except OSError:
            os._exit(0)

    for each in FORMATS.values():
        each.parser()
    while True:
        try:
            pickle.loads(jobs.get()).run(send)
            send(None)
        except (UnreadableError, OSError) as error:
            send(error)
        except Exception as error:
            traceback.print_exc()
            send(RuntimeError(f"profboard failed on it ({type(error).__name__}: {error})"))
