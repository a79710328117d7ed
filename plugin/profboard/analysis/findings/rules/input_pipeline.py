"""The step waits for its data."""

import numpy as np

from profboard.analysis.activity import host_activity
from profboard.analysis.findings.case import NOTABLE_SHARE, Case
from profboard.analysis.findings.chance import may_be_chance
from profboard.analysis.findings.finding import MAJOR_SHARE, Finding
from profboard.model.intervals import Intervals


def judge(case: Case) -> Finding | None:
    loading, windows = case.loading, case.windows
    waiting = loading & case.host_matters & windows
    waits = waiting.overlap(windows.start, windows.end)
    # Starting the profiler empties the queues, so a small wait in one step alone says nothing.
    is_usual = np.median(waits - NOTABLE_SHARE * (windows.end - windows.start)) >= 0
    in_process = case.profile.names_matching(r"SingleProcess").any()
    if in_process and case.device is None:
        waiting = _without_chance(case, waiting)
    claimed = case.claim(waiting, NOTABLE_SHARE if is_usual else MAJOR_SHARE)
    if not len(claimed):
        return None
    has_loader = len(host_activity(case.profile)["dataloader"]) > 0
    on_host = loading & case.steps.host_windows(case.chosen)
    evidence = f"{'The data loader' if has_loader else 'Loading'} takes {case.time(on_host.length)}"
    if case.device is not None:
        evidence += f", during which the device is idle for {case.time_and_share(claimed.length)}"
    if in_process or not has_loader:
        evidence += ". It runs in the training process itself"
        advice = "Load in other processes: DataLoader(num_workers=4, persistent_workers=True), or more."
    else:
        advice = (
            "Raise num_workers and prefetch_factor, if there are free cores. Otherwise make each "
            "sample cheaper: prepare the data beforehand, or keep it on a local disk."
        )
        advice += "" if case.device is None else " Augmentation can move to the device."
    return case.finding(
        claimed,
        kind="input_pipeline",
        title="The step waits for data",
        evidence=evidence + ".",
        source=case.source_during(claimed),
        advice=advice,
        view="overview" if case.device is None and has_loader else "idle" if has_loader else "trace",
    )


def _without_chance(case: Case, batches: Intervals) -> Intervals:
    """A batch that took a little longer than most was probably interrupted, and counts as a usual one."""
    if len(batches) < 3:
        return batches
    length = batches.end - batches.start
    usual = int(np.sort(length)[(len(length) - 1) // 2])
    is_chance = (length > 2 * usual) & may_be_chance(case, length - usual)
    return Intervals(batches.start, np.where(is_chance, batches.start + usual, batches.end))
