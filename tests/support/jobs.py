"""Simulated data-parallel jobs, in which the truth is known. Times are microseconds."""

from dataclasses import dataclass, field

from tests.support.traces import Trace

LOADING, LAYER, TRANSFER, UPDATE = 1000, 5000, 500, 500
ELEMENTS = 250_000
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevComm*)"
EPOCH = 100_000_000


def rank_trace(rank, world_size, backend="nccl", **more):
    info = {"backend": backend, "rank": rank, "world_size": world_size, **more}
    return Trace(distributedInfo=info)


def arguments(name="allreduce", elements=ELEMENTS, group="0", size=2, **more):
    return {
        "Collective name": name,
        "dtype": "Float",
        "In msg nelems": elements,
        "Out msg nelems": elements,
        "Process Group Name": group,
        "Group size": size,
        **more,
    }


def write_ranks(folder, traces, stamp=1):
    for rank, trace in enumerate(traces):
        if trace is not None:
            trace.write(folder / f"rank{rank}.{stamp}.pt.trace.json")
    return folder


@dataclass
class Job:
    """Each step loads a batch, computes its layers with an all-reduce after each, and updates.

    `delay(rank, step, place)` adds time to "loader", to each "layer", or to a Python "function".
    With `blocking`, a layer waits for the all-reduce before it, as in tensor parallelism.
    """

    world_size: int = 4
    steps: range = range(1, 5)
    layers: int = 4
    backend: str = "nccl"
    blocking: bool = False
    delay: object = lambda rank, step, place: 0
    clocks: dict = field(default_factory=dict)
    begins: int = 0
    has_steps: bool = True

    def traces(self):
        traces = [rank_trace(rank, self.world_size, self.backend) for rank in range(self.world_size)]
        now = self.begins
        for step in self.steps:
            now = self._step(traces, step, now)
        for rank, trace in enumerate(traces):
            for event in trace.events:
                event["ts"] += EPOCH + self.clocks.get(rank, 0)
        return traces

    def write(self, folder, stamp=1):
        return write_ranks(folder, self.traces(), stamp)

    def _step(self, traces, step, start):
        ready = [self._prepare(trace, rank, step, start) for rank, trace in enumerate(traces)]
        launched, done = list(ready), start
        for layer in range(self.layers):
            for rank, trace in enumerate(traces):
                begin = max(ready[rank], done) if self.blocking else ready[rank]
                ready[rank] = begin + LAYER + self.delay(rank, step, "layer")
                self._compute(trace, "gemm", begin, ready[rank], launched[rank] + 20 * layer)
            arrivals = [max(each, done) for each in ready]
            done = max(arrivals) + TRANSFER
            for rank, trace in enumerate(traces):
                self._all_reduce(trace, layer, arrivals[rank], done, launched[rank] + 20 * layer + 10)
        for rank, trace in enumerate(traces):
            blocked = launched[rank] + 20 * self.layers
            self._compute(trace, "update", done, done + UPDATE, blocked)
            if self.backend == "nccl":
                trace.add("cuda_runtime", "cudaDeviceSynchronize", blocked + 10, done + UPDATE - blocked - 10)
            if self.has_steps:
                trace.step(step, start, done + UPDATE - start)
        return done + UPDATE

    def _prepare(self, trace, rank, step, start):
        loading, own = LOADING + self.delay(rank, step, "loader"), 10 + self.delay(rank, step, "function")
        trace.loader(start, loading).frame("data.py(7): __getitem__", start + 1, loading - 2)
        trace.frame("train.py(30): log_metrics", start + loading, own)
        return start + loading + own

    def _compute(self, trace, name, start, end, launch):
        if self.backend == "gloo":
            trace.operator(f"aten::{name}", start, end - start)
        else:
            trace.kernel(name, start, end - start, (launch, 5))

    def _all_reduce(self, trace, layer, start, end, launch):
        if self.backend == "gloo":
            shapes = {"Input Dims": [[ELEMENTS + layer]], "Input type": ["float"]}
            trace.range("gloo:all_reduce", start, end - start, tid=2, args=shapes)
        else:
            args = arguments(elements=ELEMENTS + layer, size=self.world_size)
            trace.range("nccl:all_reduce", launch, 8)
            trace.kernel(ALL_REDUCE, start, end - start, (launch + 1, 5), stream=20, args=args)


def planted(ranks, place, time, steps=None):
    """A `delay` for these ranks in one place, in some steps or in all."""
    return lambda rank, step, where: time * (rank in ranks and where == place and step in (steps or [step]))
