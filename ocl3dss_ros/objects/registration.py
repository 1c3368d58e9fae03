"""The level shift between two samples of one shape, by ICP. Lengths are in metres."""

import numpy as np

from ..core.scan import Array
from ..native.kernels import kernel

_MAX_QUERIES = 48
_ITERATIONS = 4
_MATCH_SCALE = 0.28  # Pairs that lie farther apart count less and less.
_HEIGHT_WEIGHT = 0.2  # The rings meet a thing at other heights when its range changes.


@kernel
def register(now: Array, then: Array, x: float, y: float) -> tuple[float, float, float, float]:
    """The shift from `then` to `now`, its fit, and by how much that is better than at rest.

    It starts from the best of the given shift, that of the means, and none.
    """
    best = at_rest = _match(now, then, 0.0, 0.0)
    mean_x = now[:, 0].mean() - then[:, 0].mean()
    mean_y = now[:, 1].mean() - then[:, 1].mean()
    for start in ((mean_x, mean_y), (x, y)):
        found = _match(now, then, start[0], start[1])
        best = found if found[2] > best[2] else best
    for _ in range(_ITERATIONS):
        best = _match(now, then, best[0], best[1])
    return best[0], best[1], best[2], best[2] - at_rest[2]


@kernel
def _match(now: Array, then: Array, x: float, y: float) -> tuple[float, float, float]:
    """One step of ICP in both directions: the better shift, and how well this one fits, up to 1."""
    step_x = step_y = total = 0.0
    count = 0
    for side in range(2):
        queries = then if side else now
        targets = now if side else then
        sign = -1.0 if side else 1.0
        for i in range(0, len(queries), len(queries) // _MAX_QUERIES + 1):
            u = queries[i, 0] - sign * x
            v = queries[i, 1] - sign * y
            least = np.inf
            nearest = 0
            for j in range(len(targets)):
                rise = _HEIGHT_WEIGHT * (queries[i, 2] - targets[j, 2])
                squared = (u - targets[j, 0]) ** 2 + (v - targets[j, 1]) ** 2 + rise**2
                nearest = j if squared < least else nearest
                least = min(least, squared)
            weight = 1 / (1 + least / _MATCH_SCALE**2) ** 2
            step_x += weight * sign * (u - targets[nearest, 0])
            step_y += weight * sign * (v - targets[nearest, 1])
            total += weight
            count += 1
    return x + step_x / total, y + step_y / total, total / count
