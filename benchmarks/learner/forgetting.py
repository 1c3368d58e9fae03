"""What later classes and clicks do to what the analytic learner knew."""

from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from ocl3dss_ros import UNLABELLED, Learner, Scan, Settings
from ocl3dss_ros.core.seeds import keyed_rng
from tools.scoring import Labelled, confusion, iou, miou

from ..common.measuring import SEEDS, Seeds, report, seconds_of, timed
from ..common.sample import CLASSES, NAMES, Sample

CLASS_COUNTS = (50, 100, 200)
PATCH_SIZE = 4  # In metres.
MIN_PATCH_POINTS = 50
HALVES = (("00", "01", "02", "04"), ("03", "05", "09", "10"))


def forgetting(folder: Path, seeds: Seeds = SEEDS) -> None:
    """The nine are learned from 18 scans. Each further class is a patch of other things."""
    sample = Sample(folder)
    scans = list(sample.training.values())
    rows = []
    for seed in seeds:
        nine, learner = (
            Learner(Settings(dataset="none", backbone="geometric", seed=seed)) for _ in range(2)
        )
        for each in (nine, learner):
            with each.open_task():
                for scan, truth in scans[::2]:
                    each.learn(scan, truth)
        before = miou(confusion(nine.predict, sample.validation))
        row = [before]
        patches = _patches(scans, seed)
        for count in CLASS_COUNTS:
            with learner.open_task():
                for class_id, (scan, mask) in enumerate(
                    islice(patches, count - len(learner.learned)), len(learner.learned)
                ):
                    learner.learn(scan, np.where(mask, class_id, UNLABELLED))
            for among in (CLASSES, None):
                predict = partial(learner.predict, among=among)
                row.append(before - miou(confusion(predict, sample.validation)))
        times = [[seconds_of(m.predict, scan) for m in (nine, learner)] for scan, _ in scans]
        few, many = np.median(times, axis=0)
        scan, _ = scans[0]
        _, click = timed(learner.teach, scan, scan.xyz[0], "one more")
        rows.append([*row, many / few, click, learner.memory_bytes / 1e6])
    columns = iter(np.transpose(rows))
    report("mIoU of the nine", next(columns))
    for count in CLASS_COUNTS:
        report(f"lost at {count} classes, among the nine", next(columns), "0.5 or less", digits=2)
        report("  among all", next(columns), "3 or less" if count == 100 else "")
    report("a prediction's time then, over that with nine", next(columns), "3 or less", digits=2)
    report("seconds for a click on a new class", next(columns), digits=2)
    report("MB of memory_bytes", next(columns))


def _patches(scans: list[Labelled], seed: int) -> Iterator[tuple[Scan, np.ndarray]]:
    """Squares of points that are in none of the nine, from each scan in turn."""
    rng = keyed_rng(seed, "patches")
    for scan, truth in cycle(scans):
        is_other = truth >= len(CLASSES)
        centre = scan.xyz[rng.choice(np.flatnonzero(is_other)), :2]
        mask = is_other & (np.abs(scan.xyz[:, :2] - centre) < PATCH_SIZE / 2).all(axis=1)
        if mask.sum() >= MIN_PATCH_POINTS:
            yield scan, mask


def harm(folder: Path, seeds: Seeds = SEEDS) -> None:
    """Half of the sequences teach. One error of each class is clicked in a place of the others."""
    sample = Sample(folder)
    means = []
    for seed in seeds:
        trials = []
        for taught, unseen in (HALVES, HALVES[::-1]):
            scans = [scan for (name, _), scan in sample.training.items() if name in taught]
            learner = sample.learner(scans, seed)
            places = {key: scan for key, scan in sample.places.items() if key[0] in unseen}
            for key, place in places.items():
                others = [scan for (name, _), scan in places.items() if name != key[0]]
                trials.append(_click_errors(learner, place, others, keyed_rng(seed, str(key))))
        means.append(np.mean(trials, axis=0))
    worst, elsewhere, here, held = np.transpose(means)
    report("IoU that the worst class loses in other places", worst, "4 or less")
    report("mIoU gained there", elsewhere)
    report("mIoU gained on the clicked scan", here)
    report("% of the clicked points that become right", held)


def _click_errors(
    learner: Learner, place: Labelled, others: list[Labelled], rng: np.random.Generator
) -> tuple[float, ...]:
    scan, truth = place
    before = confusion(learner.predict, others)
    before_here = miou(confusion(learner.predict, [place]))
    is_wrong = learner.predict(scan).labels != truth
    errors = [np.flatnonzero(is_wrong & (truth == number)) for number in CLASSES]
    points = [rng.choice(each) for each in errors if len(each)]
    with learner.editing():
        for point in points:
            learner.teach(scan, scan.xyz[point], NAMES[truth[point]])
    after = confusion(learner.predict, others)
    gained_here = miou(confusion(learner.predict, [place])) - before_here
    held = 100 * np.mean(learner.predict(scan).labels[points] == truth[points])
    with learner.editing():
        for _ in points:
            learner.undo()
    return (iou(before) - iou(after)).max(), miou(after) - miou(before), gained_here, held
