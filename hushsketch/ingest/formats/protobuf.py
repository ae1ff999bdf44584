"""Protobuf values, read by their descriptors. Only the job's fields are decoded."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from google.protobuf.descriptor_pb2 import FeatureSet, FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

from hushsketch.config.protoc import DECLARED_MAP_ENTRY
from hushsketch.ingest.cells import NULL, NUMBER, Cells, Integers, Spans
from hushsketch.ingest.encryption import Member
from hushsketch.ingest.fields import Fields
from hushsketch.ingest.formats import leaves
from hushsketch.ingest.formats.leaves import Found
from hushsketch.ingest.formats.tree import Leaf, SchemaTree, Want, below, map_keys, within
from hushsketch.ingest.kernels import protobuf as kernel
from hushsketch.ingest.kernels.protobuf import BYTES, FIXED32, FIXED64, VARINT
from hushsketch.ingest.kernels.wire import Outputs
from hushsketch.ingest.typed import DAY_NANOS

_FIELD_META, _TAGS = 1088, 3  # the field numbers of the option `(confluent.field_meta).tags`


def _as(kind: type) -> leaves.Numbers:
    return lambda a: a.astype(kind)


def _zigzag(a: Integers) -> Integers:
    return (a.view(np.uint64) >> np.uint64(1)).view(np.int64) ^ -(a & 1)


_NUMBERS: dict[int, tuple[int, leaves.Numbers]] = {
    Field.TYPE_DOUBLE: (FIXED64, leaves.doubles),
    Field.TYPE_FLOAT: (FIXED32, leaves.floats),
    Field.TYPE_INT64: (VARINT, leaves.whole),
    Field.TYPE_UINT64: (VARINT, _as(np.uint64)),
    Field.TYPE_INT32: (VARINT, _as(np.int32)),
    Field.TYPE_UINT32: (VARINT, _as(np.uint32)),
    Field.TYPE_SINT32: (VARINT, lambda a: _zigzag(a & 0xFFFFFFFF)),
    Field.TYPE_SINT64: (VARINT, _zigzag),
    Field.TYPE_FIXED64: (FIXED64, _as(np.uint64)),
    Field.TYPE_FIXED32: (FIXED32, _as(np.uint32)),
    Field.TYPE_SFIXED64: (FIXED64, leaves.whole),
    Field.TYPE_SFIXED32: (FIXED32, _as(np.int32)),
}
_OTHERS: dict[int, tuple[int, leaves.Reader]] = {
    Field.TYPE_BOOL: (VARINT, leaves.boolean),
    Field.TYPE_STRING: (BYTES, leaves.text),
    Field.TYPE_BYTES: (BYTES, leaves.binary),
}
_WRAPPED = {  # messages whose field 1 is the whole value
    ".google.type.Decimal": Field.TYPE_STRING,
    **{
        f".google.protobuf.{name}Value": Field.Type.Value(f"TYPE_{name.upper()}")
        for name in "Double Float Int64 UInt64 Int32 UInt32 Bool String Bytes".split()  # noqa: SIM905
    },
}


def _timestamp(found: Found) -> Cells:
    seconds = np.clip(found.parts["seconds"].a, -(2**40), 2**40)
    micros = seconds * 10**6 + found.parts["nanos"].a.astype(np.int32) // 1000
    return leaves.timestamp(1000, False, replace(found, a=micros))


def _date(found: Found) -> Cells:
    year, month, day = (found.parts[name].a.astype(np.int32) for name in ("year", "month", "day"))
    months = ((year.clip(1, 9999) - 1970) * 12 + month.clip(1, 12) - 1).astype("M8[M]")
    days = months.astype("M8[D]") + day.astype(np.int64) - 1
    real = (year > 0) & (month > 0) & (month <= 12) & (days.astype("M8[M]") == months)
    cells = leaves.timestamp(DAY_NANOS, True, replace(found, a=days.view(np.int64)))
    return replace(cells, kinds=np.where(real, cells.kinds, np.uint8(NULL)))


def _time_of_day(found: Found) -> Cells:
    hours, minutes, seconds, nanos = (part.a.clip(0, 10**9) for part in found.parts.values())
    seconds = np.minimum((hours * 60 + minutes) * 60 + seconds, 86_400)
    return leaves.time_of_day(1, replace(found, a=seconds * 10**9 + nanos))


def _money(found: Found) -> Cells:
    units, nanos = found.parts["units"].a.tolist(), found.parts["nanos"].a.astype("i4").tolist()
    totals = (whole * 10**9 + part for whole, part in zip(units, nanos, strict=True))
    return Cells.of([b"%de-9" % total for total in totals], NUMBER)


# Messages that are one value. Each of their parts has a number and a wire type.
_COMPOSED: dict[str, tuple[leaves.Reader, dict[str, tuple[int, int]]]] = {
    ".google.protobuf.Timestamp": (_timestamp, {"seconds": (1, VARINT), "nanos": (2, VARINT)}),
    ".google.type.Date": (_date, {"year": (1, VARINT), "month": (2, VARINT), "day": (3, VARINT)}),
    ".google.type.TimeOfDay": (
        _time_of_day,
        {name: (n, VARINT) for n, name in enumerate(("hours", "minutes", "seconds", "nanos"), 1)},
    ),
    ".google.type.Money": (_money, {"units": (2, VARINT), "nanos": (3, VARINT)}),
    ".confluent.type.Decimal": (
        leaves.decimal_with_scale,
        {"value": (1, BYTES), "scale": (3, VARINT)},
    ),
}


@dataclass(frozen=True)
class _Message:
    descriptor: Any
    omits_zeros: bool  # whether a plain field that isn't there is zero, and not missing
    file: Any


class Descriptors:
    """The types of a descriptor set. Its last file is the one whose messages frames refer to."""

    def __init__(self, descriptor_set: bytes) -> None:
        self.messages: dict[str, _Message] = {}
        self.enums: dict[str, Any] = {}
        self.last_file = FileDescriptorProto()
        for file in FileDescriptorSet.FromString(descriptor_set).file:
            self._note(scope_of(file), file, file)
            self.last_file = file if file.message_type else self.last_file

    def names_in(self, file: Any) -> list[str]:
        return [name for name, message in self.messages.items() if message.file is file]

    @property
    def tags(self) -> set[str]:
        """Of all its fields."""
        fields = (field for message in self.messages.values() for field in message.descriptor.field)
        return set().union(*map(_tags_of, fields))

    def find(self, name: str) -> str | None:
        """By its full name, or else by the end of only one. The last file's come first."""
        name = f".{name.lstrip('.')}"
        own = [each for each in self.names_in(self.last_file) if each.endswith(name)]
        anywhere = [each for each in self.messages if each.endswith(name)]
        found = [name] if name in self.messages else own or anywhere
        return found[0] if len(found) == 1 else None

    def resolved(self, name: str, scope: str) -> str:
        """A registry may leave names as the source has them, relative to where they stand."""
        while not name.startswith("."):
            full = f"{scope}.{name}"
            if not scope or full in self.messages or full in self.enums:
                return full
            scope = scope.rpartition(".")[0]
        return name

    def _note(self, scope: str, holder: Any, file: Any) -> None:
        self.enums |= {f"{scope}.{enum.name}": enum for enum in holder.enum_type}
        implicit = _omits_zeros(file.options, file.syntax == "proto3")
        for message in holder.message_type if holder is file else holder.nested_type:
            self.messages[name := f"{scope}.{message.name}"] = _Message(message, implicit, file)
            self._note(name, message, file)


class ProtobufTree(SchemaTree):
    def __init__(self, descriptors: Descriptors, message: str, fields: Fields) -> None:
        super().__init__(fields)
        self._types = descriptors
        self._settle(self._message(message, self._wants()))

    def _walk(self, records: Spans, outputs: Outputs) -> int:
        return kernel.walk(records, self._arrays, self.fields.max_items, outputs)

    def _message(self, name: str, wants: list[Want]) -> int:
        if name in _WRAPPED:
            wants = [*(w for w in wants if w.path != "value"), *below(wants, "value")]
            return self._holding([(1, self._scalar(_WRAPPED[name], wants), kernel.SINGLE, True)])
        if name in _COMPOSED and any(not want.path for want in wants):
            read, layout = _COMPOSED[name]
            parts = {part: self._leaf(Leaf()) for part in layout}
            members = [
                (number, self._node(wire, leaf=parts[part]), kernel.SINGLE, False)
                for part, (number, wire) in layout.items()
            ]
            others = (m for m in self._members(name, wants) if m[0] not in {n for n, *_ in members})
            return self._holding([*members, *others], Leaf(wants, read, parts=parts))
        return self._holding(list(self._members(name, wants)))

    def _members(self, name: str, wants: list[Want]) -> Iterator[tuple[int, int, int, bool]]:
        """Each wanted field's number, node and label, and whether it is zero if left out."""
        if (message := self._types.messages.get(name)) is None:
            return
        self._offer(wants, (field.name for field in message.descriptor.field))
        chosen: dict[int, tuple[int, range, list[Want]]] = {}  # the wanted members of oneofs
        for field in message.descriptor.field:
            inner = below(wants, field.name, field.json_name or _camel_case(field.name))
            if not inner or field.type == Field.TYPE_GROUP:
                continue
            inner = within(Member(f"{name[1:]}.{field.name}", _tags_of(field)), inner)
            kind = self._types.resolved(field.type_name, name) if field.type_name else ""
            held = self._types.messages.get(kind)
            if held and is_map_entry(held.descriptor):
                yield field.number, self._map(kind, inner), kernel.SINGLE, False
            elif field.label == Field.LABEL_REPEATED:
                inner, are_events = self._of_list(inner)
                label = kernel.ITEMS if are_events else kernel.REPEATED
                yield field.number, self._value(field, name, inner), label, False
            elif field.HasField("oneof_index"):
                first, node = len(self.leaves), self._value(field, name, inner)
                chosen[field.number] = node, range(first, len(self.leaves)), inner
            else:
                node = self._value(field, name, inner)
                plain = _omits_zeros(field.options, message.omits_zeros)
                plain &= self._nodes[node][0] < kernel.MESSAGE and not field.proto3_optional
                yield field.number, node, kernel.SINGLE, plain
        for number, node in self._rivals(message.descriptor, name, chosen).items():
            yield number, node, kernel.SINGLE, False

    def _rivals(
        self, message: Any, name: str, chosen: dict[int, tuple[int, range, list[Want]]]
    ) -> dict[int, int]:
        """The nodes of wanted members of oneofs and of their rivals, since only the last counts."""
        nodes = {number: node for number, (node, _, _) in chosen.items()}
        members = {
            field.number: field
            for field in message.field
            if field.HasField("oneof_index") and field.type != Field.TYPE_GROUP
        }
        for number, (_, own, wants) in chosen.items():
            oneof = members[number].oneof_index
            rivals = [n for n, f in members.items() if f.oneof_index == oneof and n != number]
            nodes |= {n: self._value(members[n], name, []) for n in rivals if n not in nodes}
            self._undo(own, (self._nodes[nodes[n]][3] for n in rivals), wants)
        return nodes

    def _map(self, entry: str, wants: list[Want]) -> int:
        key, value = sorted(self._types.messages[entry].descriptor.field, key=lambda f: f.number)
        entries = {}
        for name in map_keys(wants) if key.type == Field.TYPE_STRING else ():
            first, inner = len(self.leaves), below(wants, name)
            node = entries[name] = self._holding([(2, self._value(value, entry, inner), 0, True)])
            self._undo(range(first, len(self.leaves)), [self._nodes[node][3]], inner)
        return self._node(kernel.MAP, self._keys_linked(entries), len(entries))

    def _value(self, field: Any, scope: str, wants: list[Want]) -> int:
        if not field.type_name:
            return self._scalar(field.type, wants)
        name = self._types.resolved(field.type_name, scope)
        if name not in self._types.enums:
            if field.type == Field.TYPE_ENUM:
                return self._scalar(Field.TYPE_INT32, wants)
            return self._message(name, wants)
        symbols = {v.number: v.name.encode() for v in reversed(self._types.enums[name].value)}
        numbers = sorted(symbols) or [0]
        names = Cells.of([symbols.get(number, b"") for number in numbers])
        read = partial(leaves.symbol, names, np.array(numbers))
        return self._node(VARINT, leaf=self._leaf(Leaf(wants, read)))

    def _scalar(self, kind: int, wants: list[Want]) -> int:
        if kind in _NUMBERS:
            wire, numbers = _NUMBERS[kind]
            leaf = Leaf(wants, partial(leaves.number, numbers), numbers)
        else:
            wire, read = _OTHERS[kind]
            leaf = Leaf(wants, read)
        return self._node(wire, leaf=self._leaf(leaf, is_text=wire == BYTES))

    def _holding(
        self, members: Iterable[tuple[int, int, int, bool]], leaf: Leaf | None = None
    ) -> int:
        links, implied = list[int](), list[int]()
        for number, node, label, is_implied in members:
            links += [number, node, label]
            operation, _, _, inner = self._nodes[node]
            if is_implied:
                implied += [inner] if operation < kernel.MESSAGE else self.leaves[inner].implied
        own = self._leaf(replace(leaf or Leaf(), implied=implied))
        return self._node(kernel.MESSAGE, self._linked(links), len(links) // 3, own)


def scope_of(file: Any) -> str:
    return f".{file.package}".rstrip(".")


def is_map_entry(message: Any) -> bool:
    is_marked = message.options.map_entry or getattr(message.options, DECLARED_MAP_ENTRY)
    members = sorted((field.number, field.name) for field in message.field) if is_marked else []
    return members == [(1, "key"), (2, "value")]


def _omits_zeros(options: Any, inherited: bool) -> bool:
    """Under an edition, a file or a field may say so for itself."""
    presence = options.features.field_presence
    return presence == FeatureSet.IMPLICIT if presence else inherited


def _tags_of(field: Any) -> frozenset[str]:
    metas = _values_in(field.options.SerializeToString(), _FIELD_META)
    return frozenset(tag.decode() for meta in metas for tag in _values_in(meta, _TAGS))


def _values_in(message: bytes, number: int) -> list[bytes]:
    fields: Any = UnknownFieldSet(Empty.FromString(message))
    return [each.data for each in fields if each.field_number == number and each.wire_type == BYTES]


def _camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word[:1].upper() + word[1:] for word in rest)
