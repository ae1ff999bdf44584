"""A sketch's section of the job file, checked by whichever type it names."""

import logging
from collections.abc import Mapping
from functools import cache, reduce
from operator import or_
from typing import Annotated, Any

from pydantic import Field, GetPydanticSchema, TypeAdapter
from pydantic_core import core_schema

from hushsketch.core.registry import find_type, sketch_type, type_names
from hushsketch.core.settings import SketchConfig
from hushsketch.support.errors import SetupError

MOST_SKETCHES = 64


def _validated(section: Any) -> SketchConfig:
    """Loads only the type that is named, unless it takes all of them to say what is wrong."""
    config = _config_of(section)
    checked = config.model_validate(section) if config else _every_type().validate_python(section)
    checked.check_bounds()
    return checked


def with_default_limit(section: Any) -> Any:
    """A sketch's settings, not yet checked, with `limit: auto` if any part of it has no limit."""
    if isinstance(section, SketchConfig) and section.is_capped:
        section = {name: getattr(section, name) for name in {"type", *section.model_fields_set}}
    config = _config_of(section) if isinstance(section, Mapping) else None
    return {**section, "limit": "auto"} if config and config.lacks_limit(section) else section


def expanded(sketches: Mapping[str, Any]) -> dict[str, Any]:
    """Each checked sketch gives way to those that it stands for. None, in an edit, stays."""
    every: dict[str, Any] = {}
    for name, sketch in sketches.items():
        for own, each in (sketch.expanded(name) if sketch else {name: None}).items():
            if own in every or (own != name and own in sketches):
                raise ValueError(f"a part of {name!r} is named {own!r}, as another is; rename one")
            every[own] = each
    if len(every) > MOST_SKETCHES:
        raise ValueError(f"with subtotals there are over {MOST_SKETCHES} of them; drop some")
    return every


def _config_of(section: Any) -> type[SketchConfig] | None:
    name = section.get("type") if isinstance(section, Mapping) else getattr(section, "type", None)
    found = find_type(name) if isinstance(name, str) else None
    return found.load("config") if found else None


@cache
def _every_type() -> TypeAdapter[Any]:
    configs = []
    for name in type_names():
        try:
            configs.append(sketch_type(name).load("config"))
        except SetupError as error:
            logging.getLogger(__name__).warning("%s", error)
    union: Any = reduce(or_, configs)
    return TypeAdapter(Annotated[union, Field(discriminator="type")])


AnySketch = Annotated[
    SketchConfig,
    GetPydanticSchema(
        lambda _, __: core_schema.no_info_plain_validator_function(_validated),
        lambda _, handler: handler(_every_type().core_schema),
    ),
]
