"""The manual's examples run. tests/record runs those that record a profile."""

import re
import shlex

import pytest

from profboard.cli.main import main
from tests.support.samples import DEMO, REPOSITORY

PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md"), DEMO / "README.md"])


def text(page):
    return page.read_text(encoding="utf-8")


@pytest.fixture
def beside_demo_logs(tmp_path, monkeypatch):
    (tmp_path / "demo_logs").symlink_to(DEMO)
    monkeypatch.chdir(tmp_path)


def demo_commands():
    return [
        line for page in PAGES for line in re.findall(r"(?m)^(?:\$ )?profboard (.*demo_logs.*)", text(page))
    ]


@pytest.mark.parametrize("command", demo_commands())
def test_a_command(command, beside_demo_logs, tmp_path, capsys):
    arguments = shlex.split(command, comments=True)
    assert main(arguments) == 0
    printed = capsys.readouterr()
    assert text(tmp_path / arguments[arguments.index("-o") + 1]) if "-o" in arguments else printed.out


def test_the_python_example(beside_demo_logs, capsys):
    exec(re.search(r"(?s)```python\n(.*?)```", text(REPOSITORY / "docs/usage.md"))[1], {})
    assert "host_sync" in capsys.readouterr().out
