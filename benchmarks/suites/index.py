"""64 ranks with `profboard index`, on one process and on two."""

from collections.abc import Iterator

from benchmarks.harness.comparing import cold, speed_up, time_and_memory
from benchmarks.harness.figures import Figure, Options, Target
from benchmarks.harness.inputs import Input, many_ranks
from benchmarks.harness.processes import Measurement, measure_profboard


def prepare(options: Options) -> Input:
    return many_ranks(max(2, options.scaled(64)))


def run(options: Options) -> Iterator[Figure]:
    job = prepare(options)
    yield Figure(job.description, job.size_bytes, "bytes")
    one = _indexed(job, options, jobs=1)
    yield from time_and_memory("--jobs 1", one)
    two = _indexed(job, options, jobs=2)
    yield from time_and_memory("--jobs 2", two)
    yield speed_up("Speed of --jobs 2 against --jobs 1", two, one, Target("at least", 1.7))


def _indexed(job: Input, options: Options, jobs: int) -> Measurement:
    return cold(
        job, options, lambda cache: measure_profboard("index", job.logdir, "--jobs", str(jobs), cache=cache)
    )
