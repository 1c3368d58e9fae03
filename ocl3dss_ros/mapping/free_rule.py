"""Where a robot may drive, by the probabilities of the classes, and why else it may not."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from ..core.scan import Array
from ..learner.class_table import ClassTable
from ..methods.method import MAX_FREE_HEIGHT, ObstaclePriors
from ..native.kernels import kernel

# The values of the field `reason`.
FREE = np.uint8(0)
NON_GROUND = np.uint8(1)
FORBIDDEN_GROUND = np.uint8(2)
UNTAUGHT_GROUND = np.uint8(3)
DROP = np.uint8(4)

Probability: TypeAlias = Callable[[list[int]], Array]  # Of being in any of these classes.

_MIN_DOUBT_WEIGHT = 4e-9  # At a `free_confidence` of 0. It rises to 0.003 at 0.7, and to 1 at 1.


class FreeRule(NamedTuple):
    """What frees a point: the ids of the classes, their heights, and the probabilities."""

    free: list[int]
    free_heights: Mapping[int, float]  # Of the free classes that are rough.
    not_free: list[int]
    low_not_free: list[int]  # Those that may be as low as a tuft of grass.
    confidence: float
    untaught_probability: float

    @classmethod
    def of(cls, table: ClassTable, priors: ObstaclePriors, confidence: float) -> "FreeRule":
        free = [number for number, entry in table.of_id.items() if entry.is_free]
        not_free = [number for number, entry in table.of_id.items() if not entry.is_free]
        heights = priors.free_heights
        rough = {number: heights[number] for number in free if heights.get(number)}
        low = [number for number in not_free if heights.get(number, 0) < MAX_FREE_HEIGHT]
        return cls(free, rough, not_free, low, confidence, priors.untaught_probability)

    def reasons(self, on_ground: Array, height: Array, probability: Probability) -> Array:
        """The reason of each point or voxel, apart from drops."""
        _, as_ground = self.judge_as_ground(probability)
        as_raised = np.where(self.frees_raised(height, probability), FREE, NON_GROUND)
        return np.where(on_ground, as_ground, as_raised)

    def judge_as_ground(self, probability: Probability) -> tuple[Array, Array]:
        """If each point were ground: the free classes' share of the probability, and its reason."""
        free = probability(self.free)
        not_free = probability(self.not_free)
        shares = np.empty_like(free)
        reasons = np.empty(len(free), np.uint8)
        _judge(free, not_free, self.confidence, self.untaught_probability, shares, reasons)
        return shares, reasons

    def frees_raised(self, height: Array, probability: Probability) -> Array:
        """Whether each point is probably of a free class that grows as high as the point is."""
        share = np.zeros(len(height), np.float32)
        for number, free_height in self.free_heights.items():
            share += probability([number]) * (height <= free_height)
        return (share >= self.confidence) & (share > 0)


@kernel
def _judge(
    free: Array, others: Array, confidence: float, untaught: float, shares: Array, reasons: Array
) -> None:
    """The share and the reason, from the probabilities of the free classes and of the others.

    Another street's road is much less known than the one that was taught, so doubt weighs little.
    But it grows without bound towards ground that no class explains at all.
    """
    weight = _MIN_DOUBT_WEIGHT ** (1 - confidence)
    for i in range(len(free)):
        known = free[i] + others[i]
        doubt = known * weight * max(1 - known, 1e-3) / max(known - untaught, 1e-6)
        shares[i] = share = free[i] / max(known + doubt, 1e-12)
        reason = FORBIDDEN_GROUND if others[i] > doubt else UNTAUGHT_GROUND
        reasons[i] = FREE if share >= confidence and share > 0 else reason
