"""Install the wheel in dist/ into an empty environment and open a demo run with it, as a user would."""

import gzip
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import venv
import zipfile
from pathlib import Path
from typing import Any

from benchmarks.harness.server import tensorboard
from benchmarks.harness.workspace import REPOSITORY

RUN = "gpt_eager"


def main() -> None:
    (wheel,) = REPOSITORY.glob("dist/*-py3-none-any.whl")
    (sdist,) = REPOSITORY.glob("dist/*.tar.gz")
    check_contents(wheel, sdist)
    # Nothing below may find the checkout.
    os.environ.pop("PYTHONPATH", None)
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        os.chdir(home)
        venv.create(home / "venv", symlinks=True)
        scripts = home / "venv" / "bin"
        python = scripts / "python"
        run_module("pip", "--python", python, "install", "--quiet", "--no-compile", "--no-deps", wheel)
        check_recording(scripts, home / "timed")
        # This adds only the dependencies, for which pip takes several times as long.
        run_module("uv", "pip", "install", "--python", python, "--quiet", wheel)
        run_dir = shutil.copytree(REPOSITORY / "demo_logs" / RUN, home / "logs" / RUN)
        check_steps("the command", overview_from_command(scripts, run_dir, home / "cache"), run_dir)
        check_steps("TensorBoard", overview_from_tab(scripts, run_dir, home / "tab-cache"), run_dir)
        os.chdir(REPOSITORY)
    print(f"{wheel.name} opens {RUN} as a command and in TensorBoard.")


def check_contents(wheel: Path, sdist: Path) -> None:
    source = REPOSITORY / "plugin"
    expected = {
        path.relative_to(source).as_posix()
        for path in (source / "profboard").rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    }
    with zipfile.ZipFile(wheel) as archive:
        in_wheel = {name for name in archive.namelist() if ".dist-info/" not in name}
    with tarfile.open(sdist) as tar:
        in_sdist = {name.partition("/plugin/")[2] for name in tar.getnames()}
    require(in_wheel == expected, f"the wheel and the package differ in {sorted(in_wheel ^ expected)}")
    require(in_sdist >= expected, f"the sdist lacks {sorted(expected - in_sdist)}")


def run_module(*command: str | Path) -> None:
    subprocess.run([sys.executable, "-m", *command], check=True)


def check_recording(scripts: Path, logdir: Path) -> None:
    code = "import sys; from profboard.record import ActionTimer; ActionTimer(rank=0).save(sys.argv[1])"
    subprocess.run([scripts / "python", "-c", code, logdir], check=True)
    require((logdir / "fit-actions-0.txt").exists(), "without its dependencies, the wheel records nothing")


def overview_from_command(scripts: Path, run_dir: Path, cache: Path) -> Any:
    command = [str(scripts / "profboard"), "overview", str(run_dir), "--format", "json"]
    return json.loads(subprocess.check_output(command, env={**os.environ, "PROFBOARD_CACHE": str(cache)}))


def overview_from_tab(scripts: Path, run_dir: Path, cache: Path) -> Any:
    with tensorboard(run_dir.parent, cache=cache, scripts=scripts) as server:
        overview = server.view("overview", run=RUN).json()
        tab = server.get("/data/plugins_listing").json()["profiler"]
        require(tab["enabled"], "the Profiler tab is inactive")
        module_path = tab["loading_mechanism"]["module_path"]
        built = REPOSITORY / "plugin" / "profboard" / "web" / "static" / Path(module_path).name
        require(server.get(module_path).body == built.read_bytes(), f"{module_path} is not the built bundle")
    return overview


def check_steps(source: str, overview: Any, run_dir: Path) -> None:
    (trace,) = run_dir.iterdir()
    recorded = {
        event["name"].removeprefix("ProfilerStep#")
        for event in json.loads(gzip.decompress(trace.read_bytes()))["traceEvents"]
        if event["name"].startswith("ProfilerStep#")
    }
    shown = {step["name"] for step in overview["steps"]}
    require(shown == recorded, f"{source} shows steps {sorted(shown)}, the trace has {sorted(recorded)}")


def require(condition: bool, failure: str) -> None:
    if not condition:
        sys.exit(f"error: {failure}")


if __name__ == "__main__":
    main()
