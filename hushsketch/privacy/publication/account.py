"""The rules of a shared account. Every reader of its log reaches one verdict.

Jobs reserve budget for stretches of time. A reservation is valid unless, at some moment, the jobs'
epsilons or deltas would add up to more than the total, which is basic composition. All the jobs
have the same budget periods, and reserve whole ones, so the total holds for each unit and period.

A job's later reservation takes the place of its earlier ones from `since` on, and before that can
only add to them. A job publishes a window only under a reservation that it has just read back.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple


class Stake(NamedTuple):
    """A budget for each period from `start` until `end`, in milliseconds."""

    start: int
    end: int
    epsilon: float
    delta: float


@dataclass(frozen=True)
class AccountTerms:
    epsilon: float
    delta: float
    periods: str  # whom it protects, and how budget periods are laid out


@dataclass(frozen=True)
class Reservation:
    terms: AccountTerms
    holder: str  # the identity of the job's ledger
    job: str
    since: int
    stakes: tuple[Stake, ...]


class Account:
    """The first valid reservation sets the terms."""

    def __init__(self) -> None:
        self.terms: AccountTerms | None = None
        self.stakes: dict[str, list[Stake]] = {}  # by holder; sorted and disjoint
        self.jobs: dict[str, str] = {}

    def add(self, reservation: Reservation) -> None:
        """Takes the log's next record. An invalid one changes nothing."""
        same_terms = self.terms in (None, reservation.terms)
        if same_terms and self.overdraft(reservation) is None:
            self.terms, self.stakes[reservation.holder] = (
                reservation.terms,
                self._after(reservation),
            )
            self.jobs[reservation.holder] = reservation.job

    def changes(self, reservation: Reservation) -> bool:
        return self._after(reservation) != self.stakes.get(reservation.holder, [])

    def overdraft(self, reservation: Reservation) -> Stake | None:
        """The first stretch in which the total would be passed, and what all jobs would spend."""
        terms, stakes = (
            reservation.terms,
            {**self.stakes, reservation.holder: self._after(reservation)},
        )
        over = (s for s in totals(stakes) if s.epsilon > terms.epsilon or s.delta > terms.delta)
        return next(over, None)

    def covers(self, holder: str, wanted: Stake) -> bool:
        held = self.stakes.get(holder, [])
        return _greatest([*held, wanted]) == held

    def _after(self, reservation: Reservation) -> list[Stake]:
        held, since = self.stakes.get(reservation.holder, []), reservation.since
        kept = (stake._replace(end=min(stake.end, since)) for stake in held if stake.start < since)
        return _greatest([*kept, *reservation.stakes])


def totals(stakes: Mapping[str, Sequence[Stake]]) -> list[Stake]:
    """Budgets are added as the decimals that people write, so 0.1 and 0.2 make 0.3."""
    every, sums = [stake for held in stakes.values() for stake in held], []
    for start, end, held in _stretches(every):
        epsilon, delta = (sum(Fraction(repr(stake[n])) for stake in held) for n in (2, 3))
        sums.append(Stake(start, end, float(epsilon), float(delta)))
    return sums


def _greatest(stakes: Sequence[Stake]) -> list[Stake]:
    joined: list[Stake] = []
    for start, end, held in _stretches(stakes):
        budget = max(stake.epsilon for stake in held), max(stake.delta for stake in held)
        if joined and joined[-1][1:] == (start, *budget):
            start = joined.pop().start
        joined.append(Stake(start, end, *budget))
    return joined


def _stretches(stakes: Sequence[Stake]) -> list[tuple[int, int, list[Stake]]]:
    """Between each two edges, the stakes that are in force, if any is."""
    edges = pairwise(sorted({edge for stake in stakes for edge in stake[:2]}))
    found = ((a, b, [s for s in stakes if s.start <= a < s.end]) for a, b in edges)
    return [stretch for stretch in found if stretch[2]]
