"""Class-balanced ridge regression on fixed features, solved from a bounded sample of each class.

The sample does not depend on order, so nothing is forgotten. docs/analytic.md explains the parts.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from ...core.scan import OTHER, Labels, Scan
from ...features.extractor import TiledExtractor
from ...native.threads import keep_freed_memory
from ...settings import Settings, thread_count
from ...settings.presets import FEATURES
from ..method import Example, ObstaclePriors, State
from ..specification import SpecificationV2
from .decision import known_share
from .linear_algebra import in_parallel
from .memory import Memory
from .overruling import overruled
from .predictor import AnalyticPredictor
from .samples import Lesson
from .sampling import Sampler
from .solver import LayerSolver, cautious, levelled
from .units import RandomLayer

_FEWEST = 256
"""Units of a layer, unless `features` is lower still."""


class Analytic:
    """The default method. Its predictions follow from its memory alone, however that came about."""

    def __init__(
        self,
        settings: Settings,
        specification: SpecificationV2,
        extractor: TiledExtractor | None = None,
    ) -> None:
        """`extractor` takes the place of the specification's own."""
        keep_freed_memory()
        self._threads, self._rule = thread_count(settings), specification.decision
        self._extractor = extractor = extractor or specification.make_extractor(settings.voxel_size)
        self._sampler = Sampler(extractor, settings.voxel_size, settings.seed, self._threads)
        self.memory, size = Memory(), settings.features or FEATURES
        # The ground has fewer descriptors and fewer classes, so a quarter of the units serves it.
        shares = {False: size - size // 4, True: size // 4}
        sizes = {is_ground: max(share, min(size, _FEWEST)) for is_ground, share in shares.items()}
        self._use([RandomLayer.draw(settings.seed, g, extractor.rows(g), sizes[g]) for g in sizes])

    def start_task(self, classes: Mapping[int, str]) -> None:
        """A class needs no room until its first label."""

    def update(self, batch: Sequence[Example]) -> None:
        for example in batch:
            if (example.labels < OTHER).any():
                for class_id, lesson in self._sampler.of_scan(example.scan, example.labels):
                    self.memory.add_scan(class_id, lesson)

    def learn_from_camera(self, scan: Scan, labels: Labels) -> None:
        """As `update`, but kept apart, so that all of it can be taken back."""
        for class_id, lesson in self._sampler.of_scan(scan, labels, by_camera=True):
            self.memory.add_scan(class_id, lesson, by_camera=True)

    def teach(self, example: Example) -> None:
        """Learn a click on one point, which spreads, or a box round several, which does not."""
        points = np.flatnonzero(example.labels < OTHER)
        if len(points) == 1:
            lesson = self._sampler.of_click(example.scan, int(points[0]))
        else:
            lesson = self._sampler.of_box(example.scan, example.labels)
        self.memory.add_click(example.classes[0], lesson)

    def click(self, index: int) -> Lesson:
        return self.memory.click(index)

    def redo(self, index: int, click: Lesson, class_id: int) -> None:
        self.memory.add_click(class_id, click, index)

    def undo(self, index: int) -> None:
        self.memory.drop_click(index)

    def forget(self, class_id: int) -> None:
        self.memory.drop_class(class_id)

    def snapshot(self) -> AnalyticPredictor:
        taught = self.memory.taught()
        left_out = overruled(taught, self._extractor, self._rule)
        solvers = self._solvers if taught else []
        layers = in_parallel(
            lambda s: s.solve(taught, left_out, self._rule), solvers, self._threads
        )
        layers, rule = levelled(layers, taught, self._rule), cautious(self._rule, taught)
        standing = [class_id for class_id in taught if taught[class_id].is_standing]
        obstacle_priors = ObstaclePriors(standing, float(known_share(np.zeros(1), True, rule)[0]))
        samples = [lesson.own for each in taught.values() for lesson in each.lessons]
        solved = [*taught], layers, obstacle_priors, samples
        return AnalyticPredictor(self._extractor, rule, self._threads, *solved)

    def state(self) -> State:
        # The layers are saved because another NumPy may draw other numbers from the same seed.
        return {"layers": [s.layer._asdict() for s in self._solvers], **self.memory.state()}

    def restore(self, state: State) -> None:
        if "layers" in state:  # A start with other `features` has none.
            self._use([RandomLayer(**arrays) for arrays in state["layers"]])
        self.memory.restore(state)

    def memory_bytes(self) -> int:
        return self.memory.nbytes + sum(solver.nbytes for solver in self._solvers)

    def _use(self, layers: Sequence[RandomLayer]) -> None:
        self._solvers = [
            LayerSolver(layer, is_ground, self._extractor.rows(is_ground))
            for layer, is_ground in zip(layers, (False, True), strict=True)
        ]
