"""Ray casting from a scanner that spins about the vertical, against upright shapes."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from ...core.scan import Array

Form = Literal["box", "cylinder", "ellipsoid"]
Triple = tuple[float, float, float]


class Shape(NamedTuple):
    """An upright solid that rays can hit."""

    form: Form
    centre: Triple
    size: Triple
    yaw: float
    label: int
    paint: tuple[float, ...]  # One reflectivity, or red, green and blue.
    porosity: float = 0.0  # The metres that a ray gets into it on average: leaves, mesh or glass.


def placed(x: float, y: float, yaw: float, u: float, v: float) -> tuple[float, float]:
    """Where the point (u, v) of a frame lies, if that frame is at (x, y) and turned by `yaw`."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    return x + cos * u - sin * v, y + sin * u + cos * v


class Scanner:
    """A grid of rays: a row for each elevation, in rising order, and a column for each azimuth.

    A reach is a distance on the floor plan. Since shapes are upright, that splits a hit into a
    problem for each column and one for each row.
    """

    def __init__(
        self, position: Triple, elevations: Array, columns: int, used: range | None = None
    ) -> None:
        """`columns` make a whole turn. It may have rays in only some of them."""
        self.position = position
        self.slopes = np.tan(elevations)
        self._columns = columns
        self._used = used or range(columns)
        # Half a step off the axes, so that no ray is parallel to an unturned box.
        self.azimuths = (np.array(self._used) + 0.5) * (math.tau / columns)

    def points(self, reach: Array) -> Array:
        """The coordinates at a reach along every ray, as 3 x rows x columns."""
        x, y, z = self.position
        cos, sin = np.cos(self.azimuths), np.sin(self.azimuths)
        return np.stack([x + reach * cos, y + reach * sin, z + reach * self.slopes[:, None]])

    def cast(self, shapes: Sequence[Shape], rng: np.random.Generator) -> tuple[Array, Array]:
        """For each ray, the reach and index of the first shape hit; infinity and -1 for none."""
        reach = np.full((len(self.slopes), len(self.azimuths)), np.inf)
        hit = np.full(reach.shape, -1)
        for index, shape in enumerate(shapes):
            rows, columns = self._window(shape)
            if rows.start == rows.stop or not len(columns):
                continue
            enter, leave = self._crossing(shape, self.slopes[rows, None], self.azimuths[columns])
            if shape.porosity:
                enter = enter + rng.exponential(shape.porosity, enter.shape)
            first = (enter > 0) & (enter < leave) & (enter < reach[rows, columns])
            row, column = np.nonzero(first)
            rays = rows.start + row, columns[column]
            reach[rays] = enter[first]
            hit[rays] = index
        return reach, hit

    def _window(self, shape: Shape) -> tuple[slice, Array]:
        """The rows and columns that can meet an upright cylinder around the shape."""
        x, y, z = (a - b for a, b in zip(shape.centre, self.position, strict=True))
        distance = math.hypot(x, y)
        radius = math.hypot(*shape.size[:2]) / 2
        slopes = [
            (z + rise) / reach
            for rise in (-shape.size[2] / 2, shape.size[2] / 2)
            for reach in (max(distance - radius, 1e-6), distance + radius)
        ]
        rows = slice(*self.slopes.searchsorted((min(slopes), max(slopes))))
        if distance <= radius:
            return rows, np.arange(len(self._used))
        count = self._columns
        middle = math.atan2(y, x)
        spread = math.asin(radius / distance)
        first, last = ((middle + side) * count / math.tau for side in (-spread, spread))
        columns = (np.arange(math.floor(first), math.ceil(last)) - self._used.start) % count
        return rows, columns[columns < len(self._used)]

    def _crossing(self, shape: Shape, slopes: Array, azimuths: Array) -> tuple[Array, Array]:
        """Where rays enter and leave the shape, worked out where it spans -1 to 1."""
        x, y, z = (a - b for a, b in zip(self.position, shape.centre, strict=True))
        cos, sin = math.cos(shape.yaw), math.sin(shape.yaw)
        per_x, per_y, per_z = (2 / length for length in shape.size)
        x, y, z = (cos * x + sin * y) * per_x, (cos * y - sin * x) * per_y, z * per_z
        turned = azimuths - shape.yaw
        dx, dy, dz = np.cos(turned) * per_x, np.sin(turned) * per_y, slopes * per_z
        if shape.form == "box":
            return _overlap(_overlap(_slab(x, dx), _slab(y, dy)), _slab(z, dz))
        a, b, c = dx * dx + dy * dy, x * dx + y * dy, x * x + y * y - 1
        if shape.form == "cylinder":
            return _overlap(_roots(a, b, c), _slab(z, dz))
        return _roots(a + dz * dz, b + z * dz, c + z * z)


def _slab(start: float, step: Array) -> tuple[Array, Array]:
    step = np.where(step == 0, 1e-12, step)
    middle = -start / step
    half = 1 / np.abs(step)
    return middle - half, middle + half


def _roots(a: Array, b: Array, c: float) -> tuple[Array, Array]:
    """The roots of a t^2 + 2 b t + c. A miss gives an empty interval."""
    half = np.sqrt(np.maximum(b * b - a * c, 0))
    return (-b - half) / a, (-b + half) / a


def _overlap(one: tuple[Array, Array], other: tuple[Array, Array]) -> tuple[Array, Array]:
    return np.maximum(one[0], other[0]), np.minimum(one[1], other[1])
