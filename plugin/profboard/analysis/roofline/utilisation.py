"""The share of the device's peak FLOP rate that a step uses."""

import msgspec

from profboard.analysis.activity import device_activity
from profboard.analysis.result import share
from profboard.analysis.roofline.peaks import Peaks, Supplied, find_peaks
from profboard.analysis.roofline.rates import alike_calls
from profboard.analysis.roofline.work import find_work
from profboard.analysis.steps import find_steps
from profboard.model.profile import Profile
from profboard.model.units import format_share

_LEAST_COVERED_SHARE = 0.5


class FlopUtilisation(msgspec.Struct):
    """Of matrix products, convolutions and attention, without incomplete steps."""

    step_flops: float
    tflop_per_s: float | None
    """Over the whole step, idle time included, and per device."""
    utilisation_share: float | None
    """The time that the FLOPs take at the peak of their precision, of the step."""
    covered_share: float | None
    """The device time of operators whose FLOPs or bytes are known, of all device time."""
    precision: str | None
    """The one with the most FLOPs."""
    peak_tflop_per_s: float | None
    """In that precision."""
    peaks: Peaks

    def sentence(self) -> str:
        """For the Overview's answer. Empty without a peak, or if most device time is not covered."""
        if self.utilisation_share is None or (self.covered_share or 1) < _LEAST_COVERED_SHARE:
            return ""
        whose = "the supplied" if self.peaks.supplied.tflop_per_s else f"the {self.peaks.known_as}'s"
        return f" Operators with known FLOPs use {format_share(self.utilisation_share)} of {whose} peak rate."


def flop_utilisation(profile: Profile, step: str | None, supplied: Supplied) -> FlopUtilisation | None:
    """None where no FLOPs are known."""
    steps = find_steps(profile)
    typical = steps.typical(step)
    calls = alike_calls(profile, typical)
    on_host = find_work(profile).on_host
    has_times = on_host or len(profile.device) > 0
    # Beside device work, a product without any ran on the host or was only captured into a graph.
    products = [each for each in calls if each.flops and (each.time_ns or not has_times)]
    if not products:
        return None
    by_precision: dict[str | None, int] = {}
    for each in products:
        by_precision[each.precision] = by_precision.get(each.precision, 0) + each.flops
    precision, flops = max(by_precision, key=by_precision.__getitem__), sum(by_precision.values())
    peaks = find_peaks(profile, supplied)
    at_peak = [each.compute_ns(peaks) for each in products]
    available = steps.windows(typical).length * max(len(device_activity(profile)), 1) * has_times
    device_time = profile.device.duration[steps.includes(typical, steps.of_device)].sum()
    return FlopUtilisation(
        flops / len(typical),
        share(flops / 1000, available),
        None if None in at_peak else share(sum(filter(None, at_peak)), available),
        share(sum(each.time_ns for each in calls), device_time),
        precision,
        peaks.compute(precision),
        peaks,
    )
