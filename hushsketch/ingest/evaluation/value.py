"""A column of values of any kind, and the logic of nulls and failures."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hushsketch.ingest.cells import Mask

States = NDArray[np.uint8]

KNOWN, NULL, FAILED = range(3)  # where several meet, the last wins


class Value(NamedTuple):
    """Text is an Arrow array, and numbers and times are tuples of arrays.

    The data of a row that isn't known means nothing.
    """

    data: Any
    states: States

    @property
    def holds(self) -> Mask:
        return self.data & (self.states == KNOWN)

    def at(self, rows: slice | NDArray[np.int64]) -> "Value":
        data = self.data
        if isinstance(data, tuple):
            return Value(type(data)(*(each[rows] for each in data)), self.states[rows])
        return Value(data[rows] if isinstance(rows, slice) else data.take(rows), self.states[rows])

    def failing(self, rows: Mask) -> "Value":
        """What is null stays so."""
        if not rows.any():
            return self
        return Value(self.data, self.states + (rows & (self.states == KNOWN)) * np.uint8(FAILED))


def result_of(data: Any, *operands: Value) -> Value:
    return Value(data, reduce(np.maximum, (each.states for each in operands)))


def stacked(values: Sequence[Value]) -> Value:
    if len(values) == 1:
        return values[0]
    parts, states = zip(*values, strict=True)
    data: Any
    if isinstance(parts[0], tuple):
        data = type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))
    else:
        data = (pa.concat_arrays if isinstance(parts[0], pa.Array) else np.concatenate)(parts)
    return Value(data, np.concatenate(states))


def settled_by(truth: bool, values: Sequence[Value]) -> Value:
    """`or` is settled by a true value, and `and` by a false one."""
    settled = reduce(np.logical_or, ((v.data == truth) & (v.states == KNOWN) for v in values))
    return Value(settled == truth, result_of(None, *values).states * ~settled)


def case(tests: Sequence[Value], results: Sequence[Value]) -> Value:
    """The last result has no test."""
    count = len(results[0].states)
    choices, undecided = np.zeros(count, np.int16), np.ones(count, np.bool_)
    failed = np.zeros(count, np.bool_)
    for test in tests:
        failed |= undecided & (test.states == FAILED)
        undecided &= ~test.holds
        choices += undecided
    data, states = stacked(results).at(choices * np.int64(count) + np.arange(count))
    return Value(data, np.maximum(states, failed * np.uint8(FAILED)))


def coalesce(values: Sequence[Value]) -> Value:
    present = (each.states != NULL for each in values[:-1])
    return case([Value(each, np.zeros(len(each), np.uint8)) for each in present], values)


def as_numpy(values: pa.Array) -> NDArray[Any]:
    return values.to_numpy(zero_copy_only=False)
