"""One record adds no work to a release that would show in its timing. Nothing here is timed."""

import gc
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from hushsketch.pipeline.clock import Clock
from hushsketch.pipeline.inline import InlinePipeline
from hushsketch.privacy.mechanisms import noise
from hushsketch.privacy.publication.releaser import Releaser
from hushsketch.support.store import MemoryStore
from tests.jobs.support import hourly
from tests.pipeline.support import EVERY_TYPE, SMALL, at, batch, design_of, event

MEASURES = {"n": {"count": "events"}, "x": {"sum": "x", "bounds": [0, 16]}}
FOUND = {"type": "table", "by": "k", "measures": MEASURES}
SKETCHES = EVERY_TYPE | {"found": FOUND, "top": {**SMALL["keys"], "top_keys": True}}
UNIT = {"field": "user", "per": "1h", "max_events": 2}


def test_a_new_key_late_in_a_span_is_lost_in_the_spread_of_the_draws(monkeypatch):
    design = design_of(hourly(365, running="365h"), UNIT, {"t": {**FOUND, "limit": 2}}, epsilon=1)
    pipeline, draw, counts = InlinePipeline(design), noise.sample_noise, []
    assert len([*pipeline.seal(at(265))]) == 265
    monkeypatch.setattr(noise, "sample_noise", lambda *a: counts.append(a[1]) or draw(*a))
    calls, draws = [], []
    for hour in range(265, 365):
        pipeline.add(batch([event(hour, f"key {hour}", hour)] * (hour % 2)))
        counts.clear()
        assert len([*pipeline.seal(at(hour + 1))]) == 1
        calls.append(len(counts))
        draws.append(sum(counts))
    assert max(calls) <= min(calls) + 2  # now and then the span's keys are counted too
    with_key, without = np.array(draws[::2]), np.array(draws[1::2])
    assert 0.3 < np.mean(with_key[:, None] > without) < 0.7
    assert without.std() > 50 * 365  # a key costs a draw for each window


def designs():
    for unit, limit in [("event", None), (UNIT, None), (UNIT, "auto")]:
        sketches = {name: {**each, "limit": limit} for name, each in SKETCHES.items()}
        time = hourly(4, rollups=["2h"], running="4h")
        yield design_of(time, None if unit == "event" else unit, sketches, epsilon=10)


def loaded():
    kernels = [each for each in gc.get_objects() if type(each).__name__ == "CPUDispatcher"]
    return {
        *sys.modules,
        *(f"{each.__name__}{kind}" for each in kernels for kind in each.signatures),
    }


def release_a_first_record(folder):
    """As the release operator does, in a process that has never seen a record."""
    releasers = [(each, Releaser(each, MemoryStore(), at(0))) for each in designs()]
    for _, releaser in releasers:
        assert len([*releaser.release_until(at(2))]) == 3
    before = loaded()
    for number, (design, releaser) in enumerate(releasers):
        releaser.absorb(design.schedule.window_at(at(2)), Path(folder, str(number)).read_bytes())
        releaser.save()
        assert len([*releaser.release_until(at(4))]) == 3
    print(sorted(loaded() - before))


def test_the_first_record_makes_a_release_load_no_kernel_and_no_module(tmp_path):
    for number, design in enumerate(designs()):
        pipeline = InlinePipeline(design, store=(store := MemoryStore()))
        pipeline.add(batch([event(2)]))
        assert len([*pipeline.seal(at(3), most_windows=0)]) == 0
        pipeline.save()
        kind = "bounded" if design.limits else "window"
        window = store.get(f"{kind}-0-{design.schedule.window_at(at(2))}")
        (tmp_path / str(number)).write_bytes(window)
    assert printed_by(f"release_a_first_record({str(tmp_path)!r})") == "[]\n"


def close_first_windows():
    """Of one record, and then of a unit far past its bound."""
    flood = [event(3, number % 50) for number in range(2000)]
    for design in designs():
        pipeline = InlinePipeline(design, replace(Clock.recorded(design), live=True))
        assert len([*pipeline.seal(at(2))]) == 3
        for hour, records in [(2, [event(2)]), (3, flood)]:
            assert len(pipeline.add(batch(records))) == len(records)
            before = loaded()
            pipeline.save()
            assert [*pipeline.seal(at(hour + 1))]
            print(*loaded() - before, end="")


def test_a_live_job_loads_nothing_to_close_the_first_window_that_has_records():
    assert printed_by("close_first_windows()") == ""


def printed_by(call):
    """In a new process."""
    command = [sys.executable, "-c", f"import {__name__} as tests; tests.{call}"]
    return subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
