"""Which spans of the other workers were recorded together with the selected one."""

from collections.abc import Sequence
from dataclasses import dataclass

from profboard.analysis.distributed.summary import Summary


@dataclass(frozen=True)
class Member:
    name: str
    span: str
    summary: Summary

    @property
    def label(self) -> str:
        """For the middle of a sentence."""
        return f"worker {self.name}" if self.summary.rank is None else f"rank {self.summary.rank}"


def distance(one: Summary, other: Summary) -> int:
    """The time between two recordings by their own clocks; negative where they overlap."""
    latest_start = max(one.origin_ns, other.origin_ns)
    return latest_start - min(one.origin_ns + one.end_ns, other.origin_ns + other.end_ns)


def both_numbered(one: Summary, other: Summary) -> bool:
    return one.has_step_numbers and other.has_step_numbers


def shared_steps(one: Summary, other: Summary) -> int:
    return len(set(one.step_names) & set(other.step_names)) if both_numbered(one, other) else 0


def is_surely_paired(selected: Summary, other: Summary) -> bool:
    """Whether the worker's other spans need not be read."""
    return selected.step_names == other.step_names and distance(selected, other) < 0


def paired_span(selected: Summary, spans: Sequence[Member]) -> Member | None:
    """Step numbers count before time, since clocks differ."""

    def fits(other: Summary) -> bool:
        if both_numbered(selected, other):
            return shared_steps(selected, other) > 0 or distance(selected, other) < 0
        return True

    return min(
        (each for each in spans if fits(each.summary)),
        key=lambda each: (not shared_steps(selected, each.summary), distance(selected, each.summary)),
        default=None,
    )


def of_one_launch(selected: Member, members: Sequence[Member]) -> list[Member]:
    """A job that ran twice leaves two workers for each rank. Keeps those nearest in time."""
    apart = [
        -1 if each is selected else max(distance(selected.summary, each.summary), -1) for each in members
    ]
    nearest: dict[int | None, int] = {}
    for each, time in zip(members, apart, strict=True):
        nearest[each.summary.rank] = min(time, nearest.get(each.summary.rank, time))
    return [
        each
        for each, time in zip(members, apart, strict=True)
        if each.summary.rank is None or time == nearest[each.summary.rank]
    ]
