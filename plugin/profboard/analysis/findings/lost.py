"""Launches whose kernel the recorder lost."""

import numpy as np

from profboard.model.arrays import Ints, Mask
from profboard.model.events import Kind
from profboard.model.profile import Profile

_LAUNCH = r"Launch(Cooperative)?Kernel"


def kernel_launches(profile: Profile) -> tuple[Ints, Mask]:
    """The host rows that should each have started a kernel, and which of them have none."""
    host, device = profile.host, profile.device
    launches = profile.named(host, _LAUNCH) & host.of_kind(Kind.RUNTIME)
    # While a graph is captured, launches start no kernel.
    begun, ended = (np.sort(host.start[profile.named(host, name)]) for name in ("BeginCapture", "EndCapture"))
    rows = np.flatnonzero(launches)
    rows = rows[np.searchsorted(begun, host.start[rows]) <= np.searchsorted(ended, host.start[rows])]
    answered = np.zeros(len(host) + 1, bool)
    answered[device.launch] = True
    # A runtime call that launches through the driver leaves its kernel to either of the two.
    answered[host.parent[device.launch[device.launch >= 0]]] = True
    return rows, ~answered[rows] & ~(answered[host.parent[rows]] & launches[host.parent[rows]])
