"""A query only reads the profile, within limits, and the server goes on answering."""

import contextlib
import socket
import sys
import threading
from urllib.parse import urlencode

import duckdb
import psutil
import pytest
from werkzeug.serving import make_server

import profboard
from profboard.parsers.limits import Limit
from profboard.sql import engine, session
from profboard.sql.messages import Order
from profboard.web.app import App
from tests.support.serving import eventually, get, has_ended, serve, write_ranks

ENDLESS = "select sum(hash(a.range + b.range)) from range(10000000) a, range(10000000) b"


@pytest.fixture(scope="module")
def logdir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    write_ranks(folder, 1)
    return folder


@pytest.fixture(scope="module")
def client(logdir):
    return serve(logdir)


@pytest.fixture
def secret(tmp_path):
    (tmp_path / "secret.csv").write_text("word\nswordfish\n")
    return tmp_path / "secret.csv"


def ask(client, sql, route="query", **options):
    return get(client, f"{route}?{urlencode({'sql': sql, **options})}")


def refusal(client, sql, **options):
    reply = ask(client, sql, **options)
    assert reply.status_code == 400
    assert ask(client, "select sum(duration_us) as us from device").json["rows"] == [{"us": 100}]
    return reply.json["error"]


def lower(monkeypatch, name, value):
    limit = getattr(session, name)
    monkeypatch.setattr(session, name, Limit(limit.what, value, limit.in_bytes))


@pytest.mark.parametrize(
    "sql",
    [
        "from read_csv('{file}')",
        "from '{file}'",
        "select (select content from read_text('{file}'))",
        "with files as (from glob('{folder}/*')) from files",
        "from query('from read_text(''{file}'')')",
        "describe '{file}'",
    ],
)
@pytest.mark.parametrize("route", ["query", "query/parquet"])
def test_files_cannot_be_read(client, secret, sql, route):
    error = refusal(client, sql.format(file=secret, folder=secret.parent), route=route)
    assert "reads only the profile" in error and "swordfish" not in error


@pytest.mark.parametrize(
    "sql",
    [
        "select 1; select 2",
        "select 1; copy (select 1) to '{folder}/new.csv'",
        "copy (select 1) to '{folder}/secret.csv'",
        "attach '{folder}/new.db'",
        "export database '{folder}/new'",
        "create table more as select 1",
        "delete from device",
        "set enable_external_access = true",
        "pragma threads = 1",
        "load json",
        "explain analyze select 1",
        "-- nothing",
    ],
)
def test_only_one_select_runs(client, secret, sql):
    assert "exactly one SELECT" in refusal(client, sql.format(folder=secret.parent))
    assert list(secret.parent.iterdir()) == [secret] and "swordfish" in secret.read_text()


@pytest.mark.parametrize(
    "sql",
    [
        "from enable_logging()",
        "from duckdb_settings()",
        "from pg_settings",
        "select current_setting('threads')",
    ],
)
def test_settings_are_out_of_reach_of_a_select(client, sql):
    assert "reads only" in refusal(client, sql)


def test_duckdb_itself_refuses_what_the_check_of_a_statement_might_miss(secret):
    order = Order("", {}, 1, 1 << 28)
    with engine._connect() as database:
        engine._lock(database, order)
        for sql in (f"from read_text('{secret}')", f"copy (select 1) to '{secret}'", f"load '{secret}'"):
            with pytest.raises(duckdb.PermissionException):
                database.execute(sql)
        with pytest.raises(duckdb.InvalidInputException, match="locked"):
            database.execute("set memory_limit = '100GB'")
        off = "select list(value) from duckdb_settings() where name like 'auto%_known_extensions'"
        assert database.execute(off).fetchall() == [(["false", "false"],)]
        assert database.execute("select current_setting('temp_directory')").fetchall() == [("",)]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        (
            "select 'µ',\n  nme from device",
            'Binder Error at line 2, column 3: Referenced column "nme" not found',
        ),
        (
            "select name\nfrom device where ,",
            'Parser Error at line 2, column 19: syntax error at or near ","',
        ),
        ("select name::int from device", "Conversion Error at line 1, column 12: Could not convert"),
        ("select '\0'", "The query has characters that are not text."),
    ],
)
def test_an_error_has_duckdbs_message_and_position(client, sql, message):
    assert refusal(client, sql).startswith(message)


def test_the_limit_on_time(client, monkeypatch):
    ask(client, "select 1")
    with monkeypatch.context() as patch:
        lower(patch, "SECONDS", 1)
        assert "its time is over the limit of 1 s" in ask(client, ENDLESS).json["error"]
    assert ask(client, "select 1 as one").json["rows"] == [{"one": 1}]


@pytest.mark.parametrize(
    "sql",
    [
        "from range(100000000) order by hash(range)",
        pytest.param(
            "select len(repeat('x', 2000000000 + range)) from range(2)",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits all of a process"),
        ),
    ],
)
def test_the_limit_on_memory(client, monkeypatch, sql):
    lower(monkeypatch, "MEMORY", 64 << 20)
    assert "its memory is over the limit of 64" in refusal(client, sql)


def test_the_limits_on_rows_and_sizes(client, monkeypatch):
    cut = ask(client, "from range(1000000000000)", limit=3).json
    assert (len(cut["rows"]), cut["cut_by"]) == (3, "rows") and "cut at 3 rows" in cut["warnings"][0]
    assert ask(client, "from range(3)", limit=3).json["cut_by"] is None
    assert "at most 1,000,000 rows" in refusal(client, "select 1", limit=1_000_001)
    lower(monkeypatch, "RESULT_SIZE", 1 << 20)
    cut = ask(client, "select repeat('x', 1000) from range(5000)").json
    assert 0 < len(cut["rows"]) < 1049 and cut["cut_by"] == "size"
    assert "the size of its rows" in refusal(
        client, "select repeat('x', 1000) from range(5000)", route="query/csv"
    )
    lower(monkeypatch, "PARQUET_ROWS", 10)
    assert "over the limit of 10" in refusal(client, "from range(11)", route="query/parquet")
    assert ask(client, "from range(10)", route="query/parquet").data.startswith(b"PAR1")
    lower(monkeypatch, "INPUT_SIZE", 8)
    assert "the size of the columns" in refusal(client, "from device")


def engines():
    found = []
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.Error):
            found += [child] * ("profboard.sql.engine" in " ".join(child.cmdline()))
    return found


def test_a_query_ends_when_its_client_leaves(logdir, monkeypatch):
    lower(monkeypatch, "SECONDS", 600)
    profboard.load(logdir).query("select 1")
    (process,) = engines()
    idle = process.cpu_times().user
    server = make_server("127.0.0.1", 0, App({"": str(logdir)}), threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()

    def send(sql):
        connection = socket.create_connection(("127.0.0.1", server.port))
        connection.sendall(
            f"GET /data/plugin/profiler/query?{urlencode({'sql': sql})} HTTP/1.0\r\n\r\n".encode()
        )
        return connection

    def is_answered():
        with send("select 1") as connection:
            return b" 200 " in connection.recv(100)

    try:
        eventually(is_answered)
        with send(ENDLESS):
            eventually(lambda: process.cpu_times().user > idle + 1)
            assert is_answered() and not has_ended(process)
        eventually(lambda: has_ended(process))
        assert is_answered()
    finally:
        server.shutdown()
