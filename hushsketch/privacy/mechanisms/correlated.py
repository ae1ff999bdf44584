"""Correlated noise for one statistic, so that its total over many windows has little.

This is the buffered Toeplitz mechanism of Dvijotham, McMahan, Pillutla, Steinke and Thakurta
(2024). It measures C x + z, where x holds the windows' exact values, and publishes C^-1 of that.
Taking away what has been published, the two steps are one. Window t publishes

    noisy_t = q_t + z_t,    q_t = x_t + sum over s < t of c_(t-s) (x_s - noisy_s),

where q_t is an integer and z_t is a fresh discrete Gaussian. So each window is an ordinary
Gaussian mechanism, for a query that depends on what was published before.

Given the same past, neighbours' queries differ by C times the gap between their x, and by rounding.
Take one entry, and let m be the sum over windows of its gap's magnitude. Its queries then differ by
a vector of length at most m |c| + slip sqrt(windows), and by nothing if m is 0. A declared
sensitivity bounds the length of the entries' m: event by event through the triangle inequality,
which also covers the portions of a `limit`, since here they add up plainly (`bounding/pacing.py`).
For totals by key, `keyed_bounder.py` bounds m itself. As m is an integer, it also bounds
how many entries differ. Fine steps keep the rounding within `ROUNDING` of the rest.

So on every path the windows' zCDP costs add up to at most the allowance, which is enough under
adaptive composition (Feldman and Zrnic 2021). Starting C afresh only shortens its columns.
`auto` starts afresh with each new limit, and the noise scales with that. So m is counted in parts
of each window's limit, and the stretches' squares add up to no more than the square of their sum.
A second limit has the same m. A window's shares s and 1 - s of the budget weigh its part of m by
their roots, which are a vector of length 1, so the two measurements together cost no more than one.

The papers are cited second-hand.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.compiled import helper, kernel
from hushsketch.core.draws import ROUNDING_VARIANCE, Buffers
from hushsketch.core.released import Noise, Noisy
from hushsketch.core.sketch import COUNTER_LIMIT, Sensitivity, add_counters
from hushsketch.privacy.mechanisms.mechanism import Mechanism, Meter

Integers = NDArray[np.int64]

ROUNDING = 1 / 256
_BITS = 30  # of a decay or a weight
_BUFFERS = 3
_DRAWS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Measuring:
    """How a statistic is measured: in `fine` steps to a count, with this noise on the steps."""

    fine: int
    noise: Noise

    @property
    def scale(self) -> float:
        return self.noise.scale / self.fine


@dataclass(frozen=True)
class Filter:
    """C for a span of at most `windows`. Decays and weights are in units of 2^-30."""

    windows: int
    decays: tuple[int, ...]
    weights: tuple[int, ...]

    @classmethod
    def best(cls, windows: int) -> "Filter":
        return cls(windows, *_fitted(windows))

    @cached_property
    def buffers(self) -> Buffers:
        decays, weights = (tuple(n / 2**_BITS for n in ns) for ns in (self.decays, self.weights))
        return Buffers(decays, weights)

    @cached_property
    def length(self) -> float:
        """|c|, rounded up."""
        return float(np.linalg.norm(self.buffers.column(self.windows))) * (1 + 1e-9)

    @cached_property
    def slip(self) -> float:
        """The most that rounding moves a query: under 1 at each product, fading with its buffer."""
        pairs = zip(self.buffers.decays, self.buffers.weights, strict=True)
        return sum(1 + weight * min(self.windows, 1 / (1 - decay)) for decay, weight in pairs)

    def correlated(self, mechanism: Mechanism) -> tuple[int, Mechanism]:
        """The fine steps in a count, and the mechanism for the queries q, on the same budget."""
        bound = mechanism.sensitivity
        entries, length = min(bound.l1, bound.l2_squared), math.sqrt(bound.l2_squared) * self.length
        rounding = self.slip * math.sqrt(self.windows * entries)
        fine = 1 << int(rounding / (ROUNDING * length) if length else 0).bit_length()
        whole = math.ceil(fine * length * (1 + ROUNDING))
        return fine, replace(mechanism, sensitivity=Sensitivity(whole, whole**2))

    def window_noise(self, measuring: Measuring, place: int) -> Noise:
        """What one window's noise looks like alone."""
        loadings, variance = self.buffers.inverse_column(place + 1), measuring.scale**2
        rounding = min(variance, ROUNDING_VARIANCE) * min(place + 1, 2)
        return Noise("gaussian", math.sqrt(variance * float(loadings @ loadings) + rounding))

    def total_noise(self, measuring: Measuring, windows: int) -> tuple[float, float]:
        """In counts, of a total over the first windows: its variance, and a bound on rounding."""
        loadings = np.cumsum(self.buffers.inverse_column(windows))
        rounding = 1 + self.slip * float(np.abs(loadings).sum()) / measuring.fine
        return measuring.scale**2 * float(loadings @ loadings), rounding


class Correlated:
    """A statistic's secret state: a layer for each buffer, and one for what rounding has left."""

    def __init__(self, layers: Integers) -> None:
        self.layers = layers

    @classmethod
    def fresh(cls, shape: tuple[int, ...]) -> Self:
        return cls(np.zeros((_BUFFERS + 1, *shape), np.int64))

    def measure(self, meter: Meter, mechanism: Mechanism, exact: Integers, c: Filter) -> Integers:
        """One window's noisy values, in counts. Their sums are the totals to date, rounded once."""
        (fine, correlated), buffers = c.correlated(mechanism), self.layers[:_BUFFERS]
        most = COUNTER_LIMIT // 2 // fine
        steps = exact.clip(-most, most) * fine
        query = steps + sum(map(_times, buffers, c.weights))
        noisy = meter.measure(correlated, query).values
        for place, decay in enumerate(c.decays):
            buffers[place] = _times(buffers[place], decay)
        add_counters(buffers, steps - noisy)
        owed = self.layers[_BUFFERS] + noisy
        counts = (owed + fine // 2) // fine
        self.layers[_BUFFERS] = owed - counts * fine
        return counts

    def measure_nothing(
        self, draw: Callable[[Integers], Noisy], windows: int, c: Filter, fine: int
    ) -> Integers:
        """The sum of what `measure` gives for so many windows of zeros, but far sooner."""
        totals, layers = np.zeros(self.layers.shape[1:], np.int64), self.layers
        factors, step = np.array([c.decays, c.weights]), _DRAWS_AT_ONCE // (totals.size + 1) + 1
        for done in range(0, windows, step):
            nothing = np.zeros((min(step, windows - done), totals.size), np.int64)
            draws = draw(nothing).values
            flat = layers.reshape(len(layers), totals.size), totals.reshape(-1)
            _measure_zeros(*flat, draws, factors, fine)
        return totals


@kernel
def _measure_zeros(
    layers: Integers, totals: Integers, draws: Integers, factors: Integers, fine: int
) -> None:
    """The steps of `Correlated.measure`, for each row of draws in turn."""
    for window in range(len(draws)):
        for entry in range(len(totals)):
            noisy = draws[window, entry]
            for place in range(_BUFFERS):
                noisy += _times(layers[place, entry], factors[1, place])
            for place in range(_BUFFERS):
                held = _times(layers[place, entry], factors[0, place]) - noisy
                layers[place, entry] = min(max(held, -COUNTER_LIMIT), COUNTER_LIMIT)
            owed = layers[_BUFFERS, entry] + noisy
            counts = (owed + fine // 2) // fine
            layers[_BUFFERS, entry] = owed - counts * fine
            totals[entry] = min(max(totals[entry] + counts, -COUNTER_LIMIT), COUNTER_LIMIT)


@helper
def _times(values: Integers, factor: int) -> Integers:
    """floor(values factor / 2^30), with no overflow."""
    return (values >> _BITS) * factor + ((values & (2**_BITS - 1)) * factor >> _BITS)


@lru_cache(maxsize=32)
def _fitted(windows: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The least mean squared error of totals to date. Privacy holds for whatever comes out."""
    from scipy.optimize import minimize
    from scipy.signal import lfilter

    def unpacked(logs: Any) -> Buffers:
        return Buffers(tuple(1 - np.exp(logs[:_BUFFERS])), tuple(np.exp(logs[_BUFFERS:])))

    def loss(logs: Any) -> float:
        buffers = unpacked(logs)
        column, poles = buffers.column(max(windows, _BUFFERS + 1)), np.poly(buffers.decays)
        zeros = np.convolve(poles, column[: _BUFFERS + 1])[: _BUFFERS + 1]
        totals = lfilter(poles, zeros, np.ones(windows))
        return math.log(column[:windows] @ column[:windows] * np.cumsum(totals**2).mean())

    gaps = np.geomspace(0.5, min(1 / windows, 0.1), _BUFFERS)
    start = np.log([*gaps, *(0.3 * np.sqrt(gaps / 0.5))])
    # These bounds keep the weights' sum under 1, so that a query can't overflow.
    bounds = [(-12, -0.01)] * _BUFFERS + [(-12, math.log(most)) for most in (0.5, 0.3, 0.19)]
    found = unpacked(minimize(loss, start, method="L-BFGS-B", bounds=bounds).x)
    decays, weights = (tuple(int(x * 2**_BITS) for x in xs) for xs in (found.decays, found.weights))
    return decays, weights
