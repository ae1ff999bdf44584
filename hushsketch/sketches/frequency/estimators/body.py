"""The excess curve under the seam, where the sample knows more than the counters do.

With knots t_0 < ... < t_s and the seam at t_s, the vector y holds these readings, in order:

    m_0 ... m_{s-1}   the keys at each knot under the seam, from the sample
    a, e              the keys from the seam up, and the excess there, from the counters
    n, L              the number of keys, and the L1 norm

True values obey two identities, H y = 0:

    sum m_j + a = n        sum t_j m_j + t_s a + e = L

With V the covariance of y, generalised least squares under that constraint gives

    y* = (I - V H' (H V H')^-1 H) y

and the excess at a knot is linear in it: E(t_i) = sum_j max(t_j - t_i, 0) m_j + e, with m_s = a.
"""

from dataclasses import dataclass

import numpy as np

from hushsketch.sketches.frequency.estimators.head import BIAS_PER_SHIFT, Head, standard_error
from hushsketch.sketches.frequency.estimators.profile import Floats, Profile
from hushsketch.sketches.parts.census import Census
from hushsketch.sketches.parts.knots import KNOTS as WHOLE_KNOTS

KNOTS = WHOLE_KNOTS.astype(np.float64)
# The places in y of the readings that follow the masses.
_KEYS_ABOVE, _EXCESS_ABOVE, _KEYS, _TOTAL = range(-4, 0)
_ABOVE = [_KEYS_ABOVE, _EXCESS_ABOVE]
_CLEAR = 3.5  # standard deviations at which a mass is taken at its word


@dataclass(frozen=True)
class Reading:
    """Off by random error of this deviation, and by up to `bias` besides."""

    value: float
    deviation: float
    bias: float


class Body:
    def __init__(self, census: Census, head: Head, total: Reading, unsampled: float) -> None:
        """`unsampled` bounds the L1 distance of the sample's vector from the counters'."""
        self._census = census
        seam, keys_above, excess_above, self._mass_at_seam = _best_seam(census, head)
        self.knots = KNOTS[: seam + 1]
        keys = Reading(census.keys, census.noise, 0)
        others = (keys_above, excess_above, keys, total)
        self._values = np.array([*census.masses[:seam], *(r.value for r in others)])
        self._variances = np.array([*census.variances[:seam], *(r.deviation**2 for r in others)])
        self._biases = np.array([*np.zeros(seam), *(r.bias for r in others)])
        self._biases[_ABOVE] += unsampled / np.diff(self.knots)[-1], unsampled
        self._to_excess = np.zeros((seam + 1, seam + 4))
        self._to_excess[:, :_EXCESS_ABOVE] = np.maximum(self.knots - self.knots[:, None], 0)
        self._to_excess[:, _EXCESS_ABOVE] = 1
        self._identities = count, total_weight = np.zeros((2, seam + 4))  # the rows of H
        count[:_EXCESS_ABOVE], count[_KEYS] = 1, -1
        total_weight[:_EXCESS_ABOVE] = self.knots
        total_weight[_EXCESS_ABOVE], total_weight[_TOTAL] = 1, -1

    def bounds(self, thresholds: Floats, deviations: float) -> tuple[Floats, Floats]:
        """On the excess. Keys that lie between two knots pull it under its chord."""
        knots, masses = self.knots, self._most_mass(deviations)
        cell = np.clip(np.searchsorted(knots, thresholds) - 1, 0, len(knots) - 2)
        behind, ahead = thresholds - knots[cell], np.maximum(knots[cell + 1] - thresholds, 0)
        dip = np.minimum(masses[cell] * behind, masses[cell + 1] * ahead)
        dip[np.diff(knots)[cell] == 1] = 0  # totals are whole numbers
        low, high = self._at_knots(deviations)
        return (
            np.interp(thresholds, knots, low, right=0) - dip,
            np.interp(thresholds, knots, high, right=np.inf),
        )

    def corners(self, deviations: float) -> Floats:
        """The thresholds between knots at which the lower bound turns a corner."""
        masses = self._most_mass(deviations)
        return self.knots[:-1] + np.diff(self.knots) * masses[1:] / (masses[:-1] + masses[1:])

    def centre(self, high: Profile, more_at_seam: float = 0) -> Profile:
        """The likeliest keys under the seam, given those above. No bound rests on this."""
        seam = len(self.knots) - 1
        keys_above = high.counts.sum()
        biases = self._biases.copy()
        for values, variances in (
            self._smoothed(more_at_seam),
            (self._values.copy(), self._variances.copy()),
        ):
            values[_ABOVE] = keys_above, high.total - keys_above * self.knots[-1]
            variances[_ABOVE] = biases[_ABOVE] = 0
            reconciler, misfit = self._reconciler(values, variances, biases)
            if misfit < _CLEAR**2:
                break
        masses = reconciler @ values
        return Profile.under(self.knots, self._to_excess[:, :seam] @ masses[:seam])

    def _at_knots(self, deviations: float) -> tuple[Floats, Floats]:
        weights = self._to_excess @ self._reconciler(self._values, self._variances, self._biases)[0]
        covariance = self._covariance(self._values, self._variances)
        variances = np.maximum(((weights @ covariance) * weights).sum(axis=1), 0)
        margins = deviations * np.sqrt(variances) + np.abs(weights) @ self._biases
        excess = weights @ self._values
        # An excess under 0 is all error, and mustn't pull the upper bound down with it.
        return excess - margins, np.maximum(excess, 0) + margins

    def _most_mass(self, deviations: float) -> Floats:
        census, count = self._census, len(self.knots)
        most = np.maximum(census.masses, 0) + deviations * np.sqrt(census.variances)
        return most[:count] * (1 + deviations * census.scale_error)

    def _smoothed(self, more_at_seam: float) -> tuple[Floats, Floats]:
        """Draw masses lost in noise towards a power law, from the last clear one to the seam."""
        values, variances = self._values.copy(), self._variances.copy()
        seam = len(self.knots) - 1
        clear = np.flatnonzero(values[:seam] > _CLEAR * np.sqrt(variances[:seam]))
        last = clear[-1] if len(clear) else 0
        faint = slice(last + 1, seam)
        start = max(self.knots[last], 1)
        way = np.log(self.knots[faint] / start) / np.log(max(self.knots[-1] / start, 1.1))
        # Masses per unit of log magnitude, since the knots are unevenly spaced.
        widths = np.gradient(np.log(np.maximum(KNOTS, 0.5)))
        ends = (
            max(values[last], 0) / widths[last],
            (self._mass_at_seam + more_at_seam) / widths[seam],
        )
        expected = ends[0] ** (1 - way) * ends[1] ** way * widths[faint]
        prior_variance = (expected / 2) ** 2 + expected
        trust = prior_variance / (prior_variance + variances[faint])
        values[faint] = expected + trust * (values[faint] - expected)
        variances[faint] *= trust
        return values, variances

    def _covariance(self, values: Floats, variances: Floats) -> Floats:
        census, seam = self._census, len(self.knots) - 1
        scaled = np.append(values[:seam], [0, 0, census.keys, 0])
        shared = census.scale_error**2 * np.outer(scaled, scaled)
        # A sample of fixed size that holds more of one level set holds less of the others.
        sampling = np.zeros_like(values)
        sampling[:seam] = np.clip((census.scale - 1) * values[:seam], 0, variances[:seam])
        whole = max((census.scale - 1) * census.keys, sampling.sum(), 1)
        return np.diag(variances) + shared - np.outer(sampling, sampling) / whole

    def _reconciler(
        self, values: Floats, variances: Floats, biases: Floats
    ) -> tuple[Floats, float]:
        """The matrix that takes y to y*, and the chi-square of their disagreement."""
        covariance = self._covariance(values, variances) + np.diag(biases**2)
        identities = self._identities
        identities = (
            identities / np.sqrt(((identities @ covariance) * identities).sum(axis=1))[:, None]
        )
        inverse = np.linalg.inv(identities @ covariance @ identities.T + 1e-12 * np.eye(2))
        gaps = identities @ values
        correction = covariance @ identities.T @ inverse @ identities
        return np.eye(len(values)) - correction, float(gaps @ inverse @ gaps)


def _best_seam(census: Census, head: Head) -> tuple[int, Reading, Reading, float]:
    """The knot from which to trust the counters, and the keys, excess and mass found there."""
    first = min(int(np.searchsorted(KNOTS, head.floor)), len(KNOTS) - 2)
    knots = KNOTS[first : int(np.searchsorted(KNOTS, 2 * head.ceiling)) + 2]
    rows, shifts = head.measure(knots)
    gaps = np.diff(knots)
    keys = _readings(-np.diff(rows) / gaps, -np.diff(shifts) / gaps)
    excess = _readings(rows[:, 1:], shifts[:, 1:])

    _, deviation, bias = keys * knots[1:] + excess
    sample_variance = np.cumsum(census.variances * KNOTS**2)[first : first + len(gaps)]
    best = int(np.argmin(2 * np.sqrt(sample_variance + deviation**2) + bias))
    # If the keys of the next three octaves thin out as 1 / magnitude, a sixth are at this knot.
    beyond = keys[0, best + 12] if best + 12 < len(gaps) else 0
    mass = max(keys[0, best] - beyond, 0) / 6
    return first + best + 1, Reading(*keys[:, best]), Reading(*excess[:, best]), mass


def _readings(rows: Floats, shifts: Floats) -> Floats:
    """A value, a deviation and a bias for each column."""
    middle = np.median(rows, axis=0)
    value = np.maximum(middle - np.median(shifts, axis=0), 0)
    furthest = np.maximum(middle - BIAS_PER_SHIFT * shifts.mean(axis=0), 0)
    bias = np.maximum(np.abs(value - middle), np.abs(value - furthest))
    return np.array([value, standard_error(rows, shifts), bias])
