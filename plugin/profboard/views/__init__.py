"""One module per view, from which its route, command, CSV and Python method follow.

A view's module has a `VIEW`, and the first line of its docstring is the command's help.
"""

import functools
from pathlib import Path


def module_summaries(folder: Path) -> dict[str, str]:
    """The first line of each module, read without importing it."""
    summaries = {}
    for path in sorted(folder.glob("[a-z]*.py")):
        with path.open(encoding="utf-8") as source:
            summaries[path.stem] = source.readline().strip().strip('"')
    return summaries


@functools.cache
def summaries() -> dict[str, str]:
    return module_summaries(Path(__file__).parent)


def view_names() -> list[str]:
    return list(summaries())
