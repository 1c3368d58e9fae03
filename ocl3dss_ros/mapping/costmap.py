"""The fused map as a grid of costs, for a planner."""

from typing import NamedTuple

import numpy as np

from ..core.scan import Array
from ..features.surface import MAX_DEPTH
from ..learner.class_table import ClassTable
from ..native.kernels import kernel
from .free_rule import DROP, FORBIDDEN_GROUND, FREE, NON_GROUND
from .fusion import Fusion

# As nav_msgs/OccupancyGrid has them.
UNKNOWN = -1
LETHAL = 100


class CostGrid(NamedTuple):
    """A row of costs for each y, with the place of the first cell's corner in the fixed frame."""

    costs: Array
    corner: Array
    resolution: float


def cost_grid(fusion: Fusion, centre: Array, table: ClassTable, max_height: float) -> CostGrid:
    """The highest cost in each column of the map round `centre`. Untaught ground stays unknown."""
    voxels = fusion.voxels
    size = voxels.size
    class_costs = np.full(len(table.by_id) + 1, UNKNOWN, np.int8)
    for number, entry in table.of_id.items():
        class_costs[number] = UNKNOWN if entry.cost is None else entry.cost
    half = round(fusion.reach / size)
    first_cell = np.floor(centre[:2] / size) - half
    costs = np.full((2 * half, 2 * half), UNKNOWN, np.int8)
    max_top = max_height + size  # A voxel's height is that of its top.
    columns = (voxels[name] for name in ("xyz", "height", "seen", "label", "reason"))
    _draw(*columns, class_costs, max_top, first_cell, size, costs)
    # RViz draws the grid at this height.
    some = slice(None, None, len(voxels) // 2000 + 1)
    ground = voxels["xyz"][some, 2][voxels["on_ground"][some]]
    level = np.median(ground) if len(ground) else centre[2]
    return CostGrid(costs, np.array([*(first_cell * size), level]), size)


@kernel
def _draw(
    xyz: Array,
    heights: Array,
    seen: Array,
    labels: Array,
    reasons: Array,
    class_costs: Array,
    max_top: float,
    first_cell: Array,
    size: float,
    costs: Array,
) -> None:
    for i in range(len(xyz)):
        x = int(np.floor(xyz[i, 0] / size) - first_cell[0])
        y = int(np.floor(xyz[i, 1] / size) - first_cell[1])
        is_inside = 0 <= x < costs.shape[1] and 0 <= y < costs.shape[0]
        # A point deep in a drop stands in for an edge that lies in the blind zone.
        is_in_way = -MAX_DEPTH < heights[i] <= max_top or reasons[i] == DROP
        if not (is_inside and seen[i] and is_in_way):
            continue
        cost = class_costs[min(labels[i], len(class_costs) - 1)]
        if reasons[i] == FREE:
            cost = max(cost, 0)
        elif reasons[i] == NON_GROUND or reasons[i] == DROP:
            cost = LETHAL
        elif reasons[i] == FORBIDDEN_GROUND:
            cost = LETHAL if cost == UNKNOWN else cost
        else:
            cost = UNKNOWN
        costs[y, x] = max(costs[y, x], cost)
