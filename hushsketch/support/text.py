"""Numbers and users' words, made fit to show."""

import difflib
import math
from collections.abc import Callable, Iterable


def format_number(value: float) -> str:
    """Four significant digits, or all the whole digits where there are more."""
    if 1000 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value + 0.0:.4g}"


def format_interval(low: float, high: float, write: Callable[[float], str] = format_number) -> str:
    """An infinite end is open."""
    if high == math.inf:
        return "any value" if low == -math.inf else f"at least {write(low)}"
    return f"at most {write(high)}" if low == -math.inf else f"{write(low)} to {write(high)}"


def printable(text: str) -> str:
    """Control characters are spelt out, so that a terminal shows them and doesn't obey them."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def closest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is most likely a misspelling of."""
    by_spelling = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(word[:100].lower(), by_spelling, n=1)
    return by_spelling[matches[0]] if matches else None
