"""Teaching by clicks, on the training sequences."""

from collections.abc import Sequence
from functools import partial

import analytic_trials as trials
import numpy as np
from analytic_trials import BUILDING, CAR, CLASSES, POLE, ROAD, SIDEWALK, TERRAIN, Sample, report

from ocl3dss_ros import Learner


def teaching(sample: Sample, seeds: Sequence[int]) -> None:
    scan, truth = sample.training["00", 0]
    later = [sample.training["00", frame] for frame in (3, 6, 9)]
    elsewhere = [labelled for key, labelled in sample.places().items() if key[0] != "00"]
    free, solid = [ROAD, SIDEWALK, TERRAIN], [CAR, BUILDING, POLE]
    mious, missed = [], []
    for seed in seeds:
        learner = Learner(sample.settings(seed=seed))
        for class_id in CLASSES:
            trials.click(learner, scan, truth == class_id, class_id, 10)
        mious.append(trials.miou(trials.confusion(learner.predict, later)))
        for class_id in set(CLASSES) - set(free):
            learner.forget(learner.classes[class_id].name)
        counts = trials.confusion(partial(learner.predict, unknown=True), elsewhere)
        missed.append(100 * counts[solid][:, free].sum() / counts[solid].sum())
    report("mIoU: 10 clicks a class on 00/0, run on its frames 3, 6 and 9", mious, "65 or more")
    report("% of car, building and pole taken for clicked ground elsewhere", missed, "under 2")


def correction(sample: Sample, seeds: Sequence[int]) -> None:
    """A run for each seed, each with another car of 00/0 mislabelled as another class."""
    scan, truth = sample.training["00", 0]
    instances = np.where(truth == CAR, sample.raw_labels("00", 0)[1], 0)
    cars = np.argsort(-np.bincount(instances)[1:]) + 1
    wrong_classes = (trials.VEGETATION, trials.FENCE, BUILDING)
    before, after, rest = [], [], []
    for seed in seeds:
        car = instances == cars[seed % 3]
        labels = np.where(car, wrong_classes[seed % 3], truth).astype(np.uint16)
        learner = Learner(sample.settings(seed=seed))
        learner.start_task(CLASSES)
        for _ in range(1000):
            learner.learn(scan, labels)
        learner.finish_task()
        first = learner.predict(scan).labels
        trials.click(learner, scan, car, CAR, 5)
        second = learner.predict(scan).labels
        before.append(100 * np.mean(first[car] == CAR))
        after.append(100 * np.mean(second[car] == CAR))
        others = (truth < len(CLASSES)) & ~car
        rest.append(
            100
            * (np.mean(second[others] == truth[others]) - np.mean(first[others] == truth[others]))
        )
    report("% of a car found after 1,000 scans that mislabel it", before)
    report("  and then five clicks", after, "corrected")
    report("  change in the % of other points that are right", rest)
