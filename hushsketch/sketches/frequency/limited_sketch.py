"""The frequency sketch under a `limit`. A key is its 16 bytes of hash, and perhaps its name."""

import math

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.events import Events, Keys
from hushsketch.core.hashing import hash_keys
from hushsketch.core.key_sums import KeySums
from hushsketch.core.sketch import COUNTER_LIMIT, Blueprint, Naming, Sensitivity, add_counters
from hushsketch.core.tokens import compound, joined, prefixes, tokens_of
from hushsketch.privacy.bounding.keyed import NAME_WEIGHT, NAMED_KEYS, Entries, KeyedSketch, Keying
from hushsketch.sketches.frequency.changes import SampledChanges
from hushsketch.sketches.frequency.holders import holder_masses, tallies
from hushsketch.sketches.frequency.layout import HOLDERS, UNSAMPLED, FrequencyLayout
from hushsketch.sketches.frequency.name_sample import names_of
from hushsketch.sketches.parts.count_sketch import CountSketch
from hushsketch.sketches.parts.knots import SLOT_MASS
from hushsketch.sketches.parts.level_set_counters import LevelSetCounters
from hushsketch.sketches.parts.universe_subsample import UniverseSubsample
from hushsketch.support.packing import Arrays

HASH_BYTES = 16
_LARGEST_ENTRY = 2.0**52
_FINER = 1 << 12  # a unit's total is rounded to steps once, and not each of its events


class LimitedFrequencySketch(SampledChanges, KeyedSketch):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self._layout = layout = FrequencyLayout.of(blueprint)
        weighted = layout.max_weight is not None
        coarse_step = min(layout.step, layout.weight_step) if weighted else 1.0
        entry_step = min(layout.step / _FINER, coarse_step) if weighted else 1.0
        self.keying = Keying(
            layout.step,
            entry_step,
            signed=weighted,
            sampled_keys=(layout.sampled_keys or 0) * layout.has_level_sets,
            naming=bool(layout.name_sample),
            finer_bits=round(math.log2(coarse_step / entry_step)),
        )
        # Its weights are units' totals, which the limit bounds, so its own `max_weight` is unused.
        self._counts = CountSketch(layout.rows, layout.width, layout.seed, 1, layout.universes or 0)
        self._levels = LevelSetCounters(layout.sample, layout.seed)
        self._holders = UniverseSubsample(layout.sample)  # of the same tags
        self._names = KeySums("name")
        self._unsampled = np.zeros(1, np.int64)

    def entries(self, events: Events) -> Entries:
        keys, bound = event_keys(events), self._layout.max_weight
        hashes = hash_keys(keys, self._layout.seed)
        tokens = tokens_of(hashes)
        if self.keying.naming:
            tokens = joined(tokens, names_of(keys, hashes, self._layout.name_bytes))
        if bound is None:
            return Entries(tokens, np.ones(len(events), np.int64))
        bound = min(bound, _LARGEST_ENTRY * self.keying.entry_step)
        weights = np.fmin(np.fmax(events.array("weight"), -bound, dtype=np.float64), bound)
        return Entries(tokens, np.rint(weights / self.keying.entry_step).astype(np.int64))

    def key_sample(self) -> UniverseSubsample:
        return self._levels.sample

    def cells(self, keys: Keys) -> NDArray[np.int64]:
        return self._counts.cells(key_hashes(keys))

    def update(self, events: Events) -> None:
        keys, naming = events.keys("key"), events.array("naming")
        hashes, sampled = key_hashes(keys), events.array("sampled") > 0
        tags = hashes[sampled, 0]
        if self._layout.has_counts:
            self._counts.add(hashes, events.array("amount"))
        self._levels.sample.add(tags, events.array("sampled_amount")[sampled])
        if "missed" in events.columns:
            held = tallies(events.array("sampled"), events.array("missed"))[sampled]
        else:  # a higher limit's share, of units that have been counted
            held = np.zeros(len(tags), np.int64)
        self._holders.add(tags, held)
        if self._layout.changes:
            add_counters(self._unsampled, events.array("unsampled").sum(keepdims=True))
        if naming.any():
            names = Keys(keys.data, keys.starts + HASH_BYTES, keys.ends)
            self._names.add(names[naming > 0], naming[naming > 0, None])

    def unit_sensitivity(self, length: int, total: int) -> dict[str, Sensitivity]:
        """A unit's length is measured over the counters themselves, collisions included.

        Each key that it samples changes at most one place in the key sample, as an event does
        without a limit, and all of them may leave one level set for one other. A place has the
        same mass in `holders`, wherever its tally puts that.
        """
        rows = self._layout.rows + bool(self._layout.universes)
        keys, shares = self.keying.sampled_keys, self._layout.shares
        assert shares is not None
        mass, level_sets = keys * SLOT_MASS, shares["level_sets"]
        # Without weights, how many units have a key says nearly all that its total does.
        of_totals = 0.1 if self._layout.max_weight is None else 0.4
        levels = self._levels.sensitivity(of_totals * level_sets, 0.2 * level_sets, keys)
        bounds = {
            "counters": Sensitivity(rows * total, rows * length**2, shares["counts"]),
            "level_sets": levels["level_sets"],
            HOLDERS: Sensitivity(2 * mass, 2 * mass**2, (0.8 - of_totals) * level_sets),
            "depths": levels["depths"],
            "names": Sensitivity(NAMED_KEYS * NAME_WEIGHT, NAME_WEIGHT**2, shares["names"]),
        }
        paid = {name: bound for name, bound in bounds.items() if bound.share}
        return self._with_changes(paid, total)

    def statistics(self) -> dict[str, NDArray[np.int64]]:
        sampled = self._levels.statistics() if self._layout.has_level_sets else {}
        if sampled:
            sampled[HOLDERS] = holder_masses(self._holders.items()[1], self._layout.sample)
        counters = {"counters": self._counts.table.copy()} if self._layout.has_counts else {}
        return {**counters, **sampled, **self._missed()}

    def _missed(self) -> dict[str, NDArray[np.int64]]:
        return {UNSAMPLED: self._unsampled.copy()} if self._layout.changes else {}

    def naming(self) -> Naming | None:
        return Naming("names", NAMED_KEYS, steps=NAME_WEIGHT) if self.keying.naming else None

    def candidates(self) -> tuple[Keys, NDArray[np.int64]]:
        names, weights = self._names.items()
        return names, weights[:, 0]

    def state(self) -> Arrays:
        """Only the counters that aren't zero, since each shard of units sends its own."""
        (places,) = np.nonzero(self._counts.table.ravel())
        counters = {"places": places, "counts": self._counts.table.ravel()[places]}
        sample = {**self._levels.state(), HOLDERS: self._holders.items()[1]}
        return {**counters, **sample, **self._names.state(), **self._missed()}

    def absorb(self, state: Arrays) -> None:
        counters, places = self._counts.table.reshape(-1), state["places"]
        counters[places] = (counters[places] + state["counts"]).clip(-COUNTER_LIMIT, COUNTER_LIMIT)
        self._levels.absorb(state)
        self._holders.add(state["tags"], state.get(HOLDERS, np.zeros_like(state["totals"])))
        self._names.absorb(state)
        if self._layout.changes:
            add_counters(self._unsampled, state[UNSAMPLED])


def event_keys(events: Events) -> Keys:
    columns = [events.keys(role) for role in sorted(events.columns) if role.startswith("key")]
    return columns[0] if len(columns) == 1 else compound(columns)


def key_hashes(keys: Keys) -> NDArray[np.uint64]:
    return prefixes(keys, HASH_BYTES).view(np.uint64)
