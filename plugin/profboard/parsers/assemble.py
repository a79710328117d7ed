"""From a batch of raw columns to a sorted, nested and linked profile."""

import functools
import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from profboard.model.arrays import NONE, lookup, order_by
from profboard.model.background import begin
from profboard.model.details import Device, Environment, Track
from profboard.model.diagnostics import Diagnostic, Problem
from profboard.model.events import Counters, DeviceEvents, Events, HostEvents, Marks, MemoryEvents
from profboard.model.nesting import find_parents, find_subtree_ends, innermost, most_open
from profboard.model.profile import Profile
from profboard.model.records import Records, own_thread
from profboard.parsers import limits, linking, roles
from profboard.parsers.batch import TABLES, VOCABULARY_OF, Batch, Owner, Table, is_blank, select
from profboard.parsers.clock import drop_impossible_times, drop_untimed_work, early_stop, start_at_zero
from profboard.parsers.dialects.aten import AtenFormulas
from profboard.parsers.messages import find_messages
from profboard.parsers.plausibility import doubts, set_aside_impossible

T = TypeVar("T")


def assemble(
    batch: Batch,
    *,
    environment: Environment | None = None,
    base_ns: int = 0,
    records: Records | None = None,
    diagnostics: Sequence[Diagnostic] = (),
    extras: tuple[object, ...] = (),
    convert: Mapping[str, Callable[[Any], Any]] | None = None,
) -> Profile:
    """Empties the batch into a profile. `Batch()` gives one without events.

    `base_ns` is the epoch time of the file's time 0. `convert` turns the keys of a vocabulary into the
    model's values (or None), for parsers that intern something cheaper than those.
    """
    tables = {name: batch.take(name) for name in TABLES}
    dropped = drop_untimed_work(tables) + drop_impossible_times(tables)
    batch.notes[
        Problem.IMPOSSIBLE_TIMES, "Events left out because their times are far from all others: {count}."
    ] += dropped
    origin, end = start_at_zero(tables)
    converters = {
        "tracks": lambda key: _track(batch.same_tracks.get(key) or key, batch.labels, batch.sort_indexes),
        **(convert or {}),
    }
    lists: dict[str, Any] = {
        name: _settle(name, batch.vocabularies[name].values(), converters.get(name), tables)
        for name in set(VOCABULARY_OF.values())
    }

    host, device, marks, memory = (tables[name] for name in ("host", "device", "marks", "memory"))
    rows = len(host["start"]) + len(tables["frames"]["start"])
    nest_host = begin(rows, lambda: _sort_and_nest(host, ties=("kind", "external", "correlation", "name")))
    _sort_and_nest(tables["frames"], ties=("order", "name"))
    _sort_and_nest(device, ties=("correlation", "name"))
    if set_aside_impossible(device, marks):
        _sort_and_nest(device, ties=("correlation", "name"))
    _sort_and_nest(marks, ties=("kind", "name"))
    _sort(memory, "time", "order")
    _sort(tables["counters"], "track", "name", "time")
    nest_host()

    device["launch"] = linking.launches(host, device, tables["links"])
    operators = begin(rows, lambda: linking.launching_operators(host, device))
    forward = begin(rows, lambda: linking.forward_operators(host, tables["links"]))
    marks["launch"] = linking.calls(host, marks["correlation"])
    marks["awaited"] = linking.calls(host, marks["awaited"])
    lists["name_parts"] = roles.assign(tables, lists["names"])
    host["forward"], device["operator"] = forward(), operators()
    host_events = _build(HostEvents, host)
    memory["owner"] = innermost(host_events, memory["track"], memory["time"])
    environment = environment or Environment()
    lists["tracks"], lists["devices"] = _numbered_devices(lists["tracks"], environment.devices)
    work = _build(DeviceEvents, device)
    profile = Profile(
        host=host_events,
        frames=_build(Events, tables["frames"]),
        device=work,
        marks=_build(Marks, marks),
        memory=_build(MemoryEvents, memory),
        counters=_build(Counters, tables["counters"]),
        messages=find_messages(
            host_events, work, len(host_events) + len(tables["frames"]["name"]), lists, environment
        ),
        formulas=AtenFormulas(),
        origin_ns=base_ns + origin,
        end_ns=end,
        stop_ns=early_stop(tables, batch.stops, origin),
        wrappers_in_stacks=roles.wrappers_in(lists["stacks"], host["stack"]),
        environment=environment,
        records=records or Records(),
        diagnostics=(*diagnostics, *batch.diagnostics()),
        extras=extras,
        **lists,
    )
    flows = linking.flows(profile, tables["links"])
    return replace(profile, flows=flows, diagnostics=profile.diagnostics + doubts(profile))


def _track(key: tuple[bool, Any, Any], labels: Mapping[Owner, str], indexes: Mapping[Owner, int]) -> Track:
    process, thread = ("" if part is None else str(part) for part in key[1:])
    thread = own_thread(thread)
    if key[0]:
        # A host process can have the number of a device, and its names with it.
        return Track(True, process, thread.removeprefix("stream ").strip())
    outer, own = (process, None), (process, thread)
    names, order = (labels.get(outer, ""), labels.get(own, "")), (indexes.get(outer, 0), indexes.get(own, 0))
    return Track(False, process, thread, *names, sort_indexes=order)


def _numbered_devices(tracks: list[Track], listed: list[Device]) -> tuple[list[Track], dict[int, Device]]:
    """A device has the number that its name ends in, as `GPU:1` does, unless another device has that one."""
    names = {track.process: None for track in tracks if track.on_device}
    numbers: dict[str, int] = {}
    taken: set[int] = set()
    free = (number for number in itertools.count() if number not in taken)
    own = {name: re.search(r"(?<![0-9])[0-9]{1,9}$", name) for name in names}
    for name in sorted(names, key=lambda name: (not name.isdecimal(), own[name] is None)):
        numbers[name] = int(found[0]) if (found := own[name]) and int(found[0]) not in taken else next(free)
        taken.add(numbers[name])
    # ROCm numbers its devices otherwise in events than in the list, which still tells if all are alike.
    alike = {msgspec.structs.replace(each, id=0) for each in listed}
    unlisted, by_id = alike.pop() if len(alike) == 1 else Device(0), {each.id: each for each in listed}
    return (
        [
            msgspec.structs.replace(each, device=numbers[each.process]) if each.on_device else each
            for each in tracks
        ],
        {
            number: by_id.get(number) or msgspec.structs.replace(unlisted, id=number)
            for number in sorted(taken)
        },
    )


def _track_order(track: Track) -> tuple[Any, ...]:
    return (track.on_device, len(track.process), track.process, len(track.thread), track.thread)


def _settle(
    vocabulary: str, keys: list[Any], convert: Callable[[Any], Any] | None, tables: dict[str, Table]
) -> list[Any]:
    """The vocabulary's distinct values, in an order that does not depend on the order of the file."""
    values = list(map(convert, keys)) if convert else keys
    orders: dict[str, Callable[[Any], Any] | None] = {"names": None, "inputs": None, "tracks": _track_order}
    distinct = sorted(set(values) - {None}, key=orders.get(vocabulary, repr))
    position = {value: index for index, value in enumerate(distinct)}
    renumbered = np.array([position.get(value, NONE) for value in values], np.int32)
    for table in tables.values():
        for name, column in table.items():
            if VOCABULARY_OF.get(name) == vocabulary and not is_blank(column):
                table[name] = lookup(renumbered, column)
    return distinct


def _sort(table: Table, *columns: str) -> None:
    select(table, np.lexsort([table[column] for column in reversed(columns)]))


def _sort_and_nest(table: Table, ties: tuple[str, ...]) -> None:
    order = np.argsort(table["start"], kind="stable")
    order = order[order_by(table["track"][order])]
    _order_ties(table, order, ties)
    # The other columns are put in order meanwhile.
    others = {name: table.pop(name) for name in table.keys() - {"track", "start", "end"}}
    sort_others = begin(len(order), functools.partial(select, others, order))
    select(table, order)
    del order
    _check_depth(table)
    sort_others()
    del sort_others
    table.update(others)
    table["parent"] = find_parents(table["track"], table["start"], table["end"])
    table["after"] = find_subtree_ends(table["parent"])


def _check_depth(table: Table) -> None:
    edges = np.r_[0, np.flatnonzero(np.diff(table["track"])) + 1, len(table["track"])]
    for at in np.flatnonzero(np.diff(edges) > limits.NESTING_DEPTH.value).tolist():
        rows = slice(edges[at], edges[at + 1])
        limits.NESTING_DEPTH.check(most_open(table["start"][rows], table["end"][rows]))


def _order_ties(table: Table, order: NDArray[Any], ties: tuple[str, ...]) -> None:
    """Put the longer first among events that start together. Only those few pay for many sort keys."""
    start = table["start"][order]
    same = start[1:] == start[:-1]
    tied = np.flatnonzero(np.r_[same, False] | np.r_[False, same]) if len(start) else order
    rows = order[tied]
    keys = [table["track"][rows], start[tied], -table["end"][rows], *(table[name][rows] for name in ties)]
    order[tied] = rows[np.lexsort(keys[::-1])]


def _build(kind: type[T], table: Table) -> T:
    columns = {field.name: table[field.name] for field in fields(kind)}  # type: ignore[arg-type]
    for column in columns.values():
        if isinstance(column, np.ndarray):
            column.flags.writeable = False
    return kind(**columns)
