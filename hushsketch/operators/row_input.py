"""A Table or a DataStream of rows, as the JSON records that would hold the same data."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from py4j.protocol import Py4JJavaError
from pyflink.datastream import DataStream
from pyflink.table import StreamTableEnvironment, Table
from pyflink.table.expressions import col
from pyflink.util.exceptions import JavaException

from hushsketch.config.job import Job
from hushsketch.ingest.cells import MAX_RECORD_BYTES
from hushsketch.ingest.fields import Fields
from hushsketch.operators.bridge import java
from hushsketch.operators.internals import environment_of, java_peer
from hushsketch.support.errors import JobError

_KEYS = {"text", "number", "boolean", "bytes", "moment", "time of day"}
_NUMBERS = {"number", "text"}
_VECTORS = {"array of number", "bytes", "text"}

Steps = list[tuple[str, int]]  # a name, and its position if it is a row's


@dataclass(frozen=True)
class _Shape:
    """The twin of Shape.java."""

    kind: str
    declared: str
    names: list[str]
    parts: list["_Shape"]

    @classmethod
    def of(cls, shape: Any) -> "_Shape":
        parts = [cls.of(part) for part in shape.parts()]
        kind = f"array of {parts[0].kind}" if shape.kind() == "array" else shape.kind()
        return cls(kind, shape.declared(), list(shape.names()), parts)

    def find(self, field: str) -> tuple[Steps, "_Shape"] | None:
        """As in JSON, a dot leads into a row or a map, or is part of a name. The last counts."""
        if self.kind == "map" and self.parts[0].kind == "text":
            key = field.partition(".")[0] if self.parts[1].kind in ("row", "map") else field
            members = [(key, -1, self.parts[1])]
        else:
            members = [(name, n, self.parts[n]) for n, name in enumerate(self.names)]
        for name, position, part in reversed(members):
            if field == name:
                return [(name, position)], part
            if field.startswith(f"{name}.") and (inner := part.find(field[len(name) + 1 :])):
                return [(name, position), *inner[0]], inner[1]
        return None

    def columns(self) -> Iterator[str]:
        for name, part in zip(self.names, self.parts, strict=False):
            yield from [f"{name}.{inner}" for inner in part.columns()] or [name]


def as_records(job: Job, stream: DataStream | Table) -> DataStream:
    """Refuses a stream that the job can't read. Strings and bytes are records already."""
    if isinstance(stream, Table):
        stream = _as_rows(job, stream)
    elif not isinstance(stream, DataStream):
        raise JobError(f"records must be a DataStream or a Table, not {type(stream).__name__}")
    shape = _Shape.of(java().Shape.ofStream(java_peer(stream).getType()))
    if shape.kind in ("text", "bytes"):
        return stream
    if shape.kind != "row":
        raise JobError(
            "records must be typed as Types.ROW_NAMED(...), Types.STRING() or "
            f"Types.PRIMITIVE_ARRAY(Types.BYTE()), not {shape.declared}; pass output_type to the "
            "function that makes them, or convert them with t_env.from_data_stream"
        )
    paths = [[java().RowEncoder.Step(*step) for step in path] for path in _paths(job, shape)]
    encoder = java().RowEncoder(paths, MAX_RECORD_BYTES)
    return DataStream(java().Streams.encode(java_peer(stream), encoder))


def _as_rows(job: Job, table: Table) -> DataStream:
    tables = environment_of(table)
    if not isinstance(tables, StreamTableEnvironment):
        raise JobError("records: make the Table with StreamTableEnvironment.create(env)")
    schema = java_peer(table).getResolvedSchema().toSourceRowDataType()
    paths = _paths(job, _Shape.of(java().Shape.ofTable(schema)))
    # Without `time.field`, the time attribute has to stay: it becomes the rows' timestamp.
    if job.time is None or job.time.field:
        table = table.select(*map(col, dict.fromkeys(path[0][0] for path in paths)))
    try:
        return tables.to_data_stream(table)
    except (JavaException, Py4JJavaError) as error:
        if "doesn't support consuming" not in str(error):
            raise
        raise JobError(
            "records: this Table updates or deletes its rows, and an event can't be taken back; "
            "summarise an insert-only Table, such as the one before the GROUP BY or outer join"
        ) from None


def _paths(job: Job, shape: _Shape) -> list[Steps]:
    if job.input.has_schema or job.input.is_framed:
        raise JobError("input: rows are decoded already; remove `avro_schema` and `framing`")
    if job.input.each or job.input.operations:
        raise JobError("input: `each` and `operations` need JSON records; pass those, not rows")
    fields, paths = Fields.of(job), []
    for field in fields.names:
        found = shape.find(field)
        if found is None:
            columns = list(shape.columns())
            guess = "".join(f"; did you mean {n!r}?" for n in get_close_matches(field, columns, 1))
            cure = guess or f"; choose from {columns}"
            raise JobError(f"the rows have no column {field!r}{cure}")
        path, column = found
        for kinds, wanted in _uses(job, fields, field):
            if column.kind not in kinds:
                raise JobError(
                    f"the column {field!r} is {column.declared}, and the job reads it as {wanted}; "
                    "cast it, or name another column"
                )
        paths.append(path)
    return paths


def _uses(job: Job, fields: Fields, field: str) -> Iterator[tuple[set[str], str]]:
    if field in fields.keys:
        yield _KEYS, "a key, which is a single value"
    if field in fields.numbers:
        yield _NUMBERS, "a number"
    if field in fields.vectors:
        yield _VECTORS, "a vector, which is an array of numbers"
    if job.time and field == fields.time:
        if job.time.format:
            yield _NUMBERS, "text or a number, since `time.format` is set"
        yield _NUMBERS | {"moment"}, "a time, which is a timestamp, a date, a number or text"
