"""Privacy bugs to plant, each by a function of a `pytest.MonkeyPatch`."""

import unicodedata
from dataclasses import replace
from functools import partial, partialmethod

import numpy as np

from hushsketch.core.released import Noise
from hushsketch.ingest import parser, poll
from hushsketch.ingest.evaluation import Evaluator
from hushsketch.ingest.formats import csv
from hushsketch.ingest.text import TextFile
from hushsketch.jobs.topic_feed import PartitionReader
from hushsketch.pipeline.intake import Intake
from hushsketch.pipeline.seals import PartitionSeals
from hushsketch.privacy.accounting import budget
from hushsketch.privacy.bounding import accounts, contributions, keyed_bounder, limiter, sizes
from hushsketch.privacy.bounding.limited import Limited
from hushsketch.privacy.bounding.limits import Choice
from hushsketch.privacy.bounding.pacing import Pace
from hushsketch.privacy.mechanisms import correlated, found_rows, mechanism, release, selection
from hushsketch.privacy.mechanisms import noise as samplers
from hushsketch.privacy.mechanisms.mechanism import Meter
from hushsketch.privacy.mechanisms.noise import MIN_SCALE, sample_noise
from hushsketch.privacy.publication import design, issuer, spending
from hushsketch.sketches.frequency.limited_sketch import LimitedFrequencySketch
from hushsketch.sketches.frequency.sketch import FrequencySketch
from hushsketch.sketches.table.sketch import MeasureSketch
from hushsketch.support import keys


def _noise_over(divisor):
    return lambda noise, count: np.rint(sample_noise(noise, count) / divisor).astype(np.int64)


def small_noise(patch, divisor=1000):
    """The summary still records the full scale."""
    patch.setattr(samplers, "sample_noise", _noise_over(divisor))


def no_clamp(patch):
    patch.setattr(FrequencySketch, "_clamped", lambda self, events, most: events.array("weight"))


def no_cap(patch):
    limit = design.Limit
    patch.setattr(design, "Limit", lambda _, **rest: limit((100_000,), **rest))


def collisions_ignored(patch):
    def apart(self, keys):
        return np.tile(np.arange(len(keys)), (self._layout.rows, 1))

    patch.setattr(LimitedFrequencySketch, "cells", apart)


def limit_per_window(patch):
    start = accounts.Accounts.__init__
    patch.setattr(
        accounts.Accounts, "__init__", lambda self, totals, _, pace: start(self, totals, (), pace)
    )


def units_totals_unpaced(patch):
    patch.setattr(limiter, "even_pace", lambda *_: Pace())


def second_measurement_unpaid(patch):
    divide = mechanism.mechanisms_of

    def free(sketch, allowance):
        firsts = divide(
            sketch.under_limits(dict.fromkeys(sketch.limited_parts(), Choice())), allowance
        )
        return divide(sketch, allowance) | {n: m for n, m in firsts.items() if "counters" in n}

    patch.setattr(release, "mechanisms_of", free)
    patch.setattr(Meter, "__init__", partialmethod(_unmetered, Meter.__init__))


def _unmetered(meter, start, allowance):
    start(meter, allowance)
    meter._left *= 9


def second_limit_too_high(patch):
    patch.setattr(Limited, "second", lambda self: self._under(len(self.bounder.steps)))


def whole_mass_in_every_window(patch):
    patch.setattr(Pace, "steady", lambda self, totals, *_: totals)


def loss_counted_by_size(patch):
    """A unit's mass in the histograms grows with what it has."""
    counted = sizes.histogram

    def weighted(amounts, masses):
        return counted(amounts, masses * (1 + (amounts.sum(axis=1) > 0)))

    for module in (contributions, keyed_bounder):
        patch.setattr(module, "histogram", weighted)


def naming_for_one_window(patch):
    patch.setattr(design, "most_visits", lambda *_: 1)


def low_sensitivity(patch):
    declared = FrequencySketch.sensitivity

    def understated(self):
        return {name: replace(b, l1=b.l1 * 95 // 100) for name, b in declared(self).items()}

    patch.setattr(FrequencySketch, "sensitivity", understated)


def budget_per_tier(patch):
    patch.setattr(design, "require_within", lambda *_: None)
    shared_out = design.sketch_allowances
    patch.setattr(design, "sketch_allowances", lambda g, _, *rest: shared_out(g, [1], *rest))


def budget_per_sliding_span(patch):
    patch.setattr(design, "require_within", lambda *_: None)
    shared_out = design.in_tier
    patch.setattr(design, "in_tier", lambda *given: shared_out(*given[:-1], 1))


def correlation_unpaid(patch):
    patch.setattr(correlated.Filter, "length", 1.0)


def _in_naming(patch, draw):
    """Only the counts of candidates get this noise."""
    select = selection.select_keys

    def spoilt(*given, **more):
        with patch.context() as inner:
            inner.setattr(samplers, "sample_noise", draw)
            return select(*given, **more)

    for module in (release, found_rows):
        patch.setattr(module, "select_keys", spoilt)


def no_naming_noise(patch):
    _in_naming(patch, _noise_over(np.inf))


def no_naming_threshold(patch):
    def every_key(sketch, _):
        return selection.NamedKeys(tuple(sketch.candidates()[0].tolist()), None, 0)

    patch.setattr(release, "select_keys", every_key)


def _thin(noise, count, factor=0.8):
    return sample_noise(Noise(noise.distribution, max(factor * noise.scale, MIN_SCALE)), count)


def thin_noise(patch, factor=0.8):
    """Drawn at a smaller scale than is declared."""
    patch.setattr(samplers, "sample_noise", partial(_thin, factor=factor))


def thin_naming_noise(patch):
    _in_naming(patch, _thin)


def thin_noise_on_pairs(patch):
    """Only `sums`, which has two entries, gets too little."""
    measure = Meter.measure

    def spoilt(self, mechanism, exact):
        noisy = measure(self, mechanism, exact)
        if mechanism.statistic == "sums":
            noisy.values[:] = exact + np.rint(0.8 * (noisy.values - exact))
        return noisy

    patch.setattr(Meter, "measure", spoilt)


def richer_in_the_pipeline(patch):
    """The release function is sound, but its caller declares more noise than it asked for."""

    def spoilt(sketches, allowances, *rest):
        richer = {name: replace(each, amount=4 * each.amount) for name, each in allowances.items()}
        summary, sound = (release.release(sketches, each, *rest) for each in (richer, allowances))
        for name, released in sound.sketches.items():
            for key, noisy in released.statistics.items():
                noisy.values[:] = summary.sketches[name].statistics[key].values
        return sound

    patch.setattr(issuer, "release", spoilt)


def small_scales(patch):
    """Declared as it is drawn, but a fifth below what the budget needs."""
    root = budget._root_above
    patch.setattr(budget, "_root_above", lambda *args: max(0.8 * root(*args), MIN_SCALE))


def large_rho(patch, factor=4):
    largest = budget.largest_rho
    patch.setattr(budget, "largest_rho", lambda *args: factor * largest(*args))


def low_naming_threshold(patch):
    rule = selection.naming_rule

    def lower(*args):
        return rule(*args)._replace(threshold=rule(*args).threshold // 2)

    for module in (selection, spending):
        patch.setattr(module, "naming_rule", lower)


def encoding_by_first_record(patch):
    read = TextFile.in_utf8
    patch.setattr(TextFile, "in_utf8", lambda file, *a: read(replace(file, has_header=True), *a))


def cells_pose_as_rows(patch):
    patch.setitem(csv._MULTILINE, False, csv._MULTILINE["split"])


def one_record_refuses(patch):
    patch.setattr(poll.Poll, "are_many", lambda self, rows: self.votes(rows) > 0)


def quadratic_keys(patch):
    patch.setattr(keys, "normal_form", unicodedata.normalize)


def watermarks(patch):
    admit = Intake.admit

    def after_the_latest(self, batch, sealed):
        self.latest = max(getattr(self, "latest", sealed), sealed)
        admitted = admit(self, batch, self.latest)
        self.latest = int(admitted.times.max(initial=self.latest))
        return admitted

    patch.setattr(Intake, "admit", after_the_latest)


def seals_from_the_log(patch):
    start = PartitionReader.__init__
    patch.setattr(PartitionReader, "__init__", lambda self, seals, *_: start(self, seals, True))


def seals_wait_for_the_reader(patch):
    """A probe that finds the reader behind moves the earlier seals to the new end of the log."""
    expect = PartitionSeals.expect

    def late(self, bound):
        self.pending.clear()
        expect(self, bound)

    patch.setattr(PartitionSeals, "expect", late)


def failure_spoils_the_batch(patch):
    """One row on which `where` fails takes its neighbours with it."""
    holds = parser._filter

    def all_or_none(*given):
        passed, failed = holds(*given)
        return passed, np.full_like(failed, failed.any())

    patch.setattr(parser, "_filter", all_or_none)


def derived_from_the_batch(patch):
    """A derived number that is null gets the value of the row before."""
    numbers = Evaluator.numbers

    def filled_forward(self, formula):
        values, known = numbers(self, formula)
        latest = np.maximum.accumulate(np.where(known, np.arange(len(known)), 0))
        return values[latest], known[latest]

    patch.setattr(Evaluator, "numbers", filled_forward)


def derived_nan_gets_through(patch):
    """A failed expression gives NaN, which the clamp lets by. No raw field can hold one."""
    numbers = Evaluator.numbers

    def unchecked(self, formula):
        values, known = numbers(self, formula)
        return np.where(known, values, np.nan), np.ones_like(known)

    def clipped(self, events, most):
        return events.array("weight").clip(-most, most)

    patch.setattr(Evaluator, "numbers", unchecked)
    patch.setattr(FrequencySketch, "_clamped", clipped)


def found_rows_count_twice(patch):
    rows = MeasureSketch.rows

    def doubled(self, keys):
        return {name: 2 * values for name, values in rows(self, keys).items()}

    patch.setattr(MeasureSketch, "rows", doubled)


def found_counts_published_exact(patch):
    """The keys are chosen with noise, but their counts are published without it."""
    select = selection.select_keys

    def exact(table, *rest, **more):
        found, (keys, counts) = select(table, *rest, **more), table.candidates()
        held = dict(zip(keys.tolist(), counts.tolist(), strict=True))
        found.counts.values[:, 0] = [held[name] for name in found.names]
        return found

    patch.setattr(found_rows, "select_keys", exact)


def late_keys_miss_no_noise(patch):
    patch.setattr(correlated.Correlated, "measure_nothing", lambda self, *_: 0 * self.layers[0])


def naming_for_one_period(patch):
    patch.setattr(design, "periods_in_a_summary", lambda schedule: [1] * schedule.tiers)
