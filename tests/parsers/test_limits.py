import gzip

import pytest

from profboard.cli.main import main
from profboard.errors import UnreadableError
from tests.support.traces import Trace, parse


def nested(depth):
    trace = Trace()
    for level in range(depth):
        trace.operator("f", level, 2 * (depth - level))
    return trace


def named(count):
    trace = Trace()
    for number in range(count):
        trace.operator(f"op{number}", number, 1)
    return trace


@pytest.mark.parametrize(
    ("factor", "within", "beyond", "limit"),
    [
        (1e-3, nested(20).text(), nested(21).text(), "depth .* limit of 20"),
        (1e-4, named(200).text(), named(201).text(), "distinct names.* limit of 200"),
        (
            1e-4,
            Trace().operator("x" * 6000, 0, 1).text(),
            Trace().operator("x" * 7000, 0, 1).text(),
            "one event",
        ),
        (
            1e-4,
            named(1).text(),
            gzip.compress(Trace().text()[:-2] + b'{"ph": ""},' * 700_000),
            "inflated size",
        ),
    ],
    ids=["depth", "names", "event size", "inflated size"],
)
def test_a_file_just_past_a_limit_is_refused(monkeypatch, factor, within, beyond, limit):
    monkeypatch.setenv("PROFBOARD_LIMIT_FACTOR", str(factor))
    assert len(parse(within, piece_bytes=4096).host)
    with pytest.raises(UnreadableError, match=f"{limit}.*--limit-factor"):
        parse(beyond, piece_bytes=4096)


def test_endless_white_space_is_refused_at_the_default_limits():
    bomb = gzip.compress(b'{"traceEvents": [') + gzip.compress(b" " * (1 << 24), 1) * 1000
    with pytest.raises(UnreadableError, match=r"64\.0 MiB"):
        parse(bomb)


def test_the_flag_raises_the_limits(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PROFBOARD_LIMIT_FACTOR", "0.001")
    path = str(nested(30).write(tmp_path / "deep.json"))
    assert main(["operators", path]) == 1
    assert "deep.json" in capsys.readouterr().err
    assert main(["operators", path, "--limit-factor", "1"]) == 0
