"""Say so when a job ends unrecorded. The recorder cannot, if it never got in.

The job takes over the command's process, so a process beside it waits for its end. That one leaves as soon as
its file is removed, which a recorder does when it sees a step or has told the user itself.
"""

import contextlib
import dataclasses
import os
import signal
import sys
import tempfile
import time

from profboard.record.failures import tell
from profboard.record.options import Options
from profboard.record.summary import KEPT_OUT, has_new_files

_POLL_SECONDS = 0.02


def with_lookout(options: Options) -> Options:
    """Starts one for this process, where the system allows."""
    # The end of the first process, as in a container, is that of all others.
    if sys.platform != "linux" or os.getpid() == 1:
        return options
    try:
        with open("/proc/self/stat", "rb", buffering=0) as state:
            descriptor, path = tempfile.mkstemp(prefix="profboard-record-")
            os.close(descriptor)
            options = dataclasses.replace(options, lookout_file=path)
            # Twice, and in a session of its own: the job has no child to wait for, and shares no signal.
            if not (child := os.fork()):
                try:
                    os.setsid()
                    if not os.fork():
                        _look_out(options, state.fileno())
                except OSError:
                    options.dismiss_lookout()
                finally:
                    os._exit(0)
        with contextlib.suppress(ChildProcessError):  # If SIGCHLD is ignored
            os.waitpid(child, 0)
    except OSError:
        options.dismiss_lookout()
    return options


def _look_out(options: Options, state: int) -> None:
    # A scheduler may end every process of the job.
    signal.signal(signal.SIGTERM, lambda *_: options.dismiss_lookout())
    # Whoever reads the job's output, or waits for its lock, must not wait for this process.
    for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - {2, state}:
        with contextlib.suppress(OSError):
            os.close(descriptor)
    while options.has_lookout and _is_running(state):
        time.sleep(_POLL_SECONDS)
    if options.has_lookout:
        options.dismiss_lookout()
        if not has_new_files(options):
            tell(f"Nothing was recorded. The command ended before the recorder saw a step.\n{KEPT_OUT}")


def _is_running(state: int) -> bool:
    """The open file stays that of the job, even if another process gets its id."""
    try:
        return os.pread(state, 4096, 0).rpartition(b")")[2].split()[0] not in (b"Z", b"X")
    except (OSError, IndexError):
        return False
