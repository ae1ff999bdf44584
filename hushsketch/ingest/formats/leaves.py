"""The values that Avro and Protobuf have at the leaves of a schema, as cells."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from hushsketch.ingest import typed
from hushsketch.ingest.cells import NUMBER, Bytes, Cells, Integers
from hushsketch.ingest.digits import integer_cells
from hushsketch.ingest.layers import gathered, patched
from hushsketch.ingest.values.binary import in_base64, spelt
from hushsketch.ingest.values.decimals import decimal_text

_UNITS = {nanos: unit for unit, nanos in typed.NANOS.items()}
_LOWER_CASE = np.frombuffer(bytes(range(256)).lower(), np.uint8)
_NARROW_BYTES = 15  # of a decimal that Arrow can spell


@dataclass(frozen=True)
class Found:
    """One leaf's hits: the numbers `a`, or the bytes from `a` to `b`."""

    data: Bytes
    a: Integers
    b: Integers
    parts: Mapping[str, "Found"]  # of a value with members; 0 or empty where one is left out
    is_key: bool = False
    is_vector: bool = False


Reader = Callable[[Found], Cells]
Numbers = Callable[[Integers], np.ndarray]  # what `a` stands for


def whole(a: Integers) -> Integers:
    return a


def floats(a: Integers) -> np.ndarray:
    return a.astype(np.uint32).view(np.float32)


def doubles(a: Integers) -> np.ndarray:
    return a.view(np.float64)


def null(found: Found) -> Cells:
    return Cells.end_to_end(np.zeros(0, np.uint8), np.zeros(len(found.a), np.int64))


def text(found: Found) -> Cells:
    return Cells.end_to_end(gathered(found.data, found.a, found.b), found.b - found.a)


def uuid_text(found: Found) -> Cells:
    cells = text(found)
    return replace(cells, data=_LOWER_CASE[cells.data])


def binary(found: Found) -> Cells:
    return in_base64(text(found)) if found.is_vector else spelt(text(found))


def number(numbers: Numbers, found: Found) -> Cells:
    values = numbers(found.a)
    if values.dtype.kind == "f":
        return typed.cells_of(pa.array(values), is_key=found.is_key)
    return integer_cells(values, np.ones(len(values), np.bool_))


def boolean(found: Found) -> Cells:
    return Cells.of([b"false", b"true"])[np.where(found.a, 1, 0)]


def symbol(names: Cells, numbers: Integers, found: Found) -> Cells:
    """`numbers` rise. One that has no name is spelt as it is."""
    values = found.a.astype(np.int32)
    places = np.minimum(np.searchsorted(numbers, values), len(numbers) - 1)
    unnamed = np.flatnonzero(numbers[places] != values)
    digits = integer_cells(values[unnamed], np.ones(len(unnamed), np.bool_))
    return patched(names[places], unnamed, digits)


def count_of_time(nanos: int, is_local: bool, found: Found) -> Cells:
    """A number to every reader but that of times."""
    return replace(number(whole, found), moments=typed.moments_of(found.a, nanos, is_local))


def timestamp(nanos: int, is_local: bool, found: Found) -> Cells:
    if not found.is_key:  # so that no text need be made
        cells = Cells.of([b"(a time)"])[np.zeros(len(found.a), np.intp)]
        return replace(cells, moments=typed.moments_of(found.a, nanos, is_local))
    if nanos == typed.DAY_NANOS:
        return typed.cells_of(pa.array(np.clip(found.a, -(2**30), 2**30).astype("i4"), pa.date32()))
    kind = pa.timestamp(_UNITS[nanos], None if is_local else "UTC")
    return typed.cells_of(pa.array(found.a, kind), is_key=True)


def time_of_day(nanos: int, found: Found) -> Cells:
    unsound = (found.a < 0) | (found.a >= typed.DAY_NANOS // nanos)
    return typed.cells_of(pa.array(found.a * nanos, pa.time64("ns"), mask=unsound), is_key=True)


def decimal(scale: int, found: Found) -> Cells:
    lengths = found.b - found.a
    if not 0 <= scale <= 38:
        return _spelt_decimals(text(found), [scale] * len(lengths))
    places = np.arange(16)
    last_first = found.data[np.maximum(found.b[:, None] - 1 - places, 0)]
    sign = np.where(found.data[np.minimum(found.a, len(found.data) - 1)] > 127, 255, 0)
    words = np.where(places < lengths[:, None], last_first, sign[:, None].astype(np.uint8))
    others = np.flatnonzero((lengths == 0) | (lengths > _NARROW_BYTES))
    words[others] = 0
    narrow = pa.Array.from_buffers(
        pa.decimal128(38, scale), len(words), [None, pa.py_buffer(words)]
    )
    wide = _spelt_decimals(text(found)[others], [scale] * len(others))
    return patched(typed.cells_of(narrow), others, wide)


def decimal_with_scale(found: Found) -> Cells:
    scales = found.parts["scale"].a.astype(np.int32).tolist()
    return _spelt_decimals(text(found.parts["value"]), scales)


def _spelt_decimals(unscaled: Cells, scales: Sequence[int]) -> Cells:
    pairs = zip(unscaled.texts(), scales, strict=True)
    return Cells.of([decimal_text(*pair) for pair in pairs], NUMBER)
