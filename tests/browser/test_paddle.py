"""Paddle profiles in the page. The figures are VisualDL's or Paddle's own for the same recordings."""

from playwright.sync_api import expect

from tests.browser.demo_traces import shown_time
from tests.support.paddle import sample_run


def test_phases_stages_and_time_units_of_a_real_run(tab):
    page = tab.open("overview", run="paddle_pb")
    phases = {row["Phase"]: row for row in tab.rows("Phases")}
    assert (phases["Forward"]["Calls"], shown_time(phases["Forward"]["Total"])) == ("8", 6320.22)
    assert [row["Range"] for row in tab.rows("User ranges")] == ["my_accuracy"]
    expect(page.get_by_text("Host time: ")).to_contain_text("to 3.89 ms a step")
    tab.screenshots("paddle-overview", whole=True)
    for unit, text in {"ns": "6,320,2", "us": "6,320", "ms": "6.32", "s": "0.00632"}.items():
        tab.open("overview", run="paddle_pb", unit=unit)
        assert tab.rows("Phases")[1]["Total"].startswith(text)

    page = tab.open("operators", run="paddle_json", by="total")
    ranking = page.get_by_role("list", name="Top operators by host total time")
    convolution = ranking.get_by_role("link", name="conv2d dygraph")
    for stage in ("shape inference", "compute", "node creation", "other"):
        expect(convolution.locator(f"[title^='{stage}: ']")).to_be_visible()
    expect(ranking).to_contain_text("other operators")
    tab.screenshots("paddle-operators", whole=True)
    page.get_by_role("searchbox", name="Search operators").fill("conv2d dygraph")
    page.get_by_role("button", name="Details").click()
    tab.settle()
    assert {row["Children and kernels"] for row in tab.rows("Inside conv2d dygraph")} == {
        f"conv2d {part}" for part in ("infer_meta", "kernel launch", "node_creation")
    }
    expect(tab.open("kernels", run="paddle_json").locator(".empty")).to_contain_text("ProfilerTarget.GPU")


def test_the_device_side(tab_on):
    tab = tab_on(sample_run("synthetic_gpu_pb"))
    tab.open("overview")
    assert tab.tile("Occupancy") == "6.8%"
    tab.screenshots("paddle-gpu-overview", whole=True)
    tab.open("operators", by="total", group="shapes")
    assert "input: 32×8×16×16" in {row["Input shapes"] for row in tab.rows("Operators")}
    tab.screenshots("paddle-gpu-operators", whole=True)
    tab.open("kernels")
    assert shown_time(tab.rows("Kernels")[0]["Total"]) == 3134.25
    tab.screenshots("paddle-gpu-kernels", whole=True)
