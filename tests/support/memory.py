"""Memory events and snapshots for worked examples. Times are microseconds."""

import pickle
from collections import Counter

from profboard.parsers import snapshot as snapshot_format
from tests.support.traces import MAIN_THREAD, PID, Trace, source

MIB = 2**20


class MemoryTrace(Trace):
    """Keeps the allocator's totals, as PyTorch does. `before` is what each device holds at the start."""

    def __init__(self, before=0, totals=True, **header):
        super().__init__(**header)
        self._before, self._totals, self._changes = before, totals, Counter()

    def memory(self, ts, size, address=None, *, device=(1, 0), tid=MAIN_THREAD, name="[memory]"):
        args = {"Bytes": size, "Device Type": device[0], "Device Id": device[1], "Ev Idx": len(self.events)}
        if address is not None:
            args["Addr"] = address
        if name == "[memory]":
            self.unrecorded(size, device)
        if self._totals:
            args |= {"Total Allocated": self._before + self._changes[device], "Total Reserved": 64 * MIB}
        event = {"ph": "i", "cat": "cpu_instant_event", "s": "t", "name": name, "pid": PID, "tid": tid}
        self.events.append(event | {"ts": ts, "args": args})
        return self

    def unrecorded(self, size, device=(1, 0)):
        self._changes[device] += size
        return self

    def failure(self, ts, size):
        return self.memory(ts, size, name="[OutOfMemory]")


def frames(*functions):
    """Outermost first; a snapshot has them the other way round."""
    return [{"name": name, "filename": "train.py", "line": 1} for name in reversed(functions)]


def action(name, address, size, time_us, stack=()):
    entry = {"action": name, "addr": address, "size": size, "stream": 0, "frames": list(stack)}
    return entry | {"time_us": time_us}


def free(address, size, time_us):
    return [action(name, address, size, time_us) for name in ("free_requested", "free_completed")]


def segment(address, blocks, device=0):
    """Each block is a size and its frames, or None if it is free."""
    listed, end = [], address
    for size, stack in blocks:
        state = "inactive" if stack is None else "active_allocated"
        listed.append(
            {"address": end, "size": size, "requested_size": size, "state": state, "frames": stack or []}
        )
        end += size
    found = {"device": device, "address": address, "total_size": end - address, "blocks": listed}
    return found | {"stream": 0, "segment_type": "large", "segment_pool_id": (0, 0)}


def snapshot(segments, *histories, **more):
    return {"segments": segments, "device_traces": list(histories), **more}


def parse_pickle(content):
    return snapshot_format.parse(source(content, "w.snapshot.pickle"))


def parse_snapshot(data, protocol=4):
    return parse_pickle(pickle.dumps(data, protocol))
