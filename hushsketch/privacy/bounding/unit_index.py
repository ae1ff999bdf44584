"""Hash tables of units, which compare all 128 bits of each."""

import os

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.compiled import AHEAD, helper, kernel, prefetch, signed
from hushsketch.core.hashing import read_only
from hushsketch.core.tokens import Integers

Hashes = NDArray[np.uint64]  # a row of two for each unit
Links = NDArray[np.int32]


def numbered_units(parts: list[Hashes]) -> tuple[Integers, Hashes]:
    """A number for each row of the parts, in order of first appearance, and each number's unit."""
    rows, factors = sum(map(len, parts)), _secret_factors()
    numbers, distinct = np.empty(rows, np.int64), np.empty((rows, 2), np.uint64)
    table, done, given = np.zeros(2 * rows + 1, np.int32), 0, 0
    for part in parts:
        given = _number(read_only(part, np.uint64), factors, table, numbers[done:], distinct, given)
        done += len(part)
    return numbers, distinct[:given].copy()


class UnitIndex:
    """Finds rows by their unit. The rows of each bucket are linked in a chain."""

    def __init__(self, units: Hashes) -> None:
        self.units, self._factors = read_only(units, np.uint64), _secret_factors()
        self._heads = np.full(len(units) + 1, -1, np.int32)
        self._links = np.empty(len(units), np.int32)
        _link(self.units, self._factors, self._heads, self._links)
        self.size = self.units.nbytes + self._heads.nbytes + self._links.nbytes

    def rows_of(self, wanted: Hashes) -> Integers:
        """Every row of these units, which are distinct."""
        rows, wanted = np.empty(len(self.units), np.int64), read_only(wanted, np.uint64)
        return rows[: _find(self.units, self._factors, self._heads, self._links, wanted, rows)]


def _secret_factors() -> Hashes:
    """So that no chosen units can crowd a bucket."""
    return np.frombuffer(os.urandom(16), np.uint64) | np.uint64(1)


@helper
def _bucket(units: Hashes, row: int, factors: Hashes, buckets: int) -> int:
    """Of the last row, if `row` lies past it."""
    at = np.uintp(min(row, len(units) - 1))
    mixed = units[at, 0] * factors[0] + units[at, 1] * factors[1]
    return signed((mixed >> np.uint64(32)) * np.uint64(buckets) >> np.uint64(32))


@kernel
def _number(
    units: Hashes, factors: Hashes, table: Links, numbers: Integers, distinct: Hashes, given: int
) -> int:
    """Linear probing. A slot holds a number plus one. Returns how many numbers have been given."""
    for row in range(len(units)):
        prefetch(table, _bucket(units, row + AHEAD, factors, len(table)))
        slot, low, high = _bucket(units, row, factors, len(table)), units[row, 0], units[row, 1]
        number = table[slot] - 1
        while number >= 0 and (distinct[number, 0] != low or distinct[number, 1] != high):
            slot = slot + 1 if slot + 1 < len(table) else 0
            number = table[slot] - 1
        if number < 0:
            number, given = given, given + 1
            table[slot], distinct[number, 0], distinct[number, 1] = given, low, high
        numbers[row] = number
    return given


@kernel
def _link(units: Hashes, factors: Hashes, heads: Links, links: Links) -> None:
    for row in range(len(units)):
        bucket = _bucket(units, row, factors, len(heads))
        links[row], heads[bucket] = heads[bucket], row


@kernel
def _find(
    units: Hashes, factors: Hashes, heads: Links, links: Links, wanted: Hashes, rows: Integers
) -> int:
    found = 0
    for at in range(len(wanted)):
        prefetch(heads, _bucket(wanted, at + AHEAD, factors, len(heads)))
        soon = heads[_bucket(wanted, at + AHEAD // 2, factors, len(heads))]
        prefetch(units, 2 * soon)
        prefetch(links, soon)
        row = heads[_bucket(wanted, at, factors, len(heads))]
        while row >= 0:
            if units[row, 0] == wanted[at, 0] and units[row, 1] == wanted[at, 1]:
                rows[found] = row
                found += 1
            row = links[row]
    return found
