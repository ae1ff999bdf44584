"""One vector minus another. The difference of two CountSketches is a CountSketch."""

import math
from dataclasses import replace
from functools import cached_property

from hushsketch.core.comparing import weighted_difference
from hushsketch.core.intervals import deviations
from hushsketch.core.released import Released
from hushsketch.core.window_changes import CHANGE, follows
from hushsketch.sketches.frequency.change_curve import ChangeCurve
from hushsketch.sketches.frequency.counter_curve import Bounded
from hushsketch.sketches.frequency.estimators.curve import ExcessCurve
from hushsketch.sketches.frequency.estimators.profile import Floats
from hushsketch.sketches.frequency.key_counts import KEY_COUNTS
from hushsketch.sketches.frequency.layout import UNSAMPLED
from hushsketch.sketches.frequency.slices import COUNTS_ONLY
from hushsketch.sketches.frequency.vector import KeyVector

_SURE = 1e-4  # the chance that more went unsampled than a band allows for


class DifferenceVector(KeyVector):
    def __init__(self, first: KeyVector, second: KeyVector) -> None:
        super().__init__(_subtracted(first, second))
        self.least, self._sides = -math.inf, (first, second)

    @cached_property
    def curve(self) -> ExcessCurve:
        if not self.has_sample:
            return self._counter_curve()
        unsampled = sum(most for _, most in self._unsampled(_SURE))
        return ChangeCurve(self.released, self.layout, self._counter_curve(), unsampled)

    def total(self, miss: float) -> Floats:
        if not self.layout.limit_step:
            return super().total(miss)
        # What a limit kept is read from its histogram by a rule that isn't linear.
        ours, theirs = (side.total(miss / 2) for side in self._sides)
        return ours - theirs[[0, 2, 1]]

    def l1(self, miss: float) -> Bounded:
        """The triangle inequality."""
        (_, low, high), (_, least, most) = (side.l1(miss / 2) for side in self._sides)
        return math.nan, max(low - most, least - high, 0), high + most

    def unsampled_keys(self, miss: float) -> float:
        """Each takes a step or more of what went unsampled."""
        seen = sum(most for least, most in self._unsampled(miss / 2) if least > 0)
        return seen or sum(side.unsampled_keys(miss / 2) for side in self._sides)

    def _unsampled(self, miss: float) -> list[tuple[float, float]]:
        """Bounds on the magnitudes that each side's sample missed, where they were published."""
        bounds = []
        for side in self._sides:
            if noisy := side.released.statistics.get(UNSAMPLED):
                value, margin = noisy.values[0], deviations(miss, noisy) * noisy.variance**0.5
                bounds.append((value - margin, max(value, 0) + margin))
        return bounds


def _subtracted(first: KeyVector, second: KeyVector) -> Released:
    ours, theirs = first.released, second.released
    layout = replace(first.layout, universes=None, changes=None)
    statistics = {
        name: weighted_difference(
            ours.statistics[name], theirs.statistics[name], first.shared_noise(second, name)
        )
        for name in (["counters"] if layout.limit_step else ["counters", "sums"])
    }
    if later := _later_neighbour(first, second):
        statistics |= {n: later.statistics[f"{CHANGE}/{n}"] for n in ("level_sets", "depths")}
    else:
        layout = replace(layout, shares=COUNTS_ONLY)
    counts = first.key_counts and second.key_counts and first.key_counts + second.key_counts
    return Released(
        layout.blueprint(),
        statistics,
        tuple(sorted({*ours.names, *theirs.names})),
        limits=tuple(sorted({*ours.limits, *theirs.limits})),
        facts={KEY_COUNTS: [counts]},
    )


def _later_neighbour(first: KeyVector, second: KeyVector) -> Released | None:
    """The side that published its change from the other. Level sets are the same either way."""
    if first.places != second.places:
        return None
    pairs = (first.released, second.released), (second.released, first.released)
    return next((later for later, earlier in pairs if follows(later, earlier)), None)
