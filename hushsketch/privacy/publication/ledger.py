"""The rules that let each window be published once. Every reader of a ledger reaches one verdict.

A claim is valid unless an earlier valid claim has its window, or has touched its budget periods on
behalf of another run. Two runs may keep different events of one unit, so their summaries together
could cover more of it than its bound allows. A run shows that a period is its own by
naming, as `previous`, the latest valid claim in its tier that touched it. A window of
running totals touches its whole span so far, so only the run that holds their noise goes on.

Headers pin the job. Until the first claim no budget is spent, so the job may change: the last
header before that claim gives the terms, and later ones mean nothing. Only a job with those terms
may publish. Later they can change only by an edit, in terms that start after every valid claim's
end, and a job may publish a window if its terms agree up to that window's end.
"""

import bisect
import enum
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from hushsketch.core.edit_terms import term_start, unedited
from hushsketch.privacy.publication.claims import Claim
from hushsketch.support.instants import BEGINNING


class Outcome(enum.Enum):
    PUBLISHED = "published"
    ALREADY_PUBLISHED = "already published"  # another release holds the window
    PERIOD_SPENT = "period spent"  # another run has published part of the budget period
    OUTDATED = "outdated"  # it was made before an edit, or past what its account now holds


@dataclass(frozen=True)
class LedgerHeader:
    identity: str  # random; the first header's names the ledger
    terms: Mapping[str, str]  # a digest of each section of the job file


@dataclass(frozen=True)
class LedgerEdit:
    terms: Mapping[str, str]


def changed_terms(pinned: Mapping[str, str], terms: Mapping[str, str], until: int) -> list[str]:
    """Those that matter before a time."""
    # A term lists its earlier forms before its own, and any of them may be the pinned one. But the
    # state of an edited sketch is named after the terms as they were, so an edit freezes them.
    forms = slice(None) if pinned == unedited(pinned) else slice(-1, None)

    def agrees(name: str) -> bool:
        own = pinned.get(name, "").split(" ")[-1].split("|")[0]  # a form lists its own digest first
        return any(own in form.split("|") for form in terms.get(name, "").split(" ")[forms])

    names = (name for name in {*pinned, *terms} if not agrees(name))
    return sorted(name for name in names if term_start(name) < max(until, BEGINNING + 1))


class _Stretch(NamedTuple):
    """Consecutive budget periods that one claim was the latest to touch."""

    first: int
    last: int
    release_id: str


class Ledger:
    def __init__(self) -> None:
        self.header: LedgerHeader | None = None  # the identity and the terms in force
        self.valid: list[Claim] = []
        self.reached = BEGINNING  # the latest end of a valid claim
        self._replaced: set[tuple[str, str]] = set()  # edits as they were before a change
        self._holders: dict[tuple[int, int | None], Claim] = {}
        self._stretches: dict[int, list[_Stretch]] = defaultdict(list)  # by tier; sorted, disjoint

    def add_header(self, header: LedgerHeader) -> None:
        if not self.valid:
            self.header = LedgerHeader((self.header or header).identity, header.terms)

    def needs_header(self, terms: Mapping[str, str]) -> bool:
        """Whether a job with these terms must append a header, and still may."""
        return not self.valid and (self.header is None or bool(self.changed_terms(terms)))

    def add_edit(self, edit: LedgerEdit) -> None:
        if self.header and not (self.undone_by(edit.terms) or self.changed_terms(edit.terms)):
            self._replaced |= self.header.terms.items() - edit.terms.items()
            self.header = LedgerHeader(self.header.identity, edit.terms)

    def undone_by(self, terms: Mapping[str, str]) -> list[str]:
        """The edits that an old job file lacks, or has in a form that was since replaced."""
        pinned = self.header.terms if self.header else {}
        older = {name for name, _ in self._replaced & (terms.items() - pinned.items())}
        return sorted(older | (pinned.keys() - terms.keys()))

    def changed_terms(self, terms: Mapping[str, str], until: int = BEGINNING) -> list[str]:
        """The sections that shut a job with these terms out, up to a time or the latest claim."""
        pinned = self.header.terms if self.header else {}
        return changed_terms(pinned, terms, max(until, self.reached))

    def accounts_for(self, sink_is_used: bool) -> bool:
        """A claim follows a header, and a summary follows a claim. If not, records are lost."""
        return self.header is not None if self.valid else not sink_is_used

    def verdict(self, claim: Claim) -> Outcome | None:
        """None if the claim isn't in the ledger, and would be valid as its next record."""
        holder = self._holders.get((claim.tier, claim.start))
        if holder is not None:
            return Outcome.PUBLISHED if holder == claim else Outcome.ALREADY_PUBLISHED
        if claim.periods is not None:
            stretches = self._stretches[claim.tier]
            touched = stretches[_overlap(stretches, *claim.periods)]
            if any(stretch.release_id != claim.previous for stretch in touched):
                return Outcome.PERIOD_SPENT
        return None

    def add(self, claim: Claim) -> None:
        """Takes the ledger's next record. An invalid claim changes nothing."""
        if self.verdict(claim) is not None:
            return
        if claim.periods is not None:
            _overwrite(self._stretches[claim.tier], _Stretch(*claim.periods, claim.release_id))
        self._holders[claim.tier, claim.start] = claim
        self.valid.append(claim)
        self.reached = max(self.reached, claim.span[1])


def _overlap(stretches: list[_Stretch], first: int, last: int) -> slice:
    return slice(
        bisect.bisect_left(stretches, first, key=lambda stretch: stretch.last),
        bisect.bisect_right(stretches, last, key=lambda stretch: stretch.first),
    )


def _overwrite(stretches: list[_Stretch], new: _Stretch) -> None:
    where = _overlap(stretches, new.first, new.last)
    before = [s._replace(last=new.first - 1) for s in stretches[where] if s.first < new.first]
    after = [s._replace(first=new.last + 1) for s in stretches[where] if s.last > new.last]
    stretches[where] = [*before, new, *after]
