"""Any question about a profile, as one SELECT over its events."""

import os
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

from msgspec import Meta

from profboard.analysis.query.report import (
    QueriedWorker,
    Query,
    QueryColumn,
    Schema,
    schema,
    sentence,
    why_empty,
)
from profboard.analysis.query.tables import FROM_STACKS, TABLES, find_table, frame_column
from profboard.errors import NotFoundError, UsageError
from profboard.facts.scope import Scope
from profboard.facts.source import call_paths, host_credit
from profboard.model.background import begin
from profboard.model.units import counted, format_bytes
from profboard.sql import session as sql
from profboard.sql.columns import TableData, concatenate
from profboard.views.base.rows import csv_text
from profboard.views.base.selection import Selection
from profboard.views.base.view import Download, Options, StepOptions, View, When, is_large
from profboard.views.distributed import find_job

_USUAL_ROWS = 100_000
_CHUNK_BYTES = 1 << 20
_TYPES = {name: {each.name: each.type for each in table.columns} for name, table in TABLES.items()}
_ONLY_DETAILED = {"frames", "allocations"}
_CACHED = (call_paths, host_credit)


class ReadOptions(StepOptions, frozen=True, kw_only=True):
    all_workers: Annotated[bool, Meta(description="read all workers of the run, and not only one")] = False
    detailed: (
        Annotated[
            bool,
            Meta(description="read the detailed recording; default: for frames and allocations"),
        ]
        | None
    ) = None


class SqlOptions(ReadOptions, frozen=True, kw_only=True):
    sql: Annotated[str, Meta(description="one SELECT statement")] = (
        "select * from steps order by worker, step"
    )


class QueryOptions(SqlOptions, frozen=True, kw_only=True):
    limit: Annotated[int, Meta(ge=1, description=f"give at most this many rows; default: {_USUAL_ROWS}")] = (
        _USUAL_ROWS
    )


def answer(selection: Selection, options: QueryOptions) -> Query:
    if options.limit > sql.ROWS.value:
        raise UsageError(f"The limit can be at most {sql.ROWS.value:,} rows. Write more as Parquet.")
    with _session(selection, options) as session:
        reading = _Reading(selection, options)
        reads = session.reads()
        reply = session.rows(reading.tables(reads), options.limit)
    steps = reading.steps(reads)
    result = Query(
        sentence(len(reply.rows), reply.has_more, steps, reading.read, len(selection.run.workers)),
        list(map(QueryColumn, reply.names, reply.types)),
        [dict(zip(reply.names, row, strict=True)) for row in reply.rows],
        None,
        reading.read,
        "detailed" if reading.is_detailed else "main",
    )
    result.answer = f"{reading.loss} {result.answer}".strip()
    if reply.has_more:
        result.cut_by = "size" if len(reply.rows) < options.limit else "rows"
        cut = (
            counted(options.limit, "row") if result.cut_by == "rows" else format_bytes(sql.RESULT_SIZE.value)
        )
        result.warnings = [f"The result is cut at {cut}. Narrow the query, or write all its rows as Parquet."]
    return result


def answer_csv(selection: Selection, options: SqlOptions) -> Download:
    """A file cannot carry a warning, so it has all the rows or is refused."""
    with _session(selection, options) as session:
        reply = session.rows(_Reading(selection, options).tables(session.reads()), sql.ROWS.value)
    if reply.has_more:
        raise sql.refusal(sql.ROWS if len(reply.rows) == sql.ROWS.value else sql.RESULT_SIZE)
    return Download("query.csv", "text/csv", map(str.encode, csv_text([reply.names, *reply.rows])))


def answer_parquet(selection: Selection, options: SqlOptions) -> Download:
    folder = tempfile.TemporaryDirectory(prefix="profboard-")
    path = os.path.join(folder.name, "query.parquet")
    try:
        with _session(selection, options) as session:
            reading = _Reading(selection, options)
            session.write_parquet(reading.tables(session.reads()), path)
            selection.warnings = [*selection.warnings, *filter(None, [reading.loss])]
    except BaseException:
        folder.cleanup()
        raise

    def chunks() -> Iterator[bytes]:
        with folder, open(path, "rb") as file:
            yield from iter(lambda: file.read(_CHUNK_BYTES), b"")

    return Download("query.parquet", "application/vnd.apache.parquet", chunks())


def answer_schema(selection: Selection, options: Options) -> Schema:
    return schema()


def events(
    selection: Selection, name: str, columns: Sequence[str] | None, options: ReadOptions
) -> dict[str, Any]:
    """A table's columns for a data frame. They have no place for warnings, so those are Python's."""
    table = find_table(name)
    wanted = table.columns if columns is None else [table.column(each) for each in columns]
    reading = _Reading(selection, options)
    data = reading.tables({name: [each.name for each in wanted]}, is_limited=False)[name]
    for message in dict.fromkeys(filter(None, [reading.loss, *selection.warnings])):
        warnings.warn(message, stacklevel=3)
    return {each.name: frame_column(each, data.columns[each.name]) for each in wanted}


def _session(selection: Selection, options: SqlOptions) -> AbstractContextManager[sql.Session]:
    # A query may draw random numbers, and its rows would crowd profiles out of the cache.
    selection.is_cacheable = False
    return sql.session(options.sql, _TYPES, selection.has_left)


def _has_many_frames(scope: Scope) -> bool:
    return len(scope.profile.frames) > 0 and is_large(scope)


class _Reading:
    """Builds tables from the selected worker, or from each worker's span that was recorded with it."""

    def __init__(self, selection: Selection, options: ReadOptions) -> None:
        self._selection, self._options = selection, options
        self._workers = [QueriedWorker(selection.worker.name, selection.span.name)]
        if options.all_workers and len(selection.run.workers) > 1:
            found = find_job(selection)
            self._warn(*found.warnings)
            self._workers = [QueriedWorker(each.name, each.span) for each in found.job.members]
        elif not selection.span.detailed_trace:
            # This overlaps with the start of DuckDB's process.
            selection.scope(options.step)
        self.read: list[QueriedWorker] = []
        self.is_detailed = False
        self.loss = ""
        """What the first damaged recording lacks."""
        self._step_names: dict[str, None] = {}
        self._sort = "complete "

    def tables(self, reads: dict[str, list[str]], is_limited: bool = True) -> dict[str, TableData]:
        parts: dict[str, list[TableData]] = {name: [] for name in reads}
        reasons: dict[str, list[str | None]] = {name: [] for name in reads}
        size = 0
        is_needed = bool(reads.keys() & _ONLY_DETAILED)
        detailed = is_needed if self._options.detailed is None else self._options.detailed
        needs_stacks = any(FROM_STACKS.intersection(columns) for columns in reads.values())
        for worker, scope in self._scopes(detailed, needs_stacks):
            builders = {
                name: begin(scope.profile.event_count, partial(TABLES[name].build, scope, worker, columns))
                for name, columns in reads.items()
            }
            for name, build in builders.items():
                sql.check_client(self._selection.has_left)
                parts[name].append(part := build())
                size += sum(values.array.nbytes for values in part.columns.values())
                if is_limited and size > sql.INPUT_SIZE.value:
                    raise sql.refusal(sql.INPUT_SIZE)
                reasons[name].append(why_empty(name, scope))
        self._warn(*(each[0] or "" for each in reasons.values() if all(each)))
        return {
            name: TableData(
                sum(part.rows for part in parts[name]),
                {each: concatenate([part.columns.pop(each) for part in parts[name]]) for each in columns},
            )
            for name, columns in reads.items()
        }

    def steps(self, reads: dict[str, list[str]]) -> str:
        """Which were read, in words."""
        names, recording = list(self._step_names), "detailed recording" if self.is_detailed else "recording"
        if not names or (self._options.step is None and list(reads) == ["allocations"]):
            return f"the whole {recording}"
        steps = f"{len(names):,} {self._sort}steps"
        steps = f"step {names[0]}" if len(names) == 1 else steps
        return f"{steps} in the {recording}" if self.is_detailed else steps

    def _scopes(self, detailed: bool, needs_stacks: bool) -> Iterator[tuple[str, Scope]]:
        """One at a time, so that the profiles of a large job need not be open together."""
        lacking = []
        for each in self._workers:
            worker, step = self._selection.run.worker(each.name), self._options.step
            own = replace(self._selection, worker=worker, span=worker.span(each.span), warnings=[])
            if detailed and own.span.detailed_trace:
                self.is_detailed, step, own = True, own.detailed_step(step), own.detailed()
            try:
                scope = own.scope(step)
            except NotFoundError as error:
                lacking.append(f"{each.name} is left out. {error}")
                if len(lacking) == len(self._workers):
                    raise
                continue
            self._warn(*own.warnings)
            # What is cached for a trace alone would not hold with the files beside it.
            if needs_stacks and _has_many_frames(scope) and len(own.span.files) == 1:
                for function in _CACHED:
                    own.derive(function)
            if scope.loss.cause and not self.loss:
                self.loss = f"{each.name}: " * (len(self._workers) > 1) + scope.loss.cause
            self.read.append(each)
            if scope.has_steps:
                self._step_names.update(dict.fromkeys(scope.steps.names[at] for at in scope.chosen))
                if scope.stage or scope.steps.incomplete[scope.chosen].any():
                    self._sort = f"{scope.stage} " if scope.stage else ""
            yield each.name, scope
        self._warn(*lacking)

    def _warn(self, *messages: str) -> None:
        self._selection.warnings = [*self._selection.warnings, *messages]


VIEW = View(
    answer,
    parts={"schema": answer_schema, "csv": answer_csv, "parquet": answer_parquet},
    tables={"rows": ()},
    terminal_rows=1000,
    prepare=[When(_has_many_frames, function) for function in _CACHED],
)
