"""A job with every public choice settled: what workers are given in place of the job file."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic

from typing_extensions import TypeVar

from hushsketch.config.drafts import require_confirmed
from hushsketch.config.job import Job
from hushsketch.config.schedule import Schedule
from hushsketch.config.spec import Spec
from hushsketch.config.terms import digest, upgrade_advice, written_terms
from hushsketch.core.exact import Oracle
from hushsketch.core.registry import empty_sketch, sketch_type
from hushsketch.core.settings import LimitRequest, SketchConfig
from hushsketch.core.sketch import Blueprint, Sketch
from hushsketch.privacy.accounting.budget import Allowance, in_tier, sketch_allowances
from hushsketch.privacy.accounting.periods import periods_in_a_summary
from hushsketch.privacy.bounding.contributions import CAPPED, Bounder, EventBounder, KeyedBounder
from hushsketch.privacy.bounding.keyed import KeyedSketch, auto_range
from hushsketch.privacy.bounding.limited import Limited
from hushsketch.privacy.bounding.limits import Limit, ladder
from hushsketch.privacy.bounding.table import Parted, choosing, limited_parts
from hushsketch.privacy.mechanisms.changes import change_share
from hushsketch.privacy.mechanisms.correlated import Filter
from hushsketch.support.errors import JobError
from hushsketch.support.instants import BEGINNING, FOREVER, to_millis

# Stages that never ask where they run take a `Design[Spec]`.
S = TypeVar("S", bound=Spec, default=Job, covariant=True)
Given = TypeVar("Given", bound=Spec)

_MOST_EVENTS = 100_000
_USUAL_EVENTS = 8  # what a sketch's shape is chosen for, under `auto`


@dataclass(frozen=True)
class Design(Generic[S]):
    job: S
    schedule: Schedule
    blueprints: Mapping[str, Blueprint]
    allowances: Mapping[str, Allowance]  # what each sketch may spend on windows
    limits: Mapping[str, Mapping[str, Limit]] = field(default_factory=dict)  # by sketch and part
    editions: tuple["Edition[S]", ...] = ()  # of a job with `edits`
    edited: S | None = None  # that job as it was written
    change_shares: Mapping[str, float] = field(default_factory=dict)  # of those that have changes

    @staticmethod
    def of(job: Given) -> "Design[Given]":
        """With `edits`, it holds every version of every sketch, each under a name of its own."""
        require_confirmed(job)  # everything that publishes starts here
        if not job.edits:
            return Design._of(job, {})
        first, *later = job.editions()
        editions = [Edition(BEGINNING, 0, Design._of(first, {}), {n: n for n in first.sketches})]
        for number, (edit, spec) in enumerate(zip(job.edits, later, strict=True), 1):
            if edit.is_withdrawn:
                continue
            try:
                editions.append(editions[-1].followed_by(to_millis(edit.start), spec))
            except JobError as error:
                raise JobError(f"edits.{number - 1}: {error}") from error

        def versions(part: Callable[[Design[Given]], Mapping[str, Any]]) -> dict[str, Any]:
            return {each.names[n]: v for each in editions for n, v in part(each.design).items()}

        return Design(
            first.model_copy(update={"sketches": versions(lambda each: each.job.sketches)}),
            editions[0].design.schedule,
            versions(lambda each: each.blueprints),
            versions(lambda each: each.allowances),
            versions(lambda each: each.limits),
            tuple(editions),
            job,
            versions(lambda each: each.change_shares),
        )

    @property
    def written(self) -> S:
        return self.edited or self.job

    @property
    def latest(self) -> "Design[S]":
        """After all its edits."""
        return self.edition_at(FOREVER).design

    def edition_at(self, time: int) -> "Edition[S]":
        if not self.editions:
            return Edition(BEGINNING, 0, self, {name: name for name in self.blueprints})
        return next(each for each in reversed(self.editions) if each.start <= time)

    def editions_with_ends(self) -> list[tuple["Edition[S]", int]]:
        editions = self.editions or [self.edition_at(BEGINNING)]
        return list(zip(editions, [*(each.start for each in editions[1:]), FOREVER], strict=True))

    def lifetimes(self) -> dict[str, tuple[int, int]]:
        """When each version of a sketch is in force, for a job with `edits`."""
        spans: dict[str, Any] = {}
        for edition, end in self.editions_with_ends() if self.editions else ():
            for name in edition.names.values():
                spans[name] = spans.get(name, [edition.start])[0], end
        return spans

    def releases_from(self, first: int) -> int | None:
        """A rollup or sliding span across an edit isn't released."""
        total = self.schedule.releases_from(first)
        starts = [each.start for each in self.editions if first < each.start < self.schedule.end]
        return total and total - self.schedule.spans_across(starts, first)

    @staticmethod
    def _of(job: Given, kept: Mapping[str, Blueprint]) -> "Design[Given]":
        schedule = Schedule.of(job)
        allowances = sketch_allowances(
            job.guarantee,
            _tier_shares(job),
            {name: sketch.share for name, sketch in job.sketches.items()},
            frozenset(name for name, sketch in job.sketches.items() if sketch.selects_names()),
        )
        periods = periods_in_a_summary(schedule)[0]
        allowances = {name: replace(each, periods=periods) for name, each in allowances.items()}
        blueprints: dict[str, Blueprint] = {}
        limits: dict[str, dict[str, Limit]] = {}
        change_shares: dict[str, float] = {}
        design = Design(job, schedule, blueprints, allowances, limits, change_shares=change_shares)
        for name, sketch in job.sketches.items():
            try:
                allowance = allowances[name]
                if requests := sketch.limits():
                    limits[name] = own = {
                        part: _limit(request, sketch, schedule, allowance.pure)
                        for part, request in requests.items()
                    }
                    # Its own sensitivities are a unit's, and a table's cover its windows too.
                    whole = own.get("")
                    allowances[name] = replace(
                        allowance, multiplicity=whole.windows if whole else 1
                    )
                    if whole:
                        allowance = replace(allowance, multiplicity=_events(requests[""], whole))
                    else:
                        most = max(allowance.multiplicity, *(each.windows for each in own.values()))
                        allowance = replace(allowance, multiplicity=most)
                blueprints[name] = kept.get(name) or sketch.blueprint(allowance)
                # Refuses noise too large for int64 now, and not at the first release.
                largest = dict.fromkeys(requests, -1)
                empty = choosing(design.empty_sketch(name), largest)
                for tier in range(schedule.tiers):
                    noises = design.allowances_in(tier)[name].noises(empty.sensitivity())
                    if isinstance(empty, Parted):
                        empty.require_countable(noises)
                if share := change_share(empty.sensitivity()):
                    if not schedule.dated:
                        raise ValueError("`changes` compares windows; add `time`, or drop it")
                    change_shares[name] = share
                if schedule.running:
                    design.longest_filter().require_room(empty.sensitivity(), allowances[name])
            except ValueError as error:
                advice = upgrade_advice(job, ["sketches"]) if sketch.limit == "auto" else ""
                raise JobError(f"sketches.{name}: {error}{advice}") from error
        return design

    def allowances_in(self, tier: int) -> Mapping[str, Allowance]:
        place = _tier_shares(self.job), tier, self.schedule.overlaps[tier]
        periods = periods_in_a_summary(self.schedule)[tier]
        return {
            name: replace(in_tier(each, *place), periods=periods)
            for name, each in self.allowances.items()
        }

    def longest_filter(self) -> Filter:
        """For a span of `time.running` of about the greatest length."""
        time = self.job.time
        assert time and time.running
        return Filter.best(math.ceil(time.running.millis / time.window.millis))

    def oracle(self, sketch: str) -> Oracle:
        blueprint = self.blueprints[sketch]
        return sketch_type(blueprint.kind).load("exact")(self.job.sketches[sketch], blueprint)

    def empty_sketch(self, name: str) -> Sketch:
        sketch, limits = empty_sketch(self.blueprints[name]), self.limits.get(name, {})
        if isinstance(sketch, Parted) and limits:
            limited = {
                part: self._limited(name, sketch.parts[part], limits[part]) for part in limits
            }
            sketch.bound(limited, self.job.guarantee.max_events)
            return sketch
        return self._limited(name, sketch, limits[""]) if limits else sketch

    def bounders(self) -> dict[tuple[str, str], Bounder]:
        """By sketch and part, for a job with a unit. Each sketch's are together."""
        bounders, guarantee = dict[tuple[str, str], Bounder](), self.job.guarantee
        for name in self.blueprints:
            if name in self.limits:
                for part, limited in limited_parts(self.empty_sketch(name)).items():
                    bounders[name, part] = limited.bounder
            if (sketch := self.job.sketches[name]).is_capped:
                cap = Limit((guarantee.max_events,), pure=guarantee.delta == 0)
                bounders[name, CAPPED] = EventBounder(cap, sketch.columns())
        return bounders

    def _limited(self, name: str, sketch: Sketch, limit: Limit) -> Limited:
        if isinstance(sketch, KeyedSketch):
            return Limited(sketch.blueprint, KeyedBounder(limit, sketch))
        return Limited(sketch.blueprint, EventBounder(limit, self.job.sketches[name].columns()))

    def empty_sketches(self) -> dict[str, Sketch]:
        return {name: self.empty_sketch(name) for name in self.blueprints}


@dataclass(frozen=True)
class Edition(Generic[S]):
    """A job between two edits. `names` gives the version that each of its sketches is."""

    start: int
    number: int
    design: Design[S]
    names: Mapping[str, str]

    def followed_by(self, start: int, job: Given) -> "Edition[Given]":
        """A sketch that changes only its share or title keeps its shape, and so its state."""
        self.design.schedule.require_boundary(start)
        names, kept, before = {}, {}, self.design.job.sketches
        for name, sketch in job.sketches.items():
            terms = {**sketch.terms(), "share": None}
            if name in before and terms == {**before[name].terms(), "share": None}:
                names[name], kept[name] = self.names[name], self.design.blueprints[name]
            else:
                names[name] = f"{name} ({digest([start, written_terms(job)])[:8]})"
        return Edition(start, self.number + 1, Design._of(job, kept), names)


def _tier_shares(job: Spec) -> tuple[float, ...]:
    return (job.time.shares or (1.0,) * len(job.time.lengths)) if job.time else (1.0,)


def _limit(request: LimitRequest, sketch: SketchConfig, schedule: Schedule, pure: bool) -> Limit:
    value, counts_events = request.value, request.range is None
    if counts_events and sketch.selects_names():
        raise ValueError(
            "this type can't name keys under a `limit`; drop any, and set `privacy.unit.max_events`"
        )
    if not isinstance(value, str):
        if counts_events and (value % 1 or value > _MOST_EVENTS):
            raise ValueError(
                f"`limit` counts events here, so give a whole number from 1 to {_MOST_EVENTS:,}"
            )
        return Limit((value,), pure)
    if (windows := schedule.windows_in_a_period()) is None:
        raise ValueError(
            "`limit: auto`, the default, can't share a budget among endless windows; give `limit` "
            "a number, or `privacy.unit.per` a length"
        )
    values = ladder(*request.range or auto_range(None, counts=True))
    return Limit(tuple(each for each in values if not (counts_events and each % 1)), pure, windows)


def _events(request: LimitRequest, limit: Limit) -> int:
    """How many of a unit's events the sketch should expect its noise to cover."""
    if request.range:
        return limit.windows
    return limit.windows * _USUAL_EVENTS if limit.auto else int(limit.values[0])
