"""One checksummed container for summaries and state: a JSON header and numeric arrays.

The byte layout is specified in docs/format.md.
"""

import hashlib
import json
import math
import struct
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np
from isal import isal_zlib  # inflates twice as fast, but deflates less tightly
from numpy.typing import NDArray

from hushsketch.support.errors import FormatError
from hushsketch.support.text import printable

Arrays = Mapping[str, NDArray[Any]]
T = TypeVar("T")

_PREFIX = struct.Struct("<4sHI")
_DIGEST_BYTES = 32
_MAX_INFLATED_BYTES = 1 << 31
_MAX_DIMENSIONS = 32
_SIGNED = ("<i1", "<i2", "<i4", "<i8")
_DTYPES = {np.dtype(code).name: np.dtype(code) for code in (*_SIGNED, "<u1", "<u8", "<f4", "<f8")}


@dataclass(frozen=True)
class Container:
    """A versioned format. Signed integers are stored narrow and read back as int64."""

    magic: bytes
    version: int
    noun: str
    compress: bool = False
    checksummed: bool = True  # not for bytes that only pass between a job's own processes

    def pack(self, header: Mapping[str, Any], arrays: Arrays | None = None) -> bytes:
        layout, blocks = [], []
        for name, array in (arrays or {}).items():
            stored = narrowed(array)
            raw = np.ascontiguousarray(stored).reshape(-1).view(np.uint8).data
            block = zlib.compress(raw, 1) if self.compress else raw
            blocks.append(block)
            layout.append(
                {
                    "name": name,
                    "dtype": stored.dtype.name,
                    "shape": list(stored.shape),
                    "codec": "zlib" if self.compress else "raw",
                    "bytes": len(block),
                }
            )
        text = json.dumps({**header, "arrays": layout}, separators=(",", ":"), allow_nan=False)
        body = b"".join([_PREFIX.pack(self.magic, self.version, len(text)), text.encode(), *blocks])
        return body + hashlib.sha256(body).digest() if self.checksummed else body

    def unpack(self, data: bytes | memoryview) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        header, blocks = self._opened(data)
        # Plain arrays widen at most eightfold, so state of any size that was written can be read.
        room = max(_MAX_INFLATED_BYTES, 0 if self.compress else 8 * len(blocks))
        try:
            return header, _read_arrays(header.pop("arrays"), blocks, room)
        except MALFORMED as error:
            raise self.malformed(error) from error

    def header(self, data: bytes) -> dict[str, Any]:
        """Verify the checksum and read the header, without inflating any array."""
        return self._opened(data)[0]

    def version_of(self, data: bytes) -> int:
        return int(_PREFIX.unpack_from(self._verified_body(data))[1])

    def malformed(self, error: Exception) -> FormatError:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
        return FormatError(
            f"this {self.noun} doesn't follow the format ({printable(cause[:200])}); "
            "check the program that wrote it"
        )

    def _opened(self, data: bytes | memoryview) -> tuple[dict[str, Any], memoryview]:
        body = self._verified_body(data) if self.checksummed else memoryview(data)
        _, version, length = _PREFIX.unpack_from(body)
        end = _PREFIX.size + length
        try:
            if version == 0 or end > len(body):
                raise ValueError("the version is 0, or the header runs past the end")
            text = str(body[_PREFIX.size : end], "utf-8")
            header = json.loads(text, parse_float=_finite, parse_constant=_finite)
            return expect(header, dict), body[end:]
        except MALFORMED as error:
            raise self.malformed(error) from error

    def _verified_body(self, data: bytes | memoryview) -> memoryview:
        if not self.magic.startswith(bytes(data[:4])):
            raise FormatError(f"this is not a hushsketch {self.noun}; check the path or topic")
        if len(data) < _PREFIX.size + _DIGEST_BYTES:
            raise FormatError(f"this {self.noun} is cut short; copy it again from its source")
        version = _PREFIX.unpack_from(data)[1]
        if version > self.version:
            raise FormatError(
                f"this {self.noun} has format version {version}, newer than the {self.version} "
                "that this hushsketch reads; upgrade hushsketch"
            )
        body = memoryview(data)[:-_DIGEST_BYTES]
        if hashlib.sha256(body).digest() != data[-_DIGEST_BYTES:]:
            raise FormatError(
                f"this {self.noun} is cut short or damaged (its checksum fails); "
                "copy it again from its source"
            )
        return body


# What walking a well-checksummed but wrongly shaped header can raise.
MALFORMED: tuple[type[Exception], ...] = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
    cast("type[Exception]", isal_zlib.error),
)


def expect(value: object, kind: type[T]) -> T:
    """A header's value, if it has this JSON type. A whole number will do for a float."""
    if kind is float and type(value) is int:
        value = float(value)
    if not isinstance(value, kind) or (isinstance(value, bool) and kind is not bool):
        raise TypeError(f"expected {kind.__name__}, found {type(value).__name__}")
    return value


def under(prefix: str, arrays: Arrays) -> dict[str, Any]:
    """The arrays whose names start with a prefix, without it."""
    return {name[len(prefix) :]: each for name, each in arrays.items() if name.startswith(prefix)}


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("a number is not finite")
    return number


def narrowed(array: NDArray[Any]) -> NDArray[Any]:
    """Signed integers take the smallest type that holds them all."""
    if array.dtype.kind != "i":
        return array.astype(_DTYPES[array.dtype.name], copy=False)
    largest = max(int(array.max(initial=0)), -int(array.min(initial=0)) - 1)
    return array.astype(next(code for code in _SIGNED if largest <= np.iinfo(code).max), copy=False)


def _read_arrays(layout: object, blocks: memoryview, room: int) -> dict[str, NDArray[Any]]:
    arrays = {}
    for entry in expect(layout, list):
        name, length = expect(entry["name"], str), expect(entry["bytes"], int)
        if name in arrays or not 0 <= length <= len(blocks):
            raise ValueError("an array is listed twice, or runs past the end")
        arrays[name] = _read_array(entry, blocks[:length], room)
        blocks = blocks[length:]
        room -= arrays[name].nbytes
    if len(blocks):
        raise ValueError("bytes follow the last array")
    return arrays


def _read_array(entry: Mapping[str, Any], block: bytes | memoryview, room: int) -> NDArray[Any]:
    dtype = _DTYPES[entry["dtype"]]
    widened = np.dtype(np.int64) if dtype.kind == "i" else dtype
    shape = [expect(side, int) for side in expect(entry["shape"], list)]
    if len(shape) > _MAX_DIMENSIONS or any(side < 0 for side in shape):
        raise ValueError("an array has an impossible shape")
    count = math.prod(shape)
    if count * widened.itemsize > room:
        raise ValueError("arrays exceed 2 GiB")
    if entry["codec"] == "zlib":
        inflater = isal_zlib.decompressobj()
        block = inflater.decompress(block, count * dtype.itemsize + 1)
        if not inflater.eof or inflater.unused_data:
            raise ValueError("a compressed array doesn't end where it should")
    elif entry["codec"] != "raw":
        raise ValueError("unknown codec")
    return np.frombuffer(block, dtype).reshape(shape).astype(widened)
