"""Which of a job's fields Confluent's serializers encrypt, going by a registered schema's rules.

A ciphertext can differ in every record, so as a unit it would make one person many. A rule of type
ENCRYPT covers the fields that have one of its tags, or every field if it lists none. A field gets
tags in the schema's text, and from patterns of full names in the schema's metadata.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import unquote

from hushsketch.config.input import WHOLE_VALUE, lies_in
from hushsketch.ingest.fields import Fields

_WILDCARDS = {"**.*": ".*", "**": ".*", "*": "[^.]*", "?": "[^.]"}


class Member(NamedTuple):
    """A field of a schema, as rules see it."""

    full_name: str
    tags: frozenset[str]

    @classmethod
    def of(cls, full_name: str, declaration: Mapping[str, Any]) -> "Member":
        """In Avro or JSON Schema."""
        tags = declaration.get("confluent:tags")
        return cls(full_name, frozenset(map(str, tags if isinstance(tags, list) else ())))


@dataclass(frozen=True)
class Encryption:
    whole_value: bool
    rule_tags: Sequence[Sequence[str]]  # of each rule that encrypts fields
    tags_by_pattern: Mapping[str, Sequence[str]]

    @classmethod
    def of(cls, entry: Mapping[str, Any]) -> "Encryption":
        """From a registry's answer for an id."""
        rule_set = entry.get("ruleSet") or {}
        rules = [
            (str(rule.get("type")).upper(), rule.get("tags") or ())
            for phase in ("domainRules", "encodingRules")
            for rule in rule_set.get(phase) or ()
            if not rule.get("disabled") and rule.get("mode") != "READ"
        ]
        return cls(
            any(kind == "ENCRYPT_PAYLOAD" for kind, _ in rules),
            [tags for kind, tags in rules if kind == "ENCRYPT"],
            (entry.get("metadata") or {}).get("tags") or {},
        )

    @property
    def has_rules(self) -> bool:
        return self.whole_value or bool(self.rule_tags)

    def covered(self, members: Iterable[tuple[str, Member]]) -> str | None:
        """For a message: what is encrypted, of the job's fields and the members that hold them."""
        if self.whole_value:
            return "the whole value"
        candidates = members if self.rule_tags else ()
        return next((repr(field) for field, member in candidates if self._covers(member)), None)

    def _covers(self, member: Member) -> bool:
        patterns = (each for each in self.tags_by_pattern if _matches(each, member.full_name))
        tags = member.tags.union(*(self.tags_by_pattern[each] for each in patterns))
        return any(not wanted or tags.intersection(wanted) for wanted in self.rule_tags)


def tags_in(schema: Any) -> Iterator[str]:
    """Of all the fields of an Avro schema."""
    if isinstance(schema, dict):
        yield from Member.of("", schema).tags
        schema = list(schema.values())
    for inner in schema if isinstance(schema, list) else ():
        yield from tags_in(inner)


def json_members(documents: Sequence[Any], fields: Fields) -> Iterator[tuple[str, Member]]:
    """In the last of some JSON Schemas, which may refer to the others."""

    def members(node: Any, name: str, path: str, holder: Member | None) -> Iterator[Member]:
        forms = list(_forms(node, name, documents, set()))
        inner = [
            (key, f"{place}.{key}", child)
            for place, form in forms
            for key, child in form.get("properties", {}).items()
            if lies_in(path, key)
        ]
        if holder and not inner:
            tags = (Member.of(place, form).tags for place, form in forms)
            yield holder._replace(tags=holder.tags.union(*tags))
        for key, place, child in inner:
            yield from members(child, place, path[len(key) + 1 :], Member(place, frozenset()))

    for field in {*fields.in_value, *fields.of_items} - {WHOLE_VALUE}:
        yield from ((field, each) for each in members(documents[-1], "$", field, None))


def _forms(
    node: Any, name: str, documents: Sequence[Any], seen: set[int]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """The schemas that could describe a value or its items, each with the value's full name."""
    if not isinstance(node, dict) or id(node) in seen:
        return
    seen.add(id(node))
    yield name, node
    others = [each for word in ("allOf", "anyOf", "oneOf") for each in node.get(word, ())]
    if isinstance(reference := node.get("$ref"), str):
        pointer = unquote(reference.partition("#")[2])
        targets = documents if reference.startswith("#") else documents[:-1]
        others += [_at(pointer, document) for document in targets]
    for other in others:
        yield from _forms(other, name, documents, seen)
    yield from _forms(node.get("items"), f"{name}[0]", documents, seen)


def _at(pointer: str, node: Any) -> Any:
    for part in pointer.split("/")[1:]:
        node = dict(enumerate(node)) if isinstance(node, list) else node
        children = {str(key): node[key] for key in node} if isinstance(node, dict) else {}
        node = children.get(part.replace("~1", "/").replace("~0", "~"))
    return node


def _matches(pattern: str, full_name: str) -> bool:
    parts = re.findall(r"\*\*\.\*|\*\*|.", pattern)
    expression = "".join(_WILDCARDS.get(part) or re.escape(part) for part in parts)
    return bool(re.fullmatch(expression, full_name))
