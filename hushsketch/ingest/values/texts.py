"""Texts as vectors. The model is slow, so it sees only those that a sketch will take."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.events import Events, Keys
from hushsketch.ingest.batch import Parsed
from hushsketch.ingest.cells import Mask
from hushsketch.runtime.embedding import PINNED_DIMENSION, pinned_embedder


def read_texts(keys: Keys, usable: Mask) -> tuple[NDArray[np.object_], Mask]:
    """The texts, and which of them are usable and not blank."""
    texts = np.full(len(keys), "", object)
    texts[usable] = keys[usable].tolist()
    return texts, np.array([bool(text.strip()) for text in texts], np.bool_)


class TextColumns:
    """`places` has the sketch and the role of each."""

    def __init__(self, places: Sequence[tuple[str, str]]) -> None:
        self._places = places
        self._embedder = pinned_embedder() if self._places else None

    def embedded(self, parsed: Parsed) -> Parsed:
        """With vectors in place of what `read_texts` gave."""
        if (embedder := self._embedder) is None:
            return parsed
        events, vector_of = dict(parsed.events), cache(lambda text: embedder.embed([text])[0])
        for sketch, role in self._places:
            texts = events[sketch].array(role)
            vectors = np.zeros((len(parsed), PINNED_DIMENSION), np.float32)
            for row in np.flatnonzero(parsed.usable[sketch]):
                vectors[row] = vector_of(texts[row])
            events[sketch] = Events({**events[sketch].columns, role: vectors})
        return replace(parsed, events=events)
