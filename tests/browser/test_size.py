"""Lists too long for one reply: the page asks for what it shows."""

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import lent, running_tensorboard, tab_in_own_window
from tests.support.long_lists import ACTIONS, EXPERTS, NAMES, OPERATOR_ROWS, SLOW_STEP, STEPS, write_runs


@pytest.fixture(scope="module")
def long_tab(browser, tmp_path_factory):
    flags = ["--logdir", write_runs(tmp_path_factory.mktemp("logs"))]
    with (
        running_tensorboard(tmp_path_factory.mktemp("tensorboard"), flags) as url,
        tab_in_own_window(browser, url) as tab,
    ):
        yield tab


@pytest.fixture
def tab(long_tab):
    """A reply of 1 MB or more fails the test."""
    with lent(long_tab):
        yield long_tab
        sizes = long_tab.page.evaluate(
            "performance.getEntriesByType('resource').map(r => [r.decodedBodySize, r.name])"
        )
    assert 0 < max(each for each in sizes if "/static/" not in each[1])[0] < 1e6


def test_a_long_table_is_sorted_searched_paged_and_exported_whole(tab):
    page = tab.open("operators", run="names")
    ranking = page.get_by_role("list", name="Top operators by host self time")
    expect(ranking.get_by_role("link").first).to_contain_text(f"op{NAMES - 101}")
    assert tab.rows("Operators")[0]["Operator"] == "op0"
    page.get_by_role("button", name="Host total", exact=True).click()
    page.get_by_role("button", name="Next", exact=True).click()
    tab.settle()
    assert tab.rows("Operators")[0]["Operator"] == f"op{NAMES - 201}"
    expect(page.get_by_text(f"201–400 of {OPERATOR_ROWS:,} rows")).to_be_visible()
    tab.screenshots("paged")
    assert tab.accessibility_faults() == []

    _, exported = tab.export("Operators")
    assert [float(row["host_total_us"]) for row in exported] == [*range(NAMES, 0, -1), 0.5, 0.25]

    page.get_by_role("radio", name="By input shapes").check()
    assert [row["Input shapes"] for row in tab.search("Operators", "op 2345×1024 ")] == ["2345×1024, []"]


def test_a_chart_of_many_steps_leads_to_the_slow_one(tab):
    page = tab.open("overview", run="steps")
    chart = page.get_by_role("img", name="Device time in each step")
    expect(page.get_by_text("Each column is the tallest of 4 steps").first).to_be_visible()
    expect(page.get_by_text("from 100 µs to 900 µs a step")).to_be_visible()
    assert [row["Step time"] for row in tab.search("Steps", f"Step {SLOW_STEP}")] == ["900 µs"]
    tab.screenshots("binned", whole=True)
    for _ in ("the bin", "the step"):
        chart.scroll_into_view_if_needed()
        chart.click(position=chart.evaluate(TALLEST))
        tab.settle()
    expect(page.locator("[aria-current=page]")).to_have_text("Trace")
    assert (tab.state["from"], tab.state["to"]) == (str(SLOW_STEP * 100_000), str((SLOW_STEP + 9) * 100_000))


# Of the columns' coloured pixels, the middle one in the highest line.
TALLEST = """chart => {
    const canvas = chart.querySelector("canvas"), {width, height} = canvas;
    const {data} = canvas.getContext("2d").getImageData(0, 0, width, height);
    const y = Math.round(height * 0.4), xs = [];
    for (let x = 0; x < width; x++) {
        const [red, , blue, alpha] = data.subarray(4 * (y * width + x));
        if (alpha > 60 && Math.abs(blue - red) > 60) xs.push([alpha, x]);
    }
    const most = Math.max(...xs.map(([alpha]) => alpha)), solid = xs.filter(([alpha]) => alpha === most);
    return {x: solid[solid.length >> 1][1] + 0.5, y};
}"""


def test_the_step_picker_finds_any_of_many_steps(tab):
    many = {"steps": [{"name": "0", "incomplete": False}], "warnings": [], "cut_lists": {"steps": STEPS}}
    tab.window.route("**/profiler/steps?*paged=steps*", lambda route: route.fulfill(json=many))
    page = tab.open("overview", run="steps")
    page.get_by_role("combobox", name="Step", exact=True).fill(str(SLOW_STEP))
    page.get_by_role("option", name=str(SLOW_STEP)).click()
    tab.settle()
    assert tab.tile("Step time") == "900 µs"


def test_an_action_among_thousands_shows_its_own_functions(tab):
    page = tab.open("actions", run="actions")
    longest = page.get_by_role("list", name="Longest actions").get_by_role("listitem").first
    expect(longest).to_contain_text(f"action{ACTIONS - 1}")
    assert [row["Total"] for row in tab.search("Actions", "action1999")] == ["2.00 s"]
    page.get_by_role("button", name="Details").click()
    tab.settle()
    assert [row["Function"][-11:-1] for row in tab.rows("Functions")] == ["first_1999", "econd_1999"]


def test_a_function_too_small_for_the_graph_has_its_callers(tab):
    page = tab.open("source", run="functions")
    assert [row["Host self"] for row in tab.search("Functions", "f7 (model.py:7)")] == ["8.00 µs"]
    page.get_by_role("button", name="Details").click()
    tab.settle()
    assert tab.rows("Callers of model.py(7): f7") == [
        {"Called by": "odd (train.py:2)", "Host time": "8.00 µs"}
    ]


def test_of_thousands_of_modules_the_tree_has_the_largest_and_the_list_has_all(tab):
    page = tab.open("source", run="modules", table="modules")
    expect(page.get_by_text(f"The tree leaves out {2 * EXPERTS + 1 - 1200:,} small modules.")).to_be_visible()
    page.get_by_role("button", name="Expert_602", exact=True).click()
    names = [row["Module"] for row in tab.rows("Modules")]
    # Expert_N takes N + 5 µs and Linear_N two less, so 1,198 take 605 µs or more. Of a tie, the first stays.
    assert names[:6] == ["Mixture_0", *(f"Expert_{number}" for number in range(599, 603)), "Linear_602"]
    page.get_by_role("radio", name="By module").check()
    assert [row["Host total"] for row in tab.search("Modules", "Linear_0")] == ["3.00 µs"]


def test_the_roofline_of_thousands_of_shapes(tab):
    page = tab.open("operators", run="modules", peak_tflops="1000", peak_gbps="1000000")
    roofline = page.get_by_role("region", name="Roofline")
    expect(roofline.get_by_role("img", name="Achieved TFLOP/s")).to_be_visible()
    expect(roofline.get_by_role("listitem").get_by_role("link")).to_contain_text(["aten::copy_", "aten::mm"])


def test_the_module_picker_finds_any_of_many_modules(tab):
    many = {"phases": [], "classes": ["Linear"], "modules": [], "cut_lists": {"modules": 2 * EXPERTS + 1}}
    tab.window.route("**/operators/filters?*paged=modules*", lambda route: route.fulfill(json=many))
    page = tab.open("operators", run="modules")
    page.get_by_role("combobox", name="Module", exact=True).fill("Linear_1199")
    page.get_by_role("option", name="Linear_1199").click()
    tab.settle()
    assert [(row["Operator"], row["Host self"]) for row in tab.rows("Operators")] == [("aten::mm", "1.20 ms")]
