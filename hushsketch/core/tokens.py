"""Byte strings in bulk: joining them, numbering them, and summing by those numbers."""

import math
import os
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.compiled import AHEAD, copy_bytes, helper, kernel, load_word, prefetch, signed
from hushsketch.core.compound import ESCAPE, SEPARATOR
from hushsketch.core.events import Keys
from hushsketch.core.hashing import kernel_view, read_only
from hushsketch.core.sketch import COUNTER_LIMIT

Integers = NDArray[np.int64]


def tokens_of(rows: NDArray[Any]) -> Keys:
    """The bytes of each row of an array."""
    width = rows.itemsize * int(np.prod(rows.shape[1:]))
    edges = np.arange(len(rows) + 1) * width
    return Keys(np.ascontiguousarray(rows).reshape(-1).view(np.uint8), edges[:-1], edges[1:])


def tokens_in(data: NDArray[np.uint8], lengths: Integers) -> Keys:
    """From bytes that lie end to end."""
    if lengths.min(initial=0) < 0 or lengths.sum() != len(data):
        raise ValueError("the keys' lengths don't match their bytes")
    ends = np.cumsum(lengths)
    return Keys(data, ends - lengths, ends)


def joined(*columns: Keys) -> Keys:
    """Each row's tokens one after another, in a buffer that holds nothing else."""
    lengths = reduce(np.add, (column.ends - column.starts for column in columns))
    ends = np.cumsum(lengths)
    result = Keys(np.empty(ends[-1] if len(ends) else 0, np.uint8), ends - lengths, ends)
    places = result.starts.copy()
    for place, column in enumerate(columns):
        _copy(*kernel_view(column), result.data, places, place == 0)
    return result


def compound(columns: Sequence[Keys]) -> Keys:
    """What `compound_key` makes of each row, worked out once. One column is left as it is."""
    first, *others = columns
    if not others:
        return first
    if (label := f"compound with {[*map(id, others)]}") not in first.memo:
        bar = Keys.of([SEPARATOR])[np.zeros(len(first), np.intp)]
        parts = [part for column in columns for part in (bar, _escaped(column))]
        first.memo[label] = joined(*parts[1:]), others  # held, so that their ids stay theirs
    return first.memo[label][0]


def _escaped(keys: Keys) -> Keys:
    if len(keys.data) > (keys.ends - keys.starts).sum():
        keys = joined(keys)
    special = np.flatnonzero((keys.data == ord(SEPARATOR)) | (keys.data == ord(ESCAPE)))
    if not len(special):
        return keys
    starts, ends = (edge + np.searchsorted(special, edge) for edge in (keys.starts, keys.ends))
    return Keys(np.insert(keys.data, special, ord(ESCAPE)), starts, ends)


def stacked(parts: Sequence[Keys]) -> Keys:
    """The rows of all the parts, which `joined` or `tokens_in` made."""
    shifts = np.cumsum([0, *(len(part.data) for part in parts)])
    edges = np.concatenate(
        [[0], *(p.ends + shift for p, shift in zip(parts, shifts, strict=False))]
    )
    return Keys(np.concatenate([part.data for part in parts]), edges[:-1], edges[1:])


def prefixes(tokens: Keys, length: int) -> NDArray[np.uint8]:
    """The first bytes of each, as rows."""
    return joined(Keys(tokens.data, tokens.starts, tokens.starts + length)).data.reshape(-1, length)


def numbered(tokens: Keys) -> tuple[Integers, Integers]:
    """A number for each row, equal just where the bytes are, and each number's first row.

    Numbers are given in order of first appearance.
    """
    count, longest = len(tokens), int((tokens.ends - tokens.starts).max(initial=0))
    # Multiply-shift hashing with secret factors, so that no chosen tokens can crowd the table.
    factors = np.frombuffer(os.urandom(8 * (longest // 4 + 4)), np.uint64)
    hashes = np.zeros(count + AHEAD, np.uint32)
    numbers, firsts = np.empty(count, np.int64), np.empty(count, np.int64)
    table, view = np.zeros(2 * count + 1, np.uint32), kernel_view(tokens)
    _hash_secretly(*view, factors, hashes)
    return numbers, firsts[: _number(*view, hashes, count.bit_length(), table, numbers, firsts)]


def distinct(keys: Keys) -> tuple[Integers, Keys]:
    """Each key's place among the distinct ones, and those. It is worked out once."""
    if "distinct" not in keys.memo:
        numbers, firsts = numbered(keys)
        keys.memo["distinct"] = numbers, keys[firsts]
    return keys.memo["distinct"]


def sums_by(
    groups: Integers, values: NDArray[np.int64] | NDArray[np.bool_], count: int
) -> Integers:
    """Of each group's values, or rows of values, saturating at COUNTER_LIMIT.

    Values of both signs give one sum in any order only while their magnitudes add up to less.
    """
    kind = np.bool_ if values.dtype == bool else np.int64
    sums = np.zeros((count, *values.shape[1:]), np.int64)
    flat, width = read_only(values, kind).reshape(-1), math.prod(values.shape[1:])
    _add(sums.reshape(-1), read_only(groups, np.int64), flat, width)
    return sums


@kernel
def _add(sums: Integers, groups: Integers, values: NDArray[Any], width: int) -> None:
    for row in range(len(values) // max(width, 1)):
        for column in range(width):
            place = np.uintp(groups[row] * width + column)
            total = sums[place] + signed(values[np.uintp(row * width + column)])
            sums[place] = min(max(total, -COUNTER_LIMIT), COUNTER_LIMIT)


@kernel
def _copy(
    data: NDArray[np.uint8],
    starts: Integers,
    ends: Integers,
    target: NDArray[np.uint8],
    places: Integers,
    may_overrun: bool,
) -> None:
    """Where later tokens will overwrite the excess, a short one is copied as two whole words."""
    for row in range(len(starts)):
        start, place, length = starts[row], places[row], ends[row] - starts[row]
        if may_overrun and length <= 16 and start + 16 <= len(data) and place + 16 <= len(target):
            copy_bytes(data, start, target, place, 16)
        else:
            copy_bytes(data, start, target, place, length)
        places[row] = place + length


@helper
def _last_word(data: NDArray[np.uint8], start: int, end: int) -> np.uint64:
    """The last eight bytes, or all of fewer. Overlapping the word before spares a loop."""
    if end - start >= 8:
        return load_word(data, end - 8)
    if end >= 8 and end > start:
        return load_word(data, end - 8) >> np.uint64(64 - 8 * (end - start))
    word = np.uint64(0)
    for place in range(start, end):
        word |= np.uint64(data[place]) << np.uint64(8 * (place - start))
    return word


@kernel
def _hash_secretly(
    data: NDArray[np.uint8],
    starts: Integers,
    ends: Integers,
    factors: NDArray[np.uint64],
    hashes: NDArray[np.uint32],
) -> None:
    half, low = np.uint64(32), np.uint64(0xFFFFFFFF)
    for row in range(len(starts)):
        place, end, factor = starts[row], ends[row], np.uintp(4)
        word = _last_word(data, place, end)
        mixed = np.uint64(end - place) * factors[0]
        mixed += (word & low) * factors[2] + (word >> half) * factors[3]
        while place < end - 8:
            word = load_word(data, place)
            mixed += (word & low) * factors[factor] + (word >> half) * factors[factor + np.uintp(1)]
            place, factor = place + 8, factor + np.uintp(2)
        mixed = (mixed ^ mixed >> half) * (factors[1] | np.uint64(1))
        hashes[row] = mixed >> half


@helper
def _are_equal(data: NDArray[np.uint8], one: int, other: int, length: int) -> bool:
    done = 0
    while done < length - 8:
        if load_word(data, one + done) != load_word(data, other + done):
            return False
        done += 8
    return _last_word(data, one, one + length) == _last_word(data, other, other + length)


@kernel
def _number(
    data: NDArray[np.uint8],
    starts: Integers,
    ends: Integers,
    hashes: NDArray[np.uint32],
    bits: int,
    table: NDArray[np.uint32],
    numbers: Integers,
    firsts: Integers,
) -> int:
    """Linear probing. Returns how many numbers were given.

    A slot's low `bits` hold a number plus one. The rest hold some of its hash, which spares most
    comparisons.
    """
    given, slots, low = 0, len(table), (1 << bits) - 1
    for row in range(len(starts)):
        prefetch(table, signed(hashes[np.uintp(row + AHEAD)]) * slots >> 32)
        slot, tag = signed(hashes[row]) * slots >> 32, signed(hashes[row]) << bits & 0xFFFFFFFF
        start, length = starts[row], ends[row] - starts[row]
        entry = signed(table[np.uintp(slot)])
        while entry:
            if entry ^ tag <= low:
                rival = np.uintp(firsts[np.uintp((entry & low) - 1)])
                other = starts[rival]
                if ends[rival] - other == length and _are_equal(data, start, other, length):
                    break
            slot = slot + 1 if slot + 1 < slots else 0
            entry = signed(table[np.uintp(slot)])
        if not entry:
            firsts[np.uintp(given)] = row
            given += 1
            entry = tag | given
            table[np.uintp(slot)] = entry
        numbers[row] = (entry & low) - 1
    return given
