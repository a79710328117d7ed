from playwright.sync_api import expect


def test_the_path_is_summed_in_idle_and_lit_in_trace(tab):
    page = tab.open("idle", run="gpt_sync_bound")
    path = tab.api("idle/critical_path", run="gpt_sync_bound")
    section = page.get_by_role("region", name="Critical path")
    expect(section).to_contain_text(path["answer"])
    assert tab.rows("Path operators")[0]["Operator"] == path["operators"][0]["name"]
    assert tab.accessibility_faults() == []
    section.scroll_into_view_if_needed()
    tab.screenshots("critical-path-idle")

    section.get_by_role("link", name="Highlight in Trace").click()
    toggle = page.get_by_role("checkbox", name=f"Critical path of step {path['step']}")
    expect(toggle).to_be_checked()
    tab.settle()
    tab.screenshots("critical-path-trace")
    timeline = page.locator(".trace-body")
    lit = timeline.screenshot()
    toggle.click()
    tab.settle()
    assert "critical_path" not in tab.state
    assert timeline.screenshot() != lit
