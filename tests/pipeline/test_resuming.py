"""Saved state under a changed `time.end`, across a gap, and beside another run's claims."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from hushsketch.pipeline.clock import Clock
from hushsketch.pipeline.inline import InlinePipeline
from hushsketch.pipeline.outlook import Outlook
from hushsketch.pipeline.resuming import take_over
from hushsketch.privacy.publication.cursor import Cursor
from hushsketch.privacy.publication.ledger import Ledger, Outcome
from hushsketch.summary.codec import decode
from hushsketch.support.errors import JobError
from hushsketch.support.instants import from_millis, iso
from hushsketch.support.store import MemoryStore
from tests.jobs.support import hourly
from tests.pipeline.support import SMALL, at, batch, design_of, event, totals

GOLDEN = Path(__file__).parents[1] / "golden"
FOREVER = {"field": "user", "per": "forever"}
THREE = {"keys": {**SMALL["keys"], "limit": 3}}
AUTO = {"keys": {**SMALL["keys"], "limit": "auto"}}
CHANGES = {"keys": {**SMALL["keys"], "changes": True}}


class Stopped:
    """A run that read these hours' events, and was stopped after a seal."""

    def __init__(self, design, hours, sealed, most_windows=99):
        self.store, self.sealed = MemoryStore(), at(sealed)
        pipeline = InlinePipeline(design, store=self.store)
        pipeline.add(batch([event(hour) for hour in hours]))
        self.releases = list(pipeline.seal(self.sealed, most_windows))
        pipeline.save()
        self.counts = pipeline.counts

    def finished(self, design, hours=(), **clock):
        clock = replace(Clock.recorded(design), **clock)
        take_over(design, self.store, clock, self.counts, self.sealed)
        pipeline = InlinePipeline(design, clock, self.store)
        pipeline.add(batch([event(hour) for hour in hours]))
        releases = list(pipeline.seal())
        pipeline.save()
        return releases


@pytest.mark.filterwarnings("ignore:.*its `limit` kept")
def test_a_later_end_keeps_open_windows_and_what_units_have_spent():
    run = Stopped(design_of(hourly(2), FOREVER, THREE), [-5, 0.5, 1.5], sealed=1)
    later = run.finished(design_of(hourly(4), FOREVER, THREE), [2.5] * 9 + [3.5] * 9)
    whole = Stopped(design_of(hourly(4), FOREVER, THREE), [0.5, 1.5] + [2.5, 3.5] * 9, sealed=4)
    assert totals(run.releases + later)[:2] == [(0, 0, 1), (0, 1, 1)]
    for releases in run.releases + later, whole.releases:
        kept = [decode(each.summary)["keys"].count("a").bounded.value for each in releases]
        assert np.linalg.norm(kept) == pytest.approx(3, abs=0.02)
    assert later[0].claim.previous == run.releases[0].claim.release_id


def test_an_earlier_end_cuts_a_rollup_and_a_running_span_short():
    spans = {"rollups": ["4h"], "running": "8h"}
    run = Stopped(design_of(hourly(8, **spans)), [0.5, 1.5, 2.5, 3.5], sealed=1)
    assert totals(run.finished(design_of(hourly(2, **spans)))) == [(0, 1, 1), (1, 0, 2)]


@pytest.mark.parametrize(
    ("hours", "sealed", "new_end", "settings", "obstacle"),
    [
        ([3.5], 3, 1, {}, "has reached 2024-03-01T01:00:00Z"),
        ([2.75], 1, 2.5, {}, "may hold later events"),
        ([4.5], 1, 6, {}, "past the old end have been read"),
        ([0.5], 4, 6, {"unit": FOREVER, "sketches": THREE}, "closed its last budget period"),
        ([0.5], 1, 6, {"unit": FOREVER, "sketches": AUTO}, "fitted its sketch"),
        ([0.5], 1, 6, {"running": "8h"}, "running totals"),
    ],
)
def test_an_end_that_the_state_cant_take_is_refused_and_the_old_one_resumes(
    hours, sealed, new_end, settings, obstacle
):
    def design(end):
        more = {name: value for name, value in settings.items() if name != "running"}
        return design_of(hourly(end, running=settings.get("running")), **more)

    run = Stopped(design(4), hours, sealed, most_windows=1)
    with pytest.raises(JobError, match=f"{obstacle}.*set it back to 2024-03-01T04:00:00Z"):
        run.finished(design(new_end))
    assert len(run.releases + run.finished(design(4))) == 4


def test_a_running_span_that_ends_before_the_old_end_takes_a_later_one():
    run = Stopped(design_of(hourly(5, running="4h")), [0.5, 1.5], sealed=1)
    assert len(run.finished(design_of(hourly(8, running="4h")))) == 7


def test_a_stored_cursor_opens_and_version_1_must_run_once_before_its_end_moves():
    store = MemoryStore()
    store.put("cursor", (GOLDEN / "cursor-v2.bin").read_bytes())
    cursor = Cursor.load(design_of(hourly(2)), store, 0)
    assert cursor == Cursor(
        {"time.end": ""}, 1, 2, ["id", None], {"read": 3}, True, summed_before=2
    )

    old, new, store = design_of(hourly(2)), design_of(hourly(3)), MemoryStore()
    replace(Cursor.load(old, store, at(0)), met_end=None).save(store)
    with pytest.raises(JobError, match="an earlier release saved it"):
        take_over(new, store, Clock.recorded(new))
    for design in (old, new):
        take_over(design, store, Clock.recorded(design))


def test_a_gap_takes_with_it_each_span_and_change_that_would_lack_it():
    design = design_of(hourly(8, rollups=["2h"], sliding=["3h"]), sketches=CHANGES)
    run = Stopped(design, [0.5, 1.5], sealed=1)
    releases = run.finished(design, [2.5, 3.5, 4.5, 5.5, 6.5, 7.5], skip_until=at(3))
    windows, rollups = [(0, hour, 1) for hour in range(3, 8)], [(1, 4, 2), (1, 6, 2)]
    assert sorted(totals(releases)) == [*windows, *rollups, (2, 3, 3), (2, 4, 3), (2, 5, 3)]
    changes = [decode(each.summary).sketches["keys"].facts["change"] for each in releases[:2]]
    assert changes[0]["since"] is None and changes[1]["since"] == changes[0]["id"]
    assert not any(map(run.store.get, ("window-0-1", "window-1-0", "recent-0")))


def test_a_gap_lasts_for_the_rest_of_its_running_span():
    design = design_of(hourly(6, running="4h"))
    run = Stopped(design, [0.5], sealed=1)
    assert totals(run.finished(design, [2.5, 4.5], skip_until=at(2))) == [(0, 4, 1), (0, 5, 0)]


@pytest.mark.parametrize(
    ("time", "per", "sketches", "hour"),
    [
        ({}, "4h", THREE, 4),
        ({}, "4h", CHANGES, 5),
        ({"running": "6h"}, "2h", THREE, 6),
        ({"running": "6h"}, None, SMALL, 6),
    ],
)
def test_a_fresh_run_is_told_the_first_window_that_the_ledger_gives_it(time, per, sketches, hour):
    design = design_of(hourly(8, **time), per and {"field": "user", "per": per}, sketches)
    claims, ledger = [each.claim for each in Stopped(design, [], sealed=1).releases], Ledger()
    fresh = InlinePipeline(design, replace(Clock.recorded(design), first=at(2))).seal()
    for claim in (*claims, *(release.claim for release in fresh)):
        ledger.add(claim)
    assert ledger.valid[1].start == at(hour) and ledger.verdict(claims[0]) is Outcome.PUBLISHED
    outlook = Outlook(design.schedule, bool(per), bool(design.change_shares))
    assert outlook.delay(claims, at(2)).endswith(iso(from_millis(at(hour))))
    assert outlook.delay(claims, at(6)) is None


def test_an_earlier_end_leaves_later_events_out_of_the_last_rollup():
    def design(hours):
        return design_of(hourly(hours, rollups=["4h"]), {"field": "user", "per": "1h"}, THREE)

    releases = Stopped(design(8), [0.5, 1.5, 2.5, 3.5], sealed=1).finished(design(2))
    assert totals(releases) == [(0, 1, 1), (1, 0, 2)]
    with pytest.raises(JobError, match="already hold windows past that end"):
        Stopped(design(8), [0.5, 1.5, 2.5], sealed=3, most_windows=1).finished(design(2))
