"""Start a recording: from inside a script, or in each Python process under `profboard record`."""

import atexit
import json
import os
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

from profboard.record import patches
from profboard.record.failures import tell, warning_on_failure
from profboard.record.files import local_folder
from profboard.record.options import PARENT_VARIABLE, VARIABLE, Options
from profboard.record.summary import KEPT_OUT, has_new_files

if TYPE_CHECKING:
    from profboard.record.recorder import Recorder

# They import torch, and then start the job.
_LAUNCHERS = frozenset({"torchrun", "accelerate", "accelerate-launch", "deepspeed", "fabric"})
_LAUNCHER_MODULES = ("torch.distributed.", "accelerate.commands.", "deepspeed.launcher.")

_recorder: "Recorder | None" = None


def start(
    logdir: str | os.PathLike[str],
    *,
    steps: int | None = None,
    skip: int | None = None,
    ranks: Iterable[int] | None = None,
    stop: bool = False,
) -> None:
    """Records the steps that follow, as `profboard record` does. The keywords are the command's options."""
    options = Options(str(local_folder(logdir)), steps, skip, None if ranks is None else list(ranks), stop)
    with warning_on_failure("nothing is recorded"):
        import torch  # noqa: F401

        _open(options, is_child=False)


def stop() -> None:
    """Ends a recording that is still waiting for steps, and keeps what it has."""
    if _recorder:
        _recorder.stop("The recording was stopped")


def start_from_environment() -> None:
    """Before the script. It waits for the script's own import of torch, whose order and time may matter."""
    if VARIABLE not in os.environ or _is_launcher(sys.orig_argv):
        return
    options, is_child = Options(**json.loads(os.environ[VARIABLE])), PARENT_VARIABLE in os.environ

    def with_torch() -> None:
        os.environ[PARENT_VARIABLE] = str(os.getpid())
        _open(options, is_child)

    def at_exit() -> None:
        with warning_on_failure("the recording was not summed up"):
            if os.getpid() == options.process and "torch" not in sys.modules and not has_new_files(options):
                options.dismiss_lookout()
                tell(f"Nothing was recorded. The job's process never imported torch.\n{KEPT_OUT}")

    patches.around_import("torch", with_torch)
    atexit.register(at_exit)


def _open(options: Options, is_child: bool) -> None:
    from profboard.record.recorder import Recorder

    global _recorder
    if _recorder:
        _recorder.stop(None)
    _recorder = Recorder(options, is_child)
    try:
        _recorder.open()
    except Exception:
        _recorder.stop(None)
        raise


def _is_launcher(command: list[str]) -> bool:
    """From the interpreter's own command line: `python [OPTIONS] SCRIPT` or `python [OPTIONS] -m MODULE`."""
    words = iter(command[1:])
    for word in words:
        if word.startswith("-m"):
            return (word[2:] or next(words, "")).startswith(_LAUNCHER_MODULES)
        if word in ("-W", "-X"):
            next(words, None)
        elif not word.startswith("-"):
            return os.path.basename(word) in _LAUNCHERS
    return False
