"""What every sketch's reader offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial, wraps
from types import FunctionType
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from hushsketch.core import plain_correction
from hushsketch.core.answer import Answer as Answer
from hushsketch.core.answer import each_estimate, holds_estimates
from hushsketch.core.bounding_loss import Loss
from hushsketch.core.estimate import DEFAULT_CONFIDENCE, Estimate, check_confidence
from hushsketch.core.event_correction import EventCorrection, surer
from hushsketch.core.limit_statistics import OF_LIMIT
from hushsketch.core.released import Released, add_released
from hushsketch.core.second_limit import second_of
from hushsketch.support.display import ShownAsHtml
from hushsketch.support.errors import FormatError, QueryError
from hushsketch.support.instants import iso
from hushsketch.support.text import printable

# Set while a reader that doesn't correct itself answers, so that its own calls aren't corrected.
_is_answering = ContextVar("is_answering", default=False)


class ReadFrom(NamedTuple):
    job: str
    sketch: str
    start: datetime
    end: datetime


class Reader(ShownAsHtml, ABC):
    """Answers questions from one sketch's noisy statistics, so at no cost in privacy.

    A reader passes over params and statistics that it doesn't know. One that changes the meaning
    of the others comes with a higher `version` param, which older readers refuse.

    Args:
        released: The sketch's part of a summary, or of a sum of summaries.
    """

    QUESTIONS: ClassVar[str]
    """The forms that `ask` takes, for help and error messages."""
    COMPARISONS: ClassVar[str] = ""
    """Likewise for `compare`."""
    PARAMS: ClassVar[tuple[str, ...] | None] = None
    """The params that it knows, which must be equal in windows that are added. None means all."""
    VERSION: ClassVar[int] = 1
    """The highest `version` param that it reads. A sketch without one has version 1."""
    CORRECTS_ITSELF: ClassVar[bool] = False
    """Whether its answers allow for what bounding took. If not, they are corrected for it."""
    EVENT_RANGE: ClassVar[tuple[float, float] | None] = None
    """The least and most that an event adds to any answer that is a sum. It narrows corrections."""
    _source: ReadFrom | None = None  # set by a dated summary
    _nonlinear: tuple[str, ...] = ()  # its type's, set by `open_reader`

    def __init__(self, released: Released) -> None:
        if released.blueprint.params.get("version", 1) > self.VERSION:
            raise FormatError("this sketch was written by a newer hushsketch; upgrade it")
        self.released = released

    def __init_subclass__(cls) -> None:
        for name, method in vars(cls).copy().items():
            if isinstance(method, FunctionType) and not name.startswith("_"):
                method = method if cls.CORRECTS_ITSELF else _correcting(method)
                setattr(cls, name, _carrying_kept(method))

    @classmethod
    def added(cls, parts: Sequence[Released]) -> Released:
        """The sum of one sketch's releases over disjoint windows."""
        return add_released(parts, cls.PARAMS)

    def join(self, parts: Sequence[Released]) -> None:
        """Gives it the other sketches that were `expanded` from the same one as its own."""

    @classmethod
    def across_edit(cls, parts: Sequence[Released]) -> Sequence[Released]:
        """Releases from either side of an edit, cut down to what `added` can add up."""
        return parts

    def kept(self, confidence: float = DEFAULT_CONFIDENCE) -> Estimate | None:
        """The share of events, or of their weight, that bounding kept.

        It is None if nothing bounds the sketch. Answers allow for the rest already.

        Args:
            confidence: The chance that the interval holds the exact share.
        """
        return self._loss.kept_share(check_confidence(confidence)) if self._loss else None

    @cached_property
    def _loss(self) -> Loss | None:
        return Loss.of(self.released)

    @cached_property
    def _kept(self) -> float | None:
        return kept.value if (kept := self.kept()) else None

    @cached_property
    def _correction(self) -> EventCorrection | None:
        return EventCorrection(self.released, self._loss) if self._loss else None

    @cached_property
    def _second(self) -> Self | None:
        """A reader of the sketch under its second limit."""
        second = second_of(self.released, "")
        return type(self)(second) if second else None

    def _measured(
        self, answer: Callable[[Self, float], Estimate], confidence: float
    ) -> tuple[Estimate, Estimate | None]:
        """A bounded answer from each measurement, as `EventCorrection` takes them."""
        first = answer(self, check_confidence(confidence))
        return first, answer(self._second, surer(confidence)) if self._second else None

    @cached_property
    def _variants(self) -> "list[Reader | None]":
        """The readers whose answers `plain_correction.corrected` takes after this one's."""
        doubled = plain_correction.doubled
        nonlinear = {name for name in self.released.statistics if name.startswith(self._nonlinear)}
        twice = type(self)(doubled(self.released, lambda name: name not in nonlinear))
        rest = type(self)(doubled(self.released, nonlinear.__contains__)) if nonlinear else self
        return [None if nonlinear else self._second, twice, rest]

    @abstractmethod
    def ask(self, question: str, confidence: float = DEFAULT_CONFIDENCE) -> list[Answer]:
        """Answers a question written as on the command line.

        Args:
            question: One of the forms in `QUESTIONS`.
            confidence: The chance that each interval holds the exact answer.

        Raises:
            QueryError: For a question that this sketch can't answer.
        """

    @abstractmethod
    def usual_questions(self) -> list[str]:
        """A few telling questions for `ask`, chosen from the blueprint alone."""

    def compare(
        self, other: "Reader", question: str, confidence: float = DEFAULT_CONFIDENCE
    ) -> list[Answer]:
        """Answers a question about this sketch and another, as `hushsketch query --against` does.

        It describes these data, and is no test. Its interval leaves out chance in who took part.

        Args:
            other: The same sketch over another span, or a `segment`.
            question: One of the forms in `COMPARISONS`.
            confidence: The chance that each interval holds the exact answer.
        """
        raise QueryError(
            f"a {self.released.blueprint.kind} sketch has no comparisons; ask each side on its own"
        )

    def usual_comparisons(self) -> list[str]:
        """A few telling questions for `compare`. The first is the one that a report draws."""
        return []

    def segment(self, label: Any) -> "Reader":
        """The part of this sketch that has one label, to compare with another part.

        That comparison describes these data, and is no test.

        Args:
            label: One of the job's labels.
        """
        raise QueryError(f"a {self.released.blueprint.kind} sketch has no segments to compare")

    def __repr__(self) -> str:
        source, origin = self._source, ""
        if source:
            origin = (
                f" of {source.sketch} in {source.job}, {iso(source.start)} to {iso(source.end)}"
            )
        return printable(f"<{type(self).__name__}{origin}; ask {self.QUESTIONS}>")

    if TYPE_CHECKING:
        # `summary[name]` may be any type's reader. `summary.reader(name, kind)` narrows it.
        def __getattr__(self, name: str) -> Any: ...

    def require_shapes(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        """Keeps only these statistics, and refuses a summary that lacks one in that shape."""
        known = {name: self.released.statistics[name] for name in shapes}
        if any(known[name].values.shape != shape for name, shape in shapes.items()):
            raise ValueError("the statistics don't have the shapes that the params give")
        every = self.released.statistics
        known |= {name: every[name] for name in every if OF_LIMIT in name}
        self.released = replace(self.released, statistics=known)


def _carrying_kept(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def answering(reader: Reader, *arguments: Any, **options: Any) -> Any:
        answer = method(reader, *arguments, **options)
        if not (reader.released.limits or reader._loss):
            return answer
        return each_estimate(partial(_with_kept, reader), answer)

    return answering


def _with_kept(reader: Reader, answer: Estimate) -> Estimate:
    if answer.kept is not None:
        return answer
    bounded = answer._bounded and _with_kept(reader, answer._bounded)
    return replace(answer, kept=reader._kept, _bounded=bounded)


def _correcting(method: Callable[..., Any]) -> Callable[..., Any]:
    """So that no type's answer is of only what bounding kept."""

    @wraps(method)
    def answering(reader: Reader, *arguments: Any, **options: Any) -> Any:
        def of(variant: Reader | None) -> Any:
            try:
                return variant and method(variant, *arguments, **options)
            except QueryError:
                return None

        if _is_answering.get():
            return method(reader, *arguments, **options)
        token = _is_answering.set(True)
        try:
            answer = method(reader, *arguments, **options)
            others = [each for each in (*arguments, *options.values()) if isinstance(each, Reader)]
            if others:  # a comparison
                for correction in filter(None, (side._correction for side in (reader, *others))):
                    answer = each_estimate(partial(plain_correction.opened, correction), answer)
            elif reader._correction and isinstance(answer, Reader):  # a segment
                answer._variants = [of(variant) for variant in reader._variants]
            elif reader._correction and holds_estimates(answer):
                rule = partial(plain_correction.corrected, reader._correction, reader.EVENT_RANGE)
                again = (answer if each is reader else of(each) for each in reader._variants)
                answer = each_estimate(rule, answer, *again)
            return answer
        finally:
            _is_answering.reset(token)

    return answering
