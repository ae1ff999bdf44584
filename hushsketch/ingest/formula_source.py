"""A scanned table as the fields that formulas read. Each reader also gives which are usable."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, tzinfo
from functools import cache
from typing import Any

import numpy as np

from hushsketch.config.time import zone_named
from hushsketch.core.columns import Column, KeyColumn, VectorColumn
from hushsketch.ingest.cells import NULL, NUMBER, Cells, Mask, Table
from hushsketch.ingest.fields import Fields
from hushsketch.ingest.typed import cell_kind, cells_of, widened
from hushsketch.ingest.values.exact import Numbers, read_exact
from hushsketch.ingest.values.times import Millis, TimeReader
from hushsketch.support.errors import InputError


class TableSource:
    """Reads each column once, for formulas and sketches alike.

    `clock` reads `time.field`. A job that names its `zone` ignores those of the columns.
    """

    def __init__(
        self,
        table: Table,
        fields: Fields,
        read: Callable[[Column, Table], tuple[Any, Mask]],
        clock: TimeReader | None,
        zone: tzinfo | None,
    ) -> None:
        self._table, self._fields, self._clock = table, fields, clock
        self._typed = getattr(table, "typed", {})  # a DataFrame's numbers needn't become cells
        self._named_zone = zone
        self.zone = zone or UTC
        self.read = cache(lambda column: read(column, table))
        self.absent = cache(self._absent)

    def __len__(self) -> int:
        return len(self._table)

    def zone_of(self, name: str) -> tzinfo | None:
        """A column's own, which is part of its type, so no record decides it."""
        cells = self._table.fields.get(name)
        if self._named_zone or cells is None or cells.zone is None:
            return None
        try:
            return _zone(cells.zone)
        except ValueError:
            raise InputError(
                f"the column {name!r} has a time zone that isn't known here; name the one to use "
                "with `zone: Europe/Paris`"
            ) from None

    def numbers(self, name: str) -> tuple[Numbers, Mask]:
        if not self._has_typed_numbers(name):
            return read_exact(self._cells(name), self._fields.decimal(name, self._table))
        column = widened(self._typed[name])
        filled = column.fill_null(0) if column.null_count else column
        return Numbers.of_array(filled.to_numpy()), ~self.absent(name)

    def keys(self, name: str) -> tuple[Any, Mask]:
        return self.read(KeyColumn(name))

    def times(self, name: str, zone: tzinfo) -> Millis:
        own = self._clock if name == self._fields.time else None
        return (own or TimeReader(None, zone)).read(self._cells(name))

    def _absent(self, name: str) -> Mask:
        if self._has_typed_numbers(name):
            return ~np.isfinite(self._typed[name].to_numpy(zero_copy_only=False))
        if name in self._typed and (dimension := self._fields.vectors.get(name)):
            return ~self.read(VectorColumn(dimension, name))[1]
        return self._cells(name).kinds <= NULL

    def _has_typed_numbers(self, name: str) -> bool:
        return name in self._typed and cell_kind(self._typed[name].type) == NUMBER

    def _cells(self, name: str) -> Cells:
        cells = self._table.fields.get(name)
        return cells_of(self._typed[name]) if cells is None else cells


def _zone(name: str) -> tzinfo | None:
    """Arrow's name for it, which may be an offset."""
    if re.fullmatch(r"[-+]\d\d:?\d\d", name):
        return datetime.strptime(name, "%z").tzinfo
    return zone_named(name)
