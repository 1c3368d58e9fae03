"""The first analytic models of format 2. Every later release passes these unchanged."""

import lzma
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ocl3dss_ros import OTHER, Learner, Scan

FOLDER = Path(__file__).with_name("format-2")
pytestmark = pytest.mark.parametrize("world", ["street", "rooms"])


def unpack(world, folder):
    path, stored = folder / "learner", dict(np.load(FOLDER / f"{world}.npz"))
    path.write_bytes(lzma.decompress((FOLDER / f"{world}.safetensors.xz").read_bytes()))
    return path, Scan(stored["xyz"], stored.get("intensity"), stored.get("rgb")), stored


def assert_predicts(learner, scan, stored):
    for name, seen in {"whole": scan, "plain": Scan(scan.xyz)}.items():
        prediction = learner.predict(seen, unknown=True)
        # Another processor rounds otherwise, which can tip a near tie.
        assert np.mean(prediction.labels == stored[name]) > 0.99
        assert np.mean(np.abs(prediction.confidence - stored[f"{name}_confidence"]) < 1e-3) > 0.95


def test_a_checkpoint_predicts_the_same_also_when_saved_again(world, tmp_path):
    path, scan, stored = unpack(world, tmp_path)
    # The stored learner does read its channel, or a change in those descriptors would pass unseen.
    assert np.mean(np.abs(stored["whole_confidence"] - stored["plain_confidence"]) > 1e-3) > 0.5
    assert_predicts(Learner.load(path), scan, stored)
    Learner.load(path).save(path)
    assert_predicts(learner := Learner.load(path), scan, stored)

    new = int(np.setdiff1d(stored["truth"], learner.learned)[0])
    learner.learn(scan, np.where(stored["truth"] == new, new, OTHER))
    assert new in learner.predict(scan).labels


def test_a_stored_click_is_listed_and_can_be_undone(world, tmp_path):
    path, scan, stored = unpack(world, tmp_path)
    learner = Learner.load(path)
    assert [click.number for click in learner.clicks] == [1, 2]
    assert np.mean(stored["whole"] == stored["before_click"]) < 0.985
    assert learner.undo(2).name == "pelouse é"
    assert np.mean(learner.predict(scan, unknown=True).labels == stored["before_click"]) > 0.99


def test_a_checkpoint_can_be_merged(world, tmp_path):
    (path, scan, stored), merged = unpack(world, tmp_path), tmp_path / "merged"
    command = [sys.executable, "-m", "ocl3dss_ros", "merge", path, path, "--output", merged]
    subprocess.run(command, check=True)
    assert_predicts(Learner.load(merged), scan, stored)
