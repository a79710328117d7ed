"""What the user is told once a recording is over."""

import contextlib
import json
import shlex
import subprocess
from pathlib import Path
from typing import Any

from profboard.record.options import Options

KEPT_OUT = (
    "If the job had steps, it kept the recorder out: it replaced PYTHONPATH, ran python with -I, -E or -S, "
    "or started a container. Extend PYTHONPATH, as in PYTHONPATH=src:$PYTHONPATH, or put profboard record "
    "directly in front of python."
)
_MOST_FINDINGS = 3
_PATIENCE_SECONDS = 60
_COMMAND = "import sys; from profboard.cli.main import script; sys.exit(script())"


def step_numbers(steps: list[int]) -> str:
    return f"step {steps[0]}" if len(steps) == 1 else f"steps {steps[0]} to {steps[-1]}"


def duration(nanoseconds: float) -> str:
    return f"{nanoseconds / 1e9:.2f} s" if nanoseconds >= 1e9 else f"{nanoseconds / 1e6:.2f} ms"


def top_findings(options: Options, worker: str, span: str) -> list[str]:
    """From profboard's own environment. Nothing if it was installed there without its dependencies."""
    with contextlib.suppress(OSError, ValueError, KeyError, subprocess.SubprocessError):
        command = ["findings", ".", "--worker", worker, "--span", span, "--format", "json"]
        result: dict[str, Any] = json.loads(
            subprocess.run(
                [options.python, "-c", _COMMAND, *command],
                cwd=options.logdir,
                env=options.own_environment(),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_PATIENCE_SECONDS,
                check=True,
            ).stdout
        )
        lines = [result["answer"]]
        for number, finding in enumerate(result["findings"][:_MOST_FINDINGS], 1):
            lines += [f"{number}. {finding['title']}", f"   {finding['evidence']}", f"   {finding['advice']}"]
        return lines
    return []


def how_to_open(options: Options, span: str, can_view: bool = False) -> list[str]:
    logdir = Path(options.logdir)
    has_others = any(f".{span}." not in path.name for path in logdir.glob("*.pt.trace.json*"))
    with contextlib.suppress(OSError, ValueError):
        logdir = Path(".", logdir.relative_to(Path.cwd()))
    path = shlex.quote(f"./{logdir}" if str(logdir).startswith("-") else str(logdir))
    return [
        "To open it:" if can_view else "To open it, where profboard is installed with its dependencies:",
        f"   profboard findings {path}" + f" --span {span}" * has_others,
        f"   tensorboard --logdir {path}",
    ]


def has_new_files(options: Options) -> bool:
    """Whether any process of this job has recorded. One that only started the ranks is then silent."""
    spans = (path.name.split(".")[1] for path in Path(options.logdir).glob("rank*.run_notes.json"))
    return any(span.isdecimal() and int(span) >= options.began_ns for span in spans)
