"""Which points a click labels."""

from typing import TypeAlias

import numpy as np

from ..core.scan import Array, Scan
from ..errors import InputError
from ..methods.specification import AnySpecification, SpecificationV2

Position: TypeAlias = tuple[float, float, float]

_RADIUS = 2.5
"""Of the ball of points that a click labels, in voxels."""
_STEP = 0.4
"""The most that ground may lie above or below a click on it, in voxels: less than a kerb."""
_LEAST_REACH = 0.25
"""In metres: RViz gives a place on a point's drawn square, not the point."""


def clicked_points(
    scan: Scan, position: Position, voxel_size: float, specification: AnySpecification
) -> Array:
    """The points round the nearest one, on its side of the line between ground and objects.

    The scan has only valid points. Version 2 gets only the nearest, and spreads it by itself.
    """
    if not len(scan):
        raise InputError("the cloud has no valid point to click on")
    radius = _RADIUS * voxel_size
    distances = _distances(scan.xyz, np.array(position))
    nearest, reach = int(distances.argmin()), max(radius, _LEAST_REACH)
    if distances[nearest] > reach:
        raise InputError(
            f"the click is {distances[nearest]:.3g} m from the nearest point: "
            f"click within {reach:g} m of one"
        )
    if isinstance(specification, SpecificationV2):
        return np.array([nearest])
    points = np.flatnonzero(_distances(scan.xyz, scan.xyz[nearest]) <= radius)
    voxels = specification.make_extractor(voxel_size)(scan)
    on_ground = voxels.on_ground[voxels.of_point[points]]
    rise = (scan.xyz[points, 2] - scan.xyz[nearest, 2]) / voxel_size
    if voxels.on_ground[voxels.of_point[nearest]]:
        return points[on_ground & (np.abs(rise) <= _STEP)]
    # The voxels at an object's foot hold some ground too.
    lowest = min(np.median(rise[on_ground]) + _STEP, 0) if on_ground.any() else -np.inf
    return points[~on_ground & (rise >= lowest)]


def _distances(xyz: Array, position: Array) -> Array:
    offsets: Array = xyz - position.astype(np.float64)
    return np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
