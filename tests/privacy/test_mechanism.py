"""The checks that budgets add up, which stand apart from the code that divides them."""

from fractions import Fraction

import numpy as np
import pytest

from hushsketch.core.sketch import Sensitivity
from hushsketch.privacy.accounting.budget import Allowance
from hushsketch.privacy.mechanisms.mechanism import Mechanism, Meter, Prepaid
from hushsketch.privacy.publication import design
from tests.jobs.support import hourly
from tests.pipeline.support import design_of, summaries_of

WHOLE = Allowance(False, Fraction(1, 2))
EXACT = np.zeros(3, np.int64)


def share(statistic, part):
    return Mechanism(statistic, Sensitivity(1, 1), WHOLE).part(Fraction(part))


def test_a_meter_takes_the_whole_allowance_and_nothing_more():
    meter = Meter(WHOLE)
    scales = [meter.measure(share(name, "1/4"), EXACT).noises[0].scale for name in "abcd"]
    assert scales == [2] * 4
    with pytest.raises(AssertionError, match="pass the budget"):
        meter.measure(share("e", "1/1000000"), EXACT)


def test_a_statistic_is_measured_once():
    (meter := Meter(WHOLE)).measure(share("a", "1/4"), EXACT)
    with pytest.raises(AssertionError, match="pass the budget"):
        meter.measure(share("a", "1/4"), EXACT)


def test_prepaid_noise_goes_only_on_zeros_or_on_what_has_been_paid_for():
    meter, noise = Meter(WHOLE), share("a", 1).noise
    assert meter.measure(Prepaid(noise), EXACT).noises == (noise,)
    for unpaid in (Prepaid(noise), Prepaid(noise, "a")):
        with pytest.raises(AssertionError, match="nothing has paid"):
            meter.measure(unpaid, EXACT + 1)
    meter.measure(share("a", 1), EXACT)
    assert meter.measure(Prepaid(noise, "a"), EXACT + 1).noises == (noise,)
    with pytest.raises(AssertionError, match="nothing has paid"):
        meter.measure(Prepaid(noise, "a"), EXACT + 1)


def test_a_running_table_spends_all_of_its_allowance_and_no_more(monkeypatch):
    table = {"type": "table", "by": "k", "measures": {"n": {"count": "units"}, "x": {"sum": "x"}}}
    running = design_of(hourly(4, running="4h"), {"field": "user"}, {"t": table})
    assert len(summaries_of(running)) == 4
    part = Mechanism.part
    monkeypatch.setattr(Mechanism, "part", lambda self, share: part(self, share * 1001 / 1000))
    with pytest.raises(AssertionError, match="pass the budget"):
        summaries_of(running)


def test_tiers_that_add_up_to_more_than_the_job_are_refused(monkeypatch):
    in_tier = design.in_tier
    monkeypatch.setattr(design, "in_tier", lambda *given: in_tier(*given[:-1], 1))
    with pytest.raises(AssertionError, match="more than the job's"):
        design_of(hourly(4, sliding=["2h"]))
