"""Teaching the yard to a new analytic learner, and looking at the result."""

import numpy as np
from model_files import small
from yard import CLASSES, yard

from ocl3dss_ros import OTHER

NAMES = ("paving", "wall", "bush", "crate")
SCAN, TRUTH = yard(9)


def fresh(**values):
    return small(**{"features": 128, "classes": ",".join(NAMES), **values})


def keeping(truth, classes, rest=OTHER):
    return np.where(np.isin(truth, classes), truth, rest)


def learned(classes=CLASSES, rest=OTHER, seeds=(0, 1), **values):
    learner = fresh(**values)
    for scan, truth in map(yard, seeds):
        learner.learn(scan, keeping(truth, classes, rest))
    return learner


def click(learner, class_id, number=0):
    return learner.teach(SCAN, SCAN.xyz[class_id == TRUTH][number], NAMES[class_id])


def outcome(learner, scan=SCAN):
    prediction = learner.predict(scan, unknown=True)
    return prediction.labels.tobytes(), prediction.confidence.tobytes()


def least_recall(learner, classes=CLASSES, scan=SCAN, unknown=False):
    labels = learner.predict(scan, unknown=unknown).labels
    return min(np.mean(labels[number == TRUTH] == number) for number in classes)
