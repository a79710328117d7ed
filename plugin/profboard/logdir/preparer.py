"""Make the views' preparations for large profiles while a server has nothing else to do."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import wait

from profboard.logdir.job import Job
from profboard.logdir.lane import Lane

_NICENESS = 10
_LOOK_EVERY_SECONDS = 0.05
# A page asks for several results in a row.
_QUIET_SECONDS = 0.3
_LONG_REQUEST_SECONDS = 0.15


class Preparer:
    """It is stopped whenever the server works, so their memory does not add up. What it has made stays."""

    def __init__(self, is_loading: Callable[[], bool]) -> None:
        self._is_loading = is_loading
        self._lane = Lane(1, _NICENESS)
        self._lock = threading.Lock()
        self._jobs: list[Job] = []
        self._is_working = False
        self._requests: dict[object, float] = {}
        self._last_busy = 0.0

    def add(self, job: Job) -> None:
        with self._lock:
            place = job.source.file.place
            self._jobs = [*(each for each in self._jobs if each.source.file.place != place), job]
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
            if self._is_loading() or now - min(self._requests.values(), default=now) > _LONG_REQUEST_SECONDS:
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
                job = self._jobs[-1]
            (task,) = self._lane.submit([job])
            while not wait([task.outcome], _LOOK_EVERY_SECONDS).done:
                if self._is_wanted_elsewhere():
                    self._lane.cancel()
            if task.outcome.result().state != "cancelled":
                with self._lock:
                    self._jobs = [each for each in self._jobs if each is not job]
