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

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.compiled import kernel
from hushsketch.core.hashing import read_only
from hushsketch.core.tokens import Integers
from hushsketch.privacy.bounding.sampling import dither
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
    """`totals` gives the pairs. By pair, `amounts` are `ratio` steps each, and `spent` is m."""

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

    def factors(self, limits: Integers, units: Integers) -> NDArray[np.float64]:
        """The t of these units, which have these limits."""
        wanted, spent = (sums[units] for sums in self._sums)
        room = np.maximum(limits * widest(1, self._pure) - spent, 0)
        factors = np.where(wanted <= room, 1, _UNDER_ONE * room / np.maximum(wanted, 1))
        if self._pure:
            return factors
        # The root of a t^2 + 2 b t = room, in the form that subtracts no floats.
        a, b, c = (products[units] for products in self._products)
        room = np.maximum(len(self._cells) * limits**2 - c, 0)
        divisor = b + np.sqrt(b.astype(float) ** 2 + a.astype(float) * room)
        root = np.where(a + 2 * b <= room, 1, _UNDER_ONE * room / np.maximum(divisor, 1))
        return np.minimum(factors, root)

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
                _add_products(totals.lengths, totals.key_numbers, row, *pair, scratch, products)
        return products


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
