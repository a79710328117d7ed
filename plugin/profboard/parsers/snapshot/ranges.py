"""Steps and ranges, from the `record_function` calls that the allocator noted."""

import itertools
import re
from collections import Counter, defaultdict

from profboard.model.events import Kind
from profboard.parsers.batch import Batch
from profboard.parsers.snapshot.layout import Annotation, text

_STEP = re.compile(r"ProfilerStep#\d+")
_OPTIMIZER_STEP = "Optimizer.step#"

Range = tuple[str, int, int]


def add_ranges(annotations: list[Annotation], track: int, batch: Batch) -> None:
    opened: dict[str, list[int]] = defaultdict(list)
    ranges: list[Range] = []
    for each in annotations:
        time = each.time_us * 1000
        if each.stage == "START":
            opened[each.name].append(time)
        elif opened[each.name]:
            start = opened[each.name].pop()
            ranges.append((text(each.name[:300]), start, max(start, time)))
    if not any(_STEP.fullmatch(name) for name, _, _ in ranges):
        ranges += _optimizer_steps(ranges)
    if ranges:
        names, starts, ends = zip(*ranges, strict=True)
        kinds = [Kind.STEP if _STEP.fullmatch(name) else Kind.RANGE for name in names]
        ids = batch.ids("name", names)
        batch.add("host", len(ranges), start=starts, end=ends, name=ids, kind=kinds, track=track)


def _optimizer_steps(ranges: list[Range]) -> list[Range]:
    """Without the profiler, a step lasts from the end of one update to the end of the next."""
    updates = Counter(name for name, _, _ in ranges if name.startswith(_OPTIMIZER_STEP))
    chosen = [name for name, _ in updates.most_common(1)]
    ends = sorted(end for name, _, end in ranges if name in chosen)
    return [(f"ProfilerStep#{n}", *bounds) for n, bounds in enumerate(itertools.pairwise(ends), 1)]
