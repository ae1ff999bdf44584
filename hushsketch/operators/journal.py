"""How the workers of an embedded Flink tell the operator's terminal what they have done."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hushsketch.privacy.publication.claims import Claim
from hushsketch.support.files import replacing


@dataclass(frozen=True)
class Journal:
    """It holds exact counts, so its folder is as private as the checkpoints beside it."""

    folder: Path

    def record_counts(self, counts: Mapping[str, int]) -> None:
        path = self.folder / "counts.json"
        with replacing(path, draft=path.with_suffix(".draft"), durable=False) as draft:
            draft.write_text(json.dumps(counts))

    def counts(self) -> dict[str, int]:
        path = self.folder / "counts.json"
        return json.loads(path.read_text()) if path.exists() else {}

    def record_outcome(self, claim: Claim, outcome: str) -> None:
        with (self.folder / "outcomes.jsonl").open("a") as file:
            file.write(json.dumps([claim.tier, claim.start, claim.end, outcome]) + "\n")

    def outcomes(self, offset: int) -> tuple[list[list[Any]], int]:
        """The whole lines after a byte offset, and the offset to ask for next."""
        with (self.folder / "outcomes.jsonl").open("a+b") as file:
            file.seek(offset)
            whole = b"".join(file.read().rpartition(b"\n")[:2])
        return [json.loads(line) for line in whole.splitlines()], offset + len(whole)
