"""What a scan's rays say of places where it has no point. Lengths are in metres."""

from typing import Any, NamedTuple

import numpy as np

from ..core.scan import Array, Scan
from ..geometry.range_image import COLUMNS, ROWS, Pixels, project, render
from ..geometry.rigid import transformed
from ..native.kernels import kernel
from .voxel_map import VoxelMap

# The sight of a place.
BLIND = 0  # It is outside the field of view, or between the beams.
HIDDEN = 1  # Something stands in front of it that is too far off to be the robot.
GRAZED = 2  # A ray goes on beyond it, but may have passed just over it.
EMPTY = 3  # A ray passes clearly under it, and goes on.

STANDING_HEIGHT = 0.5  # What is lower stands on the ground. What is higher may hang,
_HANGING_GAP = 0.04  # as a barrier does, so a ray must pass this close under it.
_BODY_REACH = 3.0
_SEARCH_ROWS = 8  # For the next ray: a little more than lie between 16 beams.
_POSE_ERROR = 0.08  # A static thing may seem to have moved so far to the side,
_MAX_SIDE_COLUMNS = 6  # but by no more than these.
_COLUMN_ANGLE = 2 * np.pi / COLUMNS
_MAX_SHIFT = 0.05  # Of a place in the lidar's axes, for the same ray to meet it.
_MIN_ROWS_UNDER_SKY = 4  # With fewer returns in a direction, the lidar may be blind there.
_SKY_CLEARANCE = 1.0  # What stands this near under a place may reach up to it, and be dark.
_SPECK_GAP = 0.15  # A speck has no neighbour whose range differs by less than this,
_SPECK_GAP_SHARE = 0.04  # or than this share of it.


class RangeView(NamedTuple):
    """A scan's range images, and where they were taken."""

    nearest: Array
    non_ground: Array
    top_rows: Array  # For each column, the highest row in the field of view, or else -1.
    from_fixed: Array  # To the levelled axes, with the origin at the lidar.
    to_lidar: Array  # Likewise, to the lidar's own axes.

    @classmethod
    def of(
        cls, scan: Scan, on_ground: Array, to_fixed: Array, origin: Array, to_lidar: Array
    ) -> "RangeView":
        """The view of a levelled scan, whose rays start at `origin` in the fixed frame."""
        from_fixed = np.linalg.inv(to_fixed)
        origin = transformed(from_fixed, origin)
        from_fixed[:3, 3] -= origin
        pixels = project(scan.xyz, origin)
        nearest = render(pixels, scan.valid)
        non_ground = render(pixels, scan.valid & ~on_ground)
        return cls(nearest, non_ground, top_rows(pixels, scan.valid), from_fixed, to_lidar)

    def sights(self, voxels: VoxelMap, rows: Array) -> Array:
        """The sight of each of these voxels.

        A ray over one would prove nothing, as low things lie between a lidar's beams.
        """
        places = self.pixels(voxels["xyz"].take(rows, axis=0))
        is_low = voxels["height"].take(rows) <= STANDING_HEIGHT
        return _sights(places, is_low, self.nearest, self.non_ground, self.top_rows, voxels.size)

    def is_sky(self, voxels: VoxelMap, rows: Array) -> Array:
        """Whether a ray passed through each of these voxels, and had no return.

        Such a ray is not in the scan. But unless the lidar moved, it is the one that hit the voxel.
        """
        xyz = voxels["xyz"].take(rows, axis=0)
        is_sky = lengths(transformed(self.to_lidar, xyz) - voxels["local"][rows]) < _MAX_SHIFT
        places = self.pixels(xyz[is_sky])
        is_sky[is_sky] = _is_above_all(places, self.nearest, self.non_ground, self.top_rows)
        return is_sky

    def faces(self, place: Array) -> bool:
        """Whether the field of view takes in the direction of a place, at any elevation."""
        return bool(self.top_rows[self.pixels(place[None]).columns[0]] >= 0)

    def is_speck(self, xyz: Array) -> Array:
        """Whether each of the scan's own points floats alone, as a raindrop does."""
        return _is_speck(self.pixels(xyz), self.nearest)

    def in_frame(self, to_other: Array) -> "RangeView":
        """The same view, for places in another frame, to which `to_other` leads from the fixed."""
        back = np.linalg.inv(to_other)
        return self._replace(from_fixed=self.from_fixed @ back, to_lidar=self.to_lidar @ back)

    def pixels(self, xyz: Array) -> Pixels:
        """Where places of the fixed frame lie in the images."""
        return project(transformed(self.from_fixed, xyz), np.zeros(3))


def top_rows(pixels: Pixels, is_valid: Array) -> Array:
    """The field of view. It ends a little early to the sides, or it would clear what leaves it."""
    has_return = np.zeros(COLUMNS, bool)
    has_return[pixels.columns[is_valid]] = True
    steps = np.arange(COLUMNS)[:, None] + np.arange(2, _MAX_SIDE_COLUMNS)
    is_inside = has_return.take(steps, mode="wrap").any(axis=1)
    is_inside &= has_return.take(steps - _MAX_SIDE_COLUMNS - 1, mode="wrap").any(axis=1)
    return np.where(is_inside, int((pixels.rows * is_valid).max(initial=0)), -1)


def lengths(vectors: Array) -> Array:
    """The length of each row."""
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


@kernel
def _sights(
    places: Pixels, is_low: Array, nearest: Array, non_ground: Array, tops: Array, margin: float
) -> Array:
    sights = np.full(len(is_low), BLIND, np.uint8)
    for i, distance in enumerate(places.ranges):
        column: Any = np.int64(places.columns[i])
        row: Any = np.int64(places.rows[i])
        if row > tops[column]:
            continue
        over = _next_ray(nearest, column, row, min(row + _SEARCH_ROWS, ROWS - 1))
        if over >= 0 and _BODY_REACH < _least(non_ground, column, over, 1) < distance - margin:
            sights[i] = HIDDEN
        search = _SEARCH_ROWS
        if not is_low[i]:
            search = int(min(_HANGING_GAP * (ROWS / 2) / (distance + 0.01), _SEARCH_ROWS))
        under = _next_ray(nearest, column, row, max(row - search, 0))
        if under < 0 or _least(nearest, column, under, 1) <= distance + margin / 3:
            continue
        side = int(min(1 + _POSE_ERROR / (_COLUMN_ANGLE * distance), _MAX_SIDE_COLUMNS))
        level = max(under - 1, 0)
        last = min(row + 1, ROWS - 1)
        while level <= last and _least(non_ground, column, level, side) > distance + margin:
            level += 1
        if level > last:
            sights[i] = GRAZED if under == row else EMPTY
    return sights


@kernel
def _is_above_all(places: Pixels, nearest: Array, non_ground: Array, tops: Array) -> Array:
    """Whether each place is above all returns, in a direction in which the lidar sees well."""
    is_sky = np.zeros(len(places.ranges), np.bool_)
    for i, distance in enumerate(places.ranges):
        column: Any = np.int64(places.columns[i])
        returns = 0
        farthest = 0.0
        for row in range(tops[column], -1, -1):
            ray = _least(nearest, column, row, 1)
            if ray == np.inf:
                continue
            stands_under = abs(_least(non_ground, column, row, 1) - distance) < _SKY_CLEARANCE
            if row >= places.rows[i] or stands_under:
                returns = 0
                break
            returns += 1
            farthest = max(farthest, ray)
        is_sky[i] = returns >= _MIN_ROWS_UNDER_SKY and farthest > distance
    return is_sky


@kernel
def _is_speck(points: Pixels, nearest: Array) -> Array:
    is_speck = np.zeros(len(points.ranges), np.bool_)
    for i, distance in enumerate(points.ranges):
        column: Any = np.int64(points.columns[i])
        row: Any = np.int64(points.rows[i])
        gap = max(_SPECK_GAP, _SPECK_GAP_SHARE * distance)
        found = 0
        for beside in range(column - 2, column + 3):
            for level in range(max(row - _SEARCH_ROWS, 0), min(row + _SEARCH_ROWS + 1, ROWS)):
                found += abs(nearest[beside % COLUMNS, level] - distance) < gap
        is_speck[i] = found == 1
    return is_speck


@kernel
def _next_ray(nearest: Array, column: int, first: int, last: int) -> int:
    """The first of these rows, upwards or downwards, that has a return near the column, or -1."""
    step = 1 if last > first else -1
    for row in range(first, last + step, step):
        if _least(nearest, column, row, 1) < np.inf:
            return row
    return -1


@kernel
def _least(image: Array, column: int, row: int, side: int) -> float:
    """The least range in a row, up to `side` columns from that one."""
    least = image[column, row]
    for step in range(1, side + 1):
        right = column + step - COLUMNS  # Negative indices wrap round.
        least = min(least, image[column - step, row], image[right, row])
    return least
