"""Cells as numbers and as vectors."""

import math
import re

import numpy as np
from numpy.typing import NDArray

from hushsketch.ingest.cells import NUMBER, Cells
from hushsketch.ingest.kernels import values as kernels
from hushsketch.ingest.kernels.values import DONE, UNUSUAL, Floats
from hushsketch.ingest.values import Ambiguous
from hushsketch.support.keys import normal_form

EITHER = ".,"  # as a decimal mark: a lone point or comma is one
_LONGEST_TYPED = 400
_PLAIN = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
COMMA_OR_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2}([,.' ])(?:[0-9]{2,3}\1)*[0-9]{3}")
_RESPELT = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}", "--'", "$€£¥₹")


def read_numbers(cells: Cells, decimal: str | None) -> tuple[Floats, NDArray[np.bool_]]:
    """The numbers, zero where unusable, and which are usable."""
    values, marks = np.zeros(len(cells)), np.zeros(len(cells), np.uint8)
    kernels.read_numbers(cells.arrays, decimal_points(decimal), values, marks)
    rows = np.flatnonzero(marks == UNUSUAL)
    values[rows] = cells.convert(rows, lambda text, kind: number_of(text, kind, decimal), math.nan)
    usable = (marks != 0) & np.isfinite(values)
    values[~usable] = 0
    return values, usable


def decimal_points(decimal: str | None) -> tuple[int, int]:
    """The two bytes that a kernel takes for a decimal mark, which are alike unless it is EITHER."""
    points = (decimal or ".").encode()
    return points[0], points[-1]


def number_of(text: str, kind: int, decimal: str | None) -> float:
    return float(plain_number(text, kind, decimal))


def plain_number(text: str, kind: int, decimal: str | None) -> str:
    """With no mark but a decimal point."""
    if kind == NUMBER or (decimal != "," and _PLAIN.fullmatch(text)):
        return text
    if len(text) > _LONGEST_TYPED:
        raise ValueError("too long for a number")
    text = normalised(text)
    if decimal is None and COMMA_OR_THOUSANDS.fullmatch(text):
        raise Ambiguous
    if decimal is None or decimal == EITHER:
        last = "," if text.rfind(",") > text.rfind(".") else "."
        decimal = last if text.count(last) <= 1 else EITHER.replace(last, "")
    whole, mark, fraction = text.partition(decimal)
    if grouped := _GROUPED.fullmatch(whole):
        whole = whole.replace(grouped[1], "")
    text = f"{whole}.{fraction}" if mark else whole
    if "." in whole or not _PLAIN.fullmatch(text):
        raise ValueError("not a number")
    return text


def normalised(text: str) -> str:
    """In ASCII, with no currency sign. Accountants write (12) and 12- for -12."""
    text = normal_form("NFKC", text).translate(_RESPELT).strip()
    if text.startswith("(") and text.endswith(")"):
        return "-" + text[1:-1].strip()
    return "-" + text[:-1].strip() if text.endswith("-") else text


def read_vectors(cells: Cells, dimension: int) -> tuple[Floats, NDArray[np.bool_]]:
    """From arrays of numbers, or from base64 of little-endian float32."""
    shape = len(cells), dimension
    values, marks = np.zeros(shape), np.zeros(len(cells), np.uint8)
    kernels.read_arrays(cells.arrays, values, marks)
    if not marks.all():
        binary, decoded = np.zeros(shape, "<f4"), np.zeros(len(cells), np.uint8)
        kernels.read_base64(cells.arrays, binary.view(np.uint8), decoded)
        finite = (decoded == DONE) & np.isfinite(binary).all(axis=1)
        np.copyto(values, binary, where=finite[:, None])
        marks[finite] = DONE
    rows = np.flatnonzero(marks == UNUSUAL)
    arrays = cells.convert(rows, lambda text, _: _array_of(text, dimension), list[float]())
    for row, array in zip(rows.tolist(), arrays, strict=True):
        values[row], marks[row] = (array, DONE) if array else (0, UNUSUAL)
    return values, marks == DONE


def _array_of(text: str, dimension: int) -> list[float]:
    if not text.endswith("]") or text.count(",") != dimension - 1:
        raise ValueError("not an array of this length")
    items = [item.strip() for item in text[1:-1].split(",")]
    values = [float(item) if _PLAIN.fullmatch(item) else math.nan for item in items]
    return values if all(map(math.isfinite, values)) else []
