"""The errors of a `distance` sketch, from the intervals of an empty summary."""

import math

from hushsketch.core.forecast import DEVIATIONS, Forecast, Margin, Trial, half_width
from hushsketch.sketches.distance.config import DistanceConfig
from hushsketch.sketches.distance.geometry import distances
from hushsketch.sketches.points.forecast import count_margin
from hushsketch.sketches.points.vectors import bounds_of


def forecast(config: DistanceConfig, trial: Trial) -> Forecast:
    blueprint, reader = trial.blueprint, trial.empty
    low, high = bounds_of(blueprint.params)
    centre = (low + high) / 2
    halfway = distances(blueprint.params, (centre + high) / 2 - centre).item()
    note = "a typical point is taken to lie halfway from the centre of the bounds to a corner"
    spread = 0.0
    if projections := blueprint.params.get("projections"):
        spread = DEVIATIONS * math.sqrt((math.pi / 2 - 1) / projections)
        note += f"; {projections:,} projections add up to about {spread:.1%} to a sum"
    margin = half_width(reader.distance_sum(centre))
    return Forecast([Margin("distance sum", margin, halfway, spread), count_margin(reader)], note)
