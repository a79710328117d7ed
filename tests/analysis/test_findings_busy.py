"""The faults of a job that keeps its device busy: each fires, and its near miss does not. Times are µs."""

import pytest
from pytest import approx

from profboard.analysis.findings.report import findings
from profboard.facts.scope import Scope
from tests.analysis.test_findings import GEMM, STEP, busy, steps

ELEMENTWISE = "void at::native::vectorized_elementwise_kernel<4, MulFunctor>"
SOFTMAX = "void softmax_warp_forward<float>"
NODE = "autograd::engine::evaluate_function: MmBackward0"


def queue(trace, at, work, on_cpu=False):
    """Operators, each with (kernel, time, arguments). Launched at once, they fill the step on the device."""
    begins = at + 10
    for number, (operator, kernel, time, *args) in enumerate(work):
        if on_cpu:
            trace.operator(operator, begins - 10, time, args=dict(*args))
        else:
            trace.operator(operator, at + 10 * number, 10, args=dict(*args))
            trace.kernel(kernel, begins, time, (at + 10 * number + 5, 5))
        begins += time
    return trace


def job(work, on_cpu=False):
    return steps(
        lambda trace, at: queue(trace, at, work, on_cpu), **({"deviceProperties": []} if on_cpu else {})
    )


def unfused_elementwise(fault, on_cpu=False):
    product, one_pass = ("aten::mm", GEMM, 15_000), ("aten::mul", ELEMENTWISE, 10_000)
    return job([product] * 4 + [one_pass] * 4 if fault else [product, one_pass] * 4, on_cpu)


def unfused_attention(fault, on_cpu=False):
    product = ("aten::bmm" if fault else "aten::mm", GEMM, 30_000)
    return job([product, ("aten::_softmax", SOFTMAX, 40_000), product], on_cpu)


def memory_layout(fault):
    between = "void cudnn::ops::nchwToNhwcKernel<float>" if fault else ELEMENTWISE
    convolution = "sm90_xmma_fprop_implicit_gemm_bf16bf16_bf16f32_f32_nhwckrsc_nhwc"
    return job(
        [("aten::cudnn_convolution", between, 20_000), ("aten::cudnn_convolution", convolution, 80_000)]
    )


def large_logits(fault, on_cpu=False):
    shapes = {"Input Dims": [[8192, 50_304 if fault else 1000]], "Input type": ["float"]}

    def fill(trace, at):
        queue(
            trace, at, [("aten::mm", GEMM, 60_000), ("aten::_log_softmax", SOFTMAX, 40_000, shapes)], on_cpu
        )
        loss = trace.events[-1 if on_cpu else -3]
        trace.operator("aten::cross_entropy_loss", loss["ts"], loss["dur"] + 1)

    return steps(fill, **({"deviceProperties": []} if on_cpu else {}))


def recomputation(fault, on_cpu=False):
    """The near miss is a backward pass that is itself differentiated."""

    def fill(trace, at):
        tracked = {"Sequence number": 7, "Fwd thread id": 0}
        again = ("aten::linear" if fault else "aten::mm", GEMM, 25_000, tracked)
        queue(trace, at, [again, ("aten::mm", GEMM, 75_000)], on_cpu).operator(
            NODE, at, STEP if on_cpu else 30
        )

    return steps(fill, **({"deviceProperties": []} if on_cpu else {}))


def debug_mode(fault):
    """The near miss checks a few of the results."""

    def fill(trace, at):
        for number, start in enumerate(range(at, at + STEP, 5000)):
            link = {"Sequence number": start, "Fwd thread id": 0}
            trace.operator("aten::t", start, 1, args=link)
            trace.operator(NODE, start + 1, 4999, args=link | {"Fwd thread id": 1})
            trace.operator("aten::mm", start + 1, 2999)
            trace.operator("aten::isnan" if fault or number < 5 else "aten::mm", start + 3000, 2000)

    return steps(fill, deviceProperties=[])


def launch_blocking(fault):
    def fill(trace, at):
        for start in range(at, at + STEP, 500):
            trace.operator("aten::mm", start, 500).kernel(
                GEMM, start + 200, 300, (start + 190, 310 if fault else 10)
            )

    return steps(fill)


def allocator_churn(fault):
    def fill(trace, at):
        busy(trace, at + 20_000, at + STEP)
        if fault or not at:
            trace.add("cuda_runtime", "cudaFree", at, 10_000).add(
                "cuda_runtime", "cudaMalloc", at + 10_000, 10_000
            )

    return steps(fill)


def foreach_optimizer(fault, on_cpu=False):
    names = (
        ["_foreach_mul_", "_foreach_lerp_", "_foreach_addcmul_", "_foreach_addcdiv_"]
        if fault
        else ["_fused_adamw_"] * 4
    )

    def fill(trace, at):
        update = [(f"aten::{name}", "multi_tensor_apply_kernel", 7500) for name in names]
        queue(trace, at, [("aten::mm", GEMM, 70_000), *update], on_cpu)
        trace.range("Optimizer.step#AdamW.step", *((at + 70_000, 30_000) if on_cpu else (at + 10, 41)))

    return steps(fill, **({"deviceProperties": []} if on_cpu else {}))


# The kind, and the gain that follows by hand from the factors in docs/views/findings.md.
EXAMPLES = {
    unfused_elementwise: ("unfused_elementwise", 0.05 * 10_000 + 0.8 * 30_000),
    unfused_attention: ("unfused_attention", 0.2 * 60_000 + 0.9 * 40_000),
    large_logits: ("large_logits", 0.55 * 40_000),
    recomputation: ("recomputation", 25_000),
    foreach_optimizer: ("optimizer_loop", 0.67 * 30_000),
    memory_layout: ("memory_layout", 20_000),
    debug_mode: ("debug_mode", 20 * 2000),
    launch_blocking: ("debug_mode", 200 * 200),
    allocator_churn: ("allocator_churn", 20_000),
}
ALSO_ON_CPU = list(EXAMPLES)[:5]
CASES = [pytest.param(each, {}, id=each.__name__) for each in EXAMPLES]
CASES += [pytest.param(each, {"on_cpu": True}, id=f"{each.__name__}-cpu") for each in ALSO_ON_CPU]


def by_kind(trace):
    return {each.kind: each for each in findings(Scope(trace.profile())).findings}


@pytest.mark.parametrize(("example", "options"), CASES)
def test_a_fault_is_found_with_its_gain(example, options):
    kind, gain = EXAMPLES[example]
    finding = by_kind(example(True, **options))[kind]
    assert finding.gain_us == approx(gain, rel=0.02)
    assert finding.severity == "major"


@pytest.mark.parametrize(("example", "options"), CASES)
def test_its_near_miss_is_not(example, options):
    assert EXAMPLES[example][0] not in by_kind(example(False, **options))


@pytest.mark.parametrize("temporary_us", [500, 2500])
def test_fused_adam_on_a_cpu_takes_as_long_whatever_its_temporaries_cost(temporary_us):
    """Four parameters. Their in-place passes take 16 ms and move 16 tensors, of which 6.6 are left."""
    sizes = {"mul_": 4, "lerp_": 3, "addcmul_": 3, "add_": 2, "addcdiv_": 4}
    update = [(f"aten::{name}", None, 250 * moved) for name, moved in sizes.items()]
    update += [(f"aten::{name}", None, temporary_us) for name in ("sqrt", "div")]
    length = 16_000 + 8 * temporary_us

    def fill(trace, at):
        queue(trace, at, [("aten::mm", None, STEP - length), *update * 4], on_cpu=True)
        trace.range("Optimizer.step#AdamW.step", at + STEP - length, length)

    finding = by_kind(steps(fill, deviceProperties=[]))["optimizer_loop"]
    assert length - finding.gain_us == approx(6600, rel=0.05)


def test_fusing_gains_nothing_of_what_the_allocator_costs():
    def fill(trace, at):
        for start in range(at, at + STEP, 1000):
            trace.operator("aten::mul", start, 1000).add("cuda_runtime", "cudaMalloc", start, 490)
            trace.add("cuda_runtime", "cudaFree", start + 490, 500).kernel(
                ELEMENTWISE, start + 1000, 5, (start + 995, 5)
            )

    assert [kind for kind, each in by_kind(steps(fill)).items() if each.severity == "major"] == [
        "allocator_churn"
    ]


def test_launches_that_block_are_not_also_too_many_launches():
    assert list(by_kind(launch_blocking(True))) == ["debug_mode"]


def test_a_host_that_only_the_profiler_makes_late_is_no_finding():
    """Sixty Python calls are recorded for each kernel, and they are most of the host's 50 µs."""

    def fill(trace, at, frames):
        for start in range(at, at + 5000, 50):
            trace.operator("aten::mm", start + 40, 10).kernel(GEMM, start + 50, 25, (start + 45, 5))
            for count in range(frames):
                trace.frame("torch/nn/module.py(1): __getattr__", start + count / 2, 0.25)

    def launching(frames):
        trace = steps(lambda trace, at: None, 0)
        for step in range(3):
            fill(trace.step(step, 5000 * step, 5000), 5000 * step, frames)
        return "launch_bound" in by_kind(trace)

    assert (launching(0), launching(60)) == (True, False)


def test_a_stall_in_one_step_of_many_counts_by_its_mean():
    trace = steps(lambda trace, at: busy(trace, at + 90_000 * (at == 30 * STEP), at + STEP), count=40)
    trace.frame("<built-in function collect>", 30 * STEP, 90_000)
    assert by_kind(trace)["python_stall"].gain_us == approx(0.9 * 90_000 / 40, rel=0.03)


@pytest.mark.parametrize(("size", "words"), [(32_768, "Nothing to fix"), (16_384, "None of the known fixes")])
def test_only_a_job_near_its_hardwares_limit_has_nothing_to_fix(size, words):
    """2 × 32,768³ FLOP take an H100 71 ms at its peak."""
    args = {"Input Dims": [[size, size]] * 2, "Input type": ["c10::BFloat16"] * 2}
    device = {"id": 0, "name": "NVIDIA H100 80GB HBM3", "computeMajor": 9, "computeMinor": 0, "numSms": 132}
    trace = steps(lambda trace, at: busy(trace, at, at + STEP, args=args), deviceProperties=[device])
    answer = findings(Scope(trace.profile())).answer
    assert answer.startswith(words)
    assert f"use {200 * size**3 / 989.4e12 / 0.1:.1f}% of the H100" in answer


@pytest.mark.parametrize(
    ("mark", "code"),
    [
        (lambda trace: trace, "model = torch.compile(model)"),
        (
            lambda trace: trace.range("[pl][profile]run_training_batch", 0, 5),
            "trainer.fit(torch.compile(model))",
        ),
        (lambda trace: trace.frame("transformers/trainer.py(9): training_step", 0, 5), "torch_compile=True"),
    ],
)
def test_the_code_is_in_the_jobs_framework(mark, code):
    assert code in by_kind(mark(unfused_elementwise(True)))["unfused_elementwise"].code


@pytest.mark.parametrize(("copying", "is_pass"), [(1000, False), (9000, True)])
def test_an_operator_that_only_makes_a_copy_on_the_side_is_not_elementwise(copying, is_pass):
    def fill(trace, at):
        for start in range(at, at + STEP, 10_000):
            trace.operator("aten::some_backward", start, 10_000).operator("aten::copy_", start + 1, copying)

    found = findings(Scope(steps(fill, deviceProperties=[]).profile())).findings
    assert ("unfused_elementwise" in [each.kind for each in found]) == is_pass


@pytest.mark.parametrize(("inside", "is_named"), [(20_000, False), (80_000, True)])
def test_a_module_is_named_only_if_most_of_the_work_is_in_it(inside, is_named):
    def fill(trace, at):
        queue(trace, at, [("aten::mul", ELEMENTWISE, 10_000)] * 10, on_cpu=True)
        trace.frame("nn.Module: Linear_0", at, inside)

    finding = findings(Scope(steps(fill, deviceProperties=[]).profile())).findings[0]
    assert finding.kind == "unfused_elementwise"
    assert ("Most of their time is in Linear." in finding.evidence) == is_named
