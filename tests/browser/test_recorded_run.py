"""A run of `profboard record`, whose one span has a light and a detailed recording."""

from playwright.sync_api import expect

from tests.support.samples import REPOSITORY

RUN = REPOSITORY / "tests/record/version_1_run"


def test_links_lead_to_the_recording_that_they_came_from(tab_on):
    tab = tab_on(RUN)
    page = tab.open("source")
    page.get_by_role("row").filter(has_text="log").locator("a[href*='view=trace']").first.click()
    page = tab.settle()
    assert tab.state["detailed"] == "1"
    expect(page.get_by_text("train.py(14): log").first).to_be_visible()
    tab.screenshots("recorded_run")

    page.get_by_role("checkbox", name="With stacks").uncheck()
    page = tab.settle()
    assert not {"detailed", "event"} & tab.state.keys()
    expect(page.get_by_role("checkbox", name="Python frames")).to_have_count(0)

    page = tab.open("operators")
    assert "detailed" not in page.locator("main a[href*='view=trace']").first.get_attribute("href")
    tab.open("compare", base=".")
    assert tab.tile("Change without the profiler")
    tab.screenshots("recorded_run_compare")
