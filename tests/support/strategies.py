"""Random traces for property tests: events that nest, cross, tie and have no length."""

from hypothesis import strategies as st

from tests.support.traces import Trace

_HOST_EVENTS = [
    ("cpu_op", "aten::mm"),
    ("cpu_op", "aten::add"),
    ("cpu_op", "aten::is_leaf"),
    ("cpu_op", "autograd::engine::evaluate_function: MmBackward0"),
    ("user_annotation", "block"),
    ("user_annotation", "Optimizer.step#SGD.step"),
    ("user_annotation", "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"),
    ("cuda_runtime", "cudaStreamSynchronize"),
    ("python_function", "train.py(1): step"),
    ("python_function", "torch/nn/functional.py(2): linear"),
    ("python_function", "nn.Module: Linear_0"),
]
_DEVICE_EVENTS = [
    ("kernel", "ampere_sgemm_128x64_nn"),
    ("kernel", "elementwise_kernel"),
    ("kernel", "ncclDevKernel_AllReduce_Sum"),
    ("gpu_memcpy", "Memcpy HtoD (Pageable -> Device)"),
]
_times, _lengths, _threads = st.integers(0, 120), st.integers(0, 40), st.integers(1, 2)


@st.composite
def traces(draw):
    trace, start = Trace(), draw(st.integers(0, 10))
    for number in range(draw(st.integers(0, 3))):
        length = draw(st.integers(1, 50))
        trace.step(number, start, length)
        start += length + draw(st.integers(0, 3))
    host = st.tuples(st.sampled_from(_HOST_EVENTS), _times, _lengths, _threads)
    for (category, name), ts, dur, tid in draw(st.lists(host, max_size=14)):
        trace.add(category, name, ts, dur, tid=tid)
    device = st.tuples(
        st.sampled_from(_DEVICE_EVENTS), _times, _lengths, _lengths, _threads, _threads, st.booleans()
    )
    for (category, name), ts, delay, dur, tid, stream, launched in draw(st.lists(device, max_size=8)):
        launch = (ts, dur % 3) if launched else None
        trace.kernel(name, ts + delay, dur, launch, tid=tid, stream=stream, category=category)
    return trace
