"""The usual spellings of keys, numbers, vectors and times.

Each kernel marks a cell DONE only when it is sure. The rules in `ingest.values` define what a cell
means, and read the ones marked UNUSUAL.
"""

from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.compiled import helper, kernel, signed
from hushsketch.ingest.cells import ARRAY, NUMBER, TEXT, Bytes, CellArrays

Floats = NDArray[np.float64]

# UNUSABLE is zero, so it needn't be written.
UNUSABLE, DONE, UNUSUAL, NOT_ASCII = range(4)
DOT, COMMA, MINUS, PLUS, ZERO, SPACE, LOWER_E, OPEN_ARRAY, CLOSE_ARRAY, EQUALS = b".,-+0 e[]="

EXACT_BELOW = 2**53  # from here on, several whole numbers round to the same float64

_MAX_POWER = 250
_POWERS = [Fraction(10) ** power for power in range(-_MAX_POWER, _MAX_POWER + 1)]
_POWER_HEADS = np.array([float(power) for power in _POWERS])
_POWER_TAILS = np.array([float(power - Fraction(float(power))) for power in _POWERS])
_BASE64 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
_SEXTETS = np.array([_BASE64.find(byte) for byte in range(256)])


@helper
def is_digit(data: Bytes, at: int, end: int) -> bool:
    return at < end and bool(np.uint8(data[np.uintp(at)] - ZERO) < 10)


@kernel
def trim_keys(cells: CellArrays, all_ascii: bool, marks: Bytes) -> None:
    """Moves `ends` back over the .0 of whole numbers."""
    data, starts, ends, kinds = cells
    for row in range(len(kinds)):
        kind, start, end = kinds[row], starts[row], ends[row]
        if kind != TEXT and kind != NUMBER:
            continue
        first = at = start + (data[start] == MINUS)
        while is_digit(data, at, end):
            at += 1
        point = at
        whole = at > first and (data[first] != ZERO or at == start + 1)
        if whole and at + 1 < end and data[at] == DOT:
            at += 1
            while at < end and data[at] == ZERO:
                at += 1
        if whole and at == end and not (point - first == 16 and end == point + 2):
            ends[row], marks[row] = point, DONE
        elif kind == NUMBER or (whole and (at == end or data[max(end - 3, start)] == PLUS)):
            # These include a large float as pandas writes it: 9007199254740994.0 or 1.5e+18.
            marks[row] = UNUSUAL
        else:
            bits = 0
            while not all_ascii and at < end:
                bits |= data[np.uintp(at)]
                at += 1
            marks[row] = DONE if bits < 128 else NOT_ASCII


@helper
def product_error(a: float, b: float) -> float:
    """Dekker's: halves of 26 bits multiply exactly, which recovers what a * b rounds away."""
    x, y = a * 134217729.0, b * 134217729.0
    x, y = x - (x - a), y - (y - b)
    return x * y - a * b + x * (b - y) + (a - x) * y + (a - x) * (b - y)


@helper
def _scaled(digits: int, power: int) -> float:
    """digits * 10^power to the nearest double, by way of twice the precision; NaN near a tie."""
    head, ten = float(digits), _POWER_HEADS[power + _MAX_POWER]
    product, error = head * ten, product_error(head, ten)
    error += head * _POWER_TAILS[power + _MAX_POWER] + (digits - np.int64(head)) * ten
    doubt = product * 1e-28
    nearest = product + (error + doubt)
    return nearest if nearest == product + (error - doubt) else np.nan


@helper
def read_exponent(data: Bytes, at: int, end: int, most_digits: int) -> tuple[int, int]:
    """Its value and where it ends, which is `at` if there is none."""
    if at + 1 >= end or data[at] | 32 != LOWER_E:
        return 0, at
    sign = data[at + 1]
    first = after = at + 1 + ((sign == MINUS) | (sign == PLUS))
    exponent = 0
    while is_digit(data, after, end) and after < first + most_digits:
        exponent, after = exponent * 10 + signed(data[after]) - ZERO, after + 1
    return -exponent if sign == MINUS else exponent, after if after > first else at


@helper
def _number(data: Bytes, at: int, end: int, mark: int, other_mark: int) -> tuple[float, int]:
    """A decimal number of up to 18 significant digits and where it ends, or else NaN."""
    negative = data[at] == MINUS
    first = at = at + negative
    digits, point = 0, -1
    while at < end:
        byte = data[np.uintp(at)]
        if np.uint8(byte - ZERO) < 10 and digits < 10**17:
            digits = digits * 10 + (byte - ZERO)
        elif point < 0 and ((byte == mark) | (byte == other_mark)):
            point = at
        else:
            break
        at += 1
    places = at - point - 1 if point >= 0 else 0
    sound = at - first > (point >= 0)
    exponent, at = read_exponent(data, at, end, 3)
    power = exponent - places
    if not sound or power < -_MAX_POWER or power > _MAX_POWER:
        return np.nan, at
    return _scaled(digits, power) * (1 - 2 * negative), at


@kernel
def read_numbers(cells: CellArrays, points: tuple[int, int], values: Floats, marks: Bytes) -> None:
    """Text takes either decimal mark."""
    data, starts, ends, kinds = cells
    mark, other_mark = points
    for row in range(len(kinds)):
        if kinds[row] == TEXT or kinds[row] == NUMBER:
            point = mark if kinds[row] == TEXT else DOT
            value, at = _number(data, starts[row], ends[row], point, other_mark)
            values[row] = value
            marks[row] = DONE if at == ends[row] and value == value else UNUSUAL


@helper
def _after_spaces(data: Bytes, at: int, end: int) -> int:
    while at < end and data[np.uintp(at)] == SPACE:
        at += 1
    return at


@kernel
def read_arrays(cells: CellArrays, values: Floats, marks: Bytes) -> None:
    """JSON arrays of numbers, also inside text."""
    data, starts, ends, kinds = cells
    dimension = values.shape[1]
    for row in range(len(kinds)):
        at, end = starts[row], ends[row] - 1
        if (kinds[row] != ARRAY and kinds[row] != TEXT) or data[at] != OPEN_ARRAY:
            continue
        count = 0
        while count < dimension and at < end and (count == 0 or data[at] == COMMA):
            value, at = _number(data, _after_spaces(data, at + 1, end), end, DOT, DOT)
            if value != value:
                break
            values[row, count] = value
            count += 1
            at = _after_spaces(data, at, end)
        if at != end or data[end] != CLOSE_ARRAY:
            marks[row] = UNUSUAL
        else:
            marks[row] = DONE if count == dimension else UNUSUAL


@kernel
def read_base64(cells: CellArrays, decoded: Bytes, marks: Bytes) -> None:
    """Text that decodes to exactly one row of `decoded`. Padding is optional."""
    data, starts, ends, kinds = cells
    size = decoded.shape[1]
    letters = (size * 4 + 2) // 3
    for row in range(len(kinds)):
        at, end = starts[row], ends[row]
        if kinds[row] != TEXT:
            continue
        while end - at > letters and data[end - 1] == EQUALS:
            end -= 1
        if end - at != letters:
            continue
        seen = 0  # turns negative at a foreign letter
        for group in range(size // 3):
            bits = 0
            for letter in range(4):
                bits = bits << 6 | _SEXTETS[data[np.uintp(at + letter)]]
            for byte in range(3):
                decoded[row, np.uintp(3 * group + byte)] = bits >> 16 - 8 * byte & 255
            seen |= bits
            at += 4
        for byte in range(size % 3):
            bits = _SEXTETS[data[at + byte]] << 6 | _SEXTETS[data[at + byte + 1]]
            decoded[row, size - size % 3 + byte] = bits >> 4 - 2 * byte & 255
            seen |= bits
        if seen >= 0:
            marks[row] = DONE
