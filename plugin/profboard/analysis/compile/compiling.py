"""The time that went into compiling during the profile, and the frames that were compiled more than once."""

import re
from collections import defaultdict

import msgspec
import numpy as np

from profboard.analysis.activity import covered
from profboard.analysis.compile.coverage import status
from profboard.analysis.compile.markers import PHASE_DATA, TIMED, find_markers, holder, in_step, rows_named
from profboard.analysis.compile.missed import region_id
from profboard.analysis.compile.regions import regions
from profboard.analysis.result import us
from profboard.model.arrays import NONE, sum_by
from profboard.model.intervals import Intervals
from profboard.model.profile import Profile

# Frame and count, perhaps after compiled autograd's id and before the number of the attempt.
_COMPILE_ID = re.compile(r"((?:!\d+/)?\d+)/(\d{1,9})(?:_\d+)?")
_FRAME_COMPILE = r"^(_compile\b|entire_frame_compile|dynamo\b)"


class CompilePhase(msgspec.Struct):
    name: str
    calls: int
    self_us: float
    """Without the phases inside it."""
    total_us: float
    event_id: int


class Recompilation(msgspec.Struct):
    frame: str
    source: str | None
    recompiles: int
    """Since the process began: the highest count in the frame's ids."""
    in_profile: int
    """How many of them happened while recording."""
    compile_us: float
    """The time of those."""
    event_id: int


def compile_time_us(profile: Profile, step: str | None = None) -> float:
    """The time in which any thread was compiling."""
    rows = find_markers(profile).compiling
    rows = rows[in_step(profile, step, rows)]
    return us(Intervals.union(profile.host.start[rows], profile.host.end[rows]).length)


def compile_phases(profile: Profile, step: str | None = None) -> list[CompilePhase]:
    """By their own time, longest first."""
    host, rows = profile.host, find_markers(profile).phases
    duration = host.end[rows] - host.start[rows]
    own = duration - sum_by(holder(host, rows, host.parent[rows]), duration, len(rows))
    by_name = defaultdict(list)
    for at in np.flatnonzero(in_step(profile, step, rows)).tolist():
        by_name[profile.names[host.name[rows[at]]].removesuffix(TIMED)].append(at)
    phases = [
        CompilePhase(
            name=name,
            calls=len(calls),
            self_us=us(own[calls].sum()),
            total_us=us(covered(host, rows[calls]).length),
            event_id=int(rows[calls[duration[calls].argmax()]]),
        )
        for name, calls in by_name.items()
    ]
    return sorted(phases, key=lambda each: -each.self_us)


def recompilations(profile: Profile, step: str | None = None) -> list[Recompilation]:
    """The frames that were recompiled, most often first."""
    found: dict[str, Recompilation] = {}

    def note(frame: str, count: int, event_id: int) -> Recompilation:
        entry = found.setdefault(frame, Recompilation(frame, None, 0, 0, 0.0, event_id))
        if count > entry.recompiles:
            entry.recompiles, entry.event_id = count, event_id
        return entry

    for (frame, count), rows in _compilations(profile, step).items():
        entry = note(frame, count, rows[0])
        if count:
            # A backward graph is compiled under its frame's id, perhaps long after the frame.
            entry.in_profile += any("backward" not in profile.names[profile.host.name[row]] for row in rows)
            entry.compile_us += us((profile.host.end[rows] - profile.host.start[rows]).sum())
    for region in regions(profile, step):
        if parsed := _COMPILE_ID.fullmatch(region.name):
            entry = note(parsed[1], int(parsed[2]), region.event_id)
            entry.source = entry.source or region.source
    return sorted((each for each in found.values() if each.recompiles), key=lambda each: -each.recompiles)


def recompile_count(profile: Profile, step: str | None = None) -> int | None:
    """None where regions have no ids, or compiled code ran without regions."""
    markers = find_markers(profile)
    names = [profile.names[name] for name in np.unique(profile.host.name[markers.regions])]
    has_ids = any(_COMPILE_ID.fullmatch(region_id(name)) for name in names) or _compilations(profile, None)
    if not has_ids and status(profile) != "eager":
        return None
    return sum(each.recompiles for each in recompilations(profile, step))


def _compilations(profile: Profile, step: str | None) -> dict[tuple[str, int], list[int]]:
    """The outermost phases of each frame and count."""
    host, outermost = profile.host, find_markers(profile).compiling
    data = rows_named(profile, rf"^\S+{PHASE_DATA}.*compile_id=")
    data = data[np.isin(host.parent[data], outermost) & in_step(profile, step, data)]
    found = defaultdict(list)
    for row in data.tolist():
        if parsed := _COMPILE_ID.match(profile.names[host.name[row]].partition("compile_id=")[2]):
            found[parsed[1], int(parsed[2])].append(int(host.parent[row]))
    return found if len(data) else _by_next_region(profile, step)


def _by_next_region(profile: Profile, step: str | None) -> dict[tuple[str, int], list[int]]:
    """Older releases give a compilation no id, but its code is the next region to run."""
    host, markers = profile.host, find_markers(profile)
    rows = markers.compiling[profile.names_matching(_FRAME_COMPILE)[host.name[markers.compiling]]]
    rows = rows[in_step(profile, step, rows)]
    following = np.r_[markers.regions, NONE][np.searchsorted(markers.regions, host.after[rows])]
    found = defaultdict(list)
    for row, region in zip(rows.tolist(), following.tolist(), strict=True):
        is_next = region >= 0 and host.track[region] == host.track[row]
        if is_next and (parsed := _COMPILE_ID.fullmatch(region_id(profile.names[host.name[region]]))):
            found[parsed[1], int(parsed[2])].append(row)
    return found
