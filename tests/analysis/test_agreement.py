"""The views group one attribution, and know events by their roles, so they cannot disagree."""

import contextlib
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import profboard
from profboard.model.events import Kind
from profboard.model.roles import Role
from profboard.model.units import format_time
from profboard.parsers import kineto
from profboard.views import VIEWS
from tests.support.samples import DEMO, from_shared, own_runs, public, recorded_only_in_shared, runs_in
from tests.support.strategies import traces
from tests.support.traces import Trace

RUNS = own_runs() + from_shared(lambda: recorded_only_in_shared() + runs_in(public("")))


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=0.002)


def assert_agreement(run):
    """Returns the mean time of each cause."""
    overview, idle, findings, compare = run.overview(), run.idle(), run.findings(), run.compare(run)
    steps = overview.step_count or 1
    causes = {row.name: row.time_us / steps for row in overview.causes if row.time_us}
    if findings.step_us is None:
        assert not overview.mean_step_us or not overview.devices
        assert idle.idle_us is None and compare.delta_us is None
        return causes
    assert sum(causes.values()) == close(overview.mean_step_us)
    assert findings.step_us == close(overview.mean_step_us) == compare.new_step_us
    # Compare does not split a step of which much is lost.
    if compare.causes or "lost" not in causes:
        assert {row.name: row.new_us for row in compare.causes if row.new_us} == close(causes)
    # A fix also gives the host a lead that closes later gaps, so it can gain more than its cause's own time.
    timed = [each for each in findings.findings if each.at_stake_us]
    claims = [each.at_stake_us for each in timed if each.at_stake_us != each.gain_high_us]
    assert sum(claims) <= overview.mean_step_us + 0.002
    for each in timed:
        if cause := {"input_pipeline": "loading", "host_sync": "blocking"}.get(each.kind):
            assert format_time(1000 * causes[cause]) in each.evidence
            # A copy from pageable memory blocks too, and has the credit for that.
            if cause == "loading" or "pageable_copy" not in [other.kind for other in timed]:
                assert each.at_stake_us == close(max(causes[cause], each.gain_high_us or 0))
    if idle.idle_us is None:
        return causes

    groups = {row.name: row.group for row in overview.causes}
    waits = {name: time for name, time in causes.items() if groups[name] not in ("device", "lost")}
    assert {row.name: row.idle_us / steps for row in idle.causes} == close(waits)
    (split,) = [each.split for each in overview.devices if each.id == idle.device_id]
    assert split.idle_us == close(sum(waits.values())) == idle.idle_us / steps
    return causes


def assert_device_time_reconciles(run):
    """Overview counts work that overlaps once, and the others sum it."""
    overview, kernels, operators, source = run.overview(), run.kernels(), run.operators(), run.source()
    work = sum(row.total_us for row in [*kernels.rows, *kernels.copies])
    assert sum(row.device_self_us or 0 for row in operators.rows) == close(work)
    assert sum(phase.device_us or 0 for phase in overview.phases) <= work + 0.002
    assert source.device_us is None or source.device_us == close(work)
    names = [step.name for step in overview.steps if not step.incomplete] if overview.has_steps else []
    if 0 < len(names) == overview.step_count <= 8:
        assert sum(run.kernels(step=name).total_us or 0 for name in names) == close(kernels.total_us or 0)


@pytest.mark.parametrize("path", RUNS, ids=lambda path: path.name)
def test_the_views_agree_on_a_real_run(path):
    run = profboard.load(path)
    assert_agreement(run)
    assert_device_time_reconciles(run)


@pytest.mark.parametrize("name", ["gpt_eager", "gpt_sync_bound", "resnet_input_bound"])
def test_on_one_stream_the_kernels_time_is_the_steps_computation(name):
    run = profboard.load(DEMO / name)
    assert run.kernels().per_step_us == pytest.approx(assert_agreement(run)["compute"], rel=1e-3)


def three_steps(tmp_path, pause):
    """Steps of 10 ms. The device computes for the first and the last 2 ms, and `pause` fills the rest."""
    trace = Trace(distributedInfo={"backend": "ucc", "rank": 0, "world_size": 2})
    for step in range(3):
        start = 10_000 * step
        trace.step(step, start, 10_000)
        for at in (start, start + 8000):
            trace.operator("aten::mm", at, 2000).kernel("gemm", at, 2000, (at, 0))
        pause(trace, start + 2000)
    return profboard.load(trace.write(tmp_path / "rank0.1.pt.trace.json"))


def test_paddles_layers_are_python_in_every_view():
    run = profboard.load(DEMO / "paddle_pb")
    overview = run.overview()
    causes = {row.name: row.time_share for row in overview.causes}
    assert causes["dispatching"] == pytest.approx(
        overview.host.operators_us / overview.mean_host_us, abs=0.005
    )


def test_a_range_named_get_batch_is_loading_in_every_view(tmp_path):
    run = three_steps(tmp_path, lambda trace, at: trace.range("get_batch", at, 6000))
    assert assert_agreement(run) == {"compute": 4000, "loading": 6000}
    assert run.overview().host.dataloader_us == 6000
    first = run.findings().findings[0]
    assert (first.kind, first.at_stake_us) == ("input_pipeline", 6000)
    assert run.distributed().workers[0].dataloader_per_step_us == 6000


def test_a_ucc_collective_is_communication_in_every_view(tmp_path):
    run = three_steps(tmp_path, lambda trace, at: trace.range("ucc:all_reduce", at, 6000))
    assert assert_agreement(run) == {"compute": 4000, "communicating": 6000}
    assert run.overview().host.communication_us == 6000
    assert run.distributed().workers[0].exposed_communication_per_step_us == 6000
    assert "python_stall" not in {each.kind for each in run.findings().findings}


def test_a_graphs_missing_kernels_are_unknown_time_in_every_view(tmp_path):
    def launch(trace, at):
        trace.add("cuda_runtime", "cudaGraphLaunch", at - 10, 10, args={"correlation": 1000 + at})

    run = three_steps(tmp_path, launch)
    assert assert_agreement(run) == {"compute": 4000, "lost": 6000}
    assert (run.overview().devices[0].split.unknown_us, run.idle().idle_us) == (6000, None)
    assert not [each.kind for each in run.findings().findings if each.at_stake_us]


@contextlib.contextmanager
def renaming():
    """After parsing, each runtime call and collective gets a name that tells nothing. Yields those names."""
    parse, given_names = kineto.parse, set()

    def parse_and_rename(file):
        profile = parse(file)
        host, device, names = profile.host, profile.device, list(profile.names)
        calls = host.name[host.of_kind(Kind.RUNTIME, Kind.COMMUNICATION)]
        for at in np.union1d(calls, device.name[device.having(Role.COMMUNICATION)]):
            names[at] = "x" + names[at].encode().hex()
            given_names.add(names[at])
        return replace(profile, names=names)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kineto, "parse", parse_and_rename)
        # Loaders are other processes, which would not rename.
        patch.setattr("profboard.store.service.Store._wants_loaders", lambda *_: False)
        yield given_names


def figures(value, key=""):
    """Every number and category of a result, with its key."""
    if isinstance(value, dict):
        return [found for name, each in value.items() for found in figures(each, f"{key}.{name}")]
    if isinstance(value, list):
        return [found for each in value for found in figures(each, key)]
    is_category = key.endswith((".kind", ".cause", ".family", ".group", ".severity"))
    return [] if isinstance(value, str) and not is_category else [(key, repr(value))]


def all_figures(path):
    run = profboard.load(path)
    results = {view: getattr(run, view)() for view in VIEWS.keys() - {"compare", "query", "whatif"}}
    results |= {"compare": run.compare(run), "critical path": run.idle("critical_path")}
    return {view: sorted(figures(result.to_dict())) for view, result in results.items()}


def assert_names_do_not_matter(folder):
    copy = shutil.copytree(folder, folder.with_name(f"{folder.name}_renamed"))
    with renaming() as names:
        renamed = all_figures(copy)
        assert names & {row.name for row in profboard.load(copy).operators(step="whole").rows}
    for view, expected in all_figures(folder).items():
        assert renamed[view] == expected, view


_CALLS = [
    *(
        ("cuda_runtime", f"cuda{name}")
        for name in ("GraphLaunch", "Malloc", "Free", "Memcpy", "LaunchKernel")
    ),
    *(("cuda_runtime", name) for name in ("hipDeviceSynchronize", "cudaStreamWaitEvent", "cuModuleLoad")),
    *(("user_annotation", name) for name in ("gloo:all_gather", "nccl:all_reduce", "ucc:broadcast")),
]


@settings(max_examples=20)
@given(
    traces(),
    st.lists(st.tuples(st.sampled_from(_CALLS), st.integers(0, 120), st.integers(0, 40)), min_size=2),
)
def test_renaming_runtime_calls_and_collectives_changes_no_figure(tmp_path_factory, trace, calls):
    for (category, name), start, duration in calls:
        trace.add(category, name, start, duration)
    assert_names_do_not_matter(trace.write(tmp_path_factory.mktemp("run") / "w.1.pt.trace.json").parent)


@pytest.mark.parametrize("name", ["gpt_sync_bound", "gpt_cuda_graphs", "ddp_straggler"])
def test_renaming_changes_no_figure_of_a_real_run(name, tmp_path):
    assert_names_do_not_matter(shutil.copytree(DEMO / name, tmp_path / name))
