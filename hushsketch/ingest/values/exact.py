"""Cells and typed columns as the numbers that expressions compute with."""

import math
import re
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushsketch.ingest.cells import Cells
from hushsketch.ingest.kernels.decimal_text import from_floats, read_decimals
from hushsketch.ingest.kernels.decimals import DOUBLE, MOST_PLACES, OVERFLOWED, Digits, Places
from hushsketch.ingest.kernels.values import EXACT_BELOW, UNUSUAL, Floats
from hushsketch.ingest.values.numbers import decimal_points, plain_number

Row = tuple[float, int, int]

_LARGE_FLOAT = re.compile(r".*[eE].*|[-+]?9\d{15}\.0")  # as it is written from 2^53 on
_UNUSABLE = math.nan, 0, DOUBLE


class Numbers(NamedTuple):
    """As kernels/decimals.py describes them."""

    nearest: Floats
    digits: Digits
    places: Places

    @classmethod
    def zeros(cls, count: int) -> "Numbers":
        return cls(np.zeros(count), np.zeros(count, np.uint64), np.zeros(count, np.int8))

    @classmethod
    def of_array(cls, values: NDArray[Any]) -> "Numbers":
        """Of integers or floats."""
        nearest, places = values.astype(np.float64), np.zeros(len(values), np.int8)
        if values.dtype.kind == "f":
            digits = np.empty(len(values), np.uint64)
            from_floats(nearest, nearest.view(np.uint64), digits, places)
        elif values.dtype.kind == "i":
            digits = np.abs(values.astype(np.int64, copy=False)).view(np.uint64)
        else:
            digits = values.astype(np.uint64)
        return cls(nearest, digits, places)


def read_exact(cells: Cells, decimal: str | None) -> tuple[Numbers, NDArray[np.bool_]]:
    """Also which are usable: those that are for `read_numbers`."""
    numbers, marks = Numbers.zeros(len(cells)), np.zeros(len(cells), np.uint8)
    read_decimals(cells.arrays, decimal_points(decimal), tuple(numbers), marks)
    rows = np.flatnonzero(marks == UNUSUAL)
    found = np.array(cells.convert(rows, partial(_row_of, decimal), _UNUSABLE), "f8,u8,i1")
    numbers.nearest[rows], numbers.digits[rows] = found["f0"], found["f1"]
    numbers.places[rows] = found["f2"]
    return numbers, (marks != 0) & np.isfinite(numbers.nearest)


def exact_row(number: Decimal) -> Row:
    nearest, (_, figures, exponent) = float(number) + 0.0, number.as_tuple()
    kept = bytes(figures).rstrip(b"\0")
    power = int(exponent) + len(figures) - len(kept)
    if not kept:
        return 0.0, 0, 0
    if len(kept) + max(power, 0) <= 20 and -power <= MOST_PLACES:
        digits = int("".join(map(str, kept))) * 10 ** max(power, 0)
        if digits < 2**64:
            return nearest, digits, max(-power, 0)
    return nearest, 0, DOUBLE


def _row_of(decimal: str | None, text: str, kind: int) -> Row:
    text = plain_number(text, kind, decimal)
    if abs(nearest := float(text)) < EXACT_BELOW:
        return exact_row(Decimal(text if nearest else 0))  # Decimal refuses a huge exponent
    if _LARGE_FLOAT.fullmatch(text):
        return nearest, 0, DOUBLE
    row = exact_row(Decimal(text))
    return (nearest, 0, OVERFLOWED) if row[2] < 0 else row
