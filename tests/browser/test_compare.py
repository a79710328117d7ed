from playwright.sync_api import expect

from profboard.cli.main import main
from tests.browser.demo_traces import DEMO, events


def test_pick_a_base_see_what_was_fused_and_swap(tab):
    page = tab.open("compare", run="gpt_compiled")
    tab.screenshots("compare-start")
    page.get_by_role("button", name="gpt_eager", exact=True).click()
    tab.settle()
    expect(page.locator(".answer")).to_contain_text("faster")
    expect(page.get_by_role("table", name="Change by phase")).to_contain_text("Backward")
    expect(page.get_by_role("table", name="Change by device category")).to_contain_text("Compute")
    assert tab.accessibility_faults() == []
    tab.screenshots("compare", whole=True)

    page.get_by_role("radio", name="Kernels").check()
    tab.screenshots("compare-kernels", whole=True)
    page.get_by_role("searchbox").fill("GeluBackward")
    expect(page.get_by_role("table", name="Kernels")).not_to_contain_text("aten::cat")
    (row,) = tab.rows("Kernels")
    assert (row["Mark"], row["Launched by"], row["New calls"]) == (
        "Removed, fused",
        "aten::gelu_backward",
        "0",
    )
    assert not any("GeluBackward" in event["name"] for event in events("gpt_compiled", "kernel"))

    before = tab.tile("Base step"), tab.tile("New step")
    page.get_by_role("button", name="Swap sides").click()
    expect(page.locator(".answer")).to_contain_text("slower")
    assert (tab.tile("New step"), tab.tile("Base step")) == before
    assert (tab.state["run"], tab.state["base"]) == ("gpt_eager", "gpt_compiled")


def test_a_removed_kernel_links_into_the_base_trace(tab):
    page = tab.open("compare", run="gpt_compiled", base="gpt_eager")
    page.get_by_role("row").filter(has_text="Removed").first.get_by_role("link").click()
    tab.settle()
    assert (tab.state["view"], tab.state["run"]) == ("trace", "gpt_eager")


def test_only_device_work_has_a_launching_operator(tab):
    page = tab.open("compare", run="cpu_input_bound", base="cpu_gpt")
    expect(page.get_by_text("Operator, on the host").first).to_be_visible()
    launched_by = page.get_by_role("columnheader", name="Launched by")
    expect(launched_by).to_have_count(0)
    tab.open("compare", run="gpt_compiled", base="gpt_eager")
    expect(launched_by).to_have_count(1)


def test_findings_that_came_and_a_profile_against_itself(tab):
    page = tab.open("compare", run="cpu_input_bound", base="cpu_gpt", table="operators")
    expect(page.locator(".answer")).to_contain_text("Data loading adds")
    expect(page.locator(".compare-findings li").first).to_contain_text("New")
    assert tab.accessibility_faults() == []
    tab.screenshots("compare-cpu", whole=True)
    tab.pick("Base run", "cpu_input_bound")
    expect(page.locator(".answer")).to_contain_text("No change")
    tab.pick("Base step", tab.api("steps", run="cpu_input_bound")["steps"][0]["name"])
    expect(page.locator(".answer")).not_to_contain_text("No change")
    tab.pick("Base run", "lightning_simple")
    expect(page.locator(".answer")).to_contain_text("no times to compare")


def test_the_report_needs_no_script_and_follows_the_theme(browser, tmp_path):
    file = tmp_path / "report.html"
    assert main(["report", str(DEMO / "cpu_input_bound"), "-o", str(file)]) == 0
    with browser.new_context(java_script_enabled=False, color_scheme="dark") as context:
        page, requests = context.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())
        expect(page.locator("article.major").first).to_contain_text("__getitem__")
        expect(page.locator("body")).to_have_css("color", "rgb(231, 233, 237)")
        page.emulate_media(media="print")
        expect(page.locator("body")).to_have_css("color", "rgb(29, 35, 43)")
    assert requests == [file.as_uri()]
