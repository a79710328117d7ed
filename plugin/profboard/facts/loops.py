"""The iterations of a loop that nothing marks. docs/views/overview.md has the rules."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from profboard.model.arrays import Ints, Mask, count_by, group_rows, lookup, max_by, order_by, sorted_unique
from profboard.model.events import Events, Kind
from profboard.model.intervals import Intervals
from profboard.model.nesting import outermost
from profboard.model.profile import Profile
from profboard.model.roles import Role

_LAUNCHES = Role.LAUNCH | Role.GRAPH_LAUNCH
_ENDS_OF_MODEL = Role.EMBEDDING | Role.LOSS | Role.AUTOGRAD_NODE
_MOST_UPDATES_IN_STEP = 16
_MOST_CANDIDATES = 32
_LEAST_MATCHING_CALLS = 8
# Repeats are alike if their lengths differ by no more than this share.
_TOLERANCE = 0.2
# A decoder's layer with cross-attention has 14 products and two attentions. Some models repeat a group of
# layers, such as five of local attention and one of global.
_MOST_PRODUCTS_IN_LAYER = 16
_MOST_ATTENTIONS_IN_LAYER = 2
_MOST_LAYERS_IN_GROUP = 8
# `generate` checks its arguments with more operators than this.
_LEAST_SETUP_CALLS = 8


class Iterations(NamedTuple):
    table: Events
    rows: Ints
    """An event of each."""
    start: Ints
    end: Ints
    incomplete: Mask | None = None
    stages: list[str | None] | None = None
    label: Ints | None = None


@dataclass(frozen=True)
class Loop:
    """The outermost calls of one thread outside backward passes, in time order."""

    profile: Profile
    table: Events
    rows: Ints
    share: float
    """Of such calls on all threads."""

    @staticmethod
    def of(profile: Profile) -> "Loop":
        """Without operators they are the launches, and without those the busiest stream's kernels."""
        table: Events = profile.host
        host = profile.host
        is_operator = host.of_kind(Kind.OPERATOR) & ~host.having(Role.REPLAYED)
        whole = host.having(_LAUNCHES | Role.OPTIMIZER_STEP | Role.ZERO_GRAD | Role.DATA_LOADER)
        rows = np.flatnonzero(outermost(host, is_operator | whole) & ~host.having(Role.AUTOGRAD_NODE))
        if not len(rows):
            table, rows = profile.device, np.arange(len(profile.device))
        elif not is_operator.any():
            return Loop(profile, host, rows[np.argsort(host.start[rows], kind="stable")], 1)
        updates = rows[table.having(Role.OPTIMIZER_STEP, rows)]
        thread = np.bincount(table.track[updates if len(updates) else rows], minlength=1).argmax()
        own = rows[table.track[rows] == thread]
        return Loop(profile, table, own, len(own) / max(len(rows), 1))

    @cached_property
    def start(self) -> Ints:
        """With one more entry, for the end of the recording."""
        start: Ints = np.r_[self.table.start[self.rows], self.profile.end_ns + 1]
        return start

    @cached_property
    def names(self) -> Ints:
        """A launch goes by the name of its kernel."""
        device, names = self.profile.device, self.table.name[self.rows]
        if self.table is device or not (launches := self.table.having(_LAUNCHES, self.rows)).any():
            return names
        return np.where(launches, max_by(device.launch, device.name, len(self.table))[self.rows], names)

    def times(self, roles: Role) -> Ints:
        """When the outermost events with these roles begin, on any thread."""
        host = self.profile.host
        return np.sort(host.start[outermost(host, host.having(roles))])

    def calls_with(self, roles: Role) -> Ints:
        """The positions of the calls in which, or after which, such events begin."""
        at = np.searchsorted(self.start, self.times(roles), "right") - 1
        return at[at >= 0]

    def end_before(self, positions: Ints) -> Ints:
        """The end of the work, on any thread, that begins before the call at each position."""
        host = self.profile.host
        nodes = host.covered(Role.AUTOGRAD_NODE)
        backward = lookup(nodes.end, np.searchsorted(nodes.start, self.start[positions]) - 1)
        end: Ints = np.maximum(self.table.end[self.rows[positions - 1]], backward)
        return end.clip(max=self.start[positions])

    def common(self, one: int, other: int, most: int, backwards: bool = False) -> int:
        """For how many calls the names from two positions on, or before them, are the same."""
        most = min(most, min(one, other) if backwards else len(self.rows) - max(one, other))
        steps = -1 - np.arange(most) if backwards else np.arange(most)
        return int(np.r_[self.names[one + steps] != self.names[other + steps], True].argmax())


def _between(times: Ints, cuts: Ints) -> Ints:
    return np.diff(np.searchsorted(times, cuts))


def _next(ordered: Ints, after: Ints, otherwise: int) -> Ints:
    following: Ints = np.r_[ordered, otherwise][np.searchsorted(ordered, after, "right")]
    return following


def from_updates(loop: Loop) -> Iterations | None:
    """A step ends with its last update, and with what follows each one, such as reading the loss."""
    host, count = loop.profile.host, len(loop.rows)
    # A gradient scaler skips the optimizer after an overflow, but always updates its scale.
    at = np.flatnonzero(loop.table.having(Role.OPTIMIZER_STEP | Role.SCALE_UPDATE, loop.rows))
    if len(at) < 2:
        return None
    passes = host.covered(Role.AUTOGRAD_NODE | Role.LAYER | Role.GRAPH_LAUNCH) - host.covered(loop.rows[at])
    # Optimizers that share a backward pass make one update.
    apart = _between(passes.start, loop.start[at]) > 0
    nodes = host.covered(Role.AUTOGRAD_NODE)
    apart |= nodes.overlap(loop.start[at[1:]], host.end[loop.rows[at[1:]]]) > 0
    if len(passes) or len(nodes):
        at = at[np.r_[apart, True]]
    at = at[_last_of_each_cycle(loop, at)]
    if len(at) < 2:
        return None

    work = loop.calls_with(Role.DATA_LOADER | Role.EMBEDDING | Role.LAYER | Role.COMPILED_REGION)
    next_work = _next(work, at, count)
    tail = 0
    if len(work) and next_work[-1] == count:
        tail = loop.common(at[-2] + 1, at[-1] + 1, count)
    after = np.minimum(at + 1 + tail, next_work)
    end = host.end[loop.rows[after - 1]]
    # The first step takes as many calls before its model's as the second. Earlier ones set the job up.
    first = int(work[0] - (next_work[0] - after[0])) if len(work) and next_work[0] <= at[1] else 0
    earliest = loop.profile.memory.time[:1].min(initial=host.start.min())
    start = np.r_[loop.start[first] if 0 < first <= at[0] else earliest, end[:-1]]
    done = _between(np.sort(np.r_[loop.times(Role.LAYER), loop.times(Role.AUTOGRAD_NODE)]), np.r_[0, end])
    incomplete = np.zeros(len(at), bool)
    incomplete[0] = done[0] < done[1:].min() * (1 if np.ptp(done[1:]) == 0 else 1 - _TOLERANCE)
    return Iterations(host, loop.rows[at], start, end, incomplete)


def _last_of_each_cycle(loop: Loop, at: Ints) -> slice:
    """Optimizers that take turns, as a GAN's do, differ in their names or in their backward passes."""
    cuts = np.r_[0, loop.table.end[loop.rows[at]]]
    nodes, loads = (_between(loop.times(role), cuts) for role in (Role.AUTOGRAD_NODE, Role.DATA_LOADER))
    # By pass, since gradient accumulation may have fewer at the end of an epoch.
    size = nodes // np.maximum(_between(loop.times(Role.GRADIENT_SEED), cuts), 1)
    names = loop.names[at]
    if len(at) == 2 and not loads[1] and (names[0] != names[1] or size[0] != size[1]):
        return slice(1, None)
    for kinds in (group_rows(names, size)[0], names):
        # The first may have begun before the recording.
        periods = range(1, min(len(at) // 2, _MOST_UPDATES_IN_STEP) + 1)
        period = next((each for each in periods if (kinds[1:-each] == kinds[1 + each :]).all()), 0)
        if period:
            # A cycle ends before a batch is loaded, or else as the recording does.
            ends = [(len(at) - 1 - back) % period for back in range(period)]
            return slice(max(ends, key=lambda end: loads[end + 1 :: period].any()), None, period)
    return slice(None)


def from_tokens(loop: Loop) -> Iterations | None:
    """Generation chooses a token, appends it, and looks it up before it runs the next layer."""
    if not loop.table.has_any(Role.TOKEN_CHOICE) or loop.table.has_any(Role.AUTOGRAD_NODE):
        return None
    count = len(loop.rows)
    lookups, layers, choices, appends, loads = map(
        loop.calls_with, (Role.EMBEDDING, Role.LAYER, Role.TOKEN_CHOICE, Role.APPEND, Role.DATA_LOADER)
    )
    following = _next(lookups, choices, count)
    is_token = (following <= _next(layers, choices, count)) & (_next(appends, choices, count) < following)
    is_token &= following <= _next(choices, choices, count)
    # A recording that begins while tokens are generated has no prefill, and its first token is not whole.
    is_whole = choices > lookups.min(initial=count)
    has_prefill = not (is_token & ~is_whole).any()
    choices, following = choices[is_token & is_whole], following[is_token & is_whole]
    # A loop over a data set's batches may also choose and append, once for each.
    if (following < _next(loads, choices, count)).sum() < max(len(choices) // 2, 1) or len(choices) < 2:
        return None
    tail = np.median((following - choices)[following < count])
    ends_call = (following == count) | (following - choices > tail + _LEAST_SETUP_CALLS)
    first = np.r_[lookups[0], following[:-1]]
    end = np.where(
        ends_call, loop.end_before(np.minimum(choices + int(tail), following)), loop.start[following]
    )
    stages = np.where(np.r_[has_prefill, ends_call[:-1]], "prefill", "decode").tolist()
    return Iterations(loop.table, loop.rows[first], loop.start[first], end, stages=stages)


def from_repetition(loop: Loop) -> Iterations | None:
    """The shortest repeat that is a whole pass through a model, and not one of its layers."""
    if len(loop.rows) < 2 or loop.share < 0.5 or loop.table.having(Role.OPTIMIZER_STEP, loop.rows).any():
        return None
    model = _Model(loop)
    for cuts in _repeats(loop):
        if not model.are_passes(loop.start[cuts]):
            continue
        start, end = loop.start[cuts[:-1]], np.r_[loop.start[cuts[1:-1]], loop.end_before(cuts[-1:])]
        # A model is run again and again to capture its graphs, and not as a job's steps.
        if (loop.times(Role.BEGIN_CAPTURE | Role.END_CAPTURE) > start[0]).any():
            return None
        done, incomplete = model.products(loop.start[cuts]), np.zeros(len(start), bool)
        for amount in (done, np.diff(cuts)):
            incomplete[[0, -1]] |= amount[[0, -1]] < (1 - _TOLERANCE) * np.quantile(
                amount, 0.25, method="higher"
            )
        if (~incomplete).sum() >= 2:
            rows, kept = loop.rows[cuts[:-1]], ~incomplete | (done > 0)
            return Iterations(loop.table, rows[kept], start[kept], end[kept], incomplete[kept])
    return None


def _repeats(loop: Loop) -> Iterator[Ints]:
    """Ways to cut the calls into repeats: where each begins, and where the last ends."""
    words = group_rows(loop.names)[0]
    if len(loads := np.flatnonzero(loop.table.having(Role.DATA_LOADER, loop.rows))) > 1:
        # Batches may differ in length. Several that are loaded at once begin one repeat.
        yield np.r_[loads[np.r_[True, np.diff(loads) > 1]], len(words)]
    # Where no call is made once in each repeat, some run of two, four or eight calls is.
    for run in (1, 2, 4, 8):
        yield from (cuts for anchors in _regular(words) if (cuts := _cuts(loop, anchors)) is not None)
        if len(words) <= run:
            return
        words = group_rows(words[:-run], words[run:])[0]


def _regular(words: Ints) -> list[Ints]:
    """The positions of words that come at even distances through most of the text, by falling count."""
    order, counts = order_by(words), np.bincount(words)
    last = np.cumsum(counts) - 1
    first = last - counts + 1
    word, gap = words[order], np.diff(order)
    is_even = (word[2:] == word[:-2]) & (np.abs(np.diff(gap)) <= _TOLERANCE * gap[1:])
    even = count_by(word[2:][is_even], len(counts))
    # Half of the text, counting one more repeat than there are distances.
    wide = 2 * (order[last] - order[first]) * counts >= len(words) * (counts - 1)
    found = np.flatnonzero((counts >= 2) & wide & (even >= 0.6 * (counts - 2)))
    # Words that are as frequent tell the same. Take the one with the most even distances.
    found = found[np.lexsort([-even[found], -counts[found]])]
    found = found[np.diff(counts[found], prepend=0) != 0]
    return [order[first[each] : last[each] + 1] for each in found[-_MOST_CANDIDATES:]]


def _cuts(loop: Loop, anchors: Ints) -> Ints | None:
    """Where the repeats around the anchors begin, and where the last ends."""
    period, count = int(np.median(np.diff(anchors))), len(loop.rows)
    anchors = anchors[np.r_[np.diff(anchors) > period // 2, True]]
    alike = np.flatnonzero(np.abs(np.diff(anchors) - period) <= _TOLERANCE * period)
    if not len(alike):
        return None
    anchors = anchors[alike[0] : alike[-1] + 2]
    before = loop.common(anchors[0], anchors[1], 2 * period, backwards=True)
    after = loop.common(anchors[-2], anchors[-1], 2 * period)
    # A rare call may come at even distances by chance, but then not among the same calls.
    one, other = anchors[len(anchors) // 2 - 1 :][:2]
    matching = loop.common(one, other, period) + loop.common(one, other, period, backwards=True)
    if matching < (period if len(anchors) == 2 else min(period, _LEAST_MATCHING_CALLS)):
        return None
    begin, end = anchors[0] - before, anchors[-1] + after
    if begin > 0 and end == count and before + after < period:
        # The first repeat differs, as a warm-up does, so the last tells where they end.
        cuts = np.r_[max(anchors[0] + after - period, 0), anchors + after]
    else:
        cuts = np.r_[anchors - before, anchors[-1] - before + period * np.arange(1, 5)]
    return sorted_unique(np.minimum(cuts, end))


@dataclass(frozen=True)
class _Model:
    """What tells a pass through a model from its layers, which repeat too."""

    loop: Loop

    @cached_property
    def _times(self) -> dict[Role, Ints]:
        pauses = Role.DEVICE_SYNC | Role.READS_SCALAR
        roles = (Role.LAYER, Role.ATTENTION, Role.RESIDUAL, Role.DATA_LOADER, _ENDS_OF_MODEL, pauses)
        return {role: self.loop.times(role) for role in roles}

    @cached_property
    def _kernels(self) -> tuple[Ints, Ints]:
        """When products were launched, in order, and their names."""
        host, device = self.loop.profile.host, self.loop.profile.device
        rows = np.flatnonzero(device.of_family("gemm", "convolution"))
        times = device.start[rows] if self.loop.table is device else lookup(host.start, device.launch[rows])
        order = np.argsort(times, kind="stable")
        return times[order], device.name[rows[order]]

    def products(self, cuts: Ints) -> Ints:
        on_host = _between(self._times[Role.LAYER], cuts)
        return on_host if np.median(on_host) else _between(self._kernels[0], cuts)

    def are_passes(self, cuts: Ints) -> bool:
        def usual(counts: Ints) -> float:
            """As many as most repeats have at least."""
            return float(np.quantile(counts, 0.25, method="higher"))

        _, attentions, residuals, loads, ends, pauses = (
            usual(_between(times, cuts)) for times in self._times.values()
        )
        products = usual(self.products(cuts))
        if loads or not products:
            return bool(loads)
        if attentions > _MOST_LAYERS_IN_GROUP:
            return True
        is_deep = products > _MOST_PRODUCTS_IN_LAYER or attentions > _MOST_ATTENTIONS_IN_LAYER
        has_ends = len(self._times[_ENDS_OF_MODEL]) or len(self._times[Role.DATA_LOADER])
        if (has_ends and not ends) or self._has_more_around(cuts):
            return False
        if ends or pauses:
            return True
        # Stacked layers add their input to their output, or have one product each.
        is_plain = products > 1 and not residuals and len(self._times[Role.LAYER]) > 0
        is_plain &= self.products(cuts).sum() == len(self._times[Role.LAYER])
        modules = self.loop.profile.frames.covered(self.loop.profile.frames.of_kind(Kind.MODULE))
        first, last = modules.locate(cuts[[0, -2]])
        return (is_deep or is_plain) and not (first == last >= 0)

    def _has_more_around(self, cuts: Ints) -> bool:
        """Outside the repeats is a part of a model that is not in them, such as an embedding or a head."""
        host, span = self.loop.profile.host, Intervals.between(cuts[0], cuts[-1])
        rows = np.flatnonzero(outermost(host, host.having(Role.LAYER | _ENDS_OF_MODEL)))
        times, names = (host.start[rows], host.name[rows]) if len(rows) else self._kernels
        inside = span.locate(times) >= 0
        return not np.isin(names[~inside], names[inside]).all()
