"""The questions that a `frequency` sketch takes."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral

from hushsketch.core.question import Question
from hushsketch.sketches.frequency.norms import NORMS, parse_norm
from hushsketch.support.errors import QueryError
from hushsketch.support.keys import canonical_key

QUESTIONS = (
    f"{NORMS}, distinct, entropy, level-sets, total, count:KEY, top-keys:K, names"
    "  (@LABEL picks a segment)"
)
COMPARISONS = f"cosine, inner-product, and of the difference: {QUESTIONS}"
NAMED = "named"  # the answer for each key of `names`


def parse_comparison(text: str, labels: Sequence[str]) -> Question:
    question = Question.split(text, labelled=bool(labels))
    if question.verb in ("cosine", "inner-product") and question.argument is None:
        return question
    return parse_question(text, labels, COMPARISONS)


def parse_question(
    text: str, labels: Sequence[str] | None = None, forms: str = QUESTIONS
) -> Question:
    """A norm comes back with the verb `norm`, and its name as the argument."""
    body, at, label = text.rpartition("@")
    # A key may hold an @ too.
    if labels and at and (canonical_key(label) in labels or not body.lower().startswith("count:")):
        return replace(parse_question(body, None, forms), text=text, label=label)
    question = Question.split(text)
    match question.verb, question.argument:
        case "top-keys", number:
            return replace(question, argument=check_top(_whole(number or "10")))
        case ("count", str()) | ("distinct" | "entropy" | "total" | "level-sets" | "names", None):
            return question
    norm = (question.argument or "") if question.verb == "norm" else text
    try:
        parse_norm(norm)
    except QueryError:
        raise QueryError(
            f"a frequency sketch can't answer {text!r}; ask {forms}, where P is "
            "at least 1 and K is a whole number from 1"
        ) from None
    return Question(text, "norm", norm)


def level_label(low: float, high: float) -> str:
    """The ends are written in full, so that `level_ends` reads back the same numbers."""
    return f"[{low}, {high})"


def level_ends(label: str) -> tuple[float, float]:
    low, high = map(float, label[1:-1].split(","))
    return low, high


def check_top(k: object) -> int:
    if not isinstance(k, Integral) or int(k) < 1:
        raise QueryError(f"the number of top keys is a whole number from 1; got {k!r}")
    return int(k)


def _whole(text: str) -> int | str:
    return int(text) if text.isdecimal() and len(text) < 100 else text
