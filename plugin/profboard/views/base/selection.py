"""What the user is looking at, and the way to its profile and to those around it."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from profboard.errors import UnreadableError
from profboard.facts.scope import WHOLE, Scope
from profboard.facts.steps import ALL_STEPS
from profboard.logdir.catalog import Catalog, Run, Span, Worker
from profboard.model.profile import Profile
from profboard.store.jobs import Derivation
from profboard.store.service import Store

T = TypeVar("T")


@dataclass
class Selection:
    """In a server, any method may raise StillLoading; the view is then called again."""

    store: Store
    catalog: Catalog
    run: Run
    worker: Worker
    span: Span
    step_range: str | None = None
    warnings: list[str] = field(default_factory=list)
    """Those of the profile, once it was asked for. They are added to the result."""
    is_cacheable: bool = True
    """False once the result depends on more than the run's files: on another run, or on a failure."""
    has_read_files: bool = False
    """False while the result is made only of what `derive` has already cached."""
    has_left: Callable[[], bool] = field(default=lambda: False)
    """Whether the client has gone, so that long work can stop."""

    @staticmethod
    def find(
        store: Store,
        catalog: Catalog,
        run: str | None = None,
        worker: str | None = None,
        span: str | None = None,
        step_range: str | None = None,
    ) -> "Selection":
        """Each name defaults to the first."""
        found_run = catalog.run(run)
        found_worker = found_run.worker(worker)
        return Selection(store, catalog, found_run, found_worker, found_worker.span(span), step_range)

    def profile(self) -> Profile:
        profile = self.profile_of(self.span)
        self.warnings = [*self.warnings, *profile.warnings]
        return profile

    def scope(self, step: str | None = None, device: int | None = None) -> Scope:
        scope = Scope(self.profile(), step, self.step_range, device)
        self.warnings = [*self.warnings, *scope.warnings]
        return scope

    def detailed_scope(self, step: str | None = None) -> Scope:
        """For sources, modules and memory, where `scope` is for times. Most spans have only one recording,
        and both scopes then have the same profile."""
        if not self.span.detailed_trace:
            return self.scope(step)
        return Scope(self.profile_of(self.span.detailed), self.detailed_step(step), self.step_range)

    def detailed(self) -> "Selection":
        """The same worker and span, with the run's detailed recordings in place of the light ones."""
        return replace(self, run=self.run.detailed, worker=self.worker.detailed, span=self.span.detailed)

    def detailed_step(self, step: str | None) -> str | None:
        """The step of the detailed recording that stands in for one of the light recording."""
        if not self.span.detailed_trace or step in (None, "", ALL_STEPS, WHOLE):
            return step
        light, detailed = (replace(each).derive(_step_names) for each in (self, self.detailed()))
        if step not in light or step in detailed:
            return step
        return detailed[min(light.index(step), len(detailed) - 1)]

    def profile_of(self, span: Span) -> Profile:
        """The profile of any span of the selected run."""
        self.has_read_files = True
        try:
            return self.store.profile(span.files)
        finally:
            self.is_cacheable &= self.store.is_sound(span.files)

    def derive(self, function: Callable[..., T], step: str | None = None, *arguments: Hashable) -> T:
        """The cached value of a function of the selected scope or profile. See `Store.derive`."""
        derivation = Derivation(function, step, self.step_range, arguments)
        value, warnings = self.store.derive(derivation, self.span.files)
        self.warnings = [*self.warnings, *warnings]
        self.is_cacheable &= self.store.is_sound(self.span.files)
        return value

    def derive_each(
        self, function: Callable[[Any], T], spans: Sequence[Span], step: str | None = None
    ) -> list[T | UnreadableError]:
        """The same for many spans of the run, each without the files beside its trace."""
        files = [span.main for span in spans]
        values = self.store.derive_each(Derivation(function, step, self.step_range), files)
        self.has_read_files = True
        self.is_cacheable &= self.store.is_sound(files)
        return values

    def other(self, run: str | None, worker: str | None, span: str | None) -> "Selection":
        self.is_cacheable = False
        return Selection.find(self.store, self.catalog, run, worker, span, self.step_range)


def _step_names(scope: Scope) -> list[str]:
    return list(scope.steps.names)
