"""Reads from a .proto file what decoding needs: messages, fields, enums and Confluent's tags.

Registries hand out source, and can't all describe it. Unlike protoc this needs no imported file,
which matters since a registry leaves out those that it has built in. Type names stay as written.
"""

import re
from functools import cache
from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto

_TOKEN = re.compile(
    r"""//.*|/\*[\s\S]*?(?:\*/|\Z)|("(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?|-?[\w.]+|\S)""",
    re.ASCII,
)
_SCALARS = {
    name[5:].lower(): number
    for name, number in Field.Type.items()
    if name not in ("TYPE_GROUP", "TYPE_MESSAGE", "TYPE_ENUM")
}
_IGNORED = ("option", "reserved", "extensions", "extend", "service", ";")
_IMPLICIT = ["features.field_presence", "=", "IMPLICIT"]


def parse_proto(source: str) -> Any:
    """A FileDescriptorProto. Raises ValueError for text that isn't a .proto file."""
    try:
        return _Parser(source.removeprefix("\ufeff")).file()
    except (IndexError, RecursionError, TypeError, ValueError):
        raise ValueError("this is not the source of a .proto file") from None


def tags_of(field: Any) -> frozenset[str]:
    return frozenset(_tagged().FromString(field.options.SerializeToString()).field_meta.tags)


@cache
def _tagged() -> Any:
    """A message that reads the option `(confluent.field_meta).tags` from a field's options."""
    tags = Field(name="tags", number=3, label=Field.LABEL_REPEATED, type=Field.TYPE_STRING)
    meta = Field(name="field_meta", number=1088, label=Field.LABEL_OPTIONAL, type_name="Meta")
    types = [{"name": "Meta", "field": [tags]}, {"name": "Options", "field": [meta]}]
    pool = descriptor_pool.DescriptorPool()
    pool.Add(FileDescriptorProto(name="tags.proto", message_type=types))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Options"))


class _Parser:
    def __init__(self, source: str) -> None:
        self._tokens = list(filter(None, _TOKEN.findall(source)))[::-1]

    def file(self) -> Any:
        file = FileDescriptorProto()
        while self._tokens:
            word = self._tokens.pop()
            if word in ("message", "enum"):
                self._type(word, file.message_type, file.enum_type)
                continue
            rest = self._statement(word)
            if word == "syntax":
                file.syntax = rest[1][1:-1]
            elif word == "package":
                file.package = rest[0]
            elif word == "import":
                file.dependency.append(rest[-2][1:-1])
            elif word == "option" and rest[:3] == _IMPLICIT:
                file.syntax = "proto3"  # as far as decoding goes
            elif word not in (*_IGNORED, "edition"):
                raise ValueError(word)
        return file

    def _type(self, word: str, messages: Any, enums: Any) -> None:
        name = self._tokens.pop()
        self._expect("{")
        if word == "message":
            self._fields(messages.add(name=name), {})
            return
        enum = enums.add(name=name)
        while (word := self._tokens.pop()) != "}":
            rest = self._statement(word)
            if rest[:1] == ["="]:
                enum.value.add(name=word, number=_number(rest[1]))

    def _fields(self, message: Any, shared: dict[str, Any]) -> None:
        while (word := self._tokens.pop()) != "}":
            if word in ("message", "enum"):
                self._type(word, message.nested_type, message.enum_type)
            elif word == "oneof":
                message.oneof_decl.add(name=self._tokens.pop())
                self._expect("{")
                self._fields(message, {"oneof_index": len(message.oneof_decl) - 1})
            elif word in _IGNORED:
                self._statement(word)
            else:
                _add_field(message, [word, *self._statement(word)], shared)

    def _statement(self, first: str) -> list[str]:
        """The rest of it, up to its semicolon or the end of its block."""
        rest: list[str] = []
        depth, last = 0, first
        while depth or last not in (";", "}"):
            rest.append(last := self._tokens.pop())
            depth += (last in "{[") - (last in "]}")
        return rest

    def _expect(self, token: str) -> None:
        if self._tokens.pop() != token:
            raise ValueError(token)


def _add_field(message: Any, tokens: list[str], shared: dict[str, Any]) -> None:
    equals = tokens.index("=")
    *kind, name = tokens[:equals]
    if "group" in kind:
        return
    field = message.field.add(name=name, number=_number(tokens[equals + 1]), **shared)
    field.label = Field.LABEL_REPEATED if kind[0] in ("repeated", "map") else Field.LABEL_OPTIONAL
    field.proto3_optional = kind[0] == "optional" or "EXPLICIT" in tokens[equals:]
    if "json_name" in tokens[equals:]:
        field.json_name = tokens[tokens.index("json_name", equals) + 2][1:-1]
    if tags := _tags_in(tokens[equals:]):
        field.options.MergeFromString(_tagged()(field_meta={"tags": tags}).SerializeToString())
    if kind[:2] == ["map", "<"]:
        entry = message.nested_type.add(name=f"{name} entry", options={"map_entry": True})
        _add_field(entry, [kind[2], "key", "=", "1"], {})
        _add_field(entry, [kind[4], "value", "=", "2"], {})
        field.type_name = entry.name
    elif kind[-1] in _SCALARS:
        field.type = _SCALARS[kind[-1]]
    else:
        field.type_name = kind[-1]


def _tags_in(options: list[str]) -> list[str]:
    """They are written as `.tags = "A"`, or in braces as `tags: "A"` or `tags: ["A", "B"]`."""
    tags, are_tags = [], False
    for token in options if any(each.endswith("field_meta") for each in options) else ():
        if token[0] in "\"'":
            tags += [token[1:-1]] * are_tags
        elif token not in ":=[,":
            are_tags = token in ("tags", ".tags")
    return tags


def _number(text: str) -> int:
    return int(text, 8 if re.fullmatch(r"-?0\d+", text) else 0)
