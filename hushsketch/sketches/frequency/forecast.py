"""The errors of a `frequency` sketch, on noise alone and on a made-up skewed stream."""

import math

import numpy as np

from hushsketch.core.events import Events, Keys
from hushsketch.core.forecast import Forecast, Margin, Trial, half_width
from hushsketch.core.registry import empty_sketch
from hushsketch.core.sketch import Blueprint, Sketch
from hushsketch.sketches.frequency.config import FrequencyConfig
from hushsketch.sketches.frequency.layout import FrequencyLayout

_UNSEEN_KEYS = [f"key {number}" for number in range(64)]
_USUAL_EVENTS, _MOST_EVENTS = 100_000, 10**12
_SKETCHED_EVENTS = 2**18


def forecast(config: FrequencyConfig, trial: Trial) -> Forecast:
    layout, weight, reader = FrequencyLayout.of(trial.blueprint), config.max_weight, trial.empty
    if not layout.has_counts:
        return _without_counts(trial)
    if layout.limit_step:
        return _under_a_limit(config, trial)
    events = min(trial.events or _USUAL_EVENTS, _MOST_EVENTS)
    skewed = trial.read(_zipf_sketch(trial.blueprint, events, weight))
    # A key's margin is measured on the table itself, which must keep its noise.
    blank = trial.read(empty_sketch(trial.blueprint))
    noise, crowded = half_width(blank.count(_UNSEEN_KEYS)), half_width(skewed.count(_UNSEEN_KEYS))
    collisions = math.sqrt(max(crowded**2 - noise**2, 0)) / (weight * events)
    errors = [
        Margin("count of one key", noise, weight, collisions),
        Margin("total", half_width(reader.total()), weight),
    ]
    for question in ("distinct", "l2", "linf", "top:10", "entropy"):
        if question not in skewed.usual_questions():
            continue
        answer = skewed.ask(question)[0].result.bounded
        size = max(answer.value, (answer.high + answer.low) / 2) or 1
        errors.append(Margin(f"{question} *", (answer.high - answer.low) / 2, size / events))
    note = (
        f"* depends on the stream, and is for {events:,} made-up events whose keys follow "
        "Zipf's law; `hushsketch evaluate` measures it on yours"
    )
    return Forecast(errors, note, _growth(layout))


def _growth(layout: FrequencyLayout) -> int:
    """The most bytes that the state gains, apart from names under a limit, which have no bound."""
    counters = 8 * (layout.rows + (layout.universes or 0)) * layout.width * layout.has_counts
    sample = 16 * layout.sample * layout.has_level_sets  # each key has a tag and a total
    if layout.limit_step:
        growth = 2 * (counters + sample)  # counters are saved with places, and keys with holders
    else:
        # A name has a priority, a length and perhaps a hash.
        growth = sample + (16 + layout.name_bytes + 35) * layout.name_sample
        if layout.max_weight is not None:  # fractions of a step are kept apart
            growth += counters + sample
    return growth * len(layout.labels or [None])


def _without_counts(trial: Trial) -> Forecast:
    layout, errors = FrequencyLayout.of(trial.blueprint), []
    if layout.has_level_sets:
        errors = [Margin("distinct", half_width(trial.empty.distinct()))]
    note = "a level set's error grows once its sample is full; `hushsketch evaluate` measures it"
    return Forecast(errors, note, _growth(layout))


def _under_a_limit(config: FrequencyConfig, trial: Trial) -> Forecast:
    layout, blank = FrequencyLayout.of(trial.blueprint), trial.read(empty_sketch(trial.blueprint))
    # A made-up event's weight is unknown, so it is taken to be all that one event can add.
    weight = 1.0 if config.weight is None else min(config.max_weight, blank.released.limits[0])
    errors = [Margin("count of one key", half_width(blank.count(_UNSEEN_KEYS)), weight)]
    if "distinct" in blank.usual_questions():
        errors.append(Margin("distinct", half_width(trial.empty.distinct())))
    # The total is read from a histogram of the units' sizes, so its noise grows with those sizes.
    note = (
        "the errors of the total and of norms depend on the stream; "
        "`hushsketch evaluate` measures them on yours"
    )
    return Forecast(errors, note, _growth(layout))


def _zipf_sketch(blueprint: Blueprint, events: int, weight: float) -> Sketch:
    """A key for every ten events, up to a limit. A long stream is a short one, doubled."""
    doublings = max(math.ceil(math.log2(events / _SKETCHED_EVENTS)), 0)
    count = events >> doublings
    shares = np.cumsum(1 / np.arange(1, count // 10 + 2))
    ranks = np.searchsorted(shares, (np.arange(count) + 0.5) / count * shares[-1])
    keys = Keys.of(map(str, range(len(shares))))[ranks]
    sketch = empty_sketch(blueprint)
    sketch.update(
        Events({"key": keys, "weight": np.full(count, weight), "label": np.zeros(count, np.int64)})
    )
    for _ in range(doublings):
        sketch.merge(sketch)
    return sketch
