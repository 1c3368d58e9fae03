"""The analytic learner's scores: in the benchmark, and when it is taught in other ways."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ocl3dss_ros import OTHER, UNLABELLED, Learner, Settings
from ocl3dss_ros.core.seeds import keyed_rng
from tools.scoring import confusion, iou, miou

from ..common.measuring import OCL3DSS, SEEDS, Seeds, report, timed
from ..common.sample import (
    CAR,
    CLASSES,
    LATER_FRAMES,
    NAMES,
    ROAD,
    Sample,
    run_benchmark,
    sample_settings,
)
from .conditions import without_intensity


def benchmark(folder: Path, seeds: Seeds = SEEDS) -> None:
    def final(**settings: object) -> float:
        return run_benchmark(**settings)["miou"][-1]

    real = sample_settings(folder)
    runs, seconds = timed(lambda: [run_benchmark(**real, seed=seed) for seed in seeds])
    report("seconds for the whole run", seconds / len(seeds), "90 or less")
    report("final mIoU", (results["miou"][-1] for results in runs), "61 or more")
    for column, name in enumerate(runs[0]["classes"]):
        report(f"  {name}", (results["iou"][-1][column] for results in runs))
    report("MB of memory_bytes", (results["memory_bytes"] / 1e6 for results in runs), "50 or less")
    sparse = (final(**real, seed=seed, label_points=10) for seed in seeds)
    report("final mIoU, label_points 10", sparse, "52 or more")
    orders = ("standard", "easy_to_difficult", "difficult_to_easy")
    spread = np.ptp([final(**real, seed=seeds[0], order=order) for order in orders])
    report("spread of the three orders' final mIoU", spread, "0.5 or less", digits=3)
    for world in ("street", "rooms"):
        scores = (final(dataset=world, seed=seed) for seed in seeds)
        report(f"final mIoU on the synthetic {world}", scores)


def teaching(folder: Path, seeds: Seeds = SEEDS) -> None:
    sample = Sample(folder)
    for trial in (_clicks, _late_class, _unknown, _merging):
        trial(sample, seeds)


def _clicks(sample: Sample, seeds: Seeds) -> None:
    for sequence in ("00", "05"):
        scan, truth = sample.training[sequence, 0]
        later = [sample.training[sequence, frame] for frame in LATER_FRAMES]
        scores = []
        for seed in seeds:
            learner = Learner(Settings(**sample.settings, seed=seed))
            learner.start_task(CLASSES)
            for number, name in enumerate(NAMES):
                rng = keyed_rng(seed, f"clicks on {name}")
                for point in rng.choice(np.flatnonzero(truth == number), 10):
                    learner.teach(scan, scan.xyz[point], name)
            scores.append(miou(confusion(learner.predict, later)))
        report(f"mIoU of later scans of {sequence}, after ten clicks a class", scores, "65 or more")


def _late_class(sample: Sample, seeds: Seeds) -> None:
    """Twelve scans teach the other classes, with cars unlabelled. Then one scan teaches car."""
    twelve = list(sample.training.values())[::3]
    others = [(scan, np.where(truth == CAR, UNLABELLED, truth)) for scan, truth in twelve]
    most_cars = sorted(sample.places.values(), key=lambda place: -np.sum(place[1] == CAR))[:5]
    ious = np.zeros((2, len(seeds), len(most_cars)))
    for row, seed in enumerate(seeds):
        learner = sample.learner(others, seed)
        for column, labelled in enumerate(most_cars):
            for kind, (scan, truth) in enumerate((labelled, without_intensity(*labelled))):
                learner.learn(scan, np.where(truth == CAR, CAR, OTHER))
                ious[kind, row, column] = iou(confusion(learner.predict, sample.validation))[CAR]
                learner.forget("car")
    for table, how, target in zip(ious, ("", " without intensity"), ("65", "60"), strict=True):
        report(f"IoU of a late car{how}, the worst of five scans", table.min(axis=1), target)
        report("  the best", table.max(axis=1))


def _unknown(sample: Sample, seeds: Seeds) -> None:
    for rest, name in ((OTHER, "other"), (UNLABELLED, "unlabelled")):
        rows = []
        for seed in seeds:
            learner = Learner(Settings(**sample.settings, seed=seed, unknown=True))
            for class_id in (CAR, ROAD):
                learner.start_task(class_id)
                for scan, truth in sample.training.values():
                    learner.learn(scan, np.where(truth == class_id, class_id, rest), class_id)
            counts = confusion(learner.predict, sample.validation)
            recall = np.diag(counts)[:2] / counts[:2].sum(axis=1)
            rows.append((*recall, counts[2:, -1].sum() / counts[2:].sum()))
        car, road, others = 100 * np.transpose(rows)
        report(f"after car and road, the rest {name}: % of car found", car, "90 or more")
        report("  % of road found", road, "90 or more")
        report("  % of the other classes unknown", others, "85 or more")


def _merging(sample: Sample, seeds: Seeds) -> None:
    scans = list(sample.training.values())
    gaps = []
    changes = []
    for seed in seeds:
        whole = sample.learner(scans, seed)
        halves = _merged(sample.learner(scans[:17], seed), sample.learner(scans[17:], seed))
        twice = _merged(whole, whole)
        before = miou(confusion(whole.predict, sample.validation))
        gaps.append(miou(confusion(halves.predict, sample.validation)) - before)
        differ = (
            whole.predict(scan).confidence != twice.predict(scan).confidence
            for scan, _ in sample.validation
        )
        changes.append(sum(map(np.sum, differ)))
    report("mIoU of two halves merged, less that of one learner", gaps, "within 1", digits=2)
    report("points that change when a model is merged with itself", changes, "0", digits=0)


def _merged(first: Learner, second: Learner) -> Learner:
    with TemporaryDirectory() as folder:
        first.save(Path(folder, "first"))
        second.save(Path(folder, "second"))
        command = [*OCL3DSS, "merge", f"{folder}/first", f"{folder}/second"]
        subprocess.check_output([*command, "--output", f"{folder}/merged"])
        return Learner.load(Path(folder, "merged"))
