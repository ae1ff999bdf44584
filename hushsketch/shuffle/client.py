"""What runs on an end user's device: a vector in, an envelope out."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hushsketch.shuffle import randomness
from hushsketch.shuffle.messages import BLANK, Messages, seal, write_messages
from hushsketch.shuffle.round import Round
from hushsketch.support.errors import InputError
from hushsketch.support.keys import canonical_key


def make_envelope(round: Round, client: str, vector: ArrayLike, label: object = None) -> bytes:
    """One client's part in a round: the value of its Kafka record.

    Args:
        round: From `Round.load`.
        client: Names the sender to the shuffler, and must be the record's key.
        vector: Of the round's dimension.
        label: The client's class, in a round that has classes.
    """
    if not isinstance(client, str) or not client:
        raise InputError("a client's id must be text, and not empty")
    bits = randomness.coins(round.layout.chances(_checked(round, vector)))
    cells = round.layout.cells_set(bits, _class_index(round, label))
    return seal(round, client.encode(), noisy_messages(round, cells))


def noisy_messages(round: Round, cells: NDArray[np.int64]) -> Messages:
    """One message for each cell, one client's share of the noise, and blanks to fill the slots.

    Noise has room of its own, so where it is cut off doesn't depend on the data.
    """
    count = min(randomness.poisson(round.noise_mean), round.noise_room)
    noise = randomness.uniform_below(round.cells, count)
    blanks = np.full(round.slots - cells.size - count, BLANK)
    return write_messages(round, np.sort(np.concatenate([cells, noise, blanks])))


def _checked(round: Round, vector: ArrayLike) -> NDArray[np.float64]:
    try:
        point = np.asarray(vector, np.float64)
    except (TypeError, ValueError, OverflowError):
        point = np.empty(0)
    if point.shape != (round.layout.dimension,) or not np.isfinite(point).all():
        raise InputError(f"this round takes a vector of {round.layout.dimension} finite numbers")
    return point


def _class_index(round: Round, label: object) -> int:
    labels = round.layout.labels
    if not labels:
        if label is not None:
            raise InputError("this round has no classes; leave the label out")
        return 0
    try:
        return labels.index(canonical_key(label))
    except ValueError:
        raise InputError(f"this round takes one of the labels {', '.join(labels)}") from None
