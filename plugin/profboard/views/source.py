"""Host, device and idle time by Python function and module."""

from typing import Annotated, get_args

from msgspec import Meta

from profboard.analysis.source.functions import Callers, Source, callers, source
from profboard.analysis.source.stacks import Stacks, device_stacks, operator_stacks
from profboard.analysis.source.tree import Weight, call_tree, folded_stacks
from profboard.errors import UsageError
from profboard.facts.kernels import kernel_calls
from profboard.facts.scope import Scope
from profboard.model.run_notes import RunNotes
from profboard.views.base.filters import FilterOptions
from profboard.views.base.selection import Selection
from profboard.views.base.view import Download, StepOptions, View, of_scope


class TreeOptions(StepOptions, frozen=True, kw_only=True):
    libraries: Annotated[bool, Meta(description="do not fold library frames")] = False


class SourceOptions(TreeOptions, frozen=True, kw_only=True):
    limit: Annotated[int, Meta(ge=1, description="only so many of the largest call paths")] | None = None
    weight: Annotated[Weight, Meta(description="the time that the answer is about")] | None = None


class CallerOptions(TreeOptions, frozen=True, kw_only=True):
    function: Annotated[str, Meta(description="for the part callers: the function")]
    limit: Annotated[int, Meta(ge=1)] | None = None


class FoldedOptions(TreeOptions, frozen=True, kw_only=True):
    weight: Annotated[Weight, Meta(description="for the part folded: the time to export")] = "host"


class StackOptions(FilterOptions, frozen=True, kw_only=True):
    operator: Annotated[str, Meta(description="for the part stacks: the operator")] | None = None
    shapes: Annotated[str, Meta(description="for the part stacks: only calls with these shapes")] | None = (
        None
    )
    kernel: Annotated[str, Meta(description="for the part stacks: the kernel")] | None = None
    launch: Annotated[str, Meta(description="with --kernel: only calls with this row's launch")] | None = None
    limit: Annotated[int, Meta(ge=1)] | None = None


# The second is what the page asks for.
@of_scope(SourceOptions(), SourceOptions(limit=1200))
def answer(scope: Scope, options: SourceOptions) -> Source:
    result = source(scope, options.libraries, options.limit, options.weight)
    if scope.profile.extra(RunNotes) and len(scope.profile.frames):
        note = " These are the later steps that were recorded with stacks, which slow the host."
        result.answer += note
        result.answers = {weight: text + note for weight, text in result.answers.items()}
    return result


def answer_callers(selection: Selection, options: CallerOptions) -> Callers:
    return callers(selection.scope(options.step), options.function, options.libraries, options.limit)


def answer_folded(selection: Selection, options: FoldedOptions) -> Download:
    tree = call_tree(selection.scope(options.step), options.libraries)
    lines = folded_stacks(tree, get_args(Weight).index(options.weight))
    return Download(f"{selection.worker.name}.{options.weight}.folded", "text/plain; charset=utf-8", lines)


def answer_stacks(selection: Selection, options: StackOptions) -> Stacks:
    if options.kernel is not None:
        scope = options.scope(selection)
        rows = kernel_calls(scope, options.kernel, options.operator, options.launch)
        return device_stacks(scope, rows, options.limit)
    if options.operator is None:
        raise UsageError("Name an operator or a kernel.")
    return operator_stacks(options.scope(selection), options.operator, options.shapes, options.limit)


_MEANS = tuple(f"{weight}_{part}_per_step_us" for part in ("self", "total") for weight in get_args(Weight))

VIEW = View(
    answer,
    parts={"folded": answer_folded, "stacks": answer_stacks, "callers": answer_callers},
    detailed=True,
    tables={
        "functions": (
            "name",
            "calls",
            "host_self_us",
            "host_total_us",
            "device_self_us",
            "device_total_us",
            "idle_self_us",
            "idle_total_us",
            *_MEANS,
        ),
        "classes": ("name", "modules", "calls", "host_self_us", "device_self_us", "idle_self_us", *_MEANS),
        "modules": (
            "name",
            "depth",
            "calls",
            "operators",
            "host_self_us",
            "host_total_us",
            "device_self_us",
            "device_total_us",
            "host_total_per_step_us",
            "device_total_per_step_us",
        ),
        "nodes": ("name", "source", "calls", "host_us", "device_us"),
        "stacks": ("source", "module", "node", "backward", "calls", "host_us", "device_us"),
    },
)
