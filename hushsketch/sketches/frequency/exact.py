"""Norms, counts and entropy of the whole vector of totals."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, partial
from heapq import nlargest

import mmh3
import numpy as np
from numpy.typing import NDArray

from hushsketch.core.events import Events, Keys
from hushsketch.core.exact import Answers, Oracle, Truth
from hushsketch.core.hashing import hash_keys
from hushsketch.core.tokens import numbered, tokens_of
from hushsketch.sketches.frequency.config import FrequencyConfig
from hushsketch.sketches.frequency.layout import ELLIPSIS
from hushsketch.sketches.frequency.limited_sketch import event_keys, key_hashes
from hushsketch.sketches.frequency.norms import Lp, Top, parse_norm
from hushsketch.sketches.frequency.questions import NAMED, level_ends, level_label, parse_question
from hushsketch.sketches.frequency.segments import labels_of
from hushsketch.sketches.points.questions import class_index
from hushsketch.sketches.points.vectors import Floats
from hushsketch.support.keys import canonical_key

_LARGEST = 100  # keys, by whose counts limits are compared


class FrequencyOracle(Oracle):
    config: FrequencyConfig

    def truth(self, events: Events, clamp: bool = True) -> Truth:
        if not self.config.label:
            return self._truth(events, clamp)
        labels = self.config.label.keys

        @cache
        def segment(label: str | None) -> Truth:
            if label is None:
                return self._truth(events, clamp)
            rows = events.array("label") == class_index(labels, label)
            return self._truth(events[rows], clamp)

        return lambda text, names: segment(parse_question(text, labels).label)(text, names)

    def _truth(self, events: Events, clamp: bool) -> Truth:
        scaled = "sampled" in events.columns
        bound = self.config.max_weight if clamp and not scaled else math.inf
        weights = self._weights(events).clip(-bound, bound)
        keys = event_keys(events)
        totals = _totals(keys, weights)
        magnitudes = np.sort(np.abs(list(totals.values())))[::-1]
        distinct = len(set(keys[events.array("sampled")].tolist()) if scaled else totals)
        return partial(self._answer, totals, magnitudes, distinct)

    def questions_for_limits(self, events: Events, part: str) -> list[str]:
        totals = _totals(event_keys(events), self._weights(events))
        return [f"count:{key}" for key in nlargest(_LARGEST, totals, lambda key: abs(totals[key]))]

    def restored(self, parts: Mapping[str, Events], recorded: Events, capped: Events) -> Events:
        keys, scaled = event_keys(recorded), parts[""]
        # Under `running`, an empty row can have a key that only an earlier window recorded.
        scaled = scaled[(scaled.array("amount") != 0) | (scaled.array("sampled") > 0)]
        hashes = np.concatenate([hash_keys(keys, self.config.seed), key_hashes(scaled.keys("key"))])
        numbers, firsts = numbered(tokens_of(hashes))
        columns = {
            "key": keys[firsts[numbers[len(keys) :]]],
            "weight": scaled.array("amount") * self.blueprint.params["limit_step"],
            "sampled": scaled.array("sampled") > 0,
        }
        labels = {"label": labels_of(scaled.keys("key"))} if self.config.label else {}
        return Events(columns | labels)

    def out_of_bounds(self, events: Events) -> NDArray[np.bool_]:
        return np.abs(self._weights(events)) > self.config.max_weight

    def _weights(self, events: Events) -> Floats:
        return events.array("weight") if "weight" in events.columns else np.ones(len(events))

    def _answer(
        self,
        totals: Mapping[str, float],
        magnitudes: Floats,
        distinct: int,
        question: str,
        labels: Sequence[str] | None,
    ) -> Answers:
        asked = parse_question(question, self.blueprint.params.get("labels"))
        match asked.verb:
            case "top-keys":
                names = self._top(totals, asked.argument) if labels is None else labels
                return {name: self._total_of(totals, name) for name in names}
            case "level-sets":
                sets = {name: level_ends(name) for name in labels or _octaves(magnitudes)}
                return {
                    name: float(np.count_nonzero((low <= magnitudes) & (magnitudes < high)))
                    for name, (low, high) in sets.items()
                }
            case "names":
                return dict.fromkeys(sorted(totals) if labels is None else labels, NAMED)
            case "count":
                value = self._total_of(totals, canonical_key(asked.argument))
            case "distinct":
                value = float(distinct)
            case "total":
                value = sum(totals.values(), 0.0)
            case "entropy":
                shares = magnitudes[magnitudes > 0] / magnitudes.sum()
                value = float(shares @ -np.log(shares))
            case _:
                value = _norm(asked.argument, magnitudes)
        return {question: value}

    def _top(self, totals: Mapping[str, float], count: int) -> list[str]:
        listed = self.config.top_keys
        keys = listed if isinstance(listed, tuple) else totals
        return sorted(keys, key=lambda key: (-abs(totals.get(key, 0)), key))[:count]

    def _total_of(self, totals: Mapping[str, float], name: str) -> float:
        """A long key is published as its start and its hash."""
        start, ellipsis, digest = name.rpartition(ELLIPSIS)
        if name in totals or not ellipsis:
            return totals.get(name, 0.0)
        for key in totals:
            if key.startswith(start):
                first, second = mmh3.hash64(key.encode(), self.config.seed, signed=False)
                if digest == f"{first:016x}{second:016x}":
                    return totals[key]
        return 0.0


def _totals(keys: Keys, weights: Floats) -> dict[str, float]:
    totals, data = defaultdict[str, float](float), keys.data.data
    rows = zip(keys.starts.tolist(), keys.ends.tolist(), weights.tolist(), strict=True)
    for start, end, weight in rows:
        totals[str(data[start:end], "utf-8")] += weight
    return dict(totals)


def _octaves(magnitudes: Floats) -> list[str]:
    """The labels of level sets that hold these magnitudes."""
    powers = np.unique(np.frexp(magnitudes[magnitudes > 0])[1]).tolist()
    return [level_label(2 ** (power - 1), 2**power) for power in powers]


def _norm(name: str, magnitudes: Floats) -> float:
    """Of magnitudes in falling order."""
    norm = parse_norm(name)
    if not magnitudes.any():
        return 0.0
    if isinstance(norm, Top):
        return float(magnitudes[: norm.k].sum())
    shares = magnitudes / magnitudes[0]  # so that no power overflows
    if isinstance(norm, Lp):
        return float(magnitudes[0] * (shares**norm.p).sum() ** (1 / norm.p))
    return float(magnitudes[0]) * _k_support(shares, norm.k)


def _k_support(magnitudes: Floats, k: int) -> float:
    """The largest entries stay, and the others are spread evenly over the rest of k places."""
    if k >= len(magnitudes):
        return float(np.linalg.norm(magnitudes))
    rests = np.cumsum(magnitudes[::-1])[::-1][:k]
    kept = int(np.argmax(magnitudes[:k] * (k - np.arange(k)) <= rests))
    return math.sqrt((magnitudes[:kept] ** 2).sum() + rests[kept] ** 2 / (k - kept))
