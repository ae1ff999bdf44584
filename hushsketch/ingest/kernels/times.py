"""The usual spellings of times: epoch numbers and ISO 8601. `ingest.values.times` has the rest."""

import numpy as np

from hushsketch.core.compiled import helper, kernel, load_word, signed
from hushsketch.ingest.cells import NUMBER, TEXT, Bytes, CellArrays, Integers
from hushsketch.ingest.kernels.values import DONE, DOT, MINUS, PLUS, SPACE, UNUSUAL, ZERO, is_digit

LOCAL = 4  # a mark: read, but with no offset from UTC
BY_SIZE = -1  # in place of the decimal places between seconds and an epoch number's unit
DIRECTIVES = "YmdHMSf"  # what `read_patterned_times` knows
COLON, UPPER_T, UPPER_Z = b":TZ"

FIRST_YEAR, LAST_YEAR = 1800, 2400
# The day on which each month starts, counted from 1970.
_MONTH_STARTS = (
    np.arange(f"{FIRST_YEAR}-01", f"{LAST_YEAR + 1}-02", dtype="datetime64[M]")
    .astype("datetime64[D]")
    .astype(np.int64)
)
_NOT_DIGITS = _NO_DAY = 10**6


@helper
def _pair(data: Bytes, at: int) -> int:
    tens, ones = np.uint8(data[np.uintp(at)] - ZERO), np.uint8(data[np.uintp(at + 1)] - ZERO)
    return np.int64(tens) * 10 + ones if (tens < 10) & (ones < 10) else _NOT_DIGITS


@helper
def _thousandths(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """An optional fraction, rounded down, and where it ends."""
    value, weight = 0, 100
    if is_digit(data, at + 1, end) and data[at] == DOT:
        at += 1
        while is_digit(data, at, end):
            value += weight * (data[at] - ZERO)
            weight //= 10
            at += 1
    return value, at


@helper
def _eight_digits(data: Bytes, at: int) -> int:
    """Their number, or -1. Neighbours are joined in pairs, fours and eights within one word."""
    word = signed(load_word(data, at)) - 0x3030_3030_3030_3030
    if (word | word + 0x0606_0606_0606_0606) & ~0x0F0F_0F0F_0F0F_0F0F:
        return -1
    word = (word * 10 + (word >> 8)) & 0x00FF_00FF_00FF_00FF
    word = (word * 100 + (word >> 16)) & 0x0000_FFFF_0000_FFFF
    return (word * 10_000 + (word >> 32)) & 0xFFFF_FFFF


@helper
def _epoch(data: Bytes, at: int, end: int, places: int) -> tuple[int, int]:
    first, whole = at, 0
    head = _eight_digits(data, at) if at + 8 <= end else -1
    if head >= 0:
        whole, at = head, at + 8
    while is_digit(data, at, end) and whole < 9 * 10**17:
        whole = whole * 10 + (data[np.uintp(at)] - ZERO)
        at += 1
    if at == first:
        return 0, UNUSUAL
    fraction, at = _thousandths(data, at, end)
    if places == BY_SIZE:
        places = 3 * ((whole >= 10**11) + (whole >= 10**14) + (whole >= 10**17))
    if at != end or (places == 0 and whole >= 10**11):
        return 0, UNUSUAL
    if places == 0:
        return whole * 1000 + fraction, DONE
    return (whole if places == 3 else whole // 1000 if places == 6 else whole // 10**6), DONE


@helper
def _day_number(year: int, month: int, day: int) -> int:
    if (year < FIRST_YEAR) | (year > LAST_YEAR) | (month < 1) | (month > 12) | (day < 1):
        return _NO_DAY
    month += (year - FIRST_YEAR) * 12 - 1
    day += _MONTH_STARTS[month] - 1
    return day if day < _MONTH_STARTS[month + 1] else _NO_DAY


@helper
def _iso(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """YYYY-MM-DD, then perhaps HH:MM, :SS, a fraction, and Z or +HH:MM."""
    year = _pair(data, at) * 100 + _pair(data, at + 2)
    day = _day_number(year, _pair(data, at + 5), _pair(data, at + 8))
    sound = day != _NO_DAY
    millis, mark = day * 86_400_000, LOCAL
    at += 10
    if at + 6 <= end:
        hour, minute = _pair(data, at + 1), _pair(data, at + 4)
        sound &= ((data[at] == UPPER_T) | (data[at] == SPACE)) & (data[at + 3] == COLON)
        sound &= (hour < 24) & (minute < 60)
        millis += (hour * 60 + minute) * 60_000
        at += 6
        if at + 3 <= end and data[at] == COLON:
            second = _pair(data, at + 1)
            fraction, at = _thousandths(data, at + 3, end)
            sound &= second < 60
            millis += second * 1000 + fraction
        if at + 1 == end and data[at] == UPPER_Z:
            at, mark = end, DONE
        elif at + 3 <= end and ((data[at] == PLUS) | (data[at] == MINUS)):
            hour, minute = _pair(data, at + 1), _pair(data, end - 2) if at + 3 < end else 0
            sound &= (hour < 24) & (minute < 60)
            sound &= end - at == 3 or end - at == 5 + (data[at + 3] == COLON)
            millis += (hour * 60 + minute) * (60_000 if data[at] == MINUS else -60_000)
            at, mark = end, DONE
    return millis, (mark if sound and at == end else UNUSUAL)


@kernel
def read_times(cells: CellArrays, places: int, millis: Integers, marks: Bytes) -> None:
    data, starts, ends, kinds = cells
    for row in range(len(kinds)):
        at, end = starts[row], ends[row]
        if kinds[row] != TEXT and kinds[row] != NUMBER:
            continue
        if places == BY_SIZE and at + 10 <= end and data[at + 4] == MINUS and data[at + 7] == MINUS:
            millis[row], marks[row] = _iso(data, at, end)
        else:
            millis[row], marks[row] = _epoch(data, at, end, places)


@kernel
def read_patterned_times(
    cells: CellArrays, steps: Integers, parts: Integers, millis: Integers, marks: Bytes
) -> None:
    """A step is a byte to match, or the complement of a place in DIRECTIVES and in `parts`."""
    data, starts, ends, kinds = cells
    for row in range(len(kinds)):
        if kinds[row] != TEXT and kinds[row] != NUMBER:
            continue
        at, end, sound = starts[row], ends[row], True
        for step in steps:
            if step >= 0:
                sound &= at < end and data[np.uintp(at)] == step
                at += 1
                continue
            is_year, is_fraction = ~step == 0, ~step == 6
            first, value, width = at, 0, 2 + 2 * is_year + 4 * is_fraction
            while at < first + width and is_digit(data, at, end):
                value = value * 10 + (data[np.uintp(at)] - ZERO)
                at += 1
            sound &= at > first
            for _ in range((first + width - at) * is_fraction):
                value *= 10
            parts[~step] = value
        day, hour, minute = _day_number(parts[0], parts[1], parts[2]), parts[3], parts[4]
        sound &= (at == end) & (day != _NO_DAY) & (hour < 24) & (minute < 60) & (parts[5] < 60)
        millis[row] = (((day * 24 + hour) * 60 + minute) * 60 + parts[5]) * 1000 + parts[6] // 1000
        marks[row] = LOCAL if sound else UNUSUAL
