"""Which points of a scan are obstacles, and why."""

from functools import partial

import numpy as np

from ..core.probabilities import probability_of
from ..core.scan import Array, Prediction
from ..geometry.reductions import gather
from ..native.kernels import kernel
from .free_rule import DROP, FREE, NON_GROUND, FreeRule
from .fusion import Fused
from .ground import GroundEstimate


def find_obstacles(
    ground: GroundEstimate, prediction: Prediction, fused: Fused | None, rule: FreeRule
) -> Array:
    """Each point's reason. It is free if it is on the ground and probably of a free class.

    The map decides only where the scan itself is in doubt or says free, so it hides nothing.
    """
    free_share, reasons = rule.judge_as_ground(prediction.probability)
    is_passable = rule.frees_raised(ground.height, prediction.probability)
    if fused:
        voxels = fused.probabilities
        of_voxels = partial(probability_of, values=voxels.values, ids=voxels.ids)
        _, voxel_reasons = rule.judge_as_ground(of_voxels)
        doubtful_share = min(1 - rule.confidence, rule.confidence)
        map_reasons = gather(voxel_reasons, voxels.of_point)
        _overrule(reasons, free_share, doubtful_share, fused.points, map_reasons)
        is_passable[fused.points] &= rule.frees_raised(ground.height[fused.points], voxels)
    reasons = np.where(ground.is_on, reasons, np.where(is_passable, FREE, NON_GROUND))
    # The model takes covered ground for a part of the thing over it.
    reasons[ground.covered] = reasons[ground.beside]
    reasons[ground.is_edge] = DROP
    return reasons


@kernel
def _overrule(reasons: Array, share: Array, least: float, points: Array, fused: Array) -> None:
    for n, i in enumerate(points):
        reasons[i] = fused[n] if share[i] > least else reasons[i]
