"""Scales each unit's totals by key to a length, in whole steps.

Let w be the magnitudes of a unit's totals in this span, and A_r the 0-1 matrix that adds keys into
the cells of row r. Let m be 0 or, under `time.running`, the magnitudes that its earlier windows of
the period were given. The span is given floor(t w), with the signs put back, for the largest t <= 1
with

    sum(m + t w) <= widest(limit)   and   sum over r of |A_r (m + t w)|^2 <= rows limit^2,

where `limit` is the unit's own for the span. Signs can only shorten a vector, and so can dividing
it among windows. So however keys collide, the unit moves the cells by at most `rows limit^2` in the
sum of squares. With Laplace noise the first condition is the one that counts.

Every sum is of integers, so t doesn't depend on the order of the unit's keys or on other units.
"""

import math

import numpy as np

from hushsketch.core.compiled import kernel
from hushsketch.core.hashing import read_only
from hushsketch.core.tokens import Integers
from hushsketch.privacy.bounding.sampling import dither
from hushsketch.privacy.bounding.sizes import Floats
from hushsketch.privacy.bounding.unit_totals import UnitTotals

MOST_KEYS = 4096  # of one unit in one span
MOST_STEPS = 1 << 21  # in a limit that may come first
_WIDEST = 32  # the most that a unit's magnitudes add up to, in Euclidean limits
_LARGEST_TOTAL = 1 << 49  # so that MOST_KEYS of them add up in 64 bits
_LARGEST_SUM = 1 << 28  # likewise for squares, and past any limit
_UNDER_ONE = 1 - 2.0**-40  # covers the few roundings of floats in t


def widest(limit: int, pure: bool) -> int:
    """The bound on the sum of a unit's magnitudes."""
    return limit if pure else _WIDEST * limit


class Scaler:
    """`totals` has distinct pairs. By pair, `amounts` are `ratio` steps each, and `spent` is m."""

    def __init__(
        self,
        totals: UnitTotals,
        amounts: Integers,
        ratio: float,
        spent: Integers,
        cells: Integers,
        pure: bool,
    ) -> None:
        self._totals, self._pure = totals, pure
        self._cells = np.ascontiguousarray(cells, np.int64)
        magnitudes = np.minimum(np.abs(amounts), _LARGEST_TOTAL)
        ratios = np.minimum(ratio, _LARGEST_SUM / np.maximum(totals.by_unit(magnitudes), 1))
        exact = magnitudes * ratios[totals.owners]
        # Many units' fractions of a step would add up, if all were rounded the same way.
        self.wanted = wanted = (exact + dither(totals) if ratio < 1 else exact).astype(np.int64)
        self._sums = totals.by_unit(wanted), totals.by_unit(spent)
        if not pure:
            self._products = [
                self._product(*pair) for pair in ((wanted, wanted), (wanted, spent), (spent, spent))
            ]

    def factors(self, limits: Integers, units: Integers) -> Floats:
        """The t of these units, which have these limits."""
        factors, limits = np.empty(len(units)), read_only(limits, np.int64)
        _fit_sums(units, limits, widest(1, self._pure), *self._sums, factors)
        if not self._pure:
            _fit_squares(units, limits, len(self._cells), *self._products, factors)
        return factors

    def needs(self) -> Integers:
        """The least limit that holds each unit's w whole."""
        needs = -(-self._sums[0] // widest(1, self._pure))
        if self._pure:
            return needs
        squares = -(-self._products[0] // len(self._cells))
        return np.maximum(needs, np.ceil(np.sqrt(squares)).astype(np.int64))

    def _product(self, first: Integers, second: Integers) -> Integers:
        """For each unit, the sum over rows of (A_r first) . (A_r second)."""
        totals = self._totals
        products = np.zeros(len(totals.units), np.int64)
        if second.any():
            scratch = np.zeros(int(self._cells.max(initial=0)) + 1, np.int64)
            pair = read_only(first, np.int64), read_only(second, np.int64)
            for row in self._cells:
                if np.bincount(row).max() == 1:  # no two keys share a cell
                    products += totals.by_unit(first * second)
                else:
                    _add_products(totals.lengths, totals.key_numbers, row, *pair, scratch, products)
        return products


@kernel
def _fit_sums(
    units: Integers, limits: Integers, width: int, wanted: Integers, spent: Integers, ts: Floats
) -> None:
    for at, unit in enumerate(units):
        room = max(limits[at] * width - spent[unit], 0)
        ts[at] = 1 if wanted[unit] <= room else _UNDER_ONE * room / wanted[unit]


@kernel
def _fit_squares(
    units: Integers, limits: Integers, rows: int, a: Integers, b: Integers, c: Integers, ts: Floats
) -> None:
    """Lowers t to the root of a t^2 + 2 b t = room, in the form that subtracts no floats."""
    for at, unit in enumerate(units):
        room = max(rows * limits[at] ** 2 - c[unit], 0)
        if a[unit] + 2 * b[unit] > room:
            divisor = b[unit] + math.sqrt(float(b[unit]) ** 2 + float(a[unit]) * room)
            ts[at] = min(ts[at], _UNDER_ONE * room / max(divisor, 1))


@kernel
def _add_products(
    lengths: Integers,
    keys: Integers,
    cells: Integers,
    first: Integers,
    second: Integers,
    scratch: Integers,
    products: Integers,
) -> None:
    end = 0
    for unit in range(len(lengths)):
        start, end = end, end + lengths[unit]
        if end - start == 1:
            products[unit] += first[start] * second[start]
            continue
        for pair in range(start, end):
            scratch[cells[keys[pair]]] += first[pair]
        for pair in range(start, end):
            products[unit] += scratch[cells[keys[pair]]] * second[pair]
        for pair in range(start, end):
            scratch[cells[keys[pair]]] = 0
