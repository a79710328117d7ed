"""What a question is about: which steps of a profile, on which device."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from profboard.errors import NotFoundError
from profboard.facts.activity import device_activity
from profboard.facts.coverage import Loss, find_loss
from profboard.facts.phases import find_phases
from profboard.facts.steps import ALL_STEPS, STAGES, Steps, find_steps, select_steps, whole_recording
from profboard.model.arrays import Ints, Mask, lookup
from profboard.model.derived import derived
from profboard.model.events import Phases
from profboard.model.intervals import Intervals
from profboard.model.profile import Profile

WHOLE = "whole"
"""As a choice of steps: the whole recording as one window, with all that lies outside the steps."""


@dataclass(frozen=True)
class Scope:
    """By default the complete steps, on the busiest device."""

    profile: Profile
    step: str | None = None
    step_range: str | None = None
    """The range that the user takes as the step."""
    device_id: int | None = None

    @property
    def choice(self) -> tuple[Hashable, ...]:
        """With the profile, all that a value derived from the scope depends on."""
        return None if self.step == ALL_STEPS else self.step, self.step_range, self.device_id

    @property
    def all_steps(self) -> "Scope":
        return replace(self, step=None)

    @property
    def names_steps(self) -> bool:
        """One step or, with `stage`, several that need not follow each other."""
        return self.step not in (None, ALL_STEPS, WHOLE)

    @property
    def stage(self) -> str | None:
        return self.step if self.step in STAGES else None

    @cached_property
    def steps(self) -> Steps:
        """All of the profile, chosen or not. The whole recording counts as a profile without steps."""
        steps = find_steps(self.profile, self.step_range)
        return whole_recording(self.profile) if self.step == WHOLE else steps

    @property
    def has_steps(self) -> bool:
        return self.steps.recorded

    @cached_property
    def listed(self) -> Ints:
        """The position of the named step, or those of a stage or of all, complete or not."""
        names = self.steps.names
        if not self.names_steps:
            return np.arange(len(names))
        return select_steps(str(self.step), names, self.steps.stages, "This profile has")

    @cached_property
    def chosen(self) -> Ints:
        """The steps that sums and means are taken over: the listed ones that are complete, if any is."""
        incomplete = self.steps.incomplete[self.listed]
        return self.listed if incomplete.all() else self.listed[~incomplete]

    @cached_property
    def step_count(self) -> int | None:
        return len(self.chosen) if self.has_steps else None

    def per_step(self, total: float | None) -> float | None:
        """The mean for a step of a sum over the scope. Unknown without steps."""
        return None if self.step_count is None or total is None else total / self.step_count

    @cached_property
    def windows(self) -> Intervals:
        """One for each chosen step, until its device work is done."""
        return self.steps.windows(self.chosen)

    @cached_property
    def host_windows(self) -> Intervals:
        return self.steps.host_windows(self.chosen)

    def includes(self, steps: Ints) -> Mask:
        """Which of these positions in `steps` are chosen. NONE is not."""
        wanted = np.zeros(len(self.steps) + 1, bool)
        wanted[self.chosen] = True
        return wanted[steps]

    def holds(self, host_times: Ints) -> Mask:
        return self.includes(self.steps.at(host_times))

    @cached_property
    def host_events(self) -> Mask:
        """Those that begin in the chosen steps."""
        return self.holds(self.profile.host.start)

    @cached_property
    def device_events(self) -> Mask:
        """Those that the chosen steps launched, on any device."""
        return self.includes(self.steps.of_device)

    @cached_property
    def device(self) -> int | None:
        """None without device work."""
        devices = list(device_activity(self.profile))
        if self.device_id is not None and self.device_id not in devices:
            have = ", ".join(map(str, sorted(devices))) or "none"
            raise NotFoundError(
                f"Device {self.device_id} has no work in this profile. Devices with work: {have}."
            )
        return next(iter(devices), None) if self.device_id is None else self.device_id

    @cached_property
    def loss(self) -> Loss:
        return find_loss(self)

    @cached_property
    def knows_device_time(self) -> bool:
        """Whether sums of device time are whole. Those of the whole recording are of what it holds."""
        return len(self.profile.device) > 0 and (self.step == WHOLE or not self.loss.device)

    @property
    def main_thread(self) -> int:
        return find_steps(self.profile, self.step_range).thread

    @property
    def phases(self) -> Phases:
        return find_phases(self.profile, self.step_range)

    @property
    def device_phases(self) -> Ints:
        """Device work has the phase of its launch, whenever it runs."""
        return _device_phases(self.profile, self.step_range)

    @property
    def warnings(self) -> list[str]:
        left_out = [self.steps.names[step] for step in self.listed[~self.includes(self.listed)][:6]]
        named = ", ".join(left_out[:5]) + (", …" if len(left_out) > 5 else "")
        return [f"Incomplete, and left out of the sums and means: step {named}."] if left_out else []


@derived
def _device_phases(profile: Profile, step_range: str | None) -> Ints:
    return find_phases(profile, step_range).at(lookup(profile.host.start, profile.device.launch))
