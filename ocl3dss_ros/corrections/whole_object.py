"""The whole object or surface that a point is on, for a person to mark."""

import numpy as np

from ..core.scan import Array, Labels, Scan
from ..frames.mounting import Preprocessed
from ..geometry.grid import CellGrid, components
from ..learner.snapshot import Snapshot
from ..mapping.ground import GroundEstimate
from ..objects.tracker import Tracker
from .surroundings import cells_of

_RAISED_GAP = 1.25  # In voxels: the cells that must touch.
_GROUND_GAP = 2.5


def whole_object(
    scan: Scan, ground: GroundEstimate, labels: Labels, point: int, model: Snapshot
) -> Array:
    """The points of a small thing. Of anything else, those of its label that hang together.

    The scan is levelled, and has only valid points.
    """
    cloud = Preprocessed(scan, np.eye(4), scan, None)
    found = Tracker(lambda _: None).find(cloud, 0, ground, labels, model, None)
    if views := found.views_of(int(found.instance[point])):
        return np.sort(views[0][1])
    is_low = ground.height <= ground.tolerance
    alike = np.flatnonzero((labels == labels[point]) & (is_low == is_low[point]))
    gap = _GROUND_GAP if is_low[point] else _RAISED_GAP
    cells = cells_of(scan.xyz[alike] - scan.xyz[point], gap * model.settings.voxel_size)
    parts = components(CellGrid(cells.keys), np.zeros(len(cells), np.float32), 0.0)
    of_point = parts[cells.of_finer]
    return alike[of_point == of_point[alike.searchsorted(point)]]
