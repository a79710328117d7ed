"""The Profiler tab of TensorBoard."""

__version__ = "0.1.0"
