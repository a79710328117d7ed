"""One module for each benchmark; `python -m benchmarks` finds them here."""
