"""`level_sets`, and each part of a frequency sketch on its own."""

import math

import numpy as np
import pandas as pd
import pytest

import hushsketch as hs
from hushsketch.cli.main import main

UNITS = {
    "event": "event",
    "limit": {"field": "user"},
    "max_events": {"field": "user", "max_events": 12},
}
SHARES = {"all": None, "alone": {"level_sets": 1}}
WEIGHTS = {"counted": {}, "weighted": {"weight": "amount", "max_weight": 4}}


def visits(seed=0, events=60_000):
    rng = np.random.default_rng(seed)
    columns = {"page": rng.zipf(1.2, events) % 30_000, "user": rng.integers(10_000, size=events)}
    return pd.DataFrame(
        columns | {"amount": rng.uniform(0, 4, events), "shop": columns["user"] % 2}
    )


def released(table, unit="event", delta=1e-6, **settings):
    privacy = {"epsilon": 1, "delta": delta, "unit": unit}
    sketches = {"sizes": {"type": "frequency", "key": "page", "width": 4096, **settings}}
    return hs.Summarizer({"privacy": privacy, "sketches": sketches}).update(table).release()


def exact_sizes(totals, labels):
    return np.array([np.sum((low <= abs(totals)) & (abs(totals) < high)) for low, high in labels])


@pytest.mark.parametrize("weight", WEIGHTS)
@pytest.mark.parametrize("shares", SHARES)
@pytest.mark.parametrize(("unit", "sample"), [("event", 2048), *((u, None) for u in UNITS)])
def test_intervals_hold_the_recorded_sizes(unit, sample, shares, weight):
    held = []
    for seed in range(4):
        table = visits(seed)
        totals = table.groupby("page")["amount"].agg("sum" if WEIGHTS[weight] else "size")
        settings = {"shares": SHARES[shares], "sample": sample, **WEIGHTS[weight]}
        sizes = released(table, UNITS[unit], **settings)["sizes"].level_sets(0.999)
        exact = exact_sizes(totals, sizes.labels)
        assert exact.sum() == len(totals) and sizes.labels[-1][1] == math.inf
        assert np.all((sizes.low <= sizes.value) & (sizes.value <= sizes.high))
        assert sizes.value.sum() == pytest.approx(len(totals), rel=0.3)
        held += list((sizes.low <= exact) & (exact <= sizes.high))
    assert held.count(False) <= 3


@pytest.mark.parametrize("delta", [0, 1e-6])
def test_level_sets_alone_are_sharp_and_publish_nothing_else(delta):
    summary = released(table := visits(), delta=delta, shares={"level_sets": 1})
    assert set(summary.sketches["sizes"].statistics) == {"level_sets", "depths"}
    sizes, totals = summary["sizes"].level_sets(), table["page"].value_counts()
    assert sizes.labels[:2] == [(1, 2), (2, 3)]
    assert sizes.value[:7] == pytest.approx(exact_sizes(totals, sizes.labels[:7]), abs=60)
    assert 5 < (sizes.high - sizes.low)[0] < 50
    assert summary["sizes"].distinct().value == pytest.approx(len(totals), abs=60)


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("part", ["counts", "level_sets", "names"])
def test_each_part_stands_alone(part, unit, labelled, tmp_path, capsys):
    label = {"field": "shop", "values": [0, 1]} if labelled else None
    settings = {"shares": {part: 1}, "top_keys": part == "names", "label": label}
    summary = released(visits(), UNITS[unit], **settings)
    summary.save(path := tmp_path / "one.hush")
    reader, own = hs.read(path).latest()["sizes"], {"label": 1} if labelled else {}
    questions = {
        "counts": lambda: reader.count(1, **own).value > 1000,
        "level_sets": lambda: reader.level_sets(**own).value[0] > 1000,
        "names": lambda: "1" in reader.names(**own),
    }
    assert questions.pop(part)()
    for missing, ask in questions.items():
        with pytest.raises(hs.QueryError, match="top_keys" if missing == "names" else missing):
            ask()
    if part != "counts":
        for ask in (reader.total, reader.entropy, reader.top_keys, lambda: reader - reader):
            with pytest.raises(hs.QueryError, match="give `counts` a part"):
                ask()
    assert main(["query", str(path), "sizes"]) == 0
    assert {"counts": "l2", "level_sets": ", inf)", "names": "named"}[
        part
    ] in capsys.readouterr().out
    assert main(["report", str(path), "-o", str(tmp_path / "report.html")]) == 0


def test_a_difference_has_level_sets_too():
    tables = visits(0), visits(1)
    first, second = (released(table)["sizes"] for table in tables)
    totals = tables[0]["page"].value_counts().sub(tables[1]["page"].value_counts(), fill_value=0)
    sizes = (first - second).level_sets(1 - 1e-9)
    exact = exact_sizes(totals, sizes.labels)
    assert exact.sum() == len(totals) and np.all((sizes.low <= exact) & (exact <= sizes.high))


@pytest.mark.parametrize(
    ("settings", "cure"),
    [
        ({"shares": {}}, "give `counts`, `level_sets` or `names` a weight"),
        ({"shares": {"level_sets": 1}, "changes": True}, "need a share for `counts`"),
        ({"shares": {"level_sets": 1}, "universes": 2}, "need a share for `counts`"),
        ({"shares": {"level_sets": 1}, "top_keys": ["a"]}, "need a share for `counts`"),
    ],
)
def test_settings_that_need_a_missing_part_are_refused(settings, cure):
    with pytest.raises(hs.JobError, match=cure):
        released(visits(events=1), **settings)
