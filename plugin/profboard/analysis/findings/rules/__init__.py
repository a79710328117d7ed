"""One module per kind of finding, each with `judge(case) -> Finding | None`."""
