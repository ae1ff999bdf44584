"""Differences and ratios of two tables' measures, row by row.

Counts and sums have near-normal errors. A difference's margins then add as errors of a known
correlation do (Zou and Donner 2008), and a ratio r has the interval in which a - r b is within its
noise of zero (Fieller 1954). For other measures the two intervals are combined at their worst,
and so are they for a key that one side didn't name.

The papers are cited second-hand.
"""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hushsketch.core.comparing import (
    correlated_difference,
    exact_variance,
    share_of_noise,
    shared_variance,
    warn_of_other_limits,
)
from hushsketch.core.estimate import DEFAULT_CONFIDENCE, Estimate, check_confidence, check_share
from hushsketch.core.intervals import ratio_bounds
from hushsketch.sketches.table.estimates import Ends, Floats
from hushsketch.sketches.table.layout import MeasureLayout
from hushsketch.sketches.table.questions import (
    measure_named,
    measure_of,
)
from hushsketch.sketches.table.rows import TableRows
from hushsketch.sketches.table.unnamed import unnamed_column
from hushsketch.summary.summaries import GapWarning
from hushsketch.support.errors import QueryError, naming_the_install

if TYPE_CHECKING:
    import pandas as pd

_MEANING = ("kind", "bounds")  # what two measures must share to be compared
_UNNAMED = -1  # in place of the row of a key that a side didn't name


class MeasureColumns(ABC):
    """What a table and a comparison of two both offer."""

    keys: list[Any]
    measures: tuple[str, ...]
    _table: TableRows

    def measure(
        self, name: str, confidence: float = DEFAULT_CONFIDENCE, by: Sequence[str] | None = None
    ) -> Estimate:
        """A measure for every row, whose keys are in `labels`. Of quantiles, the median.

        Args:
            name: One of `measures`.
            confidence: The chance that an interval holds the exact answer.
            by: The fields of one of the job's `subtotals`. An empty list is the grand total.
        """
        table = self.subtotal(by)
        return table._column(measure_named(name, table._table.layouts), 0.5, confidence)

    def quantile(self, name: str, q: float, confidence: float = DEFAULT_CONFIDENCE) -> Estimate:
        """A quantile for every row, whose keys are in `labels`.

        Args:
            name: A measure of `quantiles`.
            q: Between 0 and 1, such as 0.95.
            confidence: The chance that an interval holds the exact answer.
        """
        layout = measure_of("quantiles", name, self._table.layouts)
        return self._column(layout, check_share(q), confidence)

    def to_pandas(self, confidence: float = DEFAULT_CONFIDENCE) -> "pd.DataFrame":
        """A row for each key, and the columns NAME, NAME_low and NAME_high for each measure.

        Args:
            confidence: The chance that an interval holds the exact answer.
        """
        with naming_the_install():
            import pandas as pd

        columns, by = dict[str, Any](), self._table.by
        for name in (n for n in self.measures if self._table.can_answer(self._table.layouts[n])):
            answer = self.measure(name, confidence)
            columns |= {name: answer.value, f"{name}_low": answer.low, f"{name}_high": answer.high}
        if len(by) > 1:
            return pd.DataFrame(columns, pd.MultiIndex.from_tuples(self.keys, names=by))
        return pd.DataFrame(columns, pd.Index(self.keys, name=next(iter(by), None)))

    @abstractmethod
    def subtotal(self, by: Sequence[str] | None) -> "MeasureColumns": ...

    @abstractmethod
    def _column(self, layout: MeasureLayout, q: float, confidence: float) -> Estimate: ...


class TableComparison(MeasureColumns):
    """The difference or the ratio of two tables. It describes these data, and is no test.

    Its intervals leave out chance in who took part. To test arms, use `TableReader.experiment`.

    Attributes:
        keys: The rows of either table. One that a side didn't name counts as 0 there, and its
            interval allows for it to have been under the threshold. One that public `keys` omit
            is left out, with a `GapWarning`.
        measures: The names of the columns that both have.
    """

    def __init__(
        self, ours: TableRows, one: str | None, theirs: TableRows, other: str | None, is_ratio: bool
    ) -> None:
        """`one` and `other` name the row of a side that has only one."""
        self._table, self._tables, self._is_ratio = ours, (ours, theirs), is_ratio
        if other is not None:
            pairs = [(name, other) for name in (ours.places if one is None else [one])]
        elif one is not None:
            pairs = [(one, name) for name in theirs.places]
        else:
            pairs = [(name, name) for name in _compared_keys(ours, theirs)]
        self._rows = [
            np.array([table.places.get(pair[side], _UNNAMED) for pair in pairs], np.intp)
            for side, table in enumerate(self._tables)
        ]
        named = int(one is not None and other is None)
        self._places = {pair[named]: place for place, pair in enumerate(pairs)}
        self._same_row = np.array([a == b for a, b in pairs], bool)
        keys = {n: key for t in self._tables for n, key in zip(t.places, t.keys, strict=True)}
        self.keys = [keys[name] for name in self._places]
        self.measures = tuple(name for name in ours.measures if name in theirs.measures)
        self._is_of_segments = (one, other) != (None, None)

    def subtotal(self, by: Sequence[str] | None) -> "TableComparison":
        """The same comparison of one of the job's `subtotals`.

        Args:
            by: Its fields, in any order. With none, it is the grand total.
        """
        ours, theirs = (table.level(by) for table in self._tables)
        if ours is self._table:
            return self
        if self._is_of_segments:
            raise QueryError("a segment has no subtotals; take the `segment` of a `subtotal`")
        return TableComparison(ours, None, theirs, None, self._is_ratio)

    def _column(self, layout: MeasureLayout, q: float, confidence: float) -> Estimate:
        name = layout.name
        ours, theirs = (measure_named(name, table.layouts) for table in self._tables)
        for part in _MEANING:
            if getattr(ours, part) != getattr(theirs, part):
                raise QueryError(
                    f"the two measures named {name!r} differ in their {part} "
                    f"({getattr(ours, part)} and {getattr(theirs, part)}), so they can't be "
                    "compared; compare summaries that were made with the same settings"
                )
        warn_of_other_limits(self._tables[0].released, self._tables[1].released, f"{name}/")
        surer = self._columns(name, q, (1 + check_confidence(confidence)) / 2)
        plain = self._columns(name, q, confidence) if ours.is_total else surer
        is_paired = ours.is_total & (np.minimum(*self._rows) != _UNNAMED)
        noise = np.where(is_paired, self._correlation(name) if ours.is_total else 0, np.nan)
        kept = min((side.kept for side in surer if side.kept is not None), default=None)
        bounded = self._joined(ours, [e.bounded for e in surer], [e.bounded for e in plain], noise)
        bounded = replace(bounded, confidence=confidence, kept=kept)
        if all(side.bounded is side for side in surer):
            return bounded
        if any(table.is_between_parts(ours) for table in self._tables):
            noise = np.array(np.nan)
        # What one row of a table has of the loss, another row lacks.
        a, b = map(share_of_noise, plain)
        correlation = noise * a * b - ~self._same_row * np.sqrt((1 - a**2) * (1 - b**2))
        recorded = self._joined(ours, surer, plain, correlation)
        return replace(recorded, confidence=confidence, kept=kept, _bounded=bounded)

    def _joined(
        self, layout: MeasureLayout, surer: list[Estimate], plain: list[Estimate], correlation: Any
    ) -> Estimate:
        """At the worst of the `surer` intervals, where the correlation isn't known."""
        a, b = surer
        at_worst = np.array([a.value - b.value, a.low - b.high, a.high - b.low])
        at_worst = np.array(_ratio_at_worst(a, b)) if self._is_ratio else at_worst
        is_known = np.isfinite(correlation + a.high - a.low + (b.high - b.low))
        with np.errstate(invalid="ignore"):
            closer = (_ratio if self._is_ratio else correlated_difference)(
                plain[0], plain[1], correlation
            )
        value, low, high = np.where(is_known, closer, at_worst)
        if self._is_ratio and layout.kind != "sum" and not (layout.bounds and layout.bounds[0] < 0):
            low = np.maximum(low, 0)
        return Estimate(value, np.fmin(low, value), np.fmax(high, value), labels=self.keys)

    def _columns(self, name: str, q: float, confidence: float) -> list[Estimate]:
        columns = []
        for side, (table, rows) in enumerate(zip(self._tables, self._rows, strict=True)):
            layout, lone = table.layouts[name], rows == _UNNAMED
            column = table.column(layout, q, confidence)
            if lone.any():
                there = self._tables[1 - side], self._rows[1 - side][lone]
                column = _followed_by(column, unnamed_column(table, *there, name, confidence))
                rows = np.where(lone, len(table.keys) + lone.cumsum() - 1, rows)
            columns.append(_of_rows(column, rows, layout))
        return columns

    def _correlation(self, measure: str) -> Floats:
        """For each row. It is NaN, for unknown, if the row may hold only some of the noise."""
        first, second = (table.noisy_rows(measure) for table in self._tables)
        if not (shared := shared_variance(first, second)):
            return np.zeros(len(self._same_row))
        public = self._tables[0].released.blueprint.params["keys"] is not None
        known = shared / np.sqrt(exact_variance(first) * exact_variance(second))
        return np.where(self._same_row, known if public else np.nan, 0)


def _compared_keys(ours: TableRows, theirs: TableRows) -> list[str]:
    """A public list tells nothing of the keys that it omits."""
    if all(table.released.blueprint.params["keys"] is None for table in (ours, theirs)):
        return sorted({*ours.places, *theirs.places})
    if lone := len(ours.places.keys() ^ theirs.places.keys()):
        message = f"{lone:,} of the keys are on one side only, and are left out"
        warnings.warn(message, GapWarning, stacklevel=5)
    return [name for name in ours.places if name in theirs.places]


def _followed_by(column: Estimate, more: Estimate) -> Estimate:
    value, low, high = np.hstack([[each.value, each.low, each.high] for each in (column, more)])
    bounded = column._bounded and _followed_by(column._bounded, more.bounded)
    return replace(column, value=value, low=low, high=high, _bounded=bounded)


def _of_rows(column: Estimate, rows: Any, layout: MeasureLayout) -> Estimate:
    value, low, high = column.value[rows], column.low[rows], column.high[rows]
    if layout.is_total:  # whose ends were rounded to whole steps
        low, high = np.where(low == 0, 0, low - layout.step / 2), high + layout.step / 2
    bounded = column._bounded and _of_rows(column._bounded, rows, layout)
    return replace(column, value=value, low=low, high=high, _bounded=bounded)


def _ratio(a: Estimate, b: Estimate, correlation: Floats) -> Ends:
    x, y = (np.maximum(side.value - side.low, side.high - side.value) for side in (a, b))
    # (a - r b)^2 <= x^2 - 2 r correlation x y + r^2 y^2 is p r^2 - 2 q r + s <= 0.
    p, q, s = b.value**2 - y**2, a.value * b.value - correlation * x * y, a.value**2 - x**2
    value, *widest = _ratio_at_worst(a, b)
    low, high = ratio_bounds(p, q, s, p > 0, widest)
    return value, low, high


def _ratio_at_worst(a: Estimate, b: Estimate) -> Ends:
    """A ratio to a value of 0 is NaN."""
    with np.errstate(divide="ignore", invalid="ignore"):
        value = np.where(b.value == 0, np.nan, a.value / b.value)
        corners = np.array([top / bottom for top in (a.low, a.high) for bottom in (b.low, b.high)])
    endless = ((b.low < 0) & (b.high >= 0)) | (b.high == 0)
    corners = np.nan_to_num(corners, nan=0, posinf=np.inf, neginf=-np.inf)
    return (
        value,
        np.where(endless, -np.inf, corners.min(axis=0)),
        np.where(endless, np.inf, corners.max(axis=0)),
    )
