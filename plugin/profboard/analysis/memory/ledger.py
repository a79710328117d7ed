"""One place's memory events: its totals over time, and what is live when.

A moment is a row of `Profile.memory`, and means the state just after that event. NONE is before the first.
"""

from dataclasses import dataclass

import numpy as np

from profboard.analysis.memory.origins import origins
from profboard.analysis.memory.pairing import endings
from profboard.analysis.steps import WHOLE_TRACE
from profboard.errors import NotFoundError
from profboard.model.arrays import NONE, Ints, among, lookup
from profboard.model.events import MemoryKind
from profboard.model.memo import memoized
from profboard.model.profile import Profile


@dataclass(frozen=True)
class Window:
    """A stretch of time, both ends included, and its rows of `Profile.memory`."""

    start_ns: int
    end_ns: int
    first: int
    after: int

    def of(self, rows: Ints) -> slice:
        """Which of these sorted rows it holds."""
        return slice(int(np.searchsorted(rows, self.first)), int(np.searchsorted(rows, self.after)))


@dataclass(frozen=True)
class Ledger:
    name: str
    rows: Ints
    """The place's events, without failed requests."""
    allocated: Ints
    """After each of `rows`."""
    reserved: Ints | None
    before: int
    """What was allocated when the recording began."""
    has_totals: bool
    """Otherwise the totals are sums of the events, and lack whatever was there throughout."""
    allocations: Ints
    """The rows that allocate a tensor's memory, or name one from before the recording."""
    until: Ints
    """For each of those, the row that ends it, or the number of rows."""
    lone_frees: Ints
    """The rows that free memory from before the recording."""

    def position(self, moment: int) -> int:
        """That of the place's last event up to a moment, in `rows`, or NONE."""
        return int(np.searchsorted(self.rows, moment, "right")) - 1

    def allocated_at(self, moments: Ints) -> Ints:
        return lookup(self.allocated, np.searchsorted(self.rows, moments, "right") - 1, self.before)

    def reserved_at(self, moment: int) -> int | None:
        position = self.position(moment)
        if self.reserved is None or position < 0 or self.reserved[position] < 0:
            return None
        return int(self.reserved[position])

    def peak(self, window: Window) -> int:
        """The first moment at which most is allocated."""
        part = window.of(self.rows)
        if part.start >= part.stop:
            return window.first - 1
        return int(self.rows[part][self.allocated[part].argmax()])

    def live(self, moment: int) -> Ints:
        begun = int(np.searchsorted(self.allocations, moment, "right"))
        return self.allocations[:begun][self.until[:begun] > moment]


@memoized
def place_names(profile: Profile) -> dict[str, int]:
    """The position of each place that has events: devices in their order, then the others."""
    places = profile.places
    used = np.flatnonzero(np.bincount(profile.memory.place + 1, minlength=1)[1:]).tolist()
    used.sort(key=lambda at: (places[at].device is None, places[at].device, places[at].name))
    return {places[at].name: at for at in used}


def find_ledger(profile: Profile, place: str | None) -> Ledger:
    """By default, that of the device whose peak is highest, or else the host's."""
    names = place_names(profile)
    if place is None and names:
        on_device = [at for at in names.values() if profile.places[at].device is not None]
        candidates = [ledger(profile, at) for at in on_device or names.values()]
        return max(candidates, key=lambda each: int(each.allocated.max(initial=0)))
    if place not in names:
        have = ", ".join(names) or "no memory events"
        raise NotFoundError(f'There is no place "{place}". This profile has {have}.')
    return ledger(profile, names[place])


@memoized
def ledger(profile: Profile, place: int) -> Ledger:
    memory = profile.memory
    here = memory.place == place
    rows = np.flatnonzero(here & (memory.kind != MemoryKind.OUT_OF_MEMORY))
    is_tensor = here & among(memory.kind, MemoryKind.ALLOCATED, MemoryKind.EARLIER)
    allocations = np.flatnonzero(is_tensor & (memory.bytes > 0))
    until = endings(profile)[allocations].astype(np.int64)
    until[until < 0] = len(memory)
    is_lone = np.append(is_tensor & (memory.bytes < 0), False)
    is_lone[until] = False
    lone_frees = np.flatnonzero(is_lone)

    allocated, reserved = _of_rows(memory.allocated, rows), _of_rows(memory.reserved, rows)
    has_totals = not len(rows) or bool(allocated.min() >= 0)
    if not has_totals:
        changes = np.zeros(len(memory) + 1, np.int64)
        changes[allocations] = memory.bytes[allocations]
        changes[until] -= memory.bytes[allocations]
        changes[lone_frees] = memory.bytes[lone_frees]
        allocated = np.cumsum(changes[rows]) - memory.bytes[lone_frees].sum()
    if len(rows):
        first_change = int(memory.bytes[rows[0]]) * bool(memory.kind[rows[0]] == MemoryKind.ALLOCATED)
        before = max(int(allocated[0]) - first_change, 0)
    else:
        before = max(int(memory.allocated[here.argmax()]), 0)
    # An allocator without a cache reports 0.
    known_reserved = reserved if reserved.max(initial=0) > 0 else None
    name = profile.places[place].name
    return Ledger(name, rows, allocated, known_reserved, before, has_totals, allocations, until, lone_frees)


def _of_rows(column: Ints, rows: Ints) -> Ints:
    return column if len(rows) == len(column) else column[rows]


def find_window(
    profile: Profile, step: str | None = None, start_ns: int | None = None, end_ns: int | None = None
) -> Window:
    """Bounds that are not given are those of the step, or of the whole profile."""
    start, end = 0, profile.end_ns
    if step not in (None, WHOLE_TRACE):
        steps = origins(profile).steps
        (chosen,) = steps.choose(step)
        start, end = int(steps.host_start[chosen]), int(steps.host_end[chosen]) - 1
    start = start if start_ns is None else start_ns
    end = max(start, end if end_ns is None else end_ns)
    return Window(start, end, moment_at(profile, start - 1) + 1, moment_at(profile, end) + 1)


def moment_at(profile: Profile, time_ns: int) -> int:
    return int(np.searchsorted(profile.memory.time, time_ns, "right")) - 1


def time_of(profile: Profile, moment: int) -> int:
    return 0 if moment == NONE else int(profile.memory.time[moment])
