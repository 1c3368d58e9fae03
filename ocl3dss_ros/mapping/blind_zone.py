"""The lethal cells round the robot, which a restarted node could not find again by itself."""

import numpy as np

from ..core.scan import Array
from .costmap import LETHAL, UNKNOWN, CostGrid

_RADIUS = 8.0  # In metres. It covers a car's blind zone, and the way until the robot has stopped.
_NO_PLACES = np.empty((0, 2))


class BlindZone:
    """Hands the places of lethal cells from one node to the next. One thread draws."""

    def __init__(self) -> None:
        self._inherited = "", _NO_PLACES
        self._latest = self._inherited

    def state(self) -> list:
        """The frame and the places, as JSON."""
        frame, places = self._latest
        return [frame, places.round(3).tolist()]

    def inherit(self, frame: str, places: list) -> None:
        self._inherited = frame, np.reshape(places, (-1, 2))
        self._latest = self._inherited

    def forget(self) -> None:
        self.inherit("", [])

    def draw(self, grid: CostGrid, frame: str, centre: Array) -> None:
        """Make the inherited cells lethal until they are seen, and note those that are near."""
        old_frame, places = self._inherited
        places = places if frame == old_frame else _NO_PLACES
        cells = ((places - grid.corner[:2]) // grid.resolution).astype(int)
        inside = np.flatnonzero(((cells >= 0) & (cells < len(grid.costs))).all(axis=1))
        unseen = inside[grid.costs[cells[inside, 1], cells[inside, 0]] == UNKNOWN]
        grid.costs[cells[unseen, 1], cells[unseen, 0]] = LETHAL
        self._inherited = old_frame, places[unseen]
        self._latest = frame, _lethal_places(grid, centre[:2])


def _lethal_places(grid: CostGrid, centre: Array) -> Array:
    """The centres of the lethal cells near that place."""
    middle = (centre - grid.corner[:2]) / grid.resolution
    left, bottom = (middle - _RADIUS / grid.resolution).clip(0).astype(int)
    right, top = (middle + _RADIUS / grid.resolution + 1).clip(0).astype(int)
    rows, columns = np.nonzero(grid.costs[bottom:top, left:right] == LETHAL)
    cells = np.column_stack([left + columns, bottom + rows])
    lethal = grid.corner[:2] + (cells + 0.5) * grid.resolution
    return lethal[np.linalg.norm(lethal - centre, axis=1) < _RADIUS]
