"""A shared account's log, which is kept as a sink's ledger is. docs/kafka.md has the format."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

import orjson

from hushsketch.privacy.publication.account import Account, AccountTerms, Reservation, Stake
from hushsketch.support.errors import FormatError, JobError
from hushsketch.support.instants import BEGINNING, FOREVER, from_millis, iso
from hushsketch.support.packing import MALFORMED, expect
from hushsketch.support.text import printable
from hushsketch.transport.sinks import open_sink

_VERSION = 1


@dataclass(frozen=True)
class Holding:
    """What a job needs of its account, in whole budget periods."""

    at: str
    stakes: tuple[Stake, ...]  # back to back
    deferred: Reservation | None = None  # to be made before anything is published

    def reaches(self, start: int, end: int) -> bool:
        return bool(self.stakes) and self.stakes[0].start <= start and end <= self.stakes[-1].end


class AccountLog(AbstractContextManager["AccountLog"]):
    def __init__(self, at: str, patience: float = 120, wait: bool = False) -> None:
        self._sink = open_sink(at, patience, wait)
        self._account, self._records_read = Account(), 0
        self._name = f"account: {printable(at)}"

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._sink.close()

    def read(self) -> Account:
        self._sink.retrying(self._catch_up)
        return self._account

    def reserve(self, reservation: Reservation) -> None:
        """The verdict comes only from what is read back: a rival's may have landed first."""
        self._sink.retrying(lambda: self._reserve(reservation))

    def require_room(self, reservation: Reservation) -> None:
        """Refuses what `reserve` would refuse now, and holds nothing."""
        self.read()
        self._refuse_overdraft(reservation)

    def require(self, holder: str, holding: Holding, start: int, end: int) -> None:
        if holding.deferred:
            self.reserve(holding.deferred)
        account = self.read()
        for stake in holding.stakes:
            wanted = stake._replace(start=max(stake.start, start), end=min(stake.end, end))
            if wanted.start < wanted.end and not account.covers(holder, wanted):
                raise JobError(
                    f"{self._name} holds less than this job spends {_from(wanted)}; start the job "
                    "again from its latest file, which reserves what it needs"
                )

    def _reserve(self, reservation: Reservation) -> None:
        while True:
            self._catch_up()
            self._refuse_overdraft(reservation)
            if not self._account.changes(reservation):
                return
            self._sink.append_ledger(encode(reservation))

    def _refuse_overdraft(self, reservation: Reservation) -> None:
        terms = self._account.terms or reservation.terms
        total = f"epsilon {terms.epsilon:g} and delta {terms.delta:g}"
        if terms != reservation.terms:
            raise JobError(
                f"{self._name} is for {total}, {printable(terms.periods)}, and this job says "
                f"{reservation.terms.epsilon:g} and {reservation.terms.delta:g}, "
                f"{reservation.terms.periods}; give all its jobs the same total and periods"
            )
        if over := self._account.overdraft(reservation):
            raise JobError(
                f"{self._name} allows {total}, and with this job {over.epsilon:g} and "
                f"{over.delta:g} would be spent {_from(over)}; lower this job's budget or "
                "another's (`hushsketch account` lists them)"
            )

    def _catch_up(self) -> None:
        sink = self._sink
        for line in sink.read_ledger(self._records_read):
            place = f"{sink.ledger_place(self._records_read)} of {sink.ledger_name}"
            self._account.add(decode(line, place))
            self._records_read += 1


def encode(reservation: Reservation) -> bytes:
    terms = reservation.terms
    return orjson.dumps(
        {
            "version": _VERSION,
            "type": "reservation",
            "total": [terms.epsilon, terms.delta],
            "periods": terms.periods,
            "holder": reservation.holder,
            "job": reservation.job,
            "since": reservation.since,
            "stakes": [list(stake) for stake in reservation.stakes],
        }
    )


def decode(line: bytes, place: str) -> Reservation:
    """To skip a record could give its budget away twice."""
    try:
        fields = orjson.loads(line)
        if expect(fields["version"], int) > _VERSION:
            raise FormatError(f"{place} is from a newer hushsketch; upgrade")
        epsilon, delta = map(_amount, fields["total"])
        terms = AccountTerms(epsilon, delta, expect(fields["periods"], str))
        stakes = tuple(
            Stake(_time(start), _time(end), _amount(epsilon), _amount(delta))
            for start, end, epsilon, delta in fields["stakes"]
        )
        holder, job = expect(fields["holder"], str), expect(fields["job"], str)
        return Reservation(terms, holder, job, _time(fields["since"]), stakes)
    except MALFORMED:
        raise FormatError(
            f"{place} is no account's record, so there is no telling what has been spent; give "
            "the account a topic or folder of its own, or restore it from a backup"
        ) from None


def _amount(value: object) -> float:
    if not 0 <= (amount := expect(value, float)) <= 1e6:
        raise ValueError("a budget is out of range")
    return amount


def _time(value: object) -> int:
    if (millis := expect(value, int)) not in (BEGINNING, FOREVER):
        from_millis(millis)
    return millis


def _from(stake: Stake) -> str:
    return "in all" if stake.start == BEGINNING else f"from {iso(from_millis(stake.start))}"
