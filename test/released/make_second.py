"""Stores the second release's files, from the synthetic street: python make_second.py FOLDER"""

import lzma
import os
import sys
from pathlib import Path

import numpy as np

from ocl3dss_ros import OTHER, UNLABELLED, Learner, Settings
from ocl3dss_ros.benchmark.protocol import Schedule
from ocl3dss_ros.benchmark.protocol.recording import record
from ocl3dss_ros.benchmark.run import run
from ocl3dss_ros.datasets.synthetic.street import Street
from ocl3dss_ros.io import checkpoint
from ocl3dss_ros.learner.camera import learn_from_camera

CAR, ROAD, BUILDING, VEGETATION, TERRAIN = 0, 1, 3, 5, 7
STREAM = Settings(order="road,car", train_split="00", scenes_per_task=1, val_scenes=1)
# The backbone stands still, so that its kernels keep the pattern that `repeating` gives them.
NETWORK = {"learning_rate": 1e-20, "decoder_learning_rate": 0.02, "threads": 1}


class SparseStreet(Street):
    def read(self, scene):
        return tuple(part[::29] for part in super().read(scene))


def repeating(learner, path):
    """Large tensors repeat their first values, so that megabytes compress to kilobytes."""

    def shrunk(part):
        if isinstance(part, dict):
            return {name: shrunk(value) for name, value in part.items()}
        is_large = getattr(part, "ndim", 0) > 1 and part.dtype == np.float32
        return np.resize(part.ravel()[:211], part.shape) if is_large else part

    learner.save(path)
    checkpoint.write(path, shrunk(checkpoint.read(path)))
    return Learner.load(path)


def network(strategy, scans):
    learner = Learner(Settings(strategy=strategy, **NETWORK))
    for class_id in (ROAD, CAR, BUILDING):
        for scan, truth in scans:
            learner.learn(scan, np.where(truth == class_id, class_id, OTHER), class_id)
            learner = repeating(learner, Path(f"{strategy}.safetensors"))
    return learner


def analytic(labelled, **settings):
    learner, (scan, truth) = Learner(Settings(features=64, threads=1, **settings)), labelled
    learner.learn(scan, np.where(np.isin(truth, (ROAD, CAR, BUILDING)), truth, OTHER))
    return learner


def started(scans):
    """With a start, labels and a camera's lessons, and a click that overrules the camera."""
    first, (scan, truth) = analytic(scans[0]), scans[1]
    first.teach(scan, scan.xyz[truth == TERRAIN][0], "pelouse é")
    first.save("first.safetensors")
    learner = Learner(Settings(start_from="first.safetensors", threads=1))
    learner.learn(scan, np.where(truth == ROAD, ROAD, OTHER))
    is_seen = (scan.xyz[:, 0] > 0) & np.isin(truth, (ROAD, CAR, VEGETATION))
    learn_from_camera(learner, scan, np.where(is_seen, truth, UNLABELLED))
    learner.teach(scan, scan.xyz[is_seen & (truth == CAR)][0], "building")
    return learner


def main():
    street = SparseStreet(Settings())
    scans, (scan, truth) = [*map(street.read, street.train[:8])], street.read(street.val[0])
    learners = {name: network(name, scans) for name in ("mib", "ewc", "er_ace")}
    weights = {"backbone": "unet_small", "backbone_weights": "mib.safetensors"}
    learners |= {"on_backbone": analytic(scans[0], **weights), "started": started(scans)}
    arrays = {"xyz": scan.xyz, "intensity": scan.intensity, "truth": truth}
    for name, learner in learners.items():
        prediction = learner.predict(scan)
        arrays |= {name: prediction.labels, f"{name}_confidence": prediction.confidence}
        learner.save(path := Path(f"{name}.safetensors"))
        path.with_suffix(".safetensors.xz").write_bytes(lzma.compress(path.read_bytes()))
    learners["started"].undo()
    arrays["before_click"] = learners["started"].predict(scan).confidence
    np.savez_compressed("scan.npz", **arrays)
    schedule = Schedule(STREAM, SparseStreet(STREAM))
    record(Path("bag"), STREAM, schedule.plan, schedule.events())
    run(Settings(dataset="bag", data="bag", output="run", threads=1))
    for path in [*Path().glob("*.safetensors"), *Path("run").iterdir()]:
        if path.name not in ("results.json", "view.npz"):
            path.unlink()


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])  # The files then hold relative paths.
    main()
