"""The level shift between two samples of one shape, by ICP. Lengths are in metres."""

import numpy as np

from ..core.scan import Array
from ..native.kernels import kernel
from ..native.vectors import LANES, floats_at, gated, load, maximum, spread, store

_MAX_QUERIES = 48
_ITERATIONS = 4
_MATCH_SCALE = 0.28  # Pairs that lie farther apart count less and less.
_HEIGHT_WEIGHT = 0.2  # The rings meet a thing at other heights when its range changes.
_NOW, _THEN, _QUERIES = range(3)  # The parts of a workspace.


def workspace(most: int) -> Array:
    """What `register` works in, for shapes of up to so many samples. An axis is a row."""
    return np.zeros((3, 3, max(most, LANES)), np.float32)


@kernel
def register(
    now: Array, then: Array, x: float, y: float, work: Array
) -> tuple[float, float, float, float]:
    """The shift from `then` to `now`, its fit, and by how much that is better than at rest.

    It starts from the best of the given shift, that of the means, and none.
    """
    mean_x = mean_y = 0.0
    for part in range(2):
        shape = now if part == _NOW else then
        share = (1 if part == _NOW else -1) / len(shape)
        for i in range(len(shape)):  # From a sample, float32 is fine enough in any frame.
            work[part, 0, i] = shape[i, 0] - now[0, 0]
            work[part, 1, i] = shape[i, 1] - now[0, 1]
            work[part, 2, i] = (shape[i, 2] - now[0, 2]) * _HEIGHT_WEIGHT
            mean_x += share * work[part, 0, i]
            mean_y += share * work[part, 1, i]
    best = at_rest = _match(work, len(now), len(then), 0.0, 0.0)
    found = _match(work, len(now), len(then), mean_x, mean_y)
    best = found if found[2] > best[2] else best
    if x or y:
        found = _match(work, len(now), len(then), x, y)
        best = found if found[2] > best[2] else best
    for _ in range(_ITERATIONS):
        best = _match(work, len(now), len(then), best[0], best[1])
    return best[0], best[1], best[2], best[2] - at_rest[2]


@kernel
def _match(
    work: Array, now_size: int, then_size: int, x: float, y: float
) -> tuple[float, float, float]:
    """One step of ICP in both directions: the better shift, and how well this one fits, up to 1."""
    step_x = step_y = total = 0.0
    count = 0
    for own in range(2):
        other = 1 - own
        size = now_size if own == _NOW else then_size
        sign = 1.0 if own == _NOW else -1.0
        every = size // _MAX_QUERIES + 1
        queries = (size + every - 1) // every
        for first in range(0, queries, LANES):
            lanes = min(queries - first, LANES)
            for lane in range(lanes):
                i = np.uint64((first + lane) * every)
                work[_QUERIES, 0, lane] = work[own, 0, i] - sign * x
                work[_QUERIES, 1, lane] = work[own, 1, i] - sign * y
                work[_QUERIES, 2, lane] = work[own, 2, i]
            _find_nearest(work, other, now_size + then_size - size)
            for lane in range(lanes):
                j = np.uint64(work[_QUERIES, 2, lane])
                off_x = work[_QUERIES, 0, lane] - work[other, 0, j]
                off_y = work[_QUERIES, 1, lane] - work[other, 1, j]
                off_z = work[own, 2, np.uint64((first + lane) * every)] - work[other, 2, j]
                squared = (off_x * off_x + off_y * off_y + off_z * off_z) / _MATCH_SCALE**2
                weight = 1 / ((1 + squared) * (1 + squared))
                step_x += weight * sign * off_x
                step_y += weight * sign * off_y
                total += weight
        count += queries
    return x + step_x / total, y + step_y / total, total / count


@kernel
def _find_nearest(work: Array, part: int, size: int) -> None:
    """Find each query's nearest sample in that part. Its index goes into the row of their z."""
    floats = floats_at(work.ctypes.data)
    width = work.shape[2]
    x = load(floats, (3 * _QUERIES) * width)
    y = load(floats, (3 * _QUERIES + 1) * width)
    z = load(floats, (3 * _QUERIES + 2) * width)
    nearest = zero = spread(0)
    best = spread(-np.inf)
    for j in range(size):
        off_x = x - spread(work[part, 0, j])
        off_y = y - spread(work[part, 1, j])
        off_z = z - spread(work[part, 2, j])
        closeness = zero - off_x * off_x - off_y * off_y - off_z * off_z
        nearest = maximum(nearest, gated(spread(j), closeness - best))
        best = maximum(best, closeness)
    store(floats, (3 * _QUERIES + 2) * width, nearest)
