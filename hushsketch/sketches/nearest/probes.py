"""Records at the candidates, and midway between two, where the search must break a tie."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from hushsketch.sketches.nearest.candidates import PublicCandidates
from hushsketch.sketches.nearest.config import NearestConfig

_TRIED = 4


def probes(config: NearestConfig) -> Iterator[dict[str, Any]]:
    public = PublicCandidates.of(config.attachment())
    rows = np.unique(np.linspace(0, len(public.labels) - 1, _TRIED).astype(int))
    if config.text:
        yield from ({config.text: public.labels[row]} for row in rows)
        return
    vectors = public.vectors[rows].astype(np.float64)
    for point in [*vectors, *((first + second) / 2 for first, second in pairwise(vectors))]:
        if config.vector:
            yield {config.vector: point.tolist()}
        else:
            yield dict(zip(config.fields or (), point.tolist(), strict=True))
