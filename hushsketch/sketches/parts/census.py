"""The medium and low level sets, and the number of keys, from the noisy sample of keys."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.intervals import deviations
from hushsketch.core.released import Noisy
from hushsketch.sketches.parts.knots import KNOTS, SLOT_MASS

Floats = NDArray[np.float64]

_CLEAR = 1e-7  # the chance of taking noise for a real count
_DEPTHS_READ = 5  # deeper ones hold more noise than keys
_UNKNOWN = 1e6  # how much a sample is distrusted when noise hides its rate


@dataclass(frozen=True)
class Census:
    """The sample, scaled up to all keys."""

    keys: float
    masses: Floats  # keys at each knot
    noise: float  # the standard deviation of the noise in `keys` and in each mass
    scale: float  # how many keys a sampled one stands for
    scale_error: float  # relative, and common to all of the above
    ones: int = 1  # how many noisy classes the mass at 1 adds up

    @classmethod
    def of(cls, level_sets: Noisy, depths: Noisy, places: int) -> "Census":
        masses, vacant = level_sets.values[:-1] / SLOT_MASS, level_sets.values[-1] / SLOT_MASS
        noise = max(math.sqrt(level_sets.variance) / SLOT_MASS, 1e-3)
        if vacant > deviations(_CLEAR, level_sets) * noise:
            return cls(max(places - vacant, 0), masses, noise, 1.0, 0.0)
        counted = _keys_from_depths(depths)
        if counted is None:
            return cls(places - vacant, masses, noise * _UNKNOWN, 1.0, 0.0)
        keys, error = counted
        scale = max(keys / places, 1.0)
        noise *= scale * (1 + 2 * error)
        return cls((places - vacant) * scale, masses * scale, noise, scale, error)

    def key_bounds(self, reach: float, nonzero: bool) -> tuple[float, float, float]:
        """The number of keys, or of those that aren't zero, with bounds at `reach` deviations."""
        value, deviation = self.keys, self.keys_deviation
        if nonzero:
            value, deviation = value - self.masses[0], math.sqrt(deviation**2 + self.variances[0])
        return max(value, 0), max(value - reach * deviation, 0), max(value, 0) + reach * deviation

    def sizes(self, lows: Floats, highs: Floats, reach: float, whole: bool = True) -> Floats:
        """Rows of a value, a least and a most: the keys whose magnitude is from low up to high.

        Each end is a knot, or infinite. Keys just under a knot and just over it both add to its
        mass, so that may belong to either side, unless totals are `whole` and there is no whole
        number between it and the knot before.
        """
        places = np.arange(len(KNOTS))
        first, last = (np.searchsorted(KNOTS, ends)[:, None] for ends in (lows, highs))
        is_mixed = np.append(False, np.diff(KNOTS) > whole)
        inside = (first <= places) & (places < last)
        surely = inside & ~(is_mixed & (places == first))
        perhaps = inside | (is_mixed & (places == last))
        # Keys that lie evenly under a knot give about as much to the knot before.
        seen = np.maximum(self.masses, 0)
        under = np.append(is_mixed * np.minimum(seen, np.roll(seen, 1)) / 2, 0)
        value = inside @ self.masses - under[first[:, 0]] + under[last[:, 0]]

        def bound(chosen: NDArray[np.bool_], side: int) -> Floats:
            total = chosen @ self.masses
            deviation = np.sqrt(chosen @ self.variances + (self.scale_error * total) ** 2)
            return (np.maximum(total, 0) if side > 0 else total) + side * reach * deviation

        low, high = np.floor(bound(surely, -1)).clip(0), np.ceil(bound(perhaps, 1))
        return np.array([value.clip(low, high), low, high])

    @property
    def keys_deviation(self) -> float:
        return math.hypot(self.noise, self.scale_error * self.keys)

    @property
    def variances(self) -> Floats:
        """Of each mass, from noise and sampling. An empty level set may just have been missed."""
        classes = np.where(np.arange(len(self.masses)) == 1, self.ones, 1)
        return classes * self.noise**2 + (self.scale - 1) * (
            np.maximum(self.masses, 0) + 2 * self.scale
        )


def _keys_from_depths(depths: Noisy) -> tuple[float, float] | None:
    """A count and its relative error. The sample holds every key deeper than one it holds."""
    occupied = depths.values > deviations(_CLEAR, depths) * math.sqrt(depths.variance) + 0.5
    if not occupied[:-_DEPTHS_READ].any():
        return None
    first = int(occupied.argmax()) + 1
    found = max(float(depths.values[first : first + _DEPTHS_READ].sum()), 1.0)
    share = 2.0**-first * (1 - 2.0**-_DEPTHS_READ)
    return found / share, math.sqrt(found * (1 - share) + _DEPTHS_READ * depths.variance) / found
