"""Makes the manual's page of every setting from the models that check a job file.

The site's build uses it as a MkDocs hook. Running it refreshes docs/settings.md, which is the copy
for those who read the manual in the repository.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel
from pydantic.fields import FieldInfo

import hushsketch as hs
from hushsketch.config.account import AccountConfig
from hushsketch.config.edits import EditConfig
from hushsketch.config.input import InputConfig
from hushsketch.config.job import FlinkConfig, Job
from hushsketch.config.lookups import LookupConfig
from hushsketch.config.privacy import PrivacyConfig, UnitConfig
from hushsketch.config.schema import job_schema
from hushsketch.config.time import TimeConfig
from hushsketch.core import SketchConfig

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"

_OPENING = """\
<!-- Made by scripts/settings_page.py. Edit the settings' docstrings, and run that script. -->

# Every setting

This page is generated from the code that checks a [job file](job-file.md). Where a default is
*not set*, the setting is off, or its description says what the job does without it.
`hushsketch schema` prints the same settings as a JSON Schema for your editor.
"""


class Table(NamedTuple):
    heading: str
    model: type[BaseModel]
    introduction: str


def _type(name: str, model: type[BaseModel], page: str) -> Table:
    introduction = f"These go beside `type: {name}`. [Its own page]({page}) has its questions."
    return Table(f"## `{name}`", model, introduction)


TABLES = [
    Table("## The job", Job, "These stand at the top level of the file."),
    Table("## `privacy`", PrivacyConfig, "[How it works](concepts.md) explains the budget."),
    Table("### `privacy.unit`", UnitConfig, "[Limits](limits.md) explains how a unit is bounded."),
    Table("## `time`", TimeConfig, "[Across time](time.md) helps you to choose among the spans."),
    Table("## `input`", InputConfig, "[Input](input.md) has the rules of each format."),
    Table("## `lookups`", LookupConfig, "Each [lookup](lookups.md) has a name, and these."),
    Table("## `edits`", EditConfig, "Each [edit](budgets.md#edits) in the list has these."),
    Table("## `account`", AccountConfig, "An [account](budgets.md#accounts) adds up jobs' costs."),
    Table("## `flink`", FlinkConfig, "[Running jobs](operations.md) describes the engines."),
    Table("## `sketches`", SketchConfig, "Every sketch has a name and a `type`, and takes these."),
    _type("table", hs.Table, "table.md"),
    Table("### `measures`", hs.Measure, "Each measure sets exactly one of the first six."),
    _type("frequency", hs.Frequency, "frequency.md"),
    Table("### `shares`", hs.Shares, "[Any one part](parts.md#one-part-on-its-own) may be alone."),
    Table("### `accuracy`", hs.Accuracy, "These say what error the sketch is sized for."),
    _type("distance", hs.Distance, "similarity.md"),
    _type("density", hs.Density, "similarity.md"),
    _type("nearest", hs.Nearest, "topics.md"),
    Table("## `label`", hs.Label, "A `frequency`, `distance`, `density` or `nearest` takes it."),
    _type("workload", hs.Workload, "workload.md"),
    Table("### `attributes`", hs.Attribute, "Each is named after a field, and has bins or values."),
    Table("### `queries`", hs.Queries, "Give any mix of these. They are answered in this order."),
]


def _spelled(value: Any) -> str:
    """As a job file writes it."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return f"`{json.dumps(value) if isinstance(value, bool) else value}`"


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    return "not set" if isinstance(value, BaseModel | tuple | dict | None) else _spelled(value)


def _unsaid_choices(schema: dict[str, Any], description: str) -> str:
    options = [each for form in schema.get("anyOf", [schema]) for each in form.get("enum", ())]
    choices = [_spelled(each) for each in options if each is not None]
    if all(each in description for each in choices):
        return ""
    return f" The choices are {', '.join(choices[:-1])} and {choices[-1]}."


def _rows(model: type[BaseModel]) -> Iterator[str]:
    schema = job_schema()
    name = hs.Table.__name__ if model is SketchConfig else model.__name__
    public = schema["$defs"].get(name, schema)["properties"]
    is_type = issubclass(model, SketchConfig) and model is not SketchConfig
    listed_once = {"type", *SketchConfig.model_fields} if is_type else set()
    for name, field in model.model_fields.items():
        if name in public and name not in listed_once:
            if not field.description:
                raise ValueError(f"{model.__name__}.{name} needs a docstring")
            meaning = " ".join(field.description.split())
            meaning += _unsaid_choices(public[name], meaning)
            yield f"| `{name}` | {_default(field)} | {meaning} |"


def markdown() -> str:
    lines = [_OPENING]
    for heading, model, introduction in TABLES:
        lines += [heading, "", introduction, "", "| setting | default | meaning |", "|---|---|---|"]
        lines += [*_rows(model), ""]
    return "\n".join(lines)


def on_page_read_source(page, **_):
    return markdown() if page.file.src_uri == PAGE.name else None


if __name__ == "__main__":
    PAGE.write_text(markdown(), "utf-8")
