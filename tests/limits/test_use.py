"""A `limit` as its users meet it: settings, answers, warnings and the tools."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import yaml

import hushsketch as hs
from hushsketch.core.limit_statistics import LENGTHS, WHOLE
from hushsketch.core.released import Noisy
from hushsketch.privacy.accounting.composition import least_epsilon
from hushsketch.privacy.bounding.limits import LEAST_SHARE
from hushsketch.privacy.publication.design import Design
from hushsketch.privacy.publication.spending import spending_of
from tests.jobs.support import hourly, in_process, job_file, write_lines
from tests.limits.support import COUNTS, SKETCHES
from tests.pipeline.support import design_of, event, summaries_of

pytestmark = pytest.mark.filterwarnings("ignore::hushsketch.BoundingWarning")
UNIT = {"field": "user"}
PRIVACY = {"epsilon": 1, "delta": 1e-6, "unit": UNIT}


def baskets(users, size, seed=0):
    rng = np.random.default_rng(seed)
    count = users * size
    columns = {"user": np.arange(count) // size, "k": rng.zipf(1.3, count) % 3000}
    return pd.DataFrame(columns | {"x": rng.integers(0, 16, count)})


def summarizer(sketch, **privacy):
    return hs.Summarizer({"privacy": PRIVACY | privacy, "sketches": {"s": sketch}})


@pytest.mark.parametrize(
    ("sketch", "unit", "message"),
    [
        *(
            ({**COUNTS, "limit": limit}, UNIT, "sketches.s.limit: must be a finite number above 0")
            for limit in (0, -1, float("inf"), float("nan"), True, "many", [3], 10**400)
        ),
        ({**COUNTS, "limit": 3}, None, "sketches.s.limit: .* no `privacy.unit`"),
        ({**SKETCHES["cells"], "limit": 2.5}, UNIT, "sketches.s: `limit` counts events"),
        ({**COUNTS, "top_keys": True, "shares": {"counts": 1}}, UNIT, "shares.names"),
        ({**COUNTS, "sampled_keys": 3}, None, "applies under a `limit`"),
    ],
)
def test_a_wrong_setting_is_named(sketch, unit, message):
    with pytest.raises(hs.JobError, match=message):
        summarizer(sketch, unit=unit)


def test_auto_refuses_endless_windows():
    unit, sketches = {"field": "user", "per": "forever"}, {"s": {**COUNTS, "limit": "auto"}}
    with pytest.raises(hs.JobError, match="endless windows"):
        design_of({"window": "1h"}, unit, sketches)


@pytest.mark.parametrize("name", ["keys", "cells"])
def test_a_limit_holds_across_a_merge_and_a_save(name, tmp_path, noiseless):
    sketch, table = {**SKETCHES[name], "limit": 3}, baskets(300, 12)
    first, second = (summarizer(sketch).update(table[start::2]) for start in (0, 1))
    first.save(tmp_path / "saved")
    merged = hs.Summarizer.restore(tmp_path / "saved").merge(pickle.loads(pickle.dumps(second)))
    found, whole = (s.release().sketches["s"] for s in (merged, summarizer(sketch).update(table)))
    for label, statistic in whole.statistics.items():
        assert np.array_equal(found.statistics[label].values, statistic.values)


@pytest.mark.parametrize(("size", "least", "most"), [(3, 3, 3), (40, 32, 48)])
@pytest.mark.parametrize("delta", [0, 1e-6])
def test_auto_follows_the_sizes_of_units(size, least, most, delta):
    sketch = {**SKETCHES["cells"], "limit": "auto"}
    (limit,) = (
        summarizer(sketch, delta=delta).update(baskets(3000, size)).release().sketches["s"].limits
    )
    assert least <= limit <= most


@pytest.mark.filterwarnings("error::hushsketch.BoundingWarning")
def test_a_low_share_is_shown_and_made_up_for():
    reader = summarizer({**SKETCHES["cells"], "limit": 5}).update(baskets(8000, 20)).release()["s"]
    assert reader.kept(0.999).low < 0.25 < reader.kept(0.999).high < 0.3
    assert reader.answers().kept == reader.kept().value
    assert reader.answers().value.max() == pytest.approx(160_000, rel=0.03)
    assert reader.answers().bounded.value.max() == pytest.approx(40_000, rel=0.03)


@pytest.mark.parametrize("delta", [0, 1e-6])
@pytest.mark.parametrize("settings", [{"limit": 4}, {"limit": 30, "weight": "x"}])
def test_intervals_hold_what_the_limit_kept(settings, delta):
    sketch, table = {**COUNTS, **settings}, baskets(3000, 10)
    totals = table.assign(x=table.x if "weight" in settings else 1).groupby(["user", "k"]).x.sum()
    lengths = (totals**2).groupby("user").sum() ** 0.5 if delta else totals.groupby("user").sum()
    kept = totals.mul((settings["limit"] / lengths).clip(upper=1)).groupby("k").sum()
    shares = kept[kept > 0] / kept.sum()
    truths = {
        "l1": kept.sum(),
        "total": kept.sum(),
        "l2": np.linalg.norm(kept),
        "top:10": kept.nlargest(10).sum(),
        "entropy": -shares @ np.log(shares),
        "count:2": kept[2],
    }
    held, filled = (
        dict.fromkeys([*truths, "kept"], 0),
        summarizer(sketch, delta=delta).update(table),
    )
    for _ in range(12):
        reader = pickle.loads(pickle.dumps(filled)).release()["s"]
        held["kept"] += reader.kept(0.99).low <= kept.sum() / totals.sum() <= reader.kept(0.99).high
        for question, truth in truths.items():
            answer = reader.ask(question, 0.99)[0].result.bounded
            # Colliding keys shorten a unit by a little more than this table's arithmetic.
            held[question] += answer.low <= truth * 1.001 and truth * 0.99 <= answer.high
    assert min(held.values()) >= 10, held


def test_names_have_no_ceiling_and_no_unit_is_named_alone():
    table = pd.DataFrame({"user": np.arange(2500 * 30), "k": np.arange(2500 * 30) % 2500})
    alone = pd.DataFrame({"user": -1, "k": [-1] * 50_000})
    sketch = {**SKETCHES["keys"], "limit": 2, "shares": {"counts": 1, "names": 9}}
    names = (
        summarizer(sketch, epsilon=3)
        .update(pd.concat([table, alone]))
        .release()
        .sketches["s"]
        .names
    )
    assert len(names) == 2500 and "-1" not in names


@pytest.mark.parametrize("limit", [None, 3])
def test_a_sketch_may_spend_everything_on_counts(limit):
    table, readers = baskets(4000, 1), []
    for shares in (None, {"counts": 1}):
        sketch = {**COUNTS, "limit": limit, "shares": shares}
        readers.append(summarizer(sketch).update(table).release()["s"])
    usual, counts = (each.released.statistics for each in readers)
    assert "level_sets" not in counts
    assert counts["counters"].variance < 0.9 * usual["counters"].variance
    l2 = readers[1].norm("l2", 0.999)
    assert l2.low < np.linalg.norm(table.k.value_counts()) < l2.high < 2 * l2.low
    with pytest.raises(hs.QueryError, match="no level sets"):
        readers[1].distinct()


def test_tiers_spend_their_shares_and_no_more():
    even, uneven = (design_of(hourly(4, rollups=["2h"], shares=s)) for s in (None, [3, 1]))
    first, second = (uneven.allowances_in(tier)["keys"].amount for tier in (0, 1))
    assert first == 3 * second and first + second == 2 * even.allowances["keys"].amount
    with pytest.raises(hs.JobError, match="`shares` needs 2"):
        design_of(hourly(4, rollups=["2h"], shares=[1]))


def test_the_commands_answer_for_the_recorded_data(tmp_path):
    records = baskets(4000, 12).assign(ts=1709251200).to_dict("records")
    sketches = {"s": {**COUNTS, "limit": 2}, "w": COUNTS}
    source, sink = write_lines(tmp_path / "in.jsonl", records), tmp_path / "out"
    privacy = PRIVACY | {"epsilon": 4, "unit": UNIT | {"max_events": 1}}
    job = job_file(
        tmp_path / "job.yaml", source, sink, time=hourly(1), privacy=privacy, sketches=sketches
    )
    in_process("run", job, "--engine", "local")
    for name, least, most in ("s", 0.3, 0.55), ("w", 0.07, 0.1):
        answered = in_process("query", sink, name, "total", "--json")
        row = json.loads(answered.stdout.splitlines()[0])
        assert least < row["kept"] < most and row["value"] == pytest.approx(48_000, rel=0.1)
        assert "bounding" not in answered.stderr
    assert "kept" in hs.read(sink).to_pandas("s", "total")


def test_init_protects_a_household(tmp_path):
    table = baskets(500, 4).rename(columns={"user": "household_id"}).assign(user_type="a")
    table.to_csv(tmp_path / "in.csv", index=False)
    in_process("init", tmp_path / "in.csv", "-o", tmp_path / "job.yaml")
    draft = yaml.safe_load((tmp_path / "job.yaml").read_text())
    assert draft["privacy"]["unit"] == {"field": "household_id"}
    assert Design.of(hs.load_job(draft, unconfirmed=())).limits.keys() == draft["sketches"].keys()


def test_a_stated_max_weight_of_one_survives_a_save():
    saved = pickle.dumps(summarizer({**COUNTS, "weight": "x", "max_weight": 1, "limit": 5}))
    assert pickle.loads(saved).release().sketches["s"].blueprint.params["max_weight"] == 1


def test_distinct_allows_for_the_keys_that_its_sample_left_out():
    table = pd.DataFrame({"user": np.arange(100_000) // 50, "k": np.arange(100_000)})
    many = summarizer({"type": "frequency", "key": "k", "limit": 20}).update(table).release()["s"]
    found = many.distinct(0.999)
    assert found.low < 100_000 < found.high and found.value == pytest.approx(100_000, rel=0.2)


def test_distinct_allows_for_a_sample_that_must_last_for_other_windows():
    sketches = {"s": {"type": "frequency", "key": "k", "limit": 20}}
    design = design_of(hourly(4), {**UNIT, "per": "3h"}, sketches)
    records = [event(n // 4000, key=f"k{n}", user=n % 200) for n in range(16_000)]
    summaries = summaries_of(design, records)
    second, later = summaries[1]["s"].distinct(0.999), summaries.between(summaries[1].start)["s"]
    assert second.low <= 4000 <= second.high < 6000
    assert later.distinct(0.999).high >= 12_000


@pytest.mark.parametrize("limit", ["auto", 3])
def test_the_choice_of_limits_is_not_misled_by_laplace_noise(limit):
    design = design_of(None, UNIT, {"s": {**COUNTS, "limit": limit}}, epsilon=1, delta=0)
    sketch, allowance = design.empty_sketch("s"), design.allowances["s"]
    noise, lengths = allowance.noises(sketch.sensitivity())[LENGTHS], sketch.lengths()
    lengths[0], rng = 100_000 * WHOLE, np.random.default_rng(0)
    draws = (
        Noisy(lengths + rng.laplace(0, noise.scale, len(lengths)), (noise,)) for _ in range(900)
    )
    usual = sketch.choose(Noisy(lengths, (noise,)), 1.4, True)
    assert (usual.first, usual.second_share) == (0, LEAST_SHARE)
    assert np.mean([sketch.choose(each, 1.4, True) != usual for each in draws]) < 0.01


def test_a_period_that_straddles_windows_is_priced_in_both():
    sketches, unit = {"s": {**COUNTS, "limit": 3}}, {**UNIT, "per": "4h"}
    spending = spending_of(design_of(hourly(12, window="3h"), unit, sketches, epsilon=1))
    assert spending.over(3)[0] >= least_epsilon(5.5 * float(spending.tier_rhos[0]), 1e-6)
