"""Error, interval width and coverage of the frequency sketch's answers, against exact ones.

Every trial draws a new stream with new key names and new noise. The hash seed stays fixed.
"""

import argparse
import gzip
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushsketch.config.loading import load_job
from hushsketch.core.events import Events, Keys
from hushsketch.core.summary import encode
from hushsketch.privacy.mechanisms.release import release
from hushsketch.privacy.publication.design import Design

Totals = NDArray[np.int64]
Shape = Callable[[np.random.Generator], Totals]

NORMS = ["l1", "lp:1.5", "l2", "lp:3", "linf", "top:10", "top:100", "top:1000", "k-support:100"]
QUESTIONS = [*NORMS, "distinct", "entropy"]


def zipf(exponent: float, events: int, keys: int = 10**6) -> Shape:
    def draw(rng: np.random.Generator) -> Totals:
        chances = np.arange(1, keys + 1) ** -exponent
        return rng.multinomial(events, chances / chances.sum())

    return draw


def plateaus(*runs: tuple[int, int]) -> Shape:
    return lambda _: np.repeat([total for _, total in runs], [keys for keys, _ in runs])


def fixed(totals: Totals) -> Shape:
    return lambda _: totals


SHAPES: dict[str, Shape] = {
    "zipf-0.8": zipf(0.8, 10**6),
    "zipf-1.1": zipf(1.1, 10**6),
    "zipf-1.5": zipf(1.5, 10**6),
    "zipf-0.8-10M": zipf(0.8, 10**7),
    "zipf-1.1-10M": zipf(1.1, 10**7),
    "zipf-1.1-100k": zipf(1.1, 10**5),
    "zipf-1.1-10k": zipf(1.1, 10**4),
    "flat": lambda rng: rng.poisson(100, 100_000),
    "ones": plateaus((10**6, 1)),
    "ones-10M": plateaus((10**7, 1)),
    "ones+spike": plateaus((500_000, 1), (1, 5000)),
    "two-plateaus": plateaus((260, 1000), (50_000, 10)),
    "middle-60": plateaus((10**7, 1), (2000, 60)),
    "middle-100": plateaus((3 * 10**7, 1), (3000, 100)),
    "middle-slope": plateaus((10**7, 1), *((33, total) for total in range(30, 91))),
    "100-keys": lambda rng: rng.poisson(1000, 100),
    "tiny": plateaus((1, 3), (2, 1)),
    "empty": plateaus((0, 1)),
}


def real_totals(data: Path) -> dict[str, Totals]:
    def text(name: str) -> str:
        return gzip.decompress((data / name).read_bytes()).decode()

    news = text("ag_news.csv.gz") + text("dbpedia14_sample.csv.gz")
    streams = {
        "fimi_retail": text("fimi_retail.txt.gz").split(),
        "words": re.findall(r"[a-z]+", news.lower()),
    }
    return {name: np.array([*Counter(keys).values()]) for name, keys in streams.items()}


def exact_answers(totals: Totals) -> list[float]:
    falling = np.sort(totals[totals > 0])[::-1].astype(float)
    shares = falling / max(falling.sum(), 1)
    rest = np.cumsum(falling[::-1])[::-1]
    # The k-support norm is the least of these among the splits that keep the order.
    splits = [
        falling[:kept] @ falling[:kept] + rest[kept] ** 2 / (100 - kept)
        for kept in range(min(100, len(falling)))
        if falling[kept] * (100 - kept) <= rest[kept]
    ]
    return [
        *((falling**p).sum() ** (1 / p) for p in (1, 1.5, 2, 3)),
        *(falling[:k].sum() for k in (1, 10, 100, 1000)),
        np.sqrt(splits[0] if splits else falling @ falling),
        len(falling),
        -shares @ np.log(shares),
    ]


def numbered_keys(numbers: NDArray[np.int64]) -> Keys:
    digits = np.empty((len(numbers), 12), np.uint8)
    for place in range(12):
        numbers, digits[:, -1 - place] = np.divmod(numbers, 10)
    starts = 12 * np.arange(len(digits))
    return Keys(digits.ravel() + ord("0"), starts, starts + 12)


def design_of(privacy: dict[str, Any], **settings: Any) -> Design:
    sketches = {"f": {"type": "frequency", "key": "key", **settings}}
    job = {"name": "bench", "source": "in.csv", "sink": "out", "sketches": sketches}
    return Design.of(load_job({**job, "privacy": privacy}))


def trial(design: Design, totals: Totals, rng: np.random.Generator) -> tuple[Any, int, int]:
    """The reader, and the bytes of the summary and of the state."""
    totals = totals[totals > 0]
    keys = numbered_keys(rng.integers(9 * 10**11) + np.arange(len(totals)))
    sketches = design.empty_sketches()
    rows = np.repeat(np.arange(len(totals), dtype=np.int32), totals)
    for start in range(0, len(rows), 1 << 17):
        sketches["f"].update(Events({"key": keys[rows[start : start + (1 << 17)]]}))
    summary = release(sketches, design.allowances, design.job.guarantee, "bench")
    return summary["f"], len(encode(summary)), len(sketches["f"].to_bytes())


def measure(name: str, shape: Shape, design: Design, trials: int) -> None:
    rng = np.random.default_rng()
    results = []
    for _ in range(trials):
        totals = shape(rng)
        reader, summary_bytes, state_bytes = trial(design, totals, rng)
        answers = [reader.ask(question)[0].result for question in QUESTIONS]
        pairs = zip(exact_answers(totals), answers, strict=True)
        results.append([(truth, e.value, e.low, e.high) for truth, e in pairs])
    truth, value, low, high = np.array(results).transpose(2, 0, 1)
    scale = np.where(truth > 0, truth, np.nan) / 100
    rows = {
        "error %": np.median(np.abs(value - truth) / scale, axis=0),
        "side %": np.median(np.maximum(value - low, high - value) / scale, axis=0),
        "held %": 100 * np.mean((low <= truth * (1 + 1e-9)) & (truth <= high * (1 + 1e-9)), axis=0),
    }
    print(f"{name}: summary {summary_bytes / 1e3:.0f} kB, state {state_bytes / 1e6:.1f} MB")
    for label, cells in rows.items():
        print(f"  {label:8}" + "".join(f"{cell:10.{1 if cell > 10 else 2}f}" for cell in cells))


def measure_recall(data: Path, privacy: dict[str, Any], trials: int) -> None:
    items = gzip.decompress((data / "fimi_retail.txt.gz").read_bytes()).decode().split()
    counts, events = Counter(items), Events({"key": Keys.of(items)})
    top = {key for key, _ in counts.most_common(20)}
    design = design_of(privacy, top_keys=True)
    recalls, rarest = [], len(items)
    for _ in range(trials):
        sketches = design.empty_sketches()
        sketches["f"].update(events)
        reader = release(sketches, design.allowances, design.job.guarantee, "bench")["f"]
        named = [key for key, _ in reader.top_keys(10**6)]
        recalls.append(len(top.intersection(named[:20])) / 20)
        rarest = min([rarest, *(counts[key] for key in named)])
    print(
        f"fimi_retail top 20: mean recall {np.mean(recalls):.1%}, least {min(recalls):.0%}; "
        f"the rarest key ever named has {rarest} events"
    )


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", help=f"default: all of {', '.join(SHAPES)}")
    parser.add_argument("--data", type=Path, help="adds the shapes fimi_retail, words and recall")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--epsilon", type=float, default=1.0)
    parser.add_argument("--delta", type=float, default=1e-6)
    parser.add_argument("--top-keys", action="store_true", help="pay for naming keys too")
    parser.add_argument("--subsample", action="store_true", help="also adds the shape middle-100M")
    options = parser.parse_args(argv)
    privacy = {"epsilon": options.epsilon, "delta": options.delta, "unit": "event"}
    real = real_totals(options.data) if options.data else {}
    shapes = SHAPES | {name: fixed(totals) for name, totals in real.items()}
    accuracy = None
    if options.subsample:
        shapes["middle-100M"] = plateaus((10**8, 1), (3000, 100))
        accuracy = {"error": 0.1, "norm": "top:1000", "keys": 10**8}
    design = design_of(privacy, top_keys=options.top_keys, accuracy=accuracy)

    print("Median error, median longer side of the 95% interval, and how often it held the truth")
    print(" " * 10 + "".join(f"{question[:9]:>10}" for question in QUESTIONS))
    for name, shape in shapes.items():
        if name in (options.shapes or shapes):
            measure(name, shape, design, options.trials)
    if options.data and options.delta and "recall" in (options.shapes or ["recall"]):
        measure_recall(options.data, privacy, options.trials)


if __name__ == "__main__":
    main()
