from playwright.sync_api import expect

from tests.support.traces import Trace


def test_the_overview_leads_to_the_function_and_its_place_in_trace(tab):
    page = tab.open("overview", run="resnet_input_bound")
    first = page.get_by_role("region", name="Fix first").locator(".finding").first
    expect(first).to_contain_text("The step waits for data")
    expect(first).to_contain_text("__getitem__")
    expect(first).to_contain_text("% gain")
    expect(first).to_contain_text("The data loader takes")
    tab.screenshots("findings-overview")
    first.get_by_role("link", name="Show in Trace").click()
    assert tab.state["view"] == "trace"
    assert int(tab.state["from"]) < int(tab.state["to"])


def test_findings_are_listed_in_order(tab):
    page = tab.open("findings", run="memory_leak")
    titles = page.locator(".finding h3").all_inner_texts()
    assert titles[:2] == ["Memory ran out on device 0", "Memory on device 0 grows by 512 MiB a step"]
    assert tab.accessibility_faults() == []
    tab.screenshots("findings")
    page.get_by_role("link", name="Open Memory").first.click()
    assert tab.state["view"] == "memory"


def test_a_run_without_a_major_finding_says_so(tab):
    page = tab.open("findings", run="gpt_compiled")
    expect(page.locator(".answer")).to_contain_text("No fix would gain a tenth of the step.")


def test_a_name_from_the_trace_stays_text(tab_on, tmp_path):
    name = "<img src=x onerror=alert(1)>"
    Trace().step(1, 0, 1000).loader(0, 900).frame(f"a.py(1): {name}", 1, 800).write(tmp_path / "w.json")
    tab = tab_on(tmp_path)
    page = tab.open("findings")
    expect(page.locator(".finding")).to_contain_text(name)
    assert page.locator("main img").count() == 0


def test_the_plan_leads_to_its_prediction(tab):
    page = tab.open("findings", run="resnet_input_bound")
    plan = tab.rows("Plan")
    assert plan[0]["With this fixed"] == "The step waits for data"
    expect(page.locator(".finding-code").first).to_contain_text("num_workers=4")
    assert tab.accessibility_faults() == []
    tab.screenshots("findings-plan")
    page.get_by_role("region", name="The plan").get_by_role("link", name="Show in What if").click()
    expect(page.locator(".answer")).to_contain_text(f"takes about {plan[-1]['Step after it']}")
