"""What a recording lacks: device work that the host launched, and all that follows a cut in the file."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from profboard.model.arrays import Ints, Mask, count_by, lookup, max_by, sorted_unique
from profboard.model.derived import derived
from profboard.model.diagnostics import Problem
from profboard.model.events import Kind
from profboard.model.intervals import NEVER, Intervals
from profboard.model.nesting import outermost
from profboard.model.profile import Profile
from profboard.model.roles import Role
from profboard.model.snapshot import Snapshot
from profboard.model.units import counted, format_time

if TYPE_CHECKING:
    from profboard.facts.scope import Scope

NOTABLE_LOST_SHARE = 0.05
# Longer than an idle device takes to wake up.
_LEAST_BACKLOG_NS = 2_000_000
_MOST_OPERATORS_WITHOUT_CALLS = 20


@dataclass(frozen=True)
class Coverage:
    launches: Ints
    """The rows of `Profile.host` that should each have started a kernel or a graph."""
    is_lost: Mask
    """Which of them have no device work."""
    capturing: Intervals
    """While a graph is captured, launches start nothing, and so they are not among these."""
    cut_ns: int | None
    """In a file that is cut off, the host's time from which events may be missing."""

    @property
    def lost(self) -> Ints:
        return self.launches[self.is_lost]


@dataclass(frozen=True)
class Loss:
    """What the steps of a scope lack. A figure that depends on it is unknown."""

    cause: str = ""
    """A sentence. It is also there if steps were left out for a cut, and the chosen ones lack nothing."""
    device: bool = False
    host: bool = False
    step_time: bool = False

    def lead(self, answer: str = "") -> str:
        return f"{self.cause} {answer}".strip()


@derived
def find_coverage(profile: Profile) -> Coverage:
    host, launch = profile.host, profile.device.launch
    is_launch = host.having(Role.LAUNCH | Role.GRAPH_LAUNCH)
    rows = np.flatnonzero(is_launch)
    answered = np.zeros(len(host) + 1, bool)
    answered[launch] = True
    answered[profile.marks.launch[profile.marks.impossible_work]] = True
    # A runtime call that launches through the driver is one launch, whichever of the two has the kernel.
    is_inner = lookup(is_launch, host.parent[rows], False)
    answered[host.parent[rows[is_inner & answered[rows]]]] = True
    rows, capturing = rows[~is_inner], _capturing(profile)
    rows = rows[answered[rows] | (capturing.locate(host.start[rows]) < 0)] if len(capturing) else rows
    is_cut = profile.has_problem(Problem.CUT_OFF) and profile.extra(Snapshot) is None
    return Coverage(
        rows, ~answered[rows], capturing, _cut_time(profile, rows[answered[rows]]) if is_cut else None
    )


def _cut_time(profile: Profile, answered: Ints) -> int:
    """A trace lists operators, then Python frames, and then launches with their kernels."""
    host, about = profile.host, profile.environment
    if about.framework == "PaddlePaddle":
        return 0  # Paddle writes one thread after the other, so a whole thread may be missing.
    if len(answered):
        last = profile.end_ns if _ends_with_a_whole_step(profile) else int(host.start[answered].max())
        return min(last, _first_operator_without_calls(profile))
    if about.devices or len(profile.device) or host.of_kind(Kind.RUNTIME).any():
        return 0
    if len(profile.frames):
        return profile.end_ns
    # Only a header that is recent enough to name the host is sure to list the devices.
    return int(host.start.max(initial=0)) if about.host and (about.world_size or 1) == 1 else 0


def _first_operator_without_calls(profile: Profile) -> int:
    """Each thread's runtime calls can have a part of the file to themselves, so each may end elsewhere."""
    host = profile.host
    calls = np.flatnonzero(host.of_kind(Kind.RUNTIME))
    # Old files number a thread otherwise in its runtime calls than in its operators.
    work = np.flatnonzero((profile.device.operator >= 0) & (profile.device.launch >= 0))
    threads = np.r_[host.track[calls], host.track[profile.device.operator[work]]]
    last_call = max_by(threads, host.start[np.r_[calls, profile.device.launch[work]]], len(profile.tracks))
    after = np.flatnonzero(
        outermost(host, host.of_kind(Kind.OPERATOR)) & (host.start > last_call[host.track])
    )
    is_many = count_by(host.track[after], len(profile.tracks)) > _MOST_OPERATORS_WITHOUT_CALLS
    return int(host.start[after[is_many[host.track[after]]]].min(initial=profile.end_ns))


def _ends_with_a_whole_step(profile: Profile) -> bool:
    """Whether the last marked step has as many runtime calls, and as much device work, as any before it."""
    host, launch = profile.host, profile.device.launch
    starts = np.sort(host.start[host.of_kind(Kind.STEP)])
    counts = [
        count_by(np.searchsorted(starts, times, "right") - 1, len(starts))
        for times in (host.start[host.of_kind(Kind.RUNTIME)], host.start[launch[launch >= 0]])
    ]
    return len(starts) > 1 and all(0 < each[:-1].max() <= each[-1] for each in counts)


def earlier_work_end(profile: Profile) -> int:
    """Until when the device ran work from before the recording that is not in it. 0 if it ran none.

    The first work of the main stream tells, by waiting in the queue of a device that seems to do nothing.
    """
    device = profile.device
    if not len(device):
        return 0
    first = device.rows_of(int(np.bincount(device.track).argmax())).start
    launched = profile.host.end[device.launch[first]] if device.launch[first] >= 0 else device.start[first]
    if (waited := device.start[first] - launched) < _LEAST_BACKLOG_NS:
        return 0
    busy = device.covered(device.start < device.start[first]) & Intervals.between(
        launched, device.start[first]
    )
    return int(device.start[first]) if 10 * busy.length < waited else 0


def lacks_work(profile: Profile, on_host: Intervals, whole: Intervals) -> Mask:
    """Which steps lack too much to be judged, given their ranges on the host and their full durations."""
    coverage = find_coverage(profile)
    lacking = np.zeros(len(on_host), bool) if coverage.cut_ns is None else on_host.end > coverage.cut_ns
    if profile.stop_ns is not None:
        lacking |= on_host.end > profile.stop_ns
    if coverage.is_lost.any():
        step = on_host.locate(profile.host.start[coverage.launches])
        lost = count_by(step[coverage.is_lost], len(on_host))
        lacking |= (lost > 0) & (lost >= NOTABLE_LOST_SHARE * count_by(step, len(on_host)))
        # Behind a step that lost its last kernels, nobody knows when the device took up the next.
        unknown = _unrecorded_on_any_device(profile).overlap(whole.start, whole.end)
        lacking[1:] |= lacking[:-1] & (unknown > NOTABLE_LOST_SHARE * whole.lengths)[1:]
    return lacking


def find_loss(scope: "Scope") -> Loss:
    profile, coverage = scope.profile, find_coverage(scope.profile)
    if coverage.cut_ns is not None and scope.host_windows.end.max() > coverage.cut_ns:
        lacks = "any step may lack events" if scope.has_steps else "part of the recording is missing"
        if scope.names_steps and not scope.stage:
            lacks = f"step {scope.step} may lack events"
        if profile.environment.devices and not len(profile.device):
            lacks = "any work on the device is lost"
        return Loss(f"The file is cut off, so {lacks}.", device=True, host=True, step_time=True)
    lost, launches = lost_launches(scope)
    if has_lost_device(profile):
        launched = counted(launches or len(coverage.launches), "kernel")
        return Loss(f"The host launched {launched}, but none was recorded.", device=True, step_time=True)
    if lost:
        start = profile.host.start[coverage.launches]
        inside = scope.holds(start)
        trailing = (start[inside] > start[inside & ~coverage.is_lost].max(initial=-1)).sum()
        return Loss(
            f"The recording lacks the kernels of {lost:,} of {launches:,} launches.",
            device=True,
            step_time=bool(trailing >= NOTABLE_LOST_SHARE * launches),
        )
    if profile.stop_ns is not None and (after := scope.windows.end.max() - profile.stop_ns) > 0:
        return Loss(
            "A range was still open when the profiler stopped, "
            f"so nothing is known of the last {format_time(after)}."
        )
    if coverage.cut_ns is not None and len(scope.chosen) < len(scope.listed):
        return Loss(f"The file is cut off, which leaves {counted(len(scope.chosen), 'complete step')}.")
    return Loss("" if coverage.cut_ns is None else "The file is cut off, but these steps are complete.")


def lost_launches(scope: "Scope", with_left_out: bool = False) -> tuple[int, int]:
    """How many of the scope's launches have no device work (0 if too few to matter), and of how many.

    `with_left_out` counts the incomplete steps too, but not their last launches: there the recorder stopped.
    """
    coverage = find_coverage(scope.profile)
    start = scope.profile.host.start[coverage.launches]
    inside = scope.holds(start)
    if with_left_out:
        inside |= np.isin(scope.steps.at(start), scope.listed) & (
            start <= start[~coverage.is_lost].max(initial=-1)
        )
    is_lost = coverage.is_lost[inside]
    return int(is_lost.sum()) if is_lost.sum() >= NOTABLE_LOST_SHARE * len(is_lost) else 0, len(is_lost)


def records_time(profile: Profile) -> bool:
    """A memory snapshot has some of the job's ranges, but nothing of the work in and between them."""
    if len(profile.device) or profile.host.of_kind(Kind.OPERATOR).any():
        return True
    return len(profile.host) > 0 and profile.extra(Snapshot) is None


def knows_step_time(scope: "Scope") -> bool:
    """A step lasts until its device work is done, so that work must be in the recording."""
    return records_time(scope.profile) and not scope.loss.step_time


def has_lost_device(profile: Profile) -> bool:
    """Kernels were launched and none was recorded, so nothing is known about what waits for what."""
    return not profile.device.of_kind(Kind.KERNEL).any() and len(find_coverage(profile).lost) > 0


def unrecorded_work(profile: Profile, gaps: Intervals) -> Intervals:
    """The parts of a device's gaps in which it may have been running work that is lost or has no true end."""
    lost, marks = _lost_work(profile, gaps), profile.marks
    if profile.stop_ns is not None:
        lost |= gaps & Intervals.between(profile.stop_ns, profile.end_ns)
    if backlog := earlier_work_end(profile):
        lost |= gaps & Intervals.between(0, backlog)
    if (cut_ns := find_coverage(profile).cut_ns) is not None:
        lost |= gaps & Intervals.between(cut_ns, profile.end_ns)
    if not len(rows := marks.impossible_work):
        return lost
    # It was over when the next work of its stream began, which it covers.
    following = marks.start[rows]
    for track in sorted_unique(marks.track[rows]).tolist():
        own, starts = marks.track[rows] == track, profile.device.start[profile.device.rows_of(track)]
        following[own] = np.r_[starts, 0][np.searchsorted(starts, following[own])]
    return lost | (Intervals.union(marks.start[rows], following) & gaps)


def _unrecorded_on_any_device(profile: Profile) -> Intervals:
    busy = profile.device.covered(np.ones(len(profile.device), bool))
    return unrecorded_work(profile, Intervals.between(0, profile.end_ns) - busy)


def _lost_work(profile: Profile, gaps: Intervals) -> Intervals:
    host, coverage = profile.host, find_coverage(profile)
    if not len(lost := coverage.lost) or not len(gaps):
        return NEVER
    launched = host.end[lost]
    # A stream runs work in order, so lost work is over when the work that was launched next begins.
    recorded = np.flatnonzero(profile.device.launch >= 0)
    recorded = recorded[np.argsort(host.start[profile.device.launch[recorded]], kind="stable")]
    following = np.searchsorted(host.start[profile.device.launch[recorded]], host.start[lost], "right")
    until = np.r_[profile.device.start[recorded], profile.end_ns][following]
    if len(lost) < NOTABLE_LOST_SHARE * len(coverage.launches):
        # An odd kernel does not explain a gap that is longer than any that was recorded.
        idle_from = np.maximum(launched, lookup(gaps.start, gaps.locate(until - 1)))
        longest = np.where(
            host.having(Role.GRAPH_LAUNCH, lost), profile.end_ns, profile.device.duration.max(initial=0)
        )
        until = np.minimum(until, idle_from + longest)
    return Intervals.union(launched, until) & gaps


def _capturing(profile: Profile) -> Intervals:
    begun, ended = (
        np.sort(profile.host.start[profile.host.having(role)])
        for role in (Role.BEGIN_CAPTURE, Role.END_CAPTURE)
    )
    if len(ended) and (not len(begun) or ended[0] < begun[0]):
        begun = np.r_[0, begun]
    return Intervals.union(begun, np.r_[ended, profile.end_ns][np.searchsorted(ended, begun)])
