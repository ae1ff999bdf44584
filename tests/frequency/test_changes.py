"""`changes: true`: what it publishes, what that costs, and what is read from it."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import hushsketch as hs
from hushsketch.pipeline.clock import Clock
from hushsketch.pipeline.inline import InlinePipeline
from hushsketch.privacy.mechanisms.changes import Predecessor
from hushsketch.privacy.mechanisms.release import release
from hushsketch.privacy.publication.design import Design
from hushsketch.privacy.publication.ledger import Ledger, Outcome
from hushsketch.privacy.publication.spending import spending_of
from hushsketch.support.instants import from_millis
from hushsketch.support.store import MemoryStore
from tests.frequency.streams import repeated, zipf_counts
from tests.frequency.test_answers import exact, holds
from tests.jobs.support import NOISELESS, hourly
from tests.pipeline.support import at, batch, design_of, event, summaries_of, verdicts_of_a_run

GOLDEN = Path(__file__).parents[1] / "golden" / "changes-v1"
SKETCH = {"type": "frequency", "key": "k", "width": 1024, "sample": 1024, "changes": True}
LABEL = {"field": "x", "values": [1, 2]}
UNIT = {"field": "user", "max_events": 4, "per": "1d"}


def changing(hours=3, unit=None, time=None, privacy=None, **more):
    sketches = {"keys": SKETCH | more}
    return design_of(hourly(hours, **time or {}), unit, sketches, **privacy or {})


def records_of(*windows):
    """Key i, `counts[i]` times in each window, each time by another unit."""
    pairs = [
        (h, k) for h, counts in enumerate(windows) for k in np.repeat(range(len(counts)), counts)
    ]
    return [event(hour, int(key), user) for user, (hour, key) in enumerate(pairs)]


def test_it_publishes_the_level_sets_of_the_stream_of_signed_differences(noiseless):
    before, after = np.random.default_rng(0).poisson(1.5, (2, 3000))
    change = summaries_of(changing(2, weight="x", max_weight=1), records_of(before, after))[
        1
    ].sketches["keys"]
    signed = [each | {"x": -1} for each in records_of(before)] + records_of(after)
    whole = summaries_of(changing(1, weight="x", max_weight=1), signed)[0].sketches["keys"]
    for name in "level_sets", "depths":
        assert (change.statistics[f"change/{name}"].values == whole.statistics[name].values).all()


def costs(design, others, canary):
    """By statistic: what the canary's exact effect on all windows costs, over what it may."""
    slices = design.allowances["keys"].slices(design.empty_sketch("keys").sensitivity())
    spent = Counter()
    both = (summaries_of(design, records) for records in (others, others + canary))
    for without, among in zip(*both, strict=True):
        for name, noisy in without.sketches["keys"].statistics.items():
            moved = np.abs(among.sketches["keys"].statistics[name].values - noisy.values)
            moved = moved / noisy.noises[0].scale
            cost = moved.sum() if slices[name].pure else (moved**2).sum() / 2
            spent[name] += cost / float(slices[name].amount)
    return spent


@pytest.mark.parametrize(("delta", "crowd"), [(1e-6, 0), (0, 0), (1e-6, 1100)])
@pytest.mark.parametrize(
    ("unit", "more", "hours", "least"),
    [
        (None, {}, [1], 0.999),
        (None, {"label": LABEL}, [1], 0.999),
        (UNIT, {}, [1] * 9, 0.999),
        (UNIT, {}, [1, 2, 1, 2, 3], 0.2),
        (UNIT, {"limit": 4, "sampled_keys": 4}, [1] * 4, 0.5),  # it saves some for later windows
        (UNIT | {"per": "1h"}, {"limit": 4, "sampled_keys": 4}, [1] * 4, 0.999),
        (UNIT, {"limit": 4, "sampled_keys": 4, "label": LABEL}, [1, 1, 2, 2] * 9, 0.1),
        (UNIT | {"per": "2h"}, {"limit": "auto", "sampled_keys": 2}, [0, 1] * 9, 0.1),
        (UNIT, {"limit": 3, "weight": "x", "sampled_keys": 1}, [1] * 900, 0.2),
    ],
)
def test_no_neighbour_costs_more_than_was_paid(noiseless, delta, unit, more, hours, least, crowd):
    """With `least`, some of them cost all of it. A crowd fills the sample."""
    design = changing(4, unit, privacy={"epsilon": 1, "delta": delta}, **more).with_fixed_limits(3)
    others = records_of(*[np.ones(crowd, int)] * 2, np.full(crowd, 2))
    canary = [event(hour, f"new {n}", "canary") for n, hour in enumerate(hours)]
    spent = costs(design, others, canary)
    assert max(spent.values()) <= 1 + 1e-9
    assert crowd or spent["change/level_sets"] >= least


def test_only_a_window_with_a_predecessor_publishes_changes():
    design = changing(4, time={"rollups": ["2h"], "sliding": ["2h"], "running": "4h"})
    releases = [*InlinePipeline(design, replace(Clock.recorded(design), first=at(1))).seal()]
    summaries = hs.Summaries.from_payloads(each.summary for each in releases)
    longer = [summary for tier in summaries.rollups for summary in tier]
    published = ["change/depths" in s.sketches["keys"].statistics for s in (*summaries, *longer)]
    assert published == [False, True, True, False, False, False]
    with pytest.raises(hs.JobError, match="add `time`"):
        hs.Summarizer({"privacy": {"epsilon": 1, "delta": 0}, "sketches": {"keys": SKETCH}})
    with pytest.raises(hs.JobError, match="share for `level_sets`"):
        changing(shares={"counts": 1})


def test_no_change_is_taken_across_an_edit():
    edits = [{"start": from_millis(at(2)), "epsilon": 2}]
    job = {"name": "j", "source": "in", "sink": "out", "time": hourly(4), "privacy": NOISELESS}
    design = Design.of(hs.load_job(job, sketches={"keys": SKETCH}, edits=edits))
    published = ["change/depths" in s.sketches["keys"].statistics for s in summaries_of(design)]
    assert published == [False, True, False, True]


def test_the_ledger_holds_the_period_of_the_window_before():
    design, ledger = changing(5, UNIT | {"per": "1h"}), Ledger()
    verdicts = partial(verdicts_of_a_run, design, ledger)

    assert [*verdicts(0, 2)] == [Outcome.PUBLISHED] * 2
    assert [*verdicts(1, 4)] == [Outcome.ALREADY_PUBLISHED, Outcome.PERIOD_SPENT, Outcome.PUBLISHED]
    assert [*verdicts(4, 5)] == [Outcome.PUBLISHED]


def test_the_cost_of_many_periods_covers_a_unit_that_is_in_each(noiseless):
    design = changing(8, UNIT | {"per": "1h", "max_events": 1}, privacy={"epsilon": 1})
    slices = design.allowances["keys"].slices(design.empty_sketch("keys").sensitivity())
    spent = costs(design, [], [event(hour, hour) for hour in range(1, 7)])
    rho = sum(share * float(slices[name].amount) for name, share in spent.items())
    assert 6 * design.allowances["keys"].amount < rho <= 6 * spending_of(design).tier_rhos[0]


WINDOWS = [zipf_counts(1.0, 3000, 900, seed) for seed in range(3)]


def moved(summaries, later=1, **options):
    return (summaries[later]["keys"] - summaries[later - 1]["keys"]).norm("l1", **options)


def is_tight(answer, truth):
    return holds(answer, truth) and answer.high - answer.low < 0.05 * truth


@pytest.mark.parametrize("more", [{}, {"limit": 1}, {"limit": "auto", "label": LABEL}])
def test_changes_survive_a_restore_at_every_window(more):
    design, store, payloads = (
        changing(3, UNIT | {"per": "1h"}, width=8192, **more),
        MemoryStore(),
        [],
    )
    for hour in range(3):
        pipeline = InlinePipeline(design, store=store)
        pipeline.add(batch([r for r in records_of(*WINDOWS) if r["ts"] == at(hour)]))
        payloads += [each.summary for each in pipeline.seal(at(hour + 1))]
        pipeline.save()
    summaries, label = hs.Summaries.from_payloads(payloads), 1 if "label" in more else None
    for later in 1, 2:
        truth = np.abs(WINDOWS[later] - WINDOWS[later - 1]).sum()
        assert is_tight(moved(summaries, later, label=label), truth)
    first, second, third = (summary["keys"] for summary in summaries)
    assert is_tight((second - third).norm("l1", label=label), truth)
    apart = (third - first).norm("l1", label=label)
    assert holds(apart, np.abs(WINDOWS[2] - WINDOWS[0]).sum()) and apart.high > 1.2 * apart.low
    if label:
        across = (second.segment(1) - first.segment(2)).norm("l1")
        assert holds(across, WINDOWS[1].sum())


def test_keys_that_a_limit_left_unsampled_widen_the_interval():
    keys = [range(0, 6000), range(3000, 9000)]
    records = [event(hour, key, key // 6) for hour in (0, 1) for key in keys[hour]]
    design = changing(2, UNIT | {"per": "1h"}, limit=6, sampled_keys=2, sample=8192)
    summaries = summaries_of(design, records)
    change = summaries[1]["keys"] - summaries[0]["keys"]
    assert holds(change.norm("l1"), 6000) and holds(change.distinct(nonzero=True), 6000)


def change_between(before, after, **more):
    design, kept = changing(privacy={"epsilon": 1}, **more), Predecessor()
    readers = []
    for counts in before, after:
        sketches = design.empty_sketches()
        sketches["keys"].update(repeated(counts))
        summary = release(sketches, design.allowances, design.job.guarantee, "", predecessor=kept)
        readers.append(summary["keys"])
    return readers[1] - readers[0]


def test_the_many_small_changes_are_counted():
    before, after = (zipf_counts(0.8, 500_000, 500_000, seed) for seed in range(2))
    change, truths = (
        change_between(before, after, width=65_536, sample=80_000),
        exact(after - before),
    )
    for answer, truth in [
        (change.norm("l1"), truths["lp:1"]),
        (change.entropy(), truths["entropy"]),
        (change.distinct(nonzero=True), truths["distinct"]),
    ]:
        assert answer.value == pytest.approx(truth, rel=0.02) and holds(answer, truth)
        assert answer.high - answer.low < 0.15 * truth


def test_intervals_hold_between_identical_disjoint_and_empty_windows():
    some, none, held = np.append(WINDOWS[0], np.ones(2000, int)), np.zeros(2900, int), []
    pairs = [
        (some, some),
        (np.append(some, none), np.append(none, some)),
        (none, some),
        (none, none),
    ]
    for before, after in pairs:
        change = change_between(before, after)
        truths = exact(after - before) | {"distinct": np.count_nonzero(before + after)}
        held += [holds(change.ask(q, 0.99)[0].result, truth) for q, truth in truths.items()]
    assert np.mean(held) >= 0.95


def golden_design():
    return changing(3, UNIT | {"per": "1h"}, limit=1, width=2048)


def test_a_saved_predecessor_of_version_1_goes_on():
    store = MemoryStore()
    for name in "cursor", "predecessor":
        store.put(name, (GOLDEN / f"{name}.bin").read_bytes())
    pipeline = InlinePipeline(golden_design(), store=store)
    pipeline.add(batch([r for r in records_of(*WINDOWS) if r["ts"] == at(2)]))
    payloads = [path.read_bytes() for path in GOLDEN.glob("*.hush")]
    summaries = hs.Summaries.from_payloads(payloads + [each.summary for each in pipeline.seal()])
    for later in 1, 2:
        with pytest.warns(hs.BoundingWarning):
            change = moved(summaries, later)
        assert is_tight(change.bounded, np.abs(WINDOWS[later] - WINDOWS[later - 1]).sum())
        assert (change.low, change.high) == (0, np.inf)
