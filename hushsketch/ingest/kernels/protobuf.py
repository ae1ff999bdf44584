"""Walks Protobuf's wire format, and notes where the wanted values are.

An unwanted field is passed over by its length. Each turn takes a byte or more, and only a map's
entry is read twice, so time and hits are linear in a value's size.
"""

from hushsketch.core.compiled import helper, kernel
from hushsketch.ingest.cells import MALFORMED, SOUND, TOO_DEEP, Bytes, Integers, Spans
from hushsketch.ingest.kernels.wire import (
    FAILED,
    NONE,
    Outputs,
    Tree,
    little_endian,
    node_for_key,
    varint,
    zigzag,
)

# The wire types. Those of values are operations too.
VARINT, FIXED64, BYTES, _START_GROUP, _END_GROUP, FIXED32 = range(6)
# MESSAGE   argument and count: in `links`, each wanted field's number, node and label
# MAP       argument and count: its wanted keys in `links`, whose nodes are entries
MESSAGE, MAP = 6, 7
SINGLE, REPEATED, ITEMS = range(3)  # labels
INDEX_BITS, _MOST_INDEXES = 12, 5
UNNAMED = 0


@helper
def _value(data: Bytes, at: int, end: int, wire: int) -> tuple[int, int]:
    """The number, or where the bytes start; and where the value ends, or FAILED."""
    if wire in (VARINT, BYTES):
        value, at = varint(data, at, end)
        if wire == VARINT:
            return value, at
        return at, (at + value if at != FAILED and 0 <= value <= end - at else FAILED)
    if wire in (_START_GROUP, _END_GROUP):
        return 0, at
    size = 8 if wire == FIXED64 else 4
    if wire > FIXED32 or size > end - at:
        return 0, FAILED
    return little_endian(data, at, size), at + size


@helper
def _key_of_entry(data: Bytes, at: int, end: int) -> tuple[int, int]:
    start, stop = 0, 0
    while 0 <= at < end:
        tag, at = varint(data, at, end)
        if at != FAILED:
            a, at = _value(data, at, end, tag & 7)
            if tag == 1 << 3 | BYTES and at != FAILED:
                start, stop = a, at
    return start, stop


@kernel
def walk(records: Spans, tree: Tree, most: int, outputs: Outputs) -> int:
    """Returns the number of hits. `counts` gets each record's items, of which `most` are read."""
    data, starts, ends, faults = records
    nodes, links, root = tree
    stack, counts, hits = outputs
    found, items = 0, 0
    for row in range(len(faults)):
        if faults[row] != SOUND:
            continue
        found_before, items_before = found, items
        node, at, end, owner = root, starts[row], ends[row], row
        depth, groups, label, fault = 0, 0, SINGLE, MALFORMED
        hits[found, 0], hits[found, 1], hits[found, 2], hits[found, 3] = nodes[root, 3], row, 0, 0
        found += 1
        while found + len(faults) - row < len(hits):
            if at == end:
                if groups:
                    break
                if depth == 0:
                    fault = SOUND
                    break
                depth -= 1
                node, end, owner = stack[depth, 0], stack[depth, 1], stack[depth, 2]
                continue
            child, wire = node, nodes[node, 0]  # as within a packed field
            if wire == MESSAGE:
                tag, at = varint(data, at, end)
                if at == FAILED or not 8 <= tag < 1 << 32:
                    break
                child, wire = NONE, tag & 7
                groups += (wire == _START_GROUP) - (wire == _END_GROUP)
                for link in range(nodes[node, 1], nodes[node, 1] + 3 * nodes[node, 2], 3):
                    if links[link] == tag >> 3 and groups == 0:
                        child, label = links[link + 1], links[link + 2]
            a, at = _value(data, at, end, wire)
            if at == FAILED or groups < 0:
                break
            if child == NONE:
                continue

            operation, holder = nodes[child, 0], owner
            expected = BYTES if operation >= MESSAGE else operation
            packed = wire == BYTES and expected != BYTES and label != SINGLE
            if not packed:
                if wire != expected:  # which makes it an unknown field
                    continue
                if operation == MAP:
                    start, stop = _key_of_entry(data, a, at)
                    first, count = nodes[child, 1], nodes[child, 2]
                    child = node_for_key(data, start, stop, links, first, count, NONE)
                    if child == NONE:
                        continue
                if label == ITEMS:
                    counts[row] += 1
                    if counts[row] > most:
                        continue
                    holder = items
                    items += 1
                hits[found, 0], hits[found, 1] = nodes[child, 3], holder
                hits[found, 2], hits[found, 3] = a, at
                found += 1
            if packed or operation >= MESSAGE:
                if depth == len(stack):
                    fault = TOO_DEEP
                    break
                stack[depth, 0], stack[depth, 1], stack[depth, 2] = node, end, owner
                depth += 1
                node, at, end, owner = child, a, at, holder
        faults[row] = fault
        if fault != SOUND:
            found, items, counts[row] = found_before, items_before, 0
    return found


@kernel
def read_indexes(data: Bytes, starts: Integers, ends: Integers, paths: Integers) -> None:
    """Confluent's frame goes on with the place of the message's type in its file.

    Moves `starts` past that. A path holds each index plus 1 in INDEX_BITS bits, or is FAILED.
    """
    for row in range(len(starts)):
        count, at = zigzag(data, starts[row], ends[row])
        path = 0 if count else 1  # no indexes mean the first message
        if at == FAILED or not 0 <= count <= _MOST_INDEXES:
            path = FAILED
        while count and path != FAILED:
            index, at = zigzag(data, at, ends[row])
            sound = at != FAILED and 0 <= index < (1 << INDEX_BITS) - 1
            path = path << INDEX_BITS | index + 1 if sound else FAILED
            count -= 1
        paths[row] = path
        if path != FAILED:
            starts[row] = at


@kernel
def read_ranks(data: Bytes, starts: Integers, ends: Integers, ranks: Integers) -> None:
    """Glue's frame goes on with the rank of the type's full name. Moves `starts` past that."""
    for row in range(len(starts)):
        rank, at = varint(data, starts[row], ends[row])
        ranks[row], starts[row] = (FAILED, starts[row]) if at == FAILED else (rank, at)


@kernel
def read_type_names(
    data: Bytes, starts: Integers, ends: Integers, names: Integers, count: int, labels: Integers
) -> None:
    """Apicurio may put first a length, and a message whose field 1 is the type's name.

    Moves `starts` past that. A label is one from `names`, or `count` + 1, or else UNNAMED.
    """
    for row in range(len(starts)):
        size, at = varint(data, starts[row], ends[row])
        labels[row] = UNNAMED
        if at == FAILED or not 2 < size <= ends[row] - at or data[at] != 1 << 3 | BYTES:
            continue
        start, end = _value(data, at + 1, at + size, BYTES)
        is_name = end == at + size
        for place in range(start, end):
            is_name &= ord("0") <= data[place] <= ord("z")
        if is_name:
            labels[row] = node_for_key(data, start, end, names, 0, count, count + 1)
            starts[row] = end
