"""What holds for every kind of sink."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from hushsketch.privacy.publication.claims import Claim, Release
from hushsketch.privacy.publication.ledger import Outcome
from hushsketch.support.errors import JobError
from hushsketch.transport.publisher import open_publisher
from tests.transport.support import TERMS, arriving_payloads, payloads_in, release, run_of


@pytest.fixture(params=["folder", pytest.param("topic", marks=pytest.mark.kafka)])
def sink(request, tmp_path, topic):
    if request.param == "folder":
        return str(tmp_path / "new" / "sink")
    return request.getfixturevalue("broker").uri(topic)


def test_a_rerun_skips_what_was_published(sink):
    first, second = release(0), release(1)
    with open_publisher(sink, TERMS) as publisher:
        assert payloads_in(sink) == []
        assert publisher.publish(first) is Outcome.PUBLISHED
    with open_publisher(sink, TERMS) as rerun:
        assert rerun.identity == publisher.identity
        assert rerun.publish(release(0)) is Outcome.ALREADY_PUBLISHED
        assert rerun.publish(second) is Outcome.PUBLISHED
        assert rerun.claims() == [first.claim, second.claim]
    assert payloads_in(sink) == [first.summary, second.summary]


def test_a_retried_commit_finishes_what_a_crash_interrupted(sink, monkeypatch):
    pending = release(0)

    def crash(_):
        raise SystemExit

    with open_publisher(sink, TERMS) as publisher, pytest.raises(SystemExit):
        monkeypatch.setattr(publisher._sink, "write", crash)
        publisher.publish(pending)
    assert payloads_in(sink) == []
    with open_publisher(sink, TERMS) as recovered:
        assert recovered.publish(release(0)) is Outcome.ALREADY_PUBLISHED
        for _ in range(2):
            assert recovered.publish(Release.from_bytes(pending.to_bytes())) is Outcome.PUBLISHED
        assert recovered.claims() == [pending.claim]
    assert payloads_in(sink) == [pending.summary]


def test_a_rival_claim_that_lands_first_wins(sink, monkeypatch):
    winner = release(0)
    with open_publisher(sink, TERMS) as slow, open_publisher(sink, TERMS) as quick:
        append = slow._sink.append_ledger

        def append_late(record):
            assert quick.publish(winner) is Outcome.PUBLISHED
            append(record)

        monkeypatch.setattr(slow._sink, "append_ledger", append_late)
        assert slow.publish(release(0)) is Outcome.ALREADY_PUBLISHED
    assert payloads_in(sink) == [winner.summary]


def test_live_copies_publish_each_window_and_period_once(sink):
    runs = [run_of(range(12), per=3) for _ in range(3)]
    in_step = threading.Barrier(len(runs), timeout=60)

    def copy(releases):
        in_step.wait()
        with open_publisher(sink, TERMS) as publisher:
            won = []
            for each in releases:
                in_step.wait()
                if publisher.publish(each) is Outcome.PUBLISHED:
                    won.append(each)
            return publisher.identity, won

    with ThreadPoolExecutor(len(runs)) as pool:
        identities, winnings = zip(*pool.map(copy, runs), strict=True)
    assert len(set(identities)) == 1
    published = [each for won in winnings for each in won]
    assert sorted(each.claim.start for each in published) == [r.claim.start for r in runs[0]]
    assert sorted(payloads_in(sink)) == sorted(each.summary for each in published)
    assert sum(len({each.claim.periods for each in won}) for won in winnings) == 4


def test_a_fresh_run_skips_the_rest_of_a_period(sink):
    with open_publisher(sink, TERMS) as publisher:
        publisher.publish(run_of([0], per=3)[0])
        outcomes = [publisher.publish(each).name for each in run_of(range(5), per=3)]
    assert outcomes == ["ALREADY_PUBLISHED", *["PERIOD_SPENT"] * 2, *["PUBLISHED"] * 2]
    assert len(payloads_in(sink)) == 3


def test_a_changed_job_is_refused_by_section(sink):
    first = release(0)
    with open_publisher(sink, TERMS) as publisher:
        publisher.publish(first)
    with pytest.raises(JobError, match=r"differs in `input`, `privacy`, `time` .* new sink"):
        open_publisher(sink, {"privacy": "p2", "sketches": "s1", "input": "i1"})
    with open_publisher(sink, TERMS) as publisher:
        assert publisher.claims() == [first.claim]


def test_a_job_may_change_until_it_has_published_and_the_old_one_is_then_shut_out(sink):
    kept = release(0)
    with open_publisher(sink, TERMS) as old, open_publisher(sink, {"privacy": "p2"}) as new:
        assert new.identity == old.identity
        with pytest.raises(JobError, match="differs in"):
            old.publish(release(0))
        assert new.publish(kept) is Outcome.PUBLISHED
    assert payloads_in(sink) == [kept.summary]


def test_a_claim_that_lands_behind_another_jobs_header_publishes_nothing(sink, monkeypatch):
    with open_publisher(sink, TERMS) as old:
        append = old._sink.append_ledger

        def append_late(record):
            open_publisher(sink, {"privacy": "p2"}).close()
            append(record)

        monkeypatch.setattr(old._sink, "append_ledger", append_late)
        with pytest.raises(JobError, match="differs in"):
            old.publish(release(0))
    assert payloads_in(sink) == []


def test_undated_rollup_and_large_summaries_are_read_whole(sink):
    releases = [
        Release(Claim(0, None, None, "undated", None, None), b"undated"),
        Release(Claim(0, -1500, 1, "odd", None, None), b"before the epoch"),
        release(0),
        release(0, tier=1, size=2_500_000),
    ]
    with open_publisher(sink, TERMS) as publisher:
        assert {publisher.publish(each) for each in releases} == {Outcome.PUBLISHED}
    assert sorted(payloads_in(sink)) == sorted(each.summary for each in releases)


def test_following_waits_for_the_sink_and_drops_repeats(sink):
    first, second = release(0), release(1, size=1_200_000)
    payloads = arriving_payloads(sink)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(next, payloads)
        with open_publisher(sink, TERMS) as publisher:
            publisher.publish(first)
            assert waiting.result(60) == first.summary
            publisher.publish(first)
            publisher.publish(second)
    assert next(payloads) == second.summary
    payloads.close()
