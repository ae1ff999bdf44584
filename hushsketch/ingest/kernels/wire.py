"""What the Avro and Protobuf kernels share. Each walks a record beside a tree of nodes.

A node is a row of (operation, argument, count, leaf). A hit is a row of (leaf, owner, a, b): a
wanted value was found for this record or item. It is the number a, or the bytes from a to b.
"""

import numpy as np

from hushsketch.core.compiled import helper, kernel, signed
from hushsketch.ingest.cells import Bytes, Integers

Tree = tuple[Integers, Integers, int]  # its nodes, the links that they refer to, and its root
Outputs = tuple[Integers, Integers, Integers]  # a stack to work on, counts of items, and hits

FAILED = NONE = -1


@helper
def varint(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Its 64 bits, and where it ends, which is FAILED if that isn't in ten bytes or by `end`."""
    value, shift = 0, 0
    while at < end and shift < 64:
        byte = signed(data[np.uintp(at)])
        at += 1
        value |= (byte & 127) << shift
        if byte < 128:
            return value, at
        shift += 7
    return 0, FAILED


@helper
def zigzag(data: Bytes, at: int, end: int) -> tuple[int, int]:
    value, at = varint(data, at, end)
    return (value >> 1 & 0x7FFFFFFFFFFFFFFF) ^ -(value & 1), at


@helper
def little_endian(data: Bytes, at: int, size: int) -> int:
    value = 0
    for place in range(size):
        value |= signed(data[np.uintp(at + place)]) << 8 * place
    return value


@helper
def node_for_key(
    data: Bytes, start: int, end: int, links: Integers, first: int, count: int, otherwise: int
) -> int:
    """From `first` on, `links` holds each wanted key of a map: its node, its length, its bytes."""
    for _ in range(count):
        length = links[first + 1]
        if length == end - start:
            matched = 0
            while matched < length and data[start + matched] == links[first + 2 + matched]:
                matched += 1
            if matched == length:
                return links[first]
        first += 2 + length
    return otherwise


@kernel
def sort_by_leaf(hits: Integers, ends: Integers, columns: Integers) -> None:
    """Fills rows of each hit's place, owner, a and b. `ends` gets where each leaf's hits end."""
    for place in range(len(hits)):
        ends[hits[place, 0]] += 1
    total = 0
    for leaf in range(len(ends)):
        ends[leaf], total = total, total + ends[leaf]
    for place in range(len(hits)):
        at = ends[hits[place, 0]]
        ends[hits[place, 0]] += 1
        columns[0, at], columns[1, at] = place, hits[place, 1]
        columns[2, at], columns[3, at] = hits[place, 2], hits[place, 3]
