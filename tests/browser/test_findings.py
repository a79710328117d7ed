from playwright.sync_api import expect

from tests.support.traces import Trace


def test_the_overview_leads_to_the_function_and_its_place_in_trace(tab):
    page = tab.open("overview", run="gpt_sync_bound")
    first = page.get_by_role("region", name="Fix first").locator(".finding").first
    expect(first).to_contain_text("aten::item makes the host wait")
    expect(first).to_contain_text("log_gradient_norms")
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


def test_a_healthy_run_gets_a_sentence(tab):
    page = tab.open("findings", run="gpt_eager")
    expect(page.locator(".answer")).to_contain_text("Nothing major was found. The device computes for 98")


def test_a_name_from_the_trace_stays_text(new_tab, start_tensorboard, tmp_path):
    name = "<img src=x onerror=alert(1)>"
    Trace().step(1, 0, 1000).loader(0, 900).frame(f"a.py(1): {name}", 1, 800).write(tmp_path / "w.json")
    tab = new_tab(start_tensorboard("--logdir", tmp_path))
    page = tab.open("findings")
    expect(page.locator(".finding")).to_contain_text(name)
    assert page.locator("main img").count() == 0
