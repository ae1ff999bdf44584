"""A table and its subtotals, which are measured apart and made to agree.

Each level is a table of its own, so a unit counts once in each of its groups. A group's events or
sum equal those of its listed rows. Its count of units or values can't be above theirs. Where keys
are found, rows may be missing, so they are made to add up unless the group is clearly larger.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.estimate import Estimate
from hushsketch.core.intervals import deviations
from hushsketch.core.released import Released
from hushsketch.sketches.table.estimates import Floats
from hushsketch.sketches.table.layout import MeasureLayout, key_fields
from hushsketch.sketches.table.rows import TableRows

_MISS = 0.05  # at which intervals are turned into variances
_CLEAR = 3.5  # deviations of noise, by which a group must pass its named rows


class _Nesting(NamedTuple):
    finer: int
    coarser: int
    groups: NDArray[np.int64]  # of the finer rows; past the last, for a row that has none


class _Measured(NamedTuple):
    values: Floats
    noise: Floats  # variances
    loss: Floats


class Subtotals:
    def __init__(self, parts: Sequence[Released]) -> None:
        self.levels = [AgreeingRows(part, self) for part in parts]
        self._values: dict[str, list[Floats]] = {}

    @cached_property
    def nestings(self) -> list[_Nesting]:
        return [*_nestings(self.levels)]

    def values(self, name: str) -> list[Floats]:
        """Of a total, for each level."""
        if name not in self._values:
            self._values[name] = self._fitted(name)
        return self._values[name]

    def has_everywhere(self, name: str) -> bool:
        return all(name in level.layouts for level in self.levels)

    def _fitted(self, name: str) -> list[Floats]:
        from scipy import sparse  # a quarter of a second that few readers need

        from hushsketch.sketches.table.agreement import agreeing, not_negative

        layout, levels = self.levels[0].layouts[name], [each.measured(name) for each in self.levels]
        starts = np.cumsum([0, *(len(each.values) for each in levels)])
        values, noise, loss = map(np.concatenate, zip(*levels, strict=True))
        blocks, heights = [], np.zeros(len(values))
        for finer, coarser, groups in self.nestings:
            count, rows = len(levels[coarser].values), np.arange(len(groups))
            members = sparse.csr_array(
                (np.ones(len(rows)), (groups, starts[finer] + rows)), (count + 1, len(values))
            )[:count]
            gaps = sparse.eye_array(count, len(values), k=starts[coarser], format="csr") - members
            is_held = members.sum(axis=1) > 0
            if not layout.is_additive:
                is_held &= gaps @ values > 0
            if not self.levels[finer].is_listed:
                vague = _CLEAR * np.sqrt(abs(gaps) @ noise)
                if not self.levels[finer].lacks_rows(layout):  # then the loss may explain a gap
                    vague += np.sqrt(abs(gaps) @ loss)
                is_held &= (abs(gaps @ values) if layout.is_signed else gaps @ values) < vague
            blocks.append(gaps[np.flatnonzero(is_held)])
            heights[starts[coarser] : starts[coarser + 1]] += 1
        if sum(block.shape[0] for block in blocks):
            constraints = sparse.vstack(blocks, format="csr")
            values = agreeing(values, noise + loss, constraints)
            if not layout.is_signed:
                values = not_negative(values, noise + loss, constraints, heights)
        fitted = np.split(values if layout.is_signed else np.maximum(values, 0), starts[1:-1])
        for finer, coarser, groups in () if layout.is_signed else self.nestings:
            has_group = groups < len(fitted[coarser])  # no group is smaller than one of its rows
            np.maximum.at(fitted[coarser], groups[has_group], fitted[finer][has_group])
        return fitted


class AgreeingRows(TableRows):
    """One level, whose totals agree with the others'."""

    def __init__(self, released: Released, subtotals: Subtotals) -> None:
        super().__init__(released)
        self.subtotals = subtotals

    @property
    def levels(self) -> Sequence[TableRows]:
        return self.subtotals.levels

    def own_column(self, layout: MeasureLayout, q: float, confidence: float) -> Estimate:
        own, levels = super().own_column(layout, q, confidence), self.subtotals.levels
        if not (layout.is_total and self.subtotals.has_everywhere(layout.name)):
            return own
        place = levels.index(self)
        value, low, high = self.subtotals.values(layout.name)[place], own.low, own.high
        # Listed rows of an additive measure are another measurement of their group.
        for finer, coarser, groups in self.subtotals.nestings if layout.is_additive else ():
            if coarser == place and levels[finer].is_listed:
                rows = TableRows.own_column(levels[finer], layout, q, confidence)
                low = np.maximum(low, np.bincount(groups, rows.low, len(low)))
                high = np.minimum(high, np.bincount(groups, rows.high, len(low)))
        return replace(own, value=value, low=np.fmin(low, value), high=np.fmax(high, value))

    def others(self, layout: MeasureLayout, confidence: float) -> Estimate | None:
        own, levels = super().others(layout, confidence), self.subtotals.levels
        whole = [place for place, level in enumerate(levels) if not level.by]
        if not (
            own and whole and layout.is_additive and self.subtotals.has_everywhere(layout.name)
        ):
            return own
        values = self.subtotals.values(layout.name)
        value = float(values[whole[0]].sum() - values[levels.index(self)].sum())
        value = value if layout.is_signed else max(value, 0)
        return replace(own, value=value, low=min(own.low, value), high=max(own.high, value))

    def lacks_rows(self, layout: MeasureLayout) -> bool:
        """Whether the keys that it didn't name clearly have something."""
        others = super().others(layout, 1 - _MISS)
        return others is not None and others.low > 0

    def measured(self, name: str) -> _Measured:
        """A row's error about what bounding took is its own, and a part of that about the whole."""
        own = super().own_column(self.layouts[name], 0.5, 1 - _MISS)
        values, deviation = self.bounded(name).totals
        width, (_, low, high) = 2 * deviations(_MISS, self.noisy_rows(name)), self.lost(name, _MISS)
        margin = (own.high - own.low) / width
        margin = np.where(np.isfinite(margin), margin, np.abs(own.value) + deviation)
        loss = np.sqrt(np.maximum(margin**2 - deviation**2, 0)) * (own.bounded is not own)
        unclipped = np.where(own.value == 0, np.minimum(values, 0), own.value)
        loss = loss**2 + ((high - low) / width) ** 2 * loss / (loss.sum() or 1)
        return _Measured(unclipped, deviation**2 + self.layouts[name].step ** 2, loss)


def _nestings(levels: Sequence[TableRows]) -> Iterator[_Nesting]:
    """Each pair of levels of which one groups the other's rows, from the finest up."""
    order = sorted(range(len(levels)), key=lambda place: -len(levels[place].by))
    for finer, coarser in permutations(order, 2):
        rows, groups = levels[finer], levels[coarser]
        if set(groups.by) < set(rows.by):
            fields = [rows.by.index(field) for field in groups.by]
            places = {key_fields(key, groups.by): at for key, at in groups.places.items()}
            keys = (key_fields(key, rows.by) for key in rows.places)
            found = [places.get(tuple(key[at] for at in fields), len(places)) for key in keys]
            yield _Nesting(finer, coarser, np.array(found, np.int64))
