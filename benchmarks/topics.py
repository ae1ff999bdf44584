"""Topics of public texts beside exact k-means, what moved, and the speed of votes.

A score is the adjusted Rand index of the texts' classes and their nearest centres. `--google` names
the folder `learning` of github.com/google/differential-privacy, to run its private k-means too.
That needs scikit-learn.
"""

import argparse
import pickle
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.cluster.vq import kmeans2, vq
from scipy.special import comb

import hushsketch as hs
from hushsketch.cli.terminal import print_table
from hushsketch.core.events import Events
from hushsketch.core.registry import empty_sketch
from hushsketch.ingest.vocabulary import read_vocabulary
from hushsketch.runtime.embedding import pinned_embedder

_USERS, _TURNING, _RESTARTS = 2500, 0.15, 10
_rng = np.random.default_rng(0)


def _corpus(path: Path) -> pd.DataFrame:
    texts = pd.read_csv(path)
    return texts.assign(vector=list(pinned_embedder().embed_public(list(texts.text))))


def _of_users(texts: pd.DataFrame) -> pd.DataFrame:
    users = np.repeat(np.arange(_USERS), _rng.integers(1, 6, _USERS))
    return texts.sample(len(users), random_state=_rng).assign(user=users)


def _candidates(folder: Path, labels: list[str]) -> Path:
    path, vectors = folder / f"{len(labels)}.parquet", pinned_embedder().embed_public(labels)
    pd.DataFrame({"label": labels, "vector": list(vectors)}).to_parquet(path)
    return path


def _summarizer(texts: pd.DataFrame, candidates: Path, epsilon: float = 1) -> hs.Summarizer:
    unit = {"field": "user"} if "user" in texts else "event"
    sketch = {"type": "nearest", "vector": "vector", "dimension": 384, "candidates": candidates}
    privacy = {"epsilon": epsilon, "delta": 1e-6, "unit": unit}
    return hs.Summarizer({"privacy": privacy, "sketches": {"t": sketch}}).update(texts)


def _score(texts: pd.DataFrame, centres: np.ndarray) -> float:
    table = pd.crosstab(texts.label.to_numpy(), vq(np.stack(texts.vector), centres)[0]).to_numpy()
    both, rows, columns = (comb(each, 2).sum() for each in (table, table.sum(1), table.sum(0)))
    chance = rows * columns / comb(len(texts), 2)
    return (both - chance) / ((rows + columns) / 2 - chance)


def _exact(texts: pd.DataFrame, count: int) -> float:
    points = np.stack(texts.vector)
    tries = (kmeans2(points, count, 30, minit="++", seed=_rng)[0] for _ in range(_RESTARTS))
    return _score(texts, min(tries, key=lambda centres: np.square(vq(points, centres)[1]).sum()))


def _google(texts: pd.DataFrame, count: int) -> float:
    """It protects rows, so a user gives one text."""
    from clustering import clustering_algorithm, clustering_params

    given = texts.drop_duplicates("user") if "user" in texts else texts
    data = clustering_params.Data(np.stack(given.vector).astype(float), radius=1.001)
    privacy = clustering_params.DifferentialPrivacyParam(epsilon=1, delta=1e-6)
    return _score(texts, clustering_algorithm.private_lsh_clustering(count, data, privacy).centers)


def _accuracy(texts: pd.DataFrame, candidates: Path, args: argparse.Namespace) -> list[str]:
    count, saved = texts.label.nunique(), pickle.dumps(_summarizer(texts, candidates))
    exact = _summarizer(texts, candidates, 1e6).release()["t"]
    scores, holds, seconds = [], [], []
    for _ in range(args.trials):
        reader, start = pickle.loads(saved).release()["t"], time.perf_counter()
        topics = reader.topics(count)
        seconds.append(time.perf_counter() - start)
        scores.append(_score(texts, np.array([topic.centre for topic in topics])))
        sizes = zip(topics, exact.sizes(topics).value, strict=True)
        holds += [topic.size.low <= size <= topic.size.high for topic, size in sizes]
    peer = f"{np.mean([_google(texts, count) for _ in range(3)]):.2f}" if args.google else ""
    ours = f"{np.mean(scores):.3f} ({min(scores):.2f} to {max(scores):.2f})"
    return [
        ours,
        f"{_exact(texts, count):.3f}",
        peer,
        f"{np.mean(holds):.0%}",
        f"{max(seconds):.2f}",
    ]


def _drift(news: pd.DataFrame, arts: pd.DataFrame, candidates: Path, trials: int) -> list[str]:
    """The top rise is right if the films and albums themselves vote for it among their top 20."""
    theirs = {label for label, _ in _summarizer(arts, candidates, 1e6).release()["t"].top(20)}
    found = quiet = 0
    for _ in range(trials):
        days = [_of_users(news) for _ in range(3)]
        kept = days[2][days[2].user >= _TURNING * _USERS]
        users = days[2].user[days[2].user < _TURNING * _USERS].to_numpy()
        days[2] = pd.concat([kept, arts.sample(len(users), random_state=_rng).assign(user=users)])
        first, second, third = (_summarizer(day, candidates).release()["t"] for day in days)
        quiet += not (second - first).top(10)
        found += any(label in theirs and by.value > 0 for label, by in (third - second).top(1))
    return [f"{found} of {trials}", f"{quiet} of {trials}"]


def _speed(texts: pd.DataFrame, candidates: Path) -> list[str]:
    """Each rate is over that of numpy's product, as a median of interleaved runs."""
    points, words = np.stack(texts.vector), np.stack(pd.read_parquet(candidates).vector)
    blueprint = _summarizer(texts[:9], candidates).release()["t"].released.blueprint
    sketch, by_user = empty_sketch(blueprint), texts.assign(user=np.arange(len(texts)) // 3)
    events, users = _summarizer(texts[:9], candidates), _summarizer(by_user[:9], candidates)
    blocks, scores = np.array_split(points, 10), np.ones((2048, len(words)), np.float32)
    runs = [
        lambda: [np.matmul(each, words.T, scores[: len(each)]) for each in blocks],
        lambda: sketch.update(Events({"vector": points})),
        lambda: events.update(texts),
        lambda: users.update(by_user),
    ]
    seconds = np.zeros((7, len(runs)))
    for (trial, place), _ in np.ndenumerate(seconds):
        start = time.perf_counter()
        runs[place]()
        seconds[trial, place] = time.perf_counter() - start
    ratios = np.median(seconds[:, :1] / seconds[:, 1:], axis=0)
    return [f"{len(points) / np.median(seconds[:, 0]):,.0f}", *(f"{each:.2f}" for each in ratios)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--google", metavar="FOLDER")
    parser.add_argument("--trials", type=int, default=20)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    sys.path += [args.google] if args.google else []
    news, articles = (_corpus(args.data / f"{n}.csv.gz") for n in ("ag_news", "dbpedia14_sample"))
    words, users = read_vocabulary(args.data / "vocabulary.txt.gz"), _of_users(news)
    with tempfile.TemporaryDirectory() as folder:
        few, many = (_candidates(Path(folder), words[:count]) for count in (1500, 10_000))
        cases = {
            "ag_news by user, 1,500 words": (users, few),
            "ag_news by user, 10,000 words": (users, many),
            "dbpedia by text, 10,000 words": (articles, many),
        }
        rows = [[name, *_accuracy(*case, args)] for name, case in cases.items()]
        print_table(["topics", "score", "exact", "Google", "sizes hold", "seconds"], rows)
        arts = articles[articles.label.isin(["Film", "Album"])]
        rows = [[path.stem, *_drift(news, arts, path, args.trials)] for path in (few, many)]
        print_table(["words", "top rise is right", "quiet day shows none"], rows)
        headers = ["product's vectors/s", "sketch", "Summarizer", "with users"]
        print_table(headers, [_speed(news, many)])


if __name__ == "__main__":
    main()
