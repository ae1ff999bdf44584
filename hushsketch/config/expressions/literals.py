"""The constants of an expression: numbers, times, intervals and patterns."""

import math
import re
from contextlib import suppress
from datetime import datetime
from decimal import Decimal

from hushsketch.config.expressions.syntax import Written
from hushsketch.support.instants import DAY

MILLIS = {"millisecond": 1, "second": 1000, "minute": 60_000, "hour": 3_600_000}
DAYS = {"day": 1, "week": 7}
MONTHS = {"month": 1, "quarter": 3, "year": 12}
_UNITS = [*MILLIS, *DAYS, *MONTHS]
_LONGEST_INTERVAL = 1000 * 366 * DAY


def number_of(written: Written) -> Decimal:
    with suppress(ArithmeticError):
        if math.isfinite(number := Decimal(written.parts[0])):
            return number
    raise written.error("this number is out of range; stay below 1e308")


def moment_of(written: Written) -> datetime:
    with suppress(ValueError):
        if 1800 <= (moment := datetime.fromisoformat(written.parts[0])).year < 2400:
            return moment
    raise written.error("this is no time; write one like '2025-01-31' or '2025-01-31T09:00:00Z'")


def is_a_time(written: Written) -> bool:
    with suppress(ValueError):
        return written.form == "text" and "-" in written.parts[0] and bool(moment_of(written))
    return False


def unit_of(written: Written, name: object) -> str:
    if (unit := str(name).lower().removesuffix("s")) not in _UNITS:
        raise written.error(
            f"this needs a unit of time; choose from {', '.join(map(repr, _UNITS))}"
        )
    return unit


def interval_of(written: Written) -> tuple[int, int, int]:
    """Months and days, which follow the calendar, and milliseconds."""
    if not (found := re.fullmatch(r"\s*(-?[0-9]{1,15})\s*(\w+)\s*", " ".join(written.parts))):
        raise written.error("write an interval as a whole number and a unit, like `interval 7 day`")
    unit = unit_of(written, found[2])
    months, days, millis = (int(found[1]) * each.get(unit, 0) for each in (MONTHS, DAYS, MILLIS))
    if abs((31 * months + days) * DAY + millis) > _LONGEST_INTERVAL:
        raise written.error("this interval is too long; stay within 1,000 years")
    return months, days, millis


def pattern_of(written: Written, escape: Written | None) -> tuple[str, ...]:
    """Plain text and wildcards in turn, starting and ending with text."""
    if escape and len(escape.parts[0]) > 1:
        raise escape.error("`escape` takes one character, or '' for none")
    mark = escape.parts[0] if escape else "\\"
    pieces, letters = [""], iter(written.parts[0])
    for letter in letters:
        if letter == mark:
            if (escaped := next(letters, None)) is None and escape:
                raise written.error("this pattern ends with its escape character; write it twice")
            pieces[-1] += escaped or mark
        elif letter in "%_":
            pieces += [letter, ""]
        else:
            pieces[-1] += letter
    return tuple(pieces)
