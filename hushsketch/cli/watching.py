"""Shows a running job on the operator's terminal."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager

from hushsketch.cli.terminal import progress, remark
from hushsketch.config.job import Job
from hushsketch.jobs.observer import Observer
from hushsketch.support.instants import from_millis, iso
from hushsketch.support.text import printable

_OUTCOMES = {
    "PUBLISHED": "published",
    "ALREADY_PUBLISHED": "skipped (already published)",
    "OUTDATED": "skipped (it was made under an earlier job file)",
    "PERIOD_SPENT": "skipped (another run has published part of its budget period or running span)",
}
_COUNTS = {
    "filtered": "left out by `where`",
    "outside": "outside the job's time",
    "ahead": "stamped too far ahead",
    "capped": "over their unit's cap",
}


class _Terminal(Observer):
    def __init__(self, job: Job, stack: ExitStack, each_window: bool) -> None:
        self._job = job
        self._stack = stack
        self._each_window = each_window
        self._advance: Callable[[float], None] | None = None
        self._counts: Mapping[str, int] = {}
        self._outcomes: dict[tuple[int, int | None], str] = {}

    def remark(self, message: str) -> None:
        remark(message)

    def started(self, releases: int | None) -> None:
        self._advance = self._stack.enter_context(progress(f"Running {self._job.name}", releases))

    def counted(self, counts: Mapping[str, int]) -> None:
        self._counts = counts

    def released(self, tier: int, start: int | None, end: int | None, outcome: str) -> None:
        if self._outcomes.get((tier, start), "OUTDATED") != "OUTDATED":
            return  # a commit that was repeated after a restart
        self._outcomes[tier, start] = outcome
        assert self._advance
        self._advance(1)
        if self._each_window and start is not None and end is not None:
            span = f"{iso(from_millis(start))} to {iso(from_millis(end))}"
            noun = self._job.time.noun(tier) if self._job.time else "window"
            print(f"{noun} {span}: {_OUTCOMES[outcome]}", flush=True)

    def sum_up(self) -> None:
        if self._advance is None:
            return
        print(printable(describe_counts(self._counts)))
        outcomes = Counter(self._outcomes.values())
        parts = [f"{outcomes[name]:,} {text}" for name, text in _OUTCOMES.items() if outcomes[name]]
        print(printable(f"Summaries for {self._job.sink}: {', '.join(parts) or 'none yet'}."))


@contextmanager
def watching(job: Job, each_window: bool = True) -> Iterator[Observer]:
    stack = ExitStack()
    terminal = _Terminal(job, stack, each_window)
    try:
        with stack:
            yield terminal
    finally:
        terminal.sum_up()


def describe_counts(counts: Mapping[str, int]) -> str:
    parts = [f"{counts.get('read', 0):,} read"]
    shown = {name: n for name, n in counts.items() if n and name not in ("read", "before_start")}
    parts += [f"{n:,} {_fate(name)}" for name, n in shown.items()]
    return f"Records: {', '.join(parts)}."


def _fate(name: str) -> str:
    kind, _, detail = name.partition(".")
    if kind == "skipped":
        return f"skipped ({detail.replace('_', ' ')})"
    return f"skipped by {detail} alone" if kind == "unusable" else _COUNTS.get(name, name)
