"""What puts the workers' times on one axis."""

import msgspec

from profboard.analysis.result import Result
from profboard.analysis.shared.job import Job
from profboard.analysis.shared.matching import Offsets, recorded_offsets


class Clock(msgspec.Struct):
    name: str
    span: str
    rank: int | None
    offset_ns: int
    """Add it to this worker's times to put them on the selected worker's axis."""
    correction_ns: int | None
    """The part of the offset that the recorded clocks do not give. None without a collective to align on."""


class Clocks(Result):
    workers: list[Clock]


def clocks(job: Job, offsets: Offsets) -> list[Clock]:
    corrections = (offsets.offset - recorded_offsets(job)).tolist()
    aligned = (offsets.island == job.selected).tolist()
    return [
        Clock(each.name, each.span, each.summary.rank, offset, corrections[at] if aligned[at] else None)
        for at, (each, offset) in enumerate(zip(job.members, offsets.offset.tolist(), strict=True))
    ]
