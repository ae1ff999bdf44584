"""How a job's edits are named among its terms, which ledgers and saved state pin."""

from collections.abc import Mapping
from datetime import datetime

from hushsketch.support.instants import BEGINNING, from_millis, iso, to_millis

_EDIT = "edit at "


def edit_term(start: int) -> str:
    return _EDIT + iso(from_millis(start))


def term_start(name: str) -> int:
    """From when on a term matters."""
    is_edit = name.startswith(_EDIT)
    return to_millis(datetime.fromisoformat(name.removeprefix(_EDIT))) if is_edit else BEGINNING


def unedited(terms: Mapping[str, str]) -> dict[str, str]:
    return {name: digest for name, digest in terms.items() if not name.startswith(_EDIT)}
