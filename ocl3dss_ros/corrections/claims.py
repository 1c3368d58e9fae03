"""The points of a scan to which clicks and marks give a class, and which of them wins."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.probabilities import ScanProbabilities
from ..core.scan import UNLABELLED, Array, Labels, Prediction
from ..core.set_by import SetBy
from ..learner.clicks import StoredClick
from ..result import StoredScan


class Claim(NamedTuple):
    """Points that one click gives its class."""

    set_by: SetBy
    click: StoredClick
    points: Array

    @property
    def is_carried(self) -> bool:
        return self.set_by in (SetBy.CARRIED_CLICK, SetBy.CARRIED_MARK)


class Overrides(NamedTuple):
    """For each point, the class that a person gave it, or else UNLABELLED, and how."""

    labels: Labels
    set_by: Array

    @classmethod
    def of(
        cls, claims: Iterable[Claim], valid: Array, stored: StoredScan | None = None
    ) -> "Overrides":
        """The more direct claim wins, and then the later. None counts on a checked scan."""
        if stored and stored.is_checked:
            return cls(stored.labels, valid * np.uint8(SetBy.CHECKED))
        labels = stored.labels.copy() if stored else np.full(len(valid), UNLABELLED, np.uint16)
        overrides = cls(labels, (labels != UNLABELLED) * np.uint8(SetBy.INPUT))
        for claim in sorted(claims, key=lambda each: (each.set_by, each.click.number)):
            points = _overruling(claim, stored) if stored and claim.is_carried else claim.points
            overrides.labels[points] = claim.click.class_id
            overrides.set_by[points] = claim.set_by
        return overrides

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


def _overruling(claim: Claim, stored: StoredScan) -> Array:
    """A carried edge is rough, so it leaves the classes alone that the person did not correct."""
    names = claim.click.correction.replaces if claim.click.correction else ()
    replaced = [UNLABELLED, *(stored.ids[name] for name in names if name in stored.ids)]
    return claim.points[np.isin(stored.labels[claim.points], replaced)]
