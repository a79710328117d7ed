import pickle
import re

from playwright.sync_api import expect

from tests.support.memory import MIB, action, frames, segment, snapshot

LEAK = {"run": "memory_leak"}


def choose(tab, group, option):
    tab.page.get_by_role("radiogroup", name=group).get_by_text(option, exact=True).click()
    tab.settle()


def test_the_leak_is_explained_from_its_trace(tab):
    page = tab.open("memory", **LEAK)
    answer = page.locator(".answer")
    expect(answer).to_contain_text("a request for 512 MiB failed with 8.82 GiB allocated")
    expect(answer).to_contain_text("grows by 512 MiB a step; step (train.py:180)")
    assert tab.tile("Peak allocated") == "8.97 GiB"
    assert tab.rows("Failed requests")[0]["Requested"] == "512 MiB"
    assert "Before the recording" in [row["Operator"] for row in tab.rows("Holders")]
    assert tab.accessibility_faults() == []
    tab.screenshots("memory", whole=True)

    choose(tab, "Group by", "Function")
    assert tab.rows("Holders")[0]["Function"] == "step (train.py:180)"
    choose(tab, "Details", "Growth")
    assert tab.rows("Never freed")[0]["Per step"] == "512 MiB"
    assert [row["Growth"] for row in tab.rows("Steps")][:7] == ["+512 MiB"] * 7
    tab.screenshots("memory-growth", whole=True)
    choose(tab, "Details", "Operators")
    assert tab.rows("Operators")[0]["Operator"] == "aten::_to_copy"


def test_a_drag_zooms_and_a_click_picks_a_moment(tab):
    page = tab.open("memory", **LEAK)
    end = tab.api("memory/curve", buckets=1, **LEAK)["end_ns"]
    page.locator(".memory-plot").scroll_into_view_if_needed()
    box, mouse = page.locator(".memory-drag").bounding_box(), tab.window.mouse
    y = box["y"] + box["height"] / 2
    mouse.move(box["x"] + box["width"] / 4, y)
    mouse.down()
    mouse.move(box["x"] + box["width"] / 2, y, steps=3)
    mouse.up()
    tab.settle()
    assert abs(int(tab.state["from"]) / end - 0.25) < 0.01
    assert abs(int(tab.state["to"]) / end - 0.5) < 0.01

    mouse.click(box["x"] + box["width"] / 2, y)
    tab.settle()
    assert abs(int(tab.state["at"]) / end - 0.375) < 0.01
    allocated = tab.api("memory/holders", at_ns=tab.state["at"], **LEAK)["allocated_bytes"]
    expect(page.locator(".memory-moment")).to_contain_text(f"{allocated / 2**30:.2f} GiB allocated")
    link = page.get_by_role("link", name="Open in Trace")
    expect(link).to_have_attribute("href", re.compile(f"view=trace.*from={tab.state['from']}"))
    tab.screenshots("memory-zoomed", whole=True)

    page.get_by_role("button", name="Reset").click()
    page.get_by_role("button", name="Go to the peak").click()
    expect(page.locator(".memory-moment")).to_contain_text("8.97 GiB allocated")
    tab.pick("Step", "2")
    assert tab.tile("Peak allocated") == "6.82 GiB"
    page.get_by_role("link", name="Open in Trace").click()
    page.wait_for_selector("[data-view=trace]")
    step = tab.api("memory/growth", **LEAK)["steps"][2]
    assert int(tab.state["from"]) == step["start_ns"]


def test_picking_a_step_forgets_the_zoom_and_the_moment(tab):
    page = tab.open("memory", at=1000, to=5_000_000, **LEAK)
    tab.pick("Step", "2")
    assert not tab.state.keys() & {"at", "to"}
    expect(page.locator(".memory-moment")).to_contain_text("6.82 GiB allocated")


def test_what_the_memory_is_for_and_what_would_fit(tab):
    page = tab.open("memory", run="gpt_eager", tab="activations")
    expect(page.locator(".split-bar")).to_contain_text("Parameters 256 MiB")
    expect(page.locator(".split-bar")).to_contain_text("Optimizer state 512 MiB")
    assert [row["Class"] for row in tab.rows("Activations")][:2] == ["GPT", "Block"]
    assert tab.accessibility_faults() == []
    tab.screenshots("memory-activations", whole=True)

    choose(tab, "Details", "What would fit")
    assert "Checkpointing each Block" in [row["Change"] for row in tab.rows("Changes")]
    page.get_by_label("Batch", exact=True).select_option("16")
    expect(page.locator(".memory-estimate")).to_contain_text("which does not fit")
    page.get_by_label("Checkpoint").select_option("Block")
    expect(page.locator(".memory-estimate")).to_contain_text("which fits")
    assert tab.accessibility_faults() == []
    tab.screenshots("memory-fit", whole=True)

    page = tab.open("compare", run="gpt_eager", base="gpt_fp32")
    assert tab.rows("Peak memory by role")[0]["Role"] == "Activations"
    tab.screenshots("compare-memory", whole=True)
    tab.open("memory", run="cpu_gpt")
    tab.screenshots("memory-cpu", whole=True)


def test_allocations_are_filtered_and_paged(tab):
    page = tab.open("memory", tab="allocations", **LEAK)
    tab.screenshots("memory-allocations", whole=True)
    page.get_by_role("button", name="Next", exact=True).click()
    expect(page.get_by_text("201–400 of")).to_be_visible()
    page.get_by_label("At least").fill("512 MiB")
    page.get_by_role("searchbox").fill("train.py")
    expect(page.get_by_text("8 rows", exact=True)).to_be_visible()
    assert {(row["Size"], row["Freed at"]) for row in tab.rows("Allocations")} == {("512 MiB", "–")}
    assert tab.accessibility_faults() == []


def test_the_snapshot_beside_the_trace(tab):
    page = tab.open("memory", **LEAK)
    choose(tab, "Recording", "Snapshot")
    expect(page.locator(".answer")).to_contain_text("grows by 512 MiB a step; step (train.py:184)")
    expect(page.get_by_role("tree", name="Holders by stack")).to_contain_text("step (train.py:184)")
    tab.screenshots("memory-snapshot", whole=True)
    choose(tab, "Details", "Segments")
    assert tab.tile("In use") == "6.53 GiB"
    assert tab.rows("Segments")[0]["Size"] == "64.0 MiB"
    assert tab.accessibility_faults() == []
    tab.screenshots("memory-segments", whole=True)


def test_a_link_from_trace_names_the_place_and_the_moment(tab):
    page = tab.open("memory", run="resnet_input_bound", place="host", at=0)
    assert tab.tile("Peak allocated") == "147 MiB"
    expect(page.get_by_role("heading", name="Live at the chosen moment")).to_be_visible()
    tab.screenshots("memory-host", whole=True)


def test_without_memory_events_the_page_says_what_to_record(tab):
    page = tab.open("memory", run="gpt_defaults")
    expect(page.locator(".empty")).to_contain_text("profile_memory=True")


def test_a_lone_snapshot_whose_names_are_markup(tab_on, tmp_path):
    markup = "<img src=x onerror=alert(1)>"
    history = [action("alloc", 4096, MIB, 1, frames(markup)), action("oom", 0, 4 * MIB, 9, frames(markup))]
    data = snapshot([segment(4096, [(MIB, frames(markup)), (MIB, None)])], history)
    (tmp_path / "dump.pkl").write_bytes(pickle.dumps(data))
    tab = tab_on(tmp_path)
    page = tab.open("memory")
    expect(page.locator(".answer")).to_contain_text(markup)
    assert tab.rows("Holders")[0]["Function"] == f"{markup} (train.py:1)"
    assert page.locator("main img").count() == 0
