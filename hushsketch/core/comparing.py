"""What every comparison of two readers needs: that they match, and the noise that they share.

The paper below is cited second-hand.
"""

import math
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.bounding_loss import BoundingWarning, Loss
from hushsketch.core.draws import Floats
from hushsketch.core.estimate import Estimate
from hushsketch.core.intervals import is_laplace
from hushsketch.core.reader import Reader
from hushsketch.core.released import RUNNING, RUNNING_SPANS, Noise, Noisy, Released, laplace_of
from hushsketch.core.second_limit import limits_of
from hushsketch.support.errors import QueryError
from hushsketch.support.text import printable

R = TypeVar("R", bound=Reader)

NO_TEST = (
    "A comparison describes these data, and is no test: its interval leaves out chance in who took "
    "part and what they did."
)

_SHOWN = 60  # characters of a param
_LEAST_VARIANCE = 1e-30
_SURE_BITS = 64


class OtherLimitsWarning(BoundingWarning):
    """Two sides of a comparison were bounded differently, and one can't be corrected for it."""


def comparable(first: R, second: object, params: Iterable[str]) -> R:
    """`second`, unless it is of another type than `first`, or differs in one of these params."""
    ours = first.released.blueprint
    if not isinstance(second, Reader):
        raise QueryError(
            f"a {ours.kind} sketch can't be compared with a {type(second).__name__}; "
            "give another reader, such as yesterday[NAME]"
        )
    theirs = second.released.blueprint
    if ours.kind != theirs.kind:
        raise QueryError(
            f"a {ours.kind} sketch can't be compared with a {theirs.kind} sketch; "
            "compare two of one type"
        )
    differences = [
        f"`{name}` ({_short(ours.params.get(name))} and {_short(theirs.params.get(name))})"
        for name in params
        if ours.params.get(name) != theirs.params.get(name)
    ]
    if differences:
        raise QueryError(
            f"these sketches differ in {', '.join(differences)}, so they can't be compared; "
            "compare summaries that were made with the same settings"
        )
    _require_known_noise(first, second)
    if "limits" not in first.released.facts:  # a table has one for each measure
        warn_of_other_limits(first.released, second.released)
    return cast(R, second)


def warn_of_other_limits(first: Released, second: Released, prefix: str = "") -> None:
    """Answers allow for their limits, unless an older summary doesn't tell what they took."""
    ours, theirs = (set(limits_of(side, prefix)) for side in (first, second))
    losses = (Loss.of(side, prefix) for side in (first, second))
    if ours != theirs and any(loss and loss.is_old for loss in losses):
        both = (", ".join(f"{x:g}" for x in sorted(side)) or "none" for side in (ours, theirs))
        warnings.warn(
            f"the two sides had different limits ({' against '.join(both)}), and an older "
            "summary can't be corrected for its own, so that may show as a change",
            OtherLimitsWarning,
            stacklevel=6,
        )


def with_labels(sides: Sequence[R], label: Any) -> list[tuple[R, Any]]:
    """Each side with the label to take of it. One that is a segment already stays as it is."""
    any_labels = any(side.labels for side in sides)
    return [(side, label if side.labels or not any_labels else None) for side in sides]


def least_kept(sides: Iterable[Reader]) -> float | None:
    return min((kept.value for side in sides if (kept := side.kept())), default=None)


def shared_variance(first: Noisy, second: Noisy) -> float:
    """The covariance of the noise on an entry of one and on the same entry of the other."""
    if not (bound := first.variance if _is_copy(first, second) else first.covariance(second)):
        return 0.0
    exact = exact_variance(first) / first.variance * exact_variance(second) / second.variance
    return bound * math.sqrt(exact)


def exact_variance(noisy: Noisy) -> float:
    """To take out of a square. `variance` overstates a discrete Gaussian of scale under 1."""
    small = [n.scale for n in noisy.noises if n.distribution == "gaussian" and n.scale < 1]
    squares = np.arange(-8, 9) ** 2
    chances = np.exp(-squares / (2 * np.square(small)[:, None]))
    overstated = np.square(small) - chances @ squares / chances.sum(axis=1)
    return max(noisy.variance - float(overstated.sum()), 0)


def with_variance(values: NDArray[Any], variance: float, *terms: Noisy) -> Noisy:
    """A combination of these statistics. Its noise is taken to have the heaviest of their tails."""
    variance = max(variance, _LEAST_VARIANCE)
    if is_laplace(*terms):
        return Noisy(values, (laplace_of(variance),))
    return Noisy(values, (Noise("gaussian", math.sqrt(variance)),))


def weighted_difference(
    first: Noisy, second: Noisy, shared: float, weights: tuple[float, float] = (1, 1)
) -> Noisy:
    """Of two statistics whose noises have the covariance `shared`."""
    a, b = weights
    variance = a * a * exact_variance(first) + b * b * exact_variance(second) - 2 * a * b * shared
    values = a * first.values.astype(np.float64) - b * second.values.astype(np.float64)
    return with_variance(values, variance, first, second)


def share_of_noise(column: Estimate) -> Floats:
    """About how much of each interval's width is noise."""
    bounded, widths = column.bounded, np.maximum(column.high - column.low, 1e-300)
    return np.minimum((bounded.high - bounded.low) / widths, 1)


def correlated_difference(a: Estimate, b: Estimate, correlation: Any) -> tuple[Any, Any, Any]:
    """Its value and ends. Margins add as errors of this correlation do (Zou and Donner 2008)."""

    def joined(x: Floats, y: Floats) -> Floats:
        return np.sqrt(np.maximum(x**2 + y**2 - 2 * correlation * x * y, 0))

    value = a.value - b.value
    under, over = (
        joined(a.value - a.low, b.high - b.value),
        joined(a.high - a.value, b.value - b.low),
    )
    return value, value - under, value + over


def _is_copy(first: Noisy, second: Noisy) -> bool:
    """Such as a summary in memory and its file. Only so much noise can't be equal by chance."""
    bits = first.values.size * math.log2(max(first.variance, 1)) / 2
    return bits > _SURE_BITS and np.array_equal(first.values, second.values)


def _require_known_noise(first: Reader, second: Reader) -> None:
    """A sum that was saved to a file no longer tells which summaries' noise it holds."""
    ours, theirs = first._source, second._source
    if not (ours and theirs) or (ours.job, ours.sketch) != (theirs.job, theirs.sketch):
        return
    is_saved_sum = any(
        (released.windows > 1 or RUNNING_SPANS in released.facts)
        and all(len(each.draws) == 1 for each in released.statistics.values())
        for released in (first.released, second.released)
    )
    pairs = zip(*(side.released.statistics.values() for side in (first, second)), strict=False)
    overlap = ours.start < theirs.end and theirs.start < ours.end
    overlap |= bool(_running_spans(first.released) & _running_spans(second.released))
    if is_saved_sum and overlap and not all(np.array_equal(a.values, b.values) for a, b in pairs):
        raise QueryError(
            "these spans overlap or share running totals, and a saved sum doesn't tell what noise "
            "they share; take both from the sink with `between`"
        )


def _running_spans(released: Released) -> set[str]:
    own = released.facts.get(RUNNING)
    return {own["span"]} if own else set(map(str, released.facts.get(RUNNING_SPANS, ())))


def _short(param: object) -> str:
    text = "none" if param is None else printable(str(param))
    return text if len(text) <= _SHOWN else f"{text[:_SHOWN]}..."
