"""Helpers that run in the training process. Importing them imports neither torch nor NumPy."""

from profboard.record.backend import marked_backend
from profboard.record.handler import trace_handler
from profboard.record.timer import ActionTimer

__all__ = ["ActionTimer", "marked_backend", "trace_handler"]
