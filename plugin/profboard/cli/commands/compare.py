"""What changed between two runs, workers, spans or steps; with --fail-above, a check for CI."""

import argparse
import math
import sys

import msgspec

from profboard.analysis.compare.summary import Comparison
from profboard.cli import output
from profboard.cli.view_command import add_output_arguments
from profboard.errors import UnreadableError, UsageError
from profboard.views.base.paths import select_path
from profboard.views.compare import VIEW, compare_selections

_REGRESSION = 3
_ROWS_IN_A_TERMINAL = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("base", metavar="BASE", help="a profile, or the directory of a run")
    parser.add_argument("new", metavar="NEW", help="the same, or another")
    for prefix, side in (("--", "NEW"), ("--base-", "BASE")):
        parser.add_argument(f"{prefix}worker", metavar="WORKER", help=f"of {side}; default: the first")
        parser.add_argument(f"{prefix}span", metavar="SPAN", help=f"of {side}; default: the first")
        parser.add_argument(f"{prefix}step", metavar="STEP", help=f"of {side}; default: the mean step")
    parser.add_argument("--step-range", metavar="NAME", help="take each call of this range as a step")
    parser.add_argument(
        "--fail-above",
        type=float,
        metavar="PERCENT",
        help="exit with 3 if the mean step is more than this much slower, noise or not",
    )
    add_output_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    limit = arguments.fail_above
    if limit is not None and not 0 <= limit < math.inf:
        raise UsageError("--fail-above must be a number of 0 or more.")
    base = select_path(arguments.base, arguments.base_worker, arguments.base_span, arguments.step_range)
    new = select_path(arguments.new, arguments.worker, arguments.span, arguments.step_range)
    result = compare_selections(base, new, arguments.base_step, arguments.step)
    shown = _shortened(result) if arguments.format == "table" and not arguments.table else result
    output.show(shown, arguments.format, VIEW.tables, arguments.table, arguments.output)
    if limit is None:
        return 0
    if not result.base_step_us or not result.new_step_us:
        raise UnreadableError("--fail-above needs a step time on both sides.")
    if 100 * (result.new_step_us - result.base_step_us) <= limit * result.base_step_us:
        return 0
    slower = 100 * (result.new_step_us / result.base_step_us - 1)
    print(f"profboard: The step is {slower:.2f}% slower, above the limit of {limit:g}%.", file=sys.stderr)
    return _REGRESSION


def _shortened(result: Comparison) -> Comparison:
    """Ten whole tables would push the answer off the screen."""
    long = [key for key in VIEW.tables if len(getattr(result, key)) > _ROWS_IN_A_TERMINAL]
    note = f" Long tables show their {_ROWS_IN_A_TERMINAL} largest changes; --table KEY gives all."
    cut = {key: getattr(result, key)[:_ROWS_IN_A_TERMINAL] for key in long}
    return msgspec.structs.replace(result, answer=result.answer + note * bool(long), **cut)
