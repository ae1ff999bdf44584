"""Each unit's exact totals by key, which are kept until their window closes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.compiled import kernel
from hushsketch.core.events import Keys
from hushsketch.core.hashing import hash_keys
from hushsketch.core.sketch import COUNTER_LIMIT
from hushsketch.core.tokens import Integers, joined, numbered, stacked, sums_by, tokens_in
from hushsketch.privacy.bounding.keyed import Entries
from hushsketch.privacy.bounding.unit_index import numbered_units
from hushsketch.support.packing import MALFORMED, Container

_FORMAT = Container(b"HSUT", 3, "units' totals")
_ODD = np.uint64(0x9E3779B97F4A7C15)


def contributors(units: NDArray[np.uint64], period: int) -> NDArray[np.uint64]:
    """Bounds hold for one budget period, so a unit gets a new hash in each."""
    return units + np.array([period]).astype(np.uint64) * _ODD


@dataclass(frozen=True)
class UnitTotals:
    """A sparse table of units by keys. Its pairs are grouped by unit.

    Units and keys are told apart by all their bytes, so no unit's row depends on another unit.
    """

    units: NDArray[np.uint64]  # (units, 2) hashes
    tallies: Integers  # (units, any) sums that belong to no key
    lengths: Integers  # each unit's number of pairs
    key_numbers: Integers  # by pair, into `keys`
    amounts: Integers  # (pairs, any)
    keys: Keys
    is_coarse: bool = False  # whether it was saved before version 3 of the format

    @classmethod
    def of_events(cls, units: NDArray[np.uint64], entries: Entries) -> "UnitTotals":
        """A row for each run of an event's entries, until `summed`.

        The one tally is of the amounts' magnitudes.
        """
        keys, amounts, events, _ = entries
        lengths, tallies = np.ones(len(amounts), np.int64), np.abs(amounts)
        if isinstance(events, slice):
            units = units[events]
        else:
            firsts = np.flatnonzero(np.diff(events, prepend=-1))
            units, lengths = units.take(events[firsts], axis=0), np.diff(firsts, append=len(events))
            tallies = np.add.reduceat(tallies, firsts) if len(firsts) < len(events) else tallies
        return cls(units, tallies[:, None], lengths, entries.key_numbers, amounts[:, None], keys)

    @classmethod
    def summed(cls, parts: Sequence["UnitTotals"]) -> "UnitTotals":
        """With each unit, key and pair once. Units, and each one's pairs, keep their order."""
        owners, units = numbered_units([part.units for part in parts])
        numbers, first_keys = numbered(keys := stacked([part.keys for part in parts]))
        shifts = np.cumsum([0, *(len(part.keys) for part in parts)])
        key_numbers = np.concatenate(
            [numbers[shift:][part.key_numbers] for part, shift in zip(parts, shifts, strict=False)]
        )
        tallies = sums_by(owners, np.concatenate([p.tallies for p in parts]), len(units))
        owners = np.repeat(owners, np.concatenate([part.lengths for part in parts]))
        lengths, places = np.bincount(owners, minlength=len(tallies)), np.empty_like(owners)
        order, kept = np.empty_like(owners), np.empty_like(owners)
        _group(owners, np.cumsum(lengths) - lengths, order)
        pairs = _place(order, key_numbers, lengths, np.full(len(first_keys), -1), places, kept)
        amounts = sums_by(places, np.concatenate([part.amounts for part in parts]), pairs)
        return cls(units, tallies, lengths, kept[:pairs], amounts, joined(keys[first_keys]))

    def in_finer_steps(self, bits: int) -> "UnitTotals":
        """See `Keying.finer_bits`. A span's totals must pass through here before any other use."""
        if not (self.is_coarse and bits):
            return self
        most = COUNTER_LIMIT >> bits
        tallies, amounts = (each.clip(-most, most) << bits for each in (self.tallies, self.amounts))
        return replace(self, tallies=tallies, amounts=amounts, is_coarse=False)

    @property
    def size(self) -> int:
        """In bytes, roughly."""
        arrays = self.units, self.tallies, self.lengths, self.key_numbers, self.amounts
        return sum(each.nbytes for each in (*arrays, self.keys.data)) + 16 * len(self.keys)

    @cached_property
    def owners(self) -> Integers:
        """The unit of each pair."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @cached_property
    def seeds(self) -> NDArray[np.uint64]:
        """By pair, a public hash of its unit and its key."""
        return hash_keys(self.keys, 0)[:, 0][self.key_numbers] ^ self.units[:, 0][self.owners]

    def by_unit(self, values: NDArray[np.int64] | NDArray[np.bool_]) -> Integers:
        """The sum of each unit's pairs' values."""
        return sums_by(self.owners, values, len(self.units))

    def by_key(self, values: NDArray[np.int64] | NDArray[np.bool_]) -> Integers:
        return sums_by(self.key_numbers, values, len(self.keys))

    def with_pairs(self, chosen: NDArray[np.bool_]) -> "UnitTotals":
        """Every unit stays, with its tallies."""
        if chosen.all():
            return self
        used = self.by_key(chosen) > 0
        return replace(
            self,
            lengths=self.by_unit(chosen),
            key_numbers=(np.cumsum(used) - 1)[self.key_numbers[chosen]],
            amounts=self.amounts[chosen],
            keys=joined(self.keys[used]),
        )

    def less_pairs_of(self, others: Sequence["UnitTotals"]) -> "UnitTotals":
        """Without the pairs that they hold, or the units that this leaves with none."""
        return self.with_pairs(self.amounts_in(others, 1)[:, 0] == 0).without_empty_units()

    def without_empty_units(self) -> "UnitTotals":
        rows = self.lengths > 0
        return replace(
            self, units=self.units[rows], tallies=self.tallies[rows], lengths=self.lengths[rows]
        )

    def by_sign(self) -> "UnitTotals":
        """With gains and losses in a column each. Sums of one sign saturate alike in any order."""
        if self.amounts.shape[1] == 2:
            return self
        gains = np.maximum(self.amounts[:, 0], 0)
        return replace(self, amounts=np.stack([gains, gains - self.amounts[:, 0]], axis=1))

    def amounts_in(self, others: Sequence["UnitTotals"], columns: int) -> Integers:
        """For each of its own pairs, the sum of their amounts for the same unit and key."""
        marks = np.zeros((len(self.amounts), 1 + columns), np.int64)
        marks[:, 0] = np.arange(1, len(marks) + 1)
        parts = [replace(self, amounts=marks)]
        parts += [replace(each, amounts=np.pad(each.amounts, ((0, 0), (1, 0)))) for each in others]
        parts = [replace(each, tallies=each.tallies[:, :0]) for each in parts]
        sums, found = UnitTotals.summed(parts).amounts, np.zeros_like(marks[:, 1:])
        own = sums[sums[:, 0] > 0]
        found[own[:, 0] - 1] = own[:, 1:]
        return found

    def to_bytes(self) -> bytes:
        names = "units", "tallies", "lengths", "key_numbers", "amounts"
        keys = {"keys": self.keys.data, "key_lengths": self.keys.ends - self.keys.starts}
        arrays = {name: getattr(self, name) for name in names} | keys
        return _FORMAT.pack({"is_coarse": self.is_coarse}, arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> "UnitTotals":
        header, arrays = _FORMAT.unpack(data)
        try:
            keys = tokens_in(arrays.pop("keys"), arrays.pop("key_lengths"))
            totals = cls(**arrays, keys=keys, is_coarse=header.get("is_coarse", True))
            units, pairs = len(totals.units), int(totals.lengths.sum())
            if (len(totals.tallies), len(totals.lengths)) != (units, units) or (
                (len(totals.key_numbers), len(totals.amounts)) != (pairs, pairs)
            ):
                raise ValueError("its arrays differ in length")
            return totals
        except MALFORMED as error:
            raise _FORMAT.malformed(error) from error


@kernel
def _group(owners: Integers, cursors: Integers, order: Integers) -> None:
    """A counting sort."""
    for row in range(len(owners)):
        order[cursors[owners[row]]] = row
        cursors[owners[row]] += 1


@kernel
def _place(
    order: Integers,
    keys: Integers,
    lengths: Integers,
    latest: Integers,
    places: Integers,
    kept: Integers,
) -> int:
    """Gives each row its distinct pair, shortens `lengths`, and returns the number of pairs."""
    pairs = done = 0
    for unit in range(len(lengths)):
        first = pairs
        for at in range(done, done + lengths[unit]):
            key = keys[order[at]]
            if latest[key] < first:  # the latest pair with this key is another unit's
                latest[key], kept[pairs] = pairs, key
                pairs += 1
            places[order[at]] = latest[key]
        done += lengths[unit]
        lengths[unit] = pairs - first
    return pairs
