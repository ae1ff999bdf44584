"""The distribution of a CountSketch's counters, as evidence of the keys behind them.

With n_j keys of magnitude g_j, of which a share r reaches a row of w counters, a counter is a sum
of Poisson numbers of +g_j and -g_j, and of noise. Its characteristic function is

    phi(t) = phi_noise(t) exp(-(r / w) sum_j n_j (1 - cos t g_j)),

and one Fourier transform gives the chance of each bin of its histogram.
"""

import math
from functools import lru_cache

import numpy as np

from hushsketch.core.intervals import is_laplace
from hushsketch.core.released import Noisy
from hushsketch.sketches.frequency.estimators.head import quantile
from hushsketch.sketches.frequency.estimators.profile import Floats, Profile

_BINS_PER_DEVIATION = 5
_BINS = 80
_PERIOD = 512  # of the transform, in bins
_SEED = 0x5B12EAD
_STRAYS = 0.1  # counters that each bin may hold for reasons that the model lacks


class CounterHistogram:
    def __init__(self, counters: Noisy, share: float = 1.0) -> None:
        values = counters.values.ravel()
        self._load, self._counters = share / counters.values.shape[-1], len(values)
        # Of the bulk: the largest twentieth of a normal's magnitudes start at 1.96 deviations.
        self.deviation = max(quantile(np.abs(values), 0.95) / 1.96, 1)
        self._bin = self.deviation / _BINS_PER_DEVIATION
        self._reach = _BINS * self._bin
        blurred = values / self._bin
        blurred += _known_blur(len(values))
        bins = np.abs(np.rint(blurred, out=blurred), out=blurred).clip(max=_BINS).astype(np.int64)
        self.observed = np.bincount(bins, minlength=_BINS + 1) + _STRAYS
        turns = np.arange(_PERIOD // 2 + 1) / _PERIOD
        self._angles = 2 * np.pi * turns / self._bin
        self._blur = np.exp(-2 * (np.pi * turns) ** 2) * np.sinc(turns)
        self._blur *= _characteristic(counters, self._angles)

    def exponents(self, magnitudes: Floats) -> Floats:
        """What one key of each magnitude takes from log phi. A huge one only empties a counter."""
        near = magnitudes < 2 * self._reach
        halves = np.sin(np.outer(magnitudes * near, self._angles) / 2)
        return self._load * np.where(near[:, None], 2 * halves**2, 1)

    def exponent(self, keys: Profile) -> Floats:
        return keys.counts @ self.exponents(keys.magnitudes)

    def expected(self, exponent: Floats) -> Floats:
        inside = self._binned(self._blur * np.exp(-exponent)).clip(min=0)
        return np.append(inside, max(self._counters - inside.sum(), 0)) + _STRAYS

    def slopes(self, exponent: Floats, exponents: Floats) -> Floats:
        """Of `expected`, with a column for each key that `exponents` has a row for."""
        inside = self._binned(-exponents * self._blur * np.exp(-exponent)).T
        return np.vstack([inside, -inside.sum(axis=0)])

    def deviance(self, expected: Floats) -> float:
        """Twice the log-likelihood that is lost against a perfect fit."""
        seen = self.observed
        return 2 * float(np.sum(seen * np.log(seen / expected) - seen + expected))

    def _binned(self, transform: Floats) -> Floats:
        both_signs = np.append(1, np.full(_BINS - 1, 2))
        return self._counters * both_signs * np.fft.irfft(transform, _PERIOD)[..., :_BINS]


@lru_cache(maxsize=4)
def _known_blur(count: int) -> Floats:
    """It hides the lattice of whole numbers, and the same summary gets the same one."""
    return np.random.default_rng(_SEED).normal(size=count)


def _characteristic(noisy: Noisy, angles: Floats) -> Floats:
    if is_laplace(noisy):
        return 1 / (1 + 2 * noisy.variance * np.sin(angles / 2) ** 2)
    scale = math.sqrt(noisy.variance)
    if scale > 2:  # the lattice then repeats it only where the blur has ended
        return np.exp(-((scale * angles) ** 2) / 2)
    steps = np.arange(-20, 21)
    chances = np.exp(-((steps / scale) ** 2) / 2)
    return chances @ np.cos(np.outer(steps, angles)) / math.fsum(chances)
