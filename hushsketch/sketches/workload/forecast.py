"""The errors of a `workload` sketch, which don't depend on the data."""

import math

import numpy as np

from hushsketch.core.forecast import Forecast, Margin, Trial
from hushsketch.sketches.workload.config import WorkloadConfig
from hushsketch.sketches.workload.domain import Domain
from hushsketch.sketches.workload.measurements import MEASUREMENTS
from hushsketch.sketches.workload.planning.residuals import best_union
from hushsketch.sketches.workload.sketch import WorkloadSketch, keeps_tables
from hushsketch.sketches.workload.tables.fit import TableErrors
from hushsketch.sketches.workload.tables.queries import load_queries
from hushsketch.support.text import format_number


def forecast(config: WorkloadConfig, trial: Trial) -> Forecast:
    reader = trial.empty
    answers = reader.answers().bounded
    margins, rows = answers.high - answers.value, config.queries.matrix or []
    weights = np.ones(len(margins))
    weights[: len(rows)] = [max(map(abs, row)) or 1 for row in rows]
    noisy = np.flatnonzero(margins > 0) if margins.any() else np.arange(1)  # not rows of zeros
    order = noisy[np.argsort((margins / weights)[noisy])]
    errors = [
        Margin(f"{rank} answer", float(margins[index]), float(weights[index]))
        for rank, index in (("median", order[len(order) // 2]), ("worst", order[-1]))
    ]
    note = (
        f"{len(margins):,} queries by the {reader.strategy} strategy, with a root mean square "
        f"error of {format_number(reader.expected_error)} on any data"
    )
    return Forecast(errors, note + _advice(config, trial))


def _advice(config: WorkloadConfig, trial: Trial) -> str:
    """A clause that recommends `strategy: residual`, if it would do better than the histogram."""
    reader, noisy = trial.empty, trial.empty.released.statistics[MEASUREMENTS]
    if keeps_tables(trial.blueprint.params) or noisy.noises[0].distribution != "gaussian":
        return ""
    domain = Domain.load(trial.blueprint.params["attributes"])
    if len(domain.shape) == 1 or not config.queries.marginals:
        return ""
    try:
        blocks = load_queries(domain, config.queries.describe_tables(domain))
    except ValueError:  # a matrix, or too many tables
        return ""
    union = best_union(blocks, domain.shape, pure=False)
    errors = TableErrors(union, blocks, domain.shape)
    total = sum(errors.variances(block).sum() for block in blocks)
    own = WorkloadSketch(trial.blueprint).sensitivity()[MEASUREMENTS]
    variance = noisy.variance * union.sensitivity.l2_squared / own.l2_squared
    error = math.sqrt(variance * total / len(reader.labels))
    if error > 0.99 * reader.expected_error:
        return ""
    return f"; `strategy: residual` would lower that to {format_number(error)}"
