"""One measure's answers about what bounding kept. Each has values, lows and highs."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.intervals import deviations
from hushsketch.core.released import BEFORE, RUNNING, Released
from hushsketch.core.second_layer import Measured
from hushsketch.core.second_limit import second_of
from hushsketch.sketches.table import estimates
from hushsketch.sketches.table.estimates import Floats
from hushsketch.sketches.table.layout import COARSE, FACT_MISS, LUCK, MeasureLayout, measures_of

# In a total to date: by selecting measure, what each row had before it was named.
BEFORE_NAMED = "before_named"


class BoundedMeasure:
    """`cells` has a row for each key, and `deviation` is the noise on each of a row's cells."""

    def __init__(self, released: Released, layout: MeasureLayout) -> None:
        self.released, self.layout, label = released, layout, f"{layout.name}/rows"
        self.noisy = released.statistics[label]
        self.cells = self.noisy.values * layout.step
        coarse = released.statistics[f"{layout.name}/{COARSE}"] if layout.bins else self.noisy
        self.groups = coarse.values * layout.step
        # A row that is in only some windows may be in the noisiest.
        variances = np.cumsum(sorted((each.variance for each in self.noisy.noises), reverse=True))
        windows = np.broadcast_to(presence(released), len(self.cells))
        before = released.facts.get(BEFORE, {}).get(label, 0) * selections(released)
        variances = variances[np.minimum(windows, len(variances)) - 1] + before
        self.deviation: Floats = np.sqrt(variances) * layout.step

    def under_second(self) -> "BoundedMeasure | None":
        """The same measure under its second limit, if it has one.

        Under `time.running` that limit measures a row only once it is named. What it added to the
        row since then is scaled up to the whole row, and its noise with it.
        """
        if not (released := second_of(self.released, f"{self.layout.name}/")):
            return None
        second, times = BoundedMeasure(released, self.layout), 1 / _share_since_named(self.released)
        second.cells = self.cells + (second.cells - self.cells) * times[..., None]
        second.deviation = np.hypot(second.deviation * times, self.deviation * (times - 1))
        second.groups = self.groups + (second.groups - self.groups) * times[..., None]
        return second

    def ends(self, q: float, miss: float) -> Floats:
        layout, reach = self.layout, deviations(miss, self.noisy)
        if layout.kind == "mean":
            means = estimates.averages(
                self.cells, self.deviation, reach, estimates.ENDS, np.ones(2)
            )
            return self.from_places(np.array(means))
        if layout.kind == "quantiles":
            gaps, deviation = estimates.rank_gaps(self.below, self.deviation, q)
            least, most = gaps - reach * deviation, gaps + reach * deviation
            return self.from_places(estimates.crossings(gaps, least, most, self.is_empty(miss)))
        value, deviation = self.totals
        margin = np.ceil(reach * deviation / layout.step - 0.5) * layout.step
        least = value - margin - self.selection_allowance(miss)
        return np.maximum([value, least, value + margin], -math.inf if layout.is_signed else 0)

    def from_places(self, places: Floats) -> Floats:
        """A mean's are in its bounds, and a quantile's are among the edges of the bins."""
        layout = self.layout
        assert layout.bounds
        if layout.bins:
            return np.interp(places, range(layout.bins + 1), layout.edges)
        rounding = max(layout.step, 2.0**-16) * np.array([[0], [-1], [1]])  # of each value's place
        return np.interp(places + rounding, [0, 1], layout.bounds)

    @cached_property
    def totals(self) -> Measured:
        """Of each row's cells."""
        layout = self.layout
        if layout.bins:
            return Measured(self.below[:, -1], self.deviation * math.sqrt(layout.groups))
        value, variance = self.cells.sum(axis=1), self.deviation**2 * layout.cells
        if layout.kind == "sum" and layout.limited:
            # Rounding a total at random adds a variance of at most a step times that total.
            variance = variance + layout.step * np.abs(value)
        return Measured(value, np.sqrt(variance))

    @cached_property
    def below(self) -> Floats:
        return estimates.below_edges(self.cells, self.groups)

    def is_empty(self, miss: float) -> NDArray[np.bool_]:
        """Whether each row may be."""
        return self.totals.values <= deviations(miss, self.noisy) * self.totals.deviation

    def selection_allowance(self, miss: float) -> Any:
        """How much lower each row's low end must be, since only high counts are named."""
        if self.layout.name != self.released.blueprint.params["selecting"]:
            luck = self.released.facts.get(LUCK, {}).get(self.layout.name, 0.0)
            return np.multiply(luck, max(math.log(miss, FACT_MISS), 1))
        (value, deviation), times = self.totals, selections(self.released)
        among, threshold = np.maximum(times, 1), self.released.facts["threshold"] * self.layout.step
        each = value / among, threshold, deviation / np.sqrt(among)
        return times * estimates.selection_allowance(*each, miss / 2)


def _share_since_named(released: Released) -> Floats:
    """Of each row, by the count that selects it."""
    params = released.blueprint.params
    if (before := released.facts.get(BEFORE_NAMED, {}).get(params["selecting"])) is None:
        return np.ones(1)
    counts = BoundedMeasure(released, measures_of(params)[params["selecting"]]).totals
    return (1 - before / np.maximum(*counts)).clip(1 / released.windows, 1)


def presence(released: Released) -> Any:
    return np.asarray(released.facts.get("present", released.windows), np.int64)


def selections(released: Released) -> Any:
    """For each row, how often it had to clear a threshold: under `time.running`, once a span."""
    if RUNNING not in released.facts or "new" not in released.facts:
        return np.asarray(released.facts.get("selections", presence(released)), np.int64)
    return np.bincount(np.array(released.facts["new"], np.intp), minlength=len(released.names))
