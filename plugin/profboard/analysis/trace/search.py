"""Find events by name in the whole trace, in the order of their starts."""

import numpy as np

from profboard.analysis.result import Result
from profboard.analysis.trace.places import EventPlace, place_of
from profboard.model.arrays import Ints, Mask
from profboard.model.profile import Profile


class Matches(Result):
    """Around a cursor, which is a time and, among events that start at that time, an id."""

    count: int
    earlier: int
    """How many matches lie before the cursor."""
    at_cursor: bool
    previous: EventPlace | None
    next: EventPlace | None
    first: EventPlace | None
    last: EventPlace | None
    name_ids: list[int]


def search(profile: Profile, text: str, whole: bool, time: int, event_id: int) -> Matches:
    """Any part of a name matches, in any case. With `whole`, only that name does, if an event has it."""
    named = np.zeros(len(profile.names), bool)
    if whole and text in profile.names:
        named[profile.names.index(text)] = True
    else:
        folded = text.casefold()
        named[:] = [folded in name.casefold() for name in profile.names]
    ids, starts = _matching(profile, named)
    before = (starts < time) | ((starts == time) & (ids < event_id))
    at_cursor = (starts == time) & (ids == event_id)

    def pick(among: Mask | slice, latest: bool) -> EventPlace | None:
        times = starts[among]
        if not len(times):
            return None
        position = len(times) - 1 - times[::-1].argmax() if latest else times.argmin()
        return place_of(profile, int(ids[among][position]))

    return Matches(
        len(ids),
        int(before.sum()),
        bool(at_cursor.any()),
        pick(before, latest=True),
        pick(~before & ~at_cursor, latest=False),
        pick(slice(None), latest=False),
        pick(slice(None), latest=True),
        np.flatnonzero(named).tolist(),
    )


def _matching(profile: Profile, named: Mask) -> tuple[Ints, Ints]:
    found = [(table, np.flatnonzero(named[table.name])) for table in profile.tables]
    ids = np.concatenate([rows + profile.first_id(table) for table, rows in found])
    return ids, np.concatenate([table.start[rows] for table, rows in found])
