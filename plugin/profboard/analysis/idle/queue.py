"""How much work each device has been given and has not finished."""

import numpy as np

from profboard.analysis.activity import device_indexes
from profboard.model.arrays import Ints, lookup
from profboard.model.memo import memoized
from profboard.model.profile import Profile


def queued_at(profile: Profile) -> Ints:
    """For each device event, the start of its launch. Its own start, if that is earlier or the only one."""
    device = profile.device
    queued: Ints = np.minimum(lookup(profile.host.start, device.launch, profile.end_ns), device.start)
    return queued


@memoized
def queue_depths(profile: Profile) -> dict[int, tuple[Ints, Ints]]:
    """By device index: the times at which the depth changes, rising, and the depth from each time on.

    The depth is 0 before the first time and from the last.
    """
    indexes, queued, end = device_indexes(profile), queued_at(profile), profile.device.end
    return {
        index: _open_counts(queued[indexes == index], end[indexes == index])
        for index in np.unique(indexes).tolist()
    }


def depths_at(profile: Profile, device: int, times: Ints) -> Ints:
    """The depth just before each time, so that a launch does not count itself."""
    time, depth = queue_depths(profile)[device]
    return lookup(depth, np.searchsorted(time, times) - 1, 0)


def _open_counts(start: Ints, end: Ints) -> tuple[Ints, Ints]:
    time = np.r_[start, end]
    order = np.argsort(time, kind="stable")
    time, depth = (
        time[order],
        np.cumsum(np.where(order < len(start), np.int8(1), np.int8(-1)), dtype=np.int32),
    )
    settled = np.r_[time[1:] != time[:-1], True]
    time, depth = time[settled], depth[settled]
    changed = np.diff(depth, prepend=0) != 0
    return time[changed], depth[changed]
