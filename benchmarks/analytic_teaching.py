"""What late classes, clicks and merged models achieve, and what a click costs."""

import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import analytic_trials as trials
import numpy as np
from analytic_conditions import as_recorded, without_intensity
from analytic_trials import CAR, CLASSES, Sample, report

from ocl3dss_ros import OTHER, UNLABELLED, Learner
from ocl3dss_ros.core.seeds import keyed_rng

_CAR_SCANS = 5


def late_class(sample: Sample, seeds: Sequence[int]) -> None:
    """Twelve scans teach the other classes, with cars unlabelled. Then one scan teaches car."""
    scans, scored = [*sample.training.values()][::3], sample.validation()
    others = [(scan, np.where(truth == CAR, UNLABELLED, truth)) for scan, truth in scans]
    with_cars = sorted(sample.places().values(), key=lambda own: -np.sum(own[1] == CAR))
    found = np.zeros((2, len(seeds), _CAR_SCANS))
    for row, seed in enumerate(seeds):
        learner = sample.learner(others, seed)
        for column, labelled in enumerate(with_cars[:_CAR_SCANS]):
            for kind, sensor in enumerate((as_recorded, without_intensity)):
                scan, truth = sensor(*labelled)
                learner.learn(scan, np.where(truth == CAR, CAR, OTHER))
                found[kind, row, column] = trials.iou(trials.confusion(learner.predict, scored))[
                    CAR
                ]
                learner.forget("car")
    for ious, how, target in zip(found, ("", " without intensity"), (65, 60), strict=True):
        report(f"IoU of a late car{how}, the worst of five scans", ious.min(axis=1), f"{target}")
        report("  the best", ious.max(axis=1))


def clicks(sample: Sample, seeds: Sequence[int]) -> None:
    for sequence, target in (("00", "67 or more"), ("05", "")):
        scan, truth = sample.training[sequence, 0]
        later, found = [sample.training[sequence, frame] for frame in (3, 6, 9)], []
        for seed in seeds:
            learner = Learner(sample.settings(seed=seed))
            learner.start_task(CLASSES)
            for number, (name, _) in enumerate(learner.classes):
                rng = keyed_rng(seed, f"clicks on {name}")
                for point in rng.choice(np.flatnonzero(truth == number), 10):
                    learner.teach(scan, scan.xyz[point], name)
            found.append(trials.miou(trials.confusion(learner.predict, later)))
        report(f"mIoU of later scans of {sequence}, after ten clicks a class", found, target)


def click_time(sample: Sample, seeds: Sequence[int]) -> None:
    """On a model that has had scans too. It is the only part that takes no mean over seeds."""
    scan, truth = sample.training["00", 0]
    learner = sample.learner(sample.places().values(), seeds[0])
    points = iter(keyed_rng(seeds[0], "clicks").permutation(np.flatnonzero(truth < len(CLASSES))))

    def click() -> float:
        point, start = next(points), time.perf_counter()
        learner.teach(scan, scan.xyz[point], learner.classes[truth[point]].name)
        return time.perf_counter() - start

    for count in (10, 300, 3000):
        learner.start_task(CLASSES)  # Nothing is solved meanwhile.
        while len(learner.clicks) < count:
            click()
        learner.finish_task()
        median = np.median([click() for _ in range(15)])
        report(f"seconds for a click after {count}", [median], "0.25 or less", digits=3)
    start = time.perf_counter()
    learner.undo(5)
    report("seconds to delete an early one", [time.perf_counter() - start], digits=3)
    with TemporaryDirectory() as folder:
        learner.save(path := Path(folder, "model"))
        report("MB of the file", [path.stat().st_size / 1e6])
    report("MB of memory_bytes", [learner.memory_bytes / 1e6])


def merge(sample: Sample, seeds: Sequence[int]) -> None:
    scans, scored, gaps, changed = [*sample.training.values()], sample.validation(), [], []
    for seed in seeds:
        with TemporaryDirectory() as folder:
            one, first, second = (Path(folder, name) for name in ("one", "first", "second"))
            for path, own in ((one, scans), (first, scans[:17]), (second, scans[17:])):
                sample.learner(own, seed).save(path)
            whole, halves, twice = Learner.load(one), _merged(first, second), _merged(one, one)
        before, after = (trials.miou(trials.confusion(m.predict, scored)) for m in (whole, halves))
        gaps.append(after - before)
        both = [[model.predict(scan).confidence for model in (whole, twice)] for scan, _ in scored]
        changed.append(sum(np.sum(a != b) for a, b in both))
    report("mIoU of two halves merged, less that of one learner", gaps, "within 1", digits=2)
    report("points that change when a model is merged with itself", changed, "0", digits=0)


def _merged(*paths: Path) -> Learner:
    output = paths[0].with_suffix(".merged")
    command = [sys.executable, "-m", "ocl3dss_ros", "merge", *paths, "--output", output]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return Learner.load(output)
