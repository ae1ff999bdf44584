"""A sketch under a `limit`. Its sensitivities are those of a unit in a period, not of an event."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.bounding_loss import CROWDED, LOST, SIZES
from hushsketch.core.events import Events, Keys
from hushsketch.core.registry import empty_sketch
from hushsketch.core.sketch import Blueprint, Naming, Sensitivity, Sketch, add_counters
from hushsketch.privacy.bounding.contributions import Bounder, Contributions
from hushsketch.support.packing import Arrays

SIZES_SHARE = 0.04  # of the sketch's budget


class Limited(Sketch):
    """Holds a sketch of what each candidate limit adds to the one before, and sums them to answer.

    `choice` is the candidate that `sensitivity` and `statistics` are of.
    """

    def __init__(self, blueprint: Blueprint, bounder: Bounder) -> None:
        super().__init__(blueprint)
        self.bounder, self.choice = bounder, bounder.limit.fixed or 0
        self._layers = {0: empty_sketch(blueprint)}
        candidates, sums = len(bounder.steps), len(bounder.widths(1))
        self._sums = np.zeros((candidates, sums), np.int64)
        self._sizes = np.zeros(candidates + 1, np.int64)

    @property
    def first(self) -> Sketch:
        """The sketch under the least candidate. Only it is given weights for names."""
        return self._layers[0]

    def limited_parts(self) -> Mapping[str, Self]:
        return {"": self}

    def under_limits(self, choices: Mapping[str, int]) -> Self:
        chosen = copy.copy(self)
        chosen.choice = choices[""]
        return chosen

    def naming(self) -> Naming | None:
        return self.first.naming()

    def candidates(self) -> tuple[Keys, NDArray[np.int64]]:
        return self.first.candidates()

    def update(self, events: Events) -> None:
        raise TypeError("a sketch with a `limit` takes only what its bounder leaves")

    def add(self, contributions: Contributions) -> None:
        for place, events in enumerate(contributions.layers):
            if events is not None:
                self._layer(place).update(events)
        add_counters(self._sums, contributions.sums)
        add_counters(self._sizes, contributions.sizes)

    def sensitivity(self) -> dict[str, Sensitivity]:
        """`contributions.py` states what a unit adds."""
        steps, auto = self.bounder.steps[self.choice], self.bounder.limit.auto
        own = self.bounder.sensitivity(self.first, steps)
        # The layers of what was kept give totals too, so they get twice the share of the others.
        layers = {
            name: Sensitivity(width, width**2, 1 if name.startswith((LOST, CROWDED)) else 2)
            for name, width in self.bounder.widths(steps).items()
        }
        sizes = {SIZES: Sensitivity(1, 1, SIZES_SHARE)} if auto else {}
        kept = self.bounder.kept_share
        return sharing(own, 1 - kept - SIZES_SHARE * auto) | sharing(layers, kept) | sizes

    def sizes(self) -> NDArray[np.int64]:
        return self._sizes.copy()

    def whole(self) -> Sketch:
        """The sketch under the chosen candidate."""
        others = [layer for place, layer in self._layers.items() if 0 < place <= self.choice]
        if not others:
            return self.first
        whole = empty_sketch(self.blueprint)
        for layer in (self.first, *others):
            whole.merge(layer)
        return whole

    def kept_statistics(self) -> dict[str, NDArray[np.int64]]:
        sums = self._sums[self.choice, :, None].copy()
        return dict(zip(self.bounder.widths(1), sums, strict=True))

    def statistics(self) -> dict[str, NDArray[np.int64]]:
        return dict(self.whole().statistics()) | self.kept_statistics()

    def state(self) -> Arrays:
        return {"sums": self._sums.copy(), "sizes": self.sizes()} | {
            f"{place}/{name}": array
            for place, layer in sorted(self._layers.items())
            for name, array in layer.state().items()
        }

    def absorb(self, state: Arrays) -> None:
        add_counters(self._sums, state["sums"])
        add_counters(self._sizes, state["sizes"])
        layers: dict[int, dict[str, NDArray[np.generic]]] = {}
        for label, array in state.items():
            place, slash, name = label.partition("/")
            if slash:
                layers.setdefault(int(place), {})[name] = array
        for number, arrays in layers.items():
            self._layer(number).absorb(arrays)

    def state_fingerprint(self) -> str:
        return f"{self.first.state_fingerprint()}/{self.bounder.steps[-1]}"

    def _layer(self, place: int) -> Sketch:
        if place not in self._layers:
            self._layers[place] = empty_sketch(self.blueprint)
        return self._layers[place]


def sharing(bounds: dict[str, Sensitivity], share: float) -> dict[str, Sensitivity]:
    total = sum(bound.share for bound in bounds.values())
    return {name: replace(each, share=share * each.share / total) for name, each in bounds.items()}
