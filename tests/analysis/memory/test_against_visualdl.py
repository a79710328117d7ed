"""Memory against VisualDL's."""

from collections import Counter, defaultdict

import pytest

from tests.support.visualdl import CASES, Case, near

PLACES = {"Place(cpu)": "host", "Place(gpu:0)": "device 0", "Place(gpu:1)": "device 1"}
PLACES["Place(gpu_pinned)"] = "pinned host"
TOTALS = {
    "Allocated": "current_allocated",
    "Reserved": "current_reserved",
    "PeakAllocated": "peak_allocated",
    "PeakReserved": "peak_reserved",
}
every_case = pytest.mark.parametrize("case", CASES, ids=str)
# VisualDL's owners from JSON drift, so only those from protobuf are compared.
with_their_owners = pytest.mark.parametrize(
    "case", [Case("cpu_cnn_v26", "pb"), Case("synthetic_gpu", "pb"), Case("synthetic_gpu", "pb", 1)], ids=str
)


def kilobytes(size):
    return round(size / 1024, 2)


def by_place(case):
    places = defaultdict(list)
    for event in sorted(case.memory, key=lambda each: each.start):
        places[event.args["place"]].append(event)
    return places


def owner(event):
    """The operator around an event, else the innermost range that is not a step or a part."""
    around = [each for each in event.above() if each.category == "Operator"]
    around += [
        each
        for each in event.above()
        if each.category not in ("ProfileStep", "OperatorInner") and "Launch" not in each.category
    ]
    return around[0].name if around else None


def is_lost(event):
    """VisualDL loses the events outside all host events, and those of a part that is in no operator."""
    above = [each.category for each in event.above()]
    return not above or (above[0] == "OperatorInner" and "Operator" not in above)


def kind(event):
    return "reserved" if event.category.startswith("Reserved") else "allocated"


@every_case
def test_places(case):
    ours = {row.name: row for row in case.ours.memory().devices}
    assert {name: (row.largest_bytes, row.process_peak_bytes) for name, row in ours.items()} == {
        PLACES[place]: tuple(
            max(abs(each.args[key]) for each in events) for key in ("increase_bytes", "peak_allocated")
        )
        for place, events in by_place(case).items()
    }
    for theirs in case.answers["memory/devices"]:
        row = ours[PLACES[theirs["device"]]]
        assert kilobytes(row.process_peak_bytes) == theirs["max_allocation_size"]
        sizes = [abs(each.args["increase_bytes"]) for each in by_place(case)[theirs["device"]] if each.parent]
        assert kilobytes(max(sizes)) == theirs["max_size"]


@every_case
def test_the_four_curves(case):
    for place, events in by_place(case).items():
        points = case.ours.memory("curve", place=PLACES[place]).points
        ours = [
            (
                each.allocated_bytes,
                each.reserved_bytes,
                each.peak_allocated_bytes,
                each.peak_reserved_bytes,
                each.operator,
            )
            for each in points
        ]
        assert Counter(ours) == Counter(
            (*(each.args[key] for key in TOTALS.values()), owner(each)) for each in events
        )
        assert [each.time_ns / 1000 for each in points] == near([each.start for each in events], 1)
        theirs = (case.answers_for("pb") or case.answers)[f"memory/curve?device_type={place}"]
        for at, series in enumerate(TOTALS):
            lost = Counter(kilobytes(each.args[TOTALS[series]]) for each in events if is_lost(each))
            shown = Counter(size for _, size, _ in theirs[series])
            assert Counter(kilobytes(point[at]) for point in ours) == shown + lost


def lives(events):
    """Each allocation with its release. Either may be None."""
    found, open_lives = [], defaultdict(list)
    for event in events:
        waiting = open_lives[event.args["addr"], kind(event)]
        if event.args["increase_bytes"] > 0:
            found.append([event, None])
            waiting.append(found[-1])
        elif waiting:
            waiting.pop()[1] = event
        else:
            found.append([None, event])
    return found


@every_case
def test_events_with_size_filter_and_search(case):
    def described(made, freed):
        either = made or freed
        owners = (made and owner(made), freed and owner(freed))
        size = abs(either.args["increase_bytes"])
        return (hex(int(either.args["addr"])), kind(either), size, *owners, made is None, freed is None)

    def ours(place, **options):
        return Counter(
            (
                row.address,
                row.kind,
                row.size_bytes,
                row.operator,
                row.freed_by,
                row.start_ns is None,
                row.end_ns is None,
            )
            for row in case.ours.memory("allocations", place=PLACES[place], **options).rows
        )

    for place, events in by_place(case).items():
        plain = [described(*life) for life in lives(events)]
        assert ours(place) == Counter(plain)
        # Our search ignores case.
        found = [row for row in plain if 1024 <= row[2] <= 2**21 and "conv" in f"{row[3]} {row[4]}".lower()]
        assert ours(place, min_bytes=1024, max_bytes=2**21, search="conv") == Counter(found)


@with_their_owners
def test_events_that_visualdl_has_whole(case):
    answers = case.answers_for("pb")
    for place in by_place(case):
        ours = case.ours.memory("allocations", place=PLACES[place]).rows
        for query in ("", "&min_size=1&max_size=2048&search_name=conv"):
            for row in answers[f"memory/memory_events?device_type={place}{query}"]["data"]:
                if row["Duration"] is not None:
                    (match,) = [
                        each
                        for each in ours
                        if each.address == row["MemoryAddr"]
                        and each.lifetime_us
                        and each.start_ns / 1000 == near(row["AllocatedTimestamp"])
                    ]
                    assert [match.end_ns / 1000, match.lifetime_us] == near(
                        [row["FreeTimestamp"], row["Duration"]]
                    )
                    assert kilobytes(match.size_bytes) == row["Size"]
                    assert match.kind == ("allocated" if row["MemoryType"] == "Allocated" else "reserved")
                    assert [match.operator, match.freed_by] == [
                        None if name.startswith("ProfileStep") else name
                        for name in (row["AllocatedEvent"], row["FreeEvent"])
                    ]


def our_operators(case, place):
    return {
        (row.name if row.is_operator else None, row.kind): [
            row.allocations,
            row.frees,
            row.allocated_bytes,
            row.freed_bytes,
            row.net_bytes,
        ]
        for row in case.ours.memory("operators", place=PLACES[place]).rows
    }


@every_case
def test_events_by_operator(case):
    for place, events in by_place(case).items():
        sizes = defaultdict(list)
        for event in events:
            sizes[owner(event), kind(event)].append(event.args["increase_bytes"])
        plain = {}
        for key, changes in sizes.items():
            made, freed = [size for size in changes if size > 0], [-size for size in changes if size < 0]
            plain[key] = [len(made), len(freed), sum(made), sum(freed), sum(changes)]
        assert our_operators(case, place) == plain


@with_their_owners
def test_events_by_operator_as_visualdl_has_them(case):
    keys = ("AllocationCount", "FreeCount", "AllocationSize", "FreeSize", "IncreasedSize")
    for place, events in by_place(case).items():
        theirs = case.answers_for("pb")[f"memory/op_memory_events?device_type={place}"]["data"]
        ours = our_operators(case, place)
        # A step is no owner to us: its own events are outside all operators.
        left_out = {(None, "allocated"), (None, "reserved")}
        left_out |= {(owner(each), kind(each)) for each in events if is_lost(each)}
        assert {
            key: [*row[:2], *map(kilobytes, row[2:])] for key, row in ours.items() if key not in left_out
        } == {
            (row["EventName"], row["MemoryType"].lower()): near([row[key] for key in keys])
            for row in theirs
            if not row["EventName"].startswith("ProfileStep")
        }
