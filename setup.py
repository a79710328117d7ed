"""Builds the page's JavaScript bundle with the package. The package's metadata is in setup.cfg."""

import shutil
import subprocess
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py
from setuptools.command.sdist import sdist

ROOT = Path(__file__).resolve().parent
FRONTEND = ROOT / "frontend"
BUNDLE = Path("profboard", "web", "static")
OLDEST_NODE = 20


def build_bundle() -> None:
    is_sdist = (ROOT / "PKG-INFO").exists()
    if is_sdist and (ROOT / "plugin" / BUNDLE).is_dir():
        return
    npm = shutil.which("npm")
    if npm is None or node_version() < OLDEST_NODE:
        raise SystemExit(
            f"error: building profboard from source needs Node.js {OLDEST_NODE} or later, with npm, on PATH"
        )
    installed, locked = FRONTEND / "node_modules" / ".package-lock.json", FRONTEND / "package-lock.json"
    if not installed.exists() or installed.stat().st_mtime < locked.stat().st_mtime:
        run_npm(npm, "ci", "--include=dev", "--no-audit", "--no-fund")
    run_npm(npm, "run", "build")


def node_version() -> int:
    """The major version of the Node.js on PATH, or 0."""
    try:
        return int(subprocess.check_output(["node", "--version"], text=True).lstrip("v").partition(".")[0])
    except (OSError, subprocess.CalledProcessError, ValueError):
        return 0


def run_npm(npm: str, *arguments: str) -> None:
    # SystemExit, because an editable install turns other exceptions into a warning and goes on.
    if subprocess.run([npm, *arguments], cwd=FRONTEND).returncode:
        raise SystemExit(f"error: `npm {' '.join(arguments)}` failed in {FRONTEND}")


class BuildWithBundle(build_py):  # type: ignore[misc]
    def run(self) -> None:
        build_bundle()
        # Files of an earlier build would otherwise end up in the wheel.
        shutil.rmtree(Path(self.build_lib, "profboard"), ignore_errors=True)
        super().run()


class SdistWithBundle(sdist):  # type: ignore[misc]
    def run(self) -> None:
        build_bundle()
        super().run()


setup(cmdclass={"build_py": BuildWithBundle, "sdist": SdistWithBundle})
