"""The `nearest` sketch's section of the job file."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainValidator, WithJsonSchema, model_validator

from hushsketch.config.public_file import public_file
from hushsketch.core.attachment import Attachment
from hushsketch.core.settings import ALWAYS, SketchBudget
from hushsketch.core.sketch import Blueprint
from hushsketch.privacy.bounding.keyed import auto_range
from hushsketch.sketches.nearest.candidates import PublicCandidates
from hushsketch.sketches.nearest.loading import listed_candidates, load_candidates
from hushsketch.sketches.points.config import VectorSource

LIMIT_STEPS = 1 << 10  # in a limit of 1
_CANDIDATES_A_VOTE, _MOST_USUAL_VOTES = 400, 16


def _file_or_list(given: object) -> Any:
    return listed_candidates(given) if isinstance(given, list | tuple) else public_file(given)


class NearestConfig(VectorSource):
    """The settings of a `nearest` sketch: votes for the nearest of some public candidates."""

    TERMS = {"candidates": ALWAYS, "votes": None}

    type: Literal["nearest"] = "nearest"
    candidates: Annotated[
        Any, PlainValidator(_file_or_list), WithJsonSchema({"type": ["string", "array"]})
    ]
    """The public things to vote for. Give a file that has the columns `label` and `vector`, or a
    short list. With `text`, a file with one candidate on each line will do."""
    votes: int | None = Field(default=None, ge=1, le=64, strict=True)
    """How many of the nearest candidates share each vector's vote. More make topics clearer and
    single candidates vaguer. The default is 1 for every 400 candidates, from 1 to 16, or 1 under
    `delta: 0`."""

    def blueprint(self, allowance: SketchBudget) -> Blueprint:
        attachment = self.attachment()
        count = len(PublicCandidates.of(attachment).labels)
        usual = min(max(count // _CANDIDATES_A_VOTE, 1), _MOST_USUAL_VOTES)
        # Under Laplace noise, more votes only divide the same signal.
        votes = self.votes or (1 if allowance.pure else usual)
        length = votes if allowance.pure else math.sqrt(votes)
        own = {
            "candidates": count,
            "digest": attachment.digest,
            "votes": votes,
            "weight": 1 if self.limit is None else int(LIMIT_STEPS / length),
            "limited": self.limit is not None,
        }
        return Blueprint("nearest", self.shared_params() | own, attachment=attachment)

    def limit_range(self) -> tuple[float, float]:
        return auto_range(None, counts=True)

    def attachment(self) -> Attachment:
        return load_candidates(self.candidates, self.coordinates, embeds=bool(self.text))

    @model_validator(mode="after")
    def _has_usable_candidates(self) -> Self:
        count = len(PublicCandidates.of(self.attachment()).labels)
        if count < (self.votes or 1):
            raise ValueError(f"there are {count} `candidates`; lower `votes` to that or less")
        self.require_room(count, "the number of `candidates`")
        return self
