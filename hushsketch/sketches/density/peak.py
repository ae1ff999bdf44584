"""Finds where a density is worth plotting, by asking the summary and nothing else."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hushsketch.drawing.section import SURE
from hushsketch.sketches.points.report import varied
from hushsketch.sketches.points.vectors import Floats, bounds_of

_STARTS = 4096
_QUERY_NUMBERS = 2**21  # in one batch
_HEAVIEST = 512  # nodes of a grid, among which its peak is sought
_CLEAR = 20  # deviations, which the noise of no node reaches
_CLIMBS = 8
_FARTHEST = 48  # bandwidths
_SURVEY = 64  # steps along each side
_FAINTEST = 0.03  # of the peak


@dataclass(frozen=True)
class View:
    """A slice along one or two axes, through the densest point that was found."""

    peak: Floats
    axes: list[int]
    low: Floats  # for each of the axes
    high: Floats


def find_view(reader: Any, bandwidth: float, low: Floats, high: Floats) -> View | None:
    """None if no density stands clear of the noise. The box may be infinite."""
    peak = _climb(reader, _best_start(reader, bandwidth, low, high), bandwidth, low, high)
    if reader.kernel_sum(peak, confidence=SURE).low <= 0:
        return None
    axes = _widest_axes(reader, peak, bandwidth)
    low = np.maximum(low, peak - _FARTHEST * bandwidth)[axes]
    high = np.minimum(high, peak + _FARTHEST * bandwidth)[axes]
    queries = varied(peak, axes, list(np.linspace(low, high, _SURVEY).T))
    sums = reader.kernel_sum(queries, confidence=SURE)
    clear = (sums.low > 0) & (sums.value > _FAINTEST * sums.value.max())
    seen = np.vstack([queries[clear], peak])[:, axes]
    margin = 1.5 * bandwidth
    low, high = np.maximum(low, seen.min(0) - margin), np.minimum(high, seen.max(0) + margin)
    return View(peak, axes, low, high)


def grid_view(reader: Any, low: Floats, high: Floats) -> View | None:
    """A grid shows where its points are, so the whole box is drawn, along its longest sides."""
    released = reader.released
    params, masses = released.blueprint.params, released.statistics["nodes"].values.sum(axis=0)
    first, last = bounds_of(params)
    if params["geographic"]:
        low, high = np.maximum(low, [-np.inf, -90]), np.minimum(high, [np.inf, 90])
    heaviest = np.unravel_index(np.argsort(-masses, axis=None)[:_HEAVIEST], masses.shape)
    starts = first + np.transpose(heaviest) * (last - first) / params["cells"]
    starts = starts.clip(low, high)
    sums = reader.kernel_sum(starts)
    peak = starts[sums.value.argmax()]
    # The interval's allowance for lumps grows with the sum, and says nothing of whether it is real.
    noise = math.sqrt(released.statistics["nodes"].variance * (len(reader.labels) or 1))
    if masses.max() < _CLEAR * noise and reader.kernel_sum(peak, confidence=SURE).low <= 0:
        return None
    axes = sorted(np.argsort(params["cells"], kind="stable")[-2:].tolist())
    return View(peak, axes, low[axes], high[axes])


def _best_start(reader: Any, bandwidth: float, low: Floats, high: Floats) -> Floats:
    """The best of points spread over the box or, without one, ever further round the origin."""
    random = np.random.default_rng(0)
    shape = (min(_STARTS, _QUERY_NUMBERS // len(low)), len(low))
    origin = np.clip(0, low, high)
    if np.isfinite(low).all():
        starts = np.vstack([origin, (low + high) / 2, random.uniform(low, high, shape)])
    else:
        reach = bandwidth * np.geomspace(1, _FARTHEST, shape[0])[:, None]
        starts = np.vstack([origin, reach * random.uniform(-1, 1, shape)])
    return starts[reader.kernel_sum(starts).value.argmax()]


def _climb(reader: Any, point: Floats, bandwidth: float, low: Floats, high: Floats) -> Floats:
    for _ in range(_CLIMBS):
        ahead, behind = _neighbours(reader, point, bandwidth / 8)
        if not (length := np.linalg.norm(ahead - behind)):
            break
        strides = np.append(0, bandwidth * np.geomspace(0.02, 4, 15))[:, None]
        tried = (point + strides * (ahead - behind) / length).clip(low, high)
        best = reader.kernel_sum(tried).value.argmax()
        if best == 0:
            break
        point = tried[best]
    return point


def _widest_axes(reader: Any, peak: Floats, bandwidth: float) -> list[int]:
    """The two along which the density falls most slowly."""
    ahead, behind = _neighbours(reader, peak, bandwidth)
    return sorted(np.argsort(-ahead - behind, kind="stable")[:2].tolist())


def _neighbours(reader: Any, point: Floats, step: float) -> tuple[Floats, Floats]:
    """The kernel sums one step ahead and behind, along as many coordinates as a batch holds."""
    steps = step * np.eye(min(len(point), _QUERY_NUMBERS // len(point)), len(point))
    ahead, behind = np.zeros((2, len(point)))
    ahead[: len(steps)] = reader.kernel_sum(point + steps).value
    behind[: len(steps)] = reader.kernel_sum(point - steps).value
    return ahead, behind
