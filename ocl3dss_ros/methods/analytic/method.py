"""Class-balanced ridge regression on fixed features, solved from a bounded sample of each class.

The sample does not depend on order, so nothing is forgotten. See docs/reference/learner.md.
"""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from ...core.scan import OTHER, Labels, Scan
from ...features.extractor import TiledExtractor
from ...native.threads import keep_freed_memory
from ...settings import Settings, robot_name, thread_count
from ...settings.presets import FEATURES
from ..method import Example, ObstaclePriors, State
from ..specification import SpecificationV2
from .linear_algebra import in_parallel
from .memory import Memory
from .predictor import AnalyticPredictor, known_probability
from .projection import RandomLayer
from .samples import ClassSamples
from .sampling import Sampler
from .solver import LayerSolver, calibrated, cautious
from .weighing import overruled

_FEWEST_UNITS = 256  # Of a layer, unless `features` is lower still.


class Analytic:
    """The default method. Its predictions follow from its memory alone, however that came about."""

    def __init__(
        self,
        settings: Settings,
        specification: SpecificationV2,
        extractor: TiledExtractor | None = None,
    ) -> None:
        keep_freed_memory()
        self.memory = Memory()
        self._threads = thread_count(settings)
        self._robot = robot_name(settings)
        self._rule = specification.decision
        self._extractor = extractor or specification.make_extractor(settings.voxel_size)
        self._sampler = Sampler(self._extractor, settings.voxel_size, settings.seed, self._threads)
        self._solvers = []
        total = settings.features or FEATURES
        # The ground has fewer descriptors and fewer classes, so a quarter of the units serves it.
        for is_ground, share in ((False, total - total // 4), (True, total // 4)):
            rows = self._extractor.rows(is_ground)
            size = max(share, min(total, _FEWEST_UNITS))
            layer = RandomLayer.draw(settings.seed, is_ground, rows, size)
            self._solvers.append(LayerSolver(layer, is_ground, rows))

    def start_task(self, classes: Mapping[int, str]) -> None:
        """A class needs no room until its first label."""

    def update(self, batch: Sequence[Example]) -> None:
        for example in batch:
            if (example.labels < OTHER).any():
                for class_id, samples in self._sampler.of_scan(example.scan, example.labels):
                    self.memory.add_scan(class_id, samples, "scans", self._robot)

    def learn_from_camera(self, scan: Scan, labels: Labels) -> None:
        """As `update`, but kept apart, so that all of it can be taken back."""
        for class_id, samples in self._sampler.of_scan(scan, labels, by_camera=True):
            self.memory.add_scan(class_id, samples, "camera", self._robot)

    def teach(self, example: Example) -> None:
        """Learn a click on one point, which spreads, or a box round several, which does not."""
        points = np.flatnonzero(example.labels < OTHER)
        if len(points) == 1:
            samples = self._sampler.of_click(example.scan, int(points[0]))
        else:
            samples = self._sampler.of_box(example.scan, example.labels)
        self.memory.add_click(example.classes[0], samples)

    def click(self, index: int) -> ClassSamples:
        return self.memory.clicks[index].samples

    def redo(self, index: int, click: ClassSamples, class_id: int) -> None:
        self.memory.add_click(class_id, click, index)

    def undo(self, index: int) -> None:
        self.memory.drop_click(index)

    def forget(self, class_id: int) -> None:
        self.memory.drop_class(class_id)

    def snapshot(self) -> AnalyticPredictor:
        taught = self.memory.taught()
        left_out = overruled(taught, self._extractor, self._rule)
        solve = partial(LayerSolver.solve, taught=taught, left_out=left_out, rule=self._rule)
        layers = in_parallel(solve, self._solvers if taught else [], self._threads)
        layers = calibrated(layers, taught, self._rule)
        rule = cautious(self._rule, taught)
        priors = ObstaclePriors(
            free_heights={class_id: each.free_height for class_id, each in taught.items()},
            untaught_probability=float(known_probability(np.zeros(1), True, rule)[0]),
        )
        positives = [source.positives for each in taught.values() for source in each.sources]
        return AnalyticPredictor(
            self._extractor, rule, self._threads, [*taught], layers, priors, positives
        )

    def state(self) -> State:
        # The layers are saved because another NumPy may draw other numbers from the same seed.
        return {"layers": [s.layer._asdict() for s in self._solvers], **self.memory.state()}

    def restore(self, state: State) -> None:
        if "layers" in state:  # A start with other `features` has none.
            self._solvers = [
                LayerSolver(RandomLayer(**arrays), is_ground, self._extractor.rows(is_ground))
                for arrays, is_ground in zip(state["layers"], (False, True), strict=True)
            ]
        self.memory = Memory.restored(state)

    def memory_bytes(self) -> int:
        return self.memory.nbytes + sum(solver.regression.nbytes for solver in self._solvers)
