"""The `lookups` section: public tables whose columns are fields of each record."""

from collections.abc import Collection
from typing import Annotated

from pydantic import Field, PlainValidator, WithJsonSchema, field_validator

from hushsketch.config.input import InputConfig
from hushsketch.config.public_file import PublicFile, public_file
from hushsketch.core.settings import ALWAYS, FieldName, PinnedSection

_FILE_SETTINGS = (
    "format",
    "compression",
    "encoding",
    "separator",
    "quote",
    "escape",
    "multiline",
    "skip_lines",
    "columns",
    "decimal",
)


class LookupConfig(PinnedSection):
    TERMS = {"file": ALWAYS, "key": ALWAYS, "field": ALWAYS, "input": ALWAYS}

    file: Annotated[PublicFile, PlainValidator(public_file), WithJsonSchema({"type": "string"})]
    """A public CSV or Parquet file."""
    key: FieldName
    """The file's column that identifies a row. No two rows may have the same value in it."""
    field: FieldName
    """The record's field that holds that key. It may be derived, or come from another lookup."""
    input: InputConfig = InputConfig()
    """How the file is written, where the default doesn't fit. It takes the job's `input` settings
    for files, such as `encoding`."""

    @field_validator("input")
    @classmethod
    def _is_about_a_file(cls, given: InputConfig) -> InputConfig:
        if others := given.model_fields_set - {*_FILE_SETTINGS}:
            raise ValueError(
                f"`{min(others)}` isn't for a lookup; choose from {', '.join(_FILE_SETTINGS)}"
            )
        return given


Lookups = Annotated[dict[FieldName, LookupConfig], Field(max_length=16)]


def lookup_of(field: str, names: Collection[str]) -> str | None:
    """The one of these lookups that gives this field, as NAME.COLUMN."""
    name, _, column = field.partition(".")
    return name if column and name in names else None
