"""The `digits` sketch: how often amounts start with 1, 2, ... 9, as auditors ask (Benford's law).

Readers import this module, so what needs the whole of hushsketch is named and not imported.
"""

import math
from collections.abc import Callable, Mapping
from statistics import NormalDist
from typing import Any

import numpy as np

from hushsketch import Estimate, QueryError
from hushsketch.core import (
    Answer,
    Blueprint,
    Events,
    Forecast,
    Margin,
    Oracle,
    Question,
    Reader,
    Sensitivity,
    Sketch,
    SketchType,
    Trial,
    add_counters,
    half_width,
)

DIGITS = tuple("123456789")


def parse_question(text: str) -> Question:
    """For the reader and the oracle alike. The argument is the digits to add up."""
    match Question.split(text):
        case Question(verb="total", argument=None):
            return Question(text, "count", DIGITS)
        case Question(verb="digit", argument=digit) if digit in DIGITS:
            return Question(text, "count", (digit,))
    raise QueryError(f"a digits sketch can't answer {text!r}; ask {DigitsReader.QUESTIONS}")


class DigitsSketch(Sketch):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self._counts = np.zeros(9, np.int64)

    def update(self, events: Events) -> None:
        sizes = np.abs(events.array("amount"))
        sizes = sizes[sizes >= self.blueprint.params["least"]]
        # The nudge keeps 0.3, which floats hold as a little less, under 3.
        digits = 10 ** ((np.log10(sizes) + 1e-12) % 1)
        add_counters(self._counts, np.bincount(digits.astype(int).clip(1, 9) - 1, minlength=9))

    def sensitivity(self) -> dict[str, Sensitivity]:
        """An event adds 1 to at most one count."""
        return {"counts": Sensitivity(l1=1, l2_squared=1)}

    def statistics(self) -> dict[str, np.ndarray]:
        return {"counts": self._counts.copy()}

    def state(self) -> dict[str, np.ndarray]:
        return {"counts": self._counts}

    def absorb(self, state: Mapping[str, np.ndarray]) -> None:
        add_counters(self._counts, state["counts"])


class DigitsReader(Reader):
    QUESTIONS = "total, or digit:D for D from 1 to 9"
    PARAMS = ("least",)
    EVENT_RANGE = (0, 1)  # every answer is a count

    def ask(self, question: str, confidence: float = 0.95) -> list[Answer]:
        counts = self.released.statistics["counts"]
        places = [DIGITS.index(digit) for digit in parse_question(question).argument]
        # Wide enough for Gaussian noise, and for the heavier tails of Laplace noise.
        normal = NormalDist().inv_cdf((1 + confidence) / 2)
        deviations = max(normal, -math.log1p(-confidence) / math.sqrt(2))
        margin = math.ceil(deviations * math.sqrt(counts.variance * len(places)))
        value = float(counts.values[places].sum())
        return [Answer(question, Estimate(value, value - margin, value + margin, confidence))]

    def usual_questions(self) -> list[str]:
        return ["total", *(f"digit:{digit}" for digit in DIGITS)]


class DigitsOracle(Oracle):
    def truth(self, events: Events, clamp: bool = True) -> Callable[..., dict[str, Any]]:
        sizes = np.abs(events.array("amount"))
        firsts = [f"{size:.11e}"[0] for size in sizes[sizes >= self.config.least]]

        def answer(question: str, labels: object) -> dict[str, float]:
            return {question: float(sum(map(firsts.count, parse_question(question).argument)))}

        return answer

    def out_of_bounds(self, events: Events) -> np.ndarray:
        return np.zeros(len(events), bool)


def forecast(config: object, trial: Trial) -> Forecast:
    margin = half_width(trial.empty.ask("digit:1")[0].result)
    return Forecast([Margin("count of one digit", margin)], "the error doesn't depend on the data")


TYPE = SketchType(
    "digits",
    config="leading_digits.config:DigitsConfig",
    sketch=DigitsSketch,
    reader=DigitsReader,
    exact=DigitsOracle,
    forecast=forecast,
    examples={"digits": {"field": "amount"}},
)
