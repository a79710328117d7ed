"""One rank of a small two-process job on loopback, in which rank 1 sleeps in its data set."""

import datetime
import sys
import time

import torch

DELAY_S = 0.25


class Samples(torch.utils.data.Dataset):
    def __init__(self, delay):
        self.delay = delay

    def __len__(self):
        return 6

    def __getitem__(self, index):
        time.sleep(self.delay)
        return torch.ones(16)


def train(rank, store, logdir):
    torch.set_num_threads(1)
    torch.distributed.init_process_group(
        "gloo", f"file://{store}", rank=rank, world_size=2, timeout=datetime.timedelta(seconds=120)
    )
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(16, 4))
    with torch.profiler.profile(
        schedule=torch.profiler.schedule(wait=0, warmup=2, active=4),
        on_trace_ready=torch.profiler.tensorboard_trace_handler(logdir),
        record_shapes=True,
        with_stack=True,
    ) as profiler:
        for batch in torch.utils.data.DataLoader(Samples(DELAY_S * rank)):
            model(batch).sum().backward()
            profiler.step()
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    train(int(sys.argv[1]), *sys.argv[2:])
