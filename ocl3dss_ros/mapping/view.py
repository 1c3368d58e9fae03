"""What a scan's rays say of places where it has no point. Lengths are in metres."""

from typing import Any, NamedTuple

import numpy as np

from ..core.scan import Array, Scan
from ..geometry.range_image import COLUMNS, ROWS, Pixels, project, render
from ..geometry.rigid import transformed
from ..native.kernels import kernel
from .voxel_map import VoxelMap, moved

# The sight of a place.
BLIND = 0  # It is outside the field of view, between the beams, or behind something.
GRAZED = 1  # A ray goes on beyond it, but may have passed just over it.
EMPTY = 2  # A ray passes clearly under it, and goes on.

STANDING_HEIGHT = 0.5  # What is lower stands on the ground. What is higher may hang,
_HANGING_GAP = 0.04  # as a barrier does, so a ray must pass this close under it.
_BODY_REACH = 3.0
_SEARCH_ROWS = 8  # For the next ray: a little more than lie between 16 beams.
_POSE_ERROR = 0.08  # A static thing may seem to have moved so far to the side,
_MAX_SIDE_COLUMNS = 6  # but by no more than these.
_SIDE_STEPS = np.arange(2, _MAX_SIDE_COLUMNS)[:, None]
_TO_THE_LEFT = (np.arange(COLUMNS) + _SIDE_STEPS) % COLUMNS  # A row of columns for each step.
_TO_THE_RIGHT = (np.arange(COLUMNS) - _SIDE_STEPS) % COLUMNS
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
        cls, scan: Scan, on_ground: Array, from_fixed: Array, origin: Array, to_lidar: Array
    ) -> "RangeView":
        """The view of a levelled scan, whose rays start at `origin` in the fixed frame."""
        origin = transformed(from_fixed, origin)
        from_fixed = from_fixed.copy()
        from_fixed[:3, 3] -= origin
        pixels = project(scan.xyz, origin)
        nearest = render(pixels, scan.valid)
        non_ground = render(pixels, scan.valid & ~on_ground)
        return cls(nearest, non_ground, top_rows(pixels, scan.valid), from_fixed, to_lidar)

    def sights(self, voxels: VoxelMap, rows: Array) -> Array:
        """The sight of each of these voxels.

        A ray over one would prove nothing, as low things lie between a lidar's beams.
        """
        is_low = voxels["height"].take(rows) <= STANDING_HEIGHT
        sights = np.full(len(rows), BLIND, np.uint8)
        _sights(*self._pixels_of(voxels, rows), is_low, *self._images, voxels.size, sights)
        return sights

    def is_hidden(self, voxels: VoxelMap, rows: Array) -> Array:
        """Whether something that is too far off to be the robot stands before each of these."""
        is_hidden = np.zeros(len(rows), bool)
        _is_hidden(*self._pixels_of(voxels, rows), *self._images, voxels.size, is_hidden)
        return is_hidden & (self.sights(voxels, rows) == BLIND)

    def is_sky(self, voxels: VoxelMap, rows: Array) -> Array:
        """Whether a ray passed through each of these voxels, and had no return.

        Such a ray is not in the scan. But unless the lidar moved, it is the one that hit the voxel.
        """
        is_sky = np.empty(len(rows), bool)
        _is_unmoved(rows, voxels["xyz"], voxels["local"], self.to_lidar, is_sky)
        unmoved = rows[is_sky]
        is_above = np.empty(len(unmoved), bool)
        _is_above_all(*self._pixels_of(voxels, unmoved), *self._images, is_above)
        is_above[is_above] = ~self.is_hidden(voxels, unmoved[is_above])
        is_sky[is_sky] = is_above
        return is_sky

    def faces(self, place: Array) -> bool:
        """Whether the field of view takes in the direction of a place, at any elevation."""
        return bool(self.top_rows[self.pixels(place[None]).columns[0]] >= 0)

    def is_speck(self, xyz: Array) -> Array:
        """Whether each of the scan's own points floats alone, as a raindrop does."""
        is_speck = np.empty(len(xyz), bool)
        _is_speck(*self.pixels(xyz), self.nearest, is_speck)
        return is_speck

    def in_frame(self, to_other: Array) -> "RangeView":
        """The same view, for places in another frame, to which `to_other` leads from the fixed."""
        back = np.linalg.inv(to_other)
        return self._replace(from_fixed=self.from_fixed @ back, to_lidar=self.to_lidar @ back)

    def pixels(self, xyz: Array) -> Pixels:
        """Where places of the fixed frame lie in the images."""
        return project(transformed(self.from_fixed, xyz), np.zeros(3))

    def _pixels_of(self, voxels: VoxelMap, rows: Array) -> Pixels:
        return project(voxels.places(rows, self.from_fixed), np.zeros(3))

    @property
    def _images(self) -> tuple[Array, Array, Array]:
        return self.nearest, self.non_ground, self.top_rows


def top_rows(pixels: Pixels, is_valid: Array) -> Array:
    """The field of view. It ends a little early to the sides, or it would clear what leaves it."""
    has_return = np.zeros(COLUMNS, bool)
    top = _mark_columns(pixels.columns, pixels.rows, is_valid, has_return)
    is_inside = has_return.take(_TO_THE_LEFT).any(axis=0)
    is_inside &= has_return.take(_TO_THE_RIGHT).any(axis=0)
    return np.where(is_inside, top, -1)


def lengths(vectors: Array) -> Array:
    """The length of each row."""
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


@kernel
def _mark_columns(columns: Array, rows: Array, is_valid: Array, has_return: Array) -> int:
    """Returns the highest row that has a return."""
    top = 0
    for i in range(len(is_valid)):
        if is_valid[i]:
            has_return[columns[i]] = True
            top = max(top, rows[i])
    return top


@kernel
def _sights(
    columns: Array,
    rows: Array,
    ranges: Array,
    is_low: Array,
    nearest: Array,
    non_ground: Array,
    tops: Array,
    margin: float,
    sights: Array,
) -> None:
    for i in range(len(sights)):
        column: Any = np.int64(columns[i])
        row: Any = np.int64(rows[i])
        distance = ranges[i]
        if row > tops[column]:
            continue
        search = _SEARCH_ROWS
        if not is_low[i]:
            search = int(min(_HANGING_GAP * (ROWS / 2) / (distance + 0.01), _SEARCH_ROWS))
        under = row
        ray = _ray(nearest, column, under)
        while ray == np.inf and under > max(row - search, 0):
            under -= 1
            ray = _ray(nearest, column, under)
        if ray == np.inf or ray <= distance + margin / 3:
            continue
        side = int(min(1 + _POSE_ERROR / (_COLUMN_ANGLE * distance), _MAX_SIDE_COLUMNS))
        is_clear = True
        for beside in range(column - side, column + side + 1):
            wrapped = beside - COLUMNS if beside >= COLUMNS else beside
            for level in range(max(under - 1, 0), min(row + 2, ROWS)):
                is_clear &= non_ground[wrapped, level] > distance + margin
        if is_clear:
            sights[i] = GRAZED if under == row else EMPTY


@kernel
def _is_hidden(
    columns: Array,
    rows: Array,
    ranges: Array,
    nearest: Array,
    non_ground: Array,
    tops: Array,
    margin: float,
    is_hidden: Array,
) -> None:
    """By the next ray at or over each place."""
    for i in range(len(is_hidden)):
        column: Any = np.int64(columns[i])
        row: Any = np.int64(rows[i])
        if row > tops[column]:
            continue
        for over in range(row, min(row + _SEARCH_ROWS + 1, ROWS)):
            if _ray(nearest, column, over) < np.inf:
                is_hidden[i] = _BODY_REACH < _ray(non_ground, column, over) < ranges[i] - margin
                break


@kernel
def _is_unmoved(rows: Array, xyz: Array, local: Array, to_lidar: Array, is_unmoved: Array) -> None:
    for i in range(len(rows)):
        row = rows[i]
        square = 0.0
        for axis in range(3):
            shift = moved(to_lidar, axis, xyz[row, 0], xyz[row, 1], xyz[row, 2]) - local[row, axis]
            square += shift * shift
        is_unmoved[i] = square < _MAX_SHIFT * _MAX_SHIFT


@kernel
def _is_above_all(
    columns: Array,
    rows: Array,
    ranges: Array,
    nearest: Array,
    non_ground: Array,
    tops: Array,
    is_above: Array,
) -> None:
    """Whether each place is above all returns, in a direction in which the lidar sees well."""
    for i in range(len(is_above)):
        column: Any = np.int64(columns[i])
        returns = 0
        farthest = 0.0
        for row in range(tops[column], -1, -1):
            ray = _ray(nearest, column, row)
            if ray == np.inf:
                continue
            stands_under = abs(_ray(non_ground, column, row) - ranges[i]) < _SKY_CLEARANCE
            if row >= rows[i] or stands_under:
                returns = 0
                break
            returns += 1
            farthest = max(farthest, ray)
        is_above[i] = returns >= _MIN_ROWS_UNDER_SKY and farthest > ranges[i]


@kernel
def _is_speck(columns: Array, rows: Array, ranges: Array, nearest: Array, is_speck: Array) -> None:
    for i in range(len(is_speck)):
        column: Any = np.int64(columns[i])
        row: Any = np.int64(rows[i])
        gap = max(_SPECK_GAP, _SPECK_GAP_SHARE * ranges[i])
        found = 0
        for beside in range(column - 2, column + 3):
            for level in range(max(row - _SEARCH_ROWS, 0), min(row + _SEARCH_ROWS + 1, ROWS)):
                found += abs(nearest[beside % COLUMNS, level] - ranges[i]) < gap
        is_speck[i] = found == 1


@kernel
def _ray(image: Array, column: int, row: int) -> float:
    """The least range in a pixel and the two beside it. Negative indices wrap round."""
    beside = min(image[column - 1, row], image[column + 1 - COLUMNS, row])
    return min(image[column, row], beside)
