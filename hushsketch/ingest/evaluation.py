"""Evaluates formulas on a batch. Every operation works row by row, and none raises for a row.

A value is known, null or failed. Null is SQL's: it spreads, and `is null` and `coalesce` see it.
A failure, such as a division by zero or text where a number should be, spreads too, but nothing
turns it into a value. Only a `case`, `and` or `or` that is settled without it passes over it.
"""

import operator
from collections.abc import Callable
from datetime import UTC, datetime, tzinfo
from functools import reduce
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hushsketch.config.expressions.kinds import Formula
from hushsketch.core.events import Keys
from hushsketch.core.tokens import joined
from hushsketch.ingest.cells import MAX_RECORD_BYTES, NUMBER, TEXT, Cells
from hushsketch.ingest.values.keys import EXACT_BELOW, read_keys
from hushsketch.ingest.values.numbers import read_numbers
from hushsketch.ingest.values.times import TimeReader
from hushsketch.support.instants import BEGINNING, from_millis, to_millis

Mask = NDArray[np.bool_]

KNOWN, NULL, FAILED = range(3)  # where several meet, the last wins

_DAY, _ZONE_STEP = 86_400_000, 900_000
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "%": np.fmod},
    **{"abs": np.abs, "floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "sqrt": np.sqrt},
    **{"ln": np.log, "power": np.power},
    "least": lambda *values: reduce(np.minimum, values),
    "greatest": lambda *values: reduce(np.maximum, values),
    "round": lambda x, n: np.trunc(x * 10.0**n + np.copysign(0.5, x)) / 10.0**n,
}
_COMPARISONS = {
    "=": (operator.eq, pc.equal),
    "!=": (operator.ne, pc.not_equal),
    "<": (operator.lt, pc.less),
    "<=": (operator.le, pc.less_equal),
    ">": (operator.gt, pc.greater),
    ">=": (operator.ge, pc.greater_equal),
}
_CALENDAR: dict[str, Callable[[Any], Any]] = {
    "year": lambda local: local.astype("M8[Y]").astype(int) + 1970,
    "month": lambda local: local.astype("M8[M]").astype(int) % 12 + 1,
    "day": lambda local: (local.astype("M8[D]") - local.astype("M8[M]")).astype(int) + 1,
    "hour": lambda local: local.astype("M8[h]").astype(int) % 24,
    "minute": lambda local: local.astype("M8[m]").astype(int) % 60,
    "weekday": lambda local: (local.astype("M8[D]").astype(int) + 3) % 7 + 1,
}
_FILLERS = {"number": 0.0, "truth": False, "time": 0, "text": ""}


class Value(NamedTuple):
    """Text is an Arrow array, and a time the milliseconds on the job's local clock since 1970."""

    data: Any
    states: NDArray[np.uint8]

    @property
    def holds(self) -> Mask:
        return self.data & (self.states == KNOWN)


class FieldSource(Protocol):
    """A batch's own fields. Each reader gives the values, and which are usable."""

    def __len__(self) -> int: ...

    def absent(self, name: str) -> Mask: ...

    def numbers(self, name: str) -> tuple[Any, Mask]: ...

    def keys(self, name: str) -> tuple[Any, Mask]: ...

    def times(self, name: str) -> NDArray[np.int64]: ...


class Evaluator:
    def __init__(self, source: FieldSource, zone: tzinfo) -> None:
        self._source, self._zone, self._count = source, zone, len(source)
        self._known: dict[Formula, Value] = {}

    def value(self, formula: Formula) -> Value:
        if formula not in self._known:
            with np.errstate(all="ignore"):
                data, states = self._computed(formula)
            if formula.kind == "number":
                finite = np.isfinite(data)
                data, states = np.where(finite, data, 0.0), _failing(states, ~finite)
            self._known[formula] = Value(data, states)
        return self._known[formula]

    def numbers(self, formula: Formula) -> tuple[NDArray[np.float64], Mask]:
        data, states = self.value(formula)
        return data, states == KNOWN

    def keys(self, formula: Formula) -> tuple[Keys, Mask]:
        data, states = self.value(formula)
        keys, usable = read_keys(_cells(data, TEXT))
        return keys, usable & (states == KNOWN)

    def _computed(self, formula: Formula) -> tuple[Any, Any]:
        operation, arguments = formula.operation, formula.arguments
        if operation == "constant":
            return self._constant(formula.kind, *arguments)
        if operation == "field":
            return self._field(formula.kind, *arguments)
        if operation == "is_absent":
            return self._source.absent(*arguments), np.zeros(self._count, np.uint8)
        if operation == "in" and all(each.operation == "constant" for each in arguments[1:]):
            return self._among(*arguments)
        values = [self.value(each) for each in arguments]
        match operation:
            case "and" | "or":
                return _settled_by(operation == "or", values)
            case "in":
                return _settled_by(True, [_compared("=", values[0], each) for each in values[1:]])
            case "is_null":
                return values[0].states == NULL, values[0].states * (values[0].states == FAILED)
            case "coalesce":
                return reduce(lambda a, b: _either(a.states != NULL, a, b), values)
            case "case":
                otherwise = values.pop() if len(values) % 2 else self._constant(formula.kind, None)
                for test, result in reversed(list(zip(values[::2], values[1::2], strict=True))):
                    data, states = _either(test.holds, result, otherwise)
                    otherwise = Value(data, np.where(test.states == FAILED, test.states, states))
                return otherwise
            case "cast":
                return self._cast(values[0], arguments[0].kind, formula.kind)
            case "concat":
                return _concatenated(values)
            case sign if sign in _COMPARISONS:
                return _compared(sign, *values)
        constants = [each.arguments[0] for each in arguments[1:]]
        data = _applied(operation, [each.data for each in values], constants)
        return data, reduce(np.maximum, (each.states for each in values))

    def _constant(self, kind: str, value: Any) -> Value:
        states = np.full(self._count, NULL if value is None else KNOWN, np.uint8)
        value = _FILLERS[kind] if value is None else self._plain(value)
        if kind == "text":
            return Value(pa.repeat(pa.scalar(value, pa.large_string()), self._count), states)
        return Value(np.full(self._count, value), states)

    def _plain(self, value: Any) -> Any:
        if not isinstance(value, datetime):
            return value
        local = value.astimezone(self._zone) if value.tzinfo else value
        return to_millis(local.replace(tzinfo=UTC))

    def _field(self, kind: str, name: str) -> tuple[Any, Any]:
        states = self._source.absent(name) * np.uint8(NULL)
        if kind == "number":
            data, usable = self._source.numbers(name)
        elif kind == "time":
            data, usable = self._local(self._source.times(name))
        else:
            keys, usable = self._source.keys(name)
            data = _texts(Keys(keys.data, keys.starts, np.where(usable, keys.ends, keys.starts)))
            if kind == "truth":
                data, usable = _truths(data)
        return data, _failing(states, ~usable)

    def _among(self, formula: Formula, *listed: Formula) -> tuple[Any, Any]:
        data, states = self.value(formula)
        values = [self._plain(each.arguments[0]) for each in listed]
        known = [value for value in values if value is not None]
        if formula.kind == "text":
            found = _array(pc.is_in(data, pa.array(known, pa.large_string())))
        else:
            found = np.isin(data, known)
        return found, np.maximum(states, (~found & (None in values)) * np.uint8(NULL))

    def _cast(self, value: Value, kind: str, wanted: str) -> tuple[Any, Any]:
        data, states = value
        if (kind, wanted) == ("number", "text"):
            states = _failing(states, np.abs(data) >= EXACT_BELOW)
        if wanted == "text":
            return _written(data, kind), states
        if wanted == "number" and kind != "text":
            return data / (1000 if kind == "time" else 1), states
        cells = _cells(data if kind == "text" else _written(data, kind), TEXT)
        if wanted == "number":
            data, usable = read_numbers(cells, ".")
        elif wanted == "time":
            data, usable = self._local(TimeReader(None, self._zone).read(cells))
        else:
            data, usable = _truths(_texts(read_keys(cells)[0]))
        return data, _failing(states, ~usable)

    def _local(self, times: NDArray[np.int64]) -> tuple[NDArray[np.int64], Mask]:
        usable = times != BEGINNING
        times = np.where(usable, times, 0)
        if self._zone is UTC:
            return times, usable
        steps, places = np.unique(times // _ZONE_STEP * _ZONE_STEP, return_inverse=True)
        shifts = [self._plain(from_millis(step)) - step for step in steps.tolist()]
        return times + np.array(shifts, np.int64)[places], usable


def _applied(name: str, values: list[Any], constants: list[Any]) -> Any:
    first = values[0]
    if name in _ARITHMETIC:
        return _ARITHMETIC[name](*values)
    if name in _CALENDAR:
        return _CALENDAR[name](first.view("M8[ms]")).astype(np.float64)
    match name:
        case "not":
            return ~first
        case "date":
            return first // _DAY * _DAY
        case "lower" | "upper":
            return getattr(pc, f"utf8_{name}")(first)
        case "trim":
            return pc.utf8_trim_whitespace(first)
        case "length":
            return _array(pc.utf8_length(first)).astype(np.float64)
        case "substr":
            start, length = (int(min(each, 2**31)) for each in constants)
            return pc.utf8_slice_codeunits(first, max(start - 1, 0), max(start - 1 + length, 0))
        case "like":  # by RE2, in linear time
            return _array(pc.match_like(first, *constants))
        case "starts_with":
            return _array(pc.starts_with(first, *constants))
    assert name == "timestamp"
    return first


def _failing(states: NDArray[np.uint8], rows: Mask) -> NDArray[np.uint8]:
    """What is null stays so, since its data means nothing."""
    return np.where(rows & (states == KNOWN), np.uint8(FAILED), states)


def _settled_by(truth: bool, values: list[Value]) -> Value:
    settled = reduce(np.logical_or, ((v.data == truth) & (v.states == KNOWN) for v in values))
    return Value(settled == truth, reduce(np.maximum, (v.states for v in values)) * ~settled)


def _compared(sign: str, left: Value, right: Value) -> Value:
    compare = _COMPARISONS[sign][isinstance(left.data, pa.Array)]
    return Value(_array(compare(left.data, right.data)), np.maximum(left.states, right.states))


def _either(rows: Mask, first: Value, second: Value) -> Value:
    choose = pc.if_else if isinstance(first.data, pa.Array) else np.where
    return Value(choose(rows, first.data, second.data), np.where(rows, first.states, second.states))


def _concatenated(values: list[Value]) -> tuple[Any, Any]:
    lengths = reduce(np.add, (_array(pc.binary_length(each.data)) for each in values))
    too_long = lengths > MAX_RECORD_BYTES
    nothing = pa.scalar("", pa.large_string())
    parts = [pc.if_else(too_long, nothing, each.data) for each in values]
    states = reduce(np.maximum, (each.states for each in values))
    return pc.binary_join_element_wise(*parts, nothing), _failing(states, too_long)


def _written(data: Any, kind: str) -> pa.Array:
    """As such a value is spelled when it is a key. A time at midnight is its date."""
    if kind == "time":
        texts = pa.array(data.view("M8[ms]")).cast(pa.large_string())
        return pc.replace_substring_regex(texts, r" 00:00:00\.000$|\.000$", "")
    texts = pa.array(data + 0.0 if kind == "number" else data).cast(pa.large_string())
    if kind != "number":
        return texts
    keys, usable = read_keys(_cells(texts, NUMBER))
    return pc.if_else(pa.array(usable), _texts(keys), texts)  # epoch nanoseconds are no key


def _truths(texts: pa.Array) -> tuple[Mask, Mask]:
    lower = pc.ascii_lower(texts)
    words = (("true", "t", "yes", "1"), ("false", "f", "no", "0"))
    yes, no = (_array(pc.is_in(lower, pa.array(each, pa.large_string()))) for each in words)
    return yes, yes | no


def _texts(keys: Keys) -> pa.Array:
    keys = joined(keys)
    offsets = pa.py_buffer(np.append(0, keys.ends))
    return pa.Array.from_buffers(
        pa.large_string(), len(keys), [None, offsets, pa.py_buffer(keys.data)]
    )


def _cells(texts: pa.Array, kind: int) -> Cells:
    lengths = _array(pc.binary_length(texts)).astype(np.int64)
    _, offsets, data = texts.buffers()
    start = int(np.frombuffer(offsets, np.int64)[texts.offset]) if len(texts) else 0
    content = np.frombuffer(data or b"", np.uint8)[start : start + lengths.sum()]
    return Cells.end_to_end(content, lengths, kind)


def _array(values: Any) -> NDArray[Any]:
    return values.to_numpy(zero_copy_only=False) if isinstance(values, pa.Array) else values
