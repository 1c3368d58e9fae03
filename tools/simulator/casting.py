"""Rays from anywhere in any direction, cast at upright shapes and at the ground."""

import math
from collections.abc import Sequence

import numpy as np
from numba import njit

from ocl3dss_ros.core.scan import Array
from ocl3dss_ros.datasets.synthetic.rays import Shape

_FORMS = ("box", "cylinder", "ellipsoid")
_BOX, _CYLINDER, _ELLIPSOID = range(3)
_GOLDEN = 0.6180339887  # Turns a ray's one random number into another for each shape.
_LEAST_STEP = 0.03  # Of a ray over the ground. It grows by a hundredth of the range.

SOLID = np.dtype(
    [(name, "f8") for name in ("x", "y", "z", "length", "width", "height", "yaw", "porosity")]
    + [(name, "f8") for name in ("vx", "vy", "vz", "reflectivity", "speckle")]
    + [(name, "i8") for name in ("form", "label", "instance")]
)


def solids(shapes: Sequence[Shape]) -> Array:
    """A table of shapes, which stand still."""
    rows = [
        (
            *s.centre,
            *s.size,
            s.yaw,
            s.porosity,
            0,
            0,
            0,
            *s.paint[:2],
            _FORMS.index(s.form),
            s.label,
            0,
        )
        for s in shapes
    ]
    return np.array(rows, SOLID)


def cast_at_solids(
    table: Array, origins: Array, directions: Array, delays: Array, draws: Array, ranges: Array
) -> Array:
    """Shorten `ranges` to the first solid that each ray meets, and give its row, or -1.

    A solid has moved at its velocity for the ray's delay. `draws` are uniform, one for each ray.
    """
    hit = np.full(len(ranges), -1)
    if not len(table) or not len(ranges):
        return hit
    # A solid is tried only with the rays whose azimuth can meet it.
    azimuths = np.arctan2(directions[:, 1], directions[:, 0])
    order = np.argsort(azimuths)
    middle = origins.mean(axis=0)
    x, y = table["x"] - middle[0], table["y"] - middle[1]
    distance = np.hypot(x, y)
    radius = np.hypot(table["length"], table["width"]) / 2
    radius += np.hypot(*(origins - middle).T[:2]).max()
    radius += np.hypot(table["vx"], table["vy"]) * np.abs(delays).max()
    spread = np.where(distance > radius, np.arcsin(radius / np.maximum(distance, radius)), math.pi)
    start = (np.arctan2(y, x) - spread + math.pi) % math.tau - math.pi
    two_turns = np.concatenate([azimuths[order], azimuths[order] + math.tau])
    first, last = two_turns.searchsorted([start, start + 2 * spread])
    _cast_at_solids(table, first, last, order, origins, directions, delays, draws, ranges, hit)
    return hit


@njit(cache=True)
def _slab(start, step, low, high):
    """The ranges between which a coordinate is between two values."""
    if abs(step) < 1e-12:
        step = 1e-12
    one = (low - start) / step
    other = (high - start) / step
    return min(one, other), max(one, other)


@njit(cache=True)
def _roots(a, b, c):
    """The roots of a t^2 + 2 b t + c. A miss gives an empty interval."""
    a = max(a, 1e-18)
    half = math.sqrt(max(b * b - a * c, 0.0))
    return (-b - half) / a, (-b + half) / a


@njit(cache=True)
def _cast_at_solids(table, first, last, order, origins, directions, delays, draws, ranges, hit):
    for row in range(len(table)):
        solid = table[row]
        cos, sin = math.cos(solid.yaw), math.sin(solid.yaw)
        per_x, per_y, per_z = 2 / solid.length, 2 / solid.width, 2 / solid.height
        for place in range(first[row], last[row]):
            ray = order[place if place < len(order) else place - len(order)]
            # In the frame in which the solid spans -1 to 1.
            z = (origins[ray, 2] - solid.z - solid.vz * delays[ray]) * per_z
            dz = directions[ray, 2] * per_z
            enter, leave = _slab(z, dz, -1.0, 1.0)
            if leave < 0 or enter > ranges[ray]:
                continue
            u = origins[ray, 0] - solid.x - solid.vx * delays[ray]
            v = origins[ray, 1] - solid.y - solid.vy * delays[ray]
            x, y = (cos * u + sin * v) * per_x, (cos * v - sin * u) * per_y
            u, v = directions[ray, 0], directions[ray, 1]
            dx, dy = (cos * u + sin * v) * per_x, (cos * v - sin * u) * per_y
            if solid.form == _BOX:
                near, far = _slab(x, dx, -1.0, 1.0)
                enter, leave = max(enter, near), min(leave, far)
                near, far = _slab(y, dy, -1.0, 1.0)
            else:
                if solid.form == _CYLINDER:
                    z = dz = 0.0
                a = dx * dx + dy * dy + dz * dz
                near, far = _roots(a, x * dx + y * dy + z * dz, x * x + y * y + z * z - 1)
            enter, leave = max(enter, near), min(leave, far)
            if solid.porosity > 0 and enter < leave:
                enter -= solid.porosity * math.log(1 - (draws[ray] + _GOLDEN * row) % 1)
            if 0 < enter < min(leave, ranges[ray]):
                ranges[ray] = enter
                hit[ray] = row


@njit(cache=True)
def height_at(heights, cell, x, y):
    """The height in a square grid round the origin. Beyond it, its rim goes on."""
    last = len(heights) - 1
    u = min(max(x / cell + last / 2, 0.0), last - 1e-6)
    v = min(max(y / cell + last / 2, 0.0), last - 1e-6)
    i, j = int(u), int(v)
    u, v = u - i, v - j
    near = heights[i, j] * (1 - v) + heights[i, j + 1] * v
    far = heights[i + 1, j] * (1 - v) + heights[i + 1, j + 1] * v
    return near * (1 - u) + far * u


@njit(cache=True)
def heights_at(heights, cell, x, y):
    found = np.empty(len(x))
    for place in range(len(x)):
        found[place] = height_at(heights, cell, x[place], y[place])
    return found


@njit(cache=True)
def cast_at_ground(heights, cell, steepness, patches, origins, directions, ranges):
    """Shorten `ranges` to where each ray meets the ground.

    A row of `patches` has x, y, the cosine and sine of the yaw, length, width, rise and slope.
    A ray is followed from one patch's side to the next, so that their edges are exact.
    """
    for ray in range(len(ranges)):
        x, y, z = origins[ray, 0], origins[ray, 1], origins[ray, 2]
        dx, dy, dz = directions[ray, 0], directions[ray, 1], directions[ray, 2]
        reach = 0.0
        while reach < ranges[ray]:
            # Up to `end`, the ray's height over the patches' rise is level + climb * reach.
            end = ranges[ray]
            level = z
            climb = dz
            for patch in range(len(patches)):
                cos, sin = patches[patch, 2], patches[patch, 3]
                u, v = x - patches[patch, 0], y - patches[patch, 1]
                along = cos * u + sin * v
                ahead = cos * dx + sin * dy
                half = patches[patch, 5] / 2
                enter, leave = _slab(along, ahead, 0.0, patches[patch, 4])
                near, far = _slab(cos * v - sin * u, cos * dy - sin * dx, -half, half)
                enter, leave = max(enter, near), min(leave, far)
                if enter <= reach < leave:
                    level -= patches[patch, 6] + patches[patch, 7] * along
                    climb -= patches[patch, 7] * ahead
                    end = min(end, leave)
                elif reach < enter < leave:
                    end = min(end, enter)
            gap = level + climb * reach - height_at(heights, cell, x + dx * reach, y + dy * reach)
            while gap > 0 and reach < end:
                step = max(gap / max(steepness - climb, 1e-9), _LEAST_STEP + reach / 100)
                step = min(step, end - reach)
                reach = min(reach + step, end)
                before = gap
                gap = level + climb * reach
                gap -= height_at(heights, cell, x + dx * reach, y + dy * reach)
                if gap <= 0:
                    reach += step * gap / (before - gap)
            if gap <= 0:
                ranges[ray] = reach
            else:
                reach = end + 1e-9  # Past the side, whatever the rounding.
