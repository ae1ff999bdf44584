"""A table's noisy rows: their estimates, and their sum over windows."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hushsketch.core.bounding_loss import kept_share
from hushsketch.core.compound import fields_of
from hushsketch.core.estimate import DEFAULT_CONFIDENCE, Estimate, check_confidence
from hushsketch.core.intervals import deviations
from hushsketch.core.released import BEFORE, RUNNING, TO_DATE, Released, add_released
from hushsketch.sketches.table import estimates
from hushsketch.sketches.table.estimates import Floats
from hushsketch.sketches.table.layout import COARSE, FINDER, PARAMS, MeasureLayout, measures_of
from hushsketch.summary.summaries import GapWarning


class TableRows:
    """`places` maps each row's name to its place, and `keys` has the names as users see them."""

    def __init__(self, released: Released) -> None:
        self.released, params = released, released.blueprint.params
        names = released.names if params["keys"] is None else params["keys"]
        self.layouts, self.by = measures_of(params), tuple(params["by"])
        self.measures = tuple(name for name in self.layouts if name != FINDER)
        self.places = {name: place for place, name in enumerate(names)}
        self.keys = [fields_of(key) if len(self.by) > 1 else key or "all" for key in names]
        self.windows = np.broadcast_to(_presence(released), len(names))

    def column(self, layout: MeasureLayout, q: float, confidence: float) -> Estimate:
        self._warn_of_gaps()
        value, low, high = self._ends(layout, q, 1 - check_confidence(confidence))
        kept = self.kept(layout.name, DEFAULT_CONFIDENCE)
        low, high = np.minimum(low, value), np.maximum(high, value)
        return Estimate(value, low, high, confidence, self.keys, kept.value if kept else None)

    def kept(self, measure: str, confidence: float) -> Estimate | None:
        if measure not in self.released.facts.get("limits", ()):
            return None
        return kept_share(self.released, check_confidence(confidence), f"{measure}/")

    def _ends(self, layout: MeasureLayout, q: float, miss: float) -> Floats:
        noisy = self.released.statistics[label := f"{layout.name}/rows"]
        cells, deviation = noisy.values * layout.step, self._deviations(label) * layout.step
        reach = deviations(miss, noisy)
        if layout.kind == "mean":
            assert layout.bounds
            low, high = layout.bounds
            value, least, most = estimates.means(cells, deviation, reach)
            rounding = max(layout.step, 2.0**-16)  # of each value's place
            places = np.array([value, (least - rounding).clip(0, 1), (most + rounding).clip(0, 1)])
            return low + (high - low) * places
        if layout.kind == "quantiles":
            groups = self.released.statistics[f"{layout.name}/{COARSE}"].values * layout.step
            ends = estimates.quantiles(cells, groups, deviation, reach, q)
            return np.interp(ends, range(layout.bins + 1), layout.edges)
        if layout.kind == "sum" and layout.limited:
            # Rounding a total at random adds a variance of at most a step times that total.
            deviation = np.sqrt(deviation**2 + layout.step * np.abs(cells[:, 0]))
        value, margin = cells[:, 0], np.ceil(reach * deviation / layout.step - 0.5) * layout.step
        least = value - margin
        if layout.name == self.released.blueprint.params["selecting"]:
            times, threshold = _selections(self.released), self.released.facts["threshold"]
            among = np.maximum(times, 1)
            each = value / among, threshold * layout.step, deviation / np.sqrt(among)
            least -= times * estimates.selection_allowance(*each, miss / 2)
        return np.maximum([value, least, value + margin], -math.inf if layout.is_signed else 0)

    def _deviations(self, statistic: str) -> Floats:
        """For each row. One that is in only some windows may be in the noisiest."""
        noises = self.released.statistics[statistic].noises
        variances = np.cumsum(sorted((noise.variance for noise in noises), reverse=True))
        before = self.released.facts.get(BEFORE, {}).get(statistic, 0) * _selections(self.released)
        return np.sqrt(variances[np.minimum(self.windows, len(variances)) - 1] + before)

    def _warn_of_gaps(self) -> None:
        count = self.released.windows
        if self.released.facts.get("full"):
            message = "a window had too many keys to keep, so it has no rows; list public `keys`"
            warnings.warn(message, GapWarning, stacklevel=5)
        if self.released.facts.get("closed"):
            message = "the running span had too many keys to keep, so later ones weren't named"
            warnings.warn(message, GapWarning, stacklevel=5)
        if missing := int((self.windows < count).sum()):
            message = (
                f"{missing:,} of {len(self.keys):,} keys weren't named in all {count:,} windows, "
                "and their answers leave the others out; `windows` tells which"
            )
            warnings.warn(message, GapWarning, stacklevel=5)


def added_rows(parts: Sequence[Released]) -> Released:
    names, facts = sorted({name for part in parts for name in part.names}), dict[str, Any]()
    if parts[0].blueprint.params["keys"] is None:
        parts, index = [*map(_caught_up, parts)], {name: row for row, name in enumerate(names)}
        places = [[index[name] for name in part.names] for part in parts]
        present, selections = np.zeros((2, len(names)), int)
        for part, rows in zip(parts, places, strict=True):
            present[rows] += _presence(part)
            selections[rows] += _selections(part)
        facts = {
            "present": present.tolist(),
            "selections": selections.tolist(),
            "threshold": max(part.facts["threshold"] for part in parts),
            "full": any(part.facts["full"] for part in parts),
            "closed": any(part.facts.get("closed") for part in parts),
            BEFORE: {
                name: max(part.facts.get(BEFORE, {}).get(name, 0) for part in parts)
                for name in {name for part in parts for name in part.facts.get(BEFORE, ())}
            },
        }
        parts = [_spread(*pair, len(names)) for pair in zip(parts, places, strict=True)]
    if limits := [part.facts["limits"] for part in parts if "limits" in part.facts]:
        facts["limits"] = {
            name: sorted({limit for each in limits for limit in each.get(name, ())})
            for name in limits[0]
        }
    return replace(add_released(parts, PARAMS), facts=facts)


def _presence(released: Released) -> Any:
    return np.asarray(released.facts.get("present", released.windows), np.int64)


def _selections(released: Released) -> Any:
    """For each row, how often it had to clear a threshold: under `time.running`, once a span."""
    if RUNNING not in released.facts or "new" not in released.facts:
        return np.asarray(released.facts.get("selections", _presence(released)), np.int64)
    return np.bincount(np.array(released.facts["new"], np.intp), minlength=len(released.names))


def _caught_up(window: Released) -> Released:
    """For a total to date: with what its new rows had before they were named."""
    if not window.facts.get(TO_DATE):
        return window
    statistics, variances = dict(window.statistics), {}
    for name, noisy in window.statistics.items():
        if before := statistics.pop(f"{name}/{BEFORE}", None):
            statistics[name] = replace(noisy, values=noisy.values + before.values)
            variances[name] = before.variance
    present = 1 + window.facts[RUNNING]["place"] * _selections(window)
    facts = {**window.facts, "present": present, BEFORE: variances}
    return replace(window, statistics=statistics, facts=facts)


def _spread(released: Released, places: list[int], rows: int) -> Released:
    """With its rows at these places among more."""
    statistics = dict(released.statistics)
    for name, noisy in statistics.items():
        if noisy.values.ndim == 2:
            values = np.zeros((rows, noisy.values.shape[1]), np.int64)
            values[places] = noisy.values
            statistics[name] = replace(noisy, values=values)
    return replace(released, statistics=statistics)
