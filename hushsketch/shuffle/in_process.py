"""The whole protocol in one process, with real envelopes and no encryption."""

from collections.abc import Sequence
from functools import reduce

from numpy.typing import NDArray

from hushsketch.core.summary import Summary
from hushsketch.shuffle.analyzer import MessageCounter, Tally, summarise
from hushsketch.shuffle.client import make_envelope
from hushsketch.shuffle.round import Round
from hushsketch.shuffle.shuffler import Shuffler


def run_in_process(
    round: Round, vectors: NDArray, labels: Sequence[object] | None = None
) -> Summary:
    """Runs a whole round here. The process sees every vector, so it must be trusted with them.

    Args:
        round: Planned without `closes` and keys.
        vectors: A row for each client.
        labels: Each client's class, in a round that has classes.
    """
    shuffler = Shuffler(round)
    classes = [None] * len(vectors) if labels is None else labels
    for number, (vector, label) in enumerate(zip(vectors, classes, strict=True)):
        client = str(number)
        shuffler.offer(client.encode(), make_envelope(round, client, vector, label))
    return summarise(round, reduce(Tally.plus, map(MessageCounter(round).count, shuffler.close())))
