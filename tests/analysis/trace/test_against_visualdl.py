"""VisualDL's Trace is the JSON document itself, so ours must have each of its events."""

from collections import Counter

from tests.support.paddle import TYPES
from tests.support.visualdl import every_case, gpu_cases, near


@every_case
def test_every_event_is_on_a_track(case):
    events = case.events(*TYPES)
    tracks = [track for track in case.ours.trace().tracks if track.kind in ("thread", "stream")]
    assert sum(track.events for track in tracks) == len(events)
    for name, count in Counter(event.name for event in events).most_common(3):
        assert case.ours.trace("search", name=name, whole=True).count == count


@gpu_cases
def test_a_kernel_has_its_arguments_and_its_launch(case):
    row = case.ours.kernels().rows[0]
    longest = max(
        (each for each in case.events("Kernel") if each.name == row.name), key=lambda each: each.duration
    )
    detail = case.ours.trace("event", event=row.event_id)
    arguments = {each.name: each.value for each in detail.arguments}
    for key in ("grid", "block", "registers per thread", "shared memory"):
        assert arguments[key] == str(longest.args[key])
    (link,) = detail.links
    assert link.source.start_ns / 1000 == near(longest.parent.start)
