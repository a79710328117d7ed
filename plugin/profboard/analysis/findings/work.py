"""A part of the model's code with the work that it does: its kernels or, on a CPU job, its operators."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from profboard.analysis.findings.budget import Budget
from profboard.analysis.shared.replay.targets import backward_nodes, begin_in, joined
from profboard.analysis.shared.replay.worker import Change, HostChange, WorkChange
from profboard.facts.source import call_paths, device_credit, host_credit, module_class
from profboard.model.arrays import Ints, sorted_unique, sum_by
from profboard.model.intervals import NEVER, Intervals
from profboard.model.nesting import outermost
from profboard.model.roles import Role


class Work:
    def __init__(self, budget: Budget, time: Mapping[int, Intervals], kernels: Ints | None = None) -> None:
        """`time` is when the code runs, by thread. The kernels are by default all that it launches."""
        self.budget, host, device = budget, budget.profile.host, budget.profile.device
        self.time = {thread: each & budget.scope.host_windows for thread, each in time.items()}
        if kernels is None:
            rows = np.flatnonzero(budget.device_work & ~device.having(Role.COMMUNICATION))
            is_own = begin_in(host, device.launch[rows], time) | begin_in(host, device.operator[rows], time)
            kernels = rows[is_own]
        self.kernels = kernels

    @staticmethod
    def between(budget: Budget, start: Ints, end: Ints, threads: Ints) -> "Work":
        time = {
            each: Intervals.union(start[threads == each], end[threads == each])
            for each in set(threads.tolist())
        }
        return Work(budget, time)

    def with_backward(self) -> "Work":
        host = self.budget.profile.host
        nodes = backward_nodes(host, np.flatnonzero(host.forward >= 0), self.time)
        checks = host.covered(Role.NAN_CHECK)
        return Work(self.budget, joined(self.time, {thread: each - checks for thread, each in nodes.items()}))

    def __or__(self, other: "Work") -> "Work":
        return Work(self.budget, joined(self.time, other.time), sorted_unique(self.kernels, other.kernels))

    @property
    def on_host(self) -> Intervals:
        found = NEVER
        for each in self.time.values():
            found |= each
        return found

    @property
    def time_ns(self) -> int:
        """In all the scope's steps."""
        if self.budget.device is None:
            return sum(each.length for each in self.time.values())
        return int(self.budget.profile.device.duration[self.kernels].sum())

    def claim(self) -> Intervals:
        claimed = self.budget.claim(self.on_host & self.budget.late, 0)
        return claimed | self.budget.claim_kernels(self.kernels) if len(self.kernels) else claimed

    def change(self, work_left: float, launching_left: float) -> Change:
        on_host = work_left if self.budget.device is None else launching_left
        return Change(
            host=tuple(
                HostChange(each - self.budget.other_costs, on_host, thread)
                for thread, each in self.time.items()
            ),
            work=(WorkChange(self.kernels, work_left, is_gone=not work_left),),
        )

    def _paths(self) -> tuple[Ints, Ints]:
        """The call path and the time of each kernel or operator."""
        profile, host = self.budget.profile, self.budget.profile.host
        if self.budget.device is not None:
            return device_credit(profile, self.kernels).path, profile.device.duration[self.kernels]
        is_own = host.having(Role.TENSOR_OPERATOR)
        is_own[is_own] = begin_in(host, np.flatnonzero(is_own), self.time)
        rows = np.flatnonzero(outermost(host, is_own))
        return host_credit(profile).path[rows], host.duration[rows]

    def source(self) -> str | None:
        return call_paths(self.budget.profile).main_source(*self._paths())

    def module_classes(self) -> list[str]:
        """Those in which most of the work is done, the costliest first. Empty if no few have most."""
        paths, spent = call_paths(self.budget.profile), Counter[str]()
        path_of, durations = self._paths()
        times, whole = sum_by(path_of, durations, len(paths)), durations.sum()
        for path in np.flatnonzero(times).tolist():
            if name := paths.module_name(path):
                spent[module_class(self.budget.profile, name)] += int(times[path])
        largest = {name: time for name, time in spent.most_common(3) if 10 * time >= whole}
        return list(largest) if 2 * sum(largest.values()) > whole else []
