"""What bounding kept of a sketch's data and what it took, from the noisy histograms of both.

An interval here covers all but what the few largest units add beyond the size of the next.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import geometric_mean

import numpy as np

from hushsketch.core.draws import Floats
from hushsketch.core.estimate import Estimate, check_confidence
from hushsketch.core.intervals import deviations
from hushsketch.core.layered_loss import KEPT, LOST, NEGATIVE, layered_sum
from hushsketch.core.limit_statistics import (
    CANDIDATES,
    KEPT_SIZES,
    KNOTS,
    LENGTHS,
    LOSS_UNSEEN,
    LOST_SIZES,
    MAX_EVENTS,
    WHOLE,
)
from hushsketch.core.released import Released
from hushsketch.core.second_limit import SecondLimit, limits_of
from hushsketch.core.size_histogram import (
    EXEMPT,
    HINTED,
    SUSPECTED,
    Crowd,
    KnotNoise,
    SizeHistogram,
)
from hushsketch.core.unit_lengths import UnitLengths

__all__ = ["BoundingWarning", "Loss", "magnitudes", "shortfall"]

_LITTLE = 0.15  # what a window with no second measurement lost, beside one that needed it
_TALLER = 1.5  # than they seem to be, that the largest units may be
_SHARP = 0.2  # units of noise, under which a single unit shows


class BoundingWarning(UserWarning):
    """A summary doesn't tell all that bounding took, so its answers can't be corrected for that."""


@dataclass(frozen=True, eq=False)
class Loss:
    """Of one sketch, or of one measure of a table. Amounts are in the sketch's own counts."""

    released: Released
    prefix: str
    known_kept: tuple[float, float] | None = None  # another measurement of it, and its deviation
    _ends: dict[float, Floats] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, released: Released, prefix: str = "") -> "Loss | None":
        """None if nothing bounds it. A measure with no limit has the loss of the whole table."""
        for own in (prefix, ""):
            if released.statistics.keys() & {own + KEPT_SIZES, f"{own}{KEPT}/0"}:
                return cls(released, own)
        return cls(released, prefix) if released.facts.get(LOSS_UNSEEN) else None

    @property
    def is_seen(self) -> bool:
        """Whether the summary tells all that was taken. If not, upper ends are infinite."""
        return not (self.is_old or self._is_faint)

    @property
    def is_old(self) -> bool:
        """Whether version 0.1.0 bounded any of it."""
        return self._has_layers or bool(self.released.facts.get(LOSS_UNSEEN))

    def knowing_kept(self, total: float, deviation: float) -> "Loss":
        """With an independent measurement of the kept gains less the kept losses."""
        return replace(self, known_kept=(total, deviation))

    def kept(self, miss: float) -> Floats:
        """Gains and then the magnitude of losses, by value, low and high."""
        return self._both(miss)[0].copy()

    def lost(self, miss: float) -> Floats:
        """Likewise. The high ends are of what shows, even if not `is_seen`."""
        return self._both(miss)[1].copy()

    def ratio(self, miss: float) -> Floats:
        """The whole over the kept magnitudes: value, low and high."""
        (kept, least, most), (lost, low, high) = map(magnitudes, self._both(miss))
        if kept <= 0:
            return np.array([1, 1, math.inf if high or not self.is_seen else 1])
        # Errors of the two add in squares, as those of their logarithms do.
        value = lost / kept
        under = math.hypot(1 - low / lost, 1 - kept / most) if lost else 0
        over = math.hypot(high - lost, lost * (kept / least - 1)) / kept if least else math.inf
        return 1 + value + np.array([0, -value * min(under, 1), over if self.is_seen else math.inf])

    def kept_share(self, confidence: float) -> Estimate:
        value, high, low = (1 / self.ratio(1 - check_confidence(confidence))).tolist()
        return Estimate(value, low, high, confidence)

    def reach(self, miss: float) -> float:
        """How many deviations this sketch's noise passes with the chance `miss`."""
        return deviations(miss, *self.released.statistics.values())

    @cached_property
    def second(self) -> SecondLimit | None:
        return SecondLimit.of(self.released, self.prefix)

    @cached_property
    def under_second(self) -> float:
        """About what share of the lost the second limit holds."""
        if not self.second:
            return 0.0
        kept, lost = (sum(each.total() for each in both) for both in (self._kept, self._lost))
        share, lengths, crowd = 1.0, self._lengths, self.crowd
        if lengths and (whole := lengths.between(self.limits[0])):
            share = lengths.between(*self.limits) / whole
        # Lengths past the last candidate aren't known, but no unit keeps more than so many times.
        covered = self.second.coverage / (self.second.coverage * (1 - _LITTLE) + _LITTLE)
        held = share * max(lost - crowd.total, 0) + crowd.units * self._held_by_second
        held = min(held, (self.second.times - 1) * kept)
        return covered * (min(share, held / lost) if lost else share)

    @cached_property
    def crowd(self) -> Crowd:
        """Units that lost more than the second limit can hold, and are too many to be a tail."""
        least = _TALLER * self._held_by_second  # a knot also has units that are smaller
        return _together(each.crowd_past(least) for each in self._lost)

    @cached_property
    def suspected(self) -> Crowd:
        """Units that are probably there, above those that show. Upper ends allow for them."""
        return _together(each.faint_crowd(SUSPECTED) for each in self._lost)

    @cached_property
    def hinted(self) -> Crowd:
        """Likewise with less evidence, for a key that looks like a favourite of such units."""
        return _together(each.faint_crowd(HINTED) for each in self._lost)

    @cached_property
    def tallest(self) -> float:
        """The most that a unit lost, but for the exempt."""
        return max([self.suspected.size, *(_TALLER * each.largest for each in self._lost)])

    def most_lost_with(self, kept: Floats, step: float, miss: float) -> Floats:
        """If only the largest units added to these kept counts. A count is `step` amounts."""
        limit = self.limits[0] / step or self.released.facts.get(MAX_EVENTS, math.inf)
        units = kept / (min(limit, self._largest_kept) or 1)
        return np.minimum(units * self.tallest, magnitudes(self.lost(miss))[2])

    @cached_property
    def _largest_kept(self) -> float:
        return max((each.largest for each in self._kept), default=0)

    @cached_property
    def _held_by_second(self) -> float:
        """The most of one unit's loss."""
        return (self.second.times - 1) * self._largest_kept if self.second else math.inf

    @cached_property
    def steepest(self) -> float:
        """About how many times larger the largest units are than what was kept of them."""
        lost = max((each.largest for each in self._lost), default=0)
        return 1 + lost / self._largest_kept if self._largest_kept else 1

    @property
    def passes_second(self) -> bool:
        """Whether units may lie further above the second limit than their lengths tell."""
        lengths, is_partial = self._lengths, self.second is None or self.second.coverage < 1
        return is_partial or lengths is None or lengths.overflows or self.crowd.units > 0

    def by_lengths(self, step: float) -> Floats | None:
        """Another measurement of lost over kept, with deviations downward and upward.

        There is one only if units have about one key each, so that a length is a sum.
        """
        lengths, limit = self._lengths, self.limits[0]
        if not lengths or lengths.overflows or lengths.histogram.top < 2 or self.is_old:
            return None
        if len(limits_of(self.released, self.prefix)) > 1:  # no one edge divides a sum's lengths
            return None
        kept = magnitudes(self.kept(0.05))[0] * step
        return lengths.beyond(limit) / kept if 0 < kept < 1.3 * lengths.between(0, limit) else None

    def lumps(self, step: float) -> tuple[float, float]:
        """Sums of the squared lengths of units' losses: under the second limit, and beyond it.

        They tell how unevenly chance spreads the loss over keys. A count is `step` amounts.
        """
        (first, second), lengths = self.limits, self._lengths
        if lengths and lengths.histogram.is_clear:
            return lengths.between(first, second, 2), lengths.between(second, math.inf, 2, EXEMPT)
        cap = max((each.knots[each.top] for each in self._kept if each.is_clear), default=0)
        return 0, (first or cap * step) * sum(each.total() for each in self._lost) * step

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The first and the highest; in a sum of windows, typical ones."""
        limits = limits_of(self.released, self.prefix)
        first = geometric_mean(limits) if limits else 0
        return first, first * (self.second.times if self.second else 1)

    @cached_property
    def _lengths(self) -> UnitLengths | None:
        candidates = self.released.facts.get(CANDIDATES, {}).get(self.prefix.removesuffix("/"))
        noisy = self.released.statistics.get(self.prefix + LENGTHS)
        return UnitLengths(noisy, candidates, self.limits[1]) if noisy and candidates else None

    @cached_property
    def _is_faint(self) -> bool:
        """If nothing shows of what units kept, nothing tells how much more they had."""
        return all(not each.is_clear and each.deviation > _SHARP for each in self._kept)

    @cached_property
    def _kept(self) -> list[SizeHistogram]:
        """Often only one sign has any units."""
        published = self._published(KEPT_SIZES)
        pooled = [
            SizeHistogram(KNOTS, row, noise._replace(near=noise.far)) for row, noise in published
        ]
        top = max((each.top for each in pooled), default=-1)
        return [SizeHistogram(KNOTS, *each, top) for each in published]

    @cached_property
    def _lost(self) -> list[SizeHistogram]:
        top = max((each.top for each in self._kept), default=-1)
        return [
            SizeHistogram(KNOTS, *each, kept.top, kept.masses[kept.top])
            if kept.is_clear
            else SizeHistogram(KNOTS, *each, top)
            for each, kept in zip(self._published(LOST_SIZES), self._kept, strict=True)
        ]

    @property
    def _has_layers(self) -> bool:
        return f"{self.prefix}{KEPT}/0" in self.released.statistics

    def _published(self, name: str) -> list[tuple[Floats, KnotNoise]]:
        if (noisy := self.released.statistics.get(self.prefix + name)) is None:
            return []
        return [(row, KnotNoise.of(noisy)) for row in noisy.values.reshape(-1, len(KNOTS)) / WHOLE]

    def _both(self, miss: float) -> Floats:
        """Kept and lost, by sign, by value and ends."""
        if miss not in self._ends:
            ends, reach = np.zeros((2, 2, 3)), self.reach(miss)
            for sign, (kept, lost) in enumerate(zip(self._kept, self._lost, strict=True)):
                ends[:, sign] = kept.ends(reach), lost.ends(reach)
            if self._has_layers:
                for at, name in {(0, 0): KEPT, (0, 1): NEGATIVE, (1, 0): LOST}.items():
                    ends[at] += layered_sum(self.released, self.prefix + name, miss)
            elif self.is_old:  # histograms of only a part of it mustn't scale the whole
                ends[1, :, :2] = 0
            if self.known_kept and not self.is_old:
                (net, deviation), (losses, _, most) = self.known_kept, ends[0, 1]
                deviation = math.hypot(deviation, (most - losses) / reach)
                ends[0, 0] = _pooled(ends[0, 0], net + losses, deviation, reach)
            self._ends[miss] = ends
        return self._ends[miss]


def magnitudes(by_sign: Floats) -> Floats:
    """Value, low and high of the sum of gains and losses."""
    value = by_sign[:, 0].sum()
    _, under, over = np.hypot(*(by_sign - by_sign[:, :1]))
    return np.array([value, max(value - under, 0), value + over])


def shortfall(kept: Estimate) -> str | None:
    """A warning, if a kept share tells that answers can't be corrected."""
    if kept.low > 0:
        return None
    return (
        "this summary doesn't tell all that bounding took, since an older hushsketch made it or it "
        "has too few units, so answers may be too small and their intervals are open on that side"
    )


def _together(crowds: Iterable[Crowd]) -> Crowd:
    """Of gains and of losses."""
    units, sizes, totals = zip(Crowd(), *crowds, strict=True)
    return Crowd(sum(units), max(sizes), sum(totals))


def _pooled(ends: Floats, total: float, deviation: float, reach: float) -> Floats:
    """By inverse variance. A histogram that shows nothing has no say."""
    own = (ends[2] - ends[1]) / (2 * reach)
    weight = own**2 / (own**2 + deviation**2) if own else 1.0
    value = max(ends[0] + weight * (total - ends[0]), 0)
    margin = reach * deviation * math.sqrt(weight)
    return np.array([value, max(value - margin, 0), value + margin])
