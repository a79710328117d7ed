"""Spread the pieces of one file over a loader's own worker processes."""

import contextlib
import multiprocessing
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, wait
from typing import Any

from profboard.parsers.source import Mapper

_LOOK_EVERY_SECONDS = 1.0


@contextlib.contextmanager
def parallel_map(processes: int) -> Iterator[Mapper]:
    """Only a loader may ask for several: it holds no lock that a fork could copy, and it may be ended."""
    if processes == 1:
        yield map
        return
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    with ProcessPoolExecutor(processes, context, initializer=_end_with_parent) as pool:
        # Start them all now, before a file system starts its threads.
        started = [pool.submit(int) for _ in range(processes)]
        workers = multiprocessing.active_children()

        def result(future: Future[Any]) -> Any:
            while not wait([future], _LOOK_EVERY_SECONDS).done:
                # The pool would wait for ever for the rest of what a killed worker was sending.
                if not all(worker.is_alive() for worker in workers):
                    os._exit(1)
            return future.result()

        def bounded_map(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
            running: deque[Future[Any]] = deque()
            for item in items:
                running.append(pool.submit(function, item))
                if len(running) > 3 * processes:
                    yield result(running.popleft())
            while running:
                yield result(running.popleft())

        result(started[0])
        yield bounded_map


def _end_with_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
