"""The arrows of an export, each as two flow events. Only those with both ends in it are written."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from profboard.analysis.trace.export.extent import Extent
from profboard.model.arrays import Ints, without
from profboard.model.profile import Profile

MODELLED_CATEGORIES = ("ac2g", "async", "async_gpu", "async_cpu_to_gpu", "fwdbwd", "forward_backward")
"""The files' words for the arrows that the model has, and that are written from its columns."""


@dataclass(frozen=True)
class ArrowEnds:
    """The record, track and start of the event at each end. Arrow i has the ends 2i and 2i + 1."""

    record: Ints
    track: Ints
    time: Ints
    launches: int
    """The arrows after this many lead from forward to backward."""

    def fields(self, end: int) -> dict[str, Any]:
        arrow, is_head = divmod(end, 2)
        name = "ac2g" if arrow < self.launches else "fwdbwd"
        return ({"ph": "f", "bp": "e"} if is_head else {"ph": "s"}) | {
            "cat": name,
            "name": name,
            "id": arrow + 1,
        }


def arrow_ends(profile: Profile, extent: Extent) -> ArrowEnds:
    host, device = profile.host, profile.device
    work = extent.device[np.isin(device.launch[extent.device], extent.host)]
    backward = extent.host[np.isin(host.forward[extent.host], extent.host)]
    # A node and the engine's range around it have the same forward operator. PyTorch points at the node.
    around = host.parent[backward][host.forward[host.parent[backward]] == host.forward[backward]]
    backward = without(backward, around)
    tails = np.r_[device.launch[work], host.forward[backward]]

    def column(of_host: Ints, of_device: Ints) -> Ints:
        return np.column_stack([of_host[tails], np.r_[of_device[work], of_host[backward]]]).ravel()

    return ArrowEnds(
        column(host.record, device.record),
        column(host.track, device.track),
        column(host.start, device.start),
        len(work),
    )
