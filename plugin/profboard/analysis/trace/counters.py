"""Values over time, and what they are in each pixel."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from profboard.analysis.trace.index import DeviceIndex
from profboard.model.arrays import Floats, Ints


@dataclass(frozen=True)
class Samples:
    """A value that holds from each time to the next."""

    time: Ints
    value: NDArray[Any]
    initial: float = np.nan

    def limits(self) -> tuple[float, float]:
        return float(self.value.min(initial=0)), float(self.value.max(initial=0))

    def per_pixel(self, edges: Ints) -> Floats:
        """The highest value in each pixel, so that no peak is lost. NaN is unknown."""
        if not len(self.time):
            return np.full(len(edges) - 1, self.initial, float)
        settled = np.searchsorted(self.time, edges[:-1], "right")
        highest = np.where(settled > 0, self.value[settled - 1].astype(float), self.initial)
        bounds = np.searchsorted(self.time, edges)
        filled = np.flatnonzero(np.diff(bounds))
        if len(filled):
            inside = np.maximum.reduceat(self.value[: bounds[-1]], bounds[filled])
            highest[filled] = np.fmax(highest[filled], inside)
        return highest


@dataclass(frozen=True)
class Utilisation:
    device: DeviceIndex

    def limits(self) -> tuple[float, float]:
        return 0.0, 1.0

    def per_pixel(self, edges: Ints) -> Floats:
        """The share of each pixel in which the device works."""
        start, elapsed = self.device.busy_start, self.device.busy_elapsed
        if not len(start):
            return np.zeros(len(edges) - 1)
        at = np.maximum(np.searchsorted(start, edges) - 1, 0)
        busy = np.clip(elapsed[at] + edges - start[at], elapsed[at], elapsed[at + 1])
        shares: Floats = np.round(np.diff(busy) / np.diff(edges), 3)
        return shares


Series = Samples | Utilisation
