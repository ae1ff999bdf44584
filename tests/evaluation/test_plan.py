import json

import numpy as np
import pytest

from hushsketch import load_job
from hushsketch.core.events import Events, Keys
from hushsketch.core.summary import encode
from hushsketch.privacy.mechanisms.release import release
from hushsketch.privacy.publication.design import Design
from hushsketch.tools.plan.cautions import cautions
from hushsketch.tools.plan.plan import Plan
from tests.evaluation.support import COUNTS, DAYS, SKETCHES, command, job_with

USER = {"field": "user"}
ITEMS = {"items": SKETCHES["items"] | {"name_sample": 1024, "name_bytes": 16}}
WEIGHTED = {"weight": "amount", "max_weight": 24}
SIDES = {"label": {"field": "side", "values": ["left", "right"]}}


def planned(job, events=None):
    return Plan.of(load_job(job), events)


def summary_of(job, **events):
    design = Design.of(load_job(job))
    sketches = design.empty_sketches()
    for name, columns in events.items():
        sketches[name].update(Events(columns))
    return release(sketches, design.allowances, design.job.guarantee, "shop")


@pytest.mark.parametrize("delta", [0, 1e-6])
def test_the_split_adds_up_and_matches_the_noise_that_is_drawn(tmp_path, capsys, delta):
    sketches = SKETCHES | {"items": SKETCHES["items"] | {"share": 5, "top_keys": bool(delta)}}
    job = job_with(sketches, 2, delta, time=DAYS | {"rollups": ["2d"]})
    plan = json.loads(command(tmp_path, capsys, "plan", job, "--json").out)
    assert [each["share"] for each in plan["sketches"].values()] == [5 / 8, 1 / 8, 1 / 8, 1 / 8]
    parts = [part for sketch in plan["sketches"].values() for part in sketch["spending"]]
    assert 2 * sum(part["share"] for part in parts) == pytest.approx(1)
    assert 2 * sum(part["amount"] for part in parts) == pytest.approx(plan["rho"] or 2)
    summary = summary_of(job)
    drawn = summary.sketches["sizes"].statistics["measurements"].noises[0]
    assert plan["sketches"]["sizes"]["spending"][0]["scale"] == drawn.scale
    assert plan["summary_bytes"] == pytest.approx(len(encode(summary)), rel=0.2)


def test_planning_touches_neither_source_nor_sink(tmp_path, capsys):
    job = job_with(time=DAYS, unit=USER, source="kafka://localhost:1/t", sink=str(tmp_path / "out"))
    text = command(tmp_path, capsys, "plan", job, "--events", "2e4").out
    for heading in ("Budget", "over many periods of 1d", "Sizes", "20,000 events", "Smallest"):
        assert heading in text
    assert "Warning" not in text
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("settings", [{}, WEIGHTED, WEIGHTED | {"universes": 2}, WEIGHTED | SIDES])
def test_state_never_passes_the_figure_and_can_come_near_it(settings):
    job, numbers = job_with({"items": ITEMS["items"] | settings}), np.arange(20_000)
    sketch = Design.of(load_job(job)).empty_sketches()["items"]
    keys = Keys.of(f"{number:040}" for number in numbers)
    sketch.update(Events({"key": keys, "weight": np.full(len(keys), 0.1), "label": numbers % 2}))
    held = sum(array.nbytes for array in sketch.state().values())
    assert len(sketch.to_bytes()) <= planned(job).state_bytes
    assert 0.95 * planned(job).state_bytes < held <= planned(job).state_bytes


def test_under_a_limit_each_segment_has_its_own_state():
    sketch = {"type": "frequency", "key": "item", "width": 1024, "sample": 2048, "limit": 2}
    one, two = (job_with({"items": each}, unit=USER) for each in (sketch, sketch | SIDES))
    assert planned(two).state_bytes == pytest.approx(2 * planned(one).state_bytes, rel=0.05)


def test_margins_match_the_noise_and_the_smallest_count_is_found():
    cells = 3000
    attributes = {"size": {"range": [0, cells], "bins": cells}}
    job = job_with({"sizes": SKETCHES["sizes"] | {"attributes": attributes}})
    plan = planned(job).sketches["sizes"]
    for count, found in ((plan.smallest_count, (0.94, 1)), (plan.smallest_count // 2, (0.3, 0.7))):
        sizes = np.repeat(np.arange(cells), count)
        answers = summary_of(job, sizes={"size": sizes})["sizes"].answers()
        assert found[0] < np.mean(answers.low > 0) <= found[1]
        assert 0.92 < np.mean(abs(answers.value - count) <= plan.errors[0].margin) < 0.995


def test_keys_of_the_smallest_named_count_are_named():
    job = job_with({"items": SKETCHES["items"]}, epsilon=4)
    least = planned(job).sketches["items"].smallest_named
    for count, named in ((least, (0.89, 1)), (least // 2, (0, 0.1))):
        keys = Keys.of(map(str, range(1000)))[np.repeat(np.arange(1000), count)]
        names = summary_of(job, items={"key": keys}).sketches["items"].names
        assert named[0] <= len(names) / 1000 <= named[1]


@pytest.mark.parametrize(
    "sketch",
    [
        {"type": "frequency", "key": "k", "weight": "w", "max_weight": 100, "top_keys": ["a"]},
        {"type": "distance", "metric": "l2", "vector": "v", "dimension": 8, "bounds": [0, 1]},
        {"type": "distance", "metric": "l2-squared", "fields": ["x"], "bounds": [-9, 1]},
        {"type": "density", "fields": ["x"], "label": {"field": "c", "values": [1, "b"]}},
        {"type": "density", "kernel": "inner-product", "vector": "v", "dimension": 8},
        SKETCHES["sizes"] | {"queries": {"matrix": [[0] * 5, [900, 0, 0, 0, 0]]}},
    ],
)
@pytest.mark.parametrize("delta", [0, 1e-6])
def test_every_variant_has_errors_that_grow_with_the_cap(sketch, delta):
    alone, capped = (
        planned(job_with({"s": sketch}, 0.5, delta, USER | {"max_events": cap}), 5000).sketches["s"]
        for cap in (1, 10)
    )
    assert all(0 < error.events < 5001 for error in alone.errors)
    assert capped.errors[1].margin == pytest.approx(10 * alone.errors[1].margin, rel=0.25)
    assert capped.smallest_count > 3 * alone.smallest_count


@pytest.mark.parametrize("name", SKETCHES)
def test_under_a_limit_no_answer_is_promised_to_be_exact(name):
    errors = planned(job_with({name: SKETCHES[name]}, unit=USER)).sketches[name].errors
    assert errors and all(error.margin > 0 for error in errors)


def test_the_relative_error_of_a_density_keeps_its_approximation():
    job = job_with({"shapes": SKETCHES["shapes"]}, epsilon=1e4)
    forecast = planned(job).sketches["shapes"].errors[0].relative(10**9)
    # The worst case: all points in one place, and queries far enough for a density of zero.
    reader = summary_of(job, shapes={"vector": np.zeros((1000, 1))})["shapes"]
    queries = np.linspace(10, 1000, 4000)
    errors = reader.density(queries).value
    assert forecast / 2 < np.quantile(errors, 0.975) < 1.2 * forecast


@pytest.mark.parametrize(
    ("settings", "events", "codes"),
    [
        ({}, None, []),
        ({}, 10_000, []),
        ({}, 10, ["only-noise"]),
        ({}, 50, ["much-noise"]),
        ({"sketches": ITEMS}, 10**9, ["large-delta"]),
        ({"epsilon": 0.001}, None, ["only-noise"]),
        ({"epsilon": 0.001}, 10**6, []),
        ({"epsilon": 0.05, "time": {"window": "1s"}}, None, ["only-noise"]),
        ({"epsilon": 0.05, "time": {"window": "1h"}}, None, []),
        ({"epsilon": 20}, None, ["large-epsilon"]),
        ({"epsilon": 1e6}, None, ["large-epsilon"]),
        ({"delta": 0.01}, None, ["large-delta"]),
        ({"unit": None}, None, ["no-unit"]),
    ],
)
def test_warnings(settings, events, codes):
    plan = planned(job_with(**{"sketches": COUNTS, "unit": USER} | settings), events)
    assert [caution.code for caution in cautions(plan)] == codes


def test_a_noisy_window_is_told_which_rollup_will_do():
    job = job_with(
        COUNTS, unit=USER | {"max_events": 1}, time={"window": "1h", "rollups": ["2h", "1d"]}
    )
    assert "in anything shorter than 1d" in cautions(planned(job, 5))[0].message


@pytest.mark.parametrize("events", ["0", "-3", "many", "nan", "inf"])
def test_a_bad_count_is_refused(tmp_path, capsys, events):
    with pytest.raises(SystemExit):
        command(tmp_path, capsys, "plan", job_with(COUNTS), f"--events={events}")
    assert "is no count" in capsys.readouterr().err
