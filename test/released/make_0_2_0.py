"""Stores what is new in 0.2.0, from the synthetic drive: python make_0_2_0.py FOLDER

Run it with the checkout on PYTHONPATH. The files go into one archive, in which the weights that
several models hold take their room only once.
"""

import json
import lzma
import os
import sys
import tarfile
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bags.make_drive import sample_drive
from ocl3dss_ros import OTHER, UNLABELLED, Learner, Pipeline, Scan, Settings
from ocl3dss_ros.cli import main as run_command
from ocl3dss_ros.io.bags import messages
from ocl3dss_ros.io.bags.writing import new_bag
from ocl3dss_ros.io.pointcloud2 import SECOND, scan_fields
from ocl3dss_ros.session.opening import Opener
from ocl3dss_ros.session.recorded import recorded_session
from ocl3dss_ros.session.status import Status
from ocl3dss_ros.session.store import Store
from ocl3dss_ros.settings import live_settings

CAR, ROAD, SIDEWALK, BUILDING, VEGETATION, TERRAIN = 0, 1, 2, 3, 5, 7
NAMES = "car,road,sidewalk,building,fence,vegetation,trunk,terrain,pole"
SMALL = {"features": 64, "threads": 1, "robot_name": "first"}
KEPT = {"free_classes": "road", "class_costs": "road=10", "words": "vegetation=tree|bush"}
EARLIER = {
    "version_1": "0.1.0/analytic",
    "version_2": "276caf3/clicked",
    "network": "0.1.0/partial_er",
}
EXPORTS = ("ply", "pcd", "laz", "npy", "kitti")
HERE = Path(__file__).resolve().parent
DRIVE = [*sample_drive(12)]
SCANS = [(each.scan[::37], each.labels[::37]) for each in DRIVE[:3]]


def ocl3dss(*arguments):
    assert run_command([*map(str, arguments)]) == 0


def only(truth, *class_ids):
    return np.where(np.isin(truth, class_ids), truth, OTHER)


def taught(backbone):
    """With a start, labels with and without a name, a camera, a drive, a click and a mark."""
    (first, first_truth), (scan, truth), _ = SCANS
    start = Learner(Settings(dataset="none", classes=NAMES, backbone=backbone, **SMALL))
    start.learn(first, only(first_truth, BUILDING))
    start.save("start.safetensors")
    settings = live_settings({"start_from": "start.safetensors", "min_range": 1, **SMALL, **KEPT})
    learner = Learner(settings)
    learner.learn(scan, only(truth, ROAD))
    learner.learn(scan, only(truth, TERRAIN), source="yard")
    is_seen = (scan.xyz[:, 0] > 0) & np.isin(truth, (BUILDING, VEGETATION))
    learner.learn(scan, np.where(is_seen, only(truth, VEGETATION), UNLABELLED), source="camera")
    driving = Pipeline(learner, driven_class="lane")
    driving.process(DRIVE[0].scan[::13], DRIVE[0].pose)
    for each in DRIVE[1:]:
        driving.process(Scan(np.empty((0, 3))), each.pose)
    pipeline = Pipeline(learner)
    result = pipeline.process(scan, DRIVE[1].pose)
    pipeline.teach(result, scan.xyz[truth == SIDEWALK][0], "Gehweg ä")
    pipeline.mark(result, truth == CAR, "car")
    learner.save(f"{backbone}.safetensors")
    os.remove("start.safetensors")


def merged():
    """A second robot has deleted the first one's click, renamed a class and made a click."""
    scan, truth = SCANS[2]
    learner = Learner.load("geometric.safetensors", robot_name="second")
    learner.undo(1)
    learner.edit_classes(lambda table: table.with_change(table.get("terrain"), name="lawn"))
    learner.teach(scan, scan.xyz[truth == SIDEWALK][0], "path")
    learner.save("second.safetensors")
    ocl3dss("merge", "geometric.safetensors", "second.safetensors", "--output=merged.safetensors")
    os.remove("second.safetensors")


def saved_again():
    """Earlier releases' models, as format 3 holds them, and one that was upgraded."""
    for name, source in EARLIER.items():
        path = Path(f"{name}.safetensors")
        path.write_bytes(lzma.decompress((HERE / f"{source}.safetensors.xz").read_bytes()))
        Learner.load(path, robot_name="first").save(path)
    Path("upgraded.safetensors").write_bytes(Path("version_2.safetensors").read_bytes())
    ocl3dss("upgrade", "upgraded.safetensors")


def write_recordings():
    """A folder with labels and poses, and a bag with neither."""
    Path("drive").mkdir()
    Path("drive/classes.txt").write_text(NAMES.replace(",", "\n") + "\n")
    np.savetxt("drive/poses.txt", [each.pose[:3].ravel() for each in DRIVE[:2]])
    for number, (scan, truth) in enumerate(SCANS[:2]):
        np.save(f"drive/{number}.npy", np.column_stack([scan.xyz, scan.intensity, truth]))
    with new_bag(Path("bag")) as bag:
        for second, (scan, _) in enumerate(SCANS[:2], 1):
            header = messages.header(second * SECOND, "lidar")
            bag.write("/points", second * SECOND, messages.cloud(header, scan_fields(scan)))


def labelled(recording):
    """As `label` leaves its own model: with clicks, a checked scan and a renamed class."""
    _, truth = SCANS[0]
    flags = {**SMALL, "backbone": "geometric"}
    with recorded_session(Path(recording), flags, None, Status(print, print)) as session:
        while not session.display.current(""):
            time.sleep(0.1)
        drawing = session.display.drawings.of(session.display.current("")).number
        session.teach("road", drawing, int(np.argmax(truth == ROAD))).result()
        session.mark("house", drawing, np.flatnonzero(truth == BUILDING).tolist()).result()
        session.erase(drawing, np.flatnonzero(truth == BUILDING)[:50].tolist()).result()
        session.check(drawing, True).result()
        session.rename("house", "villa").result()
    return os.path.relpath(session.store.path)


def note_mounting():
    """As a live node does at its start."""
    given = {"min_range": 2.5, "up": "x", "robot_name": "first"}
    with closing(Store(Path("robot.safetensors"), print)) as store:
        Opener(store, live_settings(given), given, print).open_on_robot()


def export():
    for kind in EXPORTS:
        flags = ("--format", kind, "--output", kind, "--keep-fields=intensity")
        ocl3dss("segment", "geometric.safetensors", "drive", *flags)
    ocl3dss("segment", "geometric.safetensors", "bag", "--output", "segmented")
    ocl3dss("score", "geometric.safetensors", "drive", "--output", "scores.json")


def describe(name, arrays):
    """What a model holds. What it predicts goes into `arrays`."""
    learner = Learner.load(f"{name}.safetensors")
    prediction = learner.predict(SCANS[2][0])
    arrays |= {name: prediction.labels, f"{name}_confidence": prediction.confidence}
    content = {"classes": learner.classes, "learned": learner.learned, "clicks": learner.clicks}
    return content | {"id": learner.content_id}


def describe_parts(name, arrays):
    """What its click and mark hold, and what it predicts as each of its parts is taken back."""
    learner = Learner.load(f"{name}.safetensors")
    pipeline = Pipeline(learner)
    for number in (1, 2):
        result = pipeline.process(SCANS[number][0], DRIVE[number].pose)
        arrays[f"{name}_corrected_{number}"] = result.labels
        arrays[f"{name}_set_by_{number}"] = result.set_by
    for source in ("yard", "camera", "drive", "labels"):
        learner.unlearn(source)
        arrays[f"{name}_without_{source}"] = learner.predict(SCANS[2][0]).confidence


def anonymous(member):
    if member.name.endswith(".lock"):
        return None
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def main(folder):
    for backbone in ("geometric", "pretrained"):
        taught(backbone)
    merged()
    saved_again()
    write_recordings()
    note_mounting()
    export()
    contents = {"own_checkpoints": {name: labelled(name) for name in ("drive", "bag")}}
    arrays = {}
    for number, (scan, truth) in enumerate(SCANS):
        arrays |= {f"xyz_{number}": scan.xyz, f"intensity_{number}": scan.intensity}
        arrays |= {f"truth_{number}": truth, f"pose_{number}": DRIVE[number].pose}
    for name in ("geometric", "pretrained", "merged", "upgraded", *EARLIER):
        contents[name] = describe(name, arrays)
    for name in ("geometric", "pretrained"):
        describe_parts(name, arrays)
    np.savez_compressed(folder / "scans.npz", **arrays)
    (folder / "contents.json").write_text(json.dumps(contents) + "\n")
    with tarfile.open(folder / "files.tar.xz", "w:xz") as archive:
        archive.add(".", filter=anonymous)


if __name__ == "__main__":
    output = Path(sys.argv[1]).resolve()
    output.mkdir()
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)  # The files then hold relative paths, or one that is gone.
        os.environ["ROS_HOME"] = "home"
        main(output)
