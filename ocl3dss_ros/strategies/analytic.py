"""Class-balanced ridge regression on fixed features, solved from running sums."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..models.geometric.descriptors import SIZE, describe
from ..scan import OTHER, UNLABELLED, Array, Prediction, Scan
from ..seeds import keyed_rng
from ..settings import Settings
from .method import Example, State


@dataclass(frozen=True, eq=False)
class Snapshot:
    voxel_size: float
    projection: Array
    weights: dict[int, Array]

    def __call__(self, scan: Scan, among: Sequence[int], unknown: bool) -> Prediction:
        described = describe(scan, self.voxel_size)
        nothing = np.zeros(self.projection.shape[1], np.float32)
        weights = np.stack([self.weights.get(c, nothing) for c in among], axis=1)
        scores = _project(described.values.T, self.projection) @ weights
        best = scores.max(axis=1).clip(0, 1)
        labels = np.array(among, np.uint16)[scores.argmax(axis=1)]
        if unknown:
            labels[best < 0.5] = UNLABELLED
        return Prediction(labels[described.voxels.of_finer], best[described.voxels.of_finer])


def _project(rows: Array, projection: Array) -> Array:
    return np.maximum(rows @ projection[1:] + projection[0], 0)


class Analytic:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        size = settings.features or 512
        rng = keyed_rng(settings.seed, "projection")
        self._projection = rng.normal(0, SIZE**-0.5, (SIZE + 1, size)).astype(np.float32)
        self._gram = np.zeros((size, size))
        self._sums: dict[int, Array] = {}
        self._clicks: list[dict[int, Array]] = []

    def start_task(self, classes: Mapping[int, str]) -> None:
        for class_id in classes:
            self._sums.setdefault(class_id, np.zeros(len(self._gram)))

    def update(self, batch: Sequence[Example]) -> None:
        for example in batch:
            self._add(self._gram, self._sums, self._sample(example))

    def teach(self, example: Example) -> None:
        self._clicks.append(self._sample(example))

    def undo(self) -> None:
        if not self._clicks:
            raise InputError("there is no click to undo")
        self._clicks.pop()

    def forget(self, class_id: int) -> None:
        self._sums.pop(class_id, None)
        self._clicks = [click for click in self._clicks if class_id not in click]

    def _sample(self, example: Example) -> dict[int, Array]:
        described = describe(example.scan, self._settings.voxel_size)
        rows = {}
        for c in np.unique(example.labels[example.labels < OTHER]).tolist():
            rng = keyed_rng(self._settings.seed, "analytic", c, example.key[1])
            points = rng.permutation(np.flatnonzero(example.labels == c))[:256]
            rows[c] = described.values.T[described.voxels.of_finer[points]]
        return rows

    def _add(self, gram: Array, sums: dict[int, Array], sample: dict[int, Array]) -> None:
        for c, rows in sample.items():
            features = _project(rows, self._projection).astype(np.float64)
            gram += features.T @ features / len(rows)
            sums[c] = sums.get(c, 0) + features.mean(axis=0)

    def snapshot(self) -> Snapshot:
        gram, sums = self._gram + 0.1 * np.eye(len(self._gram)), dict(self._sums)
        for click in self._clicks:
            self._add(gram, sums, click)
        solved = np.linalg.solve(gram, np.reshape([*sums.values()], (-1, len(gram))).T)
        weights = dict(zip(sums, solved.T.astype(np.float32), strict=True))
        return Snapshot(self._settings.voxel_size, self._projection, weights)

    def state(self) -> State:
        return {
            "gram": self._gram.copy(),
            "sums": {str(c): total.copy() for c, total in self._sums.items()},
            "clicks": [{str(c): rows for c, rows in click.items()} for click in self._clicks],
        }

    def restore(self, state: State) -> None:
        self._gram = np.array(state["gram"])
        self._sums = {int(c): np.array(total) for c, total in state["sums"].items()}
        self._clicks = [{int(c): rows for c, rows in click.items()} for click in state["clicks"]]

    def memory_bytes(self) -> int:
        clicks = [rows for click in self._clicks for rows in click.values()]
        return sum(array.nbytes for array in [self._gram, *self._sums.values(), *clicks])
