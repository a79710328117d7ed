import csv

import pytest

from profboard.analysis.kernel_names import classify
from profboard.analysis.kernels import kernels
from tests.support.samples import shared
from tests.support.traces import Trace

FAST = (
    "sm90_xmma_fprop_implicit_gemm_bf16bf16_bf16f32_f32_nhwckrsc_nhwc_tilesize128x128x64_warpgroupsize1x1x1"
)


@pytest.mark.parametrize(
    ("name", "family", "tensor_cores"),
    [
        (FAST, "convolution", True),
        ("sm90_xmma_fprop_implicit_gemm_bf16bf16_bf16f32_f32_nhwckrsc", "convolution", True),
        ("sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_tilesize32x32x8_stage3_ffma_aligna4", "gemm", False),
        ("Cijk_Ailk_Bljk_BBS_BH_MT256x256x64_MI16x16x1_SN", "gemm", True),
        ("void cutlass::Kernel2<cutlass_80_tensorop_s1688gemm_64x64>(Params)", "gemm", True),
        ("triton_poi_fused_addmm_relu_0", "triton", False),
        ("attn_fwd", "attention", None),
        ("my_own_kernel", "other", None),
    ],
)
def test_names(name, family, tensor_cores):
    assert classify(name) == (family, tensor_cores)


def test_the_model_labelled_sample():
    with shared("reference/kernel-names.csv").open() as file:
        rows = list(csv.DictReader(file))
    words = {True: "yes", False: "no", None: "unknown"}
    ours = [(family, words[uses]) for family, uses in (classify(row["name"]) for row in rows)]
    assert ours == [(row["family"], row["tensor_core"]) for row in rows]


def test_rows_families_and_tensor_cores():
    trace = Trace().operator("aten::conv2d", 0, 10).operator("aten::relu", 10, 10)
    trace.kernel(FAST, 20, 30, (1, 1), args={"grid": [1, 1, 1], "blocks per SM": 1})
    trace.kernel(FAST, 50, 90, (2, 1), args={"grid": [5, 1, 1], "blocks per SM": 5})
    trace.kernel("volta_sgemm_32x32", 140, 40, (3, 1)).kernel("mystery", 180, 40, (11, 1))
    result = kernels(trace.profile())
    top = result.rows[0]
    assert (top.calls, top.total_us, top.mean_us, top.max_us, top.min_us, top.time_share) == (
        2,
        120,
        60,
        90,
        30,
        0.6,
    )
    assert (top.blocks_per_sm, top.occupancy_share) == ((30 * 1 + 90 * 5) / 120, None)
    assert result.tensor_core_share == 120 / 160
    assert [(use.name, use.total_us, use.calls_share) for use in result.tensor_core_use] == [
        ("yes", 120, 0.5),
        ("no", 40, 0.25),
        ("unknown", 40, 0.25),
    ]
    assert {(row.operator, row.grid, row.total_us) for row in kernels(trace.profile(), "launch").rows} == {
        ("aten::conv2d", (5, 1, 1), 90),
        ("aten::conv2d", (1, 1, 1), 30),
        ("aten::conv2d", None, 40),
        ("aten::relu", None, 40),
    }


def test_bandwidth_is_total_bytes_over_total_time():
    trace = (
        Trace()
        .copy(0, 1, args={"bytes": 1000})
        .copy(10, 9, args={"bytes": 99_000})
        .copy(30, 5, name="Memcpy DtoD")
    )
    assert [(row.total_bytes, row.bandwidth_gb_per_s) for row in kernels(trace.profile()).copies] == [
        (100_000, 10),
        (None, None),
    ]
