"""Reads a job file, and turns what is wrong with it into a message."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from hushsketch.config.document import DocumentError, Place, dotted, parse_document
from hushsketch.config.drafts import marked_settings
from hushsketch.config.job import Job
from hushsketch.config.problems import explain
from hushsketch.config.spec import Spec
from hushsketch.support.errors import JobError
from hushsketch.support.text import printable

MAX_FILE_BYTES = 32 << 20
NO_ACCOUNT = (
    "account: a Summarizer has no ledger, so an account can't hold it to its budget; write the "
    "rows to a file and use `hushsketch run`, or drop `account` and count this budget yourself"
)
_MAX_PROBLEMS = 20
_FED = "(the caller's records)"
_DRAFT = "`hushsketch init DATA` drafts one"

S = TypeVar("S", bound=Spec)


def load_job(job: str | os.PathLike[str] | Mapping[str, Any], /, **overrides: Any) -> Job:
    """Reads and checks a job.

    Args:
        job: The path of a YAML job file, or a mapping of the same settings. Relative paths in it
            are relative to the working directory, not to the job file.
        overrides: Top-level settings to replace, such as `source="test.csv"`. None changes nothing.

    Raises:
        JobError: With the line, cause and cure of each mistake.
    """
    document, name, lines = _document(job)
    changes = {key: value for key, value in overrides.items() if value is not None}
    return _validated(Job, {**document, **changes}, name, lines)


def load_fed_job(job: str | os.PathLike[str] | Mapping[str, Any], **defaults: Any) -> Job:
    """A job whose caller hands it the records, so that it may leave out `source`."""
    document, name, lines = _document(job)
    return _validated(Job, {"source": _FED, **defaults, **document}, name, lines)


def load_spec(spec: str | os.PathLike[str] | Mapping[str, Any]) -> Spec:
    """Of a job, only what it computes. It needs no name."""
    document, name, lines = _document(spec)
    if document.get("account") is not None:
        raise JobError(NO_ACCOUNT)
    places = Job.model_fields.keys() - Spec.model_fields.keys()
    kept = {key: value for key, value in document.items() if key not in places}
    return _validated(Spec, {"name": "summary", **kept}, name, lines)


def _document(job: object) -> tuple[Mapping[str, Any], str, Mapping[Place, int]]:
    """The settings, their file's name and the line of each."""
    if isinstance(job, Mapping):
        return job, "", {}
    if not isinstance(job, str | os.PathLike):
        raise JobError(f"give a mapping of settings or a job file's path, not {type(job).__name__}")
    name = os.fspath(job)
    try:
        document, lines = parse_document(text := _text(name))
    except DocumentError as error:
        raise JobError(printable(f"{name}:{error.line}: {error}")) from None
    if not isinstance(document, dict):
        found = "is empty" if document is None else "holds no settings"
        raise _refusal(name, f"{found}; a job file has lines like `name: shop`, and {_DRAFT}")
    if marked := marked_settings(text, lines):
        listed = document.get("unconfirmed") or []
        document["unconfirmed"] = listed + marked if isinstance(listed, list) else listed
    return document, name, lines


def _text(name: str) -> str:
    try:
        with Path(name).open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except FileNotFoundError:
        raise _refusal(name, f"no such job file; check the path, or {_DRAFT}") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise _refusal(name, f"can't be read ({cause}); give the path of a YAML job file") from None
    if len(data) > MAX_FILE_BYTES:
        raise _refusal(name, f"is over {MAX_FILE_BYTES >> 20} MiB; give the job file, not the data")
    try:
        return data.decode(json.detect_encoding(data))  # YAML marks its encodings as JSON does
    except UnicodeDecodeError:
        cure = "give the path of a YAML job file, saved as UTF-8"
        raise _refusal(name, f"is not text in UTF-8 or UTF-16; {cure}") from None


def _validated(
    model: type[S], document: Mapping[str, Any], name: str, lines: Mapping[Place, int]
) -> S:
    given = {
        key: os.fspath(value) if isinstance(value, os.PathLike) else value
        for key, value in document.items()
    }
    try:
        return model.model_validate(given)
    except ValidationError as error:
        problems = explain(error, given)
    located = sorted(((_line(p, lines), p) for p in problems), key=lambda pair: pair[0])
    messages = [
        ": ".join(filter(None, [f"{name}:{line}" if line else name, dotted(p), problems[p]]))
        for line, p in located[:_MAX_PROBLEMS]
    ]
    if len(problems) > _MAX_PROBLEMS:
        messages.append(f"and {len(problems) - _MAX_PROBLEMS} more")
    heading = [f"the job has {len(problems)} problems:"] if len(problems) > 1 else []
    raise JobError("\n  ".join(map(printable, heading + messages)))


def _line(place: Place, lines: Mapping[Place, int]) -> int:
    """Of the setting, or of the nearest one that encloses it; 0 if there is none."""
    while place and place not in lines:
        place = place[:-1]
    return lines.get(place, 0)


def _refusal(name: str, message: str) -> JobError:
    return JobError(printable(f"{name}: {message}"))
