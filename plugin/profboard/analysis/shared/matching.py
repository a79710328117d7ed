"""Find the calls of different workers that are one collective, and align the workers' clocks on them."""

from dataclasses import dataclass

import numpy as np

from profboard.analysis.shared.job import Job
from profboard.model.arrays import (
    NONE,
    Floats,
    Ints,
    Mask,
    connected,
    count_by,
    group_rows,
    largest_by,
    max_by,
    median_by,
    min_by,
    ordinals,
    rows_by,
    sorted_unique,
)

TOLERANCE_NS = 20_000
# A call on the host ends later by chance whenever its thread has to wait for a core.
SCHEDULING_NS = 2_000_000

_SAME_SIZE_FOR_ALL = ("all_reduce", "broadcast", "reduce")
_MOST_SHIFT = 256
_SAMPLE_CALLS = 64
_CLOCK_ERROR_NS = 1_000_000
_SCATTERS = 3


@dataclass(frozen=True)
class Offsets:
    offset: Ints
    island: Ints
    """Workers with the same number are aligned with each other."""


def match(job: Job) -> Ints:
    """Numbers the collectives from 0, and gives each call's. A call without partners has one to itself."""
    calls, of_type = job.calls, _message_types(job)
    types = int(of_type.max(initial=NONE)) + 1
    is_exchange = job.calls_where(lambda each: each.kind == "send_recv")
    # Each end of a send numbers it among all its own sends and receives.
    numbered = (min_by(of_type, calls.sequence, types) >= 0)[of_type] & ~is_exchange
    block, firsts = group_rows(of_type, np.where(numbered, NONE, job.agreed_step))
    run, run_firsts = group_rows(block, job.worker)
    lengths = count_by(run, len(run_firsts))
    is_full = lengths[run] == max_by(block[run_firsts], lengths, len(firsts))[block]

    place = np.where(numbered, calls.sequence, ordinals(run))
    unsure = ~numbered & ~(is_full & (job.agreed_step >= 0))
    # Without the peers' numbers, there is no telling who of three or more exchanged with whom.
    members = count_by(of_type[group_rows(of_type, job.worker)[1]], types)[of_type]
    alone = (is_exchange & (members > 2)) | job.calls_where(lambda each: each.is_unplaced)
    unsure |= ~numbered & np.isin(block, block[_too_late(job, _numbered(block, place, unsure | alone))])
    if (unsure & ~alone).any():
        leader = largest_by(block[run_firsts], lengths, len(firsts))[block[run_firsts]]
        _place_by_time(job, _numbered(block, place, unsure | alone), run, leader, unsure & ~alone, place)
    return _numbered(block, place, alone | (place < 0))


def _too_late(job: Job, collective: Ints) -> Mask:
    """The calls that begin well after a supposed partner has ended: each of the two lacks some call."""
    calls, offset = job.calls, align(job, collective).offset[job.worker]
    first_end = min_by(collective, calls.end + offset, len(collective))[collective]
    shortest = min_by(collective, calls.end - calls.start, len(collective))[collective]
    is_late: Mask = calls.start + offset > first_end + shortest + _CLOCK_ERROR_NS
    return is_late & ~job.calls_where(lambda each: each.is_one_way)


def _message_types(job: Job) -> Ints:
    """Only calls of one type can match: of one signature and, where all must agree on it, of one size."""
    signature, size = job.calls.signature, job.calls.bytes
    sized = job.calls_where(lambda each: each.kind in _SAME_SIZE_FOR_ALL)
    sized &= (min_by(signature, size, len(job.signatures)) >= 0)[signature]
    return group_rows(signature, np.unique(np.where(sized, size, NONE), return_inverse=True)[1])[0]


def _numbered(block: Ints, place: Ints, alone: Mask) -> Ints:
    dense = np.unique(np.where(alone, NONE, place), return_inverse=True)[1]
    return group_rows(block, dense, np.where(alone, np.arange(len(block)), NONE))[0]


def _place_by_time(job: Job, sure: Ints, run: Ints, leader: Ints, unsure: Mask, place: Ints) -> None:
    """A run is one worker's calls in a block. Each unsure one gets its places from the block's longest."""
    start, end, offsets = job.calls.start, job.calls.end, align(job, sure)
    lengths = np.bincount(run)
    rows_of = rows_by(run, len(lengths))
    guessed: dict[tuple[int, int], int] = {}
    for number in sorted(sorted_unique(run[unsure]).tolist(), key=lambda number: -lengths[number]):
        own, led = rows_of[number], rows_of[leader[number]]
        one, other = int(job.worker[own[0]]), int(job.worker[led[0]])
        if one == other:
            continue
        offset = int(offsets.offset[one] - offsets.offset[other])
        if offsets.island[one] != offsets.island[other]:
            if (one, other) not in guessed:
                shift, guessed[one, other] = _best_shift(end[own], end[led], offset)
                if shift == 0 and len(own) == len(led):
                    continue
            offset = guessed[one, other]
        partner = _nearest(end[own] + offset, end[led])
        is_mutual = _nearest(end[led], end[own] + offset)[partner] == np.arange(len(own))
        theirs = led[partner]
        # The offset is only as exact as the ends coincide.
        slack = np.minimum(end[own] - start[own], end[theirs] - start[theirs])
        meet = (
            np.maximum(start[own] + offset, start[theirs])
            <= np.minimum(end[own] + offset, end[theirs]) + slack
        )
        if job.signatures[job.calls.signature[own[0]]].pair:
            meet[:] = True  # A buffered send is over before its receive begins.
        place[own] = np.where(is_mutual & meet, partner, NONE)


def _nearest(times: Ints, among: Ints) -> Ints:
    order = np.argsort(among, kind="stable")
    ordered = among[order]
    nearest: Ints = order[np.searchsorted(ordered[:-1] + np.diff(ordered) // 2, times)]
    return nearest


def _best_shift(own: Ints, led: Ints, recorded: int) -> tuple[int, int]:
    """By how many calls, and how much time, to move one series of ends so that it has the other's rhythm."""
    sample = sorted_unique(np.linspace(0, len(own) - 1, _SAMPLE_CALLS).astype(int))
    middle, near = len(own) // 2, np.arange(-_MOST_SHIFT, _MOST_SHIFT + 1)
    by_clock = int(_nearest(own[[middle]] + recorded, led)[0]) - middle
    shifts = sorted_unique(near, near + by_clock, near + len(led) - len(own))
    shifts = shifts[(shifts + middle >= 0) & (shifts + middle < len(led))]
    at = sample + shifts[:, None]
    gaps = np.where((at >= 0) & (at < len(led)), led[np.clip(at, 0, len(led) - 1)] - own[sample], np.nan)
    gaps = np.column_stack([gaps, led[shifts + middle] - own[middle]])
    offsets = np.nanmedian(gaps, axis=1)
    # A call that fits badly, or has no partner, costs a fixed amount.
    worst = max(float(np.median(np.abs(np.diff(led)))) / 4, 1) if len(led) > 1 else 1
    misfit = np.fmin(np.abs(gaps - offsets[:, None]), worst).mean(axis=1)
    best = np.lexsort((np.abs(offsets - recorded), misfit))[0]
    return int(shifts[best]), round(offsets[best])


def recorded_offsets(job: Job) -> Ints:
    origins = np.array([each.summary.origin_ns for each in job.members], np.int64)
    return origins - job.members[job.selected].summary.origin_ns


def align(job: Job, collective: Ints) -> Offsets:
    """Spreads from the selected worker through the groups. `collective` numbers the calls that match.

    A worker keeps its recorded clock unless the collectives contradict it by more than their own noise.
    """
    offset, size = recorded_offsets(job), len(job.members)
    rows = np.flatnonzero((collective >= 0) & (count_by(collective, len(collective))[collective] > 1))
    worker, end, number = job.worker[rows], job.calls.end[rows], collective[rows]
    count, duration = int(number.max(initial=0)) + 1, end - job.calls.start[rows]
    island = connected(worker, min_by(number, worker, count)[number], size)
    island[island == island[job.selected]] = job.selected
    one_way = job.calls_where(lambda each: each.is_one_way)[rows]
    is_pair = job.calls_where(lambda each: each.pair is not None)[rows]
    on_host = job.calls_where(lambda each: each.on_host)[rows]
    sends, is_known = job.calls.sends[rows] > 0, island == np.arange(size)
    # Members end within the transfer time of each other, but a root may be done before the others come.
    message = np.zeros(count, np.int64)
    message[number] = _message_types(job)[rows]
    transfer = median_by(message, min_by(number, duration, count), int(message.max()) + 1)[message]
    leeway = np.where(
        one_way & ~is_pair,
        2 * max_by(number, duration, count)[number],
        transfer[number].astype(np.int64),
    )
    while not is_known.all():
        known = is_known[worker]
        known &= (count_by(number[~known], count) > 0)[number]
        ends = median_by(number[known], end[known] + offset[worker[known]], count)
        gap = ends[number] - end - offset[worker]
        usable = ~is_known[worker] & ~np.isnan(gap)
        if (best := usable & ~one_way).any() or (best := usable & ~is_pair).any():
            found = median_by(worker[best], gap[best], size)
            noise = _SCATTERS * median_by(worker[best], np.abs(gap[best] - found[worker[best]]), size)
        else:
            best = usable
            found, noise = _between_pairs(worker[best], gap[best], sends[best], size)
        if one_way[best].all():
            noise = np.maximum(noise, median_by(worker[best], leeway[best], size))
        is_off = np.abs(found) >= np.maximum(noise, min_by(worker[best], leeway[best], size))
        # A gap that the scheduler may have made needs a call that cannot have happened by these clocks.
        is_proof = ~on_host | _misses_partner(number, end + offset[worker], duration, known)
        is_off &= (count_by(worker[usable & is_proof], size) > 0) | (
            np.abs(found) > _SCATTERS * SCHEDULING_NS
        )
        offset[is_off] += np.rint(found[is_off]).astype(np.int64)
        is_known[worker[best]] = True
    return Offsets(offset, island)


def _misses_partner(collective: Ints, end: Ints, duration: Ints, partners: Mask) -> Mask:
    """The calls that end before one of their partners begins, or begin after one has ended."""
    start, among, count = end - duration, np.where(partners, collective, NONE), int(collective.max()) + 1
    last_start, first_end = max_by(among, start, count)[collective], min_by(among, end, count)[collective]
    misses: Mask = np.maximum(last_start - end, start - first_end) > TOLERANCE_NS
    return misses


def _between_pairs(worker: Ints, gap: Floats, sends: Mask, size: int) -> tuple[Floats, Floats]:
    """A receive ends after its send, so the two directions bound a clock's error from both sides.

    Returns the middle of the bounds, and how far they are from it.
    """
    above, below = np.full(size, np.nan), np.full(size, np.nan)
    np.fmin.at(above, worker[sends], gap[sends])
    np.fmax.at(below, worker[~sends], gap[~sends])
    # With one direction only, the clock is as good as it can be shown to be.
    above, below = (
        np.where(np.isnan(above), np.maximum(below, 0), above),
        np.where(np.isnan(below), np.minimum(above, 0), below),
    )
    one_sided = (count_by(worker[sends], size) == 0) | (count_by(worker[~sends], size) == 0)
    middle = np.where(one_sided, np.clip(0, below, above), (above + below) / 2)
    return middle, np.where(one_sided, 0, np.abs(above - below) / 2)
