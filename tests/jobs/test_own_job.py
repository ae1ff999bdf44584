"""The operators inside a user's own PyFlink job. The tests share one JVM."""

import base64
import json
import runpy
import struct
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
from pyflink.common import Row, RowKind, Types, WatermarkStrategy
from pyflink.datastream.connectors.number_seq import NumberSequenceSource
from pyflink.table import StreamTableEnvironment

import hushsketch as hs
from hushsketch.ingest.batch import Records
from hushsketch.ingest.parser import Parser
from hushsketch.jobs import settings
from hushsketch.jobs.jvm import flink_jvm
from hushsketch.operators import read_answers, read_summaries, summarize
from hushsketch.operators.internals import java_peer
from hushsketch.operators.row_input import as_records
from hushsketch.runtime.jars import jars
from hushsketch.summary.answer_table import AnswerRow
from hushsketch.support.instants import to_millis
from hushsketch.transport import clients, topics
from hushsketch.transport.address import parse_address
from tests.jobs.support import (
    NOISELESS,
    SKETCHES,
    published,
    total,
    uncommitted_payloads,
    wait_for,
)
from tests.lookups.support import SALES, lookup, settings_with, written
from tests.summary.published import payloads, write

pytestmark = pytest.mark.flink

EXAMPLES = Path(__file__).parents[2] / "examples"
JOB = {"name": "own", "source": "-", "sink": "out", "privacy": NOISELESS, "sketches": SKETCHES}


@pytest.fixture(scope="module", autouse=True)
def jvm(tmp_path_factory):
    """PyFlink's own local mode would listen on every interface."""
    with flink_jvm(tmp_path_factory.mktemp("jvm")):
        yield


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def environments(added_jars=(), **options):
    chosen = settings.checkpointed(300, 1) | settings.embedded(Path("checkpoints").absolute(), 1)
    env = settings.environment(chosen | {"restart-strategy.type": "none"} | options)
    env.add_jars(*(jar.as_uri() for jar in added_jars))  # SQL sees only those added before it
    return env, StreamTableEnvironment.create(env)


def keyed_by(*fields, **sections):
    sketches = {f"s{n}": {"type": "frequency", "key": field} for n, field in enumerate(fields)}
    return {**JOB, "sketches": sketches | sections.pop("sketches", {}), **sections}


def encoded(job, rows):
    collected = java_peer(as_records(hs.load_job(job), rows)).executeAndCollect(100)
    return [bytes(record) for record in collected]


def parsed(job, records):
    events, counts = Parser(hs.load_job(job)).parse_records(Records.of(records))
    return events.to_bytes(), dict(counts)


def test_the_example_summarises_a_bounded_stream_of_strings():
    runpy.run_path(str(EXAMPLES / "own_job.py"), run_name="__main__")
    pages = hs.read("pages-private").latest()["pages"]
    # The noise on a count has a deviation under 20, so 200 is over ten of them.
    assert pages.count("/page/0").value == pytest.approx(2000, abs=200)
    assert pages.count("/health").value == pytest.approx(0, abs=200)


def test_the_sql_example_ends_after_its_last_answer_and_any_job_can_read_them(capfd):
    runpy.run_path(str(EXAMPLES / "sql_job.py"), run_name="__main__")
    printed, summaries = capfd.readouterr().out, hs.read("shop-private")
    estimates = [summary["products"].count("tea") for summary in summaries]
    assert printed.count("orders of tea") == 3 and f"{estimates[2].low:.0f} to" in printed
    assert estimates[0].value == pytest.approx(2500, abs=200)

    _, t_env = environments()
    with pytest.raises(hs.QueryError, match="choose from products"):
        read_answers(t_env, "shop-private", "product")
    with pytest.raises(hs.TransportError, match="no folder"):
        read_answers(t_env, "misspelt", "products", follow=False)
    answers = read_answers(t_env, "shop-private", "products", "count:tea", follow=False)
    query = f"SELECT tier, question, estimate, low, high, label FROM {answers}"
    rows = [tuple(row) for row in t_env.execute_sql(query).collect()]
    assert rows == [(0, "count:tea", each.value, each.low, each.high, None) for each in estimates]
    renamed = set(answers.get_schema().get_field_names()) ^ set(AnswerRow._fields)
    assert renamed == {"start", "end", "value", "predicted"} | {
        *("window_start", "window_end", "estimate", "label")
    }


def test_whole_answers_are_collected_with_their_times():
    write(Path.cwd(), payloads()[:1])
    (summary,), (_, t_env) = hs.read("."), environments()
    (row,) = read_answers(t_env, ".", "items", "total", follow=False).execute().collect()
    assert tuple(row)[:4] == ("shop", summary.start, summary.end, 0)


def test_a_join_with_no_checkpoint_folder_may_hold_more_than_flinks_5_mb():
    loopback = settings.embedded(Path.cwd(), 1) | {"restart-strategy.type": "none"}
    del loopback["execution.checkpointing.dir"]
    env = settings.environment(loopback | {"parallelism.default": 1})
    env.enable_checkpointing(300)
    t_env = StreamTableEnvironment.create(env)
    # The join keeps 8 MB of text while it waits for the answer, which needs a checkpoint.
    t_env.execute_sql("""CREATE TABLE notes (n INT, note STRING) WITH ('connector' = 'datagen',
        'number-of-rows' = '8', 'fields.n.min' = '0', 'fields.n.max' = '0',
        'fields.note.length' = '1000000')""")
    answers = summarize(env, JOB, t_env.sql_query("SELECT 'a' AS k")).answers(
        t_env, "keys", "total"
    )
    query = f"SELECT CHAR_LENGTH(note || question) FROM {answers} JOIN notes ON n = tier"
    assert [row[0] for row in t_env.execute_sql(query).collect()] == [1_000_005] * 8


def test_an_endless_stream_of_bytes_is_published_by_the_wall_clock_and_read_back():
    def slowly(number):
        time.sleep(0.01)
        return b'{"k": "a"}'

    def described(summary):
        return f"{to_millis(summary.start)} {round(summary['keys'].total().value)}"

    env, _ = environments()
    numbers = env.from_source(NumberSequenceSource(0, 10**9), WatermarkStrategy.no_watermarks(), "")
    records = numbers.map(slowly, Types.PRIMITIVE_ARRAY(Types.BYTE()))
    handle = summarize(env, {**JOB, "time": {"window": "1s"}}, records)
    both = handle.summaries().union(read_summaries(env, handle.sink))
    seen = []
    with both.map(described, Types.STRING()).execute_and_collect() as lines:
        for line in lines:
            start, count = map(int, line.split())
            assert total(published("out")[0, datetime.fromtimestamp(start / 1000, UTC)]) == count
            if count and line in seen:  # from both streams
                break
            seen.append(line)


# A column in SQL, and the same value in JSON.
VALUES = [
    ("'caf\u00e9 \"\\ \U0001f600'", '"cafe\u0301 \\"\\\\ \U0001f600"'),
    ("TRUE", "true"),
    ("CAST(-7 AS TINYINT)", "-7"),
    ("CAST(300 AS SMALLINT)", "300"),
    ("9007199254740993", "9007199254740993"),
    ("CAST(0.1 AS FLOAT)", "0.1"),
    ("CAST(1e15 AS DOUBLE)", "1e15"),
    ("CAST(12.5 AS DECIMAL(10, 4))", "12.5"),
    ("CAST(0 AS DECIMAL(38, 18))", "0"),
    ("x'00ff10'", '"AP8Q"'),
    ("DATE '2024-03-01'", '"2024-03-01"'),
    ("TIME '10:05:00'", '"10:05:00"'),
    ("TIMESTAMP '2024-03-01 10:05:00'", '"2024-03-01T10:05:00"'),
    ("TIMESTAMP '2024-03-01 10:05:07.012345'", '"2024-03-01T10:05:07.012345"'),
    ("TO_TIMESTAMP_LTZ(1709287500050, 3)", '"2024-03-01T10:05:00.05Z"'),
]
TIMES = {"c10": 1709269200000, "c12": 1709305500000, "c13": 1709305507012, "c14": 1709287500050}


def test_a_table_gives_the_events_of_the_same_data_in_json():
    floats = struct.pack("<2f", 0.5, -1.25)
    more = {
        "nested": (
            "CAST(ROW(ROW('deep'), 2) AS ROW<a ROW<b STRING>, n INT>)",
            '{"a": {"b": "deep"}, "n": 2}',
        ),
        "tags": ("MAP['color', 'red']", '{"color": "red"}'),
        "a.dot": ("'flat'", '"flat"'),
        "list": ("ARRAY[0.5, -1.25]", "[0.5, -1.25]"),
        "packed": (f"x'{floats.hex()}'", f'"{base64.b64encode(floats).decode()}"'),
        "unread": ("INTERVAL '1' DAY", "null"),
    }
    columns = {f"c{n}": value for n, value in enumerate(VALUES)} | more
    keys = [*list(columns)[: len(VALUES)], "nested.a.b", "tags.color", "tags.absent", "a.dot"]
    points = {"type": "distance", "bounds": [-20, 20]}
    sketches = {name: {**points, "vector": name, "dimension": 2} for name in ("list", "packed")}
    sketches["numbers"] = {**points, "fields": ["c5", "c7", "nested.n"]}
    job = keyed_by(*keys, sketches=sketches)

    _, t_env = environments()
    table = t_env.sql_query("SELECT " + ", ".join(f"{v[0]} AS `{n}`" for n, v in columns.items()))
    record = "{" + ", ".join(f'"{name}": {value[1]}' for name, value in columns.items()) + "}"
    records = encoded(job, table)
    assert parsed(job, records) == parsed(job, [record.encode()])
    assert parsed(job, records)[1] == {"read": 1, "unusable.s17": 1}
    for field, millis in TIMES.items():
        time_section = {"field": field, "window": "1d", "zone": "America/New_York"}
        parser = Parser(hs.load_job({**job, "time": time_section}))
        assert parser.parse_records(Records.of(records))[0].times.tolist() == [millis]


def test_a_bad_row_of_a_stream_is_skipped_alone():
    moment = datetime(2024, 3, 1, 10, 5)
    good = Row("a", moment, [1.0, 2.0])
    bad = [
        Row(None, moment, None),
        Row("", moment, [float("nan"), 1.0]),
        Row("a", None, [1.0, 2.0]),
        Row("a" * (3 << 20), moment, [1.0, 2.0]),
        Row.of_kind(RowKind.DELETE, *good),
    ]
    types = [Types.STRING(), Types.SQL_TIMESTAMP(), Types.PRIMITIVE_ARRAY(Types.DOUBLE())]
    env, _ = environments()
    rows = env.from_collection(
        [row for each in bad for row in (each, good)], Types.ROW_NAMED(["k", "ts", "v"], types)
    )
    vectors = {"v": {"type": "distance", "bounds": [0, 5], "vector": "v", "dimension": 2}}
    job = keyed_by("k", sketches=vectors, time={"field": "ts", "window": "1d"})
    events, counts = parsed(job, encoded(job, rows))
    assert events == parsed(job, [b'{"k": "a", "ts": "2024-03-01 10:05", "v": [1, 2]}'] * 5)[0]
    skipped = {"bad_value": 2, "bad_time": 1, "too_large": 1, "malformed": 1}
    assert counts == {"read": 10} | {f"skipped.{reason}": n for reason, n in skipped.items()}


def test_what_is_wrong_is_said_before_the_ledger_exists():
    env, t_env = environments()
    table = t_env.sql_query(
        "SELECT k, ARRAY['x'] AS words, TRUE AS flag, TIMESTAMP '2024-03-01 00:00:00' AS ts "
        "FROM (VALUES ('a'), ('b')) AS t (k)"
    )
    points = {"type": "distance", "bounds": [0, 1]}
    numbers = {"p": {**points, "fields": ["flag"]}}
    vectors = {"p": {**points, "vector": "words", "dimension": 1}}
    for job, records, expected in [
        (keyed_by("word"), table, "no column 'word'; did you mean 'words'"),
        (keyed_by("words"), table, "'words' is ARRAY<.*as a key"),
        (keyed_by(sketches=numbers), table, "'flag' is BOOLEAN.*as a number"),
        (keyed_by(sketches=vectors), table, "as a vector"),
        ({**JOB, "time": {"window": "1h", "field": "flag"}}, table, "as a time"),
        ({**JOB, "time": {"window": "1h", "field": "ts", "format": "epoch-s"}}, table, "format"),
        ({**JOB, "input": {"framing": "confluent"}}, table, "decoded already"),
        ({**JOB, "privacy": {"epsilon": -1}}, table, "epsilon"),
        (keyed_by("n"), t_env.sql_query(f"SELECT COUNT(*) n FROM {table}"), "insert-only"),
        (JOB, env.from_collection([{"k": "a"}]), "pass output_type"),
        (JOB, [{"k": "a"}], "a DataStream or a Table"),
        (JOB, environments()[0].from_collection(["{}"], Types.STRING()), "another environment"),
    ]:
        with pytest.raises(hs.JobError, match=expected):
            summarize(env, job, records)
    unchecked = settings.environment({})
    with pytest.raises(hs.JobError, match="enable_checkpointing"):
        summarize(unchecked, JOB, unchecked.from_collection(["{}"], Types.STRING()))
    assert not Path("out").exists()
    with pytest.raises(hs.QueryError, match="l2"):
        summarize(env, JOB, table).answers(t_env, "keys", "no such question")


@pytest.mark.filterwarnings("error::hushsketch.BoundingWarning")
def test_asking_for_answers_about_people_warns_of_nothing_before_there_are_any():
    env, t_env = environments()
    job = JOB | {"privacy": {"epsilon": 1, "delta": 1e-6, "unit": {"field": "k"}}}
    answers = summarize(env, job, t_env.sql_query("SELECT 'a' AS k")).answers(t_env, "keys", "l2")
    assert "estimate" in answers.get_schema().get_field_names()


def test_sql_to_answers_to_sql_on_kafka_through_a_restart(broker, topic):
    source, sink, out = (parse_address(broker.uri(f"{topic}-{n}")) for n in ("in", "sink", "out"))
    for address in (source, out):
        topics.ensure_topic(address, "source")

    def start(**options):
        env, t_env = environments(jars("connector"), **options)
        kafka = f"'connector' = 'kafka', 'properties.bootstrap.servers' = '{broker.bootstrap}'"
        t_env.execute_sql(f"""CREATE TABLE visits (page STRING, human BOOLEAN) WITH ({kafka},
            'topic' = '{source.topic}', 'format' = 'json', 'scan.startup.mode' = 'earliest-offset',
            'properties.group.id' = '{topic}')""")
        t_env.execute_sql(f"""CREATE TABLE totals (ends BIGINT, visits DOUBLE, so_far DOUBLE)
            WITH ({kafka}, 'topic' = '{out.topic}', 'format' = 'json')""")
        visits = t_env.sql_query("SELECT UPPER(page) AS k FROM visits WHERE human")
        handle = summarize(env, {**JOB, "sink": str(sink), "time": {"window": "1s"}}, visits)
        t_env.create_temporary_view("answers", handle.answers(t_env, "keys", "count:A"))
        return t_env.execute_sql("""INSERT INTO totals
            SELECT UNIX_TIMESTAMP(CAST(window_end AS STRING)), estimate,
                   SUM(estimate) OVER (ORDER BY arrived)
            FROM (SELECT *, PROCTIME() AS arrived FROM answers)""").get_job_client()

    def send(count):
        with clients.producer(source, "source") as producer:
            for human in (True, False) * count:
                producer.send(source.topic, json.dumps({"page": "a", "human": human}).encode())

    def answers():
        return [json.loads(value) for value in uncommitted_payloads(str(out))[None]]

    def await_sum(client, visits):
        def reached():
            assert not client.get_job_execution_result().done(), "the job ended"
            return round(max((row["so_far"] for row in answers()), default=-1)) >= visits

        wait_for(reached, f"answers that add up to {visits}", pause=0.5)

    def stop(client):
        client.cancel().result()
        wait_for(client.get_job_execution_result().done, "the job to end")

    client = start()
    await_sum(client, 0)
    send(300)
    await_sum(client, 300)
    send(200)
    stop(client)  # with records, releases and answers at every stage
    latest = max(Path("checkpoints").glob("*/*/_metadata"), key=lambda path: path.stat().st_mtime)
    send(100)
    client = start(**{"execution.state-recovery.path": latest.parent.absolute().as_uri()})
    await_sum(client, 600)
    stop(client)

    # A repeat is the same answer, no window is missing, and SQL's own sum counts each once.
    windows = sorted({(row["ends"], row["visits"]) for row in answers()})
    summaries = list(hs.read(str(sink)))[: len(windows)]
    assert windows == [(each.end.timestamp(), each["keys"].count("A").value) for each in summaries]
    assert round(sum(visits for _, visits in windows)) == 600
    assert round(max(row["so_far"] for row in answers())) == 600


def test_rows_get_looked_up_fields_without_the_file(tmp_path):
    env, t_env = environments()
    rows = t_env.sql_query("SELECT * FROM (VALUES (1), (1), (5)) AS orders(sku)")
    file = written(tmp_path / "products.parquet")
    handle = summarize(env, settings_with(lookup(file), SALES), rows)
    file.unlink()
    answers = handle.answers(t_env, "a", "lines[Toys]")
    query = f"SELECT estimate FROM {answers}"
    assert [round(row[0]) for row in t_env.execute_sql(query).collect()] == [2]
