"""Robustness, calibration and ablation, with training sequences left out in turn."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from ocl3dss_ros import Learner
from ocl3dss_ros.features.geometric.v2.ground import GroundLayer
from ocl3dss_ros.features.geometric.v2.raised import RaisedLayer
from ocl3dss_ros.methods.analytic import sampling
from ocl3dss_ros.methods.specification import DecisionRuleV3, SpecificationV3
from tools.drives import frames, nine_ids
from tools.scoring import Labelled, confusion, miou

from ..common.measuring import SEEDS, Seeds, report
from ..common.sample import CLASSES, LATER_FRAMES, Sample
from . import conditions

LEFT_OUT = (("00",), ("01", "05"), ("02", "03"), ("04", "09", "10"))
SMALL_LOSS = "3 lost at most"
CONDITIONS = {
    conditions.standing: ("a standing sensor's 8 scans", SMALL_LOSS),
    conditions.shaking: ("the same, with noise along every axis", SMALL_LOSS),
    conditions.ghosts: ("100 mirror returns", SMALL_LOSS),
    conditions.slope: ("a slope of 12 degrees", SMALL_LOSS),
    conditions.ramp: ("a ramp of 20 degrees", SMALL_LOSS),
    conditions.rolled: ("a roll of 7 degrees", SMALL_LOSS),
    conditions.pitched: ("a pitch of 12 degrees", ""),
    conditions.shifted_and_rescaled: ("another height and scale of intensity", ""),
    conditions.without_intensity: ("no intensity", ""),
    conditions.downsampled: ("one point in 20 cm", ""),
    conditions.half_the_beams: ("32 beams", ""),
    conditions.another_lidar: ("another lidar", ""),
}
CALIBRATION_BINS = 15


class Fold(NamedTuple):
    """A learner, the sequences that it has not seen, and their scans."""

    learner: Learner
    sequences: Sequence[str]
    scans: list[Labelled]


def robustness(folder: Path, seeds: Seeds = SEEDS) -> None:
    """Sequence 08 is only for the record: nothing is chosen by it."""
    sample = Sample(folder)
    runs = [_learn_folds(sample, seed) for seed in seeds]
    _report_losses(runs, folder / "semantickitti", "left-out sequences", "63 or more")
    report("expected calibration error", map(_calibration_error, runs), "0.05 or less", digits=3)
    learners = [sample.learner(sample.training.values(), seed) for seed in seeds]
    runs = [[Fold(learner, ["08"], sample.validation)] for learner in learners]
    _report_losses(runs, folder / "drives", "sequence 08")


def _learn_folds(sample: Sample, seed: int, **settings: Any) -> list[Fold]:
    folds = []
    for sequences in LEFT_OUT:
        taught = [scan for (name, _), scan in sample.places.items() if name not in sequences]
        scored = [scan for (name, _), scan in sample.places.items() if name in sequences]
        folds.append(Fold(sample.learner(taught, seed, **settings), sequences, scored))
    return folds


def _score(folds: list[Fold], condition: Callable[..., Labelled] = conditions.as_recorded) -> float:
    counts = (confusion(f.learner.predict, (condition(*scan) for scan in f.scans)) for f in folds)
    return miou(sum(counts))


def _report_losses(runs: list[list[Fold]], drives: Path, where: str, target: str = "") -> None:
    """`runs` has the folds of each seed, and `drives` their sequences' moving scans."""
    clean = np.array([_score(folds) for folds in runs])
    report(f"mIoU on {where}", clean, target)
    for condition, (name, most) in CONDITIONS.items():
        report(f"  lost with {name}", clean - [_score(folds, condition) for folds in runs], most)
    losses = (_loss_by_merging(folds, drives) for folds in runs)
    report("  lost with 4 moving scans merged", losses, SMALL_LOSS)


def _loss_by_merging(folds: list[Fold], drives: Path) -> float:
    apart = merged = 0
    for learner, sequences, _ in folds:
        for sequence in sequences:
            found = frames(drives, sequence)
            moving = [found[number] for number in (0, *LATER_FRAMES)]
            apart += confusion(learner.predict, ((scan, nine_ids(raw)) for scan, raw, _ in moving))
            merged += confusion(learner.predict, [conditions.merged(moving)])
    return miou(apart) - miou(merged)


def _calibration_error(folds: list[Fold]) -> float:
    """The expected calibration error of the likeliest class, over the points of the nine."""
    gaps = np.zeros(CALIBRATION_BINS)
    count = 0
    for learner, _, scans in folds:
        for scan, truth in scans:
            prediction = learner.predict(scan)
            is_scored = truth < len(CLASSES)
            chances = np.array([prediction.probability(number)[is_scored] for number in CLASSES])
            best = chances.max(axis=0)
            is_right = chances.argmax(axis=0) == truth[is_scored]
            bins = np.minimum(best * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
            gaps += np.bincount(bins, best - is_right, CALIBRATION_BINS)
            count += len(best)
    return np.abs(gaps).sum() / count


def ablation(folder: Path, seeds: Seeds = SEEDS) -> None:
    def scores(**settings: Any) -> np.ndarray:
        return np.array([_score(_learn_folds(sample, seed, **settings)) for seed in seeds])

    sample = Sample(folder)
    whole = scores()
    rules = {
        "smoothing": DecisionRuleV3(segment_share=0, window_share=0),
        "the cloud's class shares": DecisionRuleV3(prior_weight=(0, 0)),
        "the ridge on the cloud's votes": DecisionRuleV3(adaptation=0),
    }
    for name, rule in rules.items():
        changed = SpecificationV3(decision=rule)
        with patch("ocl3dss_ros.learner.learner.new_specification", return_value=changed):
            report(f"mIoU lost without {name}", whole - scores())
    with patch.object(sampling, "_VARIANTS", {None: 1.0}):
        report("mIoU lost without variants", whole - scores())
    for name in dict.fromkeys(g.__name__ for g in (*RaisedLayer.groups, *GroundLayer.groups)):
        if name != "colour":  # The sample has none.
            with _without_group(RaisedLayer, name), _without_group(GroundLayer, name):
                report(f"mIoU lost without {name}", whole - scores())
    for size in (256, 2048):
        report(f"mIoU lost with {size} features", whole - scores(features=size))


def _without_group(layer: type, name: str) -> Any:
    """A patch that leaves a group's descriptors zero, so that every other feature is the same."""
    groups = {
        (lambda _: ()) if group.__name__ == name else group: rows
        for group, rows in layer.groups.items()
    }
    return patch.object(layer, "groups", groups)
