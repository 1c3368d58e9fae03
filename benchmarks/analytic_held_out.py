"""Robustness, calibration and ablation, with training sequences left out in turn."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache
from typing import Any
from unittest.mock import patch

import analytic_conditions as conditions
import analytic_trials as trials
import numpy as np
from analytic_conditions import as_recorded
from analytic_trials import CLASSES, Labelled, Sample, Sensor, report

from ocl3dss_ros import Learner
from ocl3dss_ros.features.geometric.v2.ground import GroundLayer
from ocl3dss_ros.features.geometric.v2.raised import RaisedLayer
from ocl3dss_ros.methods.analytic import sampling
from ocl3dss_ros.methods.specification import DecisionRuleV2, SpecificationV2

FOLDS = (("00",), ("01", "05"), ("02", "03"), ("04", "09", "10"))
Folds = list[tuple[Learner, list[Labelled]]]
CONDITIONS = {
    conditions.standing: ("a standing sensor's 8 scans", "3 lost at most"),
    conditions.shaking: ("the same, with noise along every axis", "3 lost at most"),
    conditions.ghosts: ("100 mirror returns", "3 lost at most"),
    conditions.slope: ("a slope of 12 degrees", "3 lost at most"),
    conditions.ramp: ("a ramp of 20 degrees", "3 lost at most"),
    conditions.rolled: ("a roll of 7 degrees", "3 lost at most"),
    conditions.pitched: ("a pitch of 12 degrees", ""),
    conditions.shifted_and_rescaled: ("another height and scale of intensity", ""),
    conditions.without_intensity: ("no intensity", ""),
    conditions.downsampled: ("one point in 20 cm", ""),
    conditions.half_the_beams: ("32 beams", ""),
    conditions.another_lidar: ("another lidar", ""),
}
_BINS = 15


def learn(sample: Sample, seed: int, **settings: Any) -> Folds:
    """For each fold, a learner of the other places, and the fold's own scans."""
    places = sample.places().items()
    return [
        (
            sample.learner((scan for key, scan in places if key[0] not in fold), seed, **settings),
            [scan for key, scan in places if key[0] in fold],
        )
        for fold in FOLDS
    ]


learned_once = cache(learn)


def score(folds: Folds, sensor: Sensor = as_recorded) -> float:
    counts = [
        trials.confusion(learner.predict, (sensor(*labelled) for labelled in scans))
        for learner, scans in folds
    ]
    return trials.miou(sum(counts[1:], counts[0]))


def robustness(sample: Sample, seeds: Sequence[int]) -> None:
    learned = [learned_once(sample, seed) for seed in seeds]
    drives = [
        [{key[1]: scan for key, scan in sample.training.items() if key[0] == name and key[1] < 10}
         for name in fold]
        for fold in FOLDS
    ]  # fmt: skip
    _losses(sample, learned, drives, FOLDS, "left-out sequences", "60 or more")


def robustness_on_08(sample: Sample, seeds: Sequence[int]) -> None:
    """Only for the record: nothing is chosen by it. The moving scans are those of ../drives."""
    scans = sample.validation()
    learned = [[(sample.learner(sample.training.values(), seed), scans)] for seed in seeds]
    drives = Sample(sample.folder.resolve().with_name("drives"), train="00")
    frames = dict(enumerate(drives.validation()))
    chosen = {number: frames[number] for number in (0, 3, 6, 9)}
    _losses(drives, learned, [[chosen]], [["08"]], "sequence 08", "")


def _losses(
    sample: Sample, learned: list[Folds], drives: Any, names: Any, where: str, target: str
) -> None:
    clean = np.array([score(folds) for folds in learned])
    report(f"mIoU on {where}", clean, target)
    for sensor, (name, most) in CONDITIONS.items():
        report(f"  lost with {name}", clean - [score(folds, sensor) for folds in learned], most)

    def on(clouds: list[list[Labelled]]) -> Any:
        pairs = (zip((learner for learner, _ in folds), clouds, strict=True) for folds in learned)
        return np.array([score([*folds]) for folds in pairs])

    apart = [[scan for frames in fold for scan in frames.values()] for fold in drives]
    sequences = sample.folder / "sequences"
    joined = [
        [conditions.merged(sequences / name, frames) for name, frames in zip(*fold, strict=True)]
        for fold in zip(names, drives, strict=True)
    ]
    report("  lost with 4 moving scans merged", on(apart) - on(joined), "3 lost at most")


def calibration(sample: Sample, seeds: Sequence[int]) -> None:
    """The expected calibration error of the likeliest class, over the points of the nine."""
    errors = []
    for seed in seeds:
        gaps, count = np.zeros(_BINS), 0
        for learner, scans in learned_once(sample, seed):
            for scan, truth in scans:
                prediction, scored = learner.predict(scan), truth < len(CLASSES)
                chances = np.array([prediction.probability(number)[scored] for number in CLASSES])
                best, is_right = chances.max(axis=0), chances.argmax(axis=0) == truth[scored]
                bins = np.minimum(best * _BINS, _BINS - 1).astype(int)
                gaps, count = gaps + np.bincount(bins, best - is_right, _BINS), count + len(best)
        errors.append(np.abs(gaps).sum() / count)
    report("expected calibration error", errors, "0.05 or less", digits=3)


def _without(name: str) -> ExitStack:
    """The group's rows stay zero, so that every other feature is the same."""
    stack = ExitStack()
    for layer in (RaisedLayer, GroundLayer):
        groups: dict[Callable[..., Any], int] = {
            (lambda _: ()) if group.__name__ == name else group: rows
            for group, rows in layer.groups.items()
        }
        stack.enter_context(patch.object(layer, "groups", groups))
    return stack


def ablation(sample: Sample, seeds: Sequence[int]) -> None:
    whole = np.array([score(learned_once(sample, seed)) for seed in seeds])

    def lost(what: str, **settings: Any) -> None:
        report(f"mIoU lost {what}", whole - [score(learn(sample, s, **settings)) for s in seeds])

    for part, constants in {
        "smoothing": {"segment_share": 0, "window_share": 0},
        "the cloud's class shares": {"prior_weight": (0, 0)},
    }.items():
        changed = SpecificationV2(decision=DecisionRuleV2(**constants))
        with patch("ocl3dss_ros.learner.learner.new_specification", return_value=changed):
            lost(f"without {part}")
    with patch.object(sampling, "_VARIANTS", {None: 1.0}):
        lost("without variants")
    for name in dict.fromkeys(g.__name__ for g in (*RaisedLayer.groups, *GroundLayer.groups)):
        if name != "colour":
            with _without(name):
                lost(f"without {name}")
    for size in (256, 2048):
        lost(f"with {size} features", features=size)
