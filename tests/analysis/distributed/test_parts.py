"""The heat map, the side-by-side table, the command, and what is read for them."""

import csv
import io
import json

import profboard
from profboard.cli.main import main
from profboard.store.service import Store
from tests.support.jobs import LAYER, Job, planted


def test_a_heat_map_of_few_cells_keeps_the_odd_one_out(tmp_path):
    loaded = profboard.load(Job(12, delay=planted([7], "loader", 3000, steps=[4])).write(tmp_path))
    whole = loaded.distributed("heat")
    assert [(cell.rank, cell.step, cell.value_us) for cell in whole.cells if cell.value_us] == [
        (7, "4", 3000)
    ]
    assert len(whole.cells) == 12 * 4

    banded = loaded.distributed("heat", bands=2)
    assert [band.label for band in banded.worker_bands + banded.step_bands] == [
        "0 to 5",
        "6 to 11",
        "1 to 2",
        "3 to 4",
    ]
    assert [cell.value_us for cell in banded.cells] == [0, 0, 0, 3000]
    zoomed = loaded.distributed("heat", figure="dataloader", first=6, count=2)
    assert {cell.rank: cell.value_us for cell in zoomed.cells if cell.step == "4"} == {6: 1000, 7: 4000}
    assert loaded.distributed("heat", first=99, bands=2).cells == []


def test_the_largest_spread_comes_first(tmp_path):
    loaded = profboard.load(Job(3, delay=planted([2], "layer", 100, steps=[1])).write(tmp_path))
    gemm, update = loaded.distributed("spread", kind="kernel").rows
    assert (gemm.name, gemm.spread_us, gemm.slowest_rank) == ("gemm", 100, 2)
    assert gemm.workers_us == [4 * LAYER, 4 * LAYER, 4 * LAYER + 100]
    assert (update.name, update.spread_us) == ("update", 0)
    assert [row.spread_us for row in loaded.distributed("spread", kind="kernel", step=1, top=1).rows] == [400]


def test_a_function_that_spans_the_steps_has_its_own_time_in_each(tmp_path):
    traces = Job(2, backend="gloo").traces()
    for rank, trace in enumerate(traces):
        start = min(event["ts"] for event in trace.events)
        trace.frame("train.py(1): main", start - 5000, 1_000_000).write(
            tmp_path / f"rank{rank}.pt.trace.json"
        )
    rows = profboard.load(tmp_path).distributed("spread", kind="function", step=2).rows
    # The layers, the update, and the 2 µs of the loader that lie outside __getitem__.
    assert {row.name: row.max_us for row in rows} == {
        "train.py(1): main": 4 * LAYER + 500 + 2,
        "data.py(7): __getitem__": 998,
        "train.py(30): log_metrics": 10,
    }


def test_cached_ranks_are_compared_without_opening_a_profile(tmp_path, monkeypatch):
    Job(3, delay=planted([1], "loader", 3000)).write(tmp_path)
    profboard.load(tmp_path).distributed("spread")
    monkeypatch.setattr(Store, "profile", None)
    assert profboard.load(tmp_path, worker="rank2").distributed(step=2).straggler.cause == "dataloader"


def test_the_command(tmp_path, capsys):
    def run(*flags):
        assert not main(["distributed", str(tmp_path), *flags])
        return capsys.readouterr().out

    Job(2, delay=planted([1], "loader", 3000)).write(tmp_path)
    text = run()
    assert text.startswith("Rank 1 holds the others up") and "all_reduce" in text and "Bus GB/s" in text
    assert json.loads(run("--format", "json"))["straggler"]["cause"] == "dataloader"
    rows = csv.DictReader(io.StringIO(run("--format", "csv", "--step", "2")))
    assert [(row["rank"], float(row["wait_us"])) for row in rows] == [("0", 12_000), ("1", 0)]
    assert (
        run("--part", "spread", "--kind", "function", "--format", "csv")
        .splitlines()[1]
        .startswith("data.py(7)")
    )
