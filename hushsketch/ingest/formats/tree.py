"""A writer's schema, cut down to the job's fields, for a kernel to walk records beside."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hushsketch.config.input import WHOLE_VALUE, lies_in
from hushsketch.ingest import typed
from hushsketch.ingest.cells import MAX_DEPTH, Bytes, Integers, Spans, Table
from hushsketch.ingest.encryption import Member
from hushsketch.ingest.fields import Fields
from hushsketch.ingest.formats.json import inside
from hushsketch.ingest.formats.leaves import Found, Numbers, Reader
from hushsketch.ingest.items import Items, with_items
from hushsketch.ingest.kernels.wire import Outputs, sort_by_leaf
from hushsketch.ingest.layers import Layer, overlaid


class Want(NamedTuple):
    field: str
    path: str  # what is left of it, below this part of the schema
    of_item: bool = False  # a field can name both the list of items and each item
    in_list: bool = False
    member: Member | None = None  # the innermost field of the schema that it has come through


@dataclass(frozen=True)
class Leaf:
    wants: Sequence[Want] = ()
    read: Reader | None = None
    numbers: Numbers | None = None
    parts: Mapping[str, int] = field(default_factory=dict)  # the leaves of a value's members
    implied: Sequence[int] = ()  # leaves that are zero, unless found, wherever this one is found


def below(wants: Iterable[Want], *names: str) -> list[Want]:
    """What is wanted of a member with one of these names."""
    matches = ((want, next((n for n in names if lies_in(want.path, n)), None)) for want in wants)
    return [want._replace(path=want.path[len(name) + 1 :]) for want, name in matches if name]


def within(member: Member, wants: Iterable[Want]) -> list[Want]:
    return [want._replace(member=member) for want in wants]


def map_keys(wants: Iterable[Want]) -> Iterator[str]:
    """A key may hold dots, so a path could begin with several."""
    paths = [want.path.split(".") for want in wants if want.path]
    yield from dict.fromkeys(".".join(path[:n]) for path in paths for n in range(1, len(path) + 1))


def key_links(nodes: Mapping[str, int]) -> list[int]:
    """As `node_for_key` reads them."""
    entries = ([node, len(key.encode()), *key.encode()] for key, node in nodes.items())
    return [link for entry in entries for link in entry]


class SchemaTree(ABC):
    def __init__(self, fields: Fields) -> None:
        self.fields = fields
        self.offered: dict[str, None] = {}  # names beside the wanted ones, for messages
        self._nodes: list[tuple[int, int, int, int]] = []
        self._links: list[int] = []
        self.leaves: list[Leaf] = []
        # By leaf: those whose hits undo its earlier ones, as a map's key does when it comes again.
        self._undone_by: dict[int, list[int]] = defaultdict(list)
        self._has_items = False  # else they are in JSON text, if anywhere

    @property
    def missing(self) -> list[str]:
        wants = [want for leaf in self.leaves for want in leaf.wants]
        reached = {want.field for want in wants}
        if any(map(self._is_each, wants)):
            reached |= set(self.fields.of_items)
        elif self._has_items:
            reached.add(str(self.fields.each))
        return [name for name in self._names() if name not in reached]

    @property
    def members(self) -> list[tuple[str, Member]]:
        """The job's fields, each with any field of the schema that it is read from."""
        return [(w.field, w.member) for leaf in self.leaves for w in leaf.wants if w.member]

    def scan(self, data: Bytes, starts: Integers, ends: Integers, faults: Bytes) -> Table:
        """Records that already have a fault keep it."""
        faults, counts = faults.copy(), np.zeros(len(faults), np.int64)
        hits = np.empty((2 * int((ends - starts).sum()) + 2 * len(faults) + 2, 4), np.int64)
        stack = np.zeros((MAX_DEPTH, 3), np.int64)
        found = self._walk((data, starts, ends, faults), (stack, counts, hits))
        fields, items = self.fields, int(np.minimum(counts, self.fields.max_items).sum())
        layers = self._layers(data, hits[:found])
        cells = {name: overlaid(len(faults), layers[name, False]) for name in fields.in_value}
        if not self._has_items:
            return with_items(Table(faults, cells), fields)
        in_items = {name: overlaid(items, layers[name, True]) for name in fields.of_items}
        listed = Items(counts, np.zeros(items, np.uint8), in_items)
        return with_items(Table(faults, cells), fields, listed)

    @abstractmethod
    def _walk(self, records: Spans, outputs: Outputs) -> int:
        """Calls the kernel, and returns the number of hits."""

    def _names(self) -> tuple[str, ...]:
        return *self.fields.in_value, *self.fields.of_items

    def _wants(self) -> list[Want]:
        return [
            Want(name, "" if name == WHOLE_VALUE else name, of_item)
            for names, of_item in ((self.fields.in_value, False), (self.fields.of_items, True))
            for name in names
        ]

    def _is_each(self, want: Want) -> bool:
        return want.field == self.fields.each and not want.of_item

    def _settle(self, root: int) -> None:
        self._arrays = np.array(self._nodes), np.array(self._links, np.int64), root

    def _node(self, operation: int, argument: int = 0, count: int = 0, leaf: int = -1) -> int:
        self._nodes.append((operation, argument, count, leaf))
        return len(self._nodes) - 1

    def _linked(self, links: Iterable[int]) -> int:
        first = len(self._links)
        self._links += list(links)
        return first

    def _keys_linked(self, nodes: Mapping[str, int], *before: int) -> int:
        return self._linked([*before, *key_links(nodes)])

    def _leaf(self, leaf: Leaf, is_text: bool = False) -> int:
        """Only text has parts, in JSON, and only there can `each` name a single value."""
        holds_items = any(map(self._is_each, leaf.wants))
        wants = [want for want in leaf.wants if not (holds_items and want.of_item)]
        wants = [want for want in wants if is_text or not (want.path or self._is_each(want))]
        self.leaves.append(replace(leaf, wants=wants))
        return len(self.leaves) - 1

    def _undo(self, undone: range, by: Iterable[int], wants: Iterable[Want]) -> None:
        """Not where `wants` lead to the items, whose hits have other owners."""
        by = [] if any(map(self._is_each, wants)) else list(by)
        for number in undone if by else ():
            self._undone_by[number] += by

    def _of_list(self, wants: Sequence[Want]) -> tuple[list[Want], bool]:
        """What is wanted of a list's items, and whether they are the events."""
        if any(self._is_each(want) and not (want.path or want.in_list) for want in wants):
            self._has_items = True
            return [want for want in wants if want.of_item], True
        whole = (want for want in wants if not (want.path or want.in_list))
        return [want._replace(in_list=True) for want in whole], False

    def _offer(self, wants: Sequence[Want], names: Iterable[str]) -> None:
        for want in wants[:1]:
            prefix = want.field.removesuffix(want.path).removesuffix(".")
            self.offered |= dict.fromkeys(f"{prefix}.{name}".lstrip(".") for name in names)

    def _layers(self, data: Bytes, hits: Integers) -> Mapping[tuple[str, bool], list[Layer]]:
        ends, columns = np.zeros(len(self.leaves), np.int64), np.empty((4, len(hits)), np.int64)
        sort_by_leaf(hits, ends, columns)
        own = np.split(columns, ends[:-1], axis=1)
        undoing = {number: [own[n][:2] for n in by] for number, by in self._undone_by.items()}
        for number, others in undoing.items():
            own[number] = _after_the_last(own[number], *np.concatenate(others, axis=1))
        zeros = {n: own[at][1] for at, leaf in enumerate(self.leaves) for n in leaf.implied}
        layers: dict[tuple[str, bool], list[Layer]] = defaultdict(list)
        lists: dict[tuple[str, bool], list[tuple[Integers, Leaf]]] = defaultdict(list)
        for number, leaf in enumerate(self.leaves):
            if not (leaf.wants and leaf.read):
                continue
            places, owners, a, b = own[number]
            if number in zeros and not np.array_equal(holders := zeros[number], owners):
                owners = np.append(holders, owners)
                a, b = (np.append(np.zeros_like(holders), each) for each in (a, b))
            parts = {name: _part(data, own[n], owners) for name, n in leaf.parts.items()}
            for name, path, of_item, in_list, _ in leaf.wants if len(owners) else ():
                if in_list:
                    lists[name, of_item].append((places, leaf))
                    continue
                uses = name in self.fields.keys, name in self.fields.vectors and not path
                cells = leaf.read(Found(data, a, b, parts, *uses))
                cells = inside(cells, [path])[path] if path else cells
                layers[name, of_item].append((owners, cells))
        for wanted, found in lists.items():
            layers[wanted].append(_lists(hits, found))
        return layers


def readable_names(trees_for: Callable[[Fields], Sequence[SchemaTree]]) -> list[str]:
    """The dotted names of the values in some schemas, down to the fourth level."""
    names: list[str] = []
    for _ in range(4):
        trees = trees_for(Fields(keys=("?", *(f"{name}.?" for name in names))))
        names = list(dict.fromkeys(name for tree in trees for name in tree.offered))[:1000]
    missing = [set(tree.missing) for tree in trees_for(Fields(keys=tuple(names)))]
    return [name for name in names if not all(name in each for each in missing)]


def _after_the_last(hits: Integers, places: Integers, owners: Integers) -> Integers:
    """Those of a leaf's hits that none of these others follows, for the same owner."""
    last = np.zeros(max(hits[1].max(initial=0), owners.max(initial=0)) + 1, np.int64)
    np.maximum.at(last, owners, places)
    return hits[:, hits[0] >= last[hits[1]]]


def _part(data: Bytes, hits: Integers, owners: Integers) -> Found:
    _, holders, a, b = hits
    spans = np.zeros((2, max(owners.max(initial=0), holders.max(initial=0)) + 1), np.int64)
    spans[0, holders], spans[1, holders] = a, b
    return Found(data, spans[0, owners], spans[1, owners], {})


def _lists(hits: Integers, found: Sequence[tuple[Integers, Leaf]]) -> Layer:
    """Each owner's numbers, in order. Any other item is null."""
    values = [
        leaf.numbers(hits[places, 2]) if leaf.numbers else np.full(len(places), np.nan)
        for places, leaf in found
    ]
    places = np.concatenate([places for places, _ in found])
    order = np.argsort(places, kind="stable")
    owners, firsts = np.unique(hits[places[order], 1], return_index=True)
    offsets = np.append(firsts, len(order)).astype(np.int32)
    with np.errstate(invalid="ignore"):  # a signalling NaN
        items = np.concatenate(values, dtype=np.float64)[order]
    return owners, typed.cells_of(pa.ListArray.from_arrays(offsets, items))
