"""The fused map as others read it: a cloud, and a grid of costs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..core.classes import ClassInfo, find_class
from ..core.scan import Array, Scan
from ..io.output_fields import labelled_fields
from ..native.kernels import kernel
from ..settings import Settings
from ..settings.robot import costs_by_name
from .fusion import Fusion
from .ground import DEEPEST
from .obstacles import FREE, NOT_ALLOWED, RAISED

UNKNOWN, LETHAL = -1, 100
"""As nav_msgs/OccupancyGrid has them."""


class CostGrid(NamedTuple):
    """A row of costs for each y, with the place of the first cell's corner in the fixed frame."""

    costs: Array
    corner: Array
    resolution: float


def map_fields(voxels: Mapping[str, Array], table: Sequence[ClassInfo]) -> dict[str, Array]:
    """A point for each voxel, with the fields of a segmented cloud."""
    fields = labelled_fields(Scan(voxels["xyz"]), voxels["label"], table)
    return {**fields, "confidence": voxels["confidence"]}


def cost_grid(
    fusion: Fusion, centre: Array, table: Sequence[ClassInfo], settings: Settings
) -> CostGrid:
    """The highest cost in each column of the map. Untaught ground stays unknown."""
    voxels, size = fusion.voxels, fusion.voxels.size
    of_class = np.full(len(table) + 1, UNKNOWN, np.int8)
    for name, cost in costs_by_name(settings.class_costs or "").items():
        if (number := find_class(table, name)) is not None:
            of_class[number] = cost
    half = round(fusion.reach / size)
    first = np.floor(centre[:2] / size) - half
    costs = np.full((2 * half, 2 * half), UNKNOWN, np.int8)
    highest = settings.max_obstacle_height + size  # A voxel's height is that of its top.
    columns = (voxels[name] for name in ("xyz", "height", "seen", "label", "reason"))
    _draw(*columns, of_class, highest, first, size, costs)
    # RViz draws the grid at this height.
    some = slice(None, None, len(voxels) // 2000 + 1)
    ground = voxels["xyz"][some, 2][voxels["on_ground"][some]]
    level = np.median(ground) if len(ground) else centre[2]
    return CostGrid(costs, np.array([*(first * size), level]), size)


@kernel
def _draw(
    xyz: Array,
    heights: Array,
    seen: Array,
    labels: Array,
    reasons: Array,
    of_class: Array,
    highest: float,
    first: Array,
    size: float,
    costs: Array,
) -> None:
    for i in range(len(xyz)):
        x, y = (
            int(np.floor(xyz[i, 0] / size) - first[0]),
            int(np.floor(xyz[i, 1] / size) - first[1]),
        )
        is_inside = 0 <= x < costs.shape[1] and 0 <= y < costs.shape[0]
        if not (is_inside and seen[i] and -DEEPEST < heights[i] <= highest):
            continue
        cost = of_class[min(labels[i], len(of_class) - 1)]
        if reasons[i] == FREE:
            cost = max(cost, 0)
        elif reasons[i] == RAISED or (reasons[i] == NOT_ALLOWED and cost == UNKNOWN):
            cost = LETHAL
        elif reasons[i] != NOT_ALLOWED:
            cost = UNKNOWN
        costs[y, x] = max(costs[y, x], cost)
