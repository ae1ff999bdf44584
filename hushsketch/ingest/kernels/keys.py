"""Copies keys out of the records that they lie in."""

from hushsketch.core.compiled import copy_bytes, kernel
from hushsketch.ingest.cells import Bytes, Integers


@kernel
def gather(data: Bytes, starts: Integers, ends: Integers, gap: int, packed: Bytes) -> None:
    """Lays the spans end to end, passing over `gap` bytes after each."""
    at = 0
    for row in range(len(starts)):
        copy_bytes(data, starts[row], packed, at, ends[row] - starts[row])
        at += ends[row] - starts[row] + gap
