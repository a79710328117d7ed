import sys

import pytest

from benchmarks.harness.processes import CommandFailed, measure

HOLD_100_MB = "import time; held = b'x' * 10**8; time.sleep(1)"


def test_memory_is_summed_over_children():
    child = [sys.executable, "-c", HOLD_100_MB]
    parent = f"import subprocess; held = b'x' * 10**8; subprocess.run({child!r})"
    assert 2e8 < measure([sys.executable, "-c", parent]).peak_bytes < 4e8


def test_a_failed_command_has_no_figure():
    with pytest.raises(CommandFailed, match="out of luck"):
        measure([sys.executable, "-c", "raise SystemExit('out of luck')"])


def test_a_command_is_stopped_at_its_limit():
    assert measure([sys.executable, "-c", "import time; time.sleep(600)"], limit_s=0.1).stopped
