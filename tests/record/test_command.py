"""`profboard record` on real jobs, each in processes of its own. The jobs are in the folder jobs."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import profboard
from profboard.cli.main import main
from profboard.model.run_notes import RunNotes
from profboard.record.job_command import keeping_the_recorder, obstacle
from profboard.views.base.paths import select_path

JOBS = Path(__file__).with_name("jobs")
SCRIPTS = Path(sysconfig.get_path("scripts"))
PACKAGES = Path(profboard.__file__).parents[1]
SCRIPT = "import sys; from profboard.cli.main import script; sys.exit(script())"
COMMAND = [sys.executable, "-c", SCRIPT, "record"]
# -S hides site-packages, and so stands for an environment of its own, made with pip install --no-deps.
BARE_COMMAND = [
    sys.executable,
    "-S",
    "-c",
    f"import sys; sys.path.append({str(PACKAGES)!r}); {SCRIPT}",
    "record",
]
FEW_STEPS = ["--skip", "3", "--steps", "2"]

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="The jobs use signals and fork")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)


def needs(*packages):
    from importlib.util import find_spec

    missing = [name for name in packages if not find_spec(name)]
    return pytest.mark.skipif(bool(missing), reason=f"Not installed: {missing}")


def run(*command, status=0):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600)
    assert done.returncode == status, done.stderr
    return done


def scopes(worker=None):
    selection = select_path("run", worker)
    assert [len(each.spans) for each in selection.run.workers] == [1] * len(selection.run.workers)
    light = selection.scope()
    return light, selection.detailed_scope(), light.profile.extra(RunNotes)


def calls_per_step(scope, name):
    host = scope.profile.host
    return ((host.name == scope.profile.names.index(name)) & scope.host_events).sum() / scope.step_count


def module_calls():
    return {row.name: row.calls for row in profboard.load("run").source().modules}


def assert_both_runs_are_equal(done):
    recorded, unrecorded = re.findall(r"^result (.{20,})", done.stdout, re.MULTILINE)
    assert recorded == unrecorded
    assert "profboard: warning" not in done.stderr


@needs("torch")
def test_a_plain_loop(tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("import sys; sys.customized = 'customized'")
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path / 'site'}{os.pathsep}{PACKAGES}")
    monkeypatch.setenv("API_TOKEN", "secret-in-the-environment")
    job = [sys.executable, JOBS / "plain.py", "--", "--token=secret-in-the-command"]
    done = run(*COMMAND, "run", "--", *job, "with_child")
    assert done.stdout.replace(", 'with_child'", "") == run(*job).stdout
    assert "] customized None [" in done.stdout

    # Neither the loader's worker nor the child has left a file.
    assert sorted(path.name.split(".", 2)[2] for path in Path("run").iterdir()) == [
        "detailed.pt.trace.json.gz",
        "pt.trace.json.gz",
        "run_notes.json",
    ]
    assert "secret" not in next(Path("run").glob("*notes.json")).read_text()
    light, detailed, notes = scopes()
    for scope in (light, detailed):
        assert scope.step_count == 3
        assert calls_per_step(scope, "Optimizer.step#Adam.step") == 1
        assert calls_per_step(scope, "Optimizer.step#SGD.step") == 1
        assert calls_per_step(scope, "aten::mse_loss") == 2
    assert not any("profboard/record/tracing" in name and "_wait" in name for name in detailed.profile.names)
    assert (len(light.profile.frames), len(light.profile.memory)) == (0, 0)
    assert len(notes.unprofiled_steps_ns) == 9
    assert notes.first_unprofiled_step + 9 < int(light.steps.names[0]) < int(detailed.steps.names[0])
    assert (notes.settings.driver, notes.settings.optimizer) == ("script", "Adam")

    blocks = [f"layers.{at}{part}" for at in (1, 0) for part in ("", ".up", ".drop", ".down")]
    assert module_calls() == dict.fromkeys(["Net", *blocks, "norm", "head", "MSELoss"], 6)
    called = [detailed.profile.names[name] for name in detailed.profile.frames.name.tolist()]
    assert called.index("nn.Module: layers.1.up") < called.index("nn.Module: layers.0.up")
    assert (notes.modules["layers.0"], notes.modules["layers.0.down"]) == ("Block", "Linear")

    by_adam, head, encoder = 2 * (8 * 16 + 16 + 16 * 8 + 8) + 2 * 8, 8 + 1, 8 * 8 + 8
    held = notes.held_on(None)
    assert held.parameters_bytes == 4 * (by_adam + head + encoder)
    assert held.gradients_bytes == 4 * (by_adam + head)
    assert held.buffers_bytes == 4 * 2 * 8 + 8
    assert held.optimizer_bytes == 4 * (2 * by_adam + 10)  # Two moments, and a count for each of ten tensors.

    assert f"profboard: {profboard.load('run').findings().answer}\n" in done.stderr
    assert "profboard findings run\n" in done.stderr
    assert profboard.load("run").memory().devices


@needs("torch")
def test_two_ranks_record_the_same_steps_and_stop_together(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    # With files for stores, nothing listens beyond loopback.
    monkeypatch.setenv("TORCH_DISABLE_SHARE_RDZV_TCP_STORE", "1")
    meeting = ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file", "--rdzv-endpoint=rendezvous"]
    torchrun = [SCRIPTS / "torchrun", "--nproc-per-node=2", "--local-addr=127.0.0.1", *meeting]
    done = run(*COMMAND, "run", "--stop", "--", *torchrun, JOBS / "gloo.py")
    (light, detailed, notes), (peer_light, peer_detailed, peer_notes) = scopes("rank0"), scopes("rank1")
    assert light.steps.names == peer_light.steps.names
    assert detailed.steps.names == peer_detailed.steps.names
    assert notes.first_unprofiled_step == peer_notes.first_unprofiled_step
    last = int(detailed.steps.names[-1])
    assert sorted(done.stdout.splitlines()) == [
        f"rank {rank} ended in step {last} after {last - 1} collectives" for rank in (0, 1)
    ]
    assert list(module_calls()) == ["DistributedDataParallel", "Sequential", "0", "1"]
    assert [each.rank for each in profboard.load("run").distributed().workers] == [0, 1]
    assert done.stderr.count("To open it") == 1
    assert not re.search("profboard: (warning|Nothing)", done.stderr)


@needs("lightning")
def test_lightning():
    done = run(*BARE_COMMAND, "run", *FEW_STEPS, "--", sys.executable, JOBS / "frameworks.py", "lightning")
    assert_both_runs_are_equal(done)
    light, detailed, notes = scopes()
    assert (light.steps.names, detailed.steps.names) == (["10", "11"], ["13", "14"])
    assert (notes.settings.driver, notes.step_basis) == ("lightning", "optimizer")
    assert module_calls() == dict.fromkeys(["net", "net.0", "net.1", "net.2"], 4)
    assert len(list(Path("run").iterdir())) == 3


@needs("transformers", "accelerate")
def test_the_trainer_under_accelerate_launch():
    launch = [SCRIPTS / "accelerate", "launch", "--cpu", "--num_processes=1"]
    done = run(*BARE_COMMAND, "run", *FEW_STEPS, "--", *launch, JOBS / "frameworks.py", "trainer")
    assert_both_runs_are_equal(done)
    light, detailed, notes = scopes()
    assert (light.steps.names, detailed.steps.names) == (["10", "11"], ["13", "14"])
    assert (notes.settings.driver, notes.settings.optimizer) == ("transformers.Trainer", "AdamW")
    assert module_calls()["model.layers.1.mlp.down_proj"] == 4
    assert "transformers" in notes.versions


@needs("transformers")
def test_generate_as_a_module_of_another_environment(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(JOBS))
    done = run(*BARE_COMMAND, "run", *FEW_STEPS, "--", sys.executable, "-m", "frameworks", "generate")
    assert_both_runs_are_equal(done)
    light, detailed, notes = scopes()
    assert (light.steps.names, detailed.steps.names) == (["10", "11"], ["13", "14"])
    assert (notes.settings.driver, notes.step_basis) == ("transformers.generate", "module")
    assert calls_per_step(light, "aten::multinomial") == 1
    assert [(step.stage, step.batch_size) for step in profboard.load("run").overview().steps] == [
        ("decode", 1)
    ] * 2
    assert "A step, a call of LlamaForCausalLM, takes" in done.stderr
    assert module_calls()["LlamaForCausalLM"] == module_calls()["model.layers.1.mlp.down_proj"] == 2


@needs("torch")
def test_a_failing_job_keeps_its_status_and_its_complete_steps():
    job = "import torch; net = torch.nn.Linear(2, 2)\nfor _ in range(12): net(torch.ones(2))\nexit(7)"
    done = run(*COMMAND, "run", *FEW_STEPS, "--", sys.executable, "-c", job, status=7)
    assert "The job ended in step 11, and a whole recording takes 15 steps or more." in done.stderr
    assert [step.name for step in profboard.load("run").overview().steps] == ["10"]


@needs("torch")
def test_an_unwritable_logdir_does_not_stop_the_job():
    Path("file").touch()
    job = "import torch; net = torch.nn.Linear(2, 2)\nfor _ in range(20): net(torch.ones(2))\nprint('done')"
    done = run(*COMMAND, "file/run", *FEW_STEPS, "--", sys.executable, "-c", job)
    assert done.stdout == "done\n"
    assert "profboard: warning: the trace was not saved in" in done.stderr
    assert "Nothing could be saved" in done.stderr


def test_without_its_dependencies_profboard_only_says_how_to_open_a_run(tmp_path):
    from profboard.record.options import Options
    from profboard.record.summary import how_to_open, top_findings

    bare = tmp_path / "python"
    bare.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    bare.chmod(0o755)
    stored = str(JOBS.with_name("version_1"))
    span = "1798198208309595400"
    assert top_findings(Options(stored, python_path=str(PACKAGES)), "rank0", span)
    assert top_findings(Options(stored, python=str(bare), python_path=str(PACKAGES)), "rank0", span) == []
    assert how_to_open(Options(str(tmp_path / "my run")), span)[1] == "   profboard findings 'my run'"
    assert how_to_open(Options(stored), "1")[1].endswith(" --span 1")


def test_signals_and_input_reach_the_job():
    job = "import time; print(input(), flush=True); time.sleep(60)"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, "run", "--", sys.executable, "-c", job], **pipes) as process:
        print("hello", file=process.stdin, flush=True)
        assert process.stdout.readline() == "hello\n"
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    run(*COMMAND, "run", "--", "sh", "-c", "kill -PIPE $$", status=-signal.SIGPIPE)


def test_a_job_without_steps_is_told_so():
    job = "import json, sys; print(json.dumps([name for name in ('numpy', 'torch') if name in sys.modules]))"
    done = run(*COMMAND, "run", "--", sys.executable, "-c", job)
    assert (json.loads(done.stdout), Path("run").exists()) == ([], False)
    assert "Nothing was recorded" in done.stderr
    assert "python -I keeps the recorder out" in run(*COMMAND, "run", "--", sys.executable, "-I", "-V").stderr
    assert "Cannot run './missing'" in run(*COMMAND, "run", "--", "./missing", status=127).stderr


@needs("torch")
def test_a_launch_script_that_counts_the_gpus_first_and_sets_pythonpath_with_env():
    Path("src").mkdir()
    Path("src/train.py").write_text(
        "import torch; net = torch.nn.Linear(2, 2)\nfor _ in range(20): net(torch.ones(2))"
    )
    Path("launch.sh").write_text('"$1" -c "import torch; print(torch.cuda.device_count())"\n"$1" -m train')
    job = ["env", "A=1", "PYTHONPATH=src", "sh", "launch.sh", sys.executable]
    done = run(*BARE_COMMAND, "run", *FEW_STEPS, "--", *job)
    assert not re.search("profboard: (warning|Nothing)", done.stderr)
    assert scopes()[0].steps.names == ["10", "11"]


@pytest.mark.skipif(sys.platform != "linux", reason="The lookout reads /proc")
@pytest.mark.parametrize(
    ("script", "status"),
    [
        ('export PYTHONPATH=.; "$0" -c "exit(7)"', 7),
        ('exec "$0" -E -c "import os; os.kill(os.getpid(), 9)"', -signal.SIGKILL),
        # It has no child that it did not start.
        ('exec env -i "$0" -c "import os; os.wait()" 2>/dev/null', 1),
        ('exec "$0" -c "pass"', 0),
    ],
)
def test_a_job_that_ends_unrecorded_is_told_so_once_and_keeps_its_status(script, status, monkeypatch):
    Path("temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(Path("temporary").absolute()))
    done = run(*BARE_COMMAND, "run", "--", "sh", "-c", script, sys.executable, status=status)
    assert done.stderr.count("profboard: Nothing was recorded.") == 1
    assert "it replaced PYTHONPATH" in done.stderr
    assert (done.stdout, list(Path("temporary").iterdir())) == ("", [])


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("bash -eo pipefail replaces.sh", "replaces.sh replaces PYTHONPATH"),
        ("./replaces.sh --lr 1", "./replaces.sh replaces PYTHONPATH"),
        ("sh -ec 'PYTHONPATH=src python train.py'", "the command replaces PYTHONPATH"),
        ("nice python3.12 -X dev -uEm train", "python -E keeps"),
        ("python -Werror -S train.py", "python -S keeps"),
        ("bash extends.sh replaces.sh", None),
        ("python train.py -I bash replaces.sh", None),
        ("python -mtrain -S", None),
        ("python -W -I train.py", None),
    ],
)
def test_what_will_keep_the_recorder_out_is_named_before_the_job_starts(command, cause):
    Path("replaces.sh").write_text("#!/usr/bin/env bash\n# Not $PYTHONPATH\nexport PYTHONPATH=.\n")
    Path("replaces.sh").chmod(0o755)
    Path("extends.sh").write_text('export PYTHONPATH="src:${PYTHONPATH}"\n')
    found = obstacle(shlex.split(command))
    assert cause in found if cause else found is None


def test_the_arguments_of_the_script_stay_as_they_are():
    command = ["python", "train.py", "env", "PYTHONPATH=src"]
    assert keeping_the_recorder(command) == command


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run"], "command after --"),
        (["run", "--steps", "0", "--", "./missing"], "1 or more"),
        (["run", "--skip", "-1", "--", "./missing"], "0 or more"),
        (["run", "--ranks", "3-1", "--", "./missing"], "numbers and ranges"),
        (["s3://bucket/run", "--", "./missing"], "local or mounted folder"),
    ],
)
def test_wrong_usage_is_refused_before_the_job_starts(arguments, cause, capsys):
    assert main(["record", *arguments]) == 2
    assert cause in capsys.readouterr().err
