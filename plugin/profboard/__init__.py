"""The Profiler tab of TensorBoard, for PyTorch, Paddle and Lightning profiles."""

import importlib
from typing import TYPE_CHECKING, Any

from profboard.errors import ProfboardError, UnreadableError, UsageError

if TYPE_CHECKING:
    from profboard.api import load

__all__ = ["ProfboardError", "UnreadableError", "UsageError", "load"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    # TensorBoard and training processes import this package, and should not pay for NumPy and the views.
    if name == "load":
        from profboard.api import load

        return load
    if name == "record":
        return importlib.import_module("profboard.record")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
