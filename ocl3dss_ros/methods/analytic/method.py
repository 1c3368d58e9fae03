"""Ridge regression on fixed features for each pair of classes, from a bounded sample of each.

The sample does not depend on order, so nothing is forgotten. See docs/reference/learner.md.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from ...core.scan import OTHER, Labels, Scan
from ...features.extractor import TiledExtractor
from ...native.threads import keep_freed_memory
from ...settings import Settings, robot_name, thread_count
from ...settings.presets import FEATURES
from ..method import CAMERA, LABELS, Example, ObstaclePriors, State
from ..specification import DecisionRuleV2, WithSamples
from .memory import Memory, Source, SourceKind
from .predictor import AnalyticPredictor, known_probability
from .projection import RandomLayer
from .samples import ClassSamples
from .sampling import Sampler
from .solver import PairSolver
from .v2.solver import SolverV2

_FEWEST_UNITS = 256  # Of a layer, unless `features` is lower still.


class Analytic:
    """The default method. Its predictions follow from its memory alone, however that came about."""

    def __init__(
        self,
        settings: Settings,
        specification: WithSamples,
        extractor: TiledExtractor | None = None,
    ) -> None:
        keep_freed_memory()
        self.memory = Memory()
        self._threads = thread_count(settings)
        self._robot = robot_name(settings)
        self._rule = specification.decision
        self._extractor = extractor or specification.make_extractor(settings.voxel_size)
        self._sampler = Sampler(self._extractor, settings.voxel_size, settings.seed, self._threads)
        layers = _draw_layers(settings, self._extractor, specification.version)
        self._solver = self._solver_for(layers)

    def start_task(self, classes: Mapping[int, str]) -> None:
        """A class needs no room until its first label."""

    def update(self, batch: Sequence[Example]) -> None:
        for example in batch:
            if (example.labels < OTHER).any():
                self.learn_apart(example.scan, example.labels, LABELS)

    def learn_apart(self, scan: Scan, labels: Labels, source: str) -> None:
        """Learn a scan into a source, all of which can be taken back."""
        kind: SourceKind = "camera" if source == CAMERA else "scans"
        name = "" if source in (LABELS, CAMERA) else source
        for class_id, samples in self._sampler.of_scan(scan, labels, source):
            self.memory.add_scan(Source(class_id, kind, samples, self._robot, name=name))

    def teach(self, example: Example, *other_views: Example) -> None:
        """Learn a click on one point, which spreads, or on a mark or an object, which does not."""
        self.memory.add_click(example.classes[0], self.samples_of(example, *other_views))

    def samples_of(self, example: Example, *other_views: Example) -> ClassSamples:
        points = np.flatnonzero(example.labels < OTHER)
        if len(points) == 1:
            return self._sampler.of_click(example.scan, int(points[0]))
        return self._sampler.of_selection([example, *other_views])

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
        solution = self._solver.solve(taught)
        priors = ObstaclePriors(
            free_heights={class_id: each.free_height for class_id, each in taught.items()},
            untaught_probability=float(known_probability(np.zeros(1), True, solution.rule)[0]),
        )
        sources = [source for each in taught.values() for source in each.sources]
        positives = [source.positives for source in sources]
        backgrounds = [source.background for source in sources]
        return AnalyticPredictor(
            self._extractor, solution, self._threads, [*taught], priors, positives, backgrounds
        )

    def state(self) -> State:
        # The layers are saved because another NumPy may draw other numbers from the same seed.
        layers = [layer._asdict() for layer in self._solver.layers]
        return {"layers": layers, **self.memory.state()}

    def restore(self, state: State) -> None:
        if "layers" in state:  # An upgrade has none, nor a start with other `features`.
            self._solver = self._solver_for([RandomLayer(**each) for each in state["layers"]])
        self.memory = Memory.restored(state)

    def memory_bytes(self) -> int:
        return self.memory.nbytes + self._solver.nbytes

    def _solver_for(self, layers: Sequence[RandomLayer]) -> PairSolver | SolverV2:
        if isinstance(self._rule, DecisionRuleV2):
            return SolverV2(layers, self._extractor, self._rule, self._threads)
        return PairSolver(layers, self._extractor, self._rule, self._threads)


def _draw_layers(settings: Settings, extractor: TiledExtractor, version: int) -> list[RandomLayer]:
    """The random units of the raised layer, and of the ground, which has fewer descriptors."""
    total = settings.features or FEATURES
    # A ridge for two classes needs half as many as one for all, if each reads more.
    raised, width = (total - total // 4, 4) if version == 2 else (3 * total // 8, 6)
    sizes = [max(size, min(total, _FEWEST_UNITS)) for size in (raised, total // 4)]
    if extractor.rows(False).kinds:  # The network has done most of the work.
        sizes = [max(total // share, _FEWEST_UNITS // 2) for share in (4, 8)]
    return [
        RandomLayer.draw(settings.seed, is_ground, extractor.rows(is_ground), size, width)
        for is_ground, size in zip((False, True), sizes, strict=True)
    ]
