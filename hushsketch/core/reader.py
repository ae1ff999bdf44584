"""What every sketch's reader offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, wraps
from types import FunctionType
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from hushsketch.core.bounding_loss import OF_LIMIT, kept_share
from hushsketch.core.estimate import DEFAULT_CONFIDENCE, Estimate, check_confidence
from hushsketch.core.released import Released, add_released
from hushsketch.support.errors import FormatError, QueryError


@dataclass(frozen=True)
class Answer:
    """One row of `hushsketch query`: a scalar estimate, or a class from `classify`."""

    label: str
    result: Estimate | str
    cell: tuple[tuple[str, ...], str] | None = None  # in a table: its row's key, and its column


class ReadFrom(NamedTuple):
    job: str
    sketch: str
    start: datetime
    end: datetime


class Reader(ABC):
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
    _source: ReadFrom | None = None  # set by a dated summary

    def __init__(self, released: Released) -> None:
        if released.blueprint.params.get("version", 1) > self.VERSION:
            raise FormatError("this sketch was written by a newer hushsketch; upgrade it")
        self.released = released

    def __init_subclass__(cls) -> None:
        for name, method in vars(cls).copy().items():
            if isinstance(method, FunctionType) and not name.startswith("_"):
                setattr(cls, name, _showing_kept(method))

    @classmethod
    def added(cls, parts: Sequence[Released]) -> Released:
        """The sum of one sketch's releases over disjoint windows."""
        return add_released(parts, cls.PARAMS)

    def kept(self, confidence: float = DEFAULT_CONFIDENCE) -> Estimate | None:
        """The share of events, or of their weight, that the sketch's `limit` kept.

        It is None for a sketch without a limit. Every answer carries its value, as `kept`. A unit's
        loss counts up to 128 limits, so a few enormous units can't show, as privacy requires.

        Args:
            confidence: The chance that the interval holds the exact share.
        """
        if not self.released.limits:
            return None
        return kept_share(self.released, check_confidence(confidence))

    @cached_property
    def _kept(self) -> float | None:
        return kept.value if (kept := self.kept()) else None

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

        Args:
            label: One of the job's labels.
        """
        raise QueryError(f"a {self.released.blueprint.kind} sketch has no segments to compare")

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


def _showing_kept(method: Callable[..., Any]) -> Callable[..., Any]:
    """So that no type's answer can be seen without what its limit took away."""

    @wraps(method)
    def answering(reader: Reader, *arguments: Any, **options: Any) -> Any:
        answer = method(reader, *arguments, **options)
        return _with_kept(answer, reader._kept) if reader.released.limits else answer

    return answering


def _with_kept(answer: Any, kept: float | None) -> Any:
    if isinstance(answer, Estimate):
        if answer.kept is not None:
            return answer
        return replace(answer, kept=kept, _bounded=_with_kept(answer._bounded, kept))
    if isinstance(answer, Answer):
        return replace(answer, result=_with_kept(answer.result, kept))
    if type(answer) in (list, tuple):
        return type(answer)(_with_kept(each, kept) for each in answer)
    return answer
