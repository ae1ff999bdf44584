"""A labelled answer, and how to reach the estimates in whatever a reader returns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hushsketch.core.estimate import Estimate


@dataclass(frozen=True)
class Answer:
    """One row of `hushsketch query`: a scalar estimate, or a class from `classify`."""

    label: str
    result: Estimate | str
    cell: tuple[tuple[str, ...], str] | None = None  # in a table: its row's key, and its column


def holds_estimates(answer: Any) -> bool:
    found: list[Estimate] = []
    each_estimate(found.append, answer)
    return bool(found)


def each_estimate(change: Callable[..., Any], answer: Any, *others: Any) -> Any:
    """Changes each Estimate in an answer, given the one in its place in each other, or None."""
    if isinstance(answer, Estimate):
        return change(answer, *(each if _is_like(answer, each) else None for each in others))
    if isinstance(answer, Answer):
        results = (getattr(each, "result", None) for each in others)
        return replace(answer, result=each_estimate(change, answer.result, *results))
    if type(answer) not in (list, tuple, dict):
        return answer
    found = [dict(_places(each)) if type(each) is type(answer) else {} for each in others]
    places = _places(answer)
    items = [each_estimate(change, item, *(f.get(key) for f in found)) for key, item in places]
    return dict(zip(answer, items, strict=True)) if type(answer) is dict else type(answer)(items)


def _places(answer: Any) -> Any:
    """Labelled answers are matched by their labels, since noise may reorder them."""
    if isinstance(answer, dict):
        return answer.items()
    return [(_label(item, place), item) for place, item in enumerate(answer)]


def _label(item: Any, place: int) -> Any:
    if isinstance(item, Answer):
        return item.label
    return item[0] if type(item) is tuple and item and isinstance(item[0], str) else place


def _is_like(answer: Estimate, other: Any) -> bool:
    if not isinstance(other, Estimate) or np.shape(other.value) != np.shape(answer.value):
        return False
    return answer.labels is None or list(answer.labels) == list(other.labels)
