"""The `input` section: how source records are encoded."""

import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)

from hushsketch.config.record_schemas import descriptor_set, either_schema, plain_avro_schema
from hushsketch.core.settings import NEVER, FieldName, PinnedSection

WHOLE_VALUE = "."  # as `each`

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_APICURIO_API = re.compile(r"/apis/registry/v[23]$")

SchemaId = int | str  # a number, or a UUID in lower case


def _schema_id(given: object) -> SchemaId:
    text = str(given).lower()
    if text.isdecimal() and int(text) < 2**31:
        return int(text)
    if not _UUID.fullmatch(text):
        raise ValueError("a schema's id is a whole number below 2^31, or a UUID")
    return text


def _known_encoding(name: str) -> str:
    try:
        b"\n\0\0\0".decode(name or "utf-8", "replace")
    except (LookupError, ValueError):
        raise ValueError(
            f"{name!r} is no text encoding; use a name like utf-8, utf-16 or windows-1252"
        ) from None
    return name


def _one_character(text: str) -> str:
    if text == "tab":
        return "\t"
    if len(text) != 1 or not text.isascii() or text in "\r\n\"'":
        raise ValueError('must be one ASCII character other than a quote, such as ";", or tab')
    return text


def _plain_url(url: str) -> str:
    if any(mark in url for mark in "@?#"):  # no message repeats it
        raise ValueError(
            "the URL can't hold credentials or options, since it gets logged; set "
            "HUSHSKETCH_REGISTRY_USERNAME and HUSHSKETCH_REGISTRY_PASSWORD"
        )
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("write a URL such as https://registry.example.com:8081")
    return url.rstrip("/")


_SchemaId = Annotated[
    SchemaId, PlainValidator(_schema_id), WithJsonSchema({"type": ["integer", "string"]})
]
# Schemas are loaded here and travel inside the job, since workers don't have their files.
_FILE_OR_SCHEMA = WithJsonSchema({"type": ["string", "object"]})
_AvroSchema = Annotated[dict[str, Any], BeforeValidator(plain_avro_schema), _FILE_OR_SCHEMA]
_SchemaFile = Annotated[dict[str, Any] | bytes, BeforeValidator(either_schema), _FILE_OR_SCHEMA]
_DescriptorSet = Annotated[
    bytes, BeforeValidator(descriptor_set), WithJsonSchema({"type": "string"})
]


class InputConfig(PinnedSection):
    TERMS = {
        "format": None,
        "compression": None,
        "encoding": None,
        "separator": None,
        "quote": '"',
        "multiline": True,
        "skip_lines": 0,
        "columns": None,
        "decimal": None,
        "avro_schema": None,
        "framing": "none",
        "schema_ids": (),
        "check": NEVER,
        "escape": None,
        "joined": False,
        "each": None,
        "max_items": None,
        "key": None,
        "headers": (),
        "operations": (),
        "decimals": {},
        "protobuf_message": None,
        # These say how to decode a record, and not which events it holds.
        "protobuf_schema": NEVER,
        "schemas": NEVER,
        "registry": NEVER,
    }

    format: Literal["csv", "json", "parquet", "avro", "protobuf"] | None = None
    """How records are encoded. A file may be `csv`, `json`, `parquet` or `avro`, and by default its
    name decides. A topic may be `json`, `avro` or `protobuf`. By default a schema decides, and a
    topic without one is JSON."""
    compression: Literal["none"] | None = None
    """Write `none` for a file that isn't compressed although its name ends in .gz, .bz2 or .xz."""
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    """A file's text encoding, as any Python codec. The default is UTF-8. A byte-order mark before a
    CSV header overrides it."""
    separator: Annotated[str, AfterValidator(_one_character)] | None = None
    """The ASCII character between CSV cells, or `tab`. By default the header, or Excel's `sep=`
    line, decides among comma, semicolon, tab and bar."""
    quote: Literal['"', "'", "none"] = '"'
    """The character around CSV cells that hold a separator, or `none`."""
    multiline: bool | Literal["split"] | None = None
    """What to do with a CSV row that has a line break inside quotes. `true` reads it, `false` skips
    it, and `split` takes every line for a row of its own. By default such rows are read. Unless you
    write `true` or `split`, the job stops if many lines inside quotes look like rows, since a stray
    quote may have swallowed them."""
    escape: Literal["\\"] | None = None
    """Set this to a backslash if the CSV writer puts one before each quote, separator or backslash
    that is part of a cell's text."""
    joined: bool = False
    """Set this if the objects of a JSON file aren't one to a line, but run together, span lines or
    fill an array."""
    skip_lines: int = Field(default=0, ge=0, le=10_000)
    """How many lines of a CSV file to pass over before looking for the header."""
    columns: tuple[str, ...] | None = Field(default=None, min_length=1)
    """The names of the columns, for a CSV file that has no header."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark of numbers that are written as text. With a point, `1,234` is 1234 and
    `12,5` is skipped. With a comma, `1.234` is 1234 and `12.5` is skipped. By default either mark
    is accepted, but `1,234` is skipped as ambiguous unless semicolons separate the cells."""
    avro_schema: _AvroSchema | None = None
    """The .avsc file that a topic's values were written with, or the schema itself."""
    framing: (
        Literal["confluent", "apicurio-global-id", "apicurio-content-id", "glue", "none"] | None
    ) = None
    """Which kind of registry's schema ids a topic's records carry, at the start of the value or in
    a header. With `schemas` or `registry`, the default is `confluent`. `none` says that values
    carry no id."""
    schema_ids: tuple[_SchemaId, ...] = ()
    """The schema ids that `avro_schema` or `protobuf_schema` fits. It needs `framing`. A record
    with another id is skipped, unless `schemas` or the registry knows that id. A job that has
    published may add ids at the end of the list."""
    schemas: dict[_SchemaId, _SchemaFile | None] = Field(default_factory=dict)
    """For each schema id, its .avsc file, .proto file or descriptor set. Write `null` to skip the
    records of an id that the registry won't give."""
    registry: Annotated[str, AfterValidator(_plain_url)] | None = None
    """The URL of the Schema Registry that knows the topic's schema ids."""
    protobuf_schema: _DescriptorSet | None = None
    """The .proto file of a topic's values, or the file that `protoc --include_imports
    --descriptor_set_out` wrote."""
    protobuf_message: str | None = None
    """The Protobuf message type of a topic's values. By default it is the one that each value's
    frame names, or else the schema's first."""
    key: FieldName | None = None
    """Makes each Kafka record's key a field of this name. If the key is JSON or carries a schema
    id, its parts are the fields `NAME.PART`."""
    headers: tuple[FieldName, ...] = Field(default=(), max_length=16)
    """Kafka headers to read, as fields of the same names. If a header repeats, the last counts."""
    each: FieldName | None = None
    """An array in each record whose items are the events. An item's parts are the fields
    `NAME.PART`. Write `.` if the record itself is the array."""
    max_items: int | None = Field(default=None, ge=1, le=10_000, strict=True)
    """How many of a record's items count. `each` needs it. Without a unit, noise grows with it."""
    operations: tuple[Literal["c", "r", "u", "d"], ...] = ()
    """Counts only the Debezium change events that have one of these as their `op`."""
    decimals: dict[FieldName, Annotated[int, Field(ge=-200, le=200)]] = Field(default_factory=dict)
    """For JSON from Kafka Connect, the scale of each field that holds a decimal in base64."""
    check: Literal["refuse", "warn"] = "refuse"
    """A run checks a sample of its source before it starts. If many records look wrong, `refuse`
    stops it and `warn` only warns. A damaged file or a missing column stops it either way."""

    def terms(self) -> dict[str, Any]:
        """Unset, `multiline` reads whatever it accepts as `true` does.

        Only Confluent's framing is pinned, so that a job which has published can name another.
        """
        terms = super().terms() | ({} if self.framing == "confluent" else {"framing": None})
        return {name: value for name, value in terms.items() if value is not None}

    @property
    def framed_by(self) -> str:
        """The framing that is in force."""
        if self.framing in (None, "none"):
            return "confluent" if self.schemas or self.registry else "none"
        return str(self.framing)

    @property
    def is_framed(self) -> bool:
        return self.framed_by != "none"

    @property
    def names_apicurios_api(self) -> bool:
        return bool(_APICURIO_API.search(self.registry or ""))

    @property
    def has_schema(self) -> bool:
        return bool(self.avro_schema or self.protobuf_schema or self.schemas or self.registry)

    @property
    def key_and_headers(self) -> tuple[str, ...]:
        """The fields that a Kafka record holds outside its value: its key, and then headers."""
        return (self.key, *self.headers) if self.key else self.headers

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.avro_schema and self.protobuf_schema:
            raise ValueError("give `avro_schema` or `protobuf_schema`, not both")
        if self.format == "protobuf" and (self.avro_schema or not self.has_schema):
            raise ValueError("`format: protobuf` needs `protobuf_schema`, `schemas` or `registry`")
        if self.schema_ids and not self.is_framed:
            raise ValueError("`schema_ids` needs `framing: confluent`, or another registry's")
        if self.registry and self.framing == "glue":
            raise ValueError(
                "Glue's registry can't be asked; in place of `registry`, give the file of each "
                "schema version's id under `schemas`"
            )
        if self.registry and self.framed_by != "confluent" and not self.names_apicurios_api:
            raise ValueError(
                f"under `framing: {self.framing}`, `registry` must end in /apis/registry/v3 or "
                "/apis/registry/v2, since another API could give another schema for an id"
            )
        if None in self.schemas.values() and not self.registry:
            raise ValueError("null in `schemas` skips an id of the `registry`; leave the id out")
        if (self.each is None) != (self.max_items is None):
            raise ValueError("`each` and `max_items`, the most items that count, go together")
        if self.each == WHOLE_VALUE and self.operations:
            raise ValueError('a batch has no `op` of its own; drop `operations` or `each: "."`')
        if len(set(self.key_and_headers)) < len(self.key_and_headers):
            raise ValueError("`key` and `headers` name a field twice; give each its own name")
        if self.each and lies_in(self.each, *self.key_and_headers):
            raise ValueError("`each` must name an array in the value, not in the key or a header")
        return self


def lies_in(field: str, *outer: str) -> bool:
    """Whether it is one of these fields, or a part of one."""
    return any(field == name or field.startswith(f"{name}.") for name in outer)
