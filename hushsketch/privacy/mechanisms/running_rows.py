"""A table whose keys are found privately, through one span of `time.running`.

A key is named once its noisy total to date clears a threshold, and stays named for the span.

- The selecting measure gets correlated noise for every key that it has held. A key that is new is
  first given the noise of the windows that it missed, so it is as if every possible key had been
  measured from the start. That mechanism is zCDP. What is published from it differs between
  neighbours only if a key clears the threshold while one unit alone holds it, and the threshold
  spreads `selection_delta` over all that unit's keys and all the span's windows.
- Someone who has been present in each of the span's P budget periods so far has up to P times a
  unit's keys, each with up to P times a unit's total. Each window's threshold allows for both, so
  over the whole span a key of theirs alone is named with probability at most `selection_delta`.
- The other measures are measured for named keys alone. What a key had before it was named is
  published once, with independent noise. That part of a unit's magnitudes and the later part lie
  in different windows, so their squared lengths add up to no more than the whole's.
- Unnamed keys take memory, so they are counted now and then, with noise. Once they are too
  many they are dropped, and the span names no more.
- The time that a release takes must not show whether it had a new key. So every release makes the
  missed noise of a secret, random number of spare keys too, and throws that away. One more key
  changes the distribution of that work by less than 1% in total variation, at any place in a span.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np

from hushsketch.core.events import Keys
from hushsketch.core.released import BEFORE, Noise, Noisy
from hushsketch.core.sketch import Sensitivity, add_counters
from hushsketch.core.tokens import joined, numbered, stacked, tokens_in
from hushsketch.privacy.accounting.budget import Allowance
from hushsketch.privacy.accounting.composition import NamingRule
from hushsketch.privacy.bounding.table import KEYS, ROWS, Parted
from hushsketch.privacy.mechanisms.correlated import ROUNDING, Correlated, Filter, Integers
from hushsketch.privacy.mechanisms.noise import sample_noise, with_noise
from hushsketch.privacy.mechanisms.running import RunningSketch, Stretch, under
from hushsketch.privacy.mechanisms.selection import is_full, rows_rule, selecting_delta
from hushsketch.support.packing import Arrays

SURELY_KEPT = 5_000_000  # keys in a span
_MOST_COUNTINGS = 64  # of a span's keys
_SPARE_KEYS = Noise("laplace", 128.0)  # their number is the size of one draw


@dataclass
class RunningRows(RunningSketch):
    """`past` sums the span's exact windows. `keys`, `totals` and `named` go together."""

    past: Parted = field(kw_only=True)
    keys: Keys = field(default_factory=lambda: Keys.of([]))
    totals: Integers = field(default_factory=lambda: np.zeros((0, 1), np.int64))  # noisy
    named: Integers = field(default_factory=lambda: np.zeros(0, np.int64))  # in order of naming
    widest: int = 0  # the selecting measure's largest l2_squared, under `auto`
    closed: bool = False
    # An edit may raise the budget, and units from before it still count in what follows.
    noisiest: dict[str, float] = field(default_factory=dict)
    least_delta: Fraction = Fraction(1)

    def rows(
        self, table: Parted, allowance: Allowance
    ) -> tuple[tuple[str, ...], dict[str, Noisy], dict[str, Any]]:
        """One window's names, statistics and facts. `allowance.periods` are those to date."""
        bounds, label = table.sensitivity(), f"{table.selecting}/{ROWS}"
        slices, earlier = allowance.slices(bounds), len(self.named)
        self.widest = max(bounds[label].l2_squared, self.widest)
        counting = replace(slices[KEYS], amount=slices[KEYS].amount / 2)
        statistics = {KEYS: with_noise(table.key_count(), counting.noise(bounds[KEYS]))}
        # A full window may have forgotten its keys, so none of what it holds is used.
        full = is_full(table, allowance, statistics[KEYS])
        keys, counts = (Keys.of([]), np.zeros(0, np.int64)) if full else table.selecting_counts()

        self.stretch(label, bounds[label], slices[label])
        window = self.noisy(label, self._placed(label, keys, counts), bounds[label], slices[label])
        add_counters(self.totals, window.values)
        most = allowance.multiplicity * math.isqrt(self.widest) + 1
        names = allowance.multiplicity * table.keys_of_a_unit(label.partition("/")[0])
        self.least_delta = delta = min(selecting_delta(allowance), self.least_delta)
        stretches, periods = self.stretches[label], allowance.periods
        rule = _rule(self.filter, stretches, self.place + 1, most, names, delta, periods)
        cleared = np.flatnonzero(self.totals[:, 0] >= rule.threshold)
        self.named = np.append(self.named, np.setdiff1d(cleared, self.named))
        named, new = self.keys[self.named], self.named[earlier:]

        statistics[label] = replace(window, values=window.values[self.named])
        before = {label: Noisy(self.totals[new] - window.values[new], ())}
        for name, exact in self.past.naming(self.keys[new]).statistics().items():
            square = math.ceil(bounds[name].l2_squared * (1 + ROUNDING) ** 2)
            noise = self._noisiest(name, slices[name].noise(Sensitivity(square, square)))
            before[name] = with_noise(exact, noise)
        for name, exact in table.naming(named).statistics().items():
            if name in before:
                exact = exact * (not full)
                self._grow(name, Correlated.fresh((len(new), exact.shape[1])))
            statistics[name] = self.noisy(name, exact, bounds[name], slices[name])
        for name, noisy in before.items() if self.place else ():
            rows = np.pad(noisy.values, ((earlier, 0), (0, 0)))
            statistics[f"{name}/{BEFORE}"] = replace(noisy, values=rows)

        if not (full or self.closed):
            self.past.remember(table)
            each = replace(counting, amount=counting.amount / _MOST_COUNTINGS)
            self._close_if_crowded(label, self._noisiest(KEYS, each.noise(bounds[KEYS])))
        texts = named.tolist()
        order = np.array(sorted(range(len(texts)), key=texts.__getitem__), np.intp)
        facts = {"threshold": rule.threshold, "full": full, "closed": self.closed}
        facts["new"] = np.flatnonzero(order >= earlier).tolist()
        for name, noisy in statistics.items():
            if noisy.values.ndim == 2:  # sorted, so that their order tells nothing more
                statistics[name] = replace(noisy, values=noisy.values[order])
        return tuple(sorted(texts)), statistics, facts

    def _placed(self, label: str, keys: Keys, counts: Integers) -> Integers:
        """This window's counts beside `self.keys`, which gains the keys that are new."""
        known, both = len(self.keys), stacked([self.keys, joined(keys)])
        numbers, firsts = numbered(both)
        if not self.closed:
            self.keys = joined(both[firsts])
        state, totals = self._missed(label, len(self.keys) - known)
        self._grow(label, state)
        self.totals = np.concatenate([self.totals, totals])
        placed = np.zeros((len(firsts), 1), np.int64)
        placed[numbers[known:], 0] = counts
        return placed[: len(self.keys)]

    def _missed(self, label: str, keys: int) -> tuple[Correlated, Integers]:
        """The state and the noisy totals of keys that had nothing in the windows so far."""
        spare = 1 + abs(int(sample_noise(_SPARE_KEYS, 1)[0]))
        totals = np.zeros((keys + spare, 1), np.int64)
        for stretch, windows in _lengths(self.stretches[label], self.place):
            state = Correlated.fresh(totals.shape)
            add_counters(totals, state.measure_nothing(windows, self.filter, stretch.measuring))
        return Correlated(state.layers[:, :keys]), totals[:keys]

    def _grow(self, name: str, more: Correlated) -> None:
        held = [self.states[name].layers] if name in self.states else []
        self.states[name] = Correlated(np.concatenate([*held, more.layers], axis=1))

    def _noisiest(self, name: str, noise: Noise) -> Noise:
        """For what holds earlier windows, whose limits and budgets may have been others."""
        self.noisiest[name] = max(noise.scale, self.noisiest.get(name, 0))
        return Noise("gaussian", self.noisiest[name])

    def _close_if_crowded(self, label: str, noise: Noise) -> None:
        pause = -(-self.filter.windows // _MOST_COUNTINGS)
        if (self.place + 1) % pause:
            return
        count = with_noise(np.maximum(self.past.key_count(), len(self.keys)), noise)
        if count.values[0] > SURELY_KEPT + 6 * noise.scale:
            self.closed, self.past = True, self.past.emptied()
            self.keys, self.totals = joined(self.keys[self.named]), self.totals[self.named]
            self.states[label] = Correlated(self.states[label].layers[:, self.named])
            self.named = np.arange(len(self.named))

    def written(self) -> tuple[dict[str, Any], Arrays]:
        fields, arrays = super().written()
        own = {"keys": self.keys.data, "lengths": self.keys.ends - self.keys.starts}
        own |= {"totals": self.totals, "named": self.named}
        own |= {f"past/{name}": array for name, array in self.past.state().items()}
        fields |= {"widest": self.widest, "closed": self.closed, "noisiest": self.noisiest}
        return fields | {"least_delta": str(self.least_delta)}, {**arrays, **own}

    def restore(self, fields: Mapping[str, Any], arrays: Arrays) -> None:
        super().restore(fields, arrays)
        self.widest, self.closed = fields["widest"], fields["closed"]
        self.noisiest, self.least_delta = fields["noisiest"], Fraction(fields["least_delta"])
        self.keys = tokens_in(arrays["keys"], arrays["lengths"])
        self.totals, self.named = arrays["totals"], arrays["named"]
        self.past.absorb(under("past/", arrays))


def running_rule(table: Parted, allowance: Allowance, c: Filter, windows: int) -> NamingRule:
    """The rule for totals over a span's first so many windows, if no limit changes."""
    bounds, label = table.sensitivity(), f"{table.selecting}/{ROWS}"
    stretch = Stretch(0, c.measuring(bounds[label], allowance.slices(bounds)[label]))
    _, _, most, names = rows_rule(table, allowance)
    return _rule(
        c, [stretch], windows, most + 1, names, selecting_delta(allowance), allowance.periods
    )


def _rule(
    c: Filter,
    stretches: list[Stretch],
    windows: int,
    most: int,
    names: int,
    delta: Fraction,
    periods: int,
) -> NamingRule:
    """A sum of discrete Gaussians reaches m with chance at most exp(-m^2 / (2 variance))."""
    parts = [c.total_noise(each.measuring, length) for each, length in _lengths(stretches, windows)]
    variance, rounding = np.sum(parts, axis=0).tolist()
    chances = names * c.windows
    log_odds = math.log(periods * chances * delta.denominator) - math.log(delta.numerator)
    margin = (rounding + math.sqrt(2 * variance * log_odds)) * (1 + 1e-9)
    noise = Noise("gaussian", math.sqrt(variance) + rounding)
    return NamingRule(noise, periods * most + math.ceil(margin), most, chances)


def _lengths(stretches: list[Stretch], windows: int) -> list[tuple[Stretch, int]]:
    edges = pairwise([*(stretch.since for stretch in stretches), windows])
    return [(each, end - start) for each, (start, end) in zip(stretches, edges, strict=True)]
