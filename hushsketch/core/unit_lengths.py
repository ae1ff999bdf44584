"""What the noisy histogram of units by length says about the limits that could be chosen."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from hushsketch.core.draws import Floats
from hushsketch.core.limit_statistics import WHOLE
from hushsketch.core.released import Noisy
from hushsketch.core.size_histogram import EXEMPT, Function, KnotNoise, SizeHistogram

_WITHIN = 2 ** np.array([-0.4, -0.15, 0.1, 0.35])  # where a knot's units stand, more of them low
_ROUGH = 0.15  # the relative error of taking a knot's units to stand there
_HINT = 0.6  # of the deviations at which units stand clear


class UnitLengths:
    """Classes are joined into doublings, one of which ends at `edge`."""

    def __init__(self, lengths: Noisy, candidates: Sequence[float], edge: float) -> None:
        ends = np.ceil(np.log2(np.array(candidates) / edge) - 1e-9).astype(int)
        self._places = np.append(ends, ends[-1] + 1) - ends[0]  # each class's knot
        self._classes = lengths.values / WHOLE
        masses = np.bincount(self._places, self._classes).astype(float)
        deviation, near, far = KnotNoise.of(lengths)
        deviation *= np.bincount(self._places).max() ** 0.5
        knots = edge * 2 ** (ends[0] - 0.5 + np.arange(len(masses)))
        self._histogram = partial(SizeHistogram, knots, masses, is_open=True)
        self.histogram = self._histogram(KnotNoise(deviation, near, far))
        self._hint = KnotNoise(deviation, _HINT * near, far)

    @property
    def overflows(self) -> bool:
        """Whether units show past the last candidate, where their lengths aren't known."""
        return bool(self._classes[-1] > self._hint.near * self._hint.deviation)

    def by_class(self) -> Floats:
        """The likely mass in each published class. With few units, it follows a mere hint."""
        histogram = self.histogram if self.histogram.is_clear else self._histogram(self._hint)
        places, masses = self._places, np.zeros(self._places[-1] + 1)
        masses[: len(histogram.knots)] = histogram.masses
        above = self._classes[(places > 0) & (places < 3)].sum() / (histogram.deviation * 2**0.5)
        if (
            not histogram.top and above < self._hint.near
        ):  # neither a slope nor a hint tells of more
            masses[1:] = 0
        likely = (masses / np.bincount(places))[places]
        # Noise in the empty classes below a few units would pass for most of them.
        is_shown = (places <= histogram.top) & (masses[places] > histogram.deviation)
        return np.where(places > histogram.top, likely, np.maximum(self._classes, 0) * is_shown)

    def between(self, low: float, high: float = np.inf, power: int = 1, exempt: float = 0) -> float:
        """The sum over units of a power of the part of their length between two limits."""
        histogram, part = self.histogram, _part(low, high, power)
        return histogram.total(part, exempt) if histogram.is_clear else 0.0

    def beyond(self, limit: float) -> Floats:
        """The sum of what passes a limit, and deviations of that downward and upward."""
        histogram, part = self.histogram, _part(limit, np.inf, 1)
        value, high = histogram.total(part), histogram.total(part, quantile=0.98)
        low = histogram.total(part, EXEMPT, 0.02)
        rough = np.hypot(histogram.noise(part), _ROUGH * value)
        return np.array([value, *np.hypot([(value - low) / 2, (high - value) / 2], rough)])


def _part(low: float, high: float, power: int) -> Function:
    return lambda knots: (((knots[..., None] * _WITHIN).clip(low, high) - low) ** power).mean(
        axis=-1
    )
