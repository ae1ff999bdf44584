"""Publishes each window at most once: append a claim, read it back, and only then write."""

import functools
import logging
import secrets
from collections.abc import Mapping
from contextlib import AbstractContextManager

from hushsketch.core.attachment import Attachment
from hushsketch.core.edit_terms import term_start, unedited
from hushsketch.privacy.publication.claims import Claim, Release
from hushsketch.privacy.publication.ledger import (
    Ledger,
    LedgerEdit,
    LedgerHeader,
    Outcome,
    changed_terms,
)
from hushsketch.support.errors import JobError, TermsChanged
from hushsketch.support.instants import BEGINNING, FOREVER
from hushsketch.transport.account_log import AccountLog, Holding
from hushsketch.transport.address import Location
from hushsketch.transport.ledger_format import decode, encode
from hushsketch.transport.sink import Sink, ledger_lost
from hushsketch.transport.sinks import open_sink


def open_publisher(
    uri: Location,
    terms: Mapping[str, str],
    *,
    patience: float = 120,
    wait: bool = False,
    holding: Holding | None = None,
    launched: bool = False,
) -> "Publisher":
    """Opens a sink, creating it and its ledger if it is new.

    `terms` holds a digest of each section of the job file, and must equal those under which
    anything was claimed. An outage of Kafka is waited out for `patience` seconds; one that is under
    way at opening is an immediate error unless `wait` is set. With `holding`, it publishes only
    what that account covers. A job that has been `launched` never replaces another's terms.
    """
    account = AccountLog(holding.at, patience, wait=True) if holding else None
    sink = open_sink(uri, patience, wait)
    try:
        return Publisher(sink, terms, account, holding, launched)
    except BaseException:
        sink.close()
        raise


class Publisher(AbstractContextManager["Publisher"]):
    """For one thread. Any number of publishers, in any processes, may share a sink."""

    def __init__(
        self,
        sink: Sink,
        terms: Mapping[str, str],
        account: AccountLog | None,
        holding: Holding | None,
        launched: bool,
    ) -> None:
        self._sink = sink
        self._ledger = Ledger()
        self._records_read = 0
        self._terms = dict(terms)
        self._account, self._holding, self._launched = account, holding, launched
        self.identity = sink.retrying(self._open)
        """Random, and fixed when the ledger was created."""

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._sink.close()
        if self._account:
            self._account.close()

    def new_edits(self) -> list[str]:
        """The terms that `record_edits` would change."""
        if undone := self._ledger.undone_by(self._terms):
            raise JobError(
                f"edits: this job file lacks the {undone[0]} as its ledger now has it. Run the "
                "latest file; to withdraw an edit, leave only its `start`. An edit can't return to "
                "an earlier form, so word it anew, as by restating `epsilon`"
            )
        return self._ledger.changed_terms(self._terms, FOREVER)

    def record_edits(self) -> None:
        """Only a launch may: a running job that reopens its sink would undo a later edit."""
        self._sink.retrying(self._record_edits)

    def _record_edits(self) -> None:
        self._catch_up()
        self._require_own_terms()
        if self.new_edits():
            self._sink.append_ledger(encode(LedgerEdit(self._terms)))
            self._catch_up()
            self._require_own_terms(FOREVER)

    def attach(self, attachment: Attachment) -> None:
        self._sink.retrying(lambda: self._sink.attach(attachment))

    def claims(self) -> list[Claim]:
        """The valid claims so far, in the ledger's order."""
        self._sink.retrying(self._catch_up)
        return list(self._ledger.valid)

    def publish(self, release: Release) -> Outcome:
        """Safe to repeat with the same release, wherever an earlier attempt stopped."""
        start, end = release.claim.span
        # A checkpoint may hold it from before the job file changed.
        made_under = unedited(self._terms) if release.terms is None else release.terms
        if changed_terms(made_under, self._terms, end):
            return Outcome.OUTDATED
        if self._account and self._holding:
            if not self._holding.reaches(start, end):
                return Outcome.OUTDATED
            self._account.require(self.identity, self._holding, start, end)
        return self._sink.retrying(lambda: self._publish(release))

    def _publish(self, release: Release) -> Outcome:
        end = release.claim.span[1]
        self._catch_up()
        self._require_own_terms(end)
        # The verdict comes only from what is read back: a rival's claim may have landed first.
        while (outcome := self._ledger.verdict(release.claim)) is None:
            self._sink.append_ledger(encode(release.claim))
            self._catch_up()
            self._require_own_terms(end)
        if outcome is Outcome.PUBLISHED:
            self._sink.write(release)
        return outcome

    def _open(self) -> str:
        # In this order, a rival that is just starting can't be taken for a lost ledger.
        used = self._sink.used()
        self._catch_up()
        if not self._ledger.accounts_for(used):
            raise ledger_lost(self._sink.ledger_name, "is missing or empty though its sink is not")
        if self._ledger.needs_header(self._terms) and not (self._launched and self._ledger.header):
            self._sink.append_ledger(encode(LedgerHeader(secrets.token_hex(16), self._terms)))
            self._catch_up()
        if self._ledger.header is None:
            raise ledger_lost(self._sink.ledger_name, "was deleted while in use")
        self._require_own_terms()
        return self._ledger.header.identity

    def _require_own_terms(self, until: int = BEGINNING) -> None:
        changed = self._ledger.changed_terms(self._terms, until)
        if changed and term_start(min(changed, key=term_start)) > BEGINNING:
            raise TermsChanged(
                f"this job and its ledger ({self._sink.ledger_name}) differ in the {changed[0]}. "
                "Run the latest job file, and let a new edit start after the last published window",
                changed,
            )
        if changed:
            raise TermsChanged(
                f"this sink belongs to a job that differs in `{'`, `'.join(changed)}` (its ledger "
                f"is {self._sink.ledger_name}). Undo the change and list it under `edits`, or "
                "give the changed job a new sink. Events that both jobs summarise pay both "
                "budgets, so on real data also set `time.start` after the last published budget "
                "period",
                changed,
            )

    def _catch_up(self) -> None:
        sink = self._sink
        for line in sink.read_ledger(self._records_read):
            place = f"{sink.ledger_place(self._records_read)} of the ledger {sink.ledger_name}"
            record = decode(line, place, sink.checksummed)
            if record is None:
                _warn_of_stray(place)
            elif isinstance(record, LedgerHeader):
                self._ledger.add_header(record)
            elif isinstance(record, LedgerEdit):
                self._ledger.add_edit(record)
            else:
                self._ledger.add(record)
            if not self._ledger.accounts_for(sink_is_used=False):
                raise ledger_lost(sink.ledger_name, "has lost its first records")
            self._records_read += 1


@functools.lru_cache(maxsize=1000)  # a run opens its sink several times
def _warn_of_stray(place: str) -> None:
    logging.getLogger("hushsketch").warning(f"skipped {place}, which no hushsketch job wrote")
