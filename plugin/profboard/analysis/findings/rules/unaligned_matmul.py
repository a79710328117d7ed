"""A matrix's rows are not a multiple of 16 bytes long, which keeps the fastest kernels out."""

from profboard.analysis.findings.case import Case
from profboard.analysis.findings.finding import Finding
from profboard.analysis.findings.matrices import (
    achieved_rate,
    first_type,
    inputs_that,
    matrix_kernels,
    operator_inputs,
)
from profboard.analysis.kernel_names import function_name
from profboard.analysis.source.credit import device_paths
from profboard.model.details import Inputs

_MULTIPLE = 8
_HALF_TYPES = ("c10::Half", "c10::BFloat16", "float16", "bfloat16")
_SLOW_KERNEL = r"(f16|bf16|h1688|h16816).*_align[124](?!\d)"
_ALIGNED_KERNEL = r"nvjet|_align(8|16)|ldg8"
# A product with so thin a matrix is bound by memory, however it is aligned.
_LEAST_SIZE = 16


def judge(case: Case) -> Finding | None:
    profile, device = case.profile, case.profile.device
    rows = matrix_kernels(case, "gemm")
    names = device.name[rows]
    by_shape = inputs_that(profile, rows, _odd_sizes) & ~profile.names_matching(_ALIGNED_KERNEL)[names]
    rows = rows[by_shape | profile.names_matching(_SLOW_KERNEL)[names]]
    claimed = case.claim_kernels(rows)
    if not len(claimed):
        return None
    duration = device.duration[rows]
    longest = rows[[duration.argmax()]]
    (inputs,) = operator_inputs(profile, longest).tolist()
    if inputs >= 0 and (odd := _odd_sizes(profile.inputs[inputs])):
        example = f"In {profile.inputs[inputs].shapes}, {odd[0]:,} is not a multiple of {_MULTIPLE}."
    else:
        kernel = function_name(profile.names[device.name[longest[0]]])
        example = f"They use kernels for unaligned sizes, such as {kernel[:90]}."
    return case.finding(
        claimed,
        kind="unaligned_matmul",
        title="Matrix sizes keep the fast kernels out",
        evidence=f"These products take {case.time_and_share(duration.sum())}. {example}"
        + achieved_rate(case, rows),
        source=case.source_of(device_paths(profile, rows)[0], duration),
        advice="Pad that size, often the vocabulary or the sequence, to a multiple of 64.",
        view="operators",
    )


def _odd_sizes(inputs: Inputs) -> list[int]:
    """The row lengths in memory, of both factors and the result, that are no multiple."""
    shapes, strides = inputs.decoded("shapes"), inputs.decoded("strides")
    matrices = [at for at, shape in enumerate(shapes) if _is_matrix(shape)][-2:]
    if first_type(inputs) not in _HALF_TYPES or len(matrices) < 2:
        return []
    if min(size for at in matrices for size in shapes[at][-2:]) < _LEAST_SIZE:
        return []
    lengths = [
        max(strides[at][-2:]) if at < len(strides) and _is_matrix(strides[at]) else shapes[at][-1]
        for at in matrices
    ]
    left, right = (shapes[at] for at in matrices)
    # The weight of aten::linear is given transposed.
    columns = right[-2] if left[-1] == right[-1] != right[-2] else right[-1]
    return [length for length in (*lengths, columns) if length % _MULTIPLE]


def _is_matrix(sizes: object) -> bool:
    return isinstance(sizes, list) and len(sizes) >= 2 and all(type(size) is int for size in sizes)
