"""What an analyst asks of a `table`."""

import math
from collections.abc import Sequence
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

from hushsketch.core.comparing import comparable
from hushsketch.core.compound import compound_key
from hushsketch.core.estimate import DEFAULT_CONFIDENCE, Estimate, scalars
from hushsketch.core.reader import Answer, Reader
from hushsketch.core.released import Released
from hushsketch.sketches.table.adding import added_rows
from hushsketch.sketches.table.comparison import MeasureColumns, TableComparison
from hushsketch.sketches.table.edits import shared_measures
from hushsketch.sketches.table.layout import (
    COARSE,
    PARAMS,
    MeasureLayout,
    key_fields,
)
from hushsketch.sketches.table.questions import (
    COMPARISONS,
    QUESTIONS,
    TableQuestion,
    measure_named,
    measure_of,
    parse_comparison,
    parse_question,
)
from hushsketch.sketches.table.ratios import ratio_of
from hushsketch.sketches.table.rows import TableRows
from hushsketch.sketches.table.subtotals import Subtotals
from hushsketch.support.errors import QueryError
from hushsketch.support.keys import canonical_key

if TYPE_CHECKING:
    import pandas as pd


class TableSide(Reader):
    """One side of a comparison: a table, or one row that all of the other side is compared with."""

    QUESTIONS = QUESTIONS
    COMPARISONS = COMPARISONS
    CORRECTS_ITSELF = True

    def __init__(self, released: Released, table: TableRows, row: str | None = None) -> None:
        super().__init__(released)
        self._table, self._row = table, row

    def __sub__(self, other: "TableSide") -> TableComparison:
        """Each measure here less that there. It describes these data, and is no test.

        To test whether arms differ by more than chance, use `experiment`.

        >>> change = (today["sales"] - yesterday["sales"]).measure("revenue")
        >>> round(change["tea"].value, -3)
        8000.0
        """
        return self._against(other, is_ratio=False)

    def __truediv__(self, other: "TableSide") -> TableComparison:
        """Each measure here over that there. It describes these data, and is no test.

        If the measure there may be 0, the interval is endless. To test arms, use `experiment`.
        """
        return self._against(other, is_ratio=True)

    def kept(
        self, confidence: float = DEFAULT_CONFIDENCE, measure: str | None = None
    ) -> Estimate | None:
        """The share that bounding kept of a measure, or None if nothing bounds it.

        Args:
            confidence: The chance that the interval holds the exact share.
            measure: The default is one that can't be corrected, or else the one that kept least.
        """
        table = self._table
        names = table.measures if measure is None else [measure_named(measure, table.layouts).name]
        shares = filter(None, (table.kept(name, confidence) for name in names))
        return min(
            shares, key=lambda share: (share.low > 0, share.high >= 1, share.value), default=None
        )

    def ask(self, question: str, confidence: float = DEFAULT_CONFIDENCE) -> list[Answer]:
        text = question if self._row is None else f"{question}[{self._row}]"
        asked = parse_question(text, self._table.layouts)
        table, name, last = self._table, self._table.others_name, []
        if asked.control is not None:
            return self._answers(asked, *self._experiment(asked.measure, asked.control, confidence))
        if asked.over:
            return self._answers(
                asked, self._ratio(asked.measure, asked.over, confidence), table.places
            )
        if asked.is_variance:
            return self._answers(asked, table.variance(asked.measure, confidence), table.places)
        if asked.key in (None, name) and (others := table.others(asked.measure, confidence)):
            last = [
                Answer(asked.label(name, True), others, ((name,) * len(table.by), asked.column))
            ]
            if asked.key:
                return last
        column = table.column(asked.measure, asked.quantile, confidence)
        return self._answers(asked, column, table.places) + last

    def compare(
        self, other: Reader, question: str, confidence: float = DEFAULT_CONFIDENCE
    ) -> list[Answer]:
        is_ratio, asked = parse_comparison(question, self._table.layouts)
        both = self._against(other, is_ratio)
        column = both._column(asked.measure, asked.quantile, confidence)
        return self._answers(asked, column, both._places)

    def usual_questions(self) -> list[str]:
        questions = []
        for name in self._table.measures:
            has_quantiles = self._table.layouts[name].bins
            questions += [f"{name}:0.5", f"{name}:0.9"] if has_quantiles else [name]
        return questions

    def usual_comparisons(self) -> list[str]:
        return self.usual_questions()

    @cached_property
    def _kept(self) -> None:
        """Each measure has its own."""

    def _ratio(self, top: MeasureLayout, bottom: MeasureLayout, confidence: float) -> Estimate:
        columns = (self._table.column(each, 0.5, confidence) for each in (top, bottom))
        least = -math.inf if top.may_be_negative or bottom.may_be_negative else 0
        return ratio_of(next(columns), next(columns), least)

    def _experiment(
        self, layout: MeasureLayout, control: Any, confidence: float, looks: int | None = None
    ) -> tuple[Estimate, dict[str, int]]:
        """For every row, and the places of those but the control."""
        places = dict(self._table.places)
        place = places.pop(self._row_name(control, places))
        if not places:
            raise QueryError("an experiment needs two arms; group this table `by` each unit's arm")
        return self._table.experiment(layout, place, looks, confidence), places

    def _against(self, other: object, is_ratio: bool) -> TableComparison:
        other = comparable(self, other, ["by"])
        return TableComparison(self._table, self._row, other._table, other._row, is_ratio)

    def _row_name(self, key: Any, rows: dict[str, int]) -> str:
        try:
            key = compound_key(key) if isinstance(key, tuple | list) else key
            name = key if len(self._table.by) > 1 and isinstance(key, str) else canonical_key(key)
        except ValueError as error:
            raise QueryError(str(error)) from None
        if name not in rows:
            raise QueryError(f"this table has no row {name!r}; it is not listed, or too rare")
        return name

    def _answers(
        self, asked: TableQuestion, column: Estimate, rows: dict[str, int]
    ) -> list[Answer]:
        keys = list(rows) if asked.key is None else [self._row_name(asked.key, rows)]
        results, by = scalars(column, [rows[key] for key in keys]), self._table.by
        return [
            Answer(asked.label(key, bool(by)), result, (key_fields(key, by), asked.column))
            for key, result in zip(keys, results, strict=True)
        ]


class TableReader(TableSide, MeasureColumns):
    """Measures by key.

    Attributes:
        by: The fields that it is grouped by.
        keys: Its rows, each text or, with several fields, a tuple.
        measures: The names of its columns.
        windows: For each row, how many of the windows that were added hold it. A key that isn't
            public has the value of the windows that named it, and an interval that allows for all.
    """

    PARAMS = PARAMS

    def __init__(self, released: Released) -> None:
        super().__init__(released, table := TableRows(released))
        self.by, self.keys, self.windows = table.by, table.keys, table.windows
        self.measures, shapes = table.measures, {}
        for name, layout in table.layouts.items():
            shapes[f"{name}/rows"] = len(self.keys), layout.cells
            if layout.bins:
                shapes[f"{name}/{COARSE}"] = len(self.keys), layout.groups
        self.require_shapes(shapes)

    @classmethod
    def added(cls, parts: Sequence[Released]) -> Released:
        """The sum over disjoint windows, with a row for each key that any of them holds."""
        return added_rows(parts)

    def join(self, parts: Sequence[Released]) -> None:
        self._table = Subtotals([self._table.released, *parts]).levels[0]

    def subtotal(self, by: Sequence[str] | None) -> "TableReader":
        """The table of one of the job's `subtotals`, which answers all that this one does.

        Args:
            by: Its fields, in any order. With none, it is the grand total.
        """
        if (level := self._table.level(by)) is self._table:
            return self
        reader = TableReader(level.released)
        reader._table, reader._source = level, self._source
        return reader

    def ratio(
        self,
        top: str,
        bottom: str,
        confidence: float = DEFAULT_CONFIDENCE,
        by: Sequence[str] | None = None,
    ) -> Estimate:
        """One measure over another, for every row. If the second may be 0, the interval is open.

        A row that is mostly noise has a value near the whole table's ratio.

        Args:
            top: One of `measures`, such as revenue.
            bottom: Another, such as orders.
            confidence: The chance that an interval holds the exact answer.
            by: The fields of one of the job's `subtotals`.
        """
        table = self.subtotal(by)
        layouts = table._table.layouts
        return table._ratio(measure_named(top, layouts), measure_named(bottom, layouts), confidence)

    def variance(
        self, name: str, confidence: float = DEFAULT_CONFIDENCE, by: Sequence[str] | None = None
    ) -> Estimate:
        """The variance of units' totals, for every row.

        Args:
            name: A `per_unit` measure.
            confidence: The chance that an interval holds the exact answer.
            by: The fields of one of the job's `subtotals`.
        """
        table = self.subtotal(by)._table
        return table.variance(measure_of("per_unit", name, table.layouts), confidence)

    def experiment(
        self,
        name: str,
        control: Any,
        confidence: float = DEFAULT_CONFIDENCE,
        by: Sequence[str] | None = None,
        looks: int | None = None,
    ) -> Estimate:
        """Each other arm's mean less the control's, in a table whose rows are random arms.

        Unlike other answers, it is about the population that the units were drawn from. Its
        interval covers their sampling too, and holds at all the looks together, so you may stop
        as soon as it excludes 0.

        Args:
            name: A `per_unit` measure. With bounds of [0, 1] its mean is a conversion rate.
            control: The key of the control arm.
            confidence: The chance that an arm's intervals hold the true difference at every look.
            by: The fields of one of the job's `subtotals`.
            looks: How often you will read it. The default is once for each window of the
                `time.running` span, or else 30.
        """
        if looks is not None and not (isinstance(looks, Integral) and looks >= 1):
            raise QueryError(f"`looks` is a whole number from 1 up; got {looks!r}")
        table = self.subtotal(by)
        layout = measure_of("per_unit", name, table._table.layouts)
        column, places = table._experiment(layout, control, confidence, looks)
        return column[[*places.values()]]

    @classmethod
    def across_edit(cls, parts: Sequence[Released]) -> Sequence[Released]:
        """Each with only the measures that all of them have."""
        return shared_measures(parts)

    def to_pandas(self, confidence: float = DEFAULT_CONFIDENCE) -> "pd.DataFrame":
        """A row for each key, and the columns NAME, NAME_low and NAME_high for each measure.

        Where a key is missing from some of the windows, `windows` counts those that hold it.

        Args:
            confidence: The chance that an interval holds the exact answer.
        """
        frame = super().to_pandas(confidence)
        if (self.windows < self.released.windows).any() and "windows" not in frame:
            frame["windows"] = self.windows
        return frame

    def others(self, name: str, confidence: float = DEFAULT_CONFIDENCE) -> Estimate:
        """A count or a sum over all the keys that were too rare to name.

        Args:
            name: One of `measures`.
            confidence: The chance that the interval holds the exact answer.
        """
        found = self._table.others(measure_named(name, self._table.layouts), confidence)
        if found is None:
            raise QueryError(
                f"this summary doesn't tell {name!r} for other keys; that takes a count or a sum "
                "under a `limit`, in a table that finds its keys"
            )
        return found

    def segment(self, label: Any) -> TableSide:
        """One row, to compare with another or with all: `sales / sales.segment("France")`.

        That describes these data, and is no test. To test arms, use `experiment`.

        Args:
            label: The row's key.
        """
        part = TableSide(self.released, self._table, self._row_name(label, self._table.places))
        part._source = self._source
        return part

    def _column(self, layout: MeasureLayout, q: float, confidence: float) -> Estimate:
        return self._table.column(layout, q, confidence)
