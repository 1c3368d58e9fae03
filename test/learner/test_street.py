"""The starter model: the shipped file, and the command that makes it."""

import numpy as np
import pytest
from scipy.spatial import cKDTree

from ocl3dss_ros import Learner, Settings
from ocl3dss_ros.datasets.semantickitti import SemanticKitti
from ocl3dss_ros.datasets.synthetic.town import town_scan
from ocl3dss_ros.learner import street
from ocl3dss_ros.learner.saved import read_model
from ocl3dss_ros.learner.start import start_file
from ocl3dss_ros.methods.specification import SpecificationV3
from tools.drives import frames, nine_ids
from tools.scoring import confusion, miou

REMAKE = "make the file again with python -m ocl3dss_ros.learner.street"


@pytest.fixture(scope="module")
def shipped():
    return Learner.load(start_file("street"))


def test_it_is_a_default_learner_with_the_nine_classes_first(shipped):
    nine = [info.name for info in SemanticKitti.classes]
    assert [info.name for info in shipped.classes] == [*nine, "ground", "person", "object"]
    assert shipped.learned == tuple(range(12))
    assert shipped.settings.resolved() == Settings(dataset="none").resolved()
    assert read_model(start_file("street")).specification == SpecificationV3(), REMAKE
    assert start_file("street").stat().st_size < 7e6


@pytest.mark.parametrize(
    ("number", "is_learned"), [(0, True), (street.SCANS - 1, True), (street.SCANS, False)]
)
def test_its_samples_are_of_the_towns_scans(shipped, number, is_learned):
    """Another processor rounds differently and so draws other samples, but of the same voxels."""
    predictor = shipped.snapshot().predictor
    voxels = predictor.extractor(town_scan(0, number)[0], 1).layer(False).values.T
    samples = np.concatenate([own.values[~own.on_ground] for own in predictor.samples])
    distances = cKDTree(voxels).query(samples, p=np.inf, distance_upper_bound=3)[0]
    assert (np.isfinite(distances).sum() >= 10) == is_learned, REMAKE


def test_the_command_saves_a_model_for_another_voxel_size(tmp_path, monkeypatch):
    monkeypatch.setattr(street, "SCANS", 1)
    street.main([str(path := tmp_path / "model"), "--voxel-size", "0.4"])
    learner = Learner.load(path)
    assert learner.settings.voxel_size == 0.4
    scan, labels = town_scan(0, 0)
    assert np.mean(learner.predict(scan).labels == labels) > 0.7


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["notes"], "left as it is"),
        (["notes/model"], "cannot write"),
        (["."], "folder"),
        (["model", "--voxel-size", "0"], "voxel_size"),
    ],
)
def test_the_command_refuses_before_it_learns(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr(street, "street_learner")
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(SystemExit, match=cause):
        street.main(arguments)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_it_segments_real_streets(shipped, real_data):
    firsts = [frames(real_data / "semantickitti", name)[0] for name in ("00", "05", "09")]
    assert miou(confusion(shipped.predict, [(f.scan, nine_ids(f.raw)) for f in firsts])) > 45
