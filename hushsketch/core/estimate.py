"""An answer with its interval."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, repeat
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hushsketch.support.display import ShownAsHtml
from hushsketch.support.errors import QueryError, naming_the_install
from hushsketch.support.text import format_number, printable

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_CONFIDENCE = 0.95
_SHOWN = 8


@dataclass(frozen=True, eq=False)
class Estimate(ShownAsHtml):
    """An answer and its interval. `float(estimate)` is the value.

    It is about the data as recorded. The interval covers noise, sampling, hashing, approximation
    and what bounding took from each unit, but for what the few largest units add beyond the size
    of the next. Clamping is part of the question, and skipped records aren't counted. An end is
    infinite where the summary sets no bound.

    A batch has a length, and is indexed by position, slice, mask or label. A whole number is always
    a position. numpy and format specifications see only the values.

    >>> value = np.array([7.0, 9.0])
    >>> sales = Estimate(value, value - 1, value + 1, labels=["a", "b"])
    >>> sales["b"]
    9 (95%: 8 to 10)
    >>> sales[np.argsort(sales)[::-1]].labels
    ['b', 'a']
    >>> f"{sales[0]:.2f}"
    '7.00'

    Attributes:
        value: A float, or an array for a batch of queries.
        low: The interval's lower end, in the same shape.
        high: Its upper end.
        confidence: The chance that an interval holds the exact answer, each on its own.
        labels: A name for each query of a batch, or None.
        kept: About what share of the recorded events bounding kept, or None. It can be far off,
            so show `reader.kept()`, which has an interval.
    """

    value: Any
    low: Any
    high: Any
    confidence: float = DEFAULT_CONFIDENCE
    labels: Any = None
    kept: float | None = None
    _bounded: "Estimate | None" = None

    @property
    def bounded(self) -> "Estimate":
        """The same answer about only what bounding kept. Without a unit it is this one."""
        return self._bounded or self

    @property
    def shape(self) -> tuple[int, ...]:
        """That of `value`, which is `()` for one answer."""
        return np.shape(self.value)

    @property
    def ndim(self) -> int:
        """The number of axes of `value`."""
        return len(self.shape)

    def to_pandas(self) -> "pd.DataFrame":
        """A DataFrame of `value`, `low` and `high`, indexed by `labels`."""
        with naming_the_install():
            import pandas as pd

        columns = {name: np.ravel(getattr(self, name)) for name in ("value", "low", "high")}
        return pd.DataFrame(columns, index=None if self.labels is None else list(self.labels))

    def __float__(self) -> float:
        return float(np.asarray(self.value).item())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.value, dtype, copy=copy)

    def __bool__(self) -> bool:
        """An answer is there, whatever its value or its length."""
        return True

    def __len__(self) -> int:
        self._require_batch()
        return self.shape[0]

    def __iter__(self) -> Iterator["Estimate"]:
        self._require_batch()
        return map(self._at, self._places())

    def __contains__(self, label: object) -> bool:
        return self.labels is not None and any(label == each for each in self.labels)

    def __getitem__(self, index: Any) -> "Estimate":
        self._require_batch()
        if isinstance(index, list) and index and all(map(self._is_label, index)):
            return self._at(np.array([self._place_of(label) for label in index]))
        return self._at(self._place_of(index) if self._is_label(index) else self._places()[index])

    def __format__(self, specification: str) -> str:
        if not specification:
            return repr(self)
        if not self.ndim:
            return format(float(self), specification)
        formatter: Any = {"all": lambda value: format(value, specification)}
        return np.array2string(np.asarray(self.value), separator=", ", formatter=formatter)

    def _require_batch(self) -> None:
        if not self.ndim:
            raise TypeError("this Estimate is one answer; use its `value`, `low` and `high`")

    def _places(self) -> NDArray[np.intp]:
        return np.arange(np.size(self.value)).reshape(self.shape)

    def _is_label(self, index: Any) -> bool:
        if not isinstance(index, tuple):
            return isinstance(index, str | float)
        is_position = all(isinstance(each, Integral | slice) or each is ... for each in index)
        return not (is_position and len(index) <= self.ndim)

    def _place_of(self, label: Any) -> int:
        labels = () if self.labels is None else self.labels
        places = [place for place, each in enumerate(labels) if each == label]
        if len(places) != 1:
            raise QueryError(
                f"{len(places) or 'no'} answers have the label {label!r}; choose one of `labels`, "
                "or index by position"
            )
        return places[0]

    def _at(self, places: Any) -> "Estimate":
        """`places` count through all axes, as `labels` do."""
        value, low, high = (
            np.broadcast_to(each, self.shape).flat[places]
            for each in (self.value, self.low, self.high)
        )
        bounded, labels = self._bounded and self._bounded._at(places), None
        if not np.ndim(places):
            value, low, high = float(value), float(low), float(high)
        elif self.labels is not None:
            labels = [self.labels[place] for place in places.ravel().tolist()]
        return Estimate(value, low, high, self.confidence, labels, self.kept, bounded)

    def __repr__(self) -> str:
        level = f"{100 * self.confidence:.10g}%"
        if not np.ndim(self.value):
            return _written(self.value, self.low, self.high, level)
        rows = zip(np.ravel(self.value), np.ravel(self.low), np.ravel(self.high), strict=True)
        lines = [_written(*row, level) for row in islice(rows, _SHOWN)]
        if self.labels is not None:
            labelled = zip(self.labels, lines, strict=False)
            lines = [f"{printable(str(label))}: {line}" for label, line in labelled]
        more = ["..."] if np.size(self.value) > _SHOWN else []
        return "\n  ".join([f"Estimate of shape {np.shape(self.value)}", *lines, *more])


def scalars(batch: Estimate, rows: Any = slice(None)) -> list[Estimate]:
    """An estimate for each query of a batch, or for those in these rows."""
    ends = np.column_stack([batch.value[rows], batch.low[rows], batch.high[rows]]).tolist()
    confidence, kept = batch.confidence, batch.kept
    bounded = scalars(batch._bounded, rows) if batch._bounded else repeat(None)
    return [
        Estimate(value, low, high, confidence, None, kept, each)
        for (value, low, high), each in zip(ends, bounded, strict=False)
    ]


def check_confidence(confidence: float) -> float:
    if not (isinstance(confidence, Real) and 0 < float(confidence) < 1):
        raise QueryError(f"confidence must lie between 0 and 1, such as 0.95; got {confidence!r}")
    return confidence


def check_share(q: object) -> float:
    if not (isinstance(q, Real) and 0 <= float(q) <= 1):
        raise QueryError(f"a quantile lies between 0 and 1, such as 0.95; got {q!r}")
    return float(q)


def _written(value: float, low: float, high: float, level: str) -> str:
    return f"{format_number(value)} ({level}: {format_number(low)} to {format_number(high)})"
