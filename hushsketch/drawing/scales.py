"""Axes: where a value falls, and which values get a label."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_SUFFIXES = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"))


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]
    title: str = ""
    logarithmic: bool = False

    def share(self, values: ArrayLike) -> NDArray[Any]:
        """From 0 at the low end to 1 at the high end, and held there beyond them."""
        warp: Any = np.log if self.logarithmic else np.asarray
        places = warp(np.clip(values, self.low, self.high))
        return (places - warp(self.low)) / (warp(self.high) - warp(self.low))


def linear_axis(values: ArrayLike, title: str = "", *, padded: bool = False) -> Axis:
    """Over the finite values. A padded axis ends on round numbers."""
    finite = np.ravel(values)[np.isfinite(np.ravel(values))].astype(float)
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
    if high - low <= 1e-9 * abs(high) + 1e-200:
        high = low + (abs(low) or 1)
    rough = (high - low) / (5 if padded else 8)
    decade = 10.0 ** math.floor(math.log10(rough))
    step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= rough)
    first, last = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9)
    if padded:
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        low, high = first * step, last * step
    return Axis(low, high, [(n * step, _label(n * step)) for n in range(first, last + 1)], title)


def log_axis(low: float, high: float, title: str = "") -> Axis:
    high = max(high, 10 * low)
    powers = range(math.ceil(math.log10(low)), math.floor(math.log10(high)) + 1)
    ticks = [(10.0**power, _label(10.0**power)) for power in powers[:: len(powers) // 7 + 1]]
    return Axis(low, high, ticks, title, logarithmic=True)


def time_axis(boundaries: Sequence[datetime]) -> Axis:
    """Labels a few of the windows' boundaries, which are in order."""
    first, last = boundaries[0], boundaries[-1]
    days = (last - first).total_seconds() / 86_400
    if days > 730:
        pattern = "%b %Y"
    elif days > 6 or all(each.timestamp() % 86_400 == 0 for each in boundaries):
        pattern = "%b %d"
    elif days >= 1:
        pattern = "%a %H:%M"
    else:
        pattern = "%H:%M:%S" if any(each.second for each in boundaries) else "%H:%M"
    chosen, gap = [first], (last - first) / 4.2
    for each in boundaries:
        if each - chosen[-1] >= gap:
            chosen.append(each)
    ticks = [(each.timestamp(), each.strftime(pattern)) for each in chosen]
    return Axis(first.timestamp(), last.timestamp(), ticks)


def _label(value: float) -> str:
    for size, suffix in _SUFFIXES:
        if size <= abs(value) < 1000 * size and len(text := f"{value / size:.10g}") <= 5:
            return text + suffix
    return f"{value + 0.0:.10g}"
