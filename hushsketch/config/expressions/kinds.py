"""Gives every part of an expression a kind. A field is read as whatever its place needs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from hushsketch.config.expressions.syntax import Written
from hushsketch.support.keys import canonical_key
from hushsketch.support.text import closest

Kind = Literal["number", "text", "truth", "time"]

# By name: the kind of its result, of its first arguments, and of any number more.
_FUNCTIONS: dict[str, tuple[Kind, Sequence[Kind], Kind | None]] = {
    **dict.fromkeys(["abs", "floor", "ceil", "sqrt", "ln"], ("number", ["number"], None)),
    **dict.fromkeys(["+", "-", "*", "/", "%", "power"], ("number", ["number"] * 2, None)),
    **dict.fromkeys(["least", "greatest"], ("number", ["number"], "number")),
    **dict.fromkeys(["lower", "upper", "trim"], ("text", ["text"], None)),
    **dict.fromkeys(["and", "or"], ("truth", ["truth"], "truth")),
    **dict.fromkeys(
        ["year", "month", "day", "hour", "minute", "weekday"], ("number", ["time"], None)
    ),
    "round": ("number", ["number", "number"], None),
    "length": ("number", ["text"], None),
    "concat": ("text", ["text"], "text"),
    "substr": ("text", ["text", "number", "number"], None),
    "like": ("truth", ["text", "text"], None),
    "starts_with": ("truth", ["text", "text"], None),
    "not": ("truth", ["truth"], None),
    "date": ("time", ["time"], None),
    "timestamp": ("time", ["time"], None),
}
_ALIASES = {"||": "concat", "substring": "substr", "ceiling": "ceil", "pow": "power"}
_OPTIONAL = {"round": 0.0, "substr": 2.0**31}  # a last argument's default
_CONSTANT_ARGUMENTS = ("round", "substr", "like", "starts_with")  # all but the first
_COMPARISONS = ("=", "!=", "<", "<=", ">", ">=")
_CASTS: dict[str, Kind] = {
    **dict.fromkeys(["double", "float", "decimal", "number", "int", "integer", "bigint"], "number"),
    **dict.fromkeys(["text", "string", "varchar"], "text"),
    **dict.fromkeys(["timestamp", "date"], "time"),
    "boolean": "truth",
}
_NOUNS = {"number": "a number", "text": "text", "truth": "true or false", "time": "a time"}
_EXACT = 2**53


@dataclass(frozen=True, eq=False)
class Formula:
    """`constant` and `field` have a value or a name as their one argument."""

    kind: Kind
    operation: str
    arguments: tuple[Any, ...]

    def fields(self) -> Iterator[tuple[str, Kind | None]]:
        """What it reads. The kind is None where it only asks whether a field is there."""
        seen, waiting = set[Formula](), [self]
        while waiting:
            if (formula := waiting.pop()) in seen:
                continue
            seen.add(formula)
            if formula.operation in ("field", "is_absent"):
                yield formula.arguments[0], formula.kind if formula.operation == "field" else None
            waiting += [each for each in formula.arguments if isinstance(each, Formula)]


class Scope:
    """Derived fields, which may use each other and those of an `outer` scope.

    In its own expression, a name means what it did before, so `price: price / 100` works.
    """

    def __init__(self, derived: Mapping[str, Written], outer: "Scope | None" = None) -> None:
        self._derived, self._outer = derived, outer
        self._known: dict[tuple[str, Kind | None], Any] = {}
        self._defining: list[str] = []

    def derives(self, name: str) -> bool:
        return name in self._derived or bool(self._outer and self._outer.derives(name))

    def field(self, name: str, kind: Kind) -> Formula:
        if name not in self._derived or self._defining[-1:] == [name]:
            return self._outer.field(name, kind) if self._outer else Formula(kind, "field", (name,))
        return self._within(name, kind, lambda written: self.typed(written, kind))

    def typed(self, written: Written, kind: Kind) -> Formula:
        """Anything serves as text, and true and false as 1 and 0."""
        own = self.kind_of(written) or kind
        if written.form == "text" and kind == "time":
            return Formula(kind, "constant", (_moment(written),))
        if own == kind:
            return self._typed(written, kind)
        if kind == "text" or (own, kind) == ("truth", "number"):
            return Formula(kind, "cast", (self._typed(written, own),))
        raise written.error(f"this is {_NOUNS[own]}, where {_NOUNS[kind]} is needed")

    def kind_of(self, written: Written) -> Kind | None:
        """None if it depends on what is needed."""
        match written.form, written.parts:
            case "field", [name]:
                if name not in self._derived or self._defining[-1:] == [name]:
                    return self._outer.kind_of(written) if self._outer else None
                return self._within(name, None, self.kind_of)
            case "null", _:
                return None
            case (("number" | "text" | "truth" as kind), _):
                return kind
            case "negative" | "positive", _:
                return "number"
            case "cast", [_, name]:
                if name.lower() not in _CASTS:
                    raise written.error(f"no such type; choose from {', '.join(_CASTS)}")
                return _CASTS[name.lower()]
            case ("case", _) | ("call", ["coalesce" | "nullif", *_]):
                return self._common(_results(written))
            case form, _ if form in (*_COMPARISONS, "in", "is_null"):
                return "truth"
        return _FUNCTIONS[_call(written)[0]][0]

    def _typed(self, written: Written, kind: Kind) -> Formula:
        match written.form, written.parts:
            case "field", [name]:
                return self.field(name, kind)
            case "null", _:
                return Formula(kind, "constant", (None,))
            case "number", [digits]:
                return Formula(kind, "constant", (float(digits),))
            case "text", [text]:
                return Formula(kind, "constant", (text,))
            case "truth", [word]:
                return Formula(kind, "constant", (word.lower() == "true",))
            case "negative" | "positive", [sign, value]:
                return self._typed(written.made(sign, written.made("number", "0"), value), kind)
            case "cast", [value, name]:
                return self._cast(value, name.lower(), kind)
            case "case", parts:
                tests = {2 * place for place in range(len(parts) // 2)}
                kinds: list[Kind] = ["truth" if n in tests else kind for n in range(len(parts))]
                return Formula(kind, "case", tuple(map(self.typed, parts, kinds)))
            case "call", ["coalesce", first, *others]:
                return Formula(
                    kind, "coalesce", tuple(self.typed(e, kind) for e in (first, *others))
                )
            case "call", ["nullif", value, other]:
                equal, null = written.made("=", value, other), written.made("null")
                return self._typed(written.made("case", equal, null, value), kind)
            case "is_null", [value]:
                inner = self.typed(value, self.kind_of(value) or "text")
                if inner.operation == "field":
                    return Formula(kind, "is_absent", inner.arguments)
                return Formula(kind, "is_null", (inner,))
            case form, parts if form in (*_COMPARISONS, "in"):
                return self._compared(form, parts)
        return self._called(written)

    def _cast(self, value: Written, name: str, kind: Kind) -> Formula:
        own = self.kind_of(value) or kind
        if own == kind or (value.form, kind) == ("text", "time"):
            formula = self.typed(value, kind)
        else:
            formula = Formula(kind, "cast", (self.typed(value, own),))
        whole = {"int": "trunc", "integer": "trunc", "bigint": "trunc", "date": "date"}.get(name)
        return Formula(kind, whole, (formula,)) if whole else formula

    def _compared(self, form: str, parts: Sequence[Written]) -> Formula:
        ordered = form not in ("=", "!=", "in")
        kinds = {self.kind_of(part) for part in parts}
        if "time" in kinds or (ordered and any(map(_is_a_time, parts))):
            kind: Kind = "time"
        elif not ordered and any(map(_is_too_long_for_a_float, parts)):
            kind, parts = (
                "text",
                [p.made("text", *p.parts) if p.form == "number" else p for p in parts],
            )
        else:
            kind = self._common(parts) or ("number" if ordered else "text")
        # Fields are read in one spelling for each key, so constants must be too.
        parts = [p.made("text", canonical_key(*p.parts)) if p.form == "text" else p for p in parts]
        return Formula("truth", form, tuple(self.typed(part, kind) for part in parts))

    def _called(self, written: Written) -> Formula:
        name, given = _call(written)
        kind, firsts, more = _FUNCTIONS[name]
        if name in _OPTIONAL and len(given) == len(firsts) - 1:
            given = [*given, written.made("number", _OPTIONAL[name])]
        if len(given) < len(firsts) or (len(given) > len(firsts) and not more):
            raise written.error(f"`{name}` takes {', '.join(_NOUNS[each] for each in firsts)}")
        kinds = [*firsts, *filter(None, [more] * (len(given) - len(firsts)))]
        arguments = tuple(map(self.typed, given, kinds))
        for part, formula in zip(given[1:], arguments[1:], strict=True):
            if name in _CONSTANT_ARGUMENTS and (part.form, formula.operation) != (
                formula.kind,
                "constant",
            ):
                raise part.error(f"`{name}` needs a plain constant here")
        return Formula(kind, name, arguments)

    def _common(self, parts: Sequence[Written]) -> Kind | None:
        known = [(part, kind) for part in parts if (kind := self.kind_of(part))]
        for part, kind in known[1:]:
            if kind != known[0][1]:
                raise part.error(f"this is {_NOUNS[kind]}, beside {_NOUNS[known[0][1]]}")
        return known[0][1] if known else None

    def _within(self, name: str, kind: Kind | None, work: Any) -> Any:
        written = self._derived[name]
        if name in self._defining:
            raise written.error(f"`{name}` is derived from itself, through `{self._defining[-1]}`")
        if (name, kind) not in self._known:
            self._defining.append(name)
            try:
                self._known[name, kind] = work(written)
            finally:
                self._defining.pop()
        return self._known[name, kind]


def _call(written: Written) -> tuple[str, Sequence[Written]]:
    name, given = written.form, written.parts
    if name == "call":
        name, given = given[0], given[1:]
    if (name := _ALIASES.get(name, name)) not in _FUNCTIONS:
        known = [*filter(str.isidentifier, _FUNCTIONS), "coalesce", "nullif"]
        if name in known:
            raise written.error(f"`{name}` has the wrong number of arguments")
        guess = closest(name, known)
        cure = f"did you mean `{guess}`?" if guess else f"choose from {', '.join(known)}"
        raise written.error(f"no function is named `{name}`; {cure}")
    return name, given


def _results(written: Written) -> Sequence[Written]:
    parts = written.parts
    return parts[1:] if written.form == "call" else [*parts[1::2], *parts[len(parts) // 2 * 2 :]]


def _moment(written: Written) -> datetime:
    with suppress(ValueError):
        if 1800 <= (moment := datetime.fromisoformat(written.parts[0])).year < 2400:
            return moment
    raise written.error("this is no time; write one like '2025-01-31' or '2025-01-31T09:00:00Z'")


def _is_a_time(written: Written) -> bool:
    with suppress(ValueError):
        return written.form == "text" and "-" in written.parts[0] and bool(_moment(written))
    return False


def _is_too_long_for_a_float(written: Written) -> bool:
    return (
        written.form == "number" and written.parts[0].isdigit() and float(*written.parts) >= _EXACT
    )
