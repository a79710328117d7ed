"""Where a step's time goes, on the device and on the host."""

from profboard.analysis.overview.summary import Overview, overview
from profboard.views.base.selection import Selection
from profboard.views.base.view import StepOptions, View


def answer(selection: Selection, options: StepOptions) -> Overview:
    return overview(selection.profile(), options.step, len(selection.run.workers))


VIEW = View(
    answer,
    tables={
        "steps": (
            "name",
            "host_us",
            "duration_us",
            "device.compute_us",
            "device.communication_us",
            "device.copy_us",
            "device.idle_us",
            "incomplete",
        ),
        "devices": (
            "name",
            "utilisation_share",
            "sm_efficiency_share",
            "occupancy_share",
            "tensor_core_share",
        ),
        "phases": ("name", "calls", "host_us", "host_share", "device_us", "device_share"),
        "event_types": ("name", "calls", "time_us", "time_share"),
        "ranges": ("name", "calls", "host_total_us", "host_mean_us", "device_total_us"),
    },
)
