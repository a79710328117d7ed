import { expect, test } from "vitest";
import { shortName } from "./names";

test.each([
  [
    "void at::native::vectorized_elementwise_kernel<4, at::native::AUnaryFunctor<float, float, float, at::native::binary_internal::MulFunctor<float> >, std::array<char*, 2ul> >(int, float)",
    "MulFunctor · vectorized_elementwise_kernel",
  ],
  [
    "void at::native::vectorized_elementwise_kernel<8, at::native::GeluCUDAKernelImpl(at::TensorIteratorBase&, at::native::GeluType)::{lambda()#2}>(int)",
    "GeluCUDAKernelImpl · vectorized_elementwise_kernel",
  ],
  [
    "void at::native::(anonymous namespace)::max_pool_forward_nhwc<c10::BFloat16, int>(c10::BFloat16 const*, int)",
    "max_pool_forward_nhwc<BFloat16, int>",
  ],
  [
    "fmha_cutlassF_f32_aligned_64x64(PyTorchMemEffAttention::AttentionKernel<float>::Params)",
    "fmha_cutlassF_f32_aligned_64x64",
  ],
])("a C++ kernel keeps what tells it apart: %#", (name, short) => expect(shortName(name)).toBe(short));

test.each([
  "aten::add",
  "autograd::engine::evaluate_function: torch::autograd::AccumulateGrad",
  "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__",
  "torch/nn/modules/module.py(1775): _wrapped_call_impl",
])("%s is left alone", (name) => expect(shortName(name)).toBe(name));
