"""What an analyst asks of a `table`."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from hushsketch.core.bounding_loss import kept_share
from hushsketch.core.compound import compound_key, fields_of
from hushsketch.core.estimate import DEFAULT_CONFIDENCE, Estimate, check_confidence
from hushsketch.core.reader import Answer
from hushsketch.core.released import BEFORE, RUNNING, TO_DATE, Released, add_released
from hushsketch.sketches.table import estimates
from hushsketch.sketches.table.comparison import ComparedRows, TableRow, as_frame
from hushsketch.sketches.table.estimates import Ends, Floats
from hushsketch.sketches.table.layout import COARSE, FINDER, PARAMS, MeasureLayout, measures_of
from hushsketch.sketches.table.questions import (
    QUESTIONS,
    TableQuestion,
    check_quantile,
    measure_named,
    parse_question,
)
from hushsketch.summary.summaries import GapWarning
from hushsketch.support.errors import QueryError
from hushsketch.support.keys import canonical_key

if TYPE_CHECKING:
    import pandas as pd


class TableReader(ComparedRows):
    """Measures by key. All of them add across windows.

    Attributes:
        by: The fields that it is grouped by.
        keys: Its rows, each text or, with several fields, a tuple.
        measures: The names of its columns.
        windows: For each row, how many of the windows that were added hold it. A key that isn't
            public counts only in the windows that named it.
    """

    QUESTIONS = QUESTIONS
    PARAMS = PARAMS

    def __init__(self, released: Released, spans_hint: str = "") -> None:
        super().__init__(released, spans_hint)
        params = released.blueprint.params
        self._measures = measures_of(params)
        self._names = _rows(released)
        self.by = tuple(params["by"])
        self.keys = [fields_of(key) if len(self.by) > 1 else key or "all" for key in self._names]
        self.measures = tuple(name for name in self._measures if name != FINDER)
        self.windows = np.broadcast_to(_presence(released), len(self._names))
        shapes = {}
        for name, layout in self._measures.items():
            shapes[f"{name}/rows"] = len(self._names), layout.cells
            if layout.bins:
                shapes[f"{name}/{COARSE}"] = len(self._names), layout.groups
        self.require_shapes(shapes)

    @classmethod
    def added(cls, parts: Sequence[Released]) -> Released:
        """The sum over disjoint windows, with a row for each key that any of them holds."""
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

    def measure(self, name: str, confidence: float = DEFAULT_CONFIDENCE) -> Estimate:
        """A measure for every row, whose keys are in `labels`. Of quantiles, the median.

        Args:
            name: One of `measures`.
            confidence: The chance that an interval holds the exact answer.
        """
        return self._column(measure_named(name, self._measures), 0.5, confidence)

    def quantile(self, name: str, q: float, confidence: float = DEFAULT_CONFIDENCE) -> Estimate:
        """A quantile for every row, whose keys are in `labels`.

        Args:
            name: A measure of `quantiles`.
            q: Between 0 and 1, such as 0.95.
            confidence: The chance that an interval holds the exact answer.
        """
        layout = measure_named(name, self._measures)
        return self._column(layout, check_quantile(layout, q), confidence)

    def kept(
        self, confidence: float = DEFAULT_CONFIDENCE, measure: str | None = None
    ) -> Estimate | None:
        """The share that a measure's `limit` kept, or None if it has none.

        Args:
            confidence: The chance that the interval holds the exact share.
            measure: The default is the one that kept least.
        """
        names = self.measures if measure is None else [measure_named(measure, self._measures).name]
        limited = (name for name in names if name in self.released.facts.get("limits", ()))
        shares = (kept_share(self.released, check_confidence(confidence), f"{n}/") for n in limited)
        return min(shares, key=lambda share: (share.high >= 1, share.value), default=None)

    def to_pandas(self, confidence: float = DEFAULT_CONFIDENCE) -> "pd.DataFrame":
        """A row for each key, and the columns NAME, NAME_low and NAME_high for each measure.

        Where a key is missing from some of the windows, `windows` counts those that hold it.

        Args:
            confidence: The chance that an interval holds the exact answer.
        """
        answers = {name: self.measure(name, confidence) for name in self.measures}
        frame = as_frame(answers, self.keys, self.by)
        if (self.windows < self.released.windows).any() and "windows" not in frame:
            frame["windows"] = self.windows
        return frame

    def segment(self, label: Any) -> TableRow:
        """One row, to compare with another or with all: `sales / sales.segment("France")`.

        Args:
            label: The row's key.
        """
        is_several = isinstance(label, tuple | list)
        name = self._row_name(compound_key(label) if is_several else label, self._all_rows)
        return TableRow(self, name)

    def ask(self, question: str, confidence: float = DEFAULT_CONFIDENCE) -> list[Answer]:
        asked = parse_question(question, self._measures)
        column = self._column(asked.measure, asked.quantile, confidence)
        return self._answers(asked, column, self._all_rows)

    def _row_name(self, key: Any, rows: dict[str, int]) -> str:
        try:
            name = key if len(self.by) > 1 and isinstance(key, str) else canonical_key(key)
        except ValueError as error:
            raise QueryError(str(error)) from None
        if name not in rows:
            raise QueryError(f"this table has no row {name!r}; it is not listed, or too rare")
        return name

    def _answers(
        self, asked: TableQuestion, column: Estimate, rows: dict[str, int]
    ) -> list[Answer]:
        if asked.key is not None:
            key = self._row_name(asked.key, rows)
            rows = {key: rows[key]}
        answers = []
        for key, row in rows.items():
            value, low, high = (float(end[row]) for end in (column.value, column.low, column.high))
            fields = fields_of(key) if len(self.by) > 1 else (key,)[: len(self.by)]
            result = Estimate(value, low, high, column.confidence, kept=column.kept)
            answers.append(Answer(asked.label(key, bool(self.by)), result, (fields, asked.column)))
        return answers

    def usual_questions(self) -> list[str]:
        return [
            question
            for name in self.measures
            for question in (
                [f"{name}:0.5", f"{name}:0.9"] if self._measures[name].bins else [name]
            )
        ]

    @cached_property
    def _kept(self) -> None:
        """Each measure has its own."""

    @property
    def _side(self) -> tuple["TableReader", None]:
        return self, None

    @cached_property
    def _all_rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self._names)}

    def _column(self, layout: MeasureLayout, q: float, confidence: float) -> Estimate:
        self._warn_of_gaps()
        value, low, high = self._ends(layout, q, (1 - check_confidence(confidence)) / 2)
        kept = self.kept(measure=layout.name)
        low, high = np.minimum(low, value), np.maximum(high, value)
        return Estimate(value, low, high, confidence, self.keys, kept.value if kept else None)

    def _ends(self, layout: MeasureLayout, q: float, miss: float) -> Ends:
        noisy = self.released.statistics[label := f"{layout.name}/rows"]
        cells, deviation = noisy.values * layout.step, self._deviations(label) * layout.step
        reach = -NormalDist().inv_cdf(miss)
        if noisy.noises[0].distribution == "laplace":
            reach = max(reach, -math.log(2 * miss) / math.sqrt(2))
        if layout.kind == "mean":
            assert layout.bounds
            low, high = layout.bounds
            value, least, most = estimates.means(cells, deviation, reach)
            rounding = max(layout.step, 2.0**-16)  # of each value's place
            places = value, (least - rounding).clip(0, 1), (most + rounding).clip(0, 1)
            return _each(lambda place: low + (high - low) * place, places)
        if layout.kind == "quantiles":
            groups = self.released.statistics[f"{layout.name}/{COARSE}"].values * layout.step
            places = estimates.quantiles(cells, groups, deviation, reach, q)
            return _each(
                lambda place: np.interp(place, range(layout.bins + 1), layout.edges), places
            )
        if layout.kind == "sum" and layout.limited:
            # Rounding a total at random adds a variance of at most a step times that total.
            deviation = np.sqrt(deviation**2 + layout.step * np.abs(cells[:, 0]))
        value, margin = cells[:, 0], np.ceil(reach * deviation / layout.step - 0.5) * layout.step
        least = value - margin
        if layout.name == self.released.blueprint.params["selecting"]:
            times, threshold = _selections(self.released), self.released.facts["threshold"]
            among = np.maximum(times, 1)
            each = value / among, threshold * layout.step, deviation / np.sqrt(among)
            least -= times * estimates.selection_allowance(*each, miss)
        is_signed = layout.kind == "sum" and (layout.bounds is None or layout.bounds[0] < 0)
        floor = -math.inf if is_signed else 0
        return _each(lambda end: np.maximum(end, floor), (value, least, value + margin))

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


def _rows(released: Released) -> Sequence[str]:
    public = released.blueprint.params["keys"]
    return released.names if public is None else public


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


def _each(change: Any, ends: Ends) -> Ends:
    return change(ends[0]), change(ends[1]), change(ends[2])
