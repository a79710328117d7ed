from playwright.sync_api import expect

from tests.support.graphs import GEMM, capture, decoding, model
from tests.support.traces import Trace

ONE_LINE_PIXELS = 50


def test_latency_by_stage(tmp_path, tab_on):
    trace = Trace().range("step[EXTEND bs=1 toks=512]", 0, 9000)
    for at, length in enumerate([1000, 1200, 3000]):
        trace.range("step[DECODE bs=1]", 10_000 + 4000 * at, length)
    trace.write(tmp_path / "serving/worker0.pt.trace.json")
    tab = tab_on(tmp_path)
    page = tab.open()
    assert [(row["Stage"], row["Steps"], row["Median"], row["p99"]) for row in tab.rows("Stages")] == [
        ("Prefill", "1", "9.00 ms", "9.00 ms"),
        ("Decode", "3", "1.20 ms", "3.00 ms"),
    ]
    assert tab.accessibility_faults() == []
    tab.screenshots("serving-latency")
    page.get_by_role("table", name="Stages").get_by_role("link", name="Step 4").click()
    assert (tab.state["view"], tab.state["step"]) == ("trace", "4")


def test_from_a_decode_steps_costliest_kernel_to_its_operator(tmp_path, tab_on):
    def nodes(size):
        return [node._replace(us=node.us * (4 + size // 8)) for node in model(size)]

    sizes = [8] * 6 + [16] * 3 + [32]
    trace = decoding([(size, nodes(size)) for size in sizes], start=20_000, every=500)
    trace.range("execute_context_1(900)_generation_0(0)", 0, 50).kernel("prefill_gemm", 20, 19_900, (5, 5))
    trace.write(tmp_path / "serving/rank0.1.pt.trace.json")
    for size in (8, 16, 32):
        capture(nodes(size)).write(tmp_path / f"serving/capture_traces/rank0.{size}.pt.trace.json")
    tab = tab_on(tmp_path)
    page = tab.open()
    assert tab.tile("Time per token") == "500 µs"
    assert [(row["Batch size"], row["Steps"]) for row in tab.rows("Batch sizes")] == [
        ("8", "6"),
        ("16", "3"),
        ("32", "1"),
    ]
    assert tab.rows("Slowest steps")[0]["Cause"] == "Compute"
    assert [row["Stage"] for row in tab.rows("Steps")[:2]] == ["Prefill", "Decode"]
    assert tab.accessibility_faults() == []
    tab.screenshots("serving-overview", whole=True)

    page = tab.open("kernels")
    assert tab.rows("Kernels")[0]["Kernel"] == "prefill_gemm"
    tab.pick("Step", "decode")
    assert (tab.state["step"], tab.rows("Kernels")[0]["Kernel"]) == ("decode", GEMM)
    assert [row["Capture"] for row in tab.rows("Graphs")] == ["Found"] * 3
    page.get_by_role("table", name="Graphs").get_by_role("button", expanded=False).first.click()
    top = tab.rows("Kernels of Graph 1")[0]
    assert (top["Kernel"], top["Operator"], top["Input shapes"]) == (GEMM, "aten::mm", "8×4096, 4096×4096")
    tab.screenshots("serving-kernels", whole=True)
    page.get_by_role("table", name="Kernels", exact=True).get_by_role("link").first.click()
    tab.settle()
    assert tab.state["view"] == "trace"
    expect(page.get_by_text("aten::mm").first).to_be_visible()
    expect(page.get_by_text("[32, 4096]")).to_be_visible()
    tab.screenshots("serving-kernel")
    page.get_by_text("aten::mm").first.click()
    expect(page.get_by_text("when the graph was captured")).to_be_visible()
    tab.screenshots("serving-operator")


def test_any_repeated_range_can_be_the_step(tab):
    asked = []
    tab.window.on("request", lambda request: asked.append(request.url))
    page = tab.open(run="resnet_input_bound")
    assert not [url for url in asked if "step_ranges" in url]
    assert page.locator(".topbar").bounding_box()["height"] < ONE_LINE_PIXELS

    ranges = tab.api("overview/step_ranges", run="resnet_input_bound")["rows"]
    chosen = max(ranges, key=lambda row: len(row["name"]))
    tab.pick("Split steps by", chosen["name"])
    assert tab.state["step_range"] == chosen["name"]
    assert tab.rows("Stages")[0]["Steps"] == str(chosen["calls"])
    assert page.locator(".topbar").bounding_box()["height"] < ONE_LINE_PIXELS
    assert page.locator(".topbar").evaluate("bar => bar.scrollWidth <= bar.clientWidth")
    page.get_by_role("combobox", name="Split steps by").click()
    tab.screenshots("serving-picker")
    page.get_by_role("option", name="Automatic").click()
    expect(page.get_by_role("region", name="Latency")).to_be_hidden()


def test_graph_replays(tab):
    page = tab.open("kernels", run="gpt_cuda_graphs")
    graph = tab.api("kernels", run="gpt_cuda_graphs")["graphs"][0]
    row = tab.rows("Graphs")[0]
    assert (row["Graph"], row["Replays"]) == (graph["name"], str(graph["replays"]))
    page.get_by_role("table", name="Graphs").get_by_role("button", expanded=False).first.click()
    assert tab.rows(f"Kernels of {graph['name']}")[0]["Calls per replay"] == str(graph["kernels"][0]["calls"])
    tab.screenshots("serving-graphs", whole=True)
