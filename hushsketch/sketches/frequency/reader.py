"""What an analyst asks of a `frequency` sketch."""

import copy
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from hushsketch.core.comparing import comparable, least_kept, with_labels
from hushsketch.core.compound import compound_key
from hushsketch.core.estimate import DEFAULT_CONFIDENCE, Estimate, check_confidence, scalars
from hushsketch.core.reader import Answer, Reader
from hushsketch.core.released import Released
from hushsketch.core.window_changes import CHANGE
from hushsketch.sketches.frequency.counter_curve import Bounded
from hushsketch.sketches.frequency.difference import DifferenceVector
from hushsketch.sketches.frequency.estimators import products
from hushsketch.sketches.frequency.estimators.products import squared_length
from hushsketch.sketches.frequency.estimators.profile import Floats
from hushsketch.sketches.frequency.estimators.run_length import apply_norm
from hushsketch.sketches.frequency.key_counts import KEY_COUNTS, joined_counts
from hushsketch.sketches.frequency.layout import (
    DEPTHS,
    KNOTS,
    LATER_PARAMS,
    NETS,
    PARAMS,
    UNSAMPLED,
    FrequencyLayout,
)
from hushsketch.sketches.frequency.norms import NORMS, parse_norm
from hushsketch.sketches.frequency.questions import (
    COMPARISONS,
    QUESTIONS,
    check_top,
    parse_comparison,
    parse_question,
)
from hushsketch.sketches.frequency.slices import all_segments_of, segment_of
from hushsketch.sketches.frequency.vector import KeyVector
from hushsketch.sketches.points.questions import class_index
from hushsketch.support.errors import QueryError
from hushsketch.support.keys import canonical_key

# What decides where a key is counted, in what steps, and how it is named.
_COMPARED = ("seed", "rows", "width", "max_weight", "limit_step", "key_fields", "name_bytes")


class FrequencyReader(Reader):
    """Answers about the vector with an entry for each key: its count, or its sum of weights.

    Over a sum of windows, answers that the many small keys decide get wide intervals.
    """

    QUESTIONS = QUESTIONS
    COMPARISONS = COMPARISONS
    PARAMS = (*PARAMS, *LATER_PARAMS)
    VERSION = 2

    def __init__(self, released: Released) -> None:
        super().__init__(released)
        self._layout = layout = FrequencyLayout.of(released.blueprint)
        shapes: dict[str, tuple[int, ...]] = {"counters": (layout.rows, layout.width)}
        if layout.has_level_sets:
            shapes |= {"level_sets": (len(KNOTS) + 1,), "depths": (DEPTHS,)}
        if layout.universes:
            shapes["subsampled"] = (layout.universes, layout.width)
        if not layout.limit_step:
            shapes["sums"] = (2,)
        if released.facts.get(CHANGE, {}).get("since"):
            shapes |= {f"{CHANGE}/{name}": shapes[name] for name in ("level_sets", "depths")}
        if layout.changes and layout.limit_step:
            shapes[UNSAMPLED] = (1,)
        if layout.labels:
            shapes = {name: (len(layout.labels), *shape) for name, shape in shapes.items()}
        if NETS in released.statistics:
            shapes[NETS] = (len(layout.labels),) if layout.labels else ()
        self.require_shapes(shapes)
        self.labels = tuple(layout.labels or ())
        self._vectors: dict[int | None, KeyVector] = {}

    @classmethod
    def added(cls, parts: Sequence[Released]) -> Released:
        """The sum over disjoint windows, which remembers how many keys each of them had."""
        total = super().added(parts)
        linear = {name: s for name, s in total.statistics.items() if not name.startswith(CHANGE)}
        return replace(total, statistics=linear, facts={KEY_COUNTS: joined_counts(parts)})

    def norm(
        self,
        norm: str | Callable[[Any], float],
        confidence: float = DEFAULT_CONFIDENCE,
        label: Any = None,
    ) -> Estimate:
        """A symmetric norm of the vector.

            >>> products.norm("top:10")  # doctest: +SKIP
            >>> products.norm(lambda v: np.sort(np.abs(v))[-10:].sum())  # doctest: +SKIP

        Args:
            norm: `l1`, `l2`, `linf`, `lp:P`, `top:K` or `k-support:K`, or a function of a numpy
                vector. The interval means nothing unless that function is a symmetric norm.
            confidence: The chance that the interval holds the exact answer.
            label: One of the job's segments. The default is all of them together.
        """
        vector = self._vector(label)
        if not (isinstance(norm, str) or callable(norm)):
            raise QueryError(f"a norm is a function of a vector, or one of {NORMS}; got {norm!r}")
        measure = parse_norm(norm) if isinstance(norm, str) else partial(apply_norm, norm)
        band = vector.curve.band(check_confidence(confidence))
        profiles = vector.curve.centre, band.smallest, band.largest
        value, low, high = (measure(profile.scaled(self._layout.step)) for profile in profiles)
        if callable(norm) and low > high * (1 + 1e-6):
            raise QueryError(
                "this function shrinks as the vector grows, so it is no norm and has no interval"
            )
        if measure == parse_norm("l2"):
            squares = squared_length(vector.counters, (1 - confidence) / 2)
            _, least, most = np.sqrt(squares) * self._layout.step
            low, high = max(low, min(least, high)), min(high, max(most, low))
            value = min(max(value, low), high)
        return _estimate(value, low, high, confidence)

    def distinct(
        self, confidence: float = DEFAULT_CONFIDENCE, nonzero: bool = False, label: Any = None
    ) -> Estimate:
        """How many keys were seen.

        Under a `limit` it sees only `sampled_keys` of a unit's keys. If many units have more, the
        value is too low, and the interval reaches far above it.

        Args:
            confidence: The chance that the interval holds the exact answer.
            nonzero: Leave out the keys whose weights add up to 0.
            label: One of the job's segments. The default is all of them together.
        """
        if not (vector := self._vector(label)).key_counts:
            raise QueryError(
                "there are no level sets to count keys from; give them a part of the sketch's "
                "`shares`"
            )
        value, low, high = vector.keys(check_confidence(confidence), nonzero)
        return _estimate(value, math.floor(low), math.ceil(high), confidence)

    def entropy(self, confidence: float = DEFAULT_CONFIDENCE, label: Any = None) -> Estimate:
        """The Shannon entropy, in nats, of the keys' shares of the L1 norm.

        Args:
            confidence: The chance that the interval holds the exact answer.
            label: One of the job's segments. The default is all of them together.
        """
        curve = self._vector(label).curve
        low, high = curve.band(check_confidence(confidence)).entropies
        return _estimate(curve.centre.entropy, low, high, confidence)

    def total(self, confidence: float = DEFAULT_CONFIDENCE, label: Any = None) -> Estimate:
        """The number of events, or the signed sum of their weights.

        Args:
            confidence: The chance that the interval holds the exact answer.
            label: One of the job's segments. The default is all of them together.
        """
        ends = self._vector(label).total(1 - check_confidence(confidence))
        value, low, high = ends * self._layout.step
        return _estimate(value, low, high, confidence)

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
        vector = self._vector(label)
        many = isinstance(key, Iterable) and not isinstance(key, str | bytes)
        many &= not (self._layout.key_fields and isinstance(key, tuple))
        try:
            keys = [self._spelled(one) for one in (key if many else [key])]
            counts = vector.counts(keys, confidence)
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
        vector = self._vector(label)
        if not self._layout.names_keys:
            raise QueryError(
                "this sketch names no keys; set `top_keys` in the job file, to true or a public "
                "list, or ask for the count of a key that you know"
            )
        names = self._layout.listed or vector.released.names
        counts = vector.counts(names, confidence)
        largest = np.argsort(-np.abs(counts.value), kind="stable")[: check_top(k)]
        return list(zip((names[row] for row in largest), scalars(counts, largest), strict=True))

    def __sub__(self, other: "FrequencyReader") -> "FrequencyReader":
        """A reader of each key's total here, less its total there.

        >>> (today["products"] - yesterday["products"]).top_keys(5)  # doctest: +SKIP
        """
        return FrequencyDifference(self, self._matching(other))

    def inner_product(
        self, other: "FrequencyReader", confidence: float = DEFAULT_CONFIDENCE, label: Any = None
    ) -> Estimate:
        """The sum over keys of a key's total here times its total there: the size of a join.

        Args:
            other: The same sketch over another span, or a `segment`.
            confidence: The chance that the interval holds the exact answer.
            label: The segment to take of each side that has segments.
        """
        ends = self._product(products.inner_product, other, confidence, label)
        return self._of_both(other, ends * self._layout.step**2, confidence)

    def cosine(
        self, other: "FrequencyReader", confidence: float = DEFAULT_CONFIDENCE, label: Any = None
    ) -> Estimate:
        """The cosine of the angle between the two vectors: 1 if they are in proportion.

        Args:
            other: The same sketch over another span, or a `segment`.
            confidence: The chance that the interval holds the exact answer.
            label: The segment to take of each side that has segments.
        """
        ends = self._product(products.cosine, other, confidence, label)
        return self._of_both(other, ends.clip(-1, 1), confidence)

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
        named = ["top-keys:10"] if self._layout.names_keys else []
        return ["l2", "l1", "linf", "total", "cosine", *named]

    def ask(self, question: str, confidence: float = DEFAULT_CONFIDENCE) -> list[Answer]:
        asked = parse_question(question, self.labels)
        if asked.verb == "top-keys":
            found = self.top_keys(asked.argument, confidence, asked.label)
            return [Answer(key, count) for key, count in found]
        arguments = [] if asked.argument is None else [asked.argument]
        return [
            Answer(question, getattr(self, asked.verb)(*arguments, confidence, label=asked.label))
        ]

    def usual_questions(self) -> list[str]:
        named = ["top-keys:10"] if self._layout.names_keys else []
        small = ["distinct", "entropy"] if self._layout.has_level_sets and not self.labels else []
        segments = [f"{asked}@{label}" for label in self.labels[:8] for asked in ("total", "l2")]
        return ["l1", "l2", "linf", "top:10", *small, *segments, *named]

    def _vector(self, label: Any) -> KeyVector:
        place = None if label is None else class_index(self.labels, label)
        if place not in self._vectors:
            self._vectors[place] = self._new_vector(place)
        return self._vectors[place]

    def _new_vector(self, place: int | None) -> KeyVector:
        whole = self.released
        if place is not None:
            return KeyVector(segment_of(whole, place), whole, [place])
        if self.labels:
            return KeyVector(all_segments_of(whole), whole, range(len(self.labels)))
        return KeyVector(whole)

    def _matching(self, other: object) -> "FrequencyReader":
        if isinstance(self, FrequencyDifference) or isinstance(other, FrequencyDifference):
            raise QueryError("a difference can't be compared again; compare the sketches")
        return comparable(self, other, _COMPARED)

    def _product(
        self, measure: Callable[..., Bounded], other: object, confidence: float, label: Any
    ) -> Floats:
        pair = self, self._matching(other)
        first, second = (side._vector(own) for side, own in with_labels(pair, label))
        shared, miss = first.shared_noise(second, "counters"), 1 - check_confidence(confidence)
        return np.maximum(measure(first.counters, second.counters, shared, miss), first.least)

    def _of_both(self, other: Reader, ends: Floats, confidence: float) -> Estimate:
        answer = _estimate(ends[0], ends[1], ends[2], confidence)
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
        super().__init__(whole.released)
        self.labels, self._vectors = first.labels or second.labels, {None: whole}

    def kept(self, confidence: float = DEFAULT_CONFIDENCE) -> Estimate | None:
        return min(
            filter(None, (side.kept(confidence) for side in self._sides)), key=float, default=None
        )

    @cached_property
    def _kept(self) -> float | None:
        return least_kept(self._sides)

    def _new_vector(self, place: int | None) -> KeyVector:
        sides = with_labels(self._sides, None if place is None else self.labels[place])
        return DifferenceVector(*(side._vector(own) for side, own in sides))


def _estimate(value: float, low: float, high: float, confidence: float) -> Estimate:
    return Estimate(float(value), float(min(low, value)), float(max(high, value)), confidence)
