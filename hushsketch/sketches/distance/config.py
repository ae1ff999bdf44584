"""The `distance` sketch's section of the job file."""

import math
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from hushsketch.core.settings import Listed, SketchBudget
from hushsketch.core.sketch import Blueprint
from hushsketch.sketches.points.config import Range, VectorConfig

_POWERS = {"l1": 1.0, "l2": 1.0, "l2-squared": 2.0}
_LARGEST_POWER = 8
_USUAL_COUNTERS = 2**19
_HEAVIEST_WEIGHT = 16
_NARROWEST_WITH_BALLS = 32
_INNER_BALLS = 14
_TEXT_BOUNDS = -0.25, 0.25  # the pinned model's coordinates have a deviation of 0.05


class DistanceConfig(VectorConfig):
    """The settings of a `distance` sketch: the sum of distances from any point to the data."""

    TERMS = {"metric": "l1", "cells": None, "projections": None}

    type: Literal["distance"] = "distance"
    bounds: Range | Listed[Range]
    """`[low, high]` for all coordinates, or one such pair for each. Values outside are clamped.
    With `text` you may leave it out, and it is then `[-0.25, 0.25]`."""
    metric: str = "l1"
    """The distance to add up: `l1`, `l2`, `l2-squared`, or `lp:P` with P from 1 to 8. The last
    raises each coordinate's difference to the power P, and sums those."""
    cells: Literal[4, 16, 64, 256, 1024] | None = None
    """How many cells a tree divides its range into. The default is 1,024, and for `l2` it is 64, or
    256 under 8 dimensions. A very large sketch gets fewer."""
    projections: int | None = Field(default=None, ge=16, le=8192, multiple_of=16, strict=True)
    """For `l2`, how many random directions get a tree. More approximate the distance better, and
    take more time. The default is 256, or 512 above 32 dimensions, or fewer under `delta: 0`."""

    def blueprint(self, allowance: SketchBudget) -> Blueprint:
        power = _power(self.metric)
        if power == 2:
            own = self._moment_params()
        elif self.metric == "l2" and self.coordinates > 1:
            own = self._projected_params(allowance)
        else:
            cells = self._cells(self.coordinates, finest=1024)
            own = {"cells": cells, "weights": self._weights(power, allowance.pure)}
        common = {"metric": self.metric, "power": power, "pure": allowance.pure}
        return Blueprint("distance", self.shared_params() | common | own)

    def _moment_params(self) -> dict[str, Any]:
        # In many dimensions points fill little of their box, and class means need tighter balls.
        wanted = self.classes > 1 and self.coordinates >= _NARROWEST_WITH_BALLS
        fits = self.classes * self.coordinates * _INNER_BALLS <= 4 * _USUAL_COUNTERS
        self.require_room(self.coordinates, "`dimension`")
        return {"inner_balls": _INNER_BALLS if wanted and fits else 0}

    def _projected_params(self, allowance: SketchBudget) -> dict[str, Any]:
        usual = min(256 if self.coordinates <= 32 else 512, _USUAL_COUNTERS // (17 * self.classes))
        if allowance.pure:
            # Laplace noise grows with the projections. This balances it at some 10,000 points.
            usual = min(usual, int(64 * self.precision(allowance)))
        projections = self.projections or max(usual // 16, 2) * 16
        finest = 64 if self.coordinates >= 8 else 256
        return {"cells": self._cells(projections, finest), "projections": projections}

    def _cells(self, trees: int, finest: int) -> int:
        cells = self.cells or finest
        while not self.cells and cells > 16 and cells * trees * self.classes > _USUAL_COUNTERS:
            cells //= 4
        self.require_room(trees * (cells + 1), "`cells`")
        return cells

    def _weights(self, power: float, pure: bool) -> list[int]:
        """Whole multipliers that split the budget between coordinates for the least error."""
        spans = [high - low for low, high in self.ranges]
        exponent = power * (2 / 3 if pure else 1 / 2)
        weights = [math.ceil(_HEAVIEST_WEIGHT * (span / max(spans)) ** exponent) for span in spans]
        return [1] if len(set(weights)) == 1 else weights

    @field_validator("metric")
    @classmethod
    def _known_metric(cls, metric: str) -> str:
        _power(metric)
        return metric

    @model_validator(mode="before")
    @classmethod
    def _has_bounds(cls, settings: Any) -> Any:
        if isinstance(settings, dict) and settings.get("bounds") is None:
            if settings.get("text"):
                return {**settings, "bounds": _TEXT_BOUNDS}
            raise ValueError(
                "`bounds` is missing, and distances need it to limit one point's effect; "
                "add `bounds: [low, high]`, chosen without looking at the data"
            )
        return settings

    @model_validator(mode="after")
    def _fits_metric(self) -> Self:
        if self.projections and self.metric != "l2":
            raise ValueError("only `metric: l2` has `projections`; drop the setting")
        if self.cells and _power(self.metric) == 2:
            raise ValueError("squared L2 needs no tree, so it has no `cells`; drop the setting")
        return self


def _power(metric: str) -> float:
    if metric in _POWERS:
        return _POWERS[metric]
    name, _, text = metric.partition(":")
    try:
        power = float(text)
    except ValueError:
        power = math.nan
    if name != "lp" or not 1 <= power <= _LARGEST_POWER:
        raise ValueError(
            f"{metric!r} is no metric; choose l1, l2, l2-squared or lp:P "
            f"with P from 1 to {_LARGEST_POWER}, such as lp:1.5"
        )
    return power
