"""The points of one cloud that a click or a mark holds."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.scan import Array
from ..frames.mounting import Preprocessed
from ..result import Result

_MIN_REPLACED = 0.05  # A class with a smaller share of the chosen points lay only at their edge.


class ChosenPoints(NamedTuple):
    """The chosen points of one cloud, rising. They are valid."""

    result: Result
    points: Array

    @property
    def cloud(self) -> Preprocessed:
        return self.result.segmented.cloud


def replaced_names(parts: Sequence[ChosenPoints]) -> list[str]:
    """The classes that these points have in the recording's own labels."""
    counts: Counter[str] = Counter()
    for result, points in parts:
        if stored := result.stored:
            labels = stored.labels[points]
            counts.update({name: np.count_nonzero(labels == n) for name, n in stored.ids.items()})
    return [name for name, count in counts.items() if count > _MIN_REPLACED * counts.total()]
