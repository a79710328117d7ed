"""One process drives its devices through DataParallel."""

from profboard.analysis.activity import device_activity
from profboard.analysis.findings.case import Case
from profboard.analysis.findings.finding import Finding

_FORWARD = (
    r"^DataParallel\.forward$|^nn\.Module: DataParallel_\d+$|nn/parallel/data_parallel\.py\(\d+\): forward$"
)


def judge(case: Case) -> Finding | None:
    devices, forward = device_activity(case.profile), case.named(_FORWARD)
    if case.device is None or not len(forward):
        return None
    title = "DataParallel is used in place of DistributedDataParallel"
    advice = "Use DistributedDataParallel, with one process for each device, started by torchrun."
    source = case.source_during(forward & case.windows)
    if len(devices) < 2 and not len(case.named(r"^Broadcast$") & forward):
        evidence = (
            "Only one device has work, so it costs little here. With more, one process would feed them all."
        )
        return Finding(
            kind="data_parallel", title=title, evidence=evidence, source=source, advice=advice, view="trace"
        )
    claimed = case.claim(
        (forward - devices[case.device].compute - case.loading) | case.exposed_communication, 0
    )
    return case.finding(
        claimed,
        kind="data_parallel",
        title=title,
        evidence=(
            "One process feeds all devices and copies the model to them in every step. The busiest computes "
            f"nothing for {case.time_and_share(claimed.length)} of that forward pass and of communication."
        ),
        source=source,
        advice=advice,
        view="trace",
    )
