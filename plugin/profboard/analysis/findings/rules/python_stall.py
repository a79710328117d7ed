"""The host spends long stretches on something that starts no work."""

import numpy as np

from profboard.analysis.activity import covered, host_activity
from profboard.analysis.findings.case import NOTHING, Case
from profboard.analysis.findings.chance import real_pauses
from profboard.analysis.findings.finding import Finding
from profboard.analysis.idle.blocking import aftermaths
from profboard.analysis.idle.stretches import SHORTEST_STRETCH_NS, long_stretches
from profboard.analysis.source.credit import main_thread
from profboard.model.arrays import sum_by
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
    working = host_activity(case.profile)
    at_work = working["operators"] | working["runtime"]
    known = [_known_stall(case, pattern) - at_work for pattern, *_ in KNOWN_STALLS]
    stalled = _stretches(case, at_work) | (case.long_waits if len(working["operators"]) else NOTHING)
    for each in known:
        stalled |= each
    claimed = case.claim((stalled & case.host_matters) - case.exposed_communication - case.loading)
    if not len(claimed):
        return None
    title = "Long stretches of Python stall the step"
    advice = "Move this work out of the step or into another process, or do it less often."
    if 2 * (claimed & at_work).length > claimed.length:
        title = "Operators that run on the host keep the device waiting"
        advice = "Do this work on the device, or ahead of time in the data loader."
    for time, (_, known_title, known_advice) in zip(known, KNOWN_STALLS, strict=True):
        if 2 * (claimed & time).length > claimed.length:
            title, advice = known_title, known_advice
    evidence = (
        f"{'No operator runs' if case.device is None else 'The device gets no work'} for "
        f"{case.time_and_share(claimed.length)}, in stretches of up to "
        f"{format_time((claimed.end - claimed.start).max())}."
    )
    if name := _range_around(case, claimed):
        evidence += f" Most of that is inside the range {name}."
    if (
        case.device is not None
        and 2 * (claimed & aftermaths(case.profile, case.device)).length > claimed.length
    ):
        evidence += " It follows a blocking call, which has emptied the device's queue."
        advice += " Without the blocking call, queued work would hide some of it."
    source = case.source_during(claimed)
    if not source and not case.is_paddle:
        advice += " Record with with_stack=True to see which function it is."
    return case.finding(
        claimed,
        kind="python_stall",
        title=title,
        evidence=evidence,
        source=source,
        advice=advice,
        view="source" if source else "trace",
    )


def _known_stall(case: Case, pattern: str) -> Intervals:
    """A collection stops every thread, but another thread's sleep does not stop this one."""
    return case.named(pattern, main_thread(case.profile) if "sleep" in pattern else None)


def _stretches(case: Case, at_work: Intervals) -> Intervals:
    profile, host = case.profile, case.profile.host
    # In a very short step, a Python function that takes a quarter of it is long too.
    shortest = SHORTEST_STRETCH_NS
    if len(profile.frames):
        shortest = min(shortest, case.windows.length // len(case.chosen) // 4)
    quiet = long_stretches(profile, case.windows, shortest) - at_work
    quiet -= covered(host, host.of_kind(Kind.FRAMEWORK))
    length = quiet.end - quiet.start
    is_long = length >= SHORTEST_STRETCH_NS
    if shortest < SHORTEST_STRETCH_NS:
        is_long |= (
            covered(profile.frames, profile.frames.parent < 0).overlap(quiet.start, quiet.end) >= shortest
        )
    return real_pauses(case, Intervals(quiet.start[is_long], quiet.end[is_long]))


def _range_around(case: Case, time: Intervals) -> str | None:
    """The user's shortest range that holds most of that time."""
    host = case.profile.host
    rows = np.flatnonzero(host.of_kind(Kind.RANGE) & (host.track == main_thread(case.profile)))
    names, count = host.name[rows], len(case.profile.names)
    holding = np.flatnonzero(
        2 * sum_by(names, time.overlap(host.start[rows], host.end[rows]), count) > time.length
    )
    if not len(holding):
        return None
    shortest = holding[sum_by(names, host.duration[rows], count)[holding].argmin()]
    return case.profile.names[int(shortest)][:80]
