"""What the user asked of a recording, and how the command hands that to the job."""

import contextlib
import json
import os
import sys
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

VARIABLE = "PROFBOARD_RECORD"
PARENT_VARIABLE = "PROFBOARD_RECORD_PARENT"
"""Set by the job's own process, so that those it starts know that they are not the job."""
DEFAULT_STEPS = 3


def with_recorder(python_path: str | None) -> str:
    return os.pathsep.join(filter(None, [str(Path(__file__).absolute().with_name("startup")), python_path]))


@dataclass(frozen=True)
class Options:
    logdir: str
    steps: int | None = None
    skip: int | None = None
    ranks: list[int] | None = None
    stop: bool = False

    python: str = sys.executable
    """With `python_path`, profboard's own environment, which works out the findings."""
    python_path: str | None = field(default_factory=lambda: os.environ.get("PYTHONPATH"))
    process: int = field(default_factory=os.getpid)
    """The one that was started first."""
    began_ns: int = field(default_factory=time.time_ns)
    lookout_file: str = ""
    """While it exists, `lookout.py` will tell the user if the job ends unrecorded."""

    def __post_init__(self) -> None:
        if self.steps is not None and self.steps < 1:
            raise ValueError("The number of steps must be 1 or more.")
        if self.skip is not None and self.skip < 0:
            raise ValueError("The number of steps to skip must be 0 or more.")
        if self.ranks is not None and (not self.ranks or min(self.ranks) < 0):
            raise ValueError("The ranks must be one or more numbers from 0 up.")

    @property
    def has_lookout(self) -> bool:
        return os.path.exists(self.lookout_file)

    def dismiss_lookout(self) -> None:
        with contextlib.suppress(OSError):
            os.unlink(self.lookout_file)

    def job_environment(self) -> dict[str, str]:
        return {name: value for name, value in os.environ.items() if name != PARENT_VARIABLE} | {
            VARIABLE: json.dumps(asdict(self)),
            "PYTHONPATH": with_recorder(self.python_path),
        }

    def own_environment(self) -> dict[str, str]:
        kept = {name: value for name, value in os.environ.items() if name not in (VARIABLE, "PYTHONPATH")}
        return kept | ({"PYTHONPATH": self.python_path} if self.python_path else {})
