"""The Overview against VisualDL's."""

import itertools

import pytest

from tests.support.visualdl import (
    CASES,
    ON_DEVICE,
    PHASES,
    every_case,
    figures,
    gpu_cases,
    near,
    percent,
    spread,
    union,
)

STATIC = ("cpu_static", "cpu_shapes")
with_overview = pytest.mark.parametrize("case", [case for case in CASES if case.name not in STATIC], ids=str)
TYPES = {
    "Operator": "operator",
    "CudaRuntime": "runtime",
    "UserDefined": "user range",
    "OperatorInner": "operator part",
    "Communication": "communication",
    "Kernel": "kernel",
    "Memcpy": "copy",
    "Memset": "set",
}


@with_overview
def test_cpu_environment(case):
    ours, theirs = case.ours.overview(), case.answers["overview/environment"]
    about = ours.environment
    assert ("GPU" if ours.devices else "CPU") == theirs["device_type"]
    assert percent(about.process_cpu_share) == near(theirs["CPU"]["process_utilization"])
    assert percent(about.system_cpu_share) == near(theirs["CPU"]["system_utilization"])
    assert about.workers == (2 if "gloo" in case.name or "gpu" in case.name else 1)


@gpu_cases
def test_gpu_environment(case):
    overview, theirs = case.ours.overview(), case.answers["overview/environment"]["GPU"]
    (device,) = overview.devices
    assert (device.name, f"{device.memory_bytes / 2**30:.2f} GB", device.compute_capability) == (
        theirs["name"],
        theirs["memory"],
        theirs["compute_capability"],
    )
    assert percent(device.occupancy_share) == near(theirs["achieved_occupancy"], 0.01)

    # Our utilisation has copies too. VisualDL's is the share of the event type "kernel".
    whole, kernels = sum(step.duration for step in case.steps), case.events("Kernel")
    assert device.utilisation_share == near(union(case.events(*ON_DEVICE)) / whole, 1e-5)
    (kernel_type,) = [row for row in overview.event_types if row.name == "kernel"]
    assert percent(kernel_type.time_share) == near(theirs["utilization"], 0.01)

    # Kernels that run together cannot fill more than all SMs.
    def load(kernel):
        return min(1, kernel.args["blocks per SM"])

    assert 100 * sum(load(each) * each.duration for each in kernels) / whole == near(theirs["sm_efficiency"])
    edges = sorted(time for each in kernels for time in (each.start, each.end))
    filled = sum(
        (end - start) * min(1, sum(load(each) for each in kernels if each.start <= start < each.end))
        for start, end in itertools.pairwise(edges)
    )
    assert device.sm_efficiency_share == near(filled / whole, 1e-5)

    # Ours is of matrix kernels, and VisualDL's list lacks cuDNN's xmma_fprop and xmma_wgrad.
    def time_in(*words):
        return sum(each.duration for each in kernels if any(word in each.name for word in words))

    assert 100 * time_in("s1688", "16816") / time_in("") == near(theirs["tensor_core_percentage"])
    assert device.tensor_core_share == near(time_in("s1688", "16816", "xmma") / time_in("gemm"), 1e-5)


@with_overview
def test_phases_on_the_host(case):
    ours = case.ours.overview()
    step_row, *theirs = case.answers["overview/model_perspective"]["cpu"]
    assert spread([step.host_us for step in ours.steps]) == near(figures(step_row))
    assert {
        row.name: [
            row.calls,
            row.host_us,
            row.host_mean_us,
            row.host_max_us,
            row.host_min_us,
            percent(row.host_share),
        ]
        for row in ours.phases
        if row.calls
    } == {row["name"].lower(): near([*figures(row), row["ratio"]]) for row in theirs}


@with_overview
def test_phases_on_the_host_per_step(case):
    ours, theirs = case.ours.overview(), case.answers["overview/model_perspective_perstep?device_type=cpu"]
    assert [step.name for step in ours.steps] == list(map(str, theirs["steps"]))
    for phase, times in zip(theirs["order"], theirs["data"], strict=True):
        marks = [[each.duration for each in step.children if each.category == phase] for step in case.steps]
        if any(len(each) > 1 for each in marks):
            # VisualDL keeps only the last call of a phase.
            assert [each[-1] for each in marks] == near(times)
            times = list(map(sum, marks))
        assert [step.host_phases_us[PHASES.index(phase)] for step in ours.steps] == near(times)


@gpu_cases
def test_phases_on_the_device(case):
    """Ours include copies and sets. Without them they are VisualDL's, as the event type "kernel" shows."""
    ours, work = case.ours.overview(), case.events(*ON_DEVICE)
    theirs = {row["name"]: row for row in case.answers["overview/model_perspective"]["gpu"]}
    per_step = case.answers["overview/model_perspective_perstep?device_type=gpu"]
    (kernel_type,) = [row for row in ours.event_types if row.name == "kernel"]
    assert kernel_type.time_us == near(theirs["ProfileStep"]["total_time"])
    whole = sum(union(each for each in work if case.phase_of(each) == phase) for phase in PHASES)
    for at, (phase, row) in enumerate(zip(PHASES, ours.phases, strict=True)):
        by_step = [
            [each for each in work if case.phase_of(each) == phase and case.step_of(each) is step]
            for step in case.steps
        ]
        kernel_times = [union(each for each in events if each.category == "Kernel") for events in by_step]
        assert kernel_times == near(per_step["data"][per_step["order"].index(phase)])
        assert [max(kernel_times), min(kernel_times)] == near(
            [theirs[phase]["max_time"], theirs[phase]["min_time"]]
        )
        assert kernel_type.phases[at].time_us == near(theirs[phase]["total_time"])
        times = list(map(union, by_step))
        assert [step.device_phases_us[at] for step in ours.steps] == near(times)
        assert [row.device_us, row.device_mean_us, row.device_max_us, row.device_min_us] == near(
            spread(times)[1:]
        )
        assert row.device_share == near(sum(times) / whole, 1e-5)


@with_overview
def test_event_types_in_total_and_by_phase(case):
    ours = {row.name: row for row in case.ours.overview().event_types}
    matrix = case.answers["overview/event_type_model_perspective"]
    theirs = case.answers["overview/event_type_perspective?device_type=cpu"] | case.answers.get(
        "overview/event_type_perspective?device_type=gpu", {}
    )
    assert ours.keys() - {"framework"} == {TYPES[name] for name in matrix["order"]}
    launches = case.events("DygraphKernelLaunch")
    for name, (total, *times) in zip(matrix["order"], matrix["data"], strict=True):
        calls = dict(zip(*(theirs[name]["calling_times"][key] for key in ("key", "value")), strict=True))
        times = dict(zip(matrix["phase_type"][1:], times, strict=True))
        assert theirs[name]["durations"]["value"] == near([times[phase] for phase in calls])
        if name == "OperatorInner" and launches:
            # VisualDL discards the kernel launches of Paddle 3.
            parts = case.events("OperatorInner") + launches
            by_phase = {phase: [each for each in parts if case.phase_of(each) == phase] for phase in PHASES}
            calls = {phase: len(events) for phase, events in by_phase.items()}
            times, total = {phase: union(events) for phase, events in by_phase.items()}, union(parts)
        row = ours[TYPES[name]]
        assert [row.calls, row.time_us] == near([sum(calls.values()), total], 0.1)
        assert [each.calls for each in row.phases] == [calls.get(phase, 0) for phase in PHASES]
        assert [each.time_us for each in row.phases] == near([times.get(phase, 0) for phase in PHASES], 0.1)


@with_overview
def test_user_ranges(case):
    ours, theirs = case.ours.overview().ranges, case.answers["overview/userdefined_perspective"]
    assert {
        row.name: [row.calls, row.host_total_us, row.host_mean_us, row.host_max_us, row.host_min_us]
        for row in ours
    } == {row["name"]: near(figures(row, "cpu_")) for row in theirs["events"]}
    # Our shares are of the steps, where VisualDL's are of the ranges' own sum.
    whole = sum(step.duration for step in case.steps)
    for row, their_row in zip(ours, theirs["events"], strict=True):
        assert row.host_share == near(their_row["cpu_total_time"] / whole, 1e-5)
        if theirs["has_gpu"]:
            times = [row.device_total_us, row.device_mean_us, row.device_max_us, row.device_min_us]
            assert times == near(figures(their_row, "gpu_")[1:])


@every_case
def test_steps_against_paddles_own_summary(case):
    """It also covers static graphs, for which VisualDL has no Overview."""
    assert ("Overview" in case.answers["views"]) == (case.name not in STATIC)
    ours = case.ours.overview()
    lines = [line.split() for line in case.summary.splitlines()]
    totals = {
        words[0]: [float(word) for word in words[1:3]]
        for words in lines[::-1]
        if len(words) == 4 and words[1].isdigit()
    }
    assert [len(ours.steps), sum(step.host_us for step in ours.steps)] == near(totals["ProfileStep"])
    (operators,) = [row for row in ours.event_types if row.name == "operator"]
    assert [operators.calls, operators.time_us] == near(totals["Operator"])
