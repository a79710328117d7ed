"""Rules for device work that could be faster: matrix products, layouts and copies."""

from collections.abc import Callable

import numpy as np

from profboard.analysis.findings.budget import Budget, Factors, Finding, Fix
from profboard.analysis.shared.replay.worker import Change, HostChange, WorkChange
from profboard.analysis.shared.roofline.peaks import find_peaks
from profboard.analysis.shared.roofline.rates import alike_calls, rates
from profboard.facts.attribution import Cause
from profboard.facts.gaps import Blocker, blocking_calls
from profboard.facts.pieces import blamed_calls
from profboard.model.arrays import Ints, Mask, lookup
from profboard.model.details import Inputs
from profboard.model.names import function_name
from profboard.model.nesting import subtree_sums
from profboard.model.profile import Profile
from profboard.model.roles import MATRIX_FAMILIES, Role
from profboard.model.units import format_bytes, format_number

_AMD_WARP = 64
_MULTIPLE = 8
_HALF_TYPES = ("c10::Half", "c10::BFloat16", "float16", "bfloat16")
# A product with so thin a matrix is bound by memory, however it is aligned.
_LEAST_SIZE = 16
# Pinning does not help a small copy, whose cost is the synchronisation.
_LEAST_COPY_BYTES = 256 << 10
_LEAST_COPY_NS = 100_000
# Tensor Cores are 8 to 16 times as fast at their peak, but memory then bounds the smaller products.
_FP32_LEFT = (0.4, 0.22, 0.12)
# Aligned rows are loaded 16 bytes at a time and not 2, which recent devices need for their fastest kernels.
_UNALIGNED_LEFT = (0.5, 0.33, 0.2)
# A pageable copy passes through a staging buffer, at half the link's speed or less.
_PINNED_LEFT = (0.55, 0.4, 0.25)
# Batch normalisation has faster kernels for channels_last too.
_NORMALISATION_LEFT = (1.0, 0.9, 0.6)


def fp32_matmul(budget: Budget) -> Finding | None:
    profile, device = budget.profile, budget.profile.device
    listed = profile.environment.devices
    capability = next((each.compute_capability for each in listed), None)
    is_amd = any(each.warp_size == _AMD_WARP for each in listed)
    major = int(capability.partition(".")[0]) if capability else None
    if major is None and device.has_any(Role.BEFORE_AMPERE) and not device.has_any(Role.SINCE_AMPERE):
        major = 7
    if major is not None and major < 7 and not is_amd:
        return None
    rows = matrix_kernels(budget, *MATRIX_FAMILIES)
    is_fp32 = device.having(Role.FLOAT32, rows)
    # Under autocast, the innermost operator has the reduced type, so its inputs can be believed.
    is_fp32 |= inputs_that(profile, rows, lambda inputs: first_type(inputs) in ("float", "float32"))
    # AMD's matrix cores run float32 too, at a fraction of their speed.
    is_slow = ~device.having(Role.TF32, rows) & (is_amd | ~device.having(Role.TENSOR_CORES, rows))
    # A product with a vector is bound by memory, and gains nothing from faster arithmetic.
    rows = rows[is_fp32 & is_slow & ~device.having(Role.VECTOR_PRODUCT, rows)]
    if not len(rows):
        return None
    duration = device.duration[rows]
    example = function_name(profile.names[device.name[rows[duration.argmax()]]])[:60]
    is_ampere = (major or 0) >= 8 or device.has_any(Role.SINCE_AMPERE)
    has_tf32 = is_ampere and not is_amd and budget.framework != "paddle"
    tf32 = 'TF32 changes the numbers less and gains less: torch.set_float32_matmul_precision("high").'
    return budget.finding(
        budget.claim_kernels(rows),
        _faster(rows, _FP32_LEFT),
        kind="fp32_matmul",
        title="Matrix products run in full float32",
        evidence=f"Float32 kernels such as {example} take {budget.time_and_share(duration.sum())}."
        + achieved_rate(budget, rows),
        source=budget.source_of(rows),
        **budget.advise("float16" if major == 7 else "bfloat16", after=tf32 if has_tf32 else ""),
        view="kernels",
    )


def unaligned_matmul(budget: Budget) -> Finding | None:
    profile, device = budget.profile, budget.profile.device
    rows = matrix_kernels(budget, "gemm")
    by_shape = inputs_that(profile, rows, _odd_sizes) & ~device.having(Role.ALIGNED, rows)
    rows = rows[by_shape | device.having(Role.UNALIGNED, rows)]
    if not len(rows):
        return None
    duration = device.duration[rows]
    longest = rows[[duration.argmax()]]
    (inputs,) = operator_inputs(profile, longest).tolist()
    if inputs >= 0 and (odd := _odd_sizes(profile.inputs[inputs])):
        example = f"In {profile.inputs[inputs].shapes}, {odd[0]:,} is not a multiple of {_MULTIPLE}."
    else:
        kernel = function_name(profile.names[device.name[longest[0]]])
        example = f"They use kernels for unaligned sizes, such as {kernel[:90]}."
    return budget.finding(
        budget.claim_kernels(rows),
        _faster(rows, _UNALIGNED_LEFT),
        kind="unaligned_matmul",
        title="Unaligned matrix sizes rule out the fast kernels",
        evidence=f"These products take {budget.time_and_share(duration.sum())}. {example}"
        + achieved_rate(budget, rows),
        source=budget.source_of(rows),
        **budget.advise("padding"),
        view="operators",
    )


def _odd_sizes(inputs: Inputs) -> list[int]:
    """The row lengths in memory, of both factors and the result, that are no multiple."""
    shapes, strides = inputs.decoded("shapes"), inputs.decoded("strides")
    matrices = [at for at, shape in enumerate(shapes) if _is_matrix(shape)]
    if len(matrices) > 2 and _is_product(*(shapes[at] for at in matrices[-3:])):
        del matrices[-1]  # It is `out=`.
    matrices = matrices[-2:]
    if first_type(inputs) not in _HALF_TYPES or len(matrices) < 2:
        return []
    if min(size for at in matrices for size in shapes[at][-2:]) < _LEAST_SIZE:
        return []
    # Without its strides, a factor may be transposed, so its rows' length is unknown.
    lengths = [max(strides[at][-2:]) for at in matrices if at < len(strides) and _is_matrix(strides[at])]
    left, right = (shapes[at] for at in matrices)
    # The weight of aten::linear is given transposed.
    columns = right[-2] if left[-1] == right[-1] != right[-2] else right[-1]
    return [length for length in (*lengths, columns) if length % _MULTIPLE]


def _is_product(left: list[int], right: list[int], result: list[int]) -> bool:
    return left[-1] == right[-2] and result[-2:] == [left[-2], right[-1]]


def _is_matrix(sizes: object) -> bool:
    return isinstance(sizes, list) and len(sizes) >= 2 and all(type(size) is int for size in sizes)


def pageable_copy(budget: Budget) -> Finding | None:
    profile, device = budget.profile, budget.profile.device
    if budget.device is None:
        return None
    is_large = np.where(
        device.bytes >= 0, device.bytes >= _LEAST_COPY_BYTES, device.duration >= _LEAST_COPY_NS
    )
    is_pageable = device.having(Role.PAGEABLE)
    rows = np.flatnonzero(budget.device_work & is_pageable & is_large)
    launches = device.launch[rows]
    calls, blocking = (profile.host.covered(each[each >= 0]) for each in (launches, device.operator[rows]))
    copying = device.covered(rows) & budget.attribution.causes[Cause.COPY]
    claimed = budget.claim(copying | (calls & budget.late))
    if not len(claimed):
        return None
    # Pinning the batch ends the blocking of its small tensors too, and so the gaps after it.
    waits = blocking_calls(profile, budget.device, budget.scope.main_thread)
    is_copy = waits.kind == Blocker.PAGEABLE_COPY
    if is_copy.any():
        after, call = blamed_calls(waits, budget.attribution.causes[Cause.BLOCKING])
        claimed |= budget.claim(after.where(is_copy[call]) & budget.late, 0)
        blocking |= profile.host.covered(waits.row[is_copy])
    duration, moved = device.duration[rows], device.bytes[rows]
    evidence = f"The copies take {budget.time(duration.sum())}, and the host waits for each."
    if (moved >= 0).all():
        rate = format_number(moved.sum() / duration.sum())
        each = format_bytes(moved.sum() / len(budget.windows))
        evidence += f" They move {each}{budget.per_step} at {rate} GB/s."
    to_host = duration[device.having(Role.TO_HOST, rows)].sum() > duration.sum() / 2
    return budget.finding(
        claimed,
        # The call only hands a pinned copy over.
        lambda case: Change(
            (HostChange(calls, 0.05),), (WorkChange(rows, _PINNED_LEFT[case]),), unblocked=blocking
        ),
        kind="pageable_copy",
        title=f"Copies {'to' if to_host else 'from'} pageable memory hold the device up",
        evidence=evidence,
        source=budget.source_of(rows),
        **budget.advise("sync_copy_to_host" if to_host else "pinned_batches"),
        view="kernels",
    )


def memory_layout(budget: Budget) -> Finding | None:
    device = budget.profile.device
    rows = np.flatnonzero(budget.device_work & device.having(Role.LAYOUT_CONVERSION))
    if not len(rows) or not device.of_family("convolution").any():
        return None
    normalising = np.flatnonzero(budget.device_work & device.of_family("normalisation"))
    return budget.finding(
        budget.claim_kernels(rows),
        lambda case: Change(
            work=(WorkChange(rows, 0, is_gone=True), WorkChange(normalising, _NORMALISATION_LEFT[case]))
        ),
        kind="memory_layout",
        title="Tensors are converted to another layout around each convolution",
        evidence=(
            f"{budget.count(len(rows))} kernels only convert between NCHW and the layout that the "
            "convolutions use. "
            f"They take {budget.time_and_share(device.duration[rows].sum())}."
        ),
        source=budget.source_of(rows),
        **budget.advise("channels_last"),
        view="kernels",
    )


def _faster(kernels: Ints, left: Factors) -> Fix:
    return lambda case: Change(work=(WorkChange(kernels, left[case]),))


def matrix_kernels(budget: Budget, *families: str) -> Ints:
    """Those of these families, and those of an unknown name that a matrix product launched."""
    host, device = budget.profile.host, budget.profile.device
    found = device.of_family(*families)
    unknown = np.flatnonzero(device.of_family("other") & ~device.having(Role.NO_TENSOR_CORES))
    found[unknown] |= host.having(Role.MATRIX_PRODUCT, device.operator[unknown])
    return np.flatnonzero(budget.device_work & found)


def operator_inputs(profile: Profile, rows: Ints) -> Ints:
    return lookup(profile.host.inputs, profile.device.operator[rows])


def inputs_that(profile: Profile, rows: Ints, test: Callable[[Inputs], object]) -> Mask:
    """Whether the operator of each of these kernels has recorded inputs that pass the test."""
    distinct, at = np.unique(operator_inputs(profile, rows), return_inverse=True)
    return np.array([each >= 0 and bool(test(profile.inputs[each])) for each in distinct.tolist()], bool)[at]


def first_type(inputs: Inputs) -> str | None:
    return next((each for each in inputs.decoded("types") if isinstance(each, str) and each), None)


def achieved_rate(budget: Budget, rows: Ints) -> str:
    """A sentence on how fast the operators of these kernels compute, if their shapes tell."""
    host, peaks = budget.profile.host, find_peaks(budget.profile)
    launched = np.zeros(len(host) + 1, np.int64)
    launched[budget.profile.device.operator[rows]] = 1
    has_kernel = subtree_sums(host, launched[:-1]) > 0
    calls = [each for each in alike_calls(budget.scope) if has_kernel[each.rows].any()]
    rate, peak = rates(calls, peaks).tflop_per_s, peaks.compute("fp16")
    if not rate:
        return ""
    possible = (
        f", where the {peaks.known_as} peaks at {format_number(peak)} in half precision" if peak else ""
    )
    return f" They reach {format_number(rate)} TFLOP/s{possible}."
