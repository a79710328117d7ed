"""Serve the long lists of any result in pieces, so that a reply grows with the screen and not with the trace.

With `paged=PATH,…`, a route cuts those lists if they are long, and says so in `cut_lists`. With `list=PATH`,
it gives a `Page` of that list in place of the result. Without either, it gives the whole result.
"""

import itertools
import operator
import re
from collections.abc import Callable, Iterator
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

from profboard.analysis.result import Result
from profboard.analysis.shared.search import Search, searchable, searchable_cause
from profboard.errors import UsageError
from profboard.model.arrays import Floats, Ints
from profboard.model.derived import Measured
from profboard.views.base.rows import csv_text, is_table, member, reader
from profboard.views.base.view import Download, Options

# For all paged lists of a reply together. The parts of their Python frames can double it.
_MOST_BYTES = 400_000
_HEAD_ROWS = 20
_SAMPLE_ROWS = 32
_MEMORY_PER_JSON_BYTE = 2
_DIGITS = re.compile(r"\d+")


class ListOptions(Options, frozen=True, kw_only=True, rename=lambda name: f"list_{name}"):
    sort: str = ""
    """A field's path, after "-" for descending. By default, the list's own order."""
    search: str = ""
    fields: str = "name"
    """The paths of the fields that are searched, between commas."""
    where: str = ""
    """`FIELD=TEXT`: only the rows that have this value. `FIELD`: those in which it is known."""
    offset: Annotated[int, Meta(ge=0, le=2**53)] = 0
    limit: Annotated[int, Meta(ge=1, le=2**53)] = 200
    bins: Annotated[int, Meta(ge=1, le=10_000)] | None = None
    """Split the page, in the list's own order, into so many bins. Each gives its row that sorts first."""
    csv: str = ""
    """`TITLE:FIELD,…`: all matching rows as a file, with these columns."""


class Page(Result):
    rows: list[Any]
    positions: list[int]
    """Of these rows in the whole list."""
    total: int
    """How many rows match, on all pages."""
    sum: float | None
    """Of the field that they are sorted by, if it is a number."""


class WithCuts(msgspec.Struct):
    """What `paged` adds to a result: the whole length of each list that was cut, by its path."""

    cut_lists: dict[str, int]


class Lists(Measured):
    """A result, with the orders and texts of its lists as far as they were asked for."""

    def __init__(self, result: Result) -> None:
        self._result = result
        self._tables: dict[str, _Table] = {}
        self._cuts: dict[str, tuple[Result, WithCuts]] = {}
        json_bytes = _json_bytes(result)
        self.is_long, self.nbytes = json_bytes > _MOST_BYTES, json_bytes * _MEMORY_PER_JSON_BYTE

    def cut(self, paths: str) -> tuple[Result, WithCuts]:
        """In a path such as `reports.rows`, a list stands for each of its items."""
        if paths not in self._cuts:
            self._cuts[paths] = self._cut(paths.split(","))
        return self._cuts[paths]

    def _cut(self, patterns: list[str]) -> tuple[Result, WithCuts]:
        found = [each for pattern in patterns for each in _find(self._result, pattern.split("."))]
        sized = sorted((_json_bytes(rows), path, rows) for path, rows in dict(found).items())
        room, heads, totals = _MOST_BYTES, {}, {}
        for done, (size, path, rows) in enumerate(sized):
            share = room // (len(sized) - done)
            if size > share and len(rows) > 1:
                heads[path], totals[path] = _head(rows, max(1, len(rows) * share // size)), len(rows)
            room -= min(size, share)
        result = self._result
        for path, head in heads.items():
            result = _replaced(result, path.split("."), head)
        return result, WithCuts(totals)

    def page(self, path: str, options: ListOptions) -> Page | Download:
        if path not in self._tables:
            if not is_table(rows := reader(path)(self._result)):
                raise UsageError(f'This result has no list "{path}".')
            self._tables[path] = _Table(rows)
        return self._tables[path].page(options)


class _Table:
    def __init__(self, rows: list[Any]) -> None:
        self._rows = rows
        self._keys: dict[str, tuple[Floats, bool]] = {}
        self._texts: dict[str, tuple[list[str], Ints]] = {}

    def page(self, options: ListOptions) -> Page | Download:
        at, total_of_key = self._matching(options), None
        total, shown = len(at), slice(options.offset, options.offset + options.limit)
        keys: Floats = np.zeros(total)
        if field := options.sort.removeprefix("-"):
            if field not in self._keys:
                self._keys[field] = _sort_keys(self._values(field))
            all_keys, is_number = self._keys[field]
            total_of_key = float(np.nansum(all_keys[at])) if is_number else None
            keys = -all_keys[at] if options.sort.startswith("-") else all_keys[at]
            keys[np.isnan(keys)] = np.inf
        if options.bins:
            at = at[shown][_least_of_bins(keys[shown], options.bins)]
        else:
            at = at[np.argsort(keys, kind="stable")]
            if options.csv:
                return self._csv(at, options.csv)
            at = at[shown]
        return Page([self._rows[each] for each in at], at.tolist(), total, total_of_key)

    def _values(self, field: str) -> list[Any]:
        if self._rows and field in getattr(self._rows[0], "__struct_fields__", ()):
            return list(map(operator.attrgetter(field), self._rows))
        return list(map(reader(field), self._rows))

    def _matching(self, options: ListOptions) -> Ints:
        kept = np.ones(len(self._rows), bool)
        if options.where:
            field, is_equal, wanted = options.where.partition("=")
            values = self._values(field)
            kept &= np.array([value == wanted if is_equal else value is not None for value in values], bool)
        if search := Search(options.search):
            bits = np.zeros(len(self._rows), np.int64)
            for field in options.fields.split(","):
                if field not in self._texts:
                    self._texts[field] = _searchable_texts(field, self._values(field))
                texts, of_row = self._texts[field]
                bits |= search.bits_of_searchable(texts)[of_row]
            kept &= search.is_complete(bits)
        return np.flatnonzero(kept)

    def _csv(self, at: Ints, columns: str) -> Download:
        titles, _, fields = zip(*(column.partition(":") for column in columns.split(",")), strict=True)
        readers = [reader(field or title) for title, field in zip(titles, fields, strict=True)]
        lines = ([read(self._rows[each]) for read in readers] for each in at)
        chunks = map(str.encode, csv_text(itertools.chain([titles], lines)))
        return Download("rows.csv", "text/csv", chunks)


def _sort_keys(values: list[Any]) -> tuple[Floats, bool]:
    """Numbers as they are, and text as its place in an order in which `rank2` is before `rank10`."""
    if set(map(type, values)) <= {int, float, bool, type(None)}:
        return np.array(values, float), True
    texts = [None if value is None else str(value) for value in values]
    distinct = dict.fromkeys(text for text in texts if text is not None)
    ordered = sorted(distinct, key=lambda text: _DIGITS.sub(lambda found: found[0].zfill(20), text.lower()))
    places: dict[str | None, int] = {text: place for place, text in enumerate(ordered)}
    return np.array(list(map(places.get, texts)), float), False


def _searchable_texts(field: str, values: list[Any]) -> tuple[list[str], Ints]:
    """The distinct texts, and each row's among them."""
    places: dict[str, int] = {}
    of_row = [places.setdefault(_text(value), len(places)) for value in values]
    texts = map(searchable_cause, places) if field == "cause" else places
    return list(map(searchable, texts)), np.array(of_row, np.int64)


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return (" × " if all(isinstance(each, int) for each in value) else ", ").join(map(str, value))
    return "" if value is None else str(value)


def _least_of_bins(keys: Floats, bins: int) -> Ints:
    """Bins have one length, but for the last. The page works that length out in the same way."""
    length = max(1, -(-len(keys) // bins))
    padded = np.append(keys, np.full(-len(keys) % length, np.inf))
    least: Ints = np.arange(0, len(keys), length) + padded.reshape(-1, length).argmin(axis=1)
    return least


def _find(value: Any, keys: list[str], path: tuple[str, ...] = ()) -> Iterator[tuple[str, list[Any]]]:
    if not keys:
        if is_table(value):
            yield ".".join(path), value
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from _find(item, keys, (*path, str(at)))
    else:
        yield from _find(member(value, keys[0]), keys[1:], (*path, keys[0]))


def _replaced(value: Any, keys: list[str], new: Any) -> Any:
    if not keys:
        return new
    inner = _replaced(member(value, keys[0]), keys[1:], new)
    if isinstance(value, list):
        return [*value[: int(keys[0])], inner, *value[int(keys[0]) + 1 :]]
    field = value.__struct_fields__[value.__struct_encode_fields__.index(keys[0])]
    return msgspec.structs.replace(value, **{field: inner})


def _head(rows: list[Any], most: int) -> list[Any]:
    """The first rows, and for each field a row with a value in it, so that the page knows its columns."""
    examples = {id(row): row for row in _examples(rows, lambda row: row)}
    first = rows[: max(1, min(_HEAD_ROWS, most - len(examples)))]
    return list(({id(row): row for row in first} | examples).values())[:most]


def _examples(rows: list[Any], read: Callable[[Any], Any]) -> Iterator[Any]:
    parts = [part for part in map(read, rows) if part is not None]
    owners = rows if len(parts) == len(rows) else [row for row in rows if read(row) is not None]
    for field in getattr(parts[0], "__struct_fields__", ()):
        get = operator.attrgetter(field)
        with_value = itertools.compress(owners, map(get, parts))
        known = itertools.compress(owners, map(operator.is_not, map(get, parts), itertools.repeat(None)))
        if (row := next(with_value, None) or next(known, None)) is not None:
            yield row
            if isinstance(get(read(row)), msgspec.Struct):
                yield from _examples(owners, lambda each, get=get: get(read(each)))  # type: ignore[misc]


def _json_bytes(value: Any) -> int:
    """Roughly: a long list is judged by a sample of its rows."""
    if isinstance(value, list) and len(value) > _SAMPLE_ROWS:
        sample = value[:: len(value) // _SAMPLE_ROWS]
        return sum(map(_json_bytes, sample)) * len(value) // len(sample)
    if isinstance(value, list):
        return sum(map(_json_bytes, value))
    if isinstance(value, msgspec.Struct):
        fields = msgspec.structs.astuple(value)
        if any(isinstance(each, list) and len(each) and is_table(each) for each in fields):
            return sum(map(_json_bytes, fields)) + sum(len(key) + 4 for key in value.__struct_fields__)
    return len(msgspec.json.encode(value))
