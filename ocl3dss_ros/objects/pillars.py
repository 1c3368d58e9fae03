"""Pillars: the ground's columns in which something stands. Lengths are in metres."""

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
_MIN_GAP = 0.4  # Upwards, between a thing and what hangs over it,
_BEAM_ANGLE = 0.037  # or this share of the range, which lies between two of 16 beams.
_TOTALS = np.dtype(
    [
        ("count", "i4"),
        ("x", "f8"),
        ("y", "f8"),
        ("bottom", "f4"),
        ("top", "f4"),
        ("peak", "i8"),
        ("label", "i4"),
        ("lead", "i4"),  # Of that label over the others.
        ("layers", "i4"),  # A bit for each that has a point.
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
    _add_up(scan.xyz, ground.valid, grid.of_finer, ground.height, labels, floor, totals)
    columns = np.flatnonzero(totals["count"])
    totals = totals.take(columns)
    counts = totals["count"].astype(np.int64)
    peaks = totals["peak"].copy()
    middles = np.column_stack([totals["x"] / counts, totals["y"] / counts, scan.xyz[peaks, 2]])
    xyz = transformed(to_fixed, middles)
    ranges = np.hypot(xyz[:, 0] - lidar[0], xyz[:, 1] - lidar[1])
    gaps = np.clip(_BEAM_ANGLE * ranges, _MIN_GAP, 3 * _MIN_GAP)
    tops = totals["top"].copy()
    return Pillars(
        columns=columns,
        keys=grid.keys.take(columns),
        xyz=xyz,
        counts=counts,
        bottoms=totals["bottom"].copy(),
        tops=tops,
        peaks=peaks,
        labels=totals["label"].astype(np.int64),
        roofs=_roofs(totals["layers"].copy(), tops, gaps),
    )


def members_of(
    pillars: Pillars, objects: Array, ground: GroundEstimate, labels: Labels, is_mover: Array
) -> tuple[Groups, Array]:
    """The points of each object, pillar by pillar, and where each of those pillars starts.

    `objects` has each pillar's, or -1. What goes on above the headroom belongs to it if the label
    stays the same, so a trunk does not get its crown. That is not asked where it `is_mover`.
    """
    # NumPy sorts short integers much faster, and the objects are few enough.
    order = objects.astype(np.int16).argsort(kind="stable")[np.count_nonzero(objects < 0) :]
    ranks = np.full(len(ground.grid), -1, np.int32)
    ranks[pillars.columns.take(order)] = np.arange(len(order))
    points = ground.valid, ground.grid.of_finer, ground.height, ground.is_on, labels
    members, starts = _members(*points, ranks, order, pillars, is_mover)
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
) -> None:
    for n in range(len(valid)):
        i = np.uint64(valid[n])
        height = heights[i]
        if not floor < height < _LAYER * _LAYERS:
            continue
        total = totals[columns[n]]
        total["layers"] |= 1 << int(height / _LAYER)
        if height > HEADROOM:
            continue
        total["bottom"] = min(total["bottom"], height) if total["count"] else height
        total["peak"] = valid[n] if height > total["top"] else total["peak"]
        total["top"] = max(total["top"], height)
        total["count"] += 1
        total["x"] += xyz[i, 0]
        total["y"] += xyz[i, 1]
        # This finds a majority without a count for each class (Boyer and Moore).
        if not total["lead"]:
            total["label"] = labels[i]
        total["lead"] += 1 if labels[i] == total["label"] else -1


@kernel
def _roofs(layers: Array, tops: Array, gaps: Array) -> Array:
    roofs = np.empty(len(tops))
    for i in range(len(tops)):
        roof = tops[i]
        for layer in range(int(HEADROOM / _LAYER), _LAYERS):
            if layers[i] >> layer & 1 and layer * _LAYER < roof + gaps[i]:
                roof = (layer + 1) * _LAYER
        roofs[i] = roof
    return roofs


@kernel
def _members(
    valid: Array,
    columns: Array,
    heights: Array,
    on_ground: Array,
    labels: Array,
    ranks: Array,
    order: Array,
    pillars: Pillars,
    is_mover: Array,
) -> tuple[Array, Array]:
    found = np.empty((len(valid), 2), np.int64)
    starts = np.zeros(len(order) + 2, np.int64)
    size = 0
    for n in range(len(valid)):
        rank = ranks[columns[n]]
        if rank < 0:
            continue
        pillar = order[rank]
        i = np.uint64(valid[n])
        height = heights[i]
        if height < pillars.bottoms[pillar]:
            is_member = height > _MIN_FOOT_HEIGHT and not on_ground[i]
        elif height > pillars.tops[pillar]:
            is_alike = labels[i] == pillars.labels[pillar]
            is_member = (is_alike or is_mover[pillar]) and height < pillars.roofs[pillar]
        else:
            is_member = True
        if is_member:
            found[size, 0] = i
            found[size, 1] = rank
            starts[rank + 2] += 1
            size += 1
    for k in range(1, len(starts)):
        starts[k] += starts[k - 1]
    members = np.empty(size, np.int64)
    for n in range(size):
        members[starts[found[n, 1] + 1]] = found[n, 0]
        starts[found[n, 1] + 1] += 1
    return members, starts[:-1]
