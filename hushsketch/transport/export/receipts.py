"""Records of what an export has put in a topic, which outlast that topic's retention.

A receipt, version 2, is a JSON object: `version`, the topic's `topic_id`, the summary's `job`,
`start`, `end`, `tier` and `summary_id`, and its `questions` as pairs of a sketch and what was
asked. Version 1 has no `summary_id`.
"""

from collections.abc import Iterator
from itertools import groupby

import orjson

from hushsketch.support.errors import FormatError
from hushsketch.support.instants import from_millis, to_millis
from hushsketch.support.packing import MALFORMED, expect
from hushsketch.transport.export.written import (
    Asking,
    Written,
)

_VERSION = 2


def receipts_for(written: Written, topic_id: str) -> Iterator[bytes]:
    for (job, start, end, tier, summary_id), group in groupby(
        written, lambda a: (a.job, a.start, a.end, a.tier, written[a])
    ):
        fields = {
            "version": _VERSION,
            "topic_id": topic_id,
            "job": job,
            "start": start and to_millis(start),
            "end": end and to_millis(end),
            "tier": tier,
            "summary_id": summary_id,
            "questions": [[each.sketch, each.asked] for each in group],
        }
        yield orjson.dumps(fields)


def askings_in(receipt: bytes, topic_id: str, place: str) -> Written:
    """Nothing, if the topic has been deleted and made again since."""
    try:
        fields = orjson.loads(receipt)
        if fields["version"] not in (1, _VERSION):
            raise ValueError("another version")
        start, end = (
            None if fields[k] is None else from_millis(fields[k]) for k in ("start", "end")
        )
        summary = expect(fields["job"], str), start, end, expect(fields["tier"], int)
        askings = [Asking(*summary, expect(s, str), expect(q, str)) for s, q in fields["questions"]]
        summary_id = None if fields["version"] == 1 else expect(fields["summary_id"], str)
        return dict.fromkeys(askings, summary_id) if fields["topic_id"] == topic_id else {}
    except MALFORMED:
        raise FormatError(
            f"{place} is no receipt that this hushsketch reads, so there is no telling what has "
            "been exported; upgrade hushsketch, or export to a new topic"
        ) from None
