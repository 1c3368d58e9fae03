"""What the second release stored. Every later one passes these unchanged, by public means alone."""

import json
import lzma
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ocl3dss_ros import OTHER, Learner, Scan, Settings

FOLDER = Path(__file__).with_name("second")
STORED = dict(np.load(FOLDER / "scan.npz"))
SCAN = Scan(STORED["xyz"], STORED["intensity"])
RESULTS = json.loads((FOLDER / "run" / "results.json").read_text())


def unpacked(name, folder):
    (folder / name).write_bytes(lzma.decompress((FOLDER / f"{name}.safetensors.xz").read_bytes()))
    return folder / name


def output_of(*arguments):
    return subprocess.check_output([sys.executable, "-m", "ocl3dss_ros", *arguments], text=True)


def agreement(learner, confidence):
    """Another processor rounds otherwise, which can tip a near tie."""
    return np.mean(np.abs(learner.predict(SCAN).confidence - confidence) < 1e-3)


@pytest.mark.parametrize("name", ["mib", "ewc", "er_ace", "on_backbone", "started"])
def test_a_checkpoint_predicts_the_same_and_goes_on_learning(name, tmp_path):
    Learner.load(path := unpacked(name, tmp_path)).save(path)
    learner = Learner.load(path)
    assert np.mean(learner.predict(SCAN).labels == STORED[name]) > 0.99
    assert agreement(learner, STORED[f"{name}_confidence"]) > 0.95
    learner.learn(SCAN, np.where(STORED["truth"] == 2, 2, OTHER))
    assert {0, 1, 2, 3} <= set(learner.learned)


def test_a_started_model_keeps_its_parts_apart(tmp_path):
    path = unpacked("started", tmp_path)
    assert "1 scan, 1 image, its start" in output_of("info", path)
    assert agreement(Learner(Settings(start_from=path)), STORED["started_confidence"]) > 0.95
    learner = Learner.load(path)
    assert agreement(learner, STORED["before_click"]) < 0.9
    assert learner.undo().name == "building"
    assert agreement(learner, STORED["before_click"]) > 0.95


def test_results_are_reported_and_their_bag_replays(tmp_path):
    output_of("report", FOLDER / "run", "--output", tmp_path)
    assert f"{RESULTS['miou_open'][-1]:.4f}" in (tmp_path / "tables/miou_open.csv").read_text()
    output_of("benchmark", "--dataset=bag", "--data", FOLDER / "bag", "--output", tmp_path / "run")
    replayed = json.loads((tmp_path / "run/results.json").read_text())
    assert replayed["counts"] == RESULTS["counts"]
    assert replayed["miou_open"][-1] > RESULTS["miou_open"][-1] - 10
