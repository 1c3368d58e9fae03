"""Putting a scan's points into the map's voxels, which needs no labels."""

from typing import NamedTuple

import numpy as np

from ..core.scan import Array
from ..geometry.rigid import transformed
from ..native.kernels import kernel
from .observation import Observation
from .voxel_map import VoxelMap, cell_of, keys_of, moved

RETURN_TIME = 1.0  # In seconds. A voxel that is back so soon had only been missed by the rays.


class ScanVoxels(NamedTuple):
    """The voxels that some of a scan's points fall into."""

    points: Array
    of_point: Array  # The voxel of each of those.
    members: Array  # The same points, voxel by voxel,
    starts: Array  # and where each voxel's start.
    counts: Array
    rows: Array  # In the map.
    tops: Array  # The highest point in each,
    xyz: Array  # its place in the fixed frame,
    on_ground: Array  # and whether it is ground.


def place(voxels: VoxelMap, observed: Observation, points: Array, now: float) -> ScanVoxels:
    """Find the voxels of these points of the scan, and note that they are seen."""
    scan = observed.cloud.scan
    ground = observed.ground
    keys = keys_of(scan.xyz, ground.is_on, observed.to_fixed, voxels.size)
    rows, of_point = voxels.visit(keys.take(points))
    counts = np.zeros(len(rows), np.intp)
    highest = np.full(len(rows), -np.inf, ground.height.dtype)
    _count(points, of_point, ground.height, counts, highest)
    starts = counts.cumsum()
    members = np.empty_like(points)
    tops = np.zeros_like(counts)
    _sort(points, of_point, ground.height, highest, starts, members, tops)
    xyz = transformed(observed.to_fixed, scan.xyz.take(tops, axis=0), np.float64)
    on_ground = ground.is_on.take(tops)
    voxels.update(rows, on_ground=on_ground, height=highest)
    columns = voxels.columns("xyz", "local", "cell")
    _note_places(rows, xyz, observed.to_lidar, voxels.size, *columns)
    columns = voxels.columns("seen", "held", "first_seen", "motion", "is_seen_from_afar")
    _note_times(rows, now, *columns)
    return ScanVoxels(points, of_point, members, starts, counts, rows, tops, xyz, on_ground)


@kernel
def _count(points: Array, voxels: Array, height: Array, counts: Array, highest: Array) -> None:
    """The number of each voxel's points, and their greatest height."""
    for i in range(len(points)):
        voxel = voxels[i]
        counts[voxel] += 1
        highest[voxel] = max(highest[voxel], height[np.uint64(points[i])])


@kernel
def _sort(
    points: Array,
    voxels: Array,
    height: Array,
    highest: Array,
    ends: Array,
    members: Array,
    tops: Array,
) -> None:
    """List the points by voxel, and find the last of each one's highest. `ends` become starts."""
    for i in range(len(points) - 1, -1, -1):
        voxel = voxels[np.uint64(i)]
        point = points[np.uint64(i)]
        end = ends[voxel] = ends[voxel] - 1
        members[np.uint64(end)] = point
        is_top = height[np.uint64(point)] == highest[voxel]
        tops[voxel] = max(tops[voxel], point * is_top)  # A branch here would mispredict.


@kernel
def _note_places(
    rows: Array, places: Array, to_lidar: Array, size: float, xyz: Array, local: Array, cell: Array
) -> None:
    for i in range(len(rows)):
        row = rows[i]
        x, y, z = places[i, 0], places[i, 1], places[i, 2]
        cell[row] = cell_of(x, y, size)
        for axis in range(3):
            xyz[row, axis] = places[i, axis]
            local[row, axis] = moved(to_lidar, axis, x, y, z)


@kernel
def _note_times(
    rows: Array,
    now: float,
    seen: Array,
    held: Array,
    first_seen: Array,
    motion: Array,
    is_seen_from_afar: Array,
) -> None:
    long_ago = max(now - RETURN_TIME, 0.0)
    for i in range(len(rows)):
        row = rows[i]
        if seen[row] == 0 and held[row] <= long_ago:
            first_seen[row] = now
            motion[row] = 0
            is_seen_from_afar[row] = False
        seen[row] = now
        held[row] = now
