"""The rule for memory that goes back to the driver, which a caching allocator is there to prevent."""

import numpy as np

from profboard.analysis.findings.budget import Budget, Finding
from profboard.analysis.shared.replay.worker import Change, HostChange
from profboard.facts.attribution import Cause
from profboard.model.arrays import Ints, sorted_unique
from profboard.model.roles import Role

# Without a cache, most operators allocate their result, and each tensor is freed when it dies.
# Emptying a cache frees everything in one go.
_UNCACHED_ALLOCATIONS_PER_LAUNCH = 0.2
_UNCACHED_BURSTS_PER_STEP = 10
_DRIVER_CALLS_LEFT = (0.1, 0.0, 0.0)


def allocator_churn(budget: Budget) -> Finding | None:
    scope, host = budget.scope, budget.profile.host
    if not host.has_any(Role.RELEASE):
        return None
    calls = np.flatnonzero(host.having(Role.ALLOCATION | Role.LAUNCH) & scope.host_events)
    calls = calls[np.argsort(host.start[calls], kind="stable")]
    frees, launches = host.having(Role.RELEASE, calls), host.having(Role.LAUNCH, calls)
    allocates = ~frees & ~launches
    bursts = np.flatnonzero(frees & ~np.r_[False, frees[:-1]])
    is_uncached = allocates.sum() >= _UNCACHED_ALLOCATIONS_PER_LAUNCH * launches.sum() and len(
        bursts
    ) >= _UNCACHED_BURSTS_PER_STEP * len(scope.chosen)
    is_emptied = 2 * (budget.during(Role.EMPTY_CACHE).locate(host.start[calls[bursts]]) >= 0).sum() > len(
        bursts
    )
    # A job that is warming up also frees memory, but not in every step.
    steps = len(sorted_unique(scope.steps.at(host.start[calls[frees]])))
    if steps < len(scope.chosen) or not (steps > 1 or is_uncached or is_emptied):
        return None
    claimed = budget.claim(budget.attribution.causes[Cause.ALLOCATING])
    if not len(claimed):
        return None

    if not is_emptied and _are_retries(
        budget, calls, bursts[allocates[bursts - 1] & (bursts > 0)], len(bursts)
    ):
        title, advice = "The allocator runs out of memory and empties its cache", "full_allocator"
    elif not is_emptied and is_uncached:
        title, advice = "The caching allocator is off", "caching_allocator"
    else:
        title = "The allocator's cache is emptied" + (" in every step" if steps > 1 else "")
        advice = "keep_cache"
    # Giving memory back also waits for the device.
    driver = host.covered(Role.ALLOCATION)
    return budget.finding(
        claimed,
        lambda case: Change((HostChange(driver, _DRIVER_CALLS_LEFT[case]),), unblocked=driver),
        kind="allocator_churn",
        title=title,
        evidence=(
            f"Memory goes back to the driver {budget.counted(int(frees.sum()), 'time')}{budget.per_step}, "
            f"and is requested {budget.counted(int(allocates.sum()), 'time')}. The device waits "
            f"{budget.time_and_share(claimed.length)} for that."
        ),
        source=budget.source_during(claimed),
        **budget.advise(advice),
        view="idle",
    )


def _are_retries(budget: Budget, calls: Ints, after_request: Ints, bursts: int) -> bool:
    """A full allocator frees its cache right after a request that failed, inside the same operator."""
    parent = budget.profile.host.parent
    around = parent[calls[after_request]]
    inside = (around == parent[calls[after_request - 1]]) & budget.profile.host.having(
        Role.TENSOR_OPERATOR, around
    )
    return bool(2 * inside.sum() > bursts)
