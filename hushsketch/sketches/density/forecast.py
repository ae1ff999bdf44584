"""The errors of a `density` sketch, from the intervals of an empty summary."""

import math
from dataclasses import replace

import numpy as np

from hushsketch.core.forecast import DEVIATIONS, Forecast, Margin, Trial, half_width
from hushsketch.sketches.density.config import DensityConfig
from hushsketch.sketches.density.grid.lattice import MAX_DIMENSION
from hushsketch.sketches.density.reader import DensityReader
from hushsketch.sketches.density.sketch import density_sketch
from hushsketch.sketches.points.forecast import count_margin
from hushsketch.sketches.points.vectors import bounds_of

_USUAL_EVENTS = 10_000
# What cells add to a kernel sum over the number of points, where a tenth of them are near a query.
_GRID_SPREAD = 0.005


def forecast(config: DensityConfig, trial: Trial) -> Forecast:
    note = "a density's noise is about that of the kernel sum, over the number of points"
    if config.has_grid:
        cells = " x ".join(f"{count:,}" for count in trial.blueprint.params["cells"])
        note += f"; {cells} cells may add a few percent of the density itself"
        return Forecast([_grid_margin(trial.empty), count_margin(trial.empty)], note)
    margin = Margin("kernel sum", half_width(trial.empty.kernel_sum(np.eye(1, config.coordinates))))
    if config.kernel != "inner-product":
        features = trial.blueprint.params["features"]
        margin = replace(margin, approximation=DEVIATIONS / math.sqrt(features))
        note += f"; {features:,} random features add up to about {margin.approximation:.2g} to it"
        note += _advice(config, trial, margin)
    return Forecast([margin, count_margin(trial.empty)], note)


def _grid_margin(empty: DensityReader) -> Margin:
    centre = np.mean(bounds_of(empty.released.blueprint.params), axis=0)
    return Margin("kernel sum", half_width(empty.kernel_sum(centre)), 1, _GRID_SPREAD)


def _advice(config: DensityConfig, trial: Trial, features: Margin) -> str:
    """A clause that recommends a grid, if one would do better."""
    if config.coordinates > MAX_DIMENSION:
        return ""
    if not config.ranges:
        return "; with `bounds`, `method: grid` is usually far more accurate in so few dimensions"
    try:
        sketch = density_sketch(config.grid_blueprint(trial.blueprint.params["pure"]))
    except ValueError:  # too many nodes
        return ""
    released, zeros = trial.read(sketch).released, sketch.statistics()
    blank = {name: replace(released.statistics[name], values=zeros[name]) for name in zeros}
    grid = _grid_margin(DensityReader(replace(released, statistics=blank)))
    events = trial.events or _USUAL_EVENTS
    gain = features.relative(events) / grid.relative(events)
    if gain < 1.2:
        return ""
    return f"; set `method: grid`, which is about {gain:.2g} times as accurate at {events:,} points"
