from playwright.sync_api import expect

from tests.browser.demo_traces import events, shown_time
from tests.support.traces import Trace


def test_from_the_answer_to_the_blocking_call(tab):
    page = tab.open("idle", run="gpt_sync_bound")
    expect(page.locator(".answer")).to_contain_text("log_gradient_norms")
    mean_step = tab.api("overview", run="gpt_sync_bound")["devices"][0]["split"]
    assert mean_step["idle_us"] == shown_time(tab.tile("Idle per step"))
    expect(page.get_by_role("region", name="Why").get_by_role("listitem").first).to_contain_text(
        "After a blocking call"
    )
    assert tab.rows("Events")[0]["Source"].startswith("log_gradient_norms")
    waits = [e for e in events("gpt_sync_bound", "cuda_runtime") if e["name"] == "cudaStreamSynchronize"]
    top = tab.rows("Blocking calls")[0]
    assert (top["Call"], top["Kind"], top["Calls"]) == ("aten::item", "Scalar", str(len(waits)))
    tab.screenshots("idle", whole=True)
    assert tab.accessibility_faults() == []

    page.get_by_role("radio", name="Worth optimising").check()
    ranking = page.get_by_role("table", name="Events worth optimising")
    assert "view=trace" in ranking.get_by_role("link").first.get_attribute("href")

    page.get_by_role("radio", name="Gaps").check()
    expect(page.get_by_role("region", name="Where")).to_contain_text(f"of {tab.tile('Gaps')} rows")
    with tab.window.expect_download() as download:
        page.get_by_role("button", name="Export CSV of gaps").click()
    assert f"{len(download.value.path().read_text().splitlines()) - 1:,}" == tab.tile("Gaps")
    tab.screenshots("idle-gaps", whole=True)
    page.get_by_role("radio", name="All host events").check()
    page.get_by_role("searchbox", name="Search host events").fill("cudaStreamSync")
    expect(page.get_by_role("region", name="Where")).to_contain_text(f"{len(waits)} rows")

    tab.pick("Run", "cpu_gpt")
    expect(page.locator(".empty")).to_contain_text("ProfilerActivity.CUDA")


def test_devices_and_the_chart(tmp_path, tab_on):
    trace = Trace().step(1, 0, 100).kernel("a", 10, 10, (0, 1)).kernel("b", 10, 80, (5, 1), device=1)
    trace.write(tmp_path / "w.1.pt.trace.json")
    tab = tab_on(tmp_path)
    page = tab.open("idle")
    assert tab.tile("Idle in all") == "20.0 µs"
    page.get_by_role("combobox", name="Device").select_option("0")
    tab.reload()
    assert tab.tile("Idle in all") == "90.0 µs"
    tab.page.get_by_role("img", name="Queue depth over time").click()
    assert tab.state["view"] == "trace" and 40_000 < int(tab.state["from"]) < int(tab.state["to"]) < 60_000
