"""What units add to one span under a bound, given what its series' earlier spans took.

A unit's part is a function of its own events in the period. So removing the unit removes its part
from each span, and changes no other. (`keyed_bounder.py` says how a count of units then joins one
person's periods.)

In a span a unit has a mass m out of WHOLE, and a portion p of every candidate limit, each from an
account of its own (`pacing.py`). Under `auto` p is m / WHOLE, since the limit isn't known yet.
Under a limit that the job sets, p is what the unit needs of that, if it can afford it. It gives:

- for a sketch without keys, a fair sample of at most p times the limit of the unit's events;
- for a sketch or measure that has no limit, likewise what is left of `max_events`;
- for a keyed sketch, what `keyed_bounder.py` states, which under `time.running` sets p itself;
- at most m in each histogram of units (`sizes.py`).

This needs all of a unit's records to meet one `Limiter`, whose state is saved with the sketches
that it fed, and no two runs to publish parts of one period, which the ledger sees to.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from hushsketch.core.columns import Column
from hushsketch.core.event_tokens import EventTokens
from hushsketch.core.events import Events
from hushsketch.core.limit_statistics import KEPT_SIZES, KNOTS, LOST_SIZES, WHOLE
from hushsketch.core.sketch import Sensitivity, Sketch
from hushsketch.core.tokens import Integers
from hushsketch.privacy.bounding.accounts import Accounts, spent_of
from hushsketch.privacy.bounding.keyed import Entries, Keying
from hushsketch.privacy.bounding.limits import Limit
from hushsketch.privacy.bounding.sampling import event_lottery, thinned
from hushsketch.privacy.bounding.scaling import MOST_KEYS
from hushsketch.privacy.bounding.sizes import histogram
from hushsketch.privacy.bounding.unit_totals import UnitTotals

CAPPED = "(max_events)"  # as a part of a sketch: all of it that has no limit

_UNIT_BYTES = 1 << 18  # of distinct events, which a unit's sample is drawn from


@dataclass
class Contributions:
    """Of many units to one span.

    Attributes:
        sizes: Each of `Bounder.histograms`, with a row for each candidate that may come first.
        lengths: The mass that each candidate is the first to hold whole; last, the rest.
        spent: What to remember for the series' later spans.
        layers: For each candidate limit, what it admits beyond the one before. None is nothing.
        kept_and_lost: Exactly, under the last candidate that may come first.
        counted: For a count of units, what each candidate gave each pair of a unit and a key.
    """

    sizes: dict[str, Integers]
    lengths: Integers
    spent: UnitTotals
    layers: list[Events | None] = field(default_factory=list)
    kept_and_lost: tuple[float, float] = 0, 0
    counted: UnitTotals | None = None


class Bounder(ABC):
    """Holds no state. `steps` are the candidate limits, in the sketch's own counts."""

    keying: Keying | None = None
    histograms: Mapping[str, int] = {KEPT_SIZES: 1, LOST_SIZES: 1}  # and the columns of each

    def __init__(self, limit: Limit, steps: Iterable[int], keys_kept: int) -> None:
        self.limit, self.steps, self._keys_kept = limit, tuple(steps), keys_kept

    @abstractmethod
    def sensitivity(self, sketch: Sketch, steps: int) -> dict[str, Sensitivity]:
        """The most that a unit moves the sketch with all of its accounts, under this candidate."""

    @abstractmethod
    def entries(self, events: Events) -> Entries:
        """What each event adds to its unit's totals."""

    @abstractmethod
    def bound(
        self, totals: UnitTotals, accounts: Accounts, counted: list[UnitTotals] | None = None
    ) -> Contributions:
        """`counted` is what the span holds of the same people from its earlier budget periods."""

    def summed(self, parts: list[UnitTotals]) -> UnitTotals:
        return thinned(UnitTotals.summed(parts), self._keys_kept)

    def no_sizes(self) -> dict[str, Integers]:
        return {
            name: np.zeros((self.limit.firsts, columns * len(KNOTS)), np.int64)
            for name, columns in self.histograms.items()
        }

    def _nothing(self, totals: UnitTotals, accounts: Accounts) -> Contributions:
        lengths = np.zeros(len(self.steps) + 1, np.int64)
        return Contributions(self.no_sizes(), lengths, spent_of(totals.units, accounts.added))

    def _portions(self, accounts: Accounts, needs: Integers) -> tuple[Integers, int]:
        """Each unit's p, as a numerator and the denominator."""
        if self.limit.auto:
            return accounts.masses, WHOLE
        steps = self.steps[0]
        most = accounts.left_of_cap(steps) if self.limit.is_cap else accounts.limits(steps)
        accounts.charge_limits(taken := np.minimum(needs, most).clip(0))
        return taken, steps


class EventBounder(Bounder):
    """Samples whole events. Its totals count each distinct event."""

    def __init__(self, limit: Limit, columns: Mapping[str, Column]) -> None:
        self._tokens = EventTokens(columns)
        # The sample is exactly fair unless a unit has more distinct events, and repeats some.
        distinct = max(4 * int(limit.largest), min(_UNIT_BYTES // self._tokens.size, MOST_KEYS))
        super().__init__(limit, map(int, limit.values), distinct)

    def sensitivity(self, sketch: Sketch, steps: int) -> dict[str, Sensitivity]:
        return {name: each.times(steps) for name, each in sketch.sensitivity().items()}

    def entries(self, events: Events) -> Entries:
        return Entries(self._tokens.of(events), np.ones(len(events), np.int64))

    def bound(
        self, totals: UnitTotals, accounts: Accounts, counted: list[UnitTotals] | None = None
    ) -> Contributions:
        offered, masses = totals.tallies[:, 0], accounts.masses
        (portions, whole), made = self._portions(accounts, offered), self._nothing(totals, accounts)
        pairs, lottery = event_lottery(totals, totals.amounts[:, 0], self.steps[-1])
        owners, taken = totals.owners[pairs], np.zeros(len(pairs), bool)
        is_cut, kept = np.ones(len(offered), bool), np.zeros_like(offered)
        for place, steps in enumerate(self.steps):
            made.layers.append(None)
            if is_cut.any():
                chosen = lottery.at_most(quotas := steps * portions // whole)
                new, taken = chosen & ~taken, chosen
                if new.any():
                    tokens = totals.keys[totals.key_numbers[pairs[new]]]
                    made.layers[-1] = self._tokens.events(tokens, totals.units[owners[new]])
                made.lengths[place] = masses[is_cut & (offered <= quotas)].sum()
                is_cut &= offered > quotas
                kept = np.bincount(owners[chosen], minlength=len(offered))
            if place < self.limit.firsts:
                made.sizes[KEPT_SIZES][place] = histogram(kept[:, None], masses)
                made.sizes[LOST_SIZES][place] = histogram((offered - kept)[:, None], masses)
                made.kept_and_lost = float(kept.sum()), float((offered - kept).sum())
        made.lengths[-1] = masses[is_cut].sum()
        return made
