"""Arithmetic that is exact while a number's digits fit 64 bits, and in doubles after that.

A number is its nearest double, its digits, and how many of them lie after the point. The double
has the sign. Negative places mark one that has only its double.
"""

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.compiled import helper, kernel, signed
from hushsketch.ingest.kernels.values import EXACT_BELOW, product_error

Digits = NDArray[np.uint64]
Places = NDArray[np.int8]
Number = tuple[float, np.uint64, int]

DOUBLE = -1
OVERFLOWED = -2  # a double that stands in for a whole number, whose last digits it has lost
MOST_PLACES = 22  # 10^22 is the last power of ten that a double holds

ADD, SUBTRACT, MULTIPLY, DIVIDE, REMAINDER, POWER = range(6)
NEAREST, FLOOR, CEILING, TRUNCATE = range(4)
UNDECIDED = 2  # beside -1, 0 and 1

_LEFT = -3  # as places, while a shortcut has left the row to the general rule
_NONE, _ONE, _TWO, _FIVE, _TEN, _LARGEST = map(np.uint64, (0, 1, 2, 5, 10, 2**64 - 1))
_LONG = np.uint64(10**15)  # shorter decimals that differ have different doubles
_TENS = np.array([float(10**power) for power in range(MOST_PLACES + 1)])
_WHOLE_TENS = np.array([10**power for power in range(20)], np.uint64)


@helper
def ten_to(power: int) -> float:
    return _TENS[np.uintp(min(max(power, 0), MOST_PLACES))]


@helper
def exact(negative: bool, digits: np.uint64, places: int) -> Number:
    while places > MOST_PLACES and digits % _TEN == _NONE:
        digits, places = digits // _TEN, places - 1
    size = float(digits)
    if places > 0:
        ten = ten_to(places)
        size /= ten
        if digits >= EXACT_BELOW:
            low = digits & np.uint64(2047)  # without these bits, a double holds the rest
            rest = float(digits - low) - size * ten + float(low) - product_error(size, ten)
            size += rest / ten
    value = 0.0 - size if negative else size
    if places > MOST_PLACES:
        return value / 10.0 ** (places - MOST_PLACES), _NONE, DOUBLE
    return value, digits, places


@helper
def _double(value: float, is_overflowed: bool) -> Number:
    if is_overflowed:
        return value, _NONE, OVERFLOWED
    if abs(value) < EXACT_BELOW and value == np.floor(value):
        return value + 0.0, np.uint64(abs(value)), 0
    return value, _NONE, DOUBLE


@helper
def _inexact(value: float, size: float, a: Number, b: Number) -> Number:
    """`size` is that of the largest number that was rounded on the way."""
    has_overflowed = min(a[2], b[2]) >= 0 and size >= EXACT_BELOW
    return _double(value, has_overflowed or min(a[2], b[2]) == OVERFLOWED)


@helper
def _fits(a: np.uint64, b: np.uint64) -> bool:
    """Whether their product does."""
    return float(a) * float(b) < 1.8e19 or bool(a <= _LARGEST // b)


@helper
def _aligned(a: Number, b: Number) -> tuple[np.uint64, np.uint64, int]:
    """The digits of both at the same places, which are negative if that can't be done."""
    gap = abs(a[2] - b[2])
    if gap == 0:
        return a[1], b[1], a[2]
    if min(a[2], b[2]) < 0 or gap >= len(_WHOLE_TENS):
        return _NONE, _NONE, DOUBLE
    ten = _WHOLE_TENS[gap]
    if a[2] < b[2]:
        return a[1] * ten, b[1], b[2] if _fits(a[1], ten) else DOUBLE
    return a[1], b[1] * ten, a[2] if _fits(b[1], ten) else DOUBLE


@helper
def _sum(a: Number, b: Number) -> Number:
    if (a[0] == 0 or b[0] == 0) and min(a[2], b[2]) > OVERFLOWED:  # however many places
        return (b[0] + 0.0, b[1], b[2]) if a[0] == 0 else a
    x, y, places = _aligned(a, b)
    is_difference = (a[0] < 0) != (b[0] < 0)
    if places < 0 or not (is_difference or x <= _LARGEST - y):
        size = abs(a[0]) + abs(b[0])
        z = _inexact(a[0] + b[0], size, a, b)
        is_lost = z[2] == OVERFLOWED and abs(z[0]) < 1e-6 * size  # most of its digits cancelled
        return _double(np.nan, False) if is_lost else z
    digits = max(x, y) - min(x, y) if is_difference else x + y
    return exact((a[0] if x >= y else b[0]) < 0, digits, places)


@helper
def _product(a: Number, b: Number) -> Number:
    if min(a[2], b[2]) < 0 or not _fits(a[1], b[1]):
        return _inexact(a[0] * b[0], abs(a[0] * b[0]), a, b)
    return exact((a[0] < 0) != (b[0] < 0), a[1] * b[1], a[2] + b[2])


@helper
def _quotient(a: Number, b: Number) -> Number:
    """Exact if its decimals end, as they do when all but the divisor's twos and fives cancel."""
    if min(a[2], b[2]) >= 0 and b[1] != _NONE:
        rest, twos, fives = b[1], 0, 0
        while rest % _TWO == _NONE:
            rest, twos = rest // _TWO, twos + 1
        while rest % _FIVE == _NONE:
            rest, fives = rest // _FIVE, fives + 1
        if rest == _ONE or a[1] % rest == _NONE:
            digits, places = a[1] if rest == _ONE else a[1] // rest, a[2] - b[2] + min(twos, fives)
            factor, other = (_TWO, _FIVE) if twos > fives else (_FIVE, _TWO)
            left = abs(twos - fives)
            while left > 0 and digits % factor == _NONE:
                digits, left = digits // factor, left - 1
            while left > 0 and _fits(digits, other):
                digits, places, left = digits * other, places + 1, left - 1
            while places < 0 and _fits(digits, _TEN):
                digits, places = digits * _TEN, places + 1
            if left == 0 and places >= 0:
                return exact((a[0] < 0) != (b[0] < 0), digits, places)
    return _double(a[0] / b[0], False)


@helper
def _remainder(a: Number, b: Number) -> Number:
    x, y, places = _aligned(a, b)
    if places >= 0 and y != _NONE:
        return exact(a[0] < 0, x % y, places)
    if abs(a[0]) < abs(b[0]):
        return a
    is_known = abs(a[0]) < EXACT_BELOW and min(a[2], b[2]) > OVERFLOWED
    return _double(np.fmod(a[0], b[0]) if is_known else np.nan, False)


@helper
def _power(a: Number, b: Number) -> Number:
    if a[2] >= 0 and b[2] == 0 and 0 <= b[0] < 64:
        result, left = (1.0, _ONE, 0), signed(b[1])
        while left > 0 and result[2] >= 0:
            result, left = _product(result, a), left - 1
        if result[2] >= 0:
            return result
    return _double(np.power(a[0], b[0]), False)


@helper
def _trimmed(column: tuple, row: int) -> Number:
    """So that a result depends on the values alone, and not on zeros at their ends."""
    digits, places = column[1][row], signed(column[2][row])
    while places > 0 and digits % _TEN == _NONE:
        digits, places = digits // _TEN, places - 1
    return column[0][row], digits, places


@helper
def _combine_short(operation: int, a: tuple, b: tuple, out: tuple) -> None:
    """A shortcut without branches, for digits that doubles hold exactly. It leaves the others."""
    for row in range(len(a[0])):
        x, y = np.copysign(float(a[1][row]), a[0][row]), np.copysign(float(b[1][row]), b[0][row])
        first, second = signed(a[2][row]), signed(b[2][row])
        if operation <= SUBTRACT:
            places = max(first, second)
            x, y = x * ten_to(places - first), y * ten_to(places - second)
            z, is_exact = x + y if operation == ADD else x - y, True
        elif operation == MULTIPLY:
            z, places, is_exact = x * y, first + second, True
        else:
            x, places = x * 1e3, first - second + 3
            z = np.rint(x / y)
            is_exact = (operation == DIVIDE) & (z * y == x)
        is_exact &= (abs(x) < EXACT_BELOW) & (abs(y) < EXACT_BELOW) & (abs(z) < EXACT_BELOW)
        is_exact &= (min(first, second, places) >= 0) & (places <= MOST_PLACES)
        out[0][row] = z / ten_to(places) + 0.0
        out[1][row] = np.uint64(abs(z) if is_exact else 0.0)
        out[2][row] = places if is_exact else _LEFT


@kernel
def combine(operation: int, a: tuple, b: tuple, out: tuple) -> None:
    """Each tuple holds the three arrays of a column."""
    _combine_short(operation, a, b, out)
    for row in range(len(a[0])):
        if out[2][row] != _LEFT:
            continue
        x, y = _trimmed(a, row), _trimmed(b, row)
        if operation <= SUBTRACT:
            z = _sum(x, y if operation == ADD else (-y[0], y[1], y[2]))
        elif operation == MULTIPLY:
            z = _product(x, y)
        elif operation == DIVIDE:
            z = _quotient(x, y)
        else:
            z = _remainder(x, y) if operation == REMAINDER else _power(x, y)
        out[0][row], out[1][row], out[2][row] = z


@kernel
def compare(a: tuple, b: tuple, signs: Places) -> None:
    """Rounding to a double keeps the order, so the digits only have to settle ties."""
    has_long_ties = False
    for row in range(len(signs)):
        x, y, least = a[0][row], b[0][row], min(a[2][row], b[2][row])
        is_undecided = (least == OVERFLOWED) & (abs(x - y) <= 1e-9 * abs(x))
        signs[row] = UNDECIDED if is_undecided else signed(x > y) - signed(x < y)
        has_long_ties |= (x == y) & (max(a[1][row], b[1][row]) >= _LONG)
    for row in range(len(signs) if has_long_ties else 0):
        if signs[row] == 0 and min(a[2][row], b[2][row]) >= 0:
            left, right = _trimmed(a, row), _trimmed(b, row)
            first, second, places = _aligned(left, right)
            if places < 0 or first != second:
                is_larger = first > second if places >= 0 else left[2] < right[2]
                signs[row] = 1 if is_larger == (left[0] > 0) else -1


@helper
def _rounded_digits(a: Number, kept: int, mode: int) -> Number:
    gap, negative = a[2] - kept, a[0] < 0
    digits, rest, is_half = _NONE, a[1], False
    if gap < len(_WHOLE_TENS):
        digits = a[1] // _WHOLE_TENS[gap]
        rest = a[1] - digits * _WHOLE_TENS[gap]
        is_half = bool(rest >= _WHOLE_TENS[gap] // _TWO)
    is_outward = (mode == (FLOOR if negative else CEILING)) & (rest != _NONE)
    digits += np.uint64(is_outward | (is_half & (mode == NEAREST)))
    if kept >= 0 or digits == _NONE:
        return exact(negative, digits, max(kept, 0))
    return _product(exact(negative, digits, 0), exact(False, _WHOLE_TENS[-kept], 0))


@kernel
def trim(column: tuple) -> None:
    for row in range(len(column[0])):
        _, column[1][row], column[2][row] = _trimmed(column, row)


@kernel
def round_to(a: tuple, kept: int, scale: float, mode: int, out: tuple) -> None:
    """`scale` is ten to the power of the places that are `kept`."""
    for row in range(len(a[0])):
        z = a[0][row], a[1][row], signed(a[2][row])
        if z[2] >= 0 and z[2] > kept:
            z = _rounded_digits(z, kept, mode)
        elif z[2] < 0 and abs(z[0] * scale) < EXACT_BELOW:
            scaled = z[0] * scale
            whole = np.trunc(scaled)
            if mode == NEAREST and abs(scaled - whole) >= 0.5:
                whole += np.sign(scaled)
            elif mode in (FLOOR, CEILING):
                whole = np.floor(scaled) if mode == FLOOR else np.ceil(scaled)
            if z[2] == DOUBLE and kept >= 0:
                z = exact(whole < 0, np.uint64(abs(whole)), kept)
            else:
                z = _double(whole * 10.0**-kept if kept < 0 else whole / scale, z[2] == OVERFLOWED)
        out[0][row], out[1][row], out[2][row] = z
