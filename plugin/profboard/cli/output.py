"""Write a result as JSON, as CSV or as tables for a terminal, a few rows at a time.

A key's suffix gives its unit.
"""

import itertools
import json
import re
import shutil
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from profboard.analysis.result import Result
from profboard.cli.writing import save_lines, tell
from profboard.errors import UsageError
from profboard.model.names import CAUSE_LABELS, compact_shapes, short_name
from profboard.model.units import counted, format_bytes, format_number, format_share, format_time
from profboard.text import printable
from profboard.views.base.rows import csv_text, in_batches, is_table, member

FORMATS = ("table", "json", "csv")
Tables = Mapping[str, Sequence[str]]
Row = dict[str, Any]

_UNKNOWN = "-"
_UNITS = ("_us", "_ns", "_bytes")
_NARROWEST_TEXT = 32
_WIDTH_IN_A_PIPE = 200
_WIDEST_PARAGRAPH = 120
_NOT_ASCII = re.compile(r"[^\n -~]+")
# As in `autograd::engine::evaluate_function: AddBackward0`, where the end says the most.
_QUALIFIER = re.compile(r"^\w+(::\w+)+(?=: )")


def show(
    result: Result,
    form: str,
    tables: Tables,
    table: str | None = None,
    path: str | None = None,
    most_rows: int | None = None,
) -> None:
    """`tables` names the lists to show and their columns. If the result has none, all are shown.

    A table for a terminal is cut at `most_rows`, unless it is the one `table` that was asked for.
    """
    if form == "json" and table is None:
        return save_lines(_json_of_result(result), path)
    for warning in result.warnings:
        tell(f"warning: {warning}")
    lists = _lists(result, tables, table)
    # A result that has no tables is one row itself.
    figures = {key: value for key, value in _items(result) if not isinstance(value, list)}
    first = next(iter(lists.values()), _List([figures]))
    if form == "json":
        text: Iterable[str] = itertools.chain(
            _json_of_list(first.rows if not first.inner else first, ""), "\n"
        )
    elif form == "csv":
        text = _csv(first)
    else:
        text = (line + "\n" for line in _lines(result, lists, tables, None if table else most_rows))
    return save_lines(text, path)


@dataclass(frozen=True)
class _List:
    """With `inner`, the table `outer.inner`: each row's own list, after that row's plain values."""

    rows: list[Any]
    inner: str = ""

    def __len__(self) -> int:
        return sum(len(member(row, self.inner) or ()) for row in self.rows) if self.inner else len(self.rows)

    def __iter__(self) -> Iterator[Row]:
        if not self.inner:
            yield from _flat_rows(self.rows)
            return
        for row in self.rows:
            (plain,) = _flat_rows([{key: value for key, value in _items(row) if not isinstance(value, list)}])
            yield from (plain | each for each in _flat_rows(member(row, self.inner) or []))


def _items(value: Any) -> Iterable[tuple[str, Any]]:
    if isinstance(value, dict):
        return value.items()
    return zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True)


def _lists(result: Result, tables: Tables, chosen: str | None) -> dict[str, _List]:
    lists = {key: _List(rows) for key, rows in _items(result) if key != "warnings" and is_table(rows)}
    for key in filter(None, (*tables, chosen)):
        outer, _, inner = key.partition(".")
        if lists.get(outer) and is_table(member(lists[outer].rows[0], inner)):
            lists[key] = _List(lists[outer].rows, inner)
    if chosen is None:
        return {key: lists[key] for key in tables if key in lists} or lists
    if chosen not in lists:
        raise UsageError(f'There is no table "{chosen}". Choose from: {", ".join(lists)}')
    return {chosen: lists[chosen]}


def _flat_rows(rows: list[Any]) -> Iterator[Row]:
    for batch in in_batches(rows):
        yield from map(_flat, msgspec.json.decode(msgspec.json.encode(batch)))


def _flat(row: Row) -> Row:
    """Nested objects become keys with dots."""
    if dict not in map(type, row.values()):
        return row
    flat = {}
    for key, value in row.items():
        if isinstance(value, dict):
            flat.update({f"{key}.{inner}": each for inner, each in _flat(value).items()})
        else:
            flat[key] = value
    return flat


def _columns(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(itertools.chain.from_iterable(dict.fromkeys(map(tuple, rows)))))


def _json_of_result(result: Result) -> Iterator[str]:
    for at, (key, value) in enumerate(_items(result)):
        yield f'{"," if at else "{"}\n "{key}": '
        yield from _json_of_list(value, " ") if isinstance(value, list) else [_json(value, " ")]
    yield "\n}\n"


def _json_of_list(rows: Iterable[Any], indent: str) -> Iterator[str]:
    start = "["
    for batch in in_batches(rows):
        yield start + _json(batch, indent)[1:-1].rstrip()
        start = ","
    yield "[]" if start == "[" else f"\n{indent}]"


def _json(value: Any, indent: str) -> str:
    """In ASCII, so that no name can act on a terminal."""
    text = msgspec.json.format(msgspec.json.encode(value), indent=1).decode().replace("\n", "\n" + indent)
    if text.isascii() and "\x7f" not in text:
        return text
    return _NOT_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], text)


def _csv(rows: _List) -> Iterator[str]:
    if columns := _columns(rows):
        yield from csv_text(itertools.chain([columns], (list(map(row.get, columns)) for row in rows)))


def _lines(result: Result, lists: dict[str, _List], tables: Tables, most_rows: int | None) -> Iterator[str]:
    data = dict(_items(result))
    yield from (
        printable(data[key]) for key in ("answer", "summary") if isinstance(data.get(key), str) and data[key]
    )
    has_titles = len(lists) > 1
    figures = [
        [_label(key), _cell(key, value)]
        for key, value in data.items()
        if isinstance(value, int | float) and not key.endswith("_id")
    ]
    if figures:
        yield ""
        yield from _aligned(figures, [False, True])
    if most_rows is not None and (paragraphs := list(map(printable, result.in_words()))):
        width = min(shutil.get_terminal_size((_WIDTH_IN_A_PIPE, 0)).columns, _WIDEST_PARAGRAPH)
        for text in paragraphs:
            yield text if text.startswith(" ") else textwrap.fill(text, width, subsequent_indent="  ")
        lists = dict(list(lists.items())[1:])
    for name, rows in lists.items():
        if not (count := len(rows)):
            continue
        yield ""
        if has_titles:
            yield _label(name)
        # The note would take the place of a last row.
        if most_rows is None or count <= most_rows + 1:
            yield from _table(rows, tables.get(name))
        else:
            yield from _table(list(itertools.islice(rows, most_rows)), tables.get(name))
            yield f"{counted(count - most_rows, 'more row')}. For all {count:,}, add: --table {name}"


def _table(rows: Iterable[Row], wanted: Sequence[str] | None) -> Iterator[str]:
    """It reads the rows twice."""
    types: dict[str, set[type]] = {}
    for batch in in_batches(rows):
        for key in wanted or _columns(batch):
            values = (row.get(key) for row in batch)
            types.setdefault(key, set()).update(type(value) for value in values if value not in (None, []))
    columns = [key for key in types if types[key]]
    cells = ([_indent(key, row) + _cell(key, row.get(key)) for key in columns] for row in rows)
    is_number = [bool(types[key] & {int, float}) for key in columns]
    return _aligned(itertools.chain([[_label(key) for key in columns]], cells), is_number)


def _indent(key: str, row: Row) -> str:
    return "  " * int(row.get("indent", 0)) if key == "name" else ""


def _aligned(lines: Iterable[list[str]], is_number: list[bool]) -> Iterator[str]:
    """In a very long table, a column widens where it needs to."""
    room, longest = shutil.get_terminal_size((_WIDTH_IN_A_PIPE, 0)).columns, [0] * len(is_number)
    for batch in in_batches(lines):
        longest = [max(most, *map(len, cells)) for most, *cells in zip(longest, *batch, strict=True)]
        widths = list(longest)
        for at in sorted(range(len(widths)), key=lambda at: -widths[at]):
            excess = sum(widths) + 2 * len(widths) - room
            if excess > 0 and widths[at] > _NARROWEST_TEXT:
                widths[at] = max(widths[at] - excess, _NARROWEST_TEXT)
        for line in batch:
            columns = zip(line, widths, is_number, strict=True)
            cells = [text.rjust(width) if right else _fitted(text, width) for text, width, right in columns]
            yield "  ".join(cells).rstrip()


def _fitted(text: str, width: int) -> str:
    if len(text) > width:
        text = _QUALIFIER.sub("…", text)
    return text.ljust(width) if len(text) <= width else text[: width - 1] + "…"


def _label(key: str) -> str:
    for unit in _UNITS:
        key = key.removesuffix(unit)
    label = key.replace("_", " ").replace(".", " ").capitalize()
    return printable(re.sub(r"(?i)\b(gb|tflop) per s$", lambda rate: f"{rate[1].upper()}/s", label))


def _cell(key: str, value: Any) -> str:
    if value is None:
        return _UNKNOWN
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return ", ".join(_cell(key, each) for each in value)
    if not isinstance(value, int | float):
        return printable(_displayed(key, str(value)))
    if key.endswith(("_us", "_ns")):
        return format_time(value * (1000 if key.endswith("_us") else 1))
    if key.endswith("bytes"):
        return format_bytes(value)
    if key.endswith("share"):
        return format_share(value)
    if key.rpartition("_")[2] == "id":
        return str(value)
    return f"{value:,}" if isinstance(value, int) else format_number(value)


def _displayed(key: str, text: str) -> str:
    """As the page has it."""
    if key == "cause":
        return CAUSE_LABELS.get(text, text)
    return compact_shapes(text) if key == "shapes" else short_name(text)
