"""Distributed against VisualDL's, whose communication includes the host's time to launch it."""

import pytest

from tests.support.samples import expected
from tests.support.visualdl import Case, near, union


def split(step_us, communication, computation):
    overlap = union(communication) + union(computation) - union(communication + computation)
    other = step_us - union(communication + computation)
    return [step_us, union(communication), union(computation), overlap, other]


@pytest.mark.parametrize("step", ["All", "2", "3", "4"])
@pytest.mark.parametrize("run", ["synthetic_gpu_json", "synthetic_gpu_pb", "synthetic_gpu_v33_json"])
def test_the_split_of_each_workers_step(run, step):
    theirs = expected(f"paddle/{run}.json")["distributed"]["0"][f"distributed/histogram?step={step}"]
    for worker in (0, 1):
        case = Case(*run.rsplit("_", 1), worker)
        steps = [each for each in case.steps if step in ("All", each.name.partition("#")[2])]
        step_us = sum(each.duration for each in steps)
        events = [
            each for each in case.events("Kernel", "Communication", "Operator") if case.step_of(each) in steps
        ]
        kernels = [each for each in events if each.category == "Kernel"]
        nccl, computation = (
            [each for each in kernels if ("nccl" in each.name) == wanted] for wanted in (True, False)
        )
        launching = [
            each for each in events if each.category == "Communication" or each.name.startswith("c_")
        ]
        assert split(step_us, nccl + launching, computation) == near(
            [series[worker] for series in theirs["data"]]
        )
        row = case.ours.distributed(step=step.lower()).workers[worker]
        ours = [row.step_us, row.communication_us, row.computation_us, row.overlap_us, row.other_us]
        assert ours == near(split(step_us, nccl, computation))
