"""The kernels that fall with distance, and distances on the Earth."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

EARTH_RADIUS = 6371.0088  # the mean, in kilometres


@dataclass(frozen=True)
class RadialKernel:
    order: int  # of the norm that gives the distance
    of: Callable[[Any], Any]  # takes distance over bandwidth
    reach: float  # in bandwidths, where it is about 1e-13
    smooth: bool = False  # whether it is flat at distance 0


KERNELS = {
    "gaussian": RadialKernel(2, lambda t: np.exp(-(t * t)), 5.5, smooth=True),
    "exponential": RadialKernel(2, lambda t: np.exp(-t), 30),
    "laplacian": RadialKernel(1, lambda t: np.exp(-t), 30),
    "inverse-l2": RadialKernel(2, lambda t: 1 / (1 + t), 1e13),
    "inverse-l1": RadialKernel(1, lambda t: 1 / (1 + t), 1e13),
    "cauchy": RadialKernel(2, lambda t: 1 / (1 + t * t), 3e6, smooth=True),
}


def wrapped(longitudes: Any, centre: Any) -> Any:
    """The same meridians, named within 180 degrees of `centre`."""
    near = np.abs(longitudes - centre) <= 180
    if near.all():
        return longitudes
    return np.where(near, longitudes, centre + (longitudes - centre + 180) % 360 - 180)


def kilometres(east: Any, north: Any, latitude: Any, order: int) -> Any:
    """To the places these many degrees east and north of one at `latitude`.

    Order 2 is along a great circle. Order 1 goes north, and east at the mean latitude.
    """
    east, north, latitude = np.radians(wrapped(east, 0)), np.radians(north), np.radians(latitude)
    if order == 1:
        return EARTH_RADIUS * (np.abs(north) + np.abs(east) * np.abs(np.cos(latitude + north / 2)))
    shrinkage = np.cos(latitude) * np.cos(latitude + north)
    haversine = np.sin(north / 2) ** 2 + shrinkage * np.sin(east / 2) ** 2
    return 2 * EARTH_RADIUS * np.arcsin(np.sqrt(haversine.clip(0, 1)))
