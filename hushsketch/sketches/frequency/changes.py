"""`changes: true`: the level sets of a window's totals less those of the window before.

A key among the `sample` least tags of two windows together is among the least of each window that
it is in. So merging one window's sample with the other's, negated, gives exactly the sample of the
stream of signed differences. One event changes at most one place in that, as in any key sample.
`privacy/mechanisms/changes.py` has the rest of the argument.
"""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.sketch import Sensitivity
from hushsketch.core.window_changes import CHANGE
from hushsketch.sketches.frequency.layout import UNSAMPLED, FrequencyLayout
from hushsketch.sketches.parts.level_set_counters import LevelSetCounters
from hushsketch.sketches.parts.universe_subsample import UniverseSubsample
from hushsketch.support.packing import Arrays

_SHARE = 1 / 4  # of the sketch's budget
_PARTS = {"level_sets": 0.95, "depths": 0.05}
_LIMITED_PARTS = {"level_sets": 0.75, "depths": 0.15, UNSAMPLED: 0.1}


class SampledChanges(ABC):
    """For a sketch with a key sample."""

    _layout: FrequencyLayout

    @abstractmethod
    def key_sample(self) -> UniverseSubsample: ...

    def kept_for_next(self) -> Arrays:
        return self.key_sample().state()

    def changes_since(self, kept: Arrays) -> dict[str, NDArray[np.int64]]:
        difference = LevelSetCounters(self._layout.sample)
        difference.absorb(self.key_sample().state())
        difference.sample.add(kept["tags"], -kept["totals"])
        statistics = difference.statistics()
        return {f"{CHANGE}/{name}": values for name, values in statistics.items()}

    def _with_changes(
        self, bounds: dict[str, Sensitivity], magnitudes: int | None = None
    ) -> dict[str, Sensitivity]:
        """A difference's sample moves as a window's does, and an event is in two differences.

        Under a limit, a unit's `magnitudes` add up to at most this, and all may go unsampled.
        """
        if not self._layout.changes:
            return bounds
        share = sum(bound.share for bound in bounds.values()) * _SHARE / (1 - _SHARE)
        parts = _PARTS if magnitudes is None else _LIMITED_PARTS
        more = {
            f"{CHANGE}/{name}": Sensitivity(
                2 * bounds[name].l1, 2 * bounds[name].l2_squared, share * parts[name]
            )
            for name in _PARTS
        }
        if magnitudes is not None:
            more[UNSAMPLED] = Sensitivity(magnitudes, magnitudes**2, share * parts[UNSAMPLED])
        return bounds | more
