"""The analytic learner in new places: after more and more of them, and with other lidars."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from ocl3dss_ros import UNLABELLED, Learner, Scan, Settings
from ocl3dss_ros.core.seeds import keyed_rng
from tools.scoring import Labelled, confusion, miou

from ..common.measuring import SEEDS, Seeds, report
from ..common.sample import NAMES, TRAINING, Sample

PLACE_COUNTS = (1, 2, 3, 5, 7)
SQUARE = 12  # In metres: of the chessboard that parts a single scene into two halves.
# What the nine are in each data set, where that differs.
PANDASET = {"fence": "object", "trunk": "vegetation", "terrain": "ground", "pole": "object"}
NUSCENES = dict.fromkeys(("building", "fence", "pole"), "manmade")
NUSCENES |= dict.fromkeys(("trunk", "terrain"), "vegetation")
OTHER_LIDARS = {"pandaset_spinning": PANDASET, "pandaset_forward": PANDASET, "nuscenes": NUSCENES}


def places(folder: Path, seeds: Seeds = SEEDS) -> None:
    """Each training sequence is scored in turn, after one scan each of more and more others."""
    sample = Sample(folder)
    scores = []
    for seed in seeds:
        counts = dict.fromkeys(PLACE_COUNTS, 0)
        for left_out in TRAINING:
            scored = [scan for (name, _), scan in sample.places.items() if name == left_out]
            order = keyed_rng(seed, left_out).permutation([s for s in TRAINING if s != left_out])
            learner = Learner(Settings(**sample.settings, seed=seed, batch_size=1))
            for count, name in enumerate(order, start=1):
                learner.learn(*sample.training[name, 0])
                if count in counts:
                    counts[count] += confusion(learner.predict, scored)
        scores.append([*map(miou, counts.values())])
    for count, values in zip(PLACE_COUNTS, np.transpose(scores), strict=True):
        report(f"mIoU after {count} places", values, "rising")


def lidars(folder: Path, seeds: Seeds = SEEDS) -> None:
    """Other lidars' scans, after the sample's, and after the other half of their own scene."""
    sample = Sample(folder)
    learners = [sample.learner(sample.training.values(), seed) for seed in seeds]
    for name, renamed in OTHER_LIDARS.items():
        scores = (_transferred(each, folder / "elsewhere" / name, renamed) for each in learners)
        report(f"mIoU on {name}, after the sample", scores)
    for name in ("pandaset_spinning", "pandaset_forward", "rellis"):
        labelled = next(_read(folder / "elsewhere" / name))
        report(f"mIoU on {name}, by halves", (_by_halves(*labelled, seed) for seed in seeds))


def _read(folder: Path) -> Iterator[Labelled]:
    for file in sorted(folder.glob("*.npy")):
        points = np.load(file)
        xyz = np.column_stack([points[axis] for axis in "xyz"])
        yield Scan(xyz, points["intensity"]), points["label"]


def _transferred(learner: Learner, folder: Path, renamed: Mapping[str, str]) -> float:
    """The mIoU over the classes that the nine become. Points of any other are not scored."""
    theirs = (folder / "classes.txt").read_text().split()
    ids = np.array([theirs.index(renamed.get(name, name)) for name in NAMES])
    pairs = [(truth, ids[learner.predict(scan).labels]) for scan, truth in _read(folder)]
    truth, labels = np.hstack(pairs)
    is_scored = np.isin(truth, ids)
    return _mean_iou(truth[is_scored], labels[is_scored])


def _by_halves(scan: Scan, truth: np.ndarray, seed: int) -> float:
    is_black = np.floor(scan.xyz[:, :2] / SQUARE).sum(axis=1) % 2 == 0
    labels = np.empty_like(truth)
    for half in (is_black, ~is_black):
        learner = Learner(Settings(dataset="none", backbone="geometric", seed=seed, batch_size=1))
        learner.learn(scan, np.where(half, truth, UNLABELLED))
        labels[~half] = learner.predict(scan).labels[~half]
    return _mean_iou(truth[truth != UNLABELLED], labels[truth != UNLABELLED])


def _mean_iou(truth: np.ndarray, labels: np.ndarray) -> float:
    masks = ((truth == number, labels == number) for number in np.unique(truth))
    return 100 * float(np.mean([np.sum(a & b) / np.sum(a | b) for a, b in masks]))
