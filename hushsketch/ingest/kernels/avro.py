"""Walks Avro's binary encoding, and notes where the wanted values are.

Every node that a record or an array refers to takes at least one byte, and the stack is bounded,
so time and hits are linear in a value's size, whatever counts and lengths it claims.
"""

from hushsketch.core.compiled import kernel
from hushsketch.ingest.cells import MALFORMED, SOUND, TOO_DEEP, Spans
from hushsketch.ingest.kernels.wire import (
    FAILED,
    NONE,
    Outputs,
    Tree,
    little_endian,
    node_for_key,
    zigzag,
)

# INTEGER   count: how many symbols an enum has, or 0
# BYTES     a length, and then that many bytes
# UNION     argument and count: its branches in `links`
# FIXED     argument: its size. A WORD is read as a little-endian number too.
# RECORD    argument and count: its fields in `links`
# ARRAY     argument: its items' node. Those of ITEMS are events.
# MAP       argument: in `links`, its values' node and then `count` wanted keys
INTEGER, BYTES, UNION, FIXED, WORD, RECORD, ARRAY, ITEMS, MAP = range(9)
NOTHING = 0  # the node of every type that takes no bytes


@kernel
def walk(
    records: Spans, tree: Tree, most: int, outputs: Outputs, needed: int, chained: bool
) -> int:
    """Returns the number of hits. `counts` gets each record's items, of which `most` are read.

    Unless `needed` is NONE, a record may end after that many of its fields, or go on after all.
    If records are `chained`, each starts where the last ended, and `ends` is set to where it does.
    """
    data, starts, ends, faults = records
    nodes, links, root = tree
    stack, counts, hits = outputs
    found, items = 0, 0
    for row in range(len(faults)):
        if faults[row] != SOUND:
            continue
        at, end = (ends[row - 1] if chained and row else starts[row]), ends[row]
        found_before, items_before = found, items
        node, depth, owner, fault = root, 0, row, MALFORMED
        while node != NONE:
            operation, argument, count = nodes[node, 0], nodes[node, 1], nodes[node, 2]
            a, b = at, at
            if operation <= UNION:
                a, at = zigzag(data, at, end)
                if at == FAILED or (count and not 0 <= a < count):
                    break
                if operation == UNION:
                    node = links[argument + a]
                    continue
                if operation == BYTES:
                    if not 0 <= a <= end - at:
                        break
                    a, at = at, at + a
                    b = at
            elif operation <= WORD:
                if argument > end - at:
                    break
                b = at = at + argument
                if operation == WORD:
                    a = little_endian(data, a, argument)
            elif depth == len(stack):
                fault = TOO_DEEP
                break
            else:
                stack[depth, 0], stack[depth, 1] = node, 0
                depth += 1
            if nodes[node, 3] != NONE and owner != NONE:
                if found == len(hits):
                    break
                hits[found, 0], hits[found, 1] = nodes[node, 3], owner
                hits[found, 2], hits[found, 3] = a, b
                found += 1

            node = NONE
            while depth and node == NONE:
                parent, position = stack[depth - 1, 0], stack[depth - 1, 1]
                operation, argument, count = nodes[parent, 0], nodes[parent, 1], nodes[parent, 2]
                if operation == RECORD:
                    if position == count or (at == end and depth == 1 and 0 <= needed <= position):
                        depth -= 1
                    else:
                        node, stack[depth - 1, 1] = links[argument + position], position + 1
                    continue
                if operation == ITEMS:
                    owner = row
                if position == 0:  # what is left of this block
                    position, at = zigzag(data, at, end)
                    if position < 0:
                        position, at = -position, zigzag(data, at, end)[1]
                    if at == FAILED or position < 0:
                        break
                    if position == 0:
                        depth -= 1
                    if position == 0 or (operation != MAP and argument == NOTHING):
                        continue
                node, stack[depth - 1, 1] = argument, position - 1
                if operation == MAP:
                    length, at = zigzag(data, at, end)
                    if at == FAILED or not 0 <= length <= end - at:
                        node = NONE
                        break
                    usual = links[argument]
                    node = node_for_key(data, at, at + length, links, argument + 1, count, usual)
                    at += length
                elif operation == ITEMS:
                    counts[row] += 1
                    owner = items if counts[row] <= most else NONE
                    items += owner != NONE
            if node == NONE and depth == 0 and (at == end or chained or needed != NONE):
                fault = SOUND
        faults[row] = fault
        if fault != SOUND:
            found, items, counts[row] = found_before, items_before, 0
        if chained:
            if fault != SOUND:
                break
            ends[row] = at
    return found
