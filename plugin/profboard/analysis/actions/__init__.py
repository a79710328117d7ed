"""The time of each action of a training loop, from reports and from the ranges in traces."""
