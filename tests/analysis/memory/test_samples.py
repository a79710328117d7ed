"""Real profiles, against PyTorch's own figures and plain sums."""

import json
import pickle

import pytest

import profboard
from profboard.cli.main import main
from tests.support.memory import MIB
from tests.support.samples import DEMO, expected, public, pytorch_figures

LEAK = DEMO / "memory_leak"
# From PyTorch, in the run that made the profile.
LEAK_PEAK, LEAK_PEAK_RESERVED = 9_634_530_304, 10_248_781_824
# The highest "Total Allocated" in the file. PyTorch's own peak is from before it, when the model was fp32.
LLAMA_PEAK = 2_384_190_464
WITH_DEVICE_MEMORY = [
    *("gpt_eager", "gpt_compiled", "gpt_fp32", "gpt_sync_bound", "graph_breaks", "memory_leak"),
    *("resnet_input_bound", "resnet_tuned", "fsdp", "llama_generate"),
]


@pytest.mark.parametrize(
    ("recording", "source"), [("trace", "train.py(180): step"), ("snapshot", "train.py(184): step")]
)
def test_the_leak(recording, source):
    result = profboard.load(LEAK).memory(recording=recording)
    (device,), (failure,), (growing,) = result.devices, result.out_of_memory, result.growing
    assert (device.peak_allocated_bytes, device.peak_reserved_bytes) == (LEAK_PEAK, LEAK_PEAK_RESERVED)
    assert result.growth_bytes == growing.per_step_bytes == failure.requested_bytes == 512 * MIB
    assert growing.source.endswith(source)
    assert failure.holders[0].name == growing.source
    # PyTorch's message: "8.82 GiB is allocated by PyTorch, and 693.90 MiB is reserved but unallocated".
    assert round(failure.allocated_bytes / 2**30, 2) == 8.82
    assert round((failure.reserved_bytes - failure.allocated_bytes) / MIB, 2) == 693.90
    assert result.warnings == []


def test_a_reserved_total_that_paddle_never_updated_is_no_peak():
    """Every event of the file says that 76,104 bytes are reserved."""
    (host,) = profboard.load(DEMO / "paddle_json").memory().devices
    assert (host.peak_allocated_bytes, host.peak_reserved_bytes) == (199_080, None)


def test_the_command(capsys):
    main(["memory", str(LEAK / "worker0.snapshot.pickle")])
    assert "grows by 512 MiB a step; step (train.py:184)" in capsys.readouterr().out
    main(["memory", str(LEAK), "--format", "json"])
    assert json.loads(capsys.readouterr().out)["devices"][0]["peak_allocated_bytes"] == LEAK_PEAK
    main(
        [
            "memory",
            str(LEAK),
            "--part",
            "allocations",
            "--search",
            "train.py",
            "--min-bytes",
            "500000000",
            "--format",
            "csv",
        ]
    )
    assert len(capsys.readouterr().out.splitlines()) == 1 + 8


def test_peaks_of_the_public_traces():
    known = {name: each["peak_allocated_bytes"] for name, each in expected("public.json").items()}
    assert any(known.values())
    for name, peaks in known.items():
        if peaks:
            devices = profboard.load(public(name)).memory().devices
            assert {each.name: each.peak_allocated_bytes for each in devices} == peaks, name


@pytest.mark.parametrize("run", WITH_DEVICE_MEMORY)
def test_peaks_are_pytorchs_and_healthy_runs_do_not_grow(run):
    for path, facts in pytorch_figures(run):
        result = profboard.load(path).memory()
        peak = LLAMA_PEAK if run == "llama_generate" else facts["max_memory_allocated"]
        assert result.devices[0].peak_allocated_bytes == peak, path
        assert result.is_growing == (run == "memory_leak"), path
        assert all(each.kind != "unrecorded" for each in result.holders), path


def test_net_bytes_by_innermost_operator_are_pytorchs_self_memory():
    ((path, facts),) = pytorch_figures("gpt_eager")
    theirs = {
        row["name"]: row["self_device_bytes"]
        for row in facts["key_averages"]
        if row["name"].startswith("aten::") and row["self_device_bytes"]
    }
    rows = profboard.load(path).memory("operators", innermost=True).rows
    assert {
        row.name: row.net_bytes for row in rows if row.name.startswith("aten::") and row.net_bytes
    } == theirs


@pytest.mark.parametrize("name", ["leak", "compiled_ce", "liger_ce", "mini", "vanilla_ce"])
def test_snapshots_against_plain_sums(name):
    path = LEAK / "worker0.snapshot.pickle" if name == "leak" else public(f"snapshots/{name}_snapshot.pickle")
    data, memory = pickle.loads(path.read_bytes()), profboard.load(path).memory
    level = peak = 0
    for entry in data["device_traces"][0]:
        level += {"alloc": 1, "free_requested": -1}.get(entry["action"], 0) * (
            (entry["size"] + 511) // 512 * 512
        )
        peak = max(peak, level)
    assert memory().devices[0].peak_allocated_bytes == peak
    assert all(0 <= each.allocated_bytes <= each.reserved_bytes for each in memory("curve").points)
    segments = memory("segments")
    assert segments.reserved_bytes == sum(each["total_size"] for each in data["segments"])
    assert segments.used_bytes == sum(each["active_size"] for each in data["segments"])
    assert all(".py(" in node.name for node in memory("stacks").nodes if "(" in node.name)
