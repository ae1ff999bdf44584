"""Cells as keys, and as members of a public list."""

import re
import unicodedata
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.events import Keys
from hushsketch.core.hashing import hash_keys
from hushsketch.ingest.cells import NUMBER, Cells
from hushsketch.ingest.kernels.keys import drop_padding, has_padding
from hushsketch.ingest.kernels.siphash import siphash
from hushsketch.ingest.kernels.values import DONE, EXACT_BELOW, NOT_ASCII, UNUSUAL, trim_keys
from hushsketch.ingest.layers import gathered
from hushsketch.support.keys import MISSING_KEY, PADDING, canonical_key

WHOLE_IDS = "pandas makes floats of ids once one is missing, so load them as Int64 or as text"
_FLOAT_AS_TEXT = re.compile(r"-?(\d\.\d+[eE]\+\d\d|9\d{15}\.0)")


def read_keys(cells: Cells) -> tuple[Keys, NDArray[np.bool_]]:
    """The keys, empty where unusable, and which are usable."""
    data, starts, ends = cells.data, cells.starts, cells.ends.copy()
    marks = np.zeros(len(cells), np.uint8)
    trim_keys((data, starts, ends, cells.kinds), bool(data.max(initial=0) < 128), marks)
    if (marks == DONE).all():
        return Keys(data, starts, ends), np.ones(len(cells), np.bool_)

    foreign = np.flatnonzero(marks == NOT_ASCII)
    if len(foreign):
        marks[foreign] = DONE if _all_composed(Keys(data, starts, ends)[foreign]) else UNUSUAL
    ends = np.where(marks == DONE, ends, starts)
    rows = np.flatnonzero(marks == UNUSUAL)
    if len(rows):
        respelt = Keys.of(cells.convert(rows, key_of, ""))
        starts = starts.copy()
        starts[rows], ends[rows] = respelt.starts + len(data), respelt.ends + len(data)
        data = np.concatenate([data, respelt.data])
    return Keys(data, starts, ends), ends > starts


def trimmed(cells: Cells) -> Cells:
    """Without the PADDING round text. A cell that has nothing else is null."""
    if not has_padding(*cells.arrays):
        return cells
    own = replace(
        cells, starts=cells.starts.copy(), ends=cells.ends.copy(), kinds=cells.kinds.copy()
    )
    drop_padding(*own.arrays)
    return own


def with_missing(keys: Keys, missing: NDArray[np.bool_]) -> Keys:
    if not missing.any():
        return keys
    data = np.append(keys.data, Keys.of([MISSING_KEY]).data)
    starts = np.where(missing, len(keys.data), keys.starts)
    return Keys(data, starts, np.where(missing, len(data), keys.ends))


def key_of(text: str, kind: int) -> str:
    """Whole numbers in plain digits never get here, so they keep every digit."""
    if (kind == NUMBER or _FLOAT_AS_TEXT.fullmatch(text)) and abs(float(text)) >= EXACT_BELOW:
        raise ValueError("a float this large could be any of several ids")
    return canonical_key(float(text) if kind == NUMBER else text)


def packed(keys: Keys, gap: int = 0) -> NDArray[np.uint8]:
    """The keys' bytes end to end, with `gap` zero bytes after each."""
    if not gap and len(keys) and np.array_equal(keys.starts[1:], keys.ends[:-1]):
        return keys.data[keys.starts[0] : keys.ends[-1]]
    return gathered(keys.data, keys.starts, keys.ends, gap=gap)


def fingerprints(keys: Keys) -> NDArray[np.uint64]:
    hashes = np.empty((len(keys), 2), np.uint64)
    siphash(keys.data, keys.starts, keys.ends, hashes)
    return hashes


class CategoryIndex:
    """Finds keys in a public list by their 128-bit hashes, with or without its values' padding."""

    def __init__(self, values: tuple[str, ...]) -> None:
        places = {canonical_key(value.strip(PADDING)): at for at, value in enumerate(values)}
        places |= {value: at for at, value in enumerate(values)}
        hashes = hash_keys(Keys.of(places), 0)
        order, self._unlisted = np.argsort(hashes[:, 0], kind="stable"), len(values)
        self._places = np.array([*places.values()], np.int64)[order]
        self._low, self._high = hashes[order].T.copy()

    def indices(self, keys: Keys) -> NDArray[np.int64]:
        """An unlisted key gets the length of the list."""
        if not self._unlisted:
            return np.zeros(len(keys), np.int64)
        low, high = hash_keys(keys, 0).T
        at = np.minimum(np.searchsorted(self._low, low), len(self._low) - 1)
        listed = (self._low[at] == low) & (self._high[at] == high)
        return np.where(listed, self._places[at], self._unlisted)


def _all_composed(keys: Keys) -> bool:
    """A shortcut only: it holds just when the rule would leave each of the keys as it is."""
    try:
        return unicodedata.is_normalized("NFC", packed(keys, gap=1).tobytes().decode())
    except UnicodeDecodeError:
        return False
