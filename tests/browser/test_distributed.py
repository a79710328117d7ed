import json

import pytest
from playwright.sync_api import expect

from tests.support.hybrid import Hybrid
from tests.support.jobs import Job, planted


def test_the_straggler_and_the_way_to_what_it_was_doing(tab):
    page = tab.open("distributed", run="ddp_straggler")
    expect(page.locator(".answer")).to_contain_text("Rank 2 holds the others up")
    assert (tab.tile("Workers"), tab.tile("Late")) == ("4", "Rank 2")
    # The same job without the fault takes 118 ms a step instead of 290.
    assert float(tab.tile("Gain if fixed").removesuffix(" ms")) == pytest.approx(172, rel=0.1)
    assert tab.rows("Differences")[0]["Name"] == "Dataloader"
    assert ["late" in row["Worker"] for row in tab.rows("Workers")] == [False, False, True, False]
    (collective,) = tab.rows("Collectives")
    assert (collective["Kind"], collective["Calls"]) == ("all_reduce", "16")
    assert tab.rows("Spreads")[0]["Rank 2"].endswith(" ms")
    tab.screenshots("distributed", whole=True)
    assert tab.accessibility_faults() == []

    page.get_by_role("radio", name="Machines and clocks").check()
    assert {row["Compute capability"] for row in tab.rows("Workers")} == {"9.0"}
    page.get_by_role("checkbox", name="Show rank1 in Trace").uncheck()
    expect(page.get_by_role("link", name="Show 3 in Trace")).to_be_visible()
    page.get_by_role("button", name="Select all").click()
    expect(page.get_by_role("link", name="Show 4 in Trace")).to_be_visible()
    page.get_by_role("radio", name="Functions").check()
    expect(page.get_by_role("region", name="Side by side")).to_contain_text("with_stack=True")

    page.get_by_role("table", name="Waits").get_by_role("link").first.click()
    state = tab.state
    assert (state["view"], state["worker"], json.loads(state["workers"])[0]) == ("trace", "rank2", "rank2")
    tab.settle()
    expect(page.locator(".trace-workers")).to_contain_text("4 of 4")
    tab.screenshots("distributed-trace")
    # The others wait about 190 ms, and the transfer takes 19 ms.
    assert 190e6 < float(state["to"]) - float(state["from"]) < 230e6


def test_one_step_and_a_lone_worker(tab):
    page = tab.open("distributed", run="pipeline", step="3")
    assert sorted(row["Calls"] for row in tab.rows("Collectives")) == ["1", "1", "8"]
    tab.screenshots("distributed-pipeline", whole=True)
    page = tab.open("distributed", run="cpu_gpt")
    expect(page.locator(".empty")).to_contain_text("Nothing to compare")


def test_the_heat_map_zooms_into_many_ranks(tmp_path, tab_on):
    Job(66, range(2), layers=1, delay=planted([41], "loader", 3000)).write(tmp_path / "run")
    tab = tab_on(tmp_path)
    page = tab.open("distributed")
    expect(page.locator(".answer")).to_contain_text("Rank 41 holds the others up")
    tab.screenshots("distributed-many", whole=True)
    heat_map = page.get_by_role("img", name="Lag by rank and step")
    heat_map.click(position={"x": 200, "y": 100})
    expect(page.get_by_role("button", name="All ranks")).to_be_visible()
    tab.settle()
    state = tab.state
    assert state["count"] == "2"
    heat_map.click(position={"x": 120, "y": 100})
    assert (tab.state["view"], tab.state["worker"]) == ("trace", f"rank{state['first']}")


def test_a_job_with_three_kinds_of_parallelism(tmp_path, tab_on):
    faults = {9: ("slow_device", 1.6), 14: ("more_work", 1.4)}
    Hybrid(2, 4, 2, micro_batches=2, stage_work={1: 1.2}, faults=faults).write(tmp_path / "run")
    tab = tab_on(tmp_path)
    page = tab.open("distributed")
    expect(page.get_by_role("region", name="Layout")).to_contain_text(
        "2-way pipeline, 4-way data, 2-way tensor"
    )
    assert [(row["Worker"], row["Fault"]) for row in tab.rows("Late ranks")] == [
        ("Rank 9", "Slow device"),
        ("Rank 14", "More work"),
    ]
    assert {row["Parallelism"] for row in tab.rows("Parallelisms")} == {"Pipeline", "Data", "Tensor"}
    assert [(row["Ranks"], "sets the pace" in row["Stage"]) for row in tab.rows("Stages")] == [
        ("0–7", False),
        ("8–15", True),
    ]
    expect(page.get_by_role("region", name="Why communication is exposed")).to_contain_text("micro-batches")
    page.get_by_label("Colour by").select_option("computation")
    expect(page.get_by_role("img", name="Computation by place in the layout")).to_be_visible()
    tab.screenshots("distributed-hybrid", whole=True)
    assert tab.accessibility_faults() == []

    page.get_by_role("table", name="Groups").get_by_role("link").first.click()
    tab.settle()
    assert tab.state["view"] == "trace" and len(json.loads(tab.state["workers"])) > 1
    page.locator(".trace-workers summary").click()
    page.get_by_role("button", name="Select all").click()
    expect(page.locator(".trace-workers")).to_contain_text("16 of 16")
    tab.settle()
    expect(page.locator(".trace-offsets")).to_contain_text("Clocks corrected to agree with rank")
    tab.screenshots("distributed-hybrid-trace")
