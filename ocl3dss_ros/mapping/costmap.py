"""The fused map as a grid of costs, for a planner."""

from typing import NamedTuple

import numpy as np

from ..core.scan import Array
from ..features.surface import MAX_DEPTH
from ..learner.class_table import ClassTable
from ..native.kernels import kernel
from .free_rule import DROP, FORBIDDEN_GROUND, FREE, NON_GROUND, UNTAUGHT_GROUND
from .fusion import Fusion
from .verdicts import is_by_class
from .voxel_map import within_radius

# As nav_msgs/OccupancyGrid has them.
UNKNOWN = -1
LETHAL = 100
_LETHAL_RANGE = 3.0  # In metres. So near, ground is lethal also if it was seen only from afar.
_CELLS_PER_MOVE = 16


class CostGrid(NamedTuple):
    """A row of costs for each y, with the place of the first cell's corner in the fixed frame."""

    costs: Array
    corner: Array
    resolution: float


def cost_grid(fusion: Fusion, centre: Array, table: ClassTable, max_height: float) -> CostGrid:
    """The highest cost in each column of the map round `centre`. Untaught ground stays unknown."""
    costs = _voxel_costs(fusion.voxels["label"], fusion.voxels["reason"], _cost_table(table))
    return _grid(fusion, centre, costs, max_height)


def planner_grid(fusion: Fusion, centre: Array, table: ClassTable, max_height: float) -> CostGrid:
    """The same, for a planner that crosses unknown cells and is stopped by lethal ones.

    Untaught ground is forbidden, once a class is free. But far ground is often misjudged, and one
    ring of that would wall the robot in. So only the view from near makes ground lethal, and it
    stands when the robot has gone on.
    """
    voxels = fusion.voxels
    by_class = is_by_class(voxels["reason"])
    is_settled = by_class & voxels["is_judged_near"]
    cost_table = _cost_table(table)
    if table.free_names:
        cost_table[UNTAUGHT_GROUND] = LETHAL
    costs = _voxel_costs(voxels["label"], voxels["reason"], cost_table)
    settled = np.flatnonzero(is_settled)
    labels = voxels["near_label"].take(settled)
    costs[settled] = _voxel_costs(labels, voxels["near_reason"].take(settled), cost_table)
    is_doubtful = by_class & ~is_settled & ~within_radius(voxels["xyz"], centre, _LETHAL_RANGE)
    costs -= is_doubtful & (costs == LETHAL)  # To just under lethal.
    # Nav2 resizes its layer, and logs that, whenever the grid moves.
    step = _CELLS_PER_MOVE * voxels.size
    stepped = np.append(np.round(centre[:2] / step) * step + voxels.size / 2, centre[2])
    return _grid(fusion, stepped, costs, max_height)


def _cost_table(table: ClassTable) -> Array:
    """A row for each reason, with each class's cost, and last that of a voxel without one."""
    own = np.full(len(table.by_id) + 1, UNKNOWN, np.int8)
    for number, entry in table.of_id.items():
        own[number] = UNKNOWN if entry.cost is None else entry.cost
    costs = np.full((DROP + 1, len(own)), UNKNOWN, np.int8)
    costs[FREE] = np.maximum(own, 0)
    costs[[NON_GROUND, DROP]] = LETHAL
    costs[FORBIDDEN_GROUND] = np.where(own == UNKNOWN, LETHAL, own)
    return costs


def _voxel_costs(labels: Array, reasons: Array, cost_table: Array) -> Array:
    costs = np.empty(len(labels), np.int8)
    _look_up(labels, reasons, cost_table, costs)
    return costs


def _grid(fusion: Fusion, centre: Array, voxel_costs: Array, max_height: float) -> CostGrid:
    voxels = fusion.voxels
    size = voxels.size
    half = round(fusion.reach / size)
    first_cell = np.floor(centre[:2] / size) - half
    costs = np.full((2 * half, 2 * half), UNKNOWN, np.int8)
    max_top = max_height + size  # A voxel's height is that of its top.
    columns = voxels.columns("xyz", "height", "seen", "reason")
    _draw(*columns, voxel_costs, max_top, first_cell, size, costs)
    # RViz draws the grid at this height.
    some = slice(None, None, len(voxels) // 2000 + 1)
    ground = voxels["xyz"][some, 2][voxels["on_ground"][some]]
    level = np.median(ground) if len(ground) else centre[2]
    return CostGrid(costs, np.array([*(first_cell * size), level]), size)


@kernel
def _look_up(labels: Array, reasons: Array, cost_table: Array, costs: Array) -> None:
    for i in range(len(costs)):
        costs[i] = cost_table[reasons[i], min(labels[i], cost_table.shape[1] - 1)]


@kernel
def _draw(
    xyz: Array,
    heights: Array,
    seen: Array,
    reasons: Array,
    voxel_costs: Array,
    max_top: float,
    first_cell: Array,
    size: float,
    costs: Array,
) -> None:
    """Each voxel raises a cell, if only to UNKNOWN: a branch here would mispredict."""
    x0, y0 = first_cell[0], first_cell[1]
    for i in range(len(xyz)):
        x = int(np.floor(xyz[i, 0] / size) - x0)
        y = int(np.floor(xyz[i, 1] / size) - y0)
        if 0 <= x < costs.shape[1] and 0 <= y < costs.shape[0]:
            # A point deep in a drop stands in for an edge that lies in the blind zone.
            is_in_way = (heights[i] > -MAX_DEPTH) & (heights[i] <= max_top) | (reasons[i] == DROP)
            cost = UNKNOWN + (voxel_costs[i] - UNKNOWN) * (is_in_way & (seen[i] > 0))
            costs[y, x] = max(costs[y, x], cost)
