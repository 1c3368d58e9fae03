"""Teaching by words: the camera's labels, and the lidar learner that they teach.

The images of frames 0 and 9 teach, and frames 3 and 6 of the same places are scored all round.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np
from advice import NAMES, Place, places_in, score
from analytic_trials import TRAINING, Labelled, confusion, iou, miou, parse_with_parts, report

from ocl3dss_ros import UNLABELLED, Learner, Settings
from ocl3dss_ros.camera.calibration import read_kitti_calibration
from ocl3dss_ros.camera.clip import WordScorer
from ocl3dss_ros.camera.images import read_image
from ocl3dss_ros.camera.labelling import label_points
from ocl3dss_ros.camera.projection import Sight
from ocl3dss_ros.core.scan import Array, Labels
from ocl3dss_ros.core.words import Word, parse_words
from ocl3dss_ros.learner.camera import learn_from_camera
from ocl3dss_ros.learner.editing import solving_last
from ocl3dss_ros.live.starting import live_settings

DESCRIBED = (
    "car,road,sidewalk,building=building|house|wall,fence=fence|guardrail,"
    "vegetation=bush|hedge|foliage,trunk,terrain=grass|lawn,pole"
)
_TEACHERS = {
    "true labels": "",
    "bare names": ",".join(NAMES),
    "names, with terrain=grass": ",".join(NAMES).replace("terrain", "terrain=grass"),
    "described": DESCRIBED,
}
_FEW = ("car", "road,car", "building", "vegetation", "terrain", ",".join(NAMES))
_ABSENT = "forklift,traffic cone,dog,chair,boat"
_VOXEL_SIZE = 0.2


class Photo(NamedTuple):
    """An image, what it sees of its scan, and that scan's truth."""

    place: str
    image: Array
    sight: Sight
    truth: Labels


class RememberingScorer(WordScorer):
    """It reads an image once, however many lists of words it is scored against."""

    def __init__(self, model: str) -> None:
        super().__init__(model)
        self._read: dict[int, Array] = {}

    def _patch_vectors(self, image: Array) -> Array:
        if id(image) not in self._read:
            self._read[id(image)] = super()._patch_vectors(image)
        return self._read[id(image)]


class Trial(NamedTuple):
    """`photos` are those of `places`, and `more` those of the other training places."""

    scorer: WordScorer
    places: list[Place]
    photos: list[Photo]
    more: list[Photo]
    seeds: Sequence[int]

    def labels(self, words: Sequence[Word], photos: Sequence[Photo]) -> list[Labels]:
        return [label_points(p.sight, self.scorer(p.image, words), _VOXEL_SIZE) for p in photos]

    def scored(self, only: str = "") -> list[Labelled]:
        return [scan for p in self.places if only in ("", p.name) for scan in p.later[:2]]


def photos_of(data: Path, places: Sequence[Place]) -> Iterator[Photo]:
    for place in (place for place in places if place.later):
        folder = data / "semantickitti" / "sequences" / place.name
        for number, (scan, truth) in ((0, place.first), (9, place.last)):
            image = read_image(folder / "image_2" / f"{number:06}.png")
            calibration, to_camera = read_kitti_calibration(folder / "calib.txt", image.shape)
            yield Photo(place.name, image, Sight(scan, to_camera, calibration), truth)


def taught(
    lessons: Sequence[tuple[Photo, Labels]], seed: int, names: Sequence[str], start: str = ""
) -> Learner:
    given = {"classes": ",".join(names), "seed": seed, "threads": 1, "start_from": start}
    learner = Learner(live_settings(given))
    with solving_last(learner):
        for photo, labels in lessons:
            learn_from_camera(learner, photo.sight.scan, labels)
    return learner


def true_in_view(photo: Photo) -> Labels:
    labels = np.full(len(photo.truth), UNLABELLED, np.uint16)
    labels[photo.sight.points] = photo.truth[photo.sight.points]
    return labels


def in_view(photos: Sequence[Photo], labels: Sequence[Labels]) -> tuple[Array, Array]:
    """The truth and the label of every point that the images see."""
    pairs = [
        (p.truth[p.sight.points], own[p.sight.points])
        for p, own in zip(photos, labels, strict=True)
    ]
    truth, found = map(np.concatenate, zip(*pairs, strict=True))
    return truth, found


def percent(mask: Array) -> float:
    return 100 * mask.sum() / max(len(mask), 1)


def accuracy(trial: Trial) -> None:
    """Unknown is off, and a class that no image showed scores 0."""

    def counts(learner: Learner, scans: Sequence[Labelled]) -> Array:
        return confusion(lambda scan: learner.predict(scan, unknown=False), scans)

    print(f"by class: {', '.join(NAMES)}")
    photos, scored = trial.photos + trial.more, trial.scored()
    elsewhere = [place.first for place in trial.places if not place.later]
    for how, words in _TEACHERS.items():
        labels = trial.labels(parse_words(words), photos) if words else [*map(true_in_view, photos)]
        lessons = [*zip(photos, labels, strict=True)]
        own = lessons[: len(trial.photos)]
        learners = [taught(own, seed, NAMES) for seed in trial.seeds]
        found = [counts(learner, scored) for learner in learners]
        report(f"{how}: mIoU after {len(own)} images", map(miou, found), "48" if words else "")
        report("  IoU by class", np.mean([*map(iou, found)], axis=0), digits=0)
        if elsewhere:
            report(
                "  mIoU of places without an image", (miou(counts(m, elsewhere)) for m in learners)
            )
        if trial.more:
            found = [counts(taught(lessons, seed, NAMES), scored) for seed in trial.seeds]
            report(
                f"  mIoU with the {len(trial.more)} images of other places too", map(miou, found)
            )
            report("    IoU by class", np.mean([*map(iou, found)], axis=0), digits=0)
        if len(own) > 2:
            pairs = [own[first : first + 2] for first in range(0, len(own), 2)]
            alone = [
                counts(taught(pair, trial.seeds[0], NAMES), trial.scored(pair[0][0].place))
                for pair in pairs
            ]
            report("  mIoU of each place after only its own two images", map(miou, alone))
        if words:
            truth, given = in_view(trial.photos, labels[: len(own)])
            truth, given = truth[truth != UNLABELLED], given[truth != UNLABELLED]
            is_right, classes = truth == given, range(len(NAMES))
            report("  % of the nine classes' seen points labelled", [percent(given != UNLABELLED)])
            report("  % of those labels right", [percent(is_right[given != UNLABELLED])])
            report(
                "  precision by class", (percent(is_right[given == c]) for c in classes), digits=0
            )
            report("  recall by class", (percent(is_right[truth == c]) for c in classes), digits=0)


def with_starter(trial: Trial) -> None:
    labels = trial.labels(parse_words(DESCRIBED), photos := trial.photos + trial.more)
    lessons = [*zip(photos, labels, strict=True)]

    def scores(lessons: Sequence[tuple[Photo, Labels]], only: str = "") -> Iterator[float]:
        for seed in trial.seeds:
            yield score(taught(lessons, seed, NAMES, "street"), trial.scored(only))

    report("mIoU of the starter alone", scores([]))
    report(f"with the described words and all {len(lessons)} images", scores(lessons))
    pairs = [lessons[first : first + 2] for first in range(0, len(trial.photos), 2)]
    for what, count in (("each place, with the starter alone", 0), ("  and its own two images", 2)):
        report(what, (np.mean([*scores(pair[:count], pair[0][0].place)]) for pair in pairs))


def few_words(trial: Trial) -> None:
    """With unknown on, as in the live node. The rest includes what is none of the nine classes."""
    described = {word.name: word for word in parse_words(DESCRIBED)}
    for names in (text.split(",") for text in _FEW):
        ids = np.array([*map(NAMES.index, names), UNLABELLED])
        labels = trial.labels([described[name] for name in names], trial.photos)
        truth, given = in_view(trial.photos, [ids[np.minimum(own, len(names))] for own in labels])
        print(", ".join(names))
        report("  % of the labels right", [percent((truth == given)[given != UNLABELLED])])
        learner = taught([*zip(trial.photos, labels, strict=True)], trial.seeds[0], names)
        scored = trial.scored()
        is_known = np.concatenate([learner.predict(s).labels != UNLABELLED for s, _ in scored])
        truth = np.concatenate([truth for _, truth in scored])
        is_named = np.isin(truth, ids[:-1])
        report("  % of the words' points known, all round", [percent(is_known[is_named])])
        report("  % of the rest unknown", [percent(~is_known[~is_named])])
        if others := [number for number in range(len(NAMES)) if number not in ids]:
            shares = (percent(~is_known[truth == number]) for number in others)
            report("    by class, of the other nine", shares, digits=0)
    labels = trial.labels(parse_words(_ABSENT), trial.photos)
    is_given = in_view(trial.photos, labels)[1] != UNLABELLED
    report(f"% of seen points labelled {_ABSENT}", [percent(is_given)], digits=2)


def speed(trial: Trial) -> None:
    words, times = parse_words(DESCRIBED), []
    trial.labels(words, trial.photos[:1])
    images = [photo.image.copy() for photo in trial.photos[:4]]  # The scorer has not read these.
    for image, photo in zip(images, trial.photos, strict=False):
        start, probabilities = perf_counter(), trial.scorer(image, words)
        middle, _ = perf_counter(), label_points(photo.sight, probabilities, _VOXEL_SIZE)
        times.append((middle - start, perf_counter() - middle))
    for what, seconds in zip(
        ("score an image", "label its points"), np.transpose(times), strict=True
    ):
        report(f"seconds on one thread to {what}", seconds, digits=2)


def main() -> None:
    parts = {part.__name__: part for part in (accuracy, with_starter, few_words, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with semantickitti/ and drives/")
    parser.add_argument("--model", default=Settings().camera_model, help="as camera_model")
    parser.add_argument("--sequences", default=TRAINING, help="08 is only for reporting")
    arguments = parse_with_parts(parser, parts)
    data, chosen = arguments.data, arguments.sequences.split(",")
    others = [*places_in(data, [name for name in TRAINING.split(",") if name not in chosen])]
    places = [*places_in(data, chosen)]
    photos = [*photos_of(data, places)], [*photos_of(data, others)]
    trial = Trial(RememberingScorer(arguments.model), places, *photos, arguments.seeds)
    for name in arguments.parts:
        print(f"\n{name}")
        parts[name](trial)


if __name__ == "__main__":
    main()
