"""A ledger's records, each one line of JSON. The format is specified in docs/kafka.md.

A claim holds no digest of its summary: a claim that loses would then tell something of a second
noisy copy, which is never published.
"""

import re
from collections.abc import Callable
from typing import Any

import orjson

from hushsketch.core.edit_terms import term_start
from hushsketch.privacy.publication.claims import Claim
from hushsketch.privacy.publication.ledger import LedgerEdit, LedgerHeader
from hushsketch.support.errors import FormatError
from hushsketch.support.packing import MALFORMED, expect

VERSION = 1
_EDIT_VERSION = 2  # so that a hushsketch that knows no edits stops at one
NEW_SINK = "use a new sink with a `time.start` after the last published budget period"

_CLAIM_START = b'{"version":1,"type":"claim"'
# These lie at the start, in the middle and at the end of a claim.
_TRACES = re.compile(rb'"type": *"(?:claim|header|edit)"|"release_id"|"periods"')


LedgerRecord = LedgerHeader | LedgerEdit | Claim


def encode(record: LedgerRecord) -> bytes:
    fields: dict[str, Any]
    if isinstance(record, LedgerEdit):
        fields = {"version": _EDIT_VERSION, "type": "edit", "terms": dict(record.terms)}
    elif isinstance(record, LedgerHeader):
        fields = {"type": "header", "identity": record.identity, "terms": dict(record.terms)}
    else:
        fields = {"type": "claim", **record.written()}
    line = orjson.dumps({"version": VERSION, **fields}, option=orjson.OPT_SERIALIZE_NUMPY)
    # A record that reads back differently would close the sink, or lose its window, for good.
    if decode(line, "the new ledger record") != record:
        raise TypeError(f"the ledger can't hold {record}")
    return line


def decode(line: bytes, place: str, checksummed: bool = False) -> LedgerRecord | None:
    """None for a stray record, which no job wrote and under which nothing was published.

    Whatever might once have been a claim is refused, since to skip it could publish its window
    again. Where storage has no checksum, that includes all that isn't text.
    """
    try:
        fields = orjson.loads(line)
        known = _EDIT_VERSION if fields.get("type") == "edit" else VERSION
        if expect(fields["version"], int) <= known:
            return _READERS[fields["type"]](fields)
    except MALFORMED:
        cut_claim = line and _CLAIM_START.startswith(line)
        if not (cut_claim or _TRACES.search(line)) and (checksummed or _is_text(line)):
            return None
        raise FormatError(
            f"{place} is damaged, so there is no telling what has been published; "
            f"restore the ledger from a backup, or {NEW_SINK}"
        ) from None
    raise FormatError(
        f"{place} has format version {fields['version']}, newer than the {known} that this "
        f"hushsketch reads; upgrade hushsketch, or if no newer one wrote it, {NEW_SINK}"
    )


def _header(fields: dict[str, Any]) -> LedgerHeader:
    return LedgerHeader(expect(fields["identity"], str), _terms(fields))


def _terms(fields: dict[str, Any]) -> dict[str, str]:
    for name in fields["terms"]:
        term_start(name)
    return {name: expect(digest, str) for name, digest in fields["terms"].items()}


_READERS: dict[str, Callable[[dict[str, Any]], LedgerRecord]] = {
    "edit": lambda fields: LedgerEdit(_terms(fields)),
    "header": _header,
    "claim": Claim.from_written,
}


def _is_text(line: bytes) -> bool:
    return "".join(line.decode(errors="surrogateescape").split()).isprintable()
