"""What the analytic learner's benchmarks share: the sample, scoring, and their arguments."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

import numpy as np

from ocl3dss_ros import Learner, Scan, Settings
from ocl3dss_ros.core.scan import Array, Labels, Prediction
from ocl3dss_ros.datasets import open_dataset

Labelled = tuple[Scan, Labels]
Sensor = Callable[[Scan, Labels], Labelled]
CLASSES = range(9)
CAR, ROAD = CLASSES[:2]
TRAINING = "00,01,02,03,04,05,09,10"


class Sample:
    """The real scans, by sequence and frame."""

    def __init__(self, folder: Path, train: str = TRAINING) -> None:
        self.folder, self._train = folder, train
        self._dataset = open_dataset(self.settings())
        self.training = {
            (s.domain, int(s.name)): self._dataset.read(s) for s in self._dataset.train
        }

    def settings(self, **changes: object) -> Settings:
        return Settings(
            dataset="semantickitti", data=self.folder, train_split=self._train, **changes
        )

    def learner(self, scans: Iterable[Labelled], seed: int, **changes: object) -> Learner:
        learner = Learner(self.settings(seed=seed, **changes))
        learner.start_task(CLASSES)
        for labelled in scans:
            learner.learn(*labelled)
        learner.finish_task()
        return learner

    def validation(self) -> list[Labelled]:
        return [self._dataset.read(scene) for scene in self._dataset.val]

    def places(self) -> dict[tuple[str, int], Labelled]:
        """One scan of each place: frames 3, 6 and 9 nearly repeat frame 0."""
        return {key: scan for key, scan in self.training.items() if key[1] not in (3, 6, 9)}


def confusion(predict: Callable[[Scan], Prediction], scans: Iterable[Labelled]) -> Array:
    """A row for each true class, and a column for each predicted one; the last is unknown."""
    size = len(CLASSES)
    counts = np.zeros(size * (size + 1))
    for scan, truth in scans:
        scored = truth < size
        cells = truth[scored] * (size + 1) + np.minimum(predict(scan).labels[scored], size)
        counts += np.bincount(cells, minlength=len(counts))
    return counts.reshape(size, size + 1)


def iou(counts: Array) -> Array:
    hits = np.diag(counts)
    return 100 * hits / np.maximum(counts.sum(axis=1) + counts.sum(axis=0)[:-1] - hits, 1)


def miou(counts: Array) -> float:
    """Over the classes that have any point."""
    return float(iou(counts)[counts.any(axis=1)].mean())


def report(what: str, values: Iterable[float], target: str = "", digits: int = 1) -> None:
    values = list(values)
    each = ", ".join(f"{value:.{digits}f}" for value in values)
    print(f"{what:<62}{np.mean(values):7.{digits}f}  ({each})  {target}".rstrip(), flush=True)


def parse_with_parts(parser: ArgumentParser, parts: Collection[str]) -> Namespace:
    """The command line, with the seeds and the names of the parts to run."""
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: {', '.join(parts)}")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    if stray := set(arguments.parts) - set(parts):
        parser.error(f"unknown part '{min(stray)}': choose from {', '.join(parts)}")
    arguments.parts = arguments.parts or [*parts]
    return arguments
