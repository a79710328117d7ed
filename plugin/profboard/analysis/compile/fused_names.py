"""The operators in the name of a kernel that Inductor generated.

Inductor joins their sorted names with the same underscore that the names contain, so splitting needs to
know the operators whose names have several words.
"""

import re

_NAME = re.compile(r"triton_([a-z]{3})_fused(?:_(.*?))??(?:_\d[\dde]*)*(?:\.kd)?")
_STYLES = {
    "poi": "pointwise",
    "red": "reduction",
    "per": "persistent reduction",
    "tem": "template",
    "for": "foreach",
    "spl": "split scan",
}
_COMPOUND = re.compile(
    r"""(?:
    _?(?:scaled_dot_product(?:_(?:cudnn|efficient|flash|fused))?_attention(?:_math|_for_cpu|_overrideable)?
      |adaptive_(?:avg|max)_pool\dd|(?:fractional_)?(?:avg|max)_(?:un)?pool\dd(?:_with_indices)?
      |(?:native_|cudnn_|fused_)?(?:batch|layer|group|instance|rms)_norm(?:_legit|_no_training|_functional)*
      |upsample_[a-z]+(?:_exact)?\dd(?:_aa)?|(?:reflection|replication)_pad\dd|embedding_(?:dense|bag)
      |(?:unsafe_)?(?:masked_)?index(?:_(?:add|copy|fill|put|reduce|select))?|(?:log_|safe_)?softmax
      |to_copy|unsafe_(?:view|split)|foreach_[a-z]+\d*|weight_norm_interface|(?:scaled_)?(?:grouped|scaled|int)_mm
      |local_scalar_dense|assert_(?:async|scalar|tensor_metadata)|reshape_alias|prelu_kernel|euclidean_dist
      |low_memory_max_pool(?:_with_offsets|_offsets_to_indices)|chunk_cat)
    |(?:bitwise|logical)_(?:and|or|xor|not|(?:left|right)_shift)|(?:empty|full|ones|zeros|rand|randn|randint)_like
    |new_(?:empty_strided|empty|full|ones|zeros)|empty_(?:strided|permuted)|clamp_(?:min|max)
    |masked_(?:fill|scatter)|scatter_(?:add|reduce)|(?:select|slice|diagonal|as_strided)_scatter|as_strided
    |(?:nll|mse|l1|smooth_l1|huber|ctc|soft_margin|cross_entropy)_loss(?:2d)?|binary_cross_entropy(?:_with_logits)?
    |(?:linalg|special|fft)_(?:vector_norm|[a-z]+\d*)|inductor_(?:lookup_seed|[a-z]+)|(?:var|std)_mean
    |(?:floor|true)_divide|view_as_(?:complex|real)|pixel_(?:un)?shuffle|lift_fresh(?:_copy)?|(?:tril|triu)_indices
    |constant_pad_nd|convert_element_type|split_with_sizes|repeat_interleave|native_dropout|leaky_relu|log_sigmoid
    |nan_to_num|scalar_tensor|grid_sampler_\dd|affine_grid_generator|prepare_softmax_online|diag_embed|one_hot
    |flex_attention|count_nonzero|device_put|broadcast_in_dim|channel_shuffle|kl_div|wait_tensor|all_reduce
    |all_gather_into_tensor|reduce_scatter_tensor
    |_*[^_]+
    )(?:_forward|_backward(?:_data)?)?(?=_|$)""",
    re.VERBOSE,
)


def kernel_style(name: str) -> str | None:
    parsed = _NAME.fullmatch(name)
    return _STYLES.get(parsed[1]) if parsed else None


def fused_operators(name: str) -> list[str] | None:
    """None if the name does not tell."""
    parsed = _NAME.fullmatch(name)
    rest = parsed[2] if parsed and parsed[2] and not parsed[2].isdecimal() else ""
    operators = []
    while operator := _COMPOUND.match(rest):
        operators.append(operator[0])
        rest = rest[operator.end() + 1 :]
    return operators or None
