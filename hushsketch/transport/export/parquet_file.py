"""An export to Parquet. Such a file can't grow, so each append replaces it whole."""

from collections.abc import Iterator, Sequence
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq

from hushsketch.summary.answer_table import COLUMN_TYPES, AnswerRow
from hushsketch.transport.export.locked_file import LockedFile
from hushsketch.transport.export.written import (
    FIRST_COLUMNS,
    Asking,
)

_TYPES = {
    str: pa.string(),
    datetime: pa.timestamp("ms", "UTC"),
    int: pa.int32(),
    float: pa.float64(),
}
_SCHEMA = pa.schema({name: _TYPES[kind] for name, kind in COLUMN_TYPES.items()})
_FIRST_SCHEMA = pa.schema(map(_SCHEMA.field, FIRST_COLUMNS))
_GROUP_ROWS = 1 << 16


class ParquetExport(LockedFile):
    def _askings(self) -> Iterator[tuple[Asking, str | None]]:
        names = [*Asking._fields, "summary_id"]
        for group in self._groups(names):
            for fields in group.group_by(names).aggregate([]).to_pylist():
                summary_id = fields.pop("summary_id")
                yield Asking(**fields), summary_id

    def _append(self, rows: Sequence[AnswerRow]) -> None:
        table = pa.table(list(map(list, zip(*rows, strict=True))), schema=_SCHEMA)
        with self._replacing(self._path) as draft, pq.ParquetWriter(draft, _SCHEMA) as writer:
            for group in self._groups(_SCHEMA.names) if self._size() else ():
                writer.write_table(group)
            writer.write_table(table, _GROUP_ROWS)

    def _groups(self, names: list[str]) -> Iterator[pa.Table]:
        """Of the file's rows. In a file of version 1, they are given an empty `summary_id`."""
        try:
            with pq.ParquetFile(self._path) as file:
                if (schema := file.schema_arrow) not in (_SCHEMA, _FIRST_SCHEMA):
                    raise self._foreign("it has other columns")
                held = [name for name in names if name in schema.names]
                for group in map(pa.table, file.iter_batches(_GROUP_ROWS, columns=held)):
                    ids = pa.nulls(len(group), pa.string())
                    yield group if held == names else group.append_column("summary_id", ids)
        except pa.ArrowInvalid:
            raise self._foreign("it isn't sound Parquet") from None
