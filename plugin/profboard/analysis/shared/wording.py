"""Phrases that several views use, so that they say the same thing in the same words."""

from profboard.facts.attribution import Cause
from profboard.model.profile import Profile

DEVICE_TIME_UNKNOWN = "Device time is unknown."
ONLY_HOST = "No device work was recorded, so this is the host's time alone."
WHILE_IDLE = {
    Cause.LOADING: "the host is loading data",
    Cause.CAPTURING: "the host is capturing a graph, whose launches start no kernel",
    Cause.COMPILING: "the host is compiling",
    Cause.CODE_LOADING: "the driver is starting up or loading the code of new kernels",
    Cause.ALLOCATING: "the host is getting memory from the driver or giving it back",
    Cause.BLOCKING: "the host is in blocking calls or catching up after them",
    Cause.COMMUNICATING: "the host is waiting in communication",
    Cause.DISPATCHING: "the host is running operators",
    Cause.PYTHON: "the host is running Python",
    Cause.UNRECORDED: "the host is doing work that was not recorded",
    Cause.LATENCY: "the next kernel is already launched and about to start",
    Cause.DEPENDENCY: "work is queued but does not start, as when the device is shared or waits for another",
    Cause.UNKNOWN: "the device waits for work whose launch was not recorded",
}


def is_paddle(profile: Profile) -> bool:
    return "paddle" in (profile.environment.framework or "").lower()


def how_to_record_device(profile: Profile) -> str:
    if is_paddle(profile):
        return "If the job uses a device, record with targets=[ProfilerTarget.CPU, ProfilerTarget.GPU]."
    return "If the job uses a device, record that too, with an activity such as ProfilerActivity.CUDA."
