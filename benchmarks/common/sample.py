"""The real sample: as a data set, and as places that are taught and scored."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from ocl3dss_ros import UNLABELLED, Learner, Scan, Settings
from ocl3dss_ros.benchmark.run import run
from ocl3dss_ros.core.scan import Array
from ocl3dss_ros.datasets import open_dataset
from tools.drives import NINE, frames, nine_ids
from tools.scoring import Labelled, confusion, miou

NAMES = list(NINE)
CLASSES = range(len(NINE))
CAR = NAMES.index("car")
ROAD = NAMES.index("road")
TRAINING = ("00", "01", "02", "03", "04", "05", "09", "10")
LATER_FRAMES = (3, 6, 9)  # They nearly repeat frame 0. Every other frame is of a new place.


def sample_settings(folder: Path, **changes: Any) -> dict[str, Any]:
    """The settings that train on the sample's training sequences, and score on 08."""
    splits = {"train_split": ",".join(TRAINING), "val_split": "08"}
    return {"dataset": "semantickitti", "data": folder / "semantickitti", **splits, **changes}


def run_benchmark(**settings: Any) -> dict[str, Any]:
    with TemporaryDirectory() as output:
        return run(Settings(**settings, output=output))


class Sample:
    """The sample's scans. Those of `training` and `places` are by sequence and frame."""

    def __init__(self, folder: Path, **splits: Any) -> None:
        self.settings = sample_settings(folder, **splits)
        dataset = open_dataset(Settings(**self.settings))
        self.training = {(s.domain, int(s.name)): dataset.read(s) for s in dataset.train}
        self.places = {key: s for key, s in self.training.items() if key[1] not in LATER_FRAMES}
        self.validation = [dataset.read(scene) for scene in dataset.val]

    def learner(self, scans: Iterable[Labelled], seed: int, **changes: Any) -> Learner:
        """A learner of all the classes at once, which gives what a stream of these scans gives."""
        learner = Learner(Settings(**self.settings, seed=seed, **changes))
        learner.start_task(CLASSES)
        for scan, truth in scans:
            learner.learn(scan, truth)
        learner.finish_task()
        return learner


class Place(NamedTuple):
    """The scan that is clicked on, and those of the next second, if there are any."""

    name: str
    first: Labelled
    later: list[Labelled]

    @property
    def sequence(self) -> str:
        return self.name.partition("/")[0]

    @property
    def last(self) -> Labelled:
        return self.later[-1] if self.later else self.first

    @property
    def classes(self) -> list[int]:
        _, truth = self.first
        return [number for number in CLASSES if (truth == number).any()]


def places_in(folder: Path, sequences: Iterable[str]) -> Iterator[Place]:
    for sequence in sequences:
        found = frames(folder / "semantickitti", sequence)
        if sequence == "08":  # The sample lacks its frames 3 and 6.
            found |= frames(folder / "drives", sequence)
        scans = {number: (frame.scan, nine_ids(frame.raw)) for number, frame in found.items()}
        yield Place(sequence, scans[0], [scans[number] for number in LATER_FRAMES])
        for number in sorted(scans):
            if number > LATER_FRAMES[-1]:
                yield Place(f"{sequence}/{number}", scans[number], [])


def chosen_places(folder: Path, sequences: Sequence[str]) -> tuple[list[Place], list[Place]]:
    """The places of these sequences, and those together with the training places."""
    every = list(places_in(folder, sorted({*TRAINING, *sequences})))
    return [place for place in every if place.sequence in sequences], every


def closed_confusion(learner: Learner, scans: Iterable[Labelled]) -> Array:
    """The confusion with unknown off."""
    return confusion(partial(learner.predict, unknown=False), scans)


def score(learner: Learner, scans: Iterable[Labelled]) -> float:
    """The mIoU with unknown off, of a learner that numbers the classes as it meets them."""
    names = [info.name for info in learner.classes]
    names += [name for name in NAMES if name not in names]
    ids = np.array([*map(names.index, NAMES), UNLABELLED])
    renumbered = [(scan, ids[np.minimum(truth, len(NAMES))]) for scan, truth in scans]
    return miou(closed_confusion(learner, renumbered))


def tiled(folder: Path, copies: int) -> Scan:
    """Copies of a real scan side by side, as in a map."""
    points = as_table(frames(folder / "semantickitti", "00")[0].scan)
    shifts = [(100 * (copy % 7), 100 * (copy // 7), 0, 0) for copy in range(copies)]
    points = np.concatenate([points + shift for shift in shifts])
    return Scan(points[:, :3], points[:, 3])


def height_bands(scan: Scan, classes: int) -> Array:
    """Made-up labels: the points in equal shares, by their height."""
    ranks = scan.xyz[:, 2].argsort().argsort()
    return ranks * classes // len(scan)


def as_table(scan: Scan) -> Array:
    """The rows x, y, z and intensity, as in KITTI's files."""
    return np.column_stack([scan.xyz, scan.intensity])
