"""A run's line in the table of all runs. Each figure is that of its own view."""

from profboard.analysis.memory.peaks import Peak, peaks
from profboard.analysis.result import Result
from profboard.facts.memory import find_ledger
from profboard.facts.memory_origins import recording_of
from profboard.facts.scope import Scope
from profboard.views import overview
from profboard.views.base.peaks import PeakOptions
from profboard.views.base.selection import Selection
from profboard.views.base.view import Options
from profboard.views.findings import find


class RunFigures(Result):
    run: str
    worker: str
    span: str
    step_us: float | None
    """The mean of the complete steps."""
    utilisation_share: float | None
    """Of the busiest device."""
    peak_bytes: int | None
    peak_place: str | None
    top_finding: str | None
    """The title of the first major one."""
    is_judged: bool
    """False if the profile has no times in which to look for findings."""


def run_figures(selection: Selection, options: Options) -> RunFigures:
    summary, found = overview.answer(selection, PeakOptions()), find(selection).findings
    peak = selection.detailed().derive(_peak)
    time_us = None if summary.other_view else summary.mean_step_us
    return RunFigures(
        selection.run.name,
        selection.worker.name,
        selection.span.name,
        time_us if summary.has_steps else None,
        summary.devices[0].utilisation_share if summary.devices else None,
        peak.peak_allocated_bytes if peak else None,
        peak.name if peak else None,
        next((each.title for each in found if each.severity == "major"), None),
        time_us is not None,
    )


def _peak(scope: Scope) -> Peak | None:
    """The one that Memory's answer is about."""
    recording = recording_of(scope)
    if not len(recording.profile.memory):
        return None
    place = find_ledger(recording.profile, None).name
    return next(each for each in peaks(recording) if each.name == place)
