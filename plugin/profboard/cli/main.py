"""The `profboard` command. Only the chosen command is imported, so that the help comes at once."""

import argparse
import gc
import importlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from profboard import __version__, views
from profboard.cli.text import printable
from profboard.errors import ProfboardError, UsageError

_COMMANDS = Path(__file__).parent / "commands"
_INTERRUPTED = 130


def script() -> int:
    """`main`, in a process of its own."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing and decoding make many objects and hardly any cycles, and the exit need not look for any.
    gc.set_threshold(200_000)
    status = main()
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    arguments = _parser(argv[0] if argv else None).parse_args(argv)
    if arguments.limit_factor is not None:
        os.environ["PROFBOARD_LIMIT_FACTOR"] = str(arguments.limit_factor)
    try:
        status: int | None = arguments.run(arguments)
        sys.stdout.flush()
        return status or 0
    except ProfboardError as error:
        print(f"profboard: {printable(str(error))}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return _INTERRUPTED


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="profboard",
        description="Why a step is slow, which worker holds the others up and what fills the memory.",
        epilog="Exit status: 0 done, 1 unreadable input, 2 wrong usage, 3 regression.",
    )
    parser.add_argument("--version", action="version", version=f"profboard {__version__}")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    commands = views.module_summaries(_COMMANDS)
    for name, summary in (views.summaries() | commands).items():
        subparser = subparsers.add_parser(name, help=summary.replace("%", "%%"), description=summary)
        if name == chosen:
            module = f"profboard.cli.commands.{name}" if name in commands else "profboard.cli.view_command"
            command = importlib.import_module(module)
            subparser.set_defaults(command=name, run=command.run)
            command.add_arguments(subparser)
            subparser.add_argument(
                "--limit-factor", type=float, metavar="N", help="multiply the limits on a file's size by N"
            )
    return parser
