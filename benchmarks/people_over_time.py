"""A flat stream of people over 28 days, at (1, 1e-6), against the data with no bound at all.

One job counts events and users, by group, in days, weeks and the four weeks. Then each day's
events, by 20 keys, are counted under `auto` and under the best limit of a grid.
"""

import argparse
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd

import hushsketch as hs
from benchmarks.windowed import WindowedRun
from hushsketch.cli.terminal import print_table
from hushsketch.config.loading import load_spec
from hushsketch.privacy.publication.design import Design

_START, _DAYS, _GROUP, _KEYS = datetime(2025, 1, 6, tzinfo=UTC), 28, 30_000, 20
_ROLLUPS, _RUNNING = {"rollups": ["1w", "4w"]}, {"running": "4w"}
_LIMITS = 1.5, 3, 6, 12, 24, 48, 96


def _stream(rng: np.random.Generator, users: int, seldom: bool = False) -> pd.DataFrame:
    """Each user has lognormal(2, 1.2) events at uniform times or, if `seldom`, all on one day."""
    owners = np.repeat(np.arange(users), np.ceil(rng.lognormal(2, 1.2, users)).astype(int))
    days = rng.integers(0, _DAYS, users)[owners] if seldom else rng.integers(0, _DAYS, len(owners))
    keys = rng.integers(0, _KEYS, len(owners))
    return pd.DataFrame({"user": owners, "day": days, "group": owners // _GROUP, "key": keys})


def _published(stream: pd.DataFrame, spans: dict[str, Any], **table: Any) -> hs.Summaries:
    time = {"start": _START, "end": _START + timedelta(_DAYS), "window": "1d", **spans}
    privacy = {"epsilon": 1, "delta": 1e-6, "unit": {"field": "user"}}
    job = {"time": time, "privacy": privacy, "sketches": {"t": {"type": "table", **table}}}
    run = WindowedRun(Design.of(load_spec(job)), shards=1)
    for _, rows in stream.groupby("day"):
        run.close(rows)
    return run.summaries()


def _against(stream: pd.DataFrame, summary: hs.Summary, measure: str) -> tuple[Any, Any]:
    """Each row's signed relative error, and whether its interval holds the truth."""
    first, last = ((edge - _START).days for edge in (summary.start, summary.end))
    rows = stream[stream.day.between(first, last - 1)].groupby(summary["t"].by[0]).user
    truth = (rows.nunique() if measure == "users" else rows.size()).to_numpy()
    found = summary["t"].measure(measure)
    return found.value / truth - 1, (found.low <= truth) & (truth <= found.high)


def _one_job(rng: np.random.Generator, trials: int) -> None:
    measures = {"events": {"count": "events"}, "users": {"count": "units"}}
    found: dict[tuple[str, str], list[Any]] = {}
    trends = []
    for _ in range(trials):
        stream = _stream(rng, 4 * _GROUP)
        table = {"by": "group", "keys": [0, 1, 2, 3], "measures": measures}
        summaries, running = (_published(stream, each, **table) for each in (_ROLLUPS, _RUNNING))
        tiers = zip(("day", "week", "four weeks"), (summaries, *summaries.rollups), strict=True)
        spans = [(name, each) for name, tier in tiers for each in tier]
        spans += [("to date", running.between(end=_START + timedelta(n))) for n in (3, 10, 20, 28)]
        for span, summary in spans:
            for measure in measures:
                found.setdefault((measure, span), []).append(_against(stream, summary, measure))
        days = [errors.mean() for errors, _ in found["events", "day"][-_DAYS:]]
        trends.append(np.polyfit(np.linspace(0, 1, _DAYS), days, 1)[0])
    rows = []
    for names, results in sorted(found.items()):
        errors, held = np.abs([each for each, _ in results]), np.mean([each for _, each in results])
        rows.append(
            [*names, *(f"{e:.1%}" for e in np.quantile(errors, [0.5, 0.95, 1])), f"{held:.0%}"]
        )
    headers = ["measure", "span", "median", "95th percentile", "worst", "intervals that hold"]
    print_table(headers, rows, "Errors in groups of 30,000 users", right=headers[2:])
    print(f"Trend of events over the 28 days, by trial: {', '.join(f'{t:+.1%}' for t in trends)}\n")


def _auto(rng: np.random.Generator) -> None:
    rows, measures = [], {"events": {"count": "events"}}
    for seldom in False, True:
        stream = _stream(rng, 2 * _GROUP, seldom)
        for name, spans in {"rollups": _ROLLUPS, "running": _RUNNING}.items():
            errors = {}
            for limit in "auto", *_LIMITS:
                table = {"by": "key", "keys": [*range(_KEYS)], "measures": measures, "limit": limit}
                days = _published(stream, spans, **table)
                errors[limit] = np.median(np.abs([_against(stream, d, "events")[0] for d in days]))
            best = min(_LIMITS, key=errors.__getitem__)
            activity = "on one day" if seldom else "on any day"
            rows.append(
                [activity, name, f"{errors['auto']:.1%}", f"{errors[best]:.1%}", f"{best:g}"]
            )
    headers = ["a user's events", "spans", "auto", "best limit", "which is"]
    print_table(headers, rows, "Median error of a day's count of a key", right=headers[2:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=5)
    rng = np.random.default_rng(0)
    _one_job(rng, parser.parse_args().trials)
    _auto(rng)


if __name__ == "__main__":
    main()
