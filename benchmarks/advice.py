"""What the page's advice is worth: the suggested clicks, and the warning of an unfamiliar scene."""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np
from analytic_trials import TRAINING, Labelled, confusion, miou, parse_with_parts, report
from drives import NINE, frames, nine_ids
from scipy.stats import spearmanr

from ocl3dss_ros import UNLABELLED, Learner, Scan
from ocl3dss_ros.core.scan import Array
from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.learner.advice import UNFAMILIAR, familiarity, suggest
from ocl3dss_ros.live.starting import live_settings

CLICKS, NAMES = 45, [*NINE]
_MOST_SKIPS = 150
_POOR, _GOOD = 35, 50


class Place(NamedTuple):
    """The scan that is clicked on, and those of the next second, if there are any."""

    name: str
    first: Labelled
    later: list[Labelled]

    @property
    def last(self) -> Labelled:
        return [self.first, *self.later][-1]


def places_in(data: Path, sequences: Sequence[str]) -> Iterator[Place]:
    for sequence in sequences:
        found = frames(data / "semantickitti", sequence)
        if sequence == "08":  # The sample lacks its frames 3 and 6.
            found |= frames(data / "drives", sequence)
        scans = {number: (frame.scan, nine_ids(frame.raw)) for number, frame in found.items()}
        yield Place(sequence, scans[0], [scans[number] for number in (3, 6, 9)])
        yield from (Place(f"{sequence}/{n}", scans[n], []) for n in sorted(scans) if n > 9)


def classes_in(place: Place) -> list[int]:
    return [number for number in range(len(NAMES)) if (place.first[1] == number).any()]


def at_random(place: Place, count: int, seed: int) -> Learner:
    """A live node's learner after so many clicks, on the place's classes in turn."""
    (scan, truth), rng = place.first, keyed_rng(seed, f"clicks on {place.name}")
    learner = Learner(live_settings({"seed": seed, "threads": 1}))
    for number in islice(cycle(classes_in(place)), count):
        learner.teach(scan, scan.xyz[rng.choice(np.flatnonzero(truth == number))], NAMES[number])
    return learner


def follow(learner: Learner, place: Place) -> Iterator[int]:
    """Answer suggestions until there are CLICKS clicks. After each, yield how many were skipped."""
    (scan, truth), skips = place.first, 0
    avoided, prediction = [click.position for click in learner.clicks], learner.predict(scan)
    while len(learner.clicks) < CLICKS and skips < _MOST_SKIPS:
        point = suggest(learner, scan, prediction, np.reshape(avoided, (-1, 3)))
        avoided.append(scan.xyz[point])
        if truth[point] == UNLABELLED:
            skips += 1
        else:
            learner.teach(scan, scan.xyz[point], NAMES[truth[point]])
            prediction = learner.predict(scan)
        yield skips


def score(learner: Learner, scans: Sequence[Labelled]) -> float:
    """The mIoU, with unknown off. A learner numbers the classes as it meets them."""
    ids = {info.name: number for number, info in enumerate(learner.classes)}
    unmet = iter(range(len(ids), len(NAMES)))
    own = np.array([*(ids[name] if name in ids else next(unmet) for name in NAMES), UNLABELLED])
    renumbered = [(scan, own[np.minimum(truth, len(NAMES))]) for scan, truth in scans]
    return miou(confusion(lambda scan: learner.predict(scan, unknown=False), renumbered))


def suggestions(places: Sequence[Place], others: Sequence[Place], seeds: Sequence[int]) -> None:
    taught = [place for place in places if place.later]
    found: dict[str, Array] = defaultdict(lambda: np.zeros((len(taught), len(seeds))))
    for (row, column), _ in np.ndenumerate(found["random"]):
        place, seed = taught[row], seeds[column]
        elsewhere = [other.first for other in others if other is not place]
        for how, count in (("random", CLICKS), ("suggested", 0), ("one a class first", None)):
            learner = at_random(place, len(classes_in(place)) if count is None else count, seed)
            for skips in follow(learner, place):
                found[f"{how}: skips"][row, column] = skips
                if len(learner.clicks) + skips == CLICKS:
                    found[f"{how}, if skips count"][row, column] = score(learner, place.later)
            found[how][row, column] = score(learner, place.later)
            found[f"{how}, on other places"][row, column] = score(learner, elsewhere)
            if not count:
                missed = len(classes_in(place)) - len(learner.learned)
                found[f"{how}: classes never met"][row, column] = missed
    print(f"mIoU of later scans after {CLICKS} clicks, in {', '.join(p.name for p in taught)}")
    for what, values in sorted(found.items()):
        report(what, values.mean(axis=1))
    for how, target in (("suggested", "5 or more"), ("one a class first", "")):
        gains = found[how] - found["random"]
        report(f"gain over random: {how}", gains.mean(axis=1), target)
        report("  by seed", gains.mean(axis=0))


def warning(places: Sequence[Place], others: Sequence[Place], seeds: Sequence[int]) -> None:
    """Each pair has one of `places` in it, as the taught or as the scored one."""
    rows, names = [], {place.name for place in places}
    for taught in others:
        scored = others if taught.name in names else places
        for seed in seeds:
            for each in (5, 10):
                learner = at_random(taught, each * len(classes_in(taught)), seed)
                for place in (p for p in scored if p is not taught or p.later):
                    prediction = learner.predict(scan := place.last[0])
                    value = familiarity(learner, scan, prediction)
                    known = np.mean(prediction.labels != UNLABELLED)
                    rows.append((score(learner, [place.last]), value, known, place is taught))
    true, value, known, same = np.transpose(rows)
    is_same = same > 0
    print(f"Spearman's correlation with the mIoU, over {len(rows)} pairs of a model and a scan")
    for which, pairs in (("all pairs", same >= 0), ("different places", ~is_same)):
        for what, own, target in (
            ("familiarity", value, "0.6 or more"),
            ("known share", known, ""),
        ):
            report(f"{what}, {which}", [spearmanr(own[pairs], true[pairs])[0]], target, digits=2)
    groups = {
        "later scans of the taught place": is_same,
        "other places": ~is_same,
        f"pairs under {_POOR} mIoU": true < _POOR,
        f"pairs from {_POOR} to {_GOOD}": (true >= _POOR) & (true < _GOOD),
        f"pairs from {_GOOD} up": true >= _GOOD,
    }
    warns = value < UNFAMILIAR
    for what, pairs in groups.items():
        report(f"% warned of {pairs.sum()} {what}", [100 * warns[pairs].mean()], digits=0)
    report("mIoU with a warning", [true[warns].mean()])
    report("mIoU without", [true[~warns].mean()])


def speed(places: Sequence[Place], _: Sequence[Place], seeds: Sequence[int]) -> None:
    learner, scan = at_random(places[0], CLICKS, seeds[0]), places[0].first[0]
    avoided = np.array([click.position for click in learner.clicks])
    shifts = 100.0 * np.array([(5e3 + n % 8, 5e4 + n // 8, 0) for n in range(40)])
    large = Scan((scan.xyz + shifts[:, None]).reshape(-1, 3), np.tile(scan.intensity, len(shifts)))
    for cloud, rounds in ((scan, 15), (large, 1)):
        times = np.zeros((rounds, 4))
        for row in times:
            row[0], prediction = perf_counter(), learner.predict(cloud)
            row[1], _ = perf_counter(), suggest(learner, cloud, prediction, avoided)
            row[2], _ = perf_counter(), familiarity(learner, cloud, prediction)
            row[3] = perf_counter()
        predicting, *advising = np.median(np.diff(times), axis=0)
        report(f"seconds to predict {len(cloud):,} points", [predicting], digits=3)
        for what, seconds in zip(("suggest", "familiarity"), advising, strict=True):
            report(f"  {what}, over that", [seconds / predicting], digits=2)


def chosen_places(data: Path, chosen: Sequence[str]) -> tuple[list[Place], list[Place]]:
    """The places of these sequences, and those together with the training places."""
    every = [*places_in(data, sorted({*TRAINING.split(","), *chosen}))]
    return [place for place in every if place.name[:2] in chosen], every


def main() -> None:
    parts = {part.__name__: part for part in (suggestions, warning, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that has semantickitti/ and drives/")
    parser.add_argument("--sequences", default=TRAINING, help="08 is not for tuning")
    arguments = parse_with_parts(parser, parts)
    places, others = chosen_places(arguments.data, arguments.sequences.split(","))
    for name in arguments.parts:
        print(f"\n{name}")
        parts[name](places, others, arguments.seeds)


if __name__ == "__main__":
    main()
