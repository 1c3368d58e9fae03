"""The figures of teaching by words: the camera's labels, and the lidar model that they teach.

The images of frames 0 and 9 teach, and frames 3 and 6 of the same places are scored all round.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sensor_msgs.msg import PointCloud2

from ocl3dss_ros import UNLABELLED, Learner, Settings
from ocl3dss_ros.camera.calibration import Calibration, read_kitti_calibration
from ocl3dss_ros.camera.clip import WordScorer
from ocl3dss_ros.camera.images import read_image
from ocl3dss_ros.camera.labelling import label_points
from ocl3dss_ros.camera.projection import VisiblePoints
from ocl3dss_ros.cli import main as ocl3dss
from ocl3dss_ros.core.classes import parse_words
from ocl3dss_ros.core.scan import Array, Labels
from ocl3dss_ros.geometry.rigid import values_of
from ocl3dss_ros.io.bags import messages
from ocl3dss_ros.io.bags.writing import new_bag
from ocl3dss_ros.io.pointcloud2 import SECOND, scan_fields
from tools.drives import nine_ids
from tools.scoring import Labelled, confusion, iou, miou

from .common.driving import RATE, live_learner, read_drive
from .common.measuring import SEEDS, Seeds, percent, report, seconds_of, timed
from .common.node import count_messages, new_robot, print_warnings
from .common.sample import CLASSES, NAMES, TRAINING, Place, closed_confusion, places_in, score

DESCRIBED = (
    "car,road,sidewalk,building=building|house|wall,fence=fence|guardrail,"
    "vegetation=bush|hedge|foliage,trunk,terrain=grass|lawn,pole"
)
TEACHERS = {
    "true labels": "",
    "bare names": ",".join(NAMES),
    "names, with terrain=grass": ",".join(NAMES).replace("terrain", "terrain=grass"),
    "described": DESCRIBED,
}
VOXEL_SIZE = 0.2
CAMERA_TOPIC = "camera/image_raw"
IMAGE_DELAY = SECOND // 50


class Photo(NamedTuple):
    """An image, what it sees of its scan, that scan's truth, and the labels that it teaches."""

    place: Place
    image: Array
    visible: VisiblePoints
    truth: Labels
    labels: Labels | None = None


class CachingScorer(WordScorer):
    """A scorer that reads an image once, however many lists of words it is scored against."""

    def __init__(self) -> None:
        super().__init__(Settings().camera_model)
        self._cache: dict[int, Array] = {}

    def _patch_vectors(self, image: Array) -> Array:
        if id(image) not in self._cache:
            self._cache[id(image)] = super()._patch_vectors(image)
        return self._cache[id(image)]

    def labelled(self, photos: Iterable[Photo], words: str) -> list[Photo]:
        """The photos with the labels of these words, or without any the true ones in view."""
        found = []
        for photo in photos:
            if words:
                probabilities = self(photo.image, parse_words(words))
                labels = label_points(photo.visible, probabilities, VOXEL_SIZE)
            else:
                labels = np.full(len(photo.truth), UNLABELLED, np.uint16)
                labels[photo.visible.points] = photo.truth[photo.visible.points]
            found.append(photo._replace(labels=labels))
        return found


def _photos(folder: Path, sequences: Iterable[str]) -> Iterator[Photo]:
    for place in places_in(folder, sequences):
        if place.later:
            sequence = folder / "semantickitti" / "sequences" / place.name
            for number, (scan, truth) in ((0, place.first), (9, place.last)):
                image, calibration, to_camera = _read_camera(sequence, number)
                yield Photo(place, image, VisiblePoints(scan, to_camera, calibration), truth)


def _own_and_other_photos(
    folder: Path, sequences: Sequence[str]
) -> tuple[list[Photo], list[Photo]]:
    others = [name for name in TRAINING if name not in sequences]
    return list(_photos(folder, sequences)), list(_photos(folder, others))


def _read_camera(sequence: Path, number: int) -> tuple[Array, Calibration, Array]:
    image = read_image(sequence / "image_2" / f"{number:06}.png")
    calibration, to_camera = read_kitti_calibration(sequence / "calib.txt", image.shape)
    return image, calibration, to_camera


def _by_place(photos: list[Photo]) -> list[list[Photo]]:
    return [photos[first : first + 2] for first in range(0, len(photos), 2)]


def _scored_scans(photos: list[Photo]) -> list[Labelled]:
    return [scan for first, _ in _by_place(photos) for scan in first.place.later[:2]]


def _taught(photos: Iterable[Photo], seed: int, start: str = "") -> Learner:
    learner = live_learner(classes=",".join(NAMES), seed=seed, threads=1, start_from=start)
    with learner.open_task():
        for photo in photos:
            learner.learn(photo.visible.scan, photo.labels, source="camera")
    return learner


def accuracy(folder: Path, sequences: Sequence[str] = TRAINING, seeds: Seeds = SEEDS) -> None:
    """Unknown is off, and a class that no image showed scores 0."""

    def report_scores(what: str, learners: list[Learner], target: str = "") -> None:
        counts = [closed_confusion(learner, _scored_scans(photos)) for learner in learners]
        report(what, map(miou, counts), target)
        report("  IoU by class", np.mean(list(map(iou, counts)), axis=0), digits=0)

    scorer = CachingScorer()
    photos, others = _own_and_other_photos(folder, sequences)
    elsewhere = [place.first for place in places_in(folder, sequences) if not place.later]
    print(f"by class: {', '.join(NAMES)}")
    for how, words in TEACHERS.items():
        own = scorer.labelled(photos, words)
        learners = [_taught(own, seed) for seed in seeds]
        report_scores(f"{how}: mIoU after {len(own)} images", learners, "48" if words else "")
        if elsewhere:
            counts = (closed_confusion(learner, elsewhere) for learner in learners)
            report("  mIoU of places without an image", map(miou, counts))
        if others:
            every = own + scorer.labelled(others, words)
            learners = [_taught(every, seed) for seed in seeds]
            report_scores(f"  mIoU with the {len(others)} images of other places too", learners)
        if len(own) > 2:
            pairs = _by_place(own)
            counts = (closed_confusion(_taught(two, seeds[0]), _scored_scans(two)) for two in pairs)
            report("  mIoU of each place after only its own two images", map(miou, counts))
        if words:
            _report_labels(own)


def _report_labels(photos: list[Photo]) -> None:
    truth = np.concatenate([photo.truth[photo.visible.points] for photo in photos])
    labels = np.concatenate([photo.labels[photo.visible.points] for photo in photos])
    labels = labels[truth != UNLABELLED]
    truth = truth[truth != UNLABELLED]
    is_right = truth == labels
    report("  % of the nine classes' seen points labelled", percent(labels != UNLABELLED))
    report("  % of those labels right", percent(is_right[labels != UNLABELLED]))
    report("  precision by class", (percent(is_right[labels == n]) for n in CLASSES), digits=0)
    report("  recall by class", (percent(is_right[truth == n]) for n in CLASSES), digits=0)


def starter(folder: Path, sequences: Sequence[str] = TRAINING, seeds: Seeds = SEEDS) -> None:
    def scores(taught: list[Photo], scored: list[Photo]) -> list[float]:
        return [score(_taught(taught, seed, "street"), _scored_scans(scored)) for seed in seeds]

    scorer = CachingScorer()
    photos, others = _own_and_other_photos(folder, sequences)
    own = scorer.labelled(photos, DESCRIBED)
    every = own + scorer.labelled(others, DESCRIBED)
    report("mIoU of the starter alone", scores([], own))
    report(f"with the described words and all {len(every)} images", scores(every, own))
    pairs = _by_place(own)
    report("each place, with the starter alone", (np.mean(scores([], two)) for two in pairs))
    report("  and its own two images", (np.mean(scores(two, two)) for two in pairs))


def speed(folder: Path) -> None:
    scorer = WordScorer(Settings().camera_model)
    words = parse_words(DESCRIBED)
    photos = list(_photos(folder, TRAINING[:2]))
    times = []
    for photo in [photos[0], *photos]:  # The first one warms up.
        probabilities, scoring = timed(scorer, photo.image, words)
        times.append((scoring, seconds_of(label_points, photo.visible, probabilities, VOXEL_SIZE)))
    scoring, labelling = np.transpose(times[1:])
    report("seconds on one thread to score an image", scoring, digits=2)
    report("seconds on one thread to label its points", labelling, digits=2)


def live(folder: Path, seconds: int = 120) -> None:
    """The bag has the even frames of drive 00, at 5 Hz. The odd ones are scored all round."""
    scored = [(scan, nine_ids(raw)) for scan, raw, _ in read_drive(folder, "00")[1::2]]
    with new_robot() as robot:
        bag = robot.folder / "bag"
        _write_bag(bag, folder)
        models = {way: robot.folder / f"{way}.safetensors" for way in ("learn", "nodes")}
        status = ocl3dss(
            ["learn", str(bag), f"--words={DESCRIBED}", f"--checkpoint={models['learn']}"]
        )
        if status:
            raise SystemExit(status)
        robot.stop_reading()
        kinds = dict.fromkeys(("points", "segmented", "labels"), PointCloud2)
        heard = count_messages(robot, kinds, depth=10)
        robot.start(data=bag, camera=CAMERA_TOPIC, words=DESCRIBED, checkpoint=models["nodes"])
        robot.wait(lambda: robot.facts and robot.count("updates"))
        heard.clear()
        time.sleep(seconds)
        print(
            f"{100 * heard['segmented'] / heard['points']:.1f}% of {heard['points']} clouds are "
            f"segmented, and {heard['labels']} images labelled, in {seconds} s"
        )
        print_warnings(robot)
        robot.stop()
        for way, model in models.items():
            learner = Learner.load(model, unknown=False)
            names = ", ".join(learner.classes[number].name for number in learner.learned)
            print(f"{way}: {miou(confusion(learner.predict, scored)):.1f} mIoU; it knows {names}")


def _write_bag(path: Path, folder: Path) -> None:
    """Write scans, raw images and TF. An image is stamped later, but has its scan's pose."""
    with new_bag(path) as bag:
        for number, (scan, _, pose) in list(enumerate(read_drive(folder, "00")))[::2]:
            stamp = 100 * SECOND + number * SECOND // RATE
            image_stamp = stamp + IMAGE_DELAY
            pixels, calibration, to_camera = _read_camera(folder / "drives/sequences/00", number)
            if number == 0:
                mounting = values_of(np.linalg.inv(to_camera))
                fixed = messages.transform(messages.header(stamp, "lidar"), "camera", mounting)
                bag.write("/tf_static", stamp, messages.transforms([fixed]))
            for at in (stamp, image_stamp):
                moving = messages.transform(messages.header(at, "odom"), "lidar", values_of(pose))
                bag.write("/tf", at, messages.transforms([moving]))
            cloud = messages.cloud(messages.header(stamp, "lidar"), scan_fields(scan))
            bag.write("/points", stamp + 1, cloud)
            header = messages.header(image_stamp, "camera")
            height, width, _ = pixels.shape
            image = _message("Image", header, height, width, "rgb8", 0, 3 * width, pixels.ravel())
            bag.write("/camera/camera_info", image_stamp + 1, _camera_info(header, calibration))
            bag.write(f"/{CAMERA_TOPIC}", image_stamp + 2, image)


def _message(kind: str, *values: object) -> object:
    return messages.ROS2.types[f"sensor_msgs/msg/{kind}"](*values)


def _camera_info(header: object, calibration: Calibration) -> object:
    projection = np.column_stack([calibration.matrix, np.zeros(3)])
    matrices = [matrix.ravel() for matrix in (calibration.matrix, np.eye(3), projection)]
    size = calibration.height, calibration.width
    region = _message("RegionOfInterest", 0, 0, 0, 0, False)
    return _message("CameraInfo", header, *size, "plumb_bob", np.zeros(5), *matrices, 0, 0, region)
