"""The parts of a job file that decide what is published, as a ledger or savepoint pins them."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from hushsketch.config.input import InputConfig
from hushsketch.config.spec import Spec
from hushsketch.instants import to_millis
from hushsketch.privacy.ledger import edit_term


def state_terms_of(job: Spec) -> dict[str, str]:
    """Saved state also depends on the end: records past it have been read and dropped."""
    end = job.time.end if job.time else None
    return {**terms_of(job), "time.end": end.isoformat() if end else ""}


def terms_of(job: Spec) -> dict[str, str]:
    """A digest for each section."""
    terms = {name: digest(section) for name, section in written_terms(job).items()}
    return terms | {"input": " ".join(_input_digests(job.input))}


def _input_digests(given: InputConfig) -> Iterator[str]:
    """As it was before each of its `schema_ids` was added, and last as it is."""
    for count in range(len(given.schema_ids) + 1):
        earlier = given.model_copy(update={"schema_ids": given.schema_ids[:count]})
        yield digest(earlier.terms() or None)


def digest(section: Any) -> str:
    return hashlib.sha256(json.dumps(section, sort_keys=True).encode()).hexdigest()


def written_terms(job: Spec) -> dict[str, Any]:
    """Version 1. A later section must be absent from the terms of a job that doesn't use it."""
    return {
        "name": job.name,
        "input": job.input.terms() or None,
        "time": job.time.terms() if job.time else None,
        "privacy": job.privacy.terms(),
        "sketches": {name: sketch.terms() for name, sketch in job.sketches.items()},
        **{name: value for name in ("where", "derive") if (value := getattr(job, name))},
        **{edit_term(to_millis(edit.start)): {**edit.terms(), "start": None} for edit in job.edits},
    }
