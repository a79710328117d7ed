"""Device time by kernel, with families, Tensor Core use, copies and sets."""

from typing import Annotated

from msgspec import Meta

from profboard.analysis.kernels import Grouping, Kernels, kernels
from profboard.analysis.shared.distribution import DISTRIBUTION_TABLES, Distribution, device_distribution
from profboard.facts.kernels import kernel_calls
from profboard.facts.scope import Scope
from profboard.views.base.filters import FilterOptions
from profboard.views.base.selection import Selection
from profboard.views.base.view import View, of_scope


class KernelOptions(FilterOptions, frozen=True, kw_only=True):
    group: Annotated[Grouping, Meta(description="one row per name, or per name, operator and launch")] = (
        "name"
    )


class DistributionOptions(FilterOptions, frozen=True, kw_only=True):
    name: Annotated[str, Meta(description="for the part distribution: the kernel or the copy")]
    operator: Annotated[str, Meta(description="with --name: only this operator's calls")] | None = None
    launch: Annotated[str, Meta(description="with --name: only calls with this row's launch")] | None = None


@of_scope(KernelOptions())
def answer(scope: Scope, options: KernelOptions) -> Kernels:
    return kernels(scope, options.group)


def answer_distribution(selection: Selection, options: DistributionOptions) -> Distribution:
    scope = options.scope(selection)
    return device_distribution(scope, kernel_calls(scope, options.name, options.operator, options.launch))


VIEW = View(
    answer,
    parts={"distribution": answer_distribution},
    tables={
        "rows": (
            "name",
            "operator",
            "grid",
            "block",
            "calls",
            "total_us",
            "per_step_us",
            "mean_us",
            "time_share",
            "family",
            "tensor_cores",
        ),
        "families": ("name", "calls", "total_us", "per_step_us", "time_share"),
        "graphs": ("name", "launched_by", "replays", "nodes", "total_us", "mean_us", "work_us"),
        "copies": ("name", "calls", "total_us", "per_step_us", "total_bytes", "bandwidth_gb_per_s"),
        **DISTRIBUTION_TABLES,
    },
)
