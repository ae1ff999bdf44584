"""Sums a kernel over a grid's nodes, at a cost that grows with the logarithm of their number.

A query reads a patch of nodes round itself. Further out the kernel varies slowly, so it reads a
patch of every second node, then of every fourth, and so on until the kernel is spent or the grid
is covered. Sharing the masses among every second node is exact, as a coarse cell's interpolation
is also one on the fine cells. Each patch adds what its weights differ by from the next one's.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from hushsketch.sketches.points.vectors import Floats

Singles = NDArray[np.float32]
Levels = tuple[int, ...]  # how often each axis has been halved
# The kernel, from these rows of the queries to the nodes this many cells away along each axis.
KernelAt = Callable[[NDArray[np.intp], Sequence[Singles]], Singles]

# The rows of `Pyramid.sums`.
VALUE, SQUARES, LUMPS, PLAIN = range(4)

_RADII = {1: 16, 2: 8, 3: 5}  # of a patch, in cells, by dimension
_FINEST_FIT, _FIT = 1 / 10, 1 / 12  # of the second difference, which a weight takes off
_SPENT = 1e-8  # a kernel this low at a patch's edge ends the sum
_NUMBERS = 2**17  # in one batch of patches, so that it stays in cache
_FARTHEST = 1e15  # cells


class Pyramid:
    def __init__(self, masses: Floats) -> None:
        self._shape, self._dimension = masses.shape, masses.ndim
        self._radius = _RADII[masses.ndim]
        self._width = 2 * self._radius + 1
        # Beside each mass, how many of the finest nodes' noises it holds.
        self._layers = {(0,) * masses.ndim: np.stack([masses, np.ones(masses.shape)])}
        self._patches: dict[Levels, Singles] = {}

    def sums(self, places: Floats, sides: Floats, kernel: KernelAt) -> Floats:
        """For queries at these places, counted in cells whose sides are in this proportion:

        VALUE    the sum of weight times mass
        SQUARES  at least the sum of the squared weights of the finest nodes
        LUMPS    the sum of the squares of mass times the kernel's second differences
        PLAIN    the VALUE that the kernel itself gives as weights
        """
        totals, rows = np.zeros((4, len(places))), np.arange(len(places))
        step, hollow = max(_NUMBERS // self._width**self._dimension, 1), (False,) * len(sides)
        for levels, halving in self._levels(sides):
            unspent = []
            for batch in np.split(rows, range(step, len(rows), step)):
                part, more = self._patch_sums(places, batch, kernel, levels, halving, hollow)
                totals[:, batch] += part
                unspent.append(batch[more])
            rows, hollow = np.concatenate(unspent), halving
            if not len(rows):
                break
        return totals

    def _levels(self, sides: Floats) -> Iterator[tuple[Levels, tuple[bool, ...]]]:
        """With the axes to halve next: the shortest of those that a patch doesn't yet cover."""
        levels = np.zeros(self._dimension, np.int64)
        while True:
            uncovered = (np.array(self._shape) - 1) / 2**levels > self._radius - 1
            lengths = sides * 2.0**levels
            halving = uncovered & (lengths < 1.5 * lengths[uncovered].min(initial=np.inf))
            yield tuple(levels.tolist()), tuple(halving.tolist())
            if not halving.any():
                return
            levels += halving

    def _patch_sums(
        self,
        places: Floats,
        rows: NDArray[np.intp],
        kernel: KernelAt,
        levels: Levels,
        halving: tuple[bool, ...],
        hollow: tuple[bool, ...],
    ) -> tuple[Floats, NDArray[np.bool_]]:
        """One level's part of the sums, and which queries need the next level."""
        spacing, axes = 2 ** np.array(levels), range(self._dimension)
        nearest = places[rows].clip(0, np.array(self._shape) - 1) / spacing
        starts = 2 * np.rint((nearest - self._radius) / 2).astype(np.int64)

        def kernel_on(strides: Sequence[int]) -> Singles:
            """At every so many of the patch's nodes, and one more at each end."""
            offsets = []
            for a, stride in enumerate(strides):
                nodes = starts[:, a] + np.arange(-stride, self._width + stride, stride)[:, None]
                offset = (nodes * spacing[a] - places[rows, a]).clip(-_FARTHEST, _FARTHEST)
                # Queries run along the last axis of every patch, where numpy is quickest.
                shape = -1, *[1] * (self._dimension - 1 - a), len(rows)
                offsets.append(offset.astype(np.float32).reshape(shape))
            return kernel(rows, offsets)

        corner = (slice(None), *(starts + self._width).T)
        masses, noises = np.moveaxis(self._patches_of(levels)[corner], 1, -1).copy()
        haloed = kernel_on([1] * self._dimension)
        weights, plain = _fitted(haloed, _FIT if any(levels) else _FINEST_FIT), _inner(haloed)
        own = _outside_finer_patch(self._radius, hollow)
        sums = np.array(
            [
                _dot(weights, masses),
                _sum_over(own, weights * weights * noises),
                _sum_over(own, np.square(_bends(haloed, plain) * masses)),
                _dot(plain, masses),
            ],
            np.float64,
        )
        more = np.zeros(len(rows), bool)
        for axis in np.flatnonzero(halving).tolist():
            more |= plain.take([0, -1], axis).max(axis=tuple(axes)) > _SPENT
        if more.any():
            coarse = kernel_on([1 + each for each in halving])
            shared = _along_axes(masses, [_sharing(self._width, each) for each in halving])
            sums[VALUE] -= more * _dot(_fitted(coarse, _FIT), shared)
            sums[PLAIN] -= more * _dot(_inner(coarse), shared)
        return sums, more

    def _patches_of(self, levels: Levels) -> Singles:
        if levels not in self._patches:
            padding = [(0, 0), *[(self._width, self._width)] * self._dimension]
            padded = np.pad(self._layer(levels).astype(np.float32), padding)
            axes: Any = tuple(range(1, self._dimension + 1))
            self._patches[levels] = sliding_window_view(padded, [self._width] * len(axes), axes)
        return self._patches[levels]

    def _layer(self, levels: Levels) -> Floats:
        if levels not in self._layers:
            axis = int(np.flatnonzero(levels)[-1])
            finer = tuple(level - (a == axis) for a, level in enumerate(levels))
            self._layers[levels] = _halved(self._layer(finer), axis + 1)
        return self._layers[levels]


def _halved(masses: Floats, axis: int) -> Floats:
    """Each odd node's mass goes in halves to the even nodes beside it."""
    fine = np.moveaxis(masses, axis, 0)
    even, odd = fine[::2], fine[1::2] / 2
    coarse = np.zeros((len(odd) + 1, *fine.shape[1:]))
    coarse[: len(even)] = even
    coarse[:-1] += odd
    coarse[1:] += odd
    return np.moveaxis(coarse, 0, axis)


@cache
def _sharing(width: int, is_halved: bool) -> Singles:
    """From the masses on a line to those that the next level has there."""
    return (_halved(np.eye(width), 0) if is_halved else np.eye(width)).astype(np.float32)


@cache
def _fitting(nodes: int, part: float) -> Singles:
    """From the kernel on a line to the weights of all its nodes but the two ends."""
    line = np.eye(nodes)
    return (line[1:-1] - part * np.diff(line, 2, axis=0)).astype(np.float32)


def _fitted(haloed: Singles, part: float) -> Singles:
    return _along_axes(haloed, [_fitting(nodes, part) for nodes in haloed.shape[:-1]])


def _inner(haloed: Singles) -> Singles:
    return np.ascontiguousarray(haloed[(slice(1, -1),) * (haloed.ndim - 1)])


def _bends(haloed: Singles, inner: Singles) -> Singles:
    """The sum over the axes of the sizes of the second differences."""
    axes, twice, total = range(haloed.ndim - 1), 2 * inner, np.zeros_like(inner)
    for axis in axes:
        before, after = (
            haloed[tuple(side if a == axis else slice(1, -1) for a in axes)]
            for side in (slice(None, -2), slice(2, None))
        )
        bend = before + after
        bend -= twice
        total += np.abs(bend, out=bend)
    return total


@cache
def _outside_finer_patch(radius: int, halved: tuple[bool, ...]) -> Singles:
    """1 for the nodes of a patch that the patch before it may not have covered, and else 0."""
    central = np.abs(np.arange(-radius, radius + 1)) < radius / 2 - 0.5
    covered = reduce(np.logical_and.outer, [central | (not each) for each in halved])
    return 1 - (covered.ravel() & any(halved)).astype(np.float32)


def _along_axes(patches: Singles, matrices: Sequence[Singles]) -> Singles:
    """In many small products. For a large one BLAS starts threads, which double the CPU time."""
    for axis, matrix in enumerate(matrices):
        shape = *patches.shape[:axis], len(matrix), *patches.shape[axis + 1 :]
        lines, patches = np.moveaxis(patches, axis, -2), np.empty(shape, np.float32)
        np.matmul(matrix, lines, out=np.moveaxis(patches, axis, -2))
    return patches


def _sum_over(nodes: Singles, patches: Singles) -> Floats:
    return np.einsum("n,nq->q", nodes, patches.reshape(len(nodes), -1))


def _dot(first: Singles, second: Singles) -> Floats:
    return np.einsum("nq,nq->q", *(each.reshape(-1, each.shape[-1]) for each in (first, second)))
