"""Warnings about recordings that parse well and still cannot be right."""

import numpy as np

from profboard.model.events import Kind
from profboard.model.profile import Profile
from profboard.model.units import counted, format_time


def doubts(profile: Profile) -> list[str]:
    return [doubt for doubt in (_inflated_kernels(profile), _lost_kernels(profile)) if doubt]


def _inflated_kernels(profile: Profile) -> str | None:
    device = profile.device
    rows = np.flatnonzero(device.covers_later_work())
    if not len(rows):
        return None
    longest = rows[device.duration[rows].argmax()]
    return (
        f"The recorded duration of {counted(len(rows), 'kernel')} is probably too long: it covers "
        f"many later kernels of the same stream. The longest is "
        f"{profile.names[device.name[longest]][:80]} ({format_time(device.duration[longest])})."
        " Totals and utilisation include that time."
    )


def _lost_kernels(profile: Profile) -> str | None:
    if profile.device.of_kind(Kind.KERNEL).any():
        return None
    launches = int(profile.named(profile.host, r"^(cuda|cu|hip)\w*LaunchKernel").sum())
    if not launches:
        return None
    return (
        f"The host launched {counted(launches, 'kernel')}, but none was recorded, so device time is unknown."
    )
