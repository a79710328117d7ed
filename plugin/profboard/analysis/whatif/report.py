"""The prediction for a change or, without one, the standing answers and all that can be changed."""

from collections.abc import Callable, Mapping, Sequence

import msgspec
import numpy as np

from profboard.analysis.result import Result, share, us
from profboard.analysis.shared.replay.replay import Outcome, Replay, UnprofiledBasis, combined
from profboard.analysis.shared.replay.targets import (
    NAMED,
    WITHOUT_FACTOR,
    Request,
    as_fast_as_peers,
    changes_for,
    parse_change,
    short_name,
    times_by_name,
    unknown_target,
)
from profboard.analysis.shared.replay.worker import Change, Resource
from profboard.analysis.whatif.pictures import Picture, picture
from profboard.model.names import describe_frame, parse_frame
from profboard.model.units import format_time, listed

Fixes = Callable[[], Mapping[str, Change]]
"""By kind, the change that each finding advises."""

_MOST_TARGETS = 40
_EXPLAINED_SHARE = 0.9
_NOTABLE_SHARE = 0.02
_STANDING = {
    "host": "an infinitely fast host",
    "device": "an infinitely fast device",
    "dataloader": "an infinitely fast data loader",
    "communication": "an infinitely fast network",
}
_SUBJECTS = {
    "host": "the host",
    "device": "the device",
    "dataloader": "data loading",
    "communication": "communication",
    "family": "the {} kernels",
    "finding": "the finding {}",
    "rank": "rank {}",
}


class Scenario(msgspec.Struct):
    change: str
    name: str
    predicted_us: float
    unprofiled_predicted_us: float
    gain_us: float
    """With `gain_share` and `limit`, without the profiler."""
    gain_share: float | None
    limit: str | None


class Limit(msgspec.Struct):
    name: str
    """host, dataloader, device, communication or unexplained."""
    time_share: float


class Target(msgspec.Struct):
    target: str
    """As a change names it."""
    kind: str
    name: str
    per_step_us: float | None


class Applied(msgspec.Struct):
    target: str
    name: str
    factor: float | None
    """None for a rank or a finding."""


class WhatIf(Result, kw_only=True):
    """Times are those of a step. All are null where the recording cannot be replayed."""

    answer: str
    change: str | None = None
    changes: list[Applied] = msgspec.field(default_factory=list)
    """The parts of `change`."""
    recorded_us: float | None = None
    replayed_us: float | None = None
    """With `predicted_us`, as under the profiler."""
    predicted_us: float | None = None
    unprofiled_us: float | None = None
    unprofiled_predicted_us: float | None = None
    unprofiled_basis: UnprofiledBasis | None = None
    gain_us: float | None = None
    """With all that follows, without the profiler."""
    removed_us: float | None = None
    """The time that the change takes away. The gain is less where other work hid that time."""
    limit: str | None = None
    limits: list[Limit] = msgspec.field(default_factory=list)
    """The critical path after the change."""
    pictures: list[Picture] = msgspec.field(default_factory=list)
    scenarios: list[Scenario] = msgspec.field(default_factory=list)
    """The change or, without one, the standing answers."""
    targets: list[Target] = msgspec.field(default_factory=list)
    """Given only where no change is."""


def what_if(replay: Replay, change: str | None, late_rank: int | None, fixes: Fixes) -> WhatIf:
    requests, job = parse_change(change or ""), replay
    if len(job.workers) > 1 and any(each.kind == "finding" for each in requests):
        # A finding is about this worker, and its fix changes all alike, so their waiting stays as it is.
        replay = Replay(job.scope)
    changes = _changes(replay, job, requests, fixes)
    before, after = replay.unprofiled(), replay.unprofiled(changes)
    asked = _scenario(replay, change or "", requests, changes, after)
    shares = replay.pace_setters(after).sum(axis=0).tolist()
    result = WhatIf(
        answer="",
        change=change if requests else None,
        changes=[
            Applied(each.target, _subject(each), None if each.kind in WITHOUT_FACTOR else each.factor)
            for each in requests
        ],
        recorded_us=us(replay.scope.windows.lengths.mean()),
        replayed_us=us(replay.run().step_ns),
        predicted_us=asked.predicted_us,
        unprofiled_us=us(before.step_ns),
        unprofiled_predicted_us=us(after.step_ns),
        unprofiled_basis=replay.basis,
        limit=asked.limit,
        limits=[Limit(each.name.lower(), part) for each, part in zip(Resource, shares, strict=True) if part],
        pictures=[picture(replay, "recorded", replay.run()), picture(replay, "unprofiled", before)],
    )
    if requests:
        result.gain_us = asked.gain_us
        if all(each.kind != "rank" for each in requests):
            result.removed_us = us(replay.removed_ns(changes))
        result.pictures.append(picture(replay, "predicted", after))
        result.scenarios = [asked]
        result.answer = _prediction(replay, result, requests, before, after)
    else:
        result.scenarios, result.targets = _scenarios(replay, late_rank), _targets(replay)
        result.answer = _outlook(replay, result, before)
    return result


def _changes(replay: Replay, job: Replay, requests: Sequence[Request], fixes: Fixes) -> list[Change]:
    """`replay` is `job`, or its first worker alone."""
    changes, advised = [], []
    known = fixes() if any(each.kind == "finding" for each in requests) else {}
    for request in requests:
        if request.kind == "finding":
            if request.name not in known:
                raise unknown_target(request, list(known))
            advised.append(known[request.name])
        elif request.kind != "rank":
            changes.append(changes_for(replay.workers, request))
        elif replay is job:
            changes.append(_faster_rank(job, request))
        else:
            own = _faster_rank(job, request)
            gain = job.unprofiled().step_ns - job.unprofiled(own).step_ns
            changes.append([replay.with_less_waiting(own[0], gain)])
    changes += [[replay.workers[0].strongest(advised)]] if advised else []
    return combined(changes, len(replay.workers))


def _ranks(replay: Replay) -> list[int]:
    return sorted(rank for rank in replay.ranks if rank is not None) if len(replay.ranks) > 1 else []


def _faster_rank(replay: Replay, request: Request) -> list[Change]:
    if request.name not in (ranks := list(map(str, _ranks(replay)))):
        raise unknown_target(request, ranks)
    return as_fast_as_peers(replay.workers, replay.ranks.index(int(request.name)))


def _resources(replay: Replay) -> list[str]:
    """Those that take any time."""
    return [name for name in _STANDING if (replay.run().durations[Resource[name.upper()]] > 0).any()]


def _scenario(
    replay: Replay, text: str, requests: Sequence[Request], changes: Sequence[Change], after: Outcome
) -> Scenario:
    before = replay.unprofiled().step_ns
    gain, name, limit = before - after.step_ns, listed(list(map(_described, requests))), replay.limit(after)
    predicted = replay.run(changes).step_ns
    return Scenario(text, name, us(predicted), us(after.step_ns), us(gain), share(gain, before), limit)


def _scenarios(replay: Replay, late_rank: int | None) -> list[Scenario]:
    wanted, found = [f"rank:{late_rank}"] if late_rank in _ranks(replay) else [], []
    for text in [*wanted, *(f"{name}=0" for name in _resources(replay))]:
        requests = parse_change(text)
        changes = _changes(replay, replay, requests, dict)
        found.append(_scenario(replay, text, requests, changes, replay.unprofiled(changes)))
    return sorted(found, key=lambda each: -round(each.gain_share or 0, 2))


def _targets(replay: Replay) -> list[Target]:
    found = [Target(name, name, _subject(Request(name)), None) for name in _resources(replay)]
    found += named_targets(replay, NAMED)
    return found + [Target(f"rank:{rank}", "rank", f"rank {rank}", None) for rank in _ranks(replay)]


def named_targets(replay: Replay, kinds: Sequence[str]) -> list[Target]:
    """The costliest of each kind."""
    found = []
    for kind in kinds:
        times = times_by_name(replay.workers[0], kind)
        if kind == "function":
            times = {name: time for name, time in times.items() if parse_frame(name).is_user} or times
        for name, time in list(times.items())[:_MOST_TARGETS]:
            request = Request(kind, name)
            found.append(Target(request.target, kind, _subject(request), us(time) or None))
    return found


def _subject(request: Request) -> str:
    if request.kind == "function":
        return describe_frame(request.name)
    name = short_name(request.kind, request.name)[:70]
    return _SUBJECTS.get(request.kind, "{}").format(name)


def _described(request: Request) -> str:
    subject = _subject(request)
    if request.kind in WITHOUT_FACTOR:
        return f"{subject} {'fixed' if request.kind == 'finding' else 'as fast as its peers'}"
    if not request.factor:
        return _STANDING.get(request.kind, f"{subject} removed")
    return (
        f"{subject} at {100 * request.factor:.4g}% of {'their' if request.kind == 'family' else 'its'} time"
    )


def _prediction(
    replay: Replay, result: WhatIf, requests: Sequence[Request], before: Outcome, after: Outcome
) -> str:
    gain, removed = before.step_ns - after.step_ns, 1000 * (result.removed_us or 0)
    whole = "a step" if replay.scope.has_steps else "the recording"
    opening = f"With {listed(list(map(_described, requests)))}, {whole}"
    if abs(gain) < 0.0005 * before.step_ns:
        return (
            f"{opening} still takes about {format_time(before.step_ns)} without the profiler. "
            f"Nothing is gained, because {result.limit} sets the pace."
        )
    answer = (
        f"{opening} takes about {format_time(after.step_ns)} instead of {format_time(before.step_ns)} "
        f"without the profiler. That {'gains' if gain > 0 else 'loses'} {format_time(abs(gain))}"
    )
    # The time of a blocking call is mostly waiting, which nobody would expect to gain.
    if 0 < gain < _EXPLAINED_SHARE * removed and np.isfinite(after.durations).all():
        answer += f", not {format_time(removed)}"
    return answer + (f": {result.limit} then sets the pace." if result.limit else ".")


def _pace(result: WhatIf) -> str:
    """What takes nearly as long as the limit is a limit too."""
    largest = max(result.limits, key=lambda each: each.time_share, default=None)
    for without in result.scenarios:
        if (
            largest
            and without.change == f"{largest.name}=0"
            and (without.gain_share or 0) < 1 - _EXPLAINED_SHARE
            and without.limit not in (None, result.limit)
        ):
            return f". The pace is set by both {result.limit} and {without.limit}"
    return f", and {result.limit} sets the pace"


def _outlook(replay: Replay, result: WhatIf, unprofiled: Outcome) -> str:
    answer = (
        f"{'A step' if replay.scope.has_steps else 'The recording'} takes "
        f"{format_time(1000 * (result.recorded_us or 0))} under the profiler and "
        f"{'about ' if replay.basis == 'estimated' else ''}{format_time(unprofiled.step_ns)} without it"
        f"{_pace(result)}."
    )
    for best in result.scenarios:
        # Where the host is all there is, an infinitely fast one says nothing.
        is_everything = best.change == "host=0" and replay.scope.device is None
        if not is_everything and _NOTABLE_SHARE <= (best.gain_share or 0) <= 1 - _NOTABLE_SHARE:
            after = format_time(1000 * best.unprofiled_predicted_us)
            pace = "" if best.limit == result.limit else f": {best.limit} then sets the pace"
            return f"{answer} With {best.name} it would take {after}{pace}."
    return answer
