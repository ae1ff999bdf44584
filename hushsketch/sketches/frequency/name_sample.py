"""The candidates for `top_keys`: a bounded sample of contributions, with their keys' names."""

import os
from collections import Counter

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hushsketch.core.compiled import AHEAD, compiled, prefetch
from hushsketch.core.events import Keys
from hushsketch.core.hashing import hash_keys, kernel_view
from hushsketch.core.tokens import tokens_in
from hushsketch.sketches.frequency.layout import ELLIPSIS
from hushsketch.support.packing import Arrays

_ELLIPSIS = np.frombuffer(ELLIPSIS.encode(), np.uint8)
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
_SUFFIX_BYTES = len(_ELLIPSIS) + 32

# Priorities, the lengths of their names, and those names back to back.
_Part = tuple[NDArray[np.uint64], NDArray[np.int64], NDArray[np.uint8]]


class NameSample:
    """Holds the `size` smallest priorities, each with the least name that came with it.

    A contribution is an event, with a random priority, or under `privacy.unit` a unit and one of
    its keys, with their hash as the priority. Either way one event puts at most one name in and
    pushes at most one out. Names are compared as text, so no hash collision can merge two.
    """

    def __init__(self, size: int, name_bytes: int) -> None:
        self._size = size
        self._name_bytes = name_bytes
        self._parts: list[_Part] = [
            (np.zeros(0, np.uint64), np.zeros(0, np.int64), np.zeros(0, np.uint8))
        ]
        self._held = 0
        self._cutoff = np.uint64(2**64 - 1)

    def add(self, keys: Keys, hashes: NDArray[np.uint64], units: NDArray[np.uint64] | None) -> None:
        priorities = _priorities(hashes, units)
        rows = np.flatnonzero(priorities <= self._cutoff)
        names = names_of(keys[rows], hashes.take(rows, axis=0), self._name_bytes)
        self._append((priorities[rows], names.ends - names.starts, names.data))

    def state(self) -> Arrays:
        return dict(zip(("priorities", "name_lengths", "names"), self._compact(), strict=True))

    def absorb(self, state: Arrays) -> None:
        self._append((state["priorities"], state["name_lengths"], state["names"]))

    def counts(self) -> dict[str, int]:
        _, lengths, data = self._compact()
        ends = np.cumsum(lengths)
        return Counter(Keys(data, ends - lengths, ends).tolist())

    def _append(self, part: _Part) -> None:
        if len(part[0]):
            self._parts.append(part)
            self._held += len(part[0])
        if self._held > 2 * self._size:
            self._thin()
        if len(self._parts) > 1000:
            self._compact()

    def _thin(self) -> None:
        """Drop what can no longer be kept. This spares the cost of putting names in order."""
        rising = np.sort(np.concatenate([part[0] for part in self._parts]))
        distinct = rising[np.append(True, rising[1:] != rising[:-1])]
        if len(distinct) < 0.9 * len(rising):  # only putting them in order removes repeats
            self._compact()
            return
        self._cutoff = distinct[self._size - 1]
        self._parts = [
            _take(*part, np.flatnonzero(part[0] <= self._cutoff)) for part in self._parts
        ]
        self._held = sum(len(part[0]) for part in self._parts)

    def _compact(self) -> _Part:
        # An empty sample loads the kernels too, or the delay would give the first record away.
        if len(self._parts) > 1 or (self._size and not self._held):
            priorities, lengths, data = map(np.concatenate, zip(*self._parts, strict=True))
            rows = _least(priorities, lengths, data, np.argsort(priorities), self._size)
            self._parts, self._held = [_take(priorities, lengths, data, rows)], len(rows)
            if self._held == self._size:
                self._cutoff = priorities[rows[-1]]
        return self._parts[0]


def names_of(keys: Keys, hashes: NDArray[np.uint64], name_bytes: int) -> Keys:
    lengths, data = _abbreviate(*kernel_view(keys), hashes, name_bytes)
    return tokens_in(data, lengths)


def _priorities(hashes: NDArray[np.uint64], units: NDArray[np.uint64] | None) -> NDArray[np.uint64]:
    if units is None:
        # Seeded anew by the OS, so that copies of a sketch don't repeat each other.
        return np.random.PCG64(int.from_bytes(os.urandom(16))).random_raw(len(hashes))
    pairs = np.hstack([units, hashes]).view(np.uint8).ravel()
    starts = np.arange(0, len(pairs), 32)
    return hash_keys(Keys(pairs, starts, starts + 32), 0)[:, 0]


@compiled()
def _abbreviate(
    data: NDArray[np.uint8],
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    hashes: NDArray[np.uint64],
    limit: int,
) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """A key over the limit becomes its start and its hash, which no short key can equal."""
    lengths = ends - starts
    names = np.empty((np.minimum(lengths, limit) + (lengths > limit) * _SUFFIX_BYTES).sum(), "u1")
    filled = 0
    for row in range(len(starts)):
        start, shown = starts[row], min(lengths[row], limit)
        is_long = lengths[row] > limit
        while is_long and shown > limit - 3 and data[start + shown] & 0xC0 == 0x80:
            shown -= 1  # inside a character
        _copy(data, start, shown, names, filled)
        filled += shown
        if is_long:
            _copy(_ELLIPSIS, 0, len(_ELLIPSIS), names, filled)
            filled += len(_ELLIPSIS)
            for digit in range(32):
                shifted = hashes[row, digit // 16] >> np.uint64(60 - 4 * (digit % 16))
                names[filled + digit] = _HEX[shifted & np.uint64(15)]
            filled += 32
            lengths[row] = shown + _SUFFIX_BYTES
    return lengths, names[:filled]


@compiled()
def _least(
    priorities: NDArray[np.uint64],
    lengths: NDArray[np.int64],
    data: NDArray[np.uint8],
    order: NDArray[np.int64],
    size: int,
) -> NDArray[np.int64]:
    """The rows to keep, given the order of their priorities. Shorter names count as less."""
    starts = np.cumsum(lengths) - lengths
    rows = np.empty(size, np.int64)
    count = 0
    for rank, row in enumerate(order):
        prefetch(priorities, order[min(rank + AHEAD, len(order) - 1)])
        if count and priorities[row] == priorities[rows[count - 1]]:
            rival = rows[count - 1]
            difference, offset = lengths[row] - lengths[rival], 0
            while difference == 0 and offset < lengths[row]:
                difference = np.int64(data[starts[row] + offset]) - data[starts[rival] + offset]
                offset += 1
            if difference < 0:
                rows[count - 1] = row
        elif count == size:
            break
        else:
            rows[count] = row
            count += 1
    return rows[:count]


@compiled()
def _take(
    priorities: NDArray[np.uint64],
    lengths: NDArray[np.int64],
    data: NDArray[np.uint8],
    rows: NDArray[np.int64],
) -> _Part:
    starts, kept_lengths = (np.cumsum(lengths) - lengths)[rows], lengths[rows]
    names = np.empty(kept_lengths.sum(), np.uint8)
    filled = 0
    for rank in range(len(rows)):
        prefetch(data, starts[min(rank + AHEAD, len(rows) - 1)])
        _copy(data, starts[rank], kept_lengths[rank], names, filled)
        filled += kept_lengths[rank]
    return priorities[rows], kept_lengths, names


@njit(inline="always")
def _copy(
    source: NDArray[np.uint8], start: int, count: int, to: NDArray[np.uint8], at: int
) -> None:
    for offset in range(count):  # unsigned indices skip numba's test for negative ones
        to[np.uint64(at + offset)] = source[np.uint64(start + offset)]
