"""Runs, workers and spans; the cache; loading in the background. Nothing here writes into a logdir."""
