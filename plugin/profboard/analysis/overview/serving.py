"""A server's steps: their latency by stage and by batch size, its tokens, and what slows the slowest."""

from collections import Counter
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from profboard.analysis.result import share, us
from profboard.analysis.shared.roofline.peaks import Supplied, find_peaks
from profboard.analysis.shared.roofline.rates import alike_calls, rates
from profboard.analysis.shared.wording import WHILE_IDLE
from profboard.facts.activity import device_indexes
from profboard.facts.attribution import BUSY, HOST, Cause, attribute, idle_time
from profboard.facts.batches import find_batches
from profboard.facts.pieces import pieces
from profboard.facts.scope import Scope
from profboard.facts.steps import STAGES
from profboard.facts.threads import event_names
from profboard.model.arrays import (
    NONE,
    Ints,
    count_by,
    group_rows,
    largest_by,
    max_by,
    median_by,
    min_by,
    sum_by,
)
from profboard.model.intervals import Intervals
from profboard.model.names import frame_label, function_name
from profboard.model.units import counted, format_number, format_share, format_time

_LEAST_STEPS_TO_COMPARE = 8
_SLOW_SHARE = 0.05
_NOTABLE_SHARE = 0.1
# Where the time of a cause goes is looked up in so many steps of each kind.
_MOST_EXAMINED_STEPS = 50
_WHILE_BUSY = {
    Cause.COMPUTE: "the device computes",
    Cause.COMMUNICATION: "the device communicates",
    Cause.COPY: "the device copies",
}


class StageRow(msgspec.Struct):
    """Percentiles are of the full step times, by nearest rank; the median is the usual one."""

    name: str
    """prefill, decode or mixed; "step" where the names do not tell."""
    steps: int
    total_us: float
    time_share: float | None
    median_us: float
    p90_us: float
    p99_us: float
    max_us: float
    slowest_step: str
    batch_size: float | None
    """The mean number of requests."""
    tokens_per_s: float | None
    """Generated in decoding, and otherwise read."""


class BatchRow(msgspec.Struct):
    """The decode steps with one number of requests."""

    batch_size: int
    steps: int
    median_us: float
    max_us: float
    tokens_per_s: float | None
    slowest_step: str


class Bandwidth(msgspec.Struct):
    """Of the operators in decode steps whose bytes are known."""

    step_bytes: float
    gb_per_s: float
    """While they run."""
    peak_gb_per_s: float | None
    peak_share: float | None
    covered_share: float
    """Their device time, of all in those steps."""


class Decoding(msgspec.Struct):
    is_speculative: bool
    """A step is then a round, which yields an unknown number of tokens."""
    interval_us: float
    """From the end of a step to that of the decode step after it, at the median."""
    token_us: float | None
    """The same, where each step gives each request one token."""
    gap_us: float | None
    """The device's idle time between the work of one step and that of the next, at the median."""
    bandwidth: Bandwidth | None = None


class SlowCause(msgspec.Struct):
    """Means for a step."""

    name: str
    slow_us: float
    typical_us: float
    extra_us: float
    culprit: str | None
    """The kernel, function or operator with most of the extra time, if any has."""


class SlowSteps(msgspec.Struct):
    """The slowest 5% of a stage's steps beside its middle half, in means for a step."""

    stage: str
    steps: int
    slow_us: float
    typical_us: float
    slow_tokens: float | None
    typical_tokens: float | None
    causes: list[SlowCause]
    """The most extra time first. They add up to the steps."""


@dataclass(frozen=True)
class Serving:
    scope: Scope

    @property
    def applies(self) -> bool:
        """To a server's steps, and to those of a range that the user chose."""
        steps = self.scope.steps
        return (steps.range is not None or any(steps.stages)) and not self.scope.loss.step_time

    def of_stage(self, stage: str | None) -> Ints:
        chosen = self.scope.chosen
        return (
            chosen[np.array(self.scope.steps.stages, object)[chosen] == stage] if self.applies else chosen[:0]
        )

    def periods(self, these: Ints) -> Intervals:
        """A request waits for its next token between the steps too. Before a prefill there may be none."""
        steps = self.scope.steps
        follows = (these > 0) & (steps.stages[these[0]] == "decode")
        return Intervals(np.where(follows, steps.end[these - 1], steps.start[these]), steps.end[these])

    def counts(self, these: Ints) -> tuple[Ints, Ints]:
        """The steps' requests, and the tokens that count for their rate."""
        batches = find_batches(self.scope.profile, self.scope.step_range)
        if self.scope.steps.stages[these[0]] != "decode":
            return batches.requests[these], batches.tokens[these]
        return batches.requests[these], np.where(batches.is_speculative, NONE, batches.requests)[these]

    def stages(self) -> list[StageRow]:
        steps, rows = self.scope.steps, []
        for stage in (*STAGES, None):
            if not len(these := self.of_stage(stage)):
                continue
            times, (requests, tokens) = steps.windows(these).lengths, self.counts(these)
            p90, p99 = np.percentile(times, [90, 99], method="inverted_cdf")
            rows.append(
                StageRow(
                    stage or "step",
                    len(these),
                    us(times.sum()),
                    share(times.sum(), self.scope.windows.length),
                    us(np.median(times)),
                    us(p90),
                    us(p99),
                    us(times.max()),
                    steps.names[these[times.argmax()]],
                    _mean(requests),
                    share(1e9 * tokens.sum(), self.periods(these).length) if tokens.min() > 0 else None,
                )
            )
        return rows

    def batch_sizes(self) -> list[BatchRow]:
        if not len(these := self.of_stage("decode")) or self.counts(these)[0].min() <= 0:
            return []
        steps, (requests, tokens) = self.scope.steps, self.counts(these)
        group, firsts = group_rows(requests)
        size, times = len(firsts), steps.windows(these).lengths
        rate = (
            1e9
            * sum_by(group, tokens, size)
            / np.maximum(sum_by(group, self.periods(these).lengths, size), 1)
        )
        longest = max_by(group, times, size)
        columns = (
            requests[firsts],
            count_by(group, size),
            median_by(group, times, size) / 1000,
            longest / 1000,
            np.where(min_by(group, tokens, size) > 0, rate.astype(object), np.array(None)),
            np.array(steps.names, object)[these[largest_by(group, times, size)]],
        )
        return [BatchRow(*row) for row in zip(*(each.tolist() for each in columns), strict=True)]

    def decoding(self) -> Decoding | None:
        if not len(these := self.of_stage("decode")):
            return None
        is_speculative = find_batches(self.scope.profile, self.scope.step_range).is_speculative[these].any()
        following = these[these > 0]
        interval = us(np.median(self.periods(following if len(following) else these).lengths))
        gap = us(np.median(gaps)) if len(gaps := self._gaps(following)) else None
        return Decoding(bool(is_speculative), interval, None if is_speculative else interval, gap)

    def _gaps(self, these: Ints) -> Ints:
        scope, steps, device = self.scope, self.scope.steps, self.scope.profile.device
        if scope.device is None or scope.loss.device:
            return these[:0]
        step = np.where(device_indexes(scope.profile) == scope.device, steps.of_device, NONE)
        start = max_by(step, device.end, len(steps), NONE)[these - 1]
        end = min_by(step, device.start, len(steps), NONE)[these]
        known = (start >= 0) & (end >= 0)
        return idle_time(scope).overlap(start[known], np.maximum(start, end)[known])

    def bandwidth(self, supplied: Supplied) -> Bandwidth | None:
        """Decoding reads every weight for a few tokens, so memory limits it and FLOPs say little."""
        if not len(self.of_stage("decode")) or not self.scope.knows_device_time:
            return None
        scope = self.scope if self.scope.names_steps else replace(self.scope, step="decode")
        calls = [each for each in alike_calls(scope) if each.time_ns and each.bytes]
        peaks = find_peaks(scope.profile, supplied)
        if not (rate := rates(calls, peaks).gb_per_s):
            return None
        device_time = scope.profile.device.duration[scope.device_events].sum()
        return Bandwidth(
            sum(each.bytes for each in calls) / len(scope.chosen),
            rate,
            peaks.gb_per_s,
            rate / peaks.gb_per_s if peaks.gb_per_s and rate <= peaks.gb_per_s else None,
            float(sum(each.time_ns for each in calls) / device_time),
        )

    def slow_steps(self) -> SlowSteps | None:
        """Of decoding or, without enough of that, of another stage."""
        stages = (
            stage for stage in (*STAGES[::-1], None) if len(self.of_stage(stage)) >= _LEAST_STEPS_TO_COMPARE
        )
        if (stage := next(stages, "")) == "" or self.scope.loss.device:
            return None
        these = self.of_stage(stage)
        order, count = these[np.argsort(self.periods(these).lengths, kind="stable")], len(these)
        slow = np.sort(order[-max(int(_SLOW_SHARE * count), 1) :])
        typical = np.sort(order[count // 4 : count - count // 4])
        means = [attribute(self.scope).split(self.periods(each)).mean(axis=0) for each in (slow, typical)]
        causes = [
            SlowCause(cause.key, us(one), us(other), us(one - other), None)
            for cause, one, other in zip(Cause, *means, strict=True)
            if one or other
        ]
        causes.sort(key=lambda each: -each.extra_us)
        for each in causes[:3]:
            each.culprit = (
                self._culprit(Cause[each.name.upper()], slow, typical) if each.extra_us > 0 else None
            )
        tokens = find_batches(self.scope.profile, self.scope.step_range).tokens
        times = [us(each.sum()) for each in means]
        return SlowSteps(
            stage or "step",
            len(slow),
            times[0],
            times[1],
            _mean(tokens[slow]),
            _mean(tokens[typical]),
            causes,
        )

    def _culprit(self, cause: Cause, slow: Ints, typical: Ints) -> str | None:
        if cause not in (*BUSY, *HOST):
            return None
        extra = self._time_by_name(cause, slow)
        extra.subtract(self._time_by_name(cause, typical))
        name, time = extra.most_common(1)[0] if extra else (None, 0)
        return name if 2 * time > extra.total() > 0 else None

    def _time_by_name(self, cause: Cause, these: Ints) -> Counter[str | None]:
        """For a step. The host's time goes to the innermost operator, range or function."""
        profile, these = self.scope.profile, these[:: -(-len(these) // _MOST_EXAMINED_STEPS)]
        times: Counter[str | None] = Counter()
        for batch in pieces(self.scope, [cause], self.periods(these)):
            if cause in BUSY:
                name = profile.device.name[batch.event - profile.first_id(profile.device)]
            else:
                name = event_names(profile, batch.event)
            group, firsts = group_rows(name)
            totals = sum_by(group, batch.time.lengths, len(firsts)).tolist()
            for each, time in zip(name[firsts].tolist(), totals, strict=True):
                times[profile.names[each] if each >= 0 else None] += time // len(these)
        return times


def _mean(counts: Ints) -> float | None:
    return float(counts.mean()) if counts.min() > 0 else None


def latency_sentences(stages: list[StageRow], decoding: Decoding | None, slow: SlowSteps | None) -> list[str]:
    """Decoding comes first, since it is what a request spends most of its time in."""
    sentences = []
    for stage in stages[::-1]:
        if stage.name == "decode" and decoding:
            sentences += _decoding_sentences(stage, decoding)
            sentences += _slow_sentences(slow) if slow and slow.stage == "decode" else []
        elif stage.name != "step":
            sentences.append(_latency(stage))
    return sentences


def _latency(stage: StageRow) -> str:
    median = format_time(1000 * stage.median_us)
    if stage.steps == 1:
        return f"The {stage.name} step takes {median}."
    return f"A {stage.name} step takes {median} at the median, over {stage.steps:,} steps."


def _decoding_sentences(stage: StageRow, decoding: Decoding) -> list[str]:
    time, steps = format_time(1000 * decoding.interval_us), counted(stage.steps, "decode step")
    if decoding.is_speculative:
        sentences = [
            f"A round of speculative decoding takes {time}, drafting included (the median of {steps}).",
            "The trace does not say how many tokens a round yields.",
        ]
    else:
        sentences = [f"A request gets a token every {time} (the median of {steps})."]
    if stage.tokens_per_s and stage.batch_size:
        size = (
            f"{stage.batch_size:,.0f}" if stage.batch_size.is_integer() else format_number(stage.batch_size)
        )
        rate = format_number(stage.tokens_per_s)
        sentences.append(f"With a mean batch size of {size}, decoding yields {rate} tokens a second.")
    if decoding.gap_us and decoding.gap_us >= _NOTABLE_SHARE * decoding.interval_us:
        sentences.append(f"Between two steps the device is idle for {format_time(1000 * decoding.gap_us)}.")
    return sentences


def _slow_sentences(slow: SlowSteps) -> list[str]:
    extra, top = slow.slow_us - slow.typical_us, slow.causes[0] if slow.causes else None
    if not top or extra < _NOTABLE_SHARE * slow.typical_us:
        return []
    many = f"The {slow.steps:,} slowest decode steps take"
    who = "The slowest decode step takes" if slow.steps == 1 else many
    lead = f"{who} {format_time(1000 * extra)} longer than a typical one"
    if (
        slow.slow_tokens
        and slow.typical_tokens
        and slow.slow_tokens >= (1 + _NOTABLE_SHARE) * slow.typical_tokens
    ):
        lead += f", with {slow.slow_tokens:,.0f} tokens in the batch against {slow.typical_tokens:,.0f}"
    cause = Cause[top.name.upper()]
    if 2 * top.extra_us <= extra or cause == Cause.LOST:
        return [f"{lead}."]
    doing = _WHILE_BUSY.get(cause) or WHILE_IDLE[cause]
    name = top.culprit and (function_name(top.culprit)[:70] if cause in BUSY else frame_label(top.culprit))
    return [f"{lead}.", f"For most of that, {doing}{f', mainly in {name}' if name else ''}."]


def bandwidth_sentence(bandwidth: Bandwidth) -> str:
    """With a space before it. Empty where little is known."""
    if bandwidth.covered_share < _NOTABLE_SHARE:
        return ""
    of_peak = f", {format_share(bandwidth.peak_share)} of the peak bandwidth" if bandwidth.peak_share else ""
    return (
        f" In decoding, the operators with known bytes have {format_share(bandwidth.covered_share)} of the "
        f"device time and move {format_number(bandwidth.gb_per_s)} GB/s{of_peak}."
    )
