"""The parent's end of one loader process."""

import contextlib
import os
import pickle
import subprocess
import sys
import weakref
from collections.abc import Callable
from pathlib import Path

import msgspec

from profboard.logdir.job import Job
from profboard.logdir.loader import Report

# Not `-m`, which would put the user's working directory on the path. Not multiprocessing, which would
# import TensorBoard again in every process.
_START = "import sys; sys.path[:] = sys.argv[1:]; from profboard.logdir.loader import main; main()"


class LoaderProcess:
    """It takes one job after another, since starting it takes longer than a small file."""

    def __init__(self, niceness: int = 0) -> None:
        root = str(Path(__file__).parents[2])
        path = [each for each in sys.path if each]
        flags = 0
        if sys.platform == "win32":
            flags = subprocess.CREATE_NO_WINDOW | (subprocess.BELOW_NORMAL_PRIORITY_CLASS if niceness else 0)
        self._popen = subprocess.Popen(
            [sys.executable, "-c", _START, *(path if root in path else [root, *path])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # Nothing here multiplies matrices, and idle BLAS threads cost time and memory.
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
            creationflags=flags,
        )
        # When the parent exits, the loader notices for itself.
        weakref.finalize(self, _end, self._popen).atexit = False
        if niceness and sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.setpriority(
                    os.PRIO_PROCESS, self._popen.pid, os.getpriority(os.PRIO_PROCESS, 0) + niceness
                )

    @property
    def is_alive(self) -> bool:
        return self._popen.poll() is None

    def run(self, job: Job, on_progress: Callable[[float], None]) -> Report:
        assert self._popen.stdin and self._popen.stdout
        with contextlib.suppress(OSError, msgspec.DecodeError):
            pickle.dump(job, self._popen.stdin)
            self._popen.stdin.flush()
            for line in self._popen.stdout:
                report = msgspec.json.decode(line, type=Report)
                if report.state != "parsing":
                    return report
                on_progress(report.progress)
        cause = f"its loader was killed or ran out of memory (exit status {self.close()})"
        return Report("unreadable", message=f"Cannot read {job.source.file.name}: {cause}.")

    def kill(self) -> None:
        """Any thread may call it. The loader's own workers follow it."""
        self._popen.kill()

    def close(self) -> int:
        return _end(self._popen)


def _end(process: "subprocess.Popen[bytes]") -> int:
    process.kill()
    for pipe in filter(None, (process.stdin, process.stdout)):
        with contextlib.suppress(OSError):
            pipe.close()
    return process.wait()
