"""Stores a started, a clicked and a merged model: python make_276caf3.py FOLDER

Run it with that commit on PYTHONPATH. All is from the synthetic street.
"""

import json
import lzma
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from ocl3dss_ros import OTHER, Learner, Settings
from ocl3dss_ros.datasets.synthetic.street import Street
from ocl3dss_ros.live.clicking import Click, Selection
from ocl3dss_ros.live.cloud import Cloud
from ocl3dss_ros.live.status import Status
from ocl3dss_ros.live.store import Store
from ocl3dss_ros.live.teaching import Teaching

CAR, ROAD, SIDEWALK, BUILDING, VEGETATION, TERRAIN = 0, 1, 2, 3, 5, 7
SMALL = {"features": 64, "threads": 1}


def started(first, second):
    """From a model of three classes, with a click on one of them and on a new one."""
    start = Learner(Settings(**SMALL))
    scan, truth = first
    start.learn(scan, np.where(np.isin(truth, (ROAD, CAR, BUILDING)), truth, OTHER))
    start.save("start.safetensors")
    learner = Learner(Settings(start_from="start.safetensors", threads=1))
    scan, truth = second
    learner.teach(scan, scan.xyz[truth == ROAD][0], "road")
    learner.teach(scan, scan.xyz[truth == VEGETATION][0], "hedge")
    learner.save("started.safetensors")


def clicked(scan, truth):
    """As a node saves it, after a box, a forgotten class, a deleted click and a renaming."""
    learner = Learner(Settings(dataset="none", unknown=True, free_classes="road", **SMALL))
    teaching = Teaching(learner, Store(Path("clicked.safetensors"), print), Status(print, print))
    cloud = Cloud(np.empty(0), scan, frame="lidar", pose=np.eye(4))
    teaching.recent.add(cloud)
    clicks = [(ROAD, "road"), (SIDEWALK, "path"), (BUILDING, "house"), (TERRAIN, "Grünfläche")]
    for number, name in [*clicks, (ROAD, "road"), (BUILDING, "house")]:
        place = scan.xyz[truth == number][7 * len(learner.clicks)]
        teaching.click(Click(name, tuple(place.tolist()))).result()
    upright = teaching.pipeline.mounting.upright(cloud)
    teaching.select(Selection("car", cloud, upright, np.flatnonzero(truth == CAR)[:30])).result()
    teaching.forget("path").result()
    teaching.delete(5).result()
    teaching.edit(lambda edits: edits.restyle("house", "building", (10, 20, 30))).result()
    teaching.learning.stop(save=True)


def ocl3dss(*arguments):
    return subprocess.check_output([sys.executable, "-m", "ocl3dss_ros", *arguments], text=True)


def main():
    street = Street(Settings())
    scenes = [*street.train[:3], street.val[0]]
    first, second, third, (scan, _) = [[p[::29] for p in street.read(s)] for s in scenes]
    started(first, second)
    clicked(*third)
    ocl3dss("merge", "clicked.safetensors", "started.safetensors", "--output", "merged.safetensors")
    arrays = {"xyz": scan.xyz, "intensity": scan.intensity}
    contents = {}
    for name in ("started", "clicked", "merged"):
        path = Path(f"{name}.safetensors")
        path.with_suffix(".safetensors.xz").write_bytes(lzma.compress(path.read_bytes()))
        learner = Learner.load(path)
        prediction = learner.predict(scan)
        arrays |= {name: prediction.labels, f"{name}_confidence": prediction.confidence}
        content = {"classes": learner.classes, "learned": learner.learned, "clicks": learner.clicks}
        content["info"] = ocl3dss("info", path, "--clicks").splitlines()[1:]
        learner.undo()
        arrays[f"{name}_undone"] = learner.predict(scan).confidence
        content["classes_undone"] = learner.classes
        content["next_click"] = learner.teach(scan, scan.xyz[0], "new").number
        contents[name] = content
    np.savez_compressed("scan.npz", **arrays)
    Path("contents.json").write_text(json.dumps(contents) + "\n")
    for path in Path().glob("*.safetensors"):
        path.unlink()


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])  # The files then hold relative paths.
    main()
