"""From answers about a fair sample of each unit's events to answers about all of them.

Events that were lost resemble those that their own unit kept, but busy units needn't resemble the
rest. So the first measurement alone gives a range: an answer's kept events may have come from the
busiest units, or from those that lost nothing. The second measurement leaves out only a few units'
events, and gives a noisier range. The interval is where the two meet, and the value moves from the
first measurement toward the second as far as their difference stands clear of the noise.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.bounding_loss import Loss
from hushsketch.core.estimate import DEFAULT_CONFIDENCE, Estimate
from hushsketch.core.intervals import deviations, is_laplace
from hushsketch.core.limit_statistics import KNOTS, LOST_SIZES, MAX_EVENTS, SECOND
from hushsketch.core.released import Released

Floats = NDArray[np.float64]

_CLEAR = 1e-5  # the chance that noise passes for units of some size
_BUSIEST = 0.25  # the units that lost this share of the events are taken to be alike in size
_TAIL = 0.25  # if the units that lost events have less of the kept ones, they are a long tail
_STEEPER = 0.6  # allows for the noise in those sizes, unless all units lost events
_FEW = 20  # what no measurement shows varies as if it came from this many equal units
_UNUSUAL = 0.05  # the prior chance that an answer is one in which busy units differ
# The others' deviation, as a share of the most that it could be: if no difference shows, and if so.
_USUAL = (0.03, 0.3)
_ROUNDING = 1e-5  # of units' masses in the histograms
_TINY = 1e-100


class Ends(NamedTuple):
    value: Any
    low: Any
    high: Any


@dataclass(frozen=True)
class Measurement:
    """What one measurement kept and left out.

    Attributes:
        kept: How many events it holds.
        lost: How many it lacks, for each one that it holds.
        most: For a share of the kept events, the largest share of the lost ones that is like them.
        reach: How many deviations an interval spans on each side.
    """

    kept: float
    lost: Ends
    most: Callable[[Any], Any]
    reach: float

    def sums(self, answer: Estimate, least: Any, most: Any) -> Ends:
        """Of sums to which an event adds between `least` and `most`."""
        lost, span = self.lost, (most - least) * self.kept
        share, lowest, highest = (
            _share(end, least * self.kept, span) for end in (answer.value, answer.low, answer.high)
        )
        under, over = self._least(share), self.most(share)
        sampling = span * self._sampling(share) * (1 + lost.value)
        # The lost events' sum, if there were as many as were kept.
        smallest, largest = (least * self.kept + span * end for end in (under, over))
        fewer, more = lost.low - lost.value, lost.high - lost.value
        down = _hypot(
            answer.value - answer.low + lost.value * span * (under - self._least(lowest)),
            np.minimum(_times(fewer, smallest), _times(more, smallest)),
            sampling,
        )
        up = _hypot(
            answer.high - answer.value + lost.value * span * (self.most(highest) - over),
            np.maximum(_times(fewer, largest), _times(more, largest)),
            sampling,
        )
        if math.isinf(more):  # even what no kept event shows may have been lost
            down, up = np.where(least < 0, np.inf, down), np.where(most > 0, np.inf, up)
        return Ends(
            answer.value * (1 + lost.value),
            answer.value + lost.value * smallest - down,
            answer.value + lost.value * largest + up,
        )

    def means(self, answer: Estimate, least: Any, most: Any, part: float) -> Ends:
        """Of means of numbers between `least` and `most`, over this part of the kept events."""
        span, lost = most - least, self.lost.high
        if math.isinf(lost):
            return Ends(answer.value, *np.broadcast_arrays(least, most, answer.value)[:2])

        def raised(share: Any) -> Any:
            high, low = part * share, part * (1 - share)
            high, low = high + lost * self.most(high), low + lost * self._least(low)
            return high / (high + low)

        share = _share(answer.value, least, span)
        sampling = span * self._sampling(share) / math.sqrt(part)
        low = answer.value - np.hypot(answer.value - answer.low, sampling)
        high = answer.value + np.hypot(answer.high - answer.value, sampling)
        return Ends(
            answer.value,
            most - span * raised(1 - _share(low, least, span)),
            least + span * raised(_share(high, least, span)),
        )

    def shift(self, part: float) -> float:
        """The largest share of this part's events that the lost ones can have moved."""
        shares = np.linspace(0, 1, 201)
        moved = self.means(Estimate(shares, shares, shares), 0.0, 1.0, part).high - shares
        return float(moved.max())

    def _least(self, share: Any) -> Any:
        return 1 - self.most(1 - share)

    def _sampling(self, share: Any) -> Any:
        """The margin of a share of the kept events, as a sample of all."""
        sampled = self.lost.value / (1 + self.lost.value) / self.kept
        return self.reach * np.sqrt(share * (1 - share) * sampled)


class EventCorrection:
    """Of one sketch. Each method takes the bounded answer, and the second measurement's if any.

    Ask the second at `surer(confidence)`, since the interval fails if either does.
    """

    def __init__(self, released: Released, loss: Loss) -> None:
        self._released, self._loss = released, loss
        self._known: dict[float, tuple[Measurement, Measurement]] = {}

    def sums(self, first: Estimate, second: Estimate | None, least: Any, most: Any) -> Estimate:
        """Of sums to which an event adds between `least` and `most`."""
        one, two = self.measurements(first.confidence)
        ends = one.sums(first, least, most)
        if second is None:
            return recorded(first, ends)
        other, whole = two.sums(second, least, most), one.kept * (1 + one.lost.value)
        widths = (1 + one.lost.value) * _width(first), (1 + two.lost.value) * _width(second)
        doubt = _times(one.lost.high - one.lost.low, np.abs(first.value)) / 4
        return self._joined(first, ends, other, widths, (least * whole, most * whole), doubt=doubt)

    def means(
        self,
        first: Estimate,
        second: Estimate | None,
        least: Any,
        most: Any,
        count: float | None = None,
    ) -> Estimate:
        """Of means of numbers between `least` and `most`, over `count` of the kept events."""
        (one, two), part = self.measurements(first.confidence), self._part(count)
        found = recorded(first, ends := one.means(first, least, most, part))
        if second is not None:
            other = two.means(second, least, most, part)
            widths = _width(first), _width(second)
            found = self._joined(first, ends, other, widths, (least, most), part)
        return clipped(found, least, most)

    def measurements(self, confidence: float) -> tuple[Measurement, Measurement]:
        """The first and the second, which means nothing unless the sketch has one."""
        if confidence not in self._known:
            miss, reach = 1 - confidence, deviations(1 - confidence)
            kept = max(float(self._loss.kept(miss)[0, 0]), 1)
            # Sizes that end abruptly pass for a tail, so the lower end needs more caution.
            (value, _, high), low = self._loss.ratio(miss), self._loss.ratio(miss / 5)[1]
            value, low, high = (max(float(end) - 1, 0) for end in (value, low, high))
            low, high = low * (1 - _ROUNDING), high * (1 + _ROUNDING)
            held = value * self._loss.under_second

            def of_few(share: Any) -> Any:
                return np.minimum(share + reach * np.sqrt(share * (1 - share) / _FEW), 1)

            rest = Ends(*(max(end - held, 0) / (1 + held) for end in (value, low, high)))
            most = self._by_sizes(value) if value else of_few
            self._known[confidence] = (
                Measurement(kept, Ends(value, low, high), most, reach),
                Measurement(kept * (1 + held), rest, of_few, reach),
            )
        return self._known[confidence]

    def shifts(self, confidence: float, count: float) -> tuple[float, float]:
        """For each measurement, the largest share of `count` events that the lost ones can move."""
        one, two = self.measurements(confidence)
        return one.shift(self._part(count)), two.shift(self._part(count))

    @cached_property
    def onward(self) -> float:
        """How far the whole lies past the second measurement, for each step from the first to it.

        The units above the second limit differ at least as those between the limits do.
        """
        one, two = self.measurements(DEFAULT_CONFIDENCE)
        rest = two.lost.value / (1 + two.lost.value)
        return min(2 * rest * two.kept / max(two.kept - one.kept, _TINY), 1)

    @cached_property
    def _compared(self) -> tuple[float, float]:
        """The second measurement's variance over the first's, and how unlike busy units are.

        All the entries together show the latter much more clearly than one answer can.
        """
        every, noisier, evidence = self._released.statistics, 1.0, 0.0
        for name in (name for name in every if SECOND + name in every):
            first, second = every[name], every[SECOND + name]
            ours, theirs = (each.values.ravel().astype(float) for each in (first, second))
            noisier = second.variance / (first.variance + _TINY)
            if (size := len(ours)) > 2 and (signal := ours @ ours - size * first.variance) > 0:
                scale = np.clip(ours @ theirs / signal, 1, math.sqrt(noisier) + 1)
                gaps, noise = theirs - scale * ours, second.variance + scale**2 * first.variance
                spread = math.sqrt((5 if is_laplace(first) else 2) * size)
                evidence = max(evidence, (gaps @ gaps / (noise + _TINY) - size) / spread)
        one, two = self.measurements(DEFAULT_CONFIDENCE)
        return noisier * (one.kept / two.kept) ** 2, float(np.interp(evidence, [1.5, 4], _USUAL))

    def _part(self, count: float | None) -> float:
        kept = self.measurements(DEFAULT_CONFIDENCE)[0].kept
        return 1.0 if count is None else min(max(count, 1) / kept, 1)

    def _joined(
        self,
        first: Estimate,
        one: Ends,
        two: Ends,
        widths: Any,
        extremes: Any,
        part: float = 1,
        doubt: Any = 0,
    ) -> Estimate:
        """The answers of both measurements as one.

        `widths` are of their intervals before bounding was allowed for, and `doubt` is what the
        scale adds to the first's. `extremes` are the answer if every event added the least, and
        if every one added the most.
        """
        before, after = self.measurements(first.confidence)
        if math.isinf(before.lost.high):
            return recorded(first, Ends(two.value, one.low, one.high))
        own = (widths[0] / (2 * before.reach)) ** 2
        other = (widths[1] / (2 * deviations(1 - surer(first.confidence)))) ** 2
        noisier, unlike = self._compared
        if noisier > 2:  # errors of approximation are common to both, and aren't in their gap
            own = np.clip((other - own) / (noisier - 1), other / noisier / 10, other / noisier)
            other = noisier * own
        own = own + (doubt / (2 * before.reach)) ** 2
        gap, noise = two.value - one.value, own + other
        room = np.maximum(one.high - one.low - widths[0], 0) ** 2 / 4
        usual, unusual = unlike**2 * room, np.maximum(room, gap**2 - 4 * noise) / 2
        differs, moved = shrunk(gap, noise, own, usual, unusual)

        def beyond(shift: Any, lost: float) -> Any:
            """As much of a shift as the events past the second limit can make."""
            return np.clip(shift, *((end - two.value) * lost / (part + lost) for end in extremes))

        # The gap may all come from units above the second limit, which have as much again.
        further = beyond((differs + gap) / 2 * max(2 * self.onward, 1), after.lost.high)
        low, high = two.low + np.minimum(further, 0), two.high + np.maximum(further, 0)
        meet = (one.low <= high) & (low <= one.high)
        low = np.where(meet, np.maximum(low, one.low), low)
        high = np.where(meet, np.minimum(high, one.high), high)
        value = np.clip(
            one.value + moved + beyond(self.onward * differs, after.lost.value), low, high
        )
        return recorded(first, Ends(value, low, high))

    def _by_sizes(self, lost: float) -> Callable[[Any], Any]:
        """`Measurement.most`, from how much units lost for each event that they kept."""
        shares, places = self._sizes()
        places = places * lost
        if places[-1] < _TAIL:  # its far end may not show, where units lose as much as they keep
            places = np.minimum(places, shares * lost)
        places /= max(places[-1], 1 + _STEEPER * (1 - places[-1]))
        return lambda share: np.interp(share, places, shares)

    def _sizes(self) -> tuple[Floats, Floats]:
        """From the busiest units down: their share of the lost events, and kept events per lost."""
        sizes, released = self._released.statistics.get(LOST_SIZES), self._released
        scores = sizes.values[: len(KNOTS)] / math.sqrt(sizes.variance or 1) if sizes else KNOTS * 0
        if not sizes or not len(clear := np.flatnonzero(scores > deviations(_CLEAR, sizes))):
            return np.array([0.0, 1.0]), np.array([0.0, 1.0])
        held = np.flatnonzero(scores[: clear[-1] + 2] > 2)[::-1]
        events = scores[held] * KNOTS[held] / (scores[held] @ KNOTS[held])
        # A unit that lost events kept as many as its limit.
        limit = min(released.limits or [released.facts.get(MAX_EVENTS, 1)])
        shares, places = (
            np.append(0, np.cumsum(x)) for x in (events, events * limit / KNOTS[held])
        )
        corners = np.append([0, _BUSIEST], shares[shares > _BUSIEST])
        return corners, np.interp(corners, shares, places)


def shrunk(gap: Any, noise: Any, own: Any, usual: Any, unusual: Any) -> tuple[Any, Any]:
    """How much of the `gap` between two measurements is real, and how far to move from the first.

    All else are variances: of the gap's noise, of the first measurement's part in that, and of
    the real gap in most answers and in a few.
    """
    narrow, wide = usual + noise + _TINY, np.maximum(unusual, usual) + noise + _TINY
    odds = np.log(_UNUSUAL / (1 - _UNUSUAL) * np.sqrt(narrow / wide))
    chance = (1 + np.tanh((odds + gap**2 * (1 / narrow - 1 / wide) / 2) / 2)) / 2
    precision = chance / wide + (1 - chance) / narrow
    return gap * (1 - noise * precision), gap * (1 - (noise - own) * precision)


def likelihood(gaps: Floats, noise: float, usual: Any, unusual: Any) -> float:
    """The logarithm of the gaps' density under the prior of `shrunk`, but for a constant."""
    narrow, wide = (
        math.log(chance) - (np.log(real + noise) + gaps**2 / (real + noise)) / 2
        for chance, real in ((1 - _UNUSUAL, usual), (_UNUSUAL, unusual))
    )
    return float(np.logaddexp(narrow, wide).sum())


def surer(confidence: float) -> float:
    return min((1 + confidence) / 2, math.nextafter(1, 0))


def recorded(bounded: Estimate, ends: Ends) -> Estimate:
    """These ends, which are made to hold their value, in the form of the bounded answer."""
    value, low, high = ends.value, np.fmin(ends.low, ends.value), np.fmax(ends.high, ends.value)
    if not np.ndim(bounded.value):
        value, low, high = float(value), float(low), float(high)
    return replace(bounded, value=value, low=low, high=high, _bounded=bounded)


def clipped(answer: Estimate, least: Any, most: Any = math.inf) -> Estimate:
    ends = (np.clip(end, least, most) for end in (answer.value, answer.low, answer.high))
    return recorded(answer.bounded, Ends(*ends))


def _share(value: Any, least: Any, span: Any) -> Any:
    return np.clip((value - least) / np.maximum(span, _TINY), 0, 1)


def _width(answer: Estimate) -> Any:
    """Where an end was clipped, the other tells the noise."""
    return 2 * np.maximum(answer.high - answer.value, answer.value - answer.low)


def _hypot(first: Any, second: Any, third: Any) -> Any:
    return np.hypot(np.hypot(first, second), third)


def _times(factor: float, values: Any) -> Any:
    """Callers open the interval where the factor is infinite."""
    return (factor if math.isfinite(factor) else 0) * values
