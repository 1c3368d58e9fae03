"""Which samples of a start or a camera the clicks contradict. A solve leaves those out.

Weights alone overrule a class whose samples lie thin, but not one that has most of them on the
very thing that was clicked.
"""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from ...core.scan import Array
from ...features.extractor import TiledExtractor
from ..specification import DecisionRuleV2
from .linear_algebra import squared_distances
from .samples import Samples
from .taught import Taught

Overruled: TypeAlias = dict[int, Array]
"""For the `id` of a lesson's own samples, which of them are left out."""
_MOST_CLICKED, _FEWEST = 128, 16
"""Of a class's samples from clicks, which are equally many from each; and of those in a layer."""
_GLANCE = 256
"""So many of a lesson's samples tell what share of it lies near clicks."""


def overruled(
    taught: Mapping[int, Taught], extractor: TiledExtractor, rule: DecisionRuleV2
) -> Overruled:
    """A start's own clicks go on overruling what they did."""
    starts = {class_id: each.start for class_id, each in taught.items() if each.start}
    found = overruled(starts, extractor, rule) if starts else {}
    weaker = [
        (class_id, lesson.own)
        for class_id, each in taught.items()
        for lesson in each._replace(scans=None, clicks=None).lessons
    ]
    for class_id, each in taught.items() if weaker else ():
        if each.clicks:
            clicked = _Clicked(each.clicks.own.part(0, _MOST_CLICKED), extractor, rule)
            for own in clicked.contradicted(class_id, weaker):
                found[id(own)] = found.get(id(own), False) | clicked.is_near(own)
    return found


class _Clicked:
    """What is as near to a class's clicked samples as those are to one another."""

    def __init__(self, samples: Samples, extractor: TiledExtractor, rule: DecisionRuleV2) -> None:
        self._least_share = rule.overruled_share
        self._layers: list[tuple[bool, list[int], Array, float]] = []
        for is_ground in (False, True):
            # Without the channels, which either cloud may have lacked.
            rows = [*extractor.rows(is_ground).geometry, *extractor.rows(is_ground).learned]
            own = samples.values[samples.on_ground == is_ground][:, rows]
            if len(centres := np.unique(own, axis=0).astype(np.float32)) >= _FEWEST:
                gaps = np.sort(squared_distances(centres, centres), axis=1)[:, 1]
                self._layers.append((is_ground, rows, centres, np.quantile(gaps, rule.click_reach)))

    def contradicted(self, class_id: int, weaker: list[tuple[int, Samples]]) -> list[Samples]:
        """The lessons that have more of their samples near than the clicked class's own have."""
        shares = [self.is_near(own.part(0, _GLANCE)).mean() for _, own in weaker]
        agreeing = [share for (n, _), share in zip(weaker, shares, strict=True) if n == class_id]
        least = max([self._least_share, *agreeing])
        return [own for (_, own), share in zip(weaker, shares, strict=True) if share > least]

    def is_near(self, samples: Samples) -> Array:
        found = np.zeros(samples.size, bool)
        for is_ground, rows, centres, reach in self._layers:
            here = samples.on_ground == is_ground
            values = samples.values[here][:, rows].astype(np.float32)
            found[here] = squared_distances(values, centres).min(axis=1) <= reach
        return found
