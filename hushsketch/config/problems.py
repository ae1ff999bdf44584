"""Pydantic's findings, reworded as one cause and cure for each place in the job file."""

import re
import reprlib
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from hushsketch.config.document import Place, dotted
from hushsketch.config.schema import Schema, job_schema, settings_at
from hushsketch.support.text import closest

_WANTED = {
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "dict_type": "a mapping of names to settings",
    "finite_number": "a finite number",
    "float_parsing": "a number",
    "float_type": "a number",
    "greater_than": "above {gt}",
    "greater_than_equal": "at least {ge}",
    "int_from_float": "a whole number",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "less_than": "below {lt}",
    "less_than_equal": "at most {le}",
    "list_type": "a list in [brackets]",
    "literal_error": "{expected}",
    "model_attributes_type": "a mapping of settings",
    "model_type": "a mapping of settings",
    "string_too_long": "at most {max_length} characters long",
    "string_too_short": "text of {min_length} or more characters",
    "string_type": "text",
    "too_long": "of length {max_length} or less",
    "too_short": "of length {min_length} or more",
    "tuple_type": "a list in [brackets]",
    "union_tag_invalid": "one of {expected_tags}",
}
_ABSENT = ("missing", "union_tag_not_found")


def explain(error: ValidationError, document: Mapping[str, Any]) -> dict[Place, str]:
    found: dict[Place, list[ErrorDetails]] = defaultdict(list)
    for detail in error.errors():
        found[_place(detail, document)].append(detail)
    # Each branch of a union complains. The one that got deepest is the one that was meant.
    outer = {place[:length] for place in found for length in range(len(place))}
    schema, problems, meant = job_schema(), {}, set()
    for place, details in found.items():
        kinds = {detail["type"]: detail for detail in details}
        if "value_error" in kinds:
            problems[place] = kinds["value_error"]["msg"].removeprefix("Value error, ")
        elif place in outer:
            continue
        elif "extra_forbidden" in kinds:
            problems[place], intended = _unknown(schema, document, place)
            meant.add(intended)
        elif kinds.keys() & _ABSENT:
            problems[place] = _absent(schema, document, place)
        else:
            problems[place] = _mismatch(details)
    spurious = {place for place in meant if place in found and found[place][0]["type"] in _ABSENT}
    return {place: text for place, text in problems.items() if place not in spurious}


def _place(detail: ErrorDetails, document: Any) -> Place:
    """Pydantic's location, less the labels that it gives to the branches of a union."""
    place, location = [], detail["loc"]
    for position, part in enumerate(location, 1):
        last = position == len(location)
        if _holds(document, part):
            place.append(part)
            document = document[part]
        elif last and detail["type"] == "missing":
            place.append(part)
    return (*place, "type") if detail["type"].startswith("union_tag") else tuple(place)


def _holds(document: Any, part: str | int) -> bool:
    if isinstance(document, list | tuple):
        return isinstance(part, int) and part < len(document)
    return isinstance(document, Mapping) and part in document


def _unknown(schema: Schema, document: Any, place: Place) -> tuple[str, Place]:
    """The message, and the place that was probably meant."""
    parent, name = place[:-1], str(place[-1])
    known = settings_at(schema, document, parent)
    for section in known:
        if name in settings_at(schema, document, (*parent, section)):
            home = (*parent, section)
            return f"no such setting here; indent it under `{dotted(home)}`", (*home, name)
    if guess := closest(name, known):
        return f"no such setting; did you mean `{guess}`?", (*parent, guess)
    return f"no such setting; choose from {', '.join(known)}", place


def _absent(schema: Schema, document: Any, place: Place) -> str:
    if len(place) == 3 and place[::2] == ("sketches", "type"):
        kinds = schema["properties"]["sketches"]["additionalProperties"]["discriminator"]["mapping"]
        return f"is required; add one of {', '.join(kinds)}"
    inner = settings_at(schema, document, place)
    return (
        f"is required; add it, with its settings ({', '.join(inner)})"
        if inner
        else "is required; add it"
    )


def _mismatch(details: list[ErrorDetails]) -> str:
    context = details[0].get("ctx", {})
    given = context.get("tag", details[0]["input"])
    wanted = " or ".join(dict.fromkeys(map(_wanted, details)))
    if given is None:
        return f"must be {wanted}, but is empty; give it a value or remove it"
    shown = str(given).lower() if isinstance(given, bool) else reprlib.repr(given)
    message = f"must be {wanted}, not {shown}"
    if isinstance(given, str) and (guess := closest(given, re.findall(r"'([^']+)'", wanted))):
        return f"{message}; did you mean `{guess}`?"
    if wanted == "text" and isinstance(given, int | float):
        return f"{message}; put it in quotes"
    return message


def _wanted(detail: ErrorDetails) -> str:
    if detail["type"] not in _WANTED:
        return re.sub(r"^\w+ should (be )?", "", detail["msg"])
    context = {
        key: f"{value:.12g}" if isinstance(value, float) else value
        for key, value in detail.get("ctx", {}).items()
    }
    return _WANTED[detail["type"]].format(**context)
