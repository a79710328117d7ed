"""List the timeline's tracks; with -o FILE, save the trace, a step or a range as Chrome-trace JSON."""

import argparse

from profboard.cli import view_command


def add_arguments(parser: argparse.ArgumentParser) -> None:
    view_command.add_arguments(parser)
    parser.set_defaults(format=None)


def run(arguments: argparse.Namespace) -> None:
    if arguments.output and not (arguments.part or arguments.format or arguments.table):
        arguments.part = "export"
    arguments.format = arguments.format or "table"
    view_command.run(arguments)
