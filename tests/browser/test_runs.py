"""The table of all runs."""

from playwright.sync_api import expect

from tests.support.traces import Trace


def test_many_runs_load_when_asked_sort_and_go_to_compare(tmp_path, tab_on):
    for number in range(24):
        trace = Trace().step(1, 0, 1000 + 100 * number).operator("aten::mm", 0, 50)
        trace.kernel("gemm", 60, 500, (10, 5)).write(tmp_path / f"run{number:02}" / "w.pt.trace.json")
    (tmp_path / "run03" / "w.pt.trace.json").write_text('{"traceEvents": 3}')
    tab = tab_on(tmp_path)
    tab.allow_error("status of 422")
    page = tab.open("runs")
    answer = page.locator(".answer")
    expect(answer).to_contain_text("19 of 24 runs are loaded", timeout=60_000)
    expect(answer).to_contain_text("1 could not be read")
    first = tab.rows("Runs")[0]
    assert (first["Run"], first["Step time"], first["Utilisation"]) == ("run00", "1.00 ms", "50.0%")
    assert tab.accessibility_faults() == []

    page.get_by_role("button", name="Step time").click()
    expect(page.locator(".table-row").first).to_contain_text("run19")
    page.get_by_role("searchbox").fill("run21")
    expect(answer).to_contain_text("20 of 24")
    page.get_by_role("searchbox").fill("")
    page.get_by_role("button", name="Load the other 3").click()
    expect(answer).to_contain_text("23 of 24")
    assert [row["Run"] for row in tab.rows("Runs")[:2]] == ["run23", "run22"]

    page.get_by_label("Compare run22").check()
    page.get_by_label("Compare run23").check()
    tab.screenshots("runs")
    page.get_by_role("button", name="Compare", exact=True).first.click()
    tab.settle()
    assert [tab.state[key] for key in ("view", "base", "run")] == ["compare", "run22", "run23"]
    expect(answer).to_contain_text("3.30 ms")
