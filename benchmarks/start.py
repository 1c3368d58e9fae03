"""The figures of the starter on real scans: alone, with clicks, and for obstacles."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from ocl3dss_ros import Learner, Scan
from ocl3dss_ros.core.scan import Array, Labels
from ocl3dss_ros.core.seeds import keyed_rng
from tools.drives import frames, is_of
from tools.scoring import Labelled, confusion, iou, miou

from .common.driving import FREE, OBJECTS, drive_truth, live_learner, marked, read_drive
from .common.measuring import SEEDS, Seeds, percent, report
from .common.sample import (
    LATER_FRAMES,
    NAMES,
    TRAINING,
    Sample,
    chosen_places,
    closed_confusion,
    places_in,
    score,
)

CLICKS = 3
PERSON_IDS = (30, 254)
MIN_POINTS = 200  # Of a class in a scan, for a trial on that class alone.


def _starter() -> Learner:
    return live_learner(threads=1, start_from="street")


def _labels(learner: Learner, scan: Scan) -> Labels:
    return learner.predict(scan, unknown=False).labels


def _click(learner: Learner, scan: Scan, mask: Array, name: str, rng: np.random.Generator) -> Array:
    """Teach a few random points of the mask, and return them."""
    points = rng.choice(np.flatnonzero(mask), CLICKS)
    for point in points:
        learner.teach(scan, scan.xyz[point], name)
    return points


def _with_fewer_beams(scan: Scan, truth: Labels, step: int) -> Labelled:
    """One beam in `step`. KITTI stores a scan beam by beam, each from straight ahead."""
    azimuths = np.arctan2(scan.xyz[:, 1], scan.xyz[:, 0]) % (2 * np.pi)
    kept = np.flatnonzero(np.cumsum(np.diff(azimuths, prepend=0) < -np.pi) % step == 0)
    return scan[kept], truth[kept]


def alone(folder: Path, sequences: Sequence[str] = TRAINING) -> None:
    """One scan of each place is scored. Any answer outside the nine classes is an error."""
    learner = _starter()
    scans = [place.first for place in places_in(folder, sequences)]
    counts = closed_confusion(learner, scans)
    report(f"mIoU of {len(scans)} places, with all of the model's classes", miou(counts), "61")
    for name, value in zip(NAMES, iou(counts), strict=True):
        report(f"  {name}", value)
    among_nine = partial(learner.predict, among=NAMES, unknown=False)
    report("among the nine", miou(confusion(among_nine, scans)))
    report("with unknown as an error", miou(confusion(learner.predict, scans)))
    report("each place by itself", (score(learner, [labelled]) for labelled in scans))
    for step in (2, 4):
        thinned = [_with_fewer_beams(scan, truth, step) for scan, truth in scans]
        report(f"with {64 // step} beams", score(learner, thinned))
    report("without intensity", score(learner, [(Scan(scan.xyz), truth) for scan, truth in scans]))

    firsts = [
        frame
        for sequence in sequences
        for number, frame in frames(folder / "semantickitti", sequence).items()
        if number not in LATER_FRAMES
    ]
    raw = np.concatenate([frame.raw for frame in firsts]) & 0xFFFF
    called = np.concatenate([_labels(learner, frame.scan) for frame in firsts])
    person = [info.name for info in learner.classes].index("person")
    found = (called == person) & (raw > 1)  # Ids 0 and 1 are unlabelled points and outliers.
    true = np.isin(raw, PERSON_IDS)
    if true.any():
        report(f"% of people's {true.sum()} points found", percent(found[true]), "70")
        report("% of person that is right", percent(true[found]), "50")


def labels(folder: Path) -> None:
    """The starter learns the labels of the training sequences, and is scored on 08."""
    sample = Sample(folder)
    for title, start in (("the starter", "street"), ("nothing", None)):
        learner = live_learner(start_from=start, classes=",".join(NAMES))
        with learner.editing():
            for scan, truth in sample.training.values():
                learner.learn(scan, truth)
            learner.finish_task()
        report(
            f"mIoU on 08, from {title}", score(learner, sample.validation), "65" if start else ""
        )


def clicks(folder: Path, sequences: Sequence[str] = TRAINING, seeds: Seeds = SEEDS) -> None:
    places, every = chosen_places(folder, sequences)
    taught = [place for place in places if place.later]
    print(f"mIoU with {CLICKS} random clicks a class, in {', '.join(p.name for p in taught)}")
    scores: dict[str, Array] = defaultdict(lambda: np.zeros((len(taught), len(seeds))))
    for (row, place), (column, seed) in product(enumerate(taught), enumerate(seeds)):
        scan, truth = place.first
        # Another place of the same sequence may be the same street.
        elsewhere = [other.first for other in every if other.sequence != place.sequence]
        trials = {
            "the starter and clicks": (_starter(), place.classes),
            "clicks from nothing": (live_learner(threads=1, seed=seed), place.classes),
            "the starter alone": (_starter(), []),
        }
        for how, (learner, clicked_classes) in trials.items():
            rng = keyed_rng(seed, f"clicks on {place.name}")
            for number in clicked_classes:
                _click(learner, scan, truth == number, NAMES[number], rng)
            scores[f"{how}, on that street"][row, column] = score(learner, place.later)
            scores[f"{how}, on other streets"][row, column] = score(learner, elsewhere)
    for (what, table), target in zip(scores.items(), ("64", "60", "", "", "", ""), strict=True):
        report(what, table.mean(axis=1), target)
        if "clicks" in what:
            report("  by seed", table.mean(axis=0))


def corrections(folder: Path, sequences: Sequence[str] = TRAINING, seeds: Seeds = SEEDS) -> None:
    """Each trial clicks on the starter's errors in one class."""
    starter = _starter()
    figures = defaultdict(list)
    for place, seed in product(places_in(folder, sequences), seeds):
        scan, truth = place.first
        rng = keyed_rng(seed, f"errors in {place.name}")
        was_wrong = _labels(starter, scan) != truth
        before = score(starter, [place.first])
        for number in place.classes:
            own = truth == number
            if own.sum() < MIN_POINTS or was_wrong[own].mean() <= 0.5:
                continue
            learner = _starter()
            points = _click(learner, scan, own & was_wrong, NAMES[number], rng)
            is_right = _labels(learner, scan) == truth
            figures["% of the clicked points right"].append(percent(is_right[points]))
            figures["% found before"].append(percent(~was_wrong[own]))
            figures["% found after"].append(percent(is_right[own]))
            figures["mIoU gained"].append(score(learner, [place.first]) - before)
    count = len(figures["mIoU gained"])
    print(f"{CLICKS} clicks on a class that the starter mostly misses, {count} times")
    for title, values in figures.items():
        report(f"  {title}", np.mean(values))


def obstacles(folder: Path, sequences: Sequence[str] = TRAINING) -> None:
    """On those sequences that have a drive, with the four classes of ground free."""
    for name in sequences:
        if (folder / "drives" / "sequences" / name).is_dir():
            drive = read_drive(folder, name)
            raw, lane = drive_truth(drive)
            is_marked = marked(_starter(), drive, (*FREE, "ground"))
            print(f"drive {name}")
            report("  % of an empty lane marked", percent(is_marked[lane]), "1", digits=2)
            report(
                "  % of objects missed", percent(~is_marked[is_of(raw, *OBJECTS)]), "3", digits=2
            )
            report("  % of the ground free", percent(~is_marked[is_of(raw, *FREE)]), digits=2)
