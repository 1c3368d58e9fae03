"""The points of a scan to which clicks and marks give a class, and which of them wins."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.probabilities import ScanProbabilities
from ..core.scan import UNLABELLED, Array, Labels, Prediction
from ..core.set_by import SetBy
from ..learner.clicks import StoredClick


class Claim(NamedTuple):
    """Points that one click gives its class."""

    set_by: SetBy
    click: StoredClick
    points: Array


class Overrides(NamedTuple):
    """For each point, the class that a person gave it, or else UNLABELLED, and how."""

    labels: Labels
    set_by: Array

    @classmethod
    def of(cls, claims: Iterable[Claim], size: int) -> "Overrides":
        """The more direct claim wins, and then the later."""
        overrides = cls(np.full(size, UNLABELLED, np.uint16), np.zeros(size, np.uint8))
        for set_by, click, points in sorted(claims, key=lambda c: (c.set_by, c.click.number)):
            overrides.labels[points] = click.class_id
            overrides.set_by[points] = set_by
        return overrides

    def joined(self, other: "Overrides | None") -> "Overrides":
        if other is None:
            return self
        labels = np.where(other.set_by > self.set_by, other.labels, self.labels)
        return Overrides(labels, np.maximum(self.set_by, other.set_by))

    def over(self, prediction: Prediction) -> Prediction:
        """The prediction in which these classes are certain."""
        is_set = self.set_by != 0
        probabilities = prediction._probabilities
        if isinstance(probabilities, ScanProbabilities):
            probabilities = replace(probabilities, certain=self.labels)
        return Prediction(
            np.where(is_set, self.labels, prediction.labels),
            np.where(is_set, self.labels != UNLABELLED, prediction.confidence),
            probabilities,
        )
