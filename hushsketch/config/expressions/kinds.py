"""Gives every part of an expression a kind. A field is read as whatever its place needs."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any

from hushsketch.config.expressions.formula import Formula, Kind, chained, constant
from hushsketch.config.expressions.functions import CASTS, FUNCTIONS, NOUNS, arguments_of, call_of
from hushsketch.config.expressions.literals import interval_of, is_a_time, moment_of, number_of
from hushsketch.config.expressions.syntax import Written
from hushsketch.support.instants import DAY
from hushsketch.support.keys import PADDING, canonical_key

MOST_COPIES = 64  # of fields, in one text
MOST_CONSTANT_BYTES = 1000  # likewise

_COMPARISONS = ("=", "!=", "<", "<=", ">", ">=")
_LONG_ID = 2**53


class Scope:
    """Derived fields, which may use each other and those of an `outer` scope.

    In its own expression, a name means what it did before, so `price: price / 100` works.
    `padded` has the fields that are read with the spaces round them.
    """

    def __init__(
        self,
        derived: Mapping[str, Written],
        outer: "Scope | None" = None,
        padded: Collection[str] = (),
    ) -> None:
        self._derived, self._outer, self._padded = derived, outer, padded
        self._defining: list[str | None] = [None]
        # Parts are used twice by `nullif` and `between`, and derived fields any number of times.
        self._formulas: dict[tuple[Written, str | None, Kind], Formula] = {}
        self._kinds: dict[tuple[Written, str | None], Kind | None] = {}

    def derives(self, name: str) -> bool:
        return name in self._derived or bool(self._outer and self._outer.derives(name))

    def field(self, name: str, kind: Kind) -> Formula | None:
        """None if it is no derived field."""
        if name not in self._derived or self._defining[-1] == name:
            return self._outer.field(name, kind) if self._outer else None
        return self._within(name, self.typed, kind)

    def typed(self, written: Written, kind: Kind) -> Formula:
        """Anything but an interval serves as text, and true and false as 1 and 0."""
        if (key := (written, self._defining[-1], kind)) in self._formulas:
            return self._formulas[key]
        own = self.kind_of(written) or kind
        if written.form == "text" and kind == "time":
            formula = constant(kind, moment_of(written))
        elif kind == "duration":
            formula = self._duration(written)
        elif own == kind:
            formula = self._typed(written, kind)
        elif own != "duration" and (kind == "text" or (own, kind) == ("truth", "number")):
            formula = Formula(kind, "cast", (self.typed(written, own),))
        elif kind == "time" and written.parts[:1] in [("least",), ("greatest",)]:
            formula = self._called(written, kind)
        else:
            raise written.error(f"this is {NOUNS[own]}, where {NOUNS[kind]} is needed")
        if formula.copies > MOST_COPIES or formula.constant_bytes > MOST_CONSTANT_BYTES:
            raise written.error(
                f"this text can grow too long; join at most {MOST_COPIES} values and "
                f"{MOST_CONSTANT_BYTES:,} bytes of constants, with those of its derived fields"
            )
        self._formulas[key] = formula
        return formula

    def kind_of(self, written: Written) -> Kind | None:
        """None if it depends on what is needed."""
        if (key := (written, self._defining[-1])) not in self._kinds:
            self._kinds[key] = self._kind_of(written)
        return self._kinds[key]

    def _kind_of(self, written: Written) -> Kind | None:
        match written.form, written.parts:
            case "field", [name]:
                if name not in self._derived or self._defining[-1] == name:
                    return self._outer.kind_of(written) if self._outer else None
                return self._within(name, self.kind_of)
            case "null", _:
                return None
            case (("number" | "text" | "truth" as kind), _):
                return kind
            case "interval", _:
                return "duration"
            case "cast", [_, name, *_]:
                if name.lower() not in CASTS:
                    raise written.error(f"no such type; choose from {', '.join(CASTS)}")
                return CASTS[name.lower()]
            case ("case", _) | ("call", ["coalesce" | "nullif", *_]):
                return self._common(_results(written))
            case form, _ if form in (*_COMPARISONS, "in", "is_null"):
                return "truth"
            case "+" | "-", parts if "duration" in map(self.kind_of, parts):
                return "time"
            case "call", ["least" | "greatest", *parts] if "time" in map(self.kind_of, parts):
                return "time"
        return FUNCTIONS[call_of(written)[0]][0]

    def _typed(self, written: Written, kind: Kind) -> Formula:
        match written.form, written.parts:
            case "field", [name]:
                return self.field(name, kind) or Formula(kind, "field", settings=(name,))
            case "null", _:
                return constant(kind, None)
            case "number", _:
                return constant(kind, number_of(written))
            case "text", [text]:
                return constant(kind, text)
            case "truth", [word]:
                return constant(kind, word.lower() == "true")
            case "cast", [value, name, *size]:
                return self._cast(value, name.lower(), size, kind)
            case "case", parts:
                tests = {2 * place for place in range(len(parts) // 2)}
                kinds: list[Kind] = ["truth" if n in tests else kind for n in range(len(parts))]
                return chained(kind, "case", self._each(parts, kinds))
            case "call", ["coalesce", *parts] if parts:
                return chained(kind, "coalesce", self._each(parts, repeat(kind)))
            case "call", ["nullif", value, other]:
                result = self.typed(value, kind)
                equal = self._compared("=", (value, other))
                return Formula(kind, "case", (equal, constant(kind, None), result))
            case "is_null", [value]:
                inner = self.typed(value, self.kind_of(value) or "text")
                if inner.operation == "field":
                    return Formula(kind, "is_absent", settings=inner.settings)
                return Formula(kind, "is_null", (inner,))
            case form, parts if form in (*_COMPARISONS, "in"):
                return self._compared(form, parts)
            case "+" | "-", _ if kind == "time":
                return self._shifted(written)
            case "-", parts if "time" in map(self.kind_of, parts):
                return Formula(kind, "days", (self.typed(written, "duration"),))
            case "-", parts:
                return _of_numbers_or_times(kind, "-", self._each(parts, repeat(kind)))
            case "call", ["epoch", span] if self.kind_of(span) in ("number", "duration"):
                return Formula(kind, "seconds", (self.typed(span, "duration"),))
        return self._called(written, kind)

    def _called(self, written: Written, kind: Kind) -> Formula:
        name, (arguments, settings) = call_of(written)[0], arguments_of(written)
        parts, kinds = zip(*arguments, strict=True)
        formulas = self._each(parts, repeat(kind) if name in ("least", "greatest") else kinds)
        if name in ("like", "starts_with"):
            self.typed(call_of(written)[1][1], "text")  # which limits its length
        if name in ("and", "or", "least", "greatest"):
            return chained(kind, name, formulas)
        if name == "date":
            name, settings = "date_trunc", ("day",)
        return formulas[0] if name == "timestamp" else Formula(kind, name, formulas, settings)

    def _cast(self, value: Written, name: str, size: list[Written], kind: Kind) -> Formula:
        own = self.kind_of(value) or kind
        if own in (kind, "duration") or (value.form, kind) == ("text", "time"):
            formula = self.typed(value, kind)
        else:
            formula = Formula(kind, "cast", (self.typed(value, own),))
        if size and name not in ("decimal", "numeric"):
            raise size[0].error(f"`{name}` takes no size")
        if size:
            _, places = arguments_of(value.made("call", "round", value, *size[1:]))
            return Formula(kind, "round", (formula,), places)
        if name == "date":
            return Formula(kind, "date_trunc", (formula,), ("day",))
        is_whole = name in ("int", "integer", "bigint")
        return Formula(kind, "trunc", (formula,)) if is_whole else formula

    def _compared(self, form: str, parts: Sequence[Written]) -> Formula:
        ordered = form not in ("=", "!=", "in")
        kinds = {self.kind_of(part) for part in parts}
        computed = {self.kind_of(part) for part in parts if part.form != "number"}
        if "duration" in kinds:
            kind: Kind = "duration"
        elif "time" in kinds or (ordered and any(map(is_a_time, parts))):
            kind = "time"
        elif not ordered and "number" not in computed and any(map(_is_a_long_id, parts)):
            kind = "text"  # which an id of any length can be
            parts = [p.made("text", *p.parts) if p.form == "number" else p for p in parts]
        else:
            kind = self._common(parts) or ("number" if ordered else "text")
        # Fields are read in one spelling for each key, so constants must be too.
        parts = [p.made("text", canonical_key(*p.parts)) if p.form == "text" else p for p in parts]
        first, *others = formulas = self._each(parts, repeat(kind))
        fields = (each.settings[0] for each in formulas if each.operation == "field")
        if kind == "text" and not ordered and any(name not in self._padded for name in fields):
            first, *others = formulas = tuple(map(_unpadded, formulas))
        if kind == "number" and ordered:
            return _of_numbers_or_times("truth", form, formulas)
        is_listed = form == "in" and all(each.operation == "constant" for each in others)
        if is_listed and kind in ("number", "text"):
            return Formula("truth", "among", (first,), tuple(each.settings[0] for each in others))
        if form == "in":
            return chained("truth", "or", tuple(Formula("truth", "=", (first, e)) for e in others))
        return Formula("truth", form, formulas)

    def _shifted(self, written: Written) -> Formula:
        time, interval = written.parts
        if written.form == "+" and time.form == "interval":
            time, interval = interval, time
        if interval.form != "interval":
            raise written.error("this needs a time and a plain interval, as in ts - interval 7 day")
        steps = tuple(step if written.form == "+" else -step for step in interval_of(interval))
        return Formula("time", "shifted", (self.typed(time, "time"),), steps)

    def _duration(self, written: Written) -> Formula:
        if written.form == "interval":
            months, days, millis = interval_of(written)
            if months:
                raise written.error("months differ in length; add them to a time, or use date_diff")
            return constant("duration", days * DAY + millis)
        if written.form == "-":
            return Formula("duration", "elapsed", self._each(written.parts, repeat("time")))
        if written.form == "field" and (derived := self.field(written.parts[0], "duration")):
            return derived
        raise written.error("this needs an interval, or one time minus another")

    def _each(self, parts: Iterable[Written], kinds: Iterable[Kind]) -> tuple[Formula, ...]:
        return tuple(map(self.typed, parts, kinds))

    def _common(self, parts: Sequence[Written]) -> Kind | None:
        known = [(p, kind) for p, kind in zip(parts, map(self.kind_of, parts), strict=True) if kind]
        for part, kind in known[1:]:
            if kind != known[0][1]:
                raise part.error(f"this is {NOUNS[kind]}, beside {NOUNS[known[0][1]]}")
        return known[0][1] if known else None

    def _within(self, name: str, work: Any, *given: Kind) -> Any:
        written = self._derived[name]
        if name in self._defining:
            raise written.error(f"`{name}` is derived from itself, through `{self._defining[-1]}`")
        self._defining.append(name)
        try:
            return work(written, *given)
        finally:
            self._defining.pop()


def _of_numbers_or_times(kind: Kind, sign: str, operands: tuple[Formula, ...]) -> Formula:
    """Two bare fields may be either, and each row says which."""
    if all(each.operation == "field" for each in operands):
        return Formula(kind, "two_fields", settings=(sign, *(e.settings[0] for e in operands)))
    return Formula(kind, sign, operands)


def _unpadded(text: Formula) -> Formula:
    """A constant, as the field that it is compared with would be read."""
    bare = text.operation == "constant" and (text.settings[0] or "").strip(PADDING)
    return constant("text", canonical_key(bare)) if bare else text


def _results(written: Written) -> Sequence[Written]:
    parts = written.parts
    return parts[1:] if written.form == "call" else [*parts[1::2], *parts[len(parts) // 2 * 2 :]]


def _is_a_long_id(written: Written) -> bool:
    is_digits = written.form == "number" and written.parts[0].isdigit()
    return is_digits and float(written.parts[0]) >= _LONG_ID
