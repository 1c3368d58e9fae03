"""Class-balanced ridge regression on fixed features, solved from running sums.

Sums do not depend on order, so nothing is forgotten. docs/analytic.md explains the parts.
"""

from collections.abc import Mapping, Sequence
from zlib import crc32

import numpy as np

from ....core.scan import OTHER
from ....errors import InputError
from ....settings import Settings, thread_count
from ....settings.presets import FEATURES
from ...method import Example, ObstaclePriors, State, relabelled
from ...specification import Specification
from .predictor import RidgePredictor
from .projection import draw_projection
from .samples import CLICK, SCAN, Recipe, SampledScan
from .statistics import Statistics


class AnalyticV1:
    """Version 1. It keeps clicks apart from what scans taught, so each can be undone."""

    def __init__(self, settings: Settings, specification: Specification) -> None:
        self._settings, self._threads = settings, thread_count(settings)
        self._specification = specification
        self._extractor = specification.make_extractor(settings.voxel_size)
        size = settings.features or FEATURES
        projections = [
            draw_projection(settings.seed, is_ground, self._extractor.rows(is_ground), size)
            for is_ground in (False, True)
        ]
        self._scans = Statistics(projections, self._threads)
        self._clicks: list[SampledScan] = []

    def start_task(self, classes: Mapping[int, str]) -> None:
        """A class needs no room until its first label."""

    def update(self, batch: Sequence[Example]) -> None:
        for example in batch:
            if (example.labels < OTHER).any():
                self._scans.add([self._sample(example, SCAN, *example.key)])

    def teach(self, example: Example) -> None:
        """Learn a click: a few points of one class."""
        points = np.flatnonzero(example.labels < OTHER)
        if (count := len(np.unique(example.labels[points]))) != 1:
            raise InputError(f"a click must label points of one class, not of {count}")
        # Keyed by what was clicked, not when, so that the order of clicks does not matter.
        self._clicks.append(self._sample(example, CLICK, crc32(points.astype("<i8").tobytes())))

    def click(self, index: int) -> SampledScan:
        return self._clicks[index]

    def redo(self, index: int, click: SampledScan, class_id: int) -> None:
        layers = [each._replace(labels=relabelled(each.labels, class_id)) for each in click.layers]
        self._clicks.insert(index, click._replace(layers=layers, classes=(class_id,)))

    def undo(self, index: int) -> None:
        del self._clicks[index]

    def forget(self, class_id: int) -> None:
        """Its clicks leave no trace. What scans taught of it stays, as examples of the unknown."""
        self._clicks = [click for click in self._clicks if class_id not in click.classes]
        self._scans.forget(class_id)

    def snapshot(self) -> RidgePredictor:
        statistics, rule = self._scans, self._specification.decision
        if self._clicks:
            # However many scans taught a class, a few clicks must be able to overrule them. As
            # clicks mount up the scans keep a share, or all that they taught would fade.
            statistics = statistics.capped(max(1, len(self._clicks) / rule.clicks_to_scans))
            # Even rounding must not depend on their order.
            statistics.add(sorted(self._clicks, key=SampledScan.content))
        solved = statistics.evidence, statistics.projections, *statistics.solve(rule)
        obstacle_priors = ObstaclePriors(statistics.standing())
        return RidgePredictor(self._extractor, rule, self._threads, *solved, obstacle_priors)

    def state(self) -> State:
        return {"scans": self._scans.state(), "clicks": [click.state() for click in self._clicks]}

    def restore(self, state: State) -> None:
        self._scans.restore(state["scans"])
        self._clicks = [SampledScan.restored(click) for click in state["clicks"]]

    def memory_bytes(self) -> int:
        clicks = sum(
            array.nbytes for click in self._clicks for part in click.layers for array in part
        )
        return clicks + sum(sums.nbytes for sums in self._scans.sums)

    def _sample(self, example: Example, recipe: Recipe, *key: int) -> SampledScan:
        return SampledScan.draw(example, recipe, self._extractor, self._settings, *key)
