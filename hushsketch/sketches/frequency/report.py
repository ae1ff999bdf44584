"""Norms over time, the rank-frequency curve and the top keys."""

from collections.abc import Iterator
from operator import methodcaller
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from hushsketch.core.estimate import Estimate, scalars
from hushsketch.core.summary import Summary
from hushsketch.drawing import words
from hushsketch.drawing.charts import Series, band_chart, bar_table
from hushsketch.drawing.markup import figure, note
from hushsketch.drawing.scales import log_axis
from hushsketch.drawing.section import SURE, Measure, ReportSection
from hushsketch.sketches.frequency.layout import FrequencyLayout
from hushsketch.sketches.frequency.questions import level_label

_RANKS = 80
_TOP_KEYS, _FOLLOWED = 10, 3
_SOME_KEYS = 1000  # drawn when there is no telling how many there are


class FrequencySection(ReportSection):
    def description(self) -> str:
        if self._weighted and "limit_step" in self.params:
            return "Each key's sum of weights."
        if self._weighted:
            return f"Each key's sum of weights, each clamped to ±{self.params['max_weight']:g}."
        return "How often each key occurs."

    def measures(self) -> list[Measure]:
        if not self._layout.has_counts:
            return [
                Measure("Distinct keys", methodcaller("distinct"))
            ] * self._layout.has_level_sets
        first = Measure("Sum of weights" if self._weighted else "Events", methodcaller("total"))
        norms = {"L2 norm": "l2", "Largest key": "linf", "Top 10 keys together": "top:10"}
        small = {"Distinct keys": "distinct", "Entropy, in nats": "entropy"}
        usual = self.reader.usual_questions()
        largest = self.reader.top_keys(_FOLLOWED) if "top-keys:10" in usual else []
        return [
            first,
            *(
                Measure(title, methodcaller(q), slow=True)
                for title, q in small.items()
                if q in usual
            ),
            *(Measure(title, methodcaller("norm", n), slow=True) for title, n in norms.items()),
            *(Measure(f"Key {key}", methodcaller("count", key)) for key, _ in largest),
        ]

    def drift(self) -> dict[str, str]:
        if not self._layout.has_counts:
            return {}
        tight = self.params.get("changes") and not self.reader.labels
        changes = {"Drift: L1 from the one before": "l1"} if tight else {}
        return {"Drift: cosine with the one before": "cosine", **changes}

    def figures(self, busiest: Summary) -> Iterator[Element]:
        if not self._layout.has_counts:
            yield from self._parts_alone(busiest)
            return
        yield self._curve(busiest)
        if labels := self.reader.labels:
            rows = [(label, self.reader.total(label=label)) for label in labels]
            rows.sort(key=lambda row: -abs(row[1].value))
            yield self.bars("Segments", "label", rows[:_TOP_KEYS])
        if self.params["name_sample"] or self.params["listed"]:
            keys = self.reader.top_keys(_TOP_KEYS)
            table = bar_table("key", keys) if keys else note("No key was common enough to name.")
            rule = "From a public list" if self.params["listed"] else "Rare keys are never named"
            yield figure("Top keys", table, caption=f"Over {self.span}. {rule}.")

    def _parts_alone(self, busiest: Summary) -> Iterator[Element]:
        reader, caption = busiest[self.name], f"Keys of each size, over {words.span(busiest)}."
        if self._layout.has_level_sets and reader.released.windows == 1:
            for label in reader.labels[:_TOP_KEYS] or [None]:
                sizes = reader.level_sets(label=label)
                names = (level_label(*ends) for ends in sizes.labels)
                table = bar_table("size", list(zip(names, scalars(sizes), strict=True)))
                title = "Level sets" if label is None else f"Level sets of {label}"
                yield figure(title, table, caption=caption)
        if self._layout.names_keys:
            named = ", ".join(self.reader.names()[:_SOME_KEYS])
            yield figure("Named keys", note(named or "No key was common enough to name."))

    @property
    def _layout(self) -> FrequencyLayout:
        return FrequencyLayout.of(self.reader.released.blueprint)

    @property
    def _weighted(self) -> bool:
        return self.params["max_weight"] is not None

    def _curve(self, summary: Summary) -> Element:
        title, reader = "Rank and frequency", summary[self.name]
        caption = f"Keys from most to least frequent, over {words.span(summary)}."
        if (l1 := reader.norm("l1", SURE)).high == np.inf:
            caption += " It shows only what bounding kept, since the rest isn't known."
        if l1.bounded.low <= 0:
            return figure(title, note("Too few events to tell from noise."), caption=caption)
        curve = rank_frequency(reader)
        sizes = curve.estimate
        seen = sizes.value[sizes.value > 0]
        least = seen.min(initial=sizes.high[0]) / 2 if self._weighted else 1
        up = log_axis(
            max(least, sizes.high[0] / 1e9),
            1.3 * sizes.high[0],
            "size of the sum of weights" if self._weighted else "events",
        )
        description = f"{title}: the largest key has about {words.number(sizes.value[0])}."
        chart = band_chart([curve], log_axis(1, curve.positions[-1], "rank"), description, up)
        return figure(title, chart, caption=caption)


def rank_frequency(reader: Any) -> Series:
    """The size of the key at each rank, from the sums of the top k keys.

    A key is no larger than the mean of any run of keys that ends with it, and no smaller than the
    mean of any that starts with it. The intervals of all norms hold together, so these do too.
    If they are open, it is of what bounding kept.
    """
    keys = _SOME_KEYS
    if "distinct" in reader.usual_questions():
        distinct = reader.distinct()
        keys = max(distinct.value, min(distinct.high, distinct.bounded.high))
    ranks = np.unique(np.geomspace(1, max(keys, 10), _RANKS).astype(np.int64))
    ks = np.union1d(ranks, ranks - 1)
    sums = [reader.norm(f"top:{k}") if k else Estimate(0, 0, 0) for k in ks]
    sums = [each.bounded if each.high == np.inf else each for each in sums]
    value, low, high = np.array([(each.value, each.low, each.high) for each in sums]).T
    rows = []
    for at in np.searchsorted(ks, ranks):
        most = np.min((high[at] - low[:at]) / (ks[at] - ks[:at]))
        least = np.max((low[at:] - high[at - 1]) / (ks[at:] - ks[at - 1]))
        size = max(value[at] - value[at - 1], 0)
        rows.append((size, np.clip(least, 0, size), max(most, size)))
    return Series(ranks.astype(float), Estimate(*np.array(rows).T))
