"""What release 0.1.0 stored. Every later release passes these unchanged, by public means alone."""

import json
import lzma
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ocl3dss_ros import OTHER, Learner, Scan

FOLDER = Path(__file__).with_name("0.1.0")
STORED = np.load(FOLDER / "scan.npz")
SCAN, TRUTH = Scan(STORED["xyz"], STORED["intensity"]), STORED["truth"]
RESULTS = json.loads((FOLDER / "run" / "results.json").read_text())


def load(strategy, folder):
    path = folder / "learner"
    path.write_bytes(lzma.decompress((FOLDER / f"{strategy}.safetensors.xz").read_bytes()))
    return Learner.load(path), np.load(FOLDER / f"{strategy}.npz")


def ocl3dss(*arguments):
    subprocess.run([sys.executable, "-m", "ocl3dss_ros", *arguments], check=True)


@pytest.mark.parametrize("strategy", ["analytic", "mas", "lwf", "partial_er", "er_lg_clip"])
def test_a_checkpoint_predicts_the_same_and_goes_on_learning(strategy, tmp_path):
    learner, expected = load(strategy, tmp_path)
    prediction = learner.predict(SCAN)
    # Another processor rounds otherwise, which can tip a near tie.
    assert np.mean(prediction.labels == expected["labels"]) > 0.99
    assert np.mean(np.abs(prediction.confidence - expected["confidence"]) < 1e-3) > 0.95
    assert learner.memory_bytes == pytest.approx(expected["memory_bytes"], rel=0.05)
    assert [learner.classes[i].name for i in learner.learned[:3]] == ["car", "road", "building"]

    learner.learn(SCAN, np.where(TRUTH == 5, 5, OTHER))
    learner.save(tmp_path / "learner")
    assert {0, 1, 3, 5} <= set(Learner.load(tmp_path / "learner").learned)


def test_a_stored_click_can_be_undone(tmp_path):
    learner, expected = load("analytic", tmp_path)
    assert learner.classes[-1].name == "pelouse é"
    assert np.mean(expected["labels"] == expected["before_click"]) < 0.97
    learner.undo()
    assert np.mean(learner.predict(SCAN).labels == expected["before_click"]) > 0.99


def test_results_go_into_a_report(tmp_path):
    ocl3dss("report", FOLDER / "run", "--output", tmp_path)
    assert f"{RESULTS['miou'][-1]:.1f}" in (tmp_path / "tables" / "miou.csv").read_text()


def test_a_recorded_bag_replays_whole(tmp_path):
    ocl3dss("benchmark", "--dataset", "bag", "--data", FOLDER / "bag", "--output", tmp_path)
    results = json.loads((tmp_path / "results.json").read_text())
    assert (results["classes"], results["counts"]) == (["road", "car"], RESULTS["counts"])
    points = [np.sum(run["confusion"][-1], axis=1).tolist() for run in (results, RESULTS)]
    assert points[0] == points[1]
    assert results["miou"][-1] > RESULTS["miou"][-1] - 10
