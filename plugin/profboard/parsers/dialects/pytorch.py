"""PyTorch's operators and ranges."""

from profboard.model.details import NameParts
from profboard.model.events import Kind
from profboard.model.roles import Role
from profboard.parsers.dialects.aten import COSTS, PROFILER_FLOPS
from profboard.parsers.dialects.aten.passes import PASSES
from profboard.parsers.dialects.dialect import Dialect

OPERATORS_AND_RANGES = "cpu_op|operator|hpu_op|user_annotation"
"""Until 2022, ranges had the category of operators."""
CATEGORY_OF_PROCESS: dict[object, str] = {"CPU functions": "cpu_op"}
"""The export that works without Kineto writes no categories."""

PYTORCH = Dialect(
    kinds=[
        (OPERATORS_AND_RANGES, r"ProfilerStep#\d+$", Kind.STEP),
        (
            OPERATORS_AND_RANGES,
            r"enumerate\(Data|Optimizer\.|(Distributed)?DataParallel\.forward",
            Kind.RANGE,
        ),
        ("user_annotation", "", Kind.RANGE),
        (OPERATORS_AND_RANGES, "", Kind.OPERATOR),
        ("python(_function)?", r"nn\.Module: ", Kind.MODULE),
        ("python(_function)?", "", Kind.FUNCTION),
        # The recorder's own span and bounds.
        ("trace", r".* Profiler \(", None),
        ("instant", "Iteration Start: |Record Window End", None),
        # Arrows from launches, which repeat the correlation ids.
        (r"flow (async(_gpu|_cpu_to_gpu)?|cpu_to_\w+)", "", None),
        # From profboard's exports of other formats.
        ("profiler_step", "", Kind.STEP),
        ("framework_range", "", Kind.FRAMEWORK),
        ("operator_part", "", Kind.OPERATOR_PART),
    ],
    host={
        Role.TENSOR_OPERATOR: r"^aten::",
        Role.HIDDEN: r"^(profiler::_record_function_(enter(_new)?|exit)|aten::(is_leaf|output_nr|_version))$",
        Role.READS_SCALAR: r"^aten::(item|_local_scalar_dense|is_nonzero|equal|allclose)$",
        Role.DATA_DEPENDENT_SHAPE: r"^aten::(nonzero|masked_select|index|index_put_?|where|_?unique\w*"
        r"|repeat_interleave|bincount)$",
        Role.MATRIX_PRODUCT: r"^aten::(mm|bmm|addmm|baddbmm|matmul|linear)$",
        Role.HAS_COST: f"^({'|'.join(COSTS)})$",
        Role.HAS_PROFILER_FLOPS: f"^({'|'.join(PROFILER_FLOPS)})$",
        Role.BACKEND: r"^aten::.*(conv(?!ert)|attention)",
        Role.LAYER: r"^aten::(mm|bmm|addmm|baddbmm|matmul|linear|einsum|_(scaled|int|grouped)_mm|lstm|gru"
        r"|_?conv(\dd|_transpose\dd|olution))$|^(quantized|mkldnn|mkl)::\w*(linear|conv)(?!.*pack)",
        Role.ATTENTION: r"^aten::_?(scaled_dot_product|native_multi_head)_\w*attention(?!.*backward)",
        Role.RESIDUAL: r"^aten::add_?$",
        Role.EMBEDDING: r"^aten::embedding(_bag)?$",
        Role.LOSS: r"^aten::(\w+_loss(_nd)?|binary_cross_entropy\w*|kl_div)$",
        Role.TOKEN_CHOICE: r"^aten::(argmax|multinomial)$",
        Role.APPEND: r"^aten::(cat|concat)$",
        Role.BETWEEN_PASSES: r"^aten::(to|item|is_nonzero|detach_?|add_|zero_|copy_|_foreach_\w+)$",
        Role.SCALE_UPDATE: r"^aten::_amp_update_scale_?$",
        Role.PARAMETER_UPDATE: r"^aten::(add|mul|addcmul|addcdiv|lerp|sub)_?$",
        Role.UPDATE_TEMPORARY: r"^aten::(sqrt|div)$",
        Role.BATCHED_UPDATE: r"_foreach_|fused|multi_tensor",
        Role.AUTOGRAD_NODE: r"^autograd::engine::evaluate_function|^torch::autograd::|^[\w:]*Backward\d*$",
        Role.NAMESPACED: "::",
        Role.WRAPPER: r"^(autograd::engine|torch::autograd|profiler)::|^[^:]*Backward\d*$"
        r"|^(record_param_comms|PythonDispatchMode|PythonSubclass|_?c10d_functional::wait_tensor)$",
        Role.ONLY_ALLOCATES: r"^aten::(new_)?(empty(_strided|_like|_permuted)?|resize(_as)?_)$",
        Role.ONLY_WAITS: r"^aten::(item|_local_scalar_dense|is_nonzero)$|^record_param_comms$"
        r"|^(c10d|_?c10d_functional)::",
        Role.GRADIENT_ACCUMULATION: r"torch::autograd::AccumulateGrad$",
        Role.GRADIENT_COPY: r"^torch\.distributed\.ddp\.reducer::|^torch::distributed::reducer::",
        Role.CAST: r"^aten::_to_copy$",
        Role.STAYS_FLOAT32: r"^aten::(\w*softmax\w*|\w*_loss\w*|embedding\w*|add|pow|exp|log|sum|rand\w*"
        r"|\w*with_indices)$",
        Role.GATHERS_PARAMETERS: r"^FSDP::all_gather"
        r"|^FullyShardedDataParallel\.(_pre_forward|_pre_backward_hook|\w+_prefetch)$",
        Role.REDUCES_GRADIENTS: r"^FSDP::post_backward_reduce"
        r"|^FullyShardedDataParallel\._post_backward_hook$",
        Role.ONE_PASS: f"^aten::({'|'.join(PASSES)}|cat)$",
        Role.BATCHED_PRODUCT: r"^aten::(bmm|baddbmm)$",
        Role.SOFTMAX: r"^aten::_softmax$",
        Role.LOG_SOFTMAX: r"^aten::_log_softmax$",
        Role.FORWARD_ONLY: r"^aten::(linear|addmm|conv\dd|scaled_dot_product_attention|softmax"
        r"|(layer|group|batch|rms)_norm|gelu|silu|relu)$",
        Role.NAN_CHECK: r"^aten::(isnan|_is_any_true)$",
        Role.FUSED_UPDATE: r"^aten::_fused_(adam|sgd|adagrad)",
        Role.CAN_BE_FUSED: r"^Optimizer\.step#(Adam|AdamW|SGD|Adagrad)\.",
        Role.GRADIENT_SEED: r"^aten::ones_like$",
        Role.DATA_LOADER: r"^enumerate\(Data(Loader|Pipe)\)#",
        Role.IN_PROCESS: r"^enumerate\(DataLoader\)#_SingleProcess",
        Role.OPTIMIZER_STEP: r"^Optimizer\.step#",
        Role.ZERO_GRAD: r"^Optimizer\.zero_grad#",
        Role.DATA_PARALLEL: r"^DataParallel\.forward$",
        Role.REPLICATION: r"^Broadcast$",
        Role.DDP: r"^DistributedDataParallel\.forward",
        Role.FSDP: r"^FSDP|^FullyShardedDataParallel",
    },
    device={Role.GENERIC: r"at::native::"},
    frames={
        Role.MODULE_CALL: r"nn[/\\]modules[/\\]module\.py\(\d+\): _call_impl$",
        Role.MOVES_MODULE: r"nn[/\\]modules[/\\]module\.py\(\d+\): _apply$",
        Role.BACKWARD_CODE: r"Backward\d*$|^(AccumulateGrad|PyNode|CppNode)$"
        r"|\): (backward|_engine_run_backward|unpack_hook)$",
        Role.OPTIMIZER_CODE: r"torch[/\\]optim[/\\](?!lr_scheduler|swa_utils)\w+\.py\(\d+\): (?!zero_grad)",
        Role.TRAINER: r"transformers/trainer\.py\(\d+\): training_step$",
        Role.HANDS_ON: r"^<built-in (function next>|method (apply of |.* of PyCapsule))"
        r"|\): (__call__|_call_impl|<lambda>|_fn|_use_grad|decorate_context|_?\w*wrap(per|ped)\w*|inner)$",
        Role.RECOMPUTES: r"utils/checkpoint\.py\(\d+\): (recompute_fn|backward)$",
        Role.ONLY_WAITS: r"^<built-in (method (run_backward|synchronize) of |function _\w+_synchronize>)",
        Role.DATA_PARALLEL: r"^nn\.Module: DataParallel_\d+$|nn/parallel/data_parallel\.py\(\d+\): forward$",
    },
    marks={Role.RECORDING_END: r"^Record Window End$"},
    # As a compiler spells it in the name of a fused kernel.
    parts={Role.TENSOR_OPERATOR: lambda name: NameParts(name.removeprefix("aten::"))},
)
