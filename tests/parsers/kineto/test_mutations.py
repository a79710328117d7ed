"""Damaged traces give a result or a clear error. PROFBOARD_MUTATIONS makes the run longer."""

import gc
import gzip
import json
import os
import random
import warnings

import pytest

import profboard
from profboard.parsers import kineto
from profboard.views import view_names
from tests.support.samples import DEMO
from tests.support.traces import source

ROUNDS = int(os.environ.get("PROFBOARD_MUTATIONS", "120"))
SCRAPS = [
    b'"',
    b"\\",
    b"{",
    b"}",
    b"[",
    b"]",
    b",",
    b":",
    b"\xff",
    b"\0",
    b"\n",
    b"-",
    b"e99",
    b"N/A",
    b"[" * 2000,
]
VALUES = [
    None,
    "",
    "x",
    "7",
    -1,
    0,
    0.5,
    2**31,
    2**63,
    -(2**63),
    10**30,
    1e300,
    True,
    [],
    [[-1]],
    ["a"],
    {},
    {"a": {}},
]
WORDS = [
    "X",
    "B",
    "E",
    "C",
    "i",
    "M",
    "s",
    "kernel",
    "cpu_op",
    "cuda_sync",
    "Trace",
    "[memory]",
    "ProfilerStep#1",
]


@pytest.fixture(scope="module")
def samples():
    """A few events of each category and shape, from real traces."""
    found = []
    for run in ("gpt_sync_bound", "ddp_straggler", "graph_breaks"):
        trace = json.loads(gzip.decompress(min((DEMO / run).glob("*.gz")).read_bytes()))
        kinds = {}
        for event in sorted(trace["traceEvents"], key=lambda event: event["ts"]):
            kind = (event["ph"], event.get("cat"), len(event.get("args", ())), event["name"][:2])
            kinds.setdefault(kind, []).append(event)
        found.append(
            json.dumps(trace | {"traceEvents": [each for events in kinds.values() for each in events[:2]]})
        )
    return found


def damage_bytes(text, chance):
    data = bytearray(text.encode())
    for _ in range(chance.randint(1, 12)):
        at = chance.randrange(len(data))
        elsewhere = chance.randrange(len(data))
        scrap = chance.choice(
            [b"", chance.choice(SCRAPS), data[elsewhere : elsewhere + chance.randint(1, 200)]]
        )
        data[at : at + chance.choice([0, 1, 1, 40])] = scrap
    return bytes(data[: chance.randrange(len(data))] if chance.random() < 0.2 else data)


def damage_values(text, chance):
    trace = json.loads(text)
    events = trace["traceEvents"]
    if chance.random() < 0.3:
        events[:] = chance.sample(events, chance.randint(1, 12))
    headers = [trace, *trace["deviceProperties"], trace.get("distributedInfo", trace)]
    holders = [*events, *(event["args"] for event in events if event.get("args")), *headers * 3]
    for holder in chance.choices(holders, k=chance.randint(1, 40)):
        key = chance.choice([key for key in holder if key != "traceEvents"] or ["name"])
        holder[key] = chance.choice(VALUES + WORDS)
        if chance.random() < 0.1:
            del holder[key]
    return json.dumps(trace).encode()


@pytest.fixture(scope="module", autouse=True)
def no_garbage_of_other_tests():
    """What they left open would warn whenever it is collected, and here warnings are errors."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        gc.collect()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("damage", [damage_bytes, damage_values])
def test_a_result_or_a_clear_error(samples, damage, tmp_path):
    parsed = 0
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        content = damage(chance.choice(samples), chance)
        try:
            profile = kineto.parse(source(content, piece_bytes=chance.choice([500, 5000, 1 << 20])))
        except profboard.UnreadableError:
            continue
        parsed += 1
        for piece in range(profile.records.piece_count):
            json.loads(profile.records.piece(piece))
        if seed % 6 == 0:
            path = tmp_path / f"w.{seed}.pt.trace.json"
            path.write_bytes(content)
            for view in view_names():
                assert getattr(profboard.load(path), view)().to_dict()["answer"], (seed, view)
            path.unlink()
    assert parsed > 0.8 * ROUNDS
