"""A sink too large to read at once gives the same answers, and fetches only what is asked."""

import pickle
import random
import warnings
from contextlib import nullcontext
from functools import cache
from itertools import chain
from types import SimpleNamespace

import pytest
from kafka import TopicPartition

import hushsketch as hs
from hushsketch.cli import report
from hushsketch.cli.main import main
from hushsketch.privacy.publication.claims import Claim
from hushsketch.reading import catalog
from hushsketch.reading import folder as folders
from hushsketch.reading import topic as topic_reading
from hushsketch.summary.codec import peek
from hushsketch.support.instants import to_millis
from hushsketch.transport import chunks, clients, ledger_format, topics
from hushsketch.transport.address import parse_address
from hushsketch.transport.sink import window_name
from tests.summary.made_up import day, payload
from tests.summary.published import payloads
from tests.transport.support import send

DAYS = 200


@cache
def in_order(days=DAYS):
    """Days, rollups of 7 and 30 that don't nest, and a span of 3 that slides."""
    spans = [
        (end - length, end, tier)
        for end in range(1, days + 1)
        for tier, (length, step) in enumerate([(1, 1), (7, 7), (30, 30), (3, 1)])
        if end % step == 0 and end >= length
    ]
    return tuple(payload(*span) for span in spans)


def claim_of(summary):
    heading = peek(summary)
    return Claim(heading.tier, to_millis(heading.start), to_millis(heading.end), "id", None, None)


def name_of(summary):
    return window_name(claim_of(summary))


def without(summaries, first, last):
    return [each for each in summaries if not day(first) < peek(each).end <= day(last)]


class Folder:
    def __init__(self, request):
        self.path = request.getfixturevalue("tmp_path")
        self.uri, self.fetched = str(self.path), []
        read = folders.file_content
        request.getfixturevalue("monkeypatch").setattr(
            folders, "file_content", lambda path: self.fetched.append(path) or read(path)
        )

    def write(self, summaries):
        for summary in summaries:
            self.add(name_of(summary), summary)
        return self.uri

    def add(self, name, value):
        (self.path / f"{name}.hush").write_bytes(value)


class Topic:
    def __init__(self, request):
        self.uri = request.getfixturevalue("broker").uri(request.getfixturevalue("topic"))
        self.fetched, read = [], topics.read_until
        topics.ensure_topic(parse_address(self.uri), "sink")

        def counted(*arguments):
            for record in read(*arguments):
                if not record.topic.endswith(".ledger"):
                    self.fetched.append(record.offset)
                yield record

        request.getfixturevalue("monkeypatch").setattr(topics, "read_until", counted)

    def write(self, summaries, limit=10**6, ledger=True):
        if ledger:
            topics.ensure_topic(parse_address(f"{self.uri}.ledger"), "sink")
            claims = map(claim_of, dict.fromkeys(summaries))
            send(f"{self.uri}.ledger", map(ledger_format.encode, claims))
        send(self.uri, chain(*(chunks.split(name_of(each), each, limit) for each in summaries)))
        return self.uri

    def add(self, name, value):
        send(self.uri, [chunks.Record(name.encode(), value, [])])


@pytest.fixture(params=[Folder, pytest.param(Topic, marks=pytest.mark.kafka)])
def sink(request):
    return request.param(request)


@pytest.fixture
def folder(request):
    return Folder(request)


@pytest.fixture
def log(request, broker):
    return Topic(request)


def outcome(ask, summaries):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", hs.GapWarning)
        try:
            found = ask(summaries)
        except hs.QueryError as error:
            return str(error)
    return [(s.start, s.end, s.gaps, s.sketches["s"].windows) for s in found]


def assert_answers_as_if_read_whole(uri, summaries, ranges):
    whole = hs.Summaries.from_payloads(summaries)
    asks = [lambda s: [s.latest(), *s[-3:]]]
    for first, last in ranges:
        span = [None if edge is None else day(edge) for edge in (first, last)]
        asks.append(lambda s, span=span: [*s.within(*span)[-2:], s.between(*span)])
    for ask in asks:
        assert outcome(ask, hs.read(uri)) == outcome(ask, whole)


def test_a_question_fetches_little_but_what_it_needs(sink):
    summaries = hs.read(sink.write(in_order()))
    assert summaries and summaries.latest().start == day(DAYS - 1)
    assert len(sink.fetched) < 40 < len(in_order()) / 10
    sink.fetched.clear()
    assert summaries.between(day(100), day(101)).start == day(100)
    assert len(sink.fetched) < len(in_order()) / 4  # with the week around it, and probes
    assert isinstance(summaries, catalog.CatalogSummaries)


def test_every_summary_that_overlaps_a_stretch_is_found(sink):
    found = hs.read(sink.write(in_order()))._overlapping(day(100), day(101))
    spans = [(100, 101), (98, 105), (90, 120), (98, 101), (99, 102), (100, 103)]
    assert {(s.span.start, s.span.end) for s in found} == {(day(a), day(b)) for a, b in spans}


def test_ranges_gaps_and_errors_are_those_of_a_sink_read_whole(sink):
    summaries = without(in_order(), 150, 154)
    ranges = [(10, 45), (50.5, 50.7), (148, 156), (None, 9), (190, None), (-5, -1)]
    assert_answers_as_if_read_whole(sink.write(summaries), summaries, ranges)
    sink.fetched.clear()
    with pytest.warns(hs.GapWarning):
        hs.read(sink.uri).within(day(148), day(156)).between()
    assert len(sink.fetched) < 100


def test_walking_everything_keeps_few_bytes_and_a_pickle_needs_no_sink(sink, monkeypatch):
    monkeypatch.setattr(catalog, "_CACHE_BYTES", 30_000)
    summaries = hs.read(sink.write(in_order(60)))
    assert [each.start for each in summaries] == list(map(day, range(60)))
    assert [len(tier) for tier in summaries.rollups] == [8, 2, 58]
    assert sum(map(len, summaries._catalog._cache.values())) <= 30_000
    copy = pickle.dumps(summaries.within(day(7), day(21)))
    sink.fetched.clear()
    assert pickle.loads(copy).between().sketches["s"].windows == 2 and not sink.fetched


def test_strays_are_skipped_with_one_warning(sink, caplog):
    sink.write(in_order())
    sink.add("notes", b"hello")
    sink.add(name_of(payload(DAYS, DAYS + 1)), payload(DAYS, DAYS + 1)[:-1])
    summaries = hs.read(sink.uri)
    assert summaries.latest().start == day(DAYS - 1) and len(summaries) == DAYS
    assert sorted("cut short" in message for message in caplog.messages) == [False, True]


@pytest.mark.parametrize(
    ("other", "message"), [({"value": 2}, "spent twice"), ({"job": "other"}, "different jobs")]
)
def test_a_rival_summary_is_refused_each_time(sink, other, message):
    sink.write(in_order())
    sink.add("copy", payload(30, 31, **other))
    summaries = None
    for _ in range(2):
        with pytest.raises(hs.HushsketchError, match=message):
            summaries = hs.read(sink.uri) if summaries is None else summaries
            summaries.between(day(30), day(31))


def test_the_header_counts_and_not_the_name(sink):
    sink.write(without(in_order(), 49, 51))
    sink.add(name_of(payload(49, 50)), payload(50, 51))
    sink.add(name_of(payload(50, 51)), payload(49, 50))
    assert hs.read(sink.uri).between(day(49), day(50)).start == day(49)


def test_a_small_sink_is_not_needed_again_and_a_large_one_says_what_it_lost(folder, monkeypatch):
    small = hs.read(folder.write(in_order(10)))
    monkeypatch.setattr(catalog, "_CACHE_BYTES", 0)
    large = hs.read(folder.write(in_order(60)))
    assert len(large) == 60
    for path in folder.path.iterdir():
        path.unlink()
    assert small[3].start == day(3)
    with pytest.raises(hs.TransportError, match="removed or changed since"):
        large[3]


@pytest.mark.parametrize(
    "disorder",
    [
        lambda s: [*s, *s[-60:-20]],
        lambda s: [*s[:250], *s[240:]],
        lambda s: [*s[:200], *s[260:], *s[200:260]],
        lambda s: [*s[:200], *s[210:300], *s[200:210], *s[300:]],
        lambda s: random.Random(0).sample(s, len(s)),
    ],
    ids=["old savepoint", "crash", "filled last", "filled later", "shuffled"],
)
def test_a_topic_out_of_order_gives_the_same_answers(log, disorder):
    summaries = disorder(in_order())
    assert_answers_as_if_read_whole(log.write(summaries), summaries, [(92, 97)])


@pytest.mark.parametrize("ledger", [True, False])
@pytest.mark.parametrize(
    "runs",
    [
        [(0, 88), (178, 200), (88, 178)],
        [(0, 20), (110, 132), (20, 110), (132, 140)],
        [(60, 140), (0, 5), (140, 200)],
    ],
    ids=["the newest before a backfill", "a backfill in the middle", "the oldest in the middle"],
)
def test_windows_are_found_wherever_a_backfill_left_them(log, runs, ledger):
    days = [number for run in runs for number in range(*run)]
    summaries = [payload(number, number + 1) for number in days]
    uri, newest = log.write(summaries, ledger=ledger), max(days)
    assert hs.read(uri).latest().start == day(newest)
    assert len(hs.read(uri).within(day(newest - 29))) == 30
    assert hs.read(uri)._extent() == (day(0), day(newest + 1))
    assert_answers_as_if_read_whole(uri, summaries, [(2, 4), (105, 115), (175, None)])


@pytest.mark.parametrize("seed", range(12))
def test_repeats_strays_chunks_and_compaction_change_no_answer(monkeypatch, seed):
    """On a log in memory, since a broker compacts only when it chooses to."""
    rng, summaries = random.Random(seed), list(in_order(90))
    cut = rng.randrange(len(summaries))
    summaries = summaries[cut:] + summaries[:cut]  # a backfill
    limit, records = rng.choice([200, 10**6]), []
    for number, summary in enumerate(summaries):
        repeats = [summaries[rng.randint(0, number)]] * (rng.random() < 0.1)
        records += chain(*(chunks.split(name_of(s), s, limit) for s in [summary, *repeats]))
        records += [chunks.Record(b"notes", b"hello", [])] * (rng.random() < 0.05)
    held = dict(enumerate(records))
    if seed % 2:  # compaction keeps the last record of each key
        held = dict(sorted({each.key: (at, each) for at, each in held.items()}.values()))
    claims = [chunks.Record(b"", ledger_format.encode(claim_of(s)), []) for s in summaries]
    logs = {"out": held, "out.ledger": dict(enumerate(claims))}

    def offsets_of(address):
        return {TopicPartition(address.topic, 0): range(max(logs[address.topic]) + 1)}

    def records_in(consumer, partition, offsets):
        for offset, record in logs[partition.topic].items():
            if offset in offsets:
                yield SimpleNamespace(offset=offset, **partition._asdict(), **record._asdict())

    monkeypatch.setattr(clients, "consumer", lambda *_, **__: nullcontext())
    monkeypatch.setattr(topic_reading, "_readable_offsets", offsets_of)
    monkeypatch.setattr(topic_reading, "_records", records_in)
    ranges = [(first, first + rng.randint(1, 9)) for first in rng.sample(range(90), 3)]
    assert_answers_as_if_read_whole("kafka://127.0.0.1:1/out", summaries, ranges)


def test_a_backfill_is_found_without_reading_the_whole_topic(log):
    days = [*range(88), *range(178, 200), *range(88, 178)]
    summaries = hs.read(log.write([payload(number, number + 1) for number in days]))
    assert summaries.latest().start == day(199)
    assert [each.start for each in summaries.within(day(86), day(90))] == [*map(day, range(86, 90))]
    assert len(log.fetched) < 40


def test_summaries_that_the_ledger_lacks_are_found(log):
    log.write(in_order()[:250], ledger=False)
    assert_answers_as_if_read_whole(log.write(in_order()[250:]), in_order(), [(20, 25)])


def test_a_stray_under_a_windows_name_does_not_hide_it(log):
    log.write(in_order()[:200])
    log.add(name_of(in_order()[250]), b"hello")
    log.write(in_order()[200:])
    assert_answers_as_if_read_whole(log.uri, in_order(), [(85, 90), (110, 120)])


def test_a_cut_file_leaves_the_latest_place_to_the_one_before(folder):
    folder.write(in_order())
    for number in (DAYS, DAYS + 1):
        folder.add(name_of(payload(number, number + 1)), payload(number, number + 1)[:-1])
    assert hs.read(folder.uri).latest().start == day(DAYS - 1) and len(folder.fetched) < 10


def test_a_topic_that_has_let_old_summaries_go_is_still_not_read_whole(log):
    address = parse_address(log.write(in_order()))
    with clients.admin(address, "sink") as admin:
        admin.delete_records({TopicPartition(address.topic, 0): 100})
    assert hs.read(log.uri).latest().start == day(DAYS - 1) and len(log.fetched) < 40


def test_chunks_are_found_and_fetched_again(log, monkeypatch):
    monkeypatch.setattr(catalog, "_CACHE_BYTES", 0)
    log.write(in_order(), limit=200)
    send(log.uri, chunks.split(name_of(payload(DAYS, DAYS + 1)), payload(DAYS, DAYS + 1), 200)[:1])
    summaries = hs.read(log.uri)
    week = summaries.within(day(70), day(77))
    assert len(week) == 7 and summaries[-1:]._windows[0].span.start == day(DAYS - 1)
    assert len(log.fetched) < 200 < len(in_order())
    assert week.between().tier == 1


def test_a_report_without_a_start_covers_the_latest_windows(folder, monkeypatch, capsys):
    monkeypatch.setattr(report, "MOST_WINDOWS", 3)
    words = ["report", folder.write(payloads()), "-o", f"{folder.uri}/page.html"]
    words += ["--show", "items", "total"]
    assert main(words) == main([*words, "--from", "2025-01-01"]) == 0
    output = capsys.readouterr()
    assert [line.split("from ")[1] for line in output.out.splitlines()] == [
        "3 windows.",
        "4 windows.",
    ]
    assert output.err.count("for more, give --from") == 1
