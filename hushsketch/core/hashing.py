"""MurmurHash3 x64-128 over a batch of keys, bit-equal to `mmh3.hash64(key, seed, signed=False)`."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hushsketch.core.compiled import compiled, load_word
from hushsketch.core.events import Keys

_C1 = np.uint64(0x87C37B91114253D5)
_C2 = np.uint64(0x4CF5AD432745937F)
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


def hash_keys(keys: Keys, seed: int) -> NDArray[np.uint64]:
    """The two 64-bit halves of each key's hash, in shape (n, 2). The seed has 32 bits."""
    hashes = np.empty((len(keys), 2), np.uint64)
    _hash_all(*kernel_view(keys), np.uint64(seed), hashes)
    return hashes


def perhaps_among(hashes: NDArray[np.uint64], wanted: NDArray[np.uint64]) -> NDArray[np.intp]:
    """The rows of all the hashes that are wanted, and of about a sixteenth of the others."""
    mask = np.uint64((16 << len(wanted).bit_length()) - 1)
    marked = np.zeros(int(mask) + 1, bool)
    marked[(wanted[:, 0] & mask).view(np.int64)] = True
    return np.flatnonzero(marked[(hashes[:, 0] & mask).view(np.int64)])


def kernel_view(keys: Keys) -> tuple[NDArray[np.uint8], NDArray[np.int64], NDArray[np.int64]]:
    """Contiguous and read-only, so that numba compiles one version whatever the source."""
    return (
        read_only(keys.data, np.uint8),
        read_only(keys.starts, np.int64),
        read_only(keys.ends, np.int64),
    )


def read_only(array: NDArray[Any], dtype: type) -> NDArray[Any]:
    view: NDArray[Any] = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


@njit(inline="always")
def _load_tail(data: NDArray[np.uint8], position: int, count: int) -> np.uint64:
    if position + 8 <= len(data):
        return load_word(data, position) & _LOW_BYTES[count]
    word = np.uint64(0)
    for offset in range(count):
        word |= np.uint64(data[position + offset]) << np.uint64(8 * offset)
    return word


@njit(inline="always")
def _rotate(word: np.uint64, bits: int) -> np.uint64:
    return (word << np.uint64(bits)) | (word >> np.uint64(64 - bits))


@njit(inline="always")
def _finalize(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(33))) * np.uint64(0xFF51AFD7ED558CCD)
    word = (word ^ (word >> np.uint64(33))) * np.uint64(0xC4CEB9FE1A85EC53)
    return word ^ (word >> np.uint64(33))


@compiled()
def _hash_all(
    data: NDArray[np.uint8],
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    seed: np.uint64,
    hashes: NDArray[np.uint64],
) -> None:
    for row in range(len(starts)):
        position, end = starts[row], ends[row]
        length = np.uint64(end - position)
        first = second = seed
        while end - position >= 16:
            first ^= _rotate(load_word(data, position) * _C1, 31) * _C2
            first = (_rotate(first, 27) + second) * np.uint64(5) + np.uint64(0x52DCE729)
            second ^= _rotate(load_word(data, position + 8) * _C2, 33) * _C1
            second = (_rotate(second, 31) + first) * np.uint64(5) + np.uint64(0x38495AB5)
            position += 16
        left = end - position
        if left > 8:
            second ^= _rotate(_load_tail(data, position + 8, left - 8) * _C2, 33) * _C1
        first ^= _rotate(_load_tail(data, position, min(left, 8)) * _C1, 31) * _C2
        first ^= length
        second ^= length
        first += second
        second += first
        first, second = _finalize(first), _finalize(second)
        hashes[row, 0] = first + second
        hashes[row, 1] = first + second + second
