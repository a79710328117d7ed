"""How long a step would take after a change."""

from typing import Annotated, cast

from msgspec import Meta

from profboard.analysis.findings.report import advised_changes
from profboard.analysis.shared.replay.replay import Replay, why_no_replay
from profboard.analysis.shared.replay.targets import IN_STACKS, parse_change
from profboard.analysis.shared.replay.worker import Change
from profboard.analysis.whatif.report import WhatIf, named_targets, what_if
from profboard.facts.scope import Scope
from profboard.store.jobs import When, is_huge
from profboard.views.base.replays import replay_job
from profboard.views.base.selection import Selection
from profboard.views.base.view import StepOptions, View, from_detailed
from profboard.views.distributed import compare_workers, find_job
from profboard.views.findings import find, other_workers, works_with_others

_MOST_WORKERS = 64
_CHANGE = Meta(max_length=20_000, description="such as 'family:gemm=0.5,dataloader=0'; 0 removes that time")


class ChangeOptions(StepOptions, frozen=True, kw_only=True):
    change: Annotated[str, _CHANGE] | None = None


def _as_it_stands(scope: Scope) -> WhatIf:
    reason = why_no_replay(scope)
    return WhatIf(answer=reason, change=None) if reason else what_if(Replay(scope), None, None, dict)


def answer(selection: Selection, options: ChangeOptions) -> WhatIf:
    requests = parse_change(options.change or "")
    # Where stacks were recorded apart, only that recording knows modules and functions.
    is_apart = selection.span.detailed_trace is not None
    if is_apart and any(each.kind in IN_STACKS for each in requests):
        return cast(WhatIf, from_detailed(answer)(selection, options))
    if options.change is None and not is_apart and not works_with_others(selection):
        return selection.derive(_as_it_stands, options.step)
    scope = selection.scope(options.step)
    if reason := why_no_replay(scope):
        return WhatIf(answer=reason, change=options.change)
    late = None
    if works_with_others(selection):
        straggler = compare_workers(selection, options.step).straggler
        late, (job, _, warnings) = straggler.rank if straggler else None, find_job(selection, options.step)
        named = [int(each.name) for each in requests if each.kind == "rank" and each.name.isdecimal()]
        replay = replay_job(selection, scope, job, [*named, *([] if late is None else [late])], _MOST_WORKERS)
        selection.warnings += warnings
    else:
        replay = Replay(scope)

    def fixes() -> dict[str, Change]:
        kinds = [each.kind for each in find(selection, options.step).findings]
        return advised_changes(scope, other_workers(selection, scope), kinds)

    result = what_if(replay, options.change, late, fixes)
    if is_apart and not requests and not why_no_replay(detailed := selection.detailed_scope(options.step)):
        result.targets = [each for each in result.targets if each.kind not in IN_STACKS]
        result.targets += named_targets(Replay(detailed), IN_STACKS)
    return result


VIEW = View(
    answer,
    tables={"scenarios": ("name", "unprofiled_predicted_us", "gain_us", "gain_share", "limit", "change")},
    # Otherwise the first answer had better build the replay, which makes the first change quick.
    prepare=(When(lambda scope: is_huge(scope.profile), _as_it_stands),),
)
