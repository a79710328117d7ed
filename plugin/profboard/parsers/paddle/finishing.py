"""From the columns of either form to a profile with phases, operator stages and collectives."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from profboard.model.arrays import NONE, Ints, lookup, sorted_unique, sum_by
from profboard.model.details import Device, Environment, Stages
from profboard.model.diagnostics import Diagnostic
from profboard.model.events import HostEvents, Kind, Phases
from profboard.model.nesting import nearest, outermost, uncrossed_ends
from profboard.model.profile import Profile
from profboard.model.records import Records
from profboard.parsers.assemble import assemble
from profboard.parsers.batch import Batch, is_blank
from profboard.parsers.paddle import terms


def finish(
    batch: Batch,
    extra_info: Mapping[str, str],
    devices: list[Device],
    convert: Mapping[str, Callable[[Any], Any]],
    diagnostics: Sequence[Diagnostic],
    records: Records | None = None,
) -> Profile:
    for on_device, process, thread in batch.vocabularies["tracks"].values():
        if not on_device and str(thread) in extra_info:
            batch.labels[str(process), str(thread)] = extra_info[str(thread)]
    environment = Environment(
        framework="PaddlePaddle",
        devices=devices,
        process_cpu_share=_share(extra_info.get("Process Cpu Utilization")),
        system_cpu_share=_share(extra_info.get("System Cpu Utilization")),
    )
    _add_collectives(batch, convert.get("names", str))
    profile = assemble(
        batch,
        environment=environment,
        records=records,
        diagnostics=diagnostics,
        convert={"configs": terms.launch_config, "stacks": terms.stack, "places": terms.place, **convert},
    )
    host = profile.host
    stages = np.array([terms.stage(name) for name in profile.names], np.int8)
    finished = replace(
        host,
        kind=np.where(host.kind >= terms.PHASE_KINDS, np.uint8(Kind.FRAMEWORK), host.kind),
        inputs=_on_operators(host, host.inputs),
        stack=_on_operators(host, host.stack),
    )
    return replace(
        profile,
        host=finished,
        marked_phases=_phases(host, len(profile.tracks)),
        extras=(Stages(stages),) if (stages >= 0).any() else (),
    )


def _share(text: str | None) -> float | None:
    try:
        value = float(text or "")
    except ValueError:
        return None
    # A recording shorter than the system's clock tick has "nan" here.
    return value if 0 <= value < math.inf else None


def _phases(host: HostEvents, tracks: int) -> Phases:
    """The outermost phase events, as in Paddle's own summary: a layer that a layer calls is not a phase."""
    rows = np.flatnonzero(outermost(host, host.kind >= terms.PHASE_KINDS))
    time = sum_by(host.track[rows], host.duration[rows], tracks)
    stepping = sorted_unique(host.track[host.of_kind(Kind.STEP)])
    candidates = stepping if time[stepping].any() else np.arange(tracks)
    if len(rows):
        rows = rows[host.track[rows] == candidates[time[candidates].argmax()]]
    start = host.start[rows]
    end = np.minimum(uncrossed_ends(host)[rows], np.r_[start[1:], np.iinfo(np.int64).max][: len(rows)])
    return Phases(start, end, host.kind[rows] - np.uint8(terms.PHASE_KINDS))


def _on_operators(host: HostEvents, column: Ints) -> Ints:
    """The old static executor hangs an operator's inputs and stack on its shape inference."""
    if is_blank(column):
        return column
    rows = np.flatnonzero(column >= 0)
    operators = nearest(host.parent, host.of_kind(Kind.OPERATOR))[rows]
    moves = (operators >= 0) & (lookup(column, operators) < 0)
    column = column.copy()
    column[operators[moves]], column[rows[moves]] = column[rows[moves]], NONE
    return column


def _add_collectives(batch: Batch, text: Callable[[Any], str]) -> None:
    if any(of_name := [terms.collective(text(name)) for name in batch.vocabularies["names"].values()]):
        host = batch.take("host")
        ids = batch.ids("collective", of_name)[host["name"]]
        host["collective"] = np.where(host["kind"] == Kind.OPERATOR, ids, NONE)
        batch.add("host", len(ids), **{name: column for name, column in host.items() if not is_blank(column)})
