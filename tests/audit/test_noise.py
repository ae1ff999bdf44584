"""The noise that is drawn against the noise that is declared, and that against the budget.

Sound noise fails with a chance under FALSE_ALARM, by an exact binomial test. Noise a fifth too
small passes less often still, which `test_the_power_of_the_test` computes.
"""

import math
from dataclasses import replace

import numpy as np
import pytest
from dp_accounting.pld import privacy_loss_distribution as pld
from dp_accounting.rdp.rdp_privacy_accountant import compute_epsilon
from scipy.stats import binom

from hushsketch.core import registry
from hushsketch.core.released import Noise
from hushsketch.privacy.accounting.budget import largest_rho
from hushsketch.tools.audit import jobs
from hushsketch.tools.audit.accountant import Shift, affordable_rho, chance_above, share_of_budget
from hushsketch.tools.audit.declared import declared_share, unit_bounds
from hushsketch.tools.audit.jobs import standard_job, standard_jobs
from hushsketch.tools.audit.residuals import _DRAWS, _SIZES, Residuals
from hushsketch.tools.audit.rig import Rig
from tests.audit import bugs

FALSE_ALARM = 1e-12
JOBS = [job for job in standard_jobs() if job.privacy.unit]
every_job = pytest.mark.parametrize("job", JOBS, ids=lambda job: f"{job.name}-{job.privacy.delta}")


def thin(job):
    residuals = Residuals(Rig(job).design)
    residuals.add_enlarged()
    return set(residuals.too_small(FALSE_ALARM))


def declared(job):
    rig = Rig(job)
    return declared_share(rig.design, rig.publish([]))


@every_job
def test_noise_a_fifth_too_small_is_caught_on_every_statistic(job, monkeypatch):
    sketches = Rig(job).design.empty_sketches()
    bugs.thin_noise(monkeypatch)
    noised = {f"{name}.{key}" for name, key in unit_bounds(Rig(job).design)}
    noised |= {f"{name}.names" for name in sketches if sketches[name].naming()}
    if job.name.startswith("found_keys") and job.time and job.time.running:
        noised |= {f"found_keys.{measure}/rows/before" for measure in ("lines", "amount")}
    assert thin(job) == noised - {"found_keys.lines/rows"}  # that is the noise for naming


@every_job
def test_scales_a_fifth_too_small_are_caught_though_they_are_declared(job, monkeypatch):
    bugs.small_scales(monkeypatch)
    assert declared(job) > 1.24


@pytest.mark.parametrize(("unit", "limit"), [(False, None), (True, None), (True, 3)])
def test_naming_noise_a_fifth_too_small_is_caught(unit, limit, monkeypatch):
    bugs.thin_naming_noise(monkeypatch)
    assert thin(standard_job("top_keys", pure=False, unit=unit, limit=limit)) == {"top_keys.names"}


def test_the_noise_that_finds_a_tables_keys_is_tested_too(monkeypatch):
    bugs.thin_naming_noise(monkeypatch)
    assert thin(standard_job("found_keys", pure=False, unit=True)) == {"found_keys.names"}


@pytest.mark.parametrize("distribution", ["laplace", "gaussian"])
@pytest.mark.parametrize("scale", [1, 1.4, 3, 100, 1e7])
def test_the_power_of_the_test(distribution, scale):
    size = int(_SIZES[1] * scale)
    sound, thinned = (chance_above(Noise(distribution, k * scale), size) for k in (1, 0.8))
    limit = binom.ppf(FALSE_ALARM / 1000, _DRAWS, sound)
    assert binom.sf(limit - 1, _DRAWS, thinned) < 1e-20


def test_one_small_statistic_is_enough(monkeypatch):
    bugs.thin_noise_on_pairs(monkeypatch)
    assert thin(standard_job("frequency", pure=False, unit=False)) == {"frequency.sums"}


@pytest.mark.parametrize("pure", [False, True])
@pytest.mark.parametrize("epsilon", [1e-4, 30, 1e6])
def test_sound_noise_passes_at_any_scale(pure, epsilon):
    job = standard_job("frequency" if pure else "top_keys", pure=pure, unit=False, epsilon=epsilon)
    assert thin(job) == set()
    assert declared(job) < 1 + 1e-9


@pytest.mark.parametrize(("name", "factor"), [("top_keys", 4), ("shared", 4), ("workload", 1.01)])
def test_a_wrong_conversion_is_caught(name, factor, monkeypatch):
    bugs.large_rho(monkeypatch, factor)
    assert declared(standard_job(name, pure=False, unit=False)) > max(0.9 * factor, 1.005)


def test_a_threshold_that_spends_too_much_delta_is_caught(monkeypatch):
    bugs.low_naming_threshold(monkeypatch)
    assert declared(standard_job("top_keys", pure=False, unit=True)) > 1


@pytest.mark.parametrize("epsilon", [0.01, 1, 30])
@pytest.mark.parametrize("delta", [1e-3, 1e-6, 1e-30])
def test_the_accountant_agrees_with_dp_accounting(epsilon, delta):
    orders = 1 + np.geomspace(0.02, 1e5, 5000)
    found = compute_epsilon(orders, affordable_rho(epsilon, delta) * orders, delta)[0]
    assert found == pytest.approx(epsilon, rel=1e-4)


def test_what_the_accountant_allows_is_private_by_the_exact_privacy_loss():
    loss = pld.from_discrete_gaussian_mechanism((2 * affordable_rho(1, 1e-6)) ** -0.5)
    assert 0.9 < loss.get_epsilon_for_delta(1e-6) <= 1


@pytest.mark.parametrize("epsilon", [1e-6, 1, 1e6])
@pytest.mark.parametrize("delta", [5e-324, 1e-6, 0.5, 1 - 2**-53])
def test_the_accountant_allows_whatever_a_job_is_given(epsilon, delta):
    assert largest_rho(epsilon, delta) < affordable_rho(epsilon, delta) * (1 + 1e-10)


def test_gaussian_noise_is_never_pure():
    assert share_of_budget([Shift(1, 1, Noise("gaussian", 1e6))], 1, 0, pure=True) == math.inf


@pytest.mark.parametrize(("distribution", "power"), [("laplace", 1), ("gaussian", 2)])
@pytest.mark.parametrize("scale", [0.3, 7.5, 10_001])
def test_tails_match_the_definitions(distribution, power, scale):
    values, size = np.arange(-50 * scale // 1, 50 * scale), int(1.5 * scale)
    weights = np.exp(-(np.abs(values / scale) ** power) / power)
    expected = weights[values > size].sum() / weights.sum()
    assert chance_above(Noise(distribution, scale), size) == pytest.approx(expected, rel=1e-8)


def test_other_packages_types_are_audited_whatever_their_examples_are_called(monkeypatch):
    frequency = registry.sketch_type("frequency")
    others = {"twin": replace(frequency, name="twin"), "bare": replace(frequency, examples={})}
    monkeypatch.setattr(jobs, "type_names", lambda: ["frequency", *others])
    monkeypatch.setattr(jobs, "sketch_type", lambda kind: others.get(kind, frequency))
    assert list(jobs.example_sketches()) == [
        f"{prefix}{name}" for prefix in ("", "twin/") for name in frequency.examples
    ]
    assert jobs.types_without_examples() == ["bare"]
