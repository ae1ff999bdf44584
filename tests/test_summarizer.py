import copy
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hushsketch as hs
from hushsketch import summarizer as summarizer_module
from hushsketch.core.summary import encode
from hushsketch.ingest.batch import Records
from hushsketch.ingest.digits import integer_cells
from hushsketch.ingest.values.keys import read_keys
from hushsketch.pipeline.inline import InlinePipeline
from hushsketch.privacy.publication.design import Design
from hushsketch.summary.codec import decode

GOLDEN = Path(__file__).parent / "golden" / "summarizer-v1.bin"
KEYS = {"type": "frequency", "key": "item", "width": 1024, "sample": 1024}
SKETCHES = {
    "items": KEYS,
    "sales": {**KEYS, "weight": "amount", "max_weight": 5},
    "near": {"type": "distance", "fields": ["amount", "size"], "bounds": [0, 9], "cells": 16},
    "shapes": {
        "type": "density",
        "vector": "shape",
        "dimension": 2,
        "features": 32,
        "label": {"field": "kind", "values": ["a", "b"]},
    },
    "sizes": {
        "type": "workload",
        "attributes": {"size": {"range": [0, 8], "bins": 8}},
        "queries": "cells",
    },
}
ROWS = [
    {
        "user": n % 7,
        "item": None if n == 3 else n % 5 - 2,
        "amount": None if n == 4 else n / 7,
        "size": n % 9,
        "kind": "abc"[n % 3],
        "shape": None if n == 6 else [n / 10, 1.5, 2.0][: 3 if n == 9 else 2],
    }
    for n in range(60)
]


def spec(sketches=None, cap=None):
    unit = {"field": "user", "max_events": cap} if cap else None
    privacy = {"epsilon": 1.0, "delta": 1e-6, "unit": unit}
    return {"privacy": privacy, "sketches": sketches or {"items": KEYS}}


def statistics(summary):
    return {
        (name, key): noisy.values.tolist()
        for name, part in summary.sketches.items()
        for key, noisy in part.statistics.items()
    }


def total(summarizer):
    return summarizer.release()["items"].total().bounded.value


def through_the_pipeline(settings, rows):
    pipeline = InlinePipeline(Design.of(hs.load_job(settings, name="n", source="a", sink="b")))
    pipeline.add(Records.of([json.dumps(row).encode() for row in rows]))
    return statistics(decode(next(pipeline.seal()).summary))


TABLES = {
    "pandas": pd.DataFrame,
    "nullable": lambda rows: pd.DataFrame(rows).convert_dtypes(),
    "objects": lambda rows: pd.DataFrame(rows, dtype=object),
    "categories": lambda rows: pd.DataFrame(rows).astype({"kind": "category", "item": "category"}),
    "arrow": pa.Table.from_pylist,
    "chunked": lambda rows: pa.concat_tables(map(pa.Table.from_pylist, (rows[:11], rows[11:]))),
    "batch": pa.RecordBatch.from_pylist,
    "polars": pl.DataFrame,
    "polars categories": lambda rows: pl.DataFrame(rows).cast({"kind": pl.Categorical}),
}


@pytest.mark.parametrize("cap", [None, 3])
@pytest.mark.parametrize("kind", TABLES)
def test_a_table_gives_the_statistics_that_a_job_gives(noiseless, monkeypatch, kind, cap):
    monkeypatch.setattr("hushsketch.ingest.frames._ROWS_AT_ONCE", 16)
    settings = spec(SKETCHES, cap)
    summary = hs.Summarizer(settings).update(TABLES[kind](ROWS)).release()
    assert statistics(summary) == through_the_pipeline(settings, ROWS)


@given(st.sampled_from("bBhHiIqQ"), st.data())
def test_integers_are_keyed_by_their_digits(code, data):
    limits = np.iinfo(code)
    values = [limits.min, limits.max, *data.draw(st.lists(st.integers(limits.min, limits.max)))]
    cells = integer_cells(np.array(values, code), np.ones(len(values), bool))
    assert read_keys(cells)[0].tolist() == list(map(str, values))


@pytest.mark.parametrize(
    "odd", [0.5, "\ud800", b"\xff", object(), [1], None, pd.NA, 10**5000], ids=type
)
def test_one_odd_object_changes_no_other_row(noiseless, odd):
    for usual in (2**70 + 1, "café", Decimal(7)):
        column = pd.Series([odd, *[usual] * 9], dtype=object)
        reader = hs.Summarizer(spec()).update(pd.DataFrame({"item": column})).release()["items"]
        assert reader.count(usual).value == 9


@pytest.mark.parametrize("kind", [object, "category", "string[python]"])
@pytest.mark.parametrize("odd", [1, None, "\ud800"], ids=ascii)
def test_text_is_read_alike_beside_any_other_value(noiseless, kind, odd):
    keys = ["\x01" * 200_000, "1.0", " a ", "e\u0301"]  # the first is too large once JSON-escaped
    sketches = {"sales": SKETCHES["sales"]}
    frames = [
        pd.DataFrame({"item": pd.Series(items, dtype=object).astype(kind), "amount": amounts})
        for items, amounts in ((keys, ["2"] * 4), ([*keys, odd], ["2"] * 4 + [None]))
    ]
    alone, beside = (hs.Summarizer(spec(sketches)).update(each).release() for each in frames)
    assert alone["sales"].total().value == 8
    assert statistics(alone) == statistics(beside)


def test_a_table_with_no_usable_value_can_be_let_through():
    settings = spec({"sales": SKETCHES["sales"]}) | {"input": {"check": "warn"}}
    with pytest.warns(UserWarning, match="can't use most rows"):
        counts = hs.Summarizer(settings).update(pd.DataFrame({"item": [1], "amount": "x"})).counts
    assert counts == {"read": 1, "skipped.bad_value": 1}


def test_threads_share_one_bound_and_one_release():
    units = 300_000
    table = pa.table({"user": np.arange(units), "item": np.arange(units)})
    summarizer = hs.Summarizer(spec(cap=1))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(summarizer.update, [table] * 4))
        summaries = list(pool.map(hs.Summarizer.release, [summarizer] * 4))
    assert summarizer.counts["capped"] == 3 * units
    assert all(summary is summaries[0] for summary in summaries)


def test_an_interrupted_update_cannot_be_repeated_or_released(monkeypatch, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    summarizer, frame = hs.Summarizer(spec()), pd.DataFrame(ROWS)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(summarizer_module.WindowState, "update", interrupt)
        summarizer.update(frame)
    for use in (
        lambda: summarizer.update(frame),
        lambda: hs.Summarizer(spec()).merge(summarizer),
        lambda: summarizer.save(tmp_path / "saved"),
        summarizer.release,
    ):
        with pytest.raises(hs.JobError, match="was interrupted"):
            use()


def test_the_release_is_noisy_and_happens_once(tmp_path):
    frame = pd.DataFrame(ROWS)
    summarizer = hs.Summarizer(spec()).update(frame)
    summary = summarizer.release()
    assert np.count_nonzero(summary.sketches["items"].statistics["counters"].values) > 1000
    assert summarizer.release() is summary
    summarizer.save(tmp_path / "saved")
    restored = hs.Summarizer.restore(tmp_path / "saved")
    assert encode(restored.release()) == encode(summary)
    fresh = hs.Summarizer(spec())
    for spend in (restored.update, summarizer.update):
        with pytest.raises(hs.JobError, match="has been released"):
            spend(frame)
    for first, second in ((fresh, summarizer), (summarizer, fresh)):
        with pytest.raises(hs.JobError, match="has been released"):
            first.merge(second)
    summary.save(tmp_path / "items.hush")
    assert encode(hs.read(tmp_path / "items.hush").latest()) == encode(summary)


def test_a_units_bound_holds_across_updates_merges_and_restores(noiseless, tmp_path):
    flood = pd.DataFrame({"user": ["heavy"] * 2, "item": "x"})
    first, second = (hs.Summarizer(spec(cap=3)).update(flood) for _ in range(2))
    first.update(pd.DataFrame({"user": ["light"], "item": "x"})).merge(second)
    first.save(tmp_path / "saved")
    restored = hs.Summarizer.restore(tmp_path / "saved").update(flood)
    assert (total(first), total(restored)) == (4, 4)
    assert restored.counts == {"read": 7, "capped": 3}
    assert (tmp_path / "saved").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("cap", [None, 3])
def test_parts_sent_back_by_workers_merge_into_the_whole(noiseless, cap):
    empty = hs.Summarizer(spec(SKETCHES, cap))
    parts = [copy.deepcopy(empty).update(pd.DataFrame(ROWS[at : at + 20])) for at in (0, 20, 40)]
    for part in parts:
        empty.merge(pickle.loads(pickle.dumps(part)))
    assert statistics(empty.release()) == through_the_pipeline(spec(SKETCHES, cap), ROWS)


@pytest.mark.parametrize("cap", [None, 3])
def test_a_merged_summarizer_is_spent(noiseless, cap, tmp_path):
    frame = pd.DataFrame({"item": [1, 2], "user": [1, 2]})
    whole, part = hs.Summarizer(spec(cap=cap)), hs.Summarizer(spec(cap=cap)).update(frame)
    whole.merge(part)
    for use in (
        part.release,
        lambda: part.update(frame),
        lambda: part.save(tmp_path / "saved"),
        lambda: copy.copy(part),
        lambda: hs.Summarizer(spec(cap=cap)).merge(part),
    ):
        with pytest.raises(hs.JobError, match="was merged into another"):
            use()
    assert total(whole) == 2


def test_an_account_is_refused_however_the_spec_is_given(tmp_path):
    settings = spec() | {"name": "n", "source": "a", "sink": "b"}
    settings["account"] = {"at": "c", "epsilon": 1, "delta": 1e-6}
    (path := tmp_path / "job.yaml").write_text(json.dumps(settings))
    for form in (settings, path, hs.load_job(path)):
        with pytest.raises(hs.JobError, match="account: a Summarizer has no ledger"):
            hs.Summarizer(form)


def test_a_merge_that_would_count_rows_twice_or_mix_specs_changes_nothing(noiseless):
    frame = pd.DataFrame({"item": [1, 2, 3]})
    first, second = (hs.Summarizer(spec()).update(frame) for _ in range(2))
    twins = first, copy.copy(second), copy.copy(first.merge(second))
    for twin in twins:
        with pytest.raises(hs.JobError, match="share rows"):
            first.merge(twin)
    with pytest.raises(hs.JobError, match="differ in `privacy`"):
        first.merge(hs.Summarizer(spec(cap=2)))
    with pytest.raises(hs.JobError, match="differ in `sketches`"):
        first.merge(hs.Summarizer(spec({"items": {**KEYS, "seed": 1}})))
    with pytest.raises(hs.InputError, match="pass tables to `update`"):
        first.merge(frame)
    assert total(first) == 6


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame(ROWS).rename(columns={"size": "sise"}), "no column 'size'.*Did you mean"),
        (pd.DataFrame(ROWS).assign(amount="three"), "'amount' begins with no numbers"),
        (pa.table(pd.DataFrame(ROWS).assign(amount="3")), "'amount' has type string.*need numbers"),
        (pa.Table.from_pylist([row | {"item": [1]} for row in ROWS]), "'item' has type list"),
        (pd.DataFrame(ROWS).assign(shape=1.0), "'shape' has type double.*lists of 2 numbers"),
        (pl.DataFrame([ROWS[9]]).cast({"shape": pl.Array(pl.Float32, 3)}), "lists of 2 numbers"),
        (ROWS, "can't summarise a list"),
    ],
)
def test_a_wrong_table_is_refused_before_any_state_changes(table, message):
    summarizer = hs.Summarizer(spec(SKETCHES))
    before = pickle.dumps(summarizer)
    with pytest.raises(hs.InputError, match=message):
        summarizer.update(table)
    assert pickle.dumps(summarizer) == before


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (spec({"items": {"type": "frequency", "kye": "item"}}), "did you mean `key`"),
        ({"sketches": {"items": KEYS}}, "privacy: is required"),
        (spec() | {"time": {"window": "1d"}}, "one undated summary"),
        (7, "give a mapping"),
    ],
)
def test_a_wrong_spec_is_refused(settings, message):
    with pytest.raises(hs.JobError, match=message):
        hs.Summarizer(settings)


def test_a_mostly_useless_table_warns_and_an_empty_one_is_fine(noiseless):
    summarizer = hs.Summarizer(spec()).update(pd.DataFrame({"item": []}))
    with pytest.warns(UserWarning, match="can't use most rows"):
        summarizer.update(pd.DataFrame({"item": [None, None, "a"]}))
    assert summarizer.counts == {"read": 3, "skipped.bad_value": 2}
    assert total(summarizer) == 1


def test_a_saved_summarizer_of_version_1_goes_on(noiseless):
    restored = hs.Summarizer.restore(GOLDEN).update(pd.DataFrame(ROWS[15:]))
    assert statistics(restored.release()) == through_the_pipeline(spec(SKETCHES, 3), ROWS)


@pytest.mark.parametrize(
    ("file", "counts"),
    [
        ("v1-events", {"named": 121, "clamped": 39}),
        ("v1-units", {"capped": 40, "signed": 155}),
        ("v2", {"capped": 40, "signed": 155}),
    ],
)
def test_a_saved_summarizer_keeps_the_defaults_that_it_was_made_under(noiseless, file, counts):
    """Each holds 40 users, with weights of 3, -1 and 2 on one key."""
    restored = hs.Summarizer.restore(GOLDEN.with_name(f"summarizer-{file}.bin"))
    summary = restored.update(pd.DataFrame({"user": [0], "k": "a", "x": -5})).release()
    kept = {name: summary[name].count("a").bounded.value for name in summary}
    assert kept == pytest.approx(counts)


def test_a_damaged_or_missing_file_is_named_as_such(tmp_path):
    (tmp_path / "cut").write_bytes(GOLDEN.read_bytes()[:-9])
    with pytest.raises(hs.FormatError, match="cut short"):
        hs.Summarizer.restore(tmp_path / "cut")
    with pytest.raises(hs.TransportError, match="can't read"):
        hs.Summarizer.restore(tmp_path / "absent")
    with pytest.raises(hs.TransportError, match="can't write"):
        hs.Summarizer(spec()).save(tmp_path)
    assert not list(tmp_path.parent.glob("*.part"))
