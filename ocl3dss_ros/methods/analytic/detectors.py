"""A class's detector: a small ridge that scores 1 on the class, and 0 on its own background."""

from collections.abc import Iterable, Sequence

import numpy as np

from ...core.scan import Array
from ..specification import SharedRule
from .linear_algebra import ridge
from .projection import SCALE, Units
from .samples import Samples, Taught, WeightedSources

DETECTOR_UNITS = 160
_MAX_SAMPLES = 1024


def with_background(
    sources: WeightedSources, taught: Taught, classes: Iterable[Taught]
) -> WeightedSources:
    """If the class was cut out of its clouds, all that the other classes saw stands in."""
    if taught.has_background:
        return sources
    others = [other for other in classes if other is not taught]
    seen = [part for other in others for source in other.sources for part in source]
    rest = Samples.lowest([sources[0][0].background, *seen], _MAX_SAMPLES)
    return [(source._replace(background=rest), weight) for source, weight in sources]


def solve_detector(
    sources: WeightedSources,
    clicks: float,
    units: Units,
    is_ground: bool,
    subsets: Sequence[int],
    rule: SharedRule,
) -> dict[int, Array]:
    """The weights for each subset of the channels. `clicks` is how much the class was taught."""
    target = np.zeros(len(units.channels))
    gram = np.zeros((len(target), len(target)))
    shared_channels = max(subsets)
    for source, weight in sources:
        positives, background = (samples.part(0, _MAX_SAMPLES) for samples in source)
        # Few labels leave most of a class in its own background, which then must not weigh.
        distinct = len(np.unique(positives.values.view(f"V{positives.values.shape[1]}")))
        against = weight * rule.background_weight * (distinct / _MAX_SAMPLES) ** 1.5
        for samples, total_weight, score in ((background, against, 0), (positives, weight, 1)):
            outputs = units.outputs(samples.in_layer(is_ground).values)
            sample_weight = total_weight / max(samples.size, 1)
            gram += sample_weight * (outputs @ outputs.T).astype(np.float64)
            target += score * sample_weight * outputs.sum(axis=1, dtype=np.float64)
        shared_channels &= int(np.bitwise_and.reduce(source.positives.channels))
    penalty = rule.detector_penalty[0] + rule.detector_penalty[1] / clicks
    weights = {subset: np.zeros(len(target)) for subset in subsets}
    for subset, solved in weights.items():
        used = units.reading(subset & shared_channels)
        solved[used] = ridge(gram[np.ix_(used, used)], target[used], penalty * len(used) * SCALE**2)
    return weights
