"""A window finds all that its units have spent, without reading the rest of its period again."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from hushsketch.core.events import Keys
from hushsketch.pipeline.bounding import BoundingStage
from hushsketch.privacy.bounding import limiter
from hushsketch.privacy.bounding.accounts import spent_of
from hushsketch.privacy.bounding.spending_log import SpendingLog
from hushsketch.privacy.bounding.unit_index import numbered_units
from hushsketch.privacy.bounding.unit_totals import UnitTotals
from hushsketch.support.store import MemoryStore
from tests.limits.support import COUNTS, parsed
from tests.pipeline.support import design_of

# Many share one half of their hash.
UNITS = np.array([(first, second) for first in range(20) for second in range(20)], np.uint64)
KEYS = Keys.of(["a", "bb", "a rather long key, of many words"])


def by_pair(parts):
    sums = Counter()
    for part in parts:
        units, keys = list(map(tuple, part.units.tolist())), part.keys.tolist()
        for unit, tally in zip(units, part.tallies[:, 0].tolist(), strict=True):
            sums[unit, None] += tally
        for owner, key, amount in zip(part.owners, part.key_numbers, part.amounts, strict=True):
            sums[units[owner], keys[key]] += int(amount[0])
    return sums


@pytest.mark.parametrize("largest", [100, 2**40])
def test_it_finds_all_that_was_added_for_just_these_units(largest):
    rng, store, added = np.random.default_rng(0), MemoryStore(), []
    log = SpendingLog(store, "log")
    for turn in range(60):
        units = rng.choice(UNITS, rng.integers(0, 200))
        lengths = rng.integers(0, 4, len(units))
        tallies, amounts = (rng.integers(1, largest, (n, 1)) for n in (len(units), lengths.sum()))
        keys = rng.integers(0, len(KEYS), lengths.sum())
        added.append(UnitTotals(units, tallies, lengths, keys, amounts, KEYS))
        log.add(added[-1])
        if turn % 17 == 16:
            log = SpendingLog(store, "log")
        if turn % 3:
            wanted = rng.choice(UNITS, 50, replace=False)
            own = set(map(tuple, wanted.tolist()))
            assert by_pair(log.of(wanted, room=turn % 5 * 4000)) == {
                p: n for p, n in by_pair(added).items() if p[0] in own
            }


def test_it_keeps_the_entries_that_fit_and_reads_the_others_again():
    log = SpendingLog(store := ReadingStore(), "log")
    for units in UNITS, UNITS[:100], UNITS[:10]:
        log.add(spent_of(units, np.ones((len(units), 1), np.int64)))
    reads = []
    for room in 0, 5000, 0, 10**6, 0:
        store.read, before = 0, log.bytes_in_memory
        assert sum(len(each.units) for each in log.of(UNITS[:20], room)) == 50
        assert log.bytes_in_memory <= before + room
        reads.append(store.read)
    assert reads[0] == reads[1] > reads[2] == reads[3] > reads[4] == 0


def test_units_are_numbered_by_all_their_bits_in_order_of_appearance():
    rng = np.random.default_rng(0)
    parts = [rng.choice(UNITS, size) for size in (0, 1, 300, 0, 2000)]
    rows = list(map(tuple, np.concatenate(parts).tolist()))
    numbers, distinct = numbered_units(parts)
    assert list(map(tuple, distinct.tolist())) == list(dict.fromkeys(rows))
    assert list(map(tuple, distinct[numbers].tolist())) == rows


class ReadingStore(MemoryStore):
    read = 0

    def get(self, key):
        self.read += len(value := super().get(key) or b"")
        return value or None


def run_period(windows):
    time = {"start": "2024-01-01", "end": "2025-01-01", "window": "1d"}
    design = design_of(time, {"field": "user", "per": "forever"}, {"s": {**COUNTS, "limit": 30}})
    stage, given = BoundingStage(design, store := ReadingStore(), Counter()), []
    for window in range(windows):
        users, (start, end) = np.arange(1000) + 500 * window, design.schedule.span(window)
        stage.add(replace(parsed(design, users, users % 7), times=np.full(len(users), start)))
        given += [each.kept_and_lost for _, each in stage.contributions(end)]
    return store, given


def test_closing_a_window_does_not_read_its_whole_period(monkeypatch):
    store, given = run_period(80)
    monkeypatch.setattr(limiter, "_SPENDING_BYTES", 0)
    rereading, the_same = run_period(80)
    assert given == the_same and len(given) == 80
    assert store.read < rereading.read / 4
