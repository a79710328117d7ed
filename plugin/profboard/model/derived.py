"""What the process keeps in memory: open profiles, and values derived from them, within one budget.

Each value belongs to an owner, such as its profile, and goes with it. Beyond the budget, values that are
large and long unused go too. Callers share a value and must not change it.
"""

import dataclasses
import functools
import itertools
import mmap
import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

import numpy as np

from profboard.model.profile import Profile

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., Any])

MOST_BYTES = 1 << 30
# Making room means counting everything, so it makes some to spare.
_KEPT_SHARE = 0.9
# These stand for what is not arrays: Python objects, and for a profile its names and open files.
_LEAST_BYTES = 16 << 10
_LEAST_PROFILE_BYTES = 32 << 20
# However large they are, since Compare needs both.
_PROFILES_BESIDE_THE_BUDGET = 2
_MOST_PARTS = 256
_LARGE_BYTES = 4 << 20


class Measured:
    """A value that is large without being made of arrays, and says how large."""

    nbytes: int


@dataclasses.dataclass
class _Kept:
    lock: threading.Lock = dataclasses.field(default_factory=threading.Lock)
    value: Any = None
    size: int = 0
    """0 until there is a value."""
    last_use: int = 0
    is_open_profile: bool = False


_memos: weakref.WeakKeyDictionary[object, dict[Hashable, _Kept]] = weakref.WeakKeyDictionary()
_lock = threading.Lock()
_uses = itertools.count()
_at_most_bytes = 0
"""It does not fall when an owner goes, so it only says when to count again."""


def derived(function: Function) -> Function:
    """Work out `function(profile or scope, *arguments)` once.

    The value must not refer to the profile, which would then outlive its use.
    """

    @functools.wraps(function)
    def remembering(subject: Any, *arguments: Hashable) -> Any:
        profile, choice = (subject, ()) if isinstance(subject, Profile) else (subject.profile, subject.choice)
        return once(profile, (remembering, *choice, *arguments), lambda: function(subject, *arguments))

    return cast(Function, remembering)


def once(owner: object, key: Hashable, make: Callable[[], T]) -> T:
    """The kept value, or a new one. Other threads that want it wait for it."""
    with _lock:
        memo = _memos.setdefault(owner, {})
        kept = memo.get(key) or memo.setdefault(key, _Kept())
        kept.last_use = next(_uses)
    with kept.lock:
        if not kept.size:
            try:
                kept.value = make()
            except BaseException:
                drop(owner, key)
                raise
            kept.is_open_profile = isinstance(kept.value, Profile) and not isinstance(owner, Profile)
            kept.size, kept.last_use = _size(kept), next(_uses)
            _make_room(kept.size)
    return cast(T, kept.value)


def recall(owner: object, key: Hashable) -> Any | None:
    with _lock:
        if kept := _memos.get(owner, {}).get(key):
            kept.last_use = next(_uses)
        return kept and kept.value


def drop(owner: object, key: Hashable) -> None:
    with _lock:
        _memos.get(owner, {}).pop(key, None)


def drop_large_values() -> None:
    """Profiles stay open."""
    with _lock:
        for memo in _memos.values():
            for key, kept in list(memo.items()):
                if kept.size >= _LARGE_BYTES and not isinstance(kept.value, Profile):
                    del memo[key]


def _size(kept: _Kept) -> int:
    value = kept.value
    if kept.is_open_profile:
        return max(_LEAST_PROFILE_BYTES, _array_bytes(value, with_mapped=True))
    if isinstance(value, Measured):
        return _LEAST_BYTES + value.nbytes
    return _LEAST_BYTES + (len(value) if isinstance(value, bytes) else _array_bytes(value))


def _array_bytes(value: Any, with_mapped: bool = False, depth: int = 5) -> int:
    """The system takes back the pages of a mapped file when it needs them."""
    if isinstance(value, np.ndarray):
        base: Any = value
        while isinstance(base, np.ndarray | memoryview):
            base = base.obj if isinstance(base, memoryview) else base.base
        return value.nbytes if any(value.strides) and (with_mapped or not isinstance(base, mmap.mmap)) else 0
    if dataclasses.is_dataclass(value):
        value = getattr(value, "__dict__", None)
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    # A long list holds names or rows, not arrays.
    if not depth or len(parts) > _MOST_PARTS:
        return 0
    return sum(_array_bytes(part, with_mapped, depth - 1) for part in parts)


def _make_room(added_bytes: int) -> None:
    global _at_most_bytes
    with _lock:
        _at_most_bytes += added_bytes
        if _at_most_bytes <= MOST_BYTES:
            return
        held = [(each, memo, key) for memo in _memos.values() for key, each in memo.items() if each.size]
        held.sort(key=lambda item: item[0].last_use)
        profiles = [at for at, (each, _, _) in enumerate(held) if each.is_open_profile]
        for at in reversed(profiles[-_PROFILES_BESIDE_THE_BUDGET:]):
            del held[at]
        excess = sum(each.size for each, _, _ in held) - _KEPT_SHARE * MOST_BYTES
        # A small value, such as the steps, may have cost a pass over all events, and frees next to nothing.
        now = next(_uses)
        for each, memo, key in sorted(held[:-1], key=lambda item: (item[0].last_use - now) * item[0].size):
            if excess > 0:
                del memo[key]
                excess -= each.size
        _at_most_bytes = sum(each.size for memo in _memos.values() for each in memo.values())
