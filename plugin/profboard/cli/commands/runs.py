"""List the runs, workers and spans of a logdir, and the files that were skipped."""

import argparse

import msgspec

from profboard.analysis.result import Result
from profboard.cli import output
from profboard.errors import UnreadableError
from profboard.logdir.catalog import Skipped
from profboard.logdir.discovery import Discovery
from profboard.model.units import counted
from profboard.views.base.listing import list_runs


class _SpanRow(msgspec.Struct):
    run: str
    worker: str
    span: str


class _Flat(Result):
    answer: str
    spans: list[_SpanRow]
    skipped: list[Skipped]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("logdir", metavar="LOGDIR")
    parser.add_argument("--format", choices=output.FORMATS, default="table")


def run(arguments: argparse.Namespace) -> None:
    catalog = Discovery({"": arguments.logdir}).scan()
    if catalog.warnings and not catalog.runs:
        raise UnreadableError(" ".join(catalog.warnings))
    result: Result = msgspec.structs.replace(
        list_runs(catalog), skipped=list(catalog.skipped), warnings=list(catalog.warnings)
    )
    if arguments.format != "json":
        rows = [
            _SpanRow(run.name, worker.name, span.name)
            for run in catalog.runs
            for worker in run.workers
            for span in worker.spans
        ]
        answer = f"{counted(len(catalog.runs), 'run')} with {counted(len(rows), 'profile')}."
        result = _Flat(answer, rows, list(catalog.skipped), warnings=result.warnings)
    output.show(result, arguments.format, {})
