"""Lightning's text reports for worked examples. Times are seconds."""

RULE = "-" * 100


def line(*cells):
    return "".join(f"|  {cell:<15}\t" for cell in map(str, cells)) + "|"


def simple_report(total, actions, stage="FIT"):
    """`actions` maps a name to its total, or to its total and calls."""
    timed = {name: each if isinstance(each, tuple) else (each, 1) for name, each in actions.items()}
    return "\n".join(
        [
            f"{stage} Profiler Report".strip(),
            "",
            RULE,
            line("Action", "Mean duration (s)", "Num calls", "Total time (s)", "Percentage %"),
            RULE,
            line("Total", "-", sum(calls for _, calls in timed.values()), total, "100 %"),
            RULE,
            *(
                line(name, time / calls, calls, time, 100 * time / total)
                for name, (time, calls) in timed.items()
            ),
            RULE,
            "",
        ]
    )
