"""A name's count is of unit-periods, since the cap and the budget start again in each period."""

import pytest

from hushsketch.ingest.parser import Parser
from tests.frequency.streams import name_counts
from tests.jobs.support import hourly
from tests.limits.support import windows
from tests.pipeline.support import batch, design_of, event

NAMED = {"keys": {"type": "frequency", "key": "k", "top_keys": True, "width": 1024}}


@pytest.mark.parametrize(("per", "periods"), [("10m", 6), ("30m", 2), ("1h", 1), ("forever", 1)])
def test_a_unit_counts_towards_a_name_once_in_each_period(per, periods):
    design = design_of(hourly(1), {"field": "user", "max_events": 60, "per": per}, sketches=NAMED)
    records = batch([event((minute + 0.5) / 60) for minute in range(60)])
    parsed = Parser(design.job).parse_records(records)[0]
    for batches in ([parsed], [parsed[::2], parsed[1::2]]):
        assert list(name_counts(windows(design, *batches)[0]["keys"]).values()) == [periods]
