"""A view's usual result for a large profile, made before anyone asks for it."""

import copy
import functools
from collections.abc import Callable
from typing import Generic, TypeVar

from profboard.model.memo import stored
from profboard.model.profile import Profile
from profboard.views.base.selection import Selection

T = TypeVar("T")

# A smaller profile answers at once, and a job of a thousand ranks should not pay for each of them.
LEAST_EVENTS = 500_000


class Prepared(Generic[T]):
    """List `ahead` in `View.prepare`, and answer with `of`."""

    def __init__(self, derive: Callable[[Profile], T]) -> None:
        self._derive, self._stored = derive, stored(derive)

        @functools.wraps(derive)
        def ahead(profile: Profile) -> T | None:
            return self._stored(profile) if profile.event_count >= LEAST_EVENTS else None

        self.ahead: Callable[[Profile], T | None] = ahead

    def of(self, selection: Selection) -> T:
        profile = selection.profile()
        # It was made without the files beside the trace.
        if selection.span.companions or profile.event_count < LEAST_EVENTS:
            return self._derive(profile)
        return copy.deepcopy(self._stored(profile))
