"""Run a job, and record some of its steps. It needs none of profboard's dependencies."""

import argparse
import os
import re
import signal
import subprocess
import sys

from profboard.cli.writing import tell
from profboard.errors import UsageError
from profboard.record.files import local_folder
from profboard.record.job_command import keeping_the_recorder, obstacle
from profboard.record.lookout import with_lookout
from profboard.record.options import DEFAULT_STEPS, Options

# As a shell gives them.
_CANNOT_RUN, _NOT_FOUND = 126, 127
_MOST_RANKS = 100_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s LOGDIR [--steps N] [--skip N] [--ranks LIST] [--stop] -- COMMAND ..."
    parser.epilog = "Example: profboard record logs/first -- python train.py --lr 3e-4"
    parser.add_argument("logdir", metavar="LOGDIR", help="the folder of the run")
    parser.add_argument(
        "--steps", type=int, metavar="N", help=f"record N steps; default: usually {DEFAULT_STEPS}"
    )
    parser.add_argument(
        "--skip", type=int, metavar="N", help="begin after N steps; default: when the step time has settled"
    )
    parser.add_argument("--ranks", metavar="LIST", help="only these ranks, such as 0,4-7; default: all")
    parser.add_argument("--stop", action="store_true", help="end the job once it is recorded")


def run(arguments: argparse.Namespace) -> int:
    """The job takes this process over, so that its streams, signals and exit status are its own."""
    command = arguments.job
    if not command:
        raise UsageError(
            "Give the job's command after --, as in: profboard record logs/first -- python train.py"
        )
    try:
        logdir, ranks = str(local_folder(arguments.logdir)), _ranks(arguments.ranks)
        options = Options(logdir, arguments.steps, arguments.skip, ranks, arguments.stop)
    except ValueError as error:
        raise UsageError(str(error)) from None
    if warning := obstacle(command):
        tell(f"profboard: warning: {warning}.")
    command, options = keeping_the_recorder(command), with_lookout(options)
    try:
        if sys.platform == "win32":  # There, exec starts a new process and returns to the shell.
            signal.signal(signal.SIGINT, lambda *_: None)
            return subprocess.call(command, env=options.job_environment())
        # Python ignores these, and the job would inherit that.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execvpe(command[0], command, options.job_environment())
    except (OSError, ValueError) as error:
        options.dismiss_lookout()
        tell(f"profboard: Cannot run {command[0]!r}: {getattr(error, 'strerror', error)}.")
        return _NOT_FOUND if isinstance(error, FileNotFoundError) else _CANNOT_RUN


def _ranks(text: str | None) -> list[int] | None:
    if text is None:
        return None
    ranks: set[int] = set()
    for part in text.split(","):
        bounds = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", part.strip())
        if not bounds or not int(bounds[1]) <= (last := int(bounds[2] or bounds[1])) < _MOST_RANKS:
            raise UsageError(f'--ranks takes numbers and ranges, such as 0,4-7, and not "{text}".')
        ranks.update(range(int(bounds[1]), last + 1))
    return sorted(ranks)
