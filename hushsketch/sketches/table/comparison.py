"""Differences and ratios of two tables' measures, row by row.

Counts and sums have near-normal errors. A difference's margins then add as errors of a known
correlation do (Zou and Donner 2008), and a ratio r has the interval in which a - r b is within its
noise of zero (Fieller 1954). For other measures the two intervals are combined at their worst.
"""

import warnings
from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from hushsketch.core.comparing import (
    comparable,
    exact_variance,
    shared_variance,
    warn_of_other_limits,
)
from hushsketch.core.estimate import DEFAULT_CONFIDENCE, Estimate, check_confidence
from hushsketch.core.reader import Answer, Reader
from hushsketch.sketches.table.estimates import Ends, Floats
from hushsketch.sketches.table.questions import (
    COMPARISONS,
    QUESTIONS,
    check_quantile,
    measure_named,
    parse_comparison,
)
from hushsketch.summary.summaries import GapWarning
from hushsketch.support.errors import QueryError, naming_the_install

if TYPE_CHECKING:
    import pandas as pd

    from hushsketch.sketches.table.reader import TableReader

_NOT_LINEAR = ("mean", "quantiles")
_MEANING = ("kind", "bounds")  # what two measures must share to be compared


class ComparedRows(Reader):
    """Some of a table's rows, as one side of a comparison."""

    COMPARISONS = COMPARISONS

    def __sub__(self, other: "ComparedRows") -> "TableComparison":
        """Each measure here less that there, for the rows that both have.

        >>> (today["sales"] - yesterday["sales"]).measure("revenue")  # doctest: +SKIP
        """
        return TableComparison(self, other, is_ratio=False)

    def __truediv__(self, other: "ComparedRows") -> "TableComparison":
        """Likewise each measure here over that there. If that may be 0, the interval is endless."""
        return TableComparison(self, other, is_ratio=True)

    def compare(
        self, other: Reader, question: str, confidence: float = DEFAULT_CONFIDENCE
    ) -> list[Answer]:
        table = self._side[0]
        is_ratio, asked = parse_comparison(question, table._measures)
        both = TableComparison(self, other, is_ratio)
        column = both._combined(asked.measure.name, asked.quantile, confidence)
        return table._answers(asked, column, {name: row for row, name in enumerate(both._names)})

    def usual_comparisons(self) -> list[str]:
        return self.usual_questions()

    @property
    @abstractmethod
    def _side(self) -> tuple["TableReader", str | None]:
        """The table, and the name of the row if it is only one."""


class TableRow(ComparedRows):
    """One row, which every row of the other side is compared with."""

    QUESTIONS = QUESTIONS

    def __init__(self, table: "TableReader", name: str) -> None:
        super().__init__(table.released)
        self._table, self._name, self._source = table, name, table._source

    def ask(self, question: str, confidence: float = DEFAULT_CONFIDENCE) -> list[Answer]:
        return self._table.ask(f"{question}[{self._name}]", confidence)

    def usual_questions(self) -> list[str]:
        return self._table.usual_questions()

    def kept(self, confidence: float = DEFAULT_CONFIDENCE) -> Estimate | None:
        return self._table.kept(confidence)

    @cached_property
    def _kept(self) -> None:
        """Each measure has its own."""

    @property
    def _side(self) -> tuple["TableReader", str | None]:
        return self._table, self._name


class TableComparison:
    """The difference or the ratio of two tables.

    Attributes:
        keys: The rows that both have. Others are left out, with a `GapWarning`.
        measures: The names of the columns that both have.
    """

    def __init__(self, first: ComparedRows, second: object, is_ratio: bool) -> None:
        (ours, one), (theirs, other) = first._side, comparable(first, second, ["by"])._side
        self._tables, self._is_ratio = (ours, theirs), is_ratio
        if other is not None:
            pairs = [(name, other) for name in (ours._all_rows if one is None else [one])]
        elif one is not None:
            pairs = [(one, name) for name in theirs._all_rows]
        else:
            pairs = [(name, name) for name in ours._all_rows if name in theirs._all_rows]
            if lone := len(ours._all_rows) + len(theirs._all_rows) - 2 * len(pairs):
                message = f"{lone:,} of the keys are on one side only, and are left out"
                warnings.warn(message, GapWarning, stacklevel=3)
        self._rows = [
            np.array([table._all_rows[pair[side]] for pair in pairs], np.intp)
            for side, table in enumerate(self._tables)
        ]
        named = int(one is not None and other is None)
        self._names = [pair[named] for pair in pairs]
        self._same_row = np.array([a == b for a, b in pairs], bool)
        self.keys = [self._tables[named].keys[row] for row in self._rows[named]]
        self.measures = tuple(name for name in ours.measures if name in theirs.measures)

    def measure(self, name: str, confidence: float = DEFAULT_CONFIDENCE) -> Estimate:
        """For every row, whose keys are in `labels`. Of quantiles, the medians are compared.

        Args:
            name: One of `measures`.
            confidence: The chance that an interval holds the exact answer.
        """
        return self._combined(name, 0.5, confidence)

    def quantile(self, name: str, q: float, confidence: float = DEFAULT_CONFIDENCE) -> Estimate:
        """For every row, whose keys are in `labels`.

        Args:
            name: A measure of `quantiles`.
            q: Between 0 and 1, such as 0.95.
            confidence: The chance that an interval holds the exact answer.
        """
        layout = measure_named(name, self._tables[0]._measures)
        return self._combined(name, check_quantile(layout, q), confidence)

    def to_pandas(self, confidence: float = DEFAULT_CONFIDENCE) -> "pd.DataFrame":
        """A row for each key, and the columns NAME, NAME_low and NAME_high for each measure.

        Args:
            confidence: The chance that an interval holds the exact answer.
        """
        answers = {name: self.measure(name, confidence) for name in self.measures}
        return as_frame(answers, self.keys, self._tables[0].by)

    def _combined(self, name: str, q: float, confidence: float) -> Estimate:
        ours, theirs = (measure_named(name, table._measures) for table in self._tables)
        for part in _MEANING:
            if getattr(ours, part) != getattr(theirs, part):
                raise QueryError(
                    f"the two measures named {name!r} differ in their {part} "
                    f"({getattr(ours, part)} and {getattr(theirs, part)}), so they can't be "
                    "compared; compare summaries that were made with the same settings"
                )
        limits = (table.released.facts.get("limits", {}).get(name, ()) for table in self._tables)
        warn_of_other_limits(*limits)
        a, b = self._columns(name, q, (1 + check_confidence(confidence)) / 2)
        ends = _ratio_at_worst(a, b) if self._is_ratio else _difference(a, b, -1)
        if ours.kind not in _NOT_LINEAR:
            correlation = self._correlation(f"{name}/rows")
            combine = _ratio if self._is_ratio else _difference
            a, b = self._columns(name, q, confidence)
            closer = combine(a, b, np.nan_to_num(correlation))
            ends = tuple(np.where(np.isnan(correlation), ends, closer))
        value, low, high = ends
        if self._is_ratio and ours.kind != "sum" and not (ours.bounds and ours.bounds[0] < 0):
            low = np.maximum(low, 0)
        kept = min((side.kept for side in (a, b) if side.kept is not None), default=None)
        return Estimate(
            value, np.fmin(low, value), np.fmax(high, value), confidence, self.keys, kept
        )

    def _columns(self, name: str, q: float, confidence: float) -> list[Estimate]:
        columns = []
        for table, rows in zip(self._tables, self._rows, strict=True):
            whole = table._column(layout := table._measures[name], q, confidence)
            value, low, high = whole.value[rows], whole.low[rows], whole.high[rows]
            if layout.kind not in _NOT_LINEAR:  # whose ends were rounded to whole steps
                low, high = np.where(low == 0, 0, low - layout.step / 2), high + layout.step / 2
            columns.append(replace(whole, value=value, low=low, high=high))
        return columns

    def _correlation(self, statistic: str) -> Floats:
        """For each row. It is NaN, for unknown, if the row may hold only some of the noise."""
        first, second = (table.released.statistics[statistic] for table in self._tables)
        if not (shared := shared_variance(first, second)):
            return np.zeros(len(self._same_row))
        public = self._tables[0].released.blueprint.params["keys"] is not None
        known = shared / np.sqrt(exact_variance(first) * exact_variance(second))
        return np.where(self._same_row, known if public else np.nan, 0)


def as_frame(answers: dict[str, Estimate], keys: list[Any], by: tuple[str, ...]) -> "pd.DataFrame":
    with naming_the_install():
        import pandas as pd

    columns: dict[str, Any] = {}
    for name, answer in answers.items():
        columns |= {name: answer.value, f"{name}_low": answer.low, f"{name}_high": answer.high}
    if len(by) > 1:
        return pd.DataFrame(columns, pd.MultiIndex.from_tuples(keys, names=by))
    return pd.DataFrame(columns, pd.Index(keys, name=next(iter(by), None)))


def _difference(a: Estimate, b: Estimate, correlation: Any) -> Ends:
    def joined(x: Floats, y: Floats) -> Floats:
        return np.sqrt(np.maximum(x**2 + y**2 - 2 * correlation * x * y, 0))

    value = a.value - b.value
    under, over = (
        joined(a.value - a.low, b.high - b.value),
        joined(a.high - a.value, b.value - b.low),
    )
    return value, value - under, value + over


def _ratio(a: Estimate, b: Estimate, correlation: Floats) -> Ends:
    x, y = (np.maximum(side.value - side.low, side.high - side.value) for side in (a, b))
    # (a - r b)^2 <= x^2 - 2 r correlation x y + r^2 y^2 is p r^2 - 2 q r + s <= 0.
    p, q, s = b.value**2 - y**2, a.value * b.value - correlation * x * y, a.value**2 - x**2
    root, divisor = np.sqrt(np.maximum(q**2 - p * s, 0)), np.where(p > 0, p, 1)
    value, least, most = _ratio_at_worst(a, b)
    low, high = np.where(p > 0, [(q - root) / divisor, (q + root) / divisor], [least, most])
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
