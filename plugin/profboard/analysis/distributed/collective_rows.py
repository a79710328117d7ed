"""The job's collectives: by kind and group, by parallelism, and the slowest."""

import msgspec
import numpy as np

from profboard.analysis.result import share, us
from profboard.analysis.shared.job import Job
from profboard.analysis.shared.layout import Layout
from profboard.analysis.shared.waits import Waits
from profboard.model.arrays import NONE, Floats, Ints, Mask, min_by, rows_by, sum_by
from profboard.model.details import Parallelism, Signature

_MOST_SLOWEST = 100
# As many as Trace shows together.
_MOST_MEMBERS = 32


class CollectiveRow(msgspec.Struct):
    kind: str
    group: str | None
    description: str | None
    parallelism: Parallelism
    group_size: int | None
    workers: int
    """Those that call it."""
    calls: int
    """Each collective counts once, however many workers take part."""
    matched_calls: int
    total_bytes: int | None
    duration_us: float | None
    """With `wait_us`, the mean over the workers, summed over the calls."""
    transfer_us: float | None
    wait_us: float | None
    algorithm_gb_per_s: float | None
    bus_gb_per_s: float | None
    last_worker: str | None
    """Of those that arrive last, the one that is waited for longest."""
    last_rank: int | None
    last_calls: int | None
    calls_per_step: float | None
    duration_per_step_us: float | None
    exposed_us: float | None
    """The mean over the workers, summed over the calls."""


class SlowCollective(msgspec.Struct):
    kind: str
    group: str | None
    step: str
    size_bytes: int | None
    transfer_us: float
    wait_us: float
    """Of the first to arrive."""
    algorithm_gb_per_s: float | None
    bus_gb_per_s: float | None
    first_worker: str
    first_rank: int | None
    last_worker: str
    last_rank: int | None
    last_span: str
    workers: list[str]
    """Its members, or as many as Trace can show. The last and the first to arrive come first."""
    event_id: int
    """With the two times, in the last worker's profile."""
    start_ns: int
    """When the first worker arrived."""
    end_ns: int


class ParallelismRow(msgspec.Struct):
    """Times and bytes are means over the workers, for a step or else for the recording."""

    parallelism: Parallelism
    groups: int
    group_size: int | None
    total_bytes: int | None
    communication_us: float | None
    exposed_us: float | None
    exposed_share: float | None
    algorithm_gb_per_s: float | None
    bus_gb_per_s: float | None


def collective_rows(job: Job, waits: Waits, layout: Layout, cells: Mask) -> list[CollectiveRow]:
    chosen, sizes, count = _chosen(job, waits, cells), _sizes(job, waits), len(waits.members)
    mean_duration, mean_wait, exposed = (
        sum_by(waits.collective, each, count) / waits.members
        for each in (job.calls.end - job.calls.start, waits.wait, job.calls.exposed)
    )
    keys: dict[tuple[object, ...], int] = {}
    of_signature = [
        keys.setdefault((each.kind, each.on_host, int(group), parallelism), len(keys))
        for each, group, parallelism in zip(job.signatures, layout.group, layout.parallelism, strict=True)
    ]
    row_of_call, timed = np.array(of_signature, int)[job.calls.signature], job.timed
    callers = np.zeros((len(keys), len(job.members)), bool)
    callers[row_of_call, job.worker] = True
    rows = []
    for number, own in enumerate(rows_by(row_of_call[waits.last[chosen]], len(keys))):
        if not len(mine := chosen[own]):
            continue
        at = job.calls.signature[waits.last[mine[0]]]
        signature, is_timed = job.signatures[at], bool(timed[callers[number]].all())
        matched = mine[waits.members[mine] > 1]
        transfer, members = int(waits.moving[matched].sum()) * is_timed, _group_size(layout, at)
        lasts = job.worker[waits.last[matched]]
        worst = int(np.bincount(lasts, mean_wait[matched] + 1, minlength=1).argmax())
        last = job.members[worst] if len(matched) and is_timed else None
        duration = us(mean_duration[mine].sum()) if is_timed else None
        steps = int(cells[callers[number]].any(axis=0).sum())
        rows.append(
            CollectiveRow(
                signature.kind,
                signature.group,
                signature.description,
                layout.parallelism[at],
                members,
                int(callers[number].sum()),
                len(mine),
                len(matched),
                _known(sizes[mine].sum()),
                duration,
                us(transfer) if last else None,
                us(mean_wait[matched].sum()) if last else None,
                *_bandwidths(signature, members, sizes[matched].sum(), transfer),
                last.name if last else None,
                last.summary.rank if last else None,
                int((lasts == worst).sum()) if last else None,
                len(mine) / steps if job.has_steps else None,
                duration / steps if job.has_steps and duration is not None else None,
                us(exposed[mine].sum()) if is_timed else None,
            )
        )
    return sorted(rows, key=lambda row: -(row.duration_us or 0))


def parallelism_rows(
    job: Job, layout: Layout, collectives: list[CollectiveRow], cells: Mask
) -> list[ParallelismRow]:
    calls, steps, rows = job.calls, int(cells.sum()), []
    for kind in dict.fromkeys(each.parallelism for each in collectives):
        own = layout.calls_of(job, kind) & cells[job.worker, calls.step]
        groups = {
            int(at) for at, each in zip(layout.group, layout.parallelism, strict=True) if each == kind
        } - {NONE}
        sizes, is_timed = {layout.groups[at].size for at in groups}, job.timed[job.worker[own]].all()
        if kind == "pipeline":
            sizes = {int(layout.stage.max()) + 1 if layout.has_all_stages else None}
        rated = [each for each in collectives if each.parallelism == kind and each.bus_gb_per_s]
        weights = [each.transfer_us or 0 for each in rated]
        algorithm, bus = (
            float(np.average([getattr(each, key) for each in rated], weights=weights)) if rated else None
            for key in ("algorithm_gb_per_s", "bus_gb_per_s")
        )
        exposed = calls.exposed[own].sum()
        rows.append(
            ParallelismRow(
                kind,
                len(groups),
                sizes.pop() if len(sizes) == 1 else None,
                round(calls.bytes[own].sum() / steps) if (calls.bytes[own] >= 0).all() else None,
                us((calls.end - calls.start)[own].sum() / steps) if is_timed else None,
                us(exposed / steps) if is_timed else None,
                share(exposed, job.step_times[cells].sum()) if is_timed else None,
                algorithm,
                bus,
            )
        )
    return sorted(rows, key=lambda row: -(row.exposed_us or 0))


def slowest(job: Job, waits: Waits, layout: Layout, cells: Mask) -> list[SlowCollective]:
    chosen, sizes, calls = _chosen(job, waits, cells), _sizes(job, waits), job.calls
    chosen = chosen[(waits.members[chosen] > 1) & job.timed[job.worker[waits.last[chosen]]]]
    chosen = chosen[np.argsort(-waits.wait[waits.first[chosen]], kind="stable")][:_MOST_SLOWEST]
    position = np.full(len(waits.members), NONE)
    position[chosen] = np.arange(len(chosen))
    listed = np.flatnonzero(position[waits.collective] >= 0)
    rows = []
    for at, own in zip(
        chosen.tolist(), rows_by(position[waits.collective[listed]], len(chosen)), strict=True
    ):
        call, wait, transfer = waits.last[at], int(waits.wait[waits.first[at]]), int(waits.moving[at])
        members = job.worker[np.r_[call, waits.first[at], listed[own[:_MOST_MEMBERS]]]]
        last, first = (job.members[each] for each in members[:2])
        signature = job.signatures[calls.signature[call]]
        rows.append(
            SlowCollective(
                signature.kind,
                signature.group,
                job.step_names[calls.step[call]],
                _known(sizes[at]),
                us(transfer),
                us(wait),
                *_bandwidths(signature, _group_size(layout, calls.signature[call]), sizes[at], transfer),
                first.name,
                first.summary.rank,
                last.name,
                last.summary.rank,
                last.span,
                [job.members[each].name for each in dict.fromkeys(members.tolist())][:_MOST_MEMBERS],
                int(calls.event_id[call]),
                int(calls.start[call]) - wait,
                int(calls.end[call]),
            )
        )
    return rows


def _chosen(job: Job, waits: Waits, cells: Mask) -> Ints:
    return np.flatnonzero(cells[job.worker[waits.last], job.calls.step[waits.last]])


def _sizes(job: Job, waits: Waits) -> Floats:
    """The mean over the members, whose parts of an all-to-all differ. NaN for unknown."""
    count = len(waits.members)
    mean = sum_by(waits.collective, job.calls.bytes, count) / np.maximum(waits.members, 1)
    return np.where(min_by(waits.collective, job.calls.bytes, count) >= 0, mean, np.nan)


def _known(size: float) -> int | None:
    return None if np.isnan(size) else round(size)


def _group_size(layout: Layout, signature: int) -> int | None:
    return layout.groups[layout.group[signature]].size if layout.group[signature] >= 0 else None


def _bandwidths(
    signature: Signature, members: int | None, size: float, transfer: int
) -> tuple[float | None, float | None]:
    if not (transfer and size > 0) or signature.kind == "barrier":
        return None, None
    algorithm = float(size) / transfer
    if signature.kind in ("broadcast", "reduce", "send_recv"):
        return algorithm, algorithm
    passes = {"all_reduce": 2, "other": 0}.get(signature.kind, 1)
    return algorithm, algorithm * passes * (members - 1) / members if passes and members else None
