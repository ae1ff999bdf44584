"""Comparisons laid out for a terminal."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from operator import itemgetter
from statistics import median
from typing import NamedTuple

from hushsketch.support.text import format_number
from hushsketch.tools.evaluate.comparison import Comparison

_WIDEST_QUESTION = 36


class TextTable(NamedTuple):
    headers: list[str]
    rows: list[list[object]]


def detail_table(comparisons: Sequence[Comparison]) -> TextTable:
    """One window at one epsilon."""
    limits = _limits(comparisons)
    headers = ["sketch", "question", *limits]
    rows: list[list[object]] = []
    for each in comparisons:
        losses = [_signed(loss(each)) for loss in limits.values()]
        private = "not listed" if each.private is None else each.private
        label = f"key {each.label}" if _names_keys(each) else each.label
        answers = each.exact, private, each.low, each.high, _signed(each.error)
        rows.append([each.sketch, _shortened(label), *losses, *answers])
    return _by_sketch([*headers, "exact", "private", "low", "high", "error"], rows)


def epsilon_table(comparisons: Sequence[Comparison], epsilons: Sequence[float]) -> TextTable:
    """Medians over the windows of one tier, with a column for each epsilon."""
    limits = _limits(comparisons)
    groups: defaultdict[tuple[str, str], list[Comparison]] = defaultdict(list)
    for each in comparisons:
        groups[each.sketch, each.question if _names_keys(each) else each.label].append(each)
    rows: list[list[object]] = []
    for (sketch, question), group in groups.items():
        columns = [[each for each in group if each.epsilon == epsilon] for epsilon in epsilons]
        exact = _median(each.exact for each in group)
        recorded = _median(each.recorded for each in group)
        losses = [_share(_median(map(loss, group)), recorded, "+") for loss in limits.values()]
        rows.append(
            [sketch, _shortened(question), *losses, exact, *(_error(c, exact) for c in columns)]
        )
        if _names_keys(group[0]):
            rows.append([sketch, "  keys listed", *[None] * (len(limits) + 1)])
            rows[-1] += map(_listed_per_window, columns)
    rows.append(["(all)", "intervals that cover", *[None] * (len(limits) + 1)])
    for epsilon in epsilons:
        hits = [c.covered for c in comparisons if c.epsilon == epsilon and c.covered is not None]
        rows[-1].append(f"{sum(hits) / len(hits):.0%}" if hits else None)
    headers = ["sketch", "question", *limits, "exact", *(f"eps {e:g}" for e in epsilons)]
    return _by_sketch(headers, rows)


def _by_sketch(headers: list[str], rows: list[list[object]]) -> TextTable:
    """The first column becomes headings, which leaves a terminal room for the numbers."""
    lines: list[list[object]] = []
    for sketch, group in groupby(rows, key=itemgetter(0)):
        lines.append([sketch, *[None] * (len(headers) - 2)])
        lines += [[f"  {question}", *cells] for _, question, *cells in group]
    return TextTable(headers[1:], lines)


def _limits(comparisons: Sequence[Comparison]) -> dict[str, Callable[[Comparison], float | None]]:
    """The losses that some answer suffers, by their columns' headers."""
    losses: dict[str, Callable[[Comparison], float | None]] = {
        "caps": lambda each: each.cap_loss,
        "clamps": lambda each: each.clamp_loss,
    }
    return {header: loss for header, loss in losses.items() if any(map(loss, comparisons))}


def _error(column: Sequence[Comparison], exact: float | None) -> str | None:
    if exact is None:
        return f"{sum(each.private == each.exact for each in column)}/{len(column)} same"
    return _share(_median(abs(each.error) for each in column if each.error is not None), exact)


def _listed_per_window(column: Sequence[Comparison]) -> str:
    windows = len({each.window for each in column}) or 1
    return f"{sum(each.private is not None for each in column) / windows:.3g}"


def _share(amount: float | None, whole: float | None, sign: str = "") -> str | None:
    """As a percentage or, where that would say little, as it is."""
    if amount is None:
        return None
    if amount == 0:
        return "0"
    if not whole or abs(amount) >= 10 * abs(whole):
        return _signed(amount) if sign else f"±{format_number(amount)}"
    percent = 100 * amount / abs(whole)
    if abs(percent) < 0.01:
        return "<0.01%"
    decimals = (abs(percent) < 10) + (abs(percent) < 0.1)
    return f"{percent:{sign}.{decimals}f}%"


def _median(values: Iterable[object]) -> float | None:
    numbers = [value for value in values if isinstance(value, float)]
    return median(numbers) if numbers else None


def _signed(value: float | None) -> str | None:
    return None if value is None else "+" * (value > 0) + format_number(value)


def _names_keys(comparison: Comparison) -> bool:
    return comparison.question not in (comparison.label, "answers")


def _shortened(question: str) -> str:
    if len(question) <= _WIDEST_QUESTION:
        return question
    return f"{question[: _WIDEST_QUESTION - 13]}...{question[-10:]}"
