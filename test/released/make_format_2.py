"""Stores analytic models of format 2, from the synthetic worlds: python make_format_2.py FOLDER"""

import lzma
import os
import sys
from pathlib import Path

import numpy as np

from ocl3dss_ros import OTHER, Learner, Scan, Settings
from ocl3dss_ros.datasets import open_dataset

WORLDS = {"street": (29, (1, 0, 3), 7), "rooms": (17, (0, 1, 2), 7)}
"""The step between the points that are kept, the classes of the scans, and that of a click."""


def store(world, step, classes, clicked):
    settings = Settings(dataset=world, features=64, threads=1)
    dataset, learner = open_dataset(settings), Learner(settings)
    for scene in dataset.train[:2]:
        scan, truth = dataset.read(scene)
        learner.learn(scan[::step], np.where(np.isin(truth, classes), truth, OTHER)[::step])
    scan, truth = (part[::step] for part in dataset.read(dataset.val[0]))
    learner.teach(scan, scan.xyz[truth == classes[0]][0], learner.classes[classes[0]].name)
    arrays = {"xyz": scan.xyz, "intensity": scan.intensity, "rgb": scan.rgb, "truth": truth}
    arrays["before_click"] = learner.predict(scan, unknown=True).labels
    learner.teach(scan, scan.xyz[truth == clicked][0], "pelouse é")
    for name, seen in {"whole": scan, "plain": Scan(scan.xyz)}.items():
        prediction = learner.predict(seen, unknown=True)
        arrays |= {name: prediction.labels, f"{name}_confidence": prediction.confidence}
    np.savez_compressed(f"{world}.npz", **{k: v for k, v in arrays.items() if v is not None})
    learner.save(path := Path(f"{world}.safetensors"))
    path.with_suffix(".safetensors.xz").write_bytes(lzma.compress(path.read_bytes()))
    path.unlink()


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])
    for world, recipe in WORLDS.items():
        store(world, *recipe)
