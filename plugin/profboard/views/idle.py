"""Why the device waits, and for which code."""

from typing import Annotated

from msgspec import Meta

from profboard.analysis.idle.causes import GapKey, GapList, list_gaps
from profboard.analysis.idle.critical_path import CriticalPath, add_awaited, describe_path
from profboard.analysis.idle.events import EventKey, HostEvents, Queue, host_events, queue_slices
from profboard.analysis.idle.report import Idle, idle
from profboard.facts.edges import choose_step
from profboard.facts.scope import Scope
from profboard.views.base.selection import Selection
from profboard.views.base.view import StepOptions, View, When, is_large, of_scope
from profboard.views.distributed import find_job


class DeviceOptions(StepOptions, frozen=True, kw_only=True):
    device: Annotated[int, Meta(description="its index; default: the busiest")] | None = None

    def scope(self, selection: Selection) -> Scope:
        return selection.scope(self.step, self.device)


class IdleOptions(DeviceOptions, frozen=True, kw_only=True):
    top: Annotated[int, Meta(ge=1, description="how many events worth optimising")] = 50


class PageOptions(DeviceOptions, frozen=True, kw_only=True):
    ascending: Annotated[bool, Meta(description="for the parts gaps and events: the smallest first")] = False
    search: Annotated[str, Meta(description="for the parts gaps and events: words in a name")] = ""
    offset: Annotated[int, Meta(ge=0, description="for the parts gaps and events: rows to skip")] = 0
    limit: Annotated[int, Meta(ge=1, description="for the parts gaps and events: rows to give")] | None = None

    @property
    def page(self) -> slice:
        return slice(self.offset, self.limit and self.offset + self.limit)


class GapOptions(PageOptions, frozen=True, kw_only=True):
    sort: Annotated[GapKey, Meta(description="for the parts gaps and events: the key to sort by")] = (
        "duration_us"
    )


class EventOptions(PageOptions, frozen=True, kw_only=True):
    sort: EventKey = "idle_us"


class QueueOptions(DeviceOptions, frozen=True, kw_only=True):
    slices: Annotated[
        int, Meta(ge=1, le=10_000, description="for the part queue: how many slices of time")
    ] = 1000


@of_scope(IdleOptions())
def answer(scope: Scope, options: IdleOptions) -> Idle:
    return idle(scope, options.top)


def answer_gaps(selection: Selection, options: GapOptions) -> GapList:
    scope = selection.scope(options.step, options.device)
    return list_gaps(scope, options.sort, not options.ascending, options.search, options.page)


def answer_events(selection: Selection, options: EventOptions) -> HostEvents:
    scope = selection.scope(options.step, options.device)
    return host_events(scope, options.sort, not options.ascending, options.search, options.page)


@of_scope(QueueOptions(slices=2000))  # As the page asks for it
def answer_queue(scope: Scope, options: QueueOptions) -> Queue:
    return queue_slices(scope, options.slices)


def answer_critical_path(selection: Selection, options: StepOptions) -> CriticalPath:
    result = selection.derive(describe_path, options.step)
    if result.communication_share and len(selection.run.workers) > 1:
        job = find_job(selection, options.step).job
        if job.members[job.selected].name == selection.worker.name:
            add_awaited(result, job, choose_step(options.scope(selection)))
    return result


VIEW = View(
    answer,
    parts={
        "gaps": answer_gaps,
        "events": answer_events,
        "queue": answer_queue,
        "critical_path": answer_critical_path,
    },
    tables={
        "causes": ("name", "group", "idle_per_step_us", "idle_us", "idle_share", "source"),
        "events": ("name", "source", "cause", "idle_per_step_us", "idle_us", "idle_share"),
        "ranking": ("name", "source", "score", "self_us", "queue_depth", "idle_us", "idle_share"),
        "blocking": ("name", "kind", "source", "calls", "blocked_us", "idle_after_us", "idle_us"),
    },
    prepare=(When(is_large, describe_path),),
    terminal_rows=10,
)
