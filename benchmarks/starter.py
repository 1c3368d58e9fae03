"""What the starter model is worth on real scans: alone, with clicks, and for obstacles."""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from advice import NAMES, Place, chosen_places, classes_in, score
from analytic_trials import TRAINING, Labelled, confusion, iou, miou, parse_with_parts, report
from drives import FREE, frames, is_of
from robot_obstacles import BOXES, OBJECTS, ours, with_box

from ocl3dss_ros import Learner, Scan
from ocl3dss_ros.core.scan import Array
from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.live.starting import live_settings

CLICKS, _BOXES = 3, 20
_PEOPLE = (30, 254)
_NEW = {"parking": (44,), "sign": (81,), "large vehicle": (13, 18, 20), "structure": (52,)}
"""Classes that the starter lacks, with their raw labels."""
_FEWEST = 200
"""Points of a class in a scan, for a trial on that class alone."""


class Trial(NamedTuple):
    """What is measured. `places` are those of the chosen sequences, and `others` has all."""

    data: Path
    start: str
    seeds: Sequence[int]
    sequences: Sequence[str]
    places: Sequence[Place]
    others: Sequence[Place]

    def learner(self, *, has_start: bool = True, seed: int = 0) -> Learner:
        own = {"start_from": self.start} if has_start else {"seed": seed}
        return Learner(live_settings({"threads": 1, **own}))

    def raw_scans(self) -> list[Labelled]:
        """The first scan of each place, with SemanticKITTI's own labels."""
        found = (frames(self.data / "semantickitti", sequence) for sequence in self.sequences)
        firsts = (frame for each in found for n, frame in each.items() if not 0 < n <= 9)
        return [(frame.scan, frame.raw & 0xFFFF) for frame in firsts]


def click(learner: Learner, scan: Scan, where: Array, name: str, rng: np.random.Generator) -> Array:
    """Teach a few random points of those, and return them."""
    points = rng.choice(np.flatnonzero(where), CLICKS)
    for point in points:
        learner.teach(scan, scan.xyz[point], name)
    return points


def labels_of(learner: Learner, scan: Scan) -> Array:
    return learner.predict(scan, unknown=False).labels


def with_fewer_beams(labelled: Labelled, step: int) -> Labelled:
    """KITTI stores a scan beam by beam, each from straight ahead."""
    scan, truth = labelled
    azimuths = np.arctan2(scan.xyz[:, 1], scan.xyz[:, 0]) % (2 * np.pi)
    kept = np.flatnonzero(np.cumsum(np.diff(azimuths, prepend=0) < -np.pi) % step == 0)
    return scan[kept], truth[kept]


def alone(trial: Trial) -> None:
    """One scan of each place. Any answer outside the nine classes is an error."""
    learner, scans = trial.learner(), [place.first for place in trial.places]
    counts = confusion(lambda scan: learner.predict(scan, unknown=False), scans)
    report(f"mIoU of {len(scans)} places, with all of the model's classes", [miou(counts)], "45")
    for name, value in zip(NAMES, iou(counts), strict=True):
        report(f"  {name}", [value])
    nine = confusion(lambda scan: learner.predict(scan, among=NAMES, unknown=False), scans)
    report("among the nine", [miou(nine)])
    report("with unknown as an error", [miou(confusion(learner.predict, scans))])
    report("each place by itself", (score(learner, [labelled]) for labelled in scans))
    for step in (2, 4):
        thinned = [with_fewer_beams(labelled, step) for labelled in scans]
        report(f"with {64 // step} beams", [score(learner, thinned)])
    report("without intensity", [score(learner, [(Scan(s.xyz), truth) for s, truth in scans])])
    person, labelled = [info.name for info in learner.classes].index("person"), trial.raw_scans()
    raw = np.concatenate([raw for _, raw in labelled])
    said = np.concatenate([labels_of(learner, scan) == person for scan, _ in labelled]) & (raw > 1)
    if (true := np.isin(raw, _PEOPLE)).any():
        report(f"IoU of person, on {true.sum()} points", [100 * (said & true)[said | true].mean()])
        report("  % of them found", [100 * said[true].mean()])


def clicks(trial: Trial) -> None:
    taught = [place for place in trial.places if place.later]
    print(f"mIoU with {CLICKS} random clicks a class, in {', '.join(p.name for p in taught)}")
    found: dict[str, Array] = defaultdict(lambda: np.zeros((len(taught), len(trial.seeds))))
    for (row, place), (column, seed) in product(enumerate(taught), enumerate(trial.seeds)):
        # Another place of the same sequence may be the same street.
        elsewhere = [other.first for other in trial.others if other.name[:2] != place.name]
        for how in ("the starter and clicks", "clicks from nothing", "the starter alone"):
            learner = trial.learner(has_start="starter" in how, seed=seed)
            (scan, truth), rng = place.first, keyed_rng(seed, f"clicks on {place.name}")
            for number in classes_in(place) if "clicks" in how else ():
                click(learner, scan, truth == number, NAMES[number], rng)
            found[f"{how}, on that street"][row, column] = score(learner, place.later)
            found[f"{how}, on other streets"][row, column] = score(learner, elsewhere)
    for (what, values), target in zip(found.items(), ("56", "50", "", "", "", ""), strict=True):
        report(what, values.mean(axis=1), target)
        if "clicks" in what:
            report("  by seed", values.mean(axis=0))


def corrections(trial: Trial) -> None:
    """Clicks on one class only: on the starter's errors in it, or on a class that it lacks."""
    starter, rows = trial.learner(), []
    for place, seed in product(trial.places, trial.seeds):
        (scan, truth), rng = place.first, keyed_rng(seed, f"errors in {place.name}")
        is_wrong = labels_of(starter, scan) != truth
        for number in classes_in(place):
            own = truth == number
            if own.sum() >= _FEWEST and is_wrong[own].mean() > 0.5:
                points = click(learner := trial.learner(), scan, own & is_wrong, NAMES[number], rng)
                is_right = labels_of(learner, scan) == truth
                gain = score(learner, [place.first]) - score(starter, [place.first])
                shares = is_right[points].mean(), 1 - is_wrong[own].mean(), is_right[own].mean()
                rows.append((*shares, gain / 100))
    print(f"{CLICKS} clicks on a class that the starter mostly misses, {len(rows)} times")
    titles = "% of the clicked points right", "% found before", "% found after", "mIoU gained"
    for title, values in zip(titles, np.transpose(rows), strict=False):
        report(f"  {title}", [100 * values.mean()])
    for name, ids in _NEW.items():
        rows = []
        for (scan, raw), seed in product(trial.raw_scans(), trial.seeds):
            if (own := np.isin(raw, ids)).sum() >= _FEWEST:
                points = click(learner := trial.learner(), scan, own, name, keyed_rng(seed, name))
                said = labels_of(learner, scan) == len(starter.classes)
                rows.append(
                    (said[points].mean(), said[own].mean(), (said & own)[said | own].mean())
                )
        print(f"{CLICKS} clicks on the new class {name}, {len(rows)} times")
        for title, values in zip((titles[0], "% found", "IoU"), np.transpose(rows), strict=False):
            report(f"  {title}", [100 * values.mean()])


def obstacles(trial: Trial) -> None:
    """By the measures of robot_obstacles.py, with the four classes of ground free."""
    for name in trial.sequences:
        if not (trial.data / "drives" / "sequences" / name).is_dir():
            continue
        drive = [*frames(trial.data / "drives", name).values()]
        marker = ours(trial.learner(), (*FREE, "ground"))
        is_marked, raw = np.concatenate([*marker(drive)]), np.concatenate([f.raw for f in drive])
        ahead, aside = np.concatenate([frame.scan.xyz[:, :2] for frame in drive]).T
        lane = is_of(raw, "road") & (np.abs(aside) < 1.5) & (ahead > 0) & (ahead < 30)
        print(f"drive {name}")
        for what, counts, target in (
            ("an empty lane marked", is_marked[lane], "1"),
            ("objects missed", ~is_marked[is_of(raw, *OBJECTS)], "3"),
            ("the ground free", ~is_marked[is_of(raw, *FREE)], ""),
        ):
            report(f"  % of {what}", [100 * counts.mean()], target, 2)
        for edge, reach in BOXES:
            size, rng = np.array([edge, edge, edge if edge < 1 else 0.15]), keyed_rng(0, "boxes")
            boxed = (with_box(drive[n % 8 + 2], size, reach, rng) for n in range(_BOXES))
            seen = sum(marker([frame])[0][hit].any() for frame, hit in boxed)
            print(f"  of {_BOXES} boxes of {size} m within {reach} m: {seen}", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (alone, clicks, corrections, obstacles)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that has semantickitti/ and drives/")
    parser.add_argument("--sequences", default=TRAINING, help="08 is not for tuning")
    parser.add_argument("--start-from", default="street", help="or a checkpoint with its classes")
    given = parse_with_parts(parser, parts)
    chosen = given.sequences.split(",")
    places, others = chosen_places(given.data, chosen)
    for name in given.parts:
        print(f"\n{name}")
        parts[name](Trial(given.data, given.start_from, given.seeds, chosen, places, others))


if __name__ == "__main__":
    main()
