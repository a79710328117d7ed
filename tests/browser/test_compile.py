from playwright.sync_api import expect


def test_coverage_misses_and_the_way_into_trace(tab):
    page = tab.open("compile", run="dynamo_regions")
    expect(page.get_by_role("region", name="Coverage", exact=True)).to_contain_text(
        "3 graphs 3 graph calls 12/15 = 80% ops 74% time"
    )
    assert (tab.tile("Operators captured"), tab.tile("Possible fusions")) == ("80.0%", "9")
    assert [row["Operator"] for row in tab.rows("Missed operators")] == [
        "aten::sort",
        "aten::clamp",
        "aten::is_nonzero",
    ]
    tab.screenshots("compile-regions", whole=True)
    page.get_by_role("radio", name="By worker").check()
    tab.settle()
    assert tab.rows("Workers")[0]["Captured operators"] == "12"
    link = page.get_by_role("table", name="Missed operators").get_by_role("link").first.get_attribute("href")
    assert "view=trace" in link and "event=" in link


def test_inductor_with_breaks_kernels_and_a_step(tab):
    page = tab.open("compile", run="graph_breaks")
    assert (tab.tile("Operators captured"), tab.tile("Graph calls")) == ("–", "18")
    assert [row["Source"] for row in tab.rows("Graph breaks")] == [
        "forward (train.py:124)",
        "forward (train.py:122)",
    ]
    assert "add, gelu, mul" in [row["Fused operators"] for row in tab.rows("Generated kernels")]
    page.get_by_role("button", name="Details").first.click()
    expect(page.locator(".table-detail pre")).to_contain_text("clip (train.py:116)")
    tab.screenshots("compile-inductor", whole=True)
    assert tab.accessibility_faults() == []
    tab.open("compile", run="graph_breaks", step="3")
    assert tab.tile("Graph calls") == "6"


def test_recompilations_nodes_and_no_compiled_code(tab):
    tab.open("compile", run="cpu_recompiles")
    assert tab.tile("Recompilations") == "4"
    assert "bytecode_tracing" in [row["Phase"] for row in tab.rows("Phases")]
    tab.screenshots("compile-recompiles", whole=True)
    page = tab.open("compile", run="fx_markers")
    page.get_by_role("table", name="FX nodes").get_by_role("button", name="Details").first.click()
    expect(page.locator(".table-detail pre")).to_contain_text('models.py", line 47, in forward')
    tab.screenshots("compile-nodes", whole=True)
    page = tab.open("compile", run="lightning_simple")
    expect(page.locator(".empty")).to_contain_text("torch.compile(model)")
