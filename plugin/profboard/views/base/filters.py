"""The options that narrow Operators and Kernels to a phase or a module, and the choices for them."""

from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta

from profboard.analysis.result import Result
from profboard.facts.filters import FilteredScope, module_classes
from profboard.facts.scope import Scope
from profboard.model.events import PHASE_NAMES, Phase
from profboard.views.base.selection import Selection
from profboard.views.base.view import Options, StepOptions

PhaseName = Literal["dataloader", "forward", "backward", "optimization", "other"]


class FilterOptions(StepOptions, frozen=True, kw_only=True):
    phase: Annotated[PhaseName, Meta(description="only the work of this phase")] | None = None
    module: (
        Annotated[str, Meta(description="only the work of this module or class of modules; * is any text")]
        | None
    ) = None

    def scope(self, selection: Selection) -> Scope:
        scope = selection.scope(self.step)
        if self.phase or self.module:
            return FilteredScope(scope.profile, scope.step, scope.step_range, None, self.phase, self.module)
        return scope


class ModuleChoice(msgspec.Struct):
    name: str


class Filters(Result):
    phases: list[str]
    classes: list[str]
    modules: list[ModuleChoice]


def answer_filters(selection: Selection, options: Options) -> Filters:
    return selection.derive(filter_choices)


def filter_choices(scope: Scope) -> Filters:
    phases, classes = np.unique(scope.phases.phase), module_classes(scope.profile)
    named = [PHASE_NAMES[phase] for phase in np.union1d(phases, [Phase.OTHER])] if len(phases) else []
    return Filters(named, sorted(set(classes.values())), list(map(ModuleChoice, classes)))
