"""The files in version_1 are users' data as profboard 0.1 wrote it. Never record them again."""

import gzip
import shutil
from pathlib import Path

import pytest

import profboard

VERSION_1 = Path(__file__).with_name("version_1")


def newer(pattern, folder):
    shutil.copytree(VERSION_1, folder, dirs_exist_ok=True)
    (path,) = folder.glob(pattern)
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    data = data.replace(b'"version": 1', b'"version": 99')
    path.write_bytes(data.replace(b'"graphs": {', b'"graphs": [], "more": {').replace(b"Num calls", b"Count"))
    return profboard.load(folder)


def test_version_1_opens():
    loaded = profboard.load(VERSION_1)
    compiled = loaded.compile()
    assert (compiled.graph_calls, compiled.warnings) == (2, [])
    assert {each.name: each.source.rpartition("/")[2] for each in compiled.nodes}[
        "mm"
    ] == "train.py(5): score"
    extended, short = loaded.actions().reports
    assert (extended.stage, extended.rank) == ("fit", 0)
    assert [(row.name, row.parent, row.calls, row.total_us) for row in extended.rows] == [
        ("Total", None, 9, 6677.8),
        ("step", None, 3, 6325.2),
        ("forward", "step", 3, 6269.7),
        ("load", None, 3, 12.799),
    ]
    assert (short.rows[0].calls, short.rows[0].unaccounted_us) == (None, pytest.approx(55.5))


def test_a_newer_trace_is_refused(tmp_path):
    with pytest.raises(profboard.UnreadableError, match=r"trace has format version 99.*Upgrade profboard"):
        newer("*.gz", tmp_path).compile()


def test_a_newer_report_is_refused(tmp_path):
    with pytest.raises(profboard.UnreadableError, match=r"report has format version 99.*Upgrade profboard"):
        newer("*.txt", tmp_path).actions()


def test_a_newer_node_table_is_refused_and_its_trace_opens(tmp_path):
    compiled = newer("*.json", tmp_path).compile()
    assert (compiled.graph_calls, compiled.nodes) == (2, [])
    assert "node table has format version 99" in compiled.warnings[0]
