"""Class-balanced ridge regression on fixed features, solved from running sums.

Sums do not depend on order, so nothing is forgotten. docs/analytic.md explains the parts.
"""

from collections.abc import Mapping, Sequence
from zlib import crc32

import numpy as np

from ..errors import InputError
from ..models.geometric.knowledge import Knowledge
from ..models.geometric.lessons import CLICK, SCAN, Lesson, Recipe
from ..models.geometric.projection import Projection
from ..models.geometric.segmenter import Segmenter
from ..scan import OTHER
from ..seeds import keyed_rng
from ..settings import Settings, thread_count
from ..settings.presets import FEATURES
from .method import Example, State

_CLICKS_TO_SCANS = 20
_DESIGN = 1
"""Saved sums fit only the descriptors that made them: raise this whenever those change."""


class Analytic:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._threads = settings, thread_count(settings)
        size = settings.features or FEATURES
        projections = [Projection.draw(settings.seed, side, size) for side in (False, True)]
        self._scans = Knowledge(projections, self._threads)
        self._clicks: list[Lesson] = []

    def start_task(self, classes: Mapping[int, str]) -> None:
        """A class needs no room until its first label."""

    def update(self, batch: Sequence[Example]) -> None:
        for example in batch:
            if (example.labels < OTHER).any():
                self._scans.add([self._lesson(example, SCAN, *example.key)])

    def teach(self, example: Example) -> None:
        """Learn a click: a few points of one class. It stays apart, so that it can be undone."""
        points = np.flatnonzero(example.labels < OTHER)
        if (count := len(np.unique(example.labels[points]))) != 1:
            raise InputError(f"a click must label points of one class, not of {count}")
        # Keyed by what was clicked, not when, so that the order of clicks does not matter.
        self._clicks.append(self._lesson(example, CLICK, crc32(points.astype("<i8").tobytes())))

    def undo(self) -> None:
        if not self._clicks:
            raise InputError("there is no click to undo")
        self._clicks.pop()

    def forget(self, class_id: int) -> None:
        """Its clicks leave no trace. What scans taught of it stays, as examples of the unknown."""
        self._clicks = [click for click in self._clicks if class_id not in click.classes]
        self._scans.forget(class_id)

    def snapshot(self) -> Segmenter:
        knowledge = self._scans
        if self._clicks:
            # However many scans taught a class, a few clicks must be able to overrule them. As
            # clicks mount up the scans keep a share, or all that they taught would fade.
            knowledge = knowledge.capped(max(1, len(self._clicks) / _CLICKS_TO_SCANS))
            # Even rounding must not depend on their order.
            knowledge.add(sorted(self._clicks, key=Lesson.content))
        solved = knowledge.evidence, knowledge.projections, *knowledge.solve()
        return Segmenter(self._settings.voxel_size, self._threads, *solved)

    def state(self) -> State:
        clicks = [click.state() for click in self._clicks]
        return {"design": _DESIGN, "scans": self._scans.state(), "clicks": clicks}

    def restore(self, state: State) -> None:
        if state.get("design") != _DESIGN:
            raise InputError(
                "checkpoint: its analytic learner has other descriptors than this release: "
                "load it with the release that saved it, or learn again"
            )
        self._scans.restore(state["scans"])
        self._clicks = [Lesson.restored(click) for click in state["clicks"]]

    def memory_bytes(self) -> int:
        clicks = sum(
            array.nbytes for click in self._clicks for part in click.layers for array in part
        )
        return clicks + sum(sums.nbytes for sums in self._scans.sums)

    def _lesson(self, example: Example, recipe: Recipe, *key: int) -> Lesson:
        rng, size = keyed_rng(self._settings.seed, "analytic", *key), self._settings.voxel_size
        return Lesson.draw(example.scan, example.labels, recipe, size, rng, self._threads)
