import gzip
import pickle
from collections import OrderedDict

import pytest
from hypothesis import given
from hypothesis import strategies as st

import profboard
from profboard.errors import NotFoundError
from profboard.logdir.discovery import Discovery
from tests.support.memory import MIB, MemoryTrace, action, frames, free, parse_snapshot, segment, snapshot

A, B, C = 0x100000, 0x200000, 0x300000


@pytest.fixture
def view(tmp_path):
    def load(data, protocol=4):
        (tmp_path / "dump.pickle").write_bytes(pickle.dumps(data, protocol))
        return profboard.load(tmp_path / "dump.pickle").memory

    return load


def held(result):
    return {each.name: each.held_bytes for each in result.holders}


def levels(memory):
    return [(each.allocated_bytes, each.reserved_bytes) for each in memory("curve").points]


def late_start():
    """The history begins with weights at A and something at B, which it frees."""
    weights, kept = frames("main", "load"), frames("main", "étape")
    history = [action("alloc", C, 1000, 10, kept), *free(B, MIB, 20), action("oom", 0, 9 * MIB, 30, kept)]
    blocks = [(MIB, weights), (MIB, None), (1024, kept), (2 * MIB - 1024, None)]
    return snapshot([segment(A, blocks)], history)


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_history_that_begins_late_in_every_protocol(view, protocol):
    data = late_start()
    data["segments"][0]["segment_pool_id"] = (0, 3)
    data["more"] = {
        "text": "x" * 10_000,
        "tuples": [("a",), ("a", 1.5), (1, 2, 3), (1, 2, 3, 4)],
        "big": 2**63,
    }
    memory = view(data, protocol)
    assert levels(memory) == [(2 * MIB, 4 * MIB), (2 * MIB + 1024, 4 * MIB), (MIB + 1024, 4 * MIB)]
    assert held(memory()) == {
        "train.py(1): load": MIB,
        "Before the recording": MIB,
        "train.py(1): étape": 1024,
    }
    assert held(memory(by="phase")) == {"Before the recording": 2 * MIB, "other": 1024}
    assert memory().out_of_memory[0].source == "train.py(1): étape"
    lives = {row.address: (row.start_ns, row.end_ns) for row in memory("allocations").rows}
    assert lives == {hex(A): (None, None), hex(B): (None, 10_000), hex(C): (0, None)}
    assert memory("segments").rows[0].pool == "(0, 3)"


def test_segments_and_their_fragmentation(view):
    split = segment(A, [(100, frames("f")), (300, None), (100, frames("f")), (500, None)])
    split["blocks"][0]["requested_size"] = 60
    split["blocks"][2]["state"] = "active_awaiting_free"
    memory = view(snapshot([segment(B, [(3000, None)]), split, segment(C, [(7, None)], device=1)]))
    result = memory("segments")
    assert (result.reserved_bytes, result.used_bytes, result.rounding_bytes) == (4000, 200, 40)
    assert (result.stranded_bytes, result.releasable_bytes, result.largest_free_bytes) == (800, 3000, 3000)
    assert [result.fragmentation_share, *(row.fragmentation_share for row in result.rows)] == [0.2, 0.8, 0]
    assert result.rows[0].layout == [100] * 5 + [0] * 15 + [100] * 5 + [0] * 25
    assert memory("segments", place="device 1").reserved_bytes == 7
    assert held(memory()) == {"train.py(1): f": 100}
    assert "no history" in memory().warnings[0]


def test_a_snapshot_with_nothing_allocated_still_has_its_segments(view):
    memory = view(snapshot([segment(A, [(MIB, None)])]))
    assert (memory().devices[0].peak_allocated_bytes, memory().devices[0].peak_reserved_bytes) == (0, MIB)
    assert memory("allocations").rows == []
    assert "no allocations" in view(snapshot([]))().answer


def test_expandable_segments(view):
    history = [action("segment_map", A, 4 * MIB, 1), action("alloc", A, MIB, 2, frames("f"))]
    history.append(action("segment_unmap", C, 2 * MIB, 3))
    memory = view(snapshot([segment(A, [(MIB, frames("f")), (MIB, None)])], history))
    assert levels(memory) == [(0, 4 * MIB), (MIB, 4 * MIB), (MIB, 2 * MIB)]


def test_the_layout_of_pytorch_2_0(view):
    block = {"size": 512, "state": "active_allocated", "history": [{"real_size": 4, "frames": frames("old")}]}
    blocks = [{"size": 1024, "state": "inactive"}, block]
    history = [{"action": name, "addr": A, "size": 600} for name in ("alloc", "free")]
    memory = view(snapshot([{"device": 0, "address": A, "total_size": 1536, "blocks": blocks}], history))
    assert held(memory()) == {"Without a Python stack": 1024, "train.py(1): old": 512}
    assert "no times" in memory().warnings[0]


def test_of_native_frames_only_operators_are_kept():
    native = [
        ("??", "torch::unwind::unwind()"),
        ("Reg.cpp", "at::_ops::mm::call(at::Tensor)"),
        ("call.c", "f"),
    ]
    stack = [{"filename": file, "name": name, "line": 9} for file, name in native] + frames("main")
    assert parse_snapshot(snapshot([segment(A, [(512, stack)])])).stacks == [
        ("train.py(1): main", "aten::mm")
    ]


def test_a_runaway_stack_keeps_its_innermost_frames():
    (stack,) = parse_snapshot(
        snapshot([segment(A, [(512, frames("leaf") + frames("again") * 50_000)])])
    ).stacks
    assert (len(stack), stack[-1]) == (2000, "train.py(1): leaf")


def test_without_the_profiler_the_optimizer_marks_the_steps(view):
    history = [action("alloc", A + 512 * n, 512, 100 * n + 10, frames("keep")) for n in range(5)]
    marks = [
        {"stage": stage, "name": "Optimizer.step#SGD.step", "time_us": 100 * n + offset}
        for n in range(5)
        for stage, offset in (("START", 50), ("END", 60))
    ]
    data = snapshot([segment(A, [(512, frames("keep"))] * 5)], history, external_annotations=marks)
    assert "grows by 512 B a step; keep (train.py:1)" in view(data)().answer


ACTIONS = ["alloc", "free_requested", "free_completed", "segment_alloc", "segment_free", "oom", "snapshot"]


@given(st.lists(st.tuples(st.sampled_from(ACTIONS), st.sampled_from([A, B, C]), st.integers(0, 3 * MIB))))
def test_totals_stay_between_zero_and_reserved_whatever_the_history_lacks(entries):
    history = [action(*entry, time_us) for time_us, entry in enumerate(entries)]
    memory = parse_snapshot(snapshot(late_start()["segments"], history)).memory
    assert (memory.allocated >= 0).all()
    assert (memory.allocated <= memory.reserved).all()
    assert memory.allocated.max(initial=0) <= 3 * 3 * MIB


def test_a_long_history_is_paged_to_its_last_event(view):
    stack, history = frames("f"), free(B, MIB, 0)
    for n in range(20_000):
        history += [action("alloc", A, 512, 2 * n + 1, stack), *free(A, 512, 2 * n + 2)]
    memory = view(snapshot([segment(A, [(2 * MIB, None)])], history))
    page = memory("allocations", sort="end_ns", ascending=True, offset=20_000, limit=100)
    assert (page.total, [row.end_ns for row in page.rows]) == (20_001, [40_000_000])
    assert memory("allocations", start_ns=39_990_500, limit=1).total == 5
    assert memory().devices[0].peak_allocated_bytes == MIB
    assert len(memory("curve", buckets=100).points) <= 401


def test_snapshots_join_their_traces_and_other_pickles_are_skipped(tmp_path):
    for name in ("a.1", "a.2", "b.1", "b.2"):
        MemoryTrace().memory(0, 8, A).write(tmp_path / f"{name}.pt.trace.json")
    content = pickle.dumps(late_start())
    for name in ("a.2.snapshot.pickle", "b.snapshot.pickle", "oom.pkl"):
        (tmp_path / name).write_bytes(content)
    (tmp_path / "packed.pickle.gz").write_bytes(gzip.compress(content))
    (tmp_path / "network-snapshot.pkl").write_bytes(pickle.dumps({"weights": OrderedDict(a=1)}))
    (tmp_path / "speech.pickle").write_bytes(pickle.dumps({"segments": list(range(100_000))}))

    catalog = Discovery({"": str(tmp_path)}).scan()
    assert [worker.name for worker in catalog.runs[0].workers] == ["a", "b", "oom", "packed"]
    reasons = {each.path: each.reason for each in catalog.skipped}
    assert reasons.keys() == {"network-snapshot.pkl", "speech.pickle"}
    assert "collections.OrderedDict" in reasons["network-snapshot.pkl"]

    def memory(worker, span=None, **options):
        return profboard.load(tmp_path, worker=worker, span=span).memory(**options)

    assert memory("a", "1").recordings == ["trace"]
    assert [memory(*each).recordings for each in ("a2", "b1", "b2")] == [["trace", "snapshot"]] * 3
    assert memory("oom").recordings == memory("packed").recordings == ["snapshot"]
    assert memory("a", "2", recording="snapshot").devices == memory("oom").devices
    with pytest.raises(NotFoundError, match="no snapshot"):
        memory("a", "1", recording="snapshot")


def test_a_damaged_snapshot_costs_its_trace_only_a_warning(tmp_path):
    MemoryTrace().memory(0, 8, A).write(tmp_path / "w.pt.trace.json")
    (tmp_path / "w.snapshot.pickle").write_bytes(pickle.dumps(late_start())[:-40])
    result = profboard.load(tmp_path).memory()
    assert result.devices[0].peak_allocated_bytes == 8
    assert "w.snapshot.pickle: its pickle is cut off" in result.warnings[0]
