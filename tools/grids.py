"""Reading a pipeline's cost grid at places, and noting when each cell last held something."""

import numpy as np

from ocl3dss_ros import Pipeline, Result
from ocl3dss_ros.core.scan import Array
from ocl3dss_ros.mapping.costmap import LETHAL, UNKNOWN, CostGrid, cost_grid

CELL = 0.3  # Of the grid, at the default `voxel_size`.
Cell = tuple[int, int]


def grid_of(pipeline: Pipeline, result: Result) -> CostGrid:
    """The grid that a node would publish with this result."""
    assert pipeline.fusion and result.pose
    height = pipeline.settings.max_obstacle_height
    return cost_grid(pipeline.fusion, result.pose.robot_centre, result.segmented.table, height)


def cells_at(places: Array) -> set[Cell]:
    cells = np.unique(np.floor(np.asarray(places)[:, :2] / CELL).astype(int), axis=0)
    return set(map(tuple, cells.tolist()))


def costs_in(grid: CostGrid, cells: set[Cell]) -> Array:
    """The cost of each cell, which is unknown outside the grid."""
    first = np.rint(grid.corner[:2] / CELL).astype(int)
    places = np.array(sorted(cells), int).reshape(-1, 2) - first
    is_inside = ((places >= 0) & (places < len(grid.costs))).all(axis=1)
    x, y = (places * is_inside[:, None]).T
    return np.where(is_inside, grid.costs[y, x], UNKNOWN)


class Leavings:
    """Counts the cells that are still lethal a while after something was last in them."""

    def __init__(self, delay: float = 1.0) -> None:
        self.lethal: list[bool] = []
        self._delay = delay
        self._last: dict[Cell, float] = {}

    def add(self, grid: CostGrid, time: float, cells: set[Cell], covered: set[Cell]) -> None:
        """The scan shows the thing in `cells`. It also fills the `covered` ones, seen or not."""
        self._last |= dict.fromkeys(cells | (covered & self._last.keys()), time)
        due = {cell for cell, last in self._last.items() if time - last > self._delay - 1e-6}
        self.lethal += (costs_in(grid, due) == LETHAL).tolist()
        for cell in due:
            del self._last[cell]

    def drop(self, cells: set[Cell]) -> None:
        """Leave these out of the count, until something is in them again."""
        self._last = {cell: last for cell, last in self._last.items() if cell not in cells}
