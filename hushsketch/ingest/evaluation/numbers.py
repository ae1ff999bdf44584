"""Operations on numbers."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

import numpy as np

from hushsketch.core.events import Keys
from hushsketch.ingest.cells import Mask
from hushsketch.ingest.evaluation.value import KNOWN, Value, result_of
from hushsketch.ingest.kernels import decimals as kernels
from hushsketch.ingest.kernels.decimal_text import LONGEST_SPELLING, write_decimals
from hushsketch.ingest.kernels.decimals import DOUBLE, OVERFLOWED, UNDECIDED
from hushsketch.ingest.kernels.values import EXACT_BELOW
from hushsketch.ingest.values.exact import Numbers, exact_row
from hushsketch.support.keys import canonical_key

BINARY = {
    "+": kernels.ADD,
    "-": kernels.SUBTRACT,
    "*": kernels.MULTIPLY,
    "/": kernels.DIVIDE,
    "%": kernels.REMAINDER,
    "power": kernels.POWER,
}
ROUNDINGS = {
    "round": kernels.NEAREST,
    "floor": kernels.FLOOR,
    "ceil": kernels.CEILING,
    "trunc": kernels.TRUNCATE,
}
APPROXIMATE = {"sqrt": np.sqrt, "ln": np.log}
_SMALLEST_PLAIN = 1e-4  # a smaller key has an exponent, as Python writes it


def repeated(number: Decimal | int, count: int) -> Numbers:
    nearest, digits, places = exact_row(Decimal(number))
    return Numbers(
        np.full(count, nearest), np.full(count, digits, np.uint64), np.full(count, places, np.int8)
    )


def combined(sign: str, left: Value, right: Value) -> Value:
    result = Numbers(*map(np.empty_like, left.data))
    kernels.combine(BINARY[sign], tuple(left.data), tuple(right.data), tuple(result))
    return _finite(result_of(result, left, right))


def ratio(counts: Value, unit: int) -> Value:
    """Of integers."""
    whole = Value(Numbers.of_array(counts.data), counts.states)
    return combined("/", whole, Value(repeated(unit, len(counts.states)), counts.states))


def rounded(name: str, value: Value, places: int = 0) -> Value:
    result = Numbers(*map(np.empty_like, value.data))
    kernels.round_to(tuple(value.data), places, 10.0**places, ROUNDINGS[name], tuple(result))
    return _finite(result_of(result, value))


def approximated(name: str, value: Value) -> Value:
    nearest = APPROXIMATE[name](value.data.nearest)
    is_whole = (nearest == np.floor(nearest)) & (np.abs(nearest) < EXACT_BELOW)
    digits = np.where(is_whole, np.abs(nearest), 0).astype(np.uint64)
    return _finite(result_of(Numbers(nearest, digits, ~is_whole * np.int8(DOUBLE)), value))


def compared(test: Callable[[Any, Any], Mask], left: Value, right: Value) -> Value:
    signs = np.empty(len(left.states), np.int8)
    kernels.compare(tuple(left.data), tuple(right.data), signs)
    return result_of(test(signs, 0), left, right).failing(signs == UNDECIDED)


def membership(listed: Iterable[Decimal]) -> Callable[[Value], Value]:
    """The test of `in`, which agrees with `=`."""
    rows = list(map(exact_row, listed))
    doubles = np.array([nearest for nearest, _, _ in rows])
    inexact = np.array([nearest for nearest, _, places in rows if places < 0])
    has_long = any(max(abs(nearest), digits) >= 10**15 for nearest, digits, _ in rows)
    groups = defaultdict[tuple[bool, int], list[int]](list)
    for nearest, digits, places in rows:
        groups[nearest < 0, places].append(digits)

    def test(value: Value) -> Value:
        found = np.isin(value.data.nearest, doubles)
        close = np.flatnonzero(found)
        if not has_long and value.data.digits.max(initial=0) < 10**15:
            close = close[:0]  # shorter decimals that differ have different doubles
        nearest, digits, places = candidates = tuple(each[close] for each in value.data)
        kernels.trim(candidates)
        is_equal = (places < 0) | np.isin(nearest, inexact)
        for (is_negative, own_places), own_digits in groups.items():
            alike = ((nearest < 0) == is_negative) & (places == own_places)
            is_equal |= alike & np.isin(digits, np.array(own_digits, np.uint64))
        found[close] = is_equal
        is_undecided = (value.data.places == OVERFLOWED) & (found | has_long)
        return Value(found, value.states).failing(is_undecided)

    return test


def spelt(value: Value) -> Value:
    """As keys. One that may have lost whole digits fails, since it would merge several ids."""
    nearest, digits, places = trimmed = tuple(each.copy() for each in value.data)
    kernels.trim(trimmed)
    size, count = np.abs(nearest), len(nearest)
    value = value.failing((places == OVERFLOWED) | ((places < 0) & (size >= EXACT_BELOW)))
    data, starts = np.zeros(LONGEST_SPELLING * count + 1, np.uint8), np.empty(count, np.int64)
    write_decimals(nearest, digits, places, data, starts)
    ends = LONGEST_SPELLING * np.arange(1, count + 1)
    is_plain = (places == 0) | ((places > 0) & (size >= _SMALLEST_PLAIN))
    if len(rows := np.flatnonzero(~is_plain & (value.states == KNOWN))):
        doubles, which = np.unique(nearest[rows], return_inverse=True)
        others = Keys.of(list(map(canonical_key, doubles.tolist())))[which]
        starts[rows], ends[rows] = others.starts + len(data), others.ends + len(data)
        data = np.concatenate([data, others.data])
    return Value(Keys(data, starts, ends), value.states)


def _finite(value: Value) -> Value:
    return value.failing(~np.isfinite(value.data.nearest))
