import pytest
from rich.console import Console

from benchmarks.harness.figures import Figure, Target, table


@pytest.mark.parametrize(
    ("figure", "cells"),
    [
        (Figure("a", 0.25, "s", Target("under", 0.5)), ["250 ms", "under 500 ms", "met"]),
        (Figure("a", 0.5, "s", Target("under", 0.5)), ["500 ms", "under 500 ms", "MISSED"]),
        (Figure("a", 0.2, "share", Target("at most", 0.2)), ["20%", "at most 20%", "met"]),
        (Figure("a", 12, "×", Target("at least", 10), bound="≥"), ["≥ 12 ×", "at least 10 ×", "met"]),
        (Figure("a", 8, "×", Target("at least", 10), bound="≥"), ["≥ 8 ×", "at least 10 ×", "NOT SHOWN"]),
        (Figure("a", None, "s", Target("under", 1)), ["not measured", "under 1 s", "MISSED"]),
        (Figure("a", 2.5e9, "bytes"), ["2.5 GB", "", ""]),
    ],
)
def test_a_row_has_figure_target_and_verdict(figure, cells, capsys):
    Console(width=100).print(table([figure]))
    row = capsys.readouterr().out.strip().splitlines()[-1]
    assert [cell.strip() for cell in row.split("|")[2:-1]] == cells
