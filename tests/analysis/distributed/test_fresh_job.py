"""A job recorded now, by the installed PyTorch."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

import profboard


@pytest.mark.skipif(importlib.util.find_spec("torch") is None, reason="PyTorch is not installed")
def test_the_planted_delay_of_a_gloo_job_is_found(tmp_path):
    script, logdir = Path(__file__).with_name("gloo_job.py"), tmp_path / "run"
    logdir.mkdir()
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    ranks = [
        subprocess.Popen([sys.executable, script, str(rank), tmp_path / "store", logdir], env=environment)
        for rank in range(4)
    ]
    try:
        assert [each.wait(timeout=400) for each in ranks] == [0] * 4
    finally:
        for each in ranks:
            each.kill()

    result = profboard.load(logdir).distributed()
    assert [(each.rank, each.fault) for each in result.late] == [(3, "late_host")]
    assert result.straggler.source.endswith("__getitem__")
    assert result.straggler.lag_us == pytest.approx(500_000, rel=0.4)
    # The others wait for it inside an operator or in DDP, and some of them through another rank.
    for worker in result.workers:
        gain = profboard.load(logdir, worker=worker.name).distributed("gain")
        assert gain.gain_us == pytest.approx(500_000, rel=0.4)
    named = {(each.parallelism, *each.ranks) for each in result.groups if each.name}
    pairs = {("tensor", 0, 1), ("tensor", 2, 3)}
    # Both groups of replicas wait for the same rank, so they may end as if they were one.
    assert pairs <= named <= pairs | {("data", 0, 2), ("data", 1, 3)}
    assert [each.matched_calls for each in result.workers] == [4 * 3] * 4
    tensor = [each.total_bytes for each in result.collectives if each.parallelism == "tensor"]
    assert tensor == [4 * 2 * 32 * 32 * 4] * 2
