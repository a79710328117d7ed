"""500 MB of Paddle's JSON, cold, to Overview, beside as much of PyTorch's."""

import re
from collections.abc import Iterator

import numpy as np

from benchmarks.harness.comparing import cold_overview, time_and_memory
from benchmarks.harness.figures import Figure, Options, Target
from benchmarks.harness.inputs import DEMO_LOGS, MB, Files, Input, built, of_kind

_RUN = "paddle_json"
_EVENT = re.compile(r'\s*\{\s*"name":.*?\n  \},', re.DOTALL)
_STAMP = re.compile(r'(?<="ts": )\d+')
_OFFSET = re.compile(r'(?<=_time": ")[\d.]+')
_STEP = re.compile(r"(?<=ProfileStep#)\d+")
_CHANGING = re.compile("(" + "|".join(each.pattern for each in (_STAMP, _OFFSET, _STEP)) + ")")


def prepare(options: Options) -> tuple[Input, dict[str, Input]]:
    size = options.scaled(500 * MB)

    def files() -> Files:
        (source,) = (DEMO_LOGS / _RUN).iterdir()
        yield source.name, _repeated(source.read_text(), -(-size // source.stat().st_size))

    return built(_RUN, f"{size / MB:.10g} MB", files), {kind: of_kind(kind, size) for kind in options.kinds}


def run(options: Options) -> Iterator[Figure]:
    paddle, pytorch = prepare(options)
    ours = cold_overview(paddle, options)
    yield from time_and_memory(f"Paddle, {paddle.description}", ours)
    speed = paddle.size_bytes / ours.wall_s
    yield Figure("Paddle: JSON per second", speed, "bytes")
    for kind, trace in pytorch.items():
        theirs = trace.size_bytes / cold_overview(trace, options).wall_s
        yield Figure(f"PyTorch, {kind}: JSON per second", theirs, "bytes")
        yield Figure(f"Paddle against {kind} PyTorch", speed / theirs, "×", Target("at least", 0.5))


def _repeated(text: str, copies: int) -> Iterator[bytes]:
    """A longer recording as Paddle would write it: level by level, and with 32-bit times."""
    events = [event for event in _EVENT.finditer(text, text.index('"traceEvents"')) if '"ts"' in event[0]]
    period_us = int(max(map(float, _OFFSET.findall(text)))) + 10
    steps = len(_STEP.findall(text))
    yield text[: events[0].start()].encode()
    for level in _levels([event[0] for event in events]):
        parts = _CHANGING.split(level)
        numbers = np.array(parts[1::2], np.float64)
        is_offset = np.array(["." in part for part in parts[1::2]])
        strides = np.where([before.endswith("#") for before in parts[:-1:2]], steps, period_us)
        template = "".join(
            ("%.3f" if "." in part else "%d") if at % 2 else part.replace("%", "%%")
            for at, part in enumerate(parts)
        )
        for copy in range(copies):
            later = numbers + copy * strides
            rounded = np.rint(later * 1000).astype(np.float32) / np.float32(1000)
            yield (template % tuple(np.where(is_offset, rounded, later).tolist())).encode()
    yield text[events[-1].end() :].encode()


def _levels(events: list[str]) -> Iterator[str]:
    """A level ends where time turns back."""
    level: list[str] = []
    reached = 0.0
    for event in events:
        if times := _OFFSET.findall(event):
            if float(times[0]) < reached:
                yield "".join(level)
                level = []
            reached = float(times[1])
        level.append(event)
    yield "".join(level)
