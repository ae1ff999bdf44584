"""A draft has settings that came from private data. It can't publish until they are confirmed."""

from collections.abc import Mapping

from hushsketch.config.document import Place, dotted
from hushsketch.config.spec import Spec
from hushsketch.support.errors import JobError
from hushsketch.support.text import printable

# It travels with a suggestion that is uncommented after the rest of a draft was confirmed.
MARK = "# CONFIRM AS PUBLIC"


def marked_settings(text: str, lines: Mapping[Place, int]) -> list[str]:
    """The first setting on each line of a job file that bears the mark."""
    marked = {number for number, line in enumerate(text.splitlines(), 1) if MARK in line}
    firsts: dict[int, Place] = {}
    for place, line in lines.items():
        firsts.setdefault(line, place)
    return [dotted(place) for line, place in firsts.items() if line in marked]


def require_confirmed(job: Spec) -> None:
    if job.unconfirmed:
        raise JobError(
            "this job is a draft, which only `plan` and `evaluate` take. It would publish these "
            "settings, which `init` chose by looking at private data:\n"
            + "".join(f"  {printable(name)}\n" for name in job.unconfirmed)
            + "Check that each is right and is public knowledge, or replace it. Then delete "
            f"`unconfirmed` and any comment `{MARK}` from the job file"
        )
