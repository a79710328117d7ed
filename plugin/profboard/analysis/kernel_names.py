"""What a kernel's name tells: its family, and whether it uses Tensor Cores (on AMD, matrix cores).

The rules are model-labelled and no hardware counter has confirmed them, so a doubtful name is unknown.
"""

import functools
import re
from dataclasses import dataclass

import numpy as np

from profboard.model.arrays import Ints, Mask
from profboard.model.events import Kind
from profboard.model.memo import memoized
from profboard.model.profile import Profile

# The first match wins: `reshape_and_cache_flash` is a copy, and `implicit_gemm` a convolution.
_FAMILY_PATTERNS = {
    "communication": r"[nrh]ccl|all_?reduce|all_?gather|reduce_?scatter|all_?to_?all|cross_device_reduce"
    r"|deep_ep::|mscclkernel|quickreduce",
    "triton": r"^triton_",
    "optimizer": r"adam|sgd|lamb(?!da)|adagrad|multi_tensor_apply",
    "copy": r"direct_copy|copy_kernel|copy_async|_copy_page|catarray|nchwtonhwc|nhwctonchw"
    r"|^(batched_)?transpose_|reshape_and_cache|store_kvcache|rocclr_(copy|fill)|^memory_copy",
    "attention": r"flash_[fb]wd|flash::|fmha|sdpa|attention|attn|^sage_fwd",
    "convolution": r"conv(?!ert)|fprop|[dw]grad|scudnn|winograd|implicit_?gemm|^igemm_|im2(d2)?col"
    r"|xdlops_bwd_weight|cask_cudnn|fft2d_",
    "gemm": r"(?<!fb)gemm|gemv|nvjet|cijk_|^bmm_|^_matmul_ogs|splitkreduce|^dot_kernel",
    "softmax": r"softmax",
    "normalisation": r"(layer|batch|group|rms|instance)_?norm|\bbn_[fb]w|rowwisemoments|gammabeta|fusedparams"
    r"|computeinternalgradients",
    "other": r"fbgemm|cub::|rocprim::|embedding_(backward|codegen)|pool|routing|topk"
    r"|index_?(select|func|elementwise)|gather_|distribution_|upsample|searchsorted|classnll",
    "reduction": r"reduce|^_sum_",
    "elementwise": r"elementwise|dropout|act_and_mul|rotary|quant|subtensorop|scal_kernel"
    r"|scalepacked|epilogue::",
}
FAMILIES = list(_FAMILY_PATTERNS)
MATRIX_FAMILIES = ("gemm", "convolution", "attention")

_RULES = [(family, re.compile(pattern)) for family, pattern in _FAMILY_PATTERNS.items()]
_RETURN_TYPE = re.compile(r"^(void |std::enable_if<.*?>::type )")
_WRAPPER = re.compile(r"(^|::)(kernel2?|device_kernel|kentry)$")
_PLAIN_TRITON = re.compile(r"triton_(poi|red|per|for)")
_WITHOUT_TENSOR_CORES = re.compile(
    r"ffma|simt|sgemm|scudnn|[dcz]gemm_\d|gemv|gemmsn|gemmk1|dot_kernel|alg0_engine|dgrad_engine|splitkreduce"
    r"|offsetskernel|im2(d2)?col|fft2d_|winograd\w*(data|filter|output|delta)|generatewinograd|reduce_wgrad"
    r"|_reduce_kernel|combine|dot_do_o|convert_d|compute_dot|(pre|post)process"
)
_WITH_TENSOR_CORES = re.compile(
    r"[hsidc](884|1688|8816|16816|16832)|[whig]mma|tensor\d+x\d+x\d+|warpgroupsize|nvjet|^bmm_.*_t\d+x"
    r"|flash_[fb]wd|flash::|fmha|sdpa|_mi\d+x\d+x\d+|mfma|xdl|^igemm_.*gtcx|xmma_\w*(f16|tf32|e4m3|i8)"
)


def function_name(name: str) -> str:
    """The name without its signature, unless the function is only a generic wrapper."""
    whole = _RETURN_TYPE.sub("", name).replace("(anonymous namespace)::", "")
    function = re.split(r"[<(]", whole, maxsplit=1)[0]
    return whole if _WRAPPER.search(function.lower()) or not function else function


@functools.lru_cache(maxsize=1 << 16)
def classify(name: str) -> tuple[str, bool | None]:
    """The family, and whether the kernel uses Tensor Cores."""
    function = "direct_copy" if "direct_copy_kernel" in name else function_name(name).lower()
    family = next((family for family, rule in _RULES if rule.search(function)), None)
    if family is None:
        return "other", None
    if family == "triton":
        return family, False if _PLAIN_TRITON.match(function) else None
    if family not in MATRIX_FAMILIES:
        return family, False
    if "tensorop" in function:
        return family, True
    if _WITHOUT_TENSOR_CORES.search(function):
        return family, False
    return family, True if _WITH_TENSOR_CORES.search(function) else None


@dataclass(frozen=True)
class KernelClasses:
    """One entry per device event. Copies and sets are of the family "copy"."""

    family: Ints
    """In FAMILIES."""
    tensor_cores: Mask
    unknown_tensor_cores: Mask

    def of_family(self, *families: str) -> Mask:
        return np.isin(self.family, [FAMILIES.index(family) for family in families])


@memoized
def kernel_classes(profile: Profile) -> KernelClasses:
    device = profile.device
    family = np.full(len(profile.names), FAMILIES.index("copy"), np.uint8)
    uses, unknown = np.zeros((2, len(profile.names)), bool)
    for name in np.flatnonzero(np.bincount(device.name[device.of_kind(Kind.KERNEL)])).tolist():
        found, tensor_cores = classify(profile.names[name])
        family[name], uses[name], unknown[name] = (
            FAMILIES.index(found),
            bool(tensor_cores),
            tensor_cores is None,
        )
    return KernelClasses(family[device.name], uses[device.name], unknown[device.name])
