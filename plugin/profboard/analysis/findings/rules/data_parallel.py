"""One process drives several devices through DataParallel."""

from profboard.analysis.activity import device_activity
from profboard.analysis.findings.case import Case
from profboard.analysis.findings.finding import Finding


def judge(case: Case) -> Finding | None:
    devices = device_activity(case.profile)
    forward = case.named(r"^DataParallel\.forward$|nn/parallel/data_parallel\.py\(\d+\): forward$")
    if case.device is None or len(devices) < 2 or not len(forward):
        return None
    claimed = case.claim((forward - devices[case.device].compute) | case.exposed_communication, 0)
    return case.finding(
        claimed,
        kind="data_parallel",
        title="DataParallel is used in place of DistributedDataParallel",
        evidence=(
            f"One process feeds {len(devices)} devices and copies the model to them in every "
            "step. The busiest "
            f"computes nothing for {case.time_and_share(claimed.length)} of that forward pass and "
            "of communication."
        ),
        source=case.source_during(forward & case.windows),
        advice="Use DistributedDataParallel, with one process for each device, started by torchrun.",
        view="trace",
    )
