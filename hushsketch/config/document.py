"""YAML to plain values, without YAML 1.1's guesses.

Only JSON's numbers, true, false and null are anything but text, so NO, on, 007 and 12:30 stay as
they are written, and 1e-6 is a number. Setting names are always text.
"""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from hushsketch.support.keys import canonical_key

Place = tuple[str | int, ...]

MAX_DEPTH = 32
MAX_VALUES = 5_000_000
MAX_REPEATED_VALUES = 1_000_000

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_FLOAT = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*|(?=[eE]))|\.[0-9]+)([eE][-+]?[0-9]+)?")
_WORDS = {"true": True, "false": False, "null": None}
_CONSTANTS = {
    spelling: value
    for word, value in _WORDS.items()
    for spelling in (word, word.title(), word.upper())
} | {"": None, "~": None, ".inf": float("inf"), "-.inf": float("-inf"), ".nan": float("nan")}
_TEXT_TAGS = ("!", "tag:yaml.org,2002:str")
# Lists whose items are matched against records by their spelling.
_KEY_LISTS = ("values", "top_keys")


class DocumentError(ValueError):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


def parse_document(text: str) -> tuple[Any, dict[Place, int]]:
    """The document, and the line on which each of its settings is named."""
    try:
        builder = _Builder(yaml.parse(text, _LOADER))
        return builder.document(), builder.lines
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text) from None
    except yaml.YAMLError:
        raise DocumentError(1, "this is not text; give the path of a YAML job file") from None


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self.lines: dict[Place, int] = {}
        self._events = events
        self._anchors: dict[str, tuple[Any, int]] = {}  # the value, and how many values it holds
        self._count = 0
        self._repeated = 0

    def document(self) -> Any:
        documents = []
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                documents.append(self._value(next(self._events), ()))
                if len(documents) > 1 and documents.pop() is not None:
                    raise _at(event, "a second document starts here; keep one job in each file")
        return documents[0] if documents else None

    def _value(self, event: Any, place: Place) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        first = self._count
        self._count += 1
        if len(place) > MAX_DEPTH or self._count > MAX_VALUES:
            limits = f"{MAX_DEPTH} levels of nesting or {MAX_VALUES:,} values"
            raise _at(event, f"a job file can't have more than {limits}; simplify it")
        if event.tag is not None and event.tag not in _TEXT_TAGS:
            raise _at(event, f"job files don't use tags such as {event.tag}; remove or quote it")
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event, place)
        elif isinstance(event, yaml.SequenceStartEvent):
            items = enumerate(self._until(yaml.SequenceEndEvent))
            value = [self._value(item, (*place, index)) for index, item in items]
        else:
            value = self._mapping(place)
        if event.anchor:
            self._anchors[event.anchor] = value, self._count - first
        return value

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise _at(
                event, f"no complete &{event.anchor} comes before this; quote it if it's text"
            )
        value, size = self._anchors[event.anchor]
        self._count += size
        self._repeated += size
        if self._repeated > MAX_REPEATED_VALUES:
            raise _at(event, f"aliases repeat over {MAX_REPEATED_VALUES:,} values; use fewer")
        return value

    def _mapping(self, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for key in self._until(yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise _at(key, "a setting's name must be text; quote a value that starts with {{")
            inner = (*place, key.value)
            if key.value in own:
                again = f"is already set on line {self.lines[inner]}; keep one of the two"
                raise _at(key, f"{dotted(inner)} {again}")
            self.lines[inner] = _line(key)
            own[key.value] = self._value(next(self._events), inner)
        merged = own.pop("<<", [])
        inherited: dict[str, Any] = {}
        for base in merged if isinstance(merged, list) else [merged]:
            if not isinstance(base, dict):
                raise DocumentError(self.lines[*place, "<<"], "`<<` takes the alias of a mapping")
            inherited = base | inherited
        return inherited | own

    def _until(self, closing: type) -> Iterator[Any]:
        while not isinstance(event := next(self._events), closing):
            yield event


def dotted(place: Place) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{part[:100]}" for part in place)
    return "".join(parts).removeprefix(".")


def _scalar(event: Any, place: Place) -> Any:
    text = event.value
    if event.style or event.tag:
        return text
    if _INTEGER.fullmatch(text):
        return int(text)
    value = float(text) if _FLOAT.fullmatch(text) else _CONSTANTS.get(text, text)
    in_key_list = len(place) > 1 and place[-2] in _KEY_LISTS and isinstance(place[-1], int)
    if in_key_list and isinstance(value, bool | float) and abs(value) < float("inf"):
        key = canonical_key(value)
        if text not in (key, f"{key}.0"):
            cure = f'write "{text}" in quotes for that text, or else write {key}'
            raise _at(event, f"{dotted(place)}: {text} would match the key {key}; {cure}")
    return value


def _line(event: Any) -> int:
    return event.start_mark.line + 1


def _at(event: Any, message: str) -> DocumentError:
    return DocumentError(_line(event), message)


def _syntax_error(error: yaml.MarkedYAMLError, text: str) -> DocumentError:
    index = error.problem_mark.line if error.problem_mark else 0
    if any("\t" in line for line in text.splitlines()[index : index + 1]):
        cure = "indent with spaces, not tabs"
    else:
        cure = "check the indentation, brackets and quotes here and just above"
    return DocumentError(index + 1, f"this is not valid YAML ({error.problem}); {cure}")
