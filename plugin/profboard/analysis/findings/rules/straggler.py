"""One worker keeps the others waiting."""

from profboard.analysis.findings.case import Case
from profboard.analysis.findings.finding import Finding
from profboard.model.units import format_time

_ADVICE = {
    "dataloader": (
        "Check that worker's storage, CPU cores and share of the data, and give its loader more workers."
    ),
    "kernel": "Check that worker's input sizes, and its device for throttling.",
    "device": "Check that worker's input sizes, and its device for throttling.",
    "host": "Check what else runs on that worker's cores, and pin each rank to cores near its device.",
}
_HOST_ONLY = "Check what else runs on that worker's cores, and give each rank cores of its own."
_ELSE = "Look for work that only this rank does, such as logging or checkpoints, or for larger inputs."


def judge(case: Case) -> Finding | None:
    late = case.job.straggler if case.job else None
    if late is None:
        return None
    is_here = late.worker == case.worker
    # The late worker loses the time in its own work, and the others in waiting for it.
    pools = [case.exposed_communication, case.host_matters, case.windows]
    if is_here:
        pools = [pool - case.exposed_communication for pool in (case.host_matters, case.windows)]
        pools.append(case.windows)
    if is_here and late.cause_kind == "dataloader":
        pools.insert(0, case.loading & case.host_matters)
    claimed = case.claim_amount(late.at_stake_us * len(case.chosen), pools)
    if is_here and late.cause_kind == "dataloader":
        # The rest of its loading is the same fault, and would gain nothing more.
        case.claim(case.loading & case.host_matters, 0)
    who = late.worker if late.rank is None else f"Rank {late.rank}"
    return case.finding(
        claimed,
        kind="straggler",
        title=f"{who} holds the other workers up",
        evidence=(
            f"It is {format_time(1000 * late.lag_us)}{case.per_step} late for the collectives. {late.reason}"
        ),
        source=late.source,
        advice=_HOST_ONLY
        if case.device is None and late.cause_kind == "host"
        else _ADVICE.get(late.cause_kind, _ELSE),
        view="distributed",
    )
