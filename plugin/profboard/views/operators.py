"""Host and device time by operator."""

from typing import Annotated

from msgspec import Meta

from profboard.analysis.operators.parts import (
    OperatorChildren,
    OperatorParts,
    Side,
    children,
    distribution,
    parts,
)
from profboard.analysis.operators.table import Operators, Roofline, operators, roofline
from profboard.analysis.shared.distribution import DISTRIBUTION_TABLES, Distribution
from profboard.analysis.shared.operator_rows import Grouping
from profboard.analysis.shared.roofline.peaks import Supplied
from profboard.facts.scope import Scope
from profboard.views.base.filters import FilterOptions, answer_filters, filter_choices
from profboard.views.base.peaks import PeakBandwidth, PeakRate
from profboard.views.base.selection import Selection
from profboard.views.base.view import View, When, is_large, of_scope


class RooflineOptions(FilterOptions, frozen=True, kw_only=True):
    peak_tflops: PeakRate = None
    peak_gbps: PeakBandwidth = None


class TableOptions(RooflineOptions, frozen=True, kw_only=True):
    group: Annotated[Grouping, Meta(description="one row per name, or per name and input shapes")] = "name"


class RowOptions(FilterOptions, frozen=True, kw_only=True):
    name: Annotated[str, Meta(description="for the parts children and distribution: the operator")]
    shapes: Annotated[str, Meta(description="with --name: only calls with these shapes")] | None = None


_BY = Meta(description="for the parts parts and distribution: the time to show")


class DistributionOptions(RowOptions, frozen=True, kw_only=True):
    by: Annotated[Side, _BY] | None = None


class PartsOptions(FilterOptions, frozen=True, kw_only=True):
    by: Annotated[Side, _BY] = "host"
    top: Annotated[int, Meta(ge=1, le=1000, description="for the part parts: how many operators")] = 10


@of_scope(TableOptions())
def answer(scope: Scope, options: TableOptions) -> Operators:
    return operators(scope, options.group, Supplied(options.peak_tflops, options.peak_gbps))


@of_scope(RooflineOptions())
def answer_roofline(scope: Scope, options: RooflineOptions) -> Roofline:
    return roofline(scope, Supplied(options.peak_tflops, options.peak_gbps))


def answer_children(selection: Selection, options: RowOptions) -> OperatorChildren:
    return children(options.scope(selection), options.name, options.shapes)


def answer_distribution(selection: Selection, options: DistributionOptions) -> Distribution:
    return distribution(options.scope(selection), options.name, options.shapes, options.by)


def answer_parts(selection: Selection, options: PartsOptions) -> OperatorParts:
    return parts(options.scope(selection), options.by, options.top)


VIEW = View(
    answer,
    parts={
        "children": answer_children,
        "distribution": answer_distribution,
        "filters": answer_filters,
        "parts": answer_parts,
        "roofline": answer_roofline,
    },
    tables={
        "rows": (
            "name",
            "shapes",
            "calls",
            "host_self_us",
            "host_total_us",
            "device_self_us",
            "device_total_us",
            "host_self_per_step_us",
            "device_self_per_step_us",
            "device_share",
            "time_us",
            "tflop_per_s",
            "gb_per_s",
            "bound",
            "roofline_share",
            "total_us",
            "per_step_us",
            "parts",
        ),
        **DISTRIBUTION_TABLES,
    },
    prepare=(When(is_large, filter_choices),),
)
