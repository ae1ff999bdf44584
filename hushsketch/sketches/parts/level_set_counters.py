"""Noisy level-set counters: how many keys there are of each magnitude.

Source. Braverman, Manning, Wu and Zhou (2023) release the sizes of level sets with noise. Here a
key shares its mass between the two knots round its magnitude, which keeps its size on average.

The paper is cited second-hand, from the slides of a talk on it.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hushsketch.core.estimate import DEFAULT_CONFIDENCE, Estimate, check_confidence
from hushsketch.core.events import Keys
from hushsketch.core.intervals import deviations
from hushsketch.core.released import Released
from hushsketch.core.sketch import COUNTER_LIMIT, Sensitivity
from hushsketch.sketches.parts.census import Census
from hushsketch.sketches.parts.knots import KNOTS, SLOT_MASS
from hushsketch.sketches.parts.universe_subsample import UniverseSubsample, depths_of
from hushsketch.support.errors import QueryError
from hushsketch.support.packing import Arrays


class LevelSetCounters:
    """Counts the keys of a `UniverseSubsample` by the magnitude of their totals.

    >>> from hushsketch.core import Keys
    >>> counters = LevelSetCounters(size=1024)
    >>> counters.update(Keys.of(["a", "b", "c", "c"]))
    >>> counters.statistics()["level_sets"][:4] // 2**16  # keys with a total of 0, 1, 2 and 3
    array([0, 2, 1, 0])

    The statistics of two windows don't add up to those of both, since a key may be in each. A type
    lists `level_sets` and `depths` in its `nonlinear`.

    Args:
        size: The most keys that its sample holds.
        seed: The public seed of the hash.

    Attributes:
        sample: The keys that are counted.
    """

    def __init__(self, size: int, seed: int = 0) -> None:
        self.sample = UniverseSubsample(size, seed)

    def update(self, keys: Keys, weights: ArrayLike | None = None) -> None:
        """Adds a batch of events to the sample."""
        self.sample.update(keys, weights)

    def sensitivity(
        self, share: float = 0.95, depths_share: float = 0.05, keys: int = 1
    ) -> dict[str, Sensitivity]:
        """An event changes at most one place in the sample, however large its weight is.

        A place holds a mass of 2^16, so that much leaves some counters and enters others.

        Args:
            share: The weight of `level_sets` in the budget.
            depths_share: The weight of the sample's `depths`, which scale sizes up to all keys.
            keys: How many keys one contribution can have. All may leave one level set for another.
        """
        place = Sensitivity(2 * SLOT_MASS, 2 * SLOT_MASS**2, share)
        return {"level_sets": place.times(keys), **self.sample.sensitivity(depths_share, keys)}

    def statistics(self) -> dict[str, NDArray[np.int64]]:
        """The exact `level_sets`, whose last entry is for vacancies, and the sample's `depths`."""
        tags, totals = self.sample.items()
        return {"level_sets": level_sets(totals, self.sample.size), "depths": depths_of(tags)}

    def state(self) -> Arrays:
        """That of the sample."""
        return self.sample.state()

    def absorb(self, state: Arrays) -> None:
        """Adds the `state` of counters that were made with the same arguments."""
        self.sample.absorb(state)

    def sizes(
        self,
        released: Released,
        edges: Sequence[float],
        confidence: float = DEFAULT_CONFIDENCE,
    ) -> Estimate:
        """Reads from one window's release how many keys lie from each edge up to the next.

        Args:
            released: A reader's `released`.
            edges: Rising magnitudes, such as `[1, 2, 8, 64, math.inf]`. Each is 0 to 8, or 5, 6, 7
                or 8 times a power of two, or infinite.
            confidence: The chance that each interval holds the exact size.
        """
        ends = np.array(edges, np.float64)
        if len(ends) < 2 or not (np.isin(ends, [*KNOTS, np.inf]).all() and all(np.diff(ends) > 0)):
            raise QueryError(
                "give two or more rising edges, each 0 to 8, or 5, 6, 7 or 8 times a power of two, "
                f"or math.inf; got {edges!r}"
            )
        if released.windows > 1:
            raise QueryError("level sets don't add up across windows; ask one window or rollup")
        masses, depths = (released.statistics[name] for name in ("level_sets", "depths"))
        census = Census.of(masses, depths, self.sample.size)
        reach = deviations(1 - check_confidence(confidence), masses)
        value, low, high = census.sizes(ends[:-1], ends[1:], reach)
        return Estimate(value, low, high, confidence, list(pairwise(edges)))


def level_sets(totals: NDArray[np.int64], places: int) -> NDArray[np.int64]:
    """The keys' masses by magnitude; last, the vacancies'."""
    masses = masses_at(KNOTS, np.minimum(np.abs(totals), COUNTER_LIMIT))
    return np.append(masses, (places - len(totals)) * SLOT_MASS)


def masses_at(knots: NDArray[np.int64], sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """Each key's mass, split between the knots on either side of its size.

    The nearer knot gets more, so that the split keeps the key's size on average.
    """
    sizes, keys = np.unique(sizes, return_counts=True)
    below = np.minimum(np.searchsorted(knots, sizes, side="right"), len(knots) - 1) - 1
    way_up = (sizes - knots[below]) / np.diff(knots)[below]
    upper = np.rint(way_up * SLOT_MASS).astype(np.int64)
    masses = np.zeros(len(knots), np.int64)
    np.add.at(masses, below, keys * (SLOT_MASS - upper))
    np.add.at(masses, below + 1, keys * upper)
    return masses
