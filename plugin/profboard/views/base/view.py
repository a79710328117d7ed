"""The declaration of a view."""

import functools
import importlib
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar

import msgspec

from profboard.analysis.result import Result
from profboard.errors import NotFoundError
from profboard.facts.scope import Scope
from profboard.store.jobs import When as When
from profboard.views import view_names
from profboard.views.base.selection import Selection

LARGE_EVENTS = 500_000

Chosen = TypeVar("Chosen", bound="StepOptions")
Found = TypeVar("Found", bound=Result)


class Options(msgspec.Struct, frozen=True, kw_only=True):
    """Each field is a query parameter, a flag and a keyword argument. Its description is the flag's help."""


class StepOptions(Options, frozen=True, kw_only=True):
    step: (
        Annotated[
            str,
            msgspec.Meta(
                description='only this step or stage (prefill, mixed, decode), or "whole" for the whole '
                "recording; default: all complete steps"
            ),
        ]
        | None
    ) = None

    def scope(self, selection: Selection) -> Scope:
        return selection.scope(self.step)


@dataclass(frozen=True)
class Download:
    """A file for the user to save. The chunks are made as they are sent."""

    filename: str
    content_type: str
    chunks: Iterable[bytes]


Answer = Callable[[Selection, Any], Result | Download]
"""Annotate both: the options' class gives the parameters, and the result's class the frontend's types."""


@dataclass(frozen=True)
class View:
    answer: Answer
    """Serves `/<view>`."""
    parts: Mapping[str, Answer] = field(default_factory=dict)
    """Serve `/<view>/<part>` and `--part`."""
    tables: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The result's lists that a terminal shows, with their columns. The first is the CSV."""
    terminal_rows: int = 25
    """A terminal's tables are cut here, so that they do not push the answer off the screen."""
    prepare: Sequence[Callable[[Any], Any] | When] = ()
    """Functions for `Selection.derive` that `profboard index` and an idle server work out ahead of time."""
    detailed: bool = False
    """It needs stacks or memory, so it reads the detailed recording of a span that has two."""

    def part(self, name: str | None, detailed: bool = False) -> Answer:
        if name and name not in self.parts:
            raise NotFoundError(f'This view has no part "{name}".')
        answer = self.parts[name] if name else self.answer
        return from_detailed(answer) if self.detailed or detailed else answer


@functools.cache
def from_detailed(answer: Answer) -> Answer:
    """The same answer, from the detailed recording. It also serves as the decorator of one part."""

    @functools.wraps(answer)
    def switched(selection: Selection, options: Any) -> Result | Download:
        if not selection.span.detailed_trace:
            return answer(selection, options)
        detailed, asked = selection.detailed(), getattr(options, "step", None)
        if (step := selection.detailed_step(asked)) != asked:
            options = msgspec.structs.replace(options, step=step)
            note = f"Step {asked} was recorded without stacks and memory, so this is step {step}."
            detailed.warnings = [*detailed.warnings, note]
        result = answer(detailed, options)
        selection.warnings, selection.is_cacheable = detailed.warnings, detailed.is_cacheable
        selection.has_read_files = detailed.has_read_files
        return result

    switched.__name__ += " from the detailed recording"
    return switched


def of_scope(
    *first: Chosen,
) -> Callable[[Callable[[Scope, Chosen], Found]], Callable[[Selection, Chosen], Found]]:
    """Makes an answer of a function that needs only the scope which its options choose.

    `first` are the options with which a view opens. For a large profile, those answers are prepared.
    """

    def decorate(function: Callable[[Scope, Chosen], Found]) -> Callable[[Selection, Chosen], Found]:
        @functools.wraps(function)
        def answer(selection: Selection, options: Chosen) -> Found:
            if options in first:
                # A loader finds the function by its name, which is now the answer's.
                return selection.derive(answer, None, options)
            return function(options.scope(selection), options)

        answer.__dict__["prepare"] = [When(is_large, answer, (options,)) for options in first]
        return answer

    return decorate


def get_view(name: str) -> View:
    if name not in view_names():
        raise NotFoundError(f'There is no view "{name}".')
    view: View = importlib.import_module(f"profboard.views.{name}").VIEW
    return view


def is_large(scope: Scope) -> bool:
    """A smaller profile answers at once, and a job of a thousand ranks should not pay for each of them."""
    return scope.profile.event_count >= LARGE_EVENTS


def preparations() -> list[Callable[[Any], Any] | When]:
    """What opens each view comes before any view's further parts."""
    views = [get_view(name) for name in view_names()]
    owners = [each for view in views for each in (view.answer, view)]
    owners += [part for view in views for part in view.parts.values()]
    return list(dict.fromkeys(each for owner in owners for each in getattr(owner, "prepare", ())))


@functools.cache
def signature(answer: Answer) -> tuple[type[Options], type]:
    """The classes of the options and of the result."""
    *_, options, result = typing.get_type_hints(answer).values()
    return options, result
