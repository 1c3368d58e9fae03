"""The starters: the shipped files, and the command that makes them."""

import numpy as np
import pytest
from model_files import small
from places import clear_scan
from scipy.spatial import cKDTree

from ocl3dss_ros import InputError, Learner, Settings
from ocl3dss_ros.datasets.semantickitti import SemanticKitti
from ocl3dss_ros.features.pretrained.weights import read_weights
from ocl3dss_ros.learner import street
from ocl3dss_ros.learner.saved import read_model
from ocl3dss_ros.learner.start import start_file
from ocl3dss_ros.learner.starters import STARTERS
from ocl3dss_ros.methods.specification import new_specification
from ocl3dss_ros.worlds.places import classes_in
from tools.drives import frames, nine_ids
from tools.scoring import confusion, miou

REMAKE = "make the file again with python -m ocl3dss_ros.learner.street"


@pytest.fixture(scope="module")
def shipped():
    return Learner.load(start_file("street"))


@pytest.mark.parametrize("starter", STARTERS.values(), ids=STARTERS)
def test_each_is_a_default_learner_with_its_places_classes(starter):
    model = read_model(starter.path)
    assert [*model.table.by_id] == classes_in(starter.name), REMAKE
    assert len(model.table.learned) == len(model.table.by_id) and not model.table.free_names
    assert {*starter.free_classes} < {*model.table.learned_names.values()}
    settings = Settings(dataset="none", voxel_size=starter.voxel_size)
    assert model.settings.resolved() == settings.resolved(), REMAKE
    assert model.specification.model_dump() == new_specification(settings).model_dump(), REMAKE
    weights = model.specification.saved_backbone
    assert all(np.array_equal(weights[n], own) for n, own in read_weights().items()), REMAKE
    assert starter.path.stat().st_size < 10e6
    learner = Learner(Settings(start_from=starter.name, features=32))
    assert learner.settings.voxel_size == starter.voxel_size
    assert learner.snapshot().starters == {starter.name}


def test_street_has_semantickittis_nine_classes_first(shipped):
    nine = [info.name for info in SemanticKitti.classes]
    assert [info.name for info in shipped.classes] == [*nine, "ground", "person", "object"]


def test_its_samples_are_of_the_worlds_scans(shipped):
    """Another processor rounds differently and so draws other samples, but of the same voxels."""
    predictor = shipped.snapshot().predictor
    samples = np.concatenate([own.values[~own.on_ground] for own in predictor.samples])

    def is_learned(number):
        scan = street._labelled_scan("street", number)[0]
        voxels = predictor.extractor(scan, 1).layer(False).values.T
        distances = cKDTree(voxels).query(samples, p=np.inf, distance_upper_bound=3)[0]
        return np.isfinite(distances).sum() >= 10

    assert is_learned(street.SCANS - 1) and not is_learned(street.SCANS), REMAKE


@pytest.mark.parametrize("values", [{}, {"dataset": "none"}])
def test_a_starter_refuses_the_geometric_backbone(values):
    with pytest.raises(InputError, match="backbone: street was learned with pretrained, not geom"):
        Learner(Settings(start_from="street", backbone="geometric", **values))


def test_a_first_indoor_scan_warns_of_the_outdoor_voxel(recwarn):
    scan, labels = clear_scan("indoor")
    small(voxel_size=STARTERS["indoor"].voxel_size).teach(scan, scan.xyz[0], "thing")
    assert not recwarn
    small().teach(scan, scan.xyz[0], "thing")
    learner = small()
    for _ in range(2):
        learner.learn(scan, labels)
    assert ["an indoor place" in str(warning.message) for warning in recwarn] == [True, True]


def test_the_command_saves_a_model_for_another_voxel_size(tmp_path, monkeypatch):
    monkeypatch.setattr(street, "SCANS", 1)
    street.main([str(path := tmp_path / "model"), "--place", "field", "--voxel-size", "0.4"])
    learner = Learner.load(path)
    assert (learner.settings.voxel_size, learner.snapshot().starters) == (0.4, {"field"})
    scan, labels = street._labelled_scan("field", 0)
    assert np.mean(learner.predict(scan).labels == labels) > 0.6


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
    monkeypatch.delattr(street, "starter_learner")
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(SystemExit, match=cause):
        street.main(arguments)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_it_segments_real_streets(shipped, real_data):
    firsts = [frames(real_data / "semantickitti", name)[0] for name in ("00", "05", "09")]
    assert miou(confusion(shipped.predict, [(f.scan, nine_ids(f.raw)) for f in firsts])) > 45
