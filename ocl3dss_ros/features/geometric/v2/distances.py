"""The distance from every column to the nearest of some points, from coarse cells to fine ones."""

from collections.abc import Mapping

import numpy as np

from ....core.scan import Array
from ....geometry.grid import Pyramid
from ....native.kernels import kernel

FARTHEST = 24.0
"""In voxels. The coarsest window need not see what is farther, so that counts as this far."""
COARSEST = 4
NOWHERE = 1e9


def distances(columns: Pyramid, middles: Mapping[int, Array], sources: Array, finest: int) -> Array:
    """From the middle of each cell of the `finest` level to the nearest of `sources`.

    A coarse cell passes on only one of its sources, so about one distance in twenty is too long.
    `sources` has the x and y of one point in each of those cells, or NOWHERE. `middles` are those
    of the cells, by level.
    """
    grids, found = columns.grids, {finest: sources}
    for level in range(finest + 1, COARSEST + 1):
        found[level] = np.full((len(grids[level]), 2), NOWHERE, np.float32)
        _keep_nearest(found[level - 1], grids[level].of_finer, middles[level], found[level])
    nearest = np.full((len(grids[COARSEST + 1]), 2), NOWHERE, np.float32)
    for level in range(COARSEST, finest - 1, -1):
        inherited, nearest = nearest.take(grids[level + 1].of_finer, axis=0), found[level].copy()
        _look_around(*grids[level].neighbours, found[level], inherited, middles[level], nearest)
    x, y = (nearest - middles[finest]).T
    return np.minimum(np.sqrt(x * x + y * y), FARTHEST)


@kernel
def _keep_nearest(points: Array, cells: Array, middles: Array, kept: Array) -> None:
    for i, cell in enumerate(cells):
        x, y = middles[cell, 0], middles[cell, 1]
        old = (kept[cell, 0] - x) ** 2 + (kept[cell, 1] - y) ** 2
        if (points[i, 0] - x) ** 2 + (points[i, 1] - y) ** 2 < old:
            kept[cell, 0], kept[cell, 1] = points[i, 0], points[i, 1]


@kernel
def _look_around(
    starts: Array, cells: Array, own: Array, inherited: Array, middles: Array, out: Array
) -> None:
    """Each cell of a window offers two points: its own, and the nearest that its parent knows."""
    for i in range(len(out)):
        x, y = middles[i, 0], middles[i, 1]
        if own[i, 0] != NOWHERE:
            continue
        # A positive float sorts as its bits do, so one minimum finds the distance and the offer.
        least = np.int64(0x7F << 56)
        for n in range(starts[i], starts[i + 1]):
            j = cells[np.uint64(n)]
            near = np.float32((own[j, 0] - x) ** 2 + (own[j, 1] - y) ** 2)
            far = np.float32((inherited[j, 0] - x) ** 2 + (inherited[j, 1] - y) ** 2)
            least = min(least, np.int64(near.view(np.int32)) << 32 | 2 * np.int64(j))
            least = min(least, np.int64(far.view(np.int32)) << 32 | 2 * np.int64(j) + 1)
        j = (least & 0xFFFFFFFF) >> 1
        out[i, 0] = inherited[j, 0] if least & 1 else own[j, 0]
        out[i, 1] = inherited[j, 1] if least & 1 else own[j, 1]
