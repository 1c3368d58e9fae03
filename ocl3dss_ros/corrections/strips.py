"""A scan in strips, so that each of many corrections looks only at the points near it."""

import numpy as np

from ..core.scan import Array, Scan

_MAX_STRIP = 30_000  # To either side, as a short integer holds it. NumPy sorts those fastest.


class Strips:
    """The valid points by their x, in strips of that width."""

    def __init__(self, scan: Scan, width: float) -> None:
        valid = np.flatnonzero(scan.valid)
        x = scan.xyz[:, 0].take(valid)
        self._middle = float(x[len(x) // 2]) if len(x) else 0.0
        self._width = width
        strips = self._strips_of(x)
        order = strips.argsort(kind="stable")
        self._strips = strips.take(order)
        self._points = valid.take(order)
        self._xyz = scan.xyz.take(self._points, axis=0)

    def near(self, place: Array, radius: float) -> tuple[Array, Array]:
        """Points and their places, among which are all within that distance of a place."""
        first, last = self._strips_of(place[0] + np.array([-radius, radius]))
        own = slice(self._strips.searchsorted(first), self._strips.searchsorted(last, "right"))
        return self._points[own], self._xyz[own]

    def _strips_of(self, x: Array) -> Array:
        return ((x - self._middle) / self._width).clip(-_MAX_STRIP, _MAX_STRIP).astype(np.int16)
