"""Walk from a step's end back to its start, always to whatever finished last."""

from bisect import bisect_right
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from profboard.analysis.critical_path.streams import predecessors
from profboard.analysis.critical_path.threads import find_waits
from profboard.analysis.source.credit import main_thread
from profboard.analysis.steps import find_steps
from profboard.model.arrays import NONE, Ints, lookup
from profboard.model.memo import memoized
from profboard.model.profile import Profile


class Leg(IntEnum):
    HOST = 0
    WORK = 1
    LAUNCH = 2
    """From the end of a launch to the start of its work."""
    GAP = 3
    """From the end of device work to the start of work that waited for it."""
    UNKNOWN = 4
    """Before work whose launch was not recorded."""


@dataclass(frozen=True)
class Path:
    """In time order. Each leg starts where the one before it ends."""

    start: Ints
    end: Ints
    leg: Ints
    where: Ints
    """For a host leg the thread; otherwise the device event that it is, or leads to."""


@memoized
def walk(profile: Profile, step: int) -> Path:
    steps, device, main = find_steps(profile), profile.device, main_thread(profile)
    begin, time = int(steps.start[step]), int(steps.end[step])
    waits = find_waits(profile, main)
    launched = lookup(profile.host.end, device.launch)
    launcher = lookup(profile.host.track, device.launch)
    start, end, before = device.start.item, device.end.item, predecessors(profile).item

    last = np.flatnonzero((steps.of_device == step) & (device.end == time))
    ends_on_host = len(profile.host) and time <= steps.host_end[step]
    # Without steps, the recording ends where its last event does, on whichever thread.
    closing = (
        main if steps.recorded or not ends_on_host else int(profile.host.track[profile.host.end.argmax()])
    )
    thread, work = (closing, NONE) if ends_on_host or not len(last) else (NONE, int(last[0]))
    # The path only goes back in time, so a wait that it has passed is never taken again.
    unused = {track: len(each.over) for track, each in waits.items()}
    legs: list[tuple[int, int, int]] = []

    def back_to(moment: int, leg: Leg, where: int) -> None:
        nonlocal time
        if max(moment, begin) < time:
            time = max(moment, begin)
            legs.append((time, leg, where))

    while time > begin:
        if work != NONE:
            back_to(start(work), Leg.WORK, work)
            if (earlier := before(work)) != NONE:
                back_to(end(earlier), Leg.GAP, work)
            elif (thread := int(launcher[work])) != NONE:
                back_to(int(launched[work]), Leg.LAUNCH, work)
            else:
                back_to(begin, Leg.UNKNOWN, work)
            work = earlier
        elif thread in waits and (at := bisect_right(waits[thread].over, time, 0, unused[thread]) - 1) >= 0:
            back_to(waits[thread].over[at], Leg.HOST, thread)
            unused[thread] = at
            thread, work = waits[thread].thread[at], waits[thread].work[at]
        else:
            back_to(begin, Leg.HOST, thread)

    starts, kinds, places = np.array(legs[::-1], np.int64).reshape(-1, 3).T
    return Path(starts, np.r_[starts, steps.end[step]][1:], kinds, places)
