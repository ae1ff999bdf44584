"""What each operation makes of its arguments' values."""

import operator
from collections.abc import Callable, Sequence
from datetime import tzinfo
from functools import lru_cache, partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushsketch.config.expressions.formula import Formula, Kind
from hushsketch.ingest.evaluation import numbers, texts, times
from hushsketch.ingest.evaluation.value import (
    FAILED,
    KNOWN,
    NULL,
    Value,
    as_numpy,
    case,
    coalesce,
    result_of,
    settled_by,
)
from hushsketch.ingest.typed import cells_of
from hushsketch.ingest.values.exact import Numbers, read_exact
from hushsketch.ingest.values.keys import read_keys
from hushsketch.ingest.values.times import TimeReader
from hushsketch.support.instants import DAY

_COMPARISONS = {
    "=": (operator.eq, pc.equal),
    "!=": (operator.ne, pc.not_equal),
    "<": (operator.lt, pc.less),
    "<=": (operator.le, pc.less_equal),
    ">": (operator.gt, pc.greater),
    ">=": (operator.ge, pc.greater_equal),
}


def repeated(kind: Kind, value: Any, zone: tzinfo, count: int) -> Value:
    states = np.full(count, NULL if value is None else KNOWN, np.uint8)
    match kind:
        case "number":
            return Value(numbers.repeated(value or 0, count), states)
        case "text":
            return Value(pa.repeat(texts.scalar(value or ""), count), states)
        case "time":
            return Value(times.repeated(value, zone, count), states)
    return Value(np.full(count, value or 0, np.bool_ if kind == "truth" else np.int64), states)


def applied(formula: Formula, values: Sequence[Value], zone: tzinfo) -> Value:
    name, settings, first = formula.operation, formula.settings, values[0]
    if name in numbers.BINARY:
        return numbers.combined(name, *values)
    if name in numbers.ROUNDINGS:
        return numbers.rounded(name, first, *settings)
    if name in numbers.APPROXIMATE:
        return numbers.approximated(name, first)
    if name in _COMPARISONS:
        return compared(name, *values)
    match name:
        case "and" | "or":
            return settled_by(name == "or", values)
        case "among":
            found = _membership(formula)(first)
            is_unknown = ~found.data & (None in settings)
            return Value(found.data, np.maximum(found.states, is_unknown * np.uint8(NULL)))
        case "is_null":
            return Value(first.states == NULL, first.states * (first.states == FAILED))
        case "coalesce":
            return coalesce(values)
        case "case":
            if len(values) % 2 == 0:
                values = [*values, repeated(formula.kind, None, zone, len(first.states))]
            return case(values[:-1:2], [*values[1::2], values[-1]])
        case "least" | "greatest":
            return reduce(partial(_extreme, "<=" if name == "least" else ">="), values)
        case "cast":
            return _cast(first, formula.arguments[0].kind, formula.kind, zone)
        case "concat":
            return texts.concatenated(values)
        case "shifted":
            return times.shifted(first, zone, *settings)
        case "days" | "seconds":
            return numbers.ratio(first, DAY if name == "days" else 1000)
        case "epoch":
            return _cast(first, "time", "number", zone)
    return result_of(_never_failing(name, settings, zone, *(v.data for v in values)), *values)


def compared(sign: str, left: Value, right: Value) -> Value:
    test, text_test = _COMPARISONS[sign]
    match left.data:
        case Numbers():
            return numbers.compared(test, left, right)
        case times.Times():
            return result_of(test(left.data.instants, right.data.instants), left, right)
        case np.ndarray():
            return result_of(test(left.data, right.data), left, right)
    return result_of(as_numpy(text_test(left.data, right.data)), left, right)


def _never_failing(name: str, settings: tuple[Any, ...], zone: tzinfo, *data: Any) -> Any:
    first = data[0]
    if name in texts.FUNCTIONS:
        return texts.FUNCTIONS[name](first, *settings)
    if name in times.CALENDAR:
        return Numbers.of_array(times.CALENDAR[name](first.clock))
    match name:
        case "not":
            return ~first
        case "abs":
            return first._replace(nearest=np.abs(first.nearest))
        case "length":
            return Numbers.of_array(as_numpy(pc.utf8_length(first)))
        case "like":
            return texts.is_like(first, *settings)
        case "starts_with":
            return as_numpy(pc.starts_with(first, *settings))
        case "date_trunc":
            return times.truncated(first, settings[0], zone)
        case "date_diff":
            return Numbers.of_array(times.boundaries_between(first, data[1], settings[0], zone))
    assert name == "elapsed"
    return times.elapsed(first, data[1], zone)


@lru_cache(maxsize=1024)
def _membership(formula: Formula) -> Callable[[Value], Value]:
    listed = [each for each in formula.settings if each is not None]
    if formula.arguments[0].kind == "number":
        return numbers.membership(listed)
    members = pa.array(listed, pa.large_string())
    return lambda value: Value(as_numpy(pc.is_in(value.data, members)), value.states)


def _extreme(sign: str, left: Value, right: Value) -> Value:
    keeps_left = compared(sign, left, right)
    test = Value(keeps_left.data, np.zeros_like(left.states))
    return Value(case([test], [left, right]).data, keeps_left.states)


def _cast(value: Value, kind: Kind, wanted: Kind, zone: tzinfo) -> Value:
    match kind, wanted:
        case "number", "text":
            keys, states = numbers.spelt(value)
            return Value(texts.texts_of(keys), states)
        case "time", "text":
            return result_of(times.spelt(value.data), value)
        case "truth", "text":
            return result_of(pa.array(value.data).cast(pa.large_string()), value)
        case "time", "number":
            return numbers.ratio(result_of(value.data.instants, value), 1000)
        case "truth", "number":
            return result_of(Numbers.of_array(value.data), value)
    if kind == "number":  # which needn't be exact enough for a key: epoch nanoseconds may be floats
        is_double = value.data.places < 0
        doubles = pa.array(value.data.nearest).cast(pa.large_string())
        spelt = pc.if_else(is_double, doubles, _cast(value, kind, "text", zone).data)
    else:
        spelt = value.data if kind == "text" else _cast(value, kind, "text", zone).data
    cells = cells_of(spelt)
    data: Any
    if wanted == "number":
        data, usable = read_exact(cells, ".")
    elif wanted == "time":
        data, usable = times.times_of(TimeReader(None, zone).read(cells), zone)
    else:
        data, usable = texts.truths(texts.texts_of(read_keys(cells)[0]))
    return result_of(data, value).failing(~usable)
