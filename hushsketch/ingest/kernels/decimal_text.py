"""The numbers of `decimals`, from their usual spellings and from floats, and as keys."""

import numpy as np

from hushsketch.core.compiled import helper, kernel, signed
from hushsketch.ingest.cells import NUMBER, TEXT, Bytes, CellArrays, Integers
from hushsketch.ingest.kernels.decimals import DOUBLE, MOST_PLACES, Digits, Places, exact, ten_to
from hushsketch.ingest.kernels.values import (
    DONE,
    DOT,
    EXACT_BELOW,
    LOWER_E,
    MINUS,
    UNUSUAL,
    ZERO,
    Floats,
    is_digit,
    product_error,
    read_exponent,
)

LONGEST_SPELLING = 25  # a sign, a zero, a point and the most places

_TEN, _ROOM = np.uint64(10), np.uint64(2**64 // 10)
_HALF_STEPS = np.ldexp(0.5, np.arange(2048) - 1075)  # between doubles, by their exponent bits


@kernel
def read_decimals(cells: CellArrays, points: tuple[int, int], out: tuple, marks: Bytes) -> None:
    """Text takes either decimal mark."""
    data, starts, ends, kinds = cells
    mark, other_mark = points
    for row in range(len(kinds)):
        if kinds[row] != TEXT and kinds[row] != NUMBER:
            continue
        own_mark = mark if kinds[row] == TEXT else DOT
        negative, end = data[starts[row]] == MINUS, ends[row]
        first = at = starts[row] + negative
        digits, point = np.uint64(0), -1
        while at < end:
            byte = data[np.uintp(at)]
            if np.uint8(byte - ZERO) < 10 and digits < _ROOM:
                digits = digits * _TEN + np.uint64(byte - ZERO)
            elif point < 0 and ((byte == own_mark) | (byte == other_mark)):
                point = at
            else:
                break
            at += 1
        places = at - point - 1 if point >= 0 else 0
        is_sound = at - first > (point >= 0)
        if at < end:
            if at > first and data[at] == MINUS and is_digit(data, at + 1, end):
                continue  # a date, which needn't take the slow way to be no number
            while point >= 0 and at < end and data[at] == ZERO:
                at += 1
            exponent, at = read_exponent(data, at, end, 2)
            places -= exponent
        may_be_rounded = point - first == 16 and end == point + 2  # as pandas writes a large float
        if is_sound and at == end and 0 <= places <= MOST_PLACES and not may_be_rounded:
            out[0][row], out[1][row], out[2][row] = exact(negative, digits, places)
            is_large_float = abs(out[0][row]) >= EXACT_BELOW and _has_exponent(data, first, end)
            marks[row] = UNUSUAL if is_large_float else DONE
        elif is_sound and at == end and -16 < places < 0 and digits * 10.0**-places < 9e15:
            out[0][row], out[1][row], out[2][row] = exact(
                negative, digits * np.uint64(10**-places), 0
            )
            marks[row] = DONE
        else:
            marks[row] = UNUSUAL


@helper
def _has_exponent(data: Bytes, start: int, end: int) -> bool:
    at = max(start, end - 4)
    while at < end and data[at] | 32 != LOWER_E:
        at += 1
    return at < end


@kernel
def write_decimals(
    nearest: Floats, digits: Digits, places: Places, data: Bytes, starts: Integers
) -> None:
    """Each ends where its `LONGEST_SPELLING` bytes do."""
    for row in range(len(starts)):
        at, rest, left = LONGEST_SPELLING * (row + 1), digits[row], max(signed(places[row]), 0)
        while left >= 0 or rest:
            at -= 1
            data[at], rest, left = np.uint64(ZERO) + rest % _TEN, rest // _TEN, left - 1
            if left == 0:
                at -= 1
                data[at] = DOT
        if nearest[row] < 0:
            at -= 1
            data[at] = MINUS
        starts[row] = at


@kernel
def from_floats(values: Floats, bits: Digits, digits: Digits, places: Places) -> None:
    """A float means its shortest decimal, as it does in text. `bits` is the same memory."""
    are_short = True
    for row in range(len(values)):
        size = abs(values[row])
        is_whole, hundredths = size == np.floor(size), np.rint(size * 100)
        is_short = (size < 1e13) & (hundredths / 100 == size)
        digits[row] = np.uint64((size if is_whole else hundredths) if is_short else 0.0)
        places[row] = (0 if is_whole else 2) if is_short else DOUBLE
        are_short &= is_short
    for row in range(0 if are_short else len(values)):
        size, exponent = abs(values[row]), signed(bits[row] >> np.uint64(52)) & 2047
        if places[row] == DOUBLE and size < EXACT_BELOW:
            is_whole = size == np.floor(size)
            digits[row], places[row] = (
                (np.uint64(size), 0) if is_whole else _shortest(size, exponent)
            )


@helper
def _shortest(size: float, exponent: int) -> tuple[np.uint64, int]:
    """Of its 17 or 18 digits, drops up to two, as long as the rest still round to it."""
    places = min(16 - ((exponent - 1023) * 78913 >> 18), MOST_PLACES)  # 78913 / 2^18 is log10(2)
    ten = ten_to(places)
    whole = np.rint(size * ten)
    rest = size * ten - whole + product_error(size, ten)
    digits, rest = np.uint64(signed(whole) + signed(np.rint(rest))), rest - np.rint(rest)
    reach = _HALF_STEPS[exponent] * ten
    tens, hundreds = digits // _TEN, (digits + np.uint64(50)) // np.uint64(100)
    last = signed(digits - tens * _TEN) + rest
    tens += np.uint64((last > 5) | ((last == 5) & bool(tens & np.uint64(1))))
    result = (digits, places) if abs(rest) < reach else (np.uint64(0), DOUBLE)
    result = (tens, places - 1) if min(abs(last), 10 - last) < reach else result
    is_shorter = abs(signed(digits) - 100 * signed(hundreds) + rest) < reach
    return (hundreds, places - 2) if is_shorter else result
