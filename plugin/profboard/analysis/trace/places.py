"""Where on the timeline an event is drawn."""

from collections.abc import Iterable

import msgspec
import numpy as np

from profboard.analysis.result import Result
from profboard.analysis.trace.tracks import key_of, timeline_tracks
from profboard.analysis.trace.window import check_window, find_track
from profboard.errors import UsageError
from profboard.model.profile import Profile


class EventPlace(msgspec.Struct):
    event_id: int
    name: str
    track: str
    lane: int
    start_ns: int
    end_ns: int


class Longest(Result):
    event: EventPlace | None


def place_of(profile: Profile, event_id: int) -> EventPlace:
    return places_of(profile, [event_id])[0]


def places_of(profile: Profile, event_ids: Iterable[int]) -> list[EventPlace]:
    """What the page needs to point at these events, or to highlight them."""
    tracks, places = timeline_tracks(profile), []
    for event_id in event_ids:
        table, row = profile.event(event_id)
        key = key_of(profile, int(table.track[row]), table is profile.frames)
        number = next(
            number
            for number, lane in enumerate(tracks[key].lanes)
            if lane.source.start is table.start
            and lane.rows[min(int(lane.rows.searchsorted(np.int32(row))), len(lane.rows) - 1)] == row
        )
        name = profile.names[table.name[row]]
        places.append(EventPlace(event_id, name, key, number, int(table.start[row]), int(table.end[row])))
    return places


def neighbours(profile: Profile, place: EventPlace) -> tuple[EventPlace | None, EventPlace | None]:
    """The events before and after this one in its lane."""
    lane = timeline_tracks(profile)[place.track].lanes[place.lane]
    row = profile.event(place.event_id)[1]
    position = int(lane.rows.searchsorted(np.int32(row)))

    def at(other: int) -> EventPlace | None:
        exists = 0 <= other < len(lane.rows)
        return place_of(profile, place.event_id - row + int(lane.rows[other])) if exists else None

    return at(position - 1), at(position + 1)


def longest(profile: Profile, track: str, lane_number: int, start: int, end: int) -> Longest:
    """The event that fills most of a window of one lane: what a click on a block selects."""
    check_window(start, end)
    lanes = find_track(profile, track).lanes
    if lane_number >= len(lanes):
        raise UsageError(f'The track "{track}" has no lane {lane_number}.')
    source, rows = lanes[lane_number].source, lanes[lane_number].overlapping(start, end)
    if source.first_id is None or not len(rows):
        return Longest(None)
    inside = np.minimum(source.end[rows], end) - np.maximum(source.start[rows], start)
    return Longest(place_of(profile, source.first_id + int(rows[inside.argmax()])))
