"""A worker's memory may be on record twice: in its trace, and in a snapshot beside it."""

from typing import Literal

from profboard.errors import NotFoundError
from profboard.model.profile import Profile
from profboard.model.snapshot import Snapshot

Recording = Literal["trace", "snapshot"]


def recordings(profile: Profile) -> dict[Recording, Profile]:
    """The profiles that have this worker's memory events, the default first."""
    snapshot = profile.extra(Snapshot)
    if snapshot is not None and snapshot.history.memory is profile.memory:
        return {"snapshot": profile}
    found: dict[Recording, Profile] = {"trace": profile} if len(profile.memory) else {}
    if snapshot is not None:
        history = snapshot.history
        has_range = profile.step_range in history.names
        found["snapshot"] = history.with_step_range(profile.step_range) if has_range else history
    return found


def recording_of(profile: Profile, name: Recording | None = None) -> Profile:
    found = recordings(profile)
    if name is not None and name not in found:
        raise NotFoundError(f"This profile has no {name} with memory events.")
    return found[name] if name else next(iter(found.values()), profile)
