"""Set the figures of two digests side by side."""

import functools
import math
from collections.abc import Iterable
from typing import Literal

import msgspec

from profboard.analysis.compare.digest import Costs, Digest, PartKind, Work
from profboard.analysis.compare.tally import Sample
from profboard.analysis.findings.budget import Finding
from profboard.analysis.result import share

Status = Literal["added", "removed"]

_LEFT_BY_A_FIX = 0.25


class Delta(msgspec.Struct):
    """Means per step."""

    base_us: float
    new_us: float
    delta_us: float
    noise: bool | None
    """Whether the change is within the steps' own spread. Unknown between two single steps."""


class Part(Delta):
    name: str


class Change(Part):
    kind: PartKind
    status: Status | None
    operator: str | None
    """For a kernel or a copy, what launched its longest call."""
    fused_into: list[str]
    """For a removed kernel, the added ones that are named after its operator."""


class Row(msgspec.Struct):
    name: str
    status: Status | None
    base_calls: float
    new_calls: float
    delta_us: float
    """With `noise`, that of `host` or of `device`, whichever changed more."""
    noise: bool | None
    host: Delta | None
    device: Delta | None


class KernelChange(Part):
    status: Status | None
    base_calls: float
    new_calls: float
    family: str
    operator: str | None
    fused_into: list[str]


class PeakChange(msgspec.Struct):
    name: str
    base_bytes: int | None
    new_bytes: int | None
    delta_bytes: int | None
    delta_share: float | None


class FindingChange(msgspec.Struct):
    kind: str
    status: Literal["gone", "new", "remains"]
    title: str
    base_severity: str | None
    new_severity: str | None
    base_at_stake_us: float | None
    new_at_stake_us: float | None
    predicted_gain_us: float | None
    """With its range, what the base's finding said that its fix would gain."""
    predicted_low_us: float | None
    predicted_high_us: float | None
    gained_us: float | None
    """For one that was fixed, how much shorter the step is without the profiler, through all that changed."""
    new_gain_us: float | None


class Pair:
    def __init__(self, base: Digest, new: Digest) -> None:
        self.base, self.new = base, new

    def spread(self, base: Sample | None, new: Sample | None) -> float | None:
        """The standard deviation of the difference between one step of each side."""
        if self.base.steps < 2 and self.new.steps < 2:
            return None
        return math.hypot((base and base.spread_us) or 0, (new and new.spread_us) or 0)

    def delta(self, base: Sample | None, new: Sample | None) -> tuple[float, float, float, bool | None]:
        """The fields of a Delta. What a side lacks takes no time there."""
        before, after = base.mean_us if base else 0.0, new.mean_us if new else 0.0
        spread = self.spread(base, new)
        return before, after, after - before, None if spread is None else 0 < abs(after - before) <= spread

    def parts(self, names: Iterable[str], base: dict[str, Sample], new: dict[str, Sample]) -> list[Part]:
        return [Part(*self.delta(base.get(name), new.get(name)), name) for name in names]

    def changes(self) -> list[Change]:
        changes = []
        for kind in self.base.parts | self.new.parts:
            base, new = self.base.parts.get(kind, {}), self.new.parts.get(kind, {})
            # What takes none of the step's time may still run, hidden behind other work.
            tables = self._tables(f"{kind}s")
            for name in base | new:
                if not (delta := self.delta(base.get(name), new.get(name)))[2]:
                    continue
                status = _status(name, *tables) if tables else None
                operator = self._operator(name) if kind in ("kernel", "copy") else None
                fused_into = self._fusions.get(name, []) if kind == "kernel" else []
                changes.append(Change(*delta, name, kind, status, operator, fused_into))
        return sorted(changes, key=_largest_first)

    def rows(self, table: str) -> list[Row]:
        if not (tables := self._tables(table)):
            return []
        base, new = tables
        rows, names = [], list(base.calls | new.calls)
        on_host, on_device = (
            [None] * len(names)
            if before is None or after is None
            else [Delta(*self.delta(before.get(name), after.get(name))) for name in names]
            for before, after in ((base.host, new.host), (base.device, new.device))
        )
        for name, host, device in zip(names, on_host, on_device, strict=True):
            larger = host if not device or (host and abs(host.delta_us) > abs(device.delta_us)) else device
            assert larger
            calls = base.calls.get(name, 0.0), new.calls.get(name, 0.0)
            rows.append(
                Row(name, _status(name, base, new), *calls, larger.delta_us, larger.noise, host, device)
            )
        return sorted(rows, key=_largest_first)

    def kernels(self) -> list[KernelChange]:
        return [
            KernelChange(
                base_us=row.device.base_us,
                new_us=row.device.new_us,
                delta_us=row.delta_us,
                noise=row.noise,
                name=row.name,
                status=row.status,
                base_calls=row.base_calls,
                new_calls=row.new_calls,
                family=self.work(row.name).family,
                operator=self._operator(row.name),
                fused_into=self._fusions.get(row.name, []),
            )
            for row in self.rows("kernels")
            if row.device
        ]

    def _peaks(self) -> list[dict[str, tuple[int, dict[str, int]]]]:
        base, new = self.base.peak_bytes, self.new.peak_bytes
        # Two workers of one job each have one device, under different numbers.
        devices = [[name for name in side if name.startswith("device")] for side in (base, new)]
        if [len(names) for names in devices] == [1, 1]:
            base = {devices[1][0] if name in devices[0] else name: peak for name, peak in base.items()}
        return [base, new]

    def memory(self) -> list[PeakChange]:
        return _peak_changes(*({name: peak for name, (peak, _) in side.items()} for side in self._peaks()))

    def memory_roles(self) -> list[PeakChange]:
        """At each side's peak, on the fullest place that both have."""
        base, new = self._peaks()
        place = max(
            base.keys() & new.keys(), key=lambda name: (max(base[name][0], new[name][0]), name), default=None
        )
        rows = _peak_changes(base[place][1], new[place][1]) if place else []
        return [row for row in rows if row.base_bytes or row.new_bytes]

    def findings(self) -> list[FindingChange]:
        base, new = ({each.kind: each for each in side.findings} for side in (self.base, self.new))
        was, now = self.base.unprofiled_step_us, self.new.unprofiled_step_us
        rows, gained = [], None if was is None or now is None else was - now
        for kind, finding in (base | new).items():
            before, after = base.get(kind), new.get(kind)
            rows.append(
                FindingChange(
                    kind,
                    "remains" if before and after else "gone" if before else "new",
                    finding.title,
                    before.severity if before else None,
                    after.severity if after else None,
                    before.at_stake_us if before else None,
                    after.at_stake_us if after else None,
                    before.gain_us if before else None,
                    before.gain_low_us if before else None,
                    before.gain_high_us if before else None,
                    gained if _was_fixed(before, after) else None,
                    after.gain_us if after else None,
                )
            )
        return sorted(rows, key=lambda row: ("new", "gone", "remains").index(row.status))

    @functools.cached_property
    def _fusions(self) -> dict[str, list[str]]:
        """For each removed kernel, the added ones that are named after the innermost possible caller."""
        base, new = (side.calls for side in self._tables("kernels") or [Costs(None, None, {})] * 2)
        named_after: dict[str, list[str]] = {}
        for name in sorted(new.keys() - base.keys()):
            for operator in set(self.work(name).fused_operators):
                named_after.setdefault(operator, []).append(name)
        fusions = {}
        for name in base.keys() - new.keys():
            callers = self.base.work[name].fusable
            fusions[name] = next((named_after[each] for each in callers if each in named_after), [])
        return fusions

    def work(self, name: str) -> Work:
        return self.new.work.get(name) or self.base.work[name]

    def _tables(self, table: str) -> tuple[Costs, Costs] | None:
        base, new = self.base.tables.get(table), self.new.tables.get(table)
        return (base, new) if base and new else None

    def _operator(self, kernel: str) -> str | None:
        return next(filter(kernel.__ne__, self.work(kernel).callers), None)


def _status(name: str, base: Costs, new: Costs) -> Status | None:
    return "added" if name not in base.calls else "removed" if name not in new.calls else None


def _largest_first(row: Part | Row) -> tuple[float, str]:
    return -abs(row.delta_us), row.name


def _peak_changes(base: dict[str, int], new: dict[str, int]) -> list[PeakChange]:
    rows = []
    for name in base | new:
        delta = new[name] - base[name] if name in base and name in new else None
        part = None if delta is None else share(delta, base[name])
        rows.append(PeakChange(name, base.get(name), new.get(name), delta, part))
    return sorted(rows, key=lambda row: -abs(row.delta_bytes or 0))


def _was_fixed(before: Finding | None, after: Finding | None) -> bool:
    """What a fix leaves of a fault can still be a finding, since the step has become so much shorter."""
    if before is None or before.gain_us is None:
        return False
    return after is None or (after.gain_us is not None and after.gain_us < before.gain_us * _LEFT_BY_A_FIX)
