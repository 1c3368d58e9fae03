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
    starts = np.empty_like(counts)
    members = np.empty_like(points)
    _group(of_point, points, counts, starts, members)
    tops = np.empty_like(counts)
    _find_tops(members, starts, counts, ground.height, tops)
    xyz = transformed(observed.to_fixed, scan.xyz.take(tops, axis=0), np.float64)
    on_ground = ground.is_on.take(tops)
    voxels.update(rows, on_ground=on_ground, height=ground.height.take(tops))
    columns = voxels.columns("xyz", "local", "cell")
    _note_places(rows, xyz, observed.to_lidar, voxels.size, *columns)
    columns = voxels.columns("seen", "held", "first_seen", "motion", "is_seen_from_afar")
    _note_times(rows, now, *columns)
    return ScanVoxels(points, of_point, members, starts, counts, rows, tops, xyz, on_ground)


@kernel
def _group(groups: Array, points: Array, counts: Array, starts: Array, members: Array) -> None:
    """A stable counting sort of the points by their groups."""
    for i in range(len(groups)):
        counts[groups[i]] += 1
    end = 0
    for group in range(len(counts)):
        end += counts[group]
        starts[group] = end
    for i in range(len(groups) - 1, -1, -1):
        starts[groups[i]] -= 1
        members[starts[groups[i]]] = points[i]


@kernel
def _find_tops(members: Array, starts: Array, counts: Array, height: Array, tops: Array) -> None:
    """The last of each group's highest members."""
    for group in range(len(tops)):
        top = members[starts[group]]
        highest = height[top]
        for n in range(starts[group] + 1, starts[group] + counts[group]):
            point = members[n]
            top = point if height[point] >= highest else top
            highest = max(highest, height[point])
        tops[group] = top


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
