from pathlib import Path

import pytest
from live_parts import SMALL, opened
from model_files import released, saved, small
from teaching_scene import BOX, SCAN

from ocl3dss_ros import InputError, Learner
from ocl3dss_ros.learner.saved import read_model
from ocl3dss_ros.session import store
from ocl3dss_ros.session.opening import Opener
from ocl3dss_ros.settings import live_settings


def test_each_namespace_and_topic_has_its_own_file(monkeypatch):
    monkeypatch.setenv("ROS_HOME", "/home")
    assert store.default_path("/", "/os/points") == Path("/home/ocl3dss/os.points.safetensors")
    pairs = [("/", "/a/b"), ("/a", "/b"), ("/", "/a_b"), ("/a", "/a/b")]
    assert len({store.default_path(*pair) for pair in pairs}) == len(pairs)


def test_the_config_file_wins_over_the_live_defaults(tmp_path):
    (tmp_path / "robot.yaml").write_text("dataset: semantickitti")
    assert live_settings({"config": tmp_path / "robot.yaml"}).dataset == "semantickitti"
    assert (live_settings({}).dataset, live_settings({}).unknown) == ("none", True)
    assert live_settings({"config": Path(__file__).parents[2] / "config" / "live.yaml"}).topic


def test_a_second_node_is_refused_until_the_first_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "_LOCK_WAIT", 0.1)
    first, _ = opened(tmp_path / "model")
    with pytest.raises(InputError, match="another node is using"):
        opened(tmp_path / "model")
    first.store.close()
    opened(tmp_path / "model")


def test_what_another_program_saved_is_not_overwritten(tmp_path):
    path, warnings = tmp_path / "model.safetensors", []
    opener, learner = opened(path, warnings)
    file = opener.store
    file.save(learner.state())
    other = Learner.load(path)
    other.teach(SCAN, BOX, "theirs")
    other.save(path)
    learner.teach(SCAN, BOX, "ours")
    file.save(learner.state())
    assert [Learner.load(p).classes[0].name for p in (path, file.path)] == ["theirs", "ours"]
    assert str(file.path) in warnings[0]


def test_a_setting_that_contradicts_the_checkpoint_is_refused(tmp_path):
    learner = Learner(live_settings({**SMALL, "voxel_size": 0.1, "up": "x", "threads": 64}))
    learner.teach(SCAN, SCAN.xyz[0], "ground")
    learner.save(tmp_path / "model")
    opener, learner = opened(tmp_path / "model", unknown=False)
    settings = learner.settings
    assert (settings.voxel_size, settings.up, settings.unknown) == (0.1, "x", False)
    assert settings.threads is None
    opener.store.close()
    with pytest.raises(InputError, match=r"voxel_size: .* was learned with 0.1, not 0.2"):
        opened(tmp_path / "model", voxel_size="0.2")


def test_an_empty_checkpoint_is_damaged_and_not_new(tmp_path):
    (tmp_path / "model").touch()
    with pytest.raises(InputError, match="model is empty"):
        opened(tmp_path / "model")


def test_a_setting_without_effect_contradicts_no_checkpoint(tmp_path):
    Learner(live_settings(SMALL)).save(tmp_path / "model")
    opened(tmp_path / "model", warnings := [], learning_rate=0.1, tasks=3)
    assert sorted(text.split()[0] for text in warnings) == ["learning_rate", "tasks"]


def test_the_machines_settings_are_not_taken_from_the_checkpoint(tmp_path):
    values = {"dataset": "s3dis", "preset": "paper", "strategy": "ft", "engine": "torch"}
    Learner(live_settings(values)).save(tmp_path / "model")
    file = store.Store(tmp_path / "model", print)
    settings = Opener(file, live_settings({}), {}, print).open_on_robot().settings
    file.close()
    # Without the preset's recompute, its network would need several times the memory.
    assert (settings.engine, settings.recompute, settings.strategy) == ("auto", True, "ft")


def test_a_version_1_model_is_named_once_and_keeps_its_version_until_a_reset(tmp_path):
    opener, learner = opened(path := released("0.1.0/analytic", tmp_path), warnings := [])
    opener.store.save(learner.state())
    assert read_model(path).specification.version == 1
    opener.store.save(learner.blank_copy().state())
    assert read_model(path).specification.version == 3
    assert len(warnings) == 1 and f"{path} is a version 1 model" in warnings[0]


def test_other_models_get_no_such_warning(tmp_path):
    for path in saved(small(), tmp_path / "new"), released("0.1.0/mas", tmp_path):
        opened(path, warnings := [])
        assert not warnings
