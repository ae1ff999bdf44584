"""What a job says of a topic before it starts, and while it runs."""

import json
from collections import Counter

import pytest

from hushsketch.ingest.batch import Records
from hushsketch.ingest.topic_review import review_topic
from hushsketch.pipeline.intake import Intake
from hushsketch.pipeline.watch import Watch
from hushsketch.privacy.publication.design import Design
from hushsketch.support.errors import InputError
from hushsketch.support.instants import now_millis
from tests.ingest.reading import KEY, WEIGHTED, make_job
from tests.ingest.writing import avro, framed, message, record_of

EVENT = {"ts": "2025-03-01", "k": "tea", "n": 1}
SCHEMA = record_of(ts="string", k="string", mail="string")
IN_AVRO = avro(SCHEMA, EVENT | {"mail": "ann@example.org"})
SWAPPED = avro(SCHEMA, EVENT | {"k": "ann@example.org", "mail": "tea"})
FRAMED_AVRO = {"avro_schema": SCHEMA, "framing": "confluent", "schema_ids": [1, 2]}


def encoded(value):
    return value if value is None or isinstance(value, bytes) else json.dumps(value).encode()


def review(values, *sketches, **settings):
    job = make_job(*sketches, time={"start": "2025-01-01", "end": "2026-01-01"}, **settings)
    review_topic("topic t", job, [message(encoded(value)) for value in values * 20])


@pytest.mark.parametrize(
    ("values", "settings", "cure"),
    [
        ([framed(3, encoded(EVENT))], {}, "input.framing: confluent"),
        ([EVENT], {"framing": "confluent"}, "remove `input.framing`"),
        ([framed(3, IN_AVRO)], {}, "input.registry"),
        ([IN_AVRO], {}, "input.avro_schema"),
        ([framed(3, IN_AVRO)], {"avro_schema": SCHEMA}, "input.framing: confluent"),
        ([framed(3, IN_AVRO)], FRAMED_AVRO | {"schema_ids": [2]}, r"id \(3\)"),
        ([framed(1, IN_AVRO), framed(2, SWAPPED)], FRAMED_AVRO, "input.schemas"),
        ([[EVENT, EVENT]], {}, "input.each"),
        ([{"schema": {}, "payload": EVENT}], {}, "payload.ts"),
        ([EVENT], {"unit": "user"}, "input.key"),
        ([EVENT | {"ts": 2025030109}], {}, "%Y%m%d%H"),
        ([EVENT | {"ts": "01/03/2025"}], {}, "day or month first"),
    ],
)
def test_a_topic_that_would_be_misread_is_refused(values, settings, cure):
    with pytest.raises(InputError, match=cure) as refusal:
        review(values, **settings)
    assert "tea" not in str(refusal.value) and "ann" not in str(refusal.value)


def test_connects_decimals_are_recognised():
    with pytest.raises(InputError, match=r"decimal\.handling\.mode"):
        review([EVENT | {"n": n} for n in ("BOI=", "AQ==", "1234")], KEY, WEIGHTED)


def test_a_topic_that_can_be_read_passes(caplog):
    review([])
    review([None])
    review([None, EVENT])
    assert not caplog.text
    review([b"junk", EVENT], KEY, {**KEY, "key": "rare_field"})
    review([framed(1, IN_AVRO), framed(2, IN_AVRO)], **FRAMED_AVRO)
    for warning in ("skipping some records", "rare_field"):
        assert warning in caplog.text


@pytest.mark.parametrize(
    ("change", "setting"),
    [
        ({"ts": "soon"}, "time.format"),
        ({"ts": 4e12}, "time.max_ahead"),
        ({"user": None}, "privacy.unit.field"),
        ({"n": None}, "sketches.b`"),
        ({"n": 1250}, "sketches.b.max_weight"),
    ],
)
def test_a_live_job_warns_once_most_records_go_wrong(caplog, change, setting):
    design, now = Design.of(make_job(KEY, WEIGHTED, time={}, unit="user")), now_millis()
    intake = Intake(design, Counter(), True, Watch(design, first_window=0))
    good = EVENT | {"ts": now, "user": 1}

    def send(*events):
        for _ in range(50):
            intake.admit(Records.of(list(map(encoded, events)), [now] * len(events)))

    send(good, good, good | change)
    assert not caplog.text
    send(good, good | change, good | change)
    (warning,) = caplog.messages
    assert setting in warning and not any(map(str.isdigit, warning))


def test_a_live_job_warns_of_an_expression_that_mostly_fails(caplog):
    design = Design.of(make_job(KEY, time={}).model_copy(update={"where": "1 / n > 0"}))
    intake = Intake(design, Counter(), True, Watch(design, first_window=0))
    intake.admit(Records.of([encoded(EVENT | {"ts": now_millis(), "n": 0})] * 50))
    assert "check `where` and `derive`" in caplog.text


@pytest.mark.parametrize("odd", [{"coupons": 1}, {"to": {"ann@example.org": 1}}])
def test_one_records_names_decide_nothing_and_reach_no_log(odd, caplog):
    review([EVENT] * 30 + [EVENT | odd], KEY, {**KEY, "key": "coupon"})
    assert "has 'coupon'" in caplog.text
    assert "ann@" not in caplog.text and "coupons" not in caplog.text


def test_one_records_items_count_once(caplog):
    job = make_job({**WEIGHTED, "weight": "items.n"}, each="items", max_items=20)
    values = [EVENT | {"items": [{"n": 1}]}] * 500 + [EVENT | {"items": [{"n": "1,234"}] * 20}]
    review_topic("topic t", job, [message(encoded(value)) for value in values])
    assert "so it is skipped" in caplog.text


@pytest.mark.parametrize("others", [0, 100])
@pytest.mark.parametrize("odd", [{"ts": "01/03/2025"}, {"coupons": 1}])
def test_one_unit_cant_refuse_a_topic(odd, others):
    values = [EVENT | {"user": n} for n in range(others)] + [EVENT | odd | {"user": "ann"}] * 50
    review(values, KEY, {**KEY, "key": "coupon"}, unit="user")
