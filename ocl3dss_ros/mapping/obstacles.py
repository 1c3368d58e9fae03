"""Which points of a scan are obstacles, and why."""

from functools import partial

import numpy as np

from ..core.probabilities import probability_of
from ..core.scan import Array, Prediction
from ..features.surface import MAX_DEPTH
from ..geometry.reductions import gather, highest_by
from ..native.kernels import kernel
from .free_rule import DROP, FREE, NON_GROUND, FreeRule, Probability
from .fusion import Fused
from .ground import MAX_COVER, GroundEstimate

_MAX_TUFT_HEIGHT = 0.4  # In metres. What is higher is free only by its own class.
_TUFT_CELLS = 2  # Of the ground's grid, within which a rough class must have been found.
_MIN_ROUGH_PROBABILITY = 0.3


def find_obstacles(
    ground: GroundEstimate,
    prediction: Prediction,
    fused: Fused | None,
    rule: FreeRule,
    is_set: Array | None = None,
) -> Array:
    """Each point's reason. It is free if it is on the ground and probably of a free class.

    The map decides only where the scan itself is in doubt or says free, so it hides nothing.
    It has no say on the ground where a person has set the class, which `is_set` tells.
    """
    free_share, reasons = rule.judge_as_ground(prediction.probability)
    if fused:
        voxels = fused.probabilities
        of_voxels = partial(probability_of, values=voxels.values, ids=voxels.ids)
        _, voxel_reasons = rule.judge_as_ground(of_voxels)
        doubtful_share = min(1 - rule.confidence, rule.confidence)
        if is_set is not None:
            free_share[is_set] = 0
        points = fused.voxels.points
        _overrule(reasons, free_share, doubtful_share, points, voxels.of_point, voxel_reasons)
    reasons = reasons * ground.is_on + NON_GROUND * ~ground.is_on  # Far quicker than np.where.
    if rule.free_heights:
        reasons[_passable(ground, prediction, fused, rule)] = FREE
        reasons[_tufts(ground, prediction.probability, reasons == FREE, rule)] = FREE
    # The model takes covered ground for a part of the thing over it.
    reasons[ground.covered] = reasons[ground.beside]
    reasons[ground.is_edge] = DROP
    return reasons


def _passable(
    ground: GroundEstimate, prediction: Prediction, fused: Fused | None, rule: FreeRule
) -> Array:
    """Whether each point is above the ground, and of a free class that grows so high."""
    is_passable = rule.frees_raised(ground.height, prediction.probability) & ~ground.is_on
    if fused:
        points = fused.voxels.points
        is_passable[points] &= rule.frees_raised(ground.height.take(points), fused.probabilities)
    return is_passable


def _tufts(
    ground: GroundEstimate, probability: Probability, is_free: Array, rule: FreeRule
) -> Array:
    """The points of low growth amid a rough free class.

    A model often takes a tuft for a bush or a tree, but those do not end at that height.
    """
    valid = ground.valid
    grid = ground.grid
    growth = np.zeros(len(is_free), np.float32)
    for number, free_height in rule.free_heights.items():
        is_rough = is_free & (probability([number]) > _MIN_ROUGH_PROBABILITY)
        growth[is_rough] = np.maximum(growth[is_rough], min(free_height, _MAX_TUFT_HEIGHT))
    allowed = highest_by(grid.of_finer, growth[valid], len(grid))
    for _ in range(_TUFT_CELLS):
        allowed = grid.window_max(allowed)
    height = ground.height[valid]
    top = highest_by(grid.of_finer, np.where(height < MAX_COVER, height, -np.inf), len(grid))
    is_low = gather((allowed > 0) & (top <= allowed), grid.of_finer)
    is_low &= (height < MAX_COVER) & (height > -MAX_DEPTH)
    return valid[is_low & (probability(rule.low_not_free)[valid] < 1 - rule.confidence)]


@kernel
def _overrule(
    reasons: Array, share: Array, least: float, points: Array, of_point: Array, fused: Array
) -> None:
    for n in range(len(points)):
        point = np.uint64(points[n])
        if share[point] > least:
            reasons[point] = fused[of_point[n]]
