import re
from pathlib import Path

import pytest

import hushsketch as hs
from hushsketch.summary.codec import decode
from tests.summary.made_up import day, opened, payload
from tests.summary.published import payloads

GOLDEN = Path(__file__).parents[1] / "golden" / "summary-v1.hush"
SPEC = (Path(__file__).parents[2] / "docs" / "format.md").read_text("utf-8")


@pytest.fixture(scope="module")
def read_summary():
    namespace = {}
    exec(re.search(r"```python\n(.*?)```", SPEC, re.DOTALL)[1], namespace)
    return namespace["read_summary"]


def test_the_golden_summary_still_answers(read_summary):
    summary = hs.read(GOLDEN).latest()
    assert (summary.job, summary.start, summary.end) == ("golden", day(0), day(1))
    assert str(summary.guarantee) == "epsilon 1, delta 1e-06 for each user, up to 2 events per 1d"
    with pytest.warns(hs.BoundingWarning, match="older hushsketch"):
        recorded = summary["sizes"].answers(confidence=0.999)
    answers = recorded.bounded
    assert all(recorded.high == float("inf"))
    assert all(answers.low < [3000, 1000]) and all(answers.high > [3000, 1000])
    assert all(answers.high - answers.low < 70)
    header, arrays = read_summary(GOLDEN.read_bytes())
    assert header["start"] == 1_735_689_600_000
    assert list(arrays["0/noisy/measurements"]) == answers.value.tolist()


def test_the_reader_in_the_spec_agrees_with_ours(read_summary):
    for data in (payloads()[0], payload(0, 2, value=2**40)):
        header, arrays = read_summary(data)
        for index, entry in enumerate(header["sketches"]):
            ours = decode(data).sketches[entry["name"]]
            assert entry["params"] == ours.blueprint.params
            assert list(entry["noise"]) == list(ours.statistics)
            for name, noisy in ours.statistics.items():
                assert list(arrays[f"{index}/noisy/{name}"]) == noisy.values.ravel().tolist()
            for name, constant in ours.blueprint.constants.items():
                assert list(arrays[f"{index}/constant/{name}"]) == constant.ravel().tolist()


def test_the_spec_names_every_field_that_is_written():
    header = opened(payloads()[0])[0]
    fields = {*header, *header["guarantee"], *header["sketches"][0], *header["arrays"][0]}
    assert [field for field in fields if f"`{field}`" not in SPEC] == []
