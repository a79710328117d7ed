"""The latency of a serving trace's steps, with prefill and decode apart."""

import msgspec
import numpy as np

from profboard.analysis.result import share, us
from profboard.analysis.steps import find_steps
from profboard.model.arrays import Ints
from profboard.model.profile import Profile


class StageRow(msgspec.Struct):
    """Percentiles are of the full step times, by nearest rank; the median is the usual one."""

    name: str
    """prefill, decode or mixed; "step" where the names do not tell."""
    steps: int
    total_us: float
    time_share: float | None
    median_us: float
    p90_us: float
    p99_us: float
    max_us: float
    slowest_step: str


def stage_rows(profile: Profile, chosen: Ints) -> list[StageRow]:
    """Empty for the profiler's own steps."""
    steps = find_steps(profile)
    if steps.range is None:
        return []
    durations = steps.end - steps.start
    stages = np.array([stage or "step" for stage in steps.stages])
    rows = []
    for name in ("prefill", "mixed", "decode", "step"):
        if len(these := chosen[stages[chosen] == name]):
            times = durations[these]
            p90, p99 = np.percentile(times, [90, 99], method="inverted_cdf")
            rows.append(
                StageRow(
                    name,
                    len(these),
                    us(times.sum()),
                    share(times.sum(), durations[chosen].sum()),
                    us(np.median(times)),
                    us(p90),
                    us(p99),
                    us(times.max()),
                    steps.names[these[times.argmax()]],
                )
            )
    return rows
