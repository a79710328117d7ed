"""The recorder gets in through PYTHONPATH. Keep it there in a job's command, or say what will keep it out."""

import contextlib
import os
import re
import shutil
from pathlib import Path

from profboard.record.options import with_recorder

_ASSIGNMENT = "PYTHONPATH="
_PYTHON = re.compile(r"python[0-9.]*t?(\.exe)?")
_SHELL = r"(ba|da|k|z)?sh"
_MOST_SCRIPT_BYTES = 1 << 20


def keeping_the_recorder(command: list[str]) -> list[str]:
    """`env PYTHONPATH=src python …` gets the recorder's folder in front of `src`."""
    kept, is_env = list(command), False
    for at, word in enumerate(command[: _python_at(command)]):
        if is_env and word.startswith(_ASSIGNMENT):
            kept[at] = _ASSIGNMENT + with_recorder(word.removeprefix(_ASSIGNMENT))
        is_env |= os.path.basename(word) == "env"
    return kept


def obstacle(command: list[str]) -> str | None:
    """What can be seen before the job starts. The lookout tells of the rest once it has ended."""
    at = _python_at(command)
    if flag := _isolating_flag(command[at + 1 :]):
        return f"nothing is recorded, because python {flag} keeps the recorder out"
    name, script = _shell_script(command[:at])
    replaces = re.search(r"^[^#\n]*\b(PYTHONPATH=|unset +PYTHONPATH\b)", script, re.MULTILINE)
    if replaces and not re.search(r"^[^#\n]*\$\{?PYTHONPATH\b", script, re.MULTILINE):
        return (
            f"{name} replaces PYTHONPATH, so no Python that it starts after that is recorded. "
            "Extend it instead, as in PYTHONPATH=src:$PYTHONPATH"
        )
    return None


def _python_at(command: list[str]) -> int:
    """The words after it are the script's own."""
    return next(
        (at for at, word in enumerate(command) if _PYTHON.fullmatch(os.path.basename(word))), len(command)
    )


def _isolating_flag(arguments: list[str]) -> str | None:
    """One that makes Python ignore PYTHONPATH or sitecustomize."""
    words = iter(arguments)
    for word in words:
        if not (found := re.fullmatch(r"-(?=\w)([bBdEiIOPqRsSuvx]*)(.*)", word)):
            break
        flags, rest = found.groups()
        if isolating := re.search("[EIS]", flags):
            return f"-{isolating[0]}"
        if rest in ("W", "X"):
            next(words, None)
        elif rest.startswith(("c", "m")):
            break
    return None


def _shell_script(command: list[str]) -> tuple[str, str]:
    """The name and the text of the script that the command runs, if it runs one."""
    for at, word in enumerate(command):
        if re.fullmatch(_SHELL, os.path.basename(word)):
            for before, argument in zip(command[at:], command[at + 1 :], strict=False):
                if re.fullmatch(r"-[a-z]*c", before):
                    return "the command", argument
                if text := _text(argument):
                    return argument, text
    text = _text(shutil.which(command[0]) or "") if command else ""
    return (command[0], text) if re.match(rf"#!.*\b{_SHELL}\b", text) else ("", "")


def _text(path: str) -> str:
    # Reading a pipe would take the script from the shell.
    with contextlib.suppress(OSError, ValueError):
        if Path(path).is_file() and Path(path).stat().st_size < _MOST_SCRIPT_BYTES:
            return Path(path).read_text(errors="replace")
    return ""
