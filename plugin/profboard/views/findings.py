"""What to fix first, with the time at stake and a change to try."""

from profboard.analysis.activity import is_communication
from profboard.analysis.distributed.report import Distributed
from profboard.analysis.findings.summary import Findings, findings
from profboard.model.events import Kind
from profboard.model.profile import Profile
from profboard.views.base.prepared import Prepared
from profboard.views.base.selection import Selection
from profboard.views.base.view import StepOptions, View
from profboard.views.distributed import compare_workers


@Prepared
def _of_a_lone_worker(profile: Profile) -> Findings:
    return findings(profile)


def find(selection: Selection, step: str | None = None) -> Findings:
    job = _job(selection, step)
    if job is None and step is None:
        return _of_a_lone_worker.of(selection)
    return findings(selection.profile(), step, selection.worker.name, job)


def answer(selection: Selection, options: StepOptions) -> Findings:
    return find(selection, options.step)


def _job(selection: Selection, step: str | None) -> Distributed | None:
    """The other workers are read only for a profile that communicates."""
    profile = selection.profile()
    communicates = is_communication(profile).any() or profile.host.of_kind(Kind.COMMUNICATION).any()
    return compare_workers(selection, step) if communicates and len(selection.run.workers) > 1 else None


VIEW = View(
    answer,
    tables={"findings": ("severity", "title", "at_stake_us", "at_stake_share", "at_stake_bytes", "source")},
    prepare=(_of_a_lone_worker.ahead,),
)
