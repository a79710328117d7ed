"""The process that runs queries, and the only module that imports DuckDB.

Each order gets a new database. Files, the network and extensions are switched off in it, and its settings
are locked. Some table functions change settings from within a SELECT, so only a few are allowed.
"""

import contextlib
import decimal
import itertools
import json
import os
import sys
from collections.abc import Iterator
from typing import Any

import duckdb
import msgspec
import numpy as np

from profboard.errors import UsageError
from profboard.logdir.processes import listen
from profboard.sql.columns import TableData, Type
from profboard.sql.messages import Order, Reply

Database = duckdb.DuckDBPyConnection

_TABLE_FUNCTIONS = ("range", "generate_series", "unnest", "json_each", "json_tree")
# The first reads settings, and the second binds SQL that was not checked.
_REFUSED_FUNCTIONS = ("current_setting", "json_serialize_plan")
_PLAIN_TYPES = ("BIGINT", "INTEGER", "HUGEINT", "DOUBLE", "BOOLEAN", "VARCHAR")
_EXPLAIN = "explain (format json) "
_ROWS_AT_ONCE = 256
_MOST_MESSAGE_LENGTH = 1000
# Libraries, the stacks of threads, and address space that the allocator keeps.
_PROCESS_BYTES = 1 << 30


def main() -> None:
    orders, descriptor = listen()
    with os.fdopen(descriptor, "wb") as replies:
        while True:
            # The database is ready by the time that the order comes.
            with _connect() as database:
                replies.write(msgspec.json.encode(_reply(database, orders.get())) + b"\n")
                replies.flush()


def _reply(database: Database, order: Order) -> Reply:
    try:
        with _limited_memory(order):
            database.execute(f"set memory_limit = '{order.memory_bytes}B'; set threads = {order.threads}")
            return _plan(database, order) if order.tables is None else _run(database, order, order.tables)
    except (duckdb.OutOfMemoryException, MemoryError):
        return Reply(is_out_of_memory=True)
    except duckdb.Error as error:
        return Reply(error=_message(error, order.sql))
    except UsageError as error:
        return Reply(error=str(error))
    except RecursionError:
        return Reply(error="The query or its result is nested too deeply.")


@contextlib.contextmanager
def _limited_memory(order: Order) -> Iterator[None]:
    """DuckDB's own limit leaves out lists, strings and the result. Only Linux can limit all memory."""
    if sys.platform != "linux":
        yield
        return
    import resource

    arrays = (each.array for table in (order.tables or {}).values() for each in table.columns.values())
    most = sum(array.nbytes for array in arrays) + order.memory_bytes + _PROCESS_BYTES
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (most if soft < 0 else min(most, soft), hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))


def _connect() -> Database:
    return duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "allow_community_extensions": False,
            "allow_persistent_secrets": False,
            "python_enable_replacements": False,
            # Otherwise a large query spills into the working directory.
            "temp_directory": "",
            "threads": 1,
        }
    )


def _lock(database: Database, order: Order) -> None:
    if order.parquet_path:
        database.execute("set allowed_directories = ?", [[os.path.dirname(order.parquet_path)]])
    database.execute(
        "set errors_as_json = true; set enable_external_access = false; set lock_configuration = true"
    )


def _plan(database: Database, order: Order) -> Reply:
    """DuckDB plans the query on empty tables, and so knows what stars, joins and aliases read."""
    for table, columns in order.schema.items():
        listed = ", ".join(f'"{name}" {kind}' for name, kind in columns.items())
        database.execute(f'create table "{table}" ({listed})')
    # The others would find the tables empty, or move columns out of a scan's list into its filters.
    others = _one(database, "select string_agg(name) from duckdb_optimizers() where name != 'unused_columns'")
    database.execute("set disabled_optimizers = ?", [others])
    _lock(database, order)
    _check(database, order.sql)
    try:
        plan = json.loads(database.execute(_EXPLAIN + order.sql).fetchall()[0][1])
    except duckdb.Error as error:
        raise UsageError(_message(error, order.sql, len(_EXPLAIN))) from None
    reads: dict[str, set[str]] = {}
    for node in _objects(plan):
        if "Table" in node:
            read = node.get("Projections") or []
            table = node["Table"].rpartition(".")[2].strip('"')
            reads.setdefault(table, set()).update([read] if isinstance(read, str) else read)
        elif node.get("Function", "range").lower() not in _TABLE_FUNCTIONS:
            raise UsageError(f"A query reads only the tables {', '.join(order.schema)}.")
    return Reply(
        reads={table: [each for each in order.schema[table] if each in reads[table]] for table in reads}
    )


def _check(database: Database, sql: str) -> None:
    """Before anything is bound. Only a SELECT can be serialised."""
    tree = json.loads(_one(database, "select json_serialize_sql(?)", sql))
    if tree["error"] and tree["error_type"] == "parser":
        raise UsageError(_located("Parser Error", tree["error_message"], tree.get("position"), sql))
    if tree["error"] or len(tree["statements"]) != 1:
        hint = " In a PIVOT, list the values with IN (…)." if "pivot" in sql.lower() else ""
        raise UsageError(f"A query must be exactly one SELECT statement.{hint}")
    for node in _objects(tree):
        is_table = node.get("type") == "TABLE_FUNCTION"
        name = (node["function"] if is_table else node).get("function_name", "").lower()
        if name in _REFUSED_FUNCTIONS or (is_table and name not in _TABLE_FUNCTIONS):
            raise UsageError(f"A query reads only the profile, so it cannot call {name}().")


def _objects(tree: Any) -> Iterator[dict[str, Any]]:
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, dict):
            yield node
            waiting += node.values()
        elif isinstance(node, list):
            waiting += node


def _one(database: Database, sql: str, *parameters: str) -> Any:
    return database.execute(sql, parameters).fetchall()[0][0]


def _run(database: Database, order: Order, tables: dict[str, TableData]) -> Reply:
    for table, columns in order.schema.items():
        _add_view(database, table, columns, tables.get(table, TableData(0, {})))
    _lock(database, order)
    if order.parquet_path:
        database.sql(order.sql).limit(order.most_rows + 1).write_parquet(order.parquet_path)
        written = _one(database, "select num_rows from parquet_file_metadata(?)", order.parquet_path)
        return Reply(has_more=written > order.most_rows)
    result = database.execute(order.sql)
    types = [str(column[1]) for column in result.description]
    reply, size = Reply(names=_distinct([column[0] for column in result.description]), types=types), 0
    is_plain = set(types) <= set(_PLAIN_TYPES)
    while len(reply.rows) <= order.most_rows and (batch := result.fetchmany(_ROWS_AT_ONCE)):
        rows = list(map(list, batch)) if is_plain else _plain(batch)
        if (size := size + len(msgspec.json.encode(rows))) > order.most_bytes:
            reply.has_more = True
            break
        reply.rows += rows
    reply.has_more |= len(reply.rows) > order.most_rows
    del reply.rows[order.most_rows :]
    return reply


def _add_view(database: Database, table: str, columns: dict[str, Type], data: TableData) -> None:
    """The SQL here holds only the schema's names. Text from a trace arrives as a parameter."""
    arrays = {name: np.ascontiguousarray(values.array) for name, values in data.columns.items()}
    database.register(f"_{table}", arrays or {"_row": np.zeros(data.rows, np.int8)})
    selected, joins = [], ""
    for name, kind in columns.items():
        values, column = data.columns.get(name), f'events."{name}"'
        if values is None:
            value = "null"
        elif values.texts is None:
            value = column if kind == "DOUBLE" else f"nullif({column}, -1)"
        else:
            # After an inner join on a dense key, DuckDB hashes and matches each distinct text only once.
            lookup, key_type = f'"_{table}_{name}"', f"int{values.array.itemsize}"
            database.execute(
                f"create table {lookup} as select unnest(range(-1, ?))::{key_type} as key, "
                """unnest(from_json(?, '["VARCHAR"]')) as text""",
                [len(values.texts), _json_text([None, *values.texts])],
            )
            value = f"{lookup}.text"
            joins += f" join {lookup} on {lookup}.key = {column}"
        selected.append(f'{value}::{kind} as "{name}"')
    database.execute(f'create view "{table}" as select {", ".join(selected)} from "_{table}" events{joins}')


def _json_text(value: object) -> str:
    """A file's name may hold bytes that are not UTF-8, which DuckDB refuses."""
    return json.dumps(value, ensure_ascii=False).encode(errors="replace").decode()


def _distinct(names: list[str]) -> list[str]:
    """Rows become objects, so a name that repeats gets a number."""
    given: dict[str, None] = {}
    for name in names:
        numbered = (f"{name}_{number}" for number in itertools.count(1))
        given[next(each for each in numbered if each not in {*given, *names}) if name in given else name] = (
            None
        )
    return list(given)


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, decimal.Decimal):
        return float(value)
    return value if value is None or isinstance(value, int | float) else str(value)


def _message(error: duckdb.Error, sql: str, prefix_length: int = 0) -> str:
    kind, _, text = str(error).partition(": ")
    # Errors of DuckDB's Python layer are not JSON.
    details = json.loads(text) if text.startswith('{"exception_type"') else {"exception_message": text}
    if isinstance(error, duckdb.PermissionException):
        return "A query reads only the profile, and no files."
    return _located(kind, details["exception_message"], details.get("position"), sql, prefix_length)


def _located(kind: str, message: str, position: str | None, sql: str, prefix_length: int = 0) -> str:
    """DuckDB counts the position in bytes."""
    if position is not None:
        lines = sql.encode()[: max(int(position) - prefix_length, 0)].decode(errors="ignore").split("\n")
        kind += f" at line {len(lines)}, column {len(lines[-1]) + 1}"
    return f"{kind}: {' '.join(message.split())[:_MOST_MESSAGE_LENGTH]}"
