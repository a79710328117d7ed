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
        for rank in range(2)
    ]
    try:
        assert [each.wait(timeout=240) for each in ranks] == [0, 0]
    finally:
        for each in ranks:
            each.kill()

    result = profboard.load(logdir).distributed()
    assert (result.straggler.rank, result.straggler.cause) == (1, "dataloader")
    assert result.straggler.source.endswith("__getitem__")
    assert result.straggler.lag_us == pytest.approx(250_000, rel=0.4)
    (row,) = result.collectives
    assert (row.kind, row.matched_calls, row.total_bytes) == ("all_reduce", 4, 4 * (16 * 4 + 4) * 4)
