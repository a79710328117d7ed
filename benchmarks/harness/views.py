"""Every view that the installed profboard has, asked through a server."""

from benchmarks.harness.processes import CommandFailed
from benchmarks.harness.server import Server
from benchmarks.harness.workspace import note
from profboard.views import view_names

FIRST_VIEWS = ("overview", "operators", "kernels")


def every_view() -> list[str]:
    return [*FIRST_VIEWS, *(name for name in view_names() if name not in FIRST_VIEWS)]


def answer_s(server: Server, view: str, run: str) -> float | None:
    """The time that a view takes with its default options, or None if it fails."""
    try:
        # Compare sets the run against itself; the other views ignore `base`.
        return server.view(view, run=run, base=run).wall_s
    except CommandFailed as error:
        note(str(error))
        return None
