"""The host waits for the device, and the device then waits for the host."""

import numpy as np

from profboard.analysis.activity import device_activity
from profboard.analysis.findings.case import Case
from profboard.analysis.findings.finding import Finding
from profboard.analysis.findings.rules.python_stall import KNOWN_STALLS
from profboard.analysis.idle.blocking import blocking_calls
from profboard.analysis.idle.blocking_rows import blocking_rows
from profboard.analysis.idle.causes import blocking_time
from profboard.analysis.source.credit import main_thread
from profboard.model.intervals import Intervals

_ADVICE = {
    "scalar": (
        "Keep the values on the device: collect them in one tensor, and read it once every so many steps."
    ),
    "shape": "Avoid results whose shape depends on the data: use torch.where or a mask of fixed size.",
    "copy_to_host": "Leave the result on the device, or copy it with non_blocking=True into pinned memory.",
    "pageable_copy": "Make these small tensors on the device, or once outside the loop.",
    "copy_to_device": "Copy with non_blocking=True from pinned memory, or make the tensor on the device.",
    "synchronize": "Remove the call, or time the step with device events instead.",
}


def judge(case: Case) -> Finding | None:
    if case.device is None:
        return None
    stalls = case.named("|".join(pattern for pattern, *_ in KNOWN_STALLS), main_thread(case.profile))
    short_gaps = case.host_matters - stalls - case.long_waits - case.loading - case.exposed_communication
    if not _host_could_stay_ahead(case, case.device):
        short_gaps &= _lost_leads(case, case.device)
    claimed = case.claim((blocking_time(case.profile, case.device) - stalls) | short_gaps)
    rows = blocking_rows(case.profile, case.device, case.windows) if len(claimed) else []
    if not rows:
        return None
    worst = max(rows, key=lambda row: row.idle_us)
    return case.finding(
        claimed,
        kind="host_sync",
        title=f"{worst.name} makes the host wait for the device",
        evidence=(
            f"Blocking calls ({case.count(sum(row.calls for row in rows))}{case.per_step}) empty "
            "the device's queue. "
            f"It is then idle for {case.time_and_share(claimed.length)} while the host catches up."
        ),
        source=worst.source,
        advice=_ADVICE[worst.kind],
        view="idle",
    )


def _lost_leads(case: Case, device: int) -> Intervals:
    """After each call, as long as it waited: the host would have had that time for what follows."""
    calls = blocking_calls(case.profile, device)
    lead = device_activity(case.profile)[device].busy.overlap(calls.start, calls.end)
    return Intervals.union(calls.end, np.minimum(calls.end + lead, calls.next_start))


def _host_could_stay_ahead(case: Case, device: int) -> bool:
    """Without the waiting, the host would need less time than the device, which would then never wait."""
    calls = blocking_calls(case.profile, device)
    busy = device_activity(case.profile)[device].busy & case.windows
    waiting = (Intervals.union(calls.start, calls.end) & busy).length
    in_each_step = case.steps.includes(np.unique(case.steps.at(calls.start)), case.chosen).all()
    return bool(in_each_step and case.steps.recorded) and case.windows.length - waiting < busy.length
