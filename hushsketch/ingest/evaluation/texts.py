"""Operations on text, which is held in Arrow."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushsketch.core.events import Keys
from hushsketch.core.tokens import joined
from hushsketch.ingest.cells import MAX_RECORD_BYTES, Integers, Mask
from hushsketch.ingest.evaluation.value import Value, as_numpy, result_of

FUNCTIONS = {
    "lower": pc.utf8_lower,
    "upper": pc.utf8_upper,
    "trim": pc.utf8_trim_whitespace,
    "substr": pc.utf8_slice_codeunits,
}
_WILDCARDS = {"%": ".*", "_": "."}


def scalar(text: str) -> Any:
    return pa.scalar(text, pa.large_string())


def is_among(texts: pa.Array, listed: Sequence[str]) -> Mask:
    return as_numpy(pc.is_in(texts, pa.array(listed, pa.large_string())))


def is_like(texts: pa.Array, *pieces: str) -> Mask:
    """By RE2, in linear time, unless a plain search will do."""
    match pieces:
        case [start, "%", ""]:
            return as_numpy(pc.starts_with(texts, start))
        case ["", "%", end]:
            return as_numpy(pc.ends_with(texts, end))
        case ["", "%", middle, "%", ""] if middle:
            return as_numpy(pc.match_substring(texts, middle))
    pattern = "".join(
        _WILDCARDS[piece] if place % 2 else "".join(rf"\x{{{ord(each):x}}}" for each in piece)
        for place, piece in enumerate(pieces)
    )
    return as_numpy(pc.match_substring_regex(texts, rf"(?s)\A{pattern}\z"))


def concatenated(values: Sequence[Value]) -> Value:
    parts = [each.data for each in values]
    too_long = reduce(np.add, map(byte_lengths, parts)) > MAX_RECORD_BYTES
    if too_long.any():
        parts = [pc.if_else(too_long, scalar(""), each) for each in parts]
    return result_of(pc.binary_join_element_wise(*parts, scalar("")), *values).failing(too_long)


def truths(texts: pa.Array) -> tuple[Mask, Mask]:
    """And which are usable."""
    lower = pc.ascii_lower(texts)
    yes = is_among(lower, ("true", "t", "yes", "1"))
    return yes, yes | is_among(lower, ("false", "f", "no", "0"))


def byte_lengths(texts: pa.Array) -> Integers:
    return as_numpy(pc.binary_length(texts))


def texts_of(keys: Keys) -> pa.Array:
    keys = joined(keys)
    offsets = pa.py_buffer(np.append(0, keys.ends))
    return pa.Array.from_buffers(
        pa.large_string(), len(keys), [None, offsets, pa.py_buffer(keys.data)]
    )
