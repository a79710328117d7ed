"""The trace, or a part of it, as Chrome-trace JSON."""
