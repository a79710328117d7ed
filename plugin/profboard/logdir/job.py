"""The work of loading one file: parse it, cache it, derive from it."""

import contextlib
import importlib
import logging
import multiprocessing
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace
from typing import Any

from profboard.errors import UnreadableError
from profboard.logdir.cache import PROFILE, Entry
from profboard.logdir.catalog import ProfileFile
from profboard.model.profile import Profile
from profboard.parsers.format import formats
from profboard.parsers.source import COMPRESSION_SUFFIX, Mapper

_LARGE_BYTES = 24 << 20
_USUAL_COMPRESSION = 12


@dataclass(frozen=True)
class Job:
    source: ProfileFile
    entry: Entry
    processes: int = 1
    needed: tuple[str, ...] = ()
    """Stored derivations, as "module:function", that someone is waiting for."""
    useful: tuple[str, ...] = ()
    """Stored derivations to make afterwards."""


def is_large(source: ProfileFile) -> bool:
    """Whether the file repays several processes."""
    ratio = _USUAL_COMPRESSION if COMPRESSION_SUFFIX.search(source.file.path) else 1
    return source.file.size * ratio >= _LARGE_BYTES


def reference(derive: Callable[[Profile], Any]) -> str:
    return f"{derive.__module__}:{derive.__name__}"


def parse(job: Job, on_progress: Callable[[float], None]) -> Profile:
    """Every failure is an UnreadableError that names the file."""
    try:
        with _mapper(job.processes) as mapper:
            source = replace(job.source.file.source(), map=mapper, on_progress=on_progress)
            return formats()[job.source.format].parse(source)
    except UnreadableError as error:
        cause = str(error)
    except OSError as error:
        cause = error.strerror or str(error)
    except (MemoryError, BrokenProcessPool):
        cause = "a loading process was killed or ran out of memory"
    except Exception as error:
        logging.getLogger(__name__).exception("Parsing %r failed", job.source.file.path)
        cause = f"profboard failed on it ({type(error).__name__}: {error})"
    raise UnreadableError(f"Cannot read {job.source.file.name}: {cause.rstrip('.')}.")


def derive(entry: Entry, references: Sequence[str]) -> None:
    profile = entry.get(PROFILE) if references else None
    if profile is None:
        return
    profile = replace(profile, store=entry)
    for each in references:
        module, _, name = each.partition(":")
        # Whoever needs the value derives it again, and meets the failure then.
        with contextlib.suppress(Exception):
            getattr(importlib.import_module(module), name)(profile)


@contextlib.contextmanager
def _mapper(processes: int) -> Iterator[Mapper]:
    if processes == 1:
        yield map
        return
    # Only a loader process gets here, and it holds no lock that a fork could copy.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    with ProcessPoolExecutor(processes, context, initializer=_end_with_parent) as pool:
        pool.submit(int).result()  # Fork now, before a file system starts its threads.

        def bounded_map(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
            running: deque[Future[Any]] = deque()
            for item in items:
                running.append(pool.submit(function, item))
                if len(running) > 3 * processes:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()

        yield bounded_map


def _end_with_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
