"""Filters such as `origin=JFK,LGA and delay=15..60`, as text or as a mapping."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushsketch.sketches.workload.domain import Attribute, Bins, Categories, Domain
from hushsketch.support.errors import QueryError
from hushsketch.support.keys import canonical_key

EVERYTHING = "total"

# For each attribute, the runs [start, end) of bins or categories that a filter keeps.
Runs = Sequence[Sequence[Sequence[int]]]

_BARE = r'[^\s,=!"]+'
_WORD = rf'(?:"(?:[^"\\]|\\.)*"|{_BARE})'
_CLAUSE = re.compile(
    rf"({_WORD})\s*(!?=)\s*({_WORD}(?:\s*,\s*{_WORD})*)(?:\s+and\s+(?=\S)|\Z)", re.IGNORECASE
)


def parse_filter(domain: Domain, condition: str | Mapping[str, Any]) -> Runs:
    masks = [np.ones(size, bool) for size in domain.shape]
    if isinstance(condition, str):
        for name, negated, words in _clauses(condition):
            axis = domain.axis(name)
            masks[axis] &= _mask(domain.attributes[axis], words) ^ negated
    else:
        for name, choice in condition.items():
            axis = domain.axis(name)
            attribute = domain.attributes[axis]
            several = isinstance(attribute, Categories) and isinstance(choice, list | tuple)
            masks[axis] = _mask(attribute, choice if several else [choice])
    steps = (np.diff(mask, prepend=False, append=False) for mask in masks)
    return [np.flatnonzero(step).reshape(-1, 2).tolist() for step in steps]


def parse_names(text: str) -> list[str]:
    if not re.fullmatch(rf"\s*{_WORD}(?:\s*,\s*{_WORD})*\s*", text):
        raise QueryError(
            f"{text!r} is not a list of attributes; write them as in origin,delay, "
            'and put "odd names" in double quotes'
        )
    return [_unquoted(word) for word in re.findall(_WORD, text)]


def filter_row(domain: Domain, runs: Runs) -> NDArray[np.bool_]:
    masks = [np.zeros(size, bool) for size in domain.shape]
    for mask, kept in zip(masks, runs, strict=True):
        for start, end in kept:
            mask[start:end] = True
    return reduce(np.logical_and.outer, masks).ravel()


def clause_text(attribute: Attribute, start: int, end: int) -> str:
    """The clause that keeps one run, as `parse_filter` reads it."""
    if isinstance(attribute, Bins):
        choice = "..".join(canonical_key(float(attribute.edges[i])) for i in (start, end))
    else:
        choice = ",".join(map(_quoted, attribute.values[start:end]))
    return f"{_quoted(attribute.name)}={choice}"


def _clauses(text: str) -> list[tuple[str, bool, list[str]]]:
    text = text.strip()
    if text == EVERYTHING:
        return []
    clauses: list[tuple[str, bool, list[str]]] = []
    position = 0
    while position < len(text) or not clauses:
        match = _CLAUSE.match(text, position)
        if not match:
            raise QueryError(
                f"{text!r} is not a filter; write clauses such as origin=JFK,LGA or origin!=JFK "
                'or delay=15..60, join them with `and`, and put "odd names" in double quotes'
            )
        words = [_unquoted(word) for word in re.findall(_WORD, match[3])]
        clauses.append((_unquoted(match[1]), match[2] == "!=", words))
        position = match.end()
    return clauses


def _mask(attribute: Attribute, choices: Sequence[Any]) -> NDArray[np.bool_]:
    mask = np.zeros(attribute.size, bool)
    for choice in choices:
        kept = _bins(attribute, choice) if isinstance(attribute, Bins) else attribute.index(choice)
        mask[kept] = True
    return mask


def _bins(attribute: Bins, pair: object) -> slice:
    if isinstance(pair, str) and ".." in pair:
        pair = [bound or None for bound in pair.split("..")]
    if not isinstance(pair, list | tuple) or len(pair) != 2:
        raise QueryError(
            f"{attribute.name} is numeric, so it takes a range, not {pair!r}; "
            "write LOW..HIGH in text, or [LOW, HIGH] in a mapping"
        )
    start = 0 if pair[0] is None else attribute.edge_index(pair[0])
    end = attribute.size if pair[1] is None else attribute.edge_index(pair[1])
    if start >= end:
        raise QueryError(f"this range of {attribute.name} holds no bin; put the lower edge first")
    return slice(start, end)


def _quoted(word: str) -> str:
    plain = re.fullmatch(_BARE, word) and word.isprintable()
    return word if plain else json.dumps(word, ensure_ascii=not word.isprintable())


def _unquoted(word: str) -> str:
    try:
        return json.loads(word) if word.startswith('"') else word
    except ValueError:
        raise QueryError(f"{word} is badly quoted; escape it as a JSON string") from None
