"""Reports made of sections: a function table for each action, or `PyTorchProfiler`'s table of operators."""

import re

from profboard.model.actions import Action, ActionReport, FunctionTime
from profboard.parsers.dialects.lightning import known_places
from profboard.parsers.reports.lines import Lines

SECTION = "Profile stats for: "
_RANKED = re.compile(r"(.*) rank: ([0-9]{1,9})")
_CALLS = re.compile(r" *[0-9]+ function calls (?:\([0-9]+ primitive calls\) )?in (\S+) seconds")
_PREAMBLE = ("Ordered by: ", "List reduced from ", "Random listing order", "ncalls ")
# A time per call is left blank where there was no call.
_FUNCTION = re.compile(
    r" *([0-9]+)(?:/([0-9]+))? +([0-9.]+) +(?:[0-9.]+ +)?([0-9.]+) +(?:[0-9.]+ +)?(?![0-9.]+ )(\S.*[)}])"
)
# An action's profiler is blind from the call that starts another's, and charges that call with the rest.
_NEXT_PROFILER = "{method 'enable' of '_lsprof.Profiler' objects}"
_COLUMN_RULE = re.compile(r"-+(  -+)+")
_RANGE = re.compile(r"\[pl\]\[(profile|module)\](.*)")
_TIME = re.compile(r"([0-9.]+)(us|ms|s)")
_SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1.0}


def read_sections(lines: Lines) -> ActionReport:
    actions: list[Action] = []
    rank = None
    while lines.current.startswith(SECTION):
        name = lines.current.removeprefix(SECTION)
        if ranked := _RANKED.fullmatch(name):
            name, rank = ranked[1], int(ranked[2])
        lines.advance()
        lines.skip_blank()
        if name == "records" and not actions and not _CALLS.fullmatch(lines.current):
            return ActionReport("excerpt", _read_ranges(lines), rank=rank)
        actions.append(_read_functions(lines, name))
    # Later releases of Lightning stop an action's count where another begins, so that none holds another.
    nest = any(each.name == _NEXT_PROFILER and each.self_seconds for one in actions for each in one.functions)
    places = known_places(actions)
    if nest:
        return ActionReport("functions", tuple(actions), rank=rank, places=places)
    holders = sorted({parent for parent, _ in places.values() if parent})
    return ActionReport("functions", tuple(actions), rank=rank, cut_short=tuple(holders))


def _read_functions(lines: Lines, name: str) -> Action:
    expected = "the count of function calls and their time"
    calls = _CALLS.fullmatch(lines.current)
    if calls is None:
        raise lines.damaged(expected)
    seconds = lines.amount(calls[1], expected)
    lines.advance()
    has_table = False
    while lines and not has_table and (not lines.current or lines.current.lstrip().startswith(_PREAMBLE)):
        has_table = lines.current.lstrip().startswith("ncalls ")
        lines.advance()
    if not has_table and lines.current.startswith(" "):
        raise lines.damaged("the header of a table of functions")
    functions = []
    while has_table and lines.current:
        functions.append(_function(lines))
        lines.advance()
    lines.skip_blank()
    return Action(name, seconds, functions=tuple(functions))


def _function(lines: Lines) -> FunctionTime:
    expected = "a function with its calls and times"
    row = _FUNCTION.fullmatch(lines.current)
    if row is None:
        raise lines.damaged(expected)
    calls, primitive = (lines.count(text, expected) for text in (row[1], row[2] or row[1]))
    return FunctionTime(
        row[5], calls, primitive, lines.amount(row[3], expected), lines.amount(row[4], expected)
    )


def _read_ranges(lines: Lines) -> tuple[Action, ...]:
    """The rows of the operator table that are Lightning's ranges. Without events there is no table."""
    if not _COLUMN_RULE.fullmatch(lines.current):
        return ()
    columns = [slice(*dashes.span()) for dashes in re.finditer("-+", lines.current)]
    lines.advance()
    titles = [lines.current[column].strip() for column in columns]
    if not {"Name", "CPU total", "# of Calls"} <= set(titles):
        raise lines.damaged("the header of a table of operators")
    lines.advance()
    lines.advance()
    actions, expected = [], "a range with its times and calls"
    while lines.current and not _COLUMN_RULE.fullmatch(lines.current):
        cells = {title: lines.current[column].strip() for title, column in zip(titles, columns, strict=True)}
        if named := _RANGE.fullmatch(cells["Name"]):
            time = _TIME.fullmatch(cells["CPU total"])
            if time is None:
                raise lines.damaged(expected)
            seconds = lines.amount(time[1], expected) * _SECONDS[time[2]]
            calls = lines.count(cells["# of Calls"], expected)
            actions.append(
                Action(named[2], seconds, calls, seconds / calls if calls else None, named[1] == "module")
            )
        lines.advance()
    return tuple(actions)
