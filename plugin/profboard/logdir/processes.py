"""Python processes that take their orders from a pipe, and end when it closes."""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any, TypeAlias

Process: TypeAlias = "subprocess.Popen[bytes]"

_started_ahead: dict[str, Process] = {}


def start_ahead(module: str) -> None:
    """So that the process gets through its imports before `start_process` asks for it."""
    _started_ahead[module] = start_process(module)


def start_process(module: str, niceness: int = 0) -> Process:
    """Runs the module's `main`, which begins with `listen`."""
    if not niceness and (started := _started_ahead.pop(module, None)):
        return started
    # Not `-m`, which would put the user's working directory on the path. Not multiprocessing, which would
    # import TensorBoard again in every process.
    code = f"import sys; sys.path[:] = sys.argv[1:]; from {module} import main; main()"
    root = str(Path(__file__).parents[2])
    path = [each for each in sys.path if each]
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | (subprocess.BELOW_NORMAL_PRIORITY_CLASS if niceness else 0)
    process = subprocess.Popen(
        [sys.executable, "-c", code, *(path if root in path else [root, *path])],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        # Nothing there multiplies matrices, and idle BLAS threads cost time and memory.
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        creationflags=flags,
    )
    if niceness and sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, process.pid, os.getpriority(os.PRIO_PROCESS, 0) + niceness)
    return process


def end_process(process: Process) -> int:
    process.kill()
    for pipe in filter(None, (process.stdin, process.stdout)):
        with contextlib.suppress(OSError):
            pipe.close()
    return process.wait()


def listen() -> tuple["queue.SimpleQueue[Any]", int]:
    """In the new process: the unpickled orders as they come, and the descriptor to write replies to."""
    # Ctrl+C reaches the whole process group, and it is for the parent to act on.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # A library may print, and on Windows a pending read of standard input stalls imports and new processes.
    pipe, replies = os.fdopen(os.dup(0), "rb"), os.dup(1)
    for stream in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    orders: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def read() -> None:
        # The pipe closes when the parent ends, however it ends.
        with contextlib.suppress(Exception):
            while True:
                orders.put(pickle.load(pipe))
        os._exit(0)

    threading.Thread(target=read, daemon=True).start()
    return orders, replies
