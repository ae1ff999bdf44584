"""Takes over a budget period that version 0.1.0 began, whose accounts were of another kind.

That version bounded windows alone, and summed them into longer spans. If a unit has used a part u
of its bounds so, then in every tier it has moved all the spans together by at most u of the
sensitivity. It goes on with 1 - u of each account, which is safe even in a span that holds both.

- Under `auto`, each of a period's n windows could take a whole limit, and noise was for n limits.
  So u is the part of the windows that have passed, and a span that holds any keeps that noise.
- Under a limit that the job sets, u is the largest part of any of its bounds that the unit used.
  Six percent of the budget went to sums that one window could use up, and is taken as spent.
- Under `max_events`, the unit keeps the events that it has left, and loses u of its mass.
- A part u of the keys, with u of the length, has at most u of the chance to be named: its i-th
  largest weight is under each of the weights that a whole unit may have at ranks up to i / u.
- Under `auto` no change is published from that version's last window, which had more keys.
"""

from typing import cast

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.limit_statistics import WHOLE
from hushsketch.core.tokens import Integers
from hushsketch.privacy.bounding.accounts import Charge, spent_of
from hushsketch.privacy.bounding.contributions import Bounder
from hushsketch.privacy.bounding.keyed import NAME_WEIGHT
from hushsketch.privacy.bounding.keyed_bounder import KeyedBounder
from hushsketch.privacy.bounding.scaling import Scaler
from hushsketch.privacy.bounding.unit_totals import UnitTotals

_KEPT, _SAMPLED_KEYS, _NAMED_KEYS, _NAME_WEIGHT = 0, 3, 4, 5  # its tallies
_MOST_NAMED, _FEWEST_TABLE_KEYS = 256, 128
_LEFT = 0.94


def inherited_spending(bounder: Bounder, old: UnitTotals) -> UnitTotals:
    if bounder.limit.is_cap:
        return events_spent(old.units, old.tallies[:, _KEPT], bounder.steps[0])
    used = old.tallies[:, _KEPT] / bounder.steps[0]
    if keying := bounder.keying:
        cells, magnitudes = cast(KeyedBounder, bounder).sketch.cells(old.keys), old.amounts[:, 0]
        scaler = Scaler(old, magnitudes, 1, np.zeros_like(magnitudes), cells, bounder.limit.pure)
        keys = _FEWEST_TABLE_KEYS if keying.only_sampled else max(keying.sampled_keys, 1)
        others = old.tallies[:, [_SAMPLED_KEYS, _NAMED_KEYS, _NAME_WEIGHT]]
        others = others / [keys, _MOST_NAMED, NAME_WEIGHT]
        used = np.maximum(scaler.needs() / bounder.steps[0], others.max(axis=1))
    tallies = np.zeros((len(old.units), len(Charge)), np.int64)
    tallies[:, Charge.FORFEITED] = np.ceil(WHOLE * (1 - _LEFT * (1 - used.clip(0, 1))))
    return spent_of(old.units, tallies)


def events_spent(units: NDArray[np.uint64], counts: Integers, max_events: int) -> UnitTotals:
    tallies = np.zeros((len(units), len(Charge)), np.int64)
    tallies[:, Charge.LIMIT], tallies[:, Charge.MASS] = counts, -(-counts * WHOLE // max_events)
    return spent_of(units, tallies)
