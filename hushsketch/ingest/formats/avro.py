"""Avro values, each read with its writer's schema. Only the job's fields are decoded."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from hushsketch.config.record_schemas import parsed_avro
from hushsketch.ingest.cells import MAX_DEPTH, MAX_RECORD_BYTES, Cells, Integers, Spans
from hushsketch.ingest.encryption import Member
from hushsketch.ingest.fields import Fields
from hushsketch.ingest.formats import leaves
from hushsketch.ingest.formats.avro_types import typed_reader
from hushsketch.ingest.formats.tree import Leaf, SchemaTree, Want, below, map_keys, within
from hushsketch.ingest.kernels import avro as kernel
from hushsketch.ingest.kernels.avro import NOTHING
from hushsketch.ingest.kernels.wire import NONE, Outputs

_FLOATS = {"float": (4, leaves.floats), "double": (8, leaves.doubles)}
_PRIMITIVES = ("null", "boolean", "int", "long", "float", "double", "bytes", "string")


class AvroTree(SchemaTree):
    """Raises ValueError for a schema that isn't valid.

    With `any_tail`, records may lack fields after the job's last, or have more at their end.
    """

    def __init__(
        self, schema: Any, fields: Fields, references: Sequence[Any] = (), any_tail: bool = False
    ) -> None:
        super().__init__(fields)
        self._named: dict[str, Any] = {}
        self._unwanted: dict[str, int] = {}  # the nodes of named records
        self._node(kernel.FIXED)  # NOTHING
        self._wanted_fields = 0
        try:
            for each in (*references, schema):
                parsed = parsed_avro(each, self._named)
            self._is_debeziums = any(n.startswith("io.debezium.connector.") for n in self._named)
            self._settle(self._type(parsed, self._wants()))
        except Exception as error:  # fastavro raises many unrelated kinds
            raise ValueError(f"this is not a valid Avro schema ({type(error).__name__})") from error
        self._needed = self._wanted_fields if any_tail else NONE

    def lengths(self, block: bytes, count: int) -> Integers | None:
        """Of the records that fill a container's block, or None. The tree wants no field."""
        if not 0 <= count <= len(block):
            return None
        starts, ends = np.zeros(count, np.int64), np.full(count, len(block))
        faults, counts = np.zeros(count, np.uint8), np.zeros(count, np.int64)
        # A record that is too deep to count must still be passed over.
        stack = np.empty((4 * min(len(block), MAX_RECORD_BYTES) + 4 * MAX_DEPTH, 3), np.int64)
        hits, data = np.empty((0, 4), np.int64), np.frombuffer(block, np.uint8)
        records = data.copy(), starts, ends, faults
        kernel.walk(records, self._arrays, 0, (stack, counts, hits), NONE, True)
        sound = not faults.any() and ends[-1:].sum() == len(block)
        return np.diff(ends, prepend=0) if sound else None

    def _walk(self, records: Spans, outputs: Outputs) -> int:
        most = self.fields.max_items
        return kernel.walk(records, self._arrays, most, outputs, self._needed, False)

    def _type(self, schema: Any, wants: list[Want]) -> int:
        if isinstance(schema, list):
            branches = [self._branch(branch, wants) for branch in schema] or [NOTHING]
            return self._node(kernel.UNION, self._linked(branches), len(branches))
        if isinstance(schema, str):
            return self._type(
                {"type": schema} if schema in _PRIMITIVES else self._named[schema], wants
            )
        kind = schema["type"]
        if kind in ("record", "error"):
            return self._record(schema, wants)
        if kind == "array":
            wants, are_events = self._of_list(wants)
            items = self._type(schema["items"], wants)
            return self._node(kernel.ITEMS if are_events else kernel.ARRAY, items)
        if kind == "map":
            keyed = {k: self._entry(schema["values"], below(wants, k)) for k in map_keys(wants)}
            links = self._keys_linked(keyed, self._type(schema["values"], []))
            return self._node(kernel.MAP, links, len(keyed))
        if kind == "null" or (kind == "fixed" and schema["size"] == 0):
            self._leaf(Leaf(wants))
            return NOTHING
        operation, argument, count, read, numbers = _scalar(schema)
        holders = (want.member.full_name.rpartition(".")[0] for want in wants if want.member)
        in_row = self._is_debeziums and any(name.endswith(".Value") for name in holders)
        is_unit = any(want.field in self.fields.in_unit for want in wants)
        read = typed_reader(schema, in_row, is_unit) or read
        is_text = kind in ("string", "bytes") and read in (leaves.text, leaves.binary)
        leaf = self._leaf(Leaf(wants, read, numbers), is_text) if wants else NONE
        return self._node(operation, argument, count, leaf)

    def _entry(self, schema: Any, wants: list[Want]) -> int:
        """A map's value for one key, as a record of one field, so that each gets a hit."""
        own, value = self._leaf(Leaf()), self._type(schema, wants)
        self._undo(range(own, len(self.leaves)), [own], wants)
        return self._node(kernel.RECORD, self._linked([value]), 1, own)

    def _branch(self, schema: Any, wants: list[Want]) -> int:
        if wants and schema == "null":  # which in a list must keep its place
            return self._node(kernel.FIXED, leaf=self._leaf(Leaf(wants, leaves.null)))
        return self._type(schema, wants)

    def _record(self, schema: dict[str, Any], wants: list[Want]) -> int:
        name, members = schema["name"], schema["fields"]
        if not wants and name in self._unwanted:
            return self._unwanted[name]
        node, leaf = self._node(kernel.RECORD), NONE
        if not wants:
            self._unwanted[name] = node
        names = [member["name"] for member in members]
        self._offer(wants, names)
        children, wanted_fields = [], 0
        if wants and name.endswith(".VariableScaleDecimal") and _is_decimal(members):
            parts = {part: self._leaf(Leaf()) for part in names}
            children = [self._node(kernel.INTEGER, leaf=parts["scale"])]
            children += [self._node(kernel.BYTES, leaf=parts["value"])]
            leaf = self._leaf(Leaf(wants, leaves.decimal_with_scale, parts=parts))
        for member in members[len(children) :]:
            aliases = (alias for alias in member.get("aliases") or () if alias not in names)
            inner = below(wants, member["name"], *aliases)
            inner = within(Member.of(f"{name}.{member['name']}", member), inner)
            if (child := self._type(member["type"], inner)) != NOTHING:
                children.append(child)
            wanted_fields = len(children) if inner else wanted_fields
        self._wanted_fields = wanted_fields  # the outermost record is the last to get here
        self._nodes[node] = kernel.RECORD, self._linked(children), len(children), leaf
        if not (children or wants):
            self._unwanted[name] = NOTHING
        return node if children else NOTHING


def _scalar(schema: dict[str, Any]) -> tuple[int, int, int, leaves.Reader, leaves.Numbers | None]:
    """The operation, argument and count of its node, and how its plain values are read."""
    kind = schema["type"]
    if kind in ("int", "long"):
        return kernel.INTEGER, 0, 0, partial(leaves.number, leaves.whole), leaves.whole
    if kind in _FLOATS:
        size, numbers = _FLOATS[kind]
        return kernel.WORD, size, 0, partial(leaves.number, numbers), numbers
    if kind == "boolean":
        return kernel.WORD, 1, 0, leaves.boolean, None
    if kind == "enum":
        names = Cells.of([symbol.encode() for symbol in schema["symbols"]] or [b""])
        read = partial(leaves.symbol, names, np.arange(len(names)))
        return kernel.INTEGER, 0, len(names), read, None
    if kind == "string":
        return kernel.BYTES, 0, 0, leaves.text, None
    size = schema["size"] if kind == "fixed" else 0
    if not (isinstance(size, int) and 0 <= size < 2**31):
        raise ValueError("not a size")
    return kernel.FIXED if size else kernel.BYTES, size, 0, leaves.binary, None


def _is_decimal(members: Sequence[dict[str, Any]]) -> bool:
    return [(m["name"], m["type"]) for m in members] == [("scale", "int"), ("value", "bytes")]
