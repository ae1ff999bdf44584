"""What the sample of a bounded vector's keys tells of the small keys of the recorded one.

Bounding and sampling only take away. So a key's recorded total is at least its sampled one, and
without weights at least the number of units that sampled it. That bounds the excess curve from
above. For a value, the level sets are stretched until they have their part of the recorded L1 norm.
"""

from dataclasses import replace

import numpy as np

from hushsketch.core.comparing import with_variance
from hushsketch.core.intervals import deviations
from hushsketch.core.released import Noisy, Released
from hushsketch.sketches.frequency.estimators.body import KNOTS, Reading
from hushsketch.sketches.frequency.estimators.curve import Curve
from hushsketch.sketches.frequency.estimators.profile import Floats, Profile, shared_between
from hushsketch.sketches.frequency.key_counts import holder_census, sampled_pairs
from hushsketch.sketches.frequency.layout import FrequencyLayout
from hushsketch.sketches.frequency.recorded_curve import CorrectedCurve
from hushsketch.sketches.parts.census import Census

_CLEAR = 3.5  # deviations at which a level set is taken at its word
# Keys in all, in deviations of a level set's noise.
_TOO_FEW, _PLENTY = 20, 300
# A bound is the best over all knots, so each gets a part of the chance of a miss. The knots of an
# octave err together, so they count as one try.
_TRIES = 32


class SmallKeys:
    """Magnitudes are in steps."""

    def __init__(self, released: Released) -> None:
        self._released, self._layout = released, FrequencyLayout.of(released.blueprint)
        level_sets, depths = (released.statistics[name] for name in ("level_sets", "depths"))
        self._totals = Census.of(level_sets, depths, self._layout.sample)
        self._holders = holder_census(released) if self._layout.max_weight is None else None

    def least_under(self, thresholds: Floats, miss: float) -> Floats:
        """A lower bound on the sum over keys of min(|total|, threshold)."""
        reach = deviations(miss / _TRIES, self._released.statistics["level_sets"])
        least = np.interp(thresholds, KNOTS, _least_under(self._totals, reach))
        if self._holders is None:
            return least
        event = self._layout.least_steps
        held = event * np.interp(thresholds / event, KNOTS, _least_under(self._holders, reach))
        return np.maximum(least, held)

    def likeliest(
        self, counted: CorrectedCurve, counters: Noisy, ratio: float, total: float, unseen: float
    ) -> Profile:
        """Given the corrected counters and their curve, the L1 norm and the keys never sampled."""
        # Without weights it counts in events, so that no key is given a part of one.
        census, event = self._totals, self._layout.least_steps
        seen, missed = sampled_pairs(self._released)
        sizes, most = KNOTS / event, ratio * (1 + missed / max(seen, 1))
        if self._holders and census.keys < _PLENTY * census.noise:
            census, sizes, most = self._holders, KNOTS, total / event / max(seen, 1)
        if census.keys < _TOO_FEW * census.noise:
            deviation = census.keys_deviation + unseen / 2 + 1
            return counted.with_keys(census.keys + unseen, deviation)
        is_clear = (census.masses > _CLEAR * np.sqrt(census.variances)) & (KNOTS > 0)
        masses = census.masses + unseen * (np.arange(len(KNOTS)) == is_clear.argmax())
        left, seam = max(total - counted.head.total, 0) / event, counted.seam / event
        stretched = sizes * _stretch(masses * is_clear, sizes, max(most, 1), seam, left)
        if self._layout.max_weight is None:
            stretched[1:] = np.maximum(stretched[1:], 1)
        masses = shared_between(stretched, KNOTS) @ masses
        census = replace(census, keys=census.keys + unseen, masses=masses)
        tables = {"counters": _scaled(counters, 1 / event)}
        if universes := self._released.statistics.get("subsampled"):
            tables["subsampled"] = _scaled(universes, ratio / event)
        reading = Reading(total / event, 1e-4 * total / event + 1, 0)
        curve = Curve(replace(self._released, statistics=tables), self._layout, reading, 0, census)
        # Stretched level sets are a guess, which mustn't move the keys that the counters show.
        tail = curve.centre.scaled(event).up_to(counted.seam)
        more = left * event / (tail.total or 1)
        return counted.head.followed_by(Profile(tail.magnitudes, tail.counts * more))


def _least_under(census: Census, reach: float) -> Floats:
    """At each knot: as if every key reached it, less what the keys of lower knots lack."""
    lacking = np.maximum(KNOTS[:, None] - KNOTS, 0)
    sums = KNOTS * census.keys - lacking @ census.masses
    variances = (KNOTS * census.noise) ** 2 + lacking**2 @ census.variances
    margins = reach * np.sqrt(variances + (census.scale_error * sums) ** 2)
    return np.maximum.accumulate(np.maximum(sums * (1 - 1e-4) - margins, 0))


def _stretch(masses: Floats, sizes: Floats, most: float, seam: float, left: float) -> float:
    """As far as all units' totals shrank, unless the keys under the seam would hold too much."""
    tried = np.geomspace(1, most, 32)
    stretched = np.outer(tried, sizes)
    fits = (stretched * (stretched < seam)) @ masses <= left
    return float(tried[fits].max(initial=1))


def _scaled(noisy: Noisy, factor: float) -> Noisy:
    return with_variance(noisy.values * factor, noisy.variance * factor**2, noisy)
