"""When a run can publish in a sink where another run has spent part of a budget period."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from hushsketch.config.schedule import Schedule
from hushsketch.privacy.accounting.periods import claimed_periods, periods_between
from hushsketch.privacy.publication.claims import Claim
from hushsketch.privacy.publication.ledger import Ledger, Outcome
from hushsketch.support.errors import JobError
from hushsketch.support.instants import from_millis, iso


@dataclass(frozen=True)
class Outlook:
    schedule: Schedule
    has_unit: bool
    has_changes: bool

    def delay(self, claims: Iterable[Claim], first: int, own: Collection[int] = ()) -> str | None:
        """What to tell a run that is at `first`, if it must wait. Refuses one that waits in vain.

        In the tiers `own`, this run made the latest claim.
        """
        if not self.schedule.dated:
            return None
        ledger = Ledger()
        for claim in claims:
            ledger.add(claim)
        start, waits = self._next_free(ledger, 0, first)
        if not waits:
            return None
        spent = "another run has published part of this budget period or running span"
        if start is not None:
            return (
                f"{spent}, so the next window to be published starts at {iso(from_millis(start))}"
            )
        tiers = range(1, self.schedule.tiers)
        if any(
            tier in own or self._next_free(ledger, tier, first)[0] is not None for tier in tiers
        ):
            return f"{spent}, which lasts as long as the job, so only longer spans are published"
        raise JobError(
            f"this run can never publish: {spent}, which lasts as long as the job. Go on from that "
            "run's latest state (`run` without --fresh, or --from-savepoint). If it has finished "
            "or is lost, use a new sink, where the same people pay the budget again"
        )

    def _next_free(self, ledger: Ledger, tier: int, first: int) -> tuple[int | None, bool]:
        """The start of the tier's first span that a newcomer gets, and if any before is spent."""
        schedule, waits = self.schedule, False
        number = schedule.window_at(first - 1, tier) + 1
        # A sliding span needs all its windows.
        while schedule.span(number + schedule.overlaps[tier] - 1, tier)[0] < schedule.end:
            start, end = schedule.span(number, tier)
            has_changes = self.has_changes and start > first
            held = claimed_periods(schedule, self.has_unit, tier, start, end, has_changes)
            outcome = ledger.verdict(Claim(tier, start, end, "", None, held))
            if outcome is None:
                return start, waits
            number, period = number + 1, periods_between(schedule, start, end)[0]
            if outcome is Outcome.ALREADY_PUBLISHED:
                continue
            waits = True
            if self.has_unit and ledger.verdict(
                Claim(tier, start, end, "", None, (period, period))
            ):
                if schedule.periods is None:
                    break
                number = max(number, schedule.window_at(schedule.period_end(period), tier))
        return None, waits


class Lookout:
    """Follows one run's outcomes, and speaks once for each wait."""

    def __init__(self, outlook: Outlook) -> None:
        self._outlook = outlook
        self._own: set[int] = set()
        self._outcome = Outcome.PUBLISHED  # of its latest window
        self._said: str | None = None

    def remark(
        self, claim: Claim, outcome: Outcome, claims: Callable[[], Iterable[Claim]]
    ) -> str | None:
        (self._own.add if outcome is Outcome.PUBLISHED else self._own.discard)(claim.tier)
        if claim.tier:
            return None
        before, self._outcome = self._outcome, outcome
        if outcome in (before, Outcome.PUBLISHED, Outcome.OUTDATED):
            return None
        said, self._said = self._said, self._outlook.delay(claims(), claim.span[0], self._own)
        return None if said == self._said else self._said
