"""Errors and coverage of frequency answers over undeclared spans, and between two windows.

A span is 30 windows of one stream, whose popular keys drift. Every trial draws new streams, key
names and noise.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.frequency_accuracy import (
    QUESTIONS,
    Totals,
    exact_answers,
    numbered_keys,
    real_totals,
)
from hushsketch.config.loading import load_job
from hushsketch.core.estimate import Estimate
from hushsketch.core.events import Events
from hushsketch.privacy.mechanisms.changes import Predecessor
from hushsketch.privacy.mechanisms.release import release
from hushsketch.privacy.publication.design import Design
from hushsketch.sketches.frequency.reader import FrequencyReader

Pair = Callable[[Any, np.random.Generator], tuple[Totals, Totals]]
Row = tuple[str, float, Estimate]

WINDOWS = 30
SHOWN = ["l1", "l2", "linf", "top:100", "distinct", "entropy"]


def drawn(expected: Any, rng: np.random.Generator) -> Totals:
    return rng.poisson(expected)


def drifted(expected: Any, rng: np.random.Generator, spread: float = 0.5) -> Any:
    """Each key's popularity times a log-normal factor."""
    moved = expected * rng.lognormal(0, spread, len(expected))
    return moved * expected.sum() / moved.sum()


def disjoint(expected: Any, rng: np.random.Generator) -> tuple[Totals, Totals]:
    none = np.zeros(len(expected), np.int64)
    return np.append(drawn(expected, rng), none), np.append(none, drawn(expected, rng))


PAIRS: dict[str, Pair] = {
    "drifted": lambda e, rng: (drawn(drifted(e, rng), rng), drawn(e, rng)),
    "redrawn": lambda e, rng: (drawn(e, rng), drawn(e, rng)),
    "identical": lambda e, rng: (same := drawn(e, rng), same),
    "disjoint": disjoint,
    "one-empty": lambda e, rng: (drawn(0 * e, rng), drawn(e, rng)),
    "both-empty": lambda e, rng: (drawn(0 * e, rng), drawn(0 * e, rng)),
}


def design_of(privacy: dict[str, Any], changes: bool) -> Design:
    sketches = {"f": {"type": "frequency", "key": "key", "changes": changes}}
    job = {"name": "bench", "source": "in", "sink": "out", "time": {"window": "1d"}}
    return Design.of(load_job({**job, "privacy": privacy, "sketches": sketches}))


def readers(windows: Any, design: Design, first_key: int) -> Iterator[FrequencyReader]:
    before = Predecessor()
    for totals in windows:
        sketches, (seen,) = design.empty_sketches(), np.nonzero(totals)
        rows = np.repeat(np.arange(len(seen)), totals[seen])
        sketches["f"].update(Events({"key": numbered_keys(first_key + seen)[rows]}))
        yield release(sketches, design.allowances, design.job.guarantee, "", predecessor=before)[
            "f"
        ]


def norms(reader: FrequencyReader, totals: Totals) -> Iterator[Row]:
    exact = dict(zip(QUESTIONS, exact_answers(np.abs(totals)), strict=True))
    for question in SHOWN:
        if question == "distinct":
            yield question, exact[question], reader.distinct(nonzero=True)
        else:
            yield question, exact[question], reader.ask(question)[0].result


def span(expected: Any, design: Design, rng: np.random.Generator) -> Iterator[Row]:
    windows, total = [], np.zeros(len(expected), np.int64)
    first_key = int(rng.integers(9 * 10**11))
    for _ in range(WINDOWS):
        expected = drifted(expected, rng, 0.1)
        total += (totals := drawn(expected, rng))
        windows += [reader.released for reader in readers([totals], design, first_key)]
    yield from norms(FrequencyReader(FrequencyReader.added(windows)), total)


def pair(totals: Any, design: Design, rng: np.random.Generator) -> Iterator[Row]:
    before, after = readers(totals[::-1], design, int(rng.integers(9 * 10**11)))
    yield from norms(after - before, totals[0] - totals[1])
    a, b = np.array(totals, float)
    yield "product", a @ b, after.inner_product(before)
    yield "cosine", a @ b / (np.linalg.norm(a) * np.linalg.norm(b) or 1), after.cosine(before)


def show(name: str, rows: Iterator[Row]) -> None:
    results = defaultdict(list)
    for question, truth, answer in rows:
        results[question].append((truth, answer.value, answer.low, answer.high))
    print(f"{name:22}" + "".join(f"{question:>10}" for question in results))
    truth, value, low, high = np.array([*results.values()]).transpose(2, 1, 0)
    whole = np.array([question == "cosine" for question in results])
    scale = np.where(whole, 1, np.where(truth > 0, truth, np.nan)) / 100
    slack = 1e-9 * (1 + truth)
    lines = {
        "median error %": np.median(np.abs(value - truth) / scale, axis=0),
        "worst error %": np.max(np.abs(value - truth) / scale, axis=0),
        "median side %": np.median(np.maximum(value - low, high - value) / scale, axis=0),
        "held %": 100 * np.mean((low <= truth + slack) & (truth <= high + slack), axis=0),
    }
    for label, cells in lines.items():
        print(f"  {label:20}" + "".join(f"{cell:10.2f}" for cell in cells), flush=True)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"default: span, {', '.join(PAIRS)}")
    parser.add_argument("--stream", default="1.1", help="a Zipf exponent, fimi_retail or words")
    parser.add_argument("--data", type=Path, help="the folder of fimi_retail and words")
    parser.add_argument("--events", type=int, default=10**6, help="in a window")
    parser.add_argument("--trials", type=int, default=20, help="a span gets a quarter of them")
    parser.add_argument("--epsilon", type=float, default=1.0)
    parser.add_argument("--delta", type=float, default=1e-6)
    parser.add_argument("--changes", action="store_true", help="declare `changes: true`")
    options = parser.parse_args(argv)
    privacy, rng = (
        {"epsilon": options.epsilon, "delta": options.delta, "unit": "event"},
        np.random.default_rng(),
    )
    if options.data:
        shares = real_totals(options.data)[options.stream]
    else:
        shares = np.arange(1, 10**6 + 1) ** -float(options.stream)
    expected, trials = options.events * shares / shares.sum(), range(options.trials)

    design = design_of(privacy, options.changes)

    print("In percent of the truth, or for a cosine of 1. A side is an interval's longer one.")
    if "span" in (options.cases or ["span"]):
        show("span", (row for _ in trials[::4] for row in span(expected, design, rng)))
    for name, draw in PAIRS.items():
        if name in (options.cases or PAIRS):
            show(name, (row for _ in trials for row in pair(draw(expected, rng), design, rng)))


if __name__ == "__main__":
    main()
