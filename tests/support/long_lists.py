"""Profiles with lists too long for one reply, whose figures follow from how they are built."""

from tests.support.traces import Trace

STEPS = 1500
SLOW_STEP = 1234
NAMES = 3000
OPERATOR_ROWS = NAMES + 2
"""With a launch call and a formula."""
ACTIONS = 2500
EXPERTS = 1200
KERNEL = (
    "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>, "
    "std::array<char*, 3ul> >(int, at::native::CUDAFunctor_add<float>)"
)


def many_steps():
    """Steps of 100 µs, but for one of 900."""
    trace, start = Trace(), 0
    for number in range(STEPS):
        length = 900 if number == SLOW_STEP else 100
        trace.step(number, start, length).operator("aten::add", start + 5, 20)
        trace.kernel(KERNEL, start + 20, length - 30, (start + 10, 5))
        start += length
    return trace


def many_names():
    """`opN` takes N + 1 µs. The longest names are ranges, and only the shortest operator has a kernel."""
    trace, start = Trace(), 0
    for number in range(NAMES):
        add = trace.range if number >= NAMES - 100 else trace.operator
        add(f"op{number}", start, number + 1, args={"Input Dims": [[number, 1024], []]})
        start += number + 2
    trace.kernel(KERNEL, 2, 7, (0.2, 0.25))
    return trace.operator("=SUM(A1)", start, 0.5)


def many_functions():
    """`fN` takes N + 1 µs, and is called by `even` or `odd`."""
    trace, start = Trace(), 0
    for number in range(NAMES):
        trace.frame(f"train.py({1 + number % 2}): {['even', 'odd'][number % 2]}", start, number + 3)
        trace.frame(f"model.py({number}): f{number}", start + 1, number + 1)
        start += number + 4
    return trace.operator("aten::add", start, 1)


def many_modules(experts=EXPERTS):
    """`Expert_N` calls `Linear_N`, whose product of N + 1 rows takes N + 1 µs. Copies take longer."""
    trace, start = Trace(), 1
    for number in range(experts):
        product = {"Input Dims": [[number + 1, 8], [8, 8]], "Input type": ["float"] * 2}
        copy = {"Input Dims": [[number + 1], [number + 1], []], "Input type": ["float", "float", "Scalar"]}
        trace.frame(f"nn.Module: Expert_{number}", start, number + 5)
        trace.frame(f"nn.Module: Linear_{number}", start + 1, number + 3)
        trace.operator("aten::mm", start + 2, number + 1, args=product)
        trace.operator("aten::copy_", start + number + 6, experts + 1, args=copy)
        start += number + experts + 8
    return trace.frame("nn.Module: Mixture_0", 0, start)


def many_actions():
    """An AdvancedProfiler report. `actionN` takes N + 1 ms, in its functions `first_N` and `second_N`."""
    section = """Profile stats for: action{0} rank: 0
         2 function calls in {1:.3f} seconds

   Ordered by: cumulative time

   ncalls  tottime  percall  cumtime  percall filename:lineno(function)
        1    {1:.3f}    {1:.3f}    {1:.3f}    {1:.3f} train.py:1(first_{0})
        1    0.000    0.000    0.000    0.000 train.py:2(second_{0})

"""
    return "FIT Profiler Report\n" + "".join(section.format(at, (at + 1) / 1000) for at in range(ACTIONS))


def write_runs(logdir):
    many_steps().write(logdir / "steps/w.1.pt.trace.json")
    many_names().write(logdir / "names/w.1.pt.trace.json")
    many_functions().write(logdir / "functions/w.1.pt.trace.json")
    many_modules().write(logdir / "modules/w.1.pt.trace.json")
    (logdir / "actions").mkdir()
    (logdir / "actions/fit-report.txt").write_text(many_actions())
    return logdir
