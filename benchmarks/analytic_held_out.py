"""Robustness and ablation, with training sequences left out in turn. Sequence 08 is not read."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any
from unittest.mock import patch

import analytic_trials as trials
from analytic_trials import CLASSES, Labelled, Sample, Sensor, as_recorded, report

from ocl3dss_ros import Learner
from ocl3dss_ros.features.geometric.v1 import descriptors
from ocl3dss_ros.methods.analytic.v1 import method as analytic
from ocl3dss_ros.methods.specification import DecisionRule, Specification

FOLDS = (("00",), ("01", "05"), ("02", "03"), ("04", "09", "10"))
Folds = list[tuple[Learner, list[Labelled]]]


def learn(sample: Sample, seed: int, sensor: Sensor = as_recorded, **settings: Any) -> Folds:
    """For each fold, a learner of the other places, and the fold's own scans."""
    folds, places = [], sample.places()
    for fold in FOLDS:
        learner = Learner(sample.settings(seed=seed, **settings))
        learner.start_task(CLASSES)
        for (sequence, _), labelled in places.items():
            if sequence not in fold:
                learner.learn(*sensor(*labelled))
        learner.finish_task()
        folds.append((learner, [scan for key, scan in places.items() if key[0] in fold]))
    return folds


def score(folds: Folds, sensor: Sensor = as_recorded) -> float:
    counts = [
        trials.confusion(learner.predict, [sensor(*labelled) for labelled in scans])
        for learner, scans in folds
    ]
    return trials.miou(sum(counts[1:], counts[0]))


def robustness(sample: Sample, seeds: Sequence[int]) -> None:
    sensors = {
        as_recorded: "64 beams",
        trials.shifted_and_rescaled: "other height and intensity scale",
        trials.tilted: "a tilt of 5 degrees",
        trials.without_intensity: "no intensity",
        trials.half_the_beams: "32 beams",
        trials.another_lidar: "another lidar",
    }
    for teacher in (as_recorded, trials.another_lidar):
        learned = [learn(sample, seed, teacher) for seed in seeds]
        for sensor in sensors if teacher is as_recorded else (teacher, as_recorded):
            what = f"mIoU: learned on {sensors[teacher]}, run on {sensors[sensor]}"
            report(what, (score(folds, sensor) for folds in learned))


def _without(group: Callable[..., Any]) -> AbstractContextManager[Any]:
    """Its rows stay zero, so that every other feature is the same."""
    groups = descriptors.GROUPS.items()
    silent = {(lambda _: ()) if one is group else one: rows for one, rows in groups}
    return patch.object(descriptors, "GROUPS", silent)


def ablation(sample: Sample, seeds: Sequence[int]) -> None:
    learned = [learn(sample, seed) for seed in seeds]
    report("mIoU: everything", map(score, learned))
    for part, constants in {
        "smoothing": {"segment_share": 0, "window_share": 0},
        "the scan's class shares": {"prior_weight": (0, 0)},
    }.items():
        changed = Specification(decision=DecisionRule(**constants))
        with patch("ocl3dss_ros.learner.learner.CURRENT", changed):
            report(f"  without {part}", (score(learn(sample, seed)) for seed in seeds))
    with patch.object(analytic, "SCAN", analytic.SCAN._replace(variants=0, variant_share=0)):
        learned = [learn(sample, seed) for seed in seeds]
    report("  without variants", map(score, learned))
    report("  the same, on 32 beams", (score(folds, trials.half_the_beams) for folds in learned))
    for group in descriptors.GROUPS:
        if group is not descriptors.colour:
            with _without(group):
                report(f"  without {group.__name__}", (score(learn(sample, s)) for s in seeds))
    for size in (256, 2560):
        report(f"  features {size}", (score(learn(sample, s, features=size)) for s in seeds))
