"""Where a Kafka key or value keeps its schema's id: in a frame before it, or in a header.

A batch holds no headers. So a feed puts one that gives an id before its key or value, after
HEADER_MARK, a byte that says which header it is, and a byte for its length. KeyAndHeaders.java does
the same. A value that forges the mark only names a schema for itself, as a real header would.
"""

import uuid
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hushsketch.config.input import InputConfig, SchemaId
from hushsketch.ingest.cells import (
    MALFORMED,
    MAX_RECORD_BYTES,
    SOUND,
    TOO_LARGE,
    Bytes,
    Integers,
    Spans,
)
from hushsketch.ingest.kernels import schema_ids as kernel
from hushsketch.ingest.kernels.schema_ids import GLUE_BYTES, UUID_BYTES
from hushsketch.support.grouping import groups

Part = Literal["key", "value"]

STYLES = {
    "none": kernel.BARE,
    "confluent": kernel.CONFLUENT,
    "apicurio-global-id": kernel.GLOBAL_ID,
    "apicurio-content-id": kernel.CONTENT_ID,
    "glue": kernel.GLUE,
}
_APICURIO_IDS = ("globalId", "contentId", "artifactId")
ID_HEADERS = {
    part: (f"__{part}_schema_id", *(f"apicurio.{part}.{name}" for name in _APICURIO_IDS))
    for part in ("key", "value")
}
_HEADER_BYTES = 32  # enough for a GUID and message indexes
_MOST_GROWTH = 100  # of a compressed value, so that a batch's memory stays linear in its size
_PIECE_BYTES = 4 << 20


def id_headers(config: InputConfig, part: Part) -> tuple[str, ...]:
    """Those that a feed must pass on. Plain JSON names its own fields, so it needs none."""
    if part == "key":
        return ID_HEADERS[part] if config.key and (config.registry or config.schemas) else ()
    return ID_HEADERS[part] if config.has_schema or config.is_framed else ()


def with_id_header(
    content: bytes | None, headers: Mapping[str, bytes | None], names: Sequence[str]
) -> bytes | None:
    for style, name in enumerate(names if headers else (), kernel.CONFLUENT):
        if content is not None and (header := headers.get(name)) is not None:
            header = header[:_HEADER_BYTES]
            return kernel.HEADER_MARK.to_bytes(8) + bytes([style, len(header)]) + header + content
    return content


class Frames:
    """Of many values. One with neither an id's header nor a frame of `framing` has only zeros."""

    def __init__(self, framing: str, data: Bytes, starts: Integers, ends: Integers) -> None:
        kinds, numbers = np.zeros((2, len(starts)), np.uint8), np.zeros((4, len(starts)), np.int64)
        kernel.find_ids(data, starts, ends, STYLES[framing], kinds, numbers)
        self.styles, self.id_sizes = kinds
        self._highs, self._lows, self.id_ends, self.header_ends = numbers

    def have_ids_of(self, framing: str) -> NDArray[np.bool_]:
        return np.asarray((self.styles == STYLES[framing]) & (self.id_sizes > 0))

    def bodies(self, starts: Integers) -> Integers:
        """Where each value goes on, past its id or header."""
        return np.asarray(np.maximum(starts, np.maximum(self.id_ends, self.header_ends)))

    def have_random_uuids(self) -> NDArray[np.bool_]:
        """Going by the six bits that version 4 fixes."""
        return np.asarray((self._highs >> 12 & 15 == 4) & (self._lows >> 62 & 3 == 2))

    def by_id(self, rows: Integers) -> dict[SchemaId, Integers]:
        is_uuid = self.id_sizes[rows] == UUID_BYTES
        found: dict[SchemaId, Integers] = {}
        numbered, named = (rows[~is_uuid], rows[is_uuid]) if is_uuid.any() else (rows, rows[:0])
        for number, places in groups(self._lows[numbered]):
            found[number] = numbered[places]
        for high, places in groups(self._highs[named]):
            for low, inner in groups(self._lows[alike := named[places]]):
                found[str(uuid.UUID(int=high % 2**64 << 64 | low % 2**64))] = alike[inner]
        return found


def rows_with_ids(data: Bytes, starts: Integers, ends: Integers, in_glue: bool) -> Integers:
    """Among values that should be bare. Avro can begin as Glue's frame does, but seldom so far."""
    first = data.take(starts, mode="clip") if len(data) else data
    rows = np.flatnonzero((first == kernel.HEADER_MARK >> 56) | (first == kernel.GLUE_VERSION))
    frames = Frames("glue" if in_glue else "none", data, starts[rows], ends[rows])
    return rows[(frames.header_ends > 0) | frames.have_random_uuids()]


def inflated(
    data: Bytes, starts: Integers, ends: Integers, faults: Bytes
) -> Iterator[tuple[Integers, Spans]]:
    """The values in pieces, each with its rows, and with Glue's compressed ones unpacked."""
    rows = np.flatnonzero(
        Frames("glue", data, starts, ends).have_ids_of("glue") & (faults == SOUND)
    )
    packed = rows[data[starts[rows] + 1] == kernel.GLUE_ZLIB]
    others = np.delete(np.arange(len(starts)), packed)
    yield others, (data, starts[others], ends[others], faults[others])
    piece, lengths, fates = bytearray(), list[int](), list[int]()
    spans = zip(starts[packed].tolist(), ends[packed].tolist(), strict=True)
    for done, (start, end) in enumerate(spans, 1):
        body, fault = inflate(data.data[start + GLUE_BYTES : end], _MOST_GROWTH * (end - start))
        if fault == SOUND:
            piece += data.data[start : start + GLUE_BYTES]
            piece += body
        lengths.append(len(piece))
        fates.append(fault)
        if len(piece) >= _PIECE_BYTES or done == len(packed):
            edges = np.array([0, *lengths])
            unpacked = np.frombuffer(piece + b"\0", np.uint8)
            own = packed[done - len(fates) : done]
            yield own, (unpacked, edges[:-1], edges[1:], np.array(fates, np.uint8))
            piece, lengths, fates = bytearray(), [], []


def inflate(packed: bytes | memoryview, most_bytes: int) -> tuple[bytes, int]:
    """As much as the limit allows, and a fault unless that is all of it."""
    stream, limit = zlib.decompressobj(), min(most_bytes, MAX_RECORD_BYTES)
    try:
        body = stream.decompress(packed, limit + 1)
    except zlib.error:
        return b"", MALFORMED
    return body, TOO_LARGE if len(body) > limit else SOUND if stream.eof else MALFORMED
