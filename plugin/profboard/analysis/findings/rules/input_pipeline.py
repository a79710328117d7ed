"""The step waits for its data."""

import numpy as np

from profboard.analysis.findings.case import NOTABLE_SHARE, Case
from profboard.analysis.findings.finding import MAJOR_SHARE, Finding


def judge(case: Case) -> Finding | None:
    loading, windows = case.loading, case.windows
    waits = (loading & case.host_matters).overlap(windows.start, windows.end)
    # Starting the profiler empties the queues, so a small wait in one step alone says nothing.
    is_usual = np.median(waits - NOTABLE_SHARE * (windows.end - windows.start)) >= 0
    claimed = case.claim(loading & case.host_matters, NOTABLE_SHARE if is_usual else MAJOR_SHARE)
    if not len(claimed):
        return None
    evidence = f"The data loader takes {case.time((loading & case.windows).length)}"
    if case.device is not None:
        evidence += f", during which the device is idle for {case.time_and_share(claimed.length)}"
    if case.profile.names_matching(r"SingleProcess").any():
        evidence += ". It runs in the training process itself"
        advice = "Load in other processes: DataLoader(num_workers=4, persistent_workers=True), or more."
    else:
        advice = (
            "Raise num_workers and prefetch_factor, if there are free cores. Otherwise make each "
            "sample cheaper: "
            "prepare the data beforehand, keep it on a local disk, or move augmentation to the device."
        )
    return case.finding(
        claimed,
        kind="input_pipeline",
        title="The step waits for data",
        evidence=evidence + ".",
        source=case.source_during(claimed),
        advice=advice,
        view="overview" if case.device is None else "idle",
    )
