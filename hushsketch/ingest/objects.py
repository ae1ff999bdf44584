"""A pandas column of Python objects as cells. No value bears on how another is read."""

import datetime
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa

from hushsketch.ingest.cells import ARRAY, NULL, NUMBER, OBJECT, TEXT, Cells
from hushsketch.ingest.typed import cells_of
from hushsketch.ingest.values.binary import spelling

FloatArrays = tuple[np.ndarray, np.ndarray]  # rows, and their vectors

_KINDS = {b"[": ARRAY, b"{": OBJECT, b"n": NULL, b"t": TEXT, b"f": TEXT}  # by JSON's first byte


def object_cells(values: np.ndarray) -> Cells:
    # The same cells, ten times as fast.
    if pd.api.types.infer_dtype(values, skipna=False) == "string":
        with suppress(pa.ArrowException, UnicodeError):
            if isinstance(array := pa.array(values, pa.string()), pa.Array):
                return cells_of(array)
    cells = [_cell(value) for value in values]
    kinds = np.array([kind if text else NULL for text, kind in cells], np.uint8)
    return replace(Cells.of([text for text, _ in cells]), kinds=kinds)


def without_float_arrays(values: np.ndarray, dimension: int) -> tuple[np.ndarray, FloatArrays]:
    """Sets aside the finite vectors that numpy holds, which would be slow to write out and read."""
    is_vector = [
        type(each) is np.ndarray and each.shape == (dimension,) and each.dtype.char in "efd"
        for each in values
    ]
    rows, rest = np.flatnonzero(is_vector), values.copy()
    with np.errstate(invalid="ignore"):  # a signalling NaN
        vectors = np.array(values[rows].tolist(), float).reshape(-1, dimension)
    if not (is_finite := np.isfinite(vectors).all(axis=1)).all():
        rows, vectors = rows[is_finite], vectors[is_finite]
    rest[rows] = np.fromiter([[]], object)
    return rest, (rows, vectors)


def floats_among(values: np.ndarray) -> list[pa.Array]:
    """A column for each width."""
    kinds = (kind for kind in set(map(type, values)) if issubclass(kind, float | np.float32))
    return [pa.array(np.array([each for each in values if type(each) is kind])) for kind in kinds]


def _cell(value: object) -> tuple[bytes, int]:
    try:
        if isinstance(value, np.float32 | np.float16):
            value = float(str(value))  # its shortest decimal, as in a typed column
        if isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
        if isinstance(value, bytes):
            return spelling(value), TEXT
        if isinstance(value, str):
            return str.encode(value), TEXT
        if type(value) is int or (isinstance(value, Decimal) and value.is_finite()):
            return str(value).encode(), NUMBER
        if value is pd.NaT or value is pd.NA:
            return b"", NULL
        if isinstance(value, pd.Period | pd.Interval):
            return str(value).encode(), TEXT
        written = orjson.dumps(value, _plain)
    except (TypeError, ValueError):
        return b"{}", OBJECT  # no value, and not a missing one either
    if written.startswith(b'"'):
        return orjson.loads(written).encode(), TEXT
    kind = _KINDS.get(written[:1], NUMBER)
    return b"" if kind == NULL else written, kind


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, datetime.datetime):
        return value.isoformat()
    raise TypeError
