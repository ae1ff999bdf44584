"""How a density sketch's bits map to cells, and counts of cells back to the sketch.

Each class has a row of cells: one for each feature and, if there are labels, one more that every
member of the class sets. Without labels that count is the number of clients, which is public.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.released import Noise, Noisy, Released
from hushsketch.core.sketch import Blueprint
from hushsketch.sketches.density.one_bit import bit_probabilities
from hushsketch.support.keys import canonical_key


class Layout:
    def __init__(self, params: Mapping[str, Any]) -> None:
        self.blueprint = Blueprint("density", params)
        self.dimension: int = params["dimension"]
        self.features: int = params["features"]
        self.labels = tuple(map(canonical_key, params["labels"] or ()))
        self.bits = self.features + bool(self.labels)  # the most cells that one client sets
        self.cells = self.bits * max(1, len(self.labels))

    def chances(self, vector: NDArray[np.float64]) -> NDArray[np.float64]:
        return bit_probabilities(self.blueprint, vector[None]).reshape(self.features)

    def cells_set(self, bits: NDArray[np.bool_], row: int) -> NDArray[np.int64]:
        """Distinct cells of one row, whatever the vector: the accounting needs nothing more."""
        return row * self.bits + np.flatnonzero(np.append(bits, bool(self.labels)))

    def released(self, counts: NDArray[np.int64], noise_mean: float, clients: int) -> Released:
        rows = counts.reshape(-1, self.bits) - round(noise_mean)
        noise = (Noise("poisson", math.sqrt(noise_mean)),)
        if self.labels:
            count = Noisy(rows[:, -1], noise)
        else:
            count = Noisy(np.array([clients], np.int64), (Noise("poisson", 0.0),))
        statistics = {"count": count, "features": Noisy(rows[:, : self.features], noise)}
        return Released(self.blueprint, statistics)
