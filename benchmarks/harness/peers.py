"""The other tools, installed in an environment of their own and measured once for each input."""

import subprocess
import venv
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmarks.harness.processes import CommandFailed, Measurement, measure, read_into_page_cache
from benchmarks.harness.workspace import PROGRAMS, REPOSITORY, note, work_dir

_REQUIREMENTS = REPOSITORY / "benchmarks" / "peers.txt"


@dataclass(frozen=True)
class Peer:
    name: str
    program: str


TORCH_TB_PROFILER = Peer("torch-tb-profiler", "open_with_torch_tb_profiler.py")
HTA = Peer("HolisticTraceAnalysis", "open_with_hta.py")
SIMDJSON = Peer("simdjson", "open_with_simdjson.py")


def peers_python() -> Path:
    """The interpreter of the peers' environment, which is made on first use."""
    home = work_dir() / "peers"
    python, installed = home / "bin" / "python", home / _REQUIREMENTS.name
    if not installed.exists() or installed.read_text() != _REQUIREMENTS.read_text():
        note(f"Installing the other tools in {home}")
        venv.create(home, clear=True, symlinks=True, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", _REQUIREMENTS], check=True)
        installed.write_text(_REQUIREMENTS.read_text())
    return python


@cache
def measure_peer(peer: Peer, trace: Path, limit_s: float | None = None) -> Measurement:
    python = peers_python()
    note(f"Running {peer.name}")
    read_into_page_cache(trace)
    result = measure([python, "-I", PROGRAMS / peer.program, trace], limit_s=limit_s)
    if not result.stopped and not int(result.stdout.split()[-1]):
        raise CommandFailed(f"{peer.name} found nothing in {trace}")
    return result
