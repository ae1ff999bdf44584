"""The conformance checks that every sketch type must pass. With pytest:

    @pytest.mark.parametrize("case", conformance_cases("frequency"), ids=str)
    def test_conformance(case):
        case.run()

They run each of the type's `examples` under Laplace and under Gaussian noise, on made-up records
that are the same every time, and on the type's own `probes`.
They find common mistakes, and prove nothing.
"""

import json
import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import orjson
from scipy.stats import binom

from hushsketch.config.loading import load_job
from hushsketch.core.estimate import DEFAULT_CONFIDENCE, Estimate
from hushsketch.core.events import Events
from hushsketch.core.registry import MissingHook, empty_sketch, open_reader, sketch_type
from hushsketch.core.released import Noisy
from hushsketch.core.sketch import Sketch
from hushsketch.core.summary import Summary, encode
from hushsketch.ingest.batch import Records
from hushsketch.ingest.parser import Parser
from hushsketch.privacy.mechanisms.release import release
from hushsketch.privacy.publication.design import Design
from hushsketch.summary.codec import decode
from hushsketch.summary.rows import answer_rows
from hushsketch.support.packing import Arrays
from hushsketch.tools.audit.records import Record, RecordMaker

_NAME = "sketch"
_DISTINCT_RECORDS, _EVENTS = 1500, 6000
_RELEASES = 100
_FALSE_ALARM = 1e-9  # of `coverage`, for honest intervals


@dataclass(frozen=True)
class ConformanceCase:
    """One check of one example under one kind of noise. `str` gives a name for it."""

    check: str
    example: str
    settings: Mapping[str, Any]
    delta: float

    def run(self) -> None:
        """Raises AssertionError, saying what is wrong, if the type doesn't conform."""
        _CHECKS[self.check](_Bench(self.settings, self.delta))

    def __str__(self) -> str:
        return f"{self.example}-{'gaussian' if self.delta else 'laplace'}-{self.check}"


def conformance_cases(name: str) -> list[ConformanceCase]:
    """The checks of order and batching, merging, sensitivity, round trip and coverage.

    Args:
        name: An installed sketch type. It needs `examples`, and `exact` for the check of coverage.
    """
    found = sketch_type(name)
    if not found.examples:
        raise MissingHook(f"the sketch type {name!r} has no `examples` to check; add one or more")
    cases = []
    for example, given in found.examples.items():
        settings = {"type": name, **given}
        naming = found.load("config").model_validate(settings).selects_names()
        for delta in (1e-6,) if naming else (0, 1e-6):
            cases += [ConformanceCase(check, example, settings, delta) for check in _CHECKS]
    return cases


def _design(settings: Mapping[str, Any], delta: float) -> Design:
    privacy = {"epsilon": 1.0, "delta": delta, "unit": "event"}
    spec = {"privacy": privacy, "sketches": {_NAME: settings}}
    return Design.of(load_job(spec, name="conformance", source="unused", sink="unused"))


class _Bench:
    def __init__(self, settings: Mapping[str, Any], delta: float) -> None:
        self.design, self.rng = _design(settings, delta), np.random.default_rng(0)
        self.job = self.design.job
        maker = RecordMaker(self.job)
        ordinary = [maker.ordinary() for _ in range(_DISTINCT_RECORDS)]
        skewed = self.rng.zipf(1.3, _EVENTS) % _DISTINCT_RECORDS
        records = [*ordinary, *(ordinary[place] for place in skewed)]
        self.usual = self._events(records)
        probes = maker.probes()
        usable = not probes or len(self._events(probes)) >= len(probes)
        _require(usable, "the job skips one of the type's `probes`; check its fields and values")
        self.extreme = self._events([*maker.candidates(), *ordinary[:8], *probes])
        self.mixed = self._events([*records, *maker.candidates(), *probes])

    def sketch(self, *batches: Events) -> Sketch:
        sketch = empty_sketch(self.design.blueprints[_NAME])
        for batch in batches:
            sketch.update(batch)
        return sketch

    def release(self, sketch: Sketch) -> Summary:
        return release({_NAME: sketch}, self.design.allowances, self.job.guarantee, self.job.name)

    def require_same(self, found: Sketch, wanted: Sketch, cause: str) -> None:
        _require(_equal(found.statistics(), wanted.statistics()), f"{cause} changes the statistics")
        # Candidates for names are sampled at random, and so are alike only in distribution.
        if not self.job.sketches[_NAME].selects_names():
            _require(_equal(found.state(), wanted.state()), f"{cause} changes the state")

    def _events(self, records: list[Record]) -> Events:
        parsed = Parser(self.job).parse_records(Records.of(list(map(orjson.dumps, records))))[0]
        return parsed.events[_NAME][parsed.usable[_NAME]]


def _order_and_batching(bench: _Bench) -> None:
    events = bench.mixed
    whole, order = bench.sketch(events), bench.rng.permutation(len(events))
    bench.require_same(bench.sketch(events[order]), whole, "the order of events")
    batches = np.split(np.arange(len(events)), [1, 2, 100, len(events) // 2])
    bench.require_same(bench.sketch(*(events[rows] for rows in batches)), whole, "batching")


def _merging(bench: _Bench) -> None:
    events = bench.mixed
    shards = np.array_split(bench.rng.permutation(len(events)), 3)
    parts, whole = [bench.sketch(events[rows]) for rows in shards], bench.sketch(events)
    for order in (parts, parts[::-1]):  # the second pass shows if the first changed a part
        merged = bench.sketch()
        for part in (*order, bench.sketch()):
            merged.merge(part)
        bench.require_same(merged, whole, "sharding and merging")


def _sensitivity(bench: _Bench) -> None:
    empty = bench.sketch()
    bounds, blank = empty.sensitivity(), empty.statistics()
    _require(blank.keys() <= bounds.keys(), "a statistic has no declared sensitivity")
    full = bench.sketch(bench.mixed)
    has_names = bool(full.naming() and len(full.candidates()[0]))  # which only `audit` attacks
    _require(
        has_names or not _equal(full.statistics(), blank),
        "no made-up record moves a statistic, so nothing was tested; give the type `probes`",
    )
    for without in (bench.sketch(), full):
        before = {name: values.copy() for name, values in without.statistics().items()}
        for row in range(len(bench.extreme)):
            added = bench.sketch(bench.extreme[row : row + 1])
            added.merge(without)
            after = added.statistics()
            _require(added.sensitivity() == bounds, "the sensitivity depends on the data")
            _require(_forms(after) == _forms(blank), "the statistics' shapes depend on the data")
            for name, values in after.items():
                _require(values.dtype == np.int64, f"the statistic {name!r} isn't of int64")
                moves = [abs(int(move)) for move in (values - before[name]).ravel() if move]
                found = sum(moves), sum(move**2 for move in moves)
                _require(
                    found[0] <= bounds[name].l1 and found[1] <= bounds[name].l2_squared,
                    f"one event moves {name!r} by {found} (L1, squared L2), past {bounds[name]}",
                )


def _round_trip(bench: _Bench) -> None:
    config, blueprint = bench.job.sketches[_NAME], bench.design.blueprints[_NAME]
    _require(blueprint.kind == config.terms()["type"], "the blueprint's kind isn't the type's name")
    again = _design(json.loads(json.dumps(config.terms())), bench.job.privacy.delta)
    same = again.blueprints[_NAME].fingerprint == blueprint.fingerprint
    _require(same, "the blueprint doesn't follow from the written terms alone")

    sketch, restored = bench.sketch(bench.mixed), bench.sketch()
    restored.merge_bytes(sketch.to_bytes())
    bench.require_same(restored, sketch, "saving and restoring")

    summary = bench.release(sketch)
    answers = answer_rows(summary, _NAME, (), DEFAULT_CONFIDENCE)
    _require(bool(answers), "the reader has no usual questions")
    read = answer_rows(decode(encode(summary)), _NAME, (), DEFAULT_CONFIDENCE)
    _require(read == answers, "a published summary answers otherwise than before it was written")

    known = summary[_NAME].PARAMS
    unlisted = known is not None and blueprint.params.keys() - {"version", *known}
    _require(not unlisted, f"the reader's PARAMS lacks {unlisted}, which a sum would ignore")

    part = summary.sketches[_NAME]
    extra = Noisy(np.zeros(3, np.int64), next(iter(part.statistics.values())).noises)
    later = replace(
        part,
        blueprint=replace(blueprint, params={**blueprint.params, "unheard_of": 1}),
        statistics={**part.statistics, "unheard_of": extra},
    )
    read = answer_rows(replace(summary, sketches={_NAME: later}), _NAME, (), DEFAULT_CONFIDENCE)
    _require(read == answers, "an unknown param or statistic changes the answers")


def _coverage(bench: _Bench) -> None:
    sketch, truth = bench.sketch(bench.usual), bench.design.oracle(_NAME).truth(bench.usual)
    exact: dict[tuple[str, str], Any] = {}
    misses: Counter[tuple[str, str]] = Counter()
    for _ in range(_RELEASES):
        reader = open_reader(bench.release(sketch).sketches[_NAME])
        for question in reader.usual_questions():
            for answer in reader.ask(question):
                if isinstance(estimate := answer.result, Estimate):
                    if (key := (question, answer.label)) not in exact:
                        exact[key] = truth(question, [answer.label])[answer.label]
                    value = exact[key]
                    near = (math.isclose(value, end) for end in (estimate.low, estimate.high))
                    misses[key] += not (estimate.low <= value <= estimate.high or any(near))
    _require(bool(exact), "no usual question has an interval")
    allowed = binom.isf(_FALSE_ALARM / len(exact), _RELEASES, 1 - DEFAULT_CONFIDENCE)
    (_, label), most = misses.most_common(1)[0]
    _require(most <= allowed, f"the 95% interval of {label!r} missed {most} times in {_RELEASES}")


def _forms(arrays: Arrays) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in arrays.items()}


def _equal(first: Arrays, second: Arrays) -> bool:
    return first.keys() == second.keys() and all(np.array_equal(first[k], second[k]) for k in first)


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise AssertionError(fault)


_CHECKS: dict[str, Callable[[_Bench], None]] = {
    "order_and_batching": _order_and_batching,
    "merging": _merging,
    "sensitivity": _sensitivity,
    "round_trip": _round_trip,
    "coverage": _coverage,
}
