"""The step picker, the means for a step and the causes, on a trace whose figures are known."""

import pytest
from playwright.sync_api import expect

from tests.support.traces import Trace

VIEWS = "overview findings operators kernels memory distributed trace idle source compile actions compare"


def job(kernels_us):
    """A warm-up kernel of 500 µs, and then steps of 1 ms, each with one kernel and 50 µs in its operator."""
    trace = Trace().operator("aten::mm", 0, 55).kernel("gemm", 60, 500, (10, 5))
    for step, length in enumerate(kernels_us, 1):
        at = 1000 * step
        trace.step(step, at, 1000).operator("aten::mm", at, 55).kernel("gemm", at + 60, length, (at + 10, 5))
    return trace


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    logs = tmp_path_factory.mktemp("logs")
    job([100, 300]).write(logs / "fast/w.1.pt.trace.json")
    job([400, 600]).write(logs / "slow/w.1.pt.trace.json")
    return logs


def cells(tab, table, *titles):
    return [tab.rows(table)[0].get(title) for title in titles]


def test_the_picker_chooses_what_sums_and_means_are_over(logs, tab_on):
    tab = tab_on(logs)
    page = tab.open("kernels", run="fast")
    picker = page.get_by_role("combobox", name="Step", exact=True)
    expect(picker).to_have_value("All steps")
    picker.click()
    expect(page.get_by_role("listbox").get_by_role("option")).to_have_text(
        ["All steps", "Whole recording", "1", "2"]
    )
    picker.press("Escape")
    assert cells(tab, "Kernels", "Calls", "Per step", "Total") == ["2", "200 µs", "400 µs"]
    expect(page.get_by_role("list", name="Top kernels")).to_contain_text("200 µs")
    page.get_by_role("button", name="Per step", exact=True).focus()
    expect(page.get_by_role("tooltip")).to_contain_text("over 2 steps")
    tab.pick("Step", "2")
    assert cells(tab, "Kernels", "Calls", "Per step", "Total") == ["1", None, "300 µs"]
    tab.pick("Step", "whole")
    assert cells(tab, "Kernels", "Calls", "Per step", "Total") == ["3", None, "900 µs"]

    page.get_by_role("table", name="Kernels").get_by_role("link").click()
    assert (tab.state["view"], tab.state["step"]) == ("trace", "whole")
    expect(page.get_by_role("link", name="Download trace")).to_be_visible()
    for view in VIEWS.split():
        tab.open(view, run="fast", step="whole")
        expect(page.get_by_role("alert")).to_have_count(0)

    tab.open("operators", run="fast")
    titles = ["Host self per step", "Host self", "Device self per step", "Device self"]
    assert cells(tab, "Operators", *titles) == ["50.0 µs", "100 µs", "200 µs", "400 µs"]
    page.get_by_role("radio", name="Per step").check()
    assert cells(tab, "Operators", "Calls per step", "Host total per step", "Calls") == ["1", "55.0 µs", None]


def test_a_cause_has_one_name_colour_and_time_in_every_view(logs, tab_on):
    def shown(holder, name="Running Python"):
        item = holder.locator("li, tr", has_text=name)
        return item.locator(".swatch").evaluate("each => each.style.background"), item

    tab = tab_on(logs)
    page = tab.open("overview", run="fast")
    expect(page.locator(".tile").first).to_contain_text("from the profiler's steps")
    causes = page.get_by_role("region", name="Causes")
    expect(shown(causes, "Compute")[1]).to_contain_text("200 µs")
    # What is left of the step after the operator, the wait for the kernel's start and the kernel.
    colour, python = shown(causes)
    expect(python).to_contain_text("740 µs")
    tab.open("idle", run="fast")
    in_idle = shown(page.get_by_role("region", name="Why"))
    expect(in_idle[1]).to_contain_text("740 µs")
    tab.open("compare", run="slow", base="fast")
    in_compare = shown(page.get_by_role("table", name="Change by cause"))
    expect(in_compare[1]).to_contain_text("740 µs → 440 µs")
    assert colour == in_idle[0] == in_compare[0]

    tab.pick("Base step", "whole")
    assert tab.state["base_step"] == "whole"
    expect(page.locator(".tile").first).to_contain_text("The whole recording")


def test_time_of_lost_work_is_shown_as_unknown(tmp_path, tab_on):
    trace = job([100, 300, 200])
    trace.events = [
        event for event in trace.events if (event.get("cat"), event.get("dur")) != ("kernel", 300)
    ]
    trace.write(tmp_path / "w.1.pt.trace.json")
    tab = tab_on(tmp_path)
    page = tab.open("overview", step="2")
    expect(page.locator(".answer")).to_contain_text("The step time is unknown")
    assert tab.tile("Step time") == "–"
    tab.pick("Step", "whole")
    for region in ("Causes", "Device time"):
        expect(page.get_by_role("region", name=region, exact=True)).to_contain_text("Work not recorded")
    tab.pick("Step", "1")
    expect(page.get_by_text("Work not recorded")).to_have_count(0)
