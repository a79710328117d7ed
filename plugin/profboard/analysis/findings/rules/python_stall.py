"""The host spends long stretches on something that starts no work."""

from profboard.analysis.activity import covered, host_activity
from profboard.analysis.findings.case import Case
from profboard.analysis.findings.finding import Finding
from profboard.analysis.idle.stretches import SHORTEST_STRETCH_NS, long_stretches
from profboard.model.events import Kind
from profboard.model.intervals import Intervals
from profboard.model.units import format_time

KNOWN_STALLS = [
    (
        r"^(Python )?GC\b|^<built-in function collect>$",
        "Garbage collection stalls the step",
        "Call gc.freeze() after set-up, or gc.disable() and collect every few hundred steps.",
    ),
    (r"^<built-in function sleep>$", "The step sleeps", "Remove the sleep, or wait in another thread."),
]


def judge(case: Case) -> Finding | None:
    host, working = case.profile.host, host_activity(case.profile)
    stalled = long_stretches(case.profile, case.windows) - working["operators"] - working["runtime"]
    stalled -= covered(host, host.of_kind(Kind.FRAMEWORK))
    is_long = stalled.end - stalled.start >= SHORTEST_STRETCH_NS
    stalled = Intervals(stalled.start[is_long], stalled.end[is_long])
    if len(working["operators"]):
        stalled |= case.long_waits
    claimed = case.claim((stalled & case.host_matters) - case.exposed_communication - case.loading)
    if not len(claimed):
        return None
    title = "Long stretches of Python stall the step"
    advice = "Move this work out of the step or into another process, or do it less often."
    if 2 * (claimed & (working["operators"] | working["runtime"])).length > claimed.length:
        title = "Operators that run on the host keep the device waiting"
        advice = "Do this work on the device, or ahead of time in the data loader."
    for pattern, known_title, known_advice in KNOWN_STALLS:
        if 2 * (claimed & case.named(pattern)).length > claimed.length:
            title, advice = known_title, known_advice
    source = case.source_during(claimed)
    waiting = "No operator runs" if case.device is None else "The device gets no work"
    return case.finding(
        claimed,
        kind="python_stall",
        title=title,
        evidence=(
            f"{waiting} for {case.time_and_share(claimed.length)}, in stretches of up to "
            f"{format_time((claimed.end - claimed.start).max())}."
        ),
        source=source,
        advice=advice if source else f"{advice} Record with with_stack=True to see which function it is.",
        view="source" if source else "trace",
    )
