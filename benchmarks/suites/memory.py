"""Memory with 2 million memory events in a trace, and with 1 million in a snapshot."""

import pickle
import random
from collections.abc import Iterator
from typing import Any

from benchmarks.harness.figures import Figure, Options, Target
from benchmarks.harness.inputs import Input, built
from benchmarks.harness.server import Server, tensorboard
from benchmarks.harness.workspace import scratch_dir

# Real traces have one memory event in several kilobytes, so the job here is made up: each layer
# allocates on the way in and frees on the way out, and each step keeps one tensor for ever.
_LAYERS = 500
_FUNCTIONS = 50
_BASE_ADDRESS = 0x7F0000000000
_SLOT_BYTES = 1 << 22
_EVENT_US = 10
_TARGET = Target("under", 0.5)

_RANGE = '{"ph":"X","cat":"%s","name":"%s","pid":1,"tid":1,"ts":%d,"dur":%d,"args":{}},\n'
_MEMORY = (
    '{"ph":"i","cat":"cpu_instant_event","s":"t","name":"[memory]","pid":1,"tid":1,"ts":%d,"args":{'
    '"Total Reserved":%d,"Total Allocated":%d,"Bytes":%d,"Addr":%d,"Device Id":0,"Device Type":1}},\n'
)

# The layer, the bytes (negative for a free) and the address.
Step = list[tuple[int, int, int]]


def _steps(events: int) -> Iterator[Step]:
    chance = random.Random(0)
    for number in range(-(-events // (2 * _LAYERS + 1))):
        slots = [*chance.sample(range(_LAYERS), _LAYERS), _LAYERS + number]
        made = [
            (layer, 512 * chance.randint(1, 4096), _BASE_ADDRESS + slot * _SLOT_BYTES)
            for layer, slot in enumerate(slots)
        ]
        yield made + [(layer, -size, address) for layer, size, address in reversed(made[:-1])]


def _trace(events: int) -> Iterator[bytes]:
    yield b'{"schemaVersion":1,"profile_memory":1,"with_stack":1,"traceEvents":[\n'
    time = total = 0
    for number, step in enumerate(_steps(events)):
        length = len(step) * _EVENT_US
        lines = [
            _RANGE % ("user_annotation", f"ProfilerStep#{number}", time, length),
            _RANGE % ("python_function", "train.py(1): step", time, length),
        ]
        for layer, size, address in step:
            total += size
            if size > 0:
                lines.append(_RANGE % ("python_function", f"nn.Module: Layer_{layer}", time, 9))
                lines.append(_RANGE % ("python_function", f"model.py({layer % _FUNCTIONS}): f", time + 1, 7))
            lines.append(_RANGE % ("cpu_op", f"aten::op{layer % _FUNCTIONS}", time + 2, 5))
            lines.append(_MEMORY % (time + 3, 1 << 36, total, size, address))
            time += _EVENT_US
        yield "".join(lines).encode()
    yield (_RANGE % ("cpu_op", "aten::item", time, 1)).rstrip(",\n").encode() + b"]}"


def _snapshot(events: int) -> Iterator[bytes]:
    frames = [{"name": "f", "filename": "model.py", "line": line} for line in range(_LAYERS + 30)]
    history: list[dict[str, Any]] = []
    # A free is two entries, requested and completed.
    for step in _steps(events * 2 // 3):
        for layer, size, address in step:
            stack = [frames[layer], *frames[-29:]]
            for action in ["alloc"] if size > 0 else ["free_requested", "free_completed"]:
                entry = {"action": action, "addr": address, "size": abs(size), "stream": 0, "frames": stack}
                history.append(entry | {"time_us": len(history) * _EVENT_US})
    segment = {"device": 0, "address": _BASE_ADDRESS, "total_size": 1 << 36, "blocks": []}
    yield pickle.dumps({"segments": [segment], "device_traces": [history]})


def prepare(options: Options) -> dict[str, Input]:
    events, entries = options.scaled(2_000_000), options.scaled(1_000_000)
    return {
        "Trace": built("layers", f"{events} memory events", lambda: [("w.pt.trace.json", _trace(events))]),
        "Snapshot": built(
            "layers", f"{entries} entries", lambda: [("w.snapshot.pickle", _snapshot(entries))]
        ),
    }


def _requests(server: Server, run: str) -> Iterator[tuple[str, float]]:
    """Each is asked for the first time, so none is a kept result."""
    first = server.view("memory", run=run)
    yield "the answer, which opens the profile", first.wall_s
    (device,) = first.json()["devices"]
    middle, late = device["peak_ns"] // 2, device["events"] // 3
    page = {"limit": 200}
    queries: list[tuple[str, str, dict[str, Any]]] = [
        ("curve", "curve", {"buckets": 800}),
        ("curve, zoomed", "curve", {"buckets": 800, "start_ns": middle, "end_ns": middle * 5 // 4}),
        ("holders at a moment", "holders", {"at_ns": middle, "by": "function"}),
        ("stacks", "stacks", {}),
        ("allocations", "allocations", page),
        ("allocations, a late page", "allocations", page | {"sort": "lifetime_us", "offset": late}),
        ("allocations, searched", "allocations", page | {"search": "model.py(7)", "min_bytes": 4096}),
        ("operators", "operators", {}),
        ("growth", "growth", {}),
        ("segments", "segments", {}),
    ]
    for name, part, query in queries:
        yield name, server.view(f"memory/{part}", run=run, **query).wall_s


def run(options: Options) -> Iterator[Figure]:
    for kind, made in prepare(options).items():
        yield Figure(made.description, made.size_bytes, "bytes")
        with scratch_dir() as cache:
            with tensorboard(made.logdir, cache=cache) as server:
                yield Figure(f"{kind}: cold", server.view("memory", run=made.run, by="phase").wall_s, "s")
                yield Figure(f"{kind}: memory while loading", server.memory.peak_bytes, "bytes")
            with tensorboard(made.logdir, cache=cache) as server:
                server.view("runs")
                for name, seconds in _requests(server, made.run):
                    yield Figure(f"{kind}, from the cache: {name}", seconds, "s", _TARGET)
