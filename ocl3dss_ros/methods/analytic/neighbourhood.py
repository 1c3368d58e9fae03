"""What is like the things that were clicked."""

import numpy as np

from ...core.scan import Array
from ...features.extractor import TiledExtractor
from .channels import descriptor_rows
from .linear_algebra import squared_distances
from .samples import Samples

_MAX_CLICKED = 128  # Of a class's samples from clicks, which are equally many from each.
_FEWEST_CLICKED = 16  # Distinct ones that a layer needs to have a neighbourhood.


class Neighbourhood:
    """The descriptors that are as near to a class's clicked samples as those are to one another.

    `quantile` is that of the gaps between them.
    """

    def __init__(self, clicked: Samples, extractor: TiledExtractor, quantile: float) -> None:
        self._layers: list[tuple[bool, list[int], Array, float]] = []
        for is_ground in (False, True):
            # Without the channels, which either cloud may have lacked.
            rows = descriptor_rows(extractor.rows(is_ground), 0)
            values = clicked.part(0, _MAX_CLICKED).in_layer(is_ground).values[:, rows]
            centres = np.unique(values, axis=0).astype(np.float32)
            if len(centres) >= _FEWEST_CLICKED:
                gaps = np.sort(squared_distances(centres, centres), axis=1)[:, 1]
                self._layers.append((is_ground, rows, centres, np.quantile(gaps, quantile)))

    def contains(self, samples: Samples) -> Array:
        is_near = np.zeros(samples.size, bool)
        for is_ground, rows, centres, reach in self._layers:
            in_layer = samples.on_ground == is_ground
            values = samples.values[in_layer][:, rows].astype(np.float32)
            is_near[in_layer] = squared_distances(values, centres).min(axis=1) <= reach
        return is_near
