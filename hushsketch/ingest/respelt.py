"""Keys and units that the first release spelt otherwise, so that its state doesn't know them.

State holds only their hashes, which can't be respelt. JSON and CSV are read as they were.
"""

from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import types

from hushsketch.ingest import typed
from hushsketch.ingest.fields import Fields
from hushsketch.ingest.formats import leaves, parquet
from hushsketch.ingest.formats.avro import AvroTree
from hushsketch.ingest.formats.tree import Leaf


def respelt_in_avro(schema: dict[str, Any], fields: Fields) -> list[str]:
    """Bytes were base64, floats were widened, nanoseconds were numbers, and UUIDs got dashes."""

    def is_respelt(leaf: Leaf) -> bool:
        read = leaf.read
        if isinstance(read, partial) and read.func is leaves.timestamp:
            return bool(read.args[0] == typed.NANOS["ns"])
        return read in (leaves.binary, leaves.uuid_text) or leaf.numbers is leaves.floats

    found = filter(is_respelt, AvroTree(schema, fields).leaves)
    return [want.field for leaf in found for want in leaf.wants if want.field in fields.keys]


def respelt_in_parquet(path: Path, fields: Fields) -> list[str]:
    def is_respelt(kind: pa.DataType) -> bool:
        is_narrow = types.is_float32(kind) or types.is_float16(kind)
        return is_narrow or typed.is_binary(kind) or types.is_timestamp(kind) or types.is_time(kind)

    kinds = parquet.column_types(path, fields)
    return [name for name in fields.keys if name in kinds and is_respelt(kinds[name])]
