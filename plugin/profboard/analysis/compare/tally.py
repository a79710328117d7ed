"""Add up time by name and step, and keep only each name's mean and spread."""

from collections.abc import Sequence

import msgspec
import numpy as np

from profboard.facts.scope import Scope
from profboard.model.arrays import Ints, count_by, group_rows, sum_by
from profboard.model.intervals import Intervals

_BATCH = 1 << 20


class Sample(msgspec.Struct, frozen=True, gc=False):
    """A time in each of a selection's steps."""

    mean_us: float
    spread_us: float | None
    """The standard deviation. Unknown for a single step."""
    calls: float = 0
    """Per step."""


def sample_of(nanoseconds: Ints) -> Sample:
    spread = float(nanoseconds.std(ddof=1)) / 1000 if len(nanoseconds) > 1 else None
    return Sample(int(nanoseconds.sum()) / len(nanoseconds) / 1000, spread)


class Tally:
    """Entries of other steps than the chosen ones, and those without a name, are left out."""

    def __init__(self, scope: Scope, names: Sequence[str]) -> None:
        self._scope, self._chosen = scope, scope.chosen
        if names is scope.profile.names:  # These are distinct already, and may be very many.
            self._names, self._id = names, np.arange(len(names), dtype=np.int32)
        else:
            distinct: dict[str, int] = {}
            self._id = np.array([distinct.setdefault(name, len(distinct)) for name in names], np.int32)
            self._names = list(distinct)
        self._parts = [np.zeros((4, 0), np.int64)]

    def add(self, name: Ints, step: Ints, nanoseconds: Ints) -> None:
        """One call for each entry."""
        for first in range(0, len(name), _BATCH):
            batch = slice(first, first + _BATCH)
            kept = (name[batch] >= 0) & self._scope.includes(step[batch])
            names, steps = self._id[name[batch][kept]], step[batch][kept]
            groups, firsts = group_rows(names, steps)
            times, calls = (
                sum_by(groups, nanoseconds[batch][kept], len(firsts)),
                count_by(groups, len(firsts)),
            )
            self._parts.append(np.array([names[firsts], steps[firsts], times, calls], np.int64))

    def add_time(self, name: Ints, time: Intervals, windows: Intervals) -> None:
        """Each interval has a name, and counts where it lies in the windows, one for each chosen step."""
        pieces, window, interval = windows.cut(time)
        self.add(name[interval], self._chosen[window], pieces.end - pieces.start)

    def samples(self) -> dict[str, Sample]:
        name, step, time, calls = np.concatenate(self._parts, axis=1)
        size, steps = len(self._names), len(self._chosen)
        cells, firsts = group_rows(name, step)
        of_cell, in_cell = name[firsts], sum_by(cells, time, len(firsts))
        mean, called = sum_by(name, time, size) / steps, sum_by(name, calls, size) / steps
        # A step in which a name does not occur counts as 0.
        absent = (steps - count_by(of_cell, size)) * mean**2
        squares = absent + np.bincount(of_cell, (in_cell - mean[of_cell]) ** 2, size)
        used = np.flatnonzero(called)
        spread = (np.sqrt(squares[used] / (steps - 1)) / 1000).tolist() if steps > 1 else [None] * len(used)
        samples = map(Sample, (mean[used] / 1000).tolist(), spread, called[used].tolist())
        return dict(zip([self._names[at] for at in used.tolist()], samples, strict=True))
