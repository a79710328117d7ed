"""Remember what was derived from a profile. Callers share the value and must not change it."""

import functools
import threading
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, TypeVar, cast

from profboard.model.profile import Profile

Derivation = TypeVar("Derivation", bound=Callable[..., Any])


def memoized(derive: Derivation) -> Derivation:
    """Keep `derive(profile, *arguments)` for as long as the profile is open.

    Use it only where the arguments have few possible values.
    """

    @functools.wraps(derive)
    def remembering(profile: Profile, *arguments: Hashable) -> Any:
        key = (derive, *arguments)
        if key not in profile.memo:
            with profile.memo.setdefault(("lock", key), threading.Lock()):
                if key not in profile.memo:
                    profile.memo[key] = derive(profile, *arguments)
        return profile.memo[key]

    return cast(Derivation, remembering)


def stored(derive: Derivation) -> Derivation:
    """As `memoized`, and keep the value in the cache too, where its arrays are memory-mapped.

    The value may hold arrays, plain data, and this package's dataclasses, structs and enums.
    It must not depend on the `extras` of other files, which come and go.
    """

    @functools.wraps(derive)
    def storing(profile: Profile, *arguments: Hashable) -> Any:
        if profile.store is None:
            return derive(profile, *arguments)
        name = stored_name(derive, profile.step_range, *arguments)
        value = profile.store.get(name)
        if value is None:
            value = derive(profile, *arguments)
            profile.store.put(name, value)
        return value

    return cast(Derivation, memoized(storing))


def apart(profile: Profile) -> Profile:
    """A copy that knows what the profile knows. What is derived from it is freed with it."""
    return replace(profile, memo=dict(profile.memo))


def stored_name(derive: Callable[..., Any], step_range: str | None, *arguments: Hashable) -> str:
    return repr((derive.__module__, derive.__qualname__, step_range, *arguments))
