import json
from pathlib import Path

import numpy as np
import pytest

from hushsketch.ingest.batch import Parsed, Records
from hushsketch.ingest.parser import Parser
from hushsketch.support.errors import FormatError
from tests.ingest.reading import VECTOR, WEIGHTED, make_job, rows

GOLDEN = Path(__file__).parents[1] / "golden" / "event-batch-v1.bin"
RECORDS = [
    {"ts": 1, "u": 1, "k": "é", "n": 2, "x": [1, 2], "c": "b", "other": "secret"},
    {"ts": 2, "u": 2, "k": 2.5, "n": -1},
    {"ts": 3, "u": 3, "x": [3, 4], "c": "a"},
]


def batch(unit="u"):
    labelled = {**VECTOR, "label": {"field": "c", "values": ["a", "b"]}}
    parser = Parser(make_job(WEIGHTED, labelled, time={}, unit=unit))
    return parser.parse_records(Records.of([json.dumps(r).encode() for r in RECORDS]))[0]


@pytest.mark.parametrize("unit", ["u", None])
@pytest.mark.parametrize("chosen", [[], [1], [2, 0, 1]])
def test_bytes_round_trip_and_hold_only_the_columns(unit, chosen):
    parsed = batch(unit)[np.array(chosen, int)]
    assert rows(Parsed.from_bytes(parsed.to_bytes())) == rows(parsed)
    assert b"secret" not in parsed.to_bytes()


def test_concatenation_keeps_the_order():
    parsed = batch()
    parts = [parsed[2:], parsed[:0], Parsed.from_bytes(parsed[::2].to_bytes())]
    assert rows(Parsed.concatenate(parts)) == [rows(parsed)[n] for n in (2, 0, 2)]


def test_a_stored_batch_is_still_read():
    stored = rows(Parsed.from_bytes(GOLDEN.read_bytes(), stored=True))
    assert stored == rows(batch())
    assert [row["a"] for row in stored] == [["é", 2], ["2.5", -1], None]


def test_a_damaged_batch_is_refused():
    with pytest.raises(FormatError, match="cut short"):
        Parsed.from_bytes(GOLDEN.read_bytes()[:-5], stored=True)
