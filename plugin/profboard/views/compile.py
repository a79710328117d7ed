"""How much of the job torch.compile captures, and what it misses."""

from profboard.analysis.compile.coverage import coverage
from profboard.analysis.compile.report import Compile, CompileWorkers, compile_report, compile_workers
from profboard.errors import UnreadableError
from profboard.facts.scope import Scope
from profboard.views.base.selection import Selection
from profboard.views.base.view import StepOptions, View, of_scope

_COVERAGE = (
    "unique_graphs",
    "graph_calls",
    "captured_operators",
    "total_operators",
    "operator_share",
    "time_share",
)
_MEANS = ("host_per_step_us", "device_per_step_us")


@of_scope(StepOptions())
def answer(scope: Scope, options: StepOptions) -> Compile:
    return compile_report(scope)


def answer_workers(selection: Selection, options: StepOptions) -> CompileWorkers:
    """Every worker's span at the position of the selected one."""
    position = selection.worker.spans.index(selection.span)
    spans = {each.name: each.spans[position] for each in selection.run.workers if position < len(each.spans)}
    values = dict(
        zip(spans, selection.derive_each(coverage, list(spans.values()), options.step), strict=True)
    )
    failures = [str(value) for value in values.values() if isinstance(value, UnreadableError)]
    coverages = {name: value for name, value in values.items() if not isinstance(value, UnreadableError)}
    if not coverages:
        raise UnreadableError(failures[0])
    # A text report is a worker too, but has no operators.
    working = {name: value for name, value in coverages.items() if value.total.operators != 0}
    return compile_workers(working or coverages, failures)


VIEW = View(
    answer,
    parts={"workers": answer_workers},
    tables={
        "coverage": _COVERAGE,
        "workers": ("name", *_COVERAGE, "device_share"),
        "missed": ("name", "calls", "host_us", "device_us", "region", "frames", *_MEANS),
        "breaks": ("region", "source", "resumes_in", "operators", "calls", "host_us", "device_us", *_MEANS),
        "regions": ("name", "source", "calls", "total_us", "graph_calls", "graph_us", "eager_us", "guard_us"),
        "recompilations": ("frame", "source", "recompiles", "in_profile", "compile_us"),
        "phases": ("name", "calls", "self_us", "total_us"),
        "kernels": ("name", "style", "operators", "calls", "total_us", "per_step_us"),
        "nodes": ("name", "source", "operators", "calls", "host_us", "device_us"),
    },
)
