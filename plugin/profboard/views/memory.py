"""What holds the memory's peak, what grows, and why the job ran out."""

from typing import Annotated

from msgspec import Meta

from profboard.analysis.memory.allocations import AllocationKind, Allocations, Filter, Order, allocations
from profboard.analysis.memory.curve import Curve, curve
from profboard.analysis.memory.growth import Growth, growth
from profboard.analysis.memory.holders import Grouping, Holders, holders
from profboard.analysis.memory.ledger import Ledger, Window, find_ledger, find_window, moment_at
from profboard.analysis.memory.operators import MemoryByOperator, by_operator
from profboard.analysis.memory.origins import innermost_operators, origins
from profboard.analysis.memory.pairing import endings
from profboard.analysis.memory.recordings import Recording, recording_of
from profboard.analysis.memory.segments import Segments, segments
from profboard.analysis.memory.stacks import HolderStacks, holder_stacks
from profboard.analysis.memory.summary import Memory, memory
from profboard.model.profile import Profile
from profboard.model.snapshot import Snapshot
from profboard.views.base.selection import Selection
from profboard.views.base.view import Options, View

Count = Annotated[int, Meta(ge=0, le=2**62)]
Place = Annotated[str, Meta(description='such as "device 0" or "host"; default: the fullest device')]
By = Annotated[Grouping, Meta(description="how to group the holders")]


class SegmentOptions(Options, frozen=True, kw_only=True):
    place: Place | None = None


class PlaceOptions(SegmentOptions, frozen=True, kw_only=True):
    recording: (
        Annotated[Recording, Meta(description="default: the trace, if it has memory events")] | None
    ) = None


class SummaryOptions(PlaceOptions, frozen=True, kw_only=True):
    step: Annotated[str, Meta(description="only this step")] | None = None
    by: By | None = None


class WindowOptions(PlaceOptions, frozen=True, kw_only=True):
    step: Annotated[str, Meta(description="only this step")] | None = None
    start_ns: Annotated[Count, Meta(description="for most parts: where the window starts")] | None = None
    end_ns: Annotated[Count, Meta(description="for most parts: where the window ends")] | None = None


class CurveOptions(WindowOptions, frozen=True, kw_only=True):
    buckets: (
        Annotated[int, Meta(ge=1, le=10_000, description="for the part curve: thin it to this width")] | None
    ) = None


class MomentOptions(WindowOptions, frozen=True, kw_only=True):
    at_ns: (
        Annotated[Count, Meta(description="for the parts holders and stacks; default: the peak")] | None
    ) = None


class HolderOptions(MomentOptions, frozen=True, kw_only=True):
    by: By | None = None


class OperatorOptions(WindowOptions, frozen=True, kw_only=True):
    innermost: Annotated[bool, Meta(description="for the part operators: list aten::empty and its like")] = (
        False
    )


class AllocationOptions(WindowOptions, frozen=True, kw_only=True):
    min_bytes: Annotated[Count, Meta(description="for the part allocations: the least size")] | None = None
    max_bytes: Annotated[Count, Meta(description="for the part allocations: the greatest size")] | None = None
    search: (
        Annotated[str, Meta(description="for the part allocations: in operators and functions")] | None
    ) = None
    kind: Annotated[AllocationKind, Meta(description="for the part allocations")] | None = None
    sort: Annotated[Order, Meta(description="for the part allocations")] = "size_bytes"
    ascending: Annotated[bool, Meta(description="for the part allocations: the smallest first")] = False
    offset: Annotated[Count, Meta(description="for the part allocations: rows to skip")] = 0
    limit: (
        Annotated[Count, Meta(description="for the part allocations: rows to give; default: all")] | None
    ) = None


def _open(selection: Selection, options: WindowOptions) -> tuple[Profile, Ledger, Window] | None:
    """None without memory events."""
    profile = recording_of(selection.profile(), options.recording)
    if not len(profile.memory):
        return None
    window = find_window(profile, options.step, options.start_ns, options.end_ns)
    return profile, find_ledger(profile, options.place), window


def _open_moment(selection: Selection, options: MomentOptions) -> tuple[Profile, Ledger, int] | None:
    if (opened := _open(selection, options)) is None:
        return None
    profile, ledger, window = opened
    return (
        profile,
        ledger,
        ledger.peak(window) if options.at_ns is None else moment_at(profile, options.at_ns),
    )


def answer(selection: Selection, options: SummaryOptions) -> Memory:
    return memory(selection.profile(), options.recording, options.place, options.step, options.by)


def answer_curve(selection: Selection, options: CurveOptions) -> Curve:
    opened = _open(selection, options)
    return curve(*opened, options.buckets) if opened else Curve()


def answer_holders(selection: Selection, options: HolderOptions) -> Holders:
    opened = _open_moment(selection, options)
    return holders(*opened, options.by) if opened else Holders()


def answer_stacks(selection: Selection, options: MomentOptions) -> HolderStacks:
    opened = _open_moment(selection, options)
    return holder_stacks(*opened) if opened else HolderStacks()


def answer_allocations(selection: Selection, options: AllocationOptions) -> Allocations:
    if (opened := _open(selection, options)) is None:
        return Allocations()
    profile, ledger, window = opened
    wanted = Filter(window, options.min_bytes, options.max_bytes, options.search, options.kind)
    return allocations(
        profile, ledger, wanted, options.sort, not options.ascending, options.offset, options.limit
    )


def answer_operators(selection: Selection, options: OperatorOptions) -> MemoryByOperator:
    opened = _open(selection, options)
    return by_operator(*opened, options.innermost) if opened else MemoryByOperator()


def answer_growth(selection: Selection, options: PlaceOptions) -> Growth:
    profile = recording_of(selection.profile(), options.recording)
    return growth(profile, find_ledger(profile, options.place)) if len(profile.memory) else Growth()


def answer_segments(selection: Selection, options: SegmentOptions) -> Segments:
    snapshot = selection.profile().extra(Snapshot)
    if snapshot is None or not snapshot.segments:
        return Segments(warnings=["Segments need a snapshot from torch.cuda.memory._dump_snapshot()."])
    with_segments = [each.place for each in snapshot.segments]
    if options.place in with_segments or not len(snapshot.history.memory):
        return segments(snapshot, options.place or with_segments[0])
    return segments(snapshot, find_ledger(snapshot.history, options.place).name)


def prepare(profile: Profile) -> None:
    if len(profile.memory):
        for derive in (endings, origins, innermost_operators):
            derive(profile)


VIEW = View(
    answer,
    parts={
        "curve": answer_curve,
        "holders": answer_holders,
        "stacks": answer_stacks,
        "allocations": answer_allocations,
        "operators": answer_operators,
        "growth": answer_growth,
        "segments": answer_segments,
    },
    tables={
        "devices": (
            "name",
            "peak_allocated_bytes",
            "peak_reserved_bytes",
            "capacity_bytes",
            "before_bytes",
            "peak_step",
        ),
        "out_of_memory": (
            "place",
            "step",
            "requested_bytes",
            "allocated_bytes",
            "reserved_bytes",
            "operator",
            "source",
        ),
        "growing": ("source", "operator", "per_step_bytes", "kept_bytes"),
        "holders": ("name", "held_bytes", "held_share", "allocations", "largest_bytes"),
        "points": (),
        "steps": ("name", "peak_bytes", "end_bytes", "growth_bytes"),
        "never_freed": ("source", "operator", "per_step_bytes", "kept_bytes", "allocations", "steps"),
        "rows": (
            *(
                "name",
                "address",
                "kind",
                "size_bytes",
                "operator",
                "source",
                "start_ns",
                "freed_by",
                "end_ns",
            ),
            *("lifetime_us", "allocations", "allocated_bytes", "frees", "freed_bytes", "net_bytes"),
            *("used_bytes", "free_bytes", "largest_free_bytes", "fragmentation_share"),
        ),
    },
    prepare=(prepare,),
)
