"""Matrix products run in float32, without the device's fast units."""

from profboard.analysis.findings.case import Case
from profboard.analysis.findings.finding import Finding
from profboard.analysis.findings.matrices import achieved_rate, first_type, inputs_that, matrix_kernels
from profboard.analysis.kernel_names import MATRIX_FAMILIES, function_name, kernel_classes
from profboard.analysis.source.credit import device_paths

_FP32_KERNEL = (
    r"(?i)sgemm|scudnn|f32f32_f32f32\w*_ffma|Cijk_A[a-z]+_B[a-z]+_SB?_|<float[,>]|_fp32_|fmha_cutlass[FB]_f32"
)
_TF32_KERNEL = r"(?i)tf32|xf32|tensorop_s1688"
_VOLTA, _NEWER = r"^(volta|turing)_", r"ampere_|sm(8|9|10|12)\d_|cutlass_80|nvjet"
_AMD_WARP = 64


def judge(case: Case) -> Finding | None:
    profile, device = case.profile, case.profile.device
    listed = profile.environment.devices
    capability = next((each.compute_capability for each in listed), None)
    is_amd = any(each.warp_size == _AMD_WARP for each in listed)
    major = int(capability.partition(".")[0]) if capability else None
    if major is None and profile.names_matching(_VOLTA).any() and not profile.names_matching(_NEWER).any():
        major = 7
    if major is not None and major < 7 and not is_amd:
        return None
    rows, classes = matrix_kernels(case, *MATRIX_FAMILIES), kernel_classes(profile)
    is_fp32 = profile.names_matching(_FP32_KERNEL)[device.name[rows]]
    # Under autocast, the innermost operator has the reduced type, so its inputs can be believed.
    is_fp32 |= inputs_that(profile, rows, lambda inputs: first_type(inputs) in ("float", "float32"))
    # AMD's matrix cores run float32 too, at a fraction of their speed.
    is_slow = ~profile.names_matching(_TF32_KERNEL)[device.name[rows]] & (
        is_amd | ~classes.tensor_cores[rows]
    )
    # A product with a vector is bound by memory, and gains nothing from faster arithmetic.
    rows = rows[is_fp32 & is_slow & ~profile.names_matching(r"(?i)gemv|dot_kernel")[device.name[rows]]]
    claimed = case.claim_kernels(rows)
    if not len(claimed):
        return None
    duration = device.duration[rows]
    example = function_name(profile.names[device.name[rows[duration.argmax()]]])[:60]
    advice = (
        "Use mixed precision: torch.autocast with "
        f"{'float16 and a GradScaler' if major == 7 else 'bfloat16'}."
    )
    if major != 7 and not is_amd:
        advice += (
            ' Or, with less change to the numbers, allow TF32: torch.set_float32_matmul_precision("high").'
        )
    return case.finding(
        claimed,
        kind="fp32_matmul",
        title="Matrix products run in full float32",
        evidence=f"Float32 kernels such as {example} take {case.time_and_share(duration.sum())}."
        + achieved_rate(case, rows),
        source=case.source_of(device_paths(profile, rows)[0], duration),
        advice=advice,
        view="kernels",
    )
