"""Pillars: the ground's columns in which something stands. Lengths are in metres."""

import math
from typing import NamedTuple

import numpy as np

from ..core.scan import Array, Labels, Scan
from ..geometry.rigid import transformed
from ..mapping.ground import GroundEstimate
from ..native.kernels import kernel
from .groups import Groups

_CLEARANCE = 0.05  # Over the ground's tolerance. Lower points would join all that stands on grass.
HEADROOM = 2.0  # Higher ones would join a person with the tree or the ceiling above.
_MIN_FOOT_HEIGHT = 0.03
_LAYER = 0.2
_LAYERS = 24  # Up to a lorry's roof.
_FIRST_HIGH_LAYER = int(HEADROOM / _LAYER)
_MIN_GAP = 0.4  # Upwards, between a thing and what hangs over it,
_BEAM_ANGLE = 0.037  # or this share of the range, which lies between two of 16 beams.
_TOTALS = np.dtype(
    [
        ("x", "f8"),
        ("y", "f8"),
        ("count", "i4"),
        ("bottom", "f4"),
        ("top", "f4"),
        ("peak", "i4"),
        ("label", "i4"),
        ("lead", "i4"),  # Of that label over the others.
        ("layers", "i4"),  # A bit for each high one that has a point.
    ],
    align=True,
)


class Pillars(NamedTuple):
    """A row for each pillar. They describe its points between the ground and the headroom."""

    columns: Array  # In the ground's grid.
    keys: Array  # Of those columns, which rise with x and then y.
    xyz: Array  # In the fixed frame: the middle of each, at the height of its top.
    counts: Array
    bottoms: Array  # Above the ground.
    tops: Array
    peaks: Array  # The point at the top.
    labels: Array
    roofs: Array  # How high it goes on without a gap, also beyond the headroom.

    @property
    def floors(self) -> Array:
        """The z of the ground under each."""
        return self.xyz[:, 2] - self.tops

    def moved(self, pose: Array) -> "Pillars":
        return self._replace(xyz=transformed(pose, self.xyz))


def pillars_of(
    scan: Scan, ground: GroundEstimate, labels: Labels, to_fixed: Array, lidar: Array
) -> Pillars:
    """The pillars of a levelled scan. `lidar` is where that was taken, in the fixed frame."""
    grid = ground.grid
    totals = np.zeros(len(grid), _TOTALS)
    floor = ground.tolerance + _CLEARANCE
    count = _add_up(scan.xyz, ground.valid, grid.of_finer, ground.height, labels, floor, totals)
    columns, keys, counts, peaks, own_labels = np.empty((5, count), np.int64)
    bottoms, tops = np.empty((2, count), np.float32)
    xyz = np.empty((count, 3))
    pillars = Pillars(columns, keys, xyz, counts, bottoms, tops, peaks, own_labels, np.empty(count))
    _summarise(totals, grid.keys, scan.xyz, to_fixed, lidar, pillars)
    return pillars


def members_of(
    pillars: Pillars, objects: Array, ground: GroundEstimate, labels: Labels, is_mover: Array
) -> tuple[Groups, Array]:
    """The points of each object, pillar by pillar, and where each of those pillars starts.

    `objects` has each pillar's, or -1. What goes on above the headroom belongs to it if the label
    stays the same, so a trunk does not get its crown. That is not asked where it `is_mover`.
    """
    # NumPy sorts short integers much faster, and the objects are few enough.
    order = objects.astype(np.int16).argsort(kind="stable")[np.count_nonzero(objects < 0) :]
    of_column = np.full(len(ground.grid), -1, np.int32)
    of_column[pillars.columns.take(order)] = order
    points = ground.valid, ground.grid.of_finer, ground.height, ground.is_on, labels
    found = np.empty((len(ground.valid), 2), np.uint32)
    sizes = np.zeros(len(objects), np.int64)
    count = _find_members(*points, of_column, pillars, is_mover, found, sizes)
    starts = np.append(0, sizes.take(order).cumsum())
    places = np.empty(len(objects), np.uint64)
    places[order] = starts[:-1]
    members = np.empty(count, np.int64)
    _sort_members(found, places, members)
    firsts = objects.take(order).searchsorted(np.arange(objects.max(initial=-1) + 2))
    return Groups(members, starts.take(firsts)), starts


@kernel
def _add_up(
    xyz: Array,
    valid: Array,
    columns: Array,
    heights: Array,
    labels: Array,
    floor: float,
    totals: Array,
) -> int:
    """Returns the number of columns that have a pillar."""
    count = 0
    for n in range(len(valid)):
        i = np.uint64(valid[n])
        height = heights[i]
        if not floor < height < _LAYER * _LAYERS:
            continue
        total = totals[columns[n]]
        if height > HEADROOM - _LAYER:
            total["layers"] |= 1 << int(height / _LAYER)
        if height > HEADROOM:
            continue
        is_first = total["count"] == 0
        count += is_first
        total["bottom"] = min(height if is_first else total["bottom"], height)
        total["peak"] += (valid[n] - total["peak"]) * (height > total["top"])
        total["top"] = max(total["top"], height)
        total["count"] += 1
        total["x"] += xyz[i, 0]
        total["y"] += xyz[i, 1]
        # This finds a majority without a count for each class (Boyer and Moore).
        total["label"] += (labels[i] - total["label"]) * (total["lead"] == 0)
        total["lead"] += 2 * (labels[i] == total["label"]) - 1
    return count


@kernel
def _summarise(
    totals: Array, keys: Array, xyz: Array, pose: Array, lidar: Array, pillars: Pillars
) -> None:
    n = 0
    for column in range(len(totals)):
        total = totals[column]
        if not total["count"]:
            continue
        x = total["x"] / total["count"]
        y = total["y"] / total["count"]
        z = xyz[total["peak"], 2]
        for k in range(3):
            pillars.xyz[n, k] = pose[k, 0] * x + pose[k, 1] * y + pose[k, 2] * z + pose[k, 3]
        x = pillars.xyz[n, 0] - lidar[0]
        y = pillars.xyz[n, 1] - lidar[1]
        gap = min(max(_BEAM_ANGLE * math.sqrt(x * x + y * y), _MIN_GAP), 3 * _MIN_GAP)
        roof = total["top"]
        layer = _FIRST_HIGH_LAYER
        while total["layers"] >> layer and layer * _LAYER < roof + gap:
            if total["layers"] >> layer & 1:
                roof = (layer + 1) * _LAYER
            layer += 1
        pillars.columns[n] = column
        pillars.keys[n] = keys[column]
        pillars.counts[n] = total["count"]
        pillars.bottoms[n] = total["bottom"]
        pillars.tops[n] = total["top"]
        pillars.peaks[n] = total["peak"]
        pillars.labels[n] = total["label"]
        pillars.roofs[n] = roof
        n += 1


@kernel
def _find_members(
    valid: Array,
    columns: Array,
    heights: Array,
    on_ground: Array,
    labels: Array,
    of_column: Array,
    pillars: Pillars,
    is_mover: Array,
    found: Array,
    sizes: Array,
) -> int:
    """List each member with its pillar, and count those of each pillar. Returns how many."""
    count = 0
    for n in range(len(valid)):
        if of_column[columns[n]] < 0:
            continue
        pillar = np.uint64(of_column[columns[n]])
        i = np.uint64(valid[n])
        height = heights[i]
        is_foot = (height > _MIN_FOOT_HEIGHT) & ~on_ground[i]
        is_alike = (labels[i] == pillars.labels[pillar]) | is_mover[pillar]
        is_head = is_alike & (height < pillars.roofs[pillar])
        is_member = (height >= pillars.bottoms[pillar]) | is_foot
        is_member &= (height <= pillars.tops[pillar]) | is_head
        # Write each, and count only the members: a branch here mispredicts.
        found[np.uint64(count), 0] = i
        found[np.uint64(count), 1] = pillar
        sizes[pillar] += is_member
        count += is_member
    return count


@kernel
def _sort_members(found: Array, places: Array, members: Array) -> None:
    """`places` are where each pillar's members begin."""
    for n in range(len(members)):
        members[places[found[n, 1]]] = found[n, 0]
        places[found[n, 1]] += np.uint64(1)
