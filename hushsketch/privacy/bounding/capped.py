"""A sketch under `max_events`, with the histograms that tell what that left out."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.events import Events, Keys
from hushsketch.core.limit_statistics import WHOLE
from hushsketch.core.sketch import Naming, Sensitivity, Sketch
from hushsketch.privacy.bounding.limited import Statistics, UnitSizes, beside
from hushsketch.support.packing import Arrays


class Capped(Sketch):
    """Its sensitivities are an event's, which its allowance multiplies by `max_events`."""

    def __init__(self, sketch: Sketch, sizes: UnitSizes, max_events: int) -> None:
        super().__init__(sketch.blueprint)
        self._sketch, self.cap_sizes, self._max_events = sketch, sizes, max_events

    def whole(self) -> Sketch:
        return self._sketch

    def update(self, events: Events) -> None:
        self._sketch.update(events)

    def naming(self) -> Naming | None:
        return self._sketch.naming()

    def candidates(self) -> tuple[Keys, NDArray[np.int64]]:
        return self._sketch.candidates()

    def sensitivity(self) -> dict[str, Sensitivity]:
        return beside(self._sketch.sensitivity(), of_an_event(self.cap_sizes, self._max_events))

    def statistics(self) -> Statistics:
        return dict(self._sketch.statistics()) | self.cap_sizes.statistics(0)

    def state(self) -> Arrays:
        return {**self._sketch.state(), **self.cap_sizes.state()}

    def absorb(self, state: Arrays) -> None:
        self.cap_sizes.add(state)
        sizes = self.cap_sizes.sensitivity()
        self._sketch.absorb({name: array for name, array in state.items() if name not in sizes})

    def state_fingerprint(self) -> str:
        return self._sketch.state_fingerprint()


def of_an_event(sizes: UnitSizes, multiplicity: int) -> dict[str, Sensitivity]:
    """What comes to a unit's whole mass, once an allowance has multiplied it."""
    part = -(-WHOLE // multiplicity)
    return {
        n: replace(each, l1=part, l2_squared=part**2) for n, each in sizes.sensitivity().items()
    }
