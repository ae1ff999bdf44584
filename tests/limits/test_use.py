"""A `limit` as its users meet it: settings, answers, warnings and the tools."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import yaml

import hushsketch as hs
from hushsketch.core.bounding_loss import SIZES
from hushsketch.core.released import Noisy
from hushsketch.core.summary import encode
from hushsketch.privacy.accounting.composition import least_epsilon
from hushsketch.privacy.publication.design import Design
from hushsketch.privacy.publication.spending import spending_of
from hushsketch.tools.plan.traps import traps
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


def test_a_low_share_is_shown_and_warned_of():
    summary = summarizer({**SKETCHES["cells"], "limit": 5}).update(baskets(8000, 20)).release()
    with pytest.warns(hs.BoundingWarning, match="s: its `limit` kept about 2.%"):
        reader = summary["s"]
    assert reader.kept().low < 0.25 < reader.kept().high < 0.3
    assert reader.answers().kept == reader.kept().value
    assert "that the limit kept" in repr(reader.answers())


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
        held["kept"] += reader.kept().low <= kept.sum() / totals.sum() <= reader.kept().high
        for question, truth in truths.items():
            answer = reader.ask(question)[0].result
            # Colliding keys shorten a unit by a little more than this table's arithmetic.
            held[question] += answer.low <= truth * 1.001 and truth * 0.99 <= answer.high
    assert min(held.values()) >= 9, held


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


@pytest.mark.parametrize(
    ("rollups", "per", "sketch", "codes"),
    [
        ([], None, {"limit": "auto"}, []),
        (["1mo"], "1mo", {"limit": 3}, []),
        (["1mo"], None, {"limit": 3}, ["long-period"]),
        (["1mo"], None, {}, ["auto-over-windows"]),
        (["1mo"], "1d", {}, ["crowded-rollup"]),
        ([], None, {"weight": "x"}, []),
        ([], None, {"weight": "x", "limit": 9}, []),
        ([], "1w", {"limit": "auto"}, ["auto-over-windows"]),
    ],
)
def test_traps_are_found(rollups, per, sketch, codes):
    time, unit = {"window": "1d", "rollups": rollups}, {"field": "user", "per": per}
    design = design_of(time, unit, {"s": COUNTS | sketch}, epsilon=2)
    assert [trap.code for trap in traps(design)] == codes


def test_the_commands_show_limits_and_traps(tmp_path):
    records = baskets(4000, 12).assign(ts=1709251200).to_dict("records")
    sketches = {"s": {**COUNTS, "limit": 2}, "w": COUNTS}
    source, sink = write_lines(tmp_path / "in.jsonl", records), tmp_path / "out"
    privacy = PRIVACY | {"epsilon": 2, "unit": UNIT | {"max_events": 1}}
    time = hourly(2, rollups=["2h"], shares=[1000, 1])
    job = job_file(
        tmp_path / "job.yaml", source, sink, time=time, privacy=privacy, sketches=sketches
    )
    assert "set `per: 2h`" in " ".join(in_process("plan", job).stdout.split())
    assert "set `per: 2h`" in in_process("run", job, "--engine", "local").stderr

    answered = in_process("query", sink, "s", "total", "--json")
    assert 0.3 < json.loads(answered.stdout.splitlines()[0])["kept"] < 0.55
    assert answered.stderr.count("its `limit` kept about") == 1
    assert "kept" not in in_process("query", sink, "w", "total").stdout
    assert "kept" in hs.read(sink).to_pandas("s", "total")
    in_process("report", sink, "-o", tmp_path / "report.html")
    assert "describe only that part" in (tmp_path / "report.html").read_text()

    lines = in_process("evaluate", job, "--epsilon", 2, "--json").stdout.splitlines()
    rows = [row for row in map(json.loads, lines) if row["sketch"] == "s"]
    (best,) = (row for row in rows if row.get("recommended"))
    assert 3 <= best["limit"] <= 8
    (l2,) = (row for row in rows if row.get("question") == "l2" and not row["tier"])
    assert l2["cap_loss"] < -0.5 * l2["recorded"] and abs(l2["error"]) < 0.1 * l2["exact"]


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
    assert many.distinct().value < 40_000 < 100_000 < many.distinct().high


def test_distinct_allows_for_a_sample_that_earlier_windows_used_up():
    sketches = {"s": {"type": "frequency", "key": "k", "limit": 20}}
    design = design_of(hourly(4), {**UNIT, "per": "3h"}, sketches)
    records = [event(n // 4000, key=f"k{n}", user=n % 200) for n in range(16_000)]
    summaries = summaries_of(design, records)
    second, later = summaries[1]["s"].distinct(), summaries.between(summaries[1].start)["s"]
    assert second.value < 100 and 4000 <= second.high < 4100
    assert later.distinct().high >= 12_000
    facts = [each.sketches["s"].facts.get("mid_period", False) for each in summaries]
    assert facts == [False, True, True, False]
    assert summaries[1]["s"].kept().low == 0 < summaries.between()["s"].kept().low
    gapped = hs.Summaries.from_payloads(map(encode, [summaries[0], summaries[2]]))
    with pytest.warns(hs.GapWarning):
        assert gapped.between()["s"].kept().low == 0


def test_auto_is_not_misled_by_laplace_noise():
    design = design_of(None, UNIT, {"s": {**COUNTS, "limit": "auto"}}, epsilon=1, delta=0)
    sketch, allowance = design.empty_sketch("s"), design.allowances["s"]
    noise, sizes = allowance.noises(sketch.sensitivity())[SIZES], sketch.sizes()
    sizes[0], rng = 100_000, np.random.default_rng(0)
    draws = (Noisy(sizes + rng.laplace(0, noise.scale, len(sizes)), (noise,)) for _ in range(2000))
    assert np.mean([sketch.bounder.limit.choose(each, allowance) > 0 for each in draws]) < 0.01


def test_a_period_that_straddles_windows_is_priced_in_both():
    sketches, unit = {"s": {**COUNTS, "limit": 3}}, {**UNIT, "per": "4h"}
    spending = spending_of(design_of(hourly(12, window="3h"), unit, sketches, epsilon=1))
    assert spending.over(3)[0] >= least_epsilon(5.5 * float(spending.tier_rhos[0]), 1e-6)
