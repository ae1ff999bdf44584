"""The maximum mean discrepancy from two noisy grids.

With F the least-squares sharpening and K the kernel between nodes, its square is (F d)' K (F d),
for the difference d of the nodes' shares. A grid doesn't tell where in a cell its points lie. That
adds what the points differ by from their sharpened nodes: a cross term, bounded as in `sums.py`
through the second differences of K F d, and a square, bounded through the squared shares.
"""

import math
from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

from hushsketch.sketches.density.grid.lattice import STEPS
from hushsketch.sketches.density.grid.sums import lump_deviation
from hushsketch.sketches.density.kernels import KERNELS, kilometres
from hushsketch.sketches.points.separation import Separation, Sides
from hushsketch.sketches.points.vectors import Floats, bounds_of

_SHARPENING = np.array([-0.1, 1.2, -0.1])
_FLOAT_ERROR = 1e-12


def grid_mmd(sides: Sides) -> Separation:
    params = sides.params
    kernel, unit = _NodeKernel(params), STEPS ** params["dimension"]
    gaps, variance = sides.difference("nodes")
    gaps, variance = gaps / unit, variance / unit**2
    plain, squares, largest = kernel.times(_sharpened(np.pad(gaps, 2)))
    sums, plain_inside = _sharpened(plain), plain[(slice(1, -1),) * gaps.ndim]
    peaks = kernel.peaks()
    value = float(np.sum(gaps * sums) - variance * peaks.mean() * gaps.size)
    squares, largest = squares * peaks.max() ** 2, largest * peaks.max()
    under, over = sides.margins(
        variance * float(np.sum(sums**2)), variance**2 * squares, variance * largest
    )
    bends = sum(np.abs(_along(plain, axis, np.array([1, -2, 1]))) for axis in range(gaps.ndim))
    lumps, on_nodes, hidden, slack = 0.0, 0.0, 0.0, 0.0
    for side in sides:
        shares, noise = side.mean("nodes")
        shares, noise = shares / unit, noise / unit**2
        lumps += float(np.sum(np.maximum(shares**2 - noise, 0) * bends**2))
        on_nodes += abs(float(np.sum(shares * (sums - plain_inside))))
        seen = float(np.sum(shares**2))
        _, doubt = sides.margins(noise * seen, shares.size * noise**2, noise)
        crowding = min(max(seen - shares.size * noise, 0) + doubt, side.most_ratio**2)
        hidden += kernel.residual() * crowding
        slack += side.scale_error(min(math.sqrt(largest * crowding), side.most_ratio))
    if KERNELS[params["kernel"]].smooth:  # what cells hide has one shape, so two may be opposite
        hidden *= 2
    lumps = 2 * sides.reach * lump_deviation(params) * math.sqrt(lumps)
    bias = 2 * on_nodes + _FLOAT_ERROR
    low, high = value - math.hypot(under, lumps) - bias, value + math.hypot(over, lumps) + bias
    return Separation(value, low, max(high, 0) + hidden, slack)


def kernel_values(params: Mapping[str, Any]) -> float:
    """About how many the discrepancy takes."""
    padded = math.prod(2 * (cells + 3) for cells in params["cells"])
    if not params["geographic"]:
        return padded
    return padded / 2 * min(2 * KERNELS[params["kernel"]].reach, params["cells"][1])


class _NodeKernel:
    """The kernel between the nodes of a grid that has one more at each end of each axis."""

    def __init__(self, params: Mapping[str, Any]) -> None:
        self._falloff, self._bandwidth = KERNELS[params["kernel"]], params["bandwidth"]
        low, high = bounds_of(params)
        self._cell = (high - low) / params["cells"]
        self._latitudes = None
        if params["geographic"]:
            self._latitudes = low[1] + self._cell[1] * np.arange(-1, params["cells"][1] + 2)

    def times(self, masses: Floats) -> tuple[Floats, float, float]:
        """K times the masses, and bounds on tr(K^2) and on the largest eigenvalue of K."""
        if self._latitudes is not None:
            return self._on_the_earth(masses, self._latitudes)
        # Twice as long, so that the convolution doesn't wrap round.
        shape, axes = [2 * size for size in masses.shape], list(range(masses.ndim))
        values = self._at(np.ix_(*(np.fft.fftfreq(size, 1 / size) for size in shape)))
        spectrum = np.fft.rfftn(masses, shape, axes) * np.fft.rfftn(values).real
        sums = np.fft.irfftn(spectrum, shape, axes)[tuple(map(slice, masses.shape))]
        return sums, masses.size * float(np.sum(values**2)), float(values.sum())

    def peaks(self) -> Floats:
        """The diagonal of F K F, by latitude."""
        return self._between(*self._patch(_SHARPENING))

    def residual(self) -> float:
        """The most that a lump's squared distance from its sharpened nodes is, over its squared
        shares. The worst places are a node and the middle of a cell."""
        dimension, worst = len(self._cell), 0.0
        for place, shares in (1.0, [1.0]), (1.5, [0.5, 0.5]):
            nodes, masses = self._patch(np.convolve(shares, _SHARPENING))
            points, masses = np.column_stack([nodes, [place] * dimension]), np.append(masses, -1)
            worst = max(worst, self._between(points, masses).max() * len(shares) ** dimension)
        return worst

    def _patch(self, weights: Floats) -> tuple[Floats, Floats]:
        """A few nodes, and their masses if these are the weights along each axis."""
        dimension = len(self._cell)
        nodes = np.indices((len(weights),) * dimension, float).reshape(dimension, -1)
        return nodes, reduce(np.multiply.outer, [weights] * dimension).ravel()

    def _between(self, points: Floats, masses: Floats) -> Floats:
        """The kernel's sum over pairs of these points, which are columns and counted in cells."""
        offsets = [(axis[:, None] - axis).ravel() for axis in points]
        latitudes = None
        if self._latitudes is not None:
            north = np.tile(points[1] - 1, len(masses)) * self._cell[1]
            latitudes = self._latitudes[1:-1, None] + north
        return np.atleast_1d(self._at(offsets, latitudes) @ np.outer(masses, masses).ravel())

    def _on_the_earth(self, masses: Floats, latitudes: Floats) -> tuple[Floats, float, float]:
        """Between two parallels the kernel is a convolution along them."""
        length, rows = 2 * len(masses), len(latitudes)
        spectra, east = np.fft.rfft(masses.T, length), np.fft.fftfreq(length, 1 / length)
        total, squares, row_sums = np.zeros_like(spectra), 0.0, np.zeros(rows)
        for north in range(rows):
            values = self._at([east, north], latitudes[: rows - north, None])
            if values.max() < _FLOAT_ERROR:
                break
            spectrum = np.fft.rfft(values).real
            lower, upper = slice(rows - north), slice(north, rows)
            for to, source in [(lower, upper), (upper, lower)][: 1 + bool(north)]:
                total[to] += spectrum * spectra[source]
                squares += len(masses) * float(np.sum(values**2))
                row_sums[to] += values.sum(axis=1)
        return np.fft.irfft(total, length)[:, : len(masses)].T, squares, float(row_sums.max())

    def _at(self, offsets: Any, latitudes: Floats | None = None) -> Floats:
        falloff = self._falloff
        ways = [offset * side for offset, side in zip(offsets, self._cell, strict=True)]
        if latitudes is None:
            distances = sum(np.abs(way) ** falloff.order for way in ways) ** (1 / falloff.order)
        else:
            distances = kilometres(ways[0], ways[1], latitudes, falloff.order)
        return falloff.of(np.minimum(distances / self._bandwidth, falloff.reach))


def _sharpened(values: Floats) -> Floats:
    """Without the ends of each axis."""
    for axis in range(values.ndim):
        values = _filtered(values, axis, _SHARPENING)
    return values


def _along(values: Floats, axis: int, weights: Floats) -> Floats:
    """A filter along one axis, without the ends of any."""
    inner = tuple(slice(None) if each == axis else slice(1, -1) for each in range(values.ndim))
    return _filtered(values[inner], axis, weights)


def _filtered(values: Floats, axis: int, weights: Floats) -> Floats:
    lines = np.moveaxis(values, axis, 0)
    return np.moveaxis(weights[1] * lines[1:-1] + weights[0] * (lines[:-2] + lines[2:]), 0, axis)
