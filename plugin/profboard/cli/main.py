"""The `profboard` command. Only the chosen command is imported, so that the help comes at once."""

import argparse
import contextlib
import gc
import importlib
import os
import sys
from collections.abc import Sequence

from profboard import __version__
from profboard.cli.commands import COMMANDS
from profboard.cli.writing import tell
from profboard.errors import ProfboardError, UsageError
from profboard.views import VIEWS

_INTERRUPTED = 130
_NEEDS_LOADER_BYTES = 80 << 20
_MOST_LOOKED_AT = 100


def script() -> int:
    """`main`, in a process of its own."""
    if sys.argv[1:2] != ["record"]:  # Its job would inherit this.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing and decoding make many objects and hardly any cycles, and the exit need not look for any.
    gc.set_threshold(200_000)
    if len(sys.argv) > 2 and sys.argv[1] in VIEWS:
        _start_loader_for(sys.argv[2])
    try:
        status = main()
    except SystemExit as end:  # After the help, or a wrong flag
        status = end.code if isinstance(end.code, int) else 1
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError as error:
            # Python would flush again as it ends, complain and change the status.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            if not status and stream is sys.stdout and not isinstance(error, BrokenPipeError):
                tell(f"profboard: Cannot write to standard output: {error.strerror}.")
                status = 1
    gc.freeze()
    return status


def _start_loader_for(path: str) -> None:
    """A loader's imports take as long as the command's own. If the cache has the answer, it goes unused."""
    with contextlib.suppress(OSError):
        files = [each.path for each in os.scandir(path)] if os.path.isdir(path) else [path]
        if any(os.path.getsize(each) >= _NEEDS_LOADER_BYTES for each in files[:_MOST_LOOKED_AT]):
            from profboard.logdir.cores import usable_cores
            from profboard.logdir.processes import start_ahead

            if usable_cores() > 1:
                start_ahead("profboard.logdir.loaders")


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    chosen = argv[0] if argv else None
    # argparse would take a further "--" out of the job's command.
    end = argv.index("--") if chosen == "record" and "--" in argv else len(argv)
    try:
        arguments = _parser(chosen).parse_args(argv[:end], argparse.Namespace(job=list(argv[end + 1 :])))
        if arguments.limit_factor is not None:
            os.environ["PROFBOARD_LIMIT_FACTOR"] = str(arguments.limit_factor)
        return arguments.run(arguments) or 0
    except KeyboardInterrupt:
        return _INTERRUPTED
    except MemoryError:
        message, status = "There is not enough memory.", 1
    # Where memory is short, mapping a file or a library fails too.
    except (OSError, ImportError) as error:
        message, status = str(error.__cause__ or error), 1
    except ProfboardError as error:
        message, status = str(error), 2 if isinstance(error, UsageError) else 1
    # Only now is the command's memory free again.
    tell(f"profboard: {message}")
    return status


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="profboard",
        description="Why a step is slow, which worker holds the others up and what fills the memory.",
        epilog="Exit status: 0 done, 1 unreadable input or another failure, 2 wrong usage, 3 regression.",
    )
    parser.add_argument("--version", action="version", version=f"profboard {__version__}")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in (VIEWS | COMMANDS).items():
        subparser = subparsers.add_parser(name, help=summary.replace("%", "%%"), description=summary)
        if name == chosen:
            module = f"profboard.cli.commands.{name}" if name in COMMANDS else "profboard.cli.view_command"
            command = importlib.import_module(module)
            subparser.set_defaults(command=name, run=command.run)
            command.add_arguments(subparser)
            subparser.add_argument(
                "--limit-factor", type=float, metavar="N", help="multiply the limits on a file's size by N"
            )
    return parser
