import numpy as np
import pytest

from hushsketch.config.terms import terms_of
from hushsketch.ingest.batch import Records
from hushsketch.pipeline.inline import InlinePipeline
from hushsketch.privacy.publication.ledger import Outcome
from hushsketch.summary.codec import decode
from hushsketch.support.store import MemoryStore
from hushsketch.transport.publisher import open_publisher
from tests.jobs.support import events, hourly
from tests.pipeline.support import EVERY_TYPE, at, batch, design_of, event, totals


def capped(hours, per, max_events=2, **more):
    return design_of(hourly(hours), {"field": "user", "max_events": max_events, "per": per}, **more)


@pytest.mark.parametrize(
    ("per", "counts"), [("1h", [2, 2, 2, 2]), ("2h", [2, 0, 2, 0]), ("forever", [2, 0, 0, 0])]
)
def test_the_cap_holds_for_a_period_across_seals_and_restarts(per, counts):
    design, store, found = capped(4, per), MemoryStore(), []
    for hour in range(4):
        pipeline = InlinePipeline(design, store=store)
        pipeline.add(batch([event(hour + 0.5)] * 3))
        found += totals(pipeline.seal(at(hour + 1)))
        pipeline.save()
    assert [count for *_, count in found] == counts


def test_caps_expire_with_their_period_and_it_never_counts_again():
    store = MemoryStore()
    pipeline = InlinePipeline(capped(40, "2h"), store=store)
    pipeline.add(batch([event(hour + 0.5) for hour in range(39)] * 3))
    list(pipeline.seal(at(39)))
    assert pipeline.counts["capped"] == 3 * 39 - 2 * 20
    pipeline.add(batch([event(3.5, user=2)]))
    pipeline.save()
    assert {key[:9] for key in store.entries if key.startswith("limit[")} == {"limit[19,"}


def test_a_cap_outlives_its_period_while_a_window_that_overlaps_it_is_open():
    pipeline = InlinePipeline(capped(1, "10m", max_events=1))
    pipeline.add(batch([event(0.01)]))
    assert list(pipeline.seal(at(0.9))) == []
    pipeline.add(batch([event(0.02), event(0.02, user=2)]), sealed=at(0.9))
    assert totals(pipeline.seal()) == [(0, 0, 2)]


def test_late_records_and_records_without_a_unit_use_no_cap():
    pipeline = InlinePipeline(capped(2, "2h"))
    nobody = {"ts": at(1.5), "k": "a"}
    pipeline.add(batch([event(0.5), event(0.5), nobody, event(1.5), event(1.5)]), sealed=at(1))
    assert totals(pipeline.seal()) == [(0, 0, 0), (0, 1, 2)]
    assert sum(n for name, n in pipeline.counts.items() if name.startswith("skipped")) == 1


def test_a_million_events_of_one_user_move_no_statistic_past_the_cap():
    design, others = capped(1, "1h", max_events=5, sketches=EVERY_TYPE), batch(events(3000, 1))
    flood = Records.of([b'{"ts":%d,"k":"spam","user":"x","x":1e9}' % at(0.5)] * 100_000)
    summaries = []
    for batches in ([others], [flood] * 5 + [others] + [flood] * 5):
        pipeline = InlinePipeline(design)
        for records in batches:
            pipeline.add(records)
        summaries.append(decode(next(pipeline.seal()).summary))
    for name, sketch in design.empty_sketches().items():
        for statistic, bound in sketch.sensitivity().items():
            a, b = (each.sketches[name].statistics[statistic] for each in summaries)
            slack = 12 * np.sqrt(a.variance * a.values.size)
            assert np.linalg.norm(a.values - b.values) <= 5 * bound.l2_squared**0.5 + slack
    before, after = (each["keys"].total().bounded.value for each in summaries)
    assert after - before == pytest.approx(5)


def test_a_fresh_run_leaves_out_the_rest_of_a_partly_published_period(tmp_path):
    design = capped(4, "2h")
    with open_publisher(tmp_path, terms_of(design.job)) as publisher:
        publisher.publish(next(InlinePipeline(design).seal()))
        outcomes = [publisher.publish(release) for release in InlinePipeline(design).seal()]
    assert outcomes == [Outcome.ALREADY_PUBLISHED, Outcome.PERIOD_SPENT, *[Outcome.PUBLISHED] * 2]
