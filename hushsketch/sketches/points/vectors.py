"""What the sketches of vectors share: fixed-point units, bounds, and a count for each class."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.events import Events
from hushsketch.core.sketch import Blueprint, Sensitivity, Sketch, add_counters
from hushsketch.support.packing import Arrays

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Shapes = dict[str, tuple[int, ...]]

# The integer that stands for 1.0 in each kind of statistic.
COUNT_UNIT = 2**8
FOURIER_UNIT = 2**10
MOMENT_UNIT = 2**10
VECTOR_UNIT = 2**20
POSITIONS = 2**22  # steps from one end of a tree to the other

# The most events in one step of an update. Every kernel's scratch sums have room for this many.
STEP = 2**15


def bounds_of(params: Mapping[str, Any]) -> tuple[Floats, Floats]:
    """Each coordinate's low and high end."""
    pairs = np.array(params["bounds"] or [[-np.inf, np.inf]], np.float64)
    low, high = np.broadcast_to(pairs, (params["dimension"], 2)).T
    return low.copy(), high.copy()


def class_count(params: Mapping[str, Any]) -> int:
    return len(params["labels"] or ()) or 1


def count_sensitivity(share: float) -> Sensitivity:
    return Sensitivity(COUNT_UNIT, COUNT_UNIT**2, share)


def unit_vector_sensitivity(dimension: int, share: float) -> Sensitivity:
    """Rounding lengthens a vector by at most sqrt(dimension) / 2. The rest is for float error."""
    length = VECTOR_UNIT + math.isqrt(dimension) + 1
    return Sensitivity(math.isqrt(dimension * length**2) + 1, length**2, share)


class VectorSketch(Sketch):
    """Named arrays of counters. An event touches one class's rows, so classes cost no budget."""

    def __init__(self, blueprint: Blueprint, shapes: Shapes) -> None:
        super().__init__(blueprint)
        self.params = blueprint.params
        self.classes = class_count(self.params)
        self.counters = {name: np.zeros(shape, np.int64) for name, shape in shapes.items()}

    @abstractmethod
    def add(self, points: NDArray[Any], labels: Integers) -> None:
        """Adds at most STEP events. Each event's part depends on that event alone."""

    def update(self, events: Events) -> None:
        points = events.array("vector")
        labels = events.array("label") if self.params["labels"] else np.zeros(len(points), np.int64)
        # The kernels index without checks.
        if points.shape != (len(labels), self.params["dimension"]):
            raise ValueError("the vectors don't have the sketch's dimension")
        if len(labels) and not 0 <= labels.min() <= labels.max() < self.classes:
            raise ValueError("a label is no index into the sketch's classes")
        precision = np.float32 if points.dtype == np.float32 else np.float64
        step = min(STEP, 2**21 // points.shape[1])
        for start in range(0, len(points), step):
            rows = slice(start, start + step)
            block = np.ascontiguousarray(points[rows], precision)
            self.add(block, np.ascontiguousarray(labels[rows], np.int64))

    def fineness(self) -> float:
        """Every point adds to a sum, but classes differ only in the directions of their means."""
        return 4 * self.classes * (math.sqrt(self.params["dimension"]) if self.classes > 1 else 1)

    def class_counts(self, labels: Integers) -> Integers:
        return np.bincount(labels, minlength=self.classes) * COUNT_UNIT

    def statistics(self) -> dict[str, Integers]:
        return {name: counters.copy() for name, counters in self.counters.items()}

    def state(self) -> Arrays:
        return self.counters

    def absorb(self, state: Arrays) -> None:
        for name, counters in self.counters.items():
            add_counters(counters, state[name])
