"""Communication runs while nothing computes."""

from profboard.analysis.activity import covered
from profboard.analysis.findings.case import Case
from profboard.analysis.findings.finding import Finding
from profboard.model.intervals import Intervals

# Some of the last collective of a step can never be hidden.
_LEAST_SHARE = 0.05


def judge(case: Case) -> Finding | None:
    claimed = case.claim(case.exposed_communication, _LEAST_SHARE)
    if not len(claimed):
        return None
    exposed = (case.exposed_communication & case.windows).length
    evidence = f"No computation hides {case.time_and_share(exposed)} of communication."
    if claimed.length < 0.99 * exposed:
        evidence += f" {case.time(claimed.length)} of that remain after the findings above."
    if case.job is None or case.job.verdict == "unknown":
        evidence += (
            " Part of it may be waiting for a slower worker, which takes the other workers' profiles to tell."
        )
    if case.profile.names_matching(r"^FSDP|^FullyShardedDataParallel").any():
        advice = (
            "Prefetch the next layer's parameters, communicate in bf16, or shard only within a node (HSDP)."
        )
    elif case.profile.names_matching(r"^DistributedDataParallel\.forward").any() and not _is_exchange(
        case, claimed
    ):
        advice = "Accumulate gradients under no_sync(), or compress them with a bf16 communication hook."
    else:
        advice = "Overlap it with computation (async_op=True), or send fewer, larger messages."
    return case.finding(
        claimed,
        kind="exposed_communication",
        title="The step waits for communication",
        evidence=evidence,
        advice=f"{advice} Compare the bus bandwidth in Distributed with what the network should give.",
        view="distributed",
    )


def _is_exchange(case: Case, time: Intervals) -> bool:
    """Most of it moves activations or embeddings, which nothing done to the gradients would shorten."""
    device = case.profile.device
    exchanges = case.profile.named(device, r"(?i)SendRecv|All_?To_?All")
    return 2 * (covered(device, exchanges) & time).length > time.length
