"""Where the benchmarks keep their inputs and scratch files."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
PROGRAMS = REPOSITORY / "benchmarks" / "programs"


def work_dir() -> Path:
    """The folder that outlives a run. Anything in it can be deleted and is then rebuilt."""
    path = Path(os.environ.get("PROFBOARD_BENCHMARK_DIR") or REPOSITORY / "benchmarks" / "work").resolve()
    path.mkdir(parents=True, exist_ok=True)
    return path


@contextmanager
def scratch_dir() -> Iterator[Path]:
    """An empty folder on the inputs' disk, such as a cold cache, removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=work_dir()) as folder:
        yield Path(folder)


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def note(message: str) -> None:
    """Report progress on stderr, which leaves stdout to the tables."""
    print(message, file=sys.stderr, flush=True)
