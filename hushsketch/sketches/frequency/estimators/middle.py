"""The medium level sets: too low to stand out among the counters, too few to reach the sample.

They still shape the counters' distribution (`histogram.py`). Where that contradicts the profile
which the head and the body gave, the keys under the head are fitted again: the numbers n_j >= 0 at
each magnitude that make the counters' histogram and the sample's likeliest, and keep the L1 norm.
Each step of Fisher's scoring is one non-negative least-squares problem.
"""

import math
from collections.abc import Sequence

import numpy as np

from hushsketch.sketches.frequency.estimators.body import KNOTS, Reading
from hushsketch.sketches.frequency.estimators.histogram import CounterHistogram
from hushsketch.sketches.frequency.estimators.nonnegative import nonnegative_least_squares
from hushsketch.sketches.frequency.estimators.profile import Floats, Profile, shared_between
from hushsketch.sketches.parts.census import Census

_MAGNITUDES_PER_DEVIATION = 12
_CLEAR = 8  # deviations of a counter, from which the head reads keys well
_STEPS = 12
_SUSPECT = 12  # a deviance this far above its mean is worth a fit
_BETTER = 20  # the fall in the counters' deviance at which a fit replaces the profile
_NEEDED = 4  # the rise in deviance at which the largest keys are kept


def refitted(
    keys: Profile, histograms: Sequence[CounterHistogram], census: Census, total: Reading
) -> Profile:
    """`keys` itself, unless the counters show that it is wrong."""
    if census.scale == 1:  # the sample holds every key
        return keys
    expected = [histogram.expected(histogram.exponent(keys)) for histogram in histograms]
    misfit = sum(h.deviance(e) - np.sum(e > 2) for h, e in zip(histograms, expected, strict=True))
    if misfit < _SUSPECT:
        return keys
    fit = _Likelihood(keys, histograms, census, total)
    counts, deviance = fit.maximised(fit.start)
    if fit.misfit(counts) > fit.misfit(fit.start) - _BETTER:
        return keys
    return fit.profile(fit.lowered(counts, deviance))


class _Likelihood:
    def __init__(
        self, keys: Profile, histograms: Sequence[CounterHistogram], census: Census, total: Reading
    ) -> None:
        self._histograms = histograms
        knots = KNOTS[: np.searchsorted(KNOTS, _CLEAR * histograms[0].deviation) + 1]
        steps = np.arange(2 * _CLEAR * _MAGNITUDES_PER_DEVIATION) / _MAGNITUDES_PER_DEVIATION
        deviations = np.array([histograms[0].deviation, histograms[-1].deviation])
        even = np.rint(np.outer(deviations, steps)).clip(max=knots[-1])
        self._magnitudes = magnitudes = np.union1d(knots, even)
        high = keys.magnitudes > knots[-1]
        self._head = Profile(keys.magnitudes[high], keys.counts[high])
        self.start = shared_between(keys.magnitudes[~high], magnitudes) @ keys.counts[~high]
        self.start[0] = max(census.keys - keys.counts.sum(), 0)
        self._exponents = [histogram.exponents(magnitudes) for histogram in histograms]
        self._head_exponents = [histogram.exponent(self._head) for histogram in histograms]

        # The sample's masses and the number of keys, which share one error of scale.
        rows = np.vstack([shared_between(magnitudes, knots)[:-1], np.ones(len(magnitudes))])
        seen = np.append(census.masses[: len(knots) - 1], census.keys - self._head.counts.sum())
        variances = np.append(census.variances[: len(knots) - 1], census.noise**2 + high.sum())
        deviations = np.sqrt(variances)
        shared = census.scale_error * seen / deviations
        length = max(float(shared @ shared), 1e-100)
        whiten = np.eye(len(seen)) - np.outer(shared, shared) * (1 - (1 + length) ** -0.5) / length
        whiten /= deviations
        slack = total.deviation + total.bias
        self._rows = np.vstack([whiten @ rows, magnitudes / slack])
        self._seen = np.append(whiten @ seen, magnitudes @ self.start / slack)

    def deviance(self, counts: Floats) -> float:
        gaps = self._rows @ counts - self._seen
        return float(gaps @ gaps) + self.misfit(counts)

    def misfit(self, counts: Floats) -> float:
        """The counters' part of the deviance."""
        pairs = zip(self._histograms, self._exponents_at(counts), strict=True)
        return sum(h.deviance(h.expected(each)) for h, each in pairs)

    def maximised(self, counts: Floats, end: int | None = None) -> tuple[Floats, float]:
        """Starting from `counts`, with keys only at the magnitudes before `end`."""
        deviance, guess = math.inf, counts * (end is not None)
        for _ in range(_STEPS):
            rows, seen = self._linearised(counts)
            guess[:end] = nonnegative_least_squares(rows[:, :end], seen, guess[:end])
            if end is not None:
                guess[end:], counts = 0, counts * (np.arange(len(counts)) < end)
            tried = [counts + step * (guess - counts) for step in (1, 0.5, 0.2, 0.05)]
            deviances = list(map(self.deviance, tried))
            gain = deviance - min(deviances)
            if gain > 0:
                counts, deviance = tried[int(np.argmin(deviances))], min(deviances)
            if gain < 0.05:
                break
        return counts, deviance

    def lowered(self, counts: Floats, deviance: float) -> Floats:
        """A fit explains each chance collision by part of a large key. This one has the smallest
        largest key that the evidence allows."""
        too_few, enough = 1, int(np.flatnonzero(counts).max(initial=0)) + 1
        while enough - too_few > 1:
            end = (too_few + enough) // 2
            tried, cost = self.maximised(counts, end)
            if cost < deviance + _NEEDED:
                counts, enough = tried, end
            else:
                too_few = end
        return counts

    def profile(self, counts: Floats) -> Profile:
        kept = np.flatnonzero(counts[1:] > 0)[::-1] + 1
        return self._head.followed_by(Profile(self._magnitudes[kept], counts[kept]))

    def _exponents_at(self, counts: Floats) -> list[Floats]:
        pairs = zip(self._head_exponents, self._exponents, strict=True)
        return [head + counts @ exponents for head, exponents in pairs]

    def _linearised(self, counts: Floats) -> tuple[Floats, Floats]:
        """A and b, such that |A x - b|^2 has the deviance's slope at `counts`."""
        rows, seen = [self._rows], [self._seen]
        parts = zip(self._histograms, self._exponents_at(counts), self._exponents, strict=True)
        for histogram, exponent, exponents in parts:
            expected = histogram.expected(exponent)
            slopes = histogram.slopes(exponent, exponents) / np.sqrt(expected)[:, None]
            rows.append(slopes)
            seen.append(slopes @ counts + (histogram.observed - expected) / np.sqrt(expected))
        return np.vstack(rows), np.concatenate(seen)
