"""How the job is laid out: what each process group is for, and which ranks form the stages of pipelines."""

from collections import defaultdict
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from profboard.analysis.shared.job import Job
from profboard.facts.collectives import Occasion
from profboard.model.arrays import (
    NONE,
    Floats,
    Ints,
    Mask,
    connected,
    count_by,
    group_rows,
    lookup,
    ordinals,
    rows_by,
    sorted_unique,
)
from profboard.model.details import Parallelism, Signature

WORDS: dict[Parallelism, str] = {
    "pipeline": "pipeline",
    "data": "data-parallel",
    "sharded_data": "sharded-data-parallel",
    "expert": "expert-parallel",
    "context": "context-parallel",
    "tensor": "tensor-parallel",
    "unknown": "process",
}
"""From the outermost kind to the innermost, as each is put before the word "group"."""

REDUCTIONS = ("all_reduce", "reduce_scatter", "reduce")
LARGEST_SCALARS_BYTES = 1024
"""A smaller message is a loss, a norm or a flag, and tells nothing of the layout."""

_LEAST_FORWARD_SHARE = 0.2


@dataclass(frozen=True)
class Group:
    name: str | None
    description: str | None
    ranks: tuple[int, ...]
    """All members where the traces list them, or else those that were seen to call."""
    size: int | None
    workers: Ints
    """Those that call it."""
    parallelism: Parallelism = "unknown"
    spans_stages: bool = False

    @property
    def is_whole(self) -> bool:
        return len(self.workers) == self.size


@dataclass(frozen=True)
class Layout:
    groups: list[Group]
    group: Ints
    """Of each signature, or NONE."""
    parallelism: list[Parallelism]
    """Of each signature. One group may serve several kinds."""
    stage: Ints
    """Each worker's place in its pipeline, or NONE."""
    pipeline: Ints
    """Workers of one pipeline have the same number. NONE where the links are unknown."""
    has_all_stages: bool
    between_stages: Mask
    """Of each call: its members do different work, so that waiting in it is not one of them being late."""

    def calls_of(self, job: Job, *kinds: Parallelism) -> Mask:
        return np.array([each in kinds for each in self.parallelism], bool)[job.calls.signature]


def find_layout(job: Job) -> Layout:
    callers = _callers(job)
    groups, group = _groups(job, callers)
    stage, pipeline, is_link, has_all_stages = _stages(job, groups, group, callers)
    parallelism, main = _purposes(job, groups, group, is_link)
    groups = [
        replace(each, parallelism=kind, spans_stages=len(set(stage[each.workers].tolist())) > 1)
        for each, kind in zip(groups, main, strict=True)
    ]
    between = is_link | lookup(np.array([each.spans_stages for each in groups], bool), group, False)
    return Layout(groups, group, parallelism, stage, pipeline, has_all_stages, between[job.calls.signature])


def _callers(job: Job) -> list[Ints]:
    """The workers that make calls of each signature."""
    firsts = group_rows(job.calls.signature, job.worker)[1]
    return [job.worker[firsts[rows]] for rows in rows_by(job.calls.signature[firsts], len(job.signatures))]


def _groups(job: Job, callers: list[Ints]) -> tuple[list[Group], Ints]:
    found: dict[tuple[object, ...], list[int]] = defaultdict(list)
    for at, signature in enumerate(job.signatures):
        own = job.members[callers[at][0]].summary
        if not signature.is_unplaced and (signature.group or signature.group_ranks or not own.subgroups):
            listed = next((each.ranks for each in own.subgroups if each.name == signature.group), ())
            found[signature.group, listed or _ranks(job, signature)].append(at)
    groups: list[Group] = []
    group = np.full(len(job.signatures), NONE)
    for (_, key), signatures in found.items():
        workers = sorted_unique(*(callers[at] for at in signatures))
        first, group[signatures] = job.signatures[signatures[0]], len(groups)
        seen = tuple(rank for at in workers.tolist() if (rank := job.members[at].summary.rank) is not None)
        ranks = key if isinstance(key, tuple) and key else seen
        is_everyone = len(workers) == job.world_size and first.group_ranks is None
        size = first.group_size or (len(workers) if is_everyone else None)
        groups.append(Group(first.group, first.description, ranks, size, workers))
    order = sorted(range(len(groups)), key=lambda at: (groups[at].ranks, groups[at].name or ""))
    return [groups[at] for at in order], lookup(np.argsort(order), group)


def _ranks(job: Job, signature: Signature) -> tuple[int, ...] | str | None:
    """Text where PyTorch has shortened the list."""
    if signature.group_size and signature.group_size == job.world_size:
        return tuple(range(signature.group_size))
    try:
        return msgspec.json.decode(signature.group_ranks or "[]", type=tuple[int, ...])
    except msgspec.DecodeError:
        return signature.group_ranks


def _stages(job: Job, groups: list[Group], group: Ints, callers: list[Ints]) -> tuple[Ints, Ints, Mask, bool]:
    """Each worker's stage and pipeline, the signatures that link stages, and whether no stage is missing."""
    size, calls = len(job.members), job.calls
    stage, pipeline = np.full(size, NONE), np.full(size, NONE)
    is_link = np.array(
        [each.kind == "send_recv" and each.stated in (None, "pipeline") for each in job.signatures], bool
    )
    rows = np.flatnonzero(is_link[calls.signature])
    if not len(rows):
        return stage, pipeline, is_link, False
    linked, at = np.unique(job.worker[rows], return_index=True)
    begins_by_sending = np.zeros(size, bool)
    begins_by_sending[linked] = calls.sends[rows[at]] > 0

    # A group of its own lists a pipeline whole. In the group of all ranks, only the sends show who is linked.
    own_groups = [groups[at] for at in sorted_unique(group[is_link & (group >= 0)]).tolist()]
    own_groups = [each for each in own_groups if 0 < len(each.ranks) == each.size != job.world_size]
    links = [callers[at] for at in np.flatnonzero(is_link) if len(callers[at]) == 2]
    edges = np.array([*links, *((each.workers[0], at) for each in own_groups for at in each.workers)], int)
    if not len(edges):
        stage[linked] = _stages_by_groups(job, groups, group, is_link, begins_by_sending, linked)
        return stage, pipeline, is_link, stage.max() > 0 and size == job.world_size

    chain, successor = connected(edges[:, 0], edges[:, 1], size), _first_receivers(job, rows, callers)
    link_count = count_by(chain[edges[group_rows(*np.sort(edges).T)[1], 0]], size)
    listing = {int(each.workers[0]): each for each in own_groups}
    is_stated = np.zeros(size, bool)
    is_stated[job.worker[job.calls_where(lambda each: each.stated == "pipeline")]] = True
    swaps_only = count_by(job.worker[rows[~job.calls_where(lambda each: each.is_swap)[rows]]], size) == 0
    has_all_stages = True
    for workers in (linked[own] for own in rows_by(chain[linked], size) if len(own)):
        sources, own_group = int(begins_by_sending[workers].sum()), listing.get(int(workers[0]))
        is_line = link_count[chain[workers[0]]] < len(workers) and (not own_group or len(workers) <= 2)
        # In a ring, as of context parallelism, all ranks do the same.
        if not (
            is_stated[workers].any()
            or sources == 1
            or (not sources and is_line and not swaps_only[workers].all())
        ):
            continue
        order = _in_order(workers.tolist(), begins_by_sending, successor)
        stage[order], pipeline[order] = np.arange(len(order)), workers[0]
        if own_group and len(own_group.workers) == len(workers) and not own_group.is_whole:
            ranks = [job.members[at].summary.rank for at in order]
            stage[order] = [own_group.ranks.index(rank) if rank in own_group.ranks else 0 for rank in ranks]
            has_all_stages = False
    is_link &= np.array([(stage[each] >= 0).all() for each in callers], bool)
    has_partner = all(len(callers[at]) > 1 for at in np.flatnonzero(is_link))
    return stage, pipeline, is_link, has_all_stages and has_partner and stage.max() > 0


def _first_receivers(job: Job, rows: Ints, callers: list[Ints]) -> dict[int, int]:
    """A stage sends forward before it sends back."""
    rows = rows[job.calls.sends[rows] > 0]
    senders, at = np.unique(job.worker[rows], return_index=True)
    pairs = zip(senders.tolist(), (callers[each] for each in job.calls.signature[rows[at]]), strict=True)
    return {sender: int(pair.sum()) - sender for sender, pair in pairs if len(pair) == 2}


def _in_order(workers: list[int], begins_by_sending: Mask, successor: dict[int, int]) -> list[int]:
    """Along the first batch's way or, where that is not known, by rank."""
    way = [each for each in workers if begins_by_sending[each]][:1]
    while way and way[-1] in successor and successor[way[-1]] not in way:
        way.append(successor[way[-1]])
    if sorted(way) == workers:
        return way
    return workers[::-1] if way[:1] == workers[-1:] else workers


def _stages_by_groups(
    job: Job, groups: list[Group], group: Ints, is_link: Mask, begins_by_sending: Mask, linked: Ints
) -> Ints:
    """Where sends do not name their peers, a stage is the ranks that share other collectives."""
    if begins_by_sending[linked].all() or not begins_by_sending[linked].any():
        return np.zeros(len(linked), np.int64)
    others = (groups[at].workers for at in sorted_unique(group[~is_link & (group >= 0)]).tolist())
    # A group with the first stage and another is one of the whole model.
    edges = [(each[0], at) for each in others if len(set(begins_by_sending[each])) == 1 for at in each]
    one, other = np.array(edges, int).reshape(-1, 2).T
    together = connected(one, other, len(job.members))[linked]
    found = np.unique(np.where(begins_by_sending[linked], NONE, together), return_inverse=True)[1]
    # Several first stages without such groups leave open which of the later ranks are alike.
    return found if len(set(np.bincount(found).tolist())) == 1 else np.minimum(found, 1)


def _purposes(
    job: Job, groups: list[Group], group: Ints, is_link: Mask
) -> tuple[list[Parallelism], list[Parallelism]]:
    """Of each signature, and the main one of each group."""
    calls, count = job.calls, len(job.signatures)
    is_scalars = (calls.bytes >= 0) & (calls.bytes < LARGEST_SCALARS_BYTES)
    is_scalars &= (
        ~np.isin(calls.occasion, [Occasion.BACKWARD, Occasion.ACCUMULATING])
        | ~np.array([each.summary.uses_ddp for each in job.members], bool)[job.worker]
    )
    cell = calls.signature * len(Occasion) + calls.occasion
    weights = np.where(is_scalars, 0, np.maximum(calls.bytes, 1))
    volume = np.bincount(cell, weights, count * len(Occasion)).reshape(count, len(Occasion))
    time = np.bincount(calls.signature, calls.end - calls.start + 1, count)
    repeats = np.bincount(calls.signature, ~is_scalars, count)
    parallelism: list[Parallelism] = ["pipeline" if each else "unknown" for each in is_link]
    main: list[Parallelism] = []
    for each, signatures in zip(groups, rows_by(group, len(groups)), strict=True):
        own = [job.signatures[at] for at in signatures]
        kinds = np.array([signature.kind for signature in own])
        steps = int(job.present[each.workers].sum())
        is_repeated = repeats[signatures][np.isin(kinds, REDUCTIONS)].sum() > steps
        is_guess = each.name is None and own[0].group_ranks is not None
        by_kind = (
            {} if is_guess else _by_kind(job, each, kinds, volume[signatures].astype(float), is_repeated)
        )
        for at, signature in zip(signatures.tolist(), own, strict=True):
            if not is_link[at]:
                parallelism[at] = _stated(signature, by_kind) or by_kind.get(signature.kind, "unknown")
        known = [at for at in signatures.tolist() if parallelism[at] != "unknown"]
        main.append(parallelism[max(known, key=lambda at: time[at])] if known else "unknown")
        for at, signature in zip(signatures.tolist(), own, strict=True):
            if parallelism[at] == "unknown" and signature.kind not in ("all_to_all", "send_recv"):
                parallelism[at] = main[-1] if main[-1] != "pipeline" else "unknown"
    for at in np.flatnonzero((group < 0) & ~is_link).tolist():
        parallelism[at] = job.signatures[at].stated or "unknown"
    return parallelism, main


def _stated(signature: Signature, by_kind: dict[str, Parallelism]) -> Parallelism | None:
    """A group that is described as data-parallel may also shard."""
    is_sharded = signature.stated == "data" and by_kind.get("all_gather") == "sharded_data"
    return "sharded_data" if is_sharded else signature.stated


def _by_kind(
    job: Job, group: Group, kinds: Ints, volume: Floats, is_repeated: bool
) -> dict[str, Parallelism]:
    """What a group's kinds of collective are for. `volume` has a row for each kind, and goes by Occasion."""
    reduced = volume[np.isin(kinds, REDUCTIONS)].sum(axis=0)
    gathered, scattered = (volume[kinds == kind].sum() for kind in ("all_gather", "reduce_scatter"))
    own = job.members[group.workers[0]].summary
    purpose: Parallelism | None = None
    # Gradients are reduced only after they were computed, but activations on the way forward too.
    if reduced[Occasion.FORWARD] > _LEAST_FORWARD_SHARE * reduced.sum():
        purpose = "tensor" if is_repeated or reduced[Occasion.FORWARD] < reduced.sum() else None
    elif 2 * reduced[Occasion.UNKNOWN] < reduced.sum():
        purpose = "sharded_data" if gathered and (2 * scattered > reduced.sum() or own.uses_fsdp) else "data"
    elif gathered and (scattered or own.uses_fsdp):
        purpose = "sharded_data"
    found: dict[str, Parallelism] = dict.fromkeys([*REDUCTIONS, "all_gather"], purpose) if purpose else {}
    # Beside gradients in one group, all-to-alls may as well move the rows of an embedding table.
    if volume[kinds == "all_to_all"].sum() and purpose not in ("data", "sharded_data"):
        found["all_to_all"] = "expert"
    return found


def bridges(layout: Layout, one: int, other: int) -> list[int]:
    """The workers that pass a delay of `other` on to `one`, and a peer of `other`, with their pipelines."""

    def pipeline_of(worker: int) -> list[int]:
        number = layout.pipeline[worker]
        return [worker] if number < 0 else np.flatnonzero(layout.pipeline == number).tolist()

    def groups_of(worker: int) -> list[set[int]]:
        own = (each for each in layout.groups if not each.spans_stages and worker in each.workers)
        return [set(each.workers.tolist()) - {worker} for each in own]

    near = next((at for at in pipeline_of(other) if layout.stage[at] == layout.stage[one]), other)
    theirs, ours = groups_of(near), groups_of(one)
    if near == one:
        between = [min(each) for each in ours if each][:1]
    else:
        between = [min(a & b) for a in theirs for b in ours if a & b and one not in a and near not in b]
    return list(dict.fromkeys(at for worker in (other, one, *between) for at in pipeline_of(worker)))


def describe(layout: Layout) -> str | None:
    """Such as "4-way pipeline, 2-way data, 8-way tensor"."""
    parts = [f"{layout.stage.max() + 1:,}-way pipeline"] if layout.has_all_stages else []
    for kind in WORDS:
        sizes = sorted({each.size for each in layout.groups if each.parallelism == kind and each.size})
        if sizes and kind not in ("pipeline", "unknown"):
            parts.append(f"{' or '.join(f'{size:,}-way' for size in sizes)} {kind.replace('_', ' ')}")
    return ", ".join(parts) or None


def grid(layout: Layout) -> tuple[Ints, Ints, Parallelism | None]:
    """A row and a column for each worker. In each stage, a column is one group of the innermost kind."""
    size, stage = len(layout.stage), np.maximum(layout.stage, 0)
    proper = [each for each in layout.groups if len(each.workers) > 1 and not each.spans_stages]
    proper = [
        each for each in proper if len(each.workers) < np.count_nonzero(stage == stage[each.workers[0]])
    ]
    kinds: list[Parallelism] = ["tensor", "context", "expert", "sharded_data", "data", "unknown"]
    inner = next((kind for kind in kinds if any(each.parallelism == kind for each in proper)), None)
    leader = np.arange(size)
    for each in sorted(proper, key=lambda each: -len(each.workers)):
        if each.parallelism == inner:
            leader[each.workers] = each.workers[0]
    within = ordinals(leader)
    leaders = sorted_unique(leader)
    column = np.zeros(size, np.int64)
    column[leaders] = ordinals(stage[leaders])
    return stage * (within.max() + 1) + within, column[leader], inner
