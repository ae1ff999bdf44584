"""What an analyst asks of a `frequency` sketch."""

import copy
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from hushsketch.core.bounding_loss import Loss
from hushsketch.core.comparing import comparable, least_kept, with_labels
from hushsketch.core.compound import compound_key
from hushsketch.core.estimate import DEFAULT_CONFIDENCE, Estimate, check_confidence, scalars
from hushsketch.core.limit_statistics import KEY_SIZES, SECOND
from hushsketch.core.reader import Answer, Reader
from hushsketch.core.released import Released
from hushsketch.core.second_limit import second_of
from hushsketch.core.window_changes import CHANGE
from hushsketch.sketches.frequency.difference import DifferenceVector
from hushsketch.sketches.frequency.estimators.profile import Floats
from hushsketch.sketches.frequency.estimators.run_length import apply_norm
from hushsketch.sketches.frequency.key_counts import joined_facts
from hushsketch.sketches.frequency.layout import (
    HOLDERS,
    LATER_PARAMS,
    MISSED_KNOTS,
    NETS,
    PARAMS,
    UNSAMPLED,
    FrequencyLayout,
)
from hushsketch.sketches.frequency.level_sets import level_sets
from hushsketch.sketches.frequency.norms import NORMS, parse_norm
from hushsketch.sketches.frequency.pairs import cosine, inner_product
from hushsketch.sketches.frequency.questions import (
    COMPARISONS,
    NAMED,
    QUESTIONS,
    check_top,
    level_label,
    parse_comparison,
    parse_question,
)
from hushsketch.sketches.frequency.recorded import RecordedVector
from hushsketch.sketches.frequency.recorded_difference import RecordedDifference
from hushsketch.sketches.frequency.slices import all_segments_of, segment_of, with_universes
from hushsketch.sketches.frequency.vector import KeyVector, Vector
from hushsketch.sketches.parts.knots import DEPTHS, KNOTS
from hushsketch.sketches.points.questions import class_index
from hushsketch.support.errors import QueryError
from hushsketch.support.keys import canonical_key

# What decides where a key is counted, in what steps, and how it is named.
_COMPARED = ("seed", "rows", "width", "max_weight", "limit_step", "key_fields", "name_bytes")

Ends = tuple[float, float, float] | Floats  # a value, and its lower and upper bound


class FrequencyReader(Reader):
    """Answers about the vector with an entry for each key: its count, or its sum of weights.

    They are about the data as recorded, and each one's `bounded` is about what bounding kept.
    Over a sum of windows, answers that the many small keys decide get wide intervals.
    """

    QUESTIONS = QUESTIONS
    COMPARISONS = COMPARISONS
    PARAMS = (*PARAMS, *LATER_PARAMS)
    VERSION = 3
    CORRECTS_ITSELF = True

    def __init__(self, released: Released) -> None:
        super().__init__(released)
        self._layout = layout = FrequencyLayout.of(released.blueprint)
        shapes: dict[str, tuple[int, ...]] = {}
        if layout.has_counts:
            shapes["counters"] = (layout.counter_rows, layout.width)
        if layout.has_level_sets:
            shapes |= {"level_sets": (len(KNOTS) + 1,), "depths": (DEPTHS,)}
        if HOLDERS in released.statistics:
            shapes[HOLDERS] = (len(KNOTS) + 1 + len(MISSED_KNOTS),)
        if layout.universes and not layout.limit_step:
            shapes["subsampled"] = (layout.universes, layout.width)
        if layout.has_counts and not layout.limit_step:
            shapes["sums"] = (2,)
        if released.facts.get(CHANGE, {}).get("since"):
            shapes |= {f"{CHANGE}/{name}": shapes[name] for name in ("level_sets", "depths")}
        if layout.changes and layout.limit_step:
            shapes[UNSAMPLED] = (1,)
        if layout.labels:
            shapes = {name: (len(layout.labels), *shape) for name, shape in shapes.items()}
        if NETS in released.statistics:
            shapes[NETS] = (len(layout.labels),) if layout.labels else ()
        optional = {SECOND + name: shape for name, shape in shapes.items()} | {KEY_SIZES: (96,)}
        self.require_shapes(
            shapes | {n: s for n, s in optional.items() if n in released.statistics}
        )
        self.labels = tuple(layout.labels or ())
        self._vectors: dict[int | None, Vector] = {}

    @classmethod
    def added(cls, parts: Sequence[Released]) -> Released:
        """The sum over disjoint windows, which remembers how many keys each of them had."""
        total = super().added(parts)
        linear = {name: s for name, s in total.statistics.items() if not name.startswith(CHANGE)}
        return replace(total, statistics=linear, facts=joined_facts(parts))

    def norm(
        self,
        norm: str | Callable[[Any], float],
        confidence: float = DEFAULT_CONFIDENCE,
        label: Any = None,
    ) -> Estimate:
        """A symmetric norm of the vector.

            >>> round(today["products"].norm("top:10").value, -3)
            7000.0
            >>> largest = today["products"].norm(lambda v: np.abs(v).max())
            >>> round(largest.value, -3)
            4000.0

        Args:
            norm: `l1`, `l2`, `linf`, `lp:P`, `top:K` or `k-support:K`, or a function of a numpy
                vector. The interval means nothing unless that function is a symmetric norm.
            confidence: The chance that the interval holds the exact answer.
            label: One of the job's segments. The default is all of them together.
        """
        vector = self._counted(label)
        if not (isinstance(norm, str) or callable(norm)):
            raise QueryError(f"a norm is a function of a vector, or one of {NORMS}; got {norm!r}")
        measure = parse_norm(norm) if isinstance(norm, str) else partial(apply_norm, norm)
        check_confidence(confidence)

        def ends(each: Vector) -> Ends:
            band, step = each.curve.band(confidence), self._layout.step
            profiles = each.curve.centre, band.smallest, band.largest
            value, low, high = (measure(profile.scaled(step)) for profile in profiles)
            if callable(norm) and low > high * (1 + 1e-6):
                raise QueryError(
                    "this function shrinks as the vector grows, so it is no norm and has no "
                    "interval"
                )
            if measure == parse_norm("l2"):
                _, least, most = np.multiply(each.length((1 - confidence) / 2), step)
                low, high = max(low, min(least, high)), min(high, max(most, low))
            value = min(max(value, low), high)
            return each.with_rounding(value, low, high, 1 - confidence).clip(0)

        return _answer(ends, confidence, 0 if vector.may_fall else None, math.inf, vector)

    def distinct(
        self, confidence: float = DEFAULT_CONFIDENCE, nonzero: bool = False, label: Any = None
    ) -> Estimate:
        """How many keys were seen.

        Under a `limit` the sketch samples `sampled_keys` of a unit's keys, and estimates how many
        keys that missed. If a few units have very many keys, the interval reaches far up.

        Args:
            confidence: The chance that the interval holds the exact answer.
            nonzero: Leave out the keys whose weights add up to 0.
            label: One of the job's segments. The default is all of them together.
        """
        vector = self._sampled(label)
        check_confidence(confidence)

        def ends(each: Vector) -> Ends:
            value, low, high = each.keys(confidence, nonzero)
            return value, math.floor(low), math.ceil(high)

        least = 0 if nonzero and vector.may_fall else None
        return _answer(ends, confidence, least, math.inf, vector)

    def level_sets(self, confidence: float = DEFAULT_CONFIDENCE, label: Any = None) -> Estimate:
        """How many keys there are of each magnitude. Every symmetric norm follows from these.

        Each label is `(low, high)`, and counts the keys whose total has a magnitude of at least
        `low` and under `high`. The sets cover all keys, and the last has no upper end. With a unit
        the intervals are wide, since bounding moves keys between sets; `bounded` has narrow ones.

        >>> sizes = today["products"].level_sets()
        >>> sizes.labels[:3]
        [(1, 2), (2, 3), (3, 4)]

        Args:
            confidence: The chance that each interval holds the exact size.
            label: One of the job's segments. The default is all of them together.
        """
        vector = self._sampled(label)
        if not (vector.bounded.has_counts or vector.bounded.has_sample):
            raise QueryError(
                "level sets alone don't add up across windows or labels; ask one window or rollup "
                "and one label, or give `counts` a part of the sketch's `shares`"
            )
        return level_sets(vector, check_confidence(confidence))

    def names(self, label: Any = None) -> list[str]:
        """The keys that were named, in the order of their text. The job must set `top_keys`.

        Args:
            label: One of the job's segments. The default is all of them together.
        """
        if not self._layout.names_keys:
            raise QueryError(
                "this sketch names no keys; set `top_keys` in the job file, to true or a public "
                "list, or ask for the count of a key that you know"
            )
        return list(self._layout.listed or self._vector(label).bounded.released.names)

    def entropy(self, confidence: float = DEFAULT_CONFIDENCE, label: Any = None) -> Estimate:
        """The Shannon entropy, in nats, of the keys' shares of the L1 norm.

        Args:
            confidence: The chance that the interval holds the exact answer.
            label: One of the job's segments. The default is all of them together.
        """
        check_confidence(confidence)

        def ends(each: Vector) -> Ends:
            return each.curve.centre.entropy, *each.curve.band(confidence).entropies

        return _answer(ends, confidence, 0, math.inf, self._counted(label))

    def total(self, confidence: float = DEFAULT_CONFIDENCE, label: Any = None) -> Estimate:
        """The number of events, or the signed sum of their weights.

        Args:
            confidence: The chance that the interval holds the exact answer.
            label: One of the job's segments. The default is all of them together.
        """
        vector, miss = self._counted(label), 1 - check_confidence(confidence)
        least, step = -math.inf if vector.may_fall else None, self._layout.step

        def ends(each: Vector) -> Ends:
            value, low, high = each.total(miss) * step
            return each.with_rounding(value, low, high, miss)

        return _answer(ends, confidence, least, math.inf, vector)

    def count(
        self, key: Any, confidence: float = DEFAULT_CONFIDENCE, label: Any = None
    ) -> Estimate:
        """A key's count or sum of weights. The key needn't have been named.

        Args:
            key: Text, a number or a boolean; a tuple if a key has several fields. A list of keys
                gives an estimate of arrays.
            confidence: The chance that the interval holds the exact answer.
            label: One of the job's segments. The default is all of them together.
        """
        vector = self._counted(label)
        many = isinstance(key, Iterable) and not isinstance(key, str | bytes)
        many &= not (self._layout.key_fields and isinstance(key, tuple))
        try:
            keys = [self._spelled(one) for one in (key if many else [key])]
            counts = _counts(vector, keys, confidence)
        except ValueError as error:
            raise QueryError(str(error)) from None
        return counts if many else scalars(counts)[0]

    def top_keys(
        self, k: int = 10, confidence: float = DEFAULT_CONFIDENCE, label: Any = None
    ) -> list[tuple[str, Estimate]]:
        """Named keys with their totals, largest magnitude first. The job must set `top_keys`.

        Args:
            k: The most to list. There may be fewer, since rare keys are never named.
            confidence: The chance that the interval holds the exact answer.
            label: One of the job's segments. The default is all of them together.
        """
        vector, names = self._counted(label), self.names(label)
        counts = _counts(vector, names, confidence)
        largest = np.argsort(-np.abs(counts.value), kind="stable")[: check_top(k)]
        return list(zip((names[row] for row in largest), scalars(counts, largest), strict=True))

    def __sub__(self, other: "FrequencyReader") -> "FrequencyReader":
        """A reader of each key's total here, less its total there.

        It describes these data, and is no test.

        >>> [key for key, _ in (today["products"] - yesterday["products"]).top_keys(1)]
        ['tea']
        """
        return FrequencyDifference(self, self._matching(other))

    def inner_product(
        self, other: "FrequencyReader", confidence: float = DEFAULT_CONFIDENCE, label: Any = None
    ) -> Estimate:
        """The sum over keys of a key's total here times its total there: the size of a join.

        It describes these data, and is no test.

        Args:
            other: The same sketch over another span, or a `segment`.
            confidence: The chance that the interval holds the exact answer.
            label: The segment to take of each side that has segments.
        """
        sides, miss = self._pair(other, label), 1 - check_confidence(confidence)

        def ends(first: Vector, second: Vector) -> Ends:
            return inner_product(first, second, miss) * self._layout.step**2

        least = -math.inf if any(side.may_fall for side in sides) else None
        return self._of_both(other, _answer(ends, confidence, least, math.inf, *sides))

    def cosine(
        self, other: "FrequencyReader", confidence: float = DEFAULT_CONFIDENCE, label: Any = None
    ) -> Estimate:
        """The cosine of the angle between the two vectors: 1 if they are in proportion.

        It describes these data, and is no test.

        Args:
            other: The same sketch over another span, or a `segment`.
            confidence: The chance that the interval holds the exact answer.
            label: The segment to take of each side that has segments.
        """
        sides, miss = self._pair(other, label), 1 - check_confidence(confidence)
        ends, least = partial(cosine, miss=miss), max(sides[0].least, -1)
        return self._of_both(other, _answer(ends, confidence, least, 1, *sides))

    def segment(self, label: Any) -> Self:
        part = copy.copy(self)
        part.labels, part._vectors = (), {None: self._vector(label)}
        return part

    def compare(
        self, other: Reader, question: str, confidence: float = DEFAULT_CONFIDENCE
    ) -> list[Answer]:
        other = self._matching(other)
        asked = parse_comparison(question, self.labels or other.labels)
        measure = {"cosine": self.cosine, "inner-product": self.inner_product}.get(asked.verb)
        if measure is None:
            return (self - other).ask(question, confidence)
        return [Answer(question, measure(other, confidence, asked.label))]

    def usual_comparisons(self) -> list[str]:
        if not self._layout.has_counts:
            return []
        named = ["top-keys:10"] if self._layout.names_keys else []
        return ["l2", "l1", "linf", "total", "cosine", *named]

    def ask(self, question: str, confidence: float = DEFAULT_CONFIDENCE) -> list[Answer]:
        asked = parse_question(question, self.labels)
        if asked.verb == "top-keys":
            found = self.top_keys(asked.argument, confidence, asked.label)
            return [Answer(key, count) for key, count in found]
        if asked.verb == "level-sets":
            sizes = self.level_sets(confidence, asked.label)
            rows = zip(sizes.labels, scalars(sizes), strict=True)
            return [Answer(level_label(*ends), size) for ends, size in rows]
        if asked.verb == "names":
            return [Answer(name, NAMED) for name in self.names(asked.label)]
        arguments = [] if asked.argument is None else [asked.argument]
        return [
            Answer(question, getattr(self, asked.verb)(*arguments, confidence, label=asked.label))
        ]

    def usual_questions(self) -> list[str]:
        if not self._layout.has_counts:
            places = [f"@{label}" for label in self.labels[:8]] or [""]
            sampled = ["distinct", *(f"level-sets{place}" for place in places)]
            return sampled * self._layout.has_level_sets + ["names"] * self._layout.names_keys
        named = ["top-keys:10"] if self._layout.names_keys else []
        small = ["distinct", "entropy"] if self._layout.has_level_sets and not self.labels else []
        segments = [f"{asked}@{label}" for label in self.labels[:8] for asked in ("total", "l2")]
        return ["l1", "l2", "linf", "top:10", *small, *segments, *named]

    def _counted(self, label: Any) -> Vector:
        self._require_counts()
        return self._vector(label)

    def _require_counts(self) -> None:
        if not self._layout.has_counts:
            raise QueryError(
                "that needs the CountSketch, which this sketch left out; give `counts` a part of "
                f"its `shares`, or ask {', '.join(self.usual_questions())}"
            )

    def _sampled(self, label: Any) -> Vector:
        if not (vector := self._vector(label)).bounded.key_counts:
            raise QueryError(
                "there are no level sets to count keys from; give `level_sets` a part of the "
                "sketch's `shares`"
            )
        return vector

    def _vector(self, label: Any) -> Vector:
        place = None if label is None else class_index(self.labels, label)
        if place not in self._vectors:
            self._vectors[place] = self._new_vector(place)
        return self._vectors[place]

    def _new_vector(self, place: int | None) -> Vector:
        first, *second = (self._part(whole, place) for whole in self._measurements)
        loss = self._loss
        return RecordedVector(first, next(iter(second), None), loss) if loss else first

    @cached_property
    def _measurements(self) -> list[Released]:
        """Under the first limit, and under any second."""
        return [with_universes(each) for each in (self.released, second_of(self.released)) if each]

    def _part(self, whole: Released, place: int | None) -> KeyVector:
        if place is not None:
            return KeyVector(segment_of(whole, place), whole, [place])
        if self.labels:
            return KeyVector(all_segments_of(whole), whole, range(len(self.labels)))
        return KeyVector(whole)

    def _matching(self, other: object) -> "FrequencyReader":
        if isinstance(self, FrequencyDifference) or isinstance(other, FrequencyDifference):
            raise QueryError("a difference can't be compared again; compare the sketches")
        matching = comparable(self, other, _COMPARED)
        for side in (self, matching):
            side._require_counts()
        return matching

    def _pair(self, other: object, label: Any) -> list[Vector]:
        sides = with_labels((self, self._matching(other)), label)
        return [side._vector(own) for side, own in sides]

    def _of_both(self, other: Reader, answer: Estimate) -> Estimate:
        return replace(answer, kept=least_kept([self, other]))

    def _spelled(self, key: Any) -> str:
        if not (self._layout.key_fields and isinstance(key, tuple | list)):
            return canonical_key(key)
        if len(key) != self._layout.key_fields:
            raise ValueError(f"a key here has {self._layout.key_fields} fields, not {len(key)}")
        return compound_key(key)


class FrequencyDifference(FrequencyReader):
    """Answers about the vector of each key's total on one side, less its total on the other.

    `top_keys` lists the keys that moved most, among those that either side named. `distinct`
    counts the keys of either side, and with `nonzero=True` those whose totals differ.
    """

    def __init__(self, first: FrequencyReader, second: FrequencyReader) -> None:
        self._sides = first, second
        whole = self._new_vector(None)
        super().__init__(whole.bounded.released)
        self.labels, self._vectors = first.labels or second.labels, {None: whole}

    def kept(self, confidence: float = DEFAULT_CONFIDENCE) -> Estimate | None:
        return min(
            filter(None, (side.kept(confidence) for side in self._sides)), key=float, default=None
        )

    @cached_property
    def _loss(self) -> Loss | None:
        return self._sides[0]._loss or self._sides[1]._loss

    @cached_property
    def _kept(self) -> float | None:
        return least_kept(self._sides)

    def _new_vector(self, place: int | None) -> Vector:
        sides = with_labels(self._sides, None if place is None else self.labels[place])
        first, second = (side._vector(own) for side, own in sides)
        bounded = DifferenceVector(first.bounded, second.bounded)
        is_whole = first is first.bounded and second is second.bounded
        return bounded if is_whole else RecordedDifference(bounded, first, second)


def _answer(
    ends: Callable[..., Ends], confidence: float, least: float | None, most: float, *vectors: Vector
) -> Estimate:
    """Of the recorded vectors, with that of the bounded ones.

    If bounding may have taken more than shows, the interval opens up to `most`, and down to `least`
    unless that is None, for an answer that grows with what was taken.
    """
    bounded = _estimate(*ends(*(each.bounded for each in vectors)), confidence=confidence)
    if all(each is each.bounded for each in vectors):
        return bounded
    value, low, high = ends(*vectors)
    if least is None and all(each.least == 0 for each in vectors):  # bounding only takes away
        value, low = max(value, bounded.low), max(low, bounded.low)
    if not all(each.is_seen for each in vectors):
        low, high = bounded.low if least is None else least, most
    return replace(_estimate(value, low, high, confidence=confidence), _bounded=bounded)


def _counts(vector: Vector, keys: Sequence[str], confidence: float) -> Estimate:
    def of(each: Vector) -> Estimate:
        found = each.counts(keys, check_confidence(confidence))
        _, low, high = each.with_rounding(found.value, found.low, found.high, 1 - confidence)
        return replace(found, low=low, high=high)

    counts = of(vector)
    if vector is vector.bounded:
        return counts
    bounded = of(vector.bounded)
    if not vector.is_seen:
        most = np.full(len(keys), math.inf)
        counts = replace(counts, low=-most if vector.may_fall else bounded.low, high=most)
    return replace(counts, _bounded=bounded)


def _estimate(value: float, low: float, high: float, *, confidence: float) -> Estimate:
    return Estimate(float(value), float(min(low, value)), float(max(high, value)), confidence)
