"""What a sketch implements to publish how a window differs from the one before."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.released import Released
from hushsketch.support.packing import Arrays

# How the names of such statistics start. It also names the fact that links two windows' releases.
CHANGE = "change"


class WindowDifferences(Protocol):
    """Its `sensitivity` lists these statistics too, each for both changes that an event is in."""

    def kept_for_next(self) -> Arrays:
        """What the next window needs of this one. It is exact, and not private."""

    def changes_since(self, kept: Arrays) -> dict[str, NDArray[np.int64]]:
        """The exact statistics of this window minus the one that left `kept`."""


def follows(later: Released, earlier: Released) -> bool:
    """Whether the changes that one window published are from that very other."""
    since = later.facts.get(CHANGE, {}).get("since")
    return since is not None and since == earlier.facts.get(CHANGE, {}).get("id")
