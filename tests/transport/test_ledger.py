import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushsketch.privacy.publication.claims import Claim, Release
from hushsketch.privacy.publication.ledger import Ledger, LedgerHeader, Outcome
from hushsketch.support.errors import FormatError
from hushsketch.transport.ledger_format import decode, encode
from hushsketch.transport.publisher import open_publisher
from tests.transport.support import TERMS, claim

GOLDEN = Path(__file__).parents[1] / "golden" / "ledger-v1.jsonl"


def valid_ids(*claims):
    ledger = Ledger()
    for each in claims:
        ledger.add(each)
    return [each.release_id for each in ledger.valid]


def test_the_first_claim_of_a_window_wins_in_each_tier():
    claims = claim(0, "a"), claim(0, "b"), claim(0, "a"), claim(0, "c", tier=1), claim(1, "d")
    assert valid_ids(*claims) == ["a", "c", "d"]


def test_a_period_belongs_to_the_run_that_began_it():
    assert valid_ids(
        claim(0, "a0", None, (0, 0)),
        claim(1, "b1", None, (0, 0)),
        claim(1, "a1", "a0", (0, 0)),
        claim(2, "fork", "a0", (0, 0)),
        claim(3, "b3", "b1", (1, 1)),
        claim(4, "a4", "a1", (1, 1)),
    ) == ["a0", "a1", "b3"]


def test_a_backfill_cannot_reach_into_a_period_of_another_run():
    assert valid_ids(
        claim(2, "live", None, (5, 7)),
        claim(0, "back0", None, (1, 3)),
        claim(1, "back1", "back0", (3, 5)),
    ) == ["live", "back0"]


def test_a_claim_may_span_any_number_of_periods():
    assert valid_ids(claim(0, "a", None, (-(2**62), 2**62)), claim(1, "b", None, (7, 7))) == ["a"]


def random_log(random):
    log = []
    for number in range(25):
        first = random.randrange(12)
        periods = None if random.random() < 0.2 else (first, first + random.randrange(4))
        previous = random.choice([None, *(each.release_id for each in log[-4:])])
        log.append(claim(random.randrange(20), str(number), previous, periods, random.randrange(2)))
    return log


@settings(max_examples=200)
@given(st.randoms(use_true_random=True).map(random_log))
def test_the_rules_agree_with_a_period_by_period_reading(log):
    expected, windows, latest = [], set(), {}
    for each in log:
        span = range(each.periods[0], each.periods[1] + 1) if each.periods else ()
        periods = [(each.tier, period) for period in span]
        owned = all(latest.get(period, each.previous) == each.previous for period in periods)
        if owned and (each.tier, each.start) not in windows:
            windows.add((each.tier, each.start))
            latest |= dict.fromkeys(periods, each.release_id)
            expected.append(each.release_id)
    assert valid_ids(*log) == expected


@pytest.mark.parametrize(
    "record",
    [
        LedgerHeader("id", {"sketches.naïve\nname": "digest"}),
        Claim(0, None, None, "r", None, None),
        Claim(2, -5, np.int64(2**62), "r", "q", (np.int64(-1), 3)),
    ],
)
def test_records_round_trip_on_one_line(record):
    assert b"\n" not in encode(record)
    assert decode(encode(record), "here") == record


@pytest.mark.parametrize(
    "line",
    [
        b"\xff",
        b"\0" * 120,
        b'{"version":1,"type":"header","identity":"a","terms":[]}',
        encode(claim(0)).replace(b'"tier":0', b'"tier":"0"'),
        encode(claim(0, periods=(1, 2))).replace(b"[1,2]", b"[2,1]"),
    ],
)
def test_a_damaged_record_is_refused(line):
    with pytest.raises(FormatError, match="here is damaged"):
        decode(line, "here")


def test_no_cut_or_overwritten_claim_passes_for_a_stray():
    line = encode(claim(0, "a" * 32))
    cuts = [line[:end] for end in range(1, len(line))]
    holes = [line[:at] + b"?" * 60 + line[at + 60 :] for at in range(len(line) - 60)]
    for damaged in cuts + holes:
        with pytest.raises(FormatError, match=r"is damaged.* or use a new sink"):
            decode(damaged, "here", checksummed=True)


@pytest.mark.parametrize("line", [b"", b"[]", "na\u00efve\t".encode(), b'{"version":1,"type":"a"}'])
def test_a_stray_record_is_no_claim(line):
    assert decode(line, "here") is None


def test_the_last_header_before_the_first_claim_gives_the_terms():
    ledger, first, second = Ledger(), {"time": "1"}, {"time": "2", "input": "1"}
    assert ledger.needs_header(first) and not ledger.accounts_for(sink_is_used=True)
    ledger.add_header(LedgerHeader("a", first))
    assert not ledger.needs_header(first) and ledger.needs_header(second)
    ledger.add_header(LedgerHeader("b", second))
    ledger.add(claim(0))
    ledger.add_header(LedgerHeader("c", first))
    assert ledger.header == LedgerHeader("a", second) and ledger.accounts_for(sink_is_used=True)
    assert not ledger.needs_header(first) and ledger.changed_terms(first) == ["input", "time"]


def test_records_are_written_as_version_1_wrote_them():
    for line in GOLDEN.read_bytes().splitlines():
        assert encode(decode(line, "here")) == line
    pending = Release(Claim(1, 0, 3_600_000, "r1", "r0", (0, 2)), b"summary")
    stored = GOLDEN.with_name("pending-release-v1.bin").read_bytes()
    assert pending.to_bytes() == stored and Release.from_bytes(stored) == pending


def test_a_newer_record_asks_for_an_upgrade():
    with pytest.raises(FormatError, match="upgrade hushsketch"):
        decode(b'{"version":2}', "here")


def test_the_golden_ledger_still_gives_its_verdicts(tmp_path):
    shutil.copy(GOLDEN, tmp_path / "ledger.jsonl")
    with open_publisher(tmp_path, TERMS) as publisher:
        assert publisher.identity == "5f0c1d9e7b3a48c2a6e4d8f1029b7c35"
        assert [each.release_id for each in publisher.claims()] == ["a0", "a1", "r0", "b3"]
        for attempt, outcome in [
            (claim(0, "c0", None, (0, 0)), Outcome.ALREADY_PUBLISHED),
            (claim(2, "c2", "c1", (0, 0)), Outcome.PERIOD_SPENT),
            (claim(1, "a1", "a0", (0, 0)), Outcome.PUBLISHED),
            (claim(4, "b4", "b3", (1, 1)), Outcome.PUBLISHED),
        ]:
            assert publisher.publish(Release(attempt, b"summary")) is outcome
