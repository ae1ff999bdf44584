"""Tests whether the noise that is drawn is as large as the noise that is declared.

A residual is a published value less the exact one. The number of residuals beyond a given size is
binomial, at a rate that the declared distribution fixes. So the test is exact, whatever the scale.
"""

import copy
from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from hushsketch.core.bounding_loss import SIZES
from hushsketch.core.events import Keys
from hushsketch.core.released import BEFORE, Noise, Released
from hushsketch.core.sketch import Sketch
from hushsketch.privacy.bounding.limited import Limited
from hushsketch.privacy.bounding.table import KEYS, Parted, limited_parts
from hushsketch.privacy.mechanisms.release import release
from hushsketch.privacy.mechanisms.running_span import RunningSpan
from hushsketch.privacy.mechanisms.selection import NAMES
from hushsketch.privacy.publication.design import Design
from hushsketch.privacy.publication.spending import naming_rules
from hushsketch.tools.audit.accountant import chance_above
from hushsketch.tools.audit.rig import Published

# Noise a fifth too small then leaves a count about 20 standard deviations short.
_DRAWS = 1 << 15
_SIZES = (0.5, 1.5, 3)  # in scales; the second tells most
_NAMES_AT_ONCE = 1 << 9  # on each side of the threshold


class _Tail(NamedTuple):
    """Draws of one statistic's noise that lie beyond `size`, on the given sides of zero."""

    statistic: str
    tier: int | None  # None for an enlarged release
    noise: Noise
    size: int
    sides: tuple[int, ...]


class Residuals:
    def __init__(self, design: Design) -> None:
        self._design = design
        self._beyond, self._draws = Counter[_Tail](), Counter[_Tail]()

    def add(self, published: Published, exact: Published) -> None:
        """One run of the whole pipeline."""
        # A sketch that samples at random shifts residuals, which only fills both tails together.
        for key, noisy in published.statistics.items():
            residuals = (noisy.values - exact.statistics[key].values).round()
            self._count(f"{key.sketch}.{key.name}", key.tier, noisy.noises[0], residuals, (-1, 1))

    def add_enlarged(self) -> None:
        """Runs give few draws of a small statistic, so each is also released at a larger size."""
        sketches = self._design.empty_sketches()
        for name, sketch in sketches.items():
            exact = {key: np.resize(values, _DRAWS) for key, values in _rows(sketch).items()}
            for key, noisy in self._released(name, sketch, exact, {}).statistics.items():
                if key not in exact and not key.endswith(SIZES) and key != KEYS:
                    continue  # it is noised as keys are found
                for side in (-1, 1):
                    residuals = noisy.values - exact.get(key, 0)  # the sizes of no units
                    self._count(f"{name}.{key}", None, noisy.noises[0], residuals, (side,))
        for name, (noise, threshold, *_) in naming_rules(self._design).items():
            self._add_naming(name, sketches[name], noise, threshold)
            if self._design.schedule.running and isinstance(sketches[name], Parted):
                self._add_late_keys(name)

    def too_small(self, false_alarm: float) -> tuple[str, ...]:
        """Sound noise puts any statistic on this list with a chance of at most `false_alarm`."""
        thin = set()
        for tail, draws in self._draws.items():
            rate = len(tail.sides) * chance_above(tail.noise, tail.size)
            if binom.cdf(self._beyond[tail], draws, rate) < false_alarm / len(self._draws):
                thin.add(tail.statistic)
        return tuple(sorted(thin))

    def _count(
        self,
        statistic: str,
        tier: int | None,
        noise: Noise,
        residuals: NDArray[np.int64],
        sides: tuple[int, ...],
    ) -> None:
        for size in {int(scales * noise.scale) for scales in _SIZES}:
            tail = _Tail(statistic, tier, noise, size, sides)
            self._beyond[tail] += sum(int((side * residuals > size).sum()) for side in sides)
            self._draws[tail] += residuals.size

    def _add_naming(self, name: str, sketch: Sketch, noise: Noise, threshold: int) -> None:
        # This noise is never published. It shows in which names cross the threshold, either way.
        size = int(_SIZES[1] * noise.scale)
        below = {f"below {n}": threshold - 1 - size for n in range(_NAMES_AT_ONCE)}
        above = {f"above {n}": threshold + size for n in range(_NAMES_AT_ONCE)}
        for _ in range(_DRAWS // _NAMES_AT_ONCE):
            named = set(self._released(name, sketch, {}, below | above).names)
            for side, crossed in ((1, below.keys() & named), (-1, above.keys() - named)):
                tail = _Tail(f"{name}.{NAMES}", None, noise, size, (side,))
                self._beyond[tail] += len(crossed)
                self._draws[tail] += _NAMES_AT_ONCE

    def _add_late_keys(self, name: str) -> None:
        """A key found in a running span's second window is published with what it had before."""
        design, job = self._design, self._design.job
        table, span = cast(Any, design.empty_sketch(name)), RunningSpan.begin(2)
        released = partial(release, {name: table}, design.allowances, job.guarantee, job.name)
        first = released(running=span).sketches[name]
        keys = Keys.of([f"late {number}" for number in range(_DRAWS)])
        table.selecting_counts = lambda: (keys, np.full(_DRAWS, 1000 * first.facts["threshold"]))
        for key, noisy in released(running=span).sketches[name].statistics.items():
            if key.endswith(f"/{BEFORE}"):
                # The selecting measure's is the noise of the window that the key missed.
                noise = (noisy.noises or first.statistics[key.removesuffix(f"/{BEFORE}")].noises)[0]
                self._count(f"{name}.{key}", None, noise, noisy.values, (-1, 1))

    def _released(
        self,
        name: str,
        sketch: Sketch,
        statistics: Mapping[str, NDArray[np.int64]],
        name_counts: Mapping[str, int],
    ) -> Released:
        stand_in: Any = copy.copy(sketch)
        stand_in.statistics = lambda: statistics
        if isinstance(sketch, Limited):
            stand_in = self._design.empty_sketch(name)
            stand_in.statistics = lambda: statistics
            stand_in.sizes = lambda: np.zeros(_DRAWS if statistics else 1, np.int64)
            if hasattr(sketch.first, "name_weights"):
                weights = np.fromiter(name_counts.values(), np.int64)
                stand_in.first.name_weights = lambda: (Keys.of(name_counts), weights)
        elif isinstance(sketch, Parted):
            stand_in = self._design.empty_sketch(name)
            stand_in.statistics = lambda: statistics
            stand_in.key_count = lambda: np.zeros(_DRAWS if statistics else 1, np.int64)
            counts = np.fromiter(name_counts.values(), np.int64)
            stand_in.selecting_counts = lambda: (Keys.of(name_counts), counts)
            for part in limited_parts(stand_in).values():
                vars(part)["sizes"] = lambda: np.zeros(_DRAWS if statistics else 1, np.int64)
        elif hasattr(sketch, "name_counts"):
            stand_in.name_counts = lambda: name_counts
        job = self._design.job
        summary = release({name: stand_in}, self._design.allowances, job.guarantee, job.name)
        return summary.sketches[name]


def _rows(sketch: Sketch) -> Mapping[str, NDArray[np.int64]]:
    """Its statistics, with a row for one key if it has none until keys are found."""
    finds_keys = isinstance(sketch, Parted) and sketch.selecting is not None
    return (cast(Parted, sketch).naming(Keys.of(["key"])) if finds_keys else sketch).statistics()
