"""How the parts that count keys take a batch, and check their sizes."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hushsketch.core.events import Keys

MAX_SEED, MAX_WEIGHT = 2**32 - 1, 2**31


def hashed_and_clamped(
    keys: Keys, weights: ArrayLike | None, seed: int, max_weight: int
) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
    from hushsketch.core.hashing import hash_keys  # readers don't have numba

    if not isinstance(keys, Keys):
        raise TypeError("give the keys as `events.keys(role)` or `Keys.of(texts)`")
    given = np.ones(len(keys)) if weights is None else np.asarray(weights, np.float64)
    if given.shape != (len(keys),):
        raise ValueError(f"give one weight for each of the {len(keys):,} keys")
    clamped = np.rint(np.nan_to_num(given).clip(-max_weight, max_weight))
    return hash_keys(keys, seed), clamped.astype(np.int64)


def whole_number(name: str, value: object, least: int, most: int) -> int:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise ValueError(f"`{name}` is a whole number from {least:,} to {most:,}; got {value!r}")
    return int(value)
