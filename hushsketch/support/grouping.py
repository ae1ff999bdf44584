"""Splits a batch by an integer label, keeping the order of arrival within each group."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray


def groups(labels: NDArray[np.int64]) -> Iterator[tuple[int, NDArray[np.intp] | slice]]:
    """Yields each label with its rows."""
    if not len(labels):
        return
    lowest, highest = int(labels.min()), int(labels.max())
    if lowest == highest:
        yield lowest, slice(None)
        return
    # numpy sorts 16-bit integers by radix, in linear time.
    sortable = (labels - lowest).astype(np.uint16) if highest - lowest < 2**16 else labels
    order = np.argsort(sortable, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(sortable[order])) + 1):
        yield int(labels[rows[0]]), rows
