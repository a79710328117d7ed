"""Large copies go through pageable memory, which is slow and holds the host up."""

import numpy as np

from profboard.analysis.activity import covered, device_activity
from profboard.analysis.findings.case import Case
from profboard.analysis.findings.finding import Finding
from profboard.analysis.source.credit import device_paths
from profboard.model.events import Kind
from profboard.model.units import format_bytes, format_number

# Pinning does not help a small copy, whose cost is the synchronisation.
_LEAST_BYTES = 256 << 10
_LEAST_NS = 100_000


def judge(case: Case) -> Finding | None:
    profile, device = case.profile, case.profile.device
    if case.device is None:
        return None
    is_large = np.where(device.bytes >= 0, device.bytes >= _LEAST_BYTES, device.duration >= _LEAST_NS)
    is_pageable = profile.named(device, "Pageable") & device.of_kind(Kind.COPY)
    rows = np.flatnonzero(case.device_work & is_pageable & is_large)
    launches = device.launch[rows]
    copying = covered(device, rows) & device_activity(profile)[case.device].exposed_copies
    claimed = case.claim(copying | (covered(profile.host, launches[launches >= 0]) & case.host_matters))
    if not len(claimed):
        return None
    duration, moved = device.duration[rows], device.bytes[rows]
    evidence = f"The copies take {case.time(duration.sum())}, and the host waits for each."
    if (moved >= 0).all():
        rate = format_number(moved.sum() / duration.sum())
        evidence += (
            f" They move {format_bytes(moved.sum() / len(case.chosen))}{case.per_step} at {rate} GB/s."
        )
    to_host = duration[profile.names_matching("DtoH")[device.name[rows]]].sum() > duration.sum() / 2
    return case.finding(
        claimed,
        kind="pageable_copy",
        title=f"Copies {'to' if to_host else 'from'} pageable memory hold the device up",
        evidence=evidence,
        source=case.source_of(device_paths(profile, rows)[0], duration),
        advice=(
            "Copy into a pinned buffer, with non_blocking=True, or leave the result on the device."
            if to_host
            else "Use DataLoader(pin_memory=True) and .to(device, non_blocking=True)."
        ),
        view="kernels",
    )
