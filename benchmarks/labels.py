"""What clicks and marks do for the scan that they are made on, and for the others of its drive."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ocl3dss_ros import Learner, Pipeline, Scan, Settings
from ocl3dss_ros.core.scan import Array
from ocl3dss_ros.core.set_by import SetBy
from ocl3dss_ros.corrections.surroundings import cells_of, one_in_each
from ocl3dss_ros.io.cloud_files import read_cloud
from tools.drives import NINE, labelled_scans, nine_ids
from tools.page_user import Client, Labelling
from tools.scoring import count_pairs, miou

from .common.driving import RATE, read_drive
from .common.long_drive import read_scans, read_tracks
from .common.measuring import percent, report
from .objects.long_drive import CYCLIST

CLICKS = (0, 10, 25, 50, 100)
DRIVES = ("00", "05")
OTHER_LIDARS = ("pandaset_spinning", "pandaset_forward", "nuscenes", "rellis")
_CELL = 0.2  # In metres. Wrong points of one class are one error if their cells are neighbours.
_NEIGHBOURS = 10


def clicks(folder: Path, drives: Sequence[str] = DRIVES) -> None:
    """From the starter, each click goes to the middle of the error that costs most mIoU."""
    rows = []
    for name in drives:
        drive = read_drive(folder, name)
        learner = Learner(Settings(start_from="street"))
        pipeline = Pipeline(learner)
        truth = nine_ids(drive[0].raw)
        curve, held = _clicked(pipeline, drive[0].scan, drive[0].pose, truth, [*NINE])
        for number, (scan, _, pose) in enumerate(drive[1:], 1):
            later = pipeline.process(scan, pose, number / RATE)
        scores = [
            miou(count_pairs(nine_ids(frame.raw), _places(learner, labels, [*NINE])))
            for frame, labels in (
                (drive[-1], later.labels),
                (drive[0], learner.predict(drive[0].scan).labels),
                (drive[-1], learner.predict(drive[-1].scan).labels),
            )
        ]
        rows.append([*(curve[count] for count in CLICKS), held, *scores])
    *curve, held, later, alone, alone_later = np.transpose(rows)
    for count, scores in zip(CLICKS, curve, strict=True):
        report(f"mIoU after {count} clicks", scores, "85" if count == CLICKS[-1] else "")
    report("% of the clicked points that have their class at the end", held, "100")
    report("mIoU nine scans later", later, "75")
    report("the model alone: the clicked scan", alone)
    report("the model alone: nine scans later", alone_later)


def lidars(folder: Path) -> None:
    """The same clicks on other lidars' first scans, with those data sets' own classes."""
    for name in OTHER_LIDARS:
        scan, named = labelled_scans(folder / "elsewhere" / name)[0]
        names = [*np.unique(named[named != ""])][: len(NINE)]
        truth = np.select([named == each for each in names], [*range(len(names))], len(NINE))
        pipeline = Pipeline(Learner(Settings(start_from="street")))
        curve, held = _clicked(pipeline, scan, None, truth, names)
        alone = _places(pipeline.learner, pipeline.learner.predict(scan).labels, names)
        figures = ", ".join(f"{curve[count]:.1f}" for count in CLICKS)
        print(f"{name}: mIoU {figures} after {CLICKS} clicks, of which {held:.0f}% hold;")
        print(f"  the model alone has {miou(count_pairs(truth, alone)):.1f}")


def marks(folder: Path, drives: Sequence[str] = DRIVES) -> None:
    """Every class of one scan is marked as the truth has it, and the other scans are scored."""
    for source, target in ((0, 1), (0, 9), (9, 0)):
        rows = []
        for name in drives:
            drive = read_drive(folder, name)
            pipeline = Pipeline(Learner(Settings(start_from="street")), objects=True)
            results = [pipeline.process(f.scan, f.pose, n / RATE) for n, f in enumerate(drive)]
            for number, class_name in enumerate(NINE):
                if (points := nine_ids(drive[source].raw) == number).any():
                    pipeline.mark(results[source], points, class_name)
            scan, raw, pose = drive[target]
            result = pipeline.process(scan, pose, target / RATE)
            truth = nine_ids(raw)
            labels = _places(pipeline.learner, result.labels, [*NINE])
            alone = _places(pipeline.learner, pipeline.learner.predict(scan).labels, [*NINE])
            is_carried = (result.set_by == SetBy.CARRIED_MARK)[truth < len(NINE)]
            is_right = (labels == truth)[truth < len(NINE)]
            scores = [miou(count_pairs(truth, each)) for each in (labels, alone)]
            rows.append([percent(is_carried), percent(is_right[is_carried]), *scores])
        what = "% of points reached", "% of those that are right", "mIoU", "by the model alone"
        for text, values in zip(what, np.transpose(rows), strict=True):
            report(f"from scan {source} to {target}: {text}", values)


def recording(long_drive: Path) -> None:
    """In `label`, without poses: the cyclist and a van are marked once, and it is started again."""
    scans = read_scans(long_drive)
    tracks = read_tracks(long_drive)
    van = max((t for t in tracks[CYCLIST + 2 :] if min(t) > 0), key=len)
    marked = {"cyclist": tracks[CYCLIST], "van": van}
    with TemporaryDirectory() as temporary:
        root = Path(temporary)
        flags = long_drive / "data_2", "--checkpoint", root / "model", "--start-from", "street"
        chosen = {}
        with Labelling(root / "log", *flags) as labelling:
            client = Client(labelling.address)
            for name, track in marked.items():
                number = sorted(track)[len(track) // 2]
                cloud = client.cloud_at(number)
                drawn = np.flatnonzero(scans[number].valid)
                is_chosen = track[number].holds(scans[number].xyz[drawn])
                is_chosen &= cloud["on_ground"] == 0
                chosen[name] = number, drawn[is_chosen]
                points = np.flatnonzero(is_chosen).tolist()
                client.act("mark", name=name, drawing=cloud["drawing"], points=points)
            for point in range(0, cloud["total"], 10_000):
                if not is_chosen[point]:
                    client.act("teach", name="other", drawing=cloud["drawing"], points=[point])
        with Labelling(root / "log", *flags) as labelling:
            client = Client(labelling.address)
            ids = {each["name"]: each["id"] for each in client.state()["classes"]}
            client.exported(kind="npy", output=str(root / "out"))
        written = [read_cloud(file).points for file in sorted((root / "out").glob("*.npy"))]
    for name, track in marked.items():
        number, points = chosen[name]
        kept = written[number]["label"][points] == ids[name]
        report(f"{name}: % of the marked points that the export has", percent(kept), "100")
        for when, numbers in _before_and_after(track, number):
            shares = []
            right = []
            for n in numbers:
                is_set = (written[n]["label"] == ids[name]) & (written[n]["set_by"] > 0)
                xyz = scans[n].xyz
                is_raised = xyz[:, 2] > track[n].pose[2, 3] - track[n].size[2] / 2 + 0.2
                shares.append(is_set[track[n].holds(xyz) & is_raised].mean())
                right.append(track[n]._replace(size=track[n].size + 0.6).holds(xyz)[is_set])
            report(
                f"  % of {len(numbers)} scans {when} that get most of it",
                percent(np.array(shares) > 0.5),
            )
            report("  % of those points within 0.3 m of its box", percent(np.concatenate(right)))


def _before_and_after(track: dict, number: int) -> Iterator[tuple[str, list[int]]]:
    yield "before", [n for n in track if n < number]
    yield "after", [n for n in track if n > number]


def _clicked(
    pipeline: Pipeline, scan: Scan, pose: Array | None, truth: Array, names: list[str]
) -> tuple[list[float], float]:
    """The mIoU before each click and after the last, and the % of the clicks that then hold."""
    curve = []
    points = []
    user = _User(scan.xyz, truth)
    while True:
        result = pipeline.process(scan, pose, 0)
        labels = _places(pipeline.learner, result.labels, names)
        curve.append(miou(count_pairs(truth, labels)))
        if len(points) == CLICKS[-1]:
            return curve, percent(labels[points] == truth[points])
        points.append(user.next_click(labels))
        pipeline.teach(result, scan.xyz[points[-1]], names[truth[points[-1]]])


def _places(learner: Learner, labels: Array, names: list[str]) -> Array:
    """Each label's place among the names. Any other is beyond the nine."""
    places = [
        names.index(each.name) if each.name in names else len(NINE) for each in learner.classes
    ]
    return np.array([*places, len(NINE)]).take(labels, mode="clip")


class _User:
    """Clicks on the point that is nearest to the middle of the error that costs most mIoU."""

    def __init__(self, xyz: Array, truth: Array) -> None:
        self._xyz = xyz
        self._truth = truth
        cells = cells_of(xyz, _CELL, np.minimum(truth, len(NINE)))
        some = one_in_each(cells)
        ends = KDTree(xyz[some]).query(xyz[some], _NEIGHBOURS + 1)[1][:, 1:].ravel()
        pairs = np.stack([np.arange(len(some)).repeat(_NEIGHBOURS), ends])
        self._pairs = pairs[:, np.equal(*truth[some][pairs])]
        self._cells = cells

    def next_click(self, labels: Array) -> int:
        truth = self._truth
        wrong = np.flatnonzero((truth < len(NINE)) & (truth != labels))
        counts = count_pairs(truth, labels)
        unions = np.maximum(counts.sum(axis=1) + counts.sum(axis=0)[:-1] - np.diag(counts), 1)
        as_false = np.append(np.diag(counts) / unions**2, 0)
        costs = 1 / unions[truth[wrong]] + as_false[labels[wrong]]
        errors = self._errors_of(wrong)
        members = wrong[errors == np.bincount(errors, costs).argmax()]
        offsets = self._xyz[members] - self._xyz[members].mean(axis=0)
        return int(members[np.square(offsets).sum(axis=1).argmin()])

    def _errors_of(self, wrong: Array) -> Array:
        count = len(self._cells)
        cells = self._cells.of_finer[wrong]
        is_wrong = np.bincount(cells, minlength=count) > 0
        pairs = self._pairs[:, is_wrong[self._pairs].all(axis=0)]
        graph = coo_array((np.ones(pairs.shape[1]), pairs), (count, count))
        return connected_components(graph, directed=False)[1][cells]
