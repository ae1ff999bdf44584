"""SipHash-2-4 with 128 bits of output (Aumasson and Bernstein, 2012), under a public key.

MurmurHash3 can be run backwards, which would let someone choose an id that shares another
person's cap. Checkpoints hold these hashes, so the key, bytes 0 to 15, can never change.

The paper is cited second-hand.
"""

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.compiled import helper, kernel

Word = np.uint64
State = tuple[Word, Word, Word, Word]

_KEY = np.frombuffer(bytes(range(16)) * 2, "<u8")
_START = np.frombuffer(b"somepseudorandomlygeneratedbytes", ">u8") ^ _KEY


@helper
def _rotated(word: Word, bits: int) -> Word:
    return word << Word(bits) | word >> Word(64 - bits)


@helper
def _mixed(a: Word, b: Word, c: Word, d: Word, rounds: int) -> State:
    for _ in range(rounds):
        a, c = a + b, c + d
        b, d = _rotated(b, 13) ^ a, _rotated(d, 16) ^ c
        c, a = c + b, _rotated(a, 32) + d
        b, d = _rotated(b, 17) ^ c, _rotated(d, 21) ^ a
        c = _rotated(c, 32)
    return a, b, c, d


@kernel
def siphash(
    data: NDArray[np.uint8],
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    hashes: NDArray[np.uint64],
) -> None:
    for row in range(len(starts)):
        start, end = starts[row], ends[row]
        a, b, c, d = _START[0], _START[1] ^ Word(0xEE), _START[2], _START[3]
        for first in range(start, end + 1, 8):
            is_last = first + 8 > end
            word = Word(end - start) << Word(56) if is_last else Word(0)
            for at in range(first, end if is_last else first + 8):
                word |= Word(data[np.uintp(at)]) << Word(8 * (at - first))
            a, b, c, d = _mixed(a, b, c, d ^ word, 2)
            a ^= word
        a, b, c, d = _mixed(a, b, c ^ Word(0xEE), d, 4)
        hashes[row, 0] = a ^ b ^ c ^ d
        a, b, c, d = _mixed(a, b ^ Word(0xDD), c, d, 4)
        hashes[row, 1] = a ^ b ^ c ^ d
