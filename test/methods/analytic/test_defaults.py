import numpy as np
from yard import yard

from ocl3dss_ros import Learner, Settings
from ocl3dss_ros.methods.analytic import method as analytic


def test_results_state_the_features_that_were_used():
    assert Settings().resolved()["features"] == analytic.FEATURES


def test_a_checkpoint_outlives_a_change_of_the_default_features(tmp_path, monkeypatch):
    scan, labels = yard()
    monkeypatch.setattr(analytic, "FEATURES", 200)
    saved = Learner(Settings(dataset="none", features=None))
    saved.learn(scan, labels)
    saved.save(tmp_path / "saved")
    monkeypatch.setattr(analytic, "FEATURES", 100)
    loaded = Learner.load(tmp_path / "saved")
    for learner in (saved, loaded):
        learner.learn(scan, labels)
    np.testing.assert_array_equal(loaded.predict(scan).confidence, saved.predict(scan).confidence)
