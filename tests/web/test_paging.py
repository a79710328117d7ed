"""Long lists in pieces, for the page; and whole, for programs."""

import csv
import re
from urllib.parse import urlencode

import pytest

from profboard.model.names import CAUSE_LABELS
from tests.support.long_lists import (
    ACTIONS,
    EXPERTS,
    KERNEL,
    NAMES,
    OPERATOR_ROWS,
    SLOW_STEP,
    STEPS,
    many_names,
    write_runs,
)
from tests.support.samples import REPOSITORY
from tests.support.serving import get, serve
from tests.support.traces import Trace


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    client = serve(write_runs(tmp_path_factory.mktemp("logs")), tmp_path_factory.mktemp("cache"))
    return lambda route, **params: get(client, f"{route}?{urlencode(params)}")


def names(reply):
    return [row["name"] for row in reply.json["rows"]]


def test_a_program_gets_every_row_and_the_page_a_few_with_every_column(ask):
    whole = ask("operators", run="names").json
    assert len(whole["rows"]) == OPERATOR_ROWS and "cut_lists" not in whole
    reply = ask("operators", run="names", paged="rows")
    assert len(reply.data) < 100_000
    cut = reply.json
    assert cut.pop("cut_lists") == {"rows": OPERATOR_ROWS}
    assert cut | {"rows": []} == whole | {"rows": []}

    def keys_with_values(result):
        return {key for row in result["rows"] for key, value in row.items() if value}

    assert keys_with_values(cut) == keys_with_values(whole)


def test_a_short_list_is_not_cut(ask):
    assert ask("kernels", run="names", paged="rows,no.such.list").json["cut_lists"] == {}


def test_pages_are_sorted_by_number_and_by_name(ask):
    page = ask("operators", run="names", list="rows", list_sort="-host_total_us", list_offset=2, list_limit=2)
    assert names(page) == [f"op{NAMES - 3}", f"op{NAMES - 4}"]
    assert (page.json["total"], page.json["sum"]) == (OPERATOR_ROWS, NAMES * (NAMES + 1) / 2 + 0.75)
    page = ask("operators", run="names", list="rows", list_sort="name", list_offset=10, list_limit=4)
    assert names(page) == ["op8", "op9", "op10", "op11"]


@pytest.mark.parametrize("order", ["", "-"])
def test_unknown_values_sort_last(tmp_path, order):
    trace = Trace().kernel("unknown", 0, 9).kernel("known", 10, 1, args={"blocks per SM": 2})
    trace.write(tmp_path / "logs/w.1.pt.trace.json")
    reply = get(serve(tmp_path / "logs"), f"kernels?list=rows&list_sort={order}blocks_per_sm")
    assert names(reply) == ["known", "unknown"]


def test_a_search_finds_every_word_in_what_is_displayed(ask):
    by_shapes = {"run": "names", "group": "shapes", "list": "rows", "list_fields": "name,shapes"}
    assert names(ask("operators", **by_shapes, list_search=" 2345×1024,  OP ")) == ["op2345"]
    assert names(ask("operators", **by_shapes, list_search="2345×1024 op1")) == []
    short = "CUDAFunctor_add · vectorized_elementwise_kernel"
    assert names(ask("kernels", run="names", list="rows", list_search=short)) == [KERNEL]


def test_bins_keep_the_outlier(ask):
    page = ask(
        "overview", run="steps", list="steps", list_sort="-duration_us", list_limit=STEPS, list_bins=100
    ).json
    assert [position // 15 for position in page["positions"]] == list(range(100))
    assert [(row["name"], row["duration_us"]) for row in page["rows"] if row["duration_us"] > 100] == [
        (str(SLOW_STEP), 900)
    ]


def test_lists_inside_lists(ask):
    reply = ask("actions", run="actions", paged="reports.rows,reports.functions").json
    assert reply["cut_lists"] == {"reports.0.rows": ACTIONS, "reports.0.functions": 2 * ACTIONS}
    page = ask("actions", run="actions", list="reports.0.functions", list_where="action=action7")
    assert [re.search(r"\w+_7", name)[0] for name in names(page)] == ["first_7", "second_7"]


def test_the_roofline_is_ranked_and_summed_over_all_its_rows(ask):
    roofline = {"route": "operators/roofline", "run": "modules", "peak_tflops": 1e9, "peak_gbps": 1e9}
    cut = ask(**roofline, paged="rows").json
    assert cut["cut_lists"] == {"rows": 2 * EXPERTS}
    times = {"aten::copy_": EXPERTS * (EXPERTS + 1), "aten::mm": EXPERTS * (EXPERTS + 1) / 2}
    assert {each["name"]: each["time_us"] for each in cut["furthest"]} == times
    assert [each["above_roofline_us"] for each in cut["furthest"]] == pytest.approx(list(times.values()))
    points = ask(**roofline, list="rows", list_sort="-time_us", list_where="flops_per_byte", list_limit=2)
    assert [row["model_flops"] for row in points.json["rows"]] == [2 * 64 * EXPERTS, 2 * 64 * (EXPERTS - 1)]


def test_the_export_has_every_row_and_no_formula(ask):
    columns = "name,time_us:host_total_us"
    reply = ask("operators", run="names", list="rows", list_sort="host_total_us", list_csv=columns)
    lines = list(csv.reader(reply.text.splitlines()))
    assert lines[:4] == [
        ["name", "time_us"],
        ["cudaLaunchKernel", "0.25"],
        ["'=SUM(A1)", "0.5"],
        ["op0", "1.0"],
    ]
    assert len(lines) == 1 + OPERATOR_ROWS


@pytest.mark.parametrize(
    "params", [{"list": "answer"}, {"list": "__class__"}, {"list": "rows", "list_offset": -1}]
)
def test_a_wrong_list_is_refused(ask, params):
    assert ask("operators", run="names", **params).status_code == 400


def test_a_changed_file_gives_new_pages(tmp_path):
    path = many_names().write(tmp_path / "logs/w.1.pt.trace.json")
    client, route = serve(tmp_path / "logs"), "operators?list=rows&list_limit=1"
    assert get(client, route).json["total"] == OPERATOR_ROWS
    Trace().operator("only", 0, 1).write(path)
    assert names(get(client, route, until=lambda reply: reply.json.get("total") == 1)) == ["only"]


def test_causes_are_searched_by_the_labels_that_the_page_shows():
    source = (REPOSITORY / "frontend/src/lib/causes.ts").read_text(encoding="utf-8")
    assert dict(re.findall(r'^  (\w+): \{\s*label: "(.*?)"', source, re.MULTILINE)) == CAUSE_LABELS
